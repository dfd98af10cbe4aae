"""Nearest-neighbour estimates where a linear dependence is very strong.

The estimator cannot resolve noise that is smaller than the distance to the k-th neighbour (Gao,
Ver Steeg and Galstyan, AISTATS 2015). But with r the residual of y given (x, z), and s that of y
given z alone,

    I(x; y | z) = h(s) - I(s; z) - h(r) + I(r; x, z)

holds exactly, and leaves only entropies of one variable and weak dependence to be estimated.

Where it is z that explains most of a slow signal, the fit on z is taken off x and y. That too
leaves the true value as it is.
"""

import math
from collections.abc import Callable

import numpy as np

from tetoolkit.estimators.base import standardise
from tetoolkit.regression.least_squares import regress, whitening

LocalCmi = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]

# In nats. Below this linear CMI the plain estimate loses little, and scatters less.
_STRONG = 1.0
_CLEAR = 15.0  # a linear CMI, summed over the rows, that chance does not reach
_ROUNDING = 1e-6  # of a standardised value; an exact copy then has 13.8 nats, as with `Linear`


def local_cmi(
    x: np.ndarray, y: np.ndarray, given: np.ndarray, plain: LocalCmi, k: int
) -> np.ndarray:
    """The ``plain`` local values, or those by the identities above where these fall short."""
    local = plain(x, y, given)
    x, y = (y, x) if len(y) > 1 else (x, y)
    linear, is_slow = linear_cmi(x, y, given)
    if is_slow and local.mean() < linear:
        local = max(local, plain(*_without_fit(x, y, given)), key=np.mean)
    if local.mean() < _STRONG / 2 or linear <= _STRONG:
        return local

    def conditional_entropy(predictors: np.ndarray) -> np.ndarray:
        residual = regress(y[0], predictors).residual
        spread = residual.std()
        if spread < _ROUNDING:
            return np.full(len(residual), np.log(_ROUNDING * k / len(residual)))
        known = plain(predictors, residual[None] / spread, given[:0]) if len(predictors) else 0
        return _log_spacing(residual, k) - known

    resolved = conditional_entropy(given) - conditional_entropy(np.vstack([x, given]))
    return resolved if resolved.mean() > local.mean() else local


def is_absent(x: np.ndarray, y: np.ndarray, given: np.ndarray) -> bool:
    """Whether `local_cmi` keeps the plain values."""
    linear, is_slow = linear_cmi(y, x, given) if len(y) > 1 else linear_cmi(x, y, given)
    return linear <= _STRONG and not is_slow


def for_batch(x: np.ndarray, y: np.ndarray, given: np.ndarray) -> tuple[np.ndarray, ...] | None:
    """Variables whose plain estimate varies as `local_cmi` does; None for a very strong link."""
    x, y = (y, x) if len(y) > 1 else (x, y)
    linear, is_slow = linear_cmi(x, y, given)
    return None if linear > _STRONG else _without_fit(x, y, given) if is_slow else (x, y, given)


def linear_cmi(x: np.ndarray, y: np.ndarray, given: np.ndarray) -> tuple[float, bool]:
    """The linear CMI if y is one variable, and whether y is slow.

    It counts as slow if that CMI is beyond chance and ``given`` explains most of y.
    """
    if len(y) > 1 or not y.size:
        return 0.0, False
    values, n_rows = np.concatenate([given, x, y], dtype=float), y.shape[1]
    values -= values.sum(axis=1, keepdims=True) / n_rows
    gram = values @ values.T
    gains = (whitening(gram[:-1, :-1]) @ gram[-1, :-1]) ** 2
    explained, total = gains[: len(given)].sum(), gram[-1, -1]
    before, after = (max(total - each, 0) / n_rows for each in (explained, gains.sum()))
    linear = math.log((before**0.5 + _ROUNDING) / (after**0.5 + _ROUNDING))
    return linear, linear > _CLEAR / n_rows and explained > total / 2


def _without_fit(x: np.ndarray, y: np.ndarray, given: np.ndarray) -> tuple[np.ndarray, ...]:
    left = standardise(regress(np.vstack([x, y]), given).residual)
    return left[:-1], left[-1:], given


def _log_spacing(values: np.ndarray, k: int) -> np.ndarray:
    """The log distance to each value's k-th neighbour: its local entropy, less a constant."""
    order = np.argsort(values)
    padded = np.pad(values[order], k, constant_values=(-np.inf, np.inf))
    n, centre = len(values), values[order]
    radius = np.full(n, np.inf)
    for start in range(k + 1):  # the neighbours are one of these runs
        reach = np.maximum(centre - padded[start : start + n], padded[start + k :][:n] - centre)
        np.minimum(radius, reach, out=radius)
    logs = np.empty(n)
    logs[order] = np.log(radius + 1e-15)
    return logs
