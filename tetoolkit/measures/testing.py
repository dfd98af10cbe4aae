"""An estimand's value beside its surrogates', alone or as one of a family of tests."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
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


@dataclass(frozen=True)
class Estimates:
    """The estimates of a family of tests, such as those of several lags or windows."""

    value: np.ndarray  # (test,), to report
    #: (1 + surrogate, test): the data's statistic, then each surrogate's. The first row differs
    #: from ``value`` only where the plain estimator cannot resolve a clear dependence.
    statistics: np.ndarray
    n_rows: np.ndarray  # (test,)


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

    def attrs(self, estimand: Estimand) -> dict[str, Any]:
        """What a result records."""
        return {**vars(self), "reordering": reordering_of(self.surrogates, estimand.complete)}

    def in_windows(
        self, estimand: Estimand, windows: Sequence[Window] = (slice(None),), gap: int = 0
    ) -> Estimates:
        """The estimates in each window, from the same surrogates. Shifts exceed ``gap`` rows."""
        n_bytes = 32 * (1 + self.n_surrogates) * len(windows)
        check_memory(n_bytes, "This test", "Use fewer surrogates or a larger step.")
        data, (x, y, given) = estimand.data, estimand.complete_parts
        times = estimand.complete_times

        def value(rows: Window) -> float:
            return data.estimator.estimate(x[:, rows], y[:, rows], given[:, rows], times[rows])

        def statistics(members: np.ndarray) -> np.ndarray:
            def within(rows: Window) -> np.ndarray:
                parts = members[..., rows], y[None, :, rows], given[:, rows]
                return data.estimator.cmi(*parts, times[rows])

            return np.transpose(spread(within, windows))

        with all_cores():
            values = np.array(spread(value, windows))
            drawn = [values[None]]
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
        n_rows, scale = np.array([len(times[rows]) for rows in windows]), estimand.scale
        return Estimates(values * scale + 0.0, np.concatenate(drawn) * scale + 0.0, n_rows)

    def at_lags(self, estimands: list[Estimand], gap: int) -> Estimates:
        """The estimates of estimands that differ in a lag, from the same reorderings."""
        value, n_rows = np.full(len(estimands), np.nan), np.zeros(len(estimands), int)
        statistics = np.full((1 + self.n_surrogates, len(estimands)), np.nan)
        for i, estimand in enumerate(map(replace, estimands)):  # a copy, so its rows are freed
            if estimand.n_rows >= estimand.min_rows:
                one = self.in_windows(estimand, gap=gap)
                value[[i]], statistics[:, [i]], n_rows[[i]] = one.value, one.statistics, one.n_rows
        return Estimates(value, statistics, n_rows)

    def variables(self, estimates: Estimates) -> dict[str, np.ndarray]:
        """The results along the last axis, corrected for their number by the maximum statistic."""
        value, null = estimates.value, estimates.statistics[1:]
        if not len(null):
            return {"value": value}
        scale = np.sqrt(estimates.n_rows.max() / estimates.n_rows.clip(1))
        p_value, threshold = maximum_statistic(estimates.statistics, scale, self.alpha)
        return {
            "value": value,
            "corrected": value - null.mean(axis=0),
            "p_value": p_value,
            "threshold": threshold,
            "significant": p_value <= self.alpha + 1e-12,
            "null": null,
        }

    def dataset(self, estimates: Estimates, dim: str, attrs: dict[str, Any]) -> xr.Dataset:
        """The `variables` along ``dim``."""
        return _labelled(self.variables(estimates), (dim,), attrs)

    def run(self, estimand: Estimand, settings: dict[str, Any]) -> xr.Dataset:
        """The Dataset of one test, with the interval of its value."""
        data, n_rows = estimand.data, estimand.check().n_rows
        found = {k: v[..., 0] for k, v in self.variables(self.in_windows(estimand)).items()}
        nats, (x, y, given) = found["value"] / (estimand.scale or 1), estimand.complete_parts
        with all_cores():
            times = estimand.complete_times
            ends = cmi_interval(data.estimator, x, y, given, times, float(nats), 1 - self.alpha)
        found["low"], found["high"] = np.multiply(ends, estimand.scale)
        found["high"] += estimand.lost_to_ranks(float(found["value"]))
        return _labelled(found, (), data.attrs(**settings, **self.attrs(estimand), n_rows=n_rows))


def _labelled(arrays: dict[str, np.ndarray], dims: tuple, attrs: dict[str, Any]) -> xr.Dataset:
    variables = {
        name: (
            ("surrogate", *dims) if name == "null" else dims,
            np.asarray(values),
            {} if name in ("p_value", "significant") else {"units": attrs["units"]},
        )
        for name, values in arrays.items()
    }
    return xr.Dataset(variables, attrs=attrs)
