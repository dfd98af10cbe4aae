"""Neighbour counts of a long series, in memory that is linear in its length.

The points are cut into compact blocks, like the leaves of a k-d tree. Each block is indexed in
turn and answers the boxes that reach into it.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tetoolkit._runtime.context import checkpoint, spread
from tetoolkit.estimators.knn._indexed import add_counts, bound_radii, merge_neighbours
from tetoolkit.estimators.knn._radii import new_workspace

_BLOCK_SIZE = 2048
_MOST_BLOCKS_PER_PIECE = 32


@dataclass(frozen=True)
class _Blocks:
    """Points renumbered block by block."""

    values: np.ndarray  # (variable, point), with the clock last if there is a Theiler window
    row_of: np.ndarray  # (point,)
    edges: np.ndarray  # (block + 1,)
    size: int  # of the largest block
    low: np.ndarray  # (variable, block): the bounds, along the variables that were cut
    high: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, n_cut: int, size: int) -> "_Blocks":
        """Cut along the first ``n_cut`` variables."""
        leaves = list(_leaves(values[:n_cut], np.arange(values.shape[1]), size))
        row_of = np.concatenate(leaves)
        edges = np.cumsum([0, *map(len, leaves)])
        values = values.take(row_of, axis=1)
        low, high = (f.reduceat(values[:n_cut], edges[:-1], 1) for f in (np.minimum, np.maximum))
        return cls(values, row_of, edges, size, low, high)

    def pieces(self) -> list[np.ndarray]:
        """Groups of neighbouring blocks that can be worked on side by side."""
        n_blocks = len(self.edges) - 1
        n_pieces = min(n_blocks, max(4, n_blocks // _MOST_BLOCKS_PER_PIECE))
        return np.array_split(np.arange(n_blocks), n_pieces)

    def overlaps(self, piece: np.ndarray, radius: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
        """Each block that boxes of ``piece`` may reach, with the blocks that they come from."""
        points = slice(self.edges[piece[0]], self.edges[piece[-1] + 1])
        starts, centres = self.edges[piece] - points.start, self.values[: len(self.low), points]
        low = np.minimum.reduceat(centres - radius[points], starts, axis=1)
        high = np.maximum.reduceat(centres + radius[points], starts, axis=1)
        is_near = (low[:, None] < self.high[..., None]) & (high[:, None] > self.low[..., None])
        meets = np.logical_and.reduce(is_near)
        for block in np.flatnonzero(meets.any(axis=1)).tolist():
            checkpoint()
            yield block, piece[meets[block]]


def _leaves(values: np.ndarray, rows: np.ndarray, size: int) -> Iterator[np.ndarray]:
    """Cut ``rows`` along the widest variable until they fit. Leaves are sorted along the first."""
    if len(rows) <= size:
        yield rows[np.argsort(values[0].take(rows))]
        return
    sample = np.sort(values[:, rows[:: len(rows) // 64]], axis=1)
    widest = np.argmax(sample[:, -7] - sample[:, 6])
    n_leaves = -(-len(rows) // size)
    middle = len(rows) * (n_leaves // 2) // n_leaves
    middle = max(middle, len(rows) - size * (n_leaves - n_leaves // 2))
    rows = rows[np.argpartition(values[widest].take(rows), middle)]
    yield from _leaves(values, rows[:middle], size)
    yield from _leaves(values, rows[middle:], size)


def count_in_blocks(
    x: np.ndarray, y: np.ndarray, given: np.ndarray, clock: np.ndarray, k: int, theiler: int
) -> np.ndarray:
    """Each row's neighbours in the spaces (given), (given, y) and (given, x), as (space, row)."""

    def cut(n_cut: int, *parts: np.ndarray) -> _Blocks:
        values = np.vstack([*parts, clock] if theiler else parts)
        return _Blocks.of(values, n_cut, max(_BLOCK_SIZE, 4 * k))

    n_variables = len(x) + len(y) + len(given)
    cuts = [(len(given), given, y, x)] if len(given) else [(len(y), y), (len(x), x)]
    joint, *marginal = spread(lambda how: cut(*how), [(n_variables, given, y, x), *cuts])
    radius = _radii(joint, k, theiler)
    if len(given):
        return _counts(marginal[0], radius, len(y), theiler)
    in_y, in_x = (_counts(blocks, radius, 0, theiler)[0] for blocks in marginal)
    return np.stack([np.full_like(in_y, len(radius)), in_y, in_x])


def _radii(blocks: _Blocks, k: int, theiler: int) -> np.ndarray:
    """Each row's distance to its k-th neighbour."""
    values, edges = blocks.values, blocks.edges
    radius = np.empty(values.shape[1])

    def search_piece(piece: np.ndarray) -> None:
        index, boxes, search = new_workspace(len(blocks.low), blocks.size, k, theiler)
        for start, end in zip(edges[piece].tolist(), edges[piece + 1].tolist(), strict=True):
            bound_radii(values, start, end, index, boxes, search)
            radius[start:end] = search.radius[: end - start]
        first, last = edges[piece[0]], edges[piece[-1] + 1]
        nearest = np.repeat(radius[first:last, None], search.needed, axis=1)
        for block, queries in blocks.overlaps(piece, radius):
            merge_neighbours(values, edges, block, queries, index, boxes, radius, nearest, first)

    spread(search_piece, blocks.pieces())
    by_row = np.empty_like(radius)
    by_row[blocks.row_of] = radius
    return by_row


def _counts(blocks: _Blocks, radius_by_row: np.ndarray, n_y: int, theiler: int) -> np.ndarray:
    """The three marginal counts, where the variables that were cut are the given ones."""
    values, edges, n_given = blocks.values, blocks.edges, len(blocks.low)
    radius = radius_by_row[blocks.row_of]
    counts = np.zeros((3, len(radius)), np.int32)

    def count_piece(piece: np.ndarray) -> None:
        index, boxes, _ = new_workspace(len(values) - (theiler > 0), blocks.size, 1, theiler)
        scratch = np.empty((3, blocks.size), np.int32)
        for block, queries in blocks.overlaps(piece, radius):
            add_counts(
                values, edges, block, queries, index, boxes, radius, n_given, n_y, scratch, counts
            )

    spread(count_piece, blocks.pieces())
    by_row = np.empty_like(counts)
    by_row[:, blocks.row_of] = counts
    return by_row
