"""Step 3: test each source given the others."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from tetoolkit.selectors.calibrated.candidates import Finding, held_offers, linear_findings
from tetoolkit.selectors.calibrated.features import Block, evaluate
from tetoolkit.selectors.calibrated.model import Model
from tetoolkit.selectors.calibrated.robust import robust_log_p
from tetoolkit.selectors.calibrated.search import LINEAR_SHARES, Stepwise

#: The names in ``found_by`` of the tests of the mean.
MEAN_TESTS = ("linear", "curve", "product", "coupling")
# Further tests of a source with so small a p-value would decide nothing.
_CERTAIN = math.log(1e-10)


class Verdict(NamedTuple):
    """The best test of one source."""

    log_p: float  # corrected within the source, and so above 0 where p is 1
    term: int
    found_by: str = ""
    gain: float = 0.0  # in nats, of all its features; 0 if it is neither held nor significant
    blocks: tuple[Block, ...] = ()  # that were tested


def source_verdicts(search: Stepwise, model: Model, cutoff: float) -> dict[int, Verdict]:
    """Test each source with an open term given ``model`` without it.

    A log p-value above ``cutoff`` cannot make a link, and is spared the robust test.
    """
    design = model.design
    held = {design.channel.item(t) for t in model.terms if search.is_open[t] and design.lag[t]}
    by_source: dict[int, list[Finding]] = {}
    for finding in search.last_findings(model):
        by_source.setdefault(design.channel.item(finding.term), []).append(finding)
    verdicts = {c: _best(model, each, cutoff) for c, each in by_source.items() if c not in held}
    return verdicts | {source: given_others(search, model, source, cutoff) for source in held}


def given_others(search: Stepwise, model: Model, source: int, cutoff: float) -> Verdict:
    """Test a source that ``model`` holds."""
    is_own = search.is_open & (model.design.channel == source) & (model.design.lag > 0)
    base, search = model.without(made_of(model, source)), replace(search, is_open=is_own)
    verdict = _best(base, linear_findings(base, is_own, search.shares), cutoff)
    curved = sorted(b for b in set(model.blocks).difference(base.blocks) if b.kind != "term")
    if verdict.log_p > _CERTAIN and curved:
        findings = [f for f in search.findings(base, is_own) if f.family not in LINEAR_SHARES]
        findings += search.tested(base, held_offers(model.design, curved, source))
        verdict = _best(base, findings, cutoff, verdict)
    return verdict._replace(gain=model.gain_over(base))


def made_of(model: Model, source: int) -> Callable[[Block], bool]:
    """Whether a block uses the past of ``source``."""
    first = source * (model.design.max_lag + 1)
    lags = frozenset(range(first + 1, first + model.design.max_lag + 1))
    return lambda block: not lags.isdisjoint(block.terms)


def _best(
    model: Model, findings: list[Finding], cutoff: float, verdict: Verdict | None = None
) -> Verdict:
    """The finding whose larger p-value, by likelihood ratio and by the robust test, is least."""
    verdict = verdict or Verdict(math.inf, findings[0].term)
    for ratio_log_p, family, term, blocks, correction in sorted(findings):
        if model.is_exhausted:
            return Verdict(correction, term)
        if ratio_log_p >= verdict.log_p or verdict.log_p < _CERTAIN:
            break
        log_p, gain = ratio_log_p, 0.0
        if log_p < cutoff:
            terms = [block.terms[0] for block in blocks if block.kind == "term"]
            robust = robust_log_p(model, evaluate(model.design, blocks), term, terms)
            log_p = max(log_p, robust + correction)
            gain = (correction - ratio_log_p) / model.freedom
        if log_p < verdict.log_p:
            verdict = Verdict(
                log_p, term, "linear" if family in LINEAR_SHARES else family, gain, blocks
            )
    return verdict
