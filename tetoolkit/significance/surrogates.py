"""Surrogates, as reorderings of rows, and the p-values that they give."""

import math
from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tetoolkit._runtime.errors import InputError, lookup

Reordering = Callable[[int, int, int, np.random.Generator], np.ndarray]

_TRIALS_TO_SHUFFLE = 6  # fewer have too few orders


def _permutation(count: int, n_rows: int, n_trials: int, rng: np.random.Generator) -> np.ndarray:
    orders = np.tile(np.arange(n_rows), (count, 1))
    return rng.permuted(orders, axis=1, out=orders)


def _shifted(n_rows: int, shifts: np.ndarray) -> np.ndarray:
    """The orders that start at each of ``shifts`` and wrap around."""
    return sliding_window_view(np.arange(2 * n_rows) % n_rows, n_rows)[shifts % max(n_rows, 1)]


def _circular_shift(count: int, n_rows: int, n_trials: int, rng: np.random.Generator) -> np.ndarray:
    # Every shift is allowed: leaving out the small ones makes the test liberal on slow series.
    return _shifted(n_rows, rng.integers(1, max(n_rows, 2), count))


def far_shift(count: int, n_rows: int, gap: int, rng: np.random.Generator) -> np.ndarray:
    """Circular shifts by more than ``gap`` rows, half of them backwards in time.

    A scan over lags needs these: a smaller shift would only move a peak to another lag.
    """
    distance, direction = rng.random((count, 2)).T
    shifts = gap + 1 + (distance * (n_rows - 2 * gap - 1)).astype(np.intp)
    is_backward = direction >= 0.5
    orders = _shifted(n_rows, shifts + is_backward)
    orders[is_backward] = orders[is_backward, ::-1]
    return orders


def _block(count: int, n_rows: int, n_trials: int, rng: np.random.Generator) -> np.ndarray:
    """About ten blocks, cut from a random start, in random order."""
    blocks = np.array_split(np.arange(n_rows), min(n_rows, 10))
    orders = np.empty((count, n_rows), dtype=np.intp)
    for order in orders:
        np.concatenate([blocks[i] for i in rng.permutation(len(blocks))], out=order)
    return (orders + rng.integers(n_rows, size=(count, 1))) % n_rows


def _trials(count: int, n_rows: int, n_trials: int, rng: np.random.Generator) -> np.ndarray:
    """Whole trials in random order, each keeping its time course."""
    by_trial = np.arange(n_rows).reshape(n_trials, -1)
    return by_trial[_permutation(count, n_trials, 1, rng)].reshape(count, n_rows)


SURROGATES: dict[str, Reordering] = {
    "permutation": _permutation,
    "shift": _circular_shift,
    "block": _block,
    "trials": _trials,
}


def in_orders(values: np.ndarray, orders: np.ndarray) -> np.ndarray:
    """``(variable, row)`` values in each of ``(member, row)`` orders, as a batch."""
    return np.ascontiguousarray(values.take(orders, axis=1).transpose(1, 0, 2))


def reorder(kind: str, count: int, complete: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """``count`` orders of the rows that the ``(trial, time)`` mask ``complete`` keeps.

    Gaps stay where they are, so every surrogate has as many rows as the data.
    """
    reordering, kept = lookup("surrogates", kind, SURROGATES), complete.ravel()
    if kind != "trials":
        return reordering(count, int(np.count_nonzero(kept)), 1, rng)
    orders = reordering(count, kept.size, len(complete), rng)
    if kept.all():
        return orders
    # A row whose donor is missing takes the donor's donor, which keeps the order a permutation.
    donors = orders[:, kept]
    member, row = np.nonzero(~kept[donors])
    while len(row):
        donors[member, row] = orders[member, donors[member, row]]
        still_missing = ~kept[donors[member, row]]
        member, row = member[still_missing], row[still_missing]
    return (np.cumsum(kept) - 1)[donors]


def kind_for(complete: np.ndarray, kind: str | None) -> str:
    """The reordering of ``(trial, time)`` rows: by default trials if there are six, or shifts."""
    if kind == "trials" and len(complete) < 2:
        raise InputError(
            "surrogates='trials' needs a recording with several trials. Use 'shift', or leave "
            "the option out."
        )
    return kind or ("trials" if complete.any(axis=1).sum() >= _TRIALS_TO_SHUFFLE else "shift")


def p_value(value: float | np.ndarray, null: np.ndarray) -> np.ndarray:
    """(1 + count) / (1 + S), where count of the S surrogates reach ``value``. Never 0."""
    # Symbols give the same value from different sums, which rounding must not tell apart.
    below = null < np.asarray(value)[..., None] - 1e-12
    return (1 + len(null) - below.sum(axis=-1)) / (1 + len(null))


def check_reachable(alpha: float, n_surrogates: int) -> None:
    """Refuse a level that no p-value from ``n_surrogates`` can reach."""
    needed = math.ceil(1 / alpha - 1e-9) - 1
    if n_surrogates < needed:
        raise InputError(
            f"alpha={alpha:g} cannot be reached with {n_surrogates} surrogates, whose smallest "
            f"p-value is {1 / (1 + n_surrogates):.3g}. Use n_surrogates={needed} or more, "
            "or a larger alpha."
        )
