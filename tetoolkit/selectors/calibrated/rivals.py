"""Steps 4 and 5: a link must exceed the model's own error, and hold beside its rivals."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tetoolkit.regression._kernels import log_p_of_gain
from tetoolkit.selectors.base import Contest
from tetoolkit.selectors.calibrated.features import Block, sizes
from tetoolkit.selectors.calibrated.model import Model
from tetoolkit.selectors.calibrated.search import Stepwise
from tetoolkit.selectors.calibrated.sources import MEAN_TESTS, Verdict, given_others, made_of

_MARGIN_FLOOR = 0.3  # in nats; it stands for the target's own past among the other sources
_MOSTLY_ERROR = 0.5
_DOMINANT = 0.1  # in nats: a weaker source cannot hide the true ones
_WEAK = 0.01
_N_CHALLENGED = 3  # the strongest sources, whose rivals get finer features
_RIVAL_ROUNDS = 4
# All finer features together may take over twice as much as the finest did, up to this many nats.
_REMAINDER, _MOST_REMAINDER = 2.0, 0.5
_RUN, _ROWS_LEFT_OUT = 8, 4096


class Review(NamedTuple):
    """What became of the significant sources of one model."""

    log_p: dict[int, float]  # by source, of the further tests
    contests: list[Contest]
    #: The search and the model without a source that only stood in for others, if there is one.
    restart: tuple[Stepwise, Model] | None


class _Replacement(NamedTuple):
    """The outcome of a search without one source."""

    search: Stepwise
    without: Model  # the first model, less the source's features
    refitted: Model  # the same sources, with the features that they now need
    rival: Model  # and with new terms
    rivals: tuple[int, ...]  # the sources of those


def review(
    search: Stepwise, model: Model, verdicts: Mapping[int, Verdict], share: float, level: float
) -> Review:
    """Test the sources that pass ``level`` further. ``share`` is `Calibrated`'s margin."""
    # Where high-order features still explain much of the residual, the next ones would too.
    error = -math.expm1(-2 * model.gain_over(model.without(lambda block: block.is_high_order)))
    gains = {source: verdict.gain for source, verdict in verdicts.items() if verdict.gain}

    def beyond_margin(source: int) -> float:
        strongest = max((gain for other, gain in gains.items() if other != source), default=0.0)
        # A source can make up for the model's error only as far as the two are related.
        relatedness = math.sqrt(
            model.without(made_of(model, source)).explained(verdicts[source].term)
        )
        margin = share * error * relatedness * (_MARGIN_FLOOR + max(strongest, 0))
        return _log_p_beyond(gains.get(source, 0.0), margin, model)

    passing = [source for source, verdict in verdicts.items() if verdict.log_p < level]
    log_p = {source: beyond_margin(source) if error else -math.inf for source in passing}
    passing = [s for s in passing if log_p[s] < level and verdicts[s].found_by in MEAN_TESTS]
    passing.sort(key=lambda source: -verdicts[source].gain)
    is_flow, restart = error > _MOSTLY_ERROR and share > 0, None
    if not is_flow:  # the many weak links of a long record are spared the searches
        passing = [
            s for rank, s in enumerate(passing) if rank < _N_CHALLENGED or verdicts[s].gain > _WEAK
        ]
    replacements = {
        source: _replacement(search, model, source, rank, is_flow)
        for rank, source in enumerate(passing)
    }
    fits = {
        s: model.plus(verdicts[s].blocks) if replacements[s].without is model else model
        for s in passing
    }
    if is_flow:  # a smooth error is easily overfitted, so gains count only on unseen rows
        for source, other in replacements.items():
            gains[source] = min(
                left_out_gain(fits[source], m) for m in {other.without, other.refitted}
            )
        log_p |= {source: beyond_margin(source) for source in passing}
    else:
        for source in passing[:_N_CHALLENGED]:
            _, without, refitted, *_ = replacements[source]
            gains[source] = fits[source].gain_over(refitted)
            if any(_is_fine(block) or block not in without.blocks for block in refitted.blocks):
                beside = _beside(search, refitted, fits[source], source, -math.inf)
                log_p[source] = max(log_p[source], beside)
    # Sources that stand in for each other may all fail. The weakest goes, and the rest try again.
    failed = [source for source in passing if log_p[source] > level and fits[source] is model]
    if len(failed) > (not is_flow):
        weakest = replacements[min(failed, key=gains.__getitem__)]
        restart = weakest.search, weakest.refitted

    contests = []
    for source, (_, without, _, rival, rivals) in replacements.items():
        is_close = rival.gain_over(without) > verdicts[source].gain / 4
        if rivals and is_close and log_p[source] < level:
            beside = _beside(search, rival, fits[source], source, 0.0)
            contests.append(Contest(source, rivals, math.exp(min(max(beside, -700), 0))))
    return Review(log_p, contests, restart)


def _replacement(
    search: Stepwise, model: Model, source: int, rank: int, is_flow: bool
) -> _Replacement:
    """Search without a source, which may hide its rivals, or the finer features of the others.

    The stronger it is, by its ``rank``, the more it can hide, and the fuller is the search.
    """
    channel, without = model.design.channel, model.without(made_of(model, source))
    search = replace(search, is_open=search.is_open & (channel != source))
    is_dominant = rank == 0 and model.gain_over(without) > _DOMINANT
    if (is_flow or is_dominant) and "curve" in search.shares:
        rival = search.run(without, _RIVAL_ROUNDS)
    else:
        rival = search.refined(search.add_terms(without), _RIVAL_ROUNDS * (rank < _N_CHALLENGED))
    new = set(rival.terms).difference(model.terms)
    if is_flow:  # all lags of a source are one state
        new = {term for term in new if channel[term] not in channel[model.terms]}
    refitted = rival.without(lambda block: not new.isdisjoint(block.terms))
    rivals = {channel.item(term) for term in new if model.design.lag[term]}
    return _Replacement(search, without, refitted, rival, tuple(sorted(rivals)))


def _beside(search: Stepwise, other: Model, model: Model, source: int, cutoff: float) -> float:
    """The log p-value of a source of ``model``, given the ``other`` model.

    If the finest features took over part of what it explains, finer ones would take more, and it
    must explain more than that (after Oster, J. Business and Economic Statistics 37, 2019).
    """
    is_own = made_of(model, source)
    both = other.plus([block for block in model.blocks if is_own(block)])
    verdict = given_others(search, both, source, cutoff)
    finest = _finest(other)
    if not finest:
        return verdict.log_p
    both = both.plus(finest)
    coarse = both.without(finest.__contains__)
    explained, before = (each.without(is_own).energy - each.energy for each in (both, coarse))
    gain = both.gain_over(both.without(is_own))
    margin = math.log1p(_REMAINDER * max(before - explained, 0) / both.energy) / 2
    return max(verdict.log_p, _log_p_beyond(gain, min(margin, _MOST_REMAINDER), both))


def _finest(model: Model) -> list[Block]:
    """The next features of each fine curve and surface, or its last where there is no next."""
    design, finest = model.design, []
    for block in {b[:2]: b for b in sorted(filter(_is_fine, model.blocks))}.values():
        finer = [n for n in sizes(design, block.kind, block.terms) if n > block.stop]
        if finer and finer[0] < model.freedom / 4:
            finest.append(block._replace(start=block.stop, stop=finer[0]))
        elif block.stop != design.n_levels[design.channel[block.terms[0]]]:  # else it is complete
            finest.append(block)
    return finest


def _is_fine(block: Block) -> bool:
    return block.kind in ("curve", "surface") and block.is_high_order


def _log_p_beyond(gain: float, margin: float, model: Model) -> float:
    """The test that a gain exceeds a margin, both in nats, by the normal form of chi-square."""
    if margin * model.freedom <= 1:  # no more than one feature gains by chance
        return -math.inf
    excess = max(math.sqrt(max(gain, 0)) - math.sqrt(margin), 0.0)
    return log_p_of_gain(-math.expm1(-2 * excess**2), 1, float(model.sample.n_rows))


def left_out_gain(model: Model, other: Model) -> float:
    """How much better than ``other`` the model predicts rows that it has not seen, in nats."""
    rows = np.flatnonzero(model.sample.mask & other.sample.mask)
    runs = rows[: len(rows) // _RUN * _RUN].reshape(-1, _RUN)
    runs = runs[:: 1 + runs.size // _ROWS_LEFT_OUT]
    # The root keeps a few wild extrapolations from deciding.
    before, after = (np.sqrt(np.abs(_left_out_errors(each, runs))).sum() for each in (other, model))
    return 2 * math.log((before + 1e-100) / (after + 1e-100))


def _left_out_errors(model: Model, runs: np.ndarray) -> np.ndarray:
    """The errors in each (run, row) when the fit leaves out that run.

    Leaving out single rows would not do: in a smooth series their neighbours give them away.
    """
    basis = (model.weights @ model.features[:, runs.ravel()]).T.reshape(
        *runs.shape, len(model.gram)
    )
    unseen = (1 + 1e-6) * np.eye(_RUN) - basis @ basis.mT
    return np.linalg.solve(unseen, model.residual[runs][..., None])
