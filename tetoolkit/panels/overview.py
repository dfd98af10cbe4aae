"""A user's network in little room: a matrix, a graph and a list of links, all to be clicked."""

import re
from collections.abc import Callable, Hashable
from functools import partial
from html import escape
from typing import Any

import ipywidgets as widgets
import xarray as xr

from tetoolkit import plot
from tetoolkit.panels import layout, pairs, text
from tetoolkit.panels.canvas import Canvas, Cell
from tetoolkit.plot import captions
from tetoolkit.plot.graph import arrow_at
from tetoolkit.plot.heatmaps import named_ticks

_MOST_NODES = 16  # more would make the small graph a knot
_MOST_NAMED = 8  # with more channels, the list of links uses their numbers too
_LONGEST_ON_AXES, _LONGEST_IN_KEY = 4, 26  # characters
_HEIGHT, _SIDE = 172, 150  # pixels


class Overview(widgets.Box):
    """Shows a network. Long names are replaced by numbers, with a key to them and to the marks."""

    def __init__(self, on_click: Callable[[Cell], None]) -> None:
        self._on_click, self._nodes = on_click, list[int]()
        self._matrix = Canvas("matrix", _HEIGHT, zooms=False, on_click=on_click, pairs=True)
        self._graph = Canvas("graph", _HEIGHT, zooms=False, on_point=self._choose_arrow)
        self._links, self._key = text.Readout("links"), text.Readout("key")
        row = layout.box("te-overview", self._matrix, self._graph, self._links)
        super().__init__([row, self._key])
        self.add_class("te-column")

    def show(
        self, network: xr.Dataset, content: Hashable, structure: Hashable, cell: Cell | None
    ) -> None:
        """Draw a network with one cell outlined; the rest is as in `Canvas.show_once`."""
        names = list(captions.names(network, "source"))
        is_long = max(map(len, names)) > _LONGEST_ON_AXES
        labels = [str(i + 1) if is_long else name for i, name in enumerate(names)]
        ends = [end for link in pairs.strongest(network) for end in link]
        self._nodes = sorted(list(dict.fromkeys([*ends, *range(len(names))]))[:_MOST_NODES])
        drawn = network.assign_coords(source=labels, target=labels)
        listed = network if len(names) <= _MOST_NAMED else drawn
        keys: list[str] = []
        side = min(max(_SIDE, 15 * len(names)), 200)
        for canvas in (self._matrix, self._graph):
            canvas.set_height(side + _HEIGHT - _SIDE)

        def without_key(made: Any) -> Any:
            keys.extend(re.split("[\n\u2003]", made.opts.get().kwargs["xlabel"]))
            return made.opts(xlabel="", ylabel="")

        part = drawn.isel(source=self._nodes, target=self._nodes)
        self._matrix.show_once(
            content, lambda: without_key(_matrix(network, labels, side)), structure, cell
        )
        self._graph.show_once(
            content, lambda: without_key(plot.network_graph(part, size=side + 20)), structure
        )
        self._links.show_once((content, cell), partial(pairs.link_list, listed, cell))
        keys += [f"graph: top {_MOST_NODES} channels"] * (len(names) > _MOST_NODES)
        self._key.show_once(content, partial(_key, names if is_long else [], keys))

    def _choose_arrow(self, x: float, y: float) -> None:
        if arrow := arrow_at(self._graph.parts[0], x, y):
            self._on_click((self._nodes[arrow[0]], self._nodes[arrow[1]]))


def _matrix(network: xr.Dataset, labels: list[str], side: int) -> Any:
    """A matrix with ``labels`` on its axes, and whole names in its tooltips."""
    drawn = plot.causal_matrix(network, size=side, colorbar=False)
    ticks = [named_ticks(axis, labels, side) for axis in ("xaxis", "yaxis")]
    return drawn.opts(hooks=[*drawn.opts.get().kwargs["hooks"], *ticks])


def _key(names: list[str], marks: list[str]) -> str:
    short = captions.shortened(names, _LONGEST_IN_KEY)
    channels = [f"<b>{i}</b>{escape(name)}" for i, name in enumerate(short, 1)]
    marks = [each for each in dict.fromkeys(marks) if each not in ("", "target")]
    entries = [*channels, *(f"<i>{each}</i>" for each in ["rows drive columns", *marks])]
    listed = "&ensp; ".join(f'<span class="te-name">{each}</span>' for each in entries)
    return f'<div class="te-caption">{listed} {text.hint("Click a cell, an arrow or a row.")}</div>'
