"""What a job needs in a worker thread or process, and the package's own pool of processes."""

import contextvars
import functools
import os
import pickle
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any

from tetoolkit._runtime import context, events
from tetoolkit._runtime.cores import one_blas_thread

_PARENT_CHECK_SECONDS = 0.2
_process_function: "WorkerFunction"  # set once in each process of `process_pool`


class WorkerFunction:
    """Runs a job on one core, and returns its result with the text of its warnings.

    In the caller's process, the job obeys the caller's stop conditions. The function travels to
    other processes by value, so that one from a notebook cell arrives too.
    """

    def __init__(self, function: Callable[[Any], Any]) -> None:
        self._function = function
        self._context = contextvars.copy_context()
        self.stop = threading.Event()

    def __call__(self, job: Any) -> tuple[Any, list[str]]:
        return self._context.copy().run(self._run, job)

    def _run(self, job: Any) -> tuple[Any, list[str]]:
        messages: list[str] = []
        with (
            one_blas_thread(),
            context.lend(None),
            context.stop_when(self.stop.is_set),
            events.on_warning(messages.append),
        ):
            context.checkpoint()
            return self._function(job), messages

    @functools.cached_property
    def _pickled(self) -> bytes:
        import cloudpickle

        return cloudpickle.dumps(self._function)

    def can_be_pickled(self) -> bool:
        """Whether it can be sent to another process. One that holds a lock or a file cannot."""
        try:
            return bool(self._pickled)
        except (TypeError, pickle.PicklingError):
            return False

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self._pickled,)


def _unpickle(pickled: bytes) -> WorkerFunction:
    return contextvars.Context().run(WorkerFunction, pickle.loads(pickled))


@contextmanager
def process_pool(function: WorkerFunction, n_workers: int) -> Iterator[Callable[[Any], Future]]:
    """Start processes that each receive ``function`` once, and give what submits a job."""
    import loky

    # loky's workers do not run the user's script again, so it needs no __main__ guard. Without
    # the variable, loky would take a worker's caches for a leak and restart it with a warning.
    pool = loky.ProcessPoolExecutor(
        n_workers,
        initializer=_start_process,
        initargs=(function,),
        env={"LOKY_MAX_MEMORY_LEAK_SIZE": "1e15"},
    )
    try:
        yield lambda job: pool.submit(_call_in_process, job)
    finally:
        pool.shutdown(kill_workers=True)


def _call_in_process(job: Any) -> tuple[Any, list[str]]:
    """Run ``job`` with the function that `process_pool` gave to this process."""
    return _process_function(job)


def _start_process(function: WorkerFunction) -> None:
    """Keep the function, leave Ctrl-C to the parent, and end when the parent is killed."""
    import psutil

    def watch(parent: psutil.Process) -> None:
        while parent.is_running() and os.getppid() == parent.pid:
            time.sleep(_PARENT_CHECK_SECONDS)
        os._exit(1)

    global _process_function
    _process_function = function
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, args=[psutil.Process().parent()], daemon=True).start()
