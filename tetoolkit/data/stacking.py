"""Separate stretches of recording as the trials of one."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from tetoolkit._runtime.errors import InputError
from tetoolkit._runtime.limits import check_memory
from tetoolkit.data.clock import Clock, exact_stamps
from tetoolkit.data.messages import listed
from tetoolkit.data.validation import Unchecked, refuse_repeats


def stack_trials(parts: Sequence[Unchecked], labels: list[Hashable]) -> Unchecked:
    """Trials of any length, aligned on their stamps if they share a clock, else at their starts."""
    first = parts[0]
    for label, part in zip(labels, parts, strict=True):
        if part.trials is not None or set(part.channels) != set(first.channels):
            raise InputError(
                f"Trial {label!r} must be one stretch of the channels {listed(first.channels)}, "
                f"but has {listed(part.channels)}{' in trials of its own' if part.trials else ''}."
            )
    places, time, rate = _shared_clock(parts)
    length = max((int(each[-1]) + 1 for each in places if len(each)), default=0)
    shape = len(first.channels), len(parts), length
    check_memory(8 * np.prod(shape, dtype=float), "Padding the trials", "Split the longest ones.")
    numeric = all(cells.dtype.kind in "biuf" for part in parts for cells in part.cells)
    padded = np.full(shape, np.nan, dtype=float if numeric else object)
    position = {channel: i for i, channel in enumerate(first.channels)}
    for trial, (part, where) in enumerate(zip(parts, places, strict=True)):
        refuse_repeats(part.channels)
        for channel, cells in zip(part.channels, part.cells, strict=True):
            padded[position[channel], trial, where] = cells[0]
    attrs = first.attrs if rate is None else {**first.attrs, "sampling_rate": rate}
    return replace(first, cells=padded, time=time, trials=labels, attrs=attrs)


def _shared_clock(
    parts: Sequence[Unchecked],
) -> tuple[list[np.ndarray], pd.Index | None, float | None]:
    """Each trial's places, their stamps if the trials share them, and their sampling rate."""
    if any(part.time is None for part in parts):
        return [np.arange(part.cells[0].shape[-1]) for part in parts], None, None
    stated = [part.stated_rate for part in parts]
    exact = [exact_stamps(p.time, rate, p.unit) for p, rate in zip(parts, stated, strict=True)]
    if (union := _union([stamps for stamps, _ in exact])) is not None and _one_rate(stated):
        return [union.searchsorted(stamps) for stamps, _ in exact], pd.Index(union), None
    clocks = [
        Clock.of(pd.Index(stamps), rate, unit)
        for (stamps, unit), rate in zip(exact, stated, strict=True)
    ]
    rates = [clock.sampling_rate for clock in clocks]
    if not _one_rate(rates):
        raise InputError(
            f"The trials have different sampling rates, from {min(filter(None, rates)):g} to "
            f"{max(filter(None, rates)):g} Hz. Bring them to one rate with te.resample."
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


def _one_rate(rates: list[float | None]) -> bool:
    known = [rate for rate in rates if rate is not None]
    return not known or max(known) < 1.01 * min(known)
