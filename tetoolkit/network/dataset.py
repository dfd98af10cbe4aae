"""The Dataset that holds a network."""

from functools import lru_cache
from typing import Any

import numpy as np
import xarray as xr

from tetoolkit.controls.network import ControlledLinks
from tetoolkit.data import Recording
from tetoolkit.estimators.effects import link_signs
from tetoolkit.network.graphs import PAIR
from tetoolkit.regression.lags import LagRows, complete_rows, has_missing
from tetoolkit.selectors.base import STEP_PARTS
from tetoolkit.selectors.plan import Links

_STEP = ("target", "step")


def network_dataset(
    links: Links, rows: LagRows, recording: Recording, attrs: dict[str, Any], truth: Any = None
) -> xr.Dataset:
    """Label ``links``. Rows cause columns. Links of unordered symbols have no sign."""
    labels, unordered = np.asarray(recording.channels), [*map(recording.index, recording.unordered)]
    usable_rows = np.zeros(rows.n_channels, dtype=np.int64)
    terms = np.zeros((*links.significant.shape, rows.max_lag + 1), dtype=bool)
    has_gaps = has_missing(rows.series) or rows.where is not None
    for target, selection in links.selections.items():
        used = [rows.term(target, 0), *selection.terms]
        usable_rows[target] = complete_rows(rows.pick(used)).sum() if has_gaps else len(rows.times)
        terms[rows.channel[selection.terms], target, rows.lag[selection.terms]] = True
    same_sample = getattr(links, "simultaneous", np.zeros_like(links.significant))
    oriented, is_pairwise = same_sample & ~same_sample.T, attrs["selector"] == "pairwise"
    acting = np.dstack([terms[..., 0] | oriented, terms[..., 1:]])
    sign = link_signs(rows, acting, links.significant | oriented, pairwise=is_pairwise)
    sign[unordered] = sign[:, unordered] = 0
    variables: dict[str, Any] = {
        "te": (PAIR, links.te, {"long_name": "transfer entropy", "units": "nats"}),
        "significant": (PAIR, links.significant),
        "sign": (PAIR, sign),
        "contested": (PAIR, links.contested),
        "found_by": (PAIR, links.found_by),
        "p_value": (PAIR, links.p_value),
        "evidence": (PAIR, links.evidence),
        "selected": ((*PAIR, "lag"), links.selected),
        "conditioned": ((*PAIR, "lag"), terms[..., 1:]),
        "te_lag": ((*PAIR, "lag"), links.te_lag, {"units": "nats"}),
        "target_rows": ("target", usable_rows, {"long_name": "usable rows"}),
        **({"same_time": (PAIR, terms[..., 0])} if attrs.get("same_time") else {}),
        **_step_variables(links, rows, labels),
    }
    if any(selection.tests for selection in links.selections.values()):
        variables |= {"doubt": (PAIR, links.doubt), "scale": ("source", _scales(links))}
    for target, selection in links.selections.items():
        for name, values in selection.statistics.items():
            variables.setdefault(name, (PAIR, np.full(sign.shape, np.nan)))[1][:, target] = values
    if isinstance(links, ControlledLinks):  # the fields that the controls add to plain links
        variables |= {
            name: (PAIR, getattr(links, name)) for name in ControlledLinks.__annotations__
        }
    if truth is not None and truth.dims == PAIR:
        if any(truth.get_index(dim).tolist() != labels.tolist() for dim in PAIR):
            truth = truth.reindex(source=labels, target=labels, fill_value=False)
        variables["truth"] = (PAIR, truth.values.copy(), truth.attrs)
    coords = _coordinates(rows.max_lag, attrs.get("sampling_rate"), *labels.tolist())
    fewest = min(usable_rows[list(links.selections)], default=0)
    return xr.Dataset(variables, coords, {**attrs, "n_rows": int(fewest)})


def _scales(links: Links) -> np.ndarray:
    """How each channel was rescaled: in the search of its own sources, or else in the first."""
    searches = links.selections
    other = next(iter(searches.values()))
    return np.array([searches.get(c, other).scales.get(c, "") for c in range(len(links.te))], "U24")


@lru_cache(maxsize=8, typed=True)  # building the indexes costs as much as a small linear network
def _coordinates(max_lag: int, sampling_rate: float | None, *labels: Any) -> xr.Coordinates:
    lags = np.arange(1, max_lag + 1)
    coords: dict[str, Any] = {"source": np.array(labels), "target": np.array(labels), "lag": lags}
    if sampling_rate is not None:
        seconds = lags / sampling_rate
        seconds.flags.writeable = False  # results share it
        coords["lag_seconds"] = ("lag", seconds)
    return xr.Coordinates(coords)


def _step_variables(links: Links, rows: LagRows, labels: np.ndarray) -> dict[str, Any]:
    """The searches' steps. A search with fewer steps is padded with "" and NaN."""
    steps = {
        (target, number): step
        for target, selection in links.selections.items()
        for number, step in enumerate(selection.steps)
    }
    if not steps:
        return {}
    n = rows.n_channels
    shape = (n, 1 + max(number for _, number in steps))
    action, test = np.full(shape, "", dtype="U4"), np.full(shape, "", dtype="U9")
    source = np.full(shape, "", dtype=labels.astype(str).dtype)
    lag, statistic, threshold, p_value = np.full((4, *shape), np.nan)
    null = np.full((*shape, max(1, *(len(step.null) for step in steps.values()))), np.nan)
    names = ["score", *(p for p in STEP_PARTS if any(p in s.parts for s in steps.values()))]
    scores = {name: np.full((*shape, n, rows.max_lag), np.nan, np.float32) for name in names}
    for at, step in steps.items():
        action[at], source[at] = step.action, labels[rows.channel[step.term]]
        lag[at], statistic[at], test[at] = rows.lag[step.term], step.statistic, step.test
        threshold[at], p_value[at] = step.threshold, step.p_value
        null[at][: len(step.null)] = step.null
        for name, by_term in {"score": step.score, **step.parts}.items():
            scores[name][at] = by_term.reshape(n, -1)[:, 1:]
    return {
        "step_action": (_STEP, action),
        **({"step_test": (_STEP, test)} if (test != "").any() else {}),
        "step_source": (_STEP, source),
        "step_lag": (_STEP, lag),
        "step_statistic": (_STEP, statistic),
        "step_threshold": (_STEP, threshold),
        "step_p_value": (_STEP, p_value),
        "step_null": ((*_STEP, "surrogate"), null),
        **{f"step_{name}": ((*_STEP, "source", "lag"), score) for name, score in scores.items()},
    }
