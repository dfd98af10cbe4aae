"""Confidence intervals from halves of a recording. See docs/methods/findings.md.

Two disjoint halves give independent estimates, so their difference shows the estimate's standard
error. No row is repeated, which would break the nearest-neighbour estimator, and the halves are
made of long blocks, which keeps the autocorrelation.
"""

import numpy as np
from scipy.linalg import hadamard
from scipy.special import stdtrit

from tetoolkit.estimators.base import Estimator
from tetoolkit.estimators.linear import Linear

N_BLOCKS = 16
_IN_FIRST_HALF = hadamard(N_BLOCKS)[1:] > 0  # (split, block)
_MOST_ROWS = 4096  # from which the error of a nearest-neighbour estimate is taken

Interval = tuple[np.ndarray, np.ndarray]


def half_samples(usable: np.ndarray) -> np.ndarray:
    """Masks, as ``(split, 2, *usable.shape)``, that halve the usable rows in 15 ways.

    The rows are cut into 16 consecutive blocks. Any two blocks share a half equally often: this
    is balanced repeated replication (McCarthy 1969).
    """
    position = np.cumsum(usable).reshape(usable.shape) - 1
    block = N_BLOCKS * np.maximum(position, 0) // max(1, np.count_nonzero(usable))
    in_first = _IN_FIRST_HALF[:, block]
    return np.stack([in_first & usable, ~in_first & usable], axis=1)


def is_plug_in(estimator: Estimator) -> bool:
    """Whether estimates are log-likelihood ratios: never negative, and biased by about 1 / rows."""
    return estimator.symbolic or isinstance(estimator, Linear)


def _standard_error(halves: np.ndarray) -> np.ndarray:
    squares = (halves[:, 0] - halves[:, 1]) ** 2
    # Every second split keeps pairs of blocks together, and so sees more of a long memory.
    return np.sqrt(np.maximum(squares.mean(axis=0), squares[1::2].mean(axis=0))) / 2


def half_sample_reach(halves: np.ndarray, level: float) -> np.ndarray:
    """The two ends of Student's interval around 0, from ``(split, 2, ...)`` values on halves."""
    error = _standard_error(halves)
    return stdtrit(len(halves), (1 + level) / 2) * np.stack([-error, error])


def half_sample_interval(
    value: np.ndarray | float, halves: np.ndarray, level: float, *, plug_in: bool = False
) -> Interval:
    """The interval of an information ``value``, from its ``(split, 2, ...)`` values on halves.

    It never reaches below 0, and is NaN if a half has no value. For a ``plug_in`` estimate it
    allows for the bias and the skew, and so may lie below a heavily biased ``value``.
    """
    error, reach = _standard_error(halves), half_sample_reach(halves, level)
    if plug_in:
        # The estimate is a scaled non-central chi-square. Less half its bias, its root is close
        # to normal, with a variance that does not depend on the true value (Sankaran 1963).
        slope = 2 * np.sqrt(np.maximum(value, np.finfo(float).tiny))
        offset = np.maximum(halves.mean(axis=(0, 1)) - value - (error / slope) ** 2, 0) / 2
        root = np.sqrt(np.maximum(value - offset, 0))
        limits = np.maximum(root + reach / slope, 0) ** 2 - offset
    else:
        limits = value + reach
    # An estimate that chance put below 0 must not make the interval shrink to nothing.
    return np.maximum(limits[0], 0), np.maximum(limits[1], error)


def cmi_interval(
    estimator: Estimator,
    x: np.ndarray,
    y: np.ndarray,
    given: np.ndarray,
    times: np.ndarray,
    value: float,
    level: float,
) -> tuple[float, float]:
    """The interval, in nats, of ``value`` = I(x; y | given), from its complete rows."""
    n_rows, plug_in = len(times), is_plug_in(estimator)
    if plug_in or n_rows < 2 * N_BLOCKS:
        masks = half_samples(np.ones(n_rows, bool)).reshape(-1, n_rows)
        parts = ([part.compress(mask, axis=-1) for part in (x, y, given, times)] for mask in masks)
        halves = np.array([estimator.estimate(*half) for half in parts])
    else:
        # Halves of one size make a batch. Of a long series the start of each block is enough,
        # since the variance falls as 1 / rows.
        size = min(n_rows, _MOST_ROWS) // N_BLOCKS
        blocks = np.nonzero(np.hstack([_IN_FIRST_HALF, ~_IN_FIRST_HALF]))[1] % N_BLOCKS
        rows = blocks.reshape(-1, N_BLOCKS // 2, 1) * n_rows // N_BLOCKS + np.arange(size)
        halves = estimator.estimate_subsets(x, y, given, times, rows.reshape(len(rows), -1))
        halves *= np.sqrt(N_BLOCKS * size / n_rows)
    low, high = half_sample_interval(value, halves.reshape(-1, 2), level, plug_in=plug_in)
    return float(low), float(high)
