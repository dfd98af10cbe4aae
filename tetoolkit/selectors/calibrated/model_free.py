"""The model-free test: the estimator itself looks for dependence that no feature anticipates."""

import math
from collections.abc import Callable

import numpy as np

from tetoolkit.regression._kernels import log_p_of_gain
from tetoolkit.regression.lags import complete_rows
from tetoolkit.selectors.base import Task
from tetoolkit.selectors.calibrated.candidates import binned_scores
from tetoolkit.selectors.calibrated.model import Model

_MAX_TERMS, _MAX_SYMBOL_TERMS = 5, 25  # counting symbols is far faster
_MAX_ROWS, _MAX_GIVEN = 2048, 3
_ROWS_PER_STRATUM = 8
_FIRST_SURROGATES, _MIN_SURROGATES = 6, 50
_LOG_P_PROMISING = math.log(0.01)
_MIN_SKEWNESS = 0.5


def best_term(
    task: Task, model: Model, held: list[int], terms: np.ndarray, rng: np.random.Generator
) -> tuple[float, int, float]:
    """The log p-value, term and CMI of the term that tells most about what ``model`` leaves.

    The term must beat two nulls. Shifts in time keep its own dynamics, and permutations among
    rows with similar ``held`` terms, of which the last matter most, keep its dependence on those.
    The p-value is corrected for the ways to condition, but not for the number of terms.
    """
    design, rows = model.design, np.flatnonzero(model.sample.mask)[:_MAX_ROWS]
    trial, time = np.divmod(task.rows.times[design.places[rows]], 1 << 32)

    def values(chosen: np.ndarray | list[int]) -> np.ndarray:
        index = np.array(chosen, dtype=np.intp)[:, None]
        return task.rows.series[design.channel[index], trial, time - design.lag[index]]

    count = _MAX_SYMBOL_TERMS if task.estimator.symbolic else _MAX_TERMS
    terms, latest = _shortlist(model, terms, count), model.present + 1
    repeats = design.is_repetitive[task.target]
    if repeats:  # the residuals of repeated values would only encode the terms of the model
        if len(held) > _MAX_GIVEN:
            return 0.0, int(terms[0]), 0.0
        target = values([model.present])[0]
        ways = [held] if latest in held else [held, [*held, latest]]
    else:
        target = task.estimator.prepare(model.residual[None, rows], rng)[0]
        ways = [[], held[-1:] or [latest]]

    def information(
        members: np.ndarray, given: list[int], kept: slice | np.ndarray = slice(None)
    ) -> np.ndarray:
        parts = members[:, None], target[None, None, kept], values(given)[:, kept]
        return np.nan_to_num(task.estimator.cmi(*parts))

    candidates = values(terms)
    scores = np.array([information(candidates, given) for given in ways])
    centre = np.median(scores, axis=1, keepdims=True) if len(terms) > 2 else 0
    precision = np.sqrt(np.mean(candidates == candidates, axis=1))  # lower with gaps
    way, best = np.unravel_index(((scores - centre) * precision).argmax(), scores.shape)
    given, value = ways[way], float(scores[way, best])
    kept = np.flatnonzero(complete_rows(candidates[best], values(given)))
    x, n = candidates[best, kept], len(kept)
    if n < task.estimator.min_rows(2 + _MAX_GIVEN) + _ROWS_PER_STRATUM:
        return 0.0, int(terms[best]), 0.0

    def shifted(count: int) -> np.ndarray:
        # Short shifts of a slow source keep its information, and would hide it.
        shifts = rng.integers(n // 10 + 1, n - n // 10, (count, 1))
        return information(x[(np.arange(n) + shifts) % n], given, kept)

    def permuted(count: int) -> np.ndarray:
        strata = _strata(design.stack(given)[:, rows[kept]])
        members = np.empty((count, n), dtype=x.dtype)
        members[:, strata.argsort()] = x[(strata + rng.random((count, n))).argsort()]
        return information(members, given, kept)

    n_surrogates = max(task.testing.n_surrogates, _MIN_SURROGATES)
    log_p = _sequential_log_p(value, shifted, n_surrogates)
    if log_p < _LOG_P_PROMISING and (given or held):
        if held and not repeats:  # also condition on the two terms that tell most of it
            related = np.nan_to_num(
                task.estimator.cmi(values(held)[:, None], candidates[None, None, best], values([]))
            )
            given = sorted({*given, *(held[i] for i in related.argsort()[-2:])})
        value = float(information(x[None], given, kept)[0])
        log_p = max(log_p, _sequential_log_p(value, permuted, n_surrogates))
    return log_p + math.log(len(ways)), int(terms[best]), max(value, 0.0)


def _shortlist(model: Model, terms: np.ndarray, count: int) -> np.ndarray:
    """The terms in whose bins the residual's distribution varies most, by cosines of its rank."""
    if len(terms) <= count:
        return terms
    rows = np.flatnonzero(model.sample.mask)[: 4 * _MAX_ROWS]
    quantile, wave = np.empty(len(rows)), np.zeros(rows[-1] + 1)
    quantile[np.argsort(model.residual[rows])] = (np.arange(len(rows)) + 0.5) / len(rows)
    score = np.zeros(len(terms))
    for order in (2, 3, 4):
        wave[rows] = np.cos(order * np.pi * quantile)
        score += binned_scores(model, wave, terms)
    return terms[np.argsort(-score)[:count]]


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
    normal = max(6 / skewness * (np.cbrt(1 + skewness * excess / 2) - 1) + skewness / 6, 0.0)
    return log_p_of_gain(normal**2 / (normal**2 + len(null) - 1), 1, float(len(null))) - math.log(2)


def _strata(given: np.ndarray) -> np.ndarray:
    """A number per row, shared by rows that are alike in every (variable, row) of ``given``."""
    n_rows = given.shape[1]
    n_bins = max(2, round((n_rows / _ROWS_PER_STRATUM) ** (1 / len(given))))
    strata = np.zeros(n_rows, dtype=np.intp)
    for values in given:
        levels, bins = np.unique(values, return_inverse=True)
        if len(levels) > n_rows // 4:
            bins = bins * n_bins // len(levels)
        strata = strata * (bins.max() + 1) + bins
    return strata
