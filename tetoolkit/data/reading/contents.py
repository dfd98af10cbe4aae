"""A container's unchecked contents, and the checks that make them a `Recording`."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from tetoolkit._runtime.errors import InputError
from tetoolkit._runtime.events import warn
from tetoolkit._runtime.limits import check_memory, check_size
from tetoolkit.data.messages import listed
from tetoolkit.data.overlap import shared_starts
from tetoolkit.data.reading.options import Options, as_rate
from tetoolkit.data.reading.values import as_numbers, missing_codes, stated_codes
from tetoolkit.data.recording import Recording, as_list, channel_index, channel_indices, take
from tetoolkit.data.time.clock import Clock
from tetoolkit.data.time.stamps import Stamps


@dataclass(frozen=True)
class Contents:
    """For each channel, ``(trial, time)`` entries of any type."""

    entries: np.ndarray | list[np.ndarray]
    channels: list[Hashable]
    time: Stamps | None = None
    trials: list[Hashable] | None = None
    attrs: dict[str, Any] = field(default_factory=dict)
    conditions: list[Hashable] | None = None
    starts: np.ndarray | None = None  # of the trials, as in `Recording`, but not yet confirmed
    #: Of a table: the row of each (trial, time), and the table's index.
    rows: np.ndarray | None = None
    index: Any = None

    def stated_rate(self, options: Options) -> float | None:
        """The rate that helps to read the stamps: the user's, or that in the attributes."""
        if options.sampling_rate and self.time is not None and not self.time.is_count:
            return options.sampling_rate
        return as_rate("sampling_rate", self.attrs.get("sampling_rate"))

    def place(self, position: int) -> str:
        """A flat position within a channel, in words."""
        trial, sample = divmod(position, self.entries[0].shape[-1])
        stamp = f"index {sample}" if self.time is None else f"time {self.time.values[sample]}"
        within = "" if self.trials is None else f" of trial {self.trials[trial]!r}"
        return f"sample {sample + 1} ({stamp}){within}"

    def noting(self, *notes: str) -> "Contents":
        """The contents with more sentences on how they were read."""
        lines = dict.fromkeys([*str(self.attrs.get("reading", "")).splitlines(), *notes])
        return replace(self, attrs={**self.attrs, "reading": "\n".join(lines)}) if notes else self


def refuse_repeats(names: list[Hashable], used: list[Hashable]) -> None:
    """Refuse a name that is ``used`` and comes twice among ``names``."""
    counts = Counter(map(str, names))
    if repeated := dict.fromkeys(str(name) for name in used if counts[str(name)] > 1):
        others = [name for name in used if str(name) not in repeated]
        raise InputError(
            f"The channel name {listed(repeated)} is repeated. Give each column its own, in a file "
            f"with names=, or read only others, as in channels={others[:4] or ''}."
        )


def unequal_lengths(series: Iterable[Any]) -> InputError:
    """The error for channels of unequal length."""
    if all(np.ndim(each) == 1 and list(each) == sorted(each) for each in series):
        return InputError(
            "The channels differ in length and each rises, as the times of spikes or events do. "
            "Turn them into counts with te.bin_events(times, width=...)."
        )
    return InputError("The channels differ in length. Pad the short ones with NaN.")


def checked(raw: Contents, options: Options) -> Recording:
    """The recording of the channels that ``options`` want, on a regular clock."""
    if not raw.channels or raw.entries[0].size == 0:
        raise InputError("The recording is empty. It needs channels with samples in them.")
    positions = channel_indices(raw.channels, options.channels)
    channels = [_plain(raw.channels[i]) for i in positions]
    refuse_repeats(raw.channels, [raw.channels[i] for i in positions])
    check_size(len(channels), raw.entries[0].size)
    read = [as_numbers(raw.entries[i], raw.channels[i], raw.place) for i in positions]
    symbols = {c: found for c, (_, found) in zip(channels, read, strict=True) if found is not None}
    if isinstance(raw.entries, np.ndarray) and raw.entries.dtype.kind in "biuf":
        values = take(raw.entries, positions)
    else:
        values = np.stack([numbers for numbers, _ in read])
    if values.dtype.kind in "bf":
        values = values.view(np.uint8) if values.dtype == bool else values.astype(float, copy=False)
    numeric = {i: label for i, label in enumerate(channels) if label not in symbols}
    values, raw = _without_codes(values, numeric, raw, options.missing)
    clock, time, rate, attrs, rows = None, raw.time, raw.stated_rate(options), raw.attrs, raw.rows
    is_counted = time and time.is_count and np.array_equal(time.values, np.arange(values.shape[-1]))
    if time is not None and (rate or not is_counted):
        clock = Clock.of(time, rate)
        values, rate = _with_gaps(values, clock), clock.sampling_rate
        rows = None if rows is None else _with_gaps(rows, clock)
        attrs = attrs | ({"utc_offsets": time.offsets} if time.offsets else {})
    if stated := options.sampling_rate:
        if rate is None or abs(rate - stated) > 0.01 * stated:
            if rate and (clock is None or clock.unit or clock.stamps.dtype.kind in "mM"):
                warn(f"The data's rate is {rate:g} Hz; sampling_rate={stated:g} is used instead.")
            clock = None
        rate, attrs = float(stated), attrs | {"sampling_rate": float(stated)}
    raw, starts = replace(raw, attrs=attrs), shared_starts(values, raw.starts, rate or 1)
    if starts is not None:
        raw = raw.noting("The trials overlap. A sample that several of them hold is a target once.")
    found = Recording(values, channels, clock, raw.trials, rate, raw.attrs, symbols, raw.conditions)
    return replace(found, starts=starts, table_rows=None if rows is None else (raw.index, rows))


def _without_codes(
    values: np.ndarray, channels: dict[int, Hashable], raw: Contents, missing: Any
) -> tuple[np.ndarray, Contents]:
    """``values`` with NaN for the codes that ``missing`` states, and for those that are certain."""
    is_by_channel = isinstance(missing, Mapping)
    for label in missing if is_by_channel else ():
        channel_index(raw.channels, label)
    # What was read with missing=, saved or simulated is not searched for codes again.
    is_settled = raw.attrs.keys() & {"missing_codes", "tetoolkit_version"}
    codes, certain, doubtful = {}, {}, {}
    for i, label in channels.items():
        stated = stated_codes(missing, label)
        numbers = [code for code in stated or [] if not isinstance(code, str)]
        codes[i] = [*numbers, *np.array(numbers, np.float32).tolist()]
        # One list of codes for all channels does not end the search for further codes.
        if not is_settled and (stated is None or (stated and not is_by_channel)):
            found, unsure = missing_codes(values[i])
            if found := [code for code in found if code not in codes[i]]:
                certain[label], codes[i] = found, codes[i] + found
            if unsure and stated is None:
                doubtful[label] = unsure
    if doubtful:
        raise _ask_about_codes(doubtful, certain, missing or {}, values)
    if missing is not None:
        raw = replace(raw, attrs=raw.attrs | {"missing_codes": listed(as_list(missing)) or "none"})
    if not any(codes.values()):
        return values, raw
    values, counts = values.astype(float), []
    for i, found in codes.items():
        if (absent := np.isin(values[i], found)).any():
            shown = " and ".join(f"{code:g}" for code in np.unique(values[i][absent]))
            counts.append(f"{channels[i]!r} holds {shown} in {absent.sum():,} of its samples")
            values[i][absent] = np.nan
    note = f"Codes for a missing value: {'; '.join(counts[:8])}{'; and more' * (len(counts) > 8)}."
    if certain:
        warn(f"{note} To keep them as values, load the data with missing=[].")
    return values, raw.noting(note) if counts else raw


def _ask_about_codes(doubtful: dict, certain: dict, stated: dict, values: np.ndarray) -> InputError:
    """The question about codes that may be values. Each answer is complete for all channels."""
    kept: Any = {label: as_list(codes) for label, codes in stated.items()}
    kept |= {label: certain.get(label, []) for label in doubtful}
    lost: Any = kept | {label: kept[label] + codes for label, codes in doubtful.items()}
    label, (code, *_) = next(iter(doubtful.items()))
    if not certain and lost == {label: [code]} and (values == code).any(axis=(1, 2)).sum() == 1:
        lost, kept = code, []
    return InputError(
        f"Channel {label!r} holds {code:g}, which stands out from its other values. If such codes "
        f"mean a missing value, load the data with missing={lost}; if they are values, with "
        f"missing={kept}."
    )


def _with_gaps(values: np.ndarray, clock: Clock) -> np.ndarray:
    if len(clock.stamps) == values.shape[-1]:
        return values
    shape = (*values.shape[:-1], len(clock.stamps))
    check_memory(8 * math.prod(shape), "Filling the gaps", "Pass the stretches as trials.")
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
