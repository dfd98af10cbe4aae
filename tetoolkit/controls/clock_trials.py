"""An evoked response that trials share, and baselines in which they differ.

Both functions take standardised ``(channel, trial, time)`` series. They return the series without
the effect and a mask of the channels that show it, or None where no channel does.
"""

from typing import Any

import numpy as np

from tetoolkit._runtime.context import checkpoint
from tetoolkit.controls.clock_candidates import LEVEL
from tetoolkit.controls.clock_regression import (
    autoregression,
    bridged,
    filtered,
    lag_windows,
    present_mean,
)
from tetoolkit.regression.lags import has_missing

Removal = tuple[np.ndarray, np.ndarray] | None

_MAX_ORDER = 5
_MANY_TRIALS = 20
_ITERATIONS = 30
_CLEAR = 3.5  # standard errors, for a coupling to count in the model of the baselines
_RIDGE = 1e-7


def without_evoked(series: np.ndarray, conditions: Any) -> Removal:
    """Subtract the mean over the trials of each condition, if it changes with time."""
    if min(series.shape[1:]) < 2:
        return None
    groups = _groups(conditions, series.shape[1])
    tried = [slice(None), *groups] if len(groups) > 1 else groups
    p_values = np.array([min(_evoked_p_value(c[group]) for group in tried) for c in series])
    if p_values.min() * len(tried) * len(series) > LEVEL / 10:
        return None
    cleaned = series.copy()
    for group in groups:
        cleaned[:, group] = _deviations(series[:, group])
    return cleaned, p_values < LEVEL


def _groups(conditions: Any, n_trials: int) -> list[Any]:
    """The trials of each condition. Those alone in their condition form one group together."""
    labels = np.zeros(n_trials) if conditions is None else np.asarray(conditions).astype(str)
    _, codes, counts = np.unique(labels, return_inverse=True, return_counts=True)
    codes[counts[codes] == 1] = -1
    return [np.flatnonzero(codes == code) for code in np.unique(codes)]


def _evoked_p_value(trials: np.ndarray) -> float:
    """An analysis of variance of one channel's innovations over time, in bands of slow cosines.

    A smooth response stands out in the narrow bands, and a sharp one in the wide ones.
    """
    from scipy.fft import dct
    from scipy.special import fdtrc

    trials = trials - present_mean(trials, 1)
    for order in range(min(_MAX_ORDER, (trials.shape[1] - 1) // 4), 0, -1):
        weights, _, n_rows = autoregression(trials - present_mean(trials, 0), order)
        if n_rows > np.isfinite(trials).sum() / 3:
            trials = filtered(trials, weights)
            trials -= present_mean(trials, 1)
            break
    counts = (~np.isnan(trials)).sum(axis=0)
    trials, counts = trials[:, counts > 1], counts[counts > 1]
    if len(counts) < 2:
        return 1.0
    means = present_mean(trials, 0)[0]
    between = dct(means * np.sqrt(counts), norm="ortho")[1:] ** 2
    deviations = dct(np.nan_to_num(trials - means), norm="ortho")[:, 1:]
    within = (deviations**2).sum(axis=0) / (counts - 1).mean()
    widths = np.unique(np.minimum(4 ** np.arange(1, 15), len(between)))
    # The variance is the band's own where the filter has left more there than elsewhere.
    variance = np.maximum(within.cumsum()[widths - 1] / widths, within.mean()) + 1e-18
    ratio = between.cumsum()[widths - 1] / widths / variance
    # The filter is itself estimated, so only the frequencies near a band count as its freedom.
    freedom = (counts - 1).mean() * np.minimum(5 * widths, len(between))
    return float(fdtrc(widths, freedom, ratio).min() * len(widths))


def _deviations(series: np.ndarray) -> np.ndarray:
    """The trials less their mean time course, each at its own level.

    The deviations of few trials mirror each other, and would count for more than they hold. A
    Householder reflection then gives up one trial and leaves the others uncorrelated.
    """
    levels = present_mean(series, 2)
    for _ in range(20 if has_missing(series) else 0):  # with gaps, the two are fitted in turn
        levels = present_mean(series - present_mean(series - levels, 1), 2)
    deviations = series - levels - present_mean(series - levels, 1)
    counts = (~np.isnan(series)).sum(axis=1, keepdims=True)
    if series.shape[1] < _MANY_TRIALS:
        spare = np.isnan(series).sum(axis=(0, 2)).argmin()
        deviations -= np.nan_to_num(deviations[:, [spare]]) / (np.sqrt(counts) + 1)
        deviations[:, spare] = np.nan
    # Of a channel that is the same in every trial, such as a stimulus, only rounding is left.
    return np.where(counts > 1, (deviations + levels).round(12), np.nan)


def without_baselines(series: np.ndarray) -> Removal:
    """Shrink the trials' means to the scatter that the dynamics alone would give them.

    Subtracting each mean would also take the mean of the signal. In short or slow trials that
    lets the past predict the future, which reverses links (Nickell 1981).
    """
    from scipy.special import fdtrc

    if series.shape[1] < 2 or series.shape[2] < 3:
        return None
    p_values = np.array([_baseline_p_value(channel) for channel in series])
    if p_values.min() * len(series) > LEVEL:
        return None
    means = present_mean(series, 2)
    within = series - means
    spread = np.sqrt(present_mean(within.reshape(len(series), -1) ** 2, 1))[..., None]
    within *= spread > 1e-10  # a channel that only labels the trials becomes flat
    counts = (~np.isnan(within)).sum(axis=(1, 2))
    modelled = (spread.ravel() > 1e-10) & (counts > counts.max() / 4)
    scale = spread[modelled]
    if modelled.any() and (model := _Model.of(within[modelled] / scale)):
        model.fit()
        baselines = (means[modelled] / scale)[:, model.used, 0] + model.shifts
        baselines -= baselines.mean(axis=1, keepdims=True)
        freedom = baselines.shape[1] - 1
        expected = model.scatter(np.ones(freedom + 1)).diagonal() / (freedom + 1)
        ratios = (baselines**2).sum(axis=1) / freedom / expected
        # The more of a signal lies in its trials' means, the less the trials show of its memory.
        certainty = np.maximum(freedom / (1 + 4 * expected), 15)
        if fdtrc(freedom, certainty, ratios).min() * len(series) > LEVEL:
            return None
        model.fit(model.clear_couplings())
        levels = np.zeros((len(scale), series.shape[1], 1))
        levels[:, model.used, 0] = model.rescaled(baselines) - model.shifts
        within[modelled] += levels * scale
    return within, p_values < LEVEL


def _baseline_p_value(trials: np.ndarray) -> float:
    """A quick first test: whether one channel's means vary more than its slowest cosines."""
    from scipy.special import fdtrc

    trials = trials[(~np.isnan(trials)).sum(axis=1) > 1]
    if len(trials) < 2:
        return 1.0
    present, means = ~np.isnan(trials), present_mean(trials, 1)
    counts = present.sum(axis=1, keepdims=True)
    phase = np.pi * (present.cumsum(axis=1) - 0.5) / counts
    within = np.nan_to_num(trials - means) * np.sqrt(2 / counts)
    n_cosines = int(np.clip(30 // len(trials), 1, max(1, counts.min() // 10)))
    slow = np.array([np.vecdot(within, np.cos(k * phase)) for k in range(1, n_cosines + 1)])
    between = (counts * (means - np.average(means, weights=counts)) ** 2).sum() / (len(trials) - 1)
    return float(fdtrc(len(trials) - 1, slow.size, between / (np.mean(slow**2) + 1e-18)))


class _Model:
    """Centred trials as a vector autoregression, each shifted by a level of its own.

    A *term* is one lag of one channel, the present first. Given the data, the shifts of a trial
    are normal, with mean ``shifts`` and the ``variances`` along the columns of ``axes``.
    """

    def __init__(self, trials: list[np.ndarray], order: int) -> None:
        self.used = np.array([trial.shape[1] > order for trial in trials])
        self.n = n = len(trials[0])
        self.gram, totals, starts, counts = np.zeros((n * (order + 1),) * 2), [], [], []
        for trial in (trials[i] for i in np.flatnonzero(self.used)):
            rows = np.vstack(list(lag_windows(trial, order).swapaxes(0, 1)[::-1]))
            self.gram += rows @ rows.T
            totals.append(rows.sum(axis=1))
            starts.append(rows[n:, 0].copy())
            counts.append(rows.shape[1])
        self.totals, self.starts, self.counts = map(np.transpose, (totals, starts, counts))
        self.shifts, self.variances = np.zeros((2, n, len(counts)))
        self.axes = np.eye(n)

    @classmethod
    def of(cls, within: np.ndarray) -> "_Model | None":
        """None where the trials are too short for the number of channels."""
        trials = [bridged(t[:, ~np.isnan(t).all(axis=0)]) for t in within.swapaxes(0, 1)]
        lengths = np.array([trial.shape[1] for trial in trials])
        usual = int(np.median(lengths[lengths > 0]))
        order = max(1, min(_MAX_ORDER, usual // 4, lengths.sum() // (30 * len(within))))
        has_rows = (lengths - order - 1).clip(0).sum() >= 3 * len(within) * order
        return cls(trials, order) if has_rows and (lengths > order).sum() > 1 else None

    def scatter(self, weights: np.ndarray) -> np.ndarray:
        """The weighted sum over trials of the shifts' covariances."""
        return (self.axes * (self.variances @ weights)) @ self.axes.T

    def _moments(self) -> np.ndarray:
        """The expected second moments of the shifted terms."""
        copies = len(self.gram) // self.n
        cross = np.tile(self.totals @ self.shifts.T, copies)
        own = (self.shifts * self.counts) @ self.shifts.T + self.scatter(self.counts)
        sums = self.gram - cross - cross.T + np.tile(own, (copies, copies))
        return sums / self.counts.sum() + _RIDGE * np.eye(len(sums))

    def _filter(self, moments: np.ndarray, kept: np.ndarray | None = None) -> np.ndarray:
        """The ``(channel, term)`` weights that give the innovations from the ``kept`` terms."""
        past, ahead = moments[self.n :, self.n :], moments[: self.n, self.n :]
        if kept is None:
            return np.hstack([np.eye(self.n), -np.linalg.solve(past, ahead.T).T])
        weights = np.zeros(ahead.shape)
        for row, terms in enumerate(kept):
            weights[row, terms] = np.linalg.solve(past[np.ix_(terms, terms)], ahead[row, terms])
        return np.hstack([np.eye(self.n), -weights])

    def fit(self, kept: np.ndarray | None = None) -> None:
        """Expectation maximisation, with a flat prior on the levels."""
        from scipy.linalg import eigh

        n = self.n
        every_lag = np.tile(np.eye(n), (len(self.gram) // n, 1))  # a shift moves them all alike
        for _ in range(_ITERATIONS):
            checkpoint()
            moments, before = self._moments(), self.shifts
            white = self._filter(moments, kept)
            by_row = np.linalg.solve(white @ moments @ white.T, white @ every_lag).T @ white
            by_start = np.linalg.solve(moments[n:, n:], every_lag[n:]).T
            # A trial of c rows has the precision c * first + second, so one basis serves them all.
            rates, self.axes = eigh(by_row @ every_lag, by_start @ every_lag[n:])
            self.variances = 1 / (1 + np.outer(rates.clip(0), self.counts))
            pull = by_row @ self.totals + by_start @ self.starts
            self.shifts = self.axes @ (self.variances * (self.axes.T @ pull))
            if np.abs(self.shifts - before).max() < 1e-3:
                break

    def clear_couplings(self) -> np.ndarray:
        """Each channel's own past, and the terms that changes within trials show to drive it.

        Chance couplings would be written into the levels, and be found there as links.
        """
        n, moments = self.n, self._moments()
        white = self._filter(moments)
        within = (self.gram - (self.totals / self.counts) @ self.totals.T)[n:, n:]
        precision = np.linalg.inv(within + _RIDGE * self.counts.sum() * np.eye(len(within)))
        variance = np.outer(np.diag(white @ moments @ white.T), np.diag(precision))
        is_own = np.tile(np.eye(n, dtype=bool), len(within) // n)
        return is_own | (white[:, n:] ** 2 > _CLEAR**2 * variance)

    def rescaled(self, baselines: np.ndarray) -> np.ndarray:
        """``(channel, trial)`` baselines, brought to the covariance of the shifts (Louis 1984)."""
        n_trials = baselines.shape[1]
        if n_trials > 3 * (len(self.gram) + self.n):  # remove their chance relation to the signal
            basis = np.linalg.qr(np.vstack([self.totals, self.shifts]).T)[0]
            baselines = baselines - baselines @ basis @ basis.T
        left, _, right = np.linalg.svd(np.linalg.solve(self.axes, baselines), full_matrices=False)
        return self.axes @ (np.sqrt(self.variances * n_trials) * (left @ right))
