"""The role of each column of a table: the clock, a label of trials or of channels, or a channel.

A column is a channel unless its heading and its values make another role certain. Where two roles
fit, the error names the option that settles it.
"""

import re
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from tetoolkit._runtime.errors import InputError, lookup
from tetoolkit.data.reading import headings
from tetoolkit.data.reading.calendar import counted_months
from tetoolkit.data.reading.headings import is_called
from tetoolkit.data.reading.options import Options
from tetoolkit.data.reading.time_columns import TimeColumns
from tetoolkit.data.recording import as_list
from tetoolkit.data.time.stamps import MONTH, Stamps, read_stamps

_FEWEST_REPEATS = 0.25  # of the rows; fewer repeated stamps are a fault, not a long table
_PART_OF_YEAR = re.compile(rf"(?i)[QMWH]\d\d?|{MONTH}|spring|summer|winter|djf|jja|mon(day)?|am")


@dataclass(frozen=True)
class Table:
    """Columns, with what is known of their source."""

    frame: pd.DataFrame  # with a default index
    place: Callable[[int], str] = lambda row: f"sample {row + 1}"  # names a row in an error
    index: Hashable | None = None  # the column that was a DataFrame's index
    has_names: bool = True  # otherwise the channels are numbered from 1
    is_file: bool = False
    units: dict[Hashable, str] = field(default_factory=dict)
    #: For each row, the empty rows just above it; infinite below a blank line.
    skipped: np.ndarray | None = None


@dataclass(frozen=True)
class Roles:
    """The columns that are no channels."""

    stamps: Stamps | None
    clock: list[Hashable]  # those that make the stamps, or say the same
    trials: list[Hashable]
    pivot: Hashable | None  # in a long table, the one that names the channels


def find_roles(table: Table, options: Options) -> Roles:
    """Give each column its role. Those that ``options`` name have theirs already."""
    frame = table.frame

    def named(option: object) -> list[Hashable]:
        labels = {str(label): label for label in frame}
        given = [] if option is False else as_list(option)
        return [lookup("column", str(name), labels) for name in given]

    def read(column: pd.Series, hint: str) -> Stamps:
        heading = f"{column.name} {table.units.get(column.name, '')} {hint}"
        return read_stamps(column, heading, options.day_first, table.place)

    time, trials, pivot = named(options.time), named(options.trial), named(options.pivot)
    wanted = set(map(str, as_list(options.channels))) if table.has_names else set()
    free = {n: c for n, c in frame.items() if n not in trials + pivot and str(n) not in wanted}
    if options.trial is None:
        trials = _trial_columns(frame, [name for name in free if name not in time])
    free = {n: frame[n] for n in [*time, *free] if n not in trials}
    search = TimeColumns(free, group_numbers(frame, trials + pivot), read)
    stamps, clock = None, [name for name in free if is_called(name, headings.ROW_INDEX)]
    if options.time is not False:
        stamps, clock = search.find(time[0] if time else None, table.index)
        if stamps is None and table.skipped is not None:  # a clock may restart below blank lines
            search = replace(search, groups=np.isinf(table.skipped).cumsum())
            stamps, clock = search.find(None, table.index)
    if pivot and clock and is_called(clock[0], headings.ROW_INDEX) and stamps and stamps.is_count:
        stamps = None  # it counts the rows of all channels together
    roles = Roles(stamps, clock, trials, pivot[0] if pivot else None)
    rest = [name for name in free if name not in clock]
    if stamps is not None and not pivot and search.repeats(stamps.values) >= _FEWEST_REPEATS:
        for name in rest:
            are_few = frame[name].notna().all() and frame[name].nunique() <= len(frame) / 4
            if are_few and not search.repeats(stamps.values, labels_of(frame, [name])):
                return _long_table(frame, roles, name)
        # A column of months without years counts elapsed months. But if the table has only one
        # other column, the months are taken for its second channel.
        if stamps.is_count and (months := counted_months(frame[clock[0]])) is not None:
            if len(rest) == 1 and not time and months[-1] > 0:
                return replace(roles, stamps=None, clock=clock[1:])
            return replace(roles, stamps=Stamps(months))
    elif options.trial is None and not pivot:
        has_clock = stamps is not None and not is_called(clock[0], headings.ROW_INDEX)
        changes = np.mean(np.diff(search.groups, prepend=0) != 0)
        if trials and not has_clock and changes < 0.9 and _run_lengths(search.groups) is None:
            raise InputError(
                f"Labels in {trials[-1]!r} come back after others, and no clock orders the rows. "
                f"Load the data with trial={trials!r} to join each label's rows or with "
                "trial=False if it is a channel, or add a column that tells the runs apart."
            )
        _refuse_unnamed_trials(frame, roles, rest, has_clock, bool(wanted))
    return roles


def labels_of(frame: pd.DataFrame, names: list[Hashable]) -> pd.Series:
    """One label for each row, such as "S01/rest". Stray blanks make no new label."""
    columns = []
    for column in (frame[name] for name in names):
        present = column.notna().to_numpy()
        if present[0] and not (present[1:] & present[:-1]).any():
            column = column.ffill()  # merged cells, or a label on each first row only
        if column.dtype.kind == "O":
            tidy = {v: " ".join(v.split()) if isinstance(v, str) else v for v in column.unique()}
            column = column.astype(object).map(tidy)
        columns.append(column)
    if len(columns) == 1:
        return columns[0]
    first, *others = (column.astype(str).mask(column.isna()) for column in columns)
    return first.str.cat(others, sep="/")


def group_numbers(frame: pd.DataFrame, names: list[Hashable]) -> np.ndarray:
    """For each row, the number of its combination of labels."""
    return pd.factorize(labels_of(frame, names))[0] if names else np.zeros(len(frame), np.int8)


def _trial_columns(frame: pd.DataFrame, names: list[Hashable]) -> list[Hashable]:
    """The columns that are called trials, or something like it, and that label several rows."""
    names = [n for n in names if is_called(n, headings.TRIAL, headings.LIKELY_TRIAL)]
    names = [n for n in names if 0 < 2 * frame[n].nunique() <= len(frame)]
    found = [name for name in names if is_called(name, headings.TRIAL)]
    for name in names:
        if name in found or (frame[name].dtype.kind == "f" and (frame[name] % 1 > 0).any()):
            continue
        groups = group_numbers(frame, [*found, name])
        splits = groups.max() > group_numbers(frame, found).max()
        is_switch = not found and frame[name].isin([0, 1]).all()
        is_level = is_called(name, headings.CONDITION) and frame[name].dtype.kind in "biuf"
        if not splits or (_run_lengths(groups) is not None and not (is_switch or is_level)):
            found.append(name)
    return [name for name in names if name in found]


def _run_lengths(groups: np.ndarray) -> np.ndarray | None:
    """The rows of each group, if every group stands in one run."""
    starts = np.flatnonzero(np.diff(groups, prepend=-1))
    return np.diff(starts, append=len(groups)) if len(starts) == groups.max() + 1 else None


def _long_table(frame: pd.DataFrame, roles: Roles, name: Hashable) -> Roles:
    """The roles where the stamps come again for each label in ``name``."""
    as_trials = [*roles.trials, name]
    if is_called(name, headings.LIKELY_TRIAL) and not is_called(name, headings.SENSOR):
        return replace(roles, trials=as_trials)
    others = [n for n in frame if n not in (*roles.clock, *as_trials)]
    are_names = is_called(name, headings.SENSOR) or (
        frame[name].dtype.kind == "O"
        and not any(_PART_OF_YEAR.fullmatch(str(label)) for label in frame[name].unique())
    )
    if are_names and len([n for n in others if frame[n].dtype.kind in "biuf"] or others) == 1:
        return replace(roles, pivot=name)
    raise InputError(
        f"The time stamps come again for each {name!r}. Load the data with "
        f"trial={as_trials if roles.trials else name!r} if these are separate recordings, with "
        f"pivot={name!r} if they are channels of one, or with time=False and trial=False if each "
        "row is the next sample."
    )


def _refuse_unnamed_trials(
    frame: pd.DataFrame, roles: Roles, names: list[Hashable], has_clock: bool, are_unused: bool
) -> None:
    """Ask about a column of whole numbers or text in which each value has one run of rows."""
    in_runs = []
    for name in names:
        # Blanks mean merged cells only in the leftmost column. Elsewhere they are missing values.
        is_leftmost = name == frame.columns[len(roles.trials)]
        column = labels_of(frame, [name]) if is_leftmost else frame[name]
        head, is_text = pd.factorize(column.head(100))[0], column.dtype.kind == "O"
        if 1.5 * (head[1:] != head[:-1]).sum() > len(head) or column.hasnans:
            continue
        if column.nunique() == 1 or (not is_text and (column.astype(float) % 1).any()):
            continue
        groups = group_numbers(frame, [*roles.trials, name])
        splits = groups.max() > group_numbers(frame, roles.trials).max()
        # A column that is no channel anyway matters only if it hides where trials end.
        if (are_unused and has_clock) or ((is_text or are_unused) and not splits):
            continue
        lengths = _run_lengths(groups)
        if lengths is not None and np.median(lengths) >= (2 if len(lengths) > 9 else 4):
            others = frame[[other for other in names if other != name]]
            in_runs += [name] if is_text or not _is_setting(column, others) else []
    if in_runs and (are_unused or len(in_runs) < len(names)):
        name, as_trials = in_runs[0], [*roles.trials, in_runs[0]]
        raise InputError(
            f"Each value of the column {name!r} stands in one run of rows. If it labels trials, "
            f"load the data with trial={as_trials if roles.trials else name!r}; if it is a "
            f"channel, with trial={roles.trials or False!r}."
        )


def _is_setting(levels: pd.Series, others: pd.DataFrame) -> bool:
    """Whether ``levels`` are a setting, such as a heater's, and no numbers of trials.

    A setting takes steps other than 1, and the smooth channels do not jump when it changes.
    """
    steps, numbers = levels.astype(float).diff().abs(), others.select_dtypes("number").astype(float)
    jumps = numbers.diff().abs() / numbers.std()
    smooth = jumps.loc[steps > 0, jumps.median().between(0, 0.1, "right")]
    return bool(len(smooth) > 2 and steps.max() > 1 and (smooth.max() < 0.25).mean() > 0.5)
