"""Non-uniform embedding as in Zhang 2018: rank the candidates, test the best, add it or stop."""

from abc import abstractmethod
from collections.abc import Mapping

import numpy as np

from tetoolkit.selectors.base import Selection, Step, Task
from tetoolkit.selectors.information import Information
from tetoolkit.selectors.stopping import SurrogateTested, draw_null
from tetoolkit.significance.nulls import Null

Ranking = tuple[np.ndarray, Mapping[str, np.ndarray]]


class ForwardSearch(SurrogateTested):
    """A greedy search. Its criterion only ranks; the winner's full CMI is what is tested."""

    @abstractmethod
    def rank(self, information: Information, chosen: list[int]) -> Ranking:
        """Each candidate's score once at least one term is chosen, and the score's named parts."""

    def select(self, task: Task, rng: np.random.Generator) -> Selection:
        rows, alpha = task.rows, task.testing.alpha
        information = Information(task)
        chosen: list[int] = []
        steps: list[Step] = []
        p_value, evidence = np.full((2, rows.n_channels), np.nan)
        sources = np.unique(rows.channel[task.source_terms])
        p_value[sources], evidence[sources] = 1.0, 0.0

        def record(terms: np.ndarray, values: np.ndarray, null: Null, floor: float) -> None:
            for term, value in zip(terms, values, strict=True):
                source = rows.channel[term]
                if term in task.source_terms and np.isfinite(value):
                    strength = float(null.standardised(value))
                    was_linked = p_value[source] <= alpha
                    evidence[source] = max(evidence[source], strength) if was_linked else strength
                    p_value[source] = min(p_value[source], max(null.p_value(value), floor))

        while len(information.candidates):
            score, parts = self._ranking(information, chosen)
            if np.isnan(score).all():
                break
            winner = int(np.nanargmax(score))
            value = information.about_target(chosen, np.array([winner]))[winner]
            if np.isnan(value):  # too few complete rows to test it
                information.withdraw(winner)
                continue
            kind = task.testing.surrogates or "permutation"
            null = draw_null(task, [winner], chosen, value, kind, rng)
            p = float(null.p_value(value))
            action = "add" if p <= alpha else "stop"
            steps.append(
                Step(action, winner, value, null.threshold(alpha), p, score, parts, null.values)
            )
            if action == "stop":
                # The search would reach the other sources only at a level that lets it go on.
                best = _best_term_of_each_source(task, score, np.flatnonzero(p_value > alpha))
                record(best, information.about_target(chosen, best)[best], null, floor=p)
                break
            record(np.array([winner]), np.array([value]), null, floor=0.0)
            chosen.append(winner)
            information.withdraw(winner)
        return Selection(chosen, p_value, evidence, steps)

    def _ranking(self, information: Information, chosen: list[int]) -> Ranking:
        if not chosen:
            relevance = information.about_target([])
            return relevance, {"relevance": relevance}
        return self.rank(information, chosen)


def _best_term_of_each_source(task: Task, score: np.ndarray, sources: np.ndarray) -> np.ndarray:
    terms = task.source_terms[np.isin(task.rows.channel[task.source_terms], sources)]
    ranked = terms[np.argsort(-score[terms], kind="stable")]
    return ranked[np.unique(task.rows.channel[ranked], return_index=True)[1]]
