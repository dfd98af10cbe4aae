"""Networks that change: a matrix with a slider, and each link's course."""

from typing import Any

import holoviews as hv
import numpy as np
import xarray as xr
from bokeh.models import ColumnDataSource, CustomJS
from bokeh.models.widgets.sliders import Slider

from tetoolkit._runtime.errors import InputError
from tetoolkit.network.graphs import PAIR
from tetoolkit.plot import captions, lines, style
from tetoolkit.plot.heatmaps import color_limits, table, table_figure

_MOST_FAINT = 200  # courses drawn in grey
_SHOW_FRAME = """
const at = cb_obj.value, n = cells.get_length(), data = {...cells.data}
for (const name of frames.columns())
    data[name] = frames.data[name].slice(at * n, (at + 1) * n)
cells.data = data
heading.text = titles[at]
"""


def network_in_time(
    result: xr.Dataset, *, title: str = "", size: int | None = None
) -> hv.Rectangles:
    """The causal matrix of each window, with a slider for the time. It works in a saved page too.

    It opens at the window with the strongest links. All windows share one colour scale.

    ``result`` is from `te.windowed_network`, or `te.compare_networks` over time or frequency.
    ``size`` is the longer side of the matrix, in pixels.

    Examples
    --------
    >>> import tetoolkit as te
    >>> sim = te.simulate("switching", n_samples=1200)
    >>> matrix = network_in_time(te.windowed_network(sim, window=200, estimator="linear"))
    >>> len(matrix) == sim.sizes["channel"] ** 2
    True
    """
    name, along = _shown(result)
    result = result[[name, "significant", "p_value"]].transpose(along, *PAIR)
    p_value, significant = result["p_value"].values, result["significant"].values.astype(bool)
    shown = result[name].where(np.isfinite(p_value))
    opacity = 1.0 * (significant | np.isnan(p_value))
    links = np.where(significant, shown.values, 0)
    first = int(np.abs(links).sum(axis=(1, 2)).argmax())
    label = f"{title}, " * bool(title) + _axis_label(result[along])
    titles = [captions.plain(f"{label}: {at}") for at in captions.names(result, along)]

    def add_slider(plot: Any, _element: Any) -> None:
        cells = plot.handles["source"]
        at = slice(None), *(np.ceil(cells.data[edge]).astype(int) for edge in ("bottom", "left"))
        columns = {"value": shown.values, "opacity": opacity, "p_value": p_value}
        columns |= {"fill_color": shown.values, "fill_alpha": opacity}  # HoloViews' own copies
        frames = ColumnDataSource({key: each[at].ravel() for key, each in columns.items()})
        slider = Slider(start=0, end=len(titles) - 1, value=first)
        slider.update(show_value=False, tooltips=False, sizing_mode="stretch_width")
        arguments: dict[str, Any] = {"cells": cells, "frames": frames, "titles": titles}
        arguments["heading"] = plot.state.title
        slider.js_on_change("value", CustomJS(args=arguments, code=_SHOW_FRAME))
        plot.state.add_layout(slider, "below")

    cells = table(
        shown[first],
        _value_label(result, name),
        color_limits(links, signed=name != "te"),
        # A large table leaves out its blank cells, so those that another window needs are faint.
        opacity=np.maximum(opacity[first], 1e-6 * opacity.max(axis=0)),
        details={"p-value": p_value[first]},
        palette=style.LINK_SCALE,
    )
    options = table_figure(shown[first], titles[first], size)
    options["hooks"] += [add_slider] * (len(titles) > 1)
    return cells.opts(**options)


def link_courses(
    result: xr.Dataset, *, title: str = "", size: lines.Size = (620, 260)
) -> hv.Overlay:
    """Each link's transfer entropy, or its difference between conditions, over time or frequency.

    Links that are significant anywhere are coloured (the strongest 12), with a dot wherever they
    are, and with their interval if the result has one. The other pairs are grey.

    ``result`` is as for `network_in_time`. ``size`` is the frame's, in pixels.

    Examples
    --------
    >>> import tetoolkit as te
    >>> sim = te.simulate("switching", n_samples=1200)
    >>> courses = link_courses(te.windowed_network(sim, window=200, estimator="linear"))
    >>> "x1 → x2" in [each.label for each in courses]
    True
    """
    name, along = _shown(result)
    x = result[along].values

    def by_link(variable: str) -> np.ndarray:
        return result[variable].transpose(*PAIR, along).values.reshape(-1, len(x))

    values, significant = by_link(name), by_link("significant").astype(bool)
    labels = np.add.outer(
        captions.names(result, "source") + " → ", captions.names(result, "target")
    )
    is_link = significant.any(axis=1)
    order = np.lexsort((-np.nan_to_num(np.abs(values)).max(axis=1), ~is_link))
    coloured, faint = np.split(order, [min(is_link.sum(), len(style.PALETTE))])

    broken = np.pad(values[faint[:_MOST_FAINT]], ((0, 0), (0, 1)), constant_values=np.nan)
    others = {"x": np.tile(np.append(x, x[-1]), len(broken)), "y": broken.ravel()}
    layers = [style.element(hv.Curve, others, color=style.MUTED, alpha=0.4, line_width=1)]
    for link, color in zip(coloured, style.PALETTE, strict=False):
        label, marked = labels.flat[link], significant[link]
        if "low" in result:
            known = np.isfinite(by_link("low")[link])
            band = {"x": x[known]} | {end: by_link(end)[link, known] for end in ("low", "high")}
            layers.append(style.element(hv.Area, band, color=color, alpha=0.2, line_width=0))
        course = {"x": x, "y": values[link]}
        layers.append(style.element(hv.Curve, course, label, color=color, line_width=2.5))
        dots: dict[str, Any] = {key: column[marked] for key, column in course.items()}
        dots |= {"link": np.full(marked.sum(), label), "p": by_link("p_value")[link, marked]}
        tooltip = "<b>@link</b><br>@y{0.0000}, p = @p"
        layers.append(style.element(hv.Points, dots, color=color, size=9, hover_tooltips=tooltip))
    titles = {"xlabel": _axis_label(result[along]), "ylabel": _value_label(result, name)}
    return lines.chart(layers, title, size, legend_position="right", padding=(0.02, 0.08), **titles)


def _shown(result: Any) -> tuple[str, str]:
    """The variable to draw, and the dimension along which it changes."""
    if isinstance(result, xr.Dataset) and {"significant", "p_value"} <= set(result):
        name = "difference" if "difference" in result else "te"
        along = [dim for dim in result["significant"].dims if dim not in PAIR]
        if name in result and len(along) == 1 and result["significant"].ndim == 3:
            return name, str(along[0])
    raise InputError(
        "This plot needs networks over time or frequency, as from te.windowed_network or a "
        "comparison of its results. For one network, use te.plot.causal_matrix."
    )


def _axis_label(values: xr.DataArray) -> str:
    return captions.time_label(values).replace("time", str(values.name), 1)


def _value_label(result: xr.Dataset, name: str) -> str:
    what = captions.value_label({"measure": "te", **result.attrs})
    return what if name == "te" else f"difference in {what}"
