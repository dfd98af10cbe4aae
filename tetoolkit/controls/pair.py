"""The rule for one link outside a network, with a vector autoregression in place of the search."""

from dataclasses import replace

import numpy as np

from tetoolkit.controls.choice import Controls
from tetoolkit.controls.innovations import LEVEL, Innovations
from tetoolkit.controls.verdicts import judge, suspects
from tetoolkit.controls.volatility import VOLATILITY, is_shared_volatility
from tetoolkit.estimators.base import standardise
from tetoolkit.regression.autoregression import residual
from tetoolkit.regression.lags import LagRows
from tetoolkit.regression.nested import FTest, f_test

_ORDER = 5


def explain_pair(
    series: np.ndarray,
    lags: list[int],
    controls: Controls,
    where: np.ndarray | None = None,
    alpha: float | None = None,
) -> tuple[str, str]:
    """The flaw behind a link from the first channel of ``series`` to the second, and the doubt.

    With ``alpha``, the link counts as nonlinear unless a linear regression shows it at that level.
    """
    rows = LagRows.of(standardise(series), max(_ORDER, *lags), where)
    past, n = np.flatnonzero(np.isin(rows.lag, [*range(1, _ORDER + 1), *lags])), len(series)
    if len(rows.times) < 2 * len(past):
        return "", ""

    def test(tested: list[int], target: int) -> FTest:
        given = past[rows.channel[past] != 1 - target].tolist()
        return f_test(rows.pick([rows.term(target, 0)])[0], rows.pick(tested), rows.pick(given))

    innovations = Innovations.of([residual(rows, c, past.tolist()) for c in range(n)])
    forward, backward = test([rows.term(0, k) for k in lags], 1), test(rows.past(1)[:_ORDER], 0)
    if alpha is not None and forward.p_value > alpha:
        pair = rows.pick([rows.term(0, 0)])[0], innovations.values[:2]
        return VOLATILITY * (
            VOLATILITY in controls and is_shared_volatility(*pair, lags, alpha)
        ), ""
    te, selected = np.zeros((n, n)), np.zeros((n, n, rows.max_lag), bool)
    te[0, 1], te[1, 0] = forward.nats, backward.nats * (backward.p_value <= LEVEL)
    selected[0, 1, np.subtract(lags, 1)] = selected[2:, 1, 0] = True
    judged = selected.any(axis=2) & suspects(te, innovations)
    judged[2:] = False
    explained, doubt = judge(
        rows, selected, te, judged, innovations, replace(controls, inputs=())
    ).named()
    return str(explained[0, 1]), str(doubt[0, 1])
