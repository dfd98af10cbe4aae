"""A working copy of a recording, without the functions of time and the artefacts that it shares.

A trend, a season or an evoked response predicts every channel that has it, and so passes for links.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tetoolkit.controls.artefacts import shared_artefacts
from tetoolkit.controls.choice import ALL, Controls
from tetoolkit.controls.deterministic_terms import without_terms
from tetoolkit.controls.gaps import present_mean
from tetoolkit.controls.term_scans import ROUNDING, Term
from tetoolkit.controls.trials import without_baselines, without_evoked
from tetoolkit.estimators.base import standardise

_SHORTEST_SEASON = 11.5  # samples; a faster peak of the spectrum is called a line


@dataclass(frozen=True)
class Component:
    """One thing that was taken out, and the positions of the channels that had it."""

    name: str  # one of `choice.BEFORE`
    channels: tuple[int, ...]
    period: float | None = None  # of a season or a line, in samples
    time: int | None = None  # of a step: the first sample after it
    n_samples: int | None = None  # of artefacts: how many are left out

    def __str__(self) -> str:
        if self.n_samples is not None:
            return f"{self.name} ({self.n_samples:,} samples left out)"
        if self.period is not None:
            return f"{self.name} (period {self.period:.4g} samples)"
        return self.name if self.time is None else f"{self.name} (at sample {self.time})"


@dataclass(frozen=True, eq=False)
class Adjustment:
    """The working copy and its components. It is false when there are none."""

    cleaned: np.ndarray  # the very array that was given, if there are no components
    components: tuple[Component, ...] = ()
    left_out: np.ndarray | None = None  # the (trial, time) mask of the artefacts

    def __bool__(self) -> bool:
        return bool(self.components)

    def __str__(self) -> str:
        *others, last = list(dict.fromkeys(map(str, self.components))) or [""]
        return f"{', '.join(others)} and {last}" if others else last

    def shared_by(self, first: int, second: int) -> str:
        """The name of the first component that two channels both had, or ""."""
        return next((c.name for c in self.components if {first, second} <= {*c.channels}), "")


def adjust(
    values: np.ndarray,
    controls: Controls = ALL,
    among: Sequence[int] | None = None,
    conditions: Any = None,
    sampling_rate: float | None = None,
    calendar: Sequence[float] = (),
    once: np.ndarray | None = None,
) -> Adjustment:
    """Take out what the channels ``among`` share, of ``(channel, trial, time)`` values.

    ``conditions`` labels each trial, and ``calendar`` lists known periods in samples.
    ``sampling_rate``, in Hz, only serves to call what repeats within a second a line. Where trials
    overlap, ``once`` is a ``(trial, time)`` mask that has each sample once.
    """
    flat, n_times = values.reshape(len(values), -1), values.shape[-1]
    used = np.flatnonzero(np.fmin.reduce(flat, axis=1) < np.fmax.reduce(flat, axis=1))
    used = used if among is None else np.intersect1d(used, among)
    is_graded = np.array([_is_graded(flat[channel]) for channel in used], dtype=bool)
    if len(used) < 2 or (values.shape[1] == 1 and is_graded.sum() < 2):
        return Adjustment(values)
    series, is_input = standardise(values[used]), np.isin(used, controls.inputs)
    standard, is_changed, components = series.copy(), np.zeros(len(used), dtype=bool), []

    def note(name: str, channels: np.ndarray, **details: Any) -> None:
        components.append(Component(name, tuple(used[channels].tolist()), **details))

    def name_of(term: Term) -> str:
        if not term.period or (term.is_estimated and term.period > n_times / 4):
            return "step" if term.time else "trend"
        shortest = max(_SHORTEST_SEASON * term.is_estimated, sampling_rate or 0)
        return "line" if term.period < shortest else "season"

    if "evoked response" in controls and (
        evoked := without_evoked(series, conditions, is_input, once)
    ):
        series, is_changed[:] = evoked[0], True
        note("evoked response", evoked[1])
    tried = np.flatnonzero(is_graded | is_input)
    periods = [period for period in calendar if 2 <= period <= n_times / 2]
    series[tried], terms = without_terms(
        series[tried], is_input[tried], periods, lambda term: name_of(term) in controls
    )
    for term, channels in terms:
        is_changed[tried[channels]], name = True, name_of(term)
        period = None if name == "trend" else term.period or None
        note(name, tried[channels], period=period, time=term.time or None)
    if "trial baselines" in controls and (baselines := without_baselines(series)):
        series, is_changed[:] = baselines[0], True
        note("trial baselines", baselines[1])
    left_out = None
    if "artefacts" in controls and (found := shared_artefacts(series, is_graded & ~is_input)):
        left_out = found[0]
        note("artefacts", found[1], n_samples=int(left_out.sum()))
    if not components:
        return Adjustment(values)
    cleaned = values.astype(np.float64)
    for place in np.flatnonzero(is_changed):
        cleaned[used[place]] = _in_units(series[place], standard[place], cleaned[used[place]])
    if left_out is not None:
        cleaned[used] = np.where(left_out, np.nan, cleaned[used])
    return Adjustment(cleaned, tuple(components), left_out)


def _is_graded(values: np.ndarray) -> bool:
    """False for spikes and settings, which mostly have one value or keep their last one.

    Subtracting a smooth function would give such a channel a course that it does not have.
    """
    some = np.sort(values[:: 1 + len(values) // 1000])
    some, start = some[some == some], values[:20_000]
    is_spiky = not some.size or np.mean(some == some[len(some) // 2]) >= 0.45
    return not is_spiky and np.mean(start[1:] == start[:-1]) < 0.9


def _in_units(left: np.ndarray, standard: np.ndarray, given: np.ndarray) -> np.ndarray:
    """What is ``left`` of a standardised channel, in its own units. Mere rounding becomes flat."""
    scale = (np.nanmax(given) - np.nanmin(given)) / (np.nanmax(standard) - np.nanmin(standard))
    is_explained = np.nanmean((left - present_mean(left, 1)) ** 2) < 10 * ROUNDING
    return left * scale * (not is_explained) + np.nanmean(given)
