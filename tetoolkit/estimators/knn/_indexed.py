"""Kernels that use an index: of all the rows of a batch, or of one block of a long series."""

from typing import NamedTuple

import numpy as np

from tetoolkit._runtime.compilation import inner, kernel
from tetoolkit.estimators.knn._boxes import (
    Index,
    count_marginals,
    index_variable,
    list_words,
    place_boxes,
    sort_variable,
)
from tetoolkit.estimators.knn._lanes import lowest_bit
from tetoolkit.estimators.knn._radii import Workspace, find_radii, record_variable


@kernel
def estimate_batch(
    x: np.ndarray,
    y: np.ndarray,
    given: np.ndarray,
    clock: np.ndarray,
    psi: np.ndarray,
    work: Workspace,
    local: np.ndarray,
) -> None:
    """Fill ``local`` with psi(n_given) - psi(n_given_y) - psi(n_given_x) for each member and row.

    ``y`` and ``given`` hold one member or all. Variables that the members share are indexed once.
    """
    index, boxes, search = work
    n, n_given, n_variables = len(clock), given.shape[1], boxes.n_variables
    first_x, row_of, counts = n_given + y.shape[1], np.empty(n, np.uint16), boxes.counts
    for member in range(len(x)):
        target, conditions = y[member % len(y)], given[member % len(given)]
        first, end = (n_given if len(y) > 1 else first_x), n_variables
        if member == 0 or first == 0 or len(given) > 1:
            # Number the points along variable 0.
            leading = conditions[0] if n_given else target[0]
            for row in range(n):
                index.values[0, row] = leading[row]
            sort_variable(index, np.int64(0), n)
            for point in range(n):
                row_of[point] = index.order[0, point]
            first, end = 0, len(index.values)
        for variable in range(first, end):
            if variable < n_given:
                values = conditions[variable]
            elif variable < first_x:
                values = target[variable - n_given]
            else:
                values = x[member, variable - first_x] if variable < n_variables else clock
            renumbered = index.values[variable]
            for point in range(n):
                renumbered[point] = values[row_of[point]]
            index_variable(index, variable, n)
            if variable < n_variables:
                record_variable(index, search, variable, n)
        find_radii(index, boxes, search, n, member)
        for point in range(n):
            boxes.point[point], boxes.radius[point] = point, search.radius[point]
        place_boxes(index, boxes, n, index.values)
        count_marginals(index, boxes, n, n_given, y.shape[1])
        for point in range(n):
            apart = psi[np.uint32(counts[1, point])] + psi[np.uint32(counts[2, point])]
            shared = psi[np.uint32(counts[0, point])] if n_given else 0.0
            local[member, row_of[point]] = shared - apart


class Blocks(NamedTuple):
    """The points of a long series, renumbered block by block."""

    values: np.ndarray  # (variable, point), with the clock last if there is a Theiler window
    radius: np.ndarray  # (point,)
    row_of: np.ndarray  # (point,)
    edges: np.ndarray  # (block + 1,)
    low: np.ndarray  # (variable, block): the bounds, along the variables that were cut
    high: np.ndarray


@inner
def _index_block(index: Index, blocks: Blocks, block: int) -> int:
    """Index a block, and return its size."""
    start, n = blocks.edges[block], blocks.edges[block + 1] - blocks.edges[block]
    for variable in range(len(blocks.values)):
        source, copy = blocks.values[variable, start:], index.values[variable]
        for point in range(n):
            copy[point] = source[point]
        index_variable(index, variable, n)
    return n


@kernel
def bound_radii(blocks: Blocks, block: int, work: Workspace) -> None:
    """Search within one block. The radii that this finds bound the true ones."""
    index, boxes, search = work
    n = _index_block(index, blocks, block)
    for variable in range(boxes.n_variables):
        record_variable(index, search, variable, n)
    find_radii(index, boxes, search, n, np.int64(0))
    for point in range(n):
        search.log_error[point] = 0


@inner
def _place_queries(blocks: Blocks, block: int, query: int, work: Workspace) -> int:
    """Place the boxes of those points of ``query`` that reach ``block``, and return how many."""
    (index, boxes, _), start, end = work, blocks.edges[query], blocks.edges[query + 1]
    distance, reach = boxes.centres, blocks.radius[start:end]
    for point in range(end - start):
        distance[point] = 0.0
    for variable in range(len(blocks.low)):
        along = blocks.values[variable, start:end]
        low, high = blocks.low[variable, block], blocks.high[variable, block]
        for point in range(end - start):
            outside = low - along[point] if along[point] < low else along[point] - high
            distance[point] = outside if outside > distance[point] else distance[point]
    n_boxes = 0
    for point in range(end - start):
        box = np.uint64(n_boxes)
        boxes.point[box], boxes.radius[box] = start + point, reach[point]
        n_boxes += distance[point] < reach[point]
    place_boxes(index, boxes, n_boxes, blocks.values)
    return n_boxes


@kernel
def merge_neighbours(
    blocks: Blocks, block: int, queries: np.ndarray, work: Workspace, nearest: np.ndarray, top: int
) -> None:
    """Merge the points of ``block`` into the sorted ``nearest`` distances of the querying blocks.

    Row 0 of ``nearest`` is the point ``top``. The radii follow its last column.
    """
    (index, boxes, _), values, last = work, blocks.values, nearest.shape[1] - 1
    _index_block(index, blocks, block)
    for query in queries:
        for box in range(_place_queries(blocks, block, query, work)):
            point = boxes.point[box]
            best = nearest[point - top]
            for entry in range(list_words(index, boxes, box, np.int64(0), np.int64(0))[0]):
                bits = boxes.words[entry]
                while bits:
                    other = np.uint64(boxes.labels[entry] + lowest_bit(bits))
                    bits &= bits - 1
                    distance = 0.0
                    for variable in range(boxes.n_variables):
                        along = abs(values[variable, point] - index.values[variable, other])
                        distance = along if along > distance else distance
                    if distance < best[last]:
                        for slot in range(last + 1):
                            held = best[slot]
                            best[slot], distance = min(held, distance), max(held, distance)
            blocks.radius[point] = max(best[last], 1.0)


@kernel
def add_counts(
    blocks: Blocks, block: int, queries: np.ndarray, work: Workspace, n_y: int, counts: np.ndarray
) -> None:
    """Add the points of ``block`` to the three marginal counts of the querying blocks."""
    index, boxes, _ = work
    _index_block(index, blocks, block)
    for query in queries:
        n_boxes = _place_queries(blocks, block, query, work)
        count_marginals(index, boxes, n_boxes, len(blocks.low), n_y)
        for space in range(3):
            for box in range(n_boxes):
                counts[space, boxes.point[box]] += boxes.counts[space, box]
