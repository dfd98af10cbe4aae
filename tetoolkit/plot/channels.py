"""The channels of a recording as stacked traces."""

from collections.abc import Hashable, Sequence
from typing import Any

import holoviews as hv
import numpy as np

from tetoolkit.data import as_recording
from tetoolkit.plot import captions, style
from tetoolkit.plot.heatmaps import named_ticks

_MOST_POINTS = 4000  # of one trace


def signals(
    data: Any,
    *,
    channels: Sequence[Hashable] | None = None,
    title: str = "",
    size: tuple[int, int] | None = None,
) -> hv.Curve:
    """The channels of a recording, one below the other, each scaled to its own range.

    Trials are laid end to end. A long trace is drawn by its lowest and highest value in each of
    2,000 stretches, so that no spike is lost; select a time range to see every sample.
    Channel ``i`` is centred on ``y=-i``.

    Parameters
    ----------
    data
        A recording, in any form that `infer_network` takes.
    channels
        The channels to draw, by default all.
    title, size
        Text above the plot, and the width and height of the frame, in pixels.

    Examples
    --------
    >>> import tetoolkit as te
    >>> len(signals(te.simulate("A", n_samples=99), channels=["x1", "x2"]))
    200
    """
    recording = as_recording(data, channels=channels)
    n_channels, n_trials, _ = recording.values.shape
    time = recording.time_coordinate.values
    time_label = captions.time_label(recording.time_coordinate)
    values = recording.values[:, 0]
    if n_trials > 1:
        values = _with_gap(recording.values).reshape(n_channels, -1)
        time, time_label = np.arange(values.shape[1]) * n_trials / values.shape[1], "trial"
    time, values = _thinned(time, values)
    low, high = (extreme.reduce(values, axis=1, keepdims=True) for extreme in (np.fmin, np.fmax))
    level = 0.9 * (values - (low + high) / 2) / np.where(high > low, high - low, 1)
    traces = {
        "time": np.tile(np.append(time, time[-1]), n_channels),
        "level": _with_gap(level - np.arange(n_channels)[:, None]).ravel(),
    }
    width, height = size or (700, int(np.clip(44 * n_channels, 120, 840)))
    ticks = named_ticks("yaxis", recording.channels, height, step=-1)
    axes: Any = {"xlabel": time_label, "ylabel": "", "ylim": (0.45 - n_channels, 0.55)}
    options = style.figure(title, width, height, ticks, **axes)
    return style.element(hv.Curve, traces, color=style.INK, line_width=0.8, **options)


def _with_gap(values: np.ndarray) -> np.ndarray:
    """``values`` with a NaN, which breaks a line, at the end of the last axis."""
    return np.concatenate([values, np.full((*values.shape[:-1], 1), np.nan)], axis=-1)


def _thinned(time: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Few enough points to draw, with the extremes of each stretch."""
    if len(time) <= _MOST_POINTS:
        return time, values.astype(float)
    starts = np.linspace(0, len(time), _MOST_POINTS // 2, endpoint=False, dtype=int)
    extremes = [extreme.reduceat(values, starts, axis=1) for extreme in (np.fmin, np.fmax)]
    return time[starts].repeat(2), np.stack(extremes, -1).reshape(len(values), -1).astype(float)
