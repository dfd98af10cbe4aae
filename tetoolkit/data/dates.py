"""Time stamps that are written as text."""

import re
import warnings
from contextlib import suppress

import pandas as pd

from tetoolkit._runtime.errors import InputError

_CLOCK_TIME = re.compile(r"\d+:\d\d(:\d\d([.,]\d+)?)?")
_DAY_AND_MONTH = re.compile(r"\d\d?[./-]\d\d?[./-]\d\d(\d\d)?\b")
_QUARTER = re.compile(r"^(\d{4})[- ]?Q([1-4])$", re.IGNORECASE)
#: How a date or a time of day starts, in any of the usual spellings.
STAMP = re.compile(
    r"\d{1,4}([./-])\d\d?\1\d{1,4}|\d+:\d\d|\d{4}(-\d\d|[- ]?Q[1-4])$"
    r"|(\d\d?\w{0,2}\.?[ -])?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?,?[ -]\d",
    re.IGNORECASE,
)


def parse_stamps(index: pd.Index, day_first: bool | None = None) -> pd.Index:
    """Numbers, dates or times of day, from text or from Python objects."""
    with suppress(ValueError, TypeError):
        return pd.to_numeric(index)
    text = index.astype("string").str.strip()
    first = next(iter(text.dropna()), "")
    if _CLOCK_TIME.fullmatch(first):
        return _times_of_day(text)
    if _QUARTER.match(first):
        text = text.str.replace(_QUARTER, lambda m: f"{m[1]}-{3 * int(m[2]) - 2:02}", regex=True)
    # 01/02/2024 can be read in two ways. Only one of them is a valid, regular clock, as a rule.
    orders = [False]
    if _DAY_AND_MONTH.match(first):
        orders = [False, True] if day_first is None else [day_first]
    readings = [_dates(text, order) for order in orders]
    if all(dates.isna().sum() > text.isna().sum() for dates in readings):
        readings = [_dates(text, order, "mixed") for order in orders]  # slow: row by row
    best, *others = sorted(readings, key=_faults) if len(readings) > 1 else readings
    _refuse_unread(text, best)
    if any(not other.equals(best) and _faults(other) == _faults(best) for other in others):
        raise InputError(
            f"The date {first!r} and those after it can be read with the day or the month first. "
            "Write the dates as 2024-01-31, or load the file with day_first=True or False."
        )
    return best


def _dates(text: pd.Index, day_first: bool, spelling: str | None = None) -> pd.Index:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # pandas's remarks on the format it infers
        dates = pd.to_datetime(text, dayfirst=day_first, errors="coerce", utc=True, format=spelling)
    return dates.tz_convert(None)


def _faults(dates: pd.Index) -> tuple[int, int, int]:
    """How many dates are unread, how many go against the others' direction, and how many jump."""
    apart = dates.dropna().unique().to_series().diff().dropna()
    backwards = (apart < pd.Timedelta(0)).sum()
    jumps = (apart.abs() > 1.5 * apart.abs().median()).sum()
    return dates.isna().sum(), min(backwards, len(apart) - backwards), jumps


def _times_of_day(text: pd.Index) -> pd.Index:
    padded = text.str.replace(",", ".").str.replace(r"^(\d+:\d\d)$", r"\1:00", regex=True)
    times = pd.to_timedelta(padded, errors="coerce")
    _refuse_unread(text, times)
    midnights = (times.to_series().diff() < -pd.Timedelta(hours=12)).cumsum()
    return times + pd.to_timedelta(midnights.to_numpy(), unit="D")


def _refuse_unread(text: pd.Index, stamps: pd.Index) -> None:
    if (unread := stamps.isna() & ~text.isna()).any():
        at = unread.argmax()
        raise InputError(
            f"The time stamp {text[at]!r} of sample {at + 1} is not a date or a time. Write it as "
            "2024-01-31 12:00:00 or as a number, or remove the row."
        )
