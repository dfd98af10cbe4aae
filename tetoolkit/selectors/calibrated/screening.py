"""Cheap screens that choose which nonlinear blocks are worth a test."""

import math
from collections.abc import Container, Sequence

import numpy as np

from tetoolkit.regression import _kernels
from tetoolkit.selectors.calibrated.candidates import Candidate
from tetoolkit.selectors.calibrated.design import N_BINS
from tetoolkit.selectors.calibrated.features import STATE_LAGS, Block, sizes
from tetoolkit.selectors.calibrated.model import Model

_STATE_GAIN = 0.1  # in nats: from here on, the target is a flow that a source may act on
_TAIL_GAIN = 0.002  # in nats; the tail of a weaker term could not be told from noise
_SHORTLIST = 4  # blocks of one kind that are tested after a screen
_PRODUCTS_PER_SCREEN, _ROWS_PER_SCREEN = 5e8, 1 << 17
# Orthonormal polynomials over the bins, and the degrees up to which they are tested together.
_CONTRASTS = np.linalg.qr(np.polynomial.legendre.legvander(np.linspace(-1, 1, N_BINS), 11))[0]
_DEGREES = np.array([2, 5, 11])


def binned_log_p(model: Model, values: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """For each term, a rough test that the mean of centred ``values`` varies between its bins."""
    bins, starts = model.design.bins
    sums = np.zeros((len(terms), N_BINS))
    _kernels.sum_in_bins(bins, starts[terms], values, sums)
    shares = (sums @ _CONTRASTS[:, 1:]) ** 2 * (N_BINS / model.dof / (values @ values + 1e-100))
    return model.log_p(shares.cumsum(axis=1)[:, _DEGREES - 1] * model.rss, _DEGREES).min(axis=1)


def curves(model: Model, terms: np.ndarray, weights: np.ndarray) -> list[Candidate]:
    """Curves of those ``terms`` in whose bins the residual varies most, given their ``weights``."""
    if len(terms) > _SHORTLIST:
        log_p = binned_log_p(model, model.residual, terms) - np.log(weights[terms])
        terms = terms[np.argsort(log_p)[:_SHORTLIST]]
    stops = (min(12, sizes(model.design, "curve", (term,))[-1]) for term in terms)
    return [
        Candidate(Block("curve", (term,), stop), term, weights[term])
        for term, stop in zip(terms.tolist(), stops, strict=True)
    ]


def partner_weights(model: Model, partners: np.ndarray) -> np.ndarray:
    """Half of the level goes to the target's last value, and the rest to all terms alike."""
    return 0.5 * (partners == model.present + 1) + 0.5 / len(model.design.lag)


def products(
    model: Model, terms: np.ndarray, partners: np.ndarray, weights: np.ndarray
) -> list[Candidate]:
    """The products of one of ``terms`` and a partner that best match the residual."""
    if not len(terms) or not len(partners):
        return []
    factors = model.design.factors
    factors = factors[:, : max(1000, int(_PRODUCTS_PER_SCREEN / len(terms) / len(partners)))]
    residual = model.residual[: factors.shape[1]].astype(np.float32)
    weighted = (factors[partners] * residual).T
    # Picking many terms would take longer than a product of all of them with a few partners.
    is_picked = len(terms) * (len(partners) + 20) < len(factors) * len(partners)
    match = (factors[terms] @ weighted if is_picked else (factors @ weighted)[terms]) ** 2
    match[terms[:, None] == partners] = 0
    of_partner = partner_weights(model, partners).astype(np.float32)
    match *= model.design.factors.shape[1] ** 2 / (2 * residual @ residual + 1e-30)
    match += np.log(of_partner)
    best = np.argsort(-match.max(axis=1) - np.log(weights[terms]))[:_SHORTLIST]
    return [
        Candidate(
            Block("surface", tuple(sorted((t, partners.item(i))))), t, weights[t] * of_partner[i]
        )
        for t, i in zip(terms[best].tolist(), match[best].argmax(axis=1), strict=True)
    ]


def couplings(
    model: Model, terms: Sequence[int], is_open: np.ndarray, share: float
) -> list[Candidate]:
    """Ways for the channels of ``terms`` to act through the target's state or its angle."""
    design, target = model.design, model.design.channel[model.present]
    if target in design.angles:
        return [
            Candidate(Block("surface", (model.present + 1, term), 4), term, share / design.max_lag)
            for term in np.flatnonzero(is_open).tolist()
            if design.channel[term] in design.angles.keys() - {target}
        ]
    states = [block for block in model.blocks if block.kind == "state"]
    if not states or min(model.log_p_to_remove(states)) > -_STATE_GAIN * model.sample.n_rows:
        return []
    found, own = [], states[0].terms
    for term in terms:
        lags = np.flatnonzero(is_open & (design.channel == design.channel[term])).tolist()
        first = lags.index(term) // STATE_LAGS * STATE_LAGS if term in lags else 0
        if both := lags and (*own, *lags[first : first + STATE_LAGS]):
            block = Block("coupling", both, sizes(design, "coupling", both)[-1])
            found.append(Candidate(block, term, share / math.ceil(len(lags) / STATE_LAGS)))
    return found


def refinements(model: Model, families: Container[str]) -> list[Candidate]:
    """Finer features of the terms that the model holds already."""
    design, terms = model.design, model.terms
    if not terms:
        return []
    reached = {(block.kind, block.terms): block.stop for block in sorted(model.blocks)}

    def finer(kind: str, of: tuple[int, ...], n_tests: int, least: int = 0) -> list[Candidate]:
        start = reached.get((kind, of), 0)
        stops = [n for n in sizes(design, kind, of) if n > start]
        stop = next((n for n in stops if n >= least), stops[-1] if stops else start)
        return [Candidate(Block(kind, of, stop, start), of[-1], 1 / n_tests)] if stops else []

    # Tails: behind the strongest term of each of the two strongest sources, if that is strong.
    singles = [b for b in model.blocks if b.size == 1 and len(b.terms) == len(set(b.terms)) < 3]
    tests = sorted(zip(model.log_p_to_remove(singles), singles, strict=True))
    ranked = [block.terms for _, block in tests]
    strong = [
        b.terms for log_p, b in tests if -log_p > _TAIL_GAIN * model.dof and len(b.terms) == 1
    ]
    leading: dict[int, tuple[int, ...]] = {}
    for of in [of for kind, of in reached if kind == "tail"] + strong:
        leading.setdefault(design.channel[of[0]], of)
    leading.pop(design.channel[model.present], None)
    found = [each for of in [*leading.values()][:2] for each in finer("tail", of, 2)]
    if "curve" not in families:
        return found

    # Curves: of the terms in whose bins the residual varies most, and of those that have one.
    uneven = np.argsort(binned_log_p(model, model.residual, np.array(terms)))[:_SHORTLIST]
    curved = [of[0] for (kind, of), stop in reached.items() if kind == "curve" and stop > 5]
    chosen = dict.fromkeys([*(terms[i] for i in uneven), *curved[-_SHORTLIST:]])
    found += [each for term in chosen for each in finer("curve", (term,), len(terms), 12)]
    if "product" not in families:
        return found

    # Products: of a term or a product, and another term.
    parents = [b for b in model.blocks if b.kind in ("term", "product") and len(b.terms) < 4]
    rows = np.array([model.columns.rows[model.owners.index(b)][:_ROWS_PER_SCREEN] for b in parents])
    rows /= np.sqrt(np.vecdot(rows, rows))[:, None] + 1e-30
    factors = np.array([design.values(term)[:_ROWS_PER_SCREEN] for term in terms])
    rows *= model.residual[:_ROWS_PER_SCREEN]
    match = np.abs(rows @ factors.T)
    best = np.divmod(np.argsort(-match, axis=None)[: 8 * _SHORTLIST], len(terms))
    tried = (tuple(sorted((*parents[i].terms, terms[j]))) for i, j in zip(*best, strict=True))
    new = [of for of in dict.fromkeys(tried) if ("product", of) not in reached]
    found += [Candidate(Block("product", of), of[-1], 2 / max(match.size, 2)) for of in new]

    # Surfaces: of the two terms that matter most, and of the pair whose product does.
    strongest = tuple(sorted([*dict.fromkeys(of[0] for of in ranked if len(of) == 1)][:2]))
    pairs = [strongest, *[of for of in ranked if len(of) == 2][:1]]
    pairs += [of for (kind, of), stop in reached.items() if kind == "surface" and stop > 4][:2]
    for pair in dict.fromkeys(pairs):
        if len(pair) == 2 and {*design.channel[list(pair)]} - {design.channel[model.present]}:
            found += finer("surface", pair, 2, 16)

    # Polynomials of the target's state, which follow a smooth flow.
    own = tuple(
        t for t in sorted(terms) if 0 < t - model.present <= min(STATE_LAGS, design.max_lag)
    )
    if len(own) > 1 and not design.is_repetitive[design.channel[model.present]]:
        found += finer("state", next((of for kind, of in reached if kind == "state"), own), 1)
    return found + [c for kind, of in reached if kind == "coupling" for c in finer(kind, of, 1)]
