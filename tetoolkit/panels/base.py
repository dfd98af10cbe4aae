"""The live-update mechanism that every panel shares.

A change of a control starts a new run. The worker leaves that run's newest frame in a mailbox,
and the kernel's event loop paints it. Frames of older runs are never looked at.
"""

import asyncio
import contextvars
import threading
import time
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from html import escape
from pathlib import Path
from typing import Any, ClassVar, Self

import ipywidgets as widgets
import xarray as xr

from tetoolkit._runtime.errors import lookup
from tetoolkit.network.graphs import PAIR
from tetoolkit.panels import controls, layout, text
from tetoolkit.panels.canvas import Canvas, Cell
from tetoolkit.panels.figure import Figure
from tetoolkit.panels.worker import Frame, Frames, Run, Worker
from tetoolkit.plot import load_extension

_STYLE = f"<style>{Path(__file__).with_name('style.css').read_text('utf-8')}</style>"
_COMPILING = "Compiling, this once…"
_MOST_UNSEEN = 2  # patches on their way to the browser
_LONGEST_WAIT, _RETRY = 5.0, 0.01  # seconds; a browser that was closed never answers
_VIEW_WAITS = (2, 4, 8, 16)  # seconds left to a reloaded page before each new try


class Panel(widgets.VBox):
    """Controls, and plots that follow them. Put it last in a notebook cell to see it.

    Attributes
    ----------
    controls : dict
        The widgets, by the names that `set` takes.

    Examples
    --------
    >>> import tetoolkit as te
    >>> panel = te.panels.flow().set(n_symbols=4, prior=0.1)
    >>> panel.result.dims
    ('source', 'target', 'time')
    >>> "n_symbols=4, prior=0.1" in panel.call
    True
    >>> panel.close()
    """

    #: Seconds between frames, left to the computation and the browser.
    _rest: ClassVar[float] = 0.05
    #: The label of each file that the result can be downloaded as, by the file's name.
    _files: ClassVar[dict[str, str]] = {}

    def __init__(
        self,
        title: str,
        lead: str,
        *,
        inputs: Mapping[str, widgets.ValueWidget],
        options: Mapping[str, widgets.ValueWidget] | None = None,
        side: Sequence[widgets.Widget] | None = None,
        main: Sequence[widgets.Widget],
        actions: Sequence[widgets.Widget] = (),
        can_stop: bool = False,
    ) -> None:
        """``inputs`` are the arguments of `_compute`; ``options`` only change what is drawn.

        ``side`` holds the widgets beside the plots, which by default are the inputs.
        """
        load_extension()
        self._title, self._inputs = title, dict(inputs)
        self.controls = {**inputs, **(options or {})}
        self._status, self._messages, self._code = (widgets.HTML() for _ in range(3))
        self._about, self._downloads = (widgets.HTML() for _ in range(2))
        self._main = layout.box("te-main", *main, self._about.add_class("te-about"))
        self._is_adjusting = self._is_stopped = self._is_waiting = False
        self._stop_button = widgets.Button(description="Stop")
        self._stop_button.on_click(lambda _: self.resume() if self._is_stopped else self.stop())
        actions = [*[self._stop_button, self._downloads] * can_stop, *actions]
        body = layout.box(
            "te-body",
            layout.box("te-side", *(side or inputs.values())),
            layout.box(
                "te-stage",
                layout.box("te-actions", self._status, *actions),
                self._main,
                self._messages.add_class("te-messages"),
            ),
        )
        super().__init__(
            [widgets.HTML(_STYLE + text.heading(title, lead)), body, self._code], _view_count=0
        )
        self.add_class("te-panel")
        for widget in layout.descendants(body):
            widget.tooltip = widget.tooltip or ""  # None would show as the word "null"

        self._drawn: Frame | None = None
        self._picked: Cell | None = None
        self._must_redraw = self._is_paint_due = self._is_parked = self._was_shown = False
        self._painted_at = 0.0
        self._lock = threading.RLock()  # JupyterLab calls observers from a thread of its own
        self._context = contextvars.copy_context()  # holds ipykernel's parent message
        try:
            self._loop: asyncio.AbstractEventLoop | None = asyncio.get_running_loop()
        except RuntimeError:
            self._loop = None  # a script: `wait` paints
        self._worker, self._side_worker = Worker(self._request_paint), Worker(self._redraw)
        for name, control in self.controls.items():
            control.observe(lambda _change, name=name: self._moved(name), "value")
        self.observe(self._views_changed, "_view_count")
        self._refit()

    def __repr__(self) -> str:
        """What stands in the panel's place where there is no kernel, as in an exported notebook."""
        return f"[{self._title or 'A panel'}: live in Jupyter. Run this cell there to see it.]"

    def _compute(self, *args: Any, **settings: Any) -> Frames:
        """Ever better frames for the values of the inputs. Runs on the worker's thread."""
        raise NotImplementedError

    def _write_call(self, *args: Any, **settings: Any) -> str:
        """The source of `call` for the values of the inputs."""
        raise NotImplementedError

    def _fit_controls(self) -> None:
        """Make the controls offer what works with the others' values. Runs before each run."""

    def _draw(self, frame: Frame, settings: dict[str, Any]) -> None:
        """Show a frame. Runs on the event loop."""
        raise NotImplementedError

    @property
    def result(self) -> Any:
        """The result for the controls as they stand, as xarray. Waits until it is complete."""
        return self.wait()._run.result

    @property
    def call(self) -> str:
        """Python source that assigns `result` to the name ``result``, without the panel."""
        return self._run.call

    def set(self, **values: Any) -> Self:
        """Move controls from code.

        Parameters
        ----------
        **values
            A value for each of some `controls`. One beyond a real-valued slider's ends widens it.

        Returns
        -------
        Panel
            This panel, which computes in the background.

        Examples
        --------
        >>> import tetoolkit as te
        >>> te.panels.flow().set(coupling=0.5).controls["coupling"].value
        0.5
        """
        for name, value in values.items():
            controls.assign(name, lookup("control", name, self.controls), value)
        return self

    def wait(self) -> Self:
        """Let the computation finish, and draw its last frame."""
        while not self._run.ended.wait(1.0) or self._is_parked:
            if self._is_parked:
                self._restart()
            elif self._loop is not None:  # this call blocks the loop, which would otherwise paint
                self._paint()
        self._paint()
        while self._is_waiting and self._run.aside is not None and self.comm is not None:
            self._run.aside.ended.wait()
            self._must_redraw = True
            self._paint()
        return self

    def stop(self) -> Self:
        """Stop computing, and keep what is finished."""
        if self._is_waiting or not self._run.ended.is_set():
            self._is_stopped = True
            self._run.cancel()
            self._redraw()
        return self

    def resume(self) -> Self:
        """Compute again after `stop`. A sweep goes on from where it was."""
        if self._is_stopped:
            self._restart()
        return self

    def close(self) -> None:
        """Stop computing, and remove the panel from the page."""
        if hasattr(self, "_run"):
            self._run.cancel()
            with self._lock:
                for child in self.children:
                    layout.close_all(child)
        super().close()

    def _when_ready(self, question: Hashable, answer: Callable[[], Any]) -> Any:
        """For `_draw`: None until a second thread has the answer, and then it is called again."""
        if (run := self._run.aside) is None or run.settings["question"] != question:
            frames = (Frame(each(), "") for each in [answer])
            self._run.aside = run = Run({"question": question}, "", frames)
            self._side_worker.submit(run)
        self._is_waiting = not run.ended.is_set()
        return run.result

    def _moved(self, name: str) -> None:
        with self._lock:
            if self._is_adjusting:
                return
            self._about.value = ""
            if name not in self._inputs:
                self._redraw()
            elif controls.read(self._inputs[name]) != self._run.settings[name]:
                self._refit()

    def _refit(self) -> None:
        """Fit the controls to each other, and start a run."""
        with self._adjusting():
            pass

    @contextmanager
    def _adjusting(self) -> Iterator[None]:
        """Change several controls, and start one run afterwards."""
        with self._lock:
            self._is_adjusting = True
            try:
                yield
                self._fit_controls()
            finally:
                self._is_adjusting = False
            self._restart()

    def _pick(self, cell: Cell) -> None:
        self._picked = self._run.clicked = cell
        self._redraw()

    def _views_changed(self, views: Any) -> None:
        """Pause the work while the panel is not on the page, as when its cell is run again."""
        if not views.new and not self._run.ended.is_set():
            self._is_parked = True
            self._run.cancel()
        elif views.new and self._is_parked:
            self._restart()
        if views.new > views.old and self._loop is not None:
            if self._was_shown:
                for figure in layout.descendants(self, Figure):
                    figure.is_drawn = False
                self._loop.call_soon_threadsafe(self._mend_views, 0, context=self._context.copy())
            self._was_shown = True

    def _mend_views(self, attempt: int) -> None:
        """A reloaded page may make its views before it has loaded Bokeh, and they then fail."""
        with self._lock:
            canvases = list(layout.descendants(self, Canvas)) if self.comm is not None else []
            is_waiting = not attempt or sum(canvas.retry() for canvas in canvases)
        if is_waiting and attempt < len(_VIEW_WAITS):
            loop = asyncio.get_running_loop()
            loop.call_later(_VIEW_WAITS[attempt], self._mend_views, attempt + 1)

    def _restart(self) -> None:
        with self._lock:
            self._is_parked = self._is_stopped = self._is_waiting = False
            settings = {name: controls.read(control) for name, control in self._inputs.items()}
            self._run = Run(settings, self._write_call(**settings), self._compute(**settings))
            self._worker.submit(self._run)
            self._downloads.value = self._about.value = ""
            self._painted_at = min(self._painted_at, time.monotonic() - self._rest)
            for widget in layout.descendants(self._main, Canvas | text.Readout):
                widget.add_class("te-stale")
            self._show_state(self._run, None, has_ended=False)

    def _redraw(self) -> None:
        self._must_redraw = True
        self._request_paint()

    def _request_paint(self) -> None:
        if self._loop is not None and not self._is_paint_due:
            self._is_paint_due = True
            self._loop.call_soon_threadsafe(self._paint_when_rested, context=self._context.copy())

    def _paint_when_rested(self) -> None:
        """While the browser is behind, frames are skipped: in a queue they would go stale."""
        rested = time.monotonic() - self._painted_at
        n_unseen = sum(figure.n_unseen for figure in layout.descendants(self._main, Figure))
        if (left := (_LONGEST_WAIT if n_unseen > _MOST_UNSEEN else self._rest) - rested) > 0:
            asyncio.get_running_loop().call_later(min(left, _RETRY), self._paint_when_rested)
        else:
            self._paint()

    def _paint(self) -> None:
        with self._lock:
            self._is_paint_due = False
            if self.comm is None:
                return
            run = self._run
            has_ended, frame = run.ended.is_set(), run.frame  # in this order: no frame is missed
            if frame is not None and (frame is not self._drawn or self._must_redraw):
                self._drawn, self._must_redraw, self._is_waiting = frame, False, False
                try:
                    with self._worker.paused():
                        self._draw(frame, run.settings)
                except Exception as error:  # the event loop would swallow it
                    run.error = error
                    run.cancel()
                self._painted_at = time.monotonic()
            self._show_state(run, frame, has_ended=has_ended and not self._is_waiting)

    def _show_state(self, run: Run, frame: Frame | None, *, has_ended: bool) -> None:
        failed = run.error is not None
        # The old messages stay until there is something new to show, so the page does not jump.
        if frame is not None or failed or self._main.layout.display:
            self._messages.value = text.messages(run.error, run.notes)
        layout.reveal(self._main, not failed)
        state = "failed" if failed else "done" if has_ended else "working"
        words, progress = (frame.status, frame.progress) if frame and not failed else ("", 0.0)
        if state == "working":
            words = _COMPILING if self._worker.is_compiling else words or "Computing…"
        elif self._is_stopped:
            state, words = "stopped", f"Stopped at {words}" if progress else "Stopped"
        if frame is not None and state in ("done", "stopped") and not self._about.value:
            self._about.value = text.caption(escape(self._title), escape(self._settings(frame)))
            files = self._files.items() if frame.result is not None else ()
            self._downloads.value = " ".join(text.download(frame.result, *each) for each in files)
        self._stop_button.description = "Resume" if self._is_stopped else "Stop"
        self._stop_button.disabled = state in ("failed", "done")
        self._status.value = text.status(words, progress, state)
        self._code.value = text.code(run.call)

    def _settings(self, frame: Frame) -> str:
        """The caption of a saved figure: the controls' values, and the true links if known."""
        shown = [each for each in self.controls.values() if each.layout.display != "none"]
        parts = [*filter(None, map(controls.in_words, shown)), frame.status]
        result = frame.result
        result = next(iter(result.children.values())) if isinstance(result, xr.DataTree) else result
        if "truth" in getattr(result, "data_vars", ()):
            truth = result["truth"].any([dim for dim in result["truth"].dims if dim not in PAIR])
            pairs = truth.transpose(*PAIR).to_series()
            links = [
                f"{source} → {target}" for source, target in pairs.index[pairs] if source != target
            ]
            parts.append(f"True links: {', '.join(links) or 'none'}")
        return ". ".join(filter(None, parts)) + "."
