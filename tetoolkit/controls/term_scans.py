"""Deterministic terms, and quick scans of all channels that propose the most promising ones.

Series have at most unit variance. A *gain* is a likelihood ratio, 2 ln L, against a channel's
autoregression alone. A *filter* holds the weights, oldest lag first, that give unit innovations.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tetoolkit.controls.gaps import interpolated
from tetoolkit.regression.lags import lagged
from tetoolkit.regression.least_squares import regress, whitening

LEVEL = 0.01  # of every test for a function of time
ROUNDING = 1e-13  # is added to each variance, so that a noise-free series has a likelihood
_DEGREES = 1, 2, 3, 5, 8, 12, 18, 26, 36, 54, 80
_HARMONICS = 12  # of a cycle whose period is estimated
_LONGEST_PERIOD, _FEWEST_CYCLES = 800, 4  # of a season that is sought among the whole periods
_MOST_FUNCTIONS, _MOST_VALUES = 256, 1 << 23  # in a term's design
_BAND, _PEAK = 32, 25  # noise exceeds the median of so many frequencies so much once in 10,000
_EPOCH = 25  # trials with fewer samples than this times their number are searched for lines only
_EDGE = 10  # the fewest samples on either side of a step


@dataclass(frozen=True)
class Term:
    """Polynomials up to a ``degree``, a step at a ``time``, or harmonics times polynomials."""

    degree: int = 0
    time: int = 0
    period: float = 0.0
    harmonics: int = 0
    n_choices: int = 1  # the number of times or periods among which it was chosen
    is_estimated: bool = False  # whether the period is that of a spectral peak

    @property
    def size(self) -> int:
        """The number of coefficients."""
        return 2 * self.harmonics * (self.degree + 1) or self.degree or 1

    @property
    def is_known(self) -> bool:
        """Whether it is a cycle of the calendar, or modulates one that has been accepted."""
        return bool(self.period) and self.n_choices == 1

    def evidence(self, gain: Any, n_channels: int, n_trials: int) -> Any:
        """-2 ln p of a gain, less the cost of choosing the term and the channel. It passes above 0.

        Near a unit root, chance gains more than chi-squared (Dickey and Fuller 1981), so each
        coefficient at one frequency first gives up 4, or 1 if it is known. p is Chernoff's bound.
        """
        allowance = (1 if self.is_known else 4) / max(self.harmonics, 1)
        return _evidence(gain, self.size * n_trials, allowance, self.n_choices * n_channels)

    def design(self, n_times: int, by_degree: bool = True) -> np.ndarray:
        """The ``(function, time)`` values, in the order of their degrees or of their harmonics."""
        if self.time:
            return 1.0 * (np.arange(n_times) >= self.time)[None]
        slow = np.polynomial.legendre.legvander(np.linspace(-1, 1, n_times), self.degree).T
        if not self.period:
            return slow[1:]
        turn = np.exp(2j * np.pi * np.arange(n_times) / self.period)
        waves = np.cumprod(np.broadcast_to(turn, (self.harmonics, n_times)), axis=0)
        waves = np.stack([waves.real, waves.imag], axis=1).reshape(-1, n_times)
        return (slow[:, None] * waves if by_degree else waves[:, None] * slow).reshape(-1, n_times)


#: A term, and the channel in which it gains most.
Proposal = tuple[Term, int]


def _evidence(gain: Any, dof: Any, allowance: float, n_choices: int) -> Any:
    ratio = np.maximum(gain / dof - allowance, 1.0)
    return dof * (ratio - 1 - np.log(ratio)) - 2 * np.log(n_choices / LEVEL)


def innovation_filter(moments: np.ndarray) -> np.ndarray:
    """The filters of ``(..., lag, lag)`` covariances. The last weight is 1 / sigma."""
    floored = moments + ROUNDING * np.eye(moments.shape[-1])
    return whitening(floored, np.full(moments.shape[:-1], ROUNDING / 100))[..., -1, :] + 1e-100


def filtered(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """``values`` through one filter along the last axis, from its first complete window on."""
    passed = np.convolve(values.ravel(), weights[::-1])[: values.size]
    return passed.reshape(values.shape)[..., len(weights) - 1 :]


class Scan:
    """Proposes terms for ``(channel, trial, time)`` series, with their gaps interpolated."""

    def __init__(self, series: np.ndarray, order: int) -> None:
        self.series, self.order = interpolated(series), order
        self.seen = np.flatnonzero(~np.isnan(series).all(axis=(0, 1)))
        self.n_trials, self.n_times = series.shape[1:]
        self.most = max(2, min(self.n_times // 4, _MOST_FUNCTIONS, _MOST_VALUES // self.n_times))

    def _beside(self, design: np.ndarray, sizes: list[int]) -> np.ndarray:
        """The (channel, size, lag) filters, fitted together with the first few functions."""
        order, n_rows = self.order, self.n_times - self.order
        basis = np.vstack([np.ones(n_rows), design[:, order:]])
        white = whitening(basis @ basis.T, np.full(len(basis), 1e-8 * n_rows))
        moments = []
        for channel in range(len(self.series)):
            rows = lagged(self.series, channel, range(order, -1, -1), order)
            parts = white @ (basis @ rows.reshape(-1, n_rows).T)
            parts = parts.reshape(len(basis), order + 1, self.n_trials)
            moments.append(rows @ rows.T - (parts @ parts.mT).cumsum(axis=0)[sizes])
        return innovation_filter(np.array(moments) / (self.n_trials * n_rows))

    def _best(self, terms: list[Term]) -> tuple[list[Proposal], np.ndarray]:
        """Of nested terms that pass, the one that gains most beyond chance; and all filters."""
        if not (terms := [term for term in terms if term.size <= self.most]):
            return [], np.zeros(0)
        design = terms[-1].design(self.n_times, by_degree=terms[0].degree < terms[-1].degree)
        sizes = np.array([term.size for term in terms])
        filters = self._beside(design, [0, *sizes])
        n_rows = self.n_trials * (self.n_times - self.order - sizes / 2)
        gains = 2 * n_rows * np.log(filters[:, 1:, -1] / filters[:, :1, -1])
        penalty = self.n_trials * sizes * (2 if terms[0].period else 6)
        for i in np.argsort(-(gains - penalty).clip(0).sum(axis=0)):
            if terms[i].evidence(gains[:, i].max(), len(gains), self.n_trials) > 0:
                return [(terms[i], int(gains[:, i].argmax()))], filters
        return [], filters

    def _innovations(self, filters: np.ndarray) -> np.ndarray:
        white = np.array([filtered(*each) for each in zip(self.series, filters, strict=True)])
        return white - white.mean(axis=-1, keepdims=True)

    def cycle(self, term: Term, most: int = _LONGEST_PERIOD) -> list[Proposal]:
        """A cycle of a given period with the best number of harmonics, or else one that grows."""
        counts = range(1, min(most, int(term.period / 2 + 0.51)) + 1)
        found = self._best([replace(term, harmonics=n) for n in counts])[0]
        if found or 2 * _FEWEST_CYCLES * term.period > self.n_times:
            return found
        return self._best([replace(term, degree=2, harmonics=n) for n in counts[:_HARMONICS]])[0]

    def proposals(self, refused: list[Term]) -> list[Proposal]:
        """At most a line, a trend, a step and a season of a whole period."""
        found = self._line(refused)
        if self.n_times >= _EPOCH * self.n_trials:
            degrees = [degree for degree in _DEGREES if degree <= min(self.n_times / 20, 36)]
            trend, filters = self._best([Term(degree) for degree in degrees])
            # A large step passes for a trend or a unit root, so it is sought beside a cubic.
            step = self._step(filters[:, min(3, filters.shape[1] - 1)])
            found += trend + step + self._season(filters[:, 0])
        return [each for each in found if each[0] not in refused]

    def modulation(self, cycle: Term) -> list[Proposal]:
        """A cycle that grows, fades or drifts in phase, and changes little within one period."""
        degrees = [d for d in _DEGREES if d <= self.n_times / cycle.period / 2] or [1]
        return self._best([replace(cycle, degree=degree, n_choices=1) for degree in degrees])[0]

    def _step(self, filters: np.ndarray) -> list[Proposal]:
        """The score test at each time, from cumulative sums of the innovations."""
        white, order = self._innovations(filters), self.order
        later = np.zeros(self.series.shape)
        later[..., :-order] = white[..., ::-1].cumsum(axis=-1)[..., ::-1]
        score = np.array([filtered(*each) for each in zip(later, filters[:, ::-1], strict=True)])
        # A filtered step rises through the filter's partial sums, and then stays at the last.
        rise, height = np.split(filters[:, ::-1].cumsum(axis=1), [order], axis=1)
        length = (white.shape[-1] - order - np.arange(white.shape[-1])).clip(0)
        total = rise.sum(axis=1, keepdims=True) + height * length
        scatter = (rise**2).sum(axis=1, keepdims=True) + height**2 * length - total**2 / len(length)
        gains = (score**2).sum(axis=1) / scatter.clip(1e-12)
        at = _EDGE + int(gains[:, _EDGE:-_EDGE].sum(axis=0).argmax())
        term = Term(time=order + at, n_choices=self.n_times)
        is_clear = term.evidence(gains[:, at].max(), len(gains), self.n_trials) > 0
        return [(term, int(gains[:, at].argmax()))] * bool(is_clear)

    def _season(self, filters: np.ndarray) -> list[Proposal]:
        """The scatter of a season's means is the sum of the autocovariances at its multiples."""
        white, n_rows = self._innovations(filters), self.n_times - self.order
        length = 2 << n_rows.bit_length()
        covariance = np.fft.irfft((np.abs(np.fft.rfft(white, length)) ** 2).sum(axis=1))
        periods = np.arange(2, min(n_rows // _FEWEST_CYCLES, _LONGEST_PERIOD) + 1)
        counts = (n_rows - 1) // periods
        starts = counts.cumsum() - counts
        multiples = (np.arange(counts.sum()) - starts.repeat(counts) + 1) * periods.repeat(counts)
        sums = np.array([np.add.reduceat(each[multiples], starts) for each in covariance])
        gains = (covariance[:, :1] + 2 * sums) * periods / n_rows
        scores = _evidence(gains.max(axis=0), (periods - 1) * self.n_trials, 0.25, gains.size)
        term = Term(period=float(periods[scores.argmax()]), n_choices=len(periods))
        return self.cycle(term) if scores.max() > 0 else []

    def _line(self, refused: list[Term]) -> list[Proposal]:
        """A cycle at the first that passes of the periodogram's three highest sharp peaks."""
        # A long pause would blur the peaks, so only the longest stretch without one is used.
        pauses = 1 + np.flatnonzero(np.diff(self.seen) > max(len(self.seen) / 4, _BAND))
        times = max(np.split(self.seen, pauses), key=len)
        series = self.series[..., times[0] : times[-1] + 1]
        taper = np.hanning(series.shape[-1])
        power = (np.abs(np.fft.rfft(series * taper)) ** 2).mean(axis=1) + 1e-9
        n_bins = power.shape[1]
        padded = np.pad(power, ((0, 0), (4, _BAND)), "reflect")
        bands = padded[:, 4 : 4 + _BAND * -(-n_bins // _BAND)].reshape(len(power), -1, _BAND)
        background = np.sort(bands)[..., _BAND // 2].repeat(_BAND, axis=1)[:, :n_bins]
        # A line has three times the mean power of the bins 3 and 4 away, on either side.
        flanks = padded[:, :-1] + padded[:, 1:]
        is_sharp = power > 1.5 * np.maximum(flanks[:, :n_bins], flanks[:, 7 : 7 + n_bins])
        # The mean over trials is steadier, so a lower peak stands out in it.
        heights = is_sharp * power / background / _PEAK ** (self.n_trials**-0.4)
        scores, cycles = np.log(heights.clip(1)).sum(axis=0), np.arange(n_bins)
        for tried in [0, *(len(taper) / term.period for term in refused if term.period)]:
            scores[np.abs(cycles - tried) < 2] = 0
        for _ in range(3):
            if scores[peak := scores.argmax()] == 0:
                break
            scores[np.abs(cycles - peak) < 3] = 0
            period = _refined(series / np.sqrt(background[:, peak, None, None]), peak, taper)
            term = Term(period=period, n_choices=self.n_times, is_estimated=True)
            if found := self.cycle(term, _HARMONICS):
                return found
        return []


def _refined(series: np.ndarray, peak: int, taper: np.ndarray) -> float:
    """The least-squares period near a bin of the periodogram, by Gauss-Newton steps."""
    n_times, cycles = len(taper), float(peak)
    for _ in range(4):
        design = Term(degree=1, period=n_times / cycles, harmonics=1).design(n_times)
        cos, sin, cos_slope, sin_slope = regress(series, design, taper).coefficients.T
        drift = np.sum(sin * cos_slope - cos * sin_slope) / (np.sum(cos**2 + sin**2) + 1e-300)
        cycles = np.clip(cycles + drift * n_times / (n_times - 1) / np.pi, peak - 1, peak + 1)
    return max(float(n_times / cycles), 2.0)
