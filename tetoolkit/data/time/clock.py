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
        _check_order(stamps)
        rate, ticks, step = stated_rate, _working_day_ticks(stamps), None
        if len(stamps) < 2 or (time.is_count and counts_samples(np.diff(stamps))):
            ticks = np.diff(stamps).astype(np.int64)
        elif ticks is None:
            ticks, step = _ticks(_elapsed(stamps, unit))
            if step is not None and time.is_count:  # every few samples
                rate = stated_rate and stated_rate / step
            elif step is not None:
                rate = _rate(step, stamps.dtype.kind in "mM" or unit is not None, stated_rate)
        # No lag reaches across more than MAX_LAG places, so a longer pause needs no more room.
        places = np.append(0, np.minimum(ticks, MAX_LAG + 1).cumsum())
        check_memory(50 * places[-1], "Filling the pauses", "Pass the stretches as trials.")
        return cls(_filled(stamps, places), places, rate, unit, None if rate else step)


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


def _check_order(stamps: np.ndarray) -> None:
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
        raise InputError(
            f"The time axis {fault}: sample {at + 1} at {later} follows {earlier}. {remedy}. If "
            "time restarts with each trial, name the trials' column with trial=, or add a 'trial' "
            "column; if this is no clock, load the data with time=False."
        )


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
    """The sampling rate of stamps. Unless they are ``in_seconds``, only a stated rate counts."""
    if stated is None:
        return float(f"{1 / step:.9g}") if in_seconds else None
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
