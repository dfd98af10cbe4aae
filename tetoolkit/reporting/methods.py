"""A report's methods section: methods.txt, filled in with the steps that a network records."""

import inspect
import re
from collections import Counter
from pathlib import Path

import jinja2
import numpy as np
import xarray as xr

from tetoolkit._runtime.version import __version__
from tetoolkit.controls.choice import BEFORE, Controls
from tetoolkit.controls.verdicts import MARGIN
from tetoolkit.data.messages import counted, duration, lag_text, listed
from tetoolkit.network.fitted import FittedNetwork, has_former_default
from tetoolkit.network.graphs import pair_values, pairs_of_kind
from tetoolkit.network.inference import infer_network
from tetoolkit.selectors import SELECTORS, as_selector

REFERENCES = Path(__file__).with_name("references.txt").read_text("utf-8").splitlines()
_TEMPLATE = jinja2.Template(Path(__file__).with_name("methods.txt").read_text("utf-8"))
_TEMPLATE.globals.update(counted=counted, listed=listed, decisive=MARGIN, version=__version__)
#: Patterns for the steps in ``attrs["preprocessing"]``, and their words.
_PREPARATION = {
    r"select\((?!mask)(?!\))": "A part of the recording was kept.",
    r"select\(.*mask of [1-9]": "Masked values were treated as missing.",
    r"detrend\(order=(\d+)": "A polynomial of order {} was subtracted from each channel.",
    r"difference": "Each value was replaced by its change since the sample before.",
    r"resample\(means of (.*)\)": "The samples were averaged over periods of {}.",
    r"resample\((.* Hz)": "The signals were resampled from {} through an anti-alias filter, for "
    "which any gaps were bridged by straight lines.",
}
_OF_TIME = [name for name in BEFORE if name != "artefacts"]
_SURROGATES = {
    "permutation": "random permutations of the rows",
    "shift": "circular shifts in time",
    "block": "permutations of blocks of rows",
    "trials": "permutations of the trials",
}


def describe(fitted: FittedNetwork, results: dict[str, xr.Dataset]) -> tuple[list[str], list[str]]:
    """The paragraphs on the network and on the further ``results``, and the works they cite."""
    network, recording, attrs = fitted.network, fitted.recording, fitted.network.attrs
    method, rate = attrs["selector"].lower().partition("(")[0], recording.sampling_rate
    lags = np.atleast_1d(attrs.get("lags", network["lag"].values))
    usual = "shift" if method in ("uniform", "pairwise") else "permutation"
    is_default = method == "calibrated" and not has_former_default(network)
    facts = {
        "method": method,
        "is_built_in": method in (*SELECTORS, "criterion"),
        "is_default": is_default,
        "rule": fitted.estimator,
        "prepared": preparation(attrs.get("preprocessing", "")),
        "n_pairs": int((~np.isnan(pair_values(network, "p_value"))).sum()),
        "lags": lag_text(lags),
        "span": rate and duration(lags.max() / rate),
        "share": fitted.where.mean(),
        "has_gaps": np.isnan(recording.values).any(),
        "null": _SURROGATES[attrs.get("surrogates", usual)],
        "flaws": Controls.of(attrs.get("controls", False)).names,
        "acted": controls_that_acted(network),
        "is_adjusted": any(name in attrs.get("controlled_for", "") for name in _OF_TIME),
        "n_fitted": int(np.isfinite(network.get("flaw_gain", np.nan)).sum()),
        "made": {*results, *results.get("intervals", {})},
    }
    if "doubt" in network:
        scales = network["scale"].to_series() if "scale" in network else None
        facts |= {
            "scales": [] if scales is None else scales[scales != ""].groupby(scales).groups.items(),
            "margin": getattr(as_selector(attrs["selector"]), "margin", 0),
            "found": Counter(network["found_by"].values[network["significant"]]).most_common(),
            "n_contested": int(pairs_of_kind(network, "contested").sum()),
            "n_doubts": int((network["doubt"] != "").sum()),
        }
    text = _TEMPLATE.render(attrs | facts, network=network, recording=recording)
    paragraphs = [" ".join(each.split()) for each in text.split("\n---\n") if each.strip()]
    cited = re.findall(r"(\w+)(?: et al\.| and \w+)? (\d{4})\b", " ".join(paragraphs))
    keys = {work: (work.split()[0], re.findall(r"\d{4}", work)[0]) for work in REFERENCES}
    return paragraphs, [work for work, key in keys.items() if key in cited]


def preparation(recorded: str) -> list[str]:
    """The steps that a recording's ``preprocessing`` lists, in sentences."""
    steps = re.split(r"(?<=\)); ", recorded)
    found = ((re.match(key, step), text) for step in steps for key, text in _PREPARATION.items())
    return [text.format(*match.groups()) for match, text in found if match]


def controls_that_acted(network: xr.Dataset) -> str:
    """One sentence on what the controls did."""
    if not network.attrs.get("controls"):
        return "No controls ran, so shared trends, rhythms and mixed channels can pass for links."
    if acted := network.attrs.get("controlled_for"):
        return f"The controls found and allowed for: {acted}."
    return "The controls found nothing to remove, and rejected no link."


def settings(network: xr.Dataset) -> str:
    """The options of `infer_network`, as the network records them."""
    values = {name: np.asarray(value).tolist() for name, value in network.attrs.items()}
    for name in values.keys() & {"same_time", "controls"}:
        values[name] = values[name] if isinstance(values[name], str) else bool(values[name])
    options = inspect.signature(infer_network).parameters
    return ", ".join(f"{name}={values[name]!r}" for name in options if name in values)
