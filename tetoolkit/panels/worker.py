"""The thread that computes a panel's frames. It never touches a widget."""

import threading
from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from tetoolkit._runtime.context import Cancelled, checkpoint, stop_when
from tetoolkit._runtime.events import on_compilation, on_warning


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
    clicked: tuple[int, int] | None = None  # the cell last chosen while this run was on show
    aside: "Run | None" = None  # a further question about the result, for a second worker
    cancelled: bool = False
    ended: threading.Event = field(default_factory=threading.Event)

    @property
    def result(self) -> Any:
        """The result of the newest frame, if there is one. The run's error is raised."""
        if self.error is not None:
            raise self.error
        return self.frame and self.frame.result

    def cancel(self) -> None:
        """End now for whoever waits; the computation stops at its next checkpoint."""
        self.cancelled = True
        self.ended.set()
        if self.aside is not None:
            self.aside.cancel()


class Worker:
    """Advances the newest run, on one thread that ends when there is nothing to do."""

    def __init__(self, on_news: Callable[[], None]) -> None:
        self._on_news = on_news
        self._lock = threading.Lock()
        self._newest: Run | None = None
        self._at_work: Run  # may be an older one, which has yet to stop
        self._is_working = False
        self._may_work = threading.Event()
        self._may_work.set()
        #: From the start of a kernel's compilation until the next result.
        self.is_compiling = False

    def submit(self, run: Run) -> None:
        """Cancel the run before, and start this one as soon as that has stopped."""
        with self._lock:
            if self._newest is not None:
                self._newest.cancel()
            self._newest = run
            if not self._is_working:
                self._is_working = True
                threading.Thread(target=self._work, name="tetoolkit-panel", daemon=True).start()

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Hold the computation at its next checkpoint, so that painting has the core to itself."""
        self._may_work.clear()
        try:
            yield
        finally:
            self._may_work.set()

    def post(self, frame: Frame) -> None:
        """Show a frame of the run at work. A callback, which cannot yield one, may call this."""
        checkpoint()
        self.is_compiling &= frame.result is None and frame.progress < 1
        self._at_work.frame = frame
        self._on_news()

    def _announce_compilation(self) -> None:
        self.is_compiling = True
        self._on_news()

    def _work(self) -> None:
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
        self._at_work = run
        try:
            with (
                on_warning(run.notes.append),
                on_compilation(self._announce_compilation),
                stop_when(lambda: self._may_work.wait() and run.cancelled),
                closing(run.frames),
                suppress(Cancelled),
            ):
                for frame in run.frames:
                    self.post(frame)
        except Exception as error:
            run.error = error


def muted() -> AbstractContextManager[None]:
    """Drop the data warnings of a ``with`` block."""
    return on_warning(lambda _message: None)
