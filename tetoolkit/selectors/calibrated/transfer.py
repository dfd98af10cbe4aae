"""The TE that is reported for a link.

I(Y; W | V) is unchanged when functions of V are taken off Y and W, and when V is cut down to the
part that they then still depend on. In fewer dimensions, a kNN estimate is far less biased.
"""

import math

import numpy as np

from tetoolkit.estimators.base import Estimator, standardise
from tetoolkit.estimators.symbols import Discrete, States
from tetoolkit.regression.lags import LagRows, complete_rows
from tetoolkit.selectors.calibrated.model import Model
from tetoolkit.selectors.calibrated.screening import binned_log_p

_MAX_GIVEN = 2
_ROWS_PER_STATE = 100
_CLEAR = 10.0  # a -ln p that chance seldom gives


def gains_by_lag(model: Model, source: list[int]) -> list[float]:
    """The regression's TE, in nats, of the first source term, of the first two, and so on."""

    def rss(left_out: list[int]) -> float:
        return model.without(lambda block: not set(left_out).isdisjoint(block.terms)).rss

    before, *after = (rss(source[n:]) for n in range(len(source) + 1))
    return [max(math.log(before / each) / 2, 1e-12) for each in after]


def counted_by_lag(
    rows: LagRows, present: int, source: list[int], given: list[int]
) -> list[float] | None:
    """The same from counts of symbols, if there are rows enough for each state that occurs."""
    values, counter = rows.pick([present, *given, *source]), Discrete()
    symbols = counter.prepare(
        values.compress(complete_rows(values), axis=1), np.random.default_rng(0)
    )
    if not symbols.size or _ROWS_PER_STATE * len(States.of(symbols).counts) > symbols.shape[1]:
        return None
    y, z, x = np.split(symbols, [1, 1 + len(given)])
    return [max(counter.estimate(x[: n + 1], y, z), 1e-12) for n in range(len(x))]


def reduced_estimate(
    model: Model, source: list[int], estimator: Estimator, times: np.ndarray
) -> float:
    """I(source terms; target | the model's other terms)."""
    design, rows = model.design, np.flatnonzero(model.sample.mask)
    base = model.without(lambda block: not set(source).isdisjoint(block.terms))
    blocks = [block for block in model.blocks if block not in base.blocks]
    size = model.masked(np.abs(model.residual) - np.abs(model.residual[rows]).mean())
    is_uneven = binned_log_p(model, size, np.array(model.terms)) < -_CLEAR
    uneven = [term for term, flag in zip(model.terms, is_uneven, strict=True) if flag]
    effect = base.residual - model.residual
    is_shift = set(uneven).isdisjoint(source) and model.gain_over(base) * len(rows) > _CLEAR

    # The source enters by its effect on the mean, unless it does more than shift the target.
    values = design.stack(source[-_MAX_GIVEN:])
    expected = base.predicted(base.known[:, source[-_MAX_GIVEN:]].T)
    x = effect[None] if is_shift else values - expected
    partners = [t for block in blocks for t in block.terms if t not in source] + uneven
    given = design.stack([t for t in dict.fromkeys(partners) if t not in source][:_MAX_GIVEN])
    given = given.reshape(-1, len(effect))
    if not is_shift or any(block.kind != "term" for block in blocks):
        # On the scale of the source, what V tells of it counts in a distance only as it matters.
        given = np.vstack([given, expected[-1] / ((values - expected)[-1, rows].std() + 1e-12)])
    x, y = standardise(x[:, rows]), standardise(base.residual[None, rows])
    return estimator.estimate(x, y, given[:, rows], times[design.places[rows]])
