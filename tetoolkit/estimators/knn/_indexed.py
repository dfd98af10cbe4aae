"""Kernels that use an index: of all the rows of a batch, or of one block of a long series."""

import numpy as np

from tetoolkit._runtime.compilation import inner, kernel
from tetoolkit.estimators.knn._boxes import (
    Boxes,
    Index,
    count_marginals,
    index_variable,
    list_words,
    place_boxes,
    sort_variable,
)
from tetoolkit.estimators.knn._lanes import lowest_bit
from tetoolkit.estimators.knn._radii import RadiusSearch, find_radii, record_variable


@kernel
def estimate_batch(
    x: np.ndarray,
    y: np.ndarray,
    given: np.ndarray,
    clock: np.ndarray,
    psi: np.ndarray,
    index: Index,
    boxes: Boxes,
    search: RadiusSearch,
    counts: np.ndarray,
    row_of: np.ndarray,
    local: np.ndarray,
) -> None:
    """Fill ``local`` with psi(n_given) - psi(n_given_y) - psi(n_given_x) for each member and row.

    ``y`` and ``given`` hold one member or all. Variables that the members share are indexed once.
    """
    n, n_given, n_variables = len(clock), given.shape[1], boxes.n_variables
    first_x = n_given + y.shape[1]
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
        count_marginals(index, boxes, n, n_given, y.shape[1], counts)
        for point in range(n):
            apart = psi[np.uint32(counts[1, point])] + psi[np.uint32(counts[2, point])]
            shared = psi[np.uint32(counts[0, point])] if n_given else 0.0
            local[member, row_of[point]] = shared - apart


@inner
def _index_block(index: Index, values: np.ndarray, start: int, n: int) -> None:
    for variable in range(len(values)):
        source, copy = values[variable, start:], index.values[variable]
        for point in range(n):
            copy[point] = source[point]
        index_variable(index, variable, n)


@kernel
def bound_radii(
    values: np.ndarray, start: int, end: int, index: Index, boxes: Boxes, search: RadiusSearch
) -> None:
    """Fill ``search.radius`` with the k-th distance within the block, which bounds the true one."""
    n = end - start
    _index_block(index, values, start, n)
    for variable in range(boxes.n_variables):
        record_variable(index, search, variable, n)
    for point in range(n):
        search.log_error[point] = 0
    find_radii(index, boxes, search, n, np.int64(0))


@inner
def _place_queries(
    index: Index,
    boxes: Boxes,
    n: int,
    n_bounded: int,
    values: np.ndarray,
    radius: np.ndarray,
    start: int,
    end: int,
) -> int:
    """Place the boxes of those points from ``start`` to ``end`` that reach the indexed block."""
    distance, reach = boxes.centres, radius[start:end]
    for point in range(end - start):
        distance[point] = 0.0
    for variable in range(n_bounded):
        along = values[variable, start:end]
        low, high = index.ordered[variable, 0], index.ordered[variable, n - 1]
        for point in range(end - start):
            outside = low - along[point] if along[point] < low else along[point] - high
            distance[point] = outside if outside > distance[point] else distance[point]
    n_boxes = 0
    for point in range(end - start):
        box = np.uint64(n_boxes)
        boxes.point[box], boxes.radius[box] = start + point, reach[point]
        n_boxes += distance[point] < reach[point]
    place_boxes(index, boxes, n_boxes, values)
    return n_boxes


@kernel
def merge_neighbours(
    values: np.ndarray,
    edges: np.ndarray,
    block: int,
    queries: np.ndarray,
    index: Index,
    boxes: Boxes,
    radius: np.ndarray,
    nearest: np.ndarray,
    first: int,
) -> None:
    """Merge the points of ``block`` into the sorted ``nearest`` distances of the querying blocks.

    Row 0 of ``nearest`` is the point ``first``. ``radius`` follows its last column.
    """
    n, n_variables, last = edges[block + 1] - edges[block], boxes.n_variables, nearest.shape[1] - 1
    _index_block(index, values, edges[block], n)
    for query in queries:
        start, end = edges[query], edges[query + 1]
        for box in range(_place_queries(index, boxes, n, n_variables, values, radius, start, end)):
            point = boxes.point[box]
            best = nearest[point - first]
            for entry in range(list_words(index, boxes, box, np.int64(0), np.int64(0))[0]):
                bits = boxes.words[entry]
                while bits:
                    other = np.uint64(boxes.labels[entry] + lowest_bit(bits))
                    bits &= bits - 1
                    distance = 0.0
                    for variable in range(n_variables):
                        along = abs(values[variable, point] - index.values[variable, other])
                        distance = along if along > distance else distance
                    if distance < best[last]:
                        for slot in range(last + 1):
                            held = best[slot]
                            best[slot] = min(held, distance)
                            distance = max(held, distance)
            radius[point] = max(best[last], 1.0)


@kernel
def add_counts(
    values: np.ndarray,
    edges: np.ndarray,
    block: int,
    queries: np.ndarray,
    index: Index,
    boxes: Boxes,
    radius: np.ndarray,
    n_given: int,
    n_y: int,
    scratch: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Add the points of ``block`` to the three marginal counts of the querying blocks."""
    n = edges[block + 1] - edges[block]
    _index_block(index, values, edges[block], n)
    for query in queries:
        start, end = edges[query], edges[query + 1]
        n_boxes = _place_queries(index, boxes, n, n_given, values, radius, start, end)
        count_marginals(index, boxes, n_boxes, n_given, n_y, scratch)
        for space in range(3):
            for box in range(n_boxes):
                counts[space, boxes.point[box]] += scratch[space, box]
