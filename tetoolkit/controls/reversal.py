"""The arrow of time: each linear link, compared with the same link in reversed time.

An instantaneous mixture of independent processes looks the same backwards (Haufe et al.,
NeuroImage 64, 120, 2013; Winkler et al., IEEE Transactions on Signal Processing 64, 2746, 2016).
"""

import numpy as np
from scipy.special import fdtrc, stdtr

from tetoolkit._runtime.context import checkpoint
from tetoolkit.regression.lags import LagRows, complete_rows

_BLOCKS = 40  # of the jackknife
_LONGEST = 10  # lags of each channel
_RIDGE = 1e-9


def without_arrow(rows: LagRows, selected: np.ndarray, level: float) -> np.ndarray:
    """Which links of a ``(source, target, lag)`` mask show no arrow of time.

    A link shows one if it is stronger forwards, given the target's other sources. Half of a
    two-way pair also does if its coefficients differ backwards and it keeps half of its strength.
    The series of ``rows`` are standardised.
    """
    is_link = selected.any(axis=2) & ~np.eye(len(selected), dtype=bool)
    is_link &= ~selected[..., _LONGEST:].any(axis=2)
    fails = np.zeros_like(is_link)
    for target in np.flatnonzero(is_link.any(axis=0)).tolist():
        checkpoint()
        sources = np.flatnonzero(is_link[:, target])
        used = np.vstack([selected[sources, target], selected[target, sources]]).any(axis=0)
        order = min(max(np.flatnonzero(used).max(initial=0) + 1, 3), _LONGEST, rows.max_lag)
        products = _left_out_products(rows, [target, *sources], order)
        kept = np.arange(len(sources) if products is not None else 0)
        while products is not None and kept.size:  # backward elimination
            p_stronger, p_feedback = _arrows(products, kept + 1, order)
            p_value = np.minimum(
                p_stronger, np.where(is_link[target, sources[kept]], p_feedback, 1)
            )
            if p_value.max() <= level:
                break
            fails[sources[kept[p_value.argmax()]], target] = True
            kept = np.delete(kept, p_value.argmax())
    return fails


def _left_out_products(rows: LagRows, channels: list[int], order: int) -> np.ndarray | None:
    """The products of lags 0 to ``order``: over all rows, and then without each block."""
    values = rows.pick([rows.term(c, lag) for c in channels for lag in range(order + 1)])
    values = values.compress(complete_rows(values), axis=1)
    if values.shape[1] < 2 * max(len(values), _BLOCKS):
        return None
    values = values - values.mean(axis=1, keepdims=True)
    blocks = np.array([each @ each.T for each in np.array_split(values, _BLOCKS, axis=1)])
    total = blocks.sum(axis=0)
    return np.concatenate([total[None], total - blocks]) / values.shape[1]


def _arrows(products: np.ndarray, sources: np.ndarray, order: int) -> tuple[np.ndarray, np.ndarray]:
    """Each source's p-values for being stronger forwards, and for being half of a feedback."""
    first, past = (order + 1) * np.append(0, sources)[:, None], np.arange(1, order + 1)
    ahead, weights = _regress(products, [0, *(first + past).ravel()], order)
    behind, weights_behind = _regress(products, [order, *(first + order - past).ravel()], order)
    gain, change = ahead - behind, weights - weights_behind
    t = gain[0] / np.sqrt((_BLOCKS - 1) * gain[1:].var(axis=0) + _RIDGE**2)
    spread = (change[1:] - change[1:].mean(axis=0)).transpose(1, 2, 0)
    covariance = spread @ spread.mT * (_BLOCKS - 1) / _BLOCKS + _RIDGE**2 * np.eye(order)
    hotelling = np.vecdot(change[0], np.linalg.solve(covariance, change[0][..., None])[..., 0])
    free = _BLOCKS - order
    p_different = fdtrc(order, free, np.abs(hotelling) * free / (order * (_BLOCKS - 1)))
    return stdtr(_BLOCKS - 1, -t), np.where(2 * ahead[0] > behind[0], p_different, 1.0)


def _regress(products: np.ndarray, terms: list[int], order: int) -> tuple[np.ndarray, np.ndarray]:
    """Each source's partial correlation with the first of ``terms``, and its coefficients."""
    precision = np.linalg.inv(products[:, terms][:, :, terms] + _RIDGE * np.eye(len(terms)))
    index = np.arange(1 + order, len(terms)).reshape(-1, order)
    own, cross = precision[:, :1, :1], precision[:, 0, index]
    blocks = precision[:, index[:, :, None], index[:, None]]
    share = np.vecdot(cross, np.linalg.solve(blocks, cross[..., None])[..., 0]) / own[..., 0]
    return np.sqrt(np.abs(share)), -cross / own
