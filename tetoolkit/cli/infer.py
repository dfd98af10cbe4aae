"""``tetoolkit infer``: from a file to its links, a result file and a plot."""

import argparse
import inspect
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import xarray as xr

from tetoolkit._runtime.errors import InputError
from tetoolkit.cli.flags import with_flags
from tetoolkit.controls.choice import NAMES
from tetoolkit.data import as_recording, preprocess
from tetoolkit.data.diagnostics import check
from tetoolkit.data.messages import counted, duration, lag_text
from tetoolkit.estimators import ESTIMATORS, as_estimator
from tetoolkit.io import load, save
from tetoolkit.io.writing import check_writable
from tetoolkit.network.graphs import link_table
from tetoolkit.network.inference import infer_network
from tetoolkit.selectors import SELECTORS
from tetoolkit.significance.surrogates import SURROGATES

_MOST_LISTED = 6  # pairs for each flaw or doubt
_HEADINGS = {
    "simultaneous": "Dependent within one sample (-- where the direction is unknown):",
    "explained": "No links, because something else explains them:",
    "contested": "No links, because the sources of a target are too alike to tell apart:",
    "doubted": "No links, but in doubt:",
}
_SWITCH = {"action": "store_true"}
_EITHER_WAY = {"action": argparse.BooleanOptionalAction}
_NAMES = {"nargs": "+", "metavar": "NAME"}


def _number_or_text(text: str) -> int | float | str:
    for kind in (int, float):
        with suppress(ValueError):
            return kind(text)
    return text


_NUMBER: dict[str, Any] = {"type": _number_or_text, "metavar": "N"}
_HERTZ = {"type": _number_or_text, "metavar": "HZ"}

# Group, then option: its help, and what else argparse needs. The defaults are Python's own.
_OPTIONS: dict[str, dict[str, tuple[str, dict[str, Any]]]] = {
    "output": {
        "out": ("write the network here, and its plot beside it as .html", {"metavar": "NET.nc"}),
        "report": ("write a page with the checks, links and methods", {"metavar": "PAGE.html"}),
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
        "controls": (f"only these controls, of: {', '.join(NAMES)}", {**_NAMES, "nargs": "*"}),
        "inputs": ("channels that are set from outside", _NAMES),
        "seed": ("one seed gives one result", _NUMBER),
        "workers": ("threads (default: one for each core)", _NUMBER),
    },
    "preparation, in this order": {
        "channels": ("keep only these channels", _NAMES),
        "drop": ("leave these channels out", _NAMES),
        "start": ("the first time to keep", {"metavar": "TIME"}),
        "stop": ("the last time to keep", {"metavar": "TIME"}),
        "condition": ("keep only the trials of these conditions", _NAMES),
        "mask": ("make outliers missing", {"choices": ["outliers"]}),
        "detrend": ("subtract a straight line", _SWITCH),
        "resample": ("filter and lower the rate to this, or average periods such as 1D", _HERTZ),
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
        "first_row": ("the line on which the data begins", _NUMBER),
        "names": ("a name for each column, in place of the file's", _NAMES),
        "separator": ("what separates the fields", {"metavar": "CHAR"}),
        "decimal": ("the decimal mark", {"metavar": "CHAR"}),
        "day_first": ("whether 01/02/2024 is in February", _EITHER_WAY),
        "encoding": ("of a text table, such as cp1252 or utf-16", {"metavar": "NAME"}),
        "missing": (
            "the codes for a missing value, or CHANNEL=CODE; with none, all values are kept",
            {**_NUMBER, "nargs": "*"},
        ),
    },
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options, which are named as in Python."""
    parser.add_argument("file", nargs="+", metavar="FILE", help="several are trials or channels")
    parameters = inspect.signature(infer_network).parameters
    for title, options in _OPTIONS.items():
        group = parser.add_argument_group(title)
        for name, (text, settings) in options.items():
            default = parameters[name].default if name in parameters else None
            shown = "" if default is None or isinstance(default, bool) else f" (default: {default})"
            group.add_argument(_flag(name), help=text + shown, **{**settings, "default": default})
            if name in ("time", "trial"):
                none: dict[str, Any] = {"dest": name, "action": "store_false", "default": None}
                group.add_argument(f"--no-{name}", help=f"there is no {name} column", **none)
            if name == "controls":
                group.add_argument("--no-controls", dest=name, action="store_false", help="none")
            if name == "header":
                text = "the line of the names, or the first or last of several rows"
                group.add_argument("--header-row", dest=name, help=text, **_NUMBER)


def run(options: argparse.Namespace) -> None:
    """Infer the network, print its links, and then write the files."""
    given = {name: value for name, value in vars(options).items() if value is not None}
    if given["controls"] == []:  # the bare flag asks for all
        given["controls"] = True
    outputs = _outputs(given)
    given["estimator"] = _estimator(given)
    if any("=" in str(code) for code in given.get("missing", ())):
        given["missing"] = _by_channel(given["missing"])
    data = _prepared(load(given["file"], **_for(load, given)), given)
    if "check" in given:
        print(with_flags(str(check(data, **_for(check, given))), options.usage()))
        return
    network, recording = infer_network(data, **_for(infer_network, given)), as_recording(data)
    read = "\n  ".join([f"Read {recording.summary}", *recording.reading])
    print(*_described(network, options.usage()), "", read, sep="\n", flush=True)
    overwrite = "overwrite" in given
    if "out" in outputs:
        save(network, outputs["out"], overwrite=overwrite)
        from tetoolkit import plot

        matrix = plot.causal_matrix(network, title=Path(given["file"][0]).name)
        plot.save(matrix, outputs["plot"], overwrite=overwrite)
    if "report" in outputs:
        from tetoolkit.reporting.page import report

        report(data, network, outputs["report"], overwrite=overwrite)
    if outputs:
        print("Wrote", " and ".join(map(str, outputs.values())))


def _by_channel(entries: list[Any]) -> dict[str, list[Any]]:
    """The codes in entries such as speed=99,999."""
    pairs = (str(entry).rpartition("=") for entry in entries)
    return {n: [_number_or_text(c) for c in codes.split(",") if c] for n, _, codes in pairs}


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _for(function: Callable[..., Any], given: dict[str, Any]) -> dict[str, Any]:
    """The options that ``function`` takes."""
    return {name: given[name] for name in inspect.signature(function).parameters if name in given}


def _outputs(given: dict[str, Any]) -> dict[str, Path]:
    """The files to write, refused before any computing if they cannot be."""
    paths = {}
    for name, endings in {"out": (".nc", ".csv"), "report": (".html",)}.items():
        if name in given:
            path = paths[name] = Path(given[name]).expanduser()
            if path.suffix.lower() not in endings:
                raise InputError(f"--{name} must end in {' or '.join(endings)}, not {path.name!r}.")
            if path.exists() and any(Path(f).exists() and path.samefile(f) for f in given["file"]):
                raise InputError(f"--{name} {path} is the recording itself. Choose another name.")
            if name == "out":
                paths["plot"] = path.with_suffix(".html")
    if len({path.resolve() for path in paths.values()}) < len(paths):
        raise InputError(f"--out writes its plot to {paths['plot']}. Give --report another name.")
    for path in paths.values():
        check_writable(path, "overwrite" in given)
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
    steps: dict[str, Any] = {name: {} for name in ("detrend", "difference") if name in given}
    if chosen := _for(preprocess.select, given):
        steps["select"] = chosen
    if "resample" in given:
        steps["resample"] = {"rate": given["resample"], **_for(preprocess.resample, given)}
    return preprocess.prepare(data, steps)


def _described(network: xr.Dataset, usage: str) -> list[str]:
    """The links, strongest first, and then what was found that is no lagged link."""
    links, attrs = link_table(network), network.attrs
    lines = [
        f"{counted(len(links), 'link') if len(links) else 'No links'} among "
        f"{network.sizes['source']} channels ({attrs['n_rows']:,} usable rows, selector "
        f"{attrs['selector']}, estimator {attrs['estimator']}, max_lag {attrs['max_lag']}, "
        f"alpha {attrs['alpha']:g})"
    ]
    rate, has_doubts = attrs.get("sampling_rate"), any(links.get("doubt", ()))
    rows = [["source", "", "target", "sign", "TE (nats)", "p", "lags (samples)"]]
    rows[0] += ["lags (time)"] * bool(rate) + ["doubt"] * has_doubts
    for link in links.itertuples():
        row = [link.source, "->", link.target, " +-"[link.sign], f"{link.te:.4f}"]
        row += [f"{link.p_value:.2g}", lag_text(link.lags)]
        row += [", ".join(duration(lag / rate) for lag in link.lags)] if rate else []
        rows.append([*row, link.doubt] if has_doubts else row)
    lines += _aligned(rows) if len(links) else []
    for kind, heading in _HEADINGS.items():
        table, rows = link_table(network, kind=kind), []
        why = "doubt" if "doubt" in table and kind == "doubted" else "explained_by"
        for reason, pairs in table.groupby(why):
            shown = pairs[: _MOST_LISTED if reason else None].itertuples()
            rows += [[p.source, "->" if p.directed else "--", p.target, reason] for p in shown]
            if reason and len(pairs) > _MOST_LISTED:
                rows.append(["", "", "", f"{reason}: {len(pairs) - _MOST_LISTED} more"])
        lines += ["", heading, *_aligned(rows)] if rows else []
    if "controlled_for" in attrs:
        lines += ["", f"Controlled for: {attrs['controlled_for']}"]
    if "why_empty" in attrs:
        lines += ["", with_flags(attrs["why_empty"], usage)]
    return lines


def _aligned(rows: list[list[Any]]) -> list[str]:
    texts = [["".join(filter(str.isprintable, str(field))) for field in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*texts, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in texts]
