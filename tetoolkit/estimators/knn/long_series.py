"""Neighbour counts of a long series, in memory that is linear in its length.

The points are cut into compact blocks, like the leaves of a k-d tree. Each block is indexed in
turn and answers the boxes that reach into it.
"""

import math
from collections.abc import Iterator

import numpy as np

from tetoolkit._runtime.context import checkpoint, spread
from tetoolkit.estimators.knn._indexed import Blocks, add_counts, bound_radii, merge_neighbours
from tetoolkit.estimators.knn._radii import FAR_POINT, new_workspace

_BLOCK_SIZE = 2048


def count_in_blocks(
    x: np.ndarray, y: np.ndarray, given: np.ndarray, clock: np.ndarray, k: int, theiler: int
) -> np.ndarray:
    """The (space, row) neighbours in (given), or 0 if it is empty, (given, y) and (given, x)."""
    size = max(_BLOCK_SIZE, 4 * k)

    def cut(n_cut: int, *parts: np.ndarray) -> Blocks:
        """The points of ``parts``, in blocks along their first ``n_cut`` variables."""
        values = np.vstack([*parts, clock] if theiler else parts)
        leaves = list(_leaves(values[:n_cut], np.arange(len(clock)), size))
        row_of, edges = np.concatenate(leaves), np.cumsum([0, *map(len, leaves)])
        values = values.take(row_of, axis=1)
        low, high = (f.reduceat(values[:n_cut], edges[:-1], 1) for f in (np.minimum, np.maximum))
        return Blocks(values, np.empty(len(clock)), row_of, edges, low, high)

    n_variables = len(x) + len(y) + len(given)
    cuts = [(len(given), given, y, x)] if len(given) else [(len(y), y), (len(x), x)]
    joint, *marginal = spread(lambda how: cut(*how), [(n_variables, given, y, x), *cuts])
    radius = _radii(joint, size, k, theiler)
    if len(given):
        return _counts(marginal[0], size, radius, len(y), theiler)
    in_y, in_x = (_counts(blocks, size, radius, 0, theiler)[0] for blocks in marginal)
    return np.stack([np.zeros_like(in_y), in_y, in_x])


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


def _pieces(blocks: Blocks) -> list[np.ndarray]:
    """Groups of neighbouring blocks that can be worked on side by side.

    They are few, because each indexes anew every block that its boxes reach.
    """
    n_blocks = len(blocks.edges) - 1
    return np.array_split(np.arange(n_blocks), min(n_blocks, 2 * math.ceil(n_blocks**0.5 / 4)))


def _overlaps(blocks: Blocks, piece: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Each block that boxes of ``piece`` may reach, with the blocks that they come from."""
    points = slice(blocks.edges[piece[0]], blocks.edges[piece[-1] + 1])
    starts, centres = blocks.edges[piece] - points.start, blocks.values[: len(blocks.low), points]
    low = np.minimum.reduceat(centres - blocks.radius[points], starts, axis=1)
    high = np.maximum.reduceat(centres + blocks.radius[points], starts, axis=1)
    is_near = (low[:, None] < blocks.high[..., None]) & (high[:, None] > blocks.low[..., None])
    meets = np.logical_and.reduce(is_near)
    for block in np.flatnonzero(meets.any(axis=1)).tolist():
        checkpoint()
        yield block, piece[meets[block]]


def _radii(blocks: Blocks, size: int, k: int, theiler: int) -> np.ndarray:
    """Each row's distance to its k-th neighbour."""

    def search_piece(piece: np.ndarray) -> None:
        work = index, boxes, search = new_workspace(len(blocks.low), size, k, theiler)
        top, end = blocks.edges[piece[0]], blocks.edges[piece[-1] + 1]
        radius, nearest = blocks.radius[top:end], np.empty((end - top, search.needed))
        for block, start in zip(piece.tolist(), blocks.edges[piece] - top, strict=True):
            of_block = search._replace(radius=radius[start:], nearest=nearest[start:])
            bound_radii(blocks, block, (index, boxes, of_block))
        # Where many distances tie, the search gives only the radius, and own blocks are merged too.
        if has_ties := nearest.max() >= FAR_POINT:
            nearest[:] = radius[:, None]
        for block, queries in _overlaps(blocks, piece):
            if len(others := queries[has_ties | (queries != block)]):
                merge_neighbours(blocks, block, others, work, nearest, top)

    spread(search_piece, _pieces(blocks))
    by_row = np.empty_like(blocks.radius)
    by_row[blocks.row_of] = blocks.radius
    return by_row


def _counts(blocks: Blocks, size: int, radius: np.ndarray, n_y: int, theiler: int) -> np.ndarray:
    """The marginal counts within each row's ``radius``. The variables that were cut are given."""
    blocks.radius[:] = radius[blocks.row_of]
    counts = np.zeros((3, len(radius)), np.int32)

    def count_piece(piece: np.ndarray) -> None:
        work = new_workspace(len(blocks.values) - (theiler > 0), size, 1, theiler)
        for block, queries in _overlaps(blocks, piece):
            add_counts(blocks, block, queries, work, n_y, counts)

    spread(count_piece, _pieces(blocks))
    by_row = np.empty_like(counts)
    by_row[:, blocks.row_of] = counts
    return by_row
