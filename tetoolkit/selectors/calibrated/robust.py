"""The second test that a finding must pass: it allows for uneven and autocorrelated noise."""

import math
from collections.abc import Sequence

import numpy as np

from tetoolkit.regression._kernels import log_p_of_gain
from tetoolkit.regression.autoregression import MOST_ROWS, autocorrelation
from tetoolkit.selectors.calibrated.model import NEGLIGIBLE, Model, whitening

_MOST_BY_CHANCE = 0.9  # so the variance grows at most tenfold, for series as smooth as a trend


def robust_log_p(model: Model, features: np.ndarray, term: int, terms: Sequence[int] = ()) -> float:
    """The Wald test of (feature, row) ``features`` of a source's ``term``, given ``model``.

    The variance is a sandwich of leave-one-out residuals (HC3: MacKinnon and White, Journal of
    Econometrics 29, 1985), and in no direction smaller than for even noise. Its degrees of freedom
    count the rows that carry the features, so that a few rows cannot make a link by chance.
    Features that are plain ``terms`` have their products with the model at hand.
    """
    n_rows = model.sample.n_rows
    rows, counts = _telling_rows(model, features)
    basis, is_used = model.features_at(rows), model.sample.mask[rows]
    known, gram, score = model.moments(list(terms) or features)
    weights = whitening(gram - known @ known.T, NEGLIGIBLE * gram.diagonal())
    if not len(weights := weights[weights.diagonal() > 0]):
        return 0.0
    score = weights @ score
    # One pass over the basis gives the model's fit of the response and of each feature.
    fits = (np.vstack([model.fitted, known]) @ model.weights) @ basis
    new = weights @ (features[:, rows] - fits[1:]) * is_used
    effect, leverage = score @ new, np.einsum("fr,fr->r", new, new)
    noise = (model.response[rows] - fits[0]) * is_used - effect

    weighted = new * (noise * np.sqrt(counts) / np.maximum(1 - leverage, 1e-3))
    variances, axes = np.linalg.eigh(weighted @ weighted.T)
    even = (noise * counts) @ noise / n_rows + 1e-100
    n_carrying = len(new) ** 2 / ((leverage * counts) @ leverage + 1e-100)
    # What does not exceed its own standard error under even noise is no sign of uneven noise.
    variances -= even * min(math.sqrt(2 * len(new) / n_carrying), 0.2)
    statistic = np.sum((score @ axes) ** 2 / np.maximum(variances, even)) * model.freedom / n_rows

    # Bartlett's formula: a sum of products varies more when both series are autocorrelated.
    memory = autocorrelation(effect)
    memory *= 1 - (np.arange(len(memory)) / len(memory)) ** 4
    error = math.sqrt(memory @ memory / min(n_rows, MOST_ROWS))
    statistic /= max(1 + 2 * memory @ autocorrelation(noise) - error, 1.0)
    statistic *= 1 - _MOST_BY_CHANCE * _resemblance(model, term, basis, rows, counts * is_used)

    freedom = max(min(3 * n_carrying, model.freedom - len(new)), 1)  # a normal feature has a third
    freedom = 1 / (1 / freedom + memory @ memory / n_rows)
    return log_p_of_gain(statistic / (statistic + freedom), len(new), freedom + len(new))


def _telling_rows(model: Model, features: np.ndarray) -> tuple[slice | np.ndarray, np.ndarray]:
    """The rows to estimate a variance from, and for how many each stands.

    In a long record they are a first stretch, an even sample, and the features' largest values.
    """
    n_rows = features.shape[1]
    if n_rows <= 3 * MOST_ROWS:
        return slice(None), np.ones(n_rows)
    size, step = np.abs(features[:, MOST_ROWS:]).max(axis=0), n_rows // MOST_ROWS * 2
    is_large = size > np.quantile(size[::step], 1 - 1 / step)
    is_chosen = is_large.copy()
    is_chosen[::step] = True
    later = np.flatnonzero(is_chosen)
    rows = np.concatenate([np.arange(MOST_ROWS), MOST_ROWS + later])
    return rows, np.concatenate([np.ones(MOST_ROWS), np.where(is_large[later], 1.0, step)])


def _resemblance(
    model: Model, term: int, basis: np.ndarray, rows: slice | np.ndarray, counts: np.ndarray
) -> float:
    """The share of a slow term that the model explains by chance, beyond that of white noise.

    The bias of the model's own coefficients shows in the term as far as that (Stambaugh, Journal
    of Financial Economics 54, 1999). Copies that are reversed or shifted in time tell how far.
    """
    values = model.design.values(term)
    places = np.arange(len(values))[rows]
    copies = np.array([values[-1 - places], values[places - len(values) // 2]]) * counts
    known = (model.weights @ (basis @ copies.T))[1:]  # the constant comes first
    of_white = 2 * (1 - model.freedom / model.sample.n_rows) * (counts @ counts) / counts.sum()
    by_chance = np.vdot(known, known) / model.sample.n_rows - of_white
    return max(min(model.explained(term), float(by_chance)), 0.0)
