"""Dependence within one sample: which pairs have it, and in which direction if that shows."""

import numpy as np

from tetoolkit.controls.innovations import Innovations, f_test, first_points, own_past, residual
from tetoolkit.estimators.base import standardise
from tetoolkit.regression.lags import LagRows
from tetoolkit.selectors.base import Testing
from tetoolkit.significance.corrections import adjusted


def direct_dependence(
    innovations: Innovations, tested: np.ndarray, testing: Testing
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each ``tested`` pair's partial correlation, its p-value, and that p-value adjusted.

    A pair must be correlated, corrected for all pairs. It must then stay so given all other
    channels, and given only, or all but, any one that is correlated with both. That is corrected
    for the correlated pairs. So neither a chain nor a common effect passes for a direct dependence.
    """
    correlation, precision, n = innovations.correlation, innovations.precision, len(tested)
    partial = -_scaled(precision)
    few, many = np.abs(correlation), np.abs(partial)
    correction = testing.correction or "fwer"
    first = adjusted(np.where(np.triu(tested, 1), innovations.pairwise, np.nan), correction)
    # Only a channel that is correlated with both can come between two, or be their effect.
    is_related = np.fmin(first, first.T) <= testing.alpha
    for other in np.flatnonzero(is_related.sum(axis=0) > 1) if n > 3 else ():
        among = np.ix_(*[np.flatnonzero(is_related[other])] * 2)
        for least, matrix in ((few, correlation), (many, precision)):
            reduced = matrix - np.outer(matrix[other], matrix[other]) / matrix[other, other]
            least[among] = np.minimum(least[among], np.abs(_scaled(reduced[among])))
    given = innovations.p_values(few, int(n > 3))
    if innovations.counts.max() > 4 * n:
        given = np.maximum(given, innovations.p_values(many, n - 2))

    second = adjusted(np.where(first <= testing.alpha, given, np.nan), correction)
    p_value = np.fmax(first, second)
    return np.where(tested, partial, np.nan), given, np.fmin(p_value, p_value.T)


def _scaled(matrix: np.ndarray) -> np.ndarray:
    spread = np.sqrt(np.maximum(matrix.diagonal(), 1e-12))
    return matrix / np.outer(spread, spread)


def acts_on(
    rows: LagRows, cause: int, effect: int, parents: dict[int, list[int]], alpha: float
) -> bool:
    """Whether the data show that ``cause`` acts on ``effect`` within the sample.

    If it does, its present screens off its past from the effect. The effect's present does the
    opposite: as a collider, it makes the effect's past depend on the cause (Runge 2020).
    """
    rows = first_points(rows)

    def of_past(first: int, second: int) -> float:
        others = [term for term in parents[second] if rows.channel[term] != first]
        given = sorted({rows.term(first, 0), *own_past(rows, second), *others})
        return f_test(rows, second, own_past(rows, first), given)

    return of_past(cause, effect) > 0.05 and of_past(effect, cause) <= alpha


def lag_zero_pairs(
    series: np.ndarray, max_lag: int = 5, alpha: float = 0.001
) -> list[tuple[int, int, float]]:
    """The pairs of a ``(channel, trial, time)`` array whose innovations are correlated.

    Each comes with its correlation, and the strongest come first.
    """
    rows = LagRows.of(standardise(series), max(1, min(max_lag, series.shape[-1] // 4)))
    n, past = rows.n_channels, np.flatnonzero(rows.lag).tolist()
    is_affordable = len(past) <= min(100, len(rows.times) // 10) and not np.isnan(series).any()
    left = [residual(rows, c, past if is_affordable else own_past(rows, c)) for c in range(n)]
    innovations = Innovations.of(np.array(left))
    correlation = innovations.correlation
    found = np.triu(innovations.pairwise * n * (n - 1) / 2 <= alpha, 1)
    pairs = [(i, j, float(correlation[i, j])) for i, j in np.argwhere(found).tolist()]
    return sorted(pairs, key=lambda pair: -abs(pair[2]))
