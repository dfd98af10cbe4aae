"""How many cores there are, and how one job can use them all."""

import functools
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import Any

from tetoolkit._runtime import context
from tetoolkit._runtime.errors import whole_number

_MAX_WORKERS = 1024
_blas_is_held = threading.Lock()


@functools.cache
def usable_cores() -> int:
    """The cores that this process may use, within its affinity and its container's quota."""
    import loky

    return loky.cpu_count()


def count_workers(workers: int | None) -> int:
    """``workers`` checked, or all usable cores for ``None``."""
    return usable_cores() if workers is None else whole_number("workers", workers, 1, _MAX_WORKERS)


@functools.cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401  (loads SciPy's own BLAS, so that it is found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Hold BLAS to one thread, unless another block already does.

    The setting is process-wide, and threadpoolctl lets only the thread that changed it restore it.
    """
    with ExitStack() as stack:
        if _blas_is_held.acquire(blocking=False):
            stack.callback(_blas_is_held.release)
            stack.enter_context(_blas().limit(limits=1))
        yield


@contextmanager
def all_cores(workers: int | None = None) -> Iterator[None]:
    """Lend threads to `context.spread`. They start only if there is work to share out."""
    n_workers = count_workers(workers)
    pool = ThreadPoolExecutor(n_workers, "tetoolkit") if n_workers > 1 else None
    with one_blas_thread(), context.lend(pool):
        try:
            yield
        finally:
            if pool is not None:
                pool.shutdown(cancel_futures=True)
