"""Step 2: the model of a target's own past, with which every search starts."""

import math

import numpy as np

from tetoolkit.regression.autoregression import MOST_ROWS, autocorrelation
from tetoolkit.regression.lags import by_lag, sums_before
from tetoolkit.selectors.calibrated.design import Design
from tetoolkit.selectors.calibrated.features import linear
from tetoolkit.selectors.calibrated.model import Model

#: A term that would cost more of the rows than this must be far more significant to enter.
COSTLY_ROWS = 0.3
_PENALTY = 4.0  # for each lag: twice that of Akaike, since a lag that is needed can still enter
_DISTANT_LAGS = 40
_LOG_P_DISTANT = math.log(0.01)
_LONG_SUMS = 15, 50  # their lengths
_DEGREE = 10


def own_past(design: Design, target: int, other_scale: np.ndarray | None = None) -> Model:
    """The autoregression of the order that an information criterion chooses, as far as gaps allow.

    The target's (lag, row) values on an ``other_scale`` give the response, and further lags.
    """
    present = target * (design.max_lag + 1)
    own = list(range(present + 1, present + design.max_lag + 1))
    least = (1 - COSTLY_ROWS) * np.count_nonzero(design.mask([present]))
    while np.count_nonzero(design.mask([present, *own])) < least:
        own.pop()
    if other_scale is None:
        model = Model.of(design, present, linear(own))
    else:
        model = Model.of(design, present, linear(own[:1])).for_response(other_scale[0])
        if len(lags := other_scale[1 : 1 + len(own)]):
            model = model.plus_features(lags[: _order(model, model.gains_in_turn(lags))])
        model = model.plus(linear(own))
    if len(own) > 1:
        gains = np.append(0, model.fitted[1 - len(own) :] ** 2)
        last = present + _order(model, gains, model.rss + gains.sum())
        model = model.without(lambda block: block.terms[0] > last).on_all_its_rows()
    return with_distant_past(with_long_sums(model))


def _order(model: Model, gains: np.ndarray, rss: float = 0.0) -> int:
    """How many lags are worth their penalty, of those that lower ``rss`` by ``gains`` in turn."""
    left = np.maximum((rss or model.rss) - gains.cumsum(), model.rss * 1e-12)
    return 1 + int(np.argmin(model.sample.n_rows * np.log(left) + _PENALTY * np.arange(len(left))))


def with_long_sums(model: Model) -> Model:
    """A weak memory that lasts long shows in no single lag, but in sums of many."""
    sums = sums_before(model.response.rows[0], _LONG_SUMS)
    log_p = model.log_p(model.gains_in_turn(sums).sum(keepdims=True), len(sums))
    return model.plus_features(sums) if log_p < math.log(0.05) else model


def with_distant_past(model: Model) -> Model:
    """The model with as many of the target's earlier innovations as whiten its residual.

    They span the same past as earlier values would, and count as 0 before the first row.
    """
    count = min(_DISTANT_LAGS, int(model.dof) // 6)
    if model.is_exhausted or count < 1:
        return model
    memory = autocorrelation(model.residual)[:count]
    shares = np.cumsum(memory**2) * min(MOST_ROWS / model.sample.n_rows, 1)
    if model.log_p(model.rss * shares, np.arange(1, len(memory) + 1)).min() > _LOG_P_DISTANT:
        return model  # by the test of Box and Pierce
    padded = np.concatenate([np.zeros(count), model.residual[:-1]])
    features = by_lag(padded, count - 1).copy()
    log_p = model.log_p(np.cumsum(model.gains_in_turn(features)), np.arange(1, count + 1))
    # Lags just past the most significant length still help a little.
    return model.plus_features(features[: math.ceil(1.5 * (log_p.argmin() + 1))])


def with_slow_curves(model: Model) -> Model:
    """The model with polynomials of time, which take up what a fitted trend has left or added."""
    time = np.linspace(-1, 1, len(model.sample.mask))
    degree = min(_DEGREE, model.sample.n_rows // 40)
    return model.plus_features(np.polynomial.legendre.legvander(time, degree).T[1:])
