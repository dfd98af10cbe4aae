"""The kNN estimate of a batch whose rows fit into one index."""

import numpy as np

from tetoolkit._runtime.compilation import kernel
from tetoolkit.estimators.knn._boxes import (
    Boxes,
    Index,
    count_marginals,
    index_variable,
    place_boxes,
    sort_variable,
)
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
