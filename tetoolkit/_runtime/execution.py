"""Run independent jobs on threads, processes or a user's executor, chosen before the work."""

import itertools
import queue
import time
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial
from typing import Any, TypeVar

from tetoolkit._runtime import context, events
from tetoolkit._runtime.cores import all_cores, count_workers, one_blas_thread
from tetoolkit._runtime.errors import InputError
from tetoolkit._runtime.workers import WorkerFunction, process_pool

T = TypeVar("T")
R = TypeVar("R")
Results = Generator[tuple[int, Any], None, None]

_QUIET_SECONDS = 2.0  # work that ends sooner shows no progress bar unless one is asked for
_POLL_SECONDS = 0.05
_JOBS_ON_EXECUTOR = 256  # submitted at a time, since the number of its workers is unknown
# A process takes about two seconds to start, so shorter work is done sooner on threads.
_PROCESS_SECONDS = 8.0


def run_jobs(
    function: Callable[[T], R],
    jobs: Iterable[T],
    *,
    workers: int | None = None,
    executor: Any = None,
    progress: bool | None = None,
    label: str = "",
    python_seconds: float = 0.0,
) -> Generator[tuple[int, R], None, None]:
    """Yield ``(index, function(job))`` for each job, as they finish.

    Jobs run on ``executor``, a `concurrent.futures.Executor` or a ``dask.distributed.Client``, or
    else on ``workers`` threads. Threads share the GIL, so processes take their place if
    ``python_seconds``, a rough estimate of the time for which all the jobs hold it, is long.

    An error, an interrupt or closing the iterator stops the rest. With ``progress=None`` a bar
    appears once the work has taken a few seconds.
    """
    work, n_workers = list(jobs), count_workers(workers)
    is_executor = isinstance(executor, Executor) or hasattr(executor, "get_executor")
    if executor is not None and not is_executor:
        raise InputError(
            "executor must be a concurrent.futures executor or a dask.distributed.Client, "
            f"not {executor!r}. To choose a number of cores, pass workers=."
        )
    if executor is None and (n_workers == 1 or len(work) < 2):
        results = _inline(function, work, n_workers)
    else:
        results = _in_pool(WorkerFunction(function), work, n_workers, executor, python_seconds)
    return _with_progress(results, len(work), progress, label)


def map_jobs(function: Callable[[T], R], jobs: Iterable[T], **options: Any) -> list[R]:
    """The results of `run_jobs`, in the order of the jobs."""
    return [result for _, result in sorted(run_jobs(function, jobs, **options))]


def _inline(function: Callable[[Any], Any], jobs: list[Any], n_workers: int) -> Results:
    for index, job in enumerate(jobs):
        context.checkpoint()
        with all_cores(n_workers):
            result = function(job)
        yield index, result


def _in_pool(
    function: WorkerFunction, jobs: list[Any], n_workers: int, executor: Any, python_seconds: float
) -> Results:
    submitted: dict[Future, int] = {}
    if executor is None and python_seconds > _PROCESS_SECONDS and function.can_be_pickled():
        # No job is cancelled here, because loky then fails to kill the pool.
        with process_pool(function, min(n_workers, len(jobs))) as submit:
            yield from _as_finished(submit, jobs, 2 * n_workers, submitted)
        return
    at_a_time = 2 * n_workers if executor is None else _JOBS_ON_EXECUTOR
    with one_blas_thread(), ExitStack() as stack:
        if executor is None:
            executor = stack.enter_context(ThreadPoolExecutor(n_workers, "tetoolkit"))
        elif hasattr(executor, "get_executor"):
            executor = executor.get_executor(pure=False)
        try:
            yield from _as_finished(partial(executor.submit, function), jobs, at_a_time, submitted)
        finally:
            function.stop.set()
            for future in submitted:
                future.cancel()


def _as_finished(
    submit: Callable[[Any], Future], jobs: list[Any], at_a_time: int, submitted: dict[Future, int]
) -> Results:
    """Keep ``at_a_time`` jobs in ``submitted``, and yield the result of each as it finishes."""
    waiting = enumerate(jobs)
    finished: queue.SimpleQueue[Future] = queue.SimpleQueue()
    try:
        while True:
            context.checkpoint()
            if finished.empty():  # a broken pool refuses jobs, so finished ones are taken first
                for index, job in itertools.islice(waiting, at_a_time - len(submitted)):
                    submitted[future := submit(job)] = index
                    future.add_done_callback(finished.put)
            if not submitted:
                return
            try:
                future = finished.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                continue
            result, messages = future.result()
            for message in messages:
                events.warn(message)
            yield submitted.pop(future), result
    except BrokenExecutor as error:
        raise RuntimeError(
            "A worker process died before its work was done. The usual cause is a lack of memory: "
            "use fewer workers, or workers=1 to compute in this process. A sweep's store keeps "
            "what was finished, and the same call resumes it."
        ) from error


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
