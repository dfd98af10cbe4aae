"""Local information flow under the signals."""

from collections.abc import Hashable
from html import escape
from typing import Any

import holoviews as hv
import ipywidgets as widgets
import numpy as np
import xarray as xr

from tetoolkit import plot
from tetoolkit._runtime.errors import InputError
from tetoolkit._runtime.provenance import resolve_seed
from tetoolkit.data import as_recording
from tetoolkit.measures.normalized import normalized_transfer_entropy
from tetoolkit.panels import calls, controls, text
from tetoolkit.panels.base import Panel
from tetoolkit.panels.canvas import Canvas
from tetoolkit.panels.simulation import Simulation
from tetoolkit.panels.worker import Frame, Frames, noting
from tetoolkit.plot.style import PALETTE
from tetoolkit.systems import simulate

_SYSTEM = "switching"
_PARAMETERS = ("coupling", "observation_noise", "n_samples")
_PRIORS = (0, 0.01, 0.03, 0.1, 0.3, 1, 3, 10)
_WIDTHS = (1, 2, 3, 5, 8, 12, 20, 30, 50, 80, 120, 200, 300, 500)


def flow(
    data: Any = None,
    *,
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
        A recording. By default, a simulation whose coupling switches on and off.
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
        Its ``result`` is the local normalized transfer entropy, over (source, target, time).

    Examples
    --------
    >>> total = flow().result.sum("time")
    >>> bool(total.sel(source="x1", target="x2") > total.sel(source="x2", target="x1"))
    True
    """
    if data is None:
        given = zip(_PARAMETERS, (coupling, observation_noise, n_samples), strict=True)
        inputs = Simulation(_SYSTEM, dict(given)).parameters
    else:
        inputs = _channel_menus(data, source, target)
    if prior != "auto" and (isinstance(prior, str) or not prior >= 0):
        raise InputError(f'prior must be "auto" or a number of at least 0, not {prior!r}.')
    priors = [*sorted({*_PRIORS, prior} - {"auto"}), "auto"]
    inputs = {
        "n_symbols": controls.steps("Symbols", n_symbols, range(2, 13)),
        "prior": widgets.SelectionSlider(description="Prior", options=priors, value=prior),
        "source_lags": controls.steps("Lag", source_lags, range(1, 11)),
        "segment": controls.steps("Samples per symbol", segment, range(1, 11)),
        **inputs,
    }
    return Flow(data, inputs, controls.steps("Smoothing", smooth, _WIDTHS), resolve_seed(seed))


def _channel_menus(data: Any, source: Hashable, target: Hashable) -> dict[str, Any]:
    recording = as_recording(data)
    channels = recording.channels
    if len(channels) < 2:
        raise InputError("Transfer entropy needs two channels, a source and a target.")
    named = [None if each is None else channels[recording.index(each)] for each in (source, target)]
    spare = (each for each in channels if each not in named)
    return {
        end: controls.choice(
            end.title(), next(spare) if name is None else name, {c: str(c) for c in channels}
        )
        for end, name in zip(("source", "target"), named, strict=True)
    }


class Flow(Panel):
    """The panel of `flow`."""

    def __init__(self, data: Any, inputs: dict[str, Any], smooth: Any, seed: int) -> None:
        self._data, self._seed = data, seed
        self._canvas, self._totals = Canvas("flow", 480), text.Readout("totals")
        lead = "Shading marks when x1 drives x2. " if data is None else ""
        ordered = [*inputs.values()]
        super().__init__(
            "Flow in time",
            f"{lead}Add symbols until the counts run thin, and see what the prior rescues.",
            inputs=inputs,
            options={"smooth": smooth},
            side=[*ordered[:2], smooth, *ordered[2:]],
            main=[self._canvas, self._totals],
        )

    def _split(self, settings: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        """The arguments of the simulation, and those of the measure."""
        simulation = {name: settings.pop(name) for name in _PARAMETERS if name in settings}
        pair = [settings.get("source", "x1"), settings.get("target", "x2")]
        seed = {"seed": self._seed}
        return simulation | seed, settings | {"source": pair, "target": pair, "local": True} | seed

    def _write_call(self, **settings: Any) -> str:
        simulation, options = self._split(settings)
        lines = [calls.write("data", "simulate", repr(_SYSTEM), **simulation)] * (
            self._data is None
        )
        return "\n".join(
            [*lines, calls.write("result", "normalized_transfer_entropy", "data", **options)]
        )

    def _compute(self, **settings: Any) -> Frames:
        simulation, options = self._split(settings)
        if len(set(options["source"])) == 1:
            raise InputError("Source and target are the same channel. Choose two different ones.")
        data = simulate(_SYSTEM, **simulation) if self._data is None else self._data
        result = normalized_transfer_entropy(data, **options)
        options["prior"] = 0
        with noting([]):  # thin counts are what this one is here to show
            plain = normalized_transfer_entropy(data, **options)
        yield Frame(result, f"{result.attrs['n_rows']:,} usable rows", data=(data, plain))

    def _draw(self, frame: Frame, settings: dict[str, Any]) -> None:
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
        self._canvas.show(hv.Layout(parts), tuple(pair))
        self._totals.show(_totals(pair, (frame.result, plain), titles))


def _totals(pair: list[Any], flows: tuple[xr.DataArray, ...], titles: tuple[str, ...]) -> str:
    rows = [
        [
            text.swatch(f"{pair[i]} → {pair[1 - i]}", PALETTE[i]),
            *(text.number(np.nansum(each.values[i, 1 - i]), ".3f") for each in flows),
        ]
        for i in (0, 1)
    ]
    return text.table(["NTE, summed over time", *map(escape, titles)], rows)
