"""Corrections for multiple tests.

Wherever a function takes ``correction``, "fwer" bounds the chance of any false result, "fdr" the
expected share of false results, and "none" the chance that any one test errs.
"""

from collections.abc import Callable

import numpy as np

from tetoolkit._runtime.errors import lookup
from tetoolkit.significance.surrogates import p_value


def _holm(p_values: np.ndarray) -> np.ndarray:
    order = np.argsort(p_values)
    stepped = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return stepped.clip(max=1)[np.argsort(order)]


def _benjamini_hochberg(p_values: np.ndarray) -> np.ndarray:
    from scipy.stats import false_discovery_control

    return false_discovery_control(p_values)


CORRECTIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "fwer": _holm,
    "fdr": _benjamini_hochberg,
    "none": np.copy,
}


def adjusted(p_values: np.ndarray, correction: str) -> np.ndarray:
    """P-values of any shape, adjusted for their number. NaN is no test, and stays NaN."""
    adjust, result = lookup("correction", correction, CORRECTIONS), np.array(p_values, dtype=float)
    if (is_test := ~np.isnan(result)).any():
        result[is_test] = adjust(result[is_test])
    return result


def maximum_statistic(
    values: np.ndarray, scale: np.ndarray, alpha: float
) -> tuple[np.ndarray, np.ndarray]:
    """The adjusted p-values and the thresholds of ``(1 + surrogate, test)`` values.

    Each observed value, in the first row, is compared with every surrogate's largest (Westfall
    and Young 1993). ``scale`` is each test's spread relative to the others.
    """
    # The centre treats the data and the surrogates alike, so the test stays exact.
    centre = np.median(values, axis=0)
    excess = (values - centre) / scale
    largest = np.fmax.reduce(excess[1:], axis=1)
    critical = np.sort(largest)[-int(alpha * len(values) + 1e-9)]
    p_values = np.where(np.isnan(values[0]), np.nan, p_value(excess[0], largest))
    return p_values, centre + scale * critical
