"""The controls for one pair's link, outside a network."""

from collections.abc import Sequence

import numpy as np

from tetoolkit.controls.innovations import GATE, Innovations, f_test, own_past, residual
from tetoolkit.controls.verdicts import LONGEST_DELAY, Verdicts
from tetoolkit.estimators.base import standardise
from tetoolkit.regression.lags import LagRows

_SHORTEST_RANGE = 5


def explain_pair(
    series: np.ndarray,
    source: int,
    target: int,
    source_lags: Sequence[int],
    target_lags: Sequence[int],
    given: Sequence[int] = (),
    alpha: float = 0.05,
) -> str:
    """The flaw that accounts for a link from ``source`` to ``target``, or "" if none does.

    ``series`` is ``(channel, trial, time)``, and ``given`` are other channels. The model of flaws
    is linear, so only a link that shows in a linear regression at ``alpha`` can be explained.
    """
    series = standardise(series[[source, target, *given]])
    order = max(_SHORTEST_RANGE, *source_lags, *target_lags)
    if max(source_lags) >= LONGEST_DELAY or series.shape[-1] < 2 * order:
        return ""
    rows = LagRows.of(series, order)
    past = np.flatnonzero(rows.lag)
    full = np.array([residual(rows, channel, past.tolist()) for channel in (0, 1)])
    innovations = Innovations.of(full)
    if not innovations.present.any():
        return ""
    tested = [rows.term(0, lag) for lag in source_lags]
    others = [rows.term(1, lag) for lag in target_lags] + past[rows.channel[past] > 1].tolist()
    forward = f_test(rows, 1, tested, others)
    backward = f_test(rows, 0, own_past(rows, 1), past[rows.channel[past] != 1].tolist())
    is_suspect = innovations.pairwise[0, 1] <= GATE or backward < forward
    if forward > alpha or not is_suspect:
        return ""
    verdicts = Verdicts.of(series, max(source_lags), innovations.dispersion[0, 1])
    return "" if verdicts is None or verdicts.linked[0, 1] else str(verdicts.flaws[0, 1])
