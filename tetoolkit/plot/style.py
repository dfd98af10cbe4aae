"""What all plots share: the backend, colours and the look of a figure."""

import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from typing import Any, cast

import holoviews as hv
import numpy as np
from bokeh.models import BasicTickFormatter, CustomJSHover, HoverTool, NoOverlap
from bokeh.palettes import RdBu11, YlGnBu9, interp_palette

from tetoolkit.plot import captions

INK = "#222222"
MUTED = "#777777"
FAINT = "#e4e4e4"
ALARM = "#cc1122"
EXPLAINED = "#b87a00"
SIMULTANEOUS = "#8a3ffc"

SEQUENTIAL = list(interp_palette(YlGnBu9[::-1], 256))
#: For links: without the palest part, so that a weak link differs from none.
LINK_SCALE = SEQUENTIAL[76:]
DIVERGING = list(interp_palette(RdBu11, 255))

#: Okabe and Ito's colour-blind-safe colours, then some of Paul Tol's.
PALETTE = (
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"),
    *("#882255", "#999933", "#332288", "#44aa99", "#888888", "#000000"),
)
_METHODS = ("calibrated", "cmi", "la1", "la2", "uniform", "pairwise", "granger")
METHOD_COLORS = dict(zip(_METHODS, PALETTE, strict=False))
_COLOR_BAR: dict[str, Any] = {"width": 10, "padding": 6, "title_text_font_style": "normal"}
_COLOR_BAR |= {"bar_line_color": None, "major_tick_line_color": None}
# Bokeh prints NaN without asking a formatter, so a tooltip names its column as the format.
_NUMBER_OR_DASH = """const shown = cells.data[format][special_vars.index]
return isNaN(shown) ? "–" : `${+shown.toPrecision(3)}`"""


def load_extension() -> None:
    """Load HoloViews' Bokeh backend; in a notebook its scripts too, inline to work offline.

    The first use of `te.plot` does this. Call it if that cell's output was cleared, and plots
    stay blank after the page is reloaded.

    Examples
    --------
    >>> load_extension()
    >>> "bokeh" in hv.Store.loaded_backends()
    True
    """
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    _load_once(shell and shell.execution_count)


@cache
def _load_once(_execution_count: int | None) -> None:
    hv.extension("bokeh", inline=True, logo=False)


def method_colors(methods: Iterable[object]) -> dict[str, str]:
    """A colour for each method: its own where it has one, otherwise the next free one."""
    listed = list(dict.fromkeys(map(str, methods)))
    taken = {METHOD_COLORS.get(name) for name in listed}
    free = [c for c in PALETTE[len(_METHODS) :] + PALETTE[: len(_METHODS)] if c not in taken]
    others = [name for name in listed if name not in METHOD_COLORS]
    return {
        name: METHOD_COLORS.get(name) or free[others.index(name) % len(free)] for name in listed
    }


def color_scale(label: str, limits: Sequence[float], palette: list[str]) -> dict[str, Any]:
    """The options that colour by value. Limits of opposite sign give a diverging scale."""
    return {
        "cmap": DIVERGING if limits[0] < 0 < limits[1] else palette,
        "clim": tuple(limits),
        "clipping_colors": {"NaN": FAINT},
        "clabel": captions.plain(label),
        "colorbar_opts": _COLOR_BAR,
        "cformatter": "%.6g",  # 0.0002 for 2.000e-4
    }


def element(kind: Any, columns: Mapping[str, Any], label: str = "", **options: Any) -> Any:
    """A styled element, whose coordinates are the first of ``columns``. A label is for a legend."""
    columns = {key: captions.plain_column(np.asarray(column)) for key, column in columns.items()}
    keys, n = list(columns), len(kind.kdims)
    made = kind(columns, keys[:n], keys[n:], label=captions.plain(label), datatype=["dictionary"])
    return made.opts(**{"show_legend": bool(label), "backend": "bokeh", **options})


def labels(columns: Mapping[str, Any], pixels: float, **options: Any) -> hv.Labels:
    """Texts on white, which can be read over lines and dark cells."""
    look: Any = {"text_font_size": f"{pixels:.0f}px", "text_color": INK, "border_radius": 6}
    return element(hv.Labels, columns, background_fill_color="white", **look, **options)


def joined(keys: Sequence[str], *groups: Sequence[Any]) -> dict[str, np.ndarray]:
    """Groups of marks as one table, since each element costs time in a frame.

    A group has a value for each key, and its values are broadcast against each other.
    """
    columns = zip(*(np.broadcast_arrays(*group) for group in groups), strict=True)
    return {key: np.concatenate(parts, axis=None) for key, parts in zip(keys, columns, strict=True)}


def figure(
    title: str, width: int, height: int, *hooks: Callable[..., None], **options: Any
) -> dict[str, Any]:
    """The options of a figure whose frame is ``width`` by ``height`` pixels."""
    for name in options.keys() & {"xlabel", "ylabel"}:
        options[name] = captions.plain(options[name])
    return {
        # HoloViews takes braces in a title for fields to fill in.
        "title": captions.plain(title).replace("{", "{{").replace("}", "}}"),
        "frame_width": width,
        "frame_height": height,
        "fontsize": {"title": "11pt", "legend": "9pt"},
        "active_tools": ["pan"],  # the wheel keeps scrolling the page
        "shared_axes": False,
        "toolbar": "above",
        "hooks": [_finish, *hooks],
        "backend": "bokeh",
        **options,
    }


def hide_axes(plot: Any, _element: Any) -> None:
    """A hook that removes the frame and the ticks, but keeps the axis labels as captions."""
    plot.state.outline_line_color = None
    for axis in plot.state.axis:
        axis.update(
            major_label_text_font_size="0px",
            major_tick_line_color=None,
            axis_label_text_font_size="11px",
            axis_label_text_color=MUTED,
        )


def _finish(plot: Any, _element: Any) -> None:
    """Set what HoloViews has no option for."""
    state = plot.state
    if "styled" in state.tags:
        return
    state.tags.append("styled")
    state.output_backend = "canvas"  # a page has only a few WebGL contexts
    state.frame_align = False  # in a grid, aligning frames cuts off colour bars
    state.toolbar.update(logo=None, autohide=True)
    state.outline_line_color = "#bbbbbb"
    state.title.text_color = INK
    for tool in (each for each in state.toolbar.tools if isinstance(each, HoverTool)):
        if "@{opacity}" in tool.formatters:
            cells = {"cells": cast(Any, tool.renderers)[0].data_source}
            tool.formatters = {"@{opacity}": CustomJSHover(args=cells, code=_NUMBER_OR_DASH)}
    for axis in state.axis:
        axis.update(
            axis_label_text_font_style="normal",
            axis_line_color=None,
            major_label_policy=NoOverlap(min_distance=2),
            major_tick_line_color="#bbbbbb",
            major_tick_in=0,
            major_tick_out=3,
            minor_tick_line_color=None,
        )
        if isinstance(axis.formatter, BasicTickFormatter):
            axis.formatter.power_limit_low = -6  # 0.0004, and not 4.000e-4
