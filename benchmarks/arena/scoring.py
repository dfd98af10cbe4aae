"""Scores over sets of recordings with known links."""

from collections.abc import Callable
from typing import Any

import numpy as np
import xarray as xr

import tetoolkit as te

Method = Callable[[Any], np.ndarray]


def default(data: Any, **options: Any) -> np.ndarray:
    if isinstance(data, np.ndarray):
        data = xr.DataArray(data, dims=("trial", "channel", "time")[-data.ndim :])
    return te.infer_network(data, workers=1, progress=False, **options)["significant"].values


def scores(method: Method, sets: list[tuple[Any, np.ndarray]]) -> tuple[float, float]:
    """The mean F1 of the sets with links, and the share of all sets with a false link."""
    results = [(method(data), truth) for data, truth in sets]
    f1 = [2 * (found & t).sum() / (found.sum() + t.sum()) for found, t in results if t.any()]
    false = [(found & ~truth).any() for found, truth in results]
    return float(np.mean(f1)) if f1 else np.nan, float(np.mean(false))
