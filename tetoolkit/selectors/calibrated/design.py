"""Step 1: the recording as the regressions see it, and the products of its terms."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tetoolkit.estimators.base import standardise
from tetoolkit.regression.columns import Columns
from tetoolkit.regression.lags import LagRows, by_lag, term_products
from tetoolkit.selectors.calibrated import scales

N_BINS = 12
_VALUES_PER_SCREEN = 1 << 24


@dataclass(frozen=True, eq=False)
class Sample:
    """The rows that a model uses, and the products of all terms over them."""

    mask: np.ndarray  # (row,)
    n_rows: int
    gram: np.ndarray  # (term, term)


class Design:
    """Every term of a recording, shared by all targets. Terms are numbered as in `LagRows`.

    The trials are joined end to end, so that a term is a view of one channel. Rows that would
    cross a trial's edge are masked. One more channel, of ones, gives the constant.
    """

    def __init__(
        self,
        series: np.ndarray,
        rows: LagRows,
        rescale: bool,
        margins: Callable[[np.ndarray], np.ndarray] = standardise,
    ) -> None:
        """``rescale`` allows logarithms and angles, and ``margins`` is the last step of scaling."""
        n_channels, n_trials, n_times = series.shape
        self.max_lag = max_lag = rows.max_lag
        self.channel, self.lag, self.constant = rows.channel, rows.lag, len(rows.lag)
        is_row = np.ones((n_trials, n_times), bool) if rows.where is None else rows.where.copy()
        is_row[:, :max_lag] = False
        is_row = is_row.ravel()
        points: slice | np.ndarray = slice(None)
        if rows.where is not None:  # keep only the chosen points and their past
            is_needed = by_lag(np.pad(is_row, (0, max_lag)), max_lag).any(axis=0)
            points = np.flatnonzero(is_needed)
        self._is_row = is_row[points][max_lag:]
        trial, time = np.divmod(np.arange(is_row.size)[points][max_lag:], n_times)
        #: Where each row is among those of ``rows``. It means nothing for masked rows.
        self.places = np.searchsorted(rows.times, (trial << 32) + time)

        self._values = np.ones((n_channels + 1, len(self._is_row) + max_lag), np.float32)
        self._unusable: dict[int, np.ndarray] = {}
        self.angles: dict[int, np.ndarray] = {}  # by channel, in radians
        self.scales: dict[int, str] = {}  # by channel, if it is not that of the data
        self._as_given: dict[int, np.ndarray] = {}  # the channels that could have a logarithm
        self.n_levels = np.empty(n_channels, dtype=np.intp)
        self.is_repetitive = np.empty(n_channels, dtype=bool)
        for channel, values in enumerate(series):
            scaled = scales.scale(values, rescale)
            self.n_levels[channel], self.is_repetitive[channel] = scaled.n_levels, scaled.repeats
            self._values[channel] = margins(scaled.values[None]).ravel()[points]
            if scaled.unusable is not None:
                self._unusable[channel] = scaled.unusable.ravel()[points]
                np.nan_to_num(self._values[channel], copy=False)
            if scaled.name:
                self.scales[channel] = scaled.name
            if rescale and scaled.n_levels > scales.MAX_SYMBOLS and scaled.angle is None:
                given = values if scaled.name else scaled.values
                self._as_given[channel] = given.ravel()[points]
            if scaled.angle is not None:
                self.angles[channel] = np.nan_to_num(scaled.angle.ravel()[points])
        self._lagged = by_lag(self._values, max_lag)
        self.terms = Columns.of(self._lagged)
        self._all = Sample(
            self._is_row, int(self._is_row.sum()), term_products(self._lagged, self._is_row)
        )

    def values(self, term: int) -> np.ndarray:
        """One term in every row, with the mean in a gap. It is a view."""
        return self.terms.rows[term]

    def stack(self, terms: Iterable[int]) -> np.ndarray:
        """Some terms, as (term, row)."""
        return np.array([self.values(term) for term in terms], float)

    def other_scale(self, channel: int) -> tuple[np.ndarray, float] | None:
        """Of a channel of one sign, its logarithm; or its values, if its terms are logarithms.

        They are standardised, as (lag, row). The number is the mean logarithm of their slope
        against the terms, by which a likelihood changes from one scale to the other.
        """
        values = self._as_given.get(channel)
        if values is None or not np.fmin.reduce(values) * np.fmax.reduce(values) > 0:
            return None
        logs = np.log(np.abs(values))
        slope = np.log(np.nanstd(values) / np.nanstd(logs)) - np.nanmean(logs)
        other, slope = (values, -slope) if channel in self.scales else (logs, slope)
        return by_lag(np.nan_to_num(standardise(other[None])[0]), self.max_lag), slope

    def at(self, rows: np.ndarray) -> np.ndarray:
        """All terms in some rows, as (term, row)."""
        return self._lagged[..., rows].reshape(-1, len(rows))

    def mask(self, terms: Iterable[int]) -> np.ndarray:
        """The rows in which none of ``terms`` is missing or an artefact."""
        mask = self._is_row
        for term in terms if self._unusable else ():
            channel, lag = divmod(term, self.max_lag + 1)
            if channel in self._unusable:
                mask = mask & ~self._unusable[channel][self.max_lag - lag :][: len(mask)]
        return mask

    def sample(self, mask: np.ndarray) -> Sample:
        """The sample of the rows in a `mask`."""
        n_rows = int(np.count_nonzero(mask))
        if n_rows == self._all.n_rows:
            return self._all
        if 2 * n_rows < self._all.n_rows:
            return Sample(mask, n_rows, term_products(self._lagged, mask))
        return Sample(
            mask, n_rows, self._all.gram - term_products(self._lagged, self._is_row & ~mask)
        )

    @cached_property
    def bounded(self) -> np.ndarray:
        """The terms mapped into -1 to 1, where the curves live, as (channel, lag, row)."""
        bounded = np.empty_like(self._values[:-1])
        for channel, values in enumerate(self._values[:-1]):
            bounded[channel] = scales.bounded(values, self.n_levels[channel])
        return by_lag(bounded, self.max_lag)

    @cached_property
    def factors(self) -> np.ndarray:
        """The `bounded` terms, standardised, on as many rows as a screen of products can afford."""
        n_rows = _VALUES_PER_SCREEN // self.constant
        factors = self.bounded[..., :n_rows].copy().reshape(self.constant, -1)
        factors -= factors.mean(axis=1, keepdims=True)
        factors /= np.sqrt(np.vecdot(factors, factors))[:, None] + 1e-20
        return factors

    @cached_property
    def bins(self) -> tuple[np.ndarray, np.ndarray]:
        """All channels in equally filled bins, end to end, and where each term starts in them."""
        bins = np.empty(self._values[:-1].shape, dtype=np.uint8)
        for channel, values in enumerate(self._values[:-1]):
            values = self.angles.get(channel, values)
            ordered = np.sort(scales.thinned(values))
            edges = ordered[np.arange(1, N_BINS) * len(ordered) // N_BINS]
            bins[channel] = np.searchsorted(edges, values)
        return bins.ravel(), self.channel * self._values.shape[-1] + self.max_lag - self.lag
