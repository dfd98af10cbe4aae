"""An estimand's value beside its surrogates', alone or as one of a family of tests."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
import xarray as xr

from tetoolkit._runtime.context import spread
from tetoolkit._runtime.cores import all_cores
from tetoolkit._runtime.errors import lookup, probability, whole_number
from tetoolkit._runtime.limits import MAX_SURROGATES, check_memory
from tetoolkit.measures.estimand import Estimand
from tetoolkit.significance.corrections import maximum_statistic
from tetoolkit.significance.intervals import cmi_interval
from tetoolkit.significance.nulls import CONDITIONAL, NULLS, reordering_of, surrogate_batches
from tetoolkit.significance.surrogates import check_reachable

#: Positions among an estimand's complete rows.
Window = slice | np.ndarray
#: The results of a family of tests, by their names in a Dataset. The tests are the last axis.
Variables = dict[str, np.ndarray]


@dataclass(frozen=True)
class SurrogateTest:
    """How to test. With no surrogates there is no test, only values."""

    n_surrogates: int
    surrogates: str  # the null's name
    alpha: float

    @classmethod
    def of(
        cls, n_surrogates: int, name: str | None, alpha: float, *, low: int = 1
    ) -> "SurrogateTest":
        """The options, checked."""
        n_surrogates = whole_number("n_surrogates", n_surrogates, low, MAX_SURROGATES)
        alpha, name = probability("alpha", alpha), CONDITIONAL if name is None else name
        lookup("surrogates", name, dict.fromkeys(NULLS))
        if n_surrogates:
            check_reachable(alpha, n_surrogates)
        return cls(n_surrogates, name, alpha)

    def run(self, estimand: Estimand, settings: dict[str, Any]) -> xr.Dataset:
        """The Dataset of one test, with the interval of its value."""
        data, n_rows = estimand.data, estimand.check().n_rows
        (x, y, given), times = estimand.complete_parts, estimand.complete_times
        with all_cores():
            variables = self._variables(*self._estimates(estimand), np.array([n_rows]))
            value = float(variables["value"][0])
            nats = value / (estimand.scale or 1)
            ends = cmi_interval(data.estimator, x, y, given, times, nats, 1 - self.alpha)
        found = {name: values[..., 0] for name, values in variables.items()}
        found["low"], found["high"] = np.multiply(ends, estimand.scale)
        found["high"] += estimand.lost_to_ranks(value)
        return self.dataset(found, (), estimand, settings, n_rows)

    def in_windows(self, estimand: Estimand, windows: list[Window]) -> Variables:
        """The tests in each window, from the same surrogates."""
        n_rows = np.array([len(estimand.complete_times[rows]) for rows in windows])
        with all_cores():
            return self._variables(*self._estimates(estimand, windows), n_rows)

    def at_lags(self, estimands: list[Estimand], gap: int) -> Variables:
        """The tests of estimands that differ in a lag, from the same reorderings."""
        value, n_rows = np.full(len(estimands), np.nan), np.zeros(len(estimands), int)
        statistics = np.full((1 + self.n_surrogates, len(estimands)), np.nan)
        with all_cores():
            for i, estimand in enumerate(map(replace, estimands)):  # a copy, so its rows are freed
                if estimand.n_rows >= estimand.min_rows:
                    value[[i]], statistics[:, [i]] = self._estimates(estimand, gap=gap)
                    n_rows[i] = estimand.n_rows
        return self._variables(value, statistics, n_rows)

    def dataset(
        self, found: Variables, dims: tuple, estimand: Estimand, settings: dict, n_rows: int
    ) -> xr.Dataset:
        """The results along ``dims``, with the settings of the measure and of the test."""
        data, reordering = estimand.data, reordering_of(self.surrogates, estimand.complete)
        shapes = tuple((name, values.shape) for name, values in found.items())
        result = _blank(shapes, dims, data.units).copy(data=found)
        result.attrs = data.attrs(**settings, **vars(self), reordering=reordering, n_rows=n_rows)
        return result

    def _estimates(
        self, estimand: Estimand, windows: Sequence[Window] = (slice(None),), gap: int = 0
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each window's value, and its (1 + surrogate, window) statistics. Shifts exceed ``gap``.

        The data's statistic comes first. It differs from the value only where the plain estimator
        cannot resolve a clear dependence.
        """
        n_bytes = 32 * (1 + self.n_surrogates) * len(windows)
        check_memory(n_bytes, "This test", "Use fewer surrogates or a larger step.")
        data, (x, y, given) = estimand.data, estimand.complete_parts
        times = estimand.complete_times

        def statistics(members: np.ndarray) -> np.ndarray:
            def within(rows: Window) -> np.ndarray:
                parts = members[..., rows], y[None, :, rows], given[:, rows]
                return data.estimator.cmi(*parts, times[rows])

            return np.transpose(spread(within, windows))

        drawn = []
        if self.n_surrogates:
            batches = surrogate_batches(
                *(self.surrogates, self.n_surrogates, data.estimator, x, given),
                estimand.complete,
                numbers=estimand.numbers,
                seed=data.seed,
                gap=gap,
            )
            drawn = [statistics(np.concatenate([x[None], next(batches)]))]
            drawn += map(statistics, batches)

        def value(window: int) -> float:
            rows = windows[window]
            parts = x[:, rows], y[:, rows], given[:, rows]
            if drawn and data.estimator.is_plain(*parts):
                return drawn[0][0, window]
            return data.estimator.estimate(*parts, times[rows])

        values = np.array(spread(value, range(len(windows))))
        return values * estimand.scale + 0.0, np.vstack(drawn or [values]) * estimand.scale + 0.0

    def _variables(
        self, value: np.ndarray, statistics: np.ndarray, n_rows: np.ndarray
    ) -> Variables:
        """The results, corrected for their number by the maximum statistic."""
        if not len(null := statistics[1:]):
            return {"value": value}
        scale = np.sqrt(n_rows.max() / n_rows.clip(1))
        p_value, threshold = maximum_statistic(statistics, scale, self.alpha)
        return {
            "value": value,
            "corrected": value - null.mean(axis=0),
            "p_value": p_value,
            "threshold": threshold,
            "significant": p_value <= self.alpha + 1e-12,
            "null": null,
        }


@lru_cache(maxsize=8)  # a copy takes a quarter of the time of a new Dataset
def _blank(shapes: tuple[tuple[str, tuple], ...], dims: tuple, units: str) -> xr.Dataset:
    """A Dataset with variables of these names and shapes, whose values take no memory."""
    variables = {
        name: (
            ("surrogate", *dims) if name == "null" else dims,
            np.broadcast_to(0.0, shape),
            {} if name in ("p_value", "significant") else {"units": units},
        )
        for name, shape in shapes
    }
    return xr.Dataset(variables)
