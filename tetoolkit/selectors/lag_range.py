"""How far back to look, judged from the data."""

import math

import numpy as np

from tetoolkit.estimators.embedding import LagRows
from tetoolkit.estimators.knn import Knn
from tetoolkit.selectors.base import Task, Testing
from tetoolkit.selectors.calibrated import explain

_SHORTEST, _LONGEST = 2, 30
_ROWS_PER_LAG = 20
_MAX_TERMS = 600  # with many channels, fewer lags are tried
_MAX_POINTS = 4000
_LEVEL = 0.02  # the chance that noise alone lengthens the range


def choose_max_lag(series: np.ndarray) -> int:
    """One more than the longest lag that a search over a generous range finds to matter.

    ``series`` is a standardised ``(channel, trial, time)`` array. The extra lag shows that the
    range was long enough.
    """
    series = series[:, : max(1, _MAX_POINTS // series.shape[2]), :_MAX_POINTS]
    n_channels, n_trials, n_times = series.shape
    affordable = max(_MAX_TERMS // n_channels, 8)
    longest = min(_LONGEST, affordable, n_times // 2, n_trials * n_times // _ROWS_PER_LAG)
    if longest <= _SHORTEST:
        return max(longest, 1)
    rng, estimator = np.random.default_rng(0), Knn()
    rows = LagRows.of(estimator.prepare(series, rng), longest)
    past, n_pairs = np.flatnonzero(rows.lag), max(n_channels * (n_channels - 1), 1)
    shared: dict[object, object] = {}
    needed = 0
    for target in range(n_channels):
        is_own = rows.channel[past] == target
        task = Task(
            series, rows, target, past[~is_own], past[is_own], estimator, Testing(), n_pairs, shared
        )
        outcome = explain(task, rng)
        # In bursty data some curve of some distant own lag always fits a burst.
        curved = set(past[is_own][_SHORTEST:].tolist()) & set().union(*outcome.shape.blocks)
        for term, log_p in outcome.terms.items():
            if log_p < math.log(_LEVEL / n_channels / len(past)) and term not in curved:
                needed = max(needed, int(rows.lag[term]))
    return min(max(needed + 1, _SHORTEST), longest)
