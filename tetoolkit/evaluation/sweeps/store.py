"""Finished jobs on disk: one SQLite file, in which each job is one atomic transaction."""

import hashlib
import json
import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from tetoolkit._runtime.errors import InputError, as_path
from tetoolkit._runtime.events import warn
from tetoolkit._runtime.version import FORMAT_VERSION, __version__
from tetoolkit.estimators import Estimator
from tetoolkit.evaluation.sweeps.design import Design, Method
from tetoolkit.evaluation.sweeps.jobs import Job, Network, Outcome, every_job, run_job
from tetoolkit.evaluation.sweeps.sources import Source
from tetoolkit.selectors import Selector

#: The version of the methods, which a store records. When a method's seeded results change, raise
#: it and enter it for that selector, estimator or ``max_lag``, so that no store mixes old and new.
_REVISION = 3
_CHANGED_IN = {"calibrated": 3, "auto": 3}
_SWEEP_COLUMNS = "format_version INTEGER, tetoolkit_version TEXT, settings TEXT"
_JOB_COLUMNS = (
    "setting INTEGER, realization INTEGER, about TEXT, arrays BLOB, "
    "PRIMARY KEY (setting, realization)"
)


@contextmanager
def open_store(path: str | os.PathLike[str], design: Design) -> Iterator["Store"]:
    """The store at ``path``, made if it is absent, and refused if another design made it."""
    if (path := as_path(path)).is_dir():
        path /= "sweep.sqlite"
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(path, 1, isolation_level=None, check_same_thread=False)) as db:
            yield Store(db, path, design)
    except sqlite3.Error as error:
        raise InputError(
            f"Another sweep is using the store {path}. Wait for it, or stop it."
            if error.sqlite_errorname == "SQLITE_BUSY"
            else f"Cannot use {path} as a sweep's store ({error}). Choose a new path."
        ) from None


class Store:
    """The table ``sweep`` has a row for each revision of the methods, each with a table of jobs."""

    design: Design  # what the chosen row was computed with

    def __init__(self, db: sqlite3.Connection, path: Path, design: Design) -> None:
        self._db, self.path, run = db, path, db.execute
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
                f"The store {self.path} was begun by an earlier tetoolkit, whose methods gave "
                "other results. So that old and new are not mixed, every realization is computed "
                "again. The old ones stay, and an n_realizations that they cover opens them."
            )
        self.design, self._table = design, _table_of(row)
        settings = json.dumps(_describe(design) | {"revision": _REVISION})
        self._db.execute(f"CREATE TABLE {self._table} ({_JOB_COLUMNS})")
        about = FORMAT_VERSION, __version__, settings
        self._db.execute("INSERT INTO sweep VALUES (?, ?, ?)", about)

    def _adopt(self, design: Design, row: int, format_version: int, text: str) -> bool:
        """Whether the jobs of this row can serve ``design``. Other settings are refused."""
        stored = json.loads(text)
        if format_version > FORMAT_VERSION or stored.get("revision", 1) > _REVISION:
            raise InputError(f"A later tetoolkit made the store {self.path}. Upgrade to resume it.")
        if "revision" not in stored:
            stored = _migrated(stored)
        revision, asked = stored.pop("revision"), _describe(design)
        former = {
            name: stored[name][0]
            for name, default in stored.pop("left_at_default", {}).items()
            if asked.get(name, default) == default
        }
        self.design, self._table = design.with_arguments(former), _table_of(row)
        settings = _describe(self.design)
        for name in stored | settings:
            if not _are_same(stored.get(name), settings.get(name), revision < _REVISION):
                self.refuse(f"{name} was {stored.get(name)} and is now {settings.get(name)}")
        is_outdated = [_changed_in(method) > revision for method in self.design.methods]
        if any(is_outdated) and not self._is_finished(is_outdated):
            return False
        kept = [f"{name}={value!r}" for name, value in former.items()]
        if kept := kept + ["its version of the methods"] * any(is_outdated):
            warn(
                f"An earlier tetoolkit made the store {self.path}, so this result has that "
                f"release's settings: {', '.join(kept)}. For today's, give the sweep a new store."
            )
        return True

    def _is_finished(self, is_outdated: list[bool]) -> bool:
        """Whether no job is missing, other than those in which the changed methods fail anyway."""
        done = set(self._db.execute(f"SELECT setting, realization FROM {self._table}"))
        missing = (run_job(self.design, job) for job in every_job(self.design) if job not in done)
        new = (each for outcome in missing for each in compress(outcome.networks, is_outdated))
        return not any(isinstance(each, Network) for each in new)

    def refuse(self, difference: str) -> None:
        """Raise the error for a store that belongs to another sweep."""
        raise InputError(
            f"The store {self.path} was made with other settings: {difference}. Repeat the call "
            "that made it, or give this sweep another store."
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
            self._db.execute(f"INSERT INTO {self._table} VALUES (?, ?, ?, ?)", row)
        except sqlite3.OperationalError as error:
            raise OSError(f"Cannot write to the store {self.path}: {error}.") from None

    def __iter__(self) -> Iterator[tuple[Job, Outcome]]:
        size = len(Network._fields)
        wanted = f"SELECT * FROM {self._table} WHERE realization < {len(self.design.seeds)}"
        for setting, realization, text, buffer in self._db.execute(wanted):
            about, arrays, offset = json.loads(text), [], 0
            for dtype, shape in about["layout"]:
                arrays.append(np.ndarray(shape, dtype, buffer, offset))
                offset += arrays[-1].nbytes
            networks = (Network(*arrays[i : i + size]) for i in range(1, len(arrays), size))
            outcome = Outcome(list(networks), arrays[0], about["channels"], about["checksum"])
            yield Job(setting, realization), outcome


def _table_of(row: int) -> str:
    return "jobs" if row == 1 else f"jobs_{row}"


def _changed_in(method: Method) -> int:
    """The revision since which ``method`` gives today's results."""
    parts = method.selector.name, method.estimator.name, str(method.max_lag)
    return max(_CHANGED_IN.get(part, 1) for part in parts)


def _migrated(stored: dict[str, Any]) -> dict[str, Any]:
    """The settings of revision 1 in today's terms.

    ``left_at_default`` lists the arguments whose default has changed, with today's. A call that
    leaves them so means the stored value.
    """
    stored.pop("n_realizations", None)
    former: dict[str, Any] = {"controls": [False], "revision": 1}
    defaults: dict[str, Any] = {"controls": [True]}
    if any(each.startswith("Knn(") for each in stored["estimator"]):
        former["margins"], defaults["margins"] = ["raw"], ["normal"]
    if stored["max_lag"] == [5]:
        defaults["max_lag"] = ["auto"]
    return stored | former | {"left_at_default": defaults}


def _are_same(stored: Any, asked: Any, is_earlier: bool) -> bool:
    """Whether two values agree. Across revisions, methods need only agree in shared options."""
    if not is_earlier or np.shape(stored) != np.shape(asked) or stored == asked:
        return bool(stored == asked)
    if isinstance(stored, list):
        return all(_are_same(*each, is_earlier) for each in zip(stored, asked, strict=True))
    old, new = (dict(re.findall(r"(\w+)=([^,)]*)", str(each))) for each in (stored, asked))
    is_same_kind = str(stored).partition("(")[:2] == str(asked).partition("(")[:2]
    return is_same_kind and all(old[option] == new[option] for option in old.keys() & new.keys())


def _describe(design: Design) -> dict[str, Any]:
    """Everything that decides the outcomes and their places, as JSON would give it back."""
    axes = {name: [_plain(value) for value in axis.values] for name, axis in design.axes.items()}
    order = [name for name, values in axes.items() if len(values) > 1]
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
