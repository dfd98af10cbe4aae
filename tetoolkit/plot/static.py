"""Plots as PDF, SVG or PNG, with no browser.

A plot's look is set by Bokeh's options and hooks, which HoloViews' own Matplotlib backend ignores.
So the finished Bokeh figure is redrawn instead, and each plot is written only once.
"""

import io
import warnings
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import holoviews as hv
import matplotlib.style
import numpy as np
from bokeh import models
from bokeh.core.property.vectorization import Field
from bokeh.models.annotations.geometry import Span
from bokeh.models.annotations.legends import ColorBar
from matplotlib import dates, font_manager
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator
from matplotlib.transforms import Bbox, offset_copy

from tetoolkit.plot import glyphs, style
from tetoolkit.plot.glyphs import POINTS_PER_PIXEL, Layer, font_points, text

_PIXELS_PER_INCH = 96
_GAP = 14  # pixels between the plots of a grid
_MS_PER_DAY = 86_400_000
_FONTS = ("Arial", "Helvetica", "Liberation Sans")
# For names in Chinese, Japanese and Korean, on Linux, Windows and macOS.
_FALLBACK_FONTS = ("Noto Sans CJK JP", "Microsoft YaHei", "Malgun Gothic", "Arial Unicode MS")
_SETTINGS = {
    "font.size": 9,
    "text.parse_math": False,  # users' text stays text
    "text.color": style.INK,
    "pdf.fonttype": 42,  # embedded TrueType, since journals refuse Type 3
    "svg.fonttype": "none",  # text that can be edited
    "svg.hashsalt": "tetoolkit",
    "axes.linewidth": 0.6,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-5, 8),
}


def picture(plot: Any, kind: str = "svg", dpi: int = 600) -> bytes:
    """A HoloViews object as a "pdf", "svg" or "png" file's contents."""
    return _file(_grid(hv.render(plot, backend="bokeh")), kind, dpi)


def pictures(rows: Sequence[Sequence[Any]]) -> list[bytes]:
    """Each row of plots as an SVG. All have limits and the same elements, and share a figure."""
    if not rows:
        return []
    pipe = hv.streams.Pipe(data=rows[0][0])
    figure = hv.render(hv.DynamicMap(lambda data: data, streams=[pipe]), backend="bokeh")

    def placed(row: Sequence[Any]) -> Iterator[tuple[Any, int, int]]:
        for column, plot in enumerate(row):
            pipe.send(plot)
            for axis, name in ((figure.x_range, "xlim"), (figure.y_range, "ylim")):
                axis.start, axis.end = plot.opts.get().kwargs[name]
            yield figure, 0, column

    return [_file(placed(row), "svg", 600) for row in rows]


def _file(placed: Iterable[tuple[Any, int, int]], kind: str, dpi: int) -> bytes:
    installed = [name for name in _FONTS if name in font_manager.get_font_names()]
    fallbacks = [name for name in _FALLBACK_FONTS if name in font_manager.get_font_names()]
    fonts = {"font.family": [*installed[:1], "DejaVu Sans", *fallbacks]}
    with matplotlib.style.context(["default", _SETTINGS, fonts]), warnings.catch_warnings():
        if kind == "svg":  # its text is drawn by the viewer, with the viewer's fonts
            warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure = Figure(dpi=_PIXELS_PER_INCH)
        FigureCanvasAgg(figure)
        _arrange(figure, [(_frame(figure, each), row, column) for each, row, column in placed])
        undated = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}.get(kind)
        figure.savefig(file := io.BytesIO(), format=kind, dpi=dpi, metadata=undated)
    return file.getvalue()


def _grid(model: Any) -> list[tuple[Any, int, int]]:
    """Each figure, with its row and column."""
    if isinstance(model, models.Plot):
        return [(model, 0, 0)]
    if isinstance(model, models.Column):  # a title above a grid
        return _grid(model.children[-1])
    if not isinstance(model, models.GridPlot):
        raise glyphs.unsupported(type(model).__name__)
    return [each[:3] for each in model.children if isinstance(each[0], models.Plot)]


def _frame(figure: Figure, plot: Any) -> Axes:
    """Draw one Bokeh figure at its own size, in the corner of ``figure``."""
    size = plot.frame_width or plot.width, plot.frame_height or plot.height
    axes = figure.add_axes((0, 0, size[0] / figure.bbox.width, size[1] / figure.bbox.height))
    for part in [*plot.renderers, *(each for each in plot.center if isinstance(each, Span))]:
        if part.visible:
            glyphs.draw(axes, _layer(part))
    for spine in axes.spines.values():
        spine.set_color(style.MUTED if plot.outline_line_color else "none")
    for name, axis in (("x", axes.xaxis), ("y", axes.yaxis)):
        limits = getattr(plot, f"{name}_range")
        if isinstance(limits, models.FactorRange):
            raise glyphs.unsupported("categorical axis")
        is_log = isinstance(getattr(plot, f"{name}_scale"), models.LogScale)
        ends = glyphs.numbers([limits.start, limits.end])
        axes.set(**{f"{name}scale": "log" if is_log else "linear"})
        axes.set(**{f"{name}lim": ends if np.isfinite(ends).all() else None})
        _axis(axis, getattr(plot, f"{name}axis")[0], size[name == "y"])
        if color := getattr(plot, f"{name}grid")[0].grid_line_color:
            axis.grid(color=color, linewidth=0.6)
    for bar in plot.select({"type": ColorBar}):
        _color_bar(axes, bar, size[0])
    above = sum(_legend(axes, plot, legend) for legend in plot.legend if legend.visible)
    if plot.title and plot.title.text:
        font = {"size": font_points(plot.title.text_font_size) - 1, "weight": "bold"}
        axes.set_title(text(plot.title.text), font, "left", pad=6 + above, y=1)
    return axes


def _layer(renderer: Any) -> Layer:
    if hasattr(renderer, "glyph"):
        return Layer(renderer.glyph, dict(renderer.data_source.data))
    return Layer(renderer, {})


def _axis(axis: Axis, model: Any, pixels: int) -> None:
    """Copy an axis' label and ticks."""
    font = font_points(model.major_label_text_font_size)
    if model.visible:
        label_font = font_points(model.axis_label_text_font_size)
        axis.set_label_text(text(model.axis_label), size=label_font, color=style.INK)
    axis.set_minor_locator(NullLocator())
    length = POINTS_PER_PIXEL * model.major_tick_out * bool(model.major_tick_line_color)
    shown = {"label1On": bool(font and model.visible), "tick1On": model.visible}
    axis.set_tick_params(**shown, labelsize=font or 1, length=length, width=0.6, color=style.MUTED)
    low, high = sorted(axis.get_view_interval())
    if isinstance(model.ticker, models.FixedTicker):
        ticks = [tick for tick in model.ticker.ticks if low <= tick <= high]
        labels = [text(model.major_label_overrides.get(tick, f"{tick:g}")) for tick in ticks]
        is_turned = model.major_label_orientation not in (0, "horizontal")
        axis.set_ticks(ticks, labels, rotation=90 * is_turned)
        _thin_out(axis)
    elif isinstance(model, models.DatetimeAxis):
        locator = dates.AutoDateLocator(minticks=3, maxticks=max(7, pixels // 70))
        days = locator.tick_values(*dates.num2date([low / _MS_PER_DAY, high / _MS_PER_DAY]))
        days = [day for day in days if low <= day * _MS_PER_DAY <= high]
        formatter = dates.ConciseDateFormatter(locator)
        axis.set_ticks(np.multiply(days, _MS_PER_DAY), formatter.format_ticks(days))
        if model.visible and formatter.get_offset():
            axis.label.set_text(f"{axis.get_label_text()} ({formatter.get_offset()})")
    elif axis.get_scale() == "log":
        axis.set_major_formatter("{x:g}")
    else:
        is_whole = getattr(model.ticker, "min_interval", 0) >= 1
        axis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=is_whole))
        _scale_in_label(axis)


def _scale_in_label(axis: Axis) -> None:
    """Move a factor such as 1e-5 from the corner, where it would meet the title, to the label."""
    formatter = axis.get_major_formatter()
    formatter.set_locs(list(axis.get_majorticklocs()))
    axis.get_offset_text().set_visible(False)
    if (factor := formatter.get_offset()) and axis.get_ticklabels():
        axis.label.set_text(f"{axis.get_label_text()} (× {factor})".strip())


def _thin_out(axis: Axis) -> None:
    """Hide each tick label that would touch the one before."""
    last = Bbox.null()
    for label in axis.get_ticklabels():
        box = label.get_window_extent().padded(-1)
        if np.isfinite(last.x0) and box.overlaps(last):
            label.set_visible(False)
        else:
            last = box


def _color_bar(axes: Axes, bar: Any, width: int) -> None:
    beside = axes.inset_axes((1 + 10 / width, 0, 10 / width, 1))
    drawn = axes.figure.colorbar(glyphs.color_scale(bar.color_mapper), beside)
    drawn.set_label(text(bar.title))
    beside.tick_params(labelsize=8, length=2, width=0.6, color=style.MUTED)
    beside.spines["outline"].set_visible(False)


def _legend(axes: Axes, plot: Any, legend: Any) -> float:
    """Draw a legend, and return the height in points that it takes above the frame."""
    samples: dict[str, Any] = {}
    for item in legend.items:
        layer = _layer(item.renderers[0])
        if isinstance(item.label, Field):
            for row, label in enumerate(layer.columns[item.label.field]):
                if text(label) not in samples:
                    samples[text(label)] = layer.row(row).sample()
        elif item.visible and len(layer):
            samples[text(item.label.value)] = layer.row(item.index or 0).sample()
    if not samples:
        return 0
    place: dict[str, Any] = {"loc": "best"}
    if legend in plot.above:
        place = {"loc": "lower left", "bbox_to_anchor": (0, 1)}
    elif legend in plot.right:
        place = {"loc": "upper left", "bbox_to_anchor": (1, 1)}
    elif legend in plot.below:
        depth = (axes.bbox.y0 - (axes.xaxis.get_tightbbox() or axes.bbox).y0) * POINTS_PER_PIXEL
        under = offset_copy(axes.transAxes, axes.figure.figure, y=-depth, units="points")
        place = {"loc": "upper left", "bbox_to_anchor": (0, 0), "bbox_transform": under}
    elif isinstance(legend.location, str):
        corner = legend.location.replace("top", "upper").replace("bottom", "lower")
        place = {"loc": corner.replace("_", " ")}
    drawn = axes.legend(
        samples.values(),
        samples.keys(),
        ncols=legend.ncols if isinstance(legend.ncols, int) else 1,
        fontsize=font_points(legend.label_text_font_size) - 0.5,
        edgecolor="none",
        borderaxespad=0.2,
        handlelength=1.6,
        handletextpad=0.4,
        columnspacing=1,
        **place,
    )
    return drawn.get_window_extent().height * POINTS_PER_PIXEL * (legend in plot.above)


def _arrange(figure: Figure, frames: list[tuple[Axes, int, int]]) -> None:
    """Align the frames in rows and columns, and fit the figure around them and their labels."""
    sizes = [np.array(axes.bbox.size) for axes, *_ in frames]
    # The room that each column and row takes before and after its frames' left or top edge.
    room = np.zeros((2, 2, 1 + max(max(place) for _, *place in frames)))
    for axes, row, column in frames:
        inner, outer = axes.bbox, axes.get_tightbbox() or axes.bbox
        across = np.array([inner.x0 - outer.x0, outer.x1 - inner.x0]) + _GAP / 2
        down = np.array([outer.y1 - inner.y1, inner.y1 - outer.y0]) + _GAP / 2
        room[0, :, column] = np.maximum(room[0, :, column], across)
        room[1, :, row] = np.maximum(room[1, :, row], down)
    edges, total = room.sum(axis=1).cumsum(axis=1) - room[:, 1], room.sum(axis=(1, 2))
    figure.set_size_inches(*total / _PIXELS_PER_INCH)
    for (axes, row, column), size in zip(frames, sizes, strict=True):
        corner = edges[0, column], total[1] - edges[1, row] - size[1]
        axes.set_position((*corner / total, *size / total))
