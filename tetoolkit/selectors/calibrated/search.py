"""Step 3: stepwise regression. It decides what is conditioned on, and not yet what is a link."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from tetoolkit._runtime.context import checkpoint
from tetoolkit.regression.least_squares import NEGLIGIBLE
from tetoolkit.selectors.base import Step
from tetoolkit.selectors.calibrated import screening
from tetoolkit.selectors.calibrated.candidates import Finding, block_findings, linear_findings
from tetoolkit.selectors.calibrated.features import COUPLING_SIZE, Block, linear
from tetoolkit.selectors.calibrated.memory import COSTLY_ROWS
from tetoolkit.selectors.calibrated.model import Model

#: Each family's share of a pair's level, for the linear estimator and for the others.
LINEAR_SHARES = {"lag": 0.84, "lags": 0.08, "window": 0.08}
MEAN_SHARES = {"lag": 0.62, "lags": 0.05, "window": 0.04}
MEAN_SHARES |= {"curve": 0.14, "product": 0.07, "coupling": 0.01}
_LAG_DECAY = 1.25  # gives lags 1 to 5 about 50, 21, 13, 9 and 7% of a family's share
_MAX_VALUES = 1 << 26  # of a model's features, on a very long record
_PAIRED_TERMS = 1000  # the most terms whose products are all screened; short lags come first
MAX_ROUNDS = 7


def lag_prior(lag: np.ndarray, is_open: np.ndarray) -> np.ndarray:
    """Each term's share of its channel's level. Short lags are the likelier, and get more."""
    prior = np.maximum(lag, 1.0).reshape(-1, lag.max() + 1) ** -_LAG_DECAY
    total = (prior * is_open.reshape(prior.shape)).sum(axis=1, keepdims=True)
    return (prior / np.where(total > 0, total, 1)).ravel()


@dataclass
class Stepwise:
    """Grows a model by the features that help, and drops those that have stopped helping."""

    shares: Mapping[str, float]  # of a source's level, for each family of tests that is tried
    prior: np.ndarray  # (term,): from `lag_prior`
    is_open: np.ndarray  # (term,): the terms that may enter
    is_forced: np.ndarray  # (term,): the terms that never leave
    entry: float  # the log p-value, corrected within its source, at which a new source enters
    refinement: float  # the same for a further feature of the channels that are held
    max_terms: int
    max_features: int
    steps: list[Step] = field(default_factory=list, init=False)
    _last: tuple[Model, list[Finding]] | None = field(default=None, init=False)

    def run(self, model: Model, n_rounds: int = MAX_ROUNDS) -> Model:
        """Add and drop until nothing more enters, or for ``n_rounds``."""
        seen = set()
        for _ in range(n_rounds):
            checkpoint()
            model = self._drop(self.add_terms(model))
            if model.is_exhausted:
                return model
            findings = self.findings(model, self._absent(model))
            grown = self._add(model, findings + self._refinements(model))
            if grown is model and "product" in self.shares:
                # Two sources may act together although neither has an effect alone.
                terms = np.flatnonzero(self._absent(model))
                terms = np.sort(terms[np.argsort(-self.prior[terms], stable=True)[:_PAIRED_TERMS]])
                pairs = screening.products(model, terms, terms, self.prior * self.shares["product"])
                findings += block_findings(model, pairs)
                grown = self._add(model, findings)
            self._last = model, findings
            if grown is model or (state := frozenset(grown.blocks)) in seen:
                return model
            seen.add(state)
            model = grown
        return self._drop(model) if n_rounds else model

    def refined(self, model: Model, n_rounds: int) -> Model:
        """The model with finer features of its own terms, and no other terms."""
        for _ in range(n_rounds):
            if model.is_exhausted or (finer := self._add(model, self._refinements(model))) is model:
                break
            model = finer
        return model

    def findings(self, model: Model, is_open: np.ndarray) -> list[Finding]:
        """All tests of the channels with an open term, each corrected for its share."""
        shares, channel = self.shares, model.design.channel
        found = linear_findings(model, is_open, self.prior, shares)
        if "curve" not in shares or not found:
            return found
        terms = np.flatnonzero(is_open)
        candidates = screening.curves(model, terms, self.prior * shares["curve"])
        if "product" in shares:
            is_alone = channel[terms[0]] == channel[terms[-1]]
            partners = np.array(model.terms + terms.tolist() * int(is_alone), dtype=np.intp)
            candidates += screening.products(model, terms, partners, self.prior * shares["product"])
            # Couplings are large: they are tried for two sources that are held, and two others.
            done = {channel[b.terms[-1]] for b in model.blocks if b.kind == "coupling"}
            done.add(channel[model.present])
            held = {channel[t]: t for t in reversed(model.terms) if self.is_open[t]}
            promising = [term for source, term in held.items() if source not in done][-2:]
            others = [f.term for f in sorted(found) if channel[f.term] not in {*held, *done}]
            promising += list(dict.fromkeys(others))[:2]
            candidates += screening.couplings(model, promising, self.is_open, shares["coupling"])
        return found + block_findings(model, candidates)

    def last_findings(self, model: Model) -> list[Finding]:
        """The `findings` of all past terms that ``model`` lacks. A search ends with them."""
        is_same_time = model.design.lag == 0
        if self._last is None or self._last[0] is not model or self.is_open[is_same_time].any():
            return self.findings(model, self._absent(model) & ~is_same_time)
        return self._last[1]

    def _refinements(self, model: Model) -> list[Finding]:
        """The finer features that matter. What a model misses biases a test only by its square."""
        room, least = self._room(model), math.sqrt(model.sample.n_rows) / 5
        kinds = {block.kind for block in model.blocks}
        if "state" in kinds and "coupling" not in kinds:  # keep room for a flow's driver
            room -= COUPLING_SIZE
        candidates = screening.refinements(model, self.shares) if room > 0 else []
        findings = block_findings(model, [each for each in candidates if each.block.size <= room])
        return [f for f in findings if f.log_p + f.blocks[0].size / 2 - f.correction < -least]

    def _add(self, model: Model, findings: list[Finding]) -> Model:
        """Add the significant findings, best first, each tested again given those before."""
        start, best = model, 0.0
        for finding in sorted(f for f in findings if f.log_p < max(self.entry, self.refinement)):
            level = self._level(model, finding.blocks)
            new = sorted({t for block in finding.blocks for t in block.terms} - {*model.terms})
            fits = sum(block.size for block in finding.blocks) <= self._room(model)
            fits &= len(model.terms) + len(new) <= self.max_terms
            # A finding far weaker than the best waits for the next round, as do all once the
            # residual has halved, since better ones may then show.
            if not fits or finding.log_p >= min(level, best / 4) or model.rss < start.rss / 2:
                continue
            grown = model.plus(finding.blocks)
            if model is not start:
                before = grown.without(lambda block, old=model.blocks: block not in old)  # type: ignore[misc]
                if grown.log_p_over(before) + finding.correction >= min(level, finding.log_p / 2):
                    continue
            model, best = grown, min(best, finding.log_p)
            scores = self._scores([f for f in findings if f >= finding])
            self.steps += [
                Step.of("add", finding.family, t, finding.log_p, level, scores) for t in new
            ]
        return model

    def add_terms(self, model: Model) -> Model:
        """Forward selection of linear terms, which needs only the matrix of their products."""
        is_open, correction = self._absent(model), -np.log(self.prior * self.shares["lag"])
        n_terms, known, pending = len(is_open), model.known[:, : len(is_open)], list[int]()
        gram, rss, dof = model.sample.gram[:n_terms, :n_terms], model.rss, model.dof
        variance = gram.diagonal() - np.vecdot(known.T, known.T)
        score = model.response_cross[:n_terms] - model.fitted @ known
        room = min(self.max_terms - len(model.terms), self._room(model))
        while len(pending) < room and rss > NEGLIGIBLE * model.total:
            is_open &= variance > NEGLIGIBLE * model.sample.n_rows
            gains = score**2 / np.where(is_open, variance, np.inf)
            log_ps = model.log_p(gains * (model.rss / rss), dof=dof) + correction
            term = int(log_ps.argmin())
            if log_ps[term] >= max(self.entry, self.refinement):
                break
            if log_ps[term] < (level := self._level(model, linear([term]), pending)):
                scores = np.where(is_open, log_ps, np.nan)
                self.steps.append(Step.of("add", "lag", term, log_ps[term], level, scores))
                new = (gram[term] - known[:, term] @ known) / math.sqrt(variance[term])
                score = score - new * (score[term] / math.sqrt(variance[term]))
                known, variance = np.vstack([known, new]), variance - new**2
                rss, dof = max(rss - gains[term], 1e-100), dof - 1
                pending.append(term)
            is_open[term] = False
        return model.plus(linear(pending)) if pending else model

    def _drop(self, model: Model) -> Model:
        """Backward elimination of blocks. A term stays while a block is made of it."""
        before, channel = model, model.design.channel
        while True:
            used = {term for block in model.blocks if block.kind != "term" for term in block.terms}
            kept = {term for term in model.terms if term in used or self.is_forced[term]}
            blocks = [b for b in model.blocks if b.kind != "term" or b.terms[0] not in kept]
            # A source's only term stays at about the level at which it entered.
            n_terms = Counter(map(channel.item, model.terms))
            levels = [
                min(self.refinement, self.entry + math.log(self.prior[b.terms[0]]))
                if b.kind == "term" and n_terms[channel[b.terms[0]]] == 1
                else self.refinement
                for b in blocks
            ]
            tests = zip(model.log_p_to_remove(blocks), levels, blocks, strict=True)
            if not (failing := [test for test in tests if test[0] >= test[1]]):
                return model if model is before else model.on_all_its_rows()
            log_p, level, weakest = max(failing)
            model = model.without(weakest.__eq__)
            if weakest.kind == "term":
                term, scores = weakest.terms[0], self._scores([])
                self.steps.append(Step.of("drop", "redundant", term, log_p, level, scores))

    def _level(self, model: Model, blocks: Sequence[Block], pending: Sequence[int] = ()) -> float:
        """The log p-value at which ``blocks`` may enter the model, with its ``pending`` terms."""
        design, terms = model.design, [term for block in blocks for term in block.terms]
        held = {design.channel[term] for term in (model.present, *model.terms, *pending)}
        level = self.refinement if held.issuperset(design.channel[terms]) else self.entry
        if (mask := design.mask(terms)) is not design.mask(()):
            before = model.sample.mask & design.mask(pending)
            n_left = np.count_nonzero(before & mask)
            if n_left < 2 * (len(model.gram) + len(pending) + len(terms)) + 8:
                return -math.inf
            if n_left < (1 - COSTLY_ROWS) * np.count_nonzero(before):
                return 2 * min(level, self.entry)
        return level

    def _room(self, model: Model) -> int:
        n_rows = model.sample.n_rows
        affordable = max(_MAX_VALUES // max(n_rows, 1), self.max_terms)
        return min(self.max_features, n_rows // 2, affordable) - sum(b.size for b in model.blocks)

    def _absent(self, model: Model) -> np.ndarray:
        is_absent = self.is_open.copy()
        is_absent[model.terms] = False
        return is_absent

    def _scores(self, findings: list[Finding]) -> np.ndarray:
        log_ps = np.full(len(self.is_open), np.nan)
        for finding in sorted(findings, reverse=True):
            log_ps[finding.term] = finding.log_p
        return log_ps
