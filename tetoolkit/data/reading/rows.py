"""Rows that are not simply one sample after another: long tables, empty rows, newest first."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np
import pandas as pd

from tetoolkit._runtime.errors import InputError
from tetoolkit._runtime.events import warn
from tetoolkit._runtime.limits import check_memory, check_size
from tetoolkit.data.reading.roles import Table
from tetoolkit.data.time.stamps import Stamps

TURNED_ROUND = "The newest row came first, so the rows were turned round."
_HOUR = pd.Timedelta(hours=1)
_SUNDAY = 6


def unpivot(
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


def at_empty_rows(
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


def in_time_order(rows: np.ndarray, stamps: np.ndarray, notes: list[str]) -> np.ndarray:
    """One trial's rows with the oldest first, and without the hour that summer time repeats."""
    if (stamps[1:] > stamps[:-1]).all():
        return rows
    if np.mean(stamps[1:] <= stamps[:-1]) > 0.9 and stamps[0] > stamps[-1]:
        rows, stamps = rows[::-1], stamps[::-1]
        notes.append(TURNED_ROUND)
    if stamps.dtype.kind != "M":
        return rows
    time, kept = pd.Series(stamps), np.ones(len(rows), bool)
    steps, at_night = time.diff(), (time.dt.day_of_week == _SUNDAY) & (time.dt.hour < 4)
    for start in time[(steps <= 0 * _HOUR) & (steps + _HOUR == steps.median()) & at_night].unique():
        notes.append(f"The hour from {start} comes twice, as when summer time ends, and is a gap.")
        warn(f"{notes[-1]} To keep it, write the stamps in UTC or with their offset.")
        kept &= ~time.between(start, start + _HOUR, inclusive="left").to_numpy()
    return rows[kept]
