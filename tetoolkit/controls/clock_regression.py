"""Regression on functions of time, with autoregressive errors.

Series are ``(trial, time)`` arrays of unit variance, with NaN where missing. A *filter* holds the
weights, from the oldest lag to the present, that turn a series into its innovations.
"""

import itertools

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tetoolkit.estimators.embedding import has_missing

RIDGE = 1e-9  # added to each variance, so that an exactly predictable series can be fitted
_NONLINEAR_LAGS = 3
_NONLINEAR_ROWS = 5000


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


def lag_windows(values: np.ndarray, order: int) -> np.ndarray:
    """A ``(..., lag, row)`` view of the last axis, from lag ``order`` to the present."""
    return sliding_window_view(values, values.shape[-1] - order, axis=-1)


def filter_of(moments: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The least-squares filter and its innovations' variance, from ``(..., lag, lag)`` moments."""
    last = np.linalg.inv(moments + RIDGE * np.eye(moments.shape[-1]))[..., -1]
    return last / last[..., -1:], 1 / last[..., -1]


def filtered(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The innovations of ``values`` along the last axis."""
    return np.einsum("...k,...kt->...t", weights, lag_windows(values, weights.shape[-1] - 1))


def autoregression(series: np.ndarray, order: int) -> tuple[np.ndarray, float, int]:
    """The filter, the innovations' variance and the number of rows. Each trial has its own mean."""
    rows = lag_windows(series, order)
    if has_missing(series):
        rows = np.where(np.isnan(rows).any(axis=1, keepdims=True), np.nan, rows)
    n_rows = int(np.isfinite(rows[:, 0]).sum())
    rows = rows - present_mean(rows, 2)
    rows[np.isnan(rows)] = 0.0
    weights, variance = filter_of((rows @ rows.mT).sum(axis=0) / max(n_rows, 1))
    return weights, float(variance), n_rows


def regression(series: np.ndarray, design: np.ndarray, order: int) -> np.ndarray:
    """The part of ``series`` that a ``(function, time)`` design explains, in each trial.

    The coefficients and the errors' filter are fitted in turn (Cochrane and Orcutt). Ordinary
    least squares would leave its error in bands where a smooth signal has almost no power.
    """
    fitted = _least_squares(series, design) @ design
    for _ in range(2):
        weights = autoregression(series - fitted, order)[0]
        fitted = _least_squares(filtered(series, weights), filtered(design, weights)) @ design
    return fitted - fitted.mean(axis=1, keepdims=True)


def _least_squares(series: np.ndarray, design: np.ndarray) -> np.ndarray:
    """The ``(trial, function)`` coefficients, beside an intercept."""
    if has_missing(series):
        trials = zip(series, ~np.isnan(series), strict=True)
        return np.vstack([_least_squares(y[None, known], design[:, known]) for y, known in trials])
    if series.shape[1] <= len(design):
        return np.zeros((len(series), len(design)))
    design = design - design.mean(axis=1, keepdims=True)
    gram = design @ design.T
    gram[np.diag_indices_from(gram)] += RIDGE * gram.diagonal() + 1e-18
    return np.linalg.solve(gram, design @ series.T).T


def nonlinear_variance(series: np.ndarray, order: int) -> float:
    """The variance left by an autoregression with all products of up to three recent values."""
    rows = lag_windows(series[:, :_NONLINEAR_ROWS], order).swapaxes(0, 1).reshape(order + 1, -1)
    rows = rows[:, np.flatnonzero(~np.isnan(rows).any(axis=0))[:_NONLINEAR_ROWS]]
    if not rows.size:
        return RIDGE
    recent = [1.0, *rows[:-1][-_NONLINEAR_LAGS:]]
    triples = itertools.combinations_with_replacement(recent, 3)
    design = np.array([a * b * c for a, b, c in triples][1:] + list(rows[:-1][:-_NONLINEAR_LAGS]))
    return float(np.var(rows[-1] - _least_squares(rows[-1:], design) @ design)) + RIDGE
