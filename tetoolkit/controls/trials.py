"""An evoked response that trials share, and baselines in which they differ.

Both functions take standardised ``(channel, trial, time)`` series. They return the series without
the effect and a mask of the channels that show it, or None where no channel does.
"""

import zlib
from typing import Any

import numpy as np

from tetoolkit._runtime.context import checkpoint
from tetoolkit.controls.gaps import interpolated, present_mean
from tetoolkit.controls.term_scans import LEVEL, filtered
from tetoolkit.regression.autoregression import autoregression
from tetoolkit.regression.lags import has_missing, lagged
from tetoolkit.regression.least_squares import regress, solve, whitening

Removal = tuple[np.ndarray, np.ndarray] | None

_MAX_ORDER = 5
_MANY_TRIALS, _VERY_MANY_TRIALS = 20, 800
_FEW_VALUES = 64  # a channel with no more than these holds counts
_ITERATIONS = 100
_CLEAR = 3.5  # standard errors, for a coupling to count in the model of the baselines
_RIDGE = 1e-7
_LEVEL_PRIOR = 1e-4  # a precision; without it the level of a random walk spreads without bound


def without_evoked(series: np.ndarray, conditions: Any, is_input: np.ndarray, once: Any) -> Removal:
    """Take out the mean over the trials of each condition, if it changes with time."""
    if min(series.shape[1:]) < 2:
        return None
    groups = _groups(conditions, series.shape[1])
    tried = [slice(None), *groups] if len(groups) > 1 else groups
    unique = series if once is None else np.where(once, series, np.nan)
    p_values = np.array([min(_evoked_p_value(c[group]) for group in tried) for c in unique])
    is_clear = p_values * len(tried) * len(series) < LEVEL / 10
    if not is_clear.any() or is_clear[is_input].any():
        return None
    cleaned = series.copy()
    for group in groups:
        cleaned[:, group] = _deviations(series[:, group])
        for channel, values in enumerate(series[:, group] if len(group) >= _MANY_TRIALS else ()):
            if len(np.unique(values)) <= _FEW_VALUES and np.nansum(np.abs(values - values[0])):
                cleaned[channel, group] = (
                    _equalised(values) if p_values[channel] < LEVEL else values
                )
    return cleaned, p_values < LEVEL


def _equalised(counts: np.ndarray) -> np.ndarray:
    """``(trial, time)`` counts, mapped by their ranks to one distribution at every time.

    Subtracting a mean would leave the response in their spread. The counts seed the order of ties.
    """
    ties = np.random.default_rng(zlib.crc32(counts.tobytes())).random(counts.shape)
    ranks, present = np.lexsort((ties, counts), axis=0).argsort(axis=0), counts == counts
    shares = ((ranks + 0.5) / present.sum(axis=0).clip(1)).clip(max=1)
    return np.where(present, np.quantile(counts[present], shares, method="nearest"), np.nan)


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
        fit = autoregression((trials - present_mean(trials, 0))[None], order)
        if fit.dof > np.isfinite(trials).sum() / 3:
            trials = filtered(trials, np.append(-fit.coefficients[0, ::-1], 1))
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
    # The filter is itself estimated, so only the frequencies near a band count as its dof.
    dof = (counts - 1).mean() * np.minimum(5 * widths, len(between))
    return float(fdtrc(widths, dof, ratio).min() * len(widths))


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
    if modelled.any() and (panel := _Panel(within[modelled] / scale)).has_rows:
        panel.fit()
        baselines = (means[modelled] / scale)[:, panel.used, 0] + panel.shifts
        baselines -= baselines.mean(axis=1, keepdims=True)
        dof = baselines.shape[1] - 1
        expected = panel.axes**2 @ panel.variances.mean(axis=1)
        # The more of a signal lies in its trials' means, the less the trials show of its memory.
        model_dof = np.maximum(dof / (1 + 4 * expected), 15)
        if fdtrc(dof, model_dof, baselines.var(1, ddof=1) / expected).min() * len(series) > LEVEL:
            return None
        panel.fit(panel.clear_couplings())
        levels = np.zeros((len(scale), series.shape[1], 1))
        levels[:, panel.used, 0] = panel.rescaled(baselines) - panel.shifts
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


class _Panel:
    """Centred trials as one vector autoregression, each shifted by a level of its own.

    A *term* is one lag of one channel, the present first. Given the data, the shifts of a trial
    are normal, with mean ``shifts`` and the ``variances`` along the columns of ``axes``.
    """

    def __init__(self, within: np.ndarray) -> None:
        self.n = n = len(within)
        is_seen = ~np.isnan(within).all(axis=0)
        usual = is_seen.sum() / (np.diff(is_seen, prepend=False) & is_seen).sum()  # run length
        # Lags cost much of a short trial, but with very many trials a missing lag shows as a bias.
        longest = int(usual / (4 if len(is_seen) < _VERY_MANY_TRIALS else 2))
        order = max(1, min(_MAX_ORDER, longest, is_seen.sum() // (30 * n)))
        filled, lags = interpolated(within), range(order + 1)
        is_row = lagged(is_seen[None], 0, lags, order).all(axis=0).reshape(len(is_seen), -1)
        is_start = np.diff(is_row, prepend=False) & is_row  # of a stretch without a gap
        self.used = is_row.any(axis=1)
        rows = np.vstack([lagged(filled, c, [k], order) for k in lags for c in range(n)])
        rows *= is_row.ravel()
        self.gram, rows = rows @ rows.T, rows.reshape(len(rows), *is_row.shape)
        self.totals, self.counts = rows.sum(axis=2)[:, self.used], is_row.sum(axis=1)[self.used]
        self.starts = rows[n:].sum(axis=2, where=is_start)[:, self.used]
        self.n_starts = is_start.sum(axis=1)[self.used]
        self.has_rows = self.used.sum() > 1 and (self.counts - 1).sum() >= 3 * n * order
        self.shifts, self.variances = np.zeros((2, n, len(self.counts)))
        self.axes, self.white, self.noise = np.eye(n), np.eye(n, len(rows)), np.eye(n)

    def fit(self, kept: np.ndarray | None = None) -> None:
        """Expectation maximisation with the ``kept`` (channel, term) weights, and flat levels."""
        from scipy.linalg import eigh

        n = self.n
        every_lag = np.tile(np.eye(n), (len(self.gram) // n, 1))  # a shift moves them all alike
        for _ in range(_ITERATIONS):
            checkpoint()
            before, cross = self.shifts, self.totals @ self.shifts.T @ every_lag.T
            own = (before * self.counts) @ before.T
            own += (self.axes * (self.variances @ self.counts)) @ self.axes.T
            moments = self.gram - cross - cross.T + every_lag @ own @ every_lag.T
            moments = moments / self.counts.sum() + _RIDGE * np.eye(len(moments))
            past, ahead, white = moments[n:, n:], moments[:n, n:], self.white
            white[:, n:] = -solve(past, ahead) if kept is None else 0
            for row, terms in enumerate(() if kept is None else kept):
                white[row, n:][terms] = -solve(past[np.ix_(terms, terms)], ahead[row, terms])
            self.noise = white @ moments @ white.T
            by_row = solve(self.noise, (white @ every_lag).T) @ white
            by_start = solve(past, every_lag[n:].T)
            # Each row adds one precision and each start another, so one basis serves all trials.
            of_start = by_start @ every_lag[n:] + _LEVEL_PRIOR * np.eye(n)
            rates, self.axes = eigh(by_row @ every_lag, of_start)
            self.variances = 1 / (self.n_starts + np.outer(rates.clip(0), self.counts))
            pull = by_row @ self.totals + by_start @ self.starts
            self.shifts = self.axes @ (self.variances * (self.axes.T @ pull))
            if np.abs(self.shifts - before).max() < 1e-3:
                break

    def clear_couplings(self) -> np.ndarray:
        """Each channel's own past, and the terms that changes within trials show to drive it.

        Chance couplings would be written into the levels, and be found there as links.
        """
        n = self.n
        within = (self.gram - (self.totals / self.counts) @ self.totals.T)[n:, n:]
        variance = np.outer(self.noise.diagonal(), (whitening(within) ** 2).sum(axis=0))
        is_own = np.tile(np.eye(n, dtype=bool), len(within) // n)
        return is_own | (self.white[:, n:] ** 2 > _CLEAR**2 * variance)

    def rescaled(self, baselines: np.ndarray) -> np.ndarray:
        """``(channel, trial)`` baselines, brought to the covariance of the shifts (Louis 1984)."""
        if baselines.shape[1] > 3 * (len(self.gram) + self.n):  # drop their chance correlations
            signal = np.vstack([self.totals, self.shifts])
            baselines = regress(baselines, signal).residual
        left, _, right = np.linalg.svd(np.linalg.solve(self.axes, baselines), full_matrices=False)
        return self.axes @ (np.sqrt(self.variances * baselines.shape[1]) * (left @ right))
