"""An estimand's value beside its surrogates', alone or as one of a family of tests."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from tetoolkit._runtime.context import spread
from tetoolkit._runtime.cores import all_cores
from tetoolkit._runtime.errors import InputError, lookup, probability, whole_number
from tetoolkit._runtime.limits import MAX_SURROGATES, check_memory
from tetoolkit.estimators.embedding import row_times
from tetoolkit.measures import conditional
from tetoolkit.measures.estimand import Estimand
from tetoolkit.significance import surrogates

#: Positions among an estimand's complete rows.
Window = slice | np.ndarray

_VALUES_PER_BATCH = 1 << 21
_N_PROBES = 19


@dataclass(frozen=True)
class Test:
    """How to test. With no surrogates there is no test, only values."""

    n_surrogates: int
    surrogates: str | None  # None for those that keep the relation to the conditions
    alpha: float

    @classmethod
    def of(cls, n_surrogates: int, kind: str | None, alpha: float, *, low: int = 1) -> "Test":
        """The options, checked."""
        n_surrogates = whole_number("n_surrogates", n_surrogates, low, MAX_SURROGATES)
        alpha = probability("alpha", alpha)
        if kind is not None:
            lookup("surrogates", kind, surrogates.SURROGATES)
        if n_surrogates:
            surrogates.check_reachable(alpha, n_surrogates)
        return cls(n_surrogates, kind, alpha)

    def attrs(self, estimand: Estimand) -> dict[str, Any]:
        """What a result records."""
        return {**vars(self), "surrogates": kind_for(estimand.complete, self.surrogates)}


def kind_for(complete: np.ndarray, kind: str | None) -> str:
    """The reordering to use on ``(trial, time)`` rows."""
    if kind == "trials" and len(complete) < 2:
        raise InputError(
            "surrogates='trials' needs a recording with several trials. Use 'shift', or leave "
            "the option out."
        )
    return kind or surrogates.default_kind(complete)


def _batch_sizes(count: int, values_each: int) -> list[int]:
    """``count`` surrogates in batches that are small in memory."""
    size = max(1, _VALUES_PER_BATCH // values_each)
    return [min(size, count - done) for done in range(0, count, size)]


def estimates(
    estimand: Estimand, test: Test, windows: Sequence[Window] = (slice(None),), gap: int = 0
) -> np.ndarray:
    """The observed value and then each surrogate's, as ``(1 + surrogate, window)``.

    Shifts exceed ``gap`` rows. Questions of one study on the same rows get the same reorderings.
    """
    study, complete, n_rows = estimand.study, estimand.complete, estimand.n_rows
    n_bytes = 32 * (1 + test.n_surrogates) * len(windows)
    check_memory(n_bytes, "This test", "Use fewer surrogates or a larger step.")
    x, y, given = estimand.complete_parts
    times = estimand.where_complete(row_times(study.prepared, estimand.start))
    kind = kind_for(complete, test.surrogates)

    def orders(count: int, purpose: bytes) -> Iterator[np.ndarray]:
        rng = np.random.default_rng([study.seed, *purpose])
        for size in _batch_sizes(count, complete.size * len(x)):
            if gap and kind == "shift":
                yield surrogates.far_shift(size, n_rows, min(gap, n_rows // 4), rng)
            else:
                yield surrogates.reorder(kind, size, complete, rng)

    def evaluate(members: np.ndarray) -> np.ndarray:
        def within(rows: Window) -> np.ndarray:
            parts = members[..., rows], y[None, :, rows], given[:, rows]
            return study.estimator.cmi(*parts, times[rows])

        return np.transpose(spread(within, windows))

    with all_cores():
        values = [evaluate(x[None])]
        if test.n_surrogates:
            make = conditional.plain(x)
            if test.surrogates is None:
                probes = partial(orders, _N_PROBES, b"probe")
                make = conditional.default_maker(estimand, probes, shifts=kind == "shift") or make
            values += map(evaluate, map(make, orders(test.n_surrogates, b"surrogates")))
    return np.concatenate(values) * estimand.scale + 0.0


def scan(
    estimands: list[Estimand], test: Test, gap: int, rows: slice = slice(None)
) -> tuple[np.ndarray, np.ndarray]:
    """The `estimates` of estimands that differ in a lag, side by side, and the rows of each."""
    values = np.full((1 + test.n_surrogates, len(estimands)), np.nan)
    n_rows = np.zeros(len(estimands), int)
    for i, estimand in enumerate(map(replace, estimands)):  # a copy, so that its rows are freed
        n_rows[i] = estimand.n_rows
        if n_rows[i] >= estimand.min_rows:
            values[:, i] = estimates(estimand, test, [rows], gap)[:, 0]
    return values, n_rows


def judged(
    values: np.ndarray, n_rows: np.ndarray, test: Test, dim: str, attrs: dict[str, Any]
) -> xr.Dataset:
    """The Dataset of `estimates` along ``dim``, corrected for their number by the maximum."""
    value, null, units = values[0], values[1:], {"units": attrs["units"]}
    variables: dict[str, Any] = {"value": (dim, value, units)}
    if len(null):
        # Centre and scale treat the data and the surrogates alike, so the test stays exact.
        centre, scale = np.median(values, axis=0), np.sqrt(n_rows.max() / n_rows.clip(1))
        excess = (values - centre) / scale
        largest = np.fmax.reduce(excess[1:], axis=1)
        p_value = np.where(np.isnan(value), np.nan, surrogates.p_value(excess[0], largest))
        critical = np.sort(largest)[-int(test.alpha * len(values) + 1e-9)]
        variables |= {
            "corrected": (dim, value - null.mean(axis=0), units),
            "p_value": (dim, p_value),
            "threshold": (dim, centre + scale * critical, units),
            "significant": (dim, p_value <= test.alpha + 1e-12),
            "null": (("surrogate", dim), null, units),
        }
    return xr.Dataset(variables, attrs=attrs)


def tested(estimand: Estimand, test: Test, **settings: Any) -> xr.Dataset:
    """The Dataset of one test."""
    n_rows = estimand.check().n_rows
    attrs = estimand.study.attrs(**settings, **test.attrs(estimand), n_rows=n_rows)
    return judged(estimates(estimand, test), np.array([n_rows]), test, "one", attrs).isel(one=0)
