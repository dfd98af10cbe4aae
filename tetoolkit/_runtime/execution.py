"""Run independent jobs on threads, processes or a user's executor."""

import time
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Executor
from contextlib import ExitStack, closing
from typing import Any, TypeVar

from tetoolkit._runtime import context
from tetoolkit._runtime.cores import all_cores, count_workers
from tetoolkit._runtime.errors import InputError
from tetoolkit._runtime.pools import Results, Scheduler

T = TypeVar("T")
R = TypeVar("R")

_QUIET_SECONDS = 2.0  # work that ends sooner shows no progress bar unless one is asked for


def run_jobs(
    function: Callable[[T], R],
    jobs: Iterable[T],
    *,
    workers: int | None = None,
    executor: Any = None,
    progress: bool | None = None,
    label: str = "",
    processes: bool = False,
) -> Generator[tuple[int, R], None, None]:
    """Yield ``(index, function(job))`` for each job, as they finish.

    Jobs run on ``workers`` threads, or on ``executor``: a `concurrent.futures.Executor` or a
    ``dask.distributed.Client``. With ``processes``, long work that the GIL holds back moves from
    the threads to processes. An error, an interrupt or closing the iterator stops the rest.
    With ``progress=None`` a bar appears once the work has taken a few seconds.
    """
    work, n_workers = list(jobs), count_workers(workers)
    if executor is not None:
        results = Scheduler(function, work).on_executor(_as_executor(executor))
    elif n_workers > 1 and len(work) > 1:
        results = Scheduler(function, work).on_cores(n_workers, processes)
    else:
        results = _run_inline(function, work, n_workers)
    return _with_progress(results, len(work), progress, label)


def _as_executor(executor: Any) -> Executor:
    if hasattr(executor, "get_executor"):
        return executor.get_executor(pure=False)
    if not isinstance(executor, Executor):
        raise InputError(
            "executor must be a concurrent.futures executor or a dask.distributed.Client, "
            f"not {executor!r}. To choose a number of cores, pass workers=."
        )
    return executor


def _run_inline(function: Callable[[Any], Any], jobs: list[Any], n_workers: int) -> Results:
    for index, job in enumerate(jobs):
        context.checkpoint()
        with all_cores(n_workers):
            result = function(job)
        yield index, result


def _with_progress(results: Results, total: int, progress: bool | None, label: str) -> Results:
    def open_bar(done: int) -> Any:
        from tqdm.auto import tqdm

        return stack.enter_context(tqdm(desc=label, total=total, initial=done, smoothing=0))

    start = time.monotonic()
    with ExitStack() as stack, closing(results):
        bar = open_bar(0) if progress else None
        for done, result in enumerate(results, 1):
            if bar is not None:
                bar.update()
            elif progress is None and done < total and time.monotonic() - start > _QUIET_SECONDS:
                bar = open_bar(done)
            yield result
