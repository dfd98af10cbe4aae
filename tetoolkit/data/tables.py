"""A table taken apart into its time axis, its trials and its channels."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from tetoolkit.data.clock import plain_stamps
from tetoolkit.data.columns import (
    DATED,
    LIKELY,
    TIME_WORDS,
    TRIAL_WORDS,
    clock_ranks,
    column_named,
    heading_unit,
    heading_words,
    trial_columns,
    trial_labels,
)
from tetoolkit.data.dates import STAMP
from tetoolkit.data.recording import as_list
from tetoolkit.data.validation import refuse_repeats

_CALENDAR = {"year", "month", "day", "hour", "minute", "second"}
_SPREADSHEET_DAY_ZERO = "1899-12-30"


@dataclass(frozen=True)
class Table:
    """A table taken apart."""

    channels: pd.DataFrame
    time: pd.Index | None
    unit: str | None  # of a numeric time axis, where its heading gives one
    trial: pd.Series | None
    trial_columns: list[Hashable]  # those that ``trial`` combines
    attrs: dict[str, Any]

    @classmethod
    def of(
        cls,
        frame: pd.DataFrame,
        time: Hashable | None = None,
        trial: Any = None,
        pivot: Hashable | None = None,
    ) -> "Table":
        """Find the columns' roles. ``time``, ``trial`` and ``pivot`` name those that are known."""
        attrs = dict(frame.attrs)
        frame = _with_index_as_columns(frame)
        refuse_repeats(list(frame.columns))
        frame = _with_calendar(frame)
        time = None if time is None else column_named(frame, time)
        pivots = [] if pivot is None else [column_named(frame, pivot)]
        labels = [column_named(frame, name) for name in as_list(trial)]
        labels = labels or [name for name in trial_columns(frame) if name not in pivots]
        trials = trial_labels(frame[labels]) if labels else None
        series = trial_labels(frame[labels + pivots]) if pivots else trials
        ranks = clock_ranks([frame[name] for name in frame if name not in labels + pivots], series)
        clocks = sorted((name for name in ranks if ranks[name]), key=lambda name: -ranks[name])
        if time is not None:  # the user knows better than the weaker signs
            clocks = [time, *(name for name in clocks if name != time and ranks[name] != LIKELY)]
        channels = frame.drop(columns=labels + clocks) if labels or clocks else frame
        index = _row_labels(frame.index, trials)
        is_timed = index is not None and index.dtype.kind not in "iu"
        if time is None and (not clocks or (is_timed and ranks[clocks[0]] <= LIKELY)):
            return cls(channels, index, heading_unit(frame.index.name), trials, labels, attrs)
        dated = [frame[name] for name in clocks if time is None and ranks[name] == DATED]
        stamps = _joined(dated or [frame[clocks[0]]])
        return cls(channels, stamps, heading_unit(clocks[0]), trials, labels, attrs)

    def rows(self, kept: slice | np.ndarray) -> "Table":
        """The table of some rows."""
        return replace(
            self,
            channels=self.channels.iloc[kept].reset_index(drop=True),
            time=None if self.time is None else self.time[kept],
            trial=None if self.trial is None else self.trial.iloc[kept].reset_index(drop=True),
        )


def _with_calendar(frame: pd.DataFrame) -> pd.DataFrame:
    """Dates in place of columns for year, month and so on, and of 20240131 or its day 45322."""
    parts = {str(name).lower(): name for name in frame.columns if str(name).lower() in _CALENDAR}
    if {"year", "month"} <= set(parts):
        fields = pd.DataFrame({"day": 1, **{part: frame[name] for part, name in parts.items()}})
        if (months := fields["month"]).dtype.kind not in "iuf":
            fields["month"] = pd.to_datetime(months.str[:3], format="%b", errors="coerce").dt.month
        dates = pd.to_datetime(fields, errors="coerce")
        return frame.drop(columns=list(parts.values())).assign(date=dates)
    for name in frame.columns:
        if (
            heading_words(name)[0] in ("date", "datum", "datetime")
            and frame[name].dtype.kind in "iuf"
        ):
            dates = _numbered_dates(frame[name])
            frame = frame if dates is None or dates.isna().any() else frame.assign(**{name: dates})
    return frame


def _numbered_dates(numbers: pd.Series) -> pd.Series | None:
    if numbers.between(1e4, 7e4).all():
        return pd.to_datetime(numbers, unit="D", origin=_SPREADSHEET_DAY_ZERO).dt.round("ms")
    for low, high, spelling in ((1e7, 3e7, "%Y%m%d"), (1e5, 3e5, "%Y%m")):
        if numbers.between(low, high).all():
            return pd.to_datetime(numbers.astype(str), format=spelling, errors="coerce")
    return None


def _with_index_as_columns(frame: pd.DataFrame) -> pd.DataFrame:
    """An index of several levels, as from ``pd.concat(keys=...)``, is trials and then time."""
    names = list(frame.index.names)
    if len(names) == 1:
        return frame.reset_index() if heading_words(names[0])[0] in TRIAL_WORDS else frame
    timed = [i for i, name in enumerate(names) if heading_words(name)[0] in TIME_WORDS] or [
        len(names) - 1
    ]
    levels = frame.index.to_frame(index=False, name=list(range(len(names))))
    stamps = levels.pop(timed[0]).rename(names[timed[0]] or "sample")
    columns = [trial_labels(levels).rename("trial"), stamps, frame.reset_index(drop=True)]
    return pd.concat(columns, axis=1)


def _joined(columns: list[pd.Series]) -> pd.Index:
    """The first column; for a date beside a time of day, their sum."""
    if len(columns) == 2:
        stamps = sorted((plain_stamps(pd.Index(c)) for c in columns), key=lambda s: s.dtype.kind)
        dates, times = map(pd.Index, stamps)
        if (dates.dtype.kind, times.dtype.kind) == ("M", "m") and dates.is_normalized:
            return dates + times % pd.Timedelta(days=1)
    return pd.Index(columns[0].infer_objects())


def _row_labels(index: pd.Index, trials: pd.Series | None) -> pd.Index | None:
    """A table's own index, where it can be a time axis."""
    if index.dtype.kind in "iu":
        counts_rows = trials is not None or index.equals(pd.RangeIndex(len(index)))
        return None if counts_rows else index
    if index.dtype.kind in "fmM" or isinstance(index, pd.PeriodIndex):
        return index
    return index if len(index) and STAMP.match(str(index[0])) else None
