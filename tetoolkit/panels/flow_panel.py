"""Local information flow under the signals."""

from collections.abc import Hashable
from functools import partial
from html import escape
from typing import Any

import holoviews as hv
import ipywidgets as widgets
import numpy as np
import xarray as xr
from bokeh.util.serialization import convert_datetime_array

from tetoolkit import plot
from tetoolkit._runtime.errors import InputError
from tetoolkit._runtime.provenance import resolve_seed
from tetoolkit.data.messages import counted
from tetoolkit.data.recording import channel_index
from tetoolkit.estimators import as_estimator
from tetoolkit.measures.normalized import normalized_transfer_entropy
from tetoolkit.network.windows import windowed_network
from tetoolkit.panels import calls, controls, layout, pairs, text
from tetoolkit.panels.base import Panel
from tetoolkit.panels.canvas import Canvas
from tetoolkit.panels.simulation import Simulation
from tetoolkit.panels.upload import Origin
from tetoolkit.panels.worker import Frame, Frames, muted
from tetoolkit.plot import captions
from tetoolkit.plot.style import PALETTE
from tetoolkit.selectors import as_selector
from tetoolkit.systems import simulate

_SYSTEMS = {"switching": "A link that switches on and off", "reversing": "A link that reverses"}
_RECORDING = "recording"
_VIEWS = {"local": "Local flow", "windows": "Network in windows"}
_LOCAL_OPTIONS = ("n_symbols", "prior", "source_lags", "segment")
_WINDOWS = (4, 6, 8, 12, 16, 24, 32)
_PARAMETERS = ("coupling", "observation_noise", "n_samples")
_PRIORS = (0, 0.01, 0.03, 0.1, 0.3, 1, 3, 10)
_WIDTHS = (1, 2, 3, 5, 8, 12, 20, 30, 50, 80, 120, 200, 300, 500)


def flow(
    data: Any = None,
    *,
    view: str = "local",
    n_windows: int = 12,
    source: Hashable = None,
    target: Hashable = None,
    n_symbols: int = 6,
    prior: float | str = "auto",
    smooth: int = 30,
    source_lags: int = 1,
    segment: int = 1,
    coupling: float | None = 1.5,
    observation_noise: float = 0.0,
    n_samples: int = 768,
    seed: int | None = 0,
) -> Panel:
    """See when information flows between two channels, with and without a prior.

    Parameters
    ----------
    data
        A recording, the path of a file, or one of the simulations ``"switching"`` (the default),
        whose link goes on and off, and ``"reversing"``.
    view : {"local", "windows"}
        Local normalized transfer entropy, or the pair's `te.windowed_network`.
    n_windows
        The number of windows that would fit side by side. They overlap by half, and are fewer
        where they would be too short to test.
    source, target
        The channels of ``data``, by default its first two. Both directions are drawn.
    n_symbols, prior, source_lags, segment, seed
        As in `te.normalized_transfer_entropy`.
    smooth
        The samples in the running mean.
    coupling, observation_noise, n_samples
        Where the simulation's sliders start.

    Returns
    -------
    Panel
        Its ``result`` is the local normalized transfer entropy, over (source, target, time);
        or that of `te.windowed_network`.

    Examples
    --------
    >>> total = flow().result.sum("time")
    >>> bool(total.sel(source="x1", target="x2") > total.sel(source="x2", target="x1"))
    True
    """
    if prior != "auto" and (isinstance(prior, str) or not prior >= 0):
        raise InputError(f'prior must be "auto" or a number of at least 0, not {prior!r}.')
    priors = [*sorted({*_PRIORS, prior} - {"auto"}), "auto"]
    is_simulated = data is None or (isinstance(data, str) and data in _SYSTEMS)
    given = zip(_PARAMETERS, (coupling, observation_noise, n_samples), strict=True)
    inputs = {
        "data": controls.choice("Data", (is_simulated and data) or "switching", _SYSTEMS),
        "view": controls.choice("View", view, _VIEWS),
        "n_symbols": controls.steps("Symbols", n_symbols, range(2, 13)),
        "prior": widgets.SelectionSlider(description="Prior", options=priors, value=prior),
        "source_lags": controls.steps("Lag", source_lags, range(1, 11)),
        "segment": controls.steps("Samples per symbol", segment, range(1, 11)),
        "n_windows": controls.steps("Windows", n_windows, _WINDOWS),
        **Simulation("switching", dict(given)).parameters,
        "source": widgets.Dropdown(description="Source"),
        "target": widgets.Dropdown(description="Target"),
    }
    origin = None if is_simulated else Origin.of(data)
    if origin is not None:
        _offer(inputs, origin, source, target)
    return Flow(origin, inputs, controls.steps("Smoothing", smooth, _WIDTHS), resolve_seed(seed))


def _offer(inputs: dict[str, Any], origin: Origin, source: Hashable, target: Hashable) -> None:
    """Choose a recording in the menu of data, and fill the menus of its channels."""
    channels = origin.signal["channel"].values.tolist()
    if len(channels) < 2:
        raise InputError("Transfer entropy needs two channels, a source and a target.")
    named = [
        None if end is None else channels[channel_index(channels, end)] for end in (source, target)
    ]
    spare = (each for each in channels if each not in named)
    options = list(zip(captions.shortened(channels, 18), channels, strict=True))
    for end, name in zip(("source", "target"), named, strict=True):
        controls.set_options(inputs[end], options, next(spare) if name is None else name)
    sources = [(title, key) for key, title in (_SYSTEMS | {_RECORDING: origin.name}).items()]
    controls.set_options(inputs["data"], sources, _RECORDING)


class Flow(Panel):
    """The panel of `flow`."""

    def __init__(
        self, origin: Origin | None, inputs: dict[str, Any], smooth: Any, seed: int
    ) -> None:
        self._origin, self._seed = origin, seed
        self._canvas = Canvas("flow", 440, on_point=self._choose_window)
        self._totals, self._why = text.Readout("totals"), text.Readout("steps")
        data, view, n_symbols, prior, *others = inputs.values()
        super().__init__(
            "Flow in time",
            "In a simulation, shading marks when x1 drives x2.",
            inputs=inputs,
            options={"smooth": smooth},
            side=[view, n_symbols, prior, smooth, *others],
            main=[self._canvas, self._totals, self._why],
            actions=[data.add_class("te-system")],
        )

    def use(self, origin: Origin) -> None:
        """Show a recording with the lag and segment afresh, unless it is in the menu already."""
        is_known = self._origin is not None and origin.signal.identical(self._origin.signal)
        if not is_known and origin.signal.sizes["channel"] > 1:
            with self._adjusting():
                self._origin = origin
                _offer(self.controls, origin, None, None)
                self.set(source_lags=1, segment=1)

    def _fit_controls(self) -> None:
        is_recorded = self.controls["data"].value == _RECORDING
        is_local = self.controls["view"].value == "local"
        self._canvas.set_height(440 if is_local else 270)
        layout.reveal(self._why, not is_local)
        for names, is_shown in (
            (("source", "target"), is_recorded),
            (_PARAMETERS, not is_recorded),
            (("n_symbols", "prior", "segment", "smooth"), is_local),
            (("n_windows",), not is_local),
        ):
            for name in names:
                layout.reveal(self.controls[name], is_shown)

    def _arguments(
        self, settings: dict[str, Any]
    ) -> tuple[Origin | None, dict[str, Any], dict[str, Any]]:
        """The recording if one is chosen, the simulation's arguments, and those of the measure."""
        origin = self._origin if settings["data"] == _RECORDING else None
        simulation = {name: settings[name] for name in _PARAMETERS} | {"seed": self._seed}
        pair = [settings["source"], settings["target"]] if origin else ["x1", "x2"]
        if settings["view"] == "local":
            options = {name: settings[name] for name in _LOCAL_OPTIONS}
            options |= {"source": pair, "target": pair, "local": True}
        else:
            length = origin.signal.sizes["time"] if origin else settings["n_samples"]
            lag = settings["source_lags"]
            shortest = as_selector("calibrated").min_rows(as_estimator("knn"), 2, lag) + lag
            window = min(length, max(shortest, length // settings["n_windows"]))
            options = {"window": window, "step": window // 2, "max_lag": lag}
            options |= {"sources": pair, "targets": pair}
        return origin, simulation, options | {"seed": self._seed}

    def _write_call(self, **settings: Any) -> str:
        origin, simulation, options = self._arguments(settings)
        simulated = calls.write("data", "simulate", repr(settings["data"]), **simulation)
        measure = "windowed_network" if "window" in options else "normalized_transfer_entropy"
        result = calls.write("result", measure, "data", **options)
        return f"{origin.call if origin else simulated}\n{result}"

    def _compute(self, **settings: Any) -> Frames:
        origin, simulation, options = self._arguments(settings)
        if origin and settings["source"] == settings["target"]:
            raise InputError("Source and target are the same channel. Choose two different ones.")
        data = origin.signal if origin else simulate(settings["data"], **simulation)
        if "window" in options:
            result = windowed_network(data, **options, workers=1, progress=False)
            windows = counted(result.sizes["time"], "window")
            status = f"{windows} of {options['window']:,} samples, overlapping by half"
            yield Frame(result, status, data=(data, options["sources"]))
            return
        local = normalized_transfer_entropy(data, **options)
        options["prior"] = 0
        with muted():  # this plot is there to show thin counts, so it needs no warning of them
            plain = normalized_transfer_entropy(data, **options)
        yield Frame(local, f"{local.attrs['n_rows']:,} usable rows", data=(data, plain))

    def _draw(self, frame: Frame, settings: dict[str, Any]) -> None:
        if settings["view"] == "windows":
            self._draw_windows(frame.result, *frame.data)
            return
        (data, plain), smooth = frame.data, self.controls["smooth"].value
        titles = f"With prior = {settings['prior']}", "Without a prior"
        above, regularised = plot.local_flow(frame.result, data, smooth=smooth)
        _, raw = plot.local_flow(plain, data, smooth=smooth)
        ends = [each.opts.get().kwargs["ylim"] for each in (regularised, raw)]
        for each, title in zip((regularised, raw), titles, strict=True):
            each.opts(title=title, ylim=(np.min(ends), np.max(ends)), ylabel="local NTE")
            each.opts(show_legend=False, fontsize={"title": "10pt"})
        parts = [above, regularised.opts(xlabel=""), raw]
        pair = frame.result["source"].values.tolist()
        self._canvas.show(hv.Layout(parts), (settings["data"], self._origin, *pair))
        self._totals.show(_totals(pair, (frame.result, plain), titles))

    def _draw_windows(self, network: xr.Dataset, data: Any, pair: list[Hashable]) -> None:
        network = network.sel(source=pair, target=pair)
        tested = network[["te"]].rename(te="value")
        tested = tested.assign_attrs(measure="te", window=1, units="nats")
        above, courses = plot.local_flow(tested, data)
        parts = hv.Layout([above, courses.opts(show_legend=False)])
        self._canvas.show(parts, ("windows", self._origin, *pair))
        found = network["significant"].sum("time").values
        reasons = network.get("explained_by", xr.full_like(network["te"], "", dtype=object))
        explained = (reasons != "").sum("time").values
        rows = [
            [_direction(pair, i), str(found[i, 1 - i]), str(explained[i, 1 - i])] for i in (0, 1)
        ]
        header = ["Windows (TE is 0 without a link)", "with a link", "explained by a flaw"]
        self._totals.show(text.table(header, rows))
        if cell := self._run.clicked:
            window = network.isel(time=cell[1])
            self._why.show(self._when_ready(cell, partial(_why, data, window)))
        else:
            self._why.show(text.hint("Click a time to see why its window has a link or none."))

    def _choose_window(self, x: float, _y: float) -> None:
        if self._drawn is not None and "window_start" in (network := self._drawn.result).coords:
            self._pick((0, int(abs(convert_datetime_array(network["time"].values) - x).argmin())))


def _why(data: Any, window: xr.Dataset) -> str:
    start, end = (str(window[name].values)[:19] for name in ("window_start", "window_end"))
    both = "".join(pairs.why(data, window, cell) for cell in ((0, 1), (1, 0)))
    return text.caption("The window", escape(f"from {start} to {end}")) + both


def _direction(pair: list[Any], first: int) -> str:
    names = captions.shortened(pair, 18)
    return text.swatch(f"{names[first]} → {names[1 - first]}", PALETTE[first])


def _totals(pair: list[Any], flows: tuple[xr.DataArray, ...], titles: tuple[str, ...]) -> str:
    sums = [[text.number(np.nansum(each[i, 1 - i]), ".3f") for each in flows] for i in (0, 1)]
    rows = [[_direction(pair, i), *sums[i]] for i in (0, 1)]
    return text.table(["NTE, summed over time", *map(escape, titles)], rows)
