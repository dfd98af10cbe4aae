"""What a column's heading and values say about its role: the time, the trial or a channel."""

import re
from collections.abc import Hashable

import numpy as np
import pandas as pd

from tetoolkit._runtime.errors import lookup
from tetoolkit.data.clock import SECONDS_PER_UNIT
from tetoolkit.data.dates import STAMP

TIME_WORDS = {
    "time",
    "times",
    "timestamp",
    "timestamps",
    "datetime",
    "date",
    "dates",
    "zeit",
    "datum",
}
# These could also name a channel, so the column must rise as well.
_CLOCKLIKE = {"t", "elapsed", "year", "month", "week", "period", *SECONDS_PER_UNIT}
_COUNTERS = {"", "unnamed", "index", "idx", "row", "id", "n", "no", "nr", "sample", "samples"}
_COUNTERS |= {"frame", "beat", "step", "number"}
TRIAL_WORDS = {"trial", "trials", "epoch", "subject", "participant"}
# These could also name a channel, so each label's rows must stand together.
_GROUPS = {"run", "session", "block", "segment", "sweep", "realization", "id", "subj", "patient"}
_GROUPS |= {"condition", "animal"}
# How surely a column is the time axis.
COUNT, LIKELY, NAMED, DATED = range(1, 5)
_ROWS_PER_LABEL = 5


def column_named(frame: pd.DataFrame, name: Hashable) -> Hashable:
    """The label of the column that a user calls ``name``."""
    return lookup("column", str(name), {str(label): label for label in frame})


def heading_words(name: Hashable) -> list[str]:
    """The words of a heading in lower case, or one empty word."""
    return re.findall(r"[^\W\d_]+", str(name).lower()) or [""]


def heading_unit(name: Hashable) -> str | None:
    """The unit of time that a heading ends in."""
    last = heading_words(name)[-1]
    return last if last in SECONDS_PER_UNIT else None


def trial_columns(frame: pd.DataFrame) -> list[Hashable]:
    """The columns that are named for trials, and whose labels repeat."""

    def named(words: set[str]) -> list[Hashable]:
        return [
            name
            for name in frame
            if heading_words(name)[0] in words
            and set(heading_words(name)[1:]) <= _COUNTERS
            and not re.search(r"\d", str(name))
            and 2 * frame[name].nunique() <= len(frame)
        ]

    found = named(TRIAL_WORDS)
    for name in named(_GROUPS):
        labels = trial_labels(frame[[*found, name]])
        if labels.ne(labels.shift()).sum() == labels.nunique():
            found.append(name)
    return [name for name in frame if name in found]


def trial_labels(columns: pd.DataFrame) -> pd.Series:
    """One label for each combination, as of subject and trial. Stray blanks make no new label."""
    first, *others = (_without_stray_blanks(column) for _, column in columns.items())
    if not others:
        return first
    joined = first.astype(str).str.cat([column.astype(str) for column in others], sep="/")
    return joined.mask(columns.isna().any(axis=1))


def are_labels(column: pd.Series) -> bool:
    """Whether every row has one of a few values."""
    return bool(column.notna().all() and _ROWS_PER_LABEL * column.nunique() <= len(column))


def _without_stray_blanks(column: pd.Series) -> pd.Series:
    if column.dtype.kind != "O":
        return column
    tidy = {
        cell: " ".join(cell.split()) if isinstance(cell, str) else cell for cell in column.unique()
    }
    return column.astype(object).map(tidy)


def clock_ranks(columns: list[pd.Series], trials: pd.Series | None) -> dict[Hashable, int]:
    """How surely each column is the time axis; 0 for a channel."""
    ranks = {column.name: _rank_by_name(column, trials) for column in columns}
    if not any(ranks.values()):  # in a long table, time rises only within each label
        for labels in (c for c in columns if c.dtype.kind == "O" and are_labels(c)):
            series = trial_labels(pd.concat([trials, labels], axis=1))
            ranks |= {c.name: LIKELY for c in columns if _rank_by_name(c, series) == LIKELY}
    # Whatever its name, a leading column that rises in equal steps is a row index or a clock,
    # unless the channels are ramps as well.
    others = [column for column in columns if not ranks[column.name]]
    if not others or _rank_by_steps(others[-1], trials):
        return ranks
    for column in columns[:2]:
        ranks[column.name] = ranks[column.name] or _rank_by_steps(column, trials)
        if ranks[column.name] != COUNT:
            break
    return ranks


def _rank_by_name(column: pd.Series, trials: pd.Series | None) -> int:
    words = heading_words(column.name)
    first = None if column.dtype.kind in "biuf" else next(iter(column.dropna()), None)
    if column.dtype.kind in "mM" or STAMP.match(str(first).strip()):
        return DATED
    plain = set(words[1:]) <= {"in", "stamp", "utc", "point", *TIME_WORDS, *SECONDS_PER_UNIT}
    if words[0] in TIME_WORDS and plain and not re.search(r"\d", str(column.name)):
        return NAMED
    if words[0] in _CLOCKLIKE or TIME_WORDS & set(words):
        return LIKELY if len(_rises(column, trials)) else 0
    if words[0] in _COUNTERS and isinstance(column.name, str):
        rises = _rises(column, trials)
        return COUNT if len(rises) and not (rises % 1).any() else 0
    return 0


def _rank_by_steps(column: pd.Series, trials: pd.Series | None) -> int:
    rises = _rises(column, trials)
    # Stamps may be rounded, but a column with a name of its own may just be growing steadily.
    leeway = 0.55 if heading_words(column.name) == [""] else 0.01
    if len(rises) < 10 or np.mean(np.abs(rises / np.median(rises) - 1) < leeway) < 0.9:
        return 0
    return LIKELY if (rises % 1).any() else COUNT


def _rises(column: pd.Series, trials: pd.Series | None) -> np.ndarray:
    """The steps of a column that rises throughout each trial; none for any other column."""
    if column.dtype.kind not in "iuf":
        return np.empty(0)
    head = column.array[:100].to_numpy(np.float64, na_value=np.nan)
    if trials is None and (np.diff(head) <= 0).any():
        return np.empty(0)
    numbers = column.dropna().astype(np.float64)
    steps = (numbers if trials is None else numbers.groupby(trials)).diff().dropna().to_numpy()
    return steps if len(steps) > 1 and steps.min() > 0 else np.empty(0)
