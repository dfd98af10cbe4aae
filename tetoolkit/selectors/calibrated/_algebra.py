"""Small dense algebra for the regressions, where NumPy's overhead would exceed the work."""

import math

import numpy as np

from tetoolkit._runtime.compilation import inner, kernel


@kernel
def log_chi2_tail(statistic: float, freedom: int) -> float:
    """The log p-value of a chi-square statistic. It keeps falling where p would underflow."""
    half = max(statistic, 0.0) / 2
    if freedom % 2 == 0:
        total, term, order = 0.0, 1.0, 1.0
    else:
        term, order = 2 * math.sqrt(half / math.pi), 1.5
        total = math.erfc(math.sqrt(half)) * math.exp(half) if half < 500 else 2 / (math.pi * term)
    for _ in range(freedom // 2):
        total += term
        term = min(term * half / order, 1e290)
        order += 1
    return min(math.log(total) - half, 0.0)


@kernel
def _log_likelihood_ratio_tail(share: float, n_features: int, freedom: int) -> float:
    """The log p-value of features that explain ``share`` of a residual with this freedom."""
    weight = max(freedom - n_features / 2 - 1, 0.0)
    return log_chi2_tail(-weight * math.log(max(1 - share, 1e-10)), n_features)


@inner
def _eliminate(gram: np.ndarray, score: np.ndarray, pivot: int, first: int) -> float:
    """Regress one feature out of those from ``first`` on, in place, and return its gain."""
    norm, own = gram[pivot, pivot], score[pivot]
    for i in range(first, len(score)):
        if i != pivot:
            share = gram[pivot, i] / norm
            score[i] -= share * own
            for j in range(np.uintp(first), np.uintp(len(score))):
                gram[i, j] -= share * gram[pivot, j]
    return own * own / norm


@kernel
def nested_tests(
    gram: np.ndarray,
    score: np.ndarray,
    floor: np.ndarray,
    energy: float,
    freedom: int,
    sizes: np.ndarray,
) -> np.ndarray:
    """The log p-value of the first ``sizes`` features of each block, as (block, size).

    A feature counts only if its new energy exceeds its ``floor``. ``gram`` and ``score`` are spent.
    """
    log_p = np.zeros((len(score), len(sizes)))
    for block in range(len(score)):
        gain, count, feature = 0.0, 0, 0
        for i in range(len(sizes)):
            while feature < sizes[i]:
                if gram[block, feature, feature] > floor[block, feature]:
                    gain += _eliminate(gram[block], score[block], feature, feature + 1)
                    count += 1
                feature += 1
            if count:
                log_p[block, i] = _log_likelihood_ratio_tail(gain / energy, count, freedom)
    return log_p


@kernel
def single_tests(gain: np.ndarray, energy: float, freedom: int) -> np.ndarray:
    """The log p-values of single features, from their (group, feature) gains."""
    log_p = np.empty(gain.shape)
    for i in range(gain.shape[0]):
        for j in range(gain.shape[1]):
            log_p[i, j] = _log_likelihood_ratio_tail(gain[i, j] / energy, np.intp(1), freedom)
    return log_p


@kernel
def keep_best(
    log_p: np.ndarray,
    corrections: np.ndarray,
    groups: np.ndarray,
    is_open: np.ndarray,
    best: np.ndarray,
) -> np.ndarray:
    """Correct the (group, lag) ``log_p`` and lower ``best`` to it; return each group's best lag.

    Row i of ``log_p`` belongs to row ``groups[i]`` of ``is_open`` and ``best``.
    """
    lags = np.zeros(len(groups), np.intp)
    for i, group in enumerate(groups):
        for lag in range(log_p.shape[1]):
            log_p[i, lag] = log_p[i, lag] + corrections[i] if is_open[group, lag] else np.inf
            best[group, lag] = min(best[group, lag], log_p[i, lag])
            if log_p[i, lag] < log_p[i, lags[i]]:
                lags[i] = lag
    return lags


@kernel
def between_bins(phases: np.ndarray, residual: np.ndarray, n_bins: int) -> np.ndarray:
    """The energy of the residual's means in equal bins of each (term, row) phase, from -1 to 1."""
    energy = np.zeros(len(phases))
    for term in range(len(phases)):
        totals, counts = np.zeros(n_bins), np.zeros(n_bins)
        for row in range(len(residual)):
            place = np.uintp((phases[term, row] + 1) * (n_bins / 2 - 1e-6))
            totals[place] += residual[row]
            counts[place] += 1
        for each in range(n_bins):
            energy[term] += totals[each] ** 2 / max(counts[each], 1.0)
    return energy


@kernel
def whitening(gram: np.ndarray, floor: float) -> tuple[np.ndarray, int, float]:
    """Weights that make features orthonormal, how many rows of them, and the least new energy.

    This is Cholesky's method with pivoting. A feature with less new energy than ``floor``, as a
    share of its own, is left out. ``gram`` holds their products and, in a last row, their own
    energies; it is spent.
    """
    k = gram.shape[1]
    rest, weights = np.zeros((k, k)), np.zeros((k, k))
    for i in range(k):
        rest[i, i] = 1.0
    least = 1.0
    for count in range(k):
        pivot, best = -1, floor
        for i in range(k):
            if gram[i, i] > best * gram[k, i]:
                pivot, best = i, gram[i, i] / gram[k, i]
        if pivot < 0:
            return weights, count, least
        least, norm = best, gram[pivot, pivot]
        for j in range(k):
            weights[count, j] = rest[pivot, j] / math.sqrt(norm)
        gram[k, pivot] = np.inf
        for i in range(k):
            if gram[k, i] < np.inf:
                share = gram[pivot, i] / norm
                for j in range(k):
                    gram[i, j] -= share * gram[pivot, j]
                    rest[i, j] -= share * rest[pivot, j]
    return weights, k, least


@kernel
def drop_weakest(
    covariance: np.ndarray,
    weights: np.ndarray,
    uses: np.ndarray,
    energy: np.ndarray,
    freedom: int,
    level: float,
) -> np.ndarray:
    """Wald's test of each term, which is dropped in turn while the weakest misses ``level``.

    ``uses`` is (term, feature). It, ``covariance`` and ``weights`` are spent.
    """
    n_terms, k = uses.shape
    log_p, is_dropped = np.zeros(n_terms), np.zeros(n_terms)
    columns, part, held = np.empty(k, np.intp), np.empty((k, k)), np.empty(k)
    for _ in range(n_terms):
        weakest, most = -1, level
        for term in range(n_terms):
            if is_dropped[term]:
                continue
            count, loss = 0, 0.0
            for column in range(k):
                if uses[term, column]:
                    columns[count] = column
                    count += 1
            for i in range(count):
                held[i] = weights[columns[i]]
                for j in range(count):
                    part[i, j] = covariance[columns[i], columns[j]]
            for i in range(count):
                loss += _eliminate(part, held[:count], i, i + 1) if part[i, i] > 0 else 0.0
            log_p[term] = log_chi2_tail(freedom * math.log1p(loss / energy[term]), count)
            if log_p[term] >= most:
                weakest, most = term, log_p[term]
        if weakest < 0:
            break
        is_dropped[weakest] = 1
        for column in range(k):
            if uses[weakest, column] and covariance[column, column] > 0:
                _eliminate(covariance, weights, column, np.intp(0))
                for term in range(n_terms):
                    uses[term, column] = False
    return log_p
