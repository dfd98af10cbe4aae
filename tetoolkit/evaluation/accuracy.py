"""How close each estimator comes to a conditional mutual information that is known exactly."""

import functools
import itertools
import numbers
from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import xarray as xr
from scipy.special import erfc, ndtri

from tetoolkit._runtime import limits
from tetoolkit._runtime.errors import InputError, lookup, whole_number
from tetoolkit._runtime.provenance import provenance, resolve_seed
from tetoolkit.estimators import Binning, Estimator, Knn, Linear

#: Both keep a standard normal variable standard normal, so that one closed form serves.
SHAPES = {
    "straight": lambda u: u,
    "folded": lambda u: -ndtri(erfc(np.abs(u) / np.sqrt(2))),
}
_RANGES = {"n_samples": (8, limits.MAX_POINTS), "dimension": (0, 100), "bins": (2, 256)}
_COMMON_DRIVE = 0.5


def estimator_accuracy(
    *,
    n_samples: int | Sequence[int] = 512,
    dimension: int | Sequence[int] = 1,
    bins: int | Sequence[int] = 6,
    k: int | Sequence[int] = 10,
    coupling: float = 0.6,
    shape: str = "straight",
    n_realizations: int = 40,
    seed: int | None = 0,
) -> xr.Dataset:
    """The bias and spread of the linear, binning and kNN estimates of I(X; Y | Z).

    Z drives both X and Y, and X drives Y. Whatever the dimension and the shape, the exact value
    is ``-ln(1 - coupling**2) / 2``.

    Parameters
    ----------
    n_samples, dimension, bins, k : int or list of int
        The points in a sample, the variables in Z, and the options of `Binning` and `Knn`.
        Each list becomes a dimension of the result.
    coupling : float
        From 0 up to, but not including, 1.
    shape : {"straight", "folded"}
        Whether Y follows X along a line, or follows its distance from the middle.
    n_realizations : int
        The samples drawn. All estimators see the same ones.
    seed : int or None

    Returns
    -------
    xarray.Dataset
        In nats: ``exact``, each realization's ``estimate``, and their ``mean``, ``bias``,
        ``spread`` (standard deviation) and ``error`` (root mean square), over ``estimator``.

    References
    ----------
    Cover and Thomas, Elements of Information Theory, 2nd edition (2006), chapter 8.

    Examples
    --------
    >>> import tetoolkit as te
    >>> study = te.estimator_accuracy(dimension=[0, 3], n_realizations=5)
    >>> (study["bias"].sel(estimator="binning") > 0.1).values
    array([False,  True])
    """
    sizes = {"n_samples": n_samples, "dimension": dimension, "bins": bins, "k": k}
    return deque(stream_accuracy(sizes, coupling, shape, n_realizations, seed), maxlen=1).pop()


def stream_accuracy(
    sizes: dict[str, Any], coupling: float, shape: str, n_realizations: int, seed: int | None
) -> Iterator[xr.Dataset]:
    """The result of `estimator_accuracy` after each realization."""
    if not isinstance(coupling, numbers.Real) or not 0 <= coupling < 1:
        raise InputError(f"coupling must be at least 0 and less than 1, not {coupling!r}.")
    lookup("shape", shape, SHAPES)
    seed = resolve_seed(seed)
    grid: dict[str, list[int]] = {}
    for name, values in sizes.items():
        allowed = _RANGES.get(name, (1,))
        grid[name] = [whole_number(name, each, *allowed) for each in np.ravel(values).tolist()]
        if not grid[name]:
            raise InputError(f"{name} is an empty list. Give at least one value.")
    fixed = [name for name, values in sizes.items() if np.ndim(values) == 0]
    attrs = provenance(coupling=coupling, shape=shape, seed=seed)
    estimates = []
    for realization in range(whole_number("n_realizations", n_realizations, 1)):
        longest = max(grid["n_samples"])
        samples = {
            dimension: draw_sample(longest, dimension, coupling, shape, seed, realization)
            for dimension in grid["dimension"]
        }
        estimates.append(_estimate_grid(samples, grid, seed))
        estimate = xr.DataArray(
            np.stack(estimates, axis=-1),
            {**grid, "estimator": ["linear", "binning", "knn"]},
            [*grid, "estimator", "realization"],
        )
        yield _summary(estimate.squeeze(fixed), -0.5 * np.log1p(-(coupling**2)), attrs)


def draw_sample(
    n_samples: int, dimension: int, coupling: float, shape: str, seed: int, realization: int = 0
) -> np.ndarray:
    """X, Y and the variables of Z, as rows. A shorter sample is the start of a longer one."""
    generators = np.random.default_rng([seed, realization]).spawn(2 + dimension)
    sample = np.array([generator.standard_normal(n_samples) for generator in generators])
    sample[1] = coupling * SHAPES[shape](sample[0]) + np.sqrt(1 - coupling**2) * sample[1]
    sample[:2] += _COMMON_DRIVE * sample[2:].sum(axis=0) / np.sqrt(max(dimension, 1))
    return sample


def _estimate_grid(
    samples: dict[int, np.ndarray], grid: dict[str, list[int]], seed: int
) -> np.ndarray:
    @functools.cache  # bins and k each matter to one estimator
    def estimate(estimator: Estimator, n_samples: int, dimension: int) -> float:
        rows = estimator.prepare(samples[dimension][:, :n_samples], np.random.default_rng(seed))
        return estimator.cmi(rows[None, :1], rows[None, 1:2], rows[2:])[0]

    values = [
        [estimate(each, n_samples, dimension) for each in (Linear(), Binning(bins), Knn(k))]
        for n_samples, dimension, bins, k in itertools.product(*grid.values())
    ]
    return np.reshape(values, [*map(len, grid.values()), -1])


def _summary(estimate: xr.DataArray, exact: float, attrs: dict[str, Any]) -> xr.Dataset:
    values, dims = estimate.values, estimate.dims[:-1]
    mean, spread = values.mean(axis=-1), values.std(axis=-1)
    summary = {"mean": mean, "bias": mean - exact, "spread": spread}
    summary["error"] = np.hypot(mean - exact, spread)
    variables = {name: (dims, each) for name, each in summary.items()}
    return xr.Dataset({"exact": exact, "estimate": estimate, **variables}, attrs=attrs)
