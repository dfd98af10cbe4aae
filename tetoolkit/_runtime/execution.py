"""Run independent jobs on threads, processes or a user's executor, chosen before the work."""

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
Submit = Callable[[Any], Future]
Results = Generator[tuple[int, Any], None, None]

_QUIET_SECONDS = 2.0  # work that ends sooner shows no progress bar unless one is asked for
_POLL_SECONDS = 0.05
_JOBS_ON_EXECUTOR = 256  # submitted at a time, since the number of its workers is unknown
# A process takes about a second to start, so shorter work is done sooner on threads.
_PROCESS_SECONDS = 3.0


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
    else on ``workers`` threads. Threads share the GIL, so processes take the place of all but one
    if ``python_seconds``, a rough estimate of the time for which the jobs hold it, is long.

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
    with one_blas_thread(), ExitStack() as stack:
        places: list[Submit]
        if executor is None:
            is_long = python_seconds > _PROCESS_SECONDS and function.can_be_pickled()
            n_processes = (min(n_workers, len(jobs)) - 1) * is_long
            n_threads = 1 if is_long else n_workers
            threads = stack.enter_context(ThreadPoolExecutor(n_threads, "tetoolkit"))
            places = [lambda job: threads.submit(function, job)] * n_threads
            if is_long:
                places += [stack.enter_context(process_pool(function, n_processes))] * n_processes
            places *= 2  # a second job waits for each worker, so that none is idle
        else:
            if hasattr(executor, "get_executor"):
                executor = executor.get_executor(pure=False)
            places = [partial(executor.submit, function)] * _JOBS_ON_EXECUTOR
        stack.callback(function.stop.set)
        # Our own jobs stop by themselves, and loky fails to kill a pool that has a cancelled one.
        yield from _as_finished(places, jobs, may_cancel=executor is not None)


def _as_finished(places: list[Submit], jobs: list[Any], may_cancel: bool) -> Results:
    """Keep one job at each of the ``places``, and yield the result of each as it finishes."""
    waiting, submitted = enumerate(jobs), dict[Future, tuple[int, Submit]]()
    finished: queue.SimpleQueue[Future] = queue.SimpleQueue()
    try:
        while True:
            context.checkpoint()
            if finished.empty():  # a broken pool refuses jobs, so finished ones are taken first
                for submit, (index, job) in zip(places, waiting, strict=False):
                    submitted[future := submit(job)] = index, submit
                    future.add_done_callback(finished.put)
                places = []
            if not submitted:
                return
            try:
                future = finished.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                continue
            result, messages = future.result()
            for message in messages:
                events.warn(message)
            index, submit = submitted.pop(future)
            places.append(submit)
            yield index, result
    except BrokenExecutor as error:
        raise RuntimeError(
            "A worker process died before its work was done. The usual cause is a lack of memory: "
            "use fewer workers, or workers=1 to compute in this process. A sweep's store keeps "
            "what was finished, and the same call resumes it."
        ) from error
    finally:
        for future in submitted if may_cancel else ():
            future.cancel()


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
