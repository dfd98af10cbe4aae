"""Autoregressions of ``(channel, trial, time)`` series, with NaN where values are missing."""

import numpy as np

from tetoolkit.regression.lags import LagRows, by_lag, has_missing, lagged, term_products
from tetoolkit.regression.least_squares import Fit, regress, whitening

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


def lag_gram(series: np.ndarray, order: int, where: np.ndarray | None) -> tuple[np.ndarray, int]:
    """The centred products of all terms, numbered as in `LagRows`, and the number of rows."""
    flat = np.vstack([series.reshape(len(series), -1), np.ones(series[0].size)])
    is_row = np.ones(series.shape[1:], dtype=bool) if where is None else where.copy()
    is_row[:, :order] = False
    is_row = is_row.ravel()[order:]
    if has_missing(flat):
        is_row &= ~by_lag(np.isnan(flat).any(axis=0), order).any(axis=0)
    gram = term_products(by_lag(flat, order), is_row)
    n_terms, n_rows = len(series) * (order + 1), int(is_row.sum())
    sums = gram[-1, :n_terms]
    return gram[:n_terms, :n_terms] - np.outer(sums, sums) / max(n_rows, 1), n_rows


def choose_order(series: np.ndarray, longest: int, where: np.ndarray | None = None) -> int:
    """The order from 1 to ``longest`` that Akaike's criterion prefers, on the same rows for all."""
    gram, n_rows = lag_gram(series, longest, where)
    n, terms = len(series), np.arange(len(gram)).reshape(len(series), -1).T
    present, past = terms[0], terms[1:].ravel()
    scores = (whitening(gram[past][:, past]) @ gram[past][:, present]).reshape(longest, n, n)
    left = gram[present][:, present] - (scores.mT @ scores).cumsum(axis=0)
    sizes = np.linalg.slogdet(left + 1e-9 * max(n_rows, 1) * np.eye(n))[1]
    return 1 + int(np.argmin(n_rows * sizes + 2 * n**2 * np.arange(longest)))


def residual(rows: LagRows, target: int, terms: list[int]) -> np.ndarray:
    """What a linear regression on ``terms`` leaves of ``target``; NaN at incomplete rows."""
    return regress(rows.pick([rows.term(target, 0)])[0], rows.pick(terms)).residual


def autocorrelation(values: np.ndarray) -> np.ndarray:
    """Of centred values, at lags from 1 to about twice the root of their number."""
    values = values[:MOST_ROWS]
    n_lags = max(1, min(len(values) // 4, int(2 * len(values) ** 0.5), 100))
    products = np.correlate(np.concatenate([values, np.zeros(n_lags)]), values, "valid")
    return products[1:] / (products[0] + 1e-300)
