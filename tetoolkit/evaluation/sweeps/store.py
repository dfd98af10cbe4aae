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
from tetoolkit._runtime.events import warn
from tetoolkit._runtime.version import FORMAT_VERSION, __version__
from tetoolkit.estimators import Estimator
from tetoolkit.evaluation.sweeps import first_release
from tetoolkit.evaluation.sweeps.design import Design
from tetoolkit.evaluation.sweeps.jobs import Job, Network, Outcome, Runner, every_job
from tetoolkit.evaluation.sweeps.sources import Source
from tetoolkit.selectors import Selector

_REMEDY = "Repeat the call that made it, or give this sweep another store."
# Raise this when a method's seeded results change, so that no store mixes the old and the new.
_REVISION = 2
_SWEEP_COLUMNS = "format_version INTEGER, tetoolkit_version TEXT, settings TEXT"
_JOB_COLUMNS = (
    "setting INTEGER, realization INTEGER, about TEXT, arrays BLOB, "
    "PRIMARY KEY (setting, realization)"
)


class Store:
    """The store at ``path``, made if it is absent, and refused if another design made it.

    The table ``sweep`` has a row for each revision of the methods that has computed here, and
    each row has a table of jobs.
    """

    design: Design  # what the chosen row was computed with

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
            self._lock_and_match(design)
        except BaseException as error:
            self.close()
            if not isinstance(error, sqlite3.Error):
                raise
            raise InputError(
                f"Another sweep is using the store {self.path}. Wait for it, or stop it."
                if error.sqlite_errorname == "SQLITE_BUSY"
                else f"Cannot use {self.path} as a sweep's store ({error}). Choose a new path."
            ) from None

    def _lock_and_match(self, design: Design) -> None:
        run = self._db.execute
        run("PRAGMA locking_mode = EXCLUSIVE")  # until it is closed, or its process dies
        run("BEGIN EXCLUSIVE")
        if not run("SELECT name FROM sqlite_master").fetchall():
            run(f"CREATE TABLE sweep ({_SWEEP_COLUMNS})")
        rows = run("SELECT rowid, format_version, settings FROM sweep").fetchall()
        if not any(self._adopt(design, *row) for row in rows):
            self._begin(design, len(rows) + 1)
        run("COMMIT")
        run("PRAGMA journal_mode = WAL")
        run("PRAGMA synchronous = NORMAL")  # a commit then costs microseconds

    def _begin(self, design: Design, row: int) -> None:
        if row > 1:
            warn(
                f"The store {self.path} was begun by an earlier tetoolkit, and the results of "
                f"{' and '.join(first_release.changed_methods(self.design))} have changed since. "
                "So that old and new are not mixed, every realization is computed again. The old "
                "ones stay in the store, and an n_realizations that they cover opens them."
            )
        self.design, self._table = design, _table_of(row)
        settings = json.dumps(_describe(design) | {"revision": _REVISION})
        self._db.execute(f"CREATE TABLE {self._table} ({_JOB_COLUMNS})")
        about = FORMAT_VERSION, __version__, settings
        self._db.execute("INSERT INTO sweep VALUES (?, ?, ?)", about)

    def _adopt(self, design: Design, row: int, format_version: int, text: str) -> bool:
        """Whether the jobs of this row can serve ``design``. Other settings are refused."""
        stored = json.loads(text)
        revision = stored.pop("revision", 1)
        if format_version > FORMAT_VERSION or revision > _REVISION:
            raise InputError(f"A later tetoolkit made the store {self.path}. Upgrade to resume it.")
        self.design, self._table = design, _table_of(row)
        if revision == _REVISION:
            self._require_same(stored, _describe(design))
            return True
        former = first_release.former_defaults(design, stored)
        self.design = design.with_arguments(former)
        self._require_same(stored, first_release.without_later_options(_describe(self.design)))
        changed = first_release.changed_methods(self.design)
        if changed and not self._is_finished():
            return False
        if kept := [f"{k}={v!r}" for k, v in former.items()] + [
            f"its version of {c}" for c in changed
        ]:
            warn(
                f"An earlier tetoolkit made the store {self.path}, so this result has that "
                f"release's settings: {', '.join(kept)}. For today's, give the sweep a new store."
            )
        return True

    def _require_same(self, stored: dict[str, Any], settings: dict[str, Any]) -> None:
        for name in stored | settings:
            if name != "n_realizations" and stored.get(name) != settings.get(name):
                self.refuse(f"{name} was {stored.get(name)} and is now {settings.get(name)}")

    def _is_finished(self) -> bool:
        """Whether the only jobs that it lacks are those that fail."""
        done = set(self._db.execute(f"SELECT setting, realization FROM {self._table}"))
        runner = Runner.of(self.design)
        return not any(runner(job).is_complete for job in every_job(self.design) if job not in done)

    def refuse(self, difference: str) -> None:
        """Raise the error for a store that belongs to another sweep."""
        raise InputError(
            f"The store {self.path} was made with other settings: {difference}. {_REMEDY}"
        )

    def add(self, job: Job, outcome: Outcome) -> None:
        """Keep an outcome. One with an error is not kept, and so is tried again."""
        if outcome.truth is None or not outcome.is_complete:
            return
        networks = [each for each in outcome.networks if isinstance(each, Network)]
        arrays = [outcome.truth, *(array for network in networks for array in network)]
        layout = [(array.dtype.str, array.shape) for array in arrays]
        about = {"channels": outcome.channels, "checksum": outcome.checksum, "layout": layout}
        row = *job, json.dumps(about, default=str), b"".join(array.tobytes() for array in arrays)
        try:
            self._db.execute(f"INSERT INTO {self._table} VALUES (?, ?, ?, ?)", row)
        except sqlite3.OperationalError as error:
            raise OSError(f"Cannot write to the store {self.path}: {error}.") from None

    def __iter__(self) -> Iterator[tuple[Job, Outcome]]:
        size = len(Network._fields)
        wanted = f"SELECT * FROM {self._table} WHERE realization < {self.design.n_realizations}"
        for setting, realization, text, buffer in self._db.execute(wanted):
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


def _table_of(row: int) -> str:
    return "jobs" if row == 1 else f"jobs_{row}"


def _describe(design: Design) -> dict[str, Any]:
    """Everything that decides the outcomes and their places, as JSON would give it back."""
    axes = {axis.name: [_plain(value) for value in axis.values] for axis in design.axes}
    order = [axis.name for axis in design.axes if len(axis.values) > 1]
    return axes | {"seed": design.seed, "the order of the swept arguments": order}


def _plain(value: Any) -> Any:
    if value is None or isinstance(value, int | float | str):
        return value
    if isinstance(value, Selector | Estimator):
        return repr(value)
    if isinstance(value, list | tuple) or hasattr(value, "__array__"):
        return hashlib.sha256(repr(np.asarray(value, object).tolist()).encode()).hexdigest()[:16]
    # What else a user's system is given shows in the checksum of its data.
    return str(value) if isinstance(value, Source) else type(value).__name__
