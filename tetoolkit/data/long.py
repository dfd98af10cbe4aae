"""Long tables, in which a column of labels says which series each row belongs to."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np
import pandas as pd

from tetoolkit._runtime.errors import InputError
from tetoolkit._runtime.events import warn
from tetoolkit._runtime.limits import check_memory, check_size
from tetoolkit.data.clock import plain_stamps
from tetoolkit.data.columns import are_labels, column_named, trial_labels
from tetoolkit.data.messages import listed
from tetoolkit.data.tables import Table

_FEWEST_SHARED = 0.25  # of the rows; fewer repeated stamps are a fault


def widened(table: Table, pivot: Hashable | None = None) -> Table:
    """``table`` with a channel for each label in ``pivot``, or in the column that must be it."""
    if pivot is not None:
        return _pivoted(table, column_named(table.channels, pivot))
    if table.time is None or table.channels.shape[1] < 2:
        return table
    time = pd.Index(plain_stamps(table.time))
    table = replace(table, time=time)
    trials = [] if table.trial is None else [table.trial.to_numpy()]
    if _repeated(time, trials) < _FEWEST_SHARED:
        return table
    for name, column in table.channels.items():
        if not are_labels(column) or _repeated(time, [*trials, column.to_numpy()]):
            continue
        if len(_value_columns(table, name)) == 1:
            return _pivoted(table, name)
        as_trials = [*table.trial_columns, name] if trials else name
        raise InputError(
            f"The time stamps come again for each {name!r}. Load the file with "
            f"trial={as_trials!r} if these are separate recordings, or with pivot={name!r} if they "
            "are channels of one. In a DataFrame, rename the column to 'trial', or use .pivot()."
        )
    return table


def _repeated(time: pd.Index, groups: list[np.ndarray]) -> float:
    """The share of the rows whose stamp their group has had before."""
    if time.is_monotonic_increasing and time.is_unique:
        return 0.0
    return float(pd.MultiIndex.from_arrays([*groups, time]).duplicated().mean())


def _value_columns(table: Table, name: Hashable) -> list[Hashable]:
    """The columns of numbers beside the labels in ``name`` or, without any, those of symbols."""
    others = table.channels.dtypes.drop(name)
    if others.empty:
        raise InputError(f"There is no column of values beside {name!r}. Leave out pivot=.")
    return [each for each, dtype in others.items() if dtype.kind in "biuf"] or list(others.index)


def _pivoted(table: Table, name: Hashable) -> Table:
    labels = trial_labels(table.channels[[name]])
    values = table.channels[_value_columns(table, name)]
    if notes := [each for each in table.channels if each != name and each not in values]:
        warn(f"The column {listed(notes)} holds text beside the values, and is left out.")
    if labels.isna().any():
        raise InputError(f"Row {labels.isna().argmax() + 1} has no label in {name!r}. Fill it in.")
    trial = np.zeros(len(labels), int) if table.trial is None else table.trial.to_numpy()
    trial_codes, trials = pd.factorize(trial, use_na_sentinel=False)
    codes, channels = pd.factorize(labels)
    if table.time is None:
        time = labels.groupby([trial_codes, codes]).cumcount().to_numpy()
    else:
        time = plain_stamps(table.time)
    index = pd.MultiIndex.from_arrays([trial_codes, time, codes])
    if index.has_duplicates:
        at = index.duplicated().argmax()
        raise InputError(
            f"{str(labels.iloc[at])!r} has two rows at {pd.Index(time)[at]}. Remove one, or name "
            "the column that tells them apart with trial=."
        )
    n_channels, n_rows = len(channels) * values.shape[1], index.droplevel(2).nunique()
    check_size(n_channels, n_rows)
    check_memory(24 * n_channels * n_rows, "Spreading the table", "Give its series one clock.")
    wide = values.set_axis(index).unstack().sort_index()
    names = [
        f"{channels[code]} {value}" if values.shape[1] > 1 else channels[code]
        for value, code in wide.columns
    ]
    rows = wide.index.get_level_values
    return replace(
        table,
        channels=wide.set_axis(names, axis=1).reset_index(drop=True),
        time=None if table.time is None else rows(1),
        trial=None if table.trial is None else pd.Series(trials[rows(0)], name=table.trial.name),
    )
