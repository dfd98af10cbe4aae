"""The controls of the pair tests: which flaw of a recording, if any, accounts for a result."""

import itertools
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import xarray as xr

from tetoolkit.controls.adjustment import adjust
from tetoolkit.controls.pair import explain_pair
from tetoolkit.data import warn
from tetoolkit.measures.estimand import Estimand, PreparedRecording, Terms

_POINTS_FOR_A_WARNING = 20_000


def with_controls(
    estimand: Estimand,
    run: Callable[[Estimand], xr.Dataset],
    flaws: Callable[[xr.Dataset], np.ndarray | str] = lambda result: "",
) -> xr.Dataset:
    """``run(estimand)``, with ``explained_by`` if the estimand's recording has the controls.

    ``flaws`` names what accounts for each significant result, which is then no longer significant,
    or gives a doubt that begins with "could be". A result that is significant only while a
    function of time is left in is explained by that function.
    """
    result, data = run(estimand), estimand.data
    if data.where is not None:
        result["where"] = "sample", data.where.flatten()
    if data.adjustment and data.adjustment.left_out is not None:
        result["left_out"] = "sample", data.adjustment.left_out.flatten()
    if not data.controls or "significant" not in result:
        return result
    significant = result["significant"].values
    reasons = np.full(significant.shape, "", dtype=object)
    if data.estimator.name == "discrete":
        _warn_of_functions_of_time(data, result.attrs["reordering"])
    elif significant.any():
        reasons[significant] = np.broadcast_to(flaws(result), significant.shape)[significant]
    if data.adjustment and not significant.all():
        pairs = itertools.product(_channels(estimand.x), _channels(estimand.y))
        if name := next(filter(None, itertools.starmap(data.adjustment.shared_by, pairs)), ""):
            as_given = PreparedRecording.of(
                data.recording, data.estimator, data.units, data.seed, where=data.where
            )
            was_significant = run(replace(estimand, data=as_given))["significant"].values
            reasons[was_significant & ~significant] = name
    dims = result["significant"].dims
    is_doubt = np.strings.startswith(texts := reasons.astype(str), "could be")
    result["significant"] = dims, significant & (is_doubt | (texts == ""))
    result["explained_by"] = dims, np.where(is_doubt, "", texts)
    result["doubt"] = dims, np.where(is_doubt, texts, "")
    return result


def _channels(variables: Terms) -> list[int]:
    return sorted({channel for channel, _ in variables})


def _warn_of_functions_of_time(data: PreparedRecording, reordering: str) -> None:
    """Warn of shared functions of time, which cannot be subtracted from symbols.

    An evoked response does no harm where trials are shuffled, because the surrogates keep it.
    """
    # Searching the whole recording would take far longer than the test itself.
    some = data.series[:, : max(2, _POINTS_FOR_A_WARNING // data.series.shape[-1])]
    found = adjust(some[..., :_POINTS_FOR_A_WARNING], data.controls).components
    if names := {c.name for c in found} - {"evoked response" if reordering == "trials" else ""}:
        warn(
            f"The channels share {' and '.join(sorted(names))}, which cannot be subtracted from "
            "symbols and can pass for a link. Use estimator='binning' for numbers."
        )


def flaw_of(estimand: Estimand, lags: list[int], alpha: float, times: slice = slice(None)) -> str:
    """What accounts for a link at the source's ``lags`` within ``times``, its doubt, or "".

    Between several channels, the link stands if that of any two of them does.
    """
    data, sources, targets = estimand.data, _channels(estimand.x), _channels(estimand.y)
    others = [c for c in _channels(estimand.given) if c not in targets]
    where = None if data.where is None else data.where[:, times]
    pairs = [p for p in itertools.product(sources, targets) if not {*p} & {*data.flat}]
    is_known = bool(data.recording.attrs.get("known_to_mix"))
    flaws, controls = [], replace(data.controls, known_to_mix=is_known)
    for pair in pairs:
        series = data.series[[*pair, *others], :, times]
        level = None if data.estimator.name == "linear" else alpha / len(pairs)
        flaw, doubt = explain_pair(series, lags, controls, where, level)
        if not flaw:
            return doubt
        flaws.append(flaw)
    return flaws[0] if flaws else ""
