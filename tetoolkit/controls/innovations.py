"""What the past leaves unexplained in each channel, and how those innovations are related."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import chdtrc, fdtrc, stdtr

from tetoolkit.estimators.base import standardise
from tetoolkit.regression.lags import LagRows, beginning, complete_rows

GATE = 0.001  # the chance that a control is applied to a recording that needs none
_MOST_POINTS = 50_000
_MEMORY = 5  # the lags of the innovations' autocorrelation that enter a standard error
_EXTREME = 7.5  # times the median size, which is five standard deviations of a normal variable
_FLOOR = 1e-3  # for the eigenvalues of a correlation matrix


def residual(rows: LagRows, target: int, terms: Sequence[int]) -> np.ndarray:
    """What a linear regression on ``terms`` leaves of ``target``; NaN at incomplete rows."""
    values = rows.pick([rows.term(target, 0), *terms]).astype(float, copy=False)
    complete, left = complete_rows(values), np.full(values.shape[1], np.nan)
    if complete.sum() > 2 * len(values):
        values = values.compress(complete, axis=1)
        values -= values.mean(axis=1, keepdims=True)
        products = values @ values.T
        left[complete] = (
            values[0] - np.linalg.lstsq(products[1:, 1:], products[1:, 0])[0] @ values[1:]
        )
    return left


def linear_gain(
    rows: LagRows, target: int, tested: list[int], given: list[int]
) -> tuple[float, int]:
    """What some terms add to the log-likelihood of a linear regression, and its free rows."""
    small, large = residual(rows, target, given), residual(rows, target, given + tested)
    used = ~np.isnan(large)
    free = int(used.sum()) - len(given) - len(tested) - 1
    ratio = (small[used] @ small[used]) / max(large[used] @ large[used], 1e-300)
    return free * float(np.log(max(ratio, 1.0))) / 2, free


def f_test(rows: LagRows, target: int, tested: list[int], given: list[int]) -> float:
    """The p-value of some terms in a linear regression of ``target``; NaN with too few rows."""
    gain, free = linear_gain(rows, target, tested, given)
    if free < 1:
        return np.nan
    return float(fdtrc(len(tested), free, np.expm1(2 * gain / free) * free / len(tested)))


def first_points(rows: LagRows) -> LagRows:
    """The start of a very long record, which is enough for a test that needs no great power."""
    where = None if rows.where is None else beginning(rows.where, _MOST_POINTS)
    return LagRows.of(beginning(rows.series, _MOST_POINTS), rows.max_lag, where)


def own_past(rows: LagRows, channel: int) -> list[int]:
    """The terms of a channel's own past."""
    return [rows.term(channel, lag) for lag in range(1, rows.max_lag + 1)]


@dataclass(frozen=True)
class Innovations:
    """The residuals of all channels, and tests of their dependence at lag 0."""

    values: np.ndarray  # (channel, row): standardised, and 0 where missing
    present: np.ndarray  # (channel, row)

    @classmethod
    def of(cls, residuals: Sequence[np.ndarray] | np.ndarray) -> "Innovations":
        """From each channel's residuals over the rows, with NaN where there is none."""
        values = np.empty((len(residuals), len(residuals[0])), np.float32)
        for row, each in zip(values, residuals, strict=True):
            row[:] = standardise(each[None])
        present = ~np.isnan(values)
        values[~present] = 0.0
        return cls(values, present)

    @cached_property
    def counts(self) -> np.ndarray:
        """The rows that each pair has."""
        if self.present.all():
            return np.full((len(self.values),) * 2, float(self.values.shape[1]))
        present = self.present.astype(np.float32)
        return np.maximum(present @ present.T, 1).astype(float)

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

    @property
    def typical_dispersion(self) -> float:
        """The median `dispersion` of the pairs."""
        return float(np.median(self.dispersion[np.triu_indices(len(self.values), 1)]))

    @cached_property
    def effective_rows(self) -> np.ndarray:
        """The rows of each pair, less what volatility and autocorrelation (Bartlett 1946) take."""
        values, lags = self.values, range(1, _MEMORY + 1)
        memory = np.array([np.einsum("ct,ct->c", values[:, k:], values[:, :-k]) for k in lags])
        memory = memory / self.counts.diagonal()
        return self.counts / self.dispersion / np.maximum(1 + 2 * memory.T @ memory, 1)

    def p_values(self, correlation: np.ndarray, n_given: int = 0) -> np.ndarray:
        """Two-sided, for a matrix of correlations given ``n_given`` other channels."""
        free = np.maximum(self.effective_rows - 2 - n_given, 1e-3)
        t = correlation * np.sqrt(free / np.maximum(1 - correlation**2, 1e-12))
        return 2 * stdtr(free, -np.abs(t))

    @cached_property
    def pairwise(self) -> np.ndarray:
        """The p-value of each pair's plain correlation; 1 on the diagonal."""
        return np.maximum(self.p_values(self.correlation), np.eye(len(self.values)))

    @cached_property
    def are_dependent(self) -> bool:
        """Whether one pair is clearly correlated, or all of them together are."""
        pairs = np.triu_indices(len(self.values), 1)
        p_values = self.pairwise[pairs]
        # Shared bursts are a sign too, so the sum of squares does not allow for volatility.
        squares = (self.effective_rows * self.dispersion * self.correlation**2)[pairs]
        return min(p_values.min() * len(p_values), chdtrc(len(squares), squares.sum())) <= GATE

    @cached_property
    def precision(self) -> np.ndarray:
        """The inverse of the correlation matrix."""
        sizes, vectors = np.linalg.eigh(self.correlation)
        return vectors / np.maximum(sizes, _FLOOR) @ vectors.T

    def shared_outliers(self) -> np.ndarray:
        """The rows in which two or more channels are extreme."""
        sizes = np.abs(self.values)
        usual = [
            np.median(each[known]) if known.any() else 0
            for each, known in zip(sizes, self.present, strict=True)
        ]
        return (sizes > _EXTREME * np.array(usual)[:, None]).sum(axis=0) > 1

    def with_gaps(self, channel: int) -> np.ndarray:
        """One channel's innovations, with NaN where missing."""
        return np.where(self.present[channel], self.values[channel], np.nan)

    def magnitudes(self) -> "Innovations":
        """The logarithms of the innovations' sizes, softened near 0."""
        return Innovations.of(np.where(self.present, np.log1p(np.abs(self.values)), np.nan))
