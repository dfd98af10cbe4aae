"""The steps of the default selector for one target, in order."""

import math

import numpy as np

from tetoolkit.selectors.base import Selection, SourceTest, Step, Task
from tetoolkit.selectors.calibrated import rivals
from tetoolkit.selectors.calibrated.candidates import linear_findings
from tetoolkit.selectors.calibrated.features import LINEAR_BLOCKS, linear
from tetoolkit.selectors.calibrated.model import Model
from tetoolkit.selectors.calibrated.search import Stepwise
from tetoolkit.selectors.calibrated.shapes import shape_verdicts
from tetoolkit.selectors.calibrated.sources import Verdict, made_of, source_verdicts

#: Holm's correction lowers the number of pairs by those already found, here at most to this share.
LEAST_OF_PAIRS = 0.25


def select(task: Task, search: Stepwise, start: Model, model: Model, margin: float) -> Selection:
    """Test the sources of one target, whose ``model`` the search has grown from ``start``."""
    channel, lag, alpha = task.rows.channel, task.rows.lag, task.testing.alpha
    # Which p-values the correction lets pass is known only after all targets. None above `level`.
    is_familywise = task.testing.correction not in ("fdr", "none")
    level = math.log(alpha / max(LEAST_OF_PAIRS * task.n_pairs * is_familywise, 1))
    strictest = math.log(alpha / task.n_pairs)

    for is_last in (False, True):
        verdicts = source_verdicts(search, model, level)
        linked = {source for source, verdict in verdicts.items() if verdict.log_p < level}
        failed = {t for t in model.terms if lag[t] and channel[t] not in (task.target, *linked)}
        # A source that has failed must not shape the residual that it is then tested against.
        mean = model.without(lambda block, gone=failed: not gone.isdisjoint(block.terms))  # type: ignore[misc]
        sure = {source for source in linked if verdicts[source].log_p < strictest}
        for source, verdict in shape_verdicts(search, mean, sure, level):
            if verdict.log_p < min(level, verdicts[source].log_p):
                verdicts[source] = verdict
        review = rivals.review(search, model, verdicts, margin, level)
        if is_last or review.restart is None:
            break
        model = review.restart[0].run(review.restart[1])

    p_value, evidence = np.full((2, task.rows.n_channels), np.nan)
    tests, terms = {}, _own_terms(search, start, mean) + [t for t in mean.terms if not lag[t]]
    if_linear = _linear_only(search, mean, strictest)
    tested = set(channel[task.source_terms].tolist())
    for source, verdict in verdicts.items():
        log_p, doubt = max((verdict.log_p, ""), review.further.get(source, (-math.inf, "")))
        own = _terms_of(model, source, verdict)
        if log_p < level:
            terms, doubt = terms + own, ""
        elif verdict.log_p >= level:
            is_uneven = verdict.plain_log_p < strictest
            doubt = "could be uneven or slow noise" if is_uneven else if_linear.get(source, "")
        if source in tested:
            p_value[source], evidence[source] = math.exp(min(max(log_p, -700), 0)), -verdict.log_p
            plain, robust, lags = verdict.plain_log_p, verdict.log_p, tuple(lag[own].tolist())
            tests[source] = SourceTest(
                plain, robust, log_p, verdict.gain, lags, verdict.found_by, doubt, verdict.is_rare
            )

    contests = tuple(c for c in review.contests if p_value[c.source] < math.exp(level))
    residual, rows = np.full(len(task.rows.times), np.nan, np.float32), model.sample.mask
    residual[model.design.places[rows]] = model.residual[rows]
    return Selection(terms, p_value, evidence, _steps(search, start), contests, tests, residual)


def _own_terms(search: Stepwise, start: Model, model: Model) -> list[int]:
    """The target's own lags that its TE is conditioned on.

    Sources can make them redundant, but what they knew is not transferred. Neighbours blur in many
    dimensions, so only a linear estimate gets all that predict the target alone.
    """
    own = [t for t in model.terms if 0 < t - model.present <= model.design.max_lag]
    curved = {term for block in model.blocks if block.kind != "term" for term in block.terms}
    tests = zip(own, model.log_p_to_remove(linear(own)), strict=True)
    needed = [term for term, log_p in tests if log_p < search.refinement or term in curved]
    if not start.terms or (needed and "curve" in search.shares):
        return needed
    alone = Model.of(model.design, model.present, linear(start.terms))
    if alone.log_p_over(alone.without(lambda block: True)) >= search.refinement:
        return needed
    if "curve" in search.shares:
        return [start.terms[np.argmin(alone.log_p_to_remove(linear(start.terms)))]]
    return sorted({*needed, *start.terms})


def _terms_of(model: Model, source: int, verdict: Verdict) -> list[int]:
    """A source's terms in the model of the mean, or else in its best test. Sums have many."""
    first = source * (model.design.max_lag + 1) + 1
    lags = range(first, first + model.design.max_lag)
    held = [] if verdict.found_by in rivals.SHAPES else filter(made_of(model, source), model.blocks)
    blocks = [*held] or verdict.blocks
    terms = {term for block in blocks for term in block.terms if term in lags}
    for kind, (term, *_), *_ in blocks:
        terms.update({"window": range(first, term), "tail": range(term, lags.stop)}.get(kind, ()))
    return sorted(terms) or [verdict.term]


def _linear_only(search: Stepwise, model: Model, level: float) -> dict[int, str]:
    """The sources that would pass without the model's nonlinear features, and whose those are."""
    design = model.design
    curved = [block for block in model.blocks if block.kind not in LINEAR_BLOCKS]
    if not curved:
        return {}
    plain, doubts = model.without(curved.__contains__), {}
    is_own = design.channel == design.channel[model.present]
    of_own = plain.plus([block for block in curved if is_own[list(block.terms)].all()])
    is_open = search.is_open & (design.lag > 0)
    for whose, each in (("the target's past", plain), ("the other sources", of_own)):
        for finding in linear_findings(each, is_open, search.prior, search.shares):
            if finding.log_p < level:
                source = design.channel.item(finding.term)
                doubts[source] = f"gone with a nonlinear model of {whose}"
    return doubts


def _steps(search: Stepwise, start: Model) -> list[Step]:
    """The regression's steps, kept for teaching. `Plan.gather` adds each source's verdict."""
    no_scores = np.full(len(search.is_open), np.nan)
    tests = zip(start.terms, start.log_p_to_remove(linear(start.terms)), strict=True)
    steps = [Step.of("add", "own past", t, log_p, math.nan, no_scores) for t, log_p in tests]
    return steps + search.steps
