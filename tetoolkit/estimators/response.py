"""How a target depends on a source: an additive regression with one spline for each term."""

from collections.abc import Sequence

import numpy as np
from scipy.special import stdtrit

from tetoolkit.regression.least_squares import Fit, regress

_MOST_SEGMENTS = 4
_ROWS_PER_SEGMENT = 20
_MOST_VALUES = 1 << 22  # beyond these, evenly spaced rows are used


class AdditiveModel:
    """A sum of quadratic splines of complete (term, row) ``values``, fitted to ``present``."""

    def __init__(self, values: np.ndarray, present: np.ndarray) -> None:
        stride = 1 + values.size // _MOST_VALUES
        values, self.present = values[:, ::stride].astype(float), present[::stride].astype(float)
        self.knots = knots_of(values)
        design = splines(values, self.knots)
        self.centre = design.mean(axis=2, keepdims=True)
        self.design = (design - self.centre).reshape(-1, len(self.present))

    def curves(self, terms: Sequence[int], at: np.ndarray, level: float) -> np.ndarray:
        """The target's change and spread with all ``terms`` held at each of ``at``.

        Each comes with the ends of its band, which makes six rows.
        """
        weights = np.zeros((*self.centre.shape[:2], len(at)))
        held = np.broadcast_to(at, (len(terms), len(at)))
        weights[terms] = splines(held, self.knots[terms]) - self.centre[terms]
        weights, starts = weights.reshape(-1, len(at)).T, block_starts(len(self.present))
        mean = regress(self.present, self.design)
        sizes = np.abs(mean.residual)
        spread, found = regress(sizes, self.design), []
        of_level = np.add.reduceat(sizes - sizes.mean(), starts) / len(sizes)
        for fit, offset, of_offset in (mean, 0, 0), (spread, sizes.mean(), of_level):
            influence = weights @ block_influence(fit, self.design, starts) + of_offset
            reach = stdtrit(len(starts) - 1, (1 + level) / 2) * np.linalg.norm(influence, axis=1)
            found.append(weights @ fit.coefficients + offset + np.outer([0, -1, 1], reach))
        return np.vstack([found[0], np.maximum(found[1], 0)])


def block_starts(n_rows: int) -> np.ndarray:
    """The first rows of blocks, whose length and number both grow as the root of the rows."""
    return np.arange(0, n_rows, int(np.sqrt(n_rows) / 2) + 1)


def block_influence(fit: Fit, features: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """By how much each block of rows moves the coefficients of centred ``features``.

    Its square is their sandwich covariance, which allows for changing variance and autocorrelation.
    """
    sums = np.pad((features * fit.residual).cumsum(axis=1), [(0, 0), (1, 0)])
    scores = np.diff(sums[:, np.append(starts, -1)])
    return fit.inverse_gram @ scores * np.sqrt(features.shape[1] / max(fit.dof, 1))


def knots_of(values: np.ndarray) -> np.ndarray:
    """Evenly spaced quantiles of each of (term, row) values, as many as the rows bear."""
    n_segments = min(_MOST_SEGMENTS, values.shape[1] // (_ROWS_PER_SEGMENT * len(values)))
    places = np.rint(np.linspace(0.01, 0.99, n_segments + 1) * (values.shape[1] - 1))
    return np.sort(values, axis=1)[:, places.astype(int)]


def splines(values: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """As (term, column, row): the term, and for each segment a curve whose slope rises in it."""
    basis = np.empty((*knots.shape, values.shape[1]))
    basis[:, 0] = values
    past = np.subtract(values[:, None], knots[:, :-1, None], out=basis[:, 1:])
    within = np.minimum(np.maximum(past, 0), (knots[:, 1:] - knots[:, :-1])[..., None])
    past -= within / 2
    past *= within
    return basis
