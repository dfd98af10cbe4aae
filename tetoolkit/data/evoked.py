"""A response that every trial shares, in ``(channel, trial, time)`` values."""

import numpy as np

from tetoolkit.estimators.base import standardise
from tetoolkit.estimators.embedding import complete_rows, has_missing, lagged

_LEVEL = 1e-3  # of the test, over all channels
_MAX_ORDER = 5
_MANY_TRIALS = 20


def present_mean(values: np.ndarray, axis: int) -> np.ndarray:
    """The mean of the present values, 0 where there are none. The axis is kept."""
    if not has_missing(values):
        return values.mean(axis=axis, keepdims=True)
    count = (~np.isnan(values)).sum(axis=axis, keepdims=True)
    return np.nansum(values, axis=axis, keepdims=True) / count.clip(1)


def has_evoked(values: np.ndarray) -> bool:
    """Whether the mean over trials changes with time in any channel, beyond chance."""
    channels = (standardise(channel[None])[0] for channel in values)
    return any(_p_value(_whitened(trials)) < _LEVEL / len(values) for trials in channels)


def without_evoked(values: np.ndarray) -> np.ndarray:
    """``values`` less their mean over trials.

    That makes few trials mirror each other, so that they would count for more than they hold.
    One of them is then spent, by a Householder reflection, to leave the others uncorrelated.
    """
    cleaned = values.astype(np.float64)
    spare = np.isnan(cleaned).sum(axis=(0, 2)).argmin()
    for trials in cleaned:
        if not np.fmin.reduce(trials, axis=None) < np.fmax.reduce(trials, axis=None):
            continue
        counts, extent = (~np.isnan(trials)).sum(axis=0), np.nanmax(np.abs(trials))
        levels = _levels(trials)
        trials -= levels
        trials -= present_mean(trials, 0)
        if len(trials) < _MANY_TRIALS:
            trials -= np.nan_to_num(trials[spare]) / (np.sqrt(counts) + 1)
        trials += levels - levels[spare]
        # Of a channel that is the same in every trial, such as a stimulus, only rounding is left.
        trials *= np.nanmax(np.abs(trials)) > 1e-12 * extent
        trials[:, counts < 2] = np.nan
    if values.shape[1] < _MANY_TRIALS:
        cleaned[:, spare] = np.nan
    return cleaned


def _levels(trials: np.ndarray) -> np.ndarray:
    """Each trial's level. With gaps it is fitted in turns with the response."""
    levels = present_mean(trials, 1)
    for _ in range(20 if has_missing(trials) else 0):
        levels = present_mean(trials - present_mean(trials - levels, 0), 1)
    return levels


def _whitened(trials: np.ndarray) -> np.ndarray:
    """One channel through the filter that makes its deviations from the response white."""
    trials = trials - present_mean(trials, 1)
    own = trials - present_mean(trials, 0)
    for order in range(min(_MAX_ORDER, (trials.shape[1] - 1) // 4), 0, -1):
        rows = lagged(own[None], 0, range(order + 1), order)
        complete = complete_rows(rows)
        if complete.sum() > 0.3 * np.isfinite(rows[0]).sum():
            gram = rows[:, complete] @ rows[:, complete].T
            weights = np.linalg.lstsq(gram[1:, 1:], gram[1:, 0], rcond=1e-10)[0]
            raw = lagged(trials[None], 0, range(order + 1), order)
            white = (raw[0] - weights @ raw[1:]).reshape(len(trials), -1)
            return white - present_mean(white, 1)
    return trials


def _p_value(trials: np.ndarray) -> float:
    """An analysis of variance over time, in ever wider bands of slow cosines.

    A smooth response stands out in the narrow bands, and a sharp one in the wide ones.
    """
    from scipy.fft import dct
    from scipy.special import fdtrc

    counts = (~np.isnan(trials)).sum(axis=0)
    trials, counts = trials[:, counts > 1], counts[counts > 1]
    if len(counts) < 2:
        return 1.0
    means = present_mean(trials, 0)[0]
    between = dct(means * np.sqrt(counts), norm="ortho")[1:] ** 2
    deviations = dct(np.nan_to_num(trials - means), norm="ortho")[:, 1:]
    within = (deviations**2).sum(axis=0) / (counts - 1).mean()
    widths = np.unique(np.minimum(4 ** np.arange(1, 15), len(between)))
    # The variance is the band's own where the filter has left more there than elsewhere.
    variance = np.maximum(within.cumsum()[widths - 1] / widths, within.mean()) + 1e-18
    ratio = between.cumsum()[widths - 1] / widths / variance
    # The filter is itself estimated, so only the neighbourhood of a band vouches for its variance.
    freedom = (counts - 1).mean() * np.minimum(5 * widths, len(between))
    return float(fdtrc(widths, freedom, ratio).min() * len(widths))
