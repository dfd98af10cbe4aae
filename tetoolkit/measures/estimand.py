"""Every measure is one conditional mutual information, I(x; y | given), of lagged channels."""

import math
from collections.abc import Hashable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from tetoolkit._runtime.cores import all_cores
from tetoolkit._runtime.errors import lookup
from tetoolkit._runtime.limits import check_memory
from tetoolkit._runtime.provenance import provenance, resolve_seed
from tetoolkit.controls.adjustment import Adjustment
from tetoolkit.controls.choice import NONE, Choice, Controls
from tetoolkit.data import Recording, require_rows, screen_channels, warn_undersampled
from tetoolkit.data.masks import as_where
from tetoolkit.estimators import Estimator, Knn, as_estimator
from tetoolkit.estimators.knn.strong_dependence import linear_cmi
from tetoolkit.regression.lags import complete_rows, has_missing, lagged, row_times

Lags = int | Sequence[int]
#: Variables, each a channel's position and a lag.
Terms = list[tuple[int, int]]

PER_NAT = {"nats": 1.0, "bits": 1 / math.log(2)}
_SAMPLES_FOR_ALPHABET = 1024


def terms(channels: Iterable[int], lags: Sequence[int]) -> Terms:
    """Each of ``channels`` at each of ``lags``."""
    return [(channel, lag) for channel in channels for lag in lags]


def over_time(recording: Recording, values: np.ndarray, *leading: Hashable) -> xr.DataArray:
    """``(*leading, trial, time)`` values on the coordinates that the input had."""
    clock, n_times = recording.clock, values.shape[-1]
    is_counted = clock is None and recording.sampling_rate is None
    time = pd.RangeIndex(n_times) if is_counted else recording.time_coordinate
    if recording.trials is None:
        result = xr.DataArray(values[..., 0, :], {"time": time}, (*leading, "time"))
    else:
        coords = {"time": time, "trial": recording.trials}
        result = xr.DataArray(values, coords, (*leading, "trial", "time"))
    return result.isel(time=clock.places) if clock and len(clock.places) < n_times else result


@dataclass(frozen=True, eq=False)
class PreparedRecording:
    """A recording, prepared once for one estimator."""

    recording: Recording
    estimator: Estimator
    series: np.ndarray  # (channel, trial, time), as handed to the estimator
    prepared: np.ndarray
    flat: list[int]
    units: str
    seed: int
    where: np.ndarray | None = None  # (trial, time): the times of y that count
    controls: Controls = NONE
    adjustment: Adjustment | None = None  # what the controls took out of ``series``

    @classmethod
    def of(
        cls,
        recording: Recording,
        estimator: str | Estimator,
        units: str,
        seed: int | None,
        where: Any = None,
        controls: Choice = False,
    ) -> "PreparedRecording":
        """Check the options and the channels, and prepare them."""
        estimator, seed = as_estimator(estimator), resolve_seed(seed)
        lookup("units", units, PER_NAT)
        chosen = Controls.of(controls)
        series, where = recording.series_for(estimator), as_where(recording, where)
        flat = screen_channels(recording).flat
        adjustment = recording.adjusted(chosen) if chosen and estimator.name != "discrete" else None
        series = adjustment.cleaned if adjustment else series
        prepared = estimator.prepare(series, np.random.default_rng([seed, *b"prepare"]))
        settings = units, seed, where, chosen, adjustment
        return cls(recording, estimator, series, prepared, flat, *settings)

    def estimand(self, x: Terms, y: Terms, given: Terms, start: int = 0) -> "Estimand":
        """I(x; y | given), on the rows from the largest lag on, or from a later ``start``."""
        start = max(start, *(lag for _, lag in (*x, *y, *given)))
        return Estimand(self, x, y, [term for term in given if term[0] not in self.flat], start)

    def attrs(self, **settings: Any) -> dict[str, Any]:
        """What a result records."""
        shared = {"units": self.units, "estimator": self.estimator, "seed": self.seed}
        shared["controlled_for"] = str(self.adjustment) if self.adjustment else None
        if "controls" in settings:
            settings["controls"] = self.controls.recorded
        shared["masked"] = None if self.where is None else True
        return provenance(**settings, **shared, **self.recording.provenance())

    @cached_property
    def alphabets(self) -> list[int]:
        """How many symbols each channel uses."""
        series = self.prepared.reshape(len(self.prepared), -1)
        some = series[:, :: max(1, series.shape[1] // _SAMPLES_FOR_ALPHABET)]
        counts = (np.bincount(each[each >= 0].astype(np.intp)) for each in some)
        return [max(1, int(np.count_nonzero(each))) for each in counts]


@dataclass(frozen=True, eq=False)
class Estimand:
    """One conditional mutual information, in the units of its recording."""

    data: PreparedRecording
    x: Terms
    y: Terms
    given: Terms
    start: int

    def rows_of(self, series: np.ndarray, variables: Terms) -> np.ndarray:
        """``variables`` as ``(variable, row)``, incomplete rows included."""
        rows = [lagged(series, channel, [lag], self.start) for channel, lag in variables]
        if len(rows) == 1:
            return rows[0]
        return np.concatenate([lagged(series, 0, [], self.start), *rows])

    @cached_property
    def parts(self) -> tuple[np.ndarray, ...]:
        """The prepared rows of x, y and given."""
        prepared, groups = self.data.prepared, (self.x, self.y, self.given)
        n_bytes = 3 * prepared[0].nbytes * sum(map(len, groups))
        check_memory(n_bytes, "This estimate", "Use fewer lags or a shorter stretch.")
        x, y, given = (self.rows_of(prepared, group) for group in groups)
        if self.data.where is not None:
            y = np.where(self.data.where[:, self.start :].ravel(), y, np.nan)
        return x, y, given

    @cached_property
    def complete(self) -> np.ndarray:
        """Which rows have every variable, as ``(trial, time)``."""
        return complete_rows(*self.parts).reshape(self.data.prepared.shape[1], -1)

    def where_complete(self, rows: np.ndarray) -> np.ndarray:
        """``rows``, the last axis, without the incomplete ones."""
        return rows if self.complete.all() else rows.compress(self.complete.ravel(), axis=-1)

    @cached_property
    def complete_parts(self) -> tuple[np.ndarray, ...]:
        """The complete rows of `parts`."""
        return tuple(map(self.where_complete, self.parts))

    @cached_property
    def complete_times(self) -> np.ndarray:
        """The place in time of each complete row."""
        return self.where_complete(row_times(self.data.prepared, self.start))

    def numbers(self) -> tuple[np.ndarray, np.ndarray]:
        """The complete rows of x and given, as they were before the estimator prepared them."""
        x, given = (self.rows_of(self.data.series, group) for group in (self.x, self.given))
        return self.where_complete(x), self.where_complete(given)

    @property
    def n_rows(self) -> int:
        """The number of complete rows."""
        has_gaps = any(map(has_missing, self.parts))
        return int(np.count_nonzero(self.complete)) if has_gaps else self.parts[0].shape[-1]

    @property
    def min_rows(self) -> int:
        """The fewest rows that the estimator can work with."""
        return self.data.estimator.min_rows(len(self.x) + len(self.y) + len(self.given))

    @property
    def scale(self) -> float:
        """The factor from the estimator's nats to the result. It is 0 if a side is flat."""
        sides, flat = (self.x, self.y), self.data.flat
        is_flat = any(all(channel in flat for channel, _ in side) for side in sides)
        return 0.0 if is_flat else PER_NAT[self.data.units]

    def check(self, n_rows: int | None = None, what: str = "This estimate") -> "Estimand":
        """Refuse too few rows, and warn where they cannot fill the states of symbols."""
        n_rows = self.n_rows if n_rows is None else n_rows
        require_rows(n_rows, self.min_rows, what)
        if self.data.estimator.symbolic:
            sizes = [self.data.alphabets[c] for c, _ in (*self.x, *self.y, *self.given)]
            warn_undersampled(n_rows, math.prod(sizes))
        return self

    def value(self) -> float:
        """The estimate."""
        x, y, given = self.parts
        with self._cores():
            nats = self.data.estimator.estimate(x, y, given, self.times)
        return float(nats) * self.scale + 0.0

    def lost_to_ranks(self, value: float) -> float:
        """How far the estimate without normal scores exceeds ``value``, if the target is slow.

        The true value is the same on both scales, but ranks bend a slow signal's linear dynamics.
        """
        knn, rng = self.data.estimator, np.random.default_rng(self.data.seed)
        if not (isinstance(knn, Knn) and knn.margins == "normal"):
            return 0.0
        if not linear_cmi(*self.complete_parts)[1]:
            return 0.0
        unranked = replace(knn, margins="raw").prepare(self.data.series, rng)
        return max(replace(self, data=replace(self.data, prepared=unranked)).value() - value, 0.0)

    def local_values(self) -> np.ndarray:
        """The local values as ``(trial, time)``, NaN where there is no complete row."""
        x, y, given = self.parts
        with self._cores():
            nats = self.data.estimator.local_cmi(x, y, given, self.times)
        local = np.empty(self.data.prepared.shape[1:])
        local[:, : self.start] = np.nan
        np.multiply(nats.reshape(len(local), -1), self.scale, local[:, self.start :])
        return local

    def _cores(self) -> AbstractContextManager:
        """All cores, except for a count of symbols, which is too quick to gain from threads."""
        return nullcontext() if self.data.estimator.symbolic else all_cores()

    @property
    def times(self) -> np.ndarray | None:
        """Each row's place in time; None where the rows are consecutive."""
        series = self.data.prepared
        return row_times(series, self.start) if series.shape[1] > 1 else None
