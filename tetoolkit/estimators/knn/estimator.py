"""The nearest-neighbour estimator of Kraskov et al. 2004 and Frenzel and Pompe 2007."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from tetoolkit._runtime.compilation import is_compiled
from tetoolkit._runtime.errors import lookup, whole_number
from tetoolkit.estimators.base import Estimator, normal_scores, standardise
from tetoolkit.estimators.knn import shared_target, strong_dependence
from tetoolkit.estimators.knn._direct import fill_directly
from tetoolkit.estimators.knn._indexed import estimate_batch
from tetoolkit.estimators.knn._radii import new_workspace
from tetoolkit.estimators.knn.long_series import count_in_blocks

# The kernels see standardised values as whole multiples of 1 / _GRID, about 1e-12.
_GRID = 2.0**40
# In one index a box touches a slice of all the rows, which is thicker with more variables. Blocks
# are quicker past these numbers of rows.
_MOST_ROWS_IN_ONE_INDEX = 10_000
_LONGER_BY_VARIABLES = {2: 6, 3: 3}
_FEWEST_MEMBERS_PER_PIECE = 25  # later members gain from the index and the radii of earlier ones

_direct_pairs_left = 200_000_000


@dataclass(frozen=True)
class Knn(Estimator):
    """CMI from distances to the k-th nearest neighbour: it assumes no form of dependence.

    Distances use the maximum norm. Estimates scatter around the
    true value, so independent data gives small negative values as often as positive ones.

    Parameters
    ----------
    k : int
        Neighbours per point. More gives less variance and more bias.
    theiler : int
        Points at most this many samples apart never count as neighbours.
    margins : {"normal", "raw"}
        "normal" replaces each channel by the normal scores of its ranks, so that no increasing
        distortion changes a value, and follows a very strong linear dependence beyond the
        resolution of k neighbours. "raw" only standardises, as JIDT and Zhang 2018 do.

    References
    ----------
    Kraskov, Stögbauer and Grassberger, Physical Review E 69, 066138 (2004).
    Frenzel and Pompe, Physical Review Letters 99, 204101 (2007).

    Examples
    --------
    >>> import numpy as np, tetoolkit as te
    >>> x = np.random.default_rng(0).normal(size=1000)
    >>> te.cmi(x, x**2, estimator=te.Knn(k=4)) > 1
    True
    """

    k: int = 10
    theiler: int = 0
    margins: str = "normal"

    name: ClassVar[str] = "knn"
    shuffles_target: ClassVar[bool] = True
    symmetric: ClassVar[bool] = True

    def __post_init__(self) -> None:
        whole_number("k", self.k, 1, 1000)
        whole_number("theiler", self.theiler, 0, 100_000)
        lookup("margins", self.margins, dict.fromkeys(("normal", "raw")))

    def prepare(self, series: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        scaled = standardise(series)
        if self.margins == "normal":
            scaled = standardise(normal_scores(scaled, _SAME_VALUE))
        for channel in scaled.reshape(len(scaled), -1):
            _break_ties(channel, rng)
        return scaled

    def min_rows(self, n_variables: int) -> int:
        return self.k + 2 * self.theiler + 2

    def _may_walk(self, x: np.ndarray, y: np.ndarray, given: np.ndarray) -> bool:
        return not self.theiler and shared_target.may_pay(x, y, given)

    def _members_per_piece(self, x: np.ndarray, y: np.ndarray, given: np.ndarray) -> int:
        if self._may_walk(x, y, given):
            n_pieces = max(1, round(len(x) / shared_target.MEMBERS_AT_ONCE))
            return -(-len(x) // n_pieces)
        fewest = _FEWEST_MEMBERS_PER_PIECE if _fits_one_index(x, y, given) else 1
        return max(fewest, super()._members_per_piece(x, y, given))

    def _cmi(
        self, x: np.ndarray, y: np.ndarray, given: np.ndarray, times: np.ndarray | None
    ) -> np.ndarray:
        return self._local_values(x, y, given[None], times).mean(axis=1)

    def _local_cmi(
        self, x: np.ndarray, y: np.ndarray, given: np.ndarray, times: np.ndarray | None
    ) -> np.ndarray:
        def plain(x: np.ndarray, y: np.ndarray, given: np.ndarray) -> np.ndarray:
            return self._local_values(x[None], y[None], given[None], times)[0]

        if self.margins == "raw":
            return plain(x, y, given)
        return strong_dependence.local_cmi(x, y, given, plain, self.k)

    def estimate(
        self, x: np.ndarray, y: np.ndarray, given: np.ndarray, times: np.ndarray | None = None
    ) -> float:
        local = self.local_cmi(x, y, given, times)
        known = local[~np.isnan(local)]
        return float(known.mean()) if len(known) else np.nan

    def is_plain(self, x: np.ndarray, y: np.ndarray, given: np.ndarray) -> bool:
        return self.margins == "raw" or strong_dependence.is_absent(x, y, given)

    def estimate_subsets(
        self, x: np.ndarray, y: np.ndarray, given: np.ndarray, times: np.ndarray, rows: np.ndarray
    ) -> np.ndarray:
        parts = (x, y, given) if self.margins == "raw" else strong_dependence.for_batch(x, y, given)
        if parts is None or self.theiler or rows.shape[1] < self.min_rows(0):
            return super().estimate_subsets(x, y, given, times, rows)
        x, y, given = (part.take(rows, axis=1).swapaxes(0, 1) for part in parts)
        return self._local_values(x, y, given, None).mean(axis=1)

    def _local_values(
        self, x: np.ndarray, y: np.ndarray, given: np.ndarray, times: np.ndarray | None
    ) -> np.ndarray:
        """psi(k) + psi(n_given) - psi(n_given_y) - psi(n_given_x), as (member, row).

        All parts are (member, variable, row). The members may share ``given``, and then ``y``.
        """
        n_members, n_given, n_rows = len(x), *given.shape[1:]
        x, y, given = (np.rint(part * _GRID, dtype=np.float64, order="C") for part in (x, y, given))
        clock = np.array(np.arange(n_rows) if times is None else times, dtype=np.float64)
        # psi(n) + a constant that cancels. A point counts itself, unless the window hides it.
        psi = np.concatenate([[0.0, 0.0], np.cumsum(1 / np.arange(1, n_rows + 1))])
        psi_of_count = psi[1:] if self.theiler else psi
        is_direct = not (self.theiler or is_compiled(estimate_batch)) and _may_skip_compiling(x)
        local = np.full((n_members, n_rows), np.inf)
        if is_direct or (
            self._may_walk(x, y, given[0])
            and shared_target.walk_batch(x, y, given[0], self.k, psi, local)
        ):
            fill_directly(x, y, given, self.k, psi, local)  # all of it, unless there were walks
        elif _fits_one_index(x, y, given[0]):
            work = new_workspace(x.shape[1] + y.shape[1] + n_given, n_rows, self.k, self.theiler)
            estimate_batch(x, y, given, clock, psi_of_count, work, local)
        else:
            for member in range(n_members):
                target, conditions = y[member % len(y)], given[member % len(given)]
                counts = count_in_blocks(x[member], target, conditions, clock, self.k, self.theiler)
                alone, with_y, with_x = psi_of_count[counts]
                local[member] = alone - (with_y + with_x)
        local += psi[self.k] + (0.0 if n_given else psi[n_rows])
        return local


def _may_skip_compiling(x: np.ndarray) -> bool:
    """Whether to measure a batch directly, which gives the same bits and is quick to compile.

    The other kernels take seconds to compile, so they wait until a process has had about one
    second of direct work.
    """
    global _direct_pairs_left
    _direct_pairs_left -= len(x) * x.shape[2] ** 2
    return _direct_pairs_left >= 0


def _fits_one_index(x: np.ndarray, y: np.ndarray, given: np.ndarray) -> bool:
    factor = _LONGER_BY_VARIABLES.get(x.shape[1] + y.shape[1] + len(given), 1)
    return x.shape[2] <= factor * _MOST_ROWS_IN_ONE_INDEX


# Standardised values closer than this are one value, told apart only by rounding.
_SAME_VALUE = 1e-11
_NARROWEST_SPREAD = 1e-9


def _break_ties(channel: np.ndarray, rng: np.random.Generator) -> None:
    """Spread each repeated value at random over half the gap to its nearest other value.

    The spread values of two levels stay apart, so no information is lost. Values that occur
    once barely move, and a channel without ties is left alone.
    """
    steps = np.diff(np.sort(channel))  # NaN sorts last and compares false
    is_tie = steps < _SAME_VALUE
    if not is_tie.any():
        return
    n_present = int((~np.isnan(channel)).sum())
    is_tie, steps = is_tie[: n_present - 1], steps[: n_present - 1]
    level = np.concatenate([[0], np.cumsum(~is_tie)])
    gaps = np.concatenate([[2.0], steps[~is_tie], [2.0]])
    width = np.maximum(np.minimum(gaps[:-1], gaps[1:]) / 2, _NARROWEST_SPREAD)
    width[np.bincount(level) == 1] = _NARROWEST_SPREAD
    spread = np.zeros(len(channel))
    spread[np.argsort(channel)[:n_present]] = width[level]
    channel += spread * rng.uniform(-0.5, 0.5, len(channel))
