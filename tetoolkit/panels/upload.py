"""Where a panel's recording comes from: an argument, a file or an upload."""

import ast
import inspect
import os
import tempfile
from dataclasses import dataclass, field, replace
from html import escape
from pathlib import Path
from typing import Any

import xarray as xr

from tetoolkit._runtime.errors import InputError, unknown_name
from tetoolkit._runtime.events import on_warning
from tetoolkit._runtime.limits import MAX_UPLOAD_BYTES
from tetoolkit.data import as_recording
from tetoolkit.io import load
from tetoolkit.panels import calls, text
from tetoolkit.systems import simulate


@dataclass(frozen=True, eq=False)
class Origin:
    """A recording, with its name and the source of the line that makes ``data``."""

    signal: xr.DataArray
    reading: list[str]  # a summary, then how the input was read
    name: str
    call: str
    notes: list[str] = field(default_factory=list)  # the warnings from reading a file
    path: Path | None = None  # of a file that can be read again with other options

    def description(self) -> str:
        """The name and size of the recording as HTML, which unfolds to how it was read."""
        lines = "".join(f"<div>{escape(line)}</div>" for line in self.reading[1:])
        summary = f"<b>{escape(self.name)}</b> {escape(self.reading[0])}. "
        summary += text.hint("How it was read")
        return f'<details class="te-caption"><summary>{summary}</summary>{lines}</details>'

    @classmethod
    def of(cls, data: Any) -> "Origin":
        """From a recording, from a path, or for ``None`` an example."""
        if data is None:
            call = calls.write("data", "simulate", "'chain'")
            return cls(*_checked(simulate("chain")), "A simulated example", call)
        if isinstance(data, str | os.PathLike):
            return cls.read(Path(data), os.fspath(data), "")
        return cls(*_checked(data), "Your recording", "# data: the recording given to the panel")

    @classmethod
    def uploaded(cls, name: str, content: memoryview, options: str) -> "Origin":
        """From an uploaded file, and options of `load` as they were typed."""
        if len(content) > MAX_UPLOAD_BYTES:
            raise InputError(
                f"{name} is larger than the {MAX_UPLOAD_BYTES >> 20} MB that can be uploaded. "
                "In a notebook, give its path to te.panels.your_data."
            )
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, Path(name).name)).write_bytes(content)
            return replace(cls.read(path, path.name, options), path=None)

    @classmethod
    def read(cls, path: Path, written: str, options: str) -> "Origin":
        """From a file, whose path is ``written`` so in the call."""
        parsed, notes = _load_options(options), list[str]()
        with on_warning(notes.append):
            checked = _checked(load(path, **parsed))
        call = calls.write("data", "load", repr(written), **parsed)
        return cls(*checked, path.name, call, notes, path)


def _checked(data: Any) -> tuple[xr.DataArray, list[str]]:
    recording = as_recording(data)
    return recording.to_xarray(skipped=False), [recording.summary, *recording.reading]


def _load_options(typed: str) -> dict[str, Any]:
    """``name=value, ...`` with literal values. Nothing in it is run."""
    try:
        call = ast.parse(f"load({typed})", mode="eval").body
        if not isinstance(call, ast.Call) or call.args:
            raise ValueError(typed)
        options = {str(each.arg): ast.literal_eval(each.value) for each in call.keywords}
    except (SyntaxError, ValueError):
        raise InputError(
            'Write the file options as in Python, such as: variable="eeg", sampling_rate=400'
        ) from None
    _path, *known = inspect.signature(load).parameters
    for name in options.keys() - known:
        raise unknown_name("file option", name, known)
    return options
