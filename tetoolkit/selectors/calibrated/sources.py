"""Step 4: test each source given the others."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tetoolkit.selectors.calibrated.candidates import (
    Candidate,
    Finding,
    block_findings,
    linear_findings,
)
from tetoolkit.selectors.calibrated.features import LINEAR_BLOCKS, Block, evaluate
from tetoolkit.selectors.calibrated.model import Model
from tetoolkit.selectors.calibrated.robust import robust_test
from tetoolkit.selectors.calibrated.screening import partner_weights
from tetoolkit.selectors.calibrated.search import LINEAR_SHARES, Stepwise

# Further tests of a source with so small a p-value would decide nothing.
_CERTAIN = math.log(1e-10)


class Verdict(NamedTuple):
    """The best test of one source. Its log p-values are corrected, and so can exceed 0."""

    log_p: float  # the larger of the likelihood-ratio test's and the robust test's
    term: int
    plain_log_p: float = math.inf  # the least of any likelihood-ratio test
    found_by: str = ""
    gain: float = 0.0  # in nats, of all its features
    blocks: tuple[Block, ...] = ()  # that were tested
    is_rare: bool = False  # whether a few rows carry them


def source_verdicts(search: Stepwise, model: Model, cutoff: float) -> dict[int, Verdict]:
    """Test each other channel with an open term, given ``model`` without it.

    A log p-value above ``cutoff`` cannot make a link, and is spared the robust test.
    """
    design = model.design
    held = {design.channel.item(t) for t in model.terms if search.is_open[t] and design.lag[t]}
    own, by_source = design.channel.item(model.present), dict[int, list[Finding]]()
    for finding in search.last_findings(model):
        by_source.setdefault(design.channel.item(finding.term), []).append(finding)
    verdicts = {c: _best(model, by_source[c], cutoff) for c in by_source.keys() - held - {own}}
    return verdicts | {c: given_others(search, model, c, cutoff) for c in held - {own}}


def given_others(search: Stepwise, model: Model, source: int, cutoff: float) -> Verdict:
    """Test a source that ``model`` holds."""
    is_open = search.is_open & (model.design.channel == source) & (model.design.lag > 0)
    base, search = model.without(made_of(model, source)), replace(search, is_open=is_open)
    verdict = _best(base, linear_findings(base, is_open, search.prior, search.shares), cutoff)
    own = {b[:2]: b for b in sorted(set(model.blocks).difference(base.blocks))}.values()
    if verdict.log_p > _CERTAIN and any(block.kind not in LINEAR_BLOCKS for block in own):
        findings = [f for f in search.findings(base, is_open) if f.family not in LINEAR_SHARES]
        kinds = ("curve", "surface") if "product" in search.shares else ("curve",)
        whole = [_whole(search, model, block, source) for block in own if block.kind in kinds]
        verdict = _best(base, findings + block_findings(base, whole), cutoff, verdict)
    return verdict._replace(gain=model.gain_over(base))


def made_of(model: Model, source: int) -> Callable[[Block], bool]:
    """Whether a block uses the past of ``source``."""
    first = source * (model.design.max_lag + 1)
    lags = frozenset(range(first + 1, first + model.design.max_lag + 1))
    return lambda block: not lags.isdisjoint(block.terms)


def _whole(search: Stepwise, model: Model, block: Block, source: int) -> Candidate:
    """A source's curve or surface, with the coarser parts that entered before it."""
    term, *partner = sorted(block.terms, key=lambda term: model.design.channel[term] != source)
    share = search.shares["product" if partner else "curve"] * search.prior[term]
    share *= partner_weights(model, np.array(partner)).prod()
    return Candidate(block._replace(start=0), term, share)


def _best(
    model: Model, findings: list[Finding], cutoff: float, verdict: Verdict | None = None
) -> Verdict:
    """The finding whose larger p-value, by likelihood ratio and by the robust test, is least."""
    verdict = verdict or Verdict(math.inf, findings[0].term)
    for plain_log_p, family, term, blocks, correction in sorted(findings):
        if model.is_exhausted:
            return Verdict(0.0, term, 0.0)
        verdict = verdict._replace(plain_log_p=min(plain_log_p, verdict.plain_log_p))
        if plain_log_p >= verdict.log_p or verdict.log_p < _CERTAIN:
            break
        log_p, is_rare = plain_log_p, False
        if log_p < cutoff:
            robust, is_rare = robust_test(model, evaluate(model.design, blocks))
            log_p = max(log_p, robust + correction)
        if log_p < verdict.log_p:
            found_by = "linear" if family in LINEAR_SHARES else family
            gain = (correction - plain_log_p) / model.dof
            verdict = Verdict(log_p, term, verdict.plain_log_p, found_by, gain, blocks, is_rare)
    return verdict
