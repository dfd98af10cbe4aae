"""The steps of the default selector for one target, in order."""

import math
from dataclasses import replace

import numpy as np

from tetoolkit.selectors.base import Selection, Task
from tetoolkit.selectors.calibrated import model_free, rivals
from tetoolkit.selectors.calibrated.features import linear
from tetoolkit.selectors.calibrated.memory import variance_model, with_distant_past
from tetoolkit.selectors.calibrated.model import Model
from tetoolkit.selectors.calibrated.search import Stepwise
from tetoolkit.selectors.calibrated.sources import Verdict, source_verdicts
from tetoolkit.selectors.calibrated.steps import replayable

#: Each family's share of a pair's level. They sum to 0.8, since every test is approximate.
MEAN_SHARES = {"lag": 0.4, "lags": 0.05, "curve": 0.13, "product": 0.07, "coupling": 0.02}
_VARIANCE_SHARES = {"lag": 0.03, "curve": 0.08}
_MODEL_FREE_SHARE = 0.02


def select(
    task: Task, search: Stepwise, start: Model, margin: float, rng: np.random.Generator
) -> Selection:
    """Find the links into one target, beginning with the model of its own past."""
    channel_of, alpha = task.rows.channel, task.testing.alpha
    # Which p-values the false discovery rate lets pass is known only after all targets.
    level = math.log(alpha / (1 if task.testing.correction in ("fdr", "none") else task.n_pairs))
    cutoff = max(level, min(search.entry, -math.log(task.n_pairs)))

    # Step 2: the regression.
    model = search.run(start)
    if has_long_memory := (longer := with_distant_past(model)) is not model:
        model = search.run(longer, 2)
    for is_last in (False, True):
        # Step 3: each source's effect on the mean, and on what the mean leaves.
        verdicts = source_verdicts(search, model, cutoff)
        terms = _needed(search, model, {s for s, v in verdicts.items() if v.log_p < cutoff})
        if has_long_memory:  # which stands in for the own lags, so that none seems needed
            terms = list(dict.fromkeys([*start.terms, *terms]))
        if "curve" in search.shares and not model.is_exhausted:
            # A source that has failed must not have shaped the residual that it is tested against.
            failed = {t for t in model.terms if t not in terms and not search.is_forced[t]}
            mean = model.without(lambda block, gone=failed: not gone.isdisjoint(block.terms))  # type: ignore[misc]
            if model.design.n_levels[task.target] > 2:  # else the mean says everything
                _test_variance(search, mean, verdicts, terms, cutoff)
            _test_model_free(task, search, mean, verdicts, terms, cutoff, rng)
        # Steps 4 and 5: the margin and the rivals.
        review = rivals.review(search, model, verdicts, margin, level)
        if is_last or review.restart is None:
            break
        model = review.restart[0].run(review.restart[1])

    p_value, evidence = np.full((2, task.rows.n_channels), np.nan)
    linked = set()
    for source in np.unique(channel_of[task.source_terms]).tolist():
        verdict = verdicts[source]
        log_p = max(verdict.log_p, review.log_p.get(source, -math.inf))
        p_value[source], evidence[source] = math.exp(min(max(log_p, -700), 0)), -verdict.log_p
        if log_p <= level:  # among links, the test that settled the matter is no measure of size
            evidence[source] = max(-verdict.log_p, verdict.gain * model.freedom)
            linked.add(source)
    contests = tuple(contest for contest in review.contests if contest.source in linked)
    linked -= {contest.source for contest in contests if contest.p_value > alpha}

    context = set(task.context_terms.tolist())
    terms = [term for term in terms if term in context or channel_of[term] in linked]
    unheld = linked.difference(channel_of.item(term) for term in terms if term not in context)
    terms += [verdicts[source].term for source in sorted(unheld)]
    residual, rows = np.full(len(task.rows.times), np.nan), model.sample.mask
    residual[model.design.places[rows]] = model.residual[rows]
    found_by = {source: verdicts[source].found_by for source in linked}
    steps = replayable(search, model, terms, verdicts, level)
    return Selection(terms, p_value, evidence, steps, contests, found_by, residual)


def _needed(search: Stepwise, model: Model, sources: set[int]) -> list[int]:
    """The own lags that the model needs, the terms of ``sources``, and same-time terms."""
    design, own = model.design, [term for term in model.terms if search.is_forced[term]]
    curved = {term for block in model.blocks if block.kind != "term" for term in block.terms}
    tests = zip(own, model.log_p_to_remove(linear(own)), strict=True)
    needed = [term for term, log_p in tests if log_p < search.refinement or term in curved]
    if own and not needed:
        # The sources may make the own past redundant, but what it knew is not transferred.
        alone = model.without(lambda block: block.kind != "term" or block.terms[0] not in own)
        log_ps = alone.log_p_to_remove(linear(own))
        if min(log_ps) < search.refinement or alone.energy < alone.total / 2:
            needed = [own[int(np.argmin(log_ps))]]
    return needed + [t for t in model.terms if design.channel[t] in sources or not design.lag[t]]


def _still_open(search: Stepwise, model: Model, terms: list[int]) -> np.ndarray:
    """The past of the sources that have none among ``terms``."""
    design = model.design
    is_held = np.zeros(len(design.n_levels), dtype=bool)
    is_held[[design.channel[term] for term in terms if design.lag[term]]] = True
    return search.is_open & ~is_held[design.channel] & (design.lag > 0)


def _test_variance(
    search: Stepwise, model: Model, verdicts: dict[int, Verdict], terms: list[int], cutoff: float
) -> None:
    """Repeat steps 2 and 3 for the size of the residual. Update ``verdicts`` and ``terms``."""
    if not (is_open := _still_open(search, model, terms)).any():
        return
    is_forced = search.is_forced.copy()
    is_forced[terms] = True
    search = replace(search, shares=_VARIANCE_SHARES, is_open=is_open, is_forced=is_forced)
    variance = search.run(variance_model(model, [t for t in model.terms if is_forced[t]]), 3)
    for source, verdict in source_verdicts(search, variance, cutoff).items():
        if verdict.log_p < verdicts[source].log_p:
            verdicts[source] = verdict._replace(found_by="variance")
            if verdict.log_p < cutoff:
                own = [term for term in variance.terms if model.design.channel[term] == source]
                terms += own or [verdict.term]


def _test_model_free(
    task: Task,
    search: Stepwise,
    model: Model,
    verdicts: dict[int, Verdict],
    terms: list[int],
    cutoff: float,
    rng: np.random.Generator,
) -> None:
    """Let the estimator add terms while one passes. Update ``verdicts`` and ``terms``."""
    while (is_open := _still_open(search, model, terms)).any():
        log_p, term, gain = model_free.best_term(task, model, terms, np.flatnonzero(is_open), rng)
        log_p += math.log(task.rows.max_lag / _MODEL_FREE_SHARE)
        source = task.rows.channel.item(term)
        if log_p >= min(cutoff, verdicts[source].log_p):
            return
        verdicts[source] = Verdict(log_p, term, "model-free", gain)
        terms.append(term)
