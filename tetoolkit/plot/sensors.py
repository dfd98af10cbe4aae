"""One value for each channel, on a map of the sensors."""

from collections.abc import Hashable, Sequence

import holoviews as hv
import numpy as np
import xarray as xr

from tetoolkit._runtime.errors import InputError
from tetoolkit.data.recording import channel_index
from tetoolkit.plot import captions, facets, style
from tetoolkit.plot.heatmaps import Limits, color_limits, table, table_figure


def channel_grid(
    values: xr.DataArray,
    layout: Sequence[Sequence[Hashable | None]],
    *,
    highlight: Sequence[Hashable] = (),
    title: str = "",
    label: str | None = None,
    limits: Limits | None = None,
    size: int = 280,
) -> hv.Overlay | hv.Layout:
    """One value for each channel, where the channel lies: on an electrode grid, say.

    Parameters
    ----------
    values
        Values over ``channel``, such as a variable of `centrality`. Further dimensions give
        several grids on one colour scale.
    layout
        Rows of channel names from the top down, with ``None`` for an empty place. A channel
        without a value is grey.
    highlight
        Channels to outline.
    title, label
        Text above the plot, and beside the colour bar (by default the array's name).
    limits, size
        The ends of the colour scale, as in `heatmap`, and the width of a grid, in pixels.

    Examples
    --------
    >>> strength = xr.DataArray([0.1, 0.4, 0.2], {"channel": ["a", "b", "c"]})
    >>> channel_grid(strength, [["c", None], ["a", "b"]]).Rectangles.I["value"]
    array([0.2, 0.1, 0.4])
    """
    if "channel" not in getattr(values, "dims", ()) or not isinstance(values, xr.DataArray):
        raise InputError(
            "A grid needs a DataArray over `channel`, such as te.centrality(net)['out_strength']."
        )
    width = max(map(len, layout), default=0)
    rows = [[*row, *[None] * (width - len(row))] for row in layout]
    grid = np.array([["" if name is None else str(name) for name in row] for row in rows], ndmin=2)
    (y, x), placed = np.nonzero(grid != ""), grid[grid != ""]
    values = values.assign_coords(channel=captions.names(values, "channel"))
    if not set(placed) & set(values["channel"].values):
        raise InputError(
            "The layout names none of the channels. Give rows of names such as "
            f"{values['channel'].values[:3].tolist()}."
        )
    outlined = np.isin(range(len(placed)), [channel_index(list(placed), c) for c in highlight])
    values = values.astype(float).reindex(channel=grid.ravel())
    limits = limits or color_limits(values)
    label = captions.array_label(values) if label is None else label
    pieces, row_length = facets.split(values, [d for d in values.dims if d != "channel"], title)
    columns = facets.fit(row_length, 4)
    cell = size / width

    plots = []
    for position, (caption, piece) in enumerate(pieces):
        colorbar = facets.ends_row(position, columns, len(pieces))
        cells = xr.DataArray(piece.values.reshape(grid.shape))
        tiles = table(cells, label, limits, colorbar=colorbar, channels=grid)
        strength = np.abs(cells.values[y, x] - max(limits[0], 0)) / (limits[1] - max(limits[0], 0))
        ink = np.where(strength > (0.65 if limits[0] < 0 else 0.55), "#ffffff", style.INK)
        font = f"{np.clip(1.4 * cell / max(map(len, placed)), 7, 11):.0f}px"
        names = {"x": x, "y": y, "text": placed, "ink": ink}
        texts = style.element(hv.Labels, names, text_color="ink", text_font_size=font)
        box = {"x0": x - 0.45, "y0": y - 0.45, "x1": x + 0.45, "y1": y + 0.45}
        box = {corner: each[outlined] for corner, each in box.items()}
        line = style.ALARM if limits[0] >= 0 else style.INK
        outlines = style.element(hv.Rectangles, box, fill_color=None, line_color=line, line_width=2)
        options = table_figure(cells, caption, size) | {"xlabel": "", "ylabel": ""}
        options |= style.figure(caption, size, round(cell * len(grid)), style.hide_axes)
        plots.append((tiles * outlines * texts).opts(hv.opts.Overlay(**options)))
    return facets.arrange(plots, columns)
