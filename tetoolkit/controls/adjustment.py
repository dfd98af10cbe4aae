"""What channels share through the clock, and a working copy of them without it.

A trend, a season, a line or a step predicts every channel that holds it, and so passes for links.
Such a term is accepted where it predicts channels better than their own past does.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tetoolkit._runtime.context import checkpoint
from tetoolkit.controls import clock_trials
from tetoolkit.controls.artefacts import shared_artefacts
from tetoolkit.controls.choice import ALL, BEFORE, Controls
from tetoolkit.controls.clock_candidates import LEVEL, Scan, Term, evidence, step_gains
from tetoolkit.controls.clock_regression import (
    autoregression,
    bridged,
    filtered,
    lag_windows,
    nonlinear_variance,
    present_mean,
    regression,
)
from tetoolkit.regression.lags import has_missing

_ORDER = 6  # of the autoregressions
_LONGEST_MEMORY = 24  # lags by which they grow to span a season
_SHORTEST = 48  # samples in a trial
# These bound the work on large recordings.
_ROUNDS = 6, 24  # the fewest and the most; between them the search has `_VALUES_IN_ALL`
_VALUES_IN_ALL = 1 << 22
_VALUES_PER_SCAN = 1 << 20
_CHANNELS_TESTED = 8
_HELD, _SAMPLES_FOR_STEPS = 0.9, 20_000  # a channel that so often keeps its value is left alone
_SLOW = 4 * np.pi  # radians in a trial, for each degree of a trend
_STEP_REACH = 25  # samples within which a channel's own step must not fit clearly better
_SHORTEST_SEASON = 11.5  # samples; a faster sinusoid is called a line


@dataclass(frozen=True)
class Component:
    """One function of the clock, and the positions of the channels that hold it."""

    #: "trend", "season", "line", "step", "artefacts", "evoked response" or "trial baselines".
    name: str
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
    """The components of a recording. False when it has none."""

    cleaned: np.ndarray  # the values without them; the very same array if there are none
    components: tuple[Component, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.components)

    def __str__(self) -> str:
        *others, last = list(dict.fromkeys(map(str, self.components))) or [""]
        return f"{', '.join(others)} and {last}" if others else last

    def shared_by(self, first: int, second: int) -> str:
        """The name of the first component that two channels both hold, or ""."""
        return next((c.name for c in self.components if {first, second} <= {*c.channels}), "")


def adjust(
    values: np.ndarray,
    conditions: Any = None,
    sampling_rate: float | None = None,
    controls: Controls = ALL,
) -> Adjustment:
    """Find what ``(channel, trial, time)`` values share through the clock, and regress it out.

    ``conditions`` labels each trial, and each condition has its own evoked response.
    ``sampling_rate``, in Hz, only serves to call what repeats within a second a line.
    """
    flat = values.reshape(len(values), -1)
    varying = np.flatnonzero(np.fmin.reduce(flat, axis=1) < np.fmax.reduce(flat, axis=1))
    is_graded = _is_graded(flat[:, :: 1 + flat.shape[1] // 1000][varying])
    is_graded &= np.mean(np.diff(flat[varying, :_SAMPLES_FOR_STEPS]) == 0, axis=1) < _HELD
    if len(varying) < 2 or (values.shape[1] == 1 and is_graded.sum() < 2):
        return Adjustment(values)
    series, centre, scale = _standardised(values[varying])
    components = []

    def note(name: str, holders: np.ndarray, **details: Any) -> None:
        components.append(Component(name, tuple(varying[holders].tolist()), **details))

    if evoked := "evoked response" in controls and clock_trials.without_evoked(series, conditions):
        series = evoked[0]
        note("evoked response", evoked[1])
    n_times = series.shape[-1]
    is_free = ~np.isin(varying, controls.inputs) & any(name in controls for name in BEFORE[:4])
    series, terms = _without_shared_terms(series, is_graded & is_free)
    for term, holders in terms:
        period = 1 / term.at if term.kind == "line" else float(term.at)
        if term.kind == "step":
            note("step", holders, time=int(term.at))
        elif term.kind == "trend" or period > n_times / 4:
            note("trend", holders)
        else:
            shortest = max(_SHORTEST_SEASON * (term.kind == "line"), sampling_rate or 0)
            note("line" if period < shortest else "season", holders, period=period)
    if level := "trial baselines" in controls and clock_trials.without_baselines(series):
        series = level[0]
        note("trial baselines", level[1])
    if artefacts := "artefacts" in controls and is_graded.all() and shared_artefacts(series):
        note("artefacts", artefacts[1], n_samples=int(artefacts[0].sum()))
    if not components:
        return Adjustment(values)
    # An evoked response and baselines leave every channel; the other terms only their holders.
    changed = np.any([holders for _, holders in terms], axis=0) | bool(evoked or level)
    changed = np.broadcast_to(changed, varying.shape)
    cleaned = values.astype(np.float64)
    cleaned[varying[changed]] = (series * scale + centre)[changed]
    if artefacts:  # their size is unknown at every sample, so conditioning on it leaves those out
        cleaned[:, artefacts[0]] = np.nan
    return Adjustment(cleaned, tuple(components))


def _is_graded(samples: np.ndarray) -> np.ndarray:
    """Which channels are not mostly one value, like spikes, which subtraction would ruin."""
    ordered = np.sort(samples, axis=1)  # NaN comes last
    counts = (ordered == ordered).sum(axis=1)
    median = ordered[np.arange(len(ordered)), counts // 2, None]
    return (ordered == median).sum(axis=1) < 0.45 * counts


def _standardised(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Channels of mean 0 and variance 1, with the centre and scale that restore them."""
    flat = values.reshape(len(values), -1).astype(np.float64, copy=False)
    centre = present_mean(flat, 1)
    flat = flat - centre
    extent = np.fmax.reduce(np.abs(flat), axis=1, keepdims=True)  # so that squares do not overflow
    scale = extent * np.sqrt(present_mean((flat / extent) ** 2, 1))
    return (flat / scale).reshape(values.shape), centre[..., None], scale[..., None]


def _without_shared_terms(
    series: np.ndarray, eligible: np.ndarray
) -> tuple[np.ndarray, list[tuple[Term, np.ndarray]]]:
    """The series without the terms that two or more channels hold, and each term's holders.

    Forward selection: the candidate with most evidence joins, and its holders are fitted again.
    """
    n_trials, n_times = series.shape[1:]
    if n_times < _SHORTEST or eligible.sum() < 2 or not (order := _order(series)):
        return series, []
    centred = series - present_mean(series, 2)
    residuals, channels = centred.copy(), np.flatnonzero(eligible)
    # A long recording is scanned as the sums of a few groups of its channels.
    groups = np.array_split(channels, np.clip(_VALUES_PER_SCAN // series[0].size, 2, len(channels)))
    accepted: list[tuple[Term, np.ndarray]] = []
    refused: list[Term] = []
    longer = order
    for _ in range(np.clip(_VALUES_IN_ALL // series.size, *_ROUNDS)):
        trends = [term for term, _ in accepted if term.kind == "trend"]
        sums = np.array([bridged(residuals[group]).sum(axis=0) for group in groups])
        scores, tests = {}, {}
        candidates = Scan(sums, order).candidates(refused, has_trend=bool(trends))
        longer = max(longer, _spanning([term for term, _ in candidates], series))
        for term, gains in candidates:
            tested = np.concatenate([groups[i] for i in np.argsort(-gains)])[:_CHANNELS_TESTED]
            gains = _confirmed_gains(term, residuals, tested, longer, trends)
            scores[term] = float(evidence(term.kind, gains, term.size * n_trials, n_times))
            tests[term] = tested, gains > 0
        if not scores:
            break
        refused += [term for term, score in scores.items() if score <= 0]
        if scores[best := max(scores, key=scores.__getitem__)] > 0:
            (tested, holders), design = tests[best], _design(best, trends, n_times)
            for channel in np.setdiff1d(channels, tested):
                holders[channel] = _gain(best, design, residuals[channel], order)[0] > 0
            accepted.append((best, holders))
            refused = [term for term in refused if term.kind != "step"]
            residuals[holders] = centred[holders] - _fitted(centred, accepted, order, holders)
    # Lines may wander, and so may the level, which the first trend or step stands for.
    places = [place for place, (_, holders) in enumerate(accepted) if holders.sum() > 1]
    lines = [place for place in places if accepted[place][0].kind == "line"]
    for place in lines + [p for p in places if accepted[p][0].kind in ("trend", "step")][:1]:
        term, holders = accepted[place]
        some = bridged(residuals[np.flatnonzero(holders)[:_CHANNELS_TESTED]])
        if (wider := Scan(some, order).with_wander(term)).wander:
            accepted[place] = wider, holders
            residuals[holders] = centred[holders] - _fitted(centred, accepted, order, holders)
    shared = [(term, holders) for term, holders in accepted if holders.sum() > 1]
    if not shared:
        return series, []
    # A channel that holds a shared term also loses its own, which were fitted together with it.
    is_changed = np.any([holders for _, holders in shared], axis=0)
    return np.where(is_changed[:, None, None], series - centred + residuals, series), shared


def _order(series: np.ndarray) -> int:
    """The longest autoregression that gaps leave the typical channel a third of its rows for."""
    if not has_missing(series):
        return _ORDER
    present = ~np.isnan(series)
    for order in range(_ORDER, 0, -1):
        rows = lag_windows(present, order).all(axis=2).sum(axis=(1, 2))
        if np.median(rows) > np.median(present.sum(axis=(1, 2))) / 3:
            return order
    return 0


def _spanning(terms: list[Term], series: np.ndarray) -> int:
    """An order that spans the short seasons among ``terms``, since a memory can pass for one."""
    longest = min(_LONGEST_MEMORY, series.shape[-1] // 10)
    periods = [period for term in terms for period in term.periods if period <= longest]
    return 0 if not periods or has_missing(series) else max(periods) + 1


def _design(term: Term, trends: list[Term], n_times: int) -> np.ndarray:
    """A term's functions. A trend has taken part of a step, so it is fitted again with that."""
    longest = sorted(trends, key=lambda trend: trend.size)[-1:] if term.kind == "step" else []
    return np.vstack([each.design(n_times) for each in (term, *longest)])


def _gain(
    term: Term, design: np.ndarray, values: np.ndarray, order: int
) -> tuple[float, np.ndarray]:
    """The term's likelihood ratio in one channel, 0 unless significant; and the residual."""
    from scipy.special import chdtri

    checkpoint()
    freedom = term.size * len(values)
    _, before, n_rows = autoregression(values, order)
    if n_rows < 3 * (freedom + order):
        return 0.0, values
    residual = values - regression(values, design, term.periods, order, refits=1)
    weights, after, _ = autoregression(residual, order)
    gain, enough = (n_rows - freedom / 2 - order) * np.log(before / after), chdtri(freedom, LEVEL)
    if gain > enough and term.kind == "trend":
        # Every root as slow as the trend adds to what chance gains. The evidence allows for one.
        gain /= max(1, np.sum(np.abs(1 - np.roots(weights[::-1])) * n_rows < _SLOW * term.size))
    if gain > enough and term.kind == "step":
        # One large innovation can pass for a step, but it does not change the level for long.
        is_brief = np.nanvar(residual) > (1 - enough / n_rows) * np.nanvar(values)
        gain *= not (is_brief or _steps_elsewhere(term, values, weights, after))
    return gain * (gain > enough), residual


def _confirmed_gains(
    term: Term, series: np.ndarray, tested: np.ndarray, order: int, trends: list[Term]
) -> np.ndarray:
    """Each channel's likelihood ratio for a term; 0 but for the ``tested`` ones that hold it."""
    n_channels, n_trials, n_times = series.shape
    design, gains = _design(term, trends, n_times), np.zeros(n_channels)
    for channel in tested:
        gain, residual = _gain(term, design, series[channel], order)
        if not gain:
            continue
        # A rhythm that the channel's own nonlinear dynamics make is no function of the clock:
        # subtracting it makes the channel harder to predict, not easier.
        if nonlinear_variance(residual, order) < nonlinear_variance(series[channel], order):
            gains[channel] = gain
        elif evidence(term.kind, np.array([gain]), term.size * n_trials, n_times) > 0:
            return np.zeros(n_channels)
    return gains


def _steps_elsewhere(term: Term, values: np.ndarray, weights: np.ndarray, variance: float) -> bool:
    """Whether the channel steps a little earlier or later, as it does at the end of a link."""
    white = filtered(values, weights) / np.sqrt(variance)
    gains, time = step_gains(np.nan_to_num(white - present_mean(white, 1)), weights), int(term.at)
    nearby = gains[max(time - _STEP_REACH, 0) : time + _STEP_REACH]
    return bool(nearby.max() - gains[time] > -4 * np.log(LEVEL))


def _fitted(
    series: np.ndarray, terms: list[tuple[Term, np.ndarray]], order: int, channels: np.ndarray
) -> np.ndarray:
    """The joint regression of each of the masked ``channels`` on the terms that it holds."""
    designs, fits = {term: term.design(series.shape[-1]) for term, _ in terms}, []
    for channel in np.flatnonzero(channels):
        checkpoint()
        held = [term for term, holders in terms if holders[channel]]
        periods = [period for term in held for period in term.periods]
        fits.append(
            regression(series[channel], np.vstack([designs[term] for term in held]), periods, order)
        )
    return np.array(fits)
