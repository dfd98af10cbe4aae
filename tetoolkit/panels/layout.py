"""The boxes that hold a panel's widgets."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import ipywidgets as widgets

from tetoolkit.panels import text
from tetoolkit.panels.canvas import Canvas, Cell


def box(css_class: str, *children: widgets.Widget) -> widgets.Box:
    """A box that the style sheet lays out."""
    return widgets.Box(children).add_class(css_class)


def titled(title: str, note: str, *children: widgets.Widget) -> widgets.Box:
    """A column under a caption."""
    return box("te-column", widgets.HTML(text.caption(title, note)), *children)


class Multiples(widgets.Box):
    """A canvas for each method, side by side."""

    def __init__(
        self, name: str, height: int, on_click: Callable[[Cell], None], *, pairs: bool = False
    ) -> None:
        super().__init__(_dom_classes=["te-thirds"])
        self.clicked = ""  # the method whose canvas had the last click

        def click(method: str, cell: Cell) -> None:
            self.clicked = method
            on_click(cell)

        self._make = lambda method: Canvas(
            f"{name} {method}", height, zooms=False, on_click=partial(click, method), pairs=pairs
        )
        self._columns: dict[str, widgets.Box] = {}

    def arrange(
        self, colors: Mapping[str, str], failures: Mapping[str, object] | None = None
    ) -> dict[str, Canvas]:
        """Keep a canvas for each of these methods and no other. A failed one shows its reason."""
        self._columns = {
            method: self._columns.get(method)
            or box("te-column", widgets.HTML(), self._make(method))
            for method in colors
        }
        for method, color in colors.items():
            label, canvas = self._columns[method].children
            failure = (failures or {}).get(method)
            name = f'<div class="te-method">{text.swatch(method, color)}</div>'
            label.value = name + (text.refusal(failure) if failure else "")
            reveal(canvas, not failure)
        replace_children(self, list(self._columns.values()))
        return {method: self._columns[method].children[1] for method in colors}


def reveal(widget: widgets.DOMWidget, is_shown: bool) -> None:
    """Show or hide a widget."""
    widget.layout.display = None if is_shown else "none"


def descendants(parent: widgets.Widget, kind: Any = widgets.Widget) -> Iterator[Any]:
    """Every widget of a kind inside ``parent``."""
    for child in getattr(parent, "children", ()):
        if isinstance(child, kind):
            yield child
        yield from descendants(child, kind)


def replace_children(parent: widgets.Box, children: list[widgets.Widget]) -> None:
    """Give a box these children, and close those that it loses."""
    old, parent.children = parent.children, children
    for child in set(old) - set(children):
        close_all(child)


def close_all(parent: widgets.Widget) -> None:
    """Close a box with all that is in it; ipywidgets keeps whatever is not closed."""
    for widget in (parent, *descendants(parent)):
        widget.close()
