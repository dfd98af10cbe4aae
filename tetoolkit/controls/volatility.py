"""Links through the variance, told from a volatility that channels share."""

import numpy as np
from scipy.special import ndtr

from tetoolkit.estimators.base import normal_scores

_BLOCKS = 50


def arrow_of_variance(source: np.ndarray, innovation: np.ndarray, lags: list[int]) -> float:
    """The p-value that the size of ``innovation`` follows ``source`` more than it leads it.

    Shared volatility, like any mixture of independent bursts, relates the two sizes equally at a
    lag and at its opposite. Both series run over the same rows. The source's level and its size
    are tried at each of ``lags``.
    """
    level = normal_scores(source[None])[0]
    size = normal_scores(np.abs(innovation)[None])[0]
    z = []
    for feature in np.nan_to_num([level, normal_scores(np.abs(level)[None])[0]]):
        for lag in lags:
            now, before, after = (
                np.nan_to_num(size[lag:-lag]),
                feature[: -2 * lag],
                feature[2 * lag :],
            )
            sums = np.array(
                [part.sum() for part in np.array_split(now * (before - after), _BLOCKS)]
            )
            z.append(
                np.sign(now @ before) * sums.mean() / (sums.std(ddof=1) / _BLOCKS**0.5 + 1e-12)
            )
    return min(1.0, len(z) * float(ndtr(-max(z))))
