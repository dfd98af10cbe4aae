"""Local kNN values from the distances to all points: quick to compile, and enough for few rows."""

import numpy as np

from tetoolkit._runtime.compilation import kernel

#: No local value is this large. One that is still open holds this plus a bound on its radius.
OPEN = 1000.0


@kernel
def fill_directly(
    x: np.ndarray, y: np.ndarray, given: np.ndarray, k: int, psi: np.ndarray, local: np.ndarray
) -> None:
    """Fill the `OPEN` values of ``local`` as `estimate_batch` does, without a Theiler window."""
    n, distances, nearest = x.shape[2], np.empty((4, x.shape[2])), np.empty(k + 1)
    in_given, with_y, with_x, joint = distances[0], distances[1], distances[2], distances[3]
    for member, row in np.ndindex(local.shape):
        if local[member, row] < OPEN:
            continue
        for space in range(3):
            members_of_part = given if space == 0 else y if space == 1 else x
            part = members_of_part[member % len(members_of_part)]
            distance = distances[space]
            for other in range(n):
                distance[other] = in_given[other] if space else 0.0
            for variable in range(len(part)):
                centre = part[variable, row]
                for other in range(n):
                    along = abs(part[variable, other] - centre)
                    distance[other] = along if along > distance[other] else distance[other]
        for other in range(n):
            joint[other] = with_y[other] if with_y[other] > with_x[other] else with_x[other]
        for slot in range(k + 1):
            nearest[slot] = local[member, row]
        for other in range(n):
            carried = joint[other]
            if carried < nearest[k]:
                for slot in range(k + 1):
                    held = nearest[slot]
                    nearest[slot] = held if held < carried else carried
                    carried = held if held > carried else carried
        radius = nearest[k] if nearest[k] > 1.0 else 1.0
        n_given = n_with_y = n_with_x = 0
        for other in range(n):
            n_given += in_given[other] < radius
            n_with_y += with_y[other] < radius
            n_with_x += with_x[other] < radius
        apart = psi[n_with_y] + psi[n_with_x]
        local[member, row] = (psi[n_given] if given.shape[1] else 0.0) - apart
