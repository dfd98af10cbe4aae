"""Two textbook baselines, which test all lags of a source together and select nothing."""

from dataclasses import dataclass

import numpy as np

from tetoolkit.estimators.base import Estimator
from tetoolkit.selectors.base import Selection, Task
from tetoolkit.selectors.stopping import SurrogateTested, draw_null


@dataclass(frozen=True)
class Uniform(SurrogateTested):
    """Uniform embedding: each source given every lag of every other channel."""

    name: str = "uniform"

    def min_rows(self, estimator: Estimator, n_channels: int, max_lag: int) -> int:
        all_at_once = estimator.min_rows(n_channels * max_lag + 1)
        return max(all_at_once, super().min_rows(estimator, n_channels, max_lag))

    def select(self, task: Task, rng: np.random.Generator) -> Selection:
        channel_of = task.rows.channel
        terms = [*task.context_terms.tolist(), *task.source_terms.tolist()]
        p_value, evidence = np.full((2, task.rows.n_channels), np.nan)
        for source in np.unique(channel_of[task.source_terms]):
            tested = task.source_terms[channel_of[task.source_terms] == source].tolist()
            given = self._conditions(task, [term for term in terms if term not in tested])
            value = self.transfer(task, tested, given)
            p_value[source], evidence[source] = 1.0, 0.0
            if not np.isnan(value):
                kind = task.testing.surrogates or "shift"
                null = draw_null(task, tested, given, value, kind, rng)
                p_value[source], evidence[source] = null.p_value(value), null.standardised(value)
        return Selection(terms, p_value, evidence)

    def transfer(self, task: Task, source: list[int], given: list[int]) -> float:
        return super().transfer(task, source, self._conditions(task, given))

    def _conditions(self, task: Task, others: list[int]) -> list[int]:
        return others


@dataclass(frozen=True)
class Pairwise(Uniform):
    """Bivariate TE: each source given only the target's own past."""

    name: str = "pairwise"

    def min_rows(self, estimator: Estimator, n_channels: int, max_lag: int) -> int:
        return super().min_rows(estimator, 2, max_lag)

    def _conditions(self, task: Task, others: list[int]) -> list[int]:
        context, rows = task.context_terms, task.rows
        return context[(rows.channel[context] == task.target) | (rows.lag[context] == 0)].tolist()
