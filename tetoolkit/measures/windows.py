"""Transfer entropy in sliding windows, pooled over trials."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from tetoolkit._runtime.errors import whole_number
from tetoolkit.controls.choice import Choice
from tetoolkit.data import require_rows
from tetoolkit.data.masks import as_where
from tetoolkit.estimators import Estimator
from tetoolkit.measures import definitions
from tetoolkit.measures.estimand import Estimand, Lags
from tetoolkit.measures.explanations import flaw_of, with_controls
from tetoolkit.measures.testing import SurrogateTest, Window

_ROWS_PER_WINDOW = 500
_SHORTEST = 64  # samples in which a flaw can be told from a link


def default_window(n_trials: int, n_times: int) -> int:
    """The samples that hold 500 rows, kept between a tenth and a third of the time."""
    return max(1, min(max(math.ceil(_ROWS_PER_WINDOW / n_trials), n_times // 10), n_times // 3))


def windowed_transfer_entropy(
    data: Any,
    *,
    source: Any,
    target: Any,
    window: int | None = None,
    step: int | None = None,
    source_lags: Lags = 1,
    target_lags: Lags | str = "auto",
    given: Any = None,
    given_lags: Lags | None = None,
    where: Any = None,
    controls: Choice = True,
    estimator: str | Estimator = "knn",
    n_surrogates: int = 100,
    surrogates: str | None = None,
    alpha: float = 0.05,
    units: str = "nats",
    seed: int | None = 0,
) -> xr.Dataset:
    """Transfer entropy estimated afresh in each window of time, from all trials together.

    With trials, ``window=1`` gives the transfer entropy across trials at each time.

    Parameters
    ----------
    window : int, optional
        Its length in samples. By default it holds 500 rows, but between a tenth and a third of
        the time.
    step : int, optional
        Samples from one window to the next; by default a quarter of a window.
    data, source, target, source_lags, given, given_lags, where, estimator, units, seed
        As for `transfer_entropy`.
    target_lags, controls, n_surrogates, surrogates, alpha
        As for `transfer_entropy_test`. ``alpha`` bounds the chance of any false window, and
        ``n_surrogates=0`` skips the test.

    Returns
    -------
    xarray.Dataset
        The variables of `transfer_entropy_test`, but for the interval, over ``time``, the middle
        of each window. A window that gaps leave with too few rows is NaN.

    References
    ----------
    Gómez-Herrero et al., Entropy 17, 1958 (2015), on estimates across trials.

    Examples
    --------
    >>> import tetoolkit as te
    >>> sim = te.simulate("switching", n_samples=1201)
    >>> flow = te.windowed_transfer_entropy(
    ...     sim, source="x1", target="x2", window=200, step=200, estimator="linear"
    ... )
    >>> flow["significant"].values
    array([False,  True, False,  True, False,  True])
    """
    test = SurrogateTest.of(n_surrogates, surrogates, alpha, low=0)
    lags = source_lags, target_lags, given, given_lags
    estimand, settings = definitions.transfer(
        data, source, target, *lags, estimator, units, seed, where, controls
    )
    recording = estimand.data.recording
    if recording.starts is not None:  # each window leaves out its own repeats
        where = as_where(replace(recording, starts=None), where)
        estimand = replace(estimand, data=replace(estimand.data, where=where))
    require_rows(estimand.n_rows, estimand.min_rows)
    n_trials, n_times = estimand.complete.shape
    window = default_window(n_trials, n_times) if window is None else window
    window = whole_number("window", window, 1, n_times)
    step = max(1, window // 4) if step is None else whole_number("step", step, 1)
    starts = np.arange(0, n_times - window + 1, step)
    settings |= {"window": window, "step": step, "controls": controls}
    middles = recording.time_coordinate[estimand.start + starts + (window - 1) // 2]

    def run(estimand: Estimand) -> xr.Dataset:
        windows = _rows_in_windows(estimand, starts, window)
        most_rows = max(len(estimand.complete_times[rows]) for rows in windows)
        estimand.check(most_rows, f"A window (now {window:,} samples long)")
        found = test.in_windows(estimand, windows)
        return test.dataset(found, ("time",), estimand, settings, most_rows)

    def flaws(result: xr.Dataset) -> np.ndarray:
        """The flaw of the whole recording, unless a run of significant windows shows a link."""
        flaw_within = partial(flaw_of, estimand, settings["source_lags"], test.alpha)
        found = np.full(len(starts), flaw_within(), dtype=object)
        edges = np.flatnonzero(np.diff(result["significant"], prepend=False, append=False))
        for first, end in edges.reshape(-1, 2) if found[0] else ():
            stop = estimand.start + starts[end - 1] + window
            start = min(starts[first], max(stop - _SHORTEST, 0))
            found[first:end] = flaw_within(slice(start, stop))
        return found

    return with_controls(estimand, run, flaws).assign_coords(time=middles)


def _rows_in_windows(estimand: Estimand, starts: np.ndarray, length: int) -> list[Window]:
    """Each window's positions among the complete ``(trial, time)`` rows."""
    complete, first_samples = estimand.complete, estimand.data.recording.first_samples
    trial, time = np.nonzero(complete)
    by_time = np.argsort(time, kind="stable")
    first, last = time[by_time].searchsorted([starts, starts + length])
    if len(complete) == 1:
        return list(map(slice, first, last))
    windows = [by_time[rows] for rows in map(slice, first, last)]
    if first_samples is not None:
        sample = first_samples[trial] + time
        windows = [rows[np.sort(np.unique(sample[rows], return_index=True)[1])] for rows in windows]
    return [*windows]
