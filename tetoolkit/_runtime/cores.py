"""How many cores there are, and how one job can use them all."""

import functools
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from tetoolkit._runtime import context
from tetoolkit._runtime.errors import whole_number

_MAX_WORKERS = 1024


@functools.cache
def usable_cores() -> int:
    """The cores that this process may use, within its affinity and its container's quota."""
    import loky

    return loky.cpu_count()


def count_workers(workers: int | None) -> int:
    """``workers`` checked, or all usable cores for ``None``."""
    return usable_cores() if workers is None else whole_number("workers", workers, 1, _MAX_WORKERS)


class _OneBlasThread:
    """Holds BLAS, whose setting is process-wide, to one thread while any job runs."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0

    @functools.cached_property
    def _libraries(self) -> Any:
        import scipy.linalg  # noqa: F401  (loads SciPy's own BLAS, so that it is found)
        from threadpoolctl import ThreadpoolController

        return ThreadpoolController().select(user_api="blas")

    def __enter__(self) -> None:
        with self._lock:
            if not self._holders:
                self._limit = self._libraries.limit(limits=1)
            self._holders += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._holders -= 1
            if not self._holders:
                self._limit.restore_original_limits()


one_blas_thread = _OneBlasThread()


@contextmanager
def all_cores(workers: int | None = None) -> Iterator[None]:
    """Lend threads to `context.spread`. They start only if there is work to share out."""
    n_workers = count_workers(workers)
    pool = ThreadPoolExecutor(n_workers, "tetoolkit") if n_workers > 1 else None
    with one_blas_thread, context.lend(pool):
        try:
            yield
        finally:
            if pool is not None:
                pool.shutdown(cancel_futures=True)
