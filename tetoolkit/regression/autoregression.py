"""Autoregressions of ``(channel, trial, time)`` series, with NaN where values are missing."""

import numpy as np

from tetoolkit.regression.lags import LagRows, lagged
from tetoolkit.regression.least_squares import Fit, regress

#: Autocorrelations are estimated on at most this many values.
MOST_ROWS = 20_000


def autoregression(
    series: np.ndarray, order: int, start: int | None = None, where: np.ndarray | None = None
) -> Fit:
    """Regress every channel on the past of all, at the times from ``start`` (or ``order``) on.

    The features run through the channels at lag 1, then at lag 2, and so on. So the coefficients
    reshape to (target, lag, source), and the fit's ``gains`` hold every lower order too.
    ``where`` is a ``(trial, time)`` mask of the times to be explained.
    """
    start = order if start is None else start
    values = np.stack([lagged(series, c, range(order + 1), start) for c in range(len(series))], 1)
    present = values[0] if where is None else np.where(where[:, start:].ravel(), values[0], np.nan)
    return regress(present, values[1:].reshape(order * len(series), present.shape[-1]))


def choose_order(series: np.ndarray, longest: int, where: np.ndarray | None = None) -> int:
    """The order from 1 to ``longest`` that Akaike's criterion prefers, on the same rows for all."""

    def aic(order: int) -> float:
        left = autoregression(series, order, longest, where).residual
        left = left[:, ~np.isnan(left[0])]
        return left.shape[1] * np.linalg.slogdet(left @ left.T)[1] + 2 * order * len(series) ** 2

    return min(range(1, longest + 1), key=aic)


def residual(rows: LagRows, target: int, terms: list[int]) -> np.ndarray:
    """What a linear regression on ``terms`` leaves of ``target``; NaN at incomplete rows."""
    return regress(rows.pick([rows.term(target, 0)])[0], rows.pick(terms)).residual


def autocorrelation(values: np.ndarray) -> np.ndarray:
    """Of centred values, at lags from 1 to about twice the root of their number."""
    values = values[:MOST_ROWS]
    n_lags = max(1, min(len(values) // 4, int(2 * len(values) ** 0.5), 100))
    products = np.correlate(np.concatenate([values, np.zeros(n_lags)]), values, "valid")
    return products[1:] / (products[0] + 1e-300)
