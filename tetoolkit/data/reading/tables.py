"""From a table to the contents of a recording, by the roles of its columns."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np
import pandas as pd

from tetoolkit._runtime.errors import InputError
from tetoolkit._runtime.events import warn
from tetoolkit.data.messages import listed
from tetoolkit.data.reading import headings
from tetoolkit.data.reading.contents import Contents, refuse_repeats, unequal_lengths
from tetoolkit.data.reading.headings import is_called
from tetoolkit.data.reading.options import Options
from tetoolkit.data.reading.roles import Roles, Table, find_roles, labels_of
from tetoolkit.data.reading.rows import at_empty_rows, in_time_order, unpivot
from tetoolkit.data.reading.stacking import stack_trials
from tetoolkit.data.reading.values import as_numbers, stated_codes
from tetoolkit.data.recording import as_list, channel_indices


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
    return replace(from_table(Table(frame, index=time), options), index=index)


def from_table(table: Table, options: Options) -> Contents:
    """A table's contents, with notes on which columns became the clock and the trials."""
    if table.frame.empty:
        return Contents([], [])
    # A name may repeat among the columns that are not used.
    written, is_again = list(table.frame), table.frame.columns.astype(str).duplicated()
    unique = [f"{name} ({j + 1})" if is_again[j] else name for j, name in enumerate(written)]
    frame = table.frame.set_axis(unique, axis=1) if is_again.any() else table.frame
    table = replace(table, frame=frame)
    roles = find_roles(table, options)
    notes = _notes(roles)
    channels = _channels(table, roles, options, notes)
    used = [written[unique.index(name)] for name in [*channels, *roles.trials] if name in unique]
    refuse_repeats(written, used)
    for name in [*roles.trials, *as_list(roles.pivot)]:
        if (absent := labels_of(frame, [name]).isna().to_numpy()).any():
            place = table.place(int(absent.argmax()))
            raise InputError(f"The column {name!r} has no label at {place}. Fill it in.")
    stamps, trials = roles.stamps, labels_of(frame, roles.trials) if roles.trials else None
    named = [name for name in roles.trials if is_called(name, headings.CONDITION)]
    conditions = labels_of(frame, named) if named else None
    if roles.pivot is not None:
        by_trial = None if conditions is None else conditions.groupby(np.asarray(trials)).first()
        channels, stamps, trials = unpivot(
            channels, labels_of(frame, [roles.pivot]), stamps, trials
        )
        conditions = None if by_trial is None else by_trial.loc[trials]
    elif table.skipped is not None:
        if np.isinf(table.skipped).any() and stamps and stamps.is_count and roles.clock == [""]:
            stamps = None  # a saved row index runs on across trials
        stamps, trials = at_empty_rows(table, table.skipped, stamps, trials, notes)
    n_rows = len(next(iter(channels.values())))
    groups = {None: np.arange(n_rows)}
    if trials is not None:
        groups = trials.groupby(trials.to_numpy(), sort=False).indices
    parts = []
    for rows in groups.values():
        rows = rows if stamps is None else in_time_order(rows, stamps.values[rows], notes)
        time = None if stamps is None else replace(stamps, values=stamps.values[rows])
        is_whole = len(rows) == n_rows and rows[0] == 0  # which needs no copy
        entries = [column[None] if is_whole else column[None, rows] for column in channels.values()]
        part = Contents(entries, list(channels), time, attrs=frame.attrs, index=frame.index)
        parts.append(replace(part, rows=rows[None]) if roles.pivot is None else part)
    if trials is None:
        return parts[0].noting(*notes)
    contents = stack_trials(parts, pd.Index(groups).tolist(), options).noting(*notes)
    if conditions is None:
        return contents
    return replace(contents, conditions=[conditions.iloc[[r[0]]].item() for r in groups.values()])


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
    channels = {}
    for i in channel_indices(labels, wanted):
        column, codes = table.frame[names[i]], stated_codes(options.missing, labels[i]) or []
        words = [code for code in codes if isinstance(code, str)]
        entries = (column.mask(column.isin(words)) if words else column).to_numpy()
        if entries.dtype.kind == "M" and options.time is False:
            entries = entries.astype(str)  # dates that are no clock are notes
        numbers, symbols = as_numbers(entries, labels[i], table.place)
        channels[labels[i]] = numbers if symbols is None else entries
    numeric = {label: values for label, values in channels.items() if values.dtype.kind in "biuf"}
    if roles.stamps is None and any(np.isnan(values[-1]) for values in numeric.values()):
        events = [values[~np.isnan(values)] for values in numeric.values()]
        if len(set(map(len, events))) > 1 and all((np.diff(e) > 0).all() for e in events):
            raise unequal_lengths(events)
    # A column of text is left out as notes if the table is long, or if it is not made of labels.
    may_hold_notes = table.is_file or options.time is False
    text = [
        label
        for label, entries in channels.items()
        if label not in numeric
        and (roles.pivot is not None or (may_hold_notes and not _are_labels(pd.Series(entries))))
    ]
    if text and numeric and wanted is None:
        notes.append(f"The column {listed(text)} holds text, and is left out.")
        warn(notes[-1] + " To read it as symbols, list it in channels=." * (roles.pivot is None))
        return {label: entries for label, entries in channels.items() if label not in text}
    return channels


def _are_labels(text: pd.Series) -> bool:
    """Whether most rows hold one of a few labels, each of which comes several times."""
    return 2 * text.count() > len(text) and 1 < text.nunique() <= max(2, text.count() / 5)
