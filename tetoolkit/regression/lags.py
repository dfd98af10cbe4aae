"""Lag rows: the one place where a series is shifted against itself.

Series are ``(channel, trial, time)`` arrays in which NaN marks a missing value, a gap in the
clock or the padding of a short trial. A *row* is one time point of one trial together with its
past. Rows keep their NaNs, and each estimate drops those that lack one of its own variables.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

_VALUES_PER_CHUNK = 1 << 19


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


def by_lag(values: np.ndarray, max_lag: int) -> np.ndarray:
    """A ``(..., lag, row)`` view of the last axis, at lags from 0 to ``max_lag``."""
    return sliding_window_view(values, values.shape[-1] - max_lag, axis=-1)[..., ::-1, :]


def term_products(terms: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """The (term, term) products of a ``(channel, lag, row)`` view in the rows of a mask."""
    n_terms = terms.shape[0] * terms.shape[1]
    gram, size = np.zeros((n_terms, n_terms)), max(_VALUES_PER_CHUNK // n_terms, 1024)
    for start in range(0, len(mask), size):
        rows, chunk = mask[start : start + size], terms[..., start : start + size]
        chunk = (chunk if rows.all() else chunk[..., rows]).reshape(n_terms, -1)
        chunk = chunk.astype(float, copy=False)
        gram += chunk @ chunk.T
    return gram


def sums_before(values: np.ndarray, lengths: Sequence[int] | np.ndarray) -> np.ndarray:
    """The sums of the last so many values before each row, as (length, row)."""
    longest = max(lengths)
    total = np.concatenate([np.zeros(longest + 1), np.cumsum(values, dtype=float)[:-1]])
    return np.array([total[longest:] - total[longest - n : -n] for n in lengths])


def row_times(series: np.ndarray, start: int) -> np.ndarray:
    """Each row's place on one clock, where different trials are further apart than any window."""
    n_trials, n_times = series.shape[1:]
    return ((np.arange(n_trials)[:, None] << 32) + np.arange(start, n_times)).ravel()


def beginning(series: np.ndarray, n_points: int) -> np.ndarray:
    """The first ``n_points`` of ``(..., trial, time)`` values, or of their first trials."""
    return series[..., : max(1, n_points // series.shape[-1]), :n_points]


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

    series: np.ndarray  # (channel, trial, time)
    max_lag: int
    #: The ``(trial, time)`` points that may be a row's present; None for all. Their past is kept.
    where: np.ndarray | None
    channel: np.ndarray  # (term,)
    lag: np.ndarray  # (term,)
    n_channels: int
    n_trials: int

    @classmethod
    def of(cls, series: np.ndarray, max_lag: int, where: np.ndarray | None = None) -> "LagRows":
        """The rows of a ``(channel, trial, time)`` array. Nothing is copied until it is used."""
        channel, lag = np.divmod(np.arange(len(series) * (max_lag + 1)), max_lag + 1)
        return cls(series, max_lag, where, channel, lag, *series.shape[:2])

    def term(self, channel: int, lag: int) -> int:
        """The index of ``channel`` at ``lag``."""
        return channel * (self.max_lag + 1) + lag

    def past(self, channel: int) -> list[int]:
        """The terms of ``channel`` at lags from 1 on."""
        return [self.term(channel, lag) for lag in range(1, self.max_lag + 1)]

    @cached_property
    def kept(self) -> slice | np.ndarray:
        """Which time points from ``max_lag`` on make rows: those that any trial has chosen."""
        if self.where is None:
            return slice(None)
        return np.flatnonzero(np.tile(self.where[:, self.max_lag :].any(axis=0), self.n_trials))

    @cached_property
    def times(self) -> np.ndarray:
        """Each row's place in time, as from `row_times`."""
        return row_times(self.series, self.max_lag)[self.kept]

    @cached_property
    def values(self) -> np.ndarray:
        """All terms, as ``(term, row)``. `pick` needs less memory for a few."""
        return self.pick(range(len(self.lag)))

    def pick(self, terms: Sequence[int]) -> np.ndarray:
        """Some terms, as ``(term, row)``. Outside ``where`` the present is NaN."""
        is_whole = self.where is None or (self.where == self.where[0]).all()
        values = np.empty((len(terms), len(self.times)), self.series.dtype if is_whole else float)
        for row, term in zip(values, terms, strict=True):
            channel, lag = divmod(term, self.max_lag + 1)
            row[:] = lagged(self.series, channel, [lag], self.max_lag)[0, self.kept]
            if self.where is not None and not is_whole and lag == 0:
                row[~self.where[:, self.max_lag :].ravel()[self.kept]] = np.nan
        return values
