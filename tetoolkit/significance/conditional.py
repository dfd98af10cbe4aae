"""Surrogates of x that lose its relation to y, but keep its relation to the conditions.

A plain reordering cuts x loose from the conditions too, which changes the estimator's bias and
spread and so the rate of false positives. Here the reordering moves only what the conditions leave
unexplained. That is done only where x depends on them more than 19 plain surrogates do, because a
plain reordering is exact otherwise.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np

from tetoolkit.estimators import Estimator
from tetoolkit.estimators.base import standardise
from tetoolkit.estimators.symbols import States
from tetoolkit.regression.least_squares import NEGLIGIBLE, orthonormal, regress
from tetoolkit.significance.bridged_shift import bridged
from tetoolkit.significance.surrogates import in_orders

#: Turns ``(member, row)`` orders into ``(member, variable, row)`` surrogates.
Maker = Callable[[np.ndarray], np.ndarray]
#: Gives the orders of a few trial surrogates, in batches.
Probes = Callable[[], Iterable[np.ndarray]]

_KNOTS = np.array([0, 0.1, 0.3, 0.5, 0.7, 0.9])  # the quantiles where a spline changes its bend
_ROWS_PER_COEFFICIENT = 5
_LARGEST_BASIS = 1 << 26  # values


def maker(
    estimator: Estimator,
    x: np.ndarray,
    given: np.ndarray,
    numbers: Callable[[], tuple[np.ndarray, np.ndarray]],
    probes: Probes,
    shifts: bool,
) -> Maker | None:
    """The kind of surrogates that suits the estimator, or None if a plain reordering will do.

    ``shifts`` says that the orders are circular shifts, and not those of shuffled trials.
    """
    if not estimator.symbolic:
        return _around_fit(x, given, probes, shifts)
    if estimator.name == "discrete":
        # Shuffled trials of symbols stay at their own times, to keep an evoked response.
        return _within_states(x, given, estimator, probes) if shifts and len(given) else None
    # Bins condition only roughly. Surrogates made from the numbers keep what the bins miss.
    raw_x, raw_given = numbers()
    make = _around_fit(standardise(raw_x), raw_given, probes, shifts)
    return None if make is None else _in_ranks(x, raw_x, make)


def plain(x: np.ndarray) -> Maker:
    """Reorder the rows of x."""
    return partial(in_orders, x)


def _within_states(
    x: np.ndarray, given: np.ndarray, estimator: Estimator, probes: Probes
) -> Maker | None:
    """For symbols: reorder x among the rows that share a state of ``given``."""

    def dependence(members: np.ndarray) -> np.ndarray:
        return estimator.cmi(members, given[None], given[:0])

    if not _exceeds_probes(dependence, x, plain(x), probes):
        return None
    states = States.of(given)
    state = states.of_row.astype(np.min_scalar_type(len(states.counts)))  # for a radix sort
    place = np.argsort(np.argsort(state, kind="stable"))

    def make(orders: np.ndarray) -> np.ndarray:
        by_state = np.take_along_axis(orders, np.argsort(state[orders], kind="stable"), axis=1)
        return plain(x)(by_state[:, place])

    return make


def _around_fit(x: np.ndarray, given: np.ndarray, probes: Probes, shifts: bool) -> Maker | None:
    """For numbers: reorder the residual of a regression of x on the conditions."""

    def reorder(values: np.ndarray) -> Maker:
        return (bridged(values) if shifts else None) or plain(values)

    mean = x.mean(axis=1, keepdims=True)
    centred = x - mean
    slow = bridged(centred) if shifts else None
    make, best = slow or plain(centred), None
    for basis in _bases(standardise(given)) if len(given) else ():
        if _exceeds_probes(partial(_share_explained, basis), centred, make, probes):
            make, best = _moving_residual(centred, basis, reorder), basis
    if best is None and slow is None:
        return None
    if best is not None:
        # Least squares fits some of a slow residual, and surrogates come out rougher than x. A fit
        # to the innovations does not, but under feedback its residual still follows the basis.
        fitted = _fit_innovations(centred, best)
        residuals = reorder(left := centred - fitted)
        if not _exceeds_probes(partial(_share_explained, best), left, residuals, probes):
            make = _around(fitted, residuals)
    return _around(mean, lambda orders: _with_norm_of(centred, make(orders)))


def _in_ranks(symbols: np.ndarray, numbers: np.ndarray, make: Maker) -> Maker:
    """The very ``symbols`` that ``numbers`` became, in the rank order of each of its surrogates."""
    ranked = np.take_along_axis(symbols, np.argsort(numbers), axis=1)[None]

    def make_symbols(orders: np.ndarray) -> np.ndarray:
        members = np.empty((len(orders), *symbols.shape), symbols.dtype)
        np.put_along_axis(members, np.argsort(make(orders)), ranked, axis=2)
        return members

    return make_symbols


def _exceeds_probes(
    measure: Callable[[np.ndarray], np.ndarray], x: np.ndarray, make: Maker, probes: Probes
) -> bool:
    observed = measure(x[None])[0] * (1 - 1e-9)
    return all(measure(make(orders)).max() < observed for orders in probes())


def _share_explained(basis: np.ndarray, members: np.ndarray) -> np.ndarray:
    explained = (members.reshape(-1, members.shape[2]) @ basis.T) ** 2
    scatter = np.vecdot(members, members) - members.sum(axis=2) ** 2 / members.shape[2]
    return explained.reshape(len(members), -1).sum(axis=1) / scatter.sum(axis=1).clip(1e-200)


def _with_norm_of(values: np.ndarray, members: np.ndarray) -> np.ndarray:
    """``members`` centred and scaled, in place, to the norm of each of the centred ``values``."""
    members -= members.mean(axis=2, keepdims=True)
    ratio = np.vecdot(values, values) / np.vecdot(members, members).clip(1e-200)
    members *= np.sqrt(ratio)[..., None]
    return members


def _around(fitted: np.ndarray, residuals: Maker) -> Maker:
    return lambda orders: fitted + residuals(orders)


def _fit_innovations(x: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """The regression of x on the basis with autocorrelated errors (Cochrane and Orcutt)."""
    fitted = x @ basis.T @ basis
    for values, fit in zip(x, fitted, strict=True):
        for _ in range(2):
            residual = values - fit
            memory = residual[1:] @ residual[:-1] / max(residual @ residual, 1e-300)
            change, causes = (each[..., 1:] - memory * each[..., :-1] for each in (values, basis))
            fit[:] = regress(change, causes).coefficients @ basis
    return fitted


def _bases(given: np.ndarray) -> Iterator[np.ndarray]:
    """Orthonormal ``(function, row)`` bases: straight lines, then splines, with products."""
    functions, n_rows = list(given), given.shape[1]
    most = min(n_rows // _ROWS_PER_COEFFICIENT, _LARGEST_BASIS // n_rows)
    yield orthonormal(given, NEGLIGIBLE * n_rows)
    if len(given) * (1 + len(_KNOTS)) <= most:
        knots = np.sort(given)[:, (_KNOTS * n_rows).astype(int), None]
        functions += list(np.maximum(given[:, None] - knots, 0).reshape(-1, n_rows) ** 2)
        if len(given) <= 4:
            functions += [a * b for a, b in itertools.combinations(given, 2)]
        stacked = np.array(functions)
        yield orthonormal(stacked - stacked.mean(axis=1, keepdims=True), NEGLIGIBLE * n_rows)


def _moving_residual(x: np.ndarray, basis: np.ndarray, reorder: Callable[..., Maker]) -> Maker:
    fitted = x @ basis.T @ basis
    residual = x - fitted
    move = reorder(residual)

    def make(orders: np.ndarray) -> np.ndarray:
        # Like the real residual, a moved one is orthogonal to the basis, and has the same norm.
        moved = move(orders)
        flat = moved.reshape(-1, x.shape[1])
        flat -= flat @ basis.T @ basis
        return _with_norm_of(residual, moved)

    return _around(fitted, make)
