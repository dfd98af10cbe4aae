"""Dependence within one sample: which pairs have it, and in which direction if that shows."""

import numpy as np
from scipy.special import ndtri

from tetoolkit.controls.innovations import Innovations, own_past, residual
from tetoolkit.estimators.base import standardise
from tetoolkit.estimators.embedding import LagRows, complete_rows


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
    rows: LagRows,
    innovations: dict[int, np.ndarray],
    pair: tuple[int, int],
    parents: dict[int, list[int]],
    alpha: float,
) -> bool:
    """Whether the data show that the first of ``pair`` acts on the second within the sample.

    If it does, the part of it that its past predicts moves the second just as its innovation
    does (Hausman 1978). That must hold, clearly, in this direction and fail in the other.
    """
    critical = -ndtri(alpha / 2)
    effect, difference = _exogeneity(rows, innovations, *pair, parents)
    if effect < critical or difference > 2:
        return False
    return _exogeneity(rows, innovations, *pair[::-1], parents)[1] > critical


def _exogeneity(
    rows: LagRows,
    innovations: dict[int, np.ndarray],
    cause: int,
    effect: int,
    parents: dict[int, list[int]],
) -> tuple[float, float]:
    """The t statistics of the cause's present and of its innovation, given the effect's past."""
    others = [term for term in parents.get(effect, []) if rows.channel[term] != cause]
    given = sorted({*own_past(rows, effect), *others})
    values = rows.pick([rows.term(effect, 0), rows.term(cause, 0), *given])
    values = np.insert(values.astype(float), 2, innovations[cause], axis=0)
    values = standardise(values[:, complete_rows(values)])
    if values.shape[1] <= 2 * len(values):
        return 0.0, 0.0
    weights = np.linalg.pinv(values[1:] @ values[1:].T, hermitian=True) @ values[1:]
    left = values[0] - (weights @ values[0]) @ values[1:]
    t = np.abs(weights[:2] @ values[0]) / (np.linalg.norm(weights[:2] * left, axis=1) + 1e-12)
    return float(t[0]), float(t[1])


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
