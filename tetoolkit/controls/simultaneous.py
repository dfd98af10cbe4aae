"""Dependence within one sample: which pairs have it, and in which direction if that shows."""

import numpy as np

from tetoolkit.controls.innovations import Innovations, f_test, own_past, residual
from tetoolkit.estimators.base import standardise
from tetoolkit.estimators.embedding import LagRows


def direct_dependence(innovations: Innovations) -> tuple[np.ndarray, np.ndarray]:
    """Each pair's partial correlation, and the p-value that no other channels account for it.

    The p-value is the largest given none, one, all but one, and all of the other channels. So
    neither a chain nor a common effect within the sample passes for a direct dependence.
    """
    correlation, precision, n = (
        innovations.correlation,
        innovations.precision,
        len(innovations.values),
    )
    partial = -_scaled(precision)
    few, many = np.abs(correlation), np.abs(partial)
    for other in range(n if n > 3 else 0):
        for least, matrix in ((few, correlation), (many, precision)):
            reduced = _scaled(
                matrix - np.outer(matrix[other], matrix[other]) / matrix[other, other]
            )
            reduced[other] = reduced[:, other] = 1.0
            np.minimum(least, np.abs(reduced), out=least)
    p_value = innovations.p_values(few, int(n > 3))
    if innovations.counts.max() > 4 * n:
        p_value = np.maximum(p_value, innovations.p_values(many, n - 2))
    np.fill_diagonal(partial, np.nan)
    np.fill_diagonal(p_value, np.nan)
    return partial, p_value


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
    found = np.triu(innovations.p_values(correlation) * n * (n - 1) / 2 <= alpha, 1)
    pairs = [(i, j, float(correlation[i, j])) for i, j in np.argwhere(found).tolist()]
    return sorted(pairs, key=lambda pair: -abs(pair[2]))
