"""From time stamps to places on a regular clock."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from tetoolkit._runtime.errors import InputError
from tetoolkit._runtime.events import warn
from tetoolkit._runtime.limits import MAX_LAG, check_memory
from tetoolkit.data.dates import parse_stamps
from tetoolkit.data.rounding import round_rate_period, unrounded

SECONDS_PER_UNIT = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("ms", "msec", "millis", "milliseconds"), 1e-3),
    **dict.fromkeys(("us", "µs", "μs", "microseconds"), 1e-6),
    **dict.fromkeys(("min", "minute", "minutes"), 60.0),
    **dict.fromkeys(("h", "hour", "hours"), 3600.0),
    **dict.fromkeys(("d", "day", "days"), 86400.0),
}
_LONGEST_HOLIDAY = 2  # working days
_UNIX_MILLISECONDS = 9e11, 2.5e12  # the years 1998 to 2049


@dataclass(frozen=True)
class Clock:
    """Where each sample belongs, with room for the skipped ones."""

    stamps: np.ndarray  # of every place
    places: np.ndarray  # of the samples
    sampling_rate: float | None
    unit: str | None = None  # of stamps that are numbers

    @classmethod
    def of(cls, index: pd.Index, stated_rate: float | None, unit: str | None = None) -> "Clock":
        """Read a time axis. ``stated_rate`` counts where the stamps do not give a rate."""
        stamps, unit = exact_stamps(index, stated_rate, unit)
        dated = stamps.dtype.kind in "mM"
        counted = stamps.dtype.kind in "iu" and unit is None
        if len(stamps) < 2 or (counted and (np.diff(stamps) == 1).all()):
            return cls(stamps, np.arange(len(stamps)), stated_rate, unit)
        _check_order(stamps)
        rate, ticks = stated_rate, _working_day_ticks(stamps)
        if ticks is None:
            ticks, step = _ticks(_elapsed(stamps, unit))
            if step is not None and counted:  # sample numbers
                rate = stated_rate and stated_rate / step
            elif step is not None:
                # Other bare stamps may be sample numbers, years or a spreadsheet's days.
                in_seconds = dated or unit is not None
                if in_seconds or not (step.is_integer() or 1e3 < stamps[0] < 1e5):
                    rate = _rate(step, in_seconds, stated_rate)
        # No lag reaches across more than MAX_LAG places, so a longer pause needs no more room.
        places = np.append(0, np.minimum(ticks, MAX_LAG + 1).cumsum())
        check_memory(50 * places[-1], "Filling the pauses", "Pass the stretches as trials.")
        return cls(_filled(stamps, places), places, rate, unit)


def exact_stamps(
    index: pd.Index, stated_rate: float | None, unit: str | None
) -> tuple[np.ndarray, str | None]:
    """A time axis with any coarse rounding undone, and its unit if it is numbers that have one."""
    stamps = plain_stamps(index)
    dated = stamps.dtype.kind in "mM"
    unit = unit if unit in SECONDS_PER_UNIT and not dated else None
    if len(stamps) < 2:
        return stamps, unit
    if not dated and unit is None and _UNIX_MILLISECONDS[0] < stamps[0] < _UNIX_MILLISECONDS[1]:
        # Nanoseconds since a device was switched on can be as large, but take longer steps.
        unit = "ms" if np.median(np.diff(stamps)) < 1e5 else None
    counted = stamps.dtype.kind in "iu" and unit is None
    if counted or (seconds := unrounded(_elapsed(stamps, unit), stated_rate)) is None:
        return stamps, unit
    if dated:
        return stamps[0] + (seconds * 1e9).round().astype("timedelta64[ns]"), unit
    return stamps[0] + seconds / SECONDS_PER_UNIT[unit or "s"], unit


def plain_stamps(index: pd.Index) -> np.ndarray:
    """A time axis as numbers, datetime64 or timedelta64."""
    if isinstance(index, pd.PeriodIndex):
        index = index.to_timestamp()
    if index.dtype.kind not in "iufmM":
        index = parse_stamps(index)
    if isinstance(index, pd.DatetimeIndex) and index.tz is not None:
        index = index.tz_localize(None) if index.is_normalized else index.tz_convert(None)
    stamps = index.to_numpy()
    if (absent := ~np.isfinite(stamps)).any():
        raise InputError(
            f"Sample {absent.argmax() + 1} has no time stamp. Fill it in, or remove the row."
        )
    return stamps


def _elapsed(stamps: np.ndarray, unit: str | None) -> np.ndarray:
    """The seconds since the first stamp. Numbers without a unit count as seconds."""
    if stamps.dtype.kind in "mM":
        return (stamps - stamps[0]) / np.timedelta64(1, "s")
    return (stamps - stamps[0]) * np.float64(SECONDS_PER_UNIT[unit or "s"])


def _check_order(stamps: np.ndarray) -> None:
    if (wrong := stamps[1:] <= stamps[:-1]).any():
        at = int(wrong.argmax()) + 1
        earlier, later = pd.Index(stamps[at - 1 : at + 1])
        fault, remedy = "is out of order", "Sort the rows by time"
        if earlier == later:
            fault = "repeats a stamp"
            remedy = (
                "Remove the repeats or, if the stamps are coarser than the samples, load the file "
                "with sampling_rate= set to the true rate"
            )
        raise InputError(
            f"The time axis {fault}: sample {at + 1} at {later} follows {earlier}. {remedy}. If "
            "time restarts with each trial, add a 'trial' column."
        )


def _working_day_ticks(stamps: np.ndarray) -> np.ndarray | None:
    """The working days between daily stamps that never fall on a weekend."""
    if stamps.dtype.kind != "M":
        return None
    days = stamps.astype("datetime64[D]")
    apart = np.diff(days).astype(int)
    if apart.min() != 1 or np.median(apart) != 1 or not np.is_busday(days).all():
        return None
    ticks = np.busday_count(days[:-1], days[1:])
    return np.where(ticks > 1 + _LONGEST_HOLIDAY, ticks, 1)


def _ticks(elapsed: np.ndarray) -> tuple[np.ndarray, float | None]:
    """The clock's ticks between samples, and the length of a tick if it is steady."""
    apart = np.diff(elapsed)
    low, usual, high = np.quantile(apart, [0.1, 0.5, 0.9], method="lower")
    if np.abs(apart / low - np.round(apart / low).clip(1)).max() < 0.05:
        ticks = np.round(apart / low)
    elif high <= 3 * low:  # rounded or jittered stamps, months, heartbeats
        usual = apart[apart < 1.6 * usual].mean()
        ticks = np.where(apart > 1.55 * usual, np.round(apart / usual), 1)
    else:
        warn(
            "The time stamps follow no regular clock. The samples are taken as consecutive "
            "events, and lags count events. To count time, put them on a regular grid first."
        )
        return np.ones(len(apart), dtype=np.int64), None
    step = elapsed[-1] / ticks.sum()
    lead = elapsed[1:] / step - ticks.cumsum()  # in ticks
    doubt = step * np.ptp(lead) / ticks.sum()
    steady = np.abs(lead).max() < 1
    return ticks.astype(np.int64), round_rate_period(step, doubt) if steady else None


def _rate(step: float, in_seconds: bool, stated: float | None) -> float | None:
    """The sampling rate of stamps that are, or else may be, ``in_seconds``."""
    if stated is None:
        return float(f"{1 / step:.9g}")
    # A stated rate outlives slicing such as [::2], which only the stamps show.
    stride = round(step * stated)
    if abs(step * stated - stride) < 1e-3 * stride:
        return stated / stride
    return 1 / step if in_seconds else stated


def _filled(stamps: np.ndarray, places: np.ndarray) -> np.ndarray:
    """The stamps, with evenly spread ones at the empty places."""
    if places[-1] < len(stamps):
        return stamps
    room = np.diff(places)
    owner = np.repeat(np.arange(len(room)), room)
    apart, steps = np.diff(stamps)[owner], np.arange(places[-1]) - places[owner]
    tick = apart / room[owner] if stamps.dtype.kind == "f" else apart // room[owner]
    return np.append(stamps[owner] + tick * steps, stamps[-1:])
