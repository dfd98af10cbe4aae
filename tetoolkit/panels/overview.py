"""A user's network in little room: a matrix, a graph and a list of links."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

import ipywidgets as widgets
import xarray as xr

from tetoolkit import plot
from tetoolkit.panels import layout, pairs, text
from tetoolkit.panels.canvas import Canvas, Cell
from tetoolkit.plot import captions
from tetoolkit.plot.heatmaps import label_axis

_MOST_NODES = 10  # more would make the small graph a knot
_NAME_IN_COLUMN, _NAME_IN_ROW = 4, 11  # characters
_SIDE = 150  # pixels


class Overview(widgets.Box):
    """Channels with long names go by numbers, to which the rows of the matrix are the key."""

    def __init__(self, on_click: Callable[[Cell], None]) -> None:
        self._matrix = Canvas("matrix", 172, zooms=False, on_click=on_click, pairs=True)
        self._graph, self._graph_title = Canvas("graph", 172, zooms=False), widgets.HTML()
        self._links = text.Readout("links")
        super().__init__(
            [
                layout.titled("Matrix", "click a cell", self._matrix),
                layout.box("te-column", self._graph_title, self._graph),
                self._links,
            ]
        )
        self.add_class("te-overview")

    def show(
        self, network: xr.Dataset, content: Hashable, structure: Hashable, cell: Cell | None
    ) -> None:
        """Draw a network with one cell outlined; the rest is as in `Canvas.show_once`."""
        self._matrix.show_once(content, partial(_matrix, network), structure, cell)
        self._graph.show_once(content, partial(_graph, network), structure)
        is_part = network.sizes["source"] > _MOST_NODES
        self._graph_title.value = text.caption("Network", f"top {_MOST_NODES}" * is_part)
        self._links.show_once(content, partial(pairs.link_list, network))


def _numbers(network: xr.Dataset) -> list[str]:
    """A number for each channel, or none if the names are short."""
    names = captions.names(network, "source")
    is_long = max(map(len, names)) > _NAME_IN_COLUMN
    return [str(position + 1) for position in range(len(names)) if is_long]


def _matrix(network: xr.Dataset) -> Any:
    drawn = plot.causal_matrix(network, size=_SIDE, colorbar=False).opts(xlabel="", ylabel="")
    if not (numbers := _numbers(network)):
        return drawn
    names = captions.shortened(list(captions.names(network, "source")), _NAME_IN_ROW)
    rows = [f"{name} ({number})" for name, number in zip(names, numbers, strict=True)]

    def relabel(shown: Any, _element: Any) -> None:
        label_axis(shown, "xaxis", dict(enumerate(numbers)), _SIDE / len(rows))
        label_axis(shown, "yaxis", dict(enumerate(rows)), 0.8 * _SIDE / len(rows))

    return drawn.opts(hooks=[*drawn.opts.get().kwargs["hooks"], relabel])


def _graph(network: xr.Dataset) -> Any:
    """The channels at the ends of the strongest links."""
    if numbers := _numbers(network):
        network = network.assign_coords(source=numbers, target=numbers)
    ends = [end for cell in pairs.strongest(network) for end in cell]
    kept = sorted(list(dict.fromkeys([*ends, *range(network.sizes["source"])]))[:_MOST_NODES])
    return plot.network_graph(network.isel(source=kept, target=kept), size=180).opts(xlabel="")
