"""A HoloViews plot inside an ipywidgets box, updated in place."""

from collections.abc import Callable, Hashable
from typing import Any

import holoviews as hv
import ipywidgets as widgets
from bokeh.events import DoubleTap, RangesUpdate, Tap
from bokeh.models import BasicTicker, Column, CustomJS
from bokeh.models.annotations import BoxAnnotation
from bokeh.util.serialization import convert_datetime_type, is_datetime_type

from tetoolkit.panels.figure import Figure
from tetoolkit.plot import style

Cell = tuple[int, int]  # row, column
Outlined = tuple[int, int | None] | None  # a cell, a whole row, or nothing

_BOKEH_TICK_FONT, _TICK_FONT = "11px", "13px"
_LOW = 150  # pixels; a lower plot has room for few ticks
_RESET_ALL = "for (const figure of all) figure.reset.emit()"


class Canvas(widgets.Box):
    """A place for one plot, which fills it.

    ``height`` is in pixels on a screen 720 pixels high, and grows with the screen; or it is any
    CSS length. ``on_click`` gets the cell chosen by pointer or arrow keys; in a matrix of
    ``pairs`` that is never one on the diagonal. ``on_point`` gets the x and y of a click.
    """

    children: tuple[Figure, ...]

    def __init__(
        self,
        name: str,
        height: int | str,
        *,
        zooms: bool = True,
        on_click: Callable[[Cell], None] | None = None,
        on_point: Callable[[float, float], None] | None = None,
        pairs: bool = False,
    ) -> None:
        super().__init__()
        self.set_height(height)
        self.add_class("te-canvas")
        self.name = name  # of the Bokeh figure, by which a page's scripts can find it
        self.parts: list[Any] = []  # the HoloViews plots on show, from the top down
        self._zooms, self._on_click, self._pairs = zooms, on_click, pairs
        self._on_point = on_point
        self._outlined: Outlined = None
        self._rendered: list[Any] = []
        self._structure: Hashable = None
        self._content: Hashable = None

    def set_height(self, height: int | str) -> None:
        """Take another height, given as to the constructor."""
        self._pixels = None if isinstance(height, str) else height
        self.layout.height = f"calc({height} * var(--te-pixel))" if self._pixels else height

    def show(self, plot: Any, structure: Hashable = None, outlined: Outlined = None) -> None:
        """Draw a plot, or a Layout as a column.

        While ``structure`` stays the same, only the changes are sent, and a zoom is kept as
        long as it holds data.
        """
        self.parts = list(map(self._fitted, plot if isinstance(plot, hv.Layout) else [plot]))
        if not self._rendered or structure != self._structure:
            self._structure = structure
            self._render(outlined)
        else:
            self._next.event()
            zooms = self.children[0].zooms
            windows = [zooms.get(each.state) for each in self._rendered]
            if not all(map(_holds_data, windows, self.parts)):
                self.children[0].unzoom()
        self._finish(outlined)

    def show_once(
        self,
        content: Hashable,
        draw: Callable[[], Any],
        structure: Hashable = None,
        outlined: Outlined = None,
    ) -> None:
        """`show` the plot from ``draw``, unless this ``content`` is on show already."""
        if content == self._content:
            self._finish(outlined)
        else:
            self.show(draw(), structure, outlined)
            self._content = content

    def retry(self) -> bool:
        """Have the browser make the figure's view again if it has drawn none, and say so."""
        figures = self.children
        if all(figure.is_drawn for figure in figures):
            return False
        self.children = ()
        self.children = figures
        return True

    def close(self) -> None:
        """Free the plot and its widget."""
        self._discard()
        super().close()

    def _fitted(self, plot: Any) -> Any:
        # HoloViews finds new ranges only with shared axes, and if some element is framewise.
        # Matrices set their own limits, so they are spared that work.
        plot.traverse(specs=[hv.Element])[0].opts(framewise=True, backend="bokeh")
        return plot.opts(
            shared_axes=self._on_click is None,
            responsive=True,
            frame_width=None,
            frame_height=None,
            active_tools=["box_zoom"] if self._zooms else [],
            toolbar=None,
            backend="bokeh",
        )

    def _render(self, outlined: Outlined) -> None:
        self._discard()
        self._next = hv.streams.Stream.define("Next")()
        live = [
            hv.DynamicMap(lambda index=index: self.parts[index], streams=[self._next])
            for index in range(len(self.parts))
        ]
        self._rendered = [hv.renderer("bokeh").get_plot(each) for each in live]
        figure, *below = figures = [each.state for each in self._rendered]
        is_low = self._pixels is not None and self._pixels < _LOW * len(figures)
        for each in figures:
            each.x_range = figure.x_range
            for axis in each.yaxis if is_low else ():
                if isinstance(axis.ticker, BasicTicker):
                    axis.ticker.desired_num_ticks = 3
            for axis in each.axis:
                if axis.major_label_text_font_size == _BOKEH_TICK_FONT:
                    axis.major_label_text_font_size = _TICK_FONT
            each.min_border_top = each.min_border_bottom = 2
            each.toolbar.active_scroll = None  # the wheel scrolls the page
            each.js_on_event(DoubleTap, CustomJS(args={"all": figures}, code=_RESET_ALL))
        self._outline = BoxAnnotation(
            fill_alpha=0, line_alpha=1, line_color=style.INK, line_width=2
        )
        figure.add_layout(self._outline)
        self._move_outline(outlined)
        if self._on_click is not None:
            figure.on_event(Tap, lambda tap: self._choose(round(tap.y), round(tap.x)))
        if on_point := self._on_point:
            for each in figures:
                each.on_event(Tap, lambda tap: on_point(tap.x, tap.y))
        root = Column(children=figures, sizing_mode="stretch_both") if below else figure
        root.name = self.name
        self.children = (Figure(root, None if self._on_click is None else self._move),)

    def _choose(self, row: int, column: int) -> None:
        figure = self._rendered[0].state
        is_inside = all(
            min(axis.start, axis.end) < at < max(axis.start, axis.end)
            for at, axis in ((row, figure.y_range), (column, figure.x_range))
        )
        if self._on_click and is_inside and not (self._pairs and row == column):
            self._on_click((row, column))

    def _move(self, how: str, down: int, right: int) -> None:
        row, column = (how == "step" and self._outlined) or (0, 0)
        row, column = row + down, (column or 0) + right
        skip = int(self._pairs and row == column)
        self._choose(row + skip * down, column + skip * right)

    def _finish(self, outlined: Outlined) -> None:
        self._move_outline(outlined)
        self.children[0].flush()
        self.remove_class("te-stale")

    def _move_outline(self, outlined: Outlined) -> None:
        self._outlined = outlined
        y, x = outlined or (0, 0)
        self._outline.update(visible=outlined is not None, bottom=y - 0.48, top=y + 0.48)
        if x is None:
            self._outline.line_color = style.ALARM  # rows are outlined on dark maps
        else:
            self._outline.update(left=x - 0.48, right=x + 0.48)

    def _discard(self) -> None:
        while self._rendered:
            self._rendered.pop().cleanup()
        for child in self.children:
            child.close()


def _holds_data(window: RangesUpdate | None, plot: Any) -> bool:
    """Whether a zoomed window overlaps the extent of some element. Guide lines do not count."""
    if window is None:
        return True

    def overlaps(extent: tuple[Any, Any], *ends: Any) -> bool:
        low, high = (convert_datetime_type(at) if is_datetime_type(at) else at for at in extent)
        return isinstance(low, str) or (low <= max(ends) and high >= min(ends))

    return any(
        overlaps(each.range(0), window.x0, window.x1)
        and overlaps(each.range(1), window.y0, window.y1)
        for each in plot.traverse(specs=[hv.Element])
        if not isinstance(each, hv.Annotation) and len(each)
    )
