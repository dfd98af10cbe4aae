"""The parts of a partial information decomposition, as stacked bars."""

import holoviews as hv
import numpy as np
import xarray as xr

from tetoolkit._runtime.errors import InputError
from tetoolkit.measures.decomposition import REDUNDANCIES
from tetoolkit.plot import captions, lines, style

# The parts lie along the axis in this order: first unique, redundant, second unique, synergistic.
_COLORS = [style.PALETTE[i] for i in (0, 2, 4, 3)]
_IN_ROW = np.array([[1, 1, 1, 1], [1, 1, 0, 0], [0, 1, 1, 0]], dtype=bool)


def decomposition(
    result: xr.Dataset, *, title: str = "", size: lines.Size = (480, 170)
) -> hv.Overlay:
    """What two sources transfer together and alone, as bars made of the four parts.

    ``result`` is from `te.decompose`. A part that is estimated below 0 has no width. The ``title``
    by default names the measure of redundancy. ``size`` is the frame's, in pixels.

    Examples
    --------
    >>> import tetoolkit as te
    >>> sim, lags = te.simulate("xor"), {"x1": 1, "x2": 2}
    >>> parts = te.decompose(sim, sources=["x1", "x2"], target="x3", source_lags=lags)
    >>> len(decomposition(parts).Rectangles.I)
    8
    """
    if not isinstance(result, xr.Dataset) or "synergistic" not in result:
        raise InputError("This plot needs the Dataset that te.decompose returns.")
    first, second = map(captions.plain, captions.names(result, "source"))
    names = np.array([f"unique to {first}", "redundant", f"unique to {second}", "synergistic"])
    unique = result["unique"].values
    values = np.array([unique[0], result["redundant"], unique[1], result["synergistic"]])
    edges = np.append(0, values.clip(0).cumsum())
    row, part = np.nonzero(_IN_ROW)
    corners = {"x0": edges[part], "y0": row - 0.38, "x1": edges[part + 1], "y1": row + 0.38}
    bars = style.element(
        hv.Rectangles,
        corners | {"part": names[part], "value": values[part]},
        fill_color="part",
        cmap=dict(zip(names.tolist(), _COLORS, strict=True)),
        line_width=0,
        show_legend=True,
        hover_tooltips="@part: @value{0.000}",
    )
    return lines.chart(
        [bars],
        title or f"Redundancy: {REDUNDANCIES[result.attrs['redundancy']]}",
        size,
        xlabel=f"transfer to {result.attrs['target']} ({result.attrs['units']})",
        ylabel="",
        xlim=(0, max(1.03 * edges[-1], 0.05)),
        ylim=(-0.6, 2.6),
        invert_yaxis=True,
        yticks=list(enumerate(["together", f"{first} alone", f"{second} alone"])),
        legend_position="bottom",
    )
