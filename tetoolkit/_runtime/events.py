"""Warnings and the start of compilation, as events that a caller can take over.

A handler applies to the code inside its ``with`` block and to the jobs which that code starts.
Other threads are not affected.
"""

import functools
import inspect
import logging
import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager
from contextvars import ContextVar

from tetoolkit._runtime.context import holding
from tetoolkit._runtime.errors import DataWarning


def _issue_warning(message: str) -> None:
    """Issue a `DataWarning` that points at the user's own line."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith("tetoolkit."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, DataWarning, stacklevel=level)


@functools.cache
def _log_compilation_once() -> None:
    logging.getLogger("tetoolkit").warning(
        "tetoolkit: compiling kernels for this machine. This takes some seconds, once."
    )


_on_warning: ContextVar[Callable[[str], object]] = ContextVar("warning", default=_issue_warning)
_on_compilation: ContextVar[Callable[[], object]] = ContextVar(
    "compilation", default=_log_compilation_once
)


def warn(message: str) -> None:
    """Tell the user something about their data: as a `DataWarning`, or through `on_warning`."""
    _on_warning.get()(message)


def announce_compilation() -> None:
    """Explain the wait for a kernel: once in the log, or each time through `on_compilation`."""
    _on_compilation.get()()


def on_warning(handler: Callable[[str], object]) -> AbstractContextManager[None]:
    """Pass the text of each data warning to ``handler``, in place of issuing it."""
    return holding(_on_warning, handler)


def on_compilation(handler: Callable[[], object]) -> AbstractContextManager[None]:
    """Call ``handler`` whenever a kernel starts to compile, in place of the notice in the log."""
    return holding(_on_compilation, handler)
