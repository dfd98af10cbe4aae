"""Tables of coloured cells, on which every matrix and map is built."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import holoviews as hv
import numpy as np
import xarray as xr
from bokeh.models import NoOverlap

from tetoolkit._runtime.errors import InputError
from tetoolkit.plot import captions, facets, style

Limits = tuple[float, float]

_LONGEST_TICK = 24  # characters; the tooltip has the whole name
_MOST_BLANK_CELLS = 10_000  # a larger table leaves them out, and so their tooltips
_PAGE_WIDTH = 1100  # pixels
_MARGINS = 70  # pixels beside each table


def heatmap(
    values: xr.DataArray,
    *,
    title: str = "",
    label: str | None = None,
    limits: Limits | None = None,
    size: int | None = None,
    colorbar: bool = True,
) -> hv.Rectangles | hv.Layout:
    """Any array as coloured cells: its last dimension runs across, the one before downwards.

    The cell of row ``i`` and column ``j`` is centred on ``x=j, y=i``.

    Parameters
    ----------
    values
        The array. Missing values are grey. Further dimensions give several maps on one scale.
    title, label
        Text above the plot, and beside the colour bar (by default the array's name).
    limits
        The ends of the colour scale. Limits of opposite sign give a diverging scale; the
        default is symmetric where the values have both signs, and starts at 0 otherwise.
    size
        The longer side of the table, in pixels.
    colorbar
        Whether to draw the colour bar.

    Examples
    --------
    >>> change = xr.DataArray([[0, 2], [-1, 0]], dims=("source", "target"), name="change")
    >>> heatmap(change).dimension_values("value")
    array([ 0.,  2., -1.,  0.])
    """
    if not isinstance(values, xr.DataArray) or values.ndim < 2 or not values.size:
        raise InputError(
            "A heat map needs a DataArray with two or more dimensions, none of them empty. "
            "From a Dataset pick one variable, such as result['difference']."
        )
    label = captions.array_label(values) if label is None else label
    limits = limits or color_limits(values)
    pieces, row_length = facets.split(values, values.dims[:-2], title)
    size, columns = side_by_side(values.shape[-2:], size, row_length)
    plots = [
        table(
            piece, label, limits, colorbar=colorbar and facets.ends_row(i, columns, len(pieces))
        ).opts(**table_figure(piece, caption, size))
        for i, (caption, piece) in enumerate(pieces)
    ]
    return facets.arrange(plots, columns)


def side_by_side(shape: Sequence[int], size: int | None, row_length: int) -> tuple[int | None, int]:
    """The size of each table in rows of ``row_length``, and how many fit across a page."""
    if size is None and row_length > 1:
        size = max(190, max(table_size(shape, None)) // 2)
    width, _ = table_size(shape, size)
    return size, facets.fit(row_length, max(1, _PAGE_WIDTH // (width + _MARGINS)))


def color_limits(*arrays: np.ndarray | xr.DataArray, signed: bool = True) -> Limits:
    """One colour scale for all ``arrays``: from 0, or symmetric if ``signed`` and any is below.

    Estimates of a positive quantity may fall a little below 0, which does not count.
    """
    values = np.concatenate([np.ravel(array) for array in arrays]).astype(float)
    values = values[np.isfinite(values)]
    if signed and values.min(initial=0) < -0.03 * values.max(initial=0):
        return -float(np.abs(values).max()), float(np.abs(values).max())
    return 0.0, float(values.max(initial=0)) or 1.0


def table(
    values: xr.DataArray,
    label: str,
    limits: Limits,
    *,
    opacity: np.ndarray | float = 1.0,
    details: Mapping[str, np.ndarray] | None = None,
    palette: list[str] = style.SEQUENTIAL,
    colorbar: bool = True,
    channels: np.ndarray | None = None,
) -> hv.Rectangles:
    """A unit square for each value, whose tooltip lists its place, the value and ``details``.

    ``channels`` names each place instead of its row and column; "" leaves a place empty.
    """
    y, x = np.indices(values.shape).reshape(2, -1)
    where = {
        str(d): captions.names(values, d)[at] for d, at in zip(values.dims, (y, x), strict=True)
    }
    where = where if channels is None else {"channel": channels}
    data = {"x0": x - 0.5, "y0": y - 0.5, "x1": x + 0.5, "y1": y + 0.5}
    tooltips = []
    for key, name, column in (
        *((key, *item) for key, item in zip(("row", "column"), where.items(), strict=False)),
        ("value", label, values.values.astype(float)),
        *((re.sub(r"\W", "_", name), name, each) for name, each in (details or {}).items()),
    ):
        data[key] = np.ravel(column)
        field = f"@{{opacity}}{{{key}}}" if column.dtype.kind == "f" else f"@{{{key}}}"
        tooltips.append((captions.plain(name), field))
    data["opacity"] = np.broadcast_to(opacity, values.shape).ravel()
    is_kept = (data["opacity"] > 0) | (values.size <= _MOST_BLANK_CELLS)
    is_kept &= True if channels is None else channels.ravel() != ""
    data = {key: column[is_kept] for key, column in data.items()}
    return style.element(
        hv.Rectangles,
        data,
        fill_color="value",
        fill_alpha="opacity",
        line_color=style.FAINT,
        line_width=1 if max(x.max(), y.max()) < 24 else 0,
        **style.color_scale(label, limits, palette),
        colorbar=colorbar,
        hover_tooltips=tooltips,
        hover_formatters={"@{opacity}": "printf"},  # which the figure replaces by its own
    )


def table_size(shape: Sequence[int], size: int | None) -> tuple[int, int]:
    """The width and height of a table. Its cells are square, unless it would be very narrow."""
    longest = max(shape)
    size = size or int(np.clip(120 + 28 * longest, 240, 840))
    height, width = (max(size * n // longest, min(size // 3, 40 * n)) for n in shape)
    return width, height


def table_figure(values: xr.DataArray, title: str, size: int | None) -> dict[str, Any]:
    """The options of a figure that holds the cells of ``values``."""
    n_rows, n_columns = values.shape
    width, height = table_size(values.shape, size)
    rows, columns = (captions.names(values, dim) for dim in values.dims)
    return style.figure(
        title,
        width,
        height,
        named_ticks("xaxis", columns, width),
        named_ticks("yaxis", rows, height),
        xlim=(-0.5, n_columns - 0.5),
        ylim=(-0.5, n_rows - 0.5),
        invert_yaxis=True,
        xlabel=captions.parameter_label(values.dims[1]),
        ylabel=captions.parameter_label(values.dims[0]),
    )


def named_ticks(which: str, labels: Iterable[object], pixels: int, step: int = 1) -> Any:
    """A hook that names the places 0, ``step``, and so on, along an axis of this length.

    HoloViews' own ticks would be rebuilt on every frame.
    """
    texts = captions.shortened(labels, _LONGEST_TICK)
    ticks = {step * i: captions.plain(text) for i, text in enumerate(texts)}
    cell = pixels / len(ticks)

    def name_ticks(plot: Any, _element: Any) -> None:
        axis = plot.handles[which]
        if axis.major_label_overrides == ticks:
            return
        font = int(np.clip(cell - 2, 9, 13 * (plot.fontscale or 1)))
        crowded = which == "xaxis" and 0.6 * font * max(map(len, ticks.values())) > cell - 2
        axis.update(
            ticker=sorted(ticks),
            major_label_overrides=ticks,
            major_label_policy=NoOverlap(min_distance=0 if cell >= font + 2 else font),
            major_tick_out=3 if cell >= font else 0,
            major_label_text_font_size=f"{font}px",
            major_label_orientation=np.pi / 2 if crowded else 0,
        )

    return name_ticks
