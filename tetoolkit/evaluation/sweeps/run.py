"""Score methods on many realizations of a system, over a grid of settings."""

import inspect
import math
import os
import time
from collections.abc import Generator
from contextlib import ExitStack, closing
from functools import partial
from typing import Any

import xarray as xr

from tetoolkit._runtime.cores import count_workers
from tetoolkit._runtime.errors import InputError, real_number
from tetoolkit._runtime.events import warn
from tetoolkit._runtime.execution import run_jobs
from tetoolkit._runtime.provenance import resolve_seed
from tetoolkit.evaluation.sweeps.design import Axis, Design
from tetoolkit.evaluation.sweeps.jobs import Job, draw, every_job, run_job
from tetoolkit.evaluation.sweeps.sources import Custom
from tetoolkit.evaluation.sweeps.store import Store, open_store
from tetoolkit.evaluation.sweeps.tally import Tally

USUAL_INTERVAL = 0.2  # seconds between partial results


def sweep(
    system: Any,
    *,
    n_samples: Any = 512,
    selector: Any = "calibrated",
    estimator: Any = "knn",
    max_lag: Any = "auto",
    controls: Any = True,
    alpha: Any = 0.05,
    n_surrogates: Any = 100,
    surrogates: Any = None,
    correction: Any = None,
    n_realizations: int = 100,
    seed: int | None = 0,
    store: str | os.PathLike[str] | None = None,
    workers: int | None = None,
    executor: Any = None,
    progress: bool | None = None,
    **parameters: Any,
) -> xr.Dataset:
    """Score methods on many realizations of a system, for every combination of the lists given.

    A list makes a dimension of the result; a dict does too, and names its values. All methods see
    the same realizations.

    Parameters
    ----------
    system : str, function or list
        A name that `simulate` knows, or ``function(n_samples, seed, **parameters)``, which returns
        ``(signal, truth)`` or a Dataset like `simulate`'s. It may take ``rng`` for ``seed``.
    n_samples : int or list
    selector, estimator, max_lag, controls, alpha, n_surrogates, surrogates, correction
        As in `infer_network`, or lists of such values. Several controls that act together are one
        text, such as "trend, season".
    n_realizations : int
    seed : int or None
        One seed gives one result, on any workers or executor, resumed or not.
    store : path, optional
        A file that keeps finished work through an interrupt or a kill. The same call resumes it,
        a larger ``n_realizations`` extends it, and any other call is refused.
    workers : int, optional
        Cores to use; by default all.
    executor : concurrent.futures.Executor or dask.distributed.Client, optional
        Where to compute, in place of those cores.
    progress : bool, optional
        Whether to show a bar; by default only on long work.
    **parameters : value or list
        The system's parameters, such as ``coupling`` and ``noise``; the flaws that `simulate`
        takes, such as ``trend`` and ``mixing``; and options of the estimators and selectors, such
        as ``k``, ``bins`` and ``beta``.

    Returns
    -------
    xarray.Dataset
        For each combination: the pooled counts ``tp``, ``fp``, ``fn``, ``tn``; ``sensitivity``,
        ``specificity``, ``precision``, ``f1`` and ``fwer``, the share of realizations with a
        false link, with 95% intervals (``f1_low``, ``f1_high``); ``n_done`` and ``error``. Over
        (source, target) too: the mean ``te``, ``detection_rate``, ``truth`` and, by lag,
        ``lag_rate``. Over realizations too: ``evidence``, ``significant`` and ``is_link``.

    Warns
    -----
    DataWarning
        If some realizations diverge. They are left out, and ``error`` says why.

    References
    ----------
    Zhang, PLoS ONE 13(3), e0194382 (2018), for the design of the study.
    Wilson, Journal of the American Statistical Association 22, 209-212 (1927), for the intervals.

    Examples
    --------
    >>> import tetoolkit as te
    >>> grid = te.sweep("F", coupling=[0.1, 0.3], selector=["cmi", "la1"], estimator="binning",
    ...                 n_realizations=5)
    >>> grid["f1"].dims
    ('coupling', 'selector')
    """
    (result,) = _start(dict(locals()), None)
    return result


def stream_sweep(
    system: Any,
    *,
    n_samples: Any = 512,
    selector: Any = "calibrated",
    estimator: Any = "knn",
    max_lag: Any = "auto",
    controls: Any = True,
    alpha: Any = 0.05,
    n_surrogates: Any = 100,
    surrogates: Any = None,
    correction: Any = None,
    n_realizations: int = 100,
    seed: int | None = 0,
    store: str | os.PathLike[str] | None = None,
    workers: int | None = None,
    executor: Any = None,
    progress: bool | None = None,
    interval: float | None = None,
    **parameters: Any,
) -> Generator[xr.Dataset, None, None]:
    """A `sweep` that yields its result so far while it runs.

    Each realization is done for all settings before the next, so the whole grid fills evenly.
    Closing the generator, or leaving the loop, stops the work.

    Parameters
    ----------
    interval : float, optional
        The least time between two partial results, by default 0.2 s. All else is as in `sweep`.

    Yields
    ------
    xarray.Dataset
        As `sweep` returns, with NaN where ``n_done`` is still 0. The last one is complete.

    Examples
    --------
    >>> import tetoolkit as te
    >>> for grid in te.stream_sweep("A", selector="la1", estimator="linear", n_realizations=5):
    ...     pass
    >>> int(grid["n_done"])
    5
    """
    return _start(dict(locals()), USUAL_INTERVAL)


def stream(system: Any, interval: float, /, **options: Any) -> Generator[xr.Dataset, None, None]:
    """`stream_sweep` with the options of `sweep`, which may hold the system's own ``interval``."""
    bound = inspect.signature(sweep).bind(system, **options)
    bound.apply_defaults()
    return _start(bound.arguments, interval)


def _start(arguments: dict[str, Any], interval: float | None) -> Generator[xr.Dataset, None, None]:
    """Check the arguments now, not at the first result. Without an interval, one result comes."""
    where = {name: arguments.pop(name) for name in ("workers", "executor", "progress")}
    parameters, n_realizations = arguments.pop("parameters"), arguments.pop("n_realizations")
    seed, store, asked = (arguments.pop(name, None) for name in ("seed", "store", "interval"))
    if store is not None and seed is None:
        raise InputError("A sweep with seed=None cannot be resumed. Give a seed with store=.")
    axes = {name: Axis.of(name, given) for name, given in (arguments | parameters).items()}
    design = Design.of(axes, n_realizations, resolve_seed(seed))
    if asked is not None:
        interval = real_number("interval", asked, 0)
        if any("interval" in source.parameters for source in axes["system"].values):
            warn("interval= paces the results. To set the system's own interval, use te.sweep.")
    where["workers"] = count_workers(where["workers"])
    return _run(design, store, interval, **where)


def _run(
    design: Design, path: str | os.PathLike[str] | None, interval: float | None, **where: Any
) -> Generator[xr.Dataset, None, None]:
    with ExitStack() as stack:
        store = None if path is None else stack.enter_context(open_store(path, design))
        design = design if store is None else store.design
        tally = Tally(design)
        done = set() if store is None else _resume(store, tally)
        jobs = [job for job in every_job(design) if job not in done]
        # A stream stays on threads, which give its first result at once.
        seconds = _python_seconds(design, jobs) if interval is None else 0.0
        run = partial(run_job, design)
        outcomes = run_jobs(run, jobs, label="realizations", python_seconds=seconds, **where)
        last_shown = -math.inf
        for count, (index, outcome) in enumerate(stack.enter_context(closing(outcomes)), 1):
            if store is not None:
                store.add(jobs[index], outcome)
            tally.add(jobs[index], outcome)
            is_due = interval is not None and time.monotonic() - last_shown >= interval
            if is_due and count < len(jobs) and not tally.is_empty:
                last_shown = time.monotonic()
                yield tally.dataset()
    if tally.is_empty:
        raise InputError(tally.errors[0, 0][1])
    result = tally.dataset()
    if tally.errors:
        _report(result)
    yield result


def _python_seconds(design: Design, jobs: list[Job]) -> float:
    """Roughly how long ``jobs`` block other threads, by the GIL or in a user's system."""
    n_custom = sum(isinstance(design.settings[job.setting].source, Custom) for job in jobs)
    return 0.04 * len(jobs) * len(design.methods) + 0.15 * n_custom


def _resume(store: Store, tally: Tally) -> set[Job]:
    """Enter the stored jobs. A user's system must still give the data that it gave then."""
    done: set[Job] = set()
    unchecked = {i: setting.source for i, setting in enumerate(store.design.settings)}
    for job, outcome in store:
        source = unchecked.pop(job.setting, None)
        if isinstance(source, Custom) and draw(store.design, job)[2] != outcome.checksum:
            store.refuse(f"the system {source} now gives other data for the same seed")
        tally.add(job, outcome)
        done.add(job)
    return done


def _report(result: xr.Dataset) -> None:
    failed = result["error"] != ""
    first = result.isel(failed.argmax(...)) if failed.dims else result
    place = ", ".join(f"{dim}={first[dim].item()!r}" for dim in failed.dims) or "this sweep"
    warn(
        f"Realizations failed in {int(failed.sum())} of {failed.size} combinations and are left "
        f"out; see 'error' and 'n_done' in the result. In {place}: {first['error'].item()}"
    )
