"""Levels that differ between trials, in ``(channel, trial, time)`` values.

Subtracting each trial's mean also takes the mean of its signal. In short or slow trials that lets
the past predict the future, which reverses links (Nickell's bias). So the trials are modelled as a
vector autoregression plus a random baseline each, and a draw of the baselines given the data is
subtracted. That leaves trials that vary as they would have without baselines.
"""

from dataclasses import dataclass

import numpy as np

from tetoolkit._runtime.context import checkpoint
from tetoolkit.data.evoked import present_mean
from tetoolkit.estimators.base import standardise
from tetoolkit.estimators.embedding import has_missing

_LEVEL = 0.01  # of each of the two tests
_MAX_ORDER = 5
_ITERATIONS = 30
_CLEAR = 3.5  # standard errors, for a coupling to count in the model
_LARGE = 2.0  # the variance of the baselines over that of the signal
_RIDGE = 1e-7


def without_baselines(values: np.ndarray) -> np.ndarray | None:
    """``values`` less their trials' baselines, or None if they have none."""
    if values.shape[-1] < 3 or not _means_differ(values):
        return None
    scaled = standardise(values)
    means = present_mean(scaled, 2)
    within = scaled - means
    spread = np.sqrt(present_mean(within.reshape(len(values), -1) ** 2, 1))[..., None]
    within *= spread > 1e-12  # a channel that only labels the trials becomes flat
    counts = (~np.isnan(within)).sum(axis=(1, 2))
    modelled = (spread.ravel() > 1e-12) & (counts > counts.max() / 4)
    if modelled.any():
        scale = spread[modelled]
        sums = _Sums.of(within[modelled] / scale, (means[modelled] / scale)[..., 0])
        if sums is not None:
            shifts = _shifts(sums)
            if shifts is None:
                return None
            within[modelled, :] -= shifts[..., None] * scale
    # Back in each channel's own unit.
    flat = values.reshape(len(values), -1).astype(np.float64)
    return within * _span(flat) / _span(scaled.reshape(flat.shape)).clip(1e-300)


def _span(series: np.ndarray) -> np.ndarray:
    return (np.fmax.reduce(series, axis=1) - np.fmin.reduce(series, axis=1))[:, None, None]


def _means_differ(values: np.ndarray) -> bool:
    """A quick first test: whether the trials' means vary more than their slowest cosines."""
    from scipy.special import fdtrc

    for channel in values:
        trials = standardise(channel[None])[0]
        trials = trials[(~np.isnan(trials)).sum(axis=1) > 1]
        if len(trials) < 2:
            continue
        present, means = ~np.isnan(trials), present_mean(trials, 1)
        counts = present.sum(axis=1, keepdims=True)
        phase = np.pi * (present.cumsum(axis=1) - 0.5) / counts
        within = np.nan_to_num(trials - means) * np.sqrt(2 / counts)
        n_cosines = int(np.clip(30 // len(trials), 1, max(1, counts.min() // 10)))
        slow = np.array([np.vecdot(within, np.cos(k * phase)) for k in range(1, n_cosines + 1)])
        between = (counts * (means - np.average(means, weights=counts)) ** 2).sum()
        ratio = between / (len(trials) - 1) / (np.mean(slow**2) + 1e-18)
        if fdtrc(len(trials) - 1, slow.size, ratio) < _LEVEL / len(values):
            return True
    return False


@dataclass(frozen=True)
class _Sums:
    """What the model needs of the lag rows of centred trials. A term is a lag of a channel."""

    gram: np.ndarray  # (term, term), with the present first
    totals: np.ndarray  # (term, trial)
    counts: np.ndarray  # (trial,), of rows
    starts: np.ndarray  # (past term, trial): the past of each trial's first row
    means: np.ndarray  # (channel, trial), which were subtracted

    @classmethod
    def of(cls, within: np.ndarray, means: np.ndarray) -> "_Sums | None":
        """None where the trials are too short for the number of channels."""
        n_channels, n_trials, _ = within.shape
        trials = [_bridged(trial) for trial in within.swapaxes(0, 1)]
        lengths = np.array([trial.shape[1] for trial in trials])
        usual = int(np.median(lengths[lengths > 0]))
        order = max(1, min(_MAX_ORDER, usual // 4, lengths.sum() // (30 * n_channels)))
        counts = (lengths - order).clip(0)
        if (counts - 1).clip(0).sum() < 3 * n_channels * order:
            return None
        n_terms = n_channels * (order + 1)
        gram, totals, starts = np.zeros((n_terms, n_terms)), *np.zeros((2, n_terms, n_trials))
        for i in np.flatnonzero(counts):
            rows = np.vstack(
                [trials[i][:, order - lag :][:, : counts[i]] for lag in range(order + 1)]
            )
            gram += rows @ rows.T
            totals[:, i], starts[:, i] = rows.sum(axis=1), rows[:, 0]
        means = means - means[:, counts > 0].mean(axis=1, keepdims=True)
        return cls(gram, totals, counts, starts[n_channels:], means)

    def moments(self, shifts: np.ndarray, variance: np.ndarray) -> np.ndarray:
        """The terms' second moments, after ``(channel, trial)`` shifts of some total variance."""
        copies = len(self.gram) // len(shifts)
        cross = np.tile(self.totals @ shifts.T, copies)
        own = np.tile((shifts * self.counts) @ shifts.T + variance, (copies, copies))
        return (self.gram - cross - cross.T + own) / self.counts.sum() + _RIDGE * np.eye(len(own))


def _bridged(trial: np.ndarray) -> np.ndarray:
    """A ``(channel, time)`` trial without its padding, and with lines drawn across its gaps."""
    if not has_missing(trial):
        return trial
    times = np.flatnonzero(~np.isnan(trial).all(axis=0))
    present = ~np.isnan(trial)
    return np.array(
        [
            np.interp(times, np.flatnonzero(known), series[known]) if known.any() else 0.0 * times
            for series, known in zip(trial, present, strict=True)
        ]
    )


def _shifts(sums: _Sums) -> np.ndarray | None:
    """A draw of each baseline less its trial's mean; None if the model does as well without.

    The model is fitted by expectation maximisation, and then again without its doubtful couplings.
    Chance couplings would otherwise be written into the draw, and found there as links.
    """
    from scipy.special import chdtrc

    used = sums.counts > 0
    sums = _Sums(
        sums.gram, *(a[..., used] for a in (sums.totals, sums.counts, sums.starts, sums.means))
    )
    n_channels, n_trials = sums.means.shape
    nothing = np.zeros((n_channels, n_channels))
    fit = _Fit(np.zeros_like(sums.means), nothing, np.zeros_like(sums.means), nothing)
    for _ in range(_ITERATIONS):
        fit = fit.improved(sums, None)
    gain = _misfit(sums, sums.moments(-sums.means, nothing)) - fit.misfit(sums)
    freedom = n_channels * min((n_channels + 1) / 2, n_trials - 1)
    # In short, slow trials the likelihood hardly tells large baselines from a longer memory.
    # Removing them then costs a little power, whereas leaving them in gives false links.
    are_large = np.diag(fit.prior) > _LARGE * np.diag(fit.moments(sums))[:n_channels]
    if chdtrc(freedom, max(gain, 0)) > _LEVEL and not are_large.any():
        return None
    kept = _clear_couplings(sums, fit.moments(sums))
    for _ in range(_ITERATIONS):
        fit = fit.improved(sums, kept)
    noise = np.random.default_rng(0).normal(size=fit.mean.shape)
    if n_trials > 3 * (len(sums.gram) + n_channels):  # make the draw's own chance correlations 0
        basis = np.linalg.qr(np.vstack([sums.totals, fit.mean, noise]).T)[0]
        noise = basis[:, -n_channels:].T * np.sqrt(n_trials)
    shifts = np.zeros((n_channels, len(used)))
    shifts[:, used] = fit.mean + fit.axes @ (np.sqrt(fit.variances) * noise)
    return shifts


@dataclass(frozen=True)
class _Fit:
    """The normal distribution of each trial's shifts, given the data."""

    mean: np.ndarray  # (channel, trial)
    axes: np.ndarray  # (channel, axis)
    variances: np.ndarray  # (axis, trial)
    prior: np.ndarray  # (channel, channel), the covariance of the baselines

    def _variance(self, weights: np.ndarray) -> np.ndarray:
        return (self.axes * (self.variances @ weights)) @ self.axes.T

    def moments(self, sums: _Sums) -> np.ndarray:
        return sums.moments(self.mean, self._variance(sums.counts))

    def improved(self, sums: _Sums, kept: np.ndarray | None) -> "_Fit":
        """One step: the model that fits these shifts, and the shifts that it implies."""
        from scipy.linalg import eigh

        checkpoint()
        n, n_trials = self.mean.shape
        moments, baselines = self.moments(sums), sums.means + self.mean
        prior = (baselines @ baselines.T + self._variance(np.ones(n_trials))) / n_trials
        # Few trials cannot show how the baselines of many channels covary.
        prior += n / (n + n_trials) * (np.diag(np.diag(prior)) - prior) + _RIDGE * np.eye(n)
        whitening = _whitening(moments, n, kept)
        spread = np.tile(np.eye(n), (len(moments) // n, 1))  # a shift moves every lag alike
        by_row = (
            np.linalg.solve(whitening @ moments @ whitening.T, whitening @ spread).T @ whitening
        )
        by_start = np.linalg.solve(moments[n:, n:], spread[n:]).T
        by_prior = np.linalg.inv(prior)
        # The precision of a trial with c rows is c * first + second, so one basis serves them all.
        rates, axes = eigh(by_row @ spread, by_start @ spread[n:] + by_prior)
        variances = 1 / (1 + np.outer(rates.clip(0), sums.counts))
        pull = by_row @ sums.totals + by_start @ sums.starts - by_prior @ sums.means
        return _Fit(axes @ (variances * (axes.T @ pull)), axes, variances, prior)

    def misfit(self, sums: _Sums) -> float:
        """Minus twice the log likelihood, on the scale of `_misfit`."""
        n_trials = len(sums.counts)
        doubt = 2 * n_trials * _log_det(self.axes) + np.log(self.variances).sum()
        return _misfit(sums, self.moments(sums)) + n_trials * _log_det(self.prior) - doubt


def _whitening(moments: np.ndarray, n: int, kept: np.ndarray | None) -> np.ndarray:
    """The ``(channel, term)`` weights that give each channel's innovation from ``kept`` terms."""
    past, ahead = moments[n:, n:], moments[:n, n:]
    if kept is None:
        return np.hstack([np.eye(n), -np.linalg.solve(past, ahead.T).T])
    weights = np.zeros(ahead.shape)
    for channel, terms in enumerate(kept):
        weights[channel, terms] = np.linalg.solve(past[np.ix_(terms, terms)], ahead[channel, terms])
    return np.hstack([np.eye(n), -weights])


def _clear_couplings(sums: _Sums, moments: np.ndarray) -> np.ndarray:
    """Each channel's own past, and the terms that changes within trials show to drive it."""
    n = len(sums.means)
    whitening = _whitening(moments, n, None)
    within = (sums.gram - (sums.totals / sums.counts) @ sums.totals.T)[n:, n:]
    precision = np.linalg.inv(within + _RIDGE * sums.counts.sum() * np.eye(len(within)))
    variance = np.outer(np.diag(whitening @ moments @ whitening.T), np.diag(precision))
    is_own = np.tile(np.eye(n, dtype=bool), len(within) // n)
    return is_own | (whitening[:, n:] ** 2 > _CLEAR**2 * variance)


def _misfit(sums: _Sums, moments: np.ndarray) -> float:
    """Minus twice the log likelihood of an autoregression with these moments, less a constant."""
    n = len(sums.means)
    start = _log_det(moments[n:, n:])
    return sums.counts.sum() * (_log_det(moments) - start) + len(sums.counts) * start


def _log_det(matrix: np.ndarray) -> float:
    return float(np.linalg.slogdet(matrix)[1])
