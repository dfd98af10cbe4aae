"""Several parts of a recording as its trials or, side by side, as its channels."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from tetoolkit._runtime.errors import InputError
from tetoolkit._runtime.limits import check_memory
from tetoolkit.data.messages import listed
from tetoolkit.data.reading.contents import Contents, refuse_repeats
from tetoolkit.data.reading.options import Options
from tetoolkit.data.time.clock import Clock, check_order, counts_samples, exact_stamps, places_of
from tetoolkit.data.time.stamps import Stamps


def stack_trials(parts: Sequence[Contents], labels: list[Hashable], options: Options) -> Contents:
    """Trials of any length, aligned on their stamps if they share a clock, else at their starts."""
    first, names = parts[0], [name for part in parts for name in part.channels]
    times = [part.time for part in parts if part.time is not None and part.trials is None]
    if len(set(names)) == len(names) and len(times) == len(parts) > 1 and _overlap(times):
        return _side_by_side(parts, times, names)
    for label, part in zip(labels, parts, strict=True):
        if part.trials is not None or set(part.channels) != set(first.channels):
            raise InputError(
                f"Trial {label!r} must be one stretch of the channels {listed(first.channels)}, "
                f"but has {listed(part.channels)}{' in trials of its own' if part.trials else ''}. "
                "Tables of different channels are joined only if their time stamps overlap."
            )
    places, time, rate = _shared_clock(parts, options)
    length = max((int(each[-1]) + 1 for each in places if len(each)), default=0)
    shape = len(first.channels), len(parts), length
    check_memory(8 * np.prod(shape, dtype=float), "Padding the trials", "Split the longest ones.")
    numeric = all(entries.dtype.kind in "biuf" for part in parts for entries in part.entries)
    padded = np.full(shape, np.nan, dtype=float if numeric else object)
    position = {channel: i for i, channel in enumerate(first.channels)}
    for trial, (part, where) in enumerate(zip(parts, places, strict=True)):
        refuse_repeats(part.channels, part.channels)
        for channel, entries in zip(part.channels, part.entries, strict=True):
            padded[position[channel], trial, where] = entries[0]
    attrs = first.attrs if rate is None else {**first.attrs, "sampling_rate": rate}
    rows = None
    if all(part.rows is not None and part.index.equals(first.index) for part in parts):
        rows = np.full(shape[1:], np.nan)
        for trial, part in enumerate(parts):
            rows[trial, places[trial]] = part.rows
    return replace(first, entries=padded, time=time, trials=labels, attrs=attrs, rows=rows)


def _overlap(times: list[Stamps]) -> bool:
    """Whether the stamps are of one kind and unit, and share some time."""
    is_alike = len({(time.unit, time.values.dtype.kind in "mM") for time in times}) == 1
    return is_alike and max(t.values[0] for t in times) < min(t.values[-1] for t in times)


def _side_by_side(parts: Sequence[Contents], times: list[Stamps], names: list) -> Contents:
    """Parts with different channels, joined on their stamps at the first one's offset from UTC."""
    zones = [t.offsets or p.attrs.get("utc_offsets") for p, t in zip(parts, times, strict=True)]
    for i, time in enumerate(times):
        check_order(time.values)
        if zones[0] and zones[i]:
            first, own = (pd.Timestamp(str(zones[j]).split()[0]).utcoffset() for j in (0, i))
            times[i] = replace(time, values=time.values + np.timedelta64(first - own))
    union = np.unique(np.concatenate([time.values for time in times]))
    entries = [
        pd.Series(each[0], time.values).reindex(union).to_numpy()[None]
        for part, time in zip(parts, times, strict=True)
        for each in part.entries
    ]
    attrs = {key: value for key, value in parts[0].attrs.items() if key != "sampling_rate"}
    joined = Contents(entries, names, replace(times[0], values=union), attrs=attrs)
    return joined.noting("The tables hold different channels, and are joined on their stamps.")


def _shared_clock(
    parts: Sequence[Contents], options: Options
) -> tuple[list[np.ndarray], Stamps | None, float | None]:
    """Each trial's places, their stamps if the trials share them, and their sampling rate."""
    times = [part.time for part in parts if part.time is not None]
    if len(times) < len(parts):
        return [np.arange(part.entries[0].shape[-1]) for part in parts], None, None
    stated = [part.stated_rate(options) for part in parts]
    exact = [exact_stamps(time, rate) for time, rate in zip(times, stated, strict=True)]
    if (union := _union(exact)) is not None and _one_rate(stated):
        return [union.searchsorted(each) for each in exact], replace(times[0], values=union), None
    if all(time.is_count for time in times):  # a short trial alone may not show the step of 1
        steps = [np.diff(each.astype(np.int64)) for each in exact]
        if counts_samples(joined := np.concatenate(steps)) and joined.min() > 0:
            return [places_of(each, None) for each in steps], None, None
    clocks = [
        Clock.of(replace(time, values=stamps), rate)
        for time, stamps, rate in zip(times, exact, stated, strict=True)
    ]
    rates, ticks = [clock.sampling_rate for clock in clocks], [clock.tick for clock in clocks]
    kinds = "different sampling rates, from {:g} to {:g} Hz", "time steps of {:g} to {:g}"
    for known, kind in zip(([*filter(None, p)] for p in (rates, ticks)), kinds, strict=True):
        if not _one_rate(known):
            raise InputError(
                f"The trials have {kind.format(min(known), max(known))}. Bring them to one rate "
                "with te.resample or, if lags are to count rows, load the data with time=False."
            )
    return [clock.places for clock in clocks], None, rates[0]


def _union(stamps: list[np.ndarray]) -> np.ndarray | None:
    """All the trials' stamps, if they rise, mostly overlap and lie on one grid."""
    if len({each.dtype.kind in "mM" for each in stamps}) > 1:
        return None
    if any((each[1:] <= each[:-1]).any() for each in stamps):
        return None
    union = np.unique(np.concatenate(stamps))
    steps = [np.diff(each).min() for each in stamps if len(each) > 1]
    on_grid = not steps or np.diff(union).min() > 0.6 * max(steps)
    return union if on_grid and len(union) < 1.9 * max(map(len, stamps)) else None


def _one_rate(rates: Sequence[float | None]) -> bool:
    known = [rate for rate in rates if rate is not None]
    return not known or max(known) < 1.01 * min(known)
