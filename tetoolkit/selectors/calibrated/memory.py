"""What a model knows of its target's own past: the lags, distant values, and the noise."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tetoolkit.selectors.calibrated.design import Design
from tetoolkit.selectors.calibrated.features import linear
from tetoolkit.selectors.calibrated.model import NEGLIGIBLE_CURVE, Model, whitening
from tetoolkit.selectors.calibrated.robust import MOST_ROWS, autocorrelation
from tetoolkit.selectors.calibrated.search import COSTLY_ROWS

_DISTANT_LAGS = 40
_LOG_P_DISTANT = math.log(0.01)
_LEAST_MEMORY = 0.01  # a share of the residual; the robust test allows for less
_NOISIER = 2.0
_LONG_SUMS, _RECENT_SUMS = (15, 50), (1, 2, 4, 16, 64)  # their lengths
_ROWS_FOR_SUMS = 100_000  # in a longer record a weak memory shows in the autocorrelation


def own_past(design: Design, target: int) -> Model:
    """The target given its own lags, or as many of them as gaps leave enough rows for."""
    present = target * (design.max_lag + 1)
    own = list(range(present + 1, present + design.max_lag + 1))
    least = (1 - COSTLY_ROWS) * np.count_nonzero(design.mask([present]))
    while np.count_nonzero(design.mask([present, *own])) < least:
        own.pop()
    model = Model.of(design, present, linear(own))
    if len(model.response) > _ROWS_FOR_SUMS:
        return model
    # A weak memory that lasts long shows in no single lag, but in their sums.
    return model.plus_features(_sums_before(model.response, _LONG_SUMS))


def with_distant_past(model: Model) -> Model:
    """The model with as much of the target's past beyond ``max_lag`` as whitens its residual."""
    count = min(_DISTANT_LAGS, int(model.freedom) // 6)
    if model.is_exhausted or count < 1:
        return model
    memory = autocorrelation(model.residual)[:count]
    shares = np.cumsum(memory**2) * min(MOST_ROWS / model.sample.n_rows, 1)
    box_pierce = model.log_p(model.energy * shares, np.arange(1, len(memory) + 1))
    if box_pierce.min() > _LOG_P_DISTANT or memory @ memory < _LEAST_MEMORY:
        return model
    # The innovations span the same past as the values do, and average 0 before the start.
    own = range(model.present + 1, model.present + model.design.max_lag + 1)
    innovations = model.without(lambda b: b.kind != "term" or b.terms[0] not in own).residual
    padded = np.concatenate([np.zeros(count), innovations[:-1]])
    features = sliding_window_view(padded, len(innovations))[::-1].copy()
    known, gram, score = model.moments(features)
    weights = whitening(gram - known @ known.T, NEGLIGIBLE_CURVE * gram.diagonal())
    gains = np.cumsum((weights @ score) ** 2)
    log_p = model.log_p(gains, np.arange(1, count + 1))
    # Lags just past the most significant length still help a little.
    count = math.ceil(1.5 * (log_p.argmin() + 1))
    if log_p.min() >= _LOG_P_DISTANT:
        return model
    return _without_first_rows(model.plus_features(features[:count]), min(count, len(features)))


def _without_first_rows(model: Model, count: int) -> Model:
    """Leave out the rows that lack part of their distant past, if that makes them far noisier."""
    is_row = model.sample.mask
    has_past = is_row & (_sums_before(is_row, [count])[0] == count)
    n_kept, n_rows = np.count_nonzero(has_past), model.sample.n_rows
    if not (1 - COSTLY_ROWS) * n_rows <= n_kept < n_rows:
        return model
    squares = model.residual**2
    is_noisier = squares[is_row & ~has_past].mean() > _NOISIER * squares[has_past].mean()
    return model.only_on(has_past) if is_noisier else model


def variance_model(mean: Model, terms: Sequence[int]) -> Model:
    """The size of a model's residual, regressed on ``terms`` and on its own past."""
    size = np.log1p(mean.residual**2 * (mean.sample.n_rows / mean.energy))
    size = mean.masked(size - size.sum() / mean.sample.n_rows)
    model = Model.of(mean.design, mean.present, linear(terms), size, also_present=mean.terms)
    if isinstance(mean.is_allowed, np.ndarray):
        model = model.only_on(mean.is_allowed)
    return model.plus_features(_sums_before(size, _RECENT_SUMS))


def _sums_before(values: np.ndarray, lengths: Sequence[int]) -> np.ndarray:
    """The sums of the last so many values before each row, as (length, row)."""
    longest = max(lengths)
    total = np.concatenate([np.zeros(longest + 1), np.cumsum(values)[:-1]])
    return np.array([total[longest:] - total[longest - n : -n] for n in lengths])
