"""Which lagged dependences go when the clock is regressed out."""

import numpy as np

from tetoolkit._runtime.context import checkpoint
from tetoolkit.controls.adjustment import Adjustment
from tetoolkit.estimators.base import standardise
from tetoolkit.regression.lags import LagRows
from tetoolkit.regression.stepwise import stepwise

_ORDER, _MOST_ROWS = 5, 20_000
_RUNNERS_UP = 4  # sources that count alone, since channels with one rhythm stand in for each other
_PENALTY = 3.0  # nats; far less than a link needs, so that no link goes unmarked


def explained_by_clock(given: LagRows, clock: Adjustment) -> tuple[np.ndarray, np.ndarray]:
    """What each pair shares if its linear dependence falls without the clock, and that fall."""
    before, after = (_selected(series, given) for series in (given.series, clock.cleaned))
    explained = np.full(before.shape, "", dtype="U20")
    for source, target in np.argwhere(before > after + _PENALTY).tolist():
        explained[source, target] = clock.shared_by(source, target)
    return explained, np.maximum(before - after, 0)


def _selected(series: np.ndarray, like: LagRows) -> np.ndarray:
    """Over (source, target), the log-likelihood that each source adds to a stepwise regression."""
    rows = LagRows.of(standardise(series), min(like.max_lag, _ORDER), like.where)
    step, n = 1 + len(rows.times) // _MOST_ROWS, rows.n_channels
    values = np.array([rows.pick([term])[0, ::step].copy() for term in range(len(rows.lag))])
    values = np.nan_to_num(values, copy=False)
    products, is_past = values @ values.T + 1e-6 * np.eye(len(values)), rows.lag > 0
    gram, channel, gains = products[is_past][:, is_past], rows.channel[is_past], np.zeros((n, n))
    for target in range(n):
        checkpoint()
        present, is_own = rows.term(target, 0), channel == target
        cross, never = products[present, is_past], np.zeros(len(gram), dtype=bool)
        weights = np.zeros(len(gram))
        weights[is_own] = np.linalg.solve(gram[is_own][:, is_own], cross[is_own])
        alone = np.zeros(n)  # roughly what each source's best lag adds to the own past
        own, variance = gram[:, is_own], products[present, present] - weights @ cross
        left = gram.diagonal() - np.vecdot(own, np.linalg.solve(own[is_own], own.T).T)
        np.maximum.at(alone, channel, (cross - gram @ weights) ** 2 / np.maximum(left, 1e-6))
        best = np.argsort(alone)[-_RUNNERS_UP:]
        gains[best, target] = alone[best] * values.shape[1] / (2 * max(variance, 1e-6))
        for _ in range(2):
            variance = max(products[present, present] - weights @ cross, 1e-6) / values.shape[1]
            weights = stepwise(
                gram / variance, cross / variance, weights != 0, _PENALTY * ~is_own, never
            )
        held = np.flatnonzero(weights)
        spread = np.linalg.inv(gram[held][:, held]).diagonal()
        np.add.at(gains[:, target], channel[held], weights[held] ** 2 / (2 * variance * spread))
    np.fill_diagonal(gains, 0)
    return gains
