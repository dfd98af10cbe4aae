"""The controls of the pair tests: which flaw of a recording, if any, accounts for a result."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import xarray as xr

from tetoolkit.controls.adjustment import adjust
from tetoolkit.controls.innovations import GATE, Innovations, f_test, own_past, residual
from tetoolkit.controls.pair import explain_pair
from tetoolkit.controls.verdicts import VOLATILITY
from tetoolkit.controls.volatility import arrow_of_variance
from tetoolkit.data import warn
from tetoolkit.estimators.base import standardise
from tetoolkit.measures.estimand import Estimand, PreparedRecording
from tetoolkit.regression.lags import LagRows

_POINTS_FOR_A_WARNING = 20_000
_ORDER = 5  # the fewest lags behind an innovation
_FEWEST_ROWS = 100  # in which shared volatility is looked for


def with_controls(
    estimand: Estimand,
    run: Callable[[Estimand], xr.Dataset],
    flaws: Callable[[xr.Dataset], np.ndarray | str] = lambda result: "",
) -> xr.Dataset:
    """``run(estimand)``, with ``explained_by`` if the estimand's recording has the controls.

    ``flaws`` names what accounts for each significant result. Such a result is then no longer
    significant. A result that is significant only with the clock left in is explained by that.
    """
    result, data = run(estimand), estimand.data
    if data.where is not None:
        result["where"] = "sample", data.where.flatten()
    if not data.controls or "significant" not in result:
        return result
    significant = result["significant"].values
    reasons = np.full(significant.shape, "", dtype=object)
    if data.estimator.name == "discrete":
        _warn_of_clock(data, result.attrs["reordering"])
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
    result["significant"] = dims, significant & (reasons == "")
    result["explained_by"] = dims, reasons.astype(str)
    return result


def _channels(variables: list[tuple[int, int]]) -> list[int]:
    return sorted({channel for channel, _ in variables})


def _warn_of_clock(data: PreparedRecording, reordering: str) -> None:
    """Nothing can be subtracted from symbols. Shuffled trials keep an evoked response, though."""
    # Counting symbols is so fast that a look at all of them would take far longer.
    some = data.series[:, : max(2, _POINTS_FOR_A_WARNING // data.series.shape[-1])]
    found = adjust(some[..., :_POINTS_FOR_A_WARNING], controls=data.controls).components
    if names := {c.name for c in found} - {"evoked response" if reordering == "trials" else ""}:
        warn(
            f"The channels share {' and '.join(sorted(names))}, which cannot be subtracted from "
            "symbols and can pass for a link. Use estimator='binning' for numbers."
        )


@dataclass(frozen=True)
class Link:
    """A significant transfer entropy, to be checked for mixing, filtering and the like."""

    estimand: Estimand
    lags: list[int]  # of the source
    alpha: float

    def flaw(self, times: slice = slice(None)) -> str:
        """What accounts for the link within ``times``, or "".

        Between several channels, the link stands if that of any two of them does.
        """
        data = self.estimand.data
        series = data.series[..., times]
        sources, targets = _channels(self.estimand.x), _channels(self.estimand.y)
        others = [c for c in _channels(self.estimand.given) if c not in targets]
        own_lags = sorted({lag for c, lag in self.estimand.given if c in targets})
        order = max(_ORDER, *self.lags, *own_lags)
        if data.where is not None:  # keep the chosen times and their past
            chosen = data.where[:, times]
            near = np.any([np.roll(chosen, -lag, axis=1) for lag in range(order + 1)], axis=0)
            series = np.where(near, series, np.nan)
        if series.shape[-1] < 2 * order:
            return ""
        pairs = [p for p in itertools.product(sources, targets) if not {*p} & {*data.flat}]
        linear, nonlinear = [], []
        for pair in pairs:
            rows = LagRows.of(standardise(series[[*pair, *others]]), order)
            known = [rows.term(1, lag) for lag in own_lags]
            known += [term for c in range(2, rows.n_channels) for term in own_past(rows, c)]
            source = [rows.term(0, lag) for lag in self.lags]
            if f_test(rows, 1, source, known) <= self.alpha / len(pairs):
                linear.append(explain_pair(series, *pair, self.lags, own_lags, others, self.alpha))
                if not linear[-1]:
                    return ""
            elif data.estimator.name != "linear":
                nonlinear.append(self._is_shared_volatility(rows))
        return linear[0] if linear else VOLATILITY if any(nonlinear) else ""

    def _is_shared_volatility(self, rows: LagRows) -> bool:
        """Whether the first two channels are loud together, with no sign of which leads."""
        past = np.flatnonzero(rows.lag).tolist()
        innovations = Innovations.of(np.array([residual(rows, c, past) for c in (0, 1)]))
        if innovations.counts[0, 1] < _FEWEST_ROWS + 2 * max(self.lags):
            return False
        sizes = innovations.magnitudes()
        if sizes.correlation[0, 1] < 0 or sizes.p_values(sizes.correlation)[0, 1] > 10 * GATE:
            return False
        source = rows.pick([rows.term(0, 0)])[0]
        return arrow_of_variance(source, innovations.with_gaps(1), self.lags) > self.alpha
