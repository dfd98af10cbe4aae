"""The linear transfer entropy of every pair of channels, from their lagged products."""

import numpy as np

from tetoolkit._runtime.context import checkpoint
from tetoolkit.regression.lags import LagRows
from tetoolkit.regression.least_squares import NEGLIGIBLE, whitening

_MOST_PRODUCTS = 1 << 22  # held at a time


def lagged_products(rows: LagRows, used: np.ndarray) -> np.ndarray:
    """Sums of products over the rows ``used``, each pair on the rows that both channels have.

    A channel's variables are its lags from the longest to 0, and then a constant. The result is
    (2, channel, channel, variable, variable): those of channel i with those of channel j, and those
    of channel i with themselves. Sums over different rows add up.
    """
    n, width = rows.n_channels, rows.max_lag + 2
    sums = np.zeros((2, n, n, width, width))
    chosen, size = np.flatnonzero(used), max(1, _MOST_PRODUCTS // (n * width**2))
    for first in range(0, len(chosen), size):
        checkpoint()
        lags = rows.values[:, chosen[first : first + size]].reshape(n, width - 1, -1)[:, ::-1]
        has = ~np.isnan(lags).any(axis=1, keepdims=True)
        own = np.concatenate([np.where(has, lags, 0), has], axis=1)
        flat = own.reshape(n * width, -1)
        sums[0] += (flat @ flat.T).reshape(n, width, n, width).swapaxes(1, 2)
        if has.all():
            sums[1] += (own @ own.mT)[:, None]
        else:
            sums[1] += np.moveaxis((own[:, :, None] * own[:, None]) @ own[:, -1].T, -1, 1)
    return sums


def pairwise_transfer(products: np.ndarray) -> np.ndarray:
    """Linear TE over (source, target), given the target's past, less what chance gives.

    It is NaN on the diagonal and for a pair with too few rows.
    """
    cross, own = products
    n_lags, n_rows = cross.shape[-1] - 2, cross[..., -1, -1]
    # The regression's order: the constant, the target's past, the source's past, the target.
    past = np.arange(n_lags)
    order = [n_lags + 1, *past, *(n_lags + 2 + past), n_lags]
    te = np.empty(n_rows.shape)
    for source in range(len(te)):
        joint = np.block([[own[:, source], cross[:, source]], [cross[source], own[source]]])
        gram = joint[:, order][:, :, order]
        gains = np.vecdot(whitening(gram[:, :-1, :-1]), gram[:, -1:, :-1]) ** 2
        rss = np.maximum(gram[:, -1, -1] - gains.sum(axis=1), NEGLIGIBLE * n_rows[source].clip(1))
        te[source] = np.log1p(gains[:, -n_lags:].sum(axis=1) / rss) / 2
    free = n_rows - len(order)
    is_defined = (free > 0) & ~np.eye(len(te), dtype=bool)
    return te - np.log1p(n_lags / np.where(is_defined, free, np.nan)) / 2
