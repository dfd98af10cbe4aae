"""Stepwise selection in a quadratic objective, by the sweep operator (Goodnight 1979)."""

import numpy as np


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
    inside, swept, least = inside.copy(), _swept(gram, cross, inside), None
    for _ in range(len(cross)):
        b, pivot = swept[-1, :-1], swept.diagonal()[:-1]
        gain = b**2 / (2 * pivot) + np.where(inside, penalty, -penalty)
        gain = np.where(positive & (b < 0), np.where(inside, np.inf, -np.inf), gain)
        gain[penalty == 0] = -np.inf
        least = least or max(gain[~inside].max(initial=0) / 8, 0.1)
        if (of_dropping := np.where(inside, gain, -np.inf)).max() > 1e-6:
            moves = [of_dropping.argmax()]
        elif gain.max() > least:
            moves = [gain.argmax()]
        else:
            i, j = (np.flatnonzero(side & np.isfinite(gain)) for side in (inside, ~inside))
            slope = swept[i][:, j]
            after = b[i, None] - slope * (b[j] / pivot[j])
            loss = after**2 / (2 * (slope**2 / pivot[j] - pivot[i, None]))
            of_exchange = gain[j] - loss + penalty[i, None]
            if of_exchange.max(initial=0) <= least:
                break
            leaving, entering = divmod(of_exchange.argmax(), len(j))
            moves = [j[entering], i[leaving]]
        for move in moves:
            _sweep(swept, int(move))
            inside[move] = not inside[move]
    return np.where(inside, swept[-1, :-1], 0.0)


def _swept(gram: np.ndarray, cross: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """``gram`` bordered by ``cross``, swept on all that are ``inside`` at once."""
    swept, first = np.zeros((len(cross) + 1,) * 2), np.flatnonzero(inside)
    swept[:-1, :-1], swept[-1, :-1], swept[:-1, -1] = gram, cross, cross
    inverse = np.linalg.inv(gram[first][:, first])
    solved = inverse @ swept[first]
    swept -= swept[first].T @ solved
    swept[first], swept[:, first] = solved, solved.T
    swept[np.ix_(first, first)] = -inverse
    return swept


def _sweep(swept: np.ndarray, k: int) -> None:
    """Take ``k`` in or out, in place."""
    from scipy.linalg.blas import dger

    pivot, row = swept[k, k], swept[k].copy()
    dger(-1 / pivot, row, row, a=swept.T, overwrite_a=True)
    swept[k] = swept[:, k] = row / abs(pivot)
    swept[k, k] = -1 / pivot
