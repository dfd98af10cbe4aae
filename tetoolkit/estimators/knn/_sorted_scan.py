"""Kernels that walk from a point through the others, nearest in the given variables first.

No point is nearer in the joint space than it is in the given variables, so a walk ends once
that distance reaches the k-th nearest found. `WIDTH` members of a batch share each walk.
"""

import numpy as np

from tetoolkit._runtime.compilation import inlined, kernel
from tetoolkit.estimators.knn._lanes import (
    LANES,
    gap,
    is_below,
    lane,
    larger,
    load,
    opaque,
    smaller,
    splat,
    store,
)

WIDTH = 4 * LANES


@kernel
def measure_distances(given: np.ndarray, points: np.ndarray, distances: np.ndarray) -> None:
    """Fill ``distances`` from each of ``points`` to every point."""
    for start in range(len(points)):
        row = distances[start]
        for other in range(len(row)):
            row[other] = 0.0
        for variable in range(len(given)):
            values = given[variable]
            centre = values[points[start]]
            for other in range(len(row)):
                along = abs(values[other] - centre)
                row[other] = along if along > row[other] else row[other]


@inlined
def _find_radii(
    x: np.ndarray,
    y: np.ndarray,
    point: int,
    distance: np.ndarray,
    route: np.ndarray,
    nearest: np.ndarray,
) -> int:
    """Fill ``nearest`` with each member's smallest distances, and return the steps taken."""
    last = len(nearest) - 1
    for place in range(0, nearest.size, LANES):
        store(nearest, place, splat(np.inf))
    reach, n_steps, depth = np.inf, 0, 0
    while n_steps < len(route) and distance[route[n_steps]] < reach:
        other = route[n_steps]
        n_steps += 1
        shared = max(distance[other], abs(y[other] - y[point]))
        if shared >= reach:
            continue
        radii, depth = splat(1.0), min(depth + 1, last + 1)
        for first in range(0, WIDTH, LANES):
            along = gap(load(x, other * WIDTH + first), load(x, point * WIDTH + first))
            offered, place = larger(along, splat(shared)), first
            while place < depth * WIDTH:
                held = load(nearest, place)
                store(nearest, place, smaller(held, offered))
                offered, place = larger(held, offered), opaque(place + WIDTH)
            radii = larger(radii, load(nearest, last * WIDTH + first))
        reach = max(max(lane(radii, 0), lane(radii, 1)), max(lane(radii, 2), lane(radii, 3)))
    return n_steps


@kernel
def walk_points(
    x: np.ndarray,
    y: np.ndarray,
    points: np.ndarray,
    distances: np.ndarray,
    routes: np.ndarray,
    psi: np.ndarray,
    nearest: np.ndarray,
    local: np.ndarray,
) -> int:
    """Fill ``local`` at ``points`` as `estimate_batch` does, and return the steps of all walks.

    ``x`` is (group, point, member of the group). ``nearest`` has k + 1 rows, for the point itself
    is among its neighbours.
    """
    total = 0
    for group in range(len(x)):
        members = x[group]
        for start in range(len(points)):
            point, distance, route = points[start], distances[start], routes[start]
            n_steps = _find_radii(members, y, point, distance, route, nearest)
            total += n_steps
            for first in range(0, WIDTH, LANES):
                radius = larger(load(nearest, nearest.size - WIDTH + first), splat(1.0))
                centre = load(members, point * WIDTH + first)
                n_given = n_with_y = n_with_x = splat(0)
                for step in range(n_steps):
                    other = route[step]
                    in_given = splat(distance[np.uint64(other)])
                    in_y = splat(abs(y[np.uint64(other)] - y[point]))
                    in_x = gap(load(members, other * WIDTH + first), centre)
                    n_given = n_given + is_below(in_given, radius)
                    n_with_y = n_with_y + is_below(larger(in_given, in_y), radius)
                    n_with_x = n_with_x + is_below(larger(in_given, in_x), radius)
                for at in range(LANES):
                    apart = psi[lane(n_with_y, at)] + psi[lane(n_with_x, at)]
                    local[group * WIDTH + first + at, point] = psi[lane(n_given, at)] - apart
    return total
