"""One linear test for all the channels of two regions. See docs/methods/studies.md.

The search tests one pair of channels at a time, and misses an effect that is weak in each. Here
the evidence of all pairs is added up.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from tetoolkit._runtime.context import checkpoint
from tetoolkit.estimators.base import standardise
from tetoolkit.regression.lags import LagRows, complete_rows
from tetoolkit.regression.least_squares import regress, solve
from tetoolkit.selectors.base import Selection

_ROWS_PER_TERM = 4
_SAME_FIT = 1 - 1e-6  # the correlation above which two residuals are the same
_NEGLIGIBLE = 1e-10  # a share of a channel's variance


@dataclass(frozen=True)
class Pooled:
    """The test of one pair of regions."""

    p_value: float
    te: float  # linear, in nats, less what chance gives
    lag: int


class PooledTests:
    """The tests of one network, on the rows that every channel has."""

    def __init__(
        self,
        rows: LagRows,
        sources: Sequence[int],
        lags: Sequence[int],
        selections: Mapping[int, Selection],
    ) -> None:
        channels = sorted({*sources, *selections})
        terms = np.flatnonzero(np.isin(rows.channel, channels))
        values = rows.pick(terms.tolist())
        present = values[rows.lag[terms] == 0]
        for target, selection in selections.items():
            if len(selection.residual):
                present[channels.index(target)] = selection.residual
        complete = complete_rows(values, present)
        self._values = standardise(values[:, complete])
        self._gram = self._values @ self._values.T
        self._channel, self._lag, self._lags = rows.channel[terms], rows.lag[terms], list(lags)
        self._channels = channels
        # All of the past is conditioned on if the rows allow it, else its nearest lags.
        depth = complete.sum() // (_ROWS_PER_TERM * len(channels))
        selected = [term for each in selections.values() for term in each.terms]
        self._is_condition = (self._lag > 0) & ((self._lag <= depth) | np.isin(terms, selected))
        # A curved effect of a third channel would pass for a link, so such a target gives way to
        # the search's residual. A linear fit is redone, since it may hold some of the effect.
        residual, raw = standardise(present[:, complete]), self._values[self._lag == 0]
        left = self._residuals(np.flatnonzero(self._is_condition), residual, raw)
        is_curved = np.vecdot(*map(standardise, left)) < _SAME_FIT * complete.sum()
        self._unexplained = np.where(is_curved[:, None], residual, raw)

    def from_region(
        self, source: list[int], targets: Sequence[list[int]], may_mix: bool
    ) -> list[Pooled]:
        """Test the channels ``source`` against each region of ``targets``.

        A source seems to drive every region that its true target leaks into. So if regions
        ``may_mix``, the test must also pass given the present of the third regions.
        """
        checkpoint()
        is_source = np.isin(self._channel, source)
        conditions = np.flatnonzero(self._is_condition & ~is_source)
        past = np.concatenate([np.flatnonzero(is_source & (self._lag == k)) for k in self._lags])
        dof, n_lags = self._values.shape[1] - len(conditions) - 1, len(self._lags)
        if dof < _ROWS_PER_TERM * max(len(source), *map(len, targets), 5):
            return [Pooled(1.0, 0.0, self._lags[0])] * len(targets)
        causes, effects = self._residuals(conditions, self._values[past], self._unexplained)
        views, found = _views(causes, n_lags), []
        share = np.tile(np.append(np.full(n_lags, 1 / n_lags), 1), 2) / 4
        for target in targets:
            own = effects[np.searchsorted(self._channels, target)]
            squares, df = _scores(views, own, dof)
            p_value = special.chdtrc(df, squares)
            if may_mix and len(third := effects[~np.isin(self._channels, [*source, *target])]):
                x, y = (regress(each, third).residual for each in (causes, own))
                given, df_given = _scores(_views(x, n_lags), y, max(dof - len(third), 0))
                p_value = np.maximum(p_value, special.chdtrc(df_given, given))
            best = np.argmin(p_value / share)
            lag = self._lags[p_value.reshape(2, -1)[:, :-1].min(axis=0).argmin()]
            te = max(0.0, (squares[best] - df[best]) / (2 * dof))
            found.append(Pooled(min(1.0, p_value[best] / share[best]), te, lag))
        return found

    def _residuals(self, conditions: np.ndarray, *parts: np.ndarray) -> list[np.ndarray]:
        """What a regression on the terms ``conditions`` leaves of each ``(variable, row)`` part."""
        given, wanted = self._values[conditions], np.concatenate(parts)
        left = wanted - solve(self._gram[np.ix_(conditions, conditions)], wanted @ given.T) @ given
        return np.split(left, np.cumsum([len(part) for part in parts[:-1]]))


def _whitened(values: np.ndarray) -> np.ndarray:
    """The uncorrelated variables of variance 1 that lie closest to ``(variable, row)`` values."""
    variance, axes = np.linalg.eigh(values @ values.T / values.shape[1])
    is_real = variance > _NEGLIGIBLE
    if is_real.all():
        return (axes / np.sqrt(variance)) @ axes.T @ values
    return (axes[:, is_real] / np.sqrt(variance[is_real])).T @ values


def _views(past: np.ndarray, n_lags: int) -> list[np.ndarray]:
    """A region's summed channels at each lag and at all lags, then its single channels likewise."""
    by_lag = past.reshape(n_lags, -1, past.shape[1])
    summed = by_lag.sum(axis=1)
    return [_whitened(each) for each in (*summed[:, None], summed, *by_lag, past)]


def _scores(views: list[np.ndarray], target: np.ndarray, dof: int) -> np.ndarray:
    """Each view's chi-square against the target's sum or channels, and its degrees of dof."""
    summed, single = _whitened(target.sum(axis=0, keepdims=True)), _whitened(target)
    effects = [summed] * (len(views) // 2) + [single] * (len(views) // 2)
    return np.transpose([_chi_square(*pair, dof) for pair in zip(views, effects, strict=True)])


def _chi_square(x: np.ndarray, y: np.ndarray, dof: int) -> tuple[float, int]:
    """The sum of squared products of x and y, each over its own variance (White 1980)."""
    squares = (x @ y.T) ** 2 / np.maximum(x**2 @ (y**2).T, _NEGLIGIBLE)
    return squares.sum() * dof / x.shape[1], max(squares.size, 1)
