"""Step 2: stepwise regression. It decides what is conditioned on, and not yet what is a link."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from tetoolkit._runtime.context import checkpoint
from tetoolkit.regression._kernels import log_p_of_gain
from tetoolkit.selectors.base import Step
from tetoolkit.selectors.calibrated import candidates
from tetoolkit.selectors.calibrated.candidates import Finding, Offer
from tetoolkit.selectors.calibrated.features import COUPLING_SIZE, Block, evaluate, linear
from tetoolkit.selectors.calibrated.model import NEGLIGIBLE, Model, whitening

#: A term that would cost more of the rows than this must be far more significant to enter.
COSTLY_ROWS = 0.3
LINEAR_SHARES = {"lag": 0.7, "lags": 0.1}
_MAX_VALUES = 1 << 26  # of a model's features, on a very long record
_MAX_ROUNDS = 7
_SMALLER = 0.8


def make_step(action: str, term: int, log_p: float, level: float, log_ps: np.ndarray) -> Step:
    """A decision on ``term``, with -ln p as its statistic and as the score of every candidate."""
    score = -log_ps
    score[term] = -log_p
    return Step(action, term, -log_p, -level, math.exp(min(log_p, 0.0)), score)


def _least_evidence(model: Model) -> float:
    """The -ln p of a feature that matters. What a model misses biases a test only by its square."""
    return math.sqrt(model.sample.n_rows) / 5


@dataclass
class Stepwise:
    """Grows a model by the features that help, and drops those that have stopped helping."""

    shares: Mapping[str, float]  # of a source's level, for each family of tests that is tried
    is_open: np.ndarray  # (term,): the terms that may enter
    is_forced: np.ndarray  # (term,): the terms that never leave
    entry: float  # the log p-value, corrected within its source, at which a new source enters
    refinement: float  # the same for a further feature of the sources that are held
    max_terms: int
    max_features: int
    steps: list[Step] = field(default_factory=list, init=False)
    #: The offers that were far from significant, with the residual's energy at the time.
    _failed: dict[Offer, tuple[float, Finding]] = field(default_factory=dict, init=False)
    _paired: float = field(default=math.inf, init=False)  # the energy when pairs last were tried
    _last: tuple[Model, list[Finding]] | None = field(default=None, init=False)

    def run(self, model: Model, n_rounds: int = _MAX_ROUNDS) -> Model:
        """Add and drop until nothing more enters, or for ``n_rounds``."""
        seen = set()
        for _ in range(n_rounds):
            checkpoint()
            model = self._drop(self.add_terms(model))
            if model.is_exhausted:
                return model
            findings = self.findings(model, self._absent(model))
            grown = self._add(model, findings + self._refinements(model))
            if grown is model and self._may_try_pairs(model):
                # Two sources may act together although neither has an effect alone.
                terms = np.flatnonzero(self._absent(model))
                findings += self.tested(model, candidates.product_offers(model, terms, terms))
                grown = self._add(model, findings)
                self._paired = model.energy if grown is model else math.inf
            self._last = model, findings
            if grown is model or (state := frozenset(grown.blocks)) in seen:
                return model
            seen.add(state)
            model = grown
        return self._drop(model)

    def refined(self, model: Model, n_rounds: int) -> Model:
        """The model with finer features of its own terms, and no other terms."""
        for _ in range(n_rounds):
            if model.is_exhausted or (finer := self._add(model, self._refinements(model))) is model:
                break
            model = finer
        return model

    def findings(self, model: Model, is_open: np.ndarray) -> list[Finding]:
        """All tests of those sources, each corrected for its family's share of the level."""
        found, channel_of = (
            candidates.linear_findings(model, is_open, self.shares),
            model.design.channel,
        )
        if "curve" not in self.shares or not found:
            return found
        terms = np.flatnonzero(is_open)
        offers = candidates.curve_offers(model, terms)
        if "product" in self.shares:
            is_alone = channel_of[terms[0]] == channel_of[terms[-1]]
            partners = np.array(model.terms + terms.tolist() * int(is_alone), dtype=np.intp)
            offers += candidates.product_offers(model, terms, partners)
            # Couplings are large: they are tried for two sources that are held, and two others.
            coupled = {channel_of[b.terms[-1]] for b in model.blocks if b.kind == "coupling"}
            held = {channel_of[t]: t for t in reversed(model.terms) if self.is_open[t]}
            promising = [term for source, term in held.items() if source not in coupled][-2:]
            others = [f.term for f in sorted(found) if channel_of[f.term] not in held]
            promising += list(dict.fromkeys(others))[:2]
            offers += candidates.coupling_offers(model, promising, self.is_open)
        return found + self.tested(model, offers)

    def last_findings(self, model: Model) -> list[Finding]:
        """The `findings` of all past terms that ``model`` lacks. A search ends with them."""
        is_same_time = model.design.lag == 0
        if self._last is None or self._last[0] is not model or self.is_open[is_same_time].any():
            return self.findings(model, self._absent(model) & ~is_same_time)
        return self._last[1]

    def tested(self, model: Model, offers: list[Offer]) -> list[Finding]:
        """The findings of ``offers`` that a source makes."""
        return [f.at_share(self.shares[f.family]) for f in self._block_findings(model, offers)]

    def _block_findings(self, model: Model, offers: list[Offer]) -> list[Finding]:
        """An offer that has failed is tested again only once the residual is clearly smaller."""
        failed = {
            offer: finding
            for offer, (energy, finding) in self._failed.items()
            if model.energy > _SMALLER * energy
        }
        fresh = candidates.block_findings(model, [offer for offer in offers if offer not in failed])
        for offer, finding in fresh.items():
            if finding.log_p > -1:
                self._failed[offer] = model.energy, finding
        return [*fresh.values(), *(failed[offer] for offer in offers if offer in failed)]

    def _refinements(self, model: Model) -> list[Finding]:
        """The finer features that matter."""
        room, least = self._room(model), _least_evidence(model)
        kinds = {block.kind for block in model.blocks}
        if "state" in kinds and "coupling" not in kinds:  # keep room for a flow's driver
            room -= COUPLING_SIZE
        offers = candidates.refinement_offers(model, self.shares) if room > 0 else []
        findings = self._block_findings(model, [o for o in offers if o.block.size <= room])
        return [f for f in findings if f.log_p + f.blocks[0].size / 2 - f.correction < -least]

    def _add(self, model: Model, findings: list[Finding]) -> Model:
        """Add the significant findings, best first, each tested again given those before."""
        held = {model.design.channel[term] for term in model.terms}
        room = self._room(model)
        passing: list[tuple[Finding, float, int]] = []
        for finding in sorted(f for f in findings if f.log_p < max(self.entry, self.refinement)):
            level = self._level(model, finding.blocks, held)
            size = sum(block.size for block in finding.blocks)
            if (
                finding.log_p < min(level, passing[0][0].log_p / 4 if passing else 0)
                and size <= room
            ):
                passing.append((finding, level, size))
                room -= size
        chosen = self._still_significant(model, passing) if len(passing) > 1 else passing
        blocks: list[Block] = []
        terms = set(model.terms)
        scores = self._scores(findings if chosen else [])
        for finding, level, _ in chosen:
            new = {term for block in finding.blocks for term in block.terms} - terms
            if len(terms) + len(new) <= self.max_terms:
                blocks += finding.blocks
                terms |= new
                self.steps += [
                    make_step("add", t, finding.log_p, level, scores) for t in sorted(new)
                ]
        return model.plus(blocks) if blocks else model

    def add_terms(self, model: Model) -> Model:
        """Forward selection of linear terms, by sweeping the matrix of their products."""
        design, gram, known = model.design, model.sample.gram, model.known
        energy = gram.diagonal() - np.vecdot(known.T, known.T)
        score = model.response_cross - model.fitted @ known
        left, freedom = model.energy, model.freedom
        added: list[int] = []
        is_open = np.append(self.is_open, np.zeros(design.max_lag + 1, bool))
        held = {design.channel[term] for term in model.terms}
        room = min(self.max_terms - len(model.terms), self._room(model))
        while len(added) < room and left > NEGLIGIBLE * model.total and is_open.any():
            is_open &= energy > NEGLIGIBLE * model.sample.n_rows
            gains = np.where(is_open, score**2 / np.maximum(energy, 1e-100), 0.0)
            term, correction = int(gains.argmax()), math.log(design.max_lag / self.shares["lag"])
            log_p = log_p_of_gain(gains[term] / left, 1, freedom) + correction
            if log_p >= max(self.entry, self.refinement):
                break
            level = self._level(model, linear([term]), held, added)
            if log_p < level:
                log_ps = np.where(is_open, model.log_p(gains * (model.energy / left)), np.nan)
                scores = log_ps[: design.constant] + correction
                self.steps.append(make_step("add", term, log_p, level, scores))
                new = (gram[term] - known[:, term] @ known) / math.sqrt(energy[term])
                score = score - new * (score[term] / math.sqrt(energy[term]))
                known, energy = np.vstack([known, new]), energy - new**2
                left, freedom = max(left - gains[term], 1e-100), freedom - 1
                added.append(term)
                held.add(design.channel[term])
            is_open[term] = False
        return model.plus(linear(added)) if added else model

    def _drop(self, model: Model) -> Model:
        """Backward elimination of blocks. A term stays while a block is made of it."""
        before = model
        while True:
            used = {term for block in model.blocks if block.kind != "term" for term in block.terms}
            blocks = [
                block
                for block in model.blocks
                if block.kind != "term"
                or not (block.terms[0] in used or self.is_forced[block.terms[0]])
            ]
            # A source's only term stays at about the level at which it entered.
            n_terms = Counter(map(model.design.channel.item, model.terms))
            alone = min(self.refinement, self.entry - math.log(model.design.max_lag))
            levels = [
                alone
                if b.kind == "term" and n_terms[model.design.channel[b.terms[0]]] == 1
                else self.refinement
                for b in blocks
            ]
            tests = zip(model.log_p_to_remove(blocks), levels, blocks, strict=True)
            if not (failing := [test for test in tests if test[0] >= test[1]]):
                return model if model is before else model.on_all_its_rows()
            log_p, level, weakest = max(failing)
            model = model.without(weakest.__eq__)
            if weakest.kind == "term":
                step = make_step("drop", weakest.terms[0], log_p, level, self._scores([]))
                self.steps.append(step)

    def _still_significant(
        self, model: Model, passing: list[tuple[Finding, float, int]]
    ) -> list[tuple[Finding, float, int]]:
        blocks = [block for finding, _, _ in passing for block in finding.blocks]
        terms = [block.terms[0] for block in blocks if block.kind == "term"]
        is_linear = len(terms) == len(blocks)
        known, gram, score = model.moments(terms if is_linear else evaluate(model.design, blocks))
        floor, gram = NEGLIGIBLE * gram.diagonal(), gram - known @ known.T
        chosen: list[tuple[Finding, float, int]] = []
        left, stop = model.energy, 0
        for finding, level, size in passing:
            own = slice(stop, stop := stop + size)
            weights = whitening(gram[own, own], floor[own])
            fitted = weights @ score[own]
            count = int(np.count_nonzero(weights.diagonal()))
            log_p = log_p_of_gain(fitted @ fitted / left, count, model.freedom) + finding.correction
            # One that has lost half of its evidence waits, since a better one may now show.
            if not chosen or log_p < min(level, finding.log_p / 2):
                chosen.append((finding, level, size))
                new = weights @ gram[own]
                gram, score = gram - new.T @ new, score - fitted @ new
                left -= fitted @ fitted
            if left < model.energy / 2:  # the others compete again for the little that is left
                break
        return chosen

    def _level(
        self,
        model: Model,
        blocks: Sequence[Block],
        held: set[int],
        pending: Sequence[int] = (),
    ) -> float:
        """The log p-value at which ``blocks`` may enter a model of the ``held`` channels."""
        design, terms = model.design, [term for block in blocks for term in block.terms]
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
        most = min(
            self.max_features, n_rows // 2, max(_MAX_VALUES // max(n_rows, 1), self.max_terms)
        )
        return most - sum(block.size for block in model.blocks)

    def _may_try_pairs(self, model: Model) -> bool:
        has_room = self._room(model) > 2 and len(model.terms) + 2 <= self.max_terms
        return "product" in self.shares and has_room and model.energy < _SMALLER * self._paired

    def _absent(self, model: Model) -> np.ndarray:
        is_absent = self.is_open.copy()
        is_absent[model.terms] = False
        return is_absent

    def _scores(self, findings: list[Finding]) -> np.ndarray:
        log_ps = np.full(len(self.is_open), np.nan)
        for finding in sorted(findings, reverse=True):
            log_ps[finding.term] = finding.log_p
        return log_ps
