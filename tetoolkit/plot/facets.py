"""Small multiples: one plot for each value of the dimensions that a plot has no axis for."""

import math
from collections.abc import Collection, Hashable, Sequence
from typing import Any, TypeVar

import holoviews as hv
import numpy as np
import xarray as xr

from tetoolkit._runtime.errors import InputError
from tetoolkit.plot.captions import names, parameter_label

MAX_FACETS = 48
METHOD_DIMS = ("selector", "estimator")

Data = TypeVar("Data", xr.Dataset, xr.DataArray)


def split(data: Data, dims: Collection[Hashable], title: str) -> tuple[list[tuple[str, Data]], int]:
    """A titled piece of ``data`` for each value of ``dims``, and how many belong in one row."""
    varying = sorted((d for d in dims if data.sizes[d] > 1), key=lambda d: d == "selector")
    data = data.isel({dim: 0 for dim in dims if dim not in varying})
    sizes = [data.sizes[dim] for dim in varying]
    if math.prod(sizes) > MAX_FACETS:
        raise InputError(
            f"That would be {math.prod(sizes)} plots, one for each "
            f"{' and '.join(map(str, varying))}; {MAX_FACETS} is the most. Pick some with .sel()."
        )
    labels = {dim: names(data, dim) for dim in varying}
    pieces = []
    for position in np.ndindex(*sizes):
        at = dict(zip(varying, position, strict=True))
        parts: list[str] = [
            ("" if d in METHOD_DIMS else f"{parameter_label(d)} = ") + labels[d][i]
            for d, i in at.items()
        ]
        pieces.append((", ".join(filter(None, [title, *parts])), data.isel(at)))
    return pieces, sizes[-1] if sizes else 1


def fit(row_length: int, most: int) -> int:
    """The number of columns that wraps rows of ``row_length`` plots evenly within ``most``."""
    return math.ceil(row_length / math.ceil(row_length / most))


def ends_row(position: int, columns: int, total: int) -> bool:
    """Whether a plot is the last of its row, and so carries the colour bar or the legend."""
    return (position + 1) % columns == 0 or position + 1 == total


def arrange(plots: Sequence[Any], columns: int) -> Any:
    """The only plot, or all of them in a grid."""
    if len(plots) == 1:
        return plots[0]
    layout = hv.Layout(plots).cols(columns)
    return layout.opts(
        hv.opts.Layout(shared_axes=False, merge_tools=False, toolbar=None, backend="bokeh")
    )
