"""What a fitted model says about each pair: a link, or the flaw that accounts for it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtr

from tetoolkit.controls.fitting import fit_model, refit
from tetoolkit.controls.model import COVARIANCE, LINK, NOISE, STEPS, Fit
from tetoolkit.controls.spectra import Spectra

MIXING, COMMON, UNDECIDED = "mixing", "common signal", "mixing or feedback"
SENSOR_NOISE, FILTERING, VOLATILITY = "sensor noise", "filtering", "shared volatility"
LONGEST_DELAY = 24  # that the model can hold
_SHORTEST_RANGE = 6
_NOTABLE = 0.1  # a leak or a loading, in units of the innovations; it only decides a flaw's name
_PLAIN = 6.0  # a normal score


@dataclass(frozen=True)
class Verdicts:
    """A model of some channels. Its matrices are over (source, target) among those."""

    fit: Fit

    @classmethod
    def of(
        cls,
        series: np.ndarray,
        longest_lag: int,
        dispersion: float,
        where: np.ndarray | None = None,
        like: "Verdicts | None" = None,
    ) -> "Verdicts | None":
        """Fit a standardised ``(channel, trial, time)`` array; a row counts 1 / ``dispersion``.

        With less than one Fourier coefficient in each band there is no fit.
        """
        max_lag = min(max(longest_lag + 1, _SHORTEST_RANGE), LONGEST_DELAY)
        max_lag = max_lag if like is None else like.fit.model.max_lag
        spectra = Spectra.of(series, max(32, 4 * max_lag), where)
        spectra = replace(spectra, count=spectra.count / dispersion)
        if spectra.count < 1 or not spectra.matrices.diagonal(0, 1, 2).all():
            return None
        return cls(fit_model(spectra, max_lag) if like is None else refit(like.fit, spectra))

    @cached_property
    def _delays(self) -> np.ndarray:
        """Which (delay, source, target) links the model holds."""
        return self.fit.array(LINK, len(self.fit.model.delays)).mT != 0

    @cached_property
    def _scores(self) -> np.ndarray:
        """Each pair's largest normal score for one more delay."""
        table, n, (score, variance) = self.fit.model.table, self.fit.model.n, self.fit.scores
        at, z = np.flatnonzero(table.kind == LINK), np.zeros((n, n))
        np.maximum.at(z, (table.v[at] - n, table.u[at]), np.abs(score[at]) / np.sqrt(variance[at]))
        return z

    @property
    def linked(self) -> np.ndarray:
        """Which pairs the model links, or leaves plainly unexplained."""
        return self._delays.any(axis=0) | (self._scores > _PLAIN)

    @cached_property
    def asymmetry(self) -> np.ndarray:
        """Each link's normal score for looking different backwards, at the lags that it has.

        It comes from the imaginary part of the coherency, plain or partial, which no instantaneous
        mixture has (Nolte et al., Clinical Neurophysiology 115, 2292, 2004).
        """
        fit, spectra, scores = self.fit, self.fit.model.spectra, []
        sines, contrasts = fit.model.delays[STEPS::STEPS].imag, fit.model.contrasts
        whitening = contrasts.T @ fit.precision.real @ contrasts
        partial = whitening @ spectra.matrices @ whitening
        for matrices in (spectra.matrices, partial):
            spread = np.sqrt(matrices.diagonal(0, 1, 2).real)
            coherency = matrices / spread[:, :, None] / spread[:, None]
            lagged = coherency.imag / np.sqrt(np.maximum(1 - coherency.real**2, 1e-9))
            weights = sines * np.sqrt(2 * spectra.count / (sines**2).sum(axis=1, keepdims=True))
            scores.append(np.abs(np.tensordot(weights, lagged, 1)))
        lags, delays = np.arange(1, len(sines) + 1), np.arange(len(self._delays)) / STEPS
        is_near = np.abs(lags[:, None] - np.maximum(delays, 1)) < 1
        is_tried = np.tensordot(is_near, self._delays, 1) | ~self._delays.any(axis=0)
        return (np.maximum(*scores) * is_tried).max(axis=0)

    @cached_property
    def _leaks(self) -> np.ndarray:
        """The larger of each pair's two leaks, in units of the innovations."""
        spread = np.sqrt(np.abs(self.fit.innovations.diagonal()))
        leaks = np.abs(self.fit.mixing - np.eye(len(spread))) * spread / spread[:, None]
        return np.maximum(leaks, leaks.T)

    @cached_property
    def flaws(self) -> np.ndarray:
        """For each pair the flaw that most nearly concerns it, or "" if none does."""
        fit, model = self.fit, self.fit.model

        def of_either(channels: Any) -> np.ndarray:
            return channels[:, None] | channels

        is_noisy = fit.array(NOISE)[0].diagonal() > 0
        is_between = np.arange(len(self._delays)) % STEPS > 0
        is_leaky, covariance = self._leaks > _NOTABLE, fit.array(COVARIANCE)[0] != 0
        sizes = np.abs(fit.loadings) / np.sqrt(np.abs(fit.innovations.diagonal()))[:, None]
        is_loaded = sizes > 0
        # Two channels alone cannot tell a common signal from feedback.
        is_wide = (is_loaded.sum(axis=0) > 2) & (np.median(sizes, axis=0) > _NOTABLE)
        is_common = is_wide.any() and is_leaky.sum() <= is_loaded.sum()
        power = np.trace(model.observed, axis1=1, axis2=2).real
        causes = [
            (is_common or len(model.contrasts) < model.n, COMMON),
            (self._leaks > 0.6, UNDECIDED),
            (is_leaky & (is_leaky.sum() > 2), MIXING),
            (self._delays[is_between].any(axis=0).T, FILTERING),
            (of_either(is_leaky.any(axis=0)), MIXING),
            (model.filtered and power.max() > 1000 * power.min(), FILTERING),
            (is_loaded[:, is_wide] @ is_loaded[:, is_wide].T, COMMON),
            (is_loaded @ is_loaded.T, UNDECIDED),
            (of_either(is_noisy | (is_noisy @ self.linked)), SENSOR_NOISE),
            (model.filtered, FILTERING),
            (of_either(self._leaks.any(axis=0)), MIXING),
            (covariance | covariance.T | self._delays[0].T, UNDECIDED),
        ]
        masks = [np.broadcast_to(mask, covariance.shape) for mask, _ in causes]
        return np.select(masks, [name for _, name in causes], "")

    @cached_property
    def evidence(self) -> np.ndarray:
        """For a pair that the model does not link, -ln p of the best delay; else infinity."""
        p_value = 1 - (1 - 2 * ndtr(-np.minimum(self._scores, _PLAIN))) ** self.fit.model.max_lag
        return np.where(self.linked, np.inf, -np.log(p_value))

    def separation(self) -> np.ndarray | None:
        """The matrix that takes leaks and factors out of the standardised channels, if any."""
        fit, n = self.fit, self.fit.model.n
        weights = np.linalg.pinv(fit.mixing)
        loadings = weights @ fit.loadings
        if loadings.any() and 3 * loadings.shape[1] <= n:
            spread = np.sqrt(np.abs(fit.innovations.diagonal()))
            factors = np.linalg.pinv(loadings / spread[:, None]) / spread
            weights = weights - loadings @ factors @ weights
        return None if np.allclose(weights, np.eye(n), atol=0.02) else weights
