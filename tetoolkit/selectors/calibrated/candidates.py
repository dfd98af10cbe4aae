"""What could be added to a model, and its likelihood-ratio test.

Linear tests are exact for every term. Nonlinear blocks are first screened by a cheap score, and
only the most promising are tested. Their corrections count the others too.
"""

import math
from collections.abc import Container, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from tetoolkit._runtime.context import checkpoint
from tetoolkit.regression import _kernels
from tetoolkit.selectors.calibrated.design import N_BINS, Design
from tetoolkit.selectors.calibrated.features import STATE_LAGS, Block, evaluate, linear, sizes
from tetoolkit.selectors.calibrated.model import NEGLIGIBLE, NEGLIGIBLE_CURVE, Model, whitening

_STATE_GAIN = 0.1  # in nats: from here on, the target is a flow that a source may act on
_LOG_P_NOTABLE = math.log(0.2)
_SHORTLIST = 4  # blocks of one kind that are tested after a screen
_VALUES_PER_BATCH = 1 << 21
_PRODUCTS_PER_SCREEN, _ROWS_PER_SCREEN = 5e8, 1 << 17


class Finding(NamedTuple):
    """The test of some features given a model."""

    log_p: float  # corrected for the tests of its family within one source, or within the model
    family: str
    term: int  # the term that it is credited to
    blocks: tuple[Block, ...]
    correction: float  # the part of ``log_p`` that is that correction

    def at_share(self, share: float) -> "Finding":
        """The finding of a family that has this share of the level."""
        more = -math.log(share)
        return self._replace(log_p=self.log_p + more, correction=self.correction + more)


class Offer(NamedTuple):
    """A block to be tested, at each of its `sizes` up to its end."""

    block: Block
    term: int
    n_tests: float


def linear_findings(
    model: Model, is_open: np.ndarray, shares: Mapping[str, float]
) -> list[Finding]:
    """For each channel with an open term, the tests of its best lag and of all lags together."""
    width, gram = model.design.max_lag + 1, model.sample.gram
    channels = np.flatnonzero(is_open.reshape(-1, width).any(axis=1))
    grid = channels[:, None] * width + np.arange(width)
    known = (model.weights @ model.cross[:, grid.ravel()]).T.reshape(*grid.shape, len(model.gram))
    products = gram[grid[:, :, None], grid[:, None]] - known @ known.mT
    score = model.response_cross[grid] - known @ model.fitted
    energy = products.diagonal(axis1=1, axis2=2)
    floor = np.where(is_open[grid], NEGLIGIBLE * model.sample.n_rows, np.inf)
    is_new = energy > floor
    energy = np.where(is_new, energy, np.inf)
    gains = score**2 / energy
    weights = whitening(products, floor)
    joint = (weights @ score[..., None])[..., 0]
    joint_log_p = model.log_p(np.vecdot(joint, joint), (weights.diagonal(0, 1, 2) > 0).sum(axis=1))
    best_log_p = model.log_p(gains.max(axis=1))
    # Neighbouring lags of a slow source are nearly one test (Efron, Biometrika 84, 1997).
    likeness = np.abs(products.diagonal(1, 1, 2)) / np.sqrt(energy[:, 1:] * energy[:, :-1])
    reach = np.sqrt(2 - 2 * best_log_p)[:, None] * np.arccos(np.minimum(likeness, 1))
    steps = np.where(likeness > 0, np.tanh(reach * 0.42), 1.0) * is_new[:, 1:]  # about erf(x / √8)
    corrections = np.log(np.maximum(steps.sum(axis=1) + is_new[:, 0], 1))
    best = grid[np.arange(len(grid)), (gains + is_open[grid] * 1e-300).argmax(axis=1)]
    corrections -= math.log(shares["lag"])
    findings = [
        Finding(log_p + correction, "lag", block.terms[0], (block,), correction)
        for log_p, block, correction in zip(
            best_log_p.tolist(), linear(best.tolist()), corrections.tolist(), strict=True
        )
    ]
    if "lags" in shares:
        correction = -math.log(shares["lags"])
        for i in np.flatnonzero(joint_log_p < _LOG_P_NOTABLE).tolist():
            blocks = tuple(linear(grid[i, is_new[i]].tolist()))
            findings.append(
                Finding(joint_log_p.item(i) + correction, "lags", best.item(i), blocks, correction)
            )
    return findings


def block_findings(model: Model, offers: Sequence[Offer]) -> dict[Offer, Finding]:
    """The best test of each offer. The noise counts as large as it is where the features are."""
    findings: dict[Offer, Finding] = {}
    squares = model.residual**2 * (model.sample.n_rows / model.energy)
    for batch in _batches(model, offers):
        checkpoint()
        block, blocks = batch[0].block, [offer.block for offer in batch]
        features = model.masked(evaluate(model.design, blocks))
        known = model.coordinates(features).reshape(len(batch), block.size, -1)
        features = features.reshape(len(batch), block.size, -1)
        gram = features @ features.mT
        energy = gram.diagonal(axis1=1, axis2=2)
        weights = whitening(gram - known @ known.mT, NEGLIGIBLE_CURVE * energy)
        gains = np.cumsum((weights @ (features @ model.residual)[..., None])[..., 0] ** 2, axis=1)
        noise = (np.square(features, out=features) @ squares) / (energy + 1e-100)
        noise = np.cumsum(noise, axis=1) / np.arange(1, block.size + 1)
        counts = np.cumsum(weights.diagonal(0, 1, 2) > 0, axis=1)
        stops = [n for n in sizes(model.design, block.kind, block.terms) if block.start < n]
        ends = np.array([n for n in stops if n < block.stop] + [block.stop]) - block.start - 1
        gains = gains[:, ends]
        shrunk = gains / (gains + (model.energy - gains).clip(0) * np.maximum(noise[:, ends], 1))
        log_p = model.log_p(shrunk * model.energy, counts[:, ends])
        for offer, tests in zip(batch, log_p.tolist(), strict=True):
            best, correction = min(tests), math.log(offer.n_tests * len(ends))
            chosen = offer.block._replace(stop=block.start + ends.item(tests.index(best)) + 1)
            family = "product" if block.kind == "surface" else block.kind
            findings[offer] = Finding(best + correction, family, offer.term, (chosen,), correction)
    return findings


def _batches(model: Model, offers: Sequence[Offer]) -> Iterator[list[Offer]]:
    """The offers that leave enough freedom, in groups of equal shape that are small in memory."""
    groups: dict[tuple[str, int, int], list[Offer]] = {}
    for offer in offers:
        if 0 < offer.block.size < model.freedom - model.sample.n_rows / 3:
            groups.setdefault((offer.block.kind, *offer.block[2:]), []).append(offer)
    for group in groups.values():
        count = max(1, max(_VALUES_PER_BATCH // len(model.response), 8) // group[0].block.size)
        yield from (group[start : start + count] for start in range(0, len(group), count))


def binned_scores(model: Model, values: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """How much the mean of ``values`` varies between the bins of each term."""
    bins, starts = model.design.bins
    sums = np.zeros((len(terms), N_BINS))
    _kernels.sum_in_bins(bins, starts[terms], values, sums)
    return np.vecdot(sums, sums) * (N_BINS / (values @ values + 1e-100))


def curve_offers(model: Model, terms: np.ndarray) -> list[Offer]:
    """Curves of those ``terms`` of sources in whose bins the residual varies most."""
    design = model.design
    if len(terms) > _SHORTLIST:
        terms = terms[np.argsort(-binned_scores(model, model.residual, terms))[:_SHORTLIST]]
    blocks = (
        Block("curve", (t,), min(12, *sizes(design, "curve", (t,))[-1:])) for t in terms.tolist()
    )
    return [Offer(block, block.terms[0], design.max_lag) for block in blocks]


def product_offers(model: Model, terms: np.ndarray, partners: np.ndarray) -> list[Offer]:
    """The products of a source's term and a partner that best match the residual."""
    design = model.design
    if not len(terms) or not len(partners):
        return []
    n_rows = max(1000, int(_PRODUCTS_PER_SCREEN / len(terms) / len(partners)))
    factors = design.factors[:, :n_rows]
    residual = model.residual[: factors.shape[1]].astype(np.float32)
    if partners is terms:  # a matrix times its own transpose takes half the time
        rows = np.argsort(residual > 0, kind="stable")
        weighted = factors[terms].take(rows, axis=1) * np.sqrt(np.abs(residual[rows]))
        below, above = np.split(weighted, [np.count_nonzero(residual <= 0)], axis=1)
        match = np.abs(above @ above.T - below @ below.T)
    else:
        match = np.abs(factors @ (factors[partners] * residual).T)[terms]
    match[terms[:, None] == partners] = 0
    best = np.argsort(-match.max(axis=1))[:_SHORTLIST]
    pairs = zip(terms[best].tolist(), partners[match[best].argmax(axis=1)].tolist(), strict=True)
    n_tests = design.max_lag * len(design.lag)
    return [Offer(Block("surface", tuple(sorted(pair))), pair[0], n_tests) for pair in pairs]


def coupling_offers(model: Model, terms: Sequence[int], is_open: np.ndarray) -> list[Offer]:
    """Ways for the channels of ``terms`` to act through the target's state or its angle."""
    design, target = model.design, model.design.channel[model.present]
    if target in design.angles:
        blocks = [
            (Block("surface", (model.present + 1, term), 4), term)
            for term in np.flatnonzero(is_open).tolist()
            if design.channel[term] in design.angles
        ]
        return [Offer(block, term, design.max_lag) for block, term in blocks]
    states = [block for block in model.blocks if block.kind == "state"]
    if not states or min(model.log_p_to_remove(states)) > -_STATE_GAIN * model.sample.n_rows:
        return []
    offers, own = [], states[0].terms
    for term in terms:
        lags = np.flatnonzero(is_open & (design.channel == design.channel[term])).tolist()
        first = lags.index(term) // STATE_LAGS * STATE_LAGS if term in lags else 0
        if both := lags and (*own, *lags[first : first + STATE_LAGS]):
            block = Block("coupling", both, sizes(design, "coupling", both)[-1])
            offers.append(Offer(block, term, math.ceil(len(lags) / STATE_LAGS)))
    return offers


def held_offers(design: Design, blocks: Sequence[Block], source: int) -> list[Offer]:
    """The curves and surfaces among a source's sorted ``blocks``, each whole."""
    offers = []
    for block in {
        block[:2]: block for block in blocks if block.kind in ("curve", "surface")
    }.values():
        term = next(term for term in block.terms if design.channel[term] == source)
        n_partners = len(design.lag) ** (len(block.terms) - 1)
        offers.append(Offer(block._replace(start=0), term, design.max_lag * n_partners))
    return offers


def refinement_offers(model: Model, families: Container[str]) -> list[Offer]:
    """Finer features of the terms that the model holds already."""
    design, terms = model.design, model.terms
    if not terms or "curve" not in families:
        return []
    reached = {(block.kind, block.terms): block.stop for block in sorted(model.blocks)}

    def finer(kind: str, of: tuple[int, ...], n_tests: int, least: int = 0) -> list[Offer]:
        start = reached.get((kind, of), 0)
        stops = [n for n in sizes(design, kind, of) if n > start]
        stop = next((n for n in stops if n >= least), stops[-1] if stops else start)
        return [Offer(Block(kind, of, stop, start), of[-1], n_tests)] if stops else []

    # Curves: of the terms in whose bins the residual varies most, and of those that have one.
    uneven = np.argsort(-binned_scores(model, model.residual, np.array(terms)))[:_SHORTLIST]
    curved = [of[0] for (kind, of), stop in reached.items() if kind == "curve" and stop > 5]
    chosen = dict.fromkeys([*(terms[i] for i in uneven), *curved[-_SHORTLIST:]])
    offers = [offer for term in chosen for offer in finer("curve", (term,), len(terms), 12)]

    if "product" not in families:
        return offers

    # Products: of a term or a product, and another term.
    parents = [b for b in model.blocks if b.kind in ("term", "product") and len(b.terms) < 4]
    rows = np.array([model.columns[model.owners.index(b)][:_ROWS_PER_SCREEN] for b in parents])
    rows /= np.sqrt(np.vecdot(rows, rows))[:, None] + 1e-100
    factors = np.array([design.values(term)[:_ROWS_PER_SCREEN] for term in terms])
    match = np.abs((rows * model.residual[:_ROWS_PER_SCREEN]) @ factors.T)
    best = np.divmod(np.argsort(-match, axis=None)[: 8 * _SHORTLIST], len(terms))
    products = (tuple(sorted((*parents[i].terms, terms[j]))) for i, j in zip(*best, strict=True))
    new = [of for of in dict.fromkeys(products) if ("product", of) not in reached]
    offers += [Offer(Block("product", of), of[-1], match.size / 2) for of in new]

    # Surfaces: of the two terms that matter most, and of the pair whose product does.
    singles = [b for b in model.blocks if b.size == 1 and len(b.terms) == len(set(b.terms)) < 3]
    ranked = [b.terms for _, b in sorted(zip(model.log_p_to_remove(singles), singles, strict=True))]
    strongest = tuple(sorted([of[0] for of in ranked if len(of) == 1][:2]))
    pairs = [strongest, *[of for of in ranked if len(of) == 2][:1]]
    pairs += [of for (kind, of), stop in reached.items() if kind == "surface" and stop > 4][:2]
    for pair in dict.fromkeys(pairs):
        if (
            len(set(design.channel[list(pair)]) - {design.channel[model.present]})
            and len(pair) == 2
        ):
            offers += finer("surface", pair, 2, 16)

    # Polynomials of the target's state, which follow a smooth flow.
    own = tuple(t for t in terms if 0 < t - model.present <= min(STATE_LAGS, design.max_lag))
    if len(own) > 1 and not design.is_repetitive[design.channel[model.present]]:
        offers += finer("state", own, 1)
    return offers + [o for kind, of in reached if kind == "coupling" for o in finer(kind, of, 1)]
