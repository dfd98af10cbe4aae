"""Networks in sliding windows, with error control over links and time."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from tetoolkit._runtime.errors import InputError, whole_number
from tetoolkit._runtime.execution import map_jobs
from tetoolkit._runtime.limits import check_memory
from tetoolkit._runtime.provenance import resolve_seed
from tetoolkit.controls.choice import Choice
from tetoolkit.controls.network import run_network
from tetoolkit.data import as_recording, require_rows
from tetoolkit.estimators import Estimator, as_estimator
from tetoolkit.measures.windows import default_window
from tetoolkit.network.dataset import network_dataset
from tetoolkit.network.inference import as_testing, network_attrs, plan_network, with_notes
from tetoolkit.network.regions import Regions
from tetoolkit.network.summaries import controlled_for
from tetoolkit.selectors import as_selector
from tetoolkit.selectors.plan import Plan

MAX_WINDOWS = 10_000
_SECONDS_PER_SEARCH = 0.02  # roughly, for one target in one window


def windowed_network(
    data: Any,
    *,
    window: int | None = None,
    step: int | None = None,
    max_lag: int | str = "auto",
    controls: Choice = True,
    inputs: Sequence[Hashable] | None = None,
    estimator: str | Estimator = "knn",
    alpha: float = 0.05,
    correction: str | None = None,
    sources: Sequence[Hashable] | None = None,
    targets: Sequence[Hashable] | None = None,
    lags: Sequence[int] | None = None,
    where: Any = None,
    allowed: Any = None,
    groups: Mapping[Hashable, Sequence[Hashable]] | None = None,
    seed: int | None = 0,
    workers: int | None = None,
    progress: bool | None = None,
) -> xr.Dataset:
    """Find which channels drive which, and when: a network for each window of time.

    With trials, a window takes the same times from all of them. It holds the times of the targets,
    whose past may lie before it.

    Parameters
    ----------
    data : DataArray, Dataset, DataFrame or (channel, time) array
        The recording, with or without trials.
    window : int, optional
        Its length in samples. By default a fifth of the time, or up to a third if it takes that to
        hold 1,000 rows over all trials. Longer windows find weaker links, and blur their time.
    step : int, optional
        Samples from one window to the next; by default half a window. The last window ends with
        the recording.
    alpha : float
        Bounds the chance of any false link in any window.
    max_lag, controls, inputs, estimator, correction, sources, targets, lags, where, allowed, groups
        As for `infer_network`.
    seed, workers, progress
        As for `infer_network`.

    Returns
    -------
    xarray.Dataset
        The variables of a network, without the search's steps, over ``time``, the middle of each
        window. ``window_start`` and ``window_end`` are the times of its first and last sample.
        ``p_value`` is corrected for links and windows, and is NaN where a window has too few rows.

    Examples
    --------
    >>> import tetoolkit as te
    >>> sim = te.simulate("switching", n_samples=1200)
    >>> nets = windowed_network(sim, window=200, step=200, estimator="linear")
    >>> nets["significant"].sel(source="x1", target="x2").values
    array([False,  True, False,  True, False,  True])
    """
    selector, estimator = as_selector("calibrated"), as_estimator(estimator)
    testing, seed = as_testing(alpha, 100, None, correction), resolve_seed(seed)
    recording = as_recording(data)
    window, step, starts = _windows(recording.values.shape, window, step)
    regions = None if groups is None else Regions.of(recording, groups, selector)
    if regions is not None:
        sources, targets, allowed = regions.in_channels(sources, targets, allowed)
    plan = plan_network(
        replace(recording, starts=None),  # each window leaves out its own repeats
        max_lag=max_lag,
        selector=selector,
        estimator=estimator,
        testing=testing,
        seed=seed,
        controls=controls,
        inputs=inputs,
        sources=sources,
        targets=targets,
        lags=lags,
        where=where,
        allowed=allowed,
    )
    n_bytes = 10 * len(starts) * len(recording.channels) ** 2 * (plan.rows.max_lag + 30)
    check_memory(2 * n_bytes, "The result", "Use a larger step, or fewer channels.")
    n_rows = _rows_in_windows(plan, starts, window)
    needed = selector.min_rows(estimator, len(plan.sources), plan.rows.max_lag)
    require_rows(int(n_rows.max()), needed, f"A window (now {window:,} samples long)")
    tested = starts[n_rows >= needed]

    attrs = network_attrs(plan, recording, window=window, step=step)
    # Bonferroni's correction holds however much the windows overlap.
    n_tests = 1 if correction == "none" else len(tested)
    plan = replace(plan, testing=replace(testing, alpha=testing.alpha / n_tests))

    def search(start: int) -> xr.Dataset:
        inside = np.zeros(plan.series.shape[-1], dtype=bool)
        inside[start : start + window] = True
        part = plan.within(inside)
        if (once := recording.once(part.rows.where)) is not None:
            part = part.within(once)
        links = run_network(part)
        network = network_dataset(links, part.rows, recording, attrs)
        if regions is not None:
            network = regions.network(network, links, part)
        return network.drop_dims("step", errors="ignore")

    seconds = _SECONDS_PER_SEARCH * len(tested) * len(plan.targets)
    found = map_jobs(
        search, tested, workers=workers, progress=progress, label="windows", python_seconds=seconds
    )
    result = xr.concat(found, xr.Variable("time", tested), join="exact")
    for name in list(result):
        if str(name).endswith("p_value"):
            result[name] = (result[name] * n_tests).clip(max=1)
    if flaws := controlled_for(np.asarray(result.get("explained_by", "")), plan):
        result.attrs["controlled_for"] = flaws
    blanks = {
        name: np.zeros((), each.dtype) for name, each in result.items() if each.dtype != float
    }
    result = result.reindex(time=starts, fill_value=blanks).transpose(..., "time")
    time = recording.time_coordinate
    return (
        with_notes(result, plan, recording, inputs)
        .assign_coords(
            time=time[starts + window // 2],
            window_start=time[starts],
            window_end=time[starts + window - 1],
        )
        .assign_attrs(n_rows=int(n_rows[n_rows >= needed].min()))
    )


def _windows(shape: tuple[int, ...], window: Any, step: Any) -> tuple[int, int, np.ndarray]:
    """The window, the step and each window's first sample.

    They do not depend on the lags, so that the windows of different subjects agree.
    """
    _, n_trials, n_times = shape
    if window is None:
        # A network tests many pairs, and so needs more rows than one pair does.
        window = min(2 * default_window(n_trials, n_times), max(1, n_times // 3))
    window = whole_number("window, in samples,", window, 1, n_times)
    step = max(1, window // 2) if step is None else whole_number("step, in samples,", step, 1)
    if (n_times - window) // step >= MAX_WINDOWS:
        raise InputError(
            f"That makes {(n_times - window) // step + 1:,} windows, and the limit is "
            f"{MAX_WINDOWS:,}. Use a larger step."
        )
    return window, step, np.append(np.arange(0, n_times - window, step), n_times - window)


def _rows_in_windows(plan: Plan, starts: np.ndarray, window: int) -> np.ndarray:
    """How many points of each window have a past, and a value for some target."""
    usable = ~np.isnan(plan.series[plan.targets]).all(axis=0)
    usable[:, : plan.rows.max_lag] = False
    if plan.rows.where is not None:
        usable &= plan.rows.where
    so_far = np.append(0, usable.sum(axis=0).cumsum())
    return so_far[starts + window] - so_far[starts]
