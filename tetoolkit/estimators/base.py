"""The batch interface that every estimator offers to measures and selectors."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from tetoolkit._runtime.context import checkpoint, spread
from tetoolkit.regression.lags import complete_rows, has_missing

# A batch is cut into pieces of about this many points, so that it can be stopped and shared out.
_POINTS_PER_PIECE = 1 << 17


class Estimator(ABC):
    """Estimates conditional mutual information, in nats, from the rows of prepared series.

    A subclass is a frozen dataclass that defines `name`, `prepare`, `min_rows`, `_cmi` and
    `_local_cmi`. The last two see complete rows only.
    """

    name: ClassVar[str]
    #: Whether `prepare` gives symbols 0, 1, 2, ...
    symbolic: ClassVar[bool] = False
    #: Whether the stopping test of Zhang 2018 shuffles the target as well as the candidate.
    shuffles_target: ClassVar[bool] = False
    #: Whether a value is the same to the last bit in any batch, and with x and y swapped.
    symmetric: ClassVar[bool] = False

    def __str__(self) -> str:
        return self.name if self == type(self)() else repr(self)

    @abstractmethod
    def prepare(self, series: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Scale or symbolise each channel (the first axis), before lagging. NaN stays NaN."""

    @abstractmethod
    def min_rows(self, n_variables: int) -> int:
        """The fewest complete rows that give an estimate over ``n_variables`` in all."""

    @abstractmethod
    def _cmi(
        self, x: np.ndarray, y: np.ndarray, given: np.ndarray, times: np.ndarray | None
    ) -> np.ndarray: ...

    @abstractmethod
    def _local_cmi(
        self, x: np.ndarray, y: np.ndarray, given: np.ndarray, times: np.ndarray | None
    ) -> np.ndarray: ...

    def cmi(
        self, x: np.ndarray, y: np.ndarray, given: np.ndarray, times: np.ndarray | None = None
    ) -> np.ndarray:
        """I(x; y | given) for each member of a batch.

        Parameters
        ----------
        x : ndarray, shape (member, variable, row)
        y : ndarray, shape (member, variable, row), or (1, variable, row) if all members share it
        given : ndarray, shape (variable, row)
            May hold no variable.
        times : ndarray, shape (row,), optional
            Each row's place in time; by default the rows are consecutive.

        Returns
        -------
        ndarray, shape (member,)
            Each member uses the rows complete for its own variables, and is NaN with too few.
        """
        checkpoint()
        has_gaps = any(map(has_missing, (x, y, given)))
        size = self._members_per_piece(x, y, given)

        def estimate(members: slice | np.ndarray) -> np.ndarray:
            parts, clock = (x[members], y if len(y) == 1 else y[members], given), times
            if has_gaps:
                _, parts, clock = _drop_incomplete(parts, times)
            if given.shape[-1] == 0 or not self._has_enough_rows(*parts):
                return np.full(len(parts[0]), np.nan)
            return self._cmi(*parts, clock)

        pieces: list[slice | np.ndarray]
        if has_gaps:
            groups = _members_by_gaps(x, y)
            pieces = [group[i : i + size] for group in groups for i in range(0, len(group), size)]
        else:
            pieces = [slice(i, i + size) for i in range(0, len(x), size)]
        values = np.empty(len(x))
        for members, piece in zip(pieces, spread(estimate, pieces), strict=True):
            values[members] = piece
        return values

    def estimate(
        self, x: np.ndarray, y: np.ndarray, given: np.ndarray, times: np.ndarray | None = None
    ) -> float:
        """One value to report: the mean of `local_cmi`. Arrays are (variable, row)."""
        return float(self.cmi(x[None], y[None], given, times)[0])

    def is_plain(self, x: np.ndarray, y: np.ndarray, given: np.ndarray) -> bool:
        """Whether `estimate` of these complete rows is sure to equal their value in any batch."""
        return False

    def estimate_subsets(
        self, x: np.ndarray, y: np.ndarray, given: np.ndarray, times: np.ndarray, rows: np.ndarray
    ) -> np.ndarray:
        """Estimates on ``(subset, row)`` choices of complete rows, for a standard error."""
        return np.array([self.estimate(x[:, r], y[:, r], given[:, r], times[r]) for r in rows])

    def local_cmi(
        self, x: np.ndarray, y: np.ndarray, given: np.ndarray, times: np.ndarray | None = None
    ) -> np.ndarray:
        """The local values of one estimate, NaN at incomplete rows. Arrays are (variable, row)."""
        checkpoint()
        if not any(map(has_missing, (x, y, given))) and self._has_enough_rows(x, y, given):
            return self._local_cmi(x, y, given, times)
        kept, parts, clock = _drop_incomplete((x, y, given), times)
        local = np.full(x.shape[-1], np.nan)
        if self._has_enough_rows(*parts):
            local[kept] = self._local_cmi(*parts, clock)
        return local

    def _members_per_piece(self, x: np.ndarray, y: np.ndarray, given: np.ndarray) -> int:
        return max(1, _POINTS_PER_PIECE // max(1, x.shape[-1]))

    def _has_enough_rows(self, *parts: np.ndarray) -> bool:
        return parts[0].shape[-1] >= self.min_rows(sum(part.shape[-2] for part in parts))


_Parts = tuple[np.ndarray, np.ndarray, np.ndarray]


def _drop_incomplete(
    parts: _Parts, times: np.ndarray | None
) -> tuple[np.ndarray, _Parts, np.ndarray]:
    kept = np.flatnonzero(complete_rows(*parts))
    x, y, given = (part.take(kept, axis=-1) for part in parts)
    return kept, (x, y, given), kept if times is None else times[kept]


def _members_by_gaps(x: np.ndarray, y: np.ndarray) -> list[np.ndarray]:
    """The members of a batch, grouped so that each group lacks the same rows."""
    gaps = np.packbits(np.isnan(x).any(axis=1) | np.isnan(y).any(axis=1), axis=1)
    groups: dict[bytes, list[int]] = {}
    for member, pattern in enumerate(gaps):
        groups.setdefault(pattern.tobytes(), []).append(member)
    return [np.array(group) for group in groups.values()]


def standardise(series: np.ndarray) -> np.ndarray:
    """Each channel with mean 0 and variance 1 over its present values; a flat one becomes 0."""
    scaled = np.array(series, dtype=np.float64, order="C")
    for channel in map(np.ravel, scaled):
        present = ~np.isnan(channel) if has_missing(channel) else slice(None)
        values = channel[present]
        if values.size == 0 or values.min() == values.max():
            channel[present] = 0.0
            continue
        values -= values.sum() / values.size
        values /= np.abs(values).max()  # so that squares neither overflow nor vanish
        channel[present] = values / np.sqrt(np.square(values).sum() / values.size)
    return scaled


def normal_scores(series: np.ndarray, tolerance: float = 0.0) -> np.ndarray:
    """Each channel's values as the normal quantiles of their ranks. NaN stays NaN.

    Values within ``tolerance`` of each other are tied, and share their mean rank.
    """
    from scipy.special import ndtri  # slow to import

    scores = np.array(series, dtype=np.float64, order="C")
    for channel in map(np.ravel, scores):
        order = np.argsort(channel)[: np.count_nonzero(channel == channel)]  # NaN sorts last
        ordered = np.concatenate([[-np.inf], channel[order], [np.inf]])
        edges = (ordered[1:] - ordered[:-1] > tolerance).nonzero()[0]
        firsts, counts = edges[:-1], edges[1:] - edges[:-1]
        channel[order] = ndtri((firsts + counts / 2) / len(order)).repeat(counts)
    return scores
