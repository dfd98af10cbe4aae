"""Tests of a regression against a smaller one that is nested in it."""

import math
from typing import NamedTuple

import numpy as np

from tetoolkit.regression._kernels import log_p_of_gain
from tetoolkit.regression.least_squares import regress, whitening

__all__ = ["FTest", "block_f_tests", "f_test", "log_p_of_gain"]


class FTest(NamedTuple):
    """The F-test of ``n_tested`` features, whose model has ``dof`` residual degrees of freedom."""

    f: float
    n_tested: int
    dof: int

    @classmethod
    def of(cls, gain: float, rss: float, n_tested: int, dof: int) -> "FTest":
        """The test of features that lower the residual sum of squares by ``gain``, to ``rss``."""
        is_testable = n_tested > 0 and dof > 0
        return cls(gain * dof / n_tested / max(rss, 1e-300) if is_testable else 0.0, n_tested, dof)

    @property
    def p_value(self) -> float:
        """Its exact p-value under normal noise."""
        from scipy.special import fdtrc

        return float(fdtrc(self.n_tested, self.dof, self.f)) if self.f > 0 else 1.0

    @property
    def log_p(self) -> float:
        """The logarithm of the p-value, which keeps falling where that underflows."""
        if (p_value := self.p_value) > 1e-300:
            return math.log(p_value)
        return log_p_of_gain(-math.expm1(-2 * self.nats), self.n_tested, float(self.dof))

    @property
    def nats(self) -> float:
        """The Gaussian conditional mutual information of the features with the response."""
        return math.log1p(min(self.f * self.n_tested / max(self.dof, 1), 1e300)) / 2


def f_test(
    response: np.ndarray, tested: np.ndarray, given: np.ndarray, weights: np.ndarray | None = None
) -> FTest:
    """Test (feature, row) values given others and a constant, in the rows that have them all."""
    fit = regress(response, np.concatenate([given, tested]), weights)
    n_tested = int(np.count_nonzero(fit.whitening.diagonal()[len(given) :]))
    return FTest.of(float(fit.gains[len(given) :].sum()), float(fit.rss), n_tested, fit.dof)


def block_f_tests(
    gram: np.ndarray, n_rows: int, features: np.ndarray, blocks: np.ndarray, responses: np.ndarray
) -> tuple[np.ndarray, np.ndarray, int]:
    """The F-test of each block of features given all the others, from their centred products.

    ``features`` and ``responses`` are positions in ``gram``, and (block, member) ``blocks`` are
    positions in ``features``. The result is F over (block, response), and its degrees of freedom.
    """
    weights = whitening(gram[features][:, features])
    scores = weights @ gram[features][:, responses]
    rss = np.maximum(gram[responses, responses] - np.vecdot(scores.T, scores.T), 1e-12 * n_rows)
    own = weights.T[blocks]
    white = whitening(own @ own.mT)
    n_tested = np.count_nonzero(white.diagonal(0, 1, 2), axis=1)[:, None]
    dof = max(n_rows - 1 - int(np.count_nonzero(weights.diagonal())), 0)
    gains = ((white @ (own @ scores)) ** 2).sum(axis=1)
    return gains * dof / np.maximum(n_tested, 1) / (rss + 1e-300), n_tested, dof
