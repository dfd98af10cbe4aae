"""Nearest-neighbour estimates where a linear dependence is very strong.

The estimator cannot resolve noise that is smaller than the distance to the k-th neighbour (Gao,
Ver Steeg and Galstyan, AISTATS 2015). But with r the residual of y given (x, z), and s that of y
given z alone,

    I(x; y | z) = h(s) - I(s; z) - h(r) + I(r; x, z)

holds exactly, and leaves only entropies of one variable and weak dependence to be estimated.

Where it is z that explains most of a slow signal, the fit on z is taken off x and y. That too
leaves the true value as it is.
"""

from collections.abc import Callable

import numpy as np

from tetoolkit.estimators.base import standardise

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
    if len(y) > 1:
        x, y = y, x
    if len(y) > 1 or not (len(given) or local.mean() > _STRONG / 2):
        return local
    both = np.vstack([x, given])
    before, after = _residual(y[0], given), _residual(y[0], both)
    linear = np.log((before.std() + _ROUNDING) / (after.std() + _ROUNDING))
    if max(local.mean(), _CLEAR / len(before)) < linear and before.var() < y.var() / 2:
        left = standardise(np.array([*(_residual(each, given) for each in x), before]))
        local = max(local, plain(left[:-1], left[-1:], given), key=np.mean)
    if local.mean() < _STRONG / 2 or linear <= _STRONG:
        return local

    def conditional_entropy(residual: np.ndarray, predictors: np.ndarray) -> np.ndarray:
        spread = residual.std()
        if spread < _ROUNDING:
            return np.full(len(residual), np.log(_ROUNDING * k / len(residual)))
        known = plain(predictors, residual[None] / spread, given[:0]) if len(predictors) else 0
        return _log_spacing(residual, k) - known

    resolved = conditional_entropy(before, given) - conditional_entropy(after, both)
    return resolved if resolved.mean() > local.mean() else local


def _residual(y: np.ndarray, predictors: np.ndarray) -> np.ndarray:
    design = np.vstack([np.ones(len(y)), predictors])
    return y - np.linalg.lstsq(design @ design.T, design @ y)[0] @ design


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
