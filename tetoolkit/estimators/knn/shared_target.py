"""Many candidates or surrogates against one target and the same given variables.

The neighbours of a point in those variables are the same for every member of such a batch, so
they are listed once and the members walk through them together.
"""

import math

import numpy as np

from tetoolkit._runtime.context import spread
from tetoolkit.estimators.knn._boxes import CHUNK
from tetoolkit.estimators.knn._direct import OPEN
from tetoolkit.estimators.knn._lanes import WIDTH, aligned
from tetoolkit.estimators.knn._walks import FAR, SPAN, new_walks, walk_points

MEMBERS_AT_ONCE = 128
_FEWEST_MEMBERS = 24
# With one given variable, many points are near in it, and walks gain only on short, large batches.
_ONE_GIVEN_MOST_ROWS, _ONE_GIVEN_FEWEST_MEMBERS = 512, 48
_TRIAL_POINTS = 24
_STEP_TIME = 1.0 if WIDTH == 8 else 1.45  # relative to a step of eight lanes
_STEPS_PER_PIECE = 1 << 24


def may_pay(x: np.ndarray, y: np.ndarray, given: np.ndarray) -> bool:
    """Whether a batch has the shape that suits walks."""
    n_members, n_x, n_rows = x.shape
    one_will_do = n_rows <= _ONE_GIVEN_MOST_ROWS and n_members >= _ONE_GIVEN_FEWEST_MEMBERS
    fewest_given = 1 if one_will_do else 2
    return n_x == len(y) == 1 and len(given) >= fewest_given and n_members >= _FEWEST_MEMBERS


def _steps_of_bitsets(n_rows: int, n_variables: int, k: int) -> float:
    """About how many steps of a walk take as long as one point of one member does by bitsets."""
    n_chunks = n_rows * (k / n_rows) ** (1 / n_variables) / CHUNK
    return 30 + n_variables * (10 + 8 * n_chunks)


def walk_batch(
    x: np.ndarray, y: np.ndarray, given: np.ndarray, k: int, psi: np.ndarray, local: np.ndarray
) -> bool:
    """Fill ``local`` as `walk_points` does, unless a trial shows that bitsets would be quicker.

    That happens where the shared variables lie near a curve, or where many distances are equal.
    """
    n_members, _, n_rows = x.shape
    row_of = np.argsort(given[0])
    groups, shared, unit = _rounded(x[:, 0], np.vstack([given, y[0]]), row_of)
    by_point = np.empty((n_rows, len(groups), WIDTH))

    def walk(points: np.ndarray) -> int:
        walks = new_walks(len(groups), n_rows, k, unit)
        return walk_points(groups, shared, len(given), points, psi, walks, by_point)

    is_trial = np.arange(n_rows) % (stride := -(-n_rows // _TRIAL_POINTS)) == stride // 2
    steps = walk(np.flatnonzero(is_trial)) / is_trial.sum()
    direct_steps = np.mean(by_point[is_trial] >= OPEN) * n_rows * len(shared) / 4
    per_member = _STEP_TIME * steps / n_members + direct_steps
    if per_member > _steps_of_bitsets(n_rows, len(shared) + 1, k):
        return False
    n_pieces = 1 + int(steps * n_rows / _STEPS_PER_PIECE)
    spread(walk, np.array_split(np.flatnonzero(~is_trial), n_pieces))
    local[:] = by_point.reshape(n_rows, -1)[np.argsort(row_of), :n_members].T
    return True


def _rounded(
    x: np.ndarray, shared: np.ndarray, row_of: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    """``x`` and ``shared`` on the grid and in the layout of `walk_points`, and the grid's step."""
    lowest = min(x.min(), shared.min())
    # A power of two, so that scaling adds no rounding of its own.
    scale = SPAN / 2.0 ** math.ceil(math.log2(max(x.max(), shared.max()) - lowest + 1))
    x, shared = (((part - lowest) * scale).astype(np.int32).take(row_of, 1) for part in (x, shared))
    x = x[np.arange(-(-len(x) // WIDTH) * WIDTH).clip(max=len(x) - 1)]
    groups = aligned((len(x) // WIDTH, len(row_of), WIDTH), np.int32)
    groups[:] = x.reshape(-1, WIDTH, len(row_of)).transpose(0, 2, 1)
    return groups, np.hstack([shared, np.full((len(shared), WIDTH), -FAR, np.int32)]), 1 / scale
