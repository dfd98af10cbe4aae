"""The recording as the regressions see it: robustly scaled, with artefacts fenced in."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tetoolkit.estimators.base import standardise
from tetoolkit.estimators.embedding import LagRows, has_missing, lagged

Rows = slice | np.ndarray

# A value this many 2%-to-98% ranges from the median (12 SD of a Gaussian) is an artefact.
_FENCE = 3.0
# A channel with at most this many different values is made of symbols.
_MAX_SYMBOLS = 64
_LUMP = 0.05
_LONG_WINDOWS = (10, 40)


@dataclass(frozen=True)
class Table:
    """Every term of a recording, shared by all targets."""

    series: np.ndarray  # (channel, trial, time): clipped at the fences, then standardised
    rows: LagRows
    #: Where a term may not be conditioned on, as (term, row): gaps and artefacts. None if nowhere.
    unusable: np.ndarray | None
    has_gaps: bool
    #: By channel: whether it is made of symbols; whether it is, or takes one value very often.
    is_symbolic: np.ndarray
    is_lumpy: np.ndarray

    @classmethod
    def of(cls, series: np.ndarray, max_lag: int, where: np.ndarray | None) -> "Table":
        """The table of a ``(channel, trial, time)`` array."""
        values = np.asarray(series, dtype=np.float64)
        ordered = np.sort(values.reshape(len(values), -1))  # NaN sorts last and compares false
        counts = (ordered == ordered).sum(axis=1)
        places = np.rint(np.outer((0.02, 0.5, 0.98), np.maximum(counts - 1, 0))).astype(np.intp)
        low, median, high = ordered[np.arange(len(values)), places][..., None, None]
        reach = np.where(high > low, _FENCE * (high - low), np.inf)
        is_usable = np.abs(values - median) <= reach
        unusable = None
        if not is_usable.all() or where is not None:
            values = np.clip(values, median - reach, median + reach)
            unusable = LagRows.of(~is_usable, max_lag, where).values != 0
        clean = standardise(values)

        n_steps = (ordered[:, 1:] > ordered[:, :-1]).sum(axis=1)
        is_symbolic = n_steps < np.clip(counts // 4, 1, _MAX_SYMBOLS)
        run = int(_LUMP * counts.max()) + 2
        is_lumpy = is_symbolic | (ordered[:, run:] == ordered[:, :-run]).any(axis=1)
        rows = LagRows.of(clean, max_lag, where)
        return cls(clean, rows, unusable, has_missing(clean), is_symbolic, is_lumpy)

    def usable_rows(self, target: int, terms: tuple[int, ...]) -> Rows:
        """The rows in which the target is present and all ``terms`` can be conditioned on."""
        if self.unusable is None:
            return slice(None)
        is_absent = np.isnan(self.rows.values[self.rows.term(target, 0)])
        return np.flatnonzero(~(self.unusable[list(terms)].any(axis=0) | is_absent))

    def count_rows(self, target: int, terms: tuple[int, ...]) -> int:
        """How many `usable_rows` there are."""
        return len(self.rows.times[self.usable_rows(target, terms)])

    def values(self, terms: np.ndarray | list[int], rows: Rows) -> np.ndarray:
        """The terms at ``rows``, which become the last axis."""
        return _pick(self.rows.values, terms, rows)

    def distant_past(self, channel: int, count: int, rows: Rows) -> np.ndarray:
        """Two long sums and ``count`` single lags from beyond the largest lag, as (feature, row).

        Values that are missing, or before the start of a trial, count as the mean.
        """
        sums = self._long_sums[:, channel, self.rows.kept][:, rows]
        if not count:
            return sums
        padded = np.pad(np.nan_to_num(self.series[None, channel]), ((0, 0), (0, 0), (count, 0)))
        start = self.rows.max_lag + count
        lags = lagged(padded, 0, range(start - count + 1, start + 1), start)
        return np.vstack([sums, lags[:, self.rows.kept][:, rows]])

    def phases(self, terms: np.ndarray | list[int], rows: Rows) -> np.ndarray:
        """The terms mapped into -1 to 1, where the curves of `features` live; 0 in a gap."""
        return _pick(self._phases, terms, rows)

    @cached_property
    def _long_sums(self) -> np.ndarray:
        early = self.series[..., : max(self.series.shape[2] - self.rows.max_lag, 0)]
        early = np.nan_to_num(early) if self.has_gaps else early
        total = np.cumsum(early, axis=2) - early
        sums = np.array([total] * len(_LONG_WINDOWS))
        for window, each in zip(_LONG_WINDOWS, sums, strict=True):
            each[..., window:] -= total[..., :-window]
        return sums.reshape(len(sums), len(early), -1)

    @cached_property
    def _phases(self) -> np.ndarray:
        phases = np.empty_like(self.series)
        for phase, values, is_symbolic in zip(phases, self.series, self.is_symbolic, strict=True):
            present = values[values == values]
            if is_symbolic:  # on these points the curves are orthogonal, and K - 1 fit anything
                alphabet = np.unique(present)
                rank = np.searchsorted(alphabet, values)
                phase[:] = -np.cos(np.pi * (rank + 0.5) / max(len(alphabet), 1))
            else:
                median = np.median(present)
                scale = 2.5 * np.abs(present - median).mean()
                phase[:] = (values - median) / np.hypot(values - median, scale)
        phases[np.isnan(self.series)] = 0.0
        return np.nan_to_num(LagRows.of(phases, self.rows.max_lag, self.rows.where).values)


def _pick(by_term: np.ndarray, terms: np.ndarray | list[int], rows: Rows) -> np.ndarray:
    picked = by_term.take(terms, axis=0)
    return picked[..., rows] if isinstance(rows, slice) else picked.take(rows, axis=-1)
