"""The last step: the estimator itself looks for dependence that no feature anticipates."""

import math
from collections.abc import Callable

import numpy as np

from tetoolkit.estimators.embedding import complete_rows
from tetoolkit.selectors.base import Task
from tetoolkit.selectors.calibrated.model import Model
from tetoolkit.selectors.calibrated.regression import log_student_tail
from tetoolkit.selectors.calibrated.table import Rows

#: At most this many candidates are tried, on at most this many rows.
MAX_TERMS = 25
_MAX_ROWS = 2048
_MAX_GIVEN = 3
_ROWS_PER_CELL = 8
_FIRST_SURROGATES = 6
_MIN_SURROGATES = 50
_LOG_P_PROMISING = math.log(0.01)
_MIN_SKEWNESS = 0.5


def best_term(
    task: Task, model: Model, relevant: list[int], terms: np.ndarray, rng: np.random.Generator
) -> tuple[float, int]:
    """The term with the most information on what ``model`` leaves, and its log p-value.

    The term must beat two nulls. Shifts in time keep its own dynamics, and permutations among
    rows with similar ``relevant`` terms keep its dependence on those. The p-value is corrected for
    the ways to condition, but not for the number of terms.
    """
    rows = np.arange(len(task.present))[model.rows][:_MAX_ROWS]
    latest = task.rows.term(task.target, 1)
    is_lumpy = model.table.is_lumpy[task.target]
    if is_lumpy:  # the residuals of repeated values would only encode the terms of the model
        if len(relevant) > _MAX_GIVEN:
            return 0.0, int(terms[0])
        target = task.present[rows]
        ways = [relevant] if latest in relevant else [relevant, [*relevant, latest]]
    else:
        target = task.estimator.prepare(model.fit.residual[None, :_MAX_ROWS], rng)[0]
        ways = [[], relevant[-1:] or [latest]]

    def values(chosen: np.ndarray | list[int]) -> np.ndarray:
        return task.rows.values[np.array(chosen, dtype=np.intp)[:, None], rows]

    def information(members: np.ndarray, given: list[int], kept: Rows = slice(None)) -> np.ndarray:
        condition = values(given)[:, kept]
        return np.nan_to_num(
            task.estimator.cmi(members[:, None], target[None, None, kept], condition)
        )

    candidates = values(terms)
    scores = np.array([information(candidates, given) for given in ways])
    centre = np.median(scores, axis=1, keepdims=True) if len(terms) > 2 else 0
    precision = np.sqrt(np.mean(candidates == candidates, axis=1))  # lower with gaps
    way, best = np.unravel_index(((scores - centre) * precision).argmax(), scores.shape)
    given = ways[way]
    kept = np.flatnonzero(complete_rows(candidates[best], model.table.values(given, rows)))
    x, n = candidates[best, kept], len(kept)
    if n < task.estimator.min_rows(2 + _MAX_GIVEN) + _ROWS_PER_CELL:
        return 0.0, int(terms[best])

    def shifted(count: int) -> np.ndarray:
        # Short shifts of a slow source keep its information, and would hide it.
        shifts = rng.integers(n // 10 + 1, n - n // 10, (count, 1))
        return information(x[(np.arange(n) + shifts) % n], given, kept)

    def permuted(count: int) -> np.ndarray:
        cells = _cells(model.table.values(given, rows[kept]))
        members = np.empty((count, n), dtype=x.dtype)
        members[:, cells.argsort()] = x[(cells + rng.random((count, n))).argsort()]
        return information(members, given, kept)

    n_surrogates = max(task.testing.n_surrogates, _MIN_SURROGATES)
    log_p = _sequential_log_p(float(scores[way, best]), shifted, n_surrogates)
    if log_p < _LOG_P_PROMISING and (given or relevant):
        if relevant and not is_lumpy:
            relatedness = information(values(relevant), [])
            given = sorted({*given, *(relevant[i] for i in relatedness.argsort()[-2:])})
        value = information(x[None], given, kept)[0]
        log_p = max(log_p, _sequential_log_p(value, permuted, n_surrogates))
    return log_p + math.log(len(ways)), int(terms[best])


def _sequential_log_p(value: float, draw: Callable[[int], np.ndarray], most: int) -> float:
    """Draw surrogates until ``value`` is plainly not rare, or ``most`` are drawn."""
    null = draw(_FIRST_SURROGATES)
    for total, needed in ((4 * _FIRST_SURROGATES, 2.5), (most, 3.5)):
        if value - null.mean() <= needed * null.std():
            return 0.0
        null = np.concatenate([null, draw(total - len(null))])
    return _tail_log_p(value, null)


def _tail_log_p(value: float, null: np.ndarray) -> float:
    """The tail of a gamma distribution with the moments of ``null``.

    Counting surrogates could never reach the levels that a whole network needs.
    """
    spread = max(null.std(ddof=1), 1e-4)
    skewness = max(float(np.mean(((null - null.mean()) / spread) ** 3)), _MIN_SKEWNESS)
    excess = (value - null.mean()) / spread
    # Wilson and Hilferty's cube root makes it normal; Student's t allows for the moments' error.
    normal = 6 / skewness * (np.cbrt(1 + skewness * excess / 2) - 1) + skewness / 6
    return log_student_tail(normal, len(null) - 1)


def _cells(given: np.ndarray) -> np.ndarray:
    """A number per row, shared by rows that are alike in every (variable, row) of ``given``."""
    n_rows = given.shape[1]
    n_bins = max(2, round((n_rows / _ROWS_PER_CELL) ** (1 / len(given))))
    cells = np.zeros(n_rows, dtype=np.intp)
    for values in given:
        levels, bins = np.unique(values, return_inverse=True)
        if len(levels) > n_rows // 4:
            bins = bins * n_bins // len(levels)
        cells = cells * (bins.max() + 1) + bins
    return cells
