"""Dependence within one sample: which pairs have it, in which direction, and how strongly."""

import numpy as np

from tetoolkit.controls.innovations import Innovations, to_correlation
from tetoolkit.estimators.base import standardise
from tetoolkit.regression.autoregression import autoregression, residual
from tetoolkit.regression.lags import LagRows, has_missing
from tetoolkit.regression.least_squares import regress
from tetoolkit.selectors.base import Testing
from tetoolkit.significance.corrections import adjusted

_CLEAR = 6.63  # the squared normal score of a dependence with p = 0.01


def within_one_sample(
    rows: LagRows,
    terms: np.ndarray,
    innovations: Innovations,
    tested: np.ndarray,
    allowed: np.ndarray,
    is_flawed: np.ndarray,
    testing: Testing,
) -> dict[str, np.ndarray]:
    """The ``simultaneous`` variables of a network whose models have (source, target, lag) terms.

    A flaw imitates the patterns that show direction, so only ``allowed`` orients flawed channels.
    """
    correlation, p_value = _direct_dependence(innovations, tested, testing)
    found, effect = p_value <= testing.alpha, np.full(tested.shape, np.nan)

    def parents(*channels: int) -> np.ndarray:
        lagged = {rows.term(c, k + 1) for c, k in np.argwhere(terms[:, channels].any(axis=1))}
        return rows.pick(sorted(lagged | {rows.term(c, 1) for c in channels}))

    def present(*channels: int) -> np.ndarray:
        return rows.pick([rows.term(c, 0) for c in channels])

    if found.any():
        votes = _colliders(found, innovations) | is_flawed | is_flawed[:, None]
        for pair in np.argwhere(np.triu(found & ~(votes & votes.T))):
            votes[pair, pair[::-1]] |= _votes_of_parents(present(*pair), parents(*pair))
        votes = found & np.where(allowed == allowed.T, votes, allowed)
        found &= ~_by_meeks_rules(found, votes).T
    for target in np.flatnonzero((arrows := found & ~found.T).any(axis=0)).tolist():
        causes = np.flatnonzero(arrows[:, target])
        fit = regress(present(target)[0], np.vstack([present(*causes), parents(target, *causes)]))
        effect[causes, target] = fit.coefficients[: len(causes)]
    results = {"p_value": p_value, "correlation": correlation, "effect": effect}
    return {"simultaneous": found} | {f"simultaneous_{k}": v for k, v in results.items()}


def _direct_dependence(
    innovations: Innovations, tested: np.ndarray, testing: Testing
) -> tuple[np.ndarray, np.ndarray]:
    """Each ``tested`` pair's partial correlation, and its adjusted p-value.

    A pair must be correlated, corrected for all pairs. It must then stay so given all other
    channels, and given only, or all but, any one that is correlated with both. That is corrected
    for the correlated pairs. So neither a chain nor a common effect passes for a direct dependence.
    """
    correlation, n, correction = innovations.correlation, len(tested), testing.correction or "fwer"
    sizes, vectors = np.linalg.eigh(correlation)
    precision = vectors / np.maximum(sizes, 1e-3) @ vectors.T
    partial = -to_correlation(precision)
    p_value = adjusted(np.where(np.triu(tested, 1), innovations.pairwise, np.nan), correction)
    if (is_related := np.fmin(p_value, p_value.T) <= testing.alpha).any():
        few, many = np.abs(correlation), np.abs(partial)
        for other in np.flatnonzero(is_related.sum(axis=0) > 1).tolist():
            among = np.ix_(*[np.flatnonzero(is_related[other])] * 2)
            for least, matrix in ((few, correlation), (many, precision)):
                least[among] = np.minimum(least[among], np.abs(_given(matrix, other)[among]))
        given = innovations.p_values(few, int(n > 2))
        if innovations.counts.max() > 4 * n:
            given = np.maximum(given, innovations.p_values(many, n - 2))
        second = adjusted(np.where(np.triu(is_related), given, np.nan), correction)
        p_value = np.fmax(p_value, second)
    return np.where(tested, partial, np.nan), np.fmin(p_value, p_value.T)


def _given(matrix: np.ndarray, other: int) -> np.ndarray:
    """The partial correlations given one channel."""
    return to_correlation(matrix - np.outer(matrix[other], matrix[other]) / matrix[other, other])


def _votes_of_parents(pair: np.ndarray, parents: np.ndarray) -> list[bool]:
    """Whether some lagged parent says that the first channel is the cause, and that the second is.

    If X causes Y, a parent of Y alone is unrelated to X but related to it given Y (a collider),
    and a parent of X alone is related to Y but not given X (Meek's first rule). See Runge 2020.
    """
    fit = regress(pair, parents)
    left, b, spread = np.nan_to_num(fit.residual), fit.coefficients, fit.inverse_gram.diagonal()
    rss, product = fit.rss[:, None] + 1e-300, left[0] @ left[1]
    alone = b**2 * fit.dof / (rss * spread + 1e-300)
    variance = (rss - product**2 / rss[::-1]) * (spread + b[::-1] ** 2 / rss[::-1])
    given = (b - product / rss[::-1] * b[::-1]) ** 2 * fit.dof / np.maximum(variance, 1e-300)
    least = np.minimum(alone, given[::-1])  # of the two scores that each direction can set to 0
    return list(((least < _CLEAR) & (least[::-1] > _CLEAR)).any(axis=1))


def _colliders(found: np.ndarray, innovations: Innovations) -> np.ndarray:
    """The arrows into a channel from two that are unrelated, but related given that channel."""
    votes = np.zeros_like(found)
    is_unrelated = innovations.effective_rows * innovations.correlation**2 < _CLEAR
    for middle in np.flatnonzero(found.sum(axis=0) > 1).tolist():
        squares = innovations.effective_rows * _given(innovations.correlation, middle) ** 2
        is_opened = is_unrelated & (squares > _CLEAR)
        votes[:, middle] = found[middle] & is_opened[found[middle]].any(axis=0)
    return votes


def _by_meeks_rules(found: np.ndarray, votes: np.ndarray) -> np.ndarray:
    """The arrows with votes in one direction, and those that avoid a new collider or a cycle."""
    is_apart = ~found & ~np.eye(len(found), dtype=bool)
    while True:
        arrows = votes & ~votes.T
        more = found & ~votes & ~votes.T & (arrows.T @ is_apart | arrows @ arrows)
        if not more.any():
            return arrows
        votes = votes | more


def lag_zero_pairs(
    series: np.ndarray, max_lag: int = 5, alpha: float = 0.001
) -> list[tuple[int, int, float]]:
    """The pairs of a ``(channel, trial, time)`` array whose innovations are correlated.

    Each comes with its correlation, and the strongest come first.
    """
    series, n = standardise(series), len(series)
    rows = LagRows.of(series, max(1, min(max_lag, series.shape[-1] // 4)))
    if n * rows.max_lag <= min(100, len(rows.times) // 10) and not has_missing(series):
        innovations = Innovations.of(autoregression(series, rows.max_lag).residual)
    else:
        innovations = Innovations.of([residual(rows, c, rows.past(c)) for c in range(n)])
    found = np.triu(innovations.pairwise * n * (n - 1) / 2 <= alpha, 1)
    pairs = [(i, j, float(innovations.correlation[i, j])) for i, j in np.argwhere(found).tolist()]
    return sorted(pairs, key=lambda pair: -abs(pair[2]))
