"""The search for targets that are smooth and nearly deterministic, such as chaotic oscillators.

What a model leaves of such a target is not noise but its own approximation error, and any related
channel explains a significant part of that. So here a source must predict rows that were left
out of the fit, better by a margin than a rich model of the own past, throughout the recording.
"""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from tetoolkit._runtime.context import checkpoint
from tetoolkit.estimators.embedding import complete_rows
from tetoolkit.selectors.base import Step, Task
from tetoolkit.selectors.calibrated import left_out
from tetoolkit.selectors.calibrated.model import Model
from tetoolkit.selectors.calibrated.outcome import ENTRY_LEVEL, Outcome, make_step, source_grid
from tetoolkit.selectors.calibrated.regression import Regression, orthonormal
from tetoolkit.selectors.calibrated.table import Table
from tetoolkit.selectors.calibrated.transfer import Shape

_WINDOW = 5  # lags that enter a polynomial together
_MIN_ROWS, _QUARTIC_ROWS, _MAX_ROWS = 100, 480, 4000
# A flow's typical error, over its typical deviation, given its own past alone.
_MAX_LINEAR_ERROR, _MAX_ERROR = 0.4, 0.06
# Gains are in nats: the fall of the log error.
_MIN_NONLINEAR_GAIN = 0.25
_MARGIN = 0.07
# A source's hidden state is approximated too, and the source's own drivers make up for that.
_MARGIN_PER_HELD_GAIN = 0.5

Sources = dict[int, np.ndarray]  # by row of the source grid: features over all rows in use


@dataclass(frozen=True)
class Trial:
    """The out-of-sample test of one source."""

    log_p: float
    gain: float
    features: np.ndarray


def search_flow(task: Task, table: Table) -> Outcome | None:
    """The outcome for a smooth, nearly deterministic target, and None for any other."""
    own = [task.rows.term(task.target, lag) for lag in range(1, task.rows.max_lag + 1)]
    rows = np.arange(len(task.rows.times))[table.usable_rows(task.target, tuple(own))][:_MAX_ROWS]
    if len(rows) < _MIN_ROWS + 2 * len(own) or table.is_lumpy[task.target]:
        return None
    flow = Flow(task, table, own, rows)
    return flow.search() if flow.is_predictable() else None


class Flow:
    """Polynomial models of one target, compared by their leave-one-out errors."""

    def __init__(self, task: Task, table: Table, own: list[int], rows: np.ndarray) -> None:
        self.task, self.table, self.own, self.rows = task, table, own, rows
        self.present = table.values([task.rows.term(task.target, 0)], rows)[0]
        self.past = table.values(own, rows)
        self.state = _principal_axes(self.past[:_WINDOW])
        grid, is_allowed = source_grid(task)
        self.lags = [terms[allowed] for terms, allowed in zip(grid, is_allowed, strict=True)]
        self._own_fits: dict[bytes, Regression] = {}

    def is_predictable(self) -> bool:
        """Whether the own past alone leaves little, and less with polynomials than without."""
        deviation = np.median(np.abs(self.present - np.median(self.present)))
        linear = left_out.errors(self._linear_fit(self.past))
        if np.median(np.abs(linear)) > _MAX_LINEAR_ERROR * deviation:
            return False
        errors = left_out.errors(self._polynomial_fit(slice(None), 3))
        is_small = np.median(np.abs(errors)) < _MAX_ERROR * deviation
        return bool(is_small and left_out.gains(linear, errors).mean() > 0)

    def search(self) -> Outcome | None:
        """Add the best source while one passes, and drop any that then fails."""
        level = math.log(ENTRY_LEVEL / max(len(self.lags), 1))
        held: Sources = {}
        history: list[tuple[str, int, list[Trial]]] = []
        for _ in range(2 * len(self.lags) + 1):
            trials = [self._try(source, held) for source in range(len(self.lags))]
            failing = [source for source in held if trials[source].log_p > level]
            passing = [s for s, trial in enumerate(trials) if trial.log_p < level and s not in held]
            if failing:
                history.append(("drop", min(failing, key=lambda s: trials[s].gain), trials))
                del held[history[-1][1]]
            elif passing:
                best = max(passing, key=lambda s: trials[s].gain)
                history.append(("add", best, trials))
                held[best] = trials[best].features
            else:
                break
        if self._nonlinear_gain(held) < _MIN_NONLINEAR_GAIN:
            return None
        if others := [source for source in range(len(trials)) if source not in held]:
            history.append(("stop", min(others, key=lambda s: trials[s].log_p), trials))
        best_terms = [self._best_term(source) for source in range(len(trials))]
        own = self.own[:_WINDOW]
        terms = dict.fromkeys(own, -np.inf) | {best_terms[s]: trials[s].log_p for s in held}
        model = Model.of(self.table, self.task.target, tuple(terms), {})
        shape = Shape(model.enriched().blocks if held else {}, frozenset())
        steps = [self._step(action, best_terms, s, tried, level) for action, s, tried in history]
        return Outcome(terms, np.array([t.log_p for t in trials]), best_terms, steps, shape)

    def _try(self, source: int, held: Sources) -> Trial:
        """Test ``source`` given the other ``held`` ones, in the form that suits it best."""
        checkpoint()
        values = self.table.values(self.lags[source], self.rows)
        others = [features for other, features in held.items() if other != source]
        kept = complete_rows(values, *others)
        best = Trial(0.0, -np.inf, values)
        if kept.sum() < _MIN_ROWS:
            return best
        base = own = self._own_fit(kept)
        if others:
            base = own.extended(np.concatenate(others)[:, kept])
        before = left_out.errors(base)
        held_gain = max(left_out.gains(left_out.errors(own), before).mean(), 0)
        margin = _MARGIN + _MARGIN_PER_HELD_GAIN * held_gain
        for features in self._forms(values):
            if len(features) > base.freedom - base.n_rows // 5:
                continue
            gains = left_out.gains(before, left_out.errors(base.extended(features[:, kept])))
            if gains.mean() > best.gain:
                best = Trial(left_out.log_p(gains, margin), gains.mean(), features)
        return best

    def _forms(self, values: np.ndarray) -> list[np.ndarray]:
        """Ways for a source's lags to act: linearly, through the target's state, or curved too."""
        forms = [values]
        for start in range(0, len(values), _WINDOW):
            axes = _principal_axes(values[start : start + _WINDOW])[:3]
            coupled = (axes[:, None] * _monomials(self.state[:3], 2)[1:]).reshape(
                -1, len(self.rows)
            )
            forms.append(np.vstack([values, coupled]))
            forms.append(np.vstack([values, coupled, _monomials(axes, 3)[1 + len(axes) :]]))
        return forms

    def _nonlinear_gain(self, held: Sources) -> float:
        """What the polynomials gain over a linear model of the same channels."""
        kept = complete_rows(self.past, *held.values())
        terms = np.concatenate([self.own, *(self.lags[source] for source in held)])
        linear = self._linear_fit(self.table.values(terms, self.rows), kept)
        rich = self._own_fit(kept)
        if held:
            rich = rich.extended(np.concatenate(list(held.values()))[:, kept])
        return float(left_out.gains(left_out.errors(linear), left_out.errors(rich)).mean())

    def _best_term(self, source: int) -> int:
        """The lag that explains most alone. Neighbouring lags of a flow say much the same."""
        values = self.table.values(self.lags[source], self.rows)
        features = _monomials(self.state[:3], 2)[:, None] * np.nan_to_num(values)
        fit = self._own_fit(complete_rows(self.past))
        return int(self.lags[source][fit.nested_log_p(features, [len(features)]).argmin()])

    def _own_fit(self, kept: np.ndarray) -> Regression:
        key = kept.tobytes()
        if key not in self._own_fits:
            self._own_fits[key] = self._polynomial_fit(kept, 3 + (kept.sum() >= _QUARTIC_ROWS))
        return self._own_fits[key]

    def _polynomial_fit(self, kept: slice | np.ndarray, degree: int) -> Regression:
        return self._linear_fit(
            np.vstack([self.past[_WINDOW:], _monomials(self.state, degree)[1:]]), kept
        )

    def _linear_fit(
        self, features: np.ndarray, kept: slice | np.ndarray = slice(None)
    ) -> Regression:
        design = np.vstack([np.ones(len(self.rows)), features])
        return Regression(self.present[kept], orthonormal(design[:, kept]))

    def _step(
        self, action: str, terms: list[int], source: int, trials: list[Trial], level: float
    ) -> Step:
        log_p = np.array([trial.log_p for trial in trials])
        return make_step(self.task, action, terms[source], log_p[source], level, terms, log_p)


def _principal_axes(values: np.ndarray) -> np.ndarray:
    """(lag, row) values as their level, slope, curvature and so on, each of variance 1."""
    kept = complete_rows(values)
    mean = values[:, kept].sum(axis=1, keepdims=True) / max(kept.sum(), 1)
    centred = values - mean
    energy, axes = np.linalg.eigh(centred[:, kept] @ centred[:, kept].T / max(kept.sum(), 1))
    return (axes / np.sqrt(np.maximum(energy, 1e-12))).T[::-1] @ centred


def _monomials(variables: np.ndarray, degree: int) -> np.ndarray:
    """All products of up to ``degree`` of the (variable, row) ``variables``, from 1 upwards."""
    products: dict[tuple[int, ...], np.ndarray] = {(): np.ones(variables.shape[1])}
    for size in range(1, degree + 1):
        for factors in itertools.combinations_with_replacement(range(len(variables)), size):
            products[factors] = products[factors[:-1]] * variables[factors[-1]]
    return np.array(list(products.values()))
