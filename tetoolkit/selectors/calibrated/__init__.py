"""The default selector, whose p-values hold for the whole network. See docs/calibrated.md."""

import math
from dataclasses import dataclass, replace

import numpy as np

from tetoolkit.estimators.base import Estimator
from tetoolkit.estimators.linear import Linear
from tetoolkit.selectors.base import Selection, Selector, Task, Testing
from tetoolkit.selectors.calibrated.flows import search_flow
from tetoolkit.selectors.calibrated.judge import Judge
from tetoolkit.selectors.calibrated.outcome import Outcome, make_step
from tetoolkit.selectors.calibrated.search import Search
from tetoolkit.selectors.calibrated.table import Table
from tetoolkit.selectors.calibrated.transfer import Shape, reduced_variables
from tetoolkit.significance.surrogates import check_reachable


@dataclass(frozen=True)
class Calibrated(Selector):
    """Finds links so that the chance of any false one in the network is at most ``alpha``."""

    name: str = "calibrated"

    def check(self, estimator: Estimator, testing: Testing) -> None:
        # Tails are extrapolated from the surrogates, so the usual number serves any alpha.
        if testing.n_surrogates < Testing.n_surrogates:
            check_reachable(testing.alpha, testing.n_surrogates)

    def min_rows(self, estimator: Estimator, n_channels: int, max_lag: int) -> int:
        return max(estimator.min_rows(4), 2 * max_lag + 20)

    def select(self, task: Task, rng: np.random.Generator) -> Selection:
        outcome = explain(task, rng)
        task.shared[Shape, task.target] = outcome.shape
        channel_of, testing = task.rows.channel, task.testing
        evidence = np.full(task.rows.n_channels, np.nan)
        evidence[channel_of[outcome.best_terms]] = -outcome.log_p
        p_value = np.exp(-np.clip(evidence, 0, 700))

        # Which p-values the false discovery rate lets pass is known only after all targets.
        n_tests = 1 if testing.correction == "fdr" else task.n_pairs
        may_pass = p_value * n_tests <= testing.alpha
        for contest in outcome.contests:
            may_pass[contest.source] &= contest.p_value <= testing.alpha
            most = math.log(task.n_pairs / contest.p_value)
            evidence[contest.source] = min(evidence[contest.source], most)
        context = task.context_terms.tolist()
        terms = [t for t in outcome.terms if t in context or may_pass[channel_of[t]]]
        may_pass[[channel_of[t] for t in terms if t not in context]] = False
        late = [term for term in outcome.best_terms if may_pass[channel_of[term]]]
        changes = [("drop", t) for t in outcome.terms if t not in terms] + [
            ("add", t) for t in late
        ]
        level = math.log(testing.alpha / n_tests)
        steps = [
            make_step(task, action, t, -evidence[channel_of[t]], level) for action, t in changes
        ]
        return Selection(terms + late, p_value, evidence, outcome.steps + steps, outcome.contests)

    def transfer(self, task: Task, source: list[int], given: list[int]) -> float:
        table, shape = _table(task), task.shared.get((Shape, task.target))
        if (
            shape is None
            or task.estimator.symbolic
            or isinstance(task.estimator, Linear)
            # Taking a fit off repeated values would write V into them.
            or table.is_lumpy[[task.target, task.rows.channel[source[0]]]].any()
        ):
            return super().transfer(task, source, given)
        x, y, condition, times = reduced_variables(table, task.target, source, given, shape)
        return float(task.estimator.cmi(x[None], y[None], condition, times)[0])

    def adjust(self, p_value: np.ndarray, testing: Testing) -> np.ndarray:
        is_tested = ~np.isnan(p_value)
        if testing.correction != "fdr" or not is_tested.any():
            return np.minimum(p_value * is_tested.sum(), 1.0)
        from scipy.stats import false_discovery_control

        adjusted = p_value.copy()
        adjusted[is_tested] = false_discovery_control(p_value[is_tested])
        return adjusted


def explain(task: Task, rng: np.random.Generator) -> Outcome:
    """Search one target, in the way that suits it and the estimator."""
    table, nonlinear = _table(task), not isinstance(task.estimator, Linear)
    if nonlinear and (flow := search_flow(task, table)):
        return flow
    judge = Judge(task, table, nonlinear, rng)
    outcome = Search(judge, task.context_terms).run()
    lags = task.rows.lag
    if all(lags[term] for term in outcome.terms):
        return outcome
    # A same-time value may be an effect of the target, and conditioning on an effect links the
    # target to that effect's other causes. So a link must hold both with it and without.
    without = Search(judge, task.context_terms[lags[task.context_terms] > 0]).run()
    log_p = np.maximum(outcome.log_p, without.log_p)
    return replace(outcome, log_p=log_p, contests=outcome.contests + without.contests)


def _table(task: Task) -> Table:
    if Table not in task.shared:
        task.shared[Table] = Table.of(task.series, task.rows.max_lag, task.rows.where)
    return task.shared[Table]
