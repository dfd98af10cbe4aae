"""Making a model as flexible as the data ask for.

Whatever a model misses of its own terms, any channel that shares their information could explain,
and that would be a false link. So features are admitted far more readily than links.
"""

import itertools
import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from tetoolkit._runtime.context import checkpoint
from tetoolkit.selectors.calibrated.features import SIZES, Blocks, batches, block_features
from tetoolkit.selectors.calibrated.regression import Regression
from tetoolkit.selectors.calibrated.table import Rows, Table

Block = tuple[int, ...]

_LOG_P_NEW = math.log(0.003)  # to admit a block
_LOG_P_FINER = math.log(0.03)  # to refine one
_LOG_P_ROBUST = math.log(0.05)
_KEPT_WORTH = 0.8  # the share of its log p-value that an offer must keep, given better ones
_MAX_FEATURES = 160
_N_LATEST = 3  # terms or pairs whose surfaces or triples are tried


class Offer(NamedTuple):
    """A block's features up to ``size``, and their test."""

    rank: float
    log_p: float
    block: Block
    size: int


def enrich(
    table: Table, terms: Block, rows: Rows, blocks: Blocks, fit: Regression, focus: Block
) -> tuple[Blocks, Regression]:
    """Add features of ``terms`` while any helps. A ``focus`` limits them to those that use it."""
    growth = _Growth(table, terms, rows, dict(blocks), fit, set(focus or terms))
    while terms and growth.room > 0 and not growth.fit.is_exhausted and growth.accept_best():
        pass
    return growth.blocks, growth.fit


class _Growth:
    def __init__(
        self,
        table: Table,
        terms: Block,
        rows: Rows,
        blocks: Blocks,
        fit: Regression,
        focus: set[int],
    ) -> None:
        self.table, self.terms, self.rows = table, terms, rows
        self.blocks, self.fit, self.focus = blocks, fit, focus
        self.offers: list[Offer] = []

    @property
    def room(self) -> int:
        return min(self.fit.n_rows // 3, _MAX_FEATURES) - len(self.fit.basis)

    def accept_best(self) -> bool:
        """Take the best offers, while each keeps its worth given those before. False if none."""
        self._collect_offers()
        before = dict(self.blocks)
        for _, log_p, block, size in sorted(self.offers):
            start = self.blocks.get(block, 0)
            if size - start > self.room or start != before.get(block, 0):
                continue
            if self.blocks != before and (
                self.fit.is_exhausted
                or self._log_p([block], start, (size,)).item() > _KEPT_WORTH * log_p
            ):
                break
            # A new curve gets one size more than it has shown to need.
            is_new_curve = len(block) == 1 and not start and size < SIZES[2] <= self.room
            taken = SIZES[SIZES.index(size) + is_new_curve]
            features = block_features(self.table, np.array([block]), self.rows, taken)[start:, 0]
            # In bursty noise, features that only fit the bursts would fill the model.
            if (
                self.fit.is_dominant(log_p)
                or self.fit.robust_log_p(features[: size - start]) <= _LOG_P_ROBUST
            ):
                self.blocks[block], self.fit = taken, self.fit.extended(features)
        return self.blocks != before

    def _collect_offers(self) -> None:
        terms, self.offers = self.terms, []
        self._offer(self._absent((term,) for term in terms), 0, SIZES[:3])
        pairs = self._absent(itertools.combinations(sorted(terms), 2))
        promising = [pairs[i] for i in self._offer(pairs, 0, SIZES[:1])[:, 0].argsort()[:2]]
        # An even surface shows nothing in the product, so the latest terms get a try anyway.
        promising += itertools.combinations(sorted(terms[-_N_LATEST:]), 2)
        self._offer(self._absent(promising), 0, SIZES[1:3])
        surfaces = [block for block in self.blocks if len(block) == 2][-_N_LATEST:]
        triples = (sorted([*pair, t]) for pair in surfaces for t in terms if t not in pair)
        self._offer(self._absent(map(tuple, triples)), 0, SIZES[:1])
        in_focus = [block for block in self.blocks if not self.focus.isdisjoint(block)]
        for arity, (size, finer) in itertools.product((1, 2), itertools.pairwise(SIZES)):
            held = [b for b in in_focus if self.blocks[b] == size and len(b) == arity]
            if held and finer - size <= self.room:
                self._offer(held, size, (finer,) if size > 1 else SIZES[1:3])

    def _absent(self, blocks: Iterable[Block]) -> list[Block]:
        unique = dict.fromkeys(blocks)
        return [b for b in unique if b not in self.blocks and not self.focus.isdisjoint(b)]

    def _offer(self, blocks: list[Block], start: int, sizes: tuple[int, ...]) -> np.ndarray:
        """Note those of `_log_p` that are significant, and return all."""
        log_p = self._log_p(blocks, start, sizes)
        threshold = _LOG_P_FINER if start else _LOG_P_NEW - math.log(max(len(blocks) / 10, 1))
        if log_p.min(initial=0) < threshold:
            # Few features that explain much come before many that explain a little more.
            rank = (log_p - threshold) / np.sqrt(np.subtract(sizes, start))
            for i in np.flatnonzero(rank.min(axis=1) < 0):
                best = rank[i].argmin()
                self.offers.append(Offer(rank[i, best], log_p[i, best], blocks[i], sizes[best]))
        return log_p

    def _log_p(self, blocks: list[Block], start: int, sizes: tuple[int, ...]) -> np.ndarray:
        """The test of each block's features from ``start`` to each size, as (block, size)."""
        log_p = np.empty((len(blocks), len(sizes)))
        for batch in batches(len(blocks), sizes[-1], self.fit.n_rows):
            checkpoint()
            features = block_features(self.table, np.array(blocks[batch]), self.rows, sizes[-1])
            log_p[batch] = self.fit.nested_log_p(features[start:], [s - start for s in sizes])
        return log_p
