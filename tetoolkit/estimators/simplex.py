"""Simplex projection (Sugihara and May 1990): estimating values from a state's nearest states.

Distances are Euclidean, as in the literature, so the max-norm kernels of `knn` cannot serve.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tetoolkit._runtime.compilation import kernel
from tetoolkit.regression.lags import complete_rows

_MOST_ROWS = 4096  # that are estimated, evenly spaced; the library holds all
_N_LIBRARIES, _ROWS_PER_LIBRARY = 20, 256  # drawn for each size of library


def delayed(values: np.ndarray, count: int, tau: int) -> np.ndarray:
    """``values``, which end in a gap, at ``count`` lags from 0 in steps of ``tau``."""
    return np.array([np.roll(values, step * tau) for step in range(count)])


def decay_time(series: np.ndarray) -> int:
    """The first lag at which a channel's autocorrelation is below 1/e; at most 1% of a trial."""
    centred, tau = series - np.nanmean(series, axis=(1, 2), keepdims=True), 1
    level = np.nansum(centred**2, axis=(1, 2)) / np.e
    while tau < min(series.shape[-1] // 100, 100) and all(
        np.nansum(centred[..., tau:] * centred[..., :-tau], axis=(1, 2)) > level
    ):
        tau += 1
    return tau


@dataclass(frozen=True)
class Manifold:
    """The delay embedding of one series, which ends in a gap longer than any lag."""

    states: np.ndarray  # (dimension, time)
    library: np.ndarray  # the times whose state is complete
    tau: int
    theiler: int

    @classmethod
    def of(cls, values: np.ndarray, dimension: int, tau: int, theiler: int) -> "Manifold":
        """Embed ``values``."""
        states = delayed(values, dimension, tau)
        return cls(states, np.flatnonzero(complete_rows(states)), tau, theiler)

    @cached_property
    def simplex(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The times that are estimated, their neighbours in the whole library, and the weights."""
        rows = self.library[:: -(-len(self.library) // _MOST_ROWS)].copy()
        whole = np.array([len(self.library)])
        (near,), (weights,) = simplices(self.states, rows, self.library, whole, self.theiler)
        return rows, near, weights

    def skill(self, values: np.ndarray, lags: np.ndarray) -> np.ndarray:
        """How well the states recover ``values`` at each of ``lags`` before them."""
        return skills(values, lags, *self.simplex)

    @cached_property
    def innovations(self) -> np.ndarray:
        """The errors of the forecasts from ``tau`` samples earlier."""
        (rows, near, weights), values = self.simplex, self.states[0]
        forecast, errors = np.average(values[near + self.tau], 1, weights), np.zeros(len(values))
        errors[rows + self.tau] = values[rows + self.tau] - forecast
        return errors

    def convergence(
        self, series: np.ndarray, lags: np.ndarray, sizes: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """The mean skill for each of ``series`` at its lag, over random libraries of each size."""
        total = np.zeros((len(series), len(sizes)))
        for _ in range(_N_LIBRARIES):
            rows = rng.permutation(self.library)[:_ROWS_PER_LIBRARY]
            found = simplices(self.states, rows, rng.permutation(self.library), sizes, self.theiler)
            for i, k in np.ndindex(total.shape):
                total[i, k] += skills(series[i], lags[i : i + 1], rows, found[0][k], found[1][k])[0]
        return total / _N_LIBRARIES


@kernel
def simplices(
    states: np.ndarray, rows: np.ndarray, library: np.ndarray, sizes: np.ndarray, theiler: int
) -> tuple[np.ndarray, np.ndarray]:
    """The neighbours of ``rows`` and their weights, as (size, row, neighbour).

    ``states`` is (dimension, time). Each library is the first so many times of ``library``.
    Times within ``theiler`` of a row are not its neighbours.
    """
    k, points = len(states) + 1, states[:, library[: sizes[-1]]].copy()
    neighbours = np.empty((len(sizes), len(rows), k), np.int64)
    weights, squares = np.empty(neighbours.shape), np.empty(sizes[-1])
    nearest, times = np.empty(k), np.empty(k, np.int64)
    for at, row in enumerate(rows):
        squares[:], nearest[:], times[:], start = 0, np.inf, row, 0
        for axis in range(k - 1):
            centre, along = states[axis, row], points[axis]
            for other in range(len(squares)):
                squares[other] += (along[other] - centre) ** 2
        for size, end in enumerate(sizes):
            for other in range(np.uint64(start), np.uint64(end)):
                if squares[other] < nearest[k - 1] and abs(library[other] - row) > theiler:
                    slot = k - 1
                    while slot and nearest[slot - 1] > squares[other]:
                        nearest[slot], times[slot] = nearest[slot - 1], times[slot - 1]
                        slot -= 1
                    nearest[slot], times[slot] = squares[other], library[other]
            for slot in range(k):
                neighbours[size, at, slot] = times[slot]
                weights[size, at, slot] = np.exp(-np.sqrt(nearest[slot] / max(nearest[0], 1e-12)))
            start = end
    return neighbours, weights


@kernel
def skills(
    values: np.ndarray, lags: np.ndarray, rows: np.ndarray, near: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """The correlation of ``values``, each of ``lags`` before ``rows``, with their estimates.

    ``near`` and ``weights`` are those of one library. Missing values are left out.
    """
    result = np.empty(len(lags))
    for entry, lag in enumerate(lags):
        n = x = y = xx = yy = xy = 0.0
        for at, row in enumerate(rows):
            total = weight = 0.0
            for slot in range(near.shape[1]):
                value = values[near[at, slot] - lag]
                if not np.isnan(value):
                    total, weight = total + weights[at, slot] * value, weight + weights[at, slot]
            true, guess = values[row - lag], total / weight
            if not np.isnan(true + guess):
                n, x, y = n + 1, x + true, y + guess
                xx, yy, xy = xx + true * true, yy + guess * guess, xy + true * guess
        scale = (n * xx - x * x) * (n * yy - y * y)
        result[entry] = (n * xy - x * y) / np.sqrt(scale) if scale > 0 else 0.0
    return result
