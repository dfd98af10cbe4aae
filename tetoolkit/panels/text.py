"""The HTML in a panel. Users' text is escaped here or by the caller, never trusted."""

import base64
import tempfile
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from html import escape
from pathlib import Path

import ipywidgets as widgets
import numpy as np
import xarray as xr

from tetoolkit._runtime.errors import InputError
from tetoolkit.data.messages import for_readers
from tetoolkit.io import save

_SAVE = "".join(
    f'<button data-te-save="{kind}" title="Save when finished">{kind.upper()}</button>'
    for kind in ("png", "svg")
)
_ZOOM_HINT = "Drag across a curve to zoom in, and double-click to zoom out."


class Readout(widgets.HTML):
    """HTML that belongs to a result, and fades with the plots when a control moves."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.add_class("te-readout").add_class(f"te-{name}")
        self._content: Hashable = None

    def show(self, html: str | None) -> None:
        """Replace the content. None fades it until the next is ready."""
        if html is not None:
            self.value = html
        (self.add_class if html is None else self.remove_class)("te-stale")

    def show_once(self, content: Hashable, write: Callable[[], str]) -> None:
        """`show` the HTML from ``write``, unless this ``content`` is on show already."""
        self.show(self.value if content == self._content else write())
        self._content = content


def heading(title: str, lead: str) -> str:
    """A panel's title, a sentence on what to try, and the buttons for saving (see figure.js)."""
    return (
        f'<div class="te-head"><div class="te-title">{escape(title)}</div>'
        f'<div class="te-lead">{escape(lead)}</div><div class="te-save">Save {_SAVE}</div></div>'
    )


def hint(words: str) -> str:
    """What to do with the pointer, which a saved figure leaves out."""
    return f'<span class="te-hint">{words}</span>'


def explained(word: str, meaning: str) -> str:
    """A word that shows its meaning under the pointer."""
    return f'<abbr title="{meaning}">{word}</abbr>'


def caption(title: str, note: str = "") -> str:
    """The line above a plot."""
    return f'<div class="te-caption"><b>{title}</b> {note}</div>'


def status(message: str, progress: float, state: str) -> str:
    """A thin progress bar with a few words."""
    bar = f'<span class="te-bar"><span style="width:{progress:.0%}"></span></span>'
    return f'<div class="te-status" data-state="{state}">{bar}{escape(message)}</div>'


def messages(error: Exception | None, notes: Iterable[str]) -> str:
    """An error and data warnings, each once, in plain words."""
    boxes = [("te-note", note) for note in dict.fromkeys(notes)]
    if isinstance(error, InputError | OSError):
        boxes.append(("te-error", str(error)))
    elif error is not None:
        cause = f"{type(error).__name__}: {error}"
        boxes.append(("te-error", f"The panel failed ({cause}). Its .result has the traceback."))
    return "".join(f'<div class="{kind}">{escape(words)}</div>' for kind, words in boxes)


def refusal(error: object) -> str:
    """Why one method has no result, without the advice that only a programmer can follow."""
    return f'<div class="te-note">{escape(for_readers(error))}</div>'


def code(source: str) -> str:
    """The call that reproduces a result."""
    call = f'<div class="te-code"><span>In Python</span><pre>{escape(source)}</pre></div>'
    return call + hint(_ZOOM_HINT)


def swatch(name: object, color: str) -> str:
    """A method's name beside its colour."""
    return f'<i class="te-dot" style="background:{color}"></i>{escape(str(name))}'


def legend(colors: Mapping[str, str]) -> str:
    """Names beside their colours, in a row."""
    return "&ensp;".join(swatch(*each) for each in colors.items())


def number(value: float, form: str) -> str:
    """``value`` in the format ``form``, or a dash where it is undefined."""
    return "–" if np.isnan(value) else format(value, form).replace("-", "−")


def meter(value: float, color: str, label: str | None = None) -> str:
    """A number from 0 to 1 over a bar of that length."""
    if np.isnan(value):
        return '<span class="te-meter">–</span>'
    bar = f'<i style="width:{value:.0%};background:{color}48"></i>'
    return f'<span class="te-meter">{bar}{label or f"{value:.2f}"}</span>'


def lag_strip(rates: np.ndarray, color: str) -> str:
    """The lags from 1 on, each as deeply coloured as it is often selected."""
    lags = "".join(
        f'<span title="lag {lag}: {rate:.0%}" '
        f'style="background:{color}{round(12 + 243 * rate):02x};'
        f'color:{"#fff" if rate > 0.6 else "#667085"}">{lag}</span>'
        for lag, rate in enumerate(np.nan_to_num(rates), 1)
    )
    return f'<span class="te-lags">{lags}</span>'


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A table of entries that are HTML already."""
    head = "".join(f"<th>{cell}</th>" for cell in header)
    body = "".join(f"<tr>{''.join(f'<td>{cell}</td>' for cell in row)}</tr>" for row in rows)
    return f'<table class="te-table"><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>'


def download(result: xr.Dataset, name: str, label: str) -> str:
    """A link that saves ``result`` as `te.save` would, in the format that ``name`` ends in."""
    with tempfile.TemporaryDirectory() as folder:
        save(result, path := Path(folder) / name)
        content = base64.b64encode(path.read_bytes()).decode()
    address = f"data:application/octet-stream;base64,{content}"
    return f'<a class="te-download" download="{escape(name)}" href="{address}">↓ {label}</a>'
