"""Dated rows that a program wrote out of order for a known reason."""

import numpy as np
import pandas as pd

from tetoolkit.data import warn
from tetoolkit.data.tables import Table

_HOUR = pd.Timedelta(hours=1)
_SUNDAY = 6


def in_time_order(table: Table) -> Table:
    """``table`` with its oldest row first, and without the hour that summer time repeats."""
    if not isinstance(table.time, pd.DatetimeIndex):
        return table
    time = table.time.to_series(index=table.channels.index)
    steps = (time if table.trial is None else time.groupby(table.trial)).diff()
    if not (steps <= pd.Timedelta(0)).any():
        return table
    if (steps.dropna() < pd.Timedelta(0)).all():
        return table.rows(slice(None, None, -1))
    at_night = (time.dt.day_of_week == _SUNDAY) & (time.dt.hour < 4)
    set_back = (steps <= pd.Timedelta(0)) & (steps + _HOUR == steps.median()) & at_night
    twice = np.zeros(len(time), bool)
    for start in time[set_back].unique():
        warn(
            f"The hour from {start} comes twice, as when summer time ends, and is left out as a "
            "gap. To keep it, write the stamps in UTC or with their offset."
        )
        twice |= time.between(start, start + _HOUR, inclusive="left").to_numpy()
    return table.rows(~twice)
