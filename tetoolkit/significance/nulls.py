"""The null distribution of a conditional mutual information, from surrogates of x.

A null has a name: that of a plain reordering, or "conditional" for surrogates that also keep the
relation of x to the conditions. Arrays are ``(variable, row)``.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from tetoolkit.estimators.base import Estimator
from tetoolkit.regression.lags import complete_rows
from tetoolkit.significance import conditional, surrogates

CONDITIONAL = "conditional"
NULLS = (CONDITIONAL, *surrogates.SURROGATES)

_VALUES_PER_BATCH = 1 << 21
_N_PROBES = 19
_SURROGATES_PER_DRAW = 20


@dataclass(frozen=True)
class Null:
    """The CMI of surrogates."""

    values: np.ndarray

    def p_value(self, value: float | np.ndarray) -> np.ndarray:
        """The chance that a surrogate reaches ``value``."""
        return surrogates.p_value(value, self.values)

    def threshold(self, alpha: float) -> float:
        """The value that a share ``alpha`` of the surrogates exceed."""
        return float(np.quantile(self.values, 1 - alpha))

    def standardised(self, value: float | np.ndarray) -> np.ndarray:
        """How many of the null's standard deviations ``value`` lies above its mean."""
        excess = np.nan_to_num(value - self.values.mean())
        return excess / max(self.values.std(), 1e-9)


def reordering_of(name: str, complete: np.ndarray) -> str:
    """The plain reordering that a null uses on the ``(trial, time)`` mask of complete rows."""
    return surrogates.kind_for(complete, None if name == CONDITIONAL else name)


def surrogate_batches(
    name: str,
    count: int,
    estimator: Estimator,
    x: np.ndarray,
    given: np.ndarray,
    complete: np.ndarray,
    *,
    numbers: Callable[[], tuple[np.ndarray, np.ndarray]],
    seed: int,
    gap: int = 0,
) -> Iterator[np.ndarray]:
    """``count`` surrogates of the complete rows ``x``, in batches that are small in memory.

    ``numbers`` gives x and the conditions as they were before binning. Shifts exceed ``gap`` rows.
    The same seed and rows give the same reorderings, so that tests can be corrected together.
    """
    kind, n_rows = reordering_of(name, complete), x.shape[-1]
    most = max(1, _VALUES_PER_BATCH // (complete.size * len(x)))

    def orders(count: int, purpose: bytes) -> Iterator[np.ndarray]:
        rng = np.random.default_rng([seed, *purpose])
        for size in (min(most, count - done) for done in range(0, count, most)):
            if gap and kind == "shift":
                yield surrogates.far_shift(size, n_rows, min(gap, n_rows // 4), rng)
            else:
                yield surrogates.reorder(kind, size, complete, rng)

    make = conditional.plain(x)
    if name == CONDITIONAL:
        probes: conditional.Probes = partial(orders, _N_PROBES, b"probe")
        if most >= _N_PROBES:  # they are small enough to keep
            probes = cache(lambda: list(orders(_N_PROBES, b"probe")))
        make = conditional.maker(estimator, x, given, numbers, probes, kind == "shift") or make
    return map(make, orders(count, b"surrogates"))


def sequential_null(
    kind: str,
    count: int,
    estimator: Estimator,
    x: np.ndarray,
    y: np.ndarray,
    given: np.ndarray,
    times: np.ndarray,
    *,
    n_trials: int,
    value: float,
    alpha: float,
    rng: np.random.Generator,
) -> Null:
    """A plain null, drawn only until ``value`` can no longer pass (Besag and Clifford 1991)."""
    if kind != "trials":  # whole trials move with their gaps; otherwise only complete rows move
        kept = complete_rows(x, y, given)
        x, y, given, times, n_trials = x[:, kept], y[:, kept], given[:, kept], times[kept], 1
    shuffles_target = kind == "permutation" and estimator.shuffles_target
    null = np.empty(0)
    while len(null) < count:
        size = min(_SURROGATES_PER_DRAW, count - len(null))
        orders = partial(surrogates.SURROGATES[kind], size, x.shape[-1], n_trials, rng)
        sources = surrogates.in_orders(x, orders())
        targets = surrogates.in_orders(y, orders()) if shuffles_target else y[None]
        drawn = estimator.cmi(sources, targets, given, times)
        null = np.concatenate([null, np.nan_to_num(drawn, nan=value)])
        if surrogates.p_value(value, null) * (1 + len(null)) > alpha * (1 + count) + 1e-9:
            break
    return Null(null)
