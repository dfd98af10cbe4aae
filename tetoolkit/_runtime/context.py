"""How a caller can stop the array core, and give it threads to work on.

The core starts no threads. It calls `checkpoint` between pieces of work and hands independent
pieces to `spread`; neither changes a result.
"""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar, copy_context
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

_stop_conditions: ContextVar[tuple[Callable[[], bool], ...]] = ContextVar("stop", default=())
_pool: ContextVar[Executor | None] = ContextVar("pool", default=None)


class Cancelled(BaseException):
    """The caller no longer wants this result."""


@contextmanager
def holding(variable: ContextVar[T], value: T) -> Iterator[None]:
    """Set ``variable`` to ``value`` inside a ``with`` block."""
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def stop_when(condition: Callable[[], bool]) -> AbstractContextManager[None]:
    """Make `checkpoint` raise `Cancelled` once ``condition``, or an enclosing one, is true."""
    return holding(_stop_conditions, (*_stop_conditions.get(), condition))


def checkpoint() -> None:
    """Raise `Cancelled` if the caller has asked to stop."""
    if any(condition() for condition in _stop_conditions.get()):
        raise Cancelled


def lend(pool: Executor | None) -> AbstractContextManager[None]:
    """Let `spread` use the threads of ``pool``; ``None`` takes them away."""
    return holding(_pool, pool)


def spread(function: Callable[[T], R], pieces: Iterable[T]) -> list[R]:
    """``function`` of each piece, in order, on the lent threads if there are several pieces."""
    pool, work = _pool.get(), list(pieces)
    if pool is None or len(work) < 2:
        results: Iterator[R] = map(function, work)
    else:
        with lend(None):  # a piece that waited for other pieces could block the pool
            caller = copy_context()
        results = pool.map(lambda piece: caller.copy().run(function, piece), work)
    finished = []
    for result in results:
        checkpoint()
        finished.append(result)
    return finished
