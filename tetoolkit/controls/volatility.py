"""Links through the variance, told from a volatility that channels share."""

import numpy as np
from scipy.special import ndtr

from tetoolkit.controls.innovations import LEVEL, Innovations
from tetoolkit.estimators.base import normal_scores

VOLATILITY = "shared volatility"
_BLOCKS = 50  # of rows, whose scatter gives a standard error


def is_shared_volatility(
    source: np.ndarray, pair: np.ndarray, lags: list[int], alpha: float
) -> bool:
    """Whether a ``pair`` of innovations is large at the same times, and the source does not lead.

    Shared volatility relates the target's size to the ``source`` equally at a lag and at its
    opposite. The source's level and its size are tried at each of ``lags``, corrected to ``alpha``.
    """
    sizes = Innovations.of(np.log1p(np.abs(np.where(pair == 0, np.nan, pair))))
    if sizes.pairwise[0, 1] > LEVEL or sizes.counts[0, 1] < 2 * (_BLOCKS + max(lags)):
        return False
    level, z = normal_scores(source[None]), []
    size = np.nan_to_num(normal_scores(np.where(pair == 0, np.nan, sizes.values)[1:])[0])
    for feature in np.nan_to_num([level[0], normal_scores(np.abs(level))[0]]):
        for lag in lags:
            now, before, after = size[lag:-lag], feature[: -2 * lag], feature[2 * lag :]
            sums = np.array(
                [each.sum() for each in np.array_split(now * (before - after), _BLOCKS)]
            )
            z.append(np.sign(now @ before) * sums.sum() / (sums.std(ddof=1) + 1e-12) / _BLOCKS**0.5)
    return bool(len(z) * ndtr(-max(z)) > alpha)
