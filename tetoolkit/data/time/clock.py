"""From time stamps to places on a regular clock."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from tetoolkit._runtime.errors import InputError
from tetoolkit._runtime.events import warn
from tetoolkit._runtime.limits import MAX_LAG, check_memory
from tetoolkit.data.time.rounding import round_rate_period, unrounded
from tetoolkit.data.time.stamps import SECONDS_PER_UNIT, Stamps

_LONGEST_HOLIDAY = 2  # working days
_DAY = 86400
# Pauses keep their length until they take this many places in all, and this many per sample.
_MOST_PLACES, _MOST_PLACES_PER_SAMPLE = 200_000, 20


@dataclass(frozen=True)
class Clock:
    """Where each sample belongs, with room for the skipped ones."""

    stamps: np.ndarray  # of every place
    places: np.ndarray  # of the samples
    sampling_rate: float | None
    unit: str | None = None  # of stamps that are numbers
    tick: float | None = None  # the step of steady stamps that give no rate

    @classmethod
    def of(cls, time: Stamps, stated_rate: float | None) -> "Clock":
        """Read a time axis. ``stated_rate`` counts where the stamps do not give a rate."""
        stamps, unit = exact_stamps(time, stated_rate), time.unit
        check_order(stamps)
        rate, ticks, step = stated_rate, _working_day_ticks(stamps), None
        if len(stamps) < 2 or (time.is_count and counts_samples(np.diff(stamps))):
            ticks = np.diff(stamps).astype(np.int64)
        elif ticks is None:
            ticks, step = _ticks(_elapsed(stamps, unit))
            if step is not None and time.is_count:  # the stamps number every few samples
                rate = stated_rate and stated_rate / step
            elif step is not None:
                rate = _rate(step, stamps.dtype.kind in "mM" or unit is not None, stated_rate)
        places = places_of(ticks, rate)
        check_memory(50 * places[-1], "Filling the pauses", "Pass the stretches as trials.")
        return cls(_filled(stamps, places), places, rate, unit, None if rate else step)


def places_of(ticks: np.ndarray, rate: float | None) -> np.ndarray:
    """The places of samples that are ``ticks`` apart.

    Pauses that would take too much room lose whole cycles, the longest that make enough room, so
    that seasons keep their phase. They stay longer than any lag.
    """
    room = max(_MOST_PLACES, _MOST_PLACES_PER_SAMPLE * len(ticks))
    # Without a rate, 5,040 ticks are whole cycles of 7, 12, 24 or 60.
    cycles = np.array([1461 * _DAY, 7 * _DAY, _DAY, 3600, 1]) * rate if rate else [5040]
    kept = ticks
    for cycle in [*cycles, 1]:
        if kept.sum() > room:
            kept = np.minimum(ticks, MAX_LAG + 1 + (ticks - MAX_LAG - 1) % max(1, round(cycle)))
    return np.append(0, kept.cumsum())


def counts_samples(steps: np.ndarray) -> bool:
    """Whether whole stamps with these steps number the samples, so that other steps are gaps."""
    return bool(np.mean(steps == 1) > 0.3)


def exact_stamps(time: Stamps, stated_rate: float | None) -> np.ndarray:
    """The stamps, with any coarse rounding undone."""
    stamps = time.values
    if len(stamps) < 2 or time.is_count:
        return stamps
    if (seconds := unrounded(_elapsed(stamps, time.unit), stated_rate)) is None:
        return stamps
    if stamps.dtype.kind in "mM":
        return stamps[0] + (seconds * 1e9).round().astype("timedelta64[ns]")
    return stamps[0] + seconds / SECONDS_PER_UNIT[time.unit or "s"]


def _elapsed(stamps: np.ndarray, unit: str | None) -> np.ndarray:
    """The seconds since the first stamp. Numbers without a unit count as seconds."""
    if stamps.dtype.kind in "mM":
        return (stamps - stamps[0]) / np.timedelta64(1, "s")
    return (stamps - stamps[0]) * np.float64(SECONDS_PER_UNIT[unit or "s"])


def check_order(stamps: np.ndarray) -> None:
    """Refuse stamps that repeat or go back."""
    if (wrong := stamps[1:] <= stamps[:-1]).any():
        at = int(wrong.argmax()) + 1
        earlier, later = pd.Index(stamps[at - 1 : at + 1])
        fault, remedy = "is out of order", "Sort the rows by time"
        if earlier == later:
            fault = "repeats a stamp"
            remedy = (
                "Remove the repeats or, if the stamps are coarser than the samples, load the data "
                "with sampling_rate= set to the true rate"
            )
        elif stamps.dtype.kind == "M" and _are_swapped(pd.DatetimeIndex(stamps)):
            raise InputError(
                f"Day and month look swapped: {later} follows {earlier}. Write the dates as "
                "2024-01-31 or, if the rows are in order, load the data with time=False."
            )
        raise InputError(
            f"The time axis {fault}: sample {at + 1} at {later} follows {earlier}. {remedy}. If "
            "time restarts with each trial, name the trials' column with trial=, or add a 'trial' "
            "column; if this is no clock, load the data with time=False."
        )


def _are_swapped(dates: pd.DatetimeIndex) -> bool:
    """Whether the dates run one way once day and month are exchanged wherever they can be."""
    days = np.where(dates.day <= 12, 100 * dates.day + dates.month, 100 * dates.month + dates.day)
    swapped = pd.Index(10_000 * dates.year + days)
    is_ordered = swapped.is_monotonic_increasing or swapped.is_monotonic_decreasing
    return is_ordered and swapped.nunique() > 2 and dates.is_unique


def _working_day_ticks(stamps: np.ndarray) -> np.ndarray | None:
    """The working days between daily stamps that never fall on a weekend."""
    if stamps.dtype.kind != "M" or len(stamps) < 2:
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
    if np.ptp(apart) < 1e-6 * apart[0]:
        return np.ones(len(apart), np.int64), round_rate_period(apart.mean(), 1e-9 * apart[0])
    low, usual, high = np.quantile(apart, [0.1, 0.5, 0.9], method="lower")
    ticks = np.round(apart / low).clip(1)
    if np.abs(apart / low - ticks).max() >= 0.05:  # rounded or jittered stamps, months, heartbeats
        usual = apart[apart < 1.6 * usual].mean()
        ticks = np.where((apart > 1.55 * usual) & (high <= 3 * low), np.round(apart / usual), 1)
        # Heartbeats and jitter vary more than the steps of a calendar do.
        misfit = np.abs(np.log(apart / ticks / np.median(apart / ticks)))
        if high > 3 * low or np.mean(misfit > np.log(1.25 if low > 0.9 * _DAY else 1.6)) > 0.05:
            warn(
                "The time stamps follow no regular clock, so lags count samples and not time. To "
                "count time, take the means of regular periods, as in te.resample(data, '7D')."
            )
            return ticks.astype(np.int64), None
    step = elapsed[-1] / ticks.sum()
    lead = elapsed[1:] / step - ticks.cumsum()  # in ticks
    doubt = step * np.ptp(lead) / ticks.sum()
    steady = np.abs(lead).max() < 1
    return ticks.astype(np.int64), round_rate_period(step, doubt) if steady else None


def _rate(step: float, in_seconds: bool, stated: float | None) -> float | None:
    """The sampling rate of stamps. Unless they are ``in_seconds``, only a stated rate counts."""
    if stated is None:
        return float(f"{1 / step:.9g}") if in_seconds else None
    # After a slice such as [::2] the stated rate is out of date, and only the stamps show that.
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
