"""Links, told from the effects of a volatility that channels share."""

import numpy as np
from scipy.special import fdtrc, ndtr

from tetoolkit.estimators.base import normal_scores
from tetoolkit.regression.lags import complete_rows

_BLOCKS = 50
_SQUARES = 60  # that a local variance is the mean of, over channels and rows


def local_spread(innovations: np.ndarray, present: np.ndarray) -> np.ndarray:
    """The root mean square of all channels' standardised innovations around each row."""
    window = np.ones(max(5, _SQUARES // len(innovations)) | 1)
    rows = slice(len(window) // 2, -(len(window) // 2))
    squares, counts = (
        np.convolve(each.sum(axis=0), window)[rows] for each in (innovations**2, present)
    )
    return np.sqrt((squares + 0.1) / (counts + 0.1))


def weighted_p_value(
    target: np.ndarray, tested: np.ndarray, given: np.ndarray, spread: np.ndarray
) -> float:
    """The F-test of (feature, row) ``tested`` in a regression that evens out the ``spread``."""
    values = np.vstack([np.ones_like(spread), given, tested, target]) / spread
    values = values.compress(complete_rows(values), axis=1)
    free, products = values.shape[1] - len(values) + 1, values @ values.T
    if free < 1:
        return 0.0
    small, large = (
        products[-1, -1] - products[-1, :n] @ np.linalg.lstsq(products[:n, :n], products[-1, :n])[0]
        for n in (1 + len(given), len(values) - 1)
    )
    return float(fdtrc(len(tested), free, (small / max(large, 1e-100) - 1) * free / len(tested)))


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
