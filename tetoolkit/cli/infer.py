"""``tetoolkit infer``: from a file to its links, a result file and a plot."""

import argparse
import inspect
import re
import shlex
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import xarray as xr

from tetoolkit._runtime.errors import InputError
from tetoolkit.data import preprocess
from tetoolkit.data.diagnostics import check
from tetoolkit.data.messages import duration
from tetoolkit.estimators import ESTIMATORS, as_estimator
from tetoolkit.io import load, save
from tetoolkit.io.writing import check_writable
from tetoolkit.network.graphs import link_table
from tetoolkit.network.inference import infer_network
from tetoolkit.selectors import SELECTORS
from tetoolkit.significance.surrogates import SURROGATES

_SWITCH = {"action": "store_true"}
_EITHER_WAY = {"action": argparse.BooleanOptionalAction}
_NAMES = {"nargs": "+", "metavar": "NAME"}


def _number_or_text(text: str) -> int | float | str:
    for kind in (int, float):
        try:
            return kind(text)
        except ValueError:
            continue
    return text


_NUMBER = {"type": _number_or_text, "metavar": "N"}
_HERTZ = {"type": _number_or_text, "metavar": "HZ"}

# Group, then option: its help, and what else argparse needs. The defaults are Python's own.
_OPTIONS: dict[str, dict[str, tuple[str, dict[str, Any]]]] = {
    "output": {
        "out": ("write the network here, and its plot beside it as .html", {"metavar": "NET.nc"}),
        "overwrite": ("replace files that exist", _SWITCH),
        "check": ("only look the recording over", _SWITCH),
        "progress": ("show a progress bar (default: on long work)", _EITHER_WAY),
    },
    "search": {
        "max_lag": ("the longest lag in samples, or auto", _NUMBER),
        "selector": (", ".join(SELECTORS), {"metavar": "NAME"}),
        "estimator": (", ".join(ESTIMATORS), {"metavar": "NAME"}),
        "k": ("neighbours, for knn", _NUMBER),
        "theiler": ("Theiler window in samples, for knn", _NUMBER),
        "bins": ("bins, for binning", _NUMBER),
        "alpha": ("significance level", {**_NUMBER, "metavar": "P"}),
        "n_surrogates": ("the most surrogates for one test", _NUMBER),
        "surrogates": (", ".join(SURROGATES), {"metavar": "KIND"}),
        "correction": ("fwer or fdr", {"metavar": "KIND"}),
        "sources": ("search only these sources", _NAMES),
        "targets": ("search only these targets", _NAMES),
        "lags": ("search only these lags", {**_NUMBER, "nargs": "+"}),
        "same_time": ("condition on the other channels at lag 0", _SWITCH),
        "seed": ("one seed gives one result", _NUMBER),
        "workers": ("threads (default: one for each core)", _NUMBER),
    },
    "preparation, in this order": {
        "channels": ("keep only these channels", _NAMES),
        "drop": ("leave these channels out", _NAMES),
        "start": ("the first time to keep", {"metavar": "TIME"}),
        "stop": ("the last time to keep", {"metavar": "TIME"}),
        "detrend": ("subtract a straight line", _SWITCH),
        "resample": ("filter and lower the rate to this", _HERTZ),
        "difference": ("use the changes from sample to sample", _SWITCH),
    },
    "reading": {
        "sampling_rate": ("where the file does not give it", _HERTZ),
        "variable": ("the array or sheet, in a file with several", {"metavar": "NAME"}),
        "dims": ("an array's axes, such as: channel time", {**_NAMES, "metavar": "AXIS"}),
        "time": ("the column that holds the time", {"metavar": "NAME"}),
        "trial": ("the columns that label the trials", _NAMES),
        "pivot": ("the column that names the channels of a long table", {"metavar": "NAME"}),
        "header": ("whether a table has a row of names", _EITHER_WAY),
        "separator": ("what separates the cells", {"metavar": "CHAR"}),
        "decimal": ("the decimal mark", {"metavar": "CHAR"}),
        "day_first": ("whether 01/02/2024 is in February", _EITHER_WAY),
        "encoding": ("of a text table, such as cp1252 or utf-16", {"metavar": "NAME"}),
        "missing": ("further codes for a missing value", {**_NUMBER, "nargs": "*"}),
    },
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options, which are named as in Python."""
    parser.add_argument("file", nargs="+", metavar="FILE", help="a recording; several are trials")
    parameters = inspect.signature(infer_network).parameters
    for title, options in _OPTIONS.items():
        group = parser.add_argument_group(title)
        for name, (text, settings) in options.items():
            default = parameters[name].default if name in parameters else None
            shown = "" if default is None or default is False else f" (default: {default})"
            group.add_argument(_flag(name), help=text + shown, **{**settings, "default": default})


def run(options: argparse.Namespace) -> None:
    """Infer the network, print its links, and write the files."""
    given = {name: value for name, value in vars(options).items() if value is not None}
    show = warnings.showwarning  # `main` puts it back
    warnings.showwarning = lambda text, *rest, **more: show(
        _in_shell_words(str(text)), *rest, **more
    )
    try:
        _run(given)
    except InputError as error:
        raise InputError(_in_shell_words(str(error))) from error


def _run(given: dict[str, Any]) -> None:
    overwrite = "overwrite" in given
    outputs = _outputs(given["out"], given["file"], overwrite) if "out" in given else None
    given["estimator"] = _estimator(given)
    data = _prepared(load(given["file"], **_for(load, given)), given)
    if "check" in given:
        print(check(data, **_for(check, given)))
        return
    network = infer_network(data, **_for(infer_network, given))
    if outputs:
        save(network, outputs[0], overwrite=overwrite)
    print(_described(network))
    if outputs:
        from tetoolkit import plot

        matrix = plot.causal_matrix(network, title=Path(given["file"][0]).name)
        plot.save(matrix, outputs[1], overwrite=overwrite)
        print(f"Wrote {outputs[0]} and {outputs[1]}")


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _for(function: Callable[..., Any], given: dict[str, Any]) -> dict[str, Any]:
    """The options that ``function`` takes."""
    return {name: given[name] for name in inspect.signature(function).parameters if name in given}


def _outputs(out: str, files: list[str], overwrite: bool) -> tuple[Path, Path]:
    result = Path(out).expanduser()
    if result.suffix.lower() not in (".nc", ".csv"):
        raise InputError(f"--out must end in .nc, or in .csv for the links alone, not {out!r}.")
    if result.exists() and any(Path(f).exists() and result.samefile(f) for f in files):
        raise InputError(f"--out {out} is the recording itself. Choose another name.")
    paths = result, result.with_suffix(".html")
    for path in paths:
        check_writable(path, overwrite)
    return paths


def _estimator(given: dict[str, Any]) -> Any:
    kind = type(as_estimator(given["estimator"]))
    settings = _for(kind, given)
    if unused := [name for name in ("k", "theiler", "bins") if name in given.keys() - settings]:
        raise InputError(f"The {kind.name} estimator takes no {_flag(unused[0])}. Leave it out.")
    return kind(**settings)


def _prepared(data: Any, given: dict[str, Any]) -> Any:
    if "time" not in data.dims:
        raise InputError("The file holds a result, not a recording. Open it with te.load.")
    chosen = _for(preprocess.select, given)
    if chosen:
        data = preprocess.select(data, **chosen)
    if "detrend" in given:
        data = preprocess.detrend(data)
    if "resample" in given:
        data = preprocess.resample(data, given["resample"], **_for(preprocess.resample, given))
    if "difference" in given:
        data = preprocess.difference(data)
    return data


def _described(network: xr.Dataset) -> str:
    """The links, strongest first, under a line that says how they were found."""
    links, attrs = link_table(network), network.attrs
    heading = (
        f"{len(links) or 'No'} link{'s' * (len(links) != 1)} among {network.sizes['source']} "
        f"channels ({attrs['n_rows']:,} usable rows, selector {attrs['selector']}, "
        f"estimator {attrs['estimator']}, max_lag {attrs['max_lag']}, alpha {attrs['alpha']:g})"
    )
    rate = attrs.get("sampling_rate")
    rows = [
        ["source", "", "target", "TE (nats)", "p", "lags (samples)", "lags (time)" * bool(rate)]
    ]
    for link in links.itertuples():
        source, target = (
            "".join(filter(str.isprintable, str(n))) for n in (link.source, link.target)
        )
        lags = ", ".join(map(str, link.lags))
        times = ", ".join(duration(lag / rate) for lag in link.lags) if rate else ""
        rows.append([source, "->", target, f"{link.te:.4f}", f"{link.p_value:.2g}", lags, times])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    return "\n".join([heading, *(lines if len(links) else [])])


def _in_shell_words(message: str) -> str:
    """``message`` with the remedy ``decimal=','`` spelled as ``--decimal ','``."""
    names = "|".join(name for options in _OPTIONS.values() for name in options)

    def as_option(match: re.Match[str]) -> str:
        name, value = match[1], match[2] or ""
        if value.startswith(("True", "False")):
            flags = {"True": _flag(name), "False": _flag(f"no_{name}")}
            return " or ".join(flags[word] for word in value.split(" or "))
        items = re.findall("'([^']*)'", value)
        return f"{_flag(name)} {shlex.join(items)}"

    message = message.replace("te.select(data, drop=...)", "--drop")
    value = r"True or False|True|False|[(\[]'.*?'[)\]]"
    spelled = re.sub(rf"\b({names})=({value})?", as_option, message)
    return re.sub(r"(--[\w-]+) (?=[.,] |\.$)", r"\1", spelled)  # where no value follows
