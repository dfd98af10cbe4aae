"""The trend, line, season and step that look most promising in a recording.

These scans are quick and work on all channels at once. `clock.py` then tests what they propose.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tetoolkit.controls.clock_regression import (
    filter_of,
    filtered,
    lag_products,
    lag_windows,
    sphering,
)

LEVEL = 0.01  # of the search for each kind of term
_DEGREES = np.array([1, 2, 3, 5, 8, 12, 18, 26, 36])
_SAMPLES_PER_DEGREE = 20
_NEIGHBOURS = 41  # frequencies whose median is the background of a line
_LINE_HEIGHT = 25  # over that median, which a smooth spectrum reaches about once in 10,000
_LINE_SHARPNESS = 3  # over the power just beside it
_ENOUGH_TRIALS = 8  # to show that a line has the same power in each
_LINES_TRIED, _HARMONICS = 3, 12
_SIDEBAND = 3.0  # the least power around a term that counts, as a multiple of the background
_MOST_WANDER = 128
_LONGEST_SEASON = 800
_FEWEST_CYCLES = 4
_LARGEST_DESIGN = 1 << 24  # values
_SAMPLES_PER_TRIAL = 25  # trials that are shorter than this times their number are epochs
_SHORTEST_LEVEL = 10  # samples on either side of a step
# Beside a root of the autoregression near the unit circle, each coefficient gains this much more
# than chi-squared by chance (Dickey and Fuller 1981).
_ALLOWANCE = {"trend": 4.0, "line": 3.0, "season": 0.25, "step": 3.0}


@dataclass(frozen=True)
class Term:
    """A family of functions of time."""

    kind: str
    at: float  # a trend's degree, a line's cycles per sample, a season's period or a step's time
    harmonics: int = 1  # of a line, with which it can be a season of a period that is not whole
    wander: int = 0  # the slow cosines that are added to it, or that modulate a line

    @property
    def size(self) -> int:
        """The number of coefficients."""
        sizes = {"trend": self.at, "line": 2 * self.harmonics, "season": self.at - 1, "step": 1}
        return int(sizes[self.kind])

    @property
    def periods(self) -> list[int]:
        """The period, if this is a season."""
        return [int(self.at)] if self.kind == "season" else []

    def design(self, n_times: int) -> np.ndarray:
        """The ``(function, time)`` values. A season has none: it is fitted by its period."""
        time = np.arange(n_times)
        slow = np.cos(np.outer(np.arange(self.wander + 1), np.pi * (time + 0.5) / n_times))
        if self.kind == "trend":
            curves = np.polynomial.legendre.legvander(np.linspace(-1, 1, n_times), self.size).T
            return np.vstack([curves[1:], slow[1:]])
        if self.kind == "line":
            phases = 2 * np.pi * self.at * np.outer(np.arange(1, self.harmonics + 1), time)
            waves = np.stack([np.cos(phases), np.sin(phases)], axis=1).reshape(-1, n_times)
            return np.vstack([waves, slow[1:] * waves[0], slow[1:] * waves[1]])
        if self.kind == "season":
            return np.zeros((0, n_times))
        return np.vstack([time >= self.at, slow[1:]])


#: A term, and the likelihood ratio that the scan gave it in each channel.
Candidate = tuple[Term, np.ndarray]


def evidence(kind: str, gains: np.ndarray, freedom: float | np.ndarray, n_times: int) -> np.ndarray:
    """By how much ``(channel, ...)`` likelihood ratios exceed chance. A term passes above 0.

    Each ratio becomes -2 log p by Chernoff's bound. The best k channels are summed, less the cost
    of choosing them, and of choosing the term among all of its kind.
    """
    ratio = np.maximum(gains / freedom - _ALLOWANCE[kind], 1.0)
    best_first = -np.sort(-freedom * (ratio - 1 - np.log(ratio)), axis=0)
    k = np.arange(1, len(gains) + 1).reshape(-1, *[1] * (gains.ndim - 1))
    pooled = (best_first - 2 * np.log((len(gains) + 1 - k) / k) - 2).cumsum(axis=0).max(axis=0)
    choices = {"trend": 1, "season": min(n_times, _LONGEST_SEASON)}.get(kind, n_times)
    return pooled - 2 * np.log(choices / LEVEL)


def step_gains(innovations: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The chi-squared of a step at each time, from ``(..., trial, row)`` innovations."""
    order, n_rows = weights.shape[-1] - 1, innovations.shape[-1]
    later = np.zeros((*innovations.shape[:-1], n_rows + order))
    later[..., :n_rows] = innovations[..., ::-1].cumsum(axis=-1)[..., ::-1]
    score = (filtered(later, weights[..., None, ::-1]) ** 2).sum(axis=-2)
    # A filtered step rises through the filter's partial sums, and then stays at the last.
    rise = weights[..., ::-1].cumsum(axis=-1)
    rise, height = rise[..., :-1], rise[..., -1:]
    length = (n_rows - order - np.arange(n_rows)).clip(0)
    total = rise.sum(axis=-1, keepdims=True) + height * length
    scatter = (rise**2).sum(axis=-1, keepdims=True) + height**2 * length - total**2 / n_rows
    gains = np.zeros((*score.shape[:-1], n_rows + order))
    gains[..., order:] = score / scatter.clip(1e-12)
    gains[..., : order + _SHORTEST_LEVEL] = gains[..., -_SHORTEST_LEVEL:] = 0.0
    return gains


class Scan:
    """The autoregressions of ``(channel, trial, time)`` series without gaps."""

    def __init__(self, series: np.ndarray, order: int) -> None:
        self.series, self.rows = series, lag_windows(series, order)
        self.n_trials, self.n_times = series.shape[1:]
        self.n_rows = self.rows[0, :, 0].size
        self.moments = lag_products(self.rows) / self.n_rows
        weights, self.variance = filter_of(self.moments)
        self.innovations = self._whitened(weights, self.variance)

    def candidates(self, refused: list[Term], has_trend: bool) -> list[Candidate]:
        """At most one term of each kind, none like those ``refused``."""
        terms = list(self._line(refused))
        if self.n_times >= _SAMPLES_PER_TRIAL * self.n_trials:  # epochs are too short for the rest
            terms += [*self._trend_and_step(has_trend), *self._season()]
        return [(term, gains) for term, gains in terms if term not in refused]

    def _whitened(self, weights: np.ndarray, variance: np.ndarray) -> np.ndarray:
        white = filtered(self.series, (weights / np.sqrt(variance)[:, None])[:, None])
        return white - white.mean(axis=-1, keepdims=True)

    def _beside(self, basis: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The ``(channel, size)`` filters and likelihood ratios, beside the first few functions."""
        parts = np.vecdot(self.rows[:, :, None], basis[:, None]).swapaxes(1, 2)
        explained = (parts.mT @ parts).cumsum(axis=1)[:, sizes - 1] / self.n_rows
        weights, variance = filter_of(self.moments[:, None] - explained)
        return weights, self.n_rows * np.log(self.variance[:, None] / variance.clip(1e-300))

    def _trend_and_step(self, has_trend: bool) -> Iterator[Candidate]:
        most = min(self.n_times // _SAMPLES_PER_DEGREE, _LARGEST_DESIGN // self.n_times)
        degrees = _DEGREES[: max(1, _DEGREES.searchsorted(most, "right"))]
        weights, gains = self._beside(_polynomials(int(degrees[-1]), self.rows.shape[-1]), degrees)
        scores = evidence("trend", gains, degrees * self.n_trials, self.n_times)
        if scores.max() > 0:
            yield Term("trend", degrees[scores.argmax()]), gains[:, scores.argmax()]
        # A large step gives the plain autoregression a unit root, which hides it.
        weights = weights[:, min(2, len(degrees) - 1)]
        gains = step_gains(self._whitened(weights, self.variance), weights)
        time = gains.sum(axis=0).argmax()
        is_clear = evidence("step", gains[:, time], self.n_trials, self.n_times) > 0
        if is_clear or has_trend or scores.max() > 0:  # a trend can be a step in disguise
            yield Term("step", time), gains[:, time]

    def _line(self, refused: list[Term]) -> Iterator[Candidate]:
        tapered = self.series * np.hanning(self.n_times)
        by_trial = np.abs(np.fft.rfft(tapered)) ** 2
        power = by_trial.mean(axis=1) + 1e-9
        reach = _NEIGHBOURS // 2
        padded = np.hstack([power[:, reach:0:-1], power, power[:, -2 : -reach - 2 : -1]])
        around = sliding_window_view(padded, _NEIGHBOURS, axis=1)[:, ::4]
        background = np.sort(around)[..., reach].repeat(4, axis=1)[:, : power.shape[1]]
        flanks = [padded[:, reach + i : reach + i + power.shape[1]] for i in (-4, -3, 3, 4)]
        beside = np.maximum(flanks[0] + flanks[1], flanks[2] + flanks[3]) / 2
        heights = power / background * (power > _LINE_SHARPNESS * beside)
        if self.n_trials >= _ENOUGH_TRIALS:  # a rhythm's power varies by as much as its mean
            heights *= by_trial.std(axis=1) < 0.7 * power
        # The mean over trials is steadier, so a lower peak stands out in it.
        scores = np.log((heights / _LINE_HEIGHT ** (self.n_trials**-0.4)).clip(1)).sum(axis=0)
        cycles = np.arange(len(scores))
        scores[:2] = 0
        for term in refused:
            if term.kind == "line":
                scores[np.abs(cycles - term.at * self.n_times) < 2] = 0
        for _ in range(_LINES_TRIED):
            if scores[peak := scores.argmax()] == 0:
                return
            scores[np.abs(cycles - peak) < 3] = 0
            term = Term("line", _refined(tapered / np.sqrt(background[:, peak, None, None]), peak))
            most = min(_HARMONICS, 0.49 / term.at, _LARGEST_DESIGN / (2 * self.n_times))
            term = replace(term, harmonics=max(int(most), 1))
            sizes = 2 * np.arange(1, term.harmonics + 1)
            term, gains = self._at_best_period(term, sizes)
            scores_by_size = evidence("line", gains, sizes * self.n_trials, self.n_times)
            if scores_by_size[best := int(scores_by_size.argmax())] > 0:
                yield replace(term, harmonics=best + 1), gains[:, best]
                return

    def _at_best_period(self, line: Term, sizes: np.ndarray) -> Candidate:
        """A line and its gains by size. A whole period nearby is taken, unless it fits worse."""

        def gains_of(term: Term) -> np.ndarray:
            return self._beside(_orthonormal(term.design(self.rows.shape[-1])), sizes)[1]

        gains, whole = gains_of(line), replace(line, at=1 / round(1 / line.at))
        if abs(whole.at - line.at) * self.n_times < 0.25 and whole.at * whole.harmonics < 0.5:
            of_whole = gains_of(whole)
            if of_whole[:, -1].sum() > gains[:, -1].sum() + np.log(LEVEL):
                return whole, of_whole
        return line, gains

    def with_wander(self, term: Term) -> Term:
        """A term that these series have lost, widened to twice the band that they still share."""
        n_channels, _, n_rows = self.innovations.shape
        most = min(n_rows // _SAMPLES_PER_DEGREE, _LARGEST_DESIGN // (2 * n_rows), _MOST_WANDER)
        centre = term.at * n_rows if term.kind == "line" else 0
        by_distance = np.argsort(np.abs(np.arange(n_rows // 2 + 1) - centre))
        around = np.fft.rfft(self.innovations)[..., by_distance[: 3 * most + 3]] / np.sqrt(n_rows)
        sphered = np.tensordot(sphering(self.innovations.reshape(n_channels, -1)), around, 1)
        near = sphered[..., : most + 1].reshape(len(sphered), -1)
        strongest = np.linalg.eigh(near @ near.conj().T)[1][:, -1]
        shared = np.mean(np.abs(np.tensordot(strongest.conj(), sphered, 1)) ** 2, axis=0)
        excess = np.cumsum(shared[: most + 1] / max(shared[most + 1 :].mean(), 1) - _SIDEBAND)
        excess -= np.minimum.accumulate(excess).clip(max=0)
        reach = int(excess.argmax()) + 1
        # True links make channels coherent too, but add no power to their innovations.
        power = np.mean(np.abs(around) ** 2, axis=(0, 1))
        is_raised = power[:reach].mean() > _SIDEBAND / 2 * power[most + 1 :].mean()
        if not is_raised or excess.max() < _SIDEBAND * -np.log(LEVEL):
            return term
        return replace(term, wander=min((2 if centre else 4) * reach, most))

    def _season(self) -> Iterator[Candidate]:
        n_rows = self.innovations.shape[-1]
        longest = min(n_rows // _FEWEST_CYCLES, _LONGEST_SEASON)
        if longest < 2:
            return
        # The scatter of a season's means is the sum of the autocovariances at its multiples.
        unit = 1 << (n_rows.bit_length() - 3)  # a multiple of this is quick to transform
        length = unit * (2 * n_rows // unit + 1)
        power = (np.abs(np.fft.rfft(self.innovations, length)) ** 2).sum(axis=1)
        covariance = np.fft.irfft(power, length)[:, :n_rows]
        periods = np.arange(2, longest + 1)
        counts = (n_rows - 1) // periods
        starts = counts.cumsum() - counts
        multiples = (np.arange(counts.sum()) - starts.repeat(counts) + 1) * periods.repeat(counts)
        sums = np.array([np.add.reduceat(each[multiples], starts) for each in covariance])
        gains = (covariance[:, :1] + 2 * sums) * periods / n_rows
        scores = evidence("season", gains, (periods - 1) * self.n_trials, self.n_times)
        if scores.max() > 0:
            yield Term("season", periods[scores.argmax()]), gains[:, scores.argmax()]


def _orthonormal(design: np.ndarray) -> np.ndarray:
    """Centred, orthonormal functions, of which the first few span the first few of ``design``."""
    design = design - design.mean(axis=1, keepdims=True)
    factor = np.linalg.cholesky(design @ design.T + 1e-12 * np.eye(len(design)))
    return np.linalg.inv(factor) @ design


@lru_cache(maxsize=1)
def _polynomials(degree: int, n_times: int) -> np.ndarray:
    return _orthonormal(Term("trend", degree).design(n_times))


def _refined(tapered: np.ndarray, peak: int) -> float:
    """The frequency of greatest power near a bin of the periodogram, by fitting parabolas."""
    n_times, cycles = tapered.shape[-1], float(peak)
    for width in (0.5, 0.05):
        phases = np.outer(np.arange(n_times), cycles + np.array([-width, 0, width]))
        phases *= 2 * np.pi / n_times
        power = (tapered @ np.cos(phases)) ** 2 + (tapered @ np.sin(phases)) ** 2
        below, middle, above = np.log(power.sum(axis=(0, 1)))
        cycles += np.clip(
            width * (above - below) / max(4 * middle - 2 * (below + above), 1e-9), -1, 1
        )
    return min(cycles / n_times, 0.5)
