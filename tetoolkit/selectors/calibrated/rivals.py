"""Step 5: a link must exceed the model's own error, and hold beside its rivals."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tetoolkit.regression.nested import log_p_of_gain
from tetoolkit.selectors.base import Contest
from tetoolkit.selectors.calibrated.features import Block, sizes
from tetoolkit.selectors.calibrated.model import Model
from tetoolkit.selectors.calibrated.search import Stepwise
from tetoolkit.selectors.calibrated.sources import Verdict, given_others, made_of

SHAPES = "variance", "shape"
SMALL, FINER = "small beside the strongest source", "gone with a finer model of the other sources"
_MARGIN_FLOOR = 0.3  # in nats; it stands for the target's own past among the other sources
_MOSTLY_ERROR = 0.5
_DOMINANT, _WEAK = 0.1, 0.01  # gains in nats, which decide how fully a source's rivals are sought
_N_CHALLENGED, _RIVAL_ROUNDS = 3, 4
# All finer features together may take over twice as much as the finest did, up to this many nats.
_REMAINDER, _MOST_REMAINDER = 2.0, 0.5
_RUN, _ROWS_LEFT_OUT = 8, 4096


class Review(NamedTuple):
    """What became of the significant sources of one model."""

    further: dict[int, tuple[float, str]]  # by source: its weakest further test, and the doubt
    contests: list[Contest]
    #: The search and the model without a source that only stood in for others, if there is one.
    restart: tuple[Stepwise, Model] | None


class Rival(NamedTuple):
    """The outcome of a search without one source."""

    search: Stepwise
    without: Model  # the first model, less the source's features
    refitted: Model  # the same channels, with the features that they now need
    model: Model  # and with new terms
    sources: tuple[int, ...]  # of those terms


def review(
    search: Stepwise, model: Model, verdicts: Mapping[int, Verdict], share: float, level: float
) -> Review:
    """Test the sources that pass ``level`` further. ``share`` is `Calibrated`'s margin."""
    gains = {source: each.gain for source, each in verdicts.items() if each.log_p < level}
    # Where high-order features still explain much of the residual, the next ones would too.
    error = -math.expm1(-2 * model.gain_over(model.without(lambda block: block.is_high_order)))
    is_flow = error > _MOSTLY_ERROR and share > 0

    def beyond_margin(source: int) -> tuple[float, str]:
        strongest = max((gain for other, gain in gains.items() if other != source), default=0.0)
        margin = share * error * (_MARGIN_FLOOR + max(strongest, 0))
        # A source can make up for the model's error only as far as the model explains the source.
        if margin:
            related = model.without(made_of(model, source)).explained(verdicts[source].term)
            margin *= min(2 * related, 1) ** 2
        return log_p_beyond(gains[source], margin, model), SMALL

    further = {source: beyond_margin(source) for source in gains}
    passing = sorted(
        (s for s in gains if further[s][0] < level and verdicts[s].found_by not in SHAPES),
        key=lambda s: -gains[s],
    )
    rivals = {
        source: rival_search(search, model, source, rank, is_flow)
        for rank, source in enumerate(passing)
        if is_flow or rank < _N_CHALLENGED or gains[source] > _WEAK
    }
    fits = {
        s: model.plus(verdicts[s].blocks) if r.without is model else model
        for s, r in rivals.items()
    }
    for source, (_, without, refitted, *_) in rivals.items():
        if is_flow:  # a smooth error is easily overfitted, so gains count only on unseen rows
            gains[source] = min(left_out_gain(fits[source], m) for m in {without, refitted})
        else:
            gains[source] = fits[source].gain_over(refitted)
            if any(_is_fine(block) or block not in without.blocks for block in refitted.blocks):
                beside = log_p_beside(search, refitted, fits[source], source, level)
                further[source] = max(further[source], (beside, FINER))
    further |= {source: beyond_margin(source) for source in rivals if is_flow}

    contests = []
    for source, rival in rivals.items():
        is_close = rival.model.gain_over(rival.without) > verdicts[source].gain / 4
        if rival.sources and is_close and further[source][0] < level:
            beside = log_p_beside(search, rival.model, fits[source], source, -math.inf)
            contests.append(Contest(source, rival.sources, math.exp(min(max(beside, -700), 0))))
    # Sources that stand in for each other may all fail. The weakest goes, and the rest try again.
    failed = [source for source in rivals if further[source][0] > level and fits[source] is model]
    if len(failed) <= (not is_flow):
        return Review(further, contests, None)
    weakest = rivals[min(failed, key=gains.__getitem__)]
    return Review(further, contests, (weakest.search, weakest.refitted))


def rival_search(search: Stepwise, model: Model, source: int, rank: int, is_flow: bool) -> Rival:
    """Search without a source, which may hide its rivals, or the finer features of the others.

    The stronger it is, by its ``rank``, the more it can hide, and the fuller is the search.
    """
    channel, without = model.design.channel, model.without(made_of(model, source))
    search = replace(search, is_open=search.is_open & (channel != source))
    if is_flow or (rank == 0 and "curve" in search.shares and model.gain_over(without) > _DOMINANT):
        rival = search.run(without, _RIVAL_ROUNDS)
    else:
        rival = search.refined(
            search.add_terms(without), _RIVAL_ROUNDS // 2 * (rank < _N_CHALLENGED)
        )
    # In a flow, all lags of a source are one state.
    known = channel[[model.present, *model.terms * is_flow]]
    new = {term for term in rival.terms if term not in model.terms and channel[term] not in known}
    refitted = rival.without(lambda block: not new.isdisjoint(block.terms))
    sources = {channel.item(term) for term in new if model.design.lag[term]}
    return Rival(search, without, refitted, rival, tuple(sorted(sources)))


def log_p_beside(search: Stepwise, other: Model, model: Model, source: int, cutoff: float) -> float:
    """The log p-value of a source of ``model``, given the ``other`` model.

    If the finest features took over part of what it explains, finer ones would take more, and it
    must explain more than that (after Oster, J. Business and Economic Statistics 37, 2019).
    """
    is_own = made_of(model, source)
    both = other.plus([block for block in model.blocks if is_own(block)])
    log_p = given_others(search, both, source, cutoff).log_p
    if not (finest := finest_blocks(other)):
        return log_p
    both = both.plus(finest)
    coarse = both.without(finest.__contains__)
    explained, before = (each.without(is_own).rss - each.rss for each in (both, coarse))
    margin = math.log1p(_REMAINDER * max(before - explained, 0) / both.rss) / 2
    gain = both.gain_over(both.without(is_own))
    return max(log_p, log_p_beyond(gain, min(margin, _MOST_REMAINDER), both))


def finest_blocks(model: Model) -> list[Block]:
    """The next features of each fine curve and surface, or its last where there is no next."""
    design, finest = model.design, []
    for block in {b[:2]: b for b in sorted(filter(_is_fine, model.blocks))}.values():
        finer = [n for n in sizes(design, block.kind, block.terms) if n > block.stop]
        if finer and finer[0] < model.dof / 4:
            finest.append(block._replace(start=block.stop, stop=finer[0]))
        elif block.stop != design.n_levels[design.channel[block.terms[0]]]:  # else it is complete
            finest.append(block)
    return finest


def _is_fine(block: Block) -> bool:
    return block.kind in ("curve", "surface") and block.is_high_order


def log_p_beyond(gain: float, margin: float, model: Model) -> float:
    """The test that a gain exceeds a margin, both in nats, by the normal form of chi-square."""
    if margin * model.dof <= 1:  # no more than one feature gains by chance
        return -math.inf
    excess = max(math.sqrt(max(gain, 0)) - math.sqrt(margin), 0.0)
    return log_p_of_gain(-math.expm1(-2 * excess**2), 1, float(model.sample.n_rows))


def left_out_gain(model: Model, other: Model) -> float:
    """How much better than ``other`` the model predicts rows that it has not seen, in nats.

    Runs of rows are left out, since in a smooth series its neighbours give a single row away.
    """
    rows = np.flatnonzero(model.sample.mask & other.sample.mask)
    runs = rows[: len(rows) // _RUN * _RUN].reshape(-1, _RUN)
    runs = runs[:: 1 + runs.size // _ROWS_LEFT_OUT]

    def error(fit: Model) -> float:
        basis = fit.basis(runs.ravel()).T.reshape(*runs.shape, len(fit.gram))
        unseen = (1 + 1e-6) * np.eye(_RUN) - basis @ basis.mT
        # The root keeps a few wild extrapolations from deciding.
        return (
            np.sqrt(np.abs(np.linalg.solve(unseen, fit.residual[runs][..., None]))).sum() + 1e-100
        )

    return 2 * math.log(error(other) / error(model))
