"""The thread that computes a panel's frames. It never touches a widget."""

import logging
import threading
import warnings
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from tetoolkit._runtime.context import Cancelled, checkpoint, stop_when
from tetoolkit._runtime.errors import DataWarning

_notes: ContextVar[list[str] | None] = ContextVar("notes", default=None)
_worker: ContextVar["Worker | None"] = ContextVar("worker", default=None)


@dataclass(frozen=True, eq=False)
class Frame:
    """One state of a result."""

    result: Any  # xarray; None while there are only signals to show
    status: str
    progress: float = 1.0
    data: Any = None  # what the result was computed from


Frames = Generator[Frame, None, None]


@dataclass(eq=False)
class Run:
    """The work for one setting of the controls, and a mailbox that holds its newest frame."""

    settings: dict[str, Any]
    call: str
    frames: Frames
    frame: Frame | None = None
    error: Exception | None = None
    notes: list[str] = field(default_factory=list)  # the text of its data warnings
    cancelled: bool = False
    ended: threading.Event = field(default_factory=threading.Event)

    def cancel(self) -> None:
        """End now for whoever waits; the computation stops at its next checkpoint."""
        self.cancelled = True
        self.ended.set()


class Worker:
    """Advances the newest run, on one thread that ends when there is nothing to do."""

    def __init__(self, on_news: Callable[[], None]) -> None:
        self._on_news = on_news
        self._lock = threading.Lock()
        self._newest: Run | None = None
        self._is_working = False
        #: From the package's notice that it compiles kernels, until the next result.
        self.is_compiling = False
        _divert_data_warnings()
        logging.getLogger("tetoolkit").addFilter(Worker.divert_compile_notice)

    def submit(self, run: Run) -> None:
        """Cancel the run before, and start this one as soon as that has stopped."""
        with self._lock:
            if self._newest is not None:
                self._newest.cancel()
            self._newest = run
            if not self._is_working:
                self._is_working = True
                threading.Thread(target=self._work, name="tetoolkit-panel", daemon=True).start()

    @staticmethod
    def divert_compile_notice(record: logging.LogRecord) -> bool:
        """A log filter. In a cell, the notice would be a red box under the panel, out of view."""
        if (worker := _worker.get()) is None or "compiling" not in record.getMessage():
            return True
        worker.is_compiling = True
        worker._on_news()
        return False

    def _work(self) -> None:
        _worker.set(self)
        while True:
            with self._lock:
                run = self._newest
                if run is None or run.ended.is_set():
                    self._is_working = False
                    return
            self._advance(run)
            run.ended.set()
            self._on_news()

    def _advance(self, run: Run) -> None:
        try:
            with noting(run.notes), stop_when(lambda: run.cancelled), closing(run.frames):
                for frame in run.frames:
                    checkpoint()
                    self.is_compiling &= frame.result is None and frame.progress < 1
                    run.frame = frame
                    self._on_news()
        except Cancelled:
            pass
        except Exception as error:
            run.error = error


@contextmanager
def noting(notes: list[str]) -> Iterator[None]:
    """Add this thread's data warnings to ``notes``. `catch_warnings` is not thread-safe."""
    token = _notes.set(notes)
    try:
        yield
    finally:
        _notes.reset(token)


def _divert_data_warnings() -> None:
    show_elsewhere = warnings.showwarning
    if show_elsewhere.__module__ == __name__:
        return

    def show(message: Warning | str, category: type[Warning], *details: Any, **more: Any) -> None:
        notes = _notes.get()
        if notes is None or not issubclass(category, DataWarning):
            show_elsewhere(message, category, *details, **more)
        elif str(message) not in notes:
            notes.append(str(message))

    warnings.showwarning = show
    warnings.filterwarnings("always", category=DataWarning, append=True)
