"""Finished jobs on disk: one SQLite file, in which each job is one atomic transaction."""

import hashlib
import json
import os
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from tetoolkit._runtime.errors import InputError
from tetoolkit._runtime.version import FORMAT_VERSION, __version__
from tetoolkit.estimators import Estimator
from tetoolkit.evaluation.sweeps.design import Design
from tetoolkit.evaluation.sweeps.jobs import Job, Network, Outcome
from tetoolkit.evaluation.sweeps.sources import Source
from tetoolkit.selectors import Selector

_REMEDY = "Repeat the call that made it, or give this sweep another store."
_SCHEMA = (
    "CREATE TABLE sweep (format_version INTEGER, tetoolkit_version TEXT, settings TEXT)",
    "CREATE TABLE jobs (setting INTEGER, realization INTEGER, about TEXT, arrays BLOB, "
    "PRIMARY KEY (setting, realization))",
)


class Store:
    """The store at ``path``, made if it is absent, and refused if another design made it."""

    def __init__(self, path: str | os.PathLike[str], design: Design) -> None:
        self.path = Path(path).expanduser()
        if self.path.is_dir():
            self.path /= "sweep.sqlite"
        self.path.parent.mkdir(parents=True, exist_ok=True)
        try:
            self._db = sqlite3.connect(self.path, 1, isolation_level=None, check_same_thread=False)
        except sqlite3.Error as error:
            raise InputError(f"Cannot open the store {self.path}: {error}.") from None
        try:
            self._claim(_describe(design))
        except BaseException as error:
            self.close()
            if not isinstance(error, sqlite3.Error):
                raise
            raise InputError(
                f"Another sweep is using the store {self.path}. Wait for it, or stop it."
                if error.sqlite_errorname == "SQLITE_BUSY"
                else f"Cannot use {self.path} as a sweep's store ({error}). Choose a new path."
            ) from None

    def _claim(self, settings: dict[str, Any]) -> None:
        run = self._db.execute
        run("PRAGMA locking_mode = EXCLUSIVE")  # until it is closed, or its process dies
        run("BEGIN EXCLUSIVE")
        if not run("SELECT name FROM sqlite_master").fetchall():
            for statement in _SCHEMA:
                run(statement)
            about = FORMAT_VERSION, __version__, json.dumps(settings)
            run("INSERT INTO sweep VALUES (?, ?, ?)", about)
        version, text = run("SELECT format_version, settings FROM sweep").fetchone()
        if version > FORMAT_VERSION:
            raise InputError(f"A later tetoolkit made the store {self.path}. Upgrade to resume it.")
        stored = json.loads(text)
        for name in stored | settings:
            if stored.get(name) != settings.get(name):
                self.refuse(f"{name} was {stored.get(name)} and is now {settings.get(name)}")
        run("COMMIT")
        run("PRAGMA journal_mode = WAL")
        run("PRAGMA synchronous = NORMAL")  # a commit then costs microseconds

    def refuse(self, difference: str) -> None:
        """Raise the error for a store that belongs to another sweep."""
        raise InputError(
            f"The store {self.path} was made with other settings: {difference}. {_REMEDY}"
        )

    def add(self, job: Job, outcome: Outcome) -> None:
        """Keep an outcome. One with an error is not kept, and so is tried again."""
        networks = [each for each in outcome.networks if isinstance(each, Network)]
        if outcome.truth is None or len(networks) < len(outcome.networks):
            return
        arrays = [outcome.truth, *(array for network in networks for array in network)]
        layout = [(array.dtype.str, array.shape) for array in arrays]
        about = {"channels": outcome.channels, "checksum": outcome.checksum, "layout": layout}
        row = *job, json.dumps(about, default=str), b"".join(array.tobytes() for array in arrays)
        try:
            self._db.execute("INSERT INTO jobs VALUES (?, ?, ?, ?)", row)
        except sqlite3.OperationalError as error:
            raise OSError(f"Cannot write to the store {self.path}: {error}.") from None

    def __iter__(self) -> Iterator[tuple[Job, Outcome]]:
        size = len(Network._fields)
        for setting, realization, text, buffer in self._db.execute("SELECT * FROM jobs"):
            about, arrays, offset = json.loads(text), [], 0
            for dtype, shape in about["layout"]:
                arrays.append(np.ndarray(shape, dtype, buffer, offset))
                offset += arrays[-1].nbytes
            networks = (Network(*arrays[i : i + size]) for i in range(1, len(arrays), size))
            outcome = Outcome(list(networks), arrays[0], about["channels"], about["checksum"])
            yield Job(setting, realization), outcome

    def close(self) -> None:
        """Release the file."""
        self._db.close()


def _describe(design: Design) -> dict[str, Any]:
    """Everything that decides the outcomes and their places, as JSON would give it back."""
    axes = {axis.name: [_plain(value) for value in axis.values] for axis in design.axes}
    order = [axis.name for axis in design.axes if len(axis.values) > 1]
    counts = {"n_realizations": design.n_realizations, "seed": design.seed}
    return axes | counts | {"the order of the swept arguments": order}


def _plain(value: Any) -> Any:
    if value is None or isinstance(value, int | float | str):
        return value
    if isinstance(value, Selector | Estimator):
        return repr(value)
    if isinstance(value, list | tuple) or hasattr(value, "__array__"):
        return hashlib.sha256(repr(np.asarray(value, object).tolist()).encode()).hexdigest()[:16]
    # What else a user's system is given shows in the checksum of its data.
    return str(value) if isinstance(value, Source) else type(value).__name__
