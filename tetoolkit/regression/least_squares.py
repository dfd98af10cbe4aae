"""Least squares. Features are ``(feature, row)`` arrays, and a Gram matrix holds their products."""

from dataclasses import dataclass

import numpy as np

from tetoolkit.regression import _kernels
from tetoolkit.regression.lags import complete_rows

#: A feature is redundant, and a response explained, when less than this share of it is left.
NEGLIGIBLE = 1e-11


def whitening(gram: np.ndarray, floor: np.ndarray | None = None) -> np.ndarray:
    """Weights that make features orthonormal in turn, given their (..., feature, feature) products.

    The weights are the inverse of a Cholesky factor. A feature gets a row of zeros unless the sum
    of squares that it adds exceeds its ``floor``, so redundant features do no harm.
    """
    size = gram.shape[-1]
    floor = NEGLIGIBLE * gram.diagonal(0, -2, -1) if floor is None else floor
    weights = np.zeros(gram.shape)
    if size:
        spent = np.array(gram, float, order="C").reshape(-1, size, size)
        floor = np.array(floor, float, order="C").reshape(-1, size)
        _kernels.whiten(spent, floor, weights.reshape(spent.shape))
    return weights


def orthonormal(features: np.ndarray, floor: float) -> np.ndarray:
    """(..., feature, row) values made orthonormal in turn. One that adds under ``floor`` is 0."""
    if features.shape[-2] == 1:  # matrix products of single rows are slow
        squares = np.vecdot(features, features)[..., None]
        return features / np.sqrt(np.where(squares > floor, squares, np.inf))
    return whitening(features @ features.mT, np.full(features.shape[:-1], floor)) @ features


def solve(gram: np.ndarray, cross: np.ndarray) -> np.ndarray:
    """The (..., feature) coefficients, from the features' products with the responses.

    A feature that the earlier ones make redundant gets 0.
    """
    weights = whitening(gram)
    return cross @ weights.T @ weights


@dataclass(frozen=True)
class Fit:
    """A regression of one response, or of several along the leading axis."""

    coefficients: np.ndarray  # (..., feature), without the constant's
    residual: np.ndarray  # (..., row), NaN at incomplete rows
    rss: np.ndarray  # (...): the residual sum of squares
    dof: int  # the residual's degrees of freedom
    whitening: np.ndarray  # (feature, feature), of the centred features
    #: (..., feature): by how much each feature lowers ``rss``, given those before it.
    gains: np.ndarray

    @property
    def inverse_gram(self) -> np.ndarray:
        """The coefficients' covariance, for a residual of variance 1."""
        return self.whitening.T @ self.whitening


def regress(response: np.ndarray, features: np.ndarray, weights: np.ndarray | None = None) -> Fit:
    """Regress a (..., row) ``response`` on a constant and ``features``, in the complete rows.

    ``weights`` are the rows' inverse variances. The residual is then on the weighted scale.
    """
    complete = complete_rows(response, features)
    rows = slice(None) if complete.all() else complete
    y, x = np.asarray(response[..., rows], float), np.asarray(features[:, rows], float)
    share = np.ones(y.shape[-1]) if weights is None else weights[rows]
    y, x = (each - (each @ share / (share.sum() or 1))[..., None] for each in (y, x))
    if weights is not None:
        y, x = y * np.sqrt(share), x * np.sqrt(share)
    white = whitening(x @ x.T)
    scores = y @ x.T @ white.T
    y -= scores @ white @ x
    residual = np.full(response.shape, np.nan)
    residual[..., rows] = y
    dof = y.shape[-1] - 1 - int(np.count_nonzero(white.diagonal()))
    return Fit(scores @ white, residual, np.vecdot(y, y), dof, white, scores**2)
