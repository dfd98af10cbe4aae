"""Which of two slow channels leads, where the lags searched cover little of their dynamics."""

import numpy as np

from tetoolkit.estimators.all_pairs import lagged_products, pairwise_transfer
from tetoolkit.estimators.base import standardise
from tetoolkit.regression.lags import LagRows

_SLOW = 0.9  # the median autocorrelation at the longest lag
_MOST_POINTS = 20_000  # of a trial, from which it is estimated


def lead_of_slow_channels(rows: LagRows) -> np.ndarray | float:
    """The log-likelihood by which a source's last value predicts a target better than conversely.

    It is over (source, target), and 0 unless the channels are slow. Such a record holds few
    independent events, so the conditional tests have little power to rank its pairs.
    """
    start = standardise(rows.series[..., :_MOST_POINTS])
    products = np.nan_to_num(start[..., rows.max_lag :] * start[..., : -rows.max_lag])
    counts = np.maximum(np.count_nonzero(products, axis=(1, 2)), 1)
    if np.median(products.sum(axis=(1, 2)) / counts) < _SLOW:
        return 0.0
    rows = LagRows.of(standardise(rows.series), 1, rows.where)
    te = np.nan_to_num(pairwise_transfer(lagged_products(rows, np.ones(len(rows.times), bool))))
    return len(rows.times) * np.maximum(te - te.T, 0)
