"""Lines with markers, one colour for each method, in two elements however many there are."""

from collections.abc import Hashable, Mapping
from typing import Any

import holoviews as hv
import numpy as np
import xarray as xr

from tetoolkit._runtime.errors import InputError, unknown_name
from tetoolkit.plot import captions, facets, style

Size = tuple[int, int]
Stroke = tuple[np.ndarray, np.ndarray, Any, Any]  # x and y (line, point), colours, widths


def swept(grid: Any, score: str) -> xr.DataArray:
    """One score of a sweep, over the swept dimensions."""
    if not isinstance(grid, xr.Dataset):
        raise InputError(f"This plot needs the result of te.sweep, not a {type(grid).__name__}.")
    scores = [
        name
        for name, values in grid.items()
        if values.dtype.kind in "fiu" and not {"source", "target"} & set(values.dims)
    ]
    if not scores:
        raise InputError(
            "This plot needs the result of te.sweep. For one network, use te.plot.threshold_roc "
            "or te.plot.causal_matrix."
        )
    if score not in scores:
        raise unknown_name("score", score, scores)
    return grid[score]


def by_method(data: xr.Dataset, like: xr.DataArray, by: str | None) -> tuple[xr.Dataset, str]:
    """``data`` with a dimension that tells the lines apart, and the name of that dimension."""
    if by is None:
        by = next((dim for dim in facets.METHOD_DIMS if like.sizes.get(dim, 0) > 1), "selector")
    elif by not in like.dims:
        raise unknown_name("swept parameter", by, like.dims)
    if by in like.dims:
        return data, by
    name = data[by].item() if by in data.coords else data.attrs.get(by, "network")
    return data.drop_vars(by, errors="ignore").expand_dims({by: [name]}), by


def parameter(like: xr.DataArray, given: str | None, taken: Hashable = None) -> Hashable:
    """The swept parameter ``given``; by default the numeric one with the most values, if any."""
    free = [dim for dim in like.dims if dim != taken]
    if given is not None and given not in free:
        raise unknown_name("swept parameter", given, free)
    rank = {
        d: (like.sizes[d] > 1, is_numeric(like[d]), like.sizes[d], d != "n_samples") for d in free
    }
    return given or max(free, key=rank.__getitem__, default=None)


def is_numeric(values: xr.DataArray) -> bool:
    """Whether ``values`` can lie along a numeric axis."""
    return values.dtype.kind in "fiu"


def legend_names(data: xr.Dataset, by: str) -> dict[str, str]:
    """The colour of each line, by its name in the legend."""
    names = captions.names(data, by)
    prefix = "" if by in facets.METHOD_DIMS else f"{captions.parameter_label(by)} = "
    return style.method_colors(prefix + name for name in names)


def strokes(*groups: Stroke) -> hv.Segments:
    """Several groups of lines as one element. Lines break at missing points."""
    parts = []
    for x, y, colors, width in groups:
        by_line = np.array(colors, dtype=object)[..., None], np.array(width)[..., None]
        x, y, ink, thickness = np.broadcast_arrays(x, y, *by_line)
        line = np.indices(x.shape)[0]
        ends = x[..., :-1], y[..., :-1], x[..., 1:], y[..., 1:]
        drawn = np.isfinite(ends).all(axis=0) & ((ends[0] != ends[2]) | (ends[1] != ends[3]))
        styles = (each[..., 1:] for each in (ink, thickness, line))
        parts.append([column[drawn] for column in (*ends, *styles)])
    data = style.joined(("x0", "y0", "x1", "y1", "ink", "thickness", "line"), *parts)
    return style.element(hv.Segments, data, color="ink", line_width="thickness", line_cap="round")


def markers(
    x: np.ndarray, y: np.ndarray, colors: Mapping[str, str], about: Any, pixels: Any = 8
) -> hv.Points:
    """Markers over (line, point). They carry the legend, and ``about`` as their tooltips."""
    names = np.array(list(colors), dtype=object)[:, None]
    columns = x, y, names, np.array(about, dtype=object), pixels
    return style.element(
        hv.Points,
        style.joined(("x", "y", "method", "about", "pixels"), columns),
        fill_color="method",
        cmap={captions.plain(name): color for name, color in colors.items()},
        size="pixels",
        line_color="white",
        line_width=0.7,
        hover_tooltips="<b>@method</b><br>@about",
        show_legend=True,
    )


def bands(x: np.ndarray, low: np.ndarray, high: np.ndarray, inks: list[str]) -> hv.Polygons:
    """A band for each unbroken stretch of each line."""
    outlines = [
        {"x": np.r_[x[run], x[run][::-1]], "y": np.r_[lower[run], upper[run][::-1]], "ink": ink}
        for lower, upper, ink in zip(low, high, inks, strict=False)
        for run in np.ma.clump_unmasked(np.ma.masked_invalid(lower + upper))
        if run.stop - run.start > 1
    ]
    look = {"color": "ink" if outlines else style.FAINT, "fill_alpha": 0.16, "line_color": None}
    polygons = hv.Polygons(outlines, vdims="ink", datatype=["multitabular"])
    return polygons.opts(**look, show_legend=False, backend="bokeh")


def chart(layers: list[Any], title: str, size: Size, *hooks: Any, **options: Any) -> hv.Overlay:
    """The ``layers`` over one another, on a grid and with a plain legend."""
    legend = {"border_line_color": None, "background_fill_alpha": 0.6, "padding": 2, "margin": 4}
    legend["spacing"] = 12 * (options.get("legend_position") == "bottom")  # it runs across there
    options |= {"show_grid": True, "gridstyle": {"grid_line_color": "#efefef"}}
    figure = style.figure(title, *size, *hooks, legend_opts=legend, **options)
    return hv.Overlay(layers).opts(hv.opts.Overlay(**figure))
