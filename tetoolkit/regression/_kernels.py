"""Small dense algebra for the regressions, where NumPy's overhead would exceed the work."""

import math

import numpy as np

from tetoolkit._runtime.compilation import kernel


@kernel
def log_p_of_gain(share: float, n_features: int, dof: float) -> float:
    """The log p-value of features that explain ``share`` of a residual with this dof.

    It is the likelihood ratio with Bartlett's correction, and keeps falling where p underflows.
    """
    half = -max(dof - n_features / 2 - 1, 0.0) * math.log(max(1 - share, 1e-12)) / 2
    if not half > 0 or n_features < 1:
        return 0.0
    if n_features % 2 == 0:
        total, term, order = 0.0, 1.0, 1.0
    else:
        term, order = 2 * math.sqrt(half / math.pi), 1.5
        total = math.erfc(math.sqrt(half)) * math.exp(half) if half < 500 else 2 / (math.pi * term)
    for _ in range(n_features // 2):
        total += term
        term = min(term * half / order, 1e290)
        order += 1
    return min(math.log(total) - half, 0.0)


@kernel
def log_p_of_gains(
    shares: np.ndarray, n_features: np.ndarray, dof: float, log_p: np.ndarray
) -> None:
    """Fill ``log_p`` with `log_p_of_gain` of each entry."""
    for i in range(len(shares)):
        log_p[i] = log_p_of_gain(shares[i], n_features[i], dof)


@kernel
def whiten(gram: np.ndarray, floor: np.ndarray, weights: np.ndarray) -> None:
    """Gram-Schmidt on (block, feature, feature) products, which are spent.

    Row j of the zeroed ``weights`` becomes the combination of features 0 to j that is orthonormal
    to the rows before. It stays 0 unless the feature's new energy exceeds its ``floor``.
    """
    size = np.uintp(gram.shape[1])
    for block in range(len(gram)):
        g, w = gram[block], weights[block]
        for j in range(size):
            after = np.uintp(j + 1)
            if g[j, j] > floor[block, j]:
                w[j, j] = 1.0
                for i in range(after, size):
                    share = g[j, i] / g[j, j]
                    for column in range(np.uintp(i), size):
                        g[i, column] -= share * g[j, column]
                    for column in range(after):
                        w[i, column] -= share * w[j, column]
            scale = 1 / math.sqrt(g[j, j]) if g[j, j] > floor[block, j] else 0.0
            for column in range(after):
                w[j, column] *= scale


@kernel
def sum_in_bins(bins: np.ndarray, starts: np.ndarray, values: np.ndarray, sums: np.ndarray) -> None:
    """Add ``values`` to ``sums[term, bin]``, with each term's bins read from its start on."""
    for term in range(len(starts)):
        # Neighbouring rows often share a bin. With eight sets of sums, they need not wait in turn.
        own, totals = bins[starts[term] :], np.zeros((8, sums.shape[1]))
        for row in range(len(values)):
            totals[row & 7, own[row]] += values[row]
        for bank in range(8):
            for place in range(sums.shape[1]):
                sums[term, place] += totals[bank, place]
