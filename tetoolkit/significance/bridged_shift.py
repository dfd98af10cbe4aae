"""Circular shifts of a slow series, without the jump where its end meets its start.

The data have no such jump. In a slow series the jump dominates the surrogate, and tests find links
that are not there. So an autoregression continues the end into the start.
"""

from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tetoolkit.regression.lags import lagged
from tetoolkit.regression.least_squares import whitening

_MOST_LAGS = 6
_MEMORIES_PER_SERIES = 40  # in a series of more correlation times, the jump does not matter
# Least squares puts a random walk's root below 1, nine times in ten by less than this number over
# the rows. The slowest root is raised by that much.
_UNIT_ROOT_BIAS = 12


def bridged(values: np.ndarray) -> Callable[[np.ndarray], np.ndarray] | None:
    """`in_orders` of ``(variable, row)`` values, for circular shifts in either direction.

    None if no variable remembers enough for the jump to matter.
    """
    bridges, n_rows = np.stack([_bridges(each) for each in values], axis=1), values.shape[1]
    if not bridges.any():
        return None
    both_ways = np.stack([values, values[:, ::-1]])
    stretches = sliding_window_view(np.dstack([both_ways, both_ways + bridges]), n_rows, axis=2)

    def shift(orders: np.ndarray) -> np.ndarray:
        is_backward = (orders[:, 1] - orders[:, 0]) % n_rows != 1
        starts = np.where(is_backward, n_rows - 1 - orders[:, 0], orders[:, 0])
        return stretches[is_backward.astype(np.intp), :, starts]

    return shift


def _bridges(values: np.ndarray) -> np.ndarray:
    """What to add to the start for it to go on from the end; and the same backwards in time."""
    weights = _recursion(values)
    if not (n_lags := len(weights)):
        return np.zeros((2, len(values)))
    # Row t of `forecast` predicts t + 1 steps on from the latest values, the newest first.
    forecast, leap = weights[None], _companion(weights)
    while len(forecast) < len(values):
        forecast, leap = np.concatenate([forecast, forecast @ leap]), leap @ leap
    ends = np.array([values[::-1][:n_lags], values[:n_lags]]) - values.mean()
    return (ends - ends[::-1] @ forecast[:n_lags].T) @ forecast[: len(values)].T


def _companion(weights: np.ndarray) -> np.ndarray:
    """The matrix that takes an autoregression's latest values one step on."""
    return np.concatenate([weights[None], np.eye(len(weights))[:-1]])


def _recursion(values: np.ndarray) -> np.ndarray:
    """The weights of an autoregression, of the order that BIC prefers; none if it soon forgets."""
    n_rows = len(values)
    most = min(_MOST_LAGS, n_rows // 10)
    if most == 0 or values.min() == values.max():
        return np.zeros(0)
    # The lags are made orthonormal in turn, so the scores hold the regression of every order.
    rows = lagged(values[None, None], 0, range(most + 1), most)
    rows -= rows.mean(axis=1, keepdims=True)
    gram = rows @ rows.T
    white = whitening(gram[1:, 1:])
    scores = white @ gram[0, 1:]
    rss = np.maximum(gram[0, 0] - np.cumsum(scores**2), 0) + 1e-10 * (scores @ scores)
    n_lags = 1 + np.argmin(n_rows * np.log(rss + 1e-300) + np.arange(most) * np.log(n_rows))
    weights = scores[:n_lags] @ white[:n_lags, :n_lags]
    roots = np.linalg.eigvals(_companion(weights))
    slowest = np.argmax(np.abs(roots))
    if n_rows * (1 - abs(roots[slowest])) > _MEMORIES_PER_SERIES:
        return np.zeros(0)
    if roots[slowest].imag == 0:
        roots[slowest] *= 1 + _UNIT_ROOT_BIAS / n_rows
    elif abs(roots[slowest]) <= 1:
        return weights
    return -np.poly(roots / np.abs(roots).clip(1)).real[1:]
