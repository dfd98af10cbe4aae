"""The blocks that could be added to a model, and their likelihood-ratio tests.

Linear tests are exact for every term. Nonlinear blocks are first screened by a cheap score, and
only the most promising are tested. Their corrections count the others too.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from tetoolkit._runtime.context import checkpoint
from tetoolkit.regression.least_squares import NEGLIGIBLE, whitening
from tetoolkit.selectors.calibrated.features import Block, evaluate, linear, sizes
from tetoolkit.selectors.calibrated.model import Model

_LOG_P_NOTABLE = math.log(0.2)
_VALUES_PER_BATCH = 1 << 21


class Finding(NamedTuple):
    """The test of some features given a model."""

    log_p: float  # corrected for all tests of one source, or for all refinements of one model
    family: str
    term: int  # the term that it is credited to
    blocks: tuple[Block, ...]
    correction: float  # the part of ``log_p`` that is that correction


class Candidate(NamedTuple):
    """A block to be tested at each of its `sizes`, and its share of the level."""

    block: Block
    term: int
    weight: float


def linear_findings(
    model: Model, is_open: np.ndarray, prior: np.ndarray, shares: Mapping[str, float]
) -> list[Finding]:
    """For each channel with an open term: its single lags, sums of lags, and all lags together.

    Single lags are combined by Cauchy's rule (Liu and Xie, JASA 115, 2020). Unlike Bonferroni's
    bound, it counts the similar lags of a slow source about once.
    """
    width = model.design.max_lag + 1
    channels = np.flatnonzero(is_open.reshape(-1, width).any(axis=1))
    grid = channels[:, None] * width + np.arange(width)
    known = model.known[:, grid].transpose(1, 2, 0)
    gram = model.sample.gram[grid[:, :, None], grid[:, None]] - known @ known.mT
    score, variance = model.response_cross[grid] - known @ model.fitted, gram.diagonal(0, 1, 2)
    floor = np.where(is_open[grid], NEGLIGIBLE * model.sample.n_rows, np.inf)
    is_new = variance > floor
    log_p = model.log_p(score**2 / np.where(is_new, variance, np.inf))
    evidence = np.where(is_open[grid], np.log(prior[grid]) - log_p, -np.inf)
    rows, best = np.arange(len(grid)), evidence.argmax(axis=1)
    cauchy = np.vecdot(prior[grid] * is_new, 1 / np.tan(np.pi * np.exp(log_p.clip(-40, -0.01))))
    # For small p-values the rule is their weighted harmonic mean, which cannot underflow.
    harmonic = -np.logaddexp.reduce(evidence, axis=1)
    combined = np.where(harmonic < -20, harmonic, np.log(np.arctan2(1, cauchy) / np.pi))
    combined -= math.log(shares["lag"])
    findings = [
        Finding(corrected, "lag", term, tuple(linear([term])), corrected - single)
        for corrected, term, single in zip(
            combined.tolist(), grid[rows, best].tolist(), log_p[rows, best].tolist(), strict=True
        )
    ]
    if "lags" not in shares or width < 3:
        return findings

    weights, correction = whitening(gram, floor), -math.log(shares["lags"])
    joint = (weights @ score[..., None])[..., 0]
    log_p = model.log_p(np.vecdot(joint, joint), (weights.diagonal(0, 1, 2) > 0).sum(axis=1))
    for i in np.flatnonzero(log_p < _LOG_P_NOTABLE).tolist():
        blocks = tuple(linear(grid[i, is_new[i]].tolist()))
        findings.append(
            Finding(log_p.item(i) + correction, "lags", findings[i].term, blocks, correction)
        )

    # A slow response is weak at each lag, and clear in the sum of the lags from 1 to some end.
    ends = sorted({min(3 << i, width - 1) for i in range((width // 3).bit_length() + 1)})
    variance = gram[:, 1:, 1:].cumsum(axis=1).cumsum(axis=2).diagonal(0, 1, 2)
    is_whole = np.logical_and.accumulate(is_open[grid[:, 1:]], axis=1) & (variance > floor[:, 1:])
    gains = score[:, 1:].cumsum(axis=1) ** 2 / np.where(is_whole, variance, np.inf)
    log_p = model.log_p(gains[:, np.subtract(ends, 1)])
    correction = math.log(len(ends) / shares["window"])
    for i in np.flatnonzero(log_p.min(axis=1) < _LOG_P_NOTABLE).tolist():
        blocks = (Block("window", (grid.item(i, ends[log_p[i].argmin()]),)),)
        findings.append(
            Finding(log_p[i].min() + correction, "window", findings[i].term, blocks, correction)
        )
    return findings


def block_findings(model: Model, candidates: Sequence[Candidate]) -> list[Finding]:
    """The best test of each candidate, against the noise in the rows that carry its features."""
    findings, design, rss = [], model.design, model.rss
    for batch in _batches(model, candidates):
        checkpoint()
        squares = model.residual**2 * (model.sample.n_rows / rss)
        by_row = np.array([[squares], [model.sample.mask]], np.float32)
        blocks = [each.block for each in batch]
        features, lengths = evaluate(design, blocks), np.array([block.size for block in blocks])
        edges = np.concatenate([[0], lengths.cumsum()])
        gains = model.gains_in_turn(features, edges)
        noise, total = np.vecdot(np.square(features, out=features), by_row)
        # These become running sums within each block.
        parts = np.array([gains, gains > 0, noise / (total + 1e-30), np.ones(len(gains))])
        sums = parts.cumsum(axis=1)
        gains, counts, noise, n = sums - (sums - parts)[:, edges[:-1]].repeat(lengths, axis=1)
        shrunk = gains / (gains + np.maximum(rss - gains, 0) * np.maximum(noise / n, 1))
        log_p = model.log_p(shrunk * rss, counts).tolist()
        for ((kind, terms, stop, start), term, weight), at in zip(
            batch, edges.tolist(), strict=False
        ):
            stops = [n for n in sizes(design, kind, terms) if start < n < stop] + [stop]
            best, stop = min([(log_p[at + n - start - 1], n) for n in stops])
            correction, chosen = math.log(len(stops) / weight), Block(kind, terms, stop, start)
            family = "product" if kind == "surface" else kind
            findings.append(Finding(best + correction, family, term, (chosen,), correction))
    return findings


def _batches(model: Model, candidates: Sequence[Candidate]) -> list[list[Candidate]]:
    """The candidates that leave rows enough, in groups that are small in memory."""
    batches, room, most = list[list[Candidate]](), 0, model.dof - model.sample.n_rows / 3
    for each in candidates:
        if 0 < (size := each.block.size) < most:
            if size > room:
                batches.append([])
                room = max(_VALUES_PER_BATCH // len(model.sample.mask), 8)
            batches[-1].append(each)
            room -= size
    return batches
