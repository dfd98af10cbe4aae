"""Circular shifts of a slow series, without the jump where its end meets its start.

The data have no such jump. In a slow series the jump dominates the surrogate, and tests find links
that are not there. So an autoregression continues the end into the start.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from tetoolkit.significance.surrogates import in_orders

_MOST_LAGS = 6
_MEMORIES_PER_SERIES = 40  # in a series of more correlation times, the jump does not matter
# Least squares puts a random walk's root below 1, nine times in ten by less than this number over
# the rows. The slowest root is raised by that much.
_UNIT_ROOT_BIAS = 12


def is_slow(values: np.ndarray) -> bool:
    """Whether any of ``(variable, row)`` values remembers enough for the jump to matter."""
    return any(len(_recursion(each)) for each in values)


def bridged(values: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """`in_orders` of ``(variable, row)`` values, for circular shifts in either direction."""
    forward, backward = np.stack([_bridges(each) for each in values], axis=1)
    if not forward.any():
        return partial(in_orders, values)

    def shift(orders: np.ndarray) -> np.ndarray:
        members = in_orders(values, orders)
        for member, order in zip(members, orders, strict=True):
            is_forward = (order[1] - order[0]) % len(order) == 1
            joint = len(order) - order[0] if is_forward else order[0] + 1
            member[:, joint:] += (forward if is_forward else backward)[:, : len(order) - joint]
        return members

    return shift


def _bridges(values: np.ndarray) -> np.ndarray:
    """What to add to the start for it to go on from the end; and the same backwards in time."""
    weights = _recursion(values)
    if not (n_lags := len(weights)):
        return np.zeros((2, len(values)))
    # Row t of `forecast` predicts t + 1 steps on from the latest values, the newest first.
    forecast, leap = weights[None], np.vstack([weights, np.eye(n_lags)[:-1]])
    while len(forecast) < len(values):
        forecast, leap = np.vstack([forecast, forecast @ leap]), leap @ leap
    ends = np.array([values[::-1][:n_lags], values[:n_lags]]) - values.mean()
    return (ends - ends[::-1] @ forecast[:n_lags].T) @ forecast[: len(values)].T


def _recursion(values: np.ndarray) -> np.ndarray:
    """The weights of an autoregression, of the order that BIC prefers; none if it soon forgets."""
    n_rows = len(values)
    most = min(_MOST_LAGS, n_rows // 10)
    if most == 0 or values.min() == values.max():
        return np.zeros(0)
    lags = [values[most - lag : n_rows - lag] for lag in (*range(1, most + 1), 0)]
    # The last row of the factor tells what each further lag explains of the present.
    factor = np.linalg.cholesky(np.cov(lags) + 1e-10 * values.var() * np.eye(most + 1))
    errors = np.cumsum(factor[-1, :0:-1] ** 2)[::-1]
    n_lags = 1 + np.argmin(n_rows * np.log(errors) + np.arange(most) * np.log(n_rows))
    weights = np.linalg.solve(factor[:n_lags, :n_lags].T, factor[-1, :n_lags])
    roots = np.roots([1, *-weights])
    slowest = np.argmax(np.abs(roots))
    if n_rows * (1 - abs(roots[slowest])) > _MEMORIES_PER_SERIES:
        return np.zeros(0)
    if roots[slowest].imag == 0:
        roots[slowest] *= 1 + _UNIT_ROOT_BIAS / n_rows
    return -np.poly(roots / np.abs(roots).clip(1)).real[1:]
