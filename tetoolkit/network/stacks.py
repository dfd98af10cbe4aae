"""The results of many recordings as one array, with graded values for links that were not found."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from tetoolkit._runtime.errors import InputError, unknown_name
from tetoolkit.network.graphs import CENTRALITIES, PAIR, centrality

Result = xr.Dataset | xr.DataArray

#: The dimensions along which neighbours form clusters.
ORDERED = ("time", "frequency", "lag", "delay")


def as_results(results: Any, measure: str) -> list[xr.Dataset]:
    """One Dataset for each recording, from a list or from a stack along one more dimension."""
    if isinstance(results, Result):
        stack = _as_dataset(results, measure)
        dims = stack[measure if measure in stack else next(iter(stack))].dims
        stacked = [dim for dim in dims if dim not in (*PAIR, "channel", *ORDERED)]
        if len(stacked) > 1:
            raise InputError(f"The results are stacked along {stacked}. Keep one, with .sel().")
        size = stack.sizes[stacked[0]] if stacked else 0
        results = [stack.isel({stacked[0]: i}) for i in range(size)] or [stack]
    if isinstance(results, Mapping) or not np.iterable(results):
        results = [results]
    return [_as_dataset(each, measure) for each in results]


def _as_dataset(result: Any, measure: str) -> xr.Dataset:
    if isinstance(result, xr.DataArray):
        return xr.Dataset({measure: result}, attrs=result.attrs)
    if not isinstance(result, xr.Dataset) or not result.data_vars:
        raise InputError(
            "This needs a list of networks, such as te.infer_network returns, one for each "
            f"recording. It was given a {type(result).__name__}."
        )
    return result


def measured(results: list[xr.Dataset], measure: str) -> xr.DataArray:
    """The measure over (recording, ...). Transfer entropy is graded where the networks allow it."""
    if len(windows := {int(each.attrs.get("window", 0)) for each in results} - {0}) > 1:
        raise InputError(
            f"The results have windows of {min(windows)} to {max(windows)} samples, as recordings "
            f"of different sizes do by default. Compute them all with window={max(windows)}."
        )
    if measure in CENTRALITIES:
        return stacked([centrality(each)[measure] for each in results])
    for each in results:
        if measure not in each:
            raise unknown_name("measure", measure, [*each, *CENTRALITIES])
        if each[measure].dtype.kind in "OSU":
            raise InputError(
                f"{measure!r} holds text, and a test needs numbers. Use measure='te', or compare "
                f"where it is set: [each[{measure!r}] != '' for each in networks]."
            )
    values = stacked([each[measure] for each in results])
    if measure == "te" and all(map(has_bias, results)):
        # The bias depends on a model's rows and order, which can differ between conditions.
        return values - stacked([each["bias"] for each in results])
    if measure != "te" or not all(map(has_evidence, results)):
        return values
    # For a weak link, -ln p is about the number of rows times the TE, plus what chance gives.
    scores, found = evidence(results), stacked([each["significant"] for each in results]) == 1
    chance = min(1.0, float(scores.mean("recording").median()))
    rows = stacked([each["target_rows"] for each in results]).clip(min=1)
    return values.where(found, (scores - chance) / rows)


def has_evidence(result: xr.Dataset) -> bool:
    """Whether ``evidence`` is there and is -ln p, which only the calibrated selector gives."""
    # With options, its label reads "Calibrated(max_terms=39, ...)".
    is_calibrated = str(result.attrs.get("selector")).lower().partition("(")[0] == "calibrated"
    return is_calibrated and {"evidence", "significant", "target_rows"} <= set(result)


def has_bias(result: xr.Dataset) -> bool:
    """Whether these are the spectra of all pairs, which come with an estimate of their bias."""
    return result.attrs.get("measure") == "spectrum" and "bias" in result


def evidence(networks: list[xr.Dataset]) -> xr.DataArray:
    """Each pair's -ln p over (recording, ...). It is 0 where a flaw explains the dependence."""
    scores = [lagged_evidence(net) * (net.get("explained_by", "") == "") for net in networks]
    return stacked(scores).clip(min=0)


def lagged_evidence(network: xr.Dataset) -> xr.DataArray:
    """The evidence without what dependence within one sample adds to it."""
    return network.get("lagged_evidence", network["evidence"])


def stacked(arrays: list[xr.DataArray]) -> xr.DataArray:
    """The arrays over (recording, ...), matched by label. `ORDERED` dimensions come last."""
    first = arrays[0]
    dims: list[Any] = [dim for dim in PAIR if dim in first.dims]
    dims += sorted((dim for dim in first.dims if dim not in PAIR), key=ORDERED.__contains__)
    values = np.array([_matched(each, first).transpose(*dims).values for each in arrays], float)
    coords = {name: each.variable for name, each in first.coords.items() if each.dims}
    return xr.DataArray(values, coords, ("recording", *dims))


def _matched(array: xr.DataArray, first: xr.DataArray) -> xr.Variable:
    if set(array.dims) != set(first.dims):
        raise InputError(f"Some results are over {first.dims} and others over {array.dims}.")
    positions = {}
    for dim in first.dims:
        expected, labels = first.get_index(dim), array.get_index(dim)
        are_floats = labels.dtype.kind == expected.dtype.kind == "f"
        are_floats &= len(labels) == len(expected)
        if labels.equals(expected) or (are_floats and np.allclose(labels, expected, 1e-12, 1e-12)):
            continue
        if len(odd := expected.symmetric_difference(labels, sort=False)):
            remedy = "Keep the channels that they share, with .sel(source=..., target=...)."
            if dim in ORDERED:
                remedy = "Give all recordings the same rate and extent, and one window= and step=."
            raise InputError(f"Not all networks have the {dim}s {odd[:8].tolist()}. {remedy}")
        positions[dim] = labels.get_indexer(expected)
    return array.variable.isel(positions)
