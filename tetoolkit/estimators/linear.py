"""The linear (Gaussian) estimator, with which transfer entropy is Granger causality."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from tetoolkit.estimators.base import Estimator, standardise
from tetoolkit.regression.least_squares import orthonormal

# A share of variance below this is rounding error. It also caps a perfect fit at 13.8 nats.
_NEGLIGIBLE = 1e-12


@dataclass(frozen=True)
class Linear(Estimator):
    """CMI from partial correlations: exact for Gaussian data, blind to other dependence.

    Examples
    --------
    >>> import numpy as np, tetoolkit as te
    >>> x, noise = np.random.default_rng(0).normal(size=(2, 100_000))
    >>> round(te.cmi(x, x + noise, estimator=te.Linear()), 2)  # ln(2) / 2
    0.35
    """

    name: ClassVar[str] = "linear"

    def prepare(self, series: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return standardise(series)

    def min_rows(self, n_variables: int) -> int:
        return n_variables + 2

    def _cmi(
        self, x: np.ndarray, y: np.ndarray, given: np.ndarray, times: np.ndarray | None
    ) -> np.ndarray:
        x, y = _unexplained(x, y, given)
        correlations = x @ y.mT
        if min(correlations.shape[1:]) == 1:
            shared = (correlations**2).sum(axis=(1, 2))[:, None]
        else:
            shared = np.linalg.svd(correlations, compute_uv=False) ** 2
        return -0.5 * np.log(np.maximum(1 - shared, _NEGLIGIBLE)).sum(axis=1) + 0.0

    def _local_cmi(
        self, x: np.ndarray, y: np.ndarray, given: np.ndarray, times: np.ndarray | None
    ) -> np.ndarray:
        x, y = _unexplained(x, y, given)
        # Canonical variates are independent pairs, so their local values add up.
        left, correlation, right = np.linalg.svd(x @ y.T, full_matrices=False)
        scale = np.sqrt(x.shape[-1] - 1)
        u, v, rho = scale * left.T @ x, scale * right @ y, correlation[:, None]
        free = np.maximum(1 - rho**2, _NEGLIGIBLE)
        surprise_change = (v - rho * u) ** 2 / free - v**2
        return -0.5 * (np.log(free) + np.where(rho > 0, surprise_change, 0)).sum(axis=0)


def _unexplained(x: np.ndarray, y: np.ndarray, given: np.ndarray) -> list[np.ndarray]:
    """Orthonormal bases of what is left of x and of y after regression on ``given``."""
    x, y, given = (part - part.mean(axis=-1, keepdims=True) for part in (x, y, given))
    floor = _NEGLIGIBLE * x.shape[-1]
    if len(given):
        basis = orthonormal(given, floor)
        for part in (x, y):
            flat = part.reshape(-1, part.shape[-1])
            part -= ((flat @ basis.T) @ basis).reshape(part.shape)
    return [orthonormal(x, floor), orthonormal(y, floor)]
