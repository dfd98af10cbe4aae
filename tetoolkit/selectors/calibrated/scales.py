"""The scale on which each channel enters the regressions. The user's data is not changed."""

import math
from typing import NamedTuple

import numpy as np

# A value this many 2%-to-98% ranges from the median (12 SD of a Gaussian) is an artefact.
_FENCE = 3.0
_SKEWED = 2.0  # the skewness of an exponential distribution
#: A channel with at most this many different values, each seen often, is made of symbols.
MAX_SYMBOLS = 64
_POINTS_FOR_QUANTILES = 20_000


class Scaled(NamedTuple):
    """One channel, as (trial, time)."""

    values: np.ndarray
    unusable: np.ndarray | None  # gaps and artefacts, if there are any
    angle: np.ndarray | None  # in radians, if it is one; ``values`` are then its increments
    n_levels: int  # of symbols; more than `MAX_SYMBOLS` for a continuous channel
    repeats: bool  # whether it is made of symbols, or takes one value in over 5% of its points
    name: str  # of the scale, if it is not that of the data


def thinned(values: np.ndarray) -> np.ndarray:
    """Enough of the values, evenly spaced, to tell their distribution."""
    return values.ravel()[:: 1 + values.size // _POINTS_FOR_QUANTILES]


def scale(values: np.ndarray, rescale: bool) -> Scaled:
    """Clip the artefacts. With ``rescale``, first unwrap angles and take logarithms."""
    values, angle, name = np.asarray(values, dtype=np.float64), None, ""
    some = _present(values)
    n_levels = 1 + int(np.count_nonzero(some[1:] > some[:-1]))
    if n_levels > min(len(some) // 4, MAX_SYMBOLS):
        n_levels = MAX_SYMBOLS + 1
        if rescale and len(some) > 2:
            if (angle := _as_angle(values, some[0], some[-1])) is not None:
                values, name = _wrapped(np.diff(angle, prepend=np.nan)), "steps of an angle"
            elif _is_log_normal(values * (sign := np.sign(some[0])), np.sort(some * sign)):
                values, name = sign * np.log(values * sign), "logarithm"
            some = _present(values)
    run = len(some) // 20 + 2
    repeats = n_levels <= MAX_SYMBOLS or bool((some[run:] == some[:-run]).any())
    # Quantiles of the distinct values, so that the events of a mostly silent channel are kept.
    levels = some[np.append(True, some[1:] > some[:-1])] if len(some) else np.zeros(1)
    low, median, high = levels[[round(q * (len(levels) - 1)) for q in (0.02, 0.5, 0.98)]]
    reach = _FENCE * (high - low) or np.inf
    if median - reach <= values.min() and values.max() <= median + reach:  # false with NaN
        return Scaled(values, None, angle, n_levels, repeats, name)
    clipped = np.clip(values, median - reach, median + reach)
    return Scaled(clipped, clipped != values, angle, n_levels, repeats, name)


def bounded(values: np.ndarray, n_levels: int) -> np.ndarray:
    """Standardised values mapped into -1 to 1."""
    if n_levels <= MAX_SYMBOLS:  # at Chebyshev's nodes, K - 1 curves fit any function of K symbols
        alphabet = np.unique(thinned(values))
        return -np.cos(np.pi * (np.searchsorted(alphabet, values) + 0.5) / len(alphabet))
    centred = values - np.median(thinned(values))
    return np.sin(np.pi / 2 * centred / np.hypot(centred, 2.5 * np.abs(centred).mean() + 1e-30))


def _present(values: np.ndarray) -> np.ndarray:
    ordered = np.sort(thinned(values))  # NaN sorts last
    return ordered[: np.count_nonzero(ordered == ordered)]


def _wrapped(radians: np.ndarray) -> np.ndarray:
    return (radians + np.pi) % (2 * np.pi) - np.pi


def _as_angle(values: np.ndarray, low: float, high: float) -> np.ndarray | None:
    """The radians of a channel that fills one turn and jumps between its ends, else None."""
    turn = next((turn for turn in (2 * math.pi, 360) if 0.95 < (high - low) / turn < 1.001), None)
    if turn is None:
        return None
    angle = values * (2 * math.pi / turn)
    steps = _present(np.diff(angle))
    # Independent points on a circle lose only half of their steps' variance by wrapping.
    return angle if len(steps) and 4 * _wrapped(steps).var() < steps.var() else None


def _is_log_normal(values: np.ndarray, some: np.ndarray) -> bool:
    """Whether positive values span two powers of ten, and only their logarithms are symmetric."""
    low, high = some[[len(some) // 50, -1 - len(some) // 50]]
    if some[0] <= 0 or high < 100 * low or _skewness(some / high) < _SKEWED:
        return False
    return bool(np.nanmin(values) > 0 and abs(_skewness(np.log(some))) < _SKEWED / 4)


def _skewness(values: np.ndarray) -> float:
    centred = values - values.mean()
    return float(np.mean(centred**3) / (np.mean(centred**2) ** 1.5 + 1e-300))
