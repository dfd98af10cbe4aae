"""The second test that a finding must pass: it allows for uneven noise and for slow signals."""

import math

import numpy as np

from tetoolkit.regression.autoregression import MOST_ROWS, autocorrelation
from tetoolkit.regression.columns import Columns
from tetoolkit.regression.lags import sums_before
from tetoolkit.regression.least_squares import NEGLIGIBLE, whitening
from tetoolkit.regression.nested import log_p_of_gain
from tetoolkit.selectors.calibrated.model import Model

_HEAVY_TAILED = 20  # the kurtosis of an effect that events carry
_FEW_EVENTS, _MANY_EVENTS, _ROWS_PER_FEATURE = 10, 200, 30
_RECENT = np.array([4, 16])  # rows, over which the size of the noise is averaged
_PER_DIMENSION = 1.5  # standard errors, the mean of Dickey and Fuller's statistic


def robust_test(model: Model, features: np.ndarray) -> tuple[float, bool]:
    """The log p-value of (feature, row) values given ``model``, and whether few rows carry them."""
    n_rows, known = model.sample.n_rows, model.coordinates(Columns.of(features))
    features = model.masked(features.astype(float))
    new = features - model.masked(model.predicted(known))
    weights = whitening(new @ new.T, NEGLIGIBLE * np.vecdot(features, features))
    if not len(new := weights[weights.diagonal() > 0] @ new):
        return 0.0, False
    effect = new @ model.residual @ new
    noise, squares = model.residual - effect, effect**2
    n_events = squares.sum() ** 2 / (squares @ squares + 1e-300)
    is_of_events = n_events < min(n_rows / _HEAVY_TAILED, _MANY_EVENTS)
    statistic, dof = by_ranks(model, new) if is_of_events else by_sandwich(model, new, noise)

    # Bartlett's formula: a sum of products varies more when both series are autocorrelated.
    memory = autocorrelation(effect)
    memory *= 1 - (np.arange(len(memory)) / len(memory)) ** 4
    error = math.sqrt(memory @ memory / min(n_rows, MOST_ROWS))
    statistic /= max(1 + 2 * memory @ autocorrelation(noise) - error, 1.0)
    # A cycle that the model removes whole leaves a fast feature, whose test is not biased.
    slowness = np.square(autocorrelation(new[0])).sum()
    is_brief = n_rows > MOST_ROWS and slowness < 20  # for the length of its record
    shared = 0.0 if is_brief else resemblance(model, features) * min(slowness, 1)
    statistic = max(math.sqrt(statistic) - _PER_DIMENSION * shared, 0) ** 2
    statistic *= 1 - 0.9 * min(shared / len(new), 1)  # several unit roots also widen it
    dof = 1 / (1 / dof + memory @ memory / n_rows)
    log_p = log_p_of_gain(statistic / (statistic + dof), len(new), dof + len(new))
    return log_p, bool(is_of_events and n_events < _FEW_EVENTS)


def by_sandwich(model: Model, features: np.ndarray, noise: np.ndarray) -> tuple[float, float]:
    """Wald's statistic of orthonormal features, and the degrees of freedom of its variance.

    The variance is a sandwich of leave-one-out residuals (HC3: MacKinnon and White, Journal of
    Econometrics 29, 1985), and in no direction smaller than for even noise.
    """
    n_rows, leverage = model.sample.n_rows, np.einsum("fr,fr->r", features, features)
    n_carrying = len(features) ** 2 / (leverage @ leverage)  # a third of the rows, if it is normal
    weighted = features * (noise / np.maximum(1 - leverage, 1e-3))
    if n_rows < _ROWS_PER_FEATURE * len(model.gram):  # a large model can absorb the loudest rows
        kept = 1 - np.square(model.basis()).sum(axis=0)
        weighted *= np.sqrt(model.dof / n_rows / np.maximum(kept, 1e-4))
    variances, axes = np.linalg.eigh(weighted @ weighted.T)
    even = noise @ noise / n_rows + 1e-100
    # What does not exceed its own standard error under even noise is no sign of uneven noise.
    variances -= even * min(math.sqrt(2 * len(features) / n_carrying), 0.2)
    statistic = np.sum((features @ model.residual @ axes) ** 2 / np.maximum(variances, even))
    return statistic * model.dof / n_rows, max(min(3 * n_carrying, model.dof - len(features)), 1)


def by_ranks(model: Model, features: np.ndarray) -> tuple[float, float]:
    """The same for the normal scores of the residual over its recent size (van der Waerden).

    A sandwich has no power where a few rows carry the features. A sum of normal scores is normal
    however few they are, so one event that meets another has a p-value near one over the rows.
    """
    from scipy.special import ndtri

    squares, rows = model.residual**2, model.sample.mask
    recent = sums_before(squares, _RECENT).T @ (1 / _RECENT)
    ratio = model.residual / np.sqrt(squares[rows].mean() / 4 + recent)
    _, place, counts = np.unique(ratio[rows].round(9), return_inverse=True, return_counts=True)
    scores = ndtri((counts.cumsum() - counts / 2) / counts.sum())[place]
    return np.sum((features[:, rows] @ scores) ** 2), max(model.dof, 1)


def resemblance(model: Model, features: np.ndarray) -> float:
    """How many dimensions slow features share with the model by chance, beyond those of noise.

    Each biases their test as a trend biases that of a unit root (Dickey and Fuller, JASA 74, 1979).
    Copies of the features that are reversed and shifted in time tell the number.
    """
    n_rows = model.sample.n_rows
    features = model.masked(features - features.sum(axis=1, keepdims=True) / n_rows)
    basis = (whitening(features @ features.T) @ features)[:, ::-1]
    known = model.coordinates(Columns.of(np.vstack([basis, np.roll(basis, n_rows // 3, axis=1)])))
    return max(np.vdot(known, known) / 2 - len(basis) * (1 - model.dof / n_rows), 0)
