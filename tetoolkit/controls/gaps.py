"""Means and interpolation for series in which NaN marks a missing value."""

import numpy as np

from tetoolkit.regression.lags import has_missing


def present_mean(values: np.ndarray, axis: int) -> np.ndarray:
    """The mean of the present values, 0 where there are none. The axis is kept."""
    if not has_missing(values):
        return values.mean(axis=axis, keepdims=True)
    count = (~np.isnan(values)).sum(axis=axis, keepdims=True)
    return np.nansum(values, axis=axis, keepdims=True) / count.clip(1)


def interpolated(values: np.ndarray) -> np.ndarray:
    """``values`` with straight lines across the gaps of the last axis; 0 where all is missing."""
    if not has_missing(values):
        return values
    filled, time = np.nan_to_num(np.ascontiguousarray(values)), np.arange(values.shape[-1])
    present = ~np.isnan(values).reshape(-1, len(time))
    for series, known in zip(filled.reshape(present.shape), present, strict=True):
        if known.any():
            series[:] = np.interp(time, time[known], series[known])
    return filled
