"""A checked recording."""

from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from tetoolkit._runtime.errors import InputError, unknown_name
from tetoolkit._runtime.limits import check_memory
from tetoolkit.controls.adjustment import Adjustment, adjust
from tetoolkit.controls.choice import ALL, Controls
from tetoolkit.data.messages import counted, duration, listed, subject
from tetoolkit.data.overlap import each_once
from tetoolkit.data.time.clock import Clock
from tetoolkit.estimators.base import Estimator


@dataclass(frozen=True, eq=False)
class Recording:
    """Channels on one regular clock. ``values`` may be the user's own array: never write to it."""

    #: (channel, trial, time). Floats with NaN where missing, or integers if none is missing.
    values: np.ndarray
    channels: list[Hashable]
    clock: Clock | None = None  # None where the samples are simply counted
    trials: list[Hashable] | None = None
    sampling_rate: float | None = None  # in Hz
    attrs: dict[str, Any] = field(default_factory=dict)
    #: For each channel that held text, its symbols, by the codes that stand in ``values``.
    symbols: dict[Hashable, np.ndarray] = field(default_factory=dict)
    #: The condition of each trial, such as the name of its event.
    conditions: list[Hashable] | None = None
    #: Where trials overlap, their starts on one clock: in seconds or, without a rate, in samples.
    starts: np.ndarray | None = None
    #: Of a table: its index, and the row that each (trial, time) came from, or NaN.
    table_rows: tuple[pd.Index, np.ndarray] | None = None
    _adjustments: dict[Any, Adjustment] = field(default_factory=dict, init=False, repr=False)

    @property
    def summary(self) -> str:
        """The counts and the rate in one line."""
        trials = "" if self.trials is None else f"{counted(len(self.trials), 'trial')} of up to "
        pace = ""
        if rate := self.sampling_rate:
            pace = f" at {rate:g} Hz" if rate >= 1 else f", every {duration(1 / rate)}"
        channels = counted(len(self.channels), "channel")
        n_samples = self.values.shape[-1] if self.clock is None else len(self.clock.places)
        return f"{channels}, {trials}{counted(n_samples, 'sample')}{pace}"

    @property
    def reading(self) -> list[str]:
        """How the input was read, in sentences: its channels, clock, trials and missing codes."""
        lines = [f"Channels: {listed(self.channels, most=12)}."]
        lines += str(self.attrs.get("reading", "")).splitlines()
        if self.clock is not None:
            first, last = pd.Index(self.clock.stamps[[0, -1]])
            unit = f" {self.clock.unit}" if self.clock.unit else ""
            skips = int((np.diff(self.clock.places) > 1).sum())
            gaps = f", with {counted(skips, 'gap')} that no lag spans" if skips else ""
            lines.append(f"Time runs from {first} to {last}{unit}{gaps}.")
        if self.sampling_rate is None:
            lines.append("No sampling rate is known, so lags count samples.")
        if self.conditions is not None:
            counts = Counter(self.conditions).items()
            shown = ", ".join(f"{label!r} ({counted(n, 'trial')})" for label, n in counts)
            lines.append(f"Conditions: {shown}.")
        return lines

    @property
    def time(self) -> np.ndarray:
        """The time coordinate."""
        return np.arange(self.values.shape[-1]) if self.clock is None else self.clock.stamps

    @property
    def time_coordinate(self) -> xr.Variable:
        """The time with its unit. Samples that are only counted are put in seconds by the rate."""
        time, unit = self.time, None if self.clock is None else self.clock.unit
        if self.clock is None and self.sampling_rate is not None:
            time, unit = time / self.sampling_rate, "s"
        return xr.Variable("time", time, {"units": unit} if unit else {})

    @property
    def unordered(self) -> list[Hashable]:
        """The channels of text that cannot stand as numbers. Two symbols can, as 0 and 1."""
        return [label for label, symbols in self.symbols.items() if len(symbols) > 2]

    def index(self, label: Hashable) -> int:
        """The position of a channel. The label 3 is also found as "3"."""
        return channel_index(self.channels, label)

    def indices(self, labels: Any) -> list[int]:
        """The positions of one channel, of several, or of all for None."""
        return channel_indices(self.channels, labels)

    def pick(self, positions: list[int]) -> "Recording":
        """The recording of some channels."""
        channels = [self.channels[i] for i in positions]
        symbols = {label: self.symbols[label] for label in channels if label in self.symbols}
        values = take(self.values, positions)
        return replace(self, values=values, channels=channels, symbols=symbols)

    def once(self, where: np.ndarray | None = None) -> np.ndarray | None:
        """A ``(trial, time)`` mask, or None for all, without the samples that trials repeat."""
        if self.first_samples is None:
            return where
        present = ~np.isnan(self.values).all(axis=0)
        return each_once(self.first_samples, present if where is None else present & where)

    @property
    def first_samples(self) -> np.ndarray | None:
        """`starts`, in samples."""
        return None if self.starts is None else np.round(self.starts * (self.sampling_rate or 1))

    def adjusted(self, controls: Controls = ALL, among: Iterable[int] | None = None) -> Adjustment:
        """The functions of time that the channels ``among`` share, and a copy without them."""
        key = controls, tuple(range(len(self.channels)) if among is None else sorted(among))
        if key not in self._adjustments:
            self._adjustments[key] = self._adjust(*key) if controls else Adjustment(self.values)
        return self._adjustments[key]

    def _adjust(self, controls: Controls, among: tuple[int, ...]) -> Adjustment:
        # The controls hold some copies of all channels, and a column for each function of time.
        n_bytes = 8 * (7 * self.values.size + 30 * self.values[0].size)
        check_memory(n_bytes, "Looking for shared trends and rhythms", "Use a shorter stretch.")
        timing = self.sampling_rate, _calendar_periods(self.time), self.once()
        numeric = [c for c in among if self.channels[c] not in self.unordered]
        return adjust(self.values, controls, numeric, self.conditions, *timing)

    def series_for(self, estimator: Estimator) -> np.ndarray:
        """The values to hand to ``estimator.prepare``. Text is refused unless it can take it."""
        if (unordered := self.unordered) and estimator.name not in ("discrete", "knn"):
            raise InputError(
                f"{subject(unordered)} holds text, such as "
                f"{str(self.symbols[unordered[0]][0])!r}, and the {estimator.name} estimator needs "
                "numbers. Use estimator='discrete' for symbols, or leave the channel out."
            )
        return self.values

    def provenance(self) -> dict[str, Any]:
        """What a result should record about this input, as netCDF-safe attributes."""
        kept = ("file", "reading", "preprocessing", "known_to_mix")
        attrs = {key: text for key, text in self.attrs.items() if key in kept}
        if self.sampling_rate is not None:
            attrs["sampling_rate"] = self.sampling_rate
        return attrs

    def to_xarray(self, *, skipped: bool = True) -> xr.DataArray:
        """The recording over ``(channel, time)``, or ``(channel, trial, time)``.

        Without ``skipped``, the stamps that the clock skipped are left out again.
        """
        values = self.values
        if self.symbols:
            values = values.astype(object)
            for label, symbols in self.symbols.items():
                codes = np.nan_to_num(self.values[self.index(label)], nan=-1).astype(int)
                values[self.index(label)] = np.append(symbols.astype(object), np.nan)[codes]
        rate = {} if self.sampling_rate is None else {"sampling_rate": self.sampling_rate}
        coords, attrs = {"channel": self.channels, "time": self.time_coordinate}, rate | self.attrs
        data = xr.DataArray(values, coords, ("channel", "trial", "time"), "signal", attrs)
        if not skipped and self.clock is not None and len(self.clock.places) < values.shape[-1]:
            data = data.isel(time=self.clock.places)
        if self.conditions is not None:
            data = data.assign_coords(condition=("trial", self.conditions))
        if self.starts is not None:
            data = data.assign_coords(trial_start=("trial", self.starts))
        return data.isel(trial=0) if self.trials is None else data.assign_coords(trial=self.trials)


def _calendar_periods(time: np.ndarray) -> list[float]:
    """The samples in a day, a week and a year of 365.25 days, if ``time`` holds dates."""
    if time.dtype.kind != "M" or len(time) < 2:
        return []
    per_day = (len(time) - 1) / ((time[-1] - time[0]) / np.timedelta64(1, "D"))
    periods = per_day * np.array([1, 7, 365.25])
    # Months and working days are uneven, but a whole number of them makes a year or a week.
    is_whole = np.abs(periods - periods.round()) * len(time) < periods**2 / 10
    is_whole &= np.ptp(np.diff(time)) > np.timedelta64(0)
    return np.where(is_whole, periods.round(), periods).tolist()


def as_list(items: Any) -> list[Any]:
    """No item (None), one or several, as a list."""
    if hasattr(items, "__array__"):
        items = np.asarray(items).tolist()
    if items is None:
        return []
    return list(items) if isinstance(items, Iterable) and not isinstance(items, str) else [items]


def channel_index(channels: list[Hashable], label: Hashable) -> int:
    """The position of ``label`` among ``channels``, compared as text."""
    for position, channel in enumerate(channels):
        if str(channel) == str(label):
            return position
    raise unknown_name("channel", label, channels)


def channel_indices(channels: list[Hashable], labels: Any) -> list[int]:
    """The positions, each once, of one label, of several, or of all ``channels`` for None."""
    if labels is None:
        return list(range(len(channels)))
    if not (wanted := as_list(labels)):
        raise InputError("An empty list of channels was given. Name at least one, or pass None.")
    return list(dict.fromkeys(channel_index(channels, label) for label in wanted))


def take(values: np.ndarray, positions: list[int]) -> np.ndarray:
    """``values[positions]``, as a view where the positions are evenly spaced."""
    first, last = positions[0], positions[-1]
    step = positions[1] - first if len(positions) > 1 else 1
    if positions == list(range(first, last + step, step)):
        return values[first::step][: len(positions)]
    return values[positions]
