"""From a container's raw contents to a `Recording`."""

import numbers
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from tetoolkit._runtime.errors import InputError
from tetoolkit._runtime.limits import check_memory, check_size
from tetoolkit.data.cells import as_numbers, refuse_infinite
from tetoolkit.data.clock import Clock
from tetoolkit.data.messages import listed
from tetoolkit.data.recording import Recording, channel_indices, take


@dataclass(frozen=True)
class Unchecked:
    """A container's contents: for each channel, ``(trial, time)`` cells of any type."""

    cells: np.ndarray | list[np.ndarray]
    channels: list[Hashable]
    time: pd.Index | None = None
    unit: str | None = None
    trials: list[Hashable] | None = None
    attrs: dict[str, Any] = field(default_factory=dict)
    conditions: list[Hashable] | None = None

    @property
    def stated_rate(self) -> float | None:
        """The sampling rate that the attributes give, if any."""
        return as_rate("sampling_rate", self.attrs.get("sampling_rate"))

    def place(self, position: int) -> str:
        """A flat position within a channel, in words."""
        trial, sample = divmod(position, self.cells[0].shape[-1])
        stamp = f"index {sample}" if self.time is None else f"time {self.time[sample]}"
        within = "" if self.trials is None else f" of trial {self.trials[trial]!r}"
        return f"sample {sample + 1} ({stamp}){within}"


def refuse_repeats(channels: list[Hashable]) -> None:
    """Refuse a name that two channels have."""
    if repeated := [name for name, count in Counter(map(str, channels)).items() if count > 1]:
        raise InputError(
            f"The channel name {listed(repeated)} is repeated. Give each channel its own name."
        )


def as_rate(name: str, rate: Any) -> float | None:
    """``rate`` as a float, refused unless it is positive or None."""
    if rate is not None and not (isinstance(rate, numbers.Real) and 0 < float(rate) < np.inf):
        raise InputError(f"{name} must be a positive number of Hz, not {rate!r}.")
    return None if rate is None else float(rate)


def checked(raw: Unchecked, wanted: Any = None) -> Recording:
    """The recording of the ``wanted`` channels, by default of all."""
    refuse_repeats(raw.channels)
    if not raw.channels or raw.cells[0].size == 0:
        raise InputError("The recording is empty. It needs channels with samples in them.")
    positions = channel_indices(raw.channels, wanted)
    channels = [_plain(raw.channels[i]) for i in positions]
    check_size(len(channels), raw.cells[0].size)
    symbols = {}
    if isinstance(raw.cells, np.ndarray) and raw.cells.dtype.kind in "biuf":
        values = take(raw.cells, positions)
    else:
        read = [as_numbers(raw.cells[i], raw.channels[i], raw.place) for i in positions]
        values = np.stack([numbers for numbers, _ in read])
        symbols = {
            c: found for c, (_, found) in zip(channels, read, strict=True) if found is not None
        }
    if values.dtype.kind == "b":
        values = values.view(np.uint8)
    elif values.dtype.kind == "f":
        values = values.astype(np.float64, copy=False)
        for channel, series in zip(channels, values, strict=True):
            refuse_infinite(series, channel, raw.place)
    clock, rate = None, raw.stated_rate
    if raw.time is not None and (rate or raw.unit or not _counts_from_zero(raw.time)):
        clock = Clock.of(raw.time, rate, raw.unit)
        values, rate = _with_gaps(values, clock), clock.sampling_rate
    return Recording(values, channels, clock, raw.trials, rate, raw.attrs, symbols, raw.conditions)


def _counts_from_zero(time: pd.Index) -> bool:
    ends_fit = time.dtype.kind in "iu" and time[0] == 0 and time[-1] == len(time) - 1
    return bool(ends_fit and time.is_monotonic_increasing and time.is_unique)


def _with_gaps(values: np.ndarray, clock: Clock) -> np.ndarray:
    if len(clock.stamps) == values.shape[-1]:
        return values
    shape = (*values.shape[:2], len(clock.stamps))
    check_memory(
        8 * np.prod(shape, dtype=float), "Filling the gaps", "Pass the stretches as trials."
    )
    spaced = np.full(shape, np.nan)
    spaced[..., clock.places] = values
    return spaced


def _plain(label: Hashable) -> Hashable:
    """A label that a result file can store."""
    if isinstance(label, tuple):
        return " ".join(map(str, label))
    if isinstance(label, np.generic):
        return label.item()
    return label if isinstance(label, str | int | float) else str(label)
