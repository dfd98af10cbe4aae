"""Regression on functions of time, with autoregressive errors.

Series are ``(trial, time)`` arrays of unit variance, with NaN where missing. A *filter* holds the
weights, from the oldest lag to the present, that turn a series into its innovations.
"""

import itertools
from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tetoolkit.regression.lags import has_missing

_RIDGE = 1e-9
_ROUNDING = 1e-13  # of each variance, added so that an exactly predictable series can be fitted
_NONLINEAR_LAGS = 3
_NONLINEAR_ROWS = 4000
_GOLDEN = (5**0.5 - 1) / 2


def present_mean(values: np.ndarray, axis: int) -> np.ndarray:
    """The mean of the present values, 0 where there are none. The axis is kept."""
    if not has_missing(values):
        return values.mean(axis=axis, keepdims=True)
    count = (~np.isnan(values)).sum(axis=axis, keepdims=True)
    return np.nansum(values, axis=axis, keepdims=True) / count.clip(1)


def bridged(values: np.ndarray) -> np.ndarray:
    """``values`` with straight lines across the gaps of the last axis; 0 where all is missing."""
    if not has_missing(values):
        return values
    filled, time = np.nan_to_num(np.ascontiguousarray(values)), np.arange(values.shape[-1])
    present = ~np.isnan(values).reshape(-1, len(time))
    for series, known in zip(filled.reshape(present.shape), present, strict=True):
        if known.any():
            series[:] = np.interp(time, time[known], series[known])
    return filled


def sphering(rows: np.ndarray) -> np.ndarray:
    """The weights that make (channel, row) values uncorrelated. Exact sums of channels drop out."""
    sizes, vectors = np.linalg.eigh(rows @ rows.T / rows.shape[1])
    is_kept = sizes > 1e-8 * sizes[-1]
    return (vectors[:, is_kept] / np.sqrt(sizes[is_kept])).T


def lag_windows(values: np.ndarray, order: int) -> np.ndarray:
    """A ``(..., lag, row)`` view of the last axis, from lag ``order`` to the present."""
    return sliding_window_view(values, values.shape[-1] - order, axis=-1)


def filter_of(moments: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The least-squares filter and its innovations' variance, from ``(..., lag, lag)`` moments."""
    floor = _ROUNDING * (1 + np.abs(moments[..., -1:, -1:]))
    last = np.linalg.inv(moments + floor * np.eye(moments.shape[-1]))[..., -1]
    return last / last[..., -1:], 1 / last[..., -1]


def filtered(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The innovations of ``values`` along the last axis."""
    order = weights.shape[-1] - 1
    if weights.ndim > 1:
        return np.einsum("...k,...kt->...t", weights, lag_windows(values, order))
    return np.convolve(values.ravel(), weights[::-1])[: values.size].reshape(values.shape)[
        ..., order:
    ]


def lag_products(rows: np.ndarray) -> np.ndarray:
    """The sums of products of ``(..., trial, lag, row)`` values, about each trial's mean."""
    sums = rows.sum(axis=-1)
    products = np.vecdot(rows[..., None, :], rows[..., None, :, :]).sum(axis=-3)
    return products - sums.mT @ sums / rows.shape[-1]


def autoregression(series: np.ndarray, order: int) -> tuple[np.ndarray, float, int]:
    """The filter, the innovations' variance and the number of rows. Each trial has its own mean."""
    rows = lag_windows(series, order)
    n_rows = rows[:, 0].size
    if has_missing(series):
        complete = ~lag_windows(np.isnan(series), order).any(axis=1, keepdims=True)
        rows, counts = np.where(complete, rows, 0.0), complete.sum(axis=2, keepdims=True)
        rows -= complete * (rows.sum(axis=2, keepdims=True) / counts.clip(1))
        n_rows = int(counts.sum())
    weights, variance = filter_of(lag_products(rows) / max(n_rows, 1))
    return weights, float(variance), n_rows


def regression(
    series: np.ndarray, design: np.ndarray, periods: Sequence[int], order: int, refits: int = 2
) -> np.ndarray:
    """What a ``(function, time)`` design and seasons of some periods explain, in each trial.

    The coefficients and the errors' filter are fitted in turn (Cochrane and Orcutt). Ordinary
    least squares would leave its error in bands where a smooth signal has almost no power.
    """
    left, weights, variance = series.copy(), np.ones(1), 0.0
    for step in range(refits + 1):
        if step:
            weights, variance, _ = autoregression(left, order)
        if len(design):
            # A filter can all but erase a slow function. A unit prior keeps its coefficient sane.
            white = filtered(left, weights), filtered(design, weights)
            left -= _least_squares(*white, ridge=variance) @ design
        for period in periods:
            left -= _season(left, period, weights)
    return series - left - present_mean(series - left, 1)


def _season(series: np.ndarray, period: int, weights: np.ndarray) -> np.ndarray:
    """The mean innovation at each phase of the period, passed back through the filter."""
    order, n_times = len(weights) - 1, series.shape[1]
    white = filtered(series, weights)
    padding = (0, 0), (order, -n_times % period)
    white = np.pad(white - present_mean(white, 1), padding, constant_values=np.nan)
    spectrum = np.fft.rfft(present_mean(white.reshape(len(series), -1, period), 1)[:, 0])
    response = np.polyval(weights, np.exp(-2j * np.pi * np.fft.rfftfreq(period)))
    spectrum[:, 0] = 0
    spectrum *= response.conj() / (np.abs(response) ** 2 + _RIDGE)
    return np.fft.irfft(spectrum, period)[:, np.arange(n_times) % period]


def _least_squares(series: np.ndarray, design: np.ndarray, ridge: float = 0.0) -> np.ndarray:
    """The ``(trial, function)`` coefficients, beside an intercept."""
    if has_missing(series):
        trials = zip(series, ~np.isnan(series), strict=True)
        return np.vstack(
            [_least_squares(y[None, known], design[:, known], ridge) for y, known in trials]
        )
    if series.shape[1] <= len(design):
        return np.zeros((len(series), len(design)))
    design = design - design.mean(axis=1, keepdims=True)
    gram = design @ design.T
    gram[np.diag_indices_from(gram)] += _RIDGE * gram.diagonal() + ridge + 1e-18
    return np.linalg.solve(gram, design @ series.T).T


def nonlinear_variance(series: np.ndarray, order: int) -> float:
    """The variance left by an autoregression with all products of up to three recent values."""
    rows = lag_windows(series, order)
    if (n_kept := max(_NONLINEAR_ROWS // len(series), 1)) < rows.shape[-1]:
        # Multiples of the golden ratio are spread over the whole record and over any season.
        rows = rows[..., (np.arange(n_kept) * _GOLDEN % 1 * rows.shape[-1]).astype(int)]
    rows = rows.swapaxes(0, 1).reshape(order + 1, -1)
    rows = rows[:, ~np.isnan(rows).any(axis=0)]
    if not rows.size:
        return _RIDGE
    recent = [1.0, *rows[:-1][-_NONLINEAR_LAGS:]]
    triples = itertools.combinations_with_replacement(recent, 3)
    design = np.array([a * b * c for a, b, c in triples][1:] + list(rows[:-1][:-_NONLINEAR_LAGS]))
    return float(np.var(rows[-1] - _least_squares(rows[-1:], design) @ design)) + _RIDGE


def is_chaotic(series: np.ndarray) -> bool:
    """Whether a cubic autoregression leaves under a third of what a linear one does."""
    order = _NONLINEAR_LAGS + 1
    return 3 * nonlinear_variance(series, order) < autoregression(series, order)[1]
