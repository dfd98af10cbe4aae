"""Transfer entropy in sliding windows, pooled over trials."""

import math
from collections.abc import Hashable
from typing import Any

import numpy as np
import xarray as xr

from tetoolkit._runtime.errors import whole_number
from tetoolkit.data import require_rows
from tetoolkit.estimators import Estimator
from tetoolkit.measures import definitions
from tetoolkit.measures.estimand import Lags
from tetoolkit.measures.significance import Test, Window, estimates, judged

_ROWS_PER_WINDOW = 100
_MANY_TRIALS = 20


def windowed_transfer_entropy(
    data: Any,
    *,
    source: Hashable,
    target: Hashable,
    window: int | None = None,
    step: int | None = None,
    source_lags: Lags = 1,
    target_lags: Lags | str = 1,
    given: Any = None,
    given_lags: Lags | None = None,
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
        Its length in samples. By default it holds 100 rows, and with fewer than 20 trials at
        least a tenth of the time.
    step : int, optional
        Samples from one window to the next; by default a quarter of a window.
    data, source, target, source_lags, target_lags, given, given_lags, estimator, units, seed
        As for `transfer_entropy`.
    n_surrogates, surrogates, alpha
        As for `transfer_entropy_test`. ``alpha`` bounds the chance of any false window, and
        ``n_surrogates=0`` skips the test.

    Returns
    -------
    xarray.Dataset
        The variables of `transfer_entropy_test` over ``time``, the middle of each window. A
        window that gaps leave with too few rows is NaN.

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
    test = Test.of(n_surrogates, surrogates, alpha, low=0)
    lags = source_lags, target_lags, given, given_lags
    estimand, settings = definitions.transfer(data, source, target, *lags, estimator, units, seed)
    require_rows(estimand.n_rows, estimand.min_rows)
    n_trials, n_times = estimand.complete.shape
    if window is None:
        tenth = n_times // 10 if n_trials < _MANY_TRIALS else 0
        window = min(n_times, max(tenth, math.ceil(_ROWS_PER_WINDOW / n_trials)))
    window = whole_number("window", window, 1, n_times)
    step = max(1, window // 4) if step is None else whole_number("step", step, 1)
    starts = np.arange(0, n_times - window + 1, step)
    windows, n_rows = _rows_in_windows(estimand.complete, starts, window)
    estimand.check(int(n_rows.max()), f"A window (now {window:,} samples long)")
    settings |= {"window": window, "step": step, "n_rows": n_rows.max()}
    attrs = estimand.study.attrs(**settings, **test.attrs(estimand))
    result = judged(estimates(estimand, test, windows), n_rows, test, "time", attrs)
    middles = estimand.start + starts + (window - 1) // 2
    return result.assign_coords(time=estimand.study.recording.time_coordinate[middles])


def _rows_in_windows(
    complete: np.ndarray, starts: np.ndarray, length: int
) -> tuple[list[Window], np.ndarray]:
    """Each window's positions among the complete ``(trial, time)`` rows, and their number."""
    time = np.nonzero(complete)[1]
    by_time = np.argsort(time, kind="stable")
    first, last = time[by_time].searchsorted([starts, starts + length])
    slices = map(slice, first, last)
    return [rows if len(complete) == 1 else by_time[rows] for rows in slices], last - first
