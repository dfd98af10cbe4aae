"""Time stamps as people write them: numbers, dates, times of day and parts of a calendar."""

import re
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
import pandas as pd
import xarray as xr

from tetoolkit._runtime.errors import InputError

SECONDS_PER_UNIT = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("ms", "msec", "millis", "milliseconds"), 1e-3),
    **dict.fromkeys(("us", "µs", "μs", "usec", "micros", "microseconds"), 1e-6),
    **dict.fromkeys(("ns", "nanoseconds"), 1e-9),
    **dict.fromkeys(("min", "mins", "minute", "minutes"), 60.0),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600.0),
    **dict.fromkeys(("d", "day", "days"), 86400.0),
}
MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
#: How a date or a time of day starts, in any of the usual spellings.
STAMP = re.compile(
    r"\d{1,4}([./-])\d\d?\1\d{1,4}|\d+:\d\d|\d{8}T\d\d|\d{4}([-/]\d\d|[- :]?[QMW]\d\d?(-\d)?)$"
    rf"|(Q[1-4][- /]?|\d\d?/)\d{{4}}$|\d{{4}}[ -]{MONTH}|\d+ days \d"
    r"|\d{4}年\d\d?月|\d{4}-[0-3]\d\d$"
    rf"|([a-z]+,? )?(\d\d?\w{{0,2}}\.?[ -]?)?{MONTH}(\.?,?[ -]\d|\d{{4}})",
    re.IGNORECASE,
)
_TIME_OF_DAY = re.compile(r"\d+:\d\d(:\d\d)?([.,]\d+)?( ?[AP]M)?", re.IGNORECASE)
_DAY_AND_MONTH = re.compile(r"\d\d?[./-]\d\d?[./-]\d\d(\d\d)?\b")
_SHORT_YEAR = rf"(?i)^(\d\d?[./-]\d\d?[./-]|\d\d?[ -]{MONTH}[ -]|{MONTH}-)(\d\d)(?= |$)"
_OFFSET = r"(?<=:\d\d)([.\d]*) ?(Z|[-+]\d\d:?\d\d|[-+]\d\d)$"
# What pandas does not read, and how to spell it so that it does.
_RESPELLINGS: dict[str, str | Callable[[re.Match[str]], str]] = {
    r"(?<=:\d\d) [A-Z]{2,3}T$": "",  # the name of a time zone
    r"^(\d{4})年(\d\d?)月(?:(\d\d?)日)?": lambda m: f"{m[1]}-{m[2]:0>2}-{m[3] or 1:0>2}",
    r"^(\d{4})-(\d{3})$": lambda m: str(date(int(m[1]), 1, 1) + timedelta(int(m[2]) - 1)),
    r"(?i)^Q([1-4])[- /]?(\d{4})$": r"\2Q\1",
    r"(?i)^(\d{4})[- :]?Q([1-4])$": lambda m: f"{m[1]}-{3 * int(m[2]) - 2:02}",
    r"(?i)^(\d{4})[- :]?M(\d\d?)$": r"\1-\2",
    r"(?i)^(\d{4})[- :]?W(\d\d?)(?:-(\d))?$": lambda m: str(
        date.fromisocalendar(int(m[1]), 1, 1) + timedelta(7 * int(m[2]) + int(m[3] or 1) - 8)
    ),
}
#: The formats of dates such as 20240131, by their number of digits.
_DIGIT_DATES = {7: "%Y%j"} | {n: "%Y%m%d%H%M%S"[: n - 2] for n in range(6, 15, 2)}


@dataclass(frozen=True)
class Stamps:
    """A time axis as numbers, datetime64 or timedelta64."""

    values: np.ndarray
    unit: str | None = None  # of numbers, if it is known
    #: Zoned dates keep their first offset from UTC. These local times start each offset.
    offsets: str | None = None

    @property
    def is_count(self) -> bool:
        """Whether the stamps are whole numbers without a unit, such as sample numbers."""
        return self.values.dtype.kind in "iu" and self.unit is None


def read_stamps(
    column: pd.Index | pd.Series,
    heading: str = "",
    day_first: bool | None = None,
    place: Callable[[int], str] = lambda at: f"sample {at + 1}",
) -> Stamps:
    """Read a time axis. Its ``heading`` may hold its unit, and ``place`` names a position."""
    if isinstance(column, xr.CFTimeIndex):  # a model's calendar, such as one without leap days
        return Stamps(np.asarray((column - column[0]) / pd.Timedelta(days=1)), "days")
    index = written = pd.Index(column.infer_objects())
    if isinstance(index, pd.PeriodIndex):
        index = index.to_timestamp()
    offsets = None
    if index.dtype.kind not in "iufmM":
        with suppress(ValueError, TypeError):
            index = pd.to_numeric(index)
    if index.dtype.kind not in "iufmM":
        index, offsets = _from_text(index.astype("string").str.strip(), heading, day_first)
    elif isinstance(index, pd.DatetimeIndex) and index.tz is not None:
        index, offsets = index.tz_localize(None), index.tz_localize(None) - index.tz_convert(None)
    if (unread := index.isna()).any() or (unread := ~np.isfinite(index.to_numpy())).any():
        at = int(unread.argmax())
        raise InputError(
            f"The time stamp {str(written[at])!r} at {place(at)} is not a date or a time. Write "
            "it as 2024-01-31 12:00:00 or as a number, remove the row, or choose with time=."
        )
    if index.dtype.kind in "iuf":
        values = index.to_numpy(np.int64 if index.dtype.kind == "u" else None)
        return Stamps(values, heading_unit(heading) or unix_unit(values))
    if offsets is None or index.is_normalized:
        return Stamps(index.to_numpy())
    starts = np.flatnonzero(np.append(True, offsets[1:] != offsets[:-1]))
    zoned = {index[i].tz_localize(int(offsets[i].total_seconds())).isoformat() for i in starts}
    steady = index - offsets + offsets[index.argmin()]
    return Stamps(steady.to_numpy(), offsets=" ".join(sorted(zoned)))


def first_text(column: pd.Series) -> str:
    """A column's first entry that is not missing, as text."""
    return str(next(iter(column.head(1000).dropna()), "")).strip()


def on_axis(time: str | pd.Timestamp, offsets: str) -> pd.Timestamp:
    """A local or a zoned time, on the axis of `Stamps` with these ``offsets``."""
    starts, stamp = [pd.Timestamp(each) for each in offsets.split()], pd.Timestamp(time)
    if stamp.tz is None:
        begun = [start for start in starts if start.tz_localize(None) <= stamp] or starts[:1]
        stamp = stamp.tz_localize(begun[-1].tz)
    return stamp.tz_convert(starts[0].tz).tz_localize(None)


def heading_unit(heading: str) -> str | None:
    """The unit in a heading such as "Time (ms)" or "TimeStampMs", but not in "time of day"."""
    text = re.sub(r"(?i)(?<=time)(?!s)|(?<=stamp)(?!s)|(?=sec|millis)(?<![miouµ])", " ", heading)
    text = re.sub(r"\bof.\w+|\d ?[a-zµ]+|\w+(:\w+)+", "", text.lower().replace("_", " "))
    units = [word for word in re.findall(r"[^\W\d]+", text) if word in SECONDS_PER_UNIT]
    return units[-1] if units else None


def unix_unit(numbers: np.ndarray) -> str | None:
    """The unit of numbers that have the size of Unix time from 1998 to 2049, if it is certain."""
    for unit in ("s", "ms", "us", "ns"):
        if len(numbers) > 1 and 9e8 < numbers[0] * SECONDS_PER_UNIT[unit] < 2.5e9:
            step = np.median(np.abs(np.diff(numbers[:1000]))) * SECONDS_PER_UNIT[unit]
            # A finer count since a device was switched on can be as large, but takes other steps.
            if step <= (1 if unit == "s" else 100) or step % 60 == 0:
                return unit
    return None


def numbered_dates(numbers: pd.Series, is_date: bool) -> pd.Series | None:
    """Dates from numbers such as 20240131 or, if ``is_date``, from a spreadsheet's day numbers."""
    if is_date and numbers.between(1e4, 7e4).all():
        return pd.to_datetime(numbers, unit="D", origin="1899-12-30").dt.round("ms")
    first = f"{numbers.iloc[0]:.0f}"
    if len(first) in _DIGIT_DATES and "17" < first < "21" and (numbers % 1 == 0).all():
        with suppress(ValueError):
            text = numbers.astype(np.int64).astype(str)
            dates = pd.to_datetime(text, format=_DIGIT_DATES[len(first)])
            return dates if is_date or dates.nunique() > 12 else None
    return None


def full_years(years: pd.Series) -> pd.Series:
    """Years of two digits as 1950 to 2049, or from earlier if they run on into 1950."""
    first, present = 50, set(years)
    while {first - 1, first} <= present:
        first -= 1
    return years.where(years > 99, years + np.where(years < first, 2000, 1900))


def _from_text(
    text: pd.Index, heading: str, day_first: bool | None
) -> tuple[pd.Index, pd.Index | None]:
    """Local times, with NaT where they cannot be read, and their offsets from UTC if given."""
    first = next(iter(text.dropna()), "")
    if _TIME_OF_DAY.fullmatch(first):
        return _times_of_day(text, first, heading), None
    if re.match(r"-?[\d.]+ ?(days|[mun]?s|sec|min|h)\b", first):
        return pd.to_timedelta(text, errors="coerce"), None
    offsets = None
    if re.search(_OFFSET, first):
        codes, zones = pd.factorize(text.str.extract(_OFFSET)[1].fillna("Z"))
        offsets = pd.Index([pd.Timestamp(f"2000-01-01T00:00{z}").utcoffset() for z in zones])[codes]
        text = text.str.replace(_OFFSET, r"\1", regex=True)
    for pattern, respelled in _RESPELLINGS.items():
        if re.search(pattern, str(text[0])):
            text = text.str.replace(pattern, respelled, regex=True)
    if re.search(_SHORT_YEAR, first):
        short = pd.Series(text.str.extract(_SHORT_YEAR)[1].dropna().unique())
        years = dict(zip(short, full_years(short.astype(int)), strict=True))
        text = text.str.replace(_SHORT_YEAR, lambda m: f"{m[1]}{years[m[2]]}", regex=True)
    if (is_late := np.asarray(text.str.contains("[ T]24:00").fillna(False), bool)).any():
        text = text.str.replace("([ T])24:00", r"\g<1>00:00", regex=True)
    return _dates(text, first, day_first, pd.to_timedelta(is_late.astype(int), "D")), offsets


def _dates(text: pd.Index, first: str, day_first: bool | None, later: pd.Index) -> pd.Index:
    """01/02/2024 is read in the order of day and month that gives a valid, regular clock."""
    orders = [False]
    if _DAY_AND_MONTH.match(first):
        orders = [False, True] if day_first is None else [day_first]
    for spelling in (None, "mixed"):  # "mixed" goes row by row, and is slow
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # of inferred formats
            readings = [
                pd.to_datetime(text, dayfirst=order, errors="coerce", utc=True, format=spelling)
                + later
                for order in orders
            ]
        if any(dates.isna().sum() == text.isna().sum() for dates in readings):
            break
    best, *others = sorted(readings, key=_faults) if len(readings) > 1 else readings
    if not best.hasnans and any(not o.equals(best) and _faults(o) == _faults(best) for o in others):
        raise InputError(
            f"The date {first!r} and those after it can be read with the day or the month first. "
            "Write the dates as 2024-01-31, or load the data with day_first=True or False."
        )
    return best.tz_convert(None)


def _faults(dates: pd.Index) -> tuple[int, int, int]:
    """How many dates are unread, how many go against the others' direction, and how many jump."""
    apart = dates.dropna().unique().to_series().diff().dropna()
    backwards = (apart < pd.Timedelta(0)).sum()
    jumps = (apart.abs() > 1.5 * apart.abs().median()).sum()
    return dates.isna().sum(), min(backwards, len(apart) - backwards), jumps


def _times_of_day(text: pd.Index, first: str, heading: str) -> pd.Index:
    """Times of day as durations.

    12:30 may be hours and minutes, or minutes and seconds. If neither the heading nor the values
    show which, it becomes the number 12 * 60 + 30, which has no unit.
    """
    pattern = r"(?i)^(\d+):(\d\d(?:\.\d+)?)(?::(\d\d(?:\.\d+)?))? ?([AP]M)?$"
    fields = text.str.replace(",", ".").str.extract(pattern)
    lead, middle, last = (fields[j].astype(float).to_numpy() for j in range(3))
    if has_noon := fields[3].notna().any():
        lead = lead % 12 + 12 * fields[3].str.upper().eq("PM").fillna(False).to_numpy(bool)
    count, seconds = 60 * lead + middle + np.nan_to_num(last) / 60, None
    if ("mm:ss" in heading.lower() and first.count(":") == 1) or (middle % 1 > 0).any():
        seconds = 1
    elif first.count(":") == 2 or has_noon or "h:mm" in heading.lower():
        seconds = 60
    period = 24 * 60 if seconds == 60 or (seconds is None and np.nanmax(lead) < 25) else 3600
    steps = np.diff(count, prepend=count[0])
    forward = 1 if np.nanmedian(steps) >= 0 else -1
    wraps = np.cumsum(forward * steps < -period / 2)
    count += period * (wraps if forward == 1 else wraps[-1] - wraps)
    if seconds is None and wraps[-1] and np.nanmax(lead) in (23, 24):
        seconds = 60
    return pd.to_timedelta((count * seconds * 1e6).round(), "us") if seconds else pd.Index(count)
