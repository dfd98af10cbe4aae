"""Lag rows: the one place where a series is shifted against itself.

Series are ``(channel, trial, time)`` arrays in which NaN marks a missing value, a gap in the
clock or the padding of a short trial. A *row* is one time point of one trial together with its
past. Rows keep their NaNs, and each estimate drops those that lack one of its own variables.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


def lagged(series: np.ndarray, channel: int, lags: Sequence[int], start: int) -> np.ndarray:
    """One channel at each of ``lags``, as ``(lag, row)``, for the time points from ``start`` on.

    ``start`` is at least the largest lag, so no row reaches into another trial. Rows run through
    time within each trial. One lag of one trial is a view, not a copy.
    """
    n_trials, n_times = series.shape[1:]
    n_kept = max(n_times - start, 0)
    shifted = [series[channel, :, start - lag : start - lag + n_kept] for lag in lags]
    if len(shifted) == 1:
        return shifted[0].reshape(1, -1)
    return np.array(shifted, dtype=series.dtype).reshape(len(lags), n_trials * n_kept)


def row_times(series: np.ndarray, start: int) -> np.ndarray:
    """Each row's place on one clock, where different trials are further apart than any window."""
    n_trials, n_times = series.shape[1:]
    return ((np.arange(n_trials)[:, None] << 32) + np.arange(start, n_times)).ravel()


def has_missing(values: np.ndarray) -> bool:
    """Whether any value is NaN."""
    return values.dtype.kind == "f" and values.size > 0 and bool(np.isnan(values.min()))


def complete_rows(*variables: np.ndarray) -> np.ndarray:
    """The mask of rows at which every variable is present. Rows are each array's last axis."""
    complete = np.ones(variables[0].shape[-1], dtype=bool)
    for values in filter(has_missing, variables):
        complete &= ~np.isnan(values).reshape(-1, len(complete)).any(axis=0)
    return complete


@dataclass(frozen=True)
class LagRows:
    """Every channel at lags 0 to ``max_lag``. A *term* is one channel at one lag, by its index."""

    values: np.ndarray  # (term, row)
    channel: np.ndarray  # (term,)
    lag: np.ndarray  # (term,)
    times: np.ndarray  # (row,), see row_times
    n_channels: int
    n_trials: int
    max_lag: int

    @classmethod
    def of(cls, series: np.ndarray, max_lag: int) -> "LagRows":
        """The rows of a ``(channel, trial, time)`` array."""
        n_channels, n_trials, _ = series.shape
        lags = range(max_lag + 1)
        times = row_times(series, max_lag)
        values = np.empty((n_channels, len(lags), len(times)), dtype=series.dtype)
        for channel in range(n_channels):
            values[channel] = lagged(series, channel, lags, max_lag)
        channel_of, lag_of = np.divmod(np.arange(n_channels * len(lags)), len(lags))
        by_term = values.reshape(len(lag_of), len(times))
        return cls(by_term, channel_of, lag_of, times, n_channels, n_trials, max_lag)

    def term(self, channel: int, lag: int) -> int:
        """The index of ``channel`` at ``lag``."""
        return channel * (self.max_lag + 1) + lag
