"""Unmixing sources whose own dynamics are nonlinear, such as chaotic maps.

Spectra cannot separate sources that have the same spectrum, and the least leak between nearly
deterministic ones passes for a link.
"""

import itertools

import numpy as np

from tetoolkit._runtime.context import checkpoint
from tetoolkit.regression.lags import beginning, complete_rows, lagged

_ORDER, _DEGREE = 3, 3  # of each source's polynomial autoregression
_POWERS = np.array(
    [p for p in itertools.product(range(_DEGREE + 1), repeat=_ORDER) if sum(p) <= _DEGREE]
)
_MOST_ROWS, _MOST_SWEEPS = 2000, 30
_LEAST_GAIN = 0.25  # nats for each value


def nonlinear_unmixing(series: np.ndarray) -> np.ndarray | None:
    """The matrix that makes each standardised channel most predictable from its own past.

    Each step adds other channels to one channel, which leaves the determinant at 1, so it raises
    the likelihood of independent sources. The result is None if the gain is small.
    """
    series = beginning(series, 10 * _MOST_ROWS)
    window = np.array([lagged(series, c, range(_ORDER + 1), _ORDER) for c in range(len(series))])
    window = window[..., complete_rows(window)][..., :_MOST_ROWS]
    n = len(window)
    if window.shape[-1] < 5 * (len(_POWERS) + n) or not any(map(_is_curved, window)):
        return None
    weights, costs = np.eye(n), []
    for _ in range(_MOST_SWEEPS):
        cost = 0.0
        for channel in range(n):
            checkpoint()
            step, variance = _step(window, channel)
            weights[channel] += step @ weights
            window[channel] += np.tensordot(step, window, 1)
            cost += np.log(variance) / (2 * n)
        costs.append(cost)
        if len(costs) > 1 and costs[-2] - cost < 0.005:
            break
    return weights if costs[0] - min(costs) > _LEAST_GAIN else None


def _monomials(past: np.ndarray, exponents: np.ndarray) -> np.ndarray:
    powers = np.cumprod([np.ones_like(past), *[past] * _DEGREE], axis=0)
    return powers[exponents, np.arange(_ORDER)].prod(axis=1)


def _is_curved(window: np.ndarray) -> bool:
    """Whether the polynomial predicts a channel clearly better than its linear terms do."""
    features, variances = _monomials(window[1:], _POWERS), []
    for used in (features, features[_POWERS.sum(axis=1) <= 1]):
        fitted = np.linalg.lstsq(used @ used.T, used @ window[0])[0]
        variances.append((window[0] - fitted @ used).var())
    return bool(variances[0] < 0.8 * variances[1])


def _step(window: np.ndarray, channel: int) -> tuple[np.ndarray, float]:
    """A Gauss-Newton step for the other channels' weights, and the residual variance before it."""
    present, past = window[channel, 0], window[channel, 1:]
    features = _monomials(past, _POWERS)
    fitted = np.linalg.lstsq(features @ features.T, features @ present)[0]
    left = present - fitted @ features
    slopes = [
        fitted * _POWERS[:, lag] @ _monomials(past, np.maximum(_POWERS - unit, 0))
        for lag, unit in enumerate(np.eye(_ORDER, dtype=int))
    ]
    effects = window[:, 0] - (window[:, 1:] * slopes).sum(axis=1)
    effects[channel] = 0
    design = np.vstack([effects, features])
    step = -np.linalg.lstsq(design @ design.T, design @ left)[0][: len(window)]
    return step, max(float(left.var()), 1e-12)
