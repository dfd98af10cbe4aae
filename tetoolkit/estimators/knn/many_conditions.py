"""Many candidates against one target and many given variables, as late in a wide search.

Bitsets cost more with each variable. But the more variables are given, the fewer points are near
in all of them, and those few are the same for every member: they are ranked once for the batch.
"""

import numpy as np

from tetoolkit._runtime.context import spread
from tetoolkit.estimators.knn._boxes import aligned
from tetoolkit.estimators.knn._sorted_scan import WIDTH, measure_distances, walk_points

_FEWEST_GIVEN = 5
_FEWEST_MEMBERS = 128
_MOST_ROWS_PER_MEMBER = 4  # ranking takes rows**2 steps, which the members share
_STEPS_PER_VARIABLE = 16  # a walk of this length costs about as much as the bitsets
_POINTS_AT_ONCE = 64


def may_pay(x: np.ndarray, y: np.ndarray, given: np.ndarray) -> bool:
    """Whether a batch has the shape that suits walks."""
    n_members, n_x, n_rows = x.shape
    return (
        (n_x, *y.shape[:2]) == (1, 1, 1)
        and len(given) >= _FEWEST_GIVEN
        and n_members >= max(_FEWEST_MEMBERS, n_rows / _MOST_ROWS_PER_MEMBER)
    )


def walk_batch(
    x: np.ndarray, y: np.ndarray, given: np.ndarray, k: int, psi: np.ndarray
) -> np.ndarray | None:
    """What `estimate_batch` computes, or None if a trial shows the walks to be too long.

    They are long where the given variables lie near a curve or a surface.
    """
    n_members, _, n_rows = x.shape
    padded = np.pad(x[:, 0], ((0, -n_members % WIDTH), (0, 0)), "edge")
    groups = aligned((len(padded) // WIDTH, n_rows, WIDTH), np.float64)
    groups[:] = padded.reshape(-1, WIDTH, n_rows).transpose(0, 2, 1)
    local = np.empty(padded.shape)

    def walk(points: np.ndarray) -> int:
        distances = np.empty((len(points), n_rows))
        measure_distances(given, points, distances)
        routes, nearest = distances.argsort(axis=1), aligned((k + 1, WIDTH), np.float64)
        return walk_points(groups, y[0, 0], points, distances, routes, psi, nearest, local)

    trial = np.linspace(0, n_rows - 1, 16, dtype=np.intp)
    if walk(trial) > len(trial) * len(groups) * _STEPS_PER_VARIABLE * len(given):
        return None
    spread(walk, np.array_split(np.arange(n_rows), -(-n_rows // _POINTS_AT_ONCE)))
    return local[:n_members]
