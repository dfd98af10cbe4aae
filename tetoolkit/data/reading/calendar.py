"""Dates that are spread over several columns, such as year, month and day."""

import re
from collections.abc import Callable, Hashable, Mapping
from itertools import product

import numpy as np
import pandas as pd

from tetoolkit.data.reading.headings import YEAR, is_called, key

#: The parts of a date, with their headings, their largest values and the next finer parts.
PARTS = {
    "year": (YEAR, 9999, ["month", "quarter", "week", "day_of_year"]),
    "month": ("month|mon|mo|mm|mn|monat|m[eê]se?|mois|maand", 12, ["day"]),
    "quarter": ("quarter|qtr|q|quartal|trimestre", 4, []),
    "week": ("(iso)?week|wk|kw|woche|semaine|semana", 53, []),
    "day": ("day|dy|dd|da|tag|dag|d[ií]a|jour|giorno|dayofmonth", 31, ["hour"]),
    "day_of_year": ("day|doy|dayofyear|jday|julianday", 366, ["hour"]),
    "hour": ("hour(ofday|ending)?|h[rhe]?|hhmm|time|stunde|h?ora|heure|uur", 24, ["minute"]),
    "minute": ("minute|min|mm|mn|mi", 59, ["second"]),
    "second": ("second|sec|ss", 60, []),
}


def as_part(column: pd.Series, part: str) -> pd.Series | None:
    """A column as numbers, if its heading and its values fit this part of a date."""
    name, (pattern, largest, _) = column.name, PARTS[part]
    if not is_called(name, re.compile(pattern)):
        return None
    if column.dtype.kind not in "iuf":  # such as "Q1" or "January"
        text = column.astype(str).str.strip()
        months = pd.to_datetime(text.str[:3], format="%b", errors="coerce").dt.month
        column = months.fillna(text.str.extract(r"^\D?(\d+)$")[0].astype(float))
    if part == "hour" and column.max() >= 100 and (column % 100 < 60).all():
        column = column // 100 + column % 100 / 60
    elif key(name) == "time" or (part not in ("hour", "second") and (column % 1 != 0).any()):
        return None  # "time" counts only when it is written as 930 or 2400
    return column.astype(float) if column.between(0, largest).all() else None


def is_part_of(column: pd.Series, dates: pd.DatetimeIndex) -> bool:
    """Whether a column only repeats a part of ``dates``, such as their month."""
    found = ((part, as_part(column, part)) for part in PARTS if part != "week")
    return any(v is not None and (v == getattr(dates, part)).all() for part, v in found)


def counted_months(column: pd.Series) -> np.ndarray | None:
    """The months since the first row, if a column cycles through them in either direction."""
    if (months := as_part(column, "month")) is None or months.max() != 12:
        return None
    steps = (np.diff(months.to_numpy(int)) + 6) % 12 - 6
    return np.append(0, steps.cumsum()) if np.mean(np.abs(steps) == 1) > 0.9 else None


def refined(
    dates: np.ndarray,
    part: str,
    columns: Mapping[Hashable, pd.Series],
    repeats: Callable[[np.ndarray], float],
) -> tuple[np.ndarray, list[Hashable]]:
    """Dates that are known up to ``part``, with finer parts from ``columns``, and their names.

    A part is added only while dates repeat, so a heart rate called HR is not taken for the hour.
    """
    fewest, best, used = repeats(dates), dates, []
    for finer, name in product(PARTS[part][2], columns):
        if fewest and (values := as_part(columns[name], finer)) is not None:
            others = {other: column for other, column in columns.items() if other != name}
            found, more = refined(_moved(dates, finer, values.to_numpy()), finer, others, repeats)
            if (left := repeats(found)) < fewest:
                fewest, best, used = left, found, [name, *more]
    return best, used


def _moved(dates: np.ndarray, part: str, values: np.ndarray) -> np.ndarray:
    """``dates`` moved on to the given month, day, hour and so on."""
    if part in ("month", "quarter"):
        months = (values.astype(int) - 1) * (3 if part == "quarter" else 1)
        return (dates.astype("M8[M]") + months).astype("M8[s]")
    if part == "week":  # the first ISO week holds 4 January
        days = 7 * values - 4 - (pd.DatetimeIndex(dates).day_of_week + 3) % 7
        return dates + days.to_numpy(int).astype("m8[D]")
    seconds = pd.Timedelta(1, part.removesuffix("_of_year")).total_seconds()
    return dates + ((values - part.startswith("day")) * seconds * 1e6).round().astype("m8[us]")
