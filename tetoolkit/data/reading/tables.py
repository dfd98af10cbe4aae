"""From a table to the contents of a recording, by the roles of its columns."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np
import pandas as pd

from tetoolkit._runtime.errors import InputError
from tetoolkit._runtime.events import warn
from tetoolkit._runtime.limits import check_memory, check_size
from tetoolkit.data.messages import listed
from tetoolkit.data.reading import headings
from tetoolkit.data.reading.contents import Contents, refuse_repeats, unequal_lengths
from tetoolkit.data.reading.headings import is_called
from tetoolkit.data.reading.options import Options
from tetoolkit.data.reading.roles import Roles, Table, find_roles, labels_of
from tetoolkit.data.reading.stacking import stack_trials
from tetoolkit.data.reading.values import as_numbers
from tetoolkit.data.recording import as_list, channel_indices
from tetoolkit.data.time.stamps import Stamps

_HOUR = pd.Timedelta(hours=1)
_SUNDAY = 6


def from_frame(frame: pd.DataFrame, options: Options) -> Contents:
    """A DataFrame's contents. Of an index with several levels, one is time and the rest trials."""
    index, attrs = frame.index, frame.attrs
    frame = frame.reset_index(drop=True)
    if index.equals(frame.index) and not index.name:
        return from_table(Table(frame), options)
    names = [name or "(index)" + "'" * level for level, name in enumerate(index.names[::-1])][::-1]
    time = next((n for n in names if is_called(n, headings.TIME)), names[-1])
    levels = index.set_names(names).to_frame(index=False)
    frame = pd.concat([levels[[n for n in names if n not in frame]], frame], axis=1)
    frame.attrs = attrs
    if options.trial is None and len(names) > 1:
        options = replace(options, trial=[name for name in names if name != time])
    return from_table(Table(frame, index=time), options)


def from_table(table: Table, options: Options) -> Contents:
    """A table's contents, with notes on which columns became the clock and the trials."""
    frame = table.frame
    refuse_repeats(list(frame))
    if frame.empty:
        return Contents([], [])
    roles = find_roles(table, options)
    notes = _notes(roles)
    channels = _channels(table, roles, options, notes)
    for name in [*roles.trials, *as_list(roles.pivot)]:
        if (absent := frame[name].isna().to_numpy()).any():
            place = table.place(int(absent.argmax()))
            raise InputError(f"The column {name!r} has no label at {place}. Fill it in.")
    stamps, trials = roles.stamps, labels_of(frame, roles.trials) if roles.trials else None
    labels = (trials if trials is not None else pd.Series()).to_numpy()
    condition = [name for name in roles.trials if is_called(name, headings.CONDITION)]
    conditions = dict(zip(labels, labels_of(frame, condition), strict=True)) if condition else None
    if roles.pivot is not None:
        channels, stamps, trials = _spread(
            channels, labels_of(frame, [roles.pivot]), stamps, trials
        )
    elif table.skipped is not None:
        if np.isinf(table.skipped).any() and stamps and stamps.is_count and roles.clock == [""]:
            stamps = None  # a saved row index runs on across trials
        stamps, trials = _at_empty_rows(table, table.skipped, stamps, trials, notes)
    n_rows = len(next(iter(channels.values())))
    groups = {None: np.arange(n_rows)}
    if trials is not None:
        groups = trials.groupby(trials.to_numpy(), sort=False).indices
    parts = []
    for rows in groups.values():
        rows = rows if stamps is None else _in_time_order(rows, stamps.values[rows], notes)
        time = None if stamps is None else replace(stamps, values=stamps.values[rows])
        is_whole = len(rows) == n_rows and rows[0] == 0  # which needs no copy
        entries = [column[None] if is_whole else column[None, rows] for column in channels.values()]
        parts.append(Contents(entries, list(channels), time, attrs=frame.attrs))
    contents = (
        parts[0] if trials is None else stack_trials(parts, pd.Index(groups).tolist(), options)
    )
    if conditions is not None:
        contents = replace(contents, conditions=pd.Index([conditions[t] for t in groups]).tolist())
    return contents.noting(*notes)


def _notes(roles: Roles) -> list[str]:
    notes = []
    if roles.clock:
        verb = "Left out as a row index" if roles.stamps is None else "The clock"
        notes.append(f"{verb}: column {listed(roles.clock)}.")
    if roles.trials:
        notes.append(f"The trials: column {listed(roles.trials)}.")
    if roles.pivot is not None:
        notes.append(f"The channels' names: column {roles.pivot!r}.")
    return notes


def _channels(
    table: Table, roles: Roles, options: Options, notes: list[str]
) -> dict[Hashable, np.ndarray]:
    """Each wanted channel as numbers, or as the text that it is throughout."""
    taken = {*roles.clock, *roles.trials, roles.pivot, table.index}
    names = [name for name in table.frame if name not in taken]
    if not names:
        raise InputError("No column is left for a channel. Choose the clock with time=.")
    labels: list[Hashable] = names if table.has_names else list(range(1, len(names) + 1))
    wanted = options.channels if roles.pivot is None else None
    words = [code for code in as_list(options.missing) if isinstance(code, str)]
    channels = {}
    for i in channel_indices(labels, wanted):
        column = table.frame[names[i]]
        entries = (column.mask(column.isin(words)) if words else column).to_numpy()
        numbers, symbols = as_numbers(entries, labels[i], table.place)
        channels[labels[i]] = numbers if symbols is None else entries
    numeric = {label: values for label, values in channels.items() if values.dtype.kind in "biuf"}
    if (
        roles.stamps is None
        and len(numeric) > 1
        and all(v[-1] != v[-1] or v[-1] > v[0] for v in numeric.values())
    ):
        events = [values[~np.isnan(values)] for values in numeric.values()]
        if len(set(map(len, events))) > 1 and all((np.diff(e) > 0).all() for e in events):
            raise unequal_lengths(events)
    # Beside measurements in a file, text is a note rather than a channel of symbols.
    text = [label for label in channels if label not in numeric]
    if not text or not numeric or wanted is not None:
        return channels
    if roles.pivot is None and not (
        table.is_file and any((v % 1 > 0).any() for v in numeric.values())
    ):
        return channels
    notes.append(f"The column {listed(text)} holds text, and is left out.")
    warn(notes[-1] + " To read it as symbols, list it in channels=." * (roles.pivot is None))
    return numeric


def _spread(
    columns: dict[Hashable, np.ndarray],
    labels: pd.Series,
    stamps: Stamps | None,
    trials: pd.Series | None,
) -> tuple[dict[Hashable, np.ndarray], Stamps | None, pd.Series | None]:
    """A long table's channels, one for each label and column, with their stamps and trials."""
    groups, trial_labels = pd.factorize(np.zeros(len(labels)) if trials is None else trials)
    codes, names = pd.factorize(labels)
    time = labels.groupby([groups, codes]).cumcount() if stamps is None else stamps.values
    index = pd.MultiIndex.from_arrays([groups, time, codes])
    if index.has_duplicates:
        at = index.duplicated().argmax()
        raise InputError(
            f"{str(labels.iloc[at])!r} has two rows at {index[at][1]}. Remove one, or name the "
            "column that tells them apart with trial=."
        )
    n_channels, n_rows = len(names) * len(columns), index.droplevel(2).nunique()
    check_size(n_channels, n_rows)
    check_memory(24 * n_channels * n_rows, "Spreading the table", "Give its series one clock.")
    wide = pd.DataFrame(columns, index).unstack().sort_index()
    channels = {
        f"{names[code]} {value}" if len(columns) > 1 else names[code]: column.to_numpy()
        for (value, code), column in wide.items()
    }
    rows = wide.index.get_level_values
    stamps = stamps and replace(stamps, values=rows(1).to_numpy())
    return channels, stamps, None if trials is None else pd.Series(trial_labels[rows(0)])


def _at_empty_rows(
    table: Table,
    skipped: np.ndarray,
    stamps: Stamps | None,
    trials: pd.Series | None,
    notes: list[str],
) -> tuple[Stamps | None, pd.Series | None]:
    """Empty rows end trials or are lost samples, unless a clock runs on across them."""
    starts = np.flatnonzero(skipped)
    if trials is not None:
        starts = starts[trials.to_numpy()[starts] == trials.to_numpy()[starts - 1]]
    if not len(starts):
        return stamps, trials
    lengths = np.diff(starts, prepend=0, append=len(skipped))
    if stamps is None:
        are_trials = np.isinf(skipped[starts]).any() or 2 * lengths.min() >= lengths.max()
        are_trials &= np.quantile(lengths, 0.5, method="lower") > 3
    else:
        forward = stamps.values[1:] > stamps.values[:-1]
        are_trials = trials is None and (forward[starts - 1] != (forward.mean() > 0.5)).all()
        if not are_trials:
            return stamps, trials
    where = f"Empty rows, the first above {table.place(starts[0])},"
    if are_trials:
        notes.append(f"{where} divide the table into trials.")
        parts = pd.Series(np.repeat(np.arange(1, len(lengths) + 1), lengths))
        trials = parts if trials is None else trials.astype(str) + "/" + parts.astype(str)
    else:
        notes.append(f"{where} are missing samples.")
        stamps = Stamps(np.cumsum(1 + np.nan_to_num(skipped, posinf=1)).astype(int) - 1)
    if stamps is None or not are_trials:
        warn(f"{notes[-1]} No time column says what they mean; if they are spacers, delete them.")
    return stamps, trials


def _in_time_order(rows: np.ndarray, stamps: np.ndarray, notes: list[str]) -> np.ndarray:
    """One trial's rows with the oldest first, and without the hour that summer time repeats."""
    if (stamps[1:] > stamps[:-1]).all():
        return rows
    if np.mean(stamps[1:] <= stamps[:-1]) > 0.9 and stamps[0] > stamps[-1]:
        rows, stamps = rows[::-1], stamps[::-1]
        notes.append("The newest row came first, so the rows were turned round.")
    if stamps.dtype.kind != "M":
        return rows
    time, kept = pd.Series(stamps), np.ones(len(rows), bool)
    steps, at_night = time.diff(), (time.dt.day_of_week == _SUNDAY) & (time.dt.hour < 4)
    for start in time[(steps <= 0 * _HOUR) & (steps + _HOUR == steps.median()) & at_night].unique():
        notes.append(f"The hour from {start} comes twice, as when summer time ends, and is a gap.")
        warn(f"{notes[-1]} To keep it, write the stamps in UTC or with their offset.")
        kept &= ~time.between(start, start + _HOUR, inclusive="left").to_numpy()
    return rows[kept]
