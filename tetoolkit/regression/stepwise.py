"""Stepwise selection in a quadratic objective, by the sweep operator (Goodnight 1979)."""

import numpy as np

from tetoolkit._runtime.compilation import inner, kernel


def stepwise(
    gram: np.ndarray,
    cross: np.ndarray,
    inside: np.ndarray,
    penalty: np.ndarray,
    positive: np.ndarray,
) -> np.ndarray:
    """Lower ``b @ gram @ b / 2 - cross @ b`` plus the penalties of the b that are not 0.

    It starts with those ``inside``, and drops, adds and exchanges one at a time. One without a
    penalty stays, and one that is ``positive`` leaves when it turns negative. Gains under an
    eighth of the first are left for the next call, since the objective is only an approximation.
    """
    from scipy.linalg import lapack

    # Those inside come first, and are swept as one block.
    order, m = np.argsort(~inside, kind="stable"), np.count_nonzero(inside)
    swept, b = np.zeros((len(order) + 1,) * 2), np.zeros(len(order))
    swept[:-1, :-1] = gram[order].take(order, axis=1)
    swept[-1, :-1] = swept[:-1, -1] = cross[order]
    if m:
        root = lapack.dtrtri(lapack.dpotrf(swept[:m, :m].T)[0], overwrite_c=True)[0]
        known = root.T @ swept[:m, m:]
        swept[:m, :m], swept[:m, m:] = -(root @ root.T), root @ known
        swept[m:, :m] = swept[:m, m:].T
        swept[m:, m:] -= known.T @ known
    b[order] = _moved(swept, inside[order], penalty[order], positive[order])
    return b


@kernel
def _moved(
    swept: np.ndarray, inside: np.ndarray, penalty: np.ndarray, positive: np.ndarray
) -> np.ndarray:
    """The b after all moves. ``swept`` has the cross products as its last row and column."""
    n = len(inside)
    b, gain, least = swept[n], np.zeros(n), 0.0
    for _ in range(n):
        leaving, entering, of_dropping, of_adding = -1, -1, 1e-6, 0.0
        for i in range(n):
            gain[i] = b[i] ** 2 / (2 * swept[i, i]) + (penalty[i] if inside[i] else -penalty[i])
            if positive[i] and b[i] < 0:
                gain[i] = np.inf if inside[i] else -np.inf
            if penalty[i] == 0:
                gain[i] = -np.inf
            if inside[i] and gain[i] > of_dropping:
                leaving, of_dropping = i, gain[i]
            elif not inside[i] and gain[i] > of_adding:
                entering, of_adding = i, gain[i]
        least = least or max(of_adding / 8, 0.1)
        if leaving >= 0:
            entering = -1
        elif of_adding <= least:
            leaving, entering = _best_exchange(swept, inside, gain, penalty, least)
            if leaving < 0:
                break
        for move in (entering, leaving):
            if move >= 0:
                _sweep(swept, move)
                inside[move] = not inside[move]
    return b[:n] * inside


@inner
def _best_exchange(
    swept: np.ndarray, inside: np.ndarray, gain: np.ndarray, penalty: np.ndarray, least: float
) -> tuple[int, int]:
    """The one to leave and the one to enter, or -1 twice if no exchange gains over ``least``."""
    b, best = swept[-1], (-1, -1)
    for j in range(len(gain)):
        if not inside[j]:
            scale = 1 / swept[j, j]
            for i in range(len(gain)):
                slope, spare = swept[j, i] * scale, gain[j] + penalty[i] - least
                miss, spread = (b[i] - slope * b[j]) ** 2, 2 * (slope * swept[j, i] - swept[i, i])
                if miss < spare * spread and inside[i] and penalty[i] > 0:
                    least, best = least + spare - miss / spread, (i, j)
    return best


@inner
def _sweep(swept: np.ndarray, k: int) -> None:
    """Take ``k`` in or out, in place."""
    pivot, row = swept[k, k], swept[k]
    for i in range(len(swept)):
        if i != k:
            share, other = row[i] / pivot, swept[i]
            for j in range(len(swept)):
                other[j] -= share * row[j]
    for i in range(len(swept)):
        row[i] = swept[i, k] = row[i] / abs(pivot)
    swept[k, k] = -1 / pivot
