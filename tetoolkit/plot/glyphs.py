"""Bokeh's glyphs, drawn on Matplotlib axes. Bokeh's lengths are in pixels."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from bokeh.core.property.vectorization import Field, Value
from bokeh.models import CategoricalColorMapper, ContinuousColorMapper, LogColorMapper, Scatter
from matplotlib import colors
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.lines import Line2D
from matplotlib.markers import MarkerStyle
from matplotlib.patches import Patch
from matplotlib.path import Path
from matplotlib.transforms import Affine2D

from tetoolkit._runtime.errors import InputError

POINTS_PER_PIXEL = 0.75
_MOST_VERTICES = 20_000  # a longer line would make a vector file large and slow

_CROSS = Path(0.707 * np.array([[-1, -1], [1, 1], [-1, 1], [1, -1]]), [1, 2, 1, 2])
_POLYGONS: dict[str, list[tuple[float, float]]] = {
    "square": [(-1, -1), (1, -1), (1, 1), (-1, 1)],
    "diamond": [(0, -1), (0.67, 0), (0, 1), (-0.67, 0)],
    "triangle": [(-1, -0.58), (1, -0.58), (0, 1.15)],
}
#: Outlines in units of half a marker's size.
_MARKERS = {
    "circle": Path.unit_circle(),
    "circle_x": Path.make_compound_path(Path.unit_circle(), _CROSS),
    "x": _CROSS,
    **{name: Path([*points, points[0]], closed=True) for name, points in _POLYGONS.items()},
}


def unsupported(what: object) -> InputError:
    """The error for a part of a plot that cannot be drawn without a browser."""
    return InputError(f"This plot has a {what}, which only a browser can draw. Save it as .html.")


def numbers(values: Any) -> np.ndarray:
    """Coordinates as floats, with dates in milliseconds as Bokeh counts them."""
    values = np.asarray(values)
    if values.dtype.kind == "M" or hasattr(values.flat[0] if values.size else 0, "timetuple"):
        return (values.astype("M8[us]") - np.datetime64(0, "ms")) / np.timedelta64(1, "ms")
    return values.astype(float)


def text(label: object) -> str:
    """A label without the invisible joiners that shield it from Bokeh."""
    return str(label or "").replace("\u2060", "")


def font_points(size: str) -> float:
    """A CSS font size, such as "12px", in points."""
    return float(size[:-2]) * (1 if size.endswith("pt") else POINTS_PER_PIXEL)


def color_scale(mapper: Any) -> Any:
    """The same colours for the same values."""
    palette = colors.ListedColormap(mapper.palette).with_extremes(bad=_rgba(mapper.nan_color))
    norm = colors.LogNorm if isinstance(mapper, LogColorMapper) else colors.Normalize
    return ScalarMappable(norm(mapper.low, mapper.high), palette)


def _rgba(color: Any) -> tuple[float, float, float, float]:
    is_clear = color is None or color in ("transparent", "rgba(0, 0, 0, 0)")
    return (0, 0, 0, 0) if is_clear else colors.to_rgba(color)


@dataclass(frozen=True)
class Layer:
    """A glyph or an annotation, with its columns of data."""

    glyph: Any
    columns: dict[str, Any]

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()), [0]))

    def __getitem__(self, name: str) -> Any:
        """One property, for each row."""
        spec = getattr(self.glyph, name)
        if isinstance(spec, str) and spec in self.columns and name not in ("marker", "line_color"):
            spec = Field(spec)
        if isinstance(spec, Field):
            return self.columns[spec.field]
        return [spec.value if isinstance(spec, Value) else spec] * len(self)

    def numbers(self, *names: str) -> np.ndarray:
        """Several numeric properties, as (row, property)."""
        return np.stack([numbers(self[name]) for name in names], axis=-1)

    def colors(self, part: str) -> np.ndarray:
        """The RGBA of the "line", the "fill" or the "text", for each row."""
        values = self[f"{part}_color"]
        mapper = getattr(getattr(self.glyph, f"{part}_color"), "transform", None)
        if isinstance(mapper, ContinuousColorMapper):
            rgba = color_scale(mapper).to_rgba(np.ma.masked_invalid(numbers(values)))
        else:
            named = {value: value for value in values}
            if isinstance(mapper, CategoricalColorMapper):
                named = dict.fromkeys(values) | dict(
                    zip(mapper.factors, mapper.palette, strict=False)
                )
            known = {value: _rgba(color) for value, color in named.items()}
            rgba = np.array([known[value] for value in values], dtype=float)
        rgba[:, 3] *= np.nan_to_num(numbers(self[f"{part}_alpha"]))
        return rgba

    def stroke(self) -> dict[str, Any]:
        """The options of a collection's lines."""
        widths, dash = numbers(self["line_width"]), self["line_dash"][0]
        # Matplotlib counts dashes in line widths.
        style = (0, np.resize(dash, 2 * len(dash)) / max(widths[0], 0.1)) if len(dash) else "-"
        return {
            "edgecolors": self.colors("line"),
            "linewidths": POINTS_PER_PIXEL * widths,
            "linestyles": [style],
            "capstyle": {"square": "projecting"}.get(cap := self["line_cap"][0], cap),
        }

    def row(self, index: int) -> "Layer":
        """The layer of one row."""
        return Layer(
            self.glyph, {key: each[index : index + 1] for key, each in self.columns.items()}
        )

    def sample(self) -> Line2D | Patch:
        """What stands for the first row in a legend."""
        stroke = self.stroke()
        ink, width = stroke["edgecolors"][0], stroke["linewidths"][0]
        if isinstance(self.glyph, Scatter):
            marker = MarkerStyle(_MARKERS[self["marker"][0]])
            return Line2D([], [], ls="", marker=marker, mfc=self.colors("fill")[0], mec=ink)
        if hasattr(self.glyph, "fill_color"):
            return Patch(facecolor=self.colors("fill")[0], edgecolor=ink, linewidth=width)
        return Line2D([], [], color=ink, linewidth=width, linestyle=stroke["linestyles"][0])


def draw(axes: Axes, layer: Layer) -> None:
    """Draw ``layer`` over what is there."""
    kind = type(layer.glyph).__name__
    if kind not in _PAINTERS:
        raise unsupported(kind)
    if len(layer):
        before = {*axes.get_children()}
        _PAINTERS[kind](axes, layer)
        for artist in {*axes.get_children()} - before:
            artist.set_zorder(1 + len(before) / (1 + len(before)))


def _line(axes: Axes, layer: Layer) -> None:
    line = LineCollection([layer.numbers("x", "y")], **layer.row(0).stroke())
    axes.add_collection(line).set_rasterized(len(layer) > _MOST_VERTICES)


def _segments(axes: Axes, layer: Layer) -> None:
    ends = layer.numbers("x0", "y0", "x1", "y1").reshape(-1, 2, 2)
    axes.add_collection(LineCollection(list(ends), **layer.stroke()))


def _span(axes: Axes, layer: Layer) -> None:
    at = numbers(layer.glyph.location)
    is_level = layer.glyph.dimension == "width"
    ends = np.array([[0, at], [1, at]])[:, :: 1 if is_level else -1]
    transform = axes.get_yaxis_transform() if is_level else axes.get_xaxis_transform()
    axes.add_collection(LineCollection([ends], transform=transform, **layer.stroke()))


def _outlines(layer: Layer) -> list[np.ndarray]:
    """Each row's points. A polygon with holes comes in nested lists, and has none here."""
    pairs = zip(layer["xs"], layer["ys"], strict=True)
    return [np.stack([numbers(x).ravel(), numbers(y).ravel()], axis=1) for x, y in pairs]


def _lines(axes: Axes, layer: Layer) -> None:
    axes.add_collection(LineCollection(_outlines(layer), **layer.stroke()))


def _polygons(axes: Axes, layer: Layer, outlines: Any = None) -> None:
    outlines = _outlines(layer) if outlines is None else outlines
    axes.add_collection(PolyCollection(outlines, facecolors=layer.colors("fill"), **layer.stroke()))


def _rectangles(axes: Axes, layer: Layer) -> None:
    corners = layer.numbers("left", "right", "bottom", "top")[:, [[0, 2], [1, 2], [1, 3], [0, 3]]]
    _polygons(axes, layer, corners)


def _markers(axes: Axes, layer: Layer) -> None:
    if unknown := set(layer["marker"]) - set(_MARKERS):
        raise unsupported(f"{unknown.pop()} marker")
    x, y, size, angle = layer.numbers("x", "y", "size", "angle").T
    kept = np.isfinite(x + y)  # Matplotlib drops the others, and the outlines must stay in step
    stroke = layer.stroke()
    points = axes.scatter(
        x[kept],
        y[kept],
        (POINTS_PER_PIXEL * size[kept] / 2) ** 2,
        facecolors=layer.colors("fill")[kept],
        edgecolors=stroke["edgecolors"][kept],
        linewidths=stroke["linewidths"][kept],
    )
    shapes = list(zip(np.array(layer["marker"])[kept], angle[kept], strict=True))
    paths = {
        shape: _MARKERS[shape[0]].transformed(Affine2D().rotate(shape[1])) for shape in {*shapes}
    }
    points.set_paths([paths[shape] for shape in shapes])


def _texts(axes: Axes, layer: Layer) -> None:
    inks = layer.colors("text")
    for row, (x, y, dx, dy) in enumerate(layer.numbers("x", "y", "x_offset", "y_offset")):
        behind = layer["background_fill_color"][row]
        axes.annotate(
            text(layer["text"][row]),
            (x, y),
            (POINTS_PER_PIXEL * dx, -POINTS_PER_PIXEL * dy),
            textcoords="offset points",
            color=inks[row],
            fontsize=font_points(layer["text_font_size"][row]),
            ha=layer["text_align"][row],
            va={"middle": "center"}.get(base := layer["text_baseline"][row], base),
            bbox=behind and {"boxstyle": "round,pad=0.03,rounding_size=0.4", "fc": behind, "lw": 0},
        )


def _image(axes: Axes, layer: Layer) -> None:
    scale = color_scale(layer.glyph.color_mapper)
    x, y, width, height = layer.numbers("x", "y", "dw", "dh")[0]
    axes.imshow(
        layer["image"][0],
        cmap=scale.cmap,
        norm=scale.norm,
        aspect="auto",
        interpolation="none",
        origin="lower",
        extent=(x, x + width, y, y + height),
    )


_PAINTERS: dict[str, Callable[[Axes, Layer], None]] = {
    "Line": _line,
    "MultiLine": _lines,
    "Segment": _segments,
    "Span": _span,
    "Patch": lambda axes, layer: _polygons(axes, layer.row(0), [layer.numbers("x", "y")]),
    "Patches": _polygons,
    "MultiPolygons": _polygons,
    "Quad": _rectangles,
    "Scatter": _markers,
    "Text": _texts,
    "Image": _image,
}
