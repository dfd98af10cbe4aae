"""One link of a user's network: its interval, effect, response curve and spectrum."""

from contextlib import suppress
from typing import Any

import ipywidgets as widgets
import xarray as xr

from tetoolkit import plot
from tetoolkit._runtime.errors import InputError
from tetoolkit.network.effects import network_effects
from tetoolkit.network.graphs import PAIR
from tetoolkit.network.intervals import network_intervals
from tetoolkit.network.response import network_response
from tetoolkit.network.spectrum import network_spectrum
from tetoolkit.panels import layout, pairs, text
from tetoolkit.panels.canvas import Canvas, Cell
from tetoolkit.panels.worker import muted
from tetoolkit.plot.findings import readable_frequency

Details = tuple[str, dict[str, Any]]  # about a pair: HTML, and plots by name


def describe(data: xr.DataArray, network: xr.Dataset, cell: Cell, **method: Any) -> Details:
    """The details of a pair, as far as the data allow: symbols have no response or spectrum."""
    html, plots = pairs.why(data, network, cell), {}
    if network["significant"].values[cell]:
        ends = {end: network[end].values[at] for end, at in zip(PAIR, cell, strict=True)}
        words = f"TE {text.number(network['te'].values[cell], '.3f')} nats"
        column = network.isel(target=[cell[1]])
        with suppress(InputError), muted():
            method |= {"stability": False, "workers": 1, "progress": False}
            interval = network_intervals(data, column, **method).sel(ends)
            low, high = (text.number(interval[end].item(), ".3f") for end in ("low", "high"))
            words += f", 95% interval {low} to {high}"
            effects = network_effects(data, network, sources=[ends["source"]], held=True).sel(ends)
            words += ". It is too curved for one effect per unit" * bool(effects["curved"])
            plots["effect"] = plot.network_effects(effects)
            plots["effect"].opts(xlabel="samples after one unit", ylabel="effect")
            plots["response"] = plot.network_response(network_response(data, column), **ends)
            plots["response"].opts(xlabel="the source’s past value", ylabel="target")
            spectrum = network_spectrum(data, column)
            plots["spectrum"] = plot.network_spectrum(spectrum, **ends)
            plots["spectrum"].opts(xlabel=readable_frequency(spectrum)[1], ylabel="linear TE")
        html += text.caption(pairs.name(network, cell), f"{words}.")
    return html, plots


class LinkView(widgets.Box):
    """Shows `Details`."""

    def __init__(self) -> None:
        self._words = text.Readout("link")
        self._canvases = {name: Canvas(name, 104) for name in ("effect", "response", "spectrum")}
        super().__init__([self._words, layout.box("te-overview", *self._canvases.values())])
        self.add_class("te-column")

    def show(self, details: Details | None) -> None:
        """Replace the content; ``None`` empties it."""
        html, plots = details or ("", {})
        self._words.show(html)
        for name, canvas in self._canvases.items():
            layout.reveal(canvas, name in plots)
            if name in plots:
                canvas.show(plots[name].opts(title="", show_legend=False), id(plots[name]))
