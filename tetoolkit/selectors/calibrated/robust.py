"""The second test that a finding must pass: it allows for uneven and autocorrelated noise."""

import math

import numpy as np

from tetoolkit.selectors.calibrated._kernels import log_p_of_gain
from tetoolkit.selectors.calibrated.model import NEGLIGIBLE, Model, whitening

_ROWS_FOR_AUTOCORRELATION = 20_000
_MOST_BY_CHANCE = 0.9  # so the variance grows at most tenfold, for series as smooth as a trend


def robust_log_p(model: Model, features: np.ndarray, term: int) -> float:
    """The Wald test of (feature, row) ``features`` of a source's ``term``, given ``model``.

    The variance is a sandwich of leave-one-out residuals (HC3: MacKinnon and White, Journal of
    Econometrics 29, 1985), and in no direction smaller than for even noise. Its degrees of freedom
    count the rows that carry the features, so that a few rows cannot make a link by chance.
    """
    values, n_rows = model.design.values(term), model.sample.n_rows
    features = model.masked(np.vstack([features, values[::-1], np.roll(values, len(values) // 2)]))
    known, copies = np.split(model.coordinates(features), [-2])
    features = features[:-2]
    new = model.masked(features - (known @ model.weights) @ model.features)
    weights = whitening(new @ new.T, NEGLIGIBLE * np.vecdot(features, features))
    new = weights[weights.diagonal() > 0] @ new
    if not len(new):
        return 0.0
    score = new @ model.residual
    effect, leverage = score @ new, np.einsum("fr,fr->r", new, new)
    noise = model.residual - effect
    weighted = new * (noise / np.maximum(1 - leverage, 1e-3))
    variances, axes = np.linalg.eigh(weighted @ weighted.T)
    # What does not exceed its own standard error under even noise is no sign of uneven noise.
    even, scatter = noise @ noise / n_rows + 1e-100, 2 * (leverage @ leverage) / len(new)
    variances = np.maximum(variances - even * min(math.sqrt(scatter), 0.2), even) * (
        n_rows / model.freedom
    )
    statistic = np.sum((score @ axes) ** 2 / variances)

    # Bartlett's formula: a sum of products varies more when both series are autocorrelated.
    memory = autocorrelation(effect)
    memory *= 1 - (np.arange(len(memory)) / len(memory)) ** 4
    statistic /= max(
        1 + 2 * memory @ autocorrelation(noise) - math.sqrt(memory @ memory / n_rows), 1.0
    )
    # A slow source resembles the model's terms by chance, and the fit's bias then shows in it.
    # Copies that are turned round or shifted in time tell how far.
    by_chance = np.vdot(copies[:, 1:], copies[:, 1:]) / n_rows - 2 * (1 - model.freedom / n_rows)
    statistic *= 1 - _MOST_BY_CHANCE * max(min(model.explained(term), by_chance), 0)

    freedom = max(min(3 * len(new) ** 2 / (leverage @ leverage), model.freedom - len(new)), 1)
    freedom = 1 / (1 / freedom + memory @ memory / n_rows)
    return log_p_of_gain(statistic / (statistic + freedom), len(new), freedom + len(new))


def autocorrelation(values: np.ndarray) -> np.ndarray:
    """At lags from 1 to about twice the root of the length."""
    values = values[:_ROWS_FOR_AUTOCORRELATION]
    n_lags = max(1, min(len(values) // 4, int(2 * len(values) ** 0.5), 100))
    products = np.correlate(np.concatenate([values, np.zeros(n_lags)]), values, "valid")
    return products[1:] / (products[0] + 1e-300)
