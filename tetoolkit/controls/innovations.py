"""What the past leaves unexplained in each channel, and how those innovations are related."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import chdtrc, stdtr

from tetoolkit.estimators.base import standardise

LEVEL = 0.01  # of the tests that only decide whether a flaw is looked for
_MEMORY = 5  # the lags of the innovations' autocorrelation that enter a standard error


def to_correlation(covariance: np.ndarray) -> np.ndarray:
    """(..., channel, channel) matrices, scaled to ones on their diagonals."""
    spread = np.sqrt(np.maximum(covariance.diagonal(0, -2, -1).real, 1e-30))
    return covariance / spread[..., None] / spread[..., None, :]


@dataclass(frozen=True)
class Innovations:
    """The residuals of some channels, and tests of their dependence at lag 0."""

    values: np.ndarray  # (channel, row): standardised, and 0 where missing
    counts: np.ndarray  # (channel, channel): the rows that each pair has

    @classmethod
    def of(cls, residuals: Sequence[np.ndarray] | np.ndarray) -> "Innovations":
        """From each channel's residuals over the rows, with NaN where there is none."""
        values = np.array([standardise(each[None])[0].astype(np.float32) for each in residuals])
        present = (values == values).astype(np.float32)
        values[present == 0] = 0.0
        return cls(values, np.maximum(present @ present.T, 1).astype(float))

    @cached_property
    def correlation(self) -> np.ndarray:
        """The correlation of each pair."""
        correlation = np.clip(self.values @ self.values.T / self.counts, -1, 1)
        np.fill_diagonal(correlation, 1.0)
        return correlation

    @cached_property
    def dispersion(self) -> np.ndarray:
        """How much shared volatility inflates the variance of each pair's products."""
        squares = self.values**2
        ratio = squares @ squares.T / self.counts / (1 + 2 * self.correlation**2)
        return np.maximum(ratio - np.sqrt(4 / self.counts), 1)  # less its own standard error

    @cached_property
    def effective_rows(self) -> np.ndarray:
        """The rows of each pair, less what volatility and autocorrelation (Bartlett 1946) take."""
        values, lags = self.values, range(1, _MEMORY + 1)
        memory = np.array([np.vecdot(values[:, k:], values[:, :-k]) for k in lags])
        memory = memory / self.counts.diagonal()
        return self.counts / self.dispersion / np.maximum(1 + 2 * memory.T @ memory, 1)

    def p_values(self, correlation: np.ndarray, n_given: int = 0) -> np.ndarray:
        """Two-sided, for a matrix of correlations given ``n_given`` other channels."""
        dof = np.maximum(self.effective_rows - 2 - n_given, 1e-3)
        t = correlation * np.sqrt(dof / np.maximum(1 - correlation**2, 1e-12))
        return 2 * stdtr(dof, -np.abs(t))

    @cached_property
    def pairwise(self) -> np.ndarray:
        """The p-value of each pair's plain correlation; 1 on the diagonal."""
        return np.maximum(self.p_values(self.correlation), np.eye(len(self.values)))

    @property
    def partners(self) -> np.ndarray:
        """The pairs that are correlated, corrected for each channel's number of pairs."""
        return self.pairwise * (len(self.values) - 1) <= LEVEL

    @property
    def are_dependent(self) -> np.ndarray:
        """Which channels have a partner, or are correlated with the others taken together."""
        squares = self.effective_rows * self.dispersion * self.correlation**2
        together = chdtrc(len(squares) - 1, squares.sum(axis=0) - squares.diagonal())
        return self.partners.any(axis=0) | (together <= LEVEL)
