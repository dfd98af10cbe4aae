"""Hand jobs to pools in chunks, and collect what comes back."""

import contextvars
import functools
import os
import pickle
import queue
import signal
import threading
import time
from collections.abc import Callable, Generator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any

from tetoolkit._runtime import context
from tetoolkit._runtime.cores import one_blas_thread

Results = Generator[tuple[int, Any], None, None]
_Chunk = list[tuple[int, Any]]

_POLL_SECONDS = 0.05
_CHUNK_SECONDS = 0.1  # quick jobs travel together, for about this long
_LARGEST_CHUNK = 32
_CHUNKS_ON_EXECUTOR = 256
# Processes take a second or two to start. They pay when the threads, watched for a moment, leave
# more than this share of their cores idle, and would lose more than this time on the work left.
_IDLE_SHARE, _PROCESS_SECONDS = 0.07, 1.2
_WATCH_SECONDS = 0.3


class _Call:
    """Runs a chunk, under the caller's stop conditions while it is in the caller's process.

    It travels to other processes by value, so that functions from a notebook cell arrive too.
    """

    def __init__(self, function: Callable[[Any], Any]) -> None:
        self._function = function
        self._context = contextvars.copy_context()
        self.stop = threading.Event()
        #: Whether a process keeps it for the next chunk. Only processes that end with the work may.
        self.stays = False

    def __call__(self, chunk: _Chunk) -> tuple[_Chunk, float]:
        start = time.perf_counter()
        with one_blas_thread:
            results = [(index, self._context.copy().run(self._run, job)) for index, job in chunk]
        return results, time.perf_counter() - start

    def _run(self, job: Any) -> Any:
        with context.stop_when(self.stop.is_set), context.lend(None):
            context.checkpoint()
            return self._function(job)

    @functools.cached_property
    def _pickled(self) -> bytes:
        import cloudpickle

        return cloudpickle.dumps(self._function)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle_once if self.stays else _unpickle_call, (self._pickled,)


def _unpickle_call(pickled: bytes) -> _Call:
    return contextvars.Context().run(_Call, pickle.loads(pickled))


@functools.cache
def _unpickle_once(pickled: bytes) -> _Call:
    return _unpickle_call(pickled)


def _follow_parent() -> None:
    """Leave Ctrl-C to the parent of this worker process, and end when the parent is killed."""
    import psutil

    def watch(parent: psutil.Process) -> None:
        while parent.is_running() and os.getppid() == parent.pid:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, args=[psutil.Process().parent()], daemon=True).start()


class Scheduler:
    """Keeps each pool supplied with chunks until the jobs run out."""

    def __init__(self, function: Callable[[Any], Any], jobs: list[Any]) -> None:
        self._call = _Call(function)
        self._jobs = jobs
        self._n_sent = self._n_done = 0
        self._work_seconds = 0.0
        self._slots: dict[Executor, int] = {}  # how many chunks each pool may hold
        self._running: dict[Future, Executor] = {}
        self._processes: Executor | None = None
        self._finished: queue.SimpleQueue[Future] = queue.SimpleQueue()

    def on_executor(self, executor: Executor) -> Results:
        """Run everything on a pool that belongs to the user."""
        self._slots[executor] = _CHUNKS_ON_EXECUTOR
        return self._collect(lambda: None)

    def on_cores(self, n_workers: int, processes: bool) -> Results:
        """Run on threads; with ``processes``, on this process and others if that is faster."""
        with ExitStack() as stack:
            threads = stack.enter_context(ThreadPoolExecutor(n_workers, "tetoolkit"))
            self._slots[threads] = n_workers + 1
            moves = self._move_to_processes(threads, n_workers, stack) if processes else iter(())
            yield from self._collect(lambda: next(moves, None))

    def _move_to_processes(
        self, threads: Executor, n_workers: int, stack: ExitStack
    ) -> Generator[None, None, None]:
        """Advances a little at each call, so that the threads work on in the meantime."""
        is_held_back = False
        while not is_held_back:
            start, cpu_start = time.monotonic(), time.process_time()
            while (elapsed := time.monotonic() - start) < _WATCH_SECONDS:
                yield
            idle = 1 - (time.process_time() - cpu_start) / elapsed / n_workers
            seconds_left = self._job_seconds * (len(self._jobs) - self._n_sent) / n_workers
            is_held_back = idle > _IDLE_SHARE and idle * seconds_left > _PROCESS_SECONDS
        import loky

        # loky's workers do not run the user's script again, so it needs no __main__ guard.
        # It would take a worker's tables for a leak, and restart it with a warning.
        self._processes = pool = loky.ProcessPoolExecutor(
            n_workers - 1, initializer=_follow_parent, env={"LOKY_MAX_MEMORY_LEAK_SIZE": "1e15"}
        )
        stack.callback(pool.shutdown, kill_workers=True)
        self._call.stays = True
        ready = pool.submit(self._call, [])
        while not ready.done():
            yield
        if ready.exception() is None:  # a function that cannot be pickled stays on the threads
            self._slots[threads] = 1
            self._slots[pool] = (n_workers - 1) * (2 if self._job_seconds < 1 else 1)

    @property
    def _job_seconds(self) -> float:
        return self._work_seconds / max(self._n_done, 1)

    def _collect(self, between_results: Callable[[], None]) -> Results:
        try:
            self._supply()
            while self._running:
                context.checkpoint()
                between_results()
                results: _Chunk = []
                try:
                    future = self._finished.get(timeout=_POLL_SECONDS)
                except queue.Empty:
                    pass
                else:
                    del self._running[future]
                    results, seconds = future.result()
                    self._n_done += len(results)
                    self._work_seconds += seconds
                self._supply()
                yield from results
        finally:
            self._call.stop.set()
            for future, pool in self._running.items():
                if pool is not self._processes:  # loky fails to kill a pool with a cancelled job
                    future.cancel()

    def _supply(self) -> None:
        for pool, slots in self._slots.items():
            for _ in range(slots - list(self._running.values()).count(pool)):
                if chunk := self._next_chunk():
                    future = pool.submit(self._call, chunk)
                    self._running[future] = pool
                    future.add_done_callback(self._finished.put)

    def _next_chunk(self) -> _Chunk:
        first, n_left = self._n_sent, len(self._jobs) - self._n_sent
        wanted = int(_CHUNK_SECONDS / self._job_seconds) if self._job_seconds else 1
        fair_share = n_left // sum(self._slots.values())
        self._n_sent += min(n_left, max(1, min(wanted, fair_share, _LARGEST_CHUNK)))
        return list(enumerate(self._jobs[first : self._n_sent], first))
