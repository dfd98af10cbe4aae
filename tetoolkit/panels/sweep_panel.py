"""A sweep over one or two parameters, filling in as it runs."""

import numbers
import tempfile
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from html import escape
from pathlib import Path
from typing import Any, ClassVar

import ipywidgets as widgets
import numpy as np
import xarray as xr

from tetoolkit import plot
from tetoolkit._runtime.errors import InputError, whole_number
from tetoolkit._runtime.provenance import resolve_seed
from tetoolkit.estimators import Estimator
from tetoolkit.evaluation.sweeps.run import USUAL_INTERVAL, stream
from tetoolkit.panels import calls, controls, layout, text
from tetoolkit.panels.base import Panel
from tetoolkit.panels.canvas import Canvas
from tetoolkit.panels.simulation import Simulation, SystemLike, sliders
from tetoolkit.panels.worker import Frame, Frames
from tetoolkit.plot.captions import SHARES, parameter_label
from tetoolkit.plot.style import method_colors
from tetoolkit.selectors import Selector
from tetoolkit.systems import FLAWS

_SCORES = {name: label for name, label in SHARES.items() if name != "auc"}
_NOTHING = "nothing"
_USUAL_LENGTHS = (64, 1024)
_ALONE, _UNDER_MAPS = 400, 250  # the height of the curves


def sweep(
    system: SystemLike = "F",
    *,
    coupling: float | tuple[float, float] | None = None,
    noise: float | tuple[float, float] | None = None,
    observation_noise: float | tuple[float, float] | None = None,
    n_samples: int | tuple[int, int] = 256,
    n_values: int = 5,
    selector: str | Selector | Sequence[str | Selector] = ("cmi", "la1", "calibrated"),
    estimator: str | Estimator = "binning",
    score: str = "f1",
    max_lag: int | None = None,
    n_realizations: int = 20,
    seed: int | None = 0,
    **parameters: Any,
) -> Panel:
    """Sweep one or two parameters, and watch curves, maps and ROC traces fill in.

    Parameters
    ----------
    system, max_lag
        As in `explorer`: a name, or your own function.
    coupling, noise, observation_noise, n_samples, **parameters
        A value to hold, or a ``(low, high)`` range to sweep. One or two may be ranges; with none,
        the first slider is swept. The controls of the ranges are ``coupling_range`` and so on,
        and ``along`` and ``against`` name those that are swept. Flaws, such as ``mixing``, are
        parameters too.
    n_values
        The values taken from each range: evenly spaced, and lengths by equal ratios.
    selector, estimator, n_realizations, seed
        As in `te.sweep`.
    score : {"f1", "sensitivity", "specificity", "precision", "fwer"}
        What the curves and maps show. "fwer" is the share of runs with a false link.

    Returns
    -------
    Panel
        It also has ``stop()`` and ``resume()``. Its ``result`` is that of `te.sweep`, as far as
        it has come; ``wait().result`` is the whole.

    Examples
    --------
    >>> panel = sweep("A", coupling=(0.2, 1), selector="la1", estimator="linear", n_realizations=2)
    >>> panel.wait().result["coupling"].values
    array([0.2, 0.4, 0.6, 0.8, 1. ])
    """
    given = {
        "coupling": coupling,
        "noise": noise,
        "observation_noise": observation_noise,
        **parameters,
        "n_samples": n_samples,
    }
    ranges = {name: tuple(value) for name, value in given.items() if np.ndim(value) == 1}
    if len(ranges) > 2 or not all(map(_is_span, ranges.values())):
        raise InputError("Give one or two (low, high) ranges. For other grids, use te.sweep.")
    has_slider = {*sliders(system), "n_samples"}
    held = given | {name: None if name in has_slider else span for name, span in ranges.items()}
    simulation = Simulation(system, held, max_lag, dynamic_noise=True, flaws=True)
    spans = {name: _span(each, ranges.get(name)) for name, each in simulation.parameters.items()}

    def fit_spans(change: Any) -> None:
        is_flaw = change.owner is simulation.flaw
        ends = {"flaw_size": FLAWS[change.new].slider} if is_flaw else sliders(change.new)
        for name in ends.keys() - {"observation_noise"}:
            _, low, high = ends[name]
            controls.set_range(spans[name], (low, high), low, high)

    for menu in (simulation.menu, simulation.flaw):
        menu.observe(fit_spans, "value")
    labels = {name: span.description for name, span in spans.items()}
    swept = list(ranges) or list(spans)[:1]
    along, against = swept[0], swept[1] if len(swept) == 2 else _NOTHING
    inputs = {
        **simulation.controls,
        **{f"{name}_range": span for name, span in spans.items()},
        "along": controls.choice("Sweep", along, labels),
        "against": controls.choice("Against", against, {_NOTHING: "nothing else", **labels}),
        "n_values": controls.steps("Values per range", n_values, range(2, 10)),
        "n_realizations": controls.steps("Realizations", n_realizations, (5, 10, 20, 50, 100)),
        "selector": controls.methods(selector),
        "estimator": controls.estimator_choice(estimator),
    }
    return Sweep(simulation, inputs, controls.choice("Score", score, _SCORES), resolve_seed(seed))


def _is_span(values: tuple[Any, ...]) -> bool:
    return len(values) == 2 and all(isinstance(end, numbers.Real) for end in values)


def _span(slider: Any, ends: tuple[Any, ...] | None) -> widgets.ValueWidget:
    """The range slider that stands in for a parameter's slider while it is swept."""
    label = slider.description
    if isinstance(slider, widgets.SelectionSlider):
        lengths = sorted(whole_number("n_samples", each, 1) for each in ends or _USUAL_LENGTHS)
        options = sorted({*slider.options, *lengths})
        span = widgets.SelectionRangeSlider(description=label, options=options)
        span.value = lengths
    elif isinstance(slider, widgets.IntSlider):
        limits = {"min": slider.min, "max": slider.max}
        span = widgets.IntRangeSlider(description=label, value=sorted(ends or ()), **limits)
    else:
        span = widgets.FloatRangeSlider(description=label)
        controls.set_range(span, ends or (slider.min, slider.max), slider.min, slider.max)
    return span


class Sweep(Panel):
    """The panel of `sweep`."""

    _rest = 0.6
    _files: ClassVar = {"sweep.nc": "Dataset"}

    def __init__(
        self, simulation: Simulation, inputs: dict[str, Any], score: widgets.Dropdown, seed: int
    ) -> None:
        self._simulation, self._seed = simulation, seed
        self._stores = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self._stored_call = ""
        self._curves, self._roc = Canvas("curves", _ALONE), Canvas("roc", _ALONE)
        self._maps = layout.Multiples("map", 160, self._pick)
        self._above = layout.titled("Maps", text.hint("click a row to see its curves"), self._maps)
        self._legend = text.Readout("legend")
        super().__init__(
            "Sweep",
            "Choose ranges. Every method sees the same runs, and the grid sharpens.",
            inputs=inputs,
            options={"score": score},
            side=[
                *simulation.shown("_range", among=inputs),
                *(inputs[name] for name in ("n_values", "n_realizations", "selector", "estimator")),
            ],
            main=[
                self._above,
                self._legend,
                layout.box(
                    "te-halves",
                    layout.titled("Score", "with its 95% interval", self._curves),
                    layout.titled("ROC", "top left is perfect", self._roc),
                ),
            ],
            actions=[
                simulation.menu,
                layout.box("te-menus", inputs["along"], inputs["against"], score),
            ],
            can_stop=True,
        )

    @property
    def result(self) -> xr.Dataset | None:
        """The sweep as far as it has come. Waits for the first realization."""
        while self._run.frame is None and not self._run.ended.wait(0.05):
            pass
        return self._run.result

    def close(self) -> None:
        """Stop computing, and remove the panel and the file that it resumes from."""
        super().close()
        self._stores.cleanup()

    def _arguments(self, settings: dict[str, Any]) -> dict[str, Any]:
        values = self._simulation.sweep_options(settings, settings["n_realizations"], self._seed)
        for name in _swept(settings):
            low, high = settings[f"{name}_range"]
            if name == "n_samples":
                spaced = np.geomspace(low, high, settings["n_values"]).round().astype(int)
            elif isinstance(self.controls[name], widgets.IntSlider):
                spaced = np.linspace(low, high, settings["n_values"]).round().astype(int)
            else:
                digits = 2 - int(np.floor(np.log10(high - low or 1)))
                spaced = np.linspace(low, high, settings["n_values"]).round(digits)
            values[_dimension(name, settings)] = np.unique(spaced).tolist()
        return values

    def _write_call(self, **settings: Any) -> str:
        system = calls.literal(settings["system"])
        return calls.write("result", "sweep", system, **self._arguments(settings))

    def _compute(self, **settings: Any) -> Frames:
        controls.require_methods(settings["selector"])
        store = Path(self._stores.name, "sweep.sqlite")
        if (call := self._write_call(**settings)) != self._stored_call:
            store.unlink(missing_ok=True)
            self._stored_call = call
        total, arguments = settings["n_realizations"], self._arguments(settings)
        arguments.update(store=store, workers=1, progress=False)
        with closing(stream(settings["system"], USUAL_INTERVAL, **arguments)) as grids:
            for grid in grids:
                yield Frame(grid, *_progress(grid, total))

    def _fit_controls(self) -> None:
        self._simulation.fit_methods(self.controls["estimator"], self.controls["selector"])
        swept = _swept({name: self.controls[name].value for name in ("along", "against")})
        for name in self._simulation.parameters:
            layout.reveal(self.controls[name], name not in swept)
            layout.reveal(self.controls[f"{name}_range"], name in swept)
        layout.reveal(self._above, len(swept) == 2)
        for canvas in (self._curves, self._roc):
            canvas.set_height(_UNDER_MAPS if len(swept) == 2 else _ALONE)

    def _draw(self, frame: Frame, settings: dict[str, Any]) -> None:
        grid, score = frame.result, self.controls["score"].value
        along, *others = (_dimension(name, settings) for name in _swept(settings))
        colors = method_colors(settings["selector"])
        where = ""
        for against in others:
            row = int(np.clip(self._picked[0] if self._picked else 0, 0, grid.sizes[against] - 1))
            shape = (along, against, grid["f1"].shape)
            for name, canvas in self._maps.arrange(colors).items():
                draw = partial(_map, grid.sel(selector=name), score, along, against)
                canvas.show_once((frame, score), draw, shape, (row, None))
            grid = grid.isel({against: -1 - row})
            where = escape(f"at {parameter_label(against)} = {grid[against].item():g}")
        self._legend.show(text.caption(text.legend(colors), where))
        curves = plot.score_curves(grid, score, along=along, by="selector")
        is_log = curves.opts.get().kwargs.get("logx")
        self._curves.show(curves.opts(show_legend=False), (*colors, along, is_log))
        traces = plot.roc(grid, along=along, by="selector", size=(230, 240))
        self._roc.show(traces.opts(show_legend=False), (*colors, along))


def _swept(settings: dict[str, Any]) -> list[str]:
    chosen = dict.fromkeys((settings["along"], settings["against"]))
    return [name for name in chosen if name != _NOTHING]


def _dimension(control: str, settings: dict[str, Any]) -> str:
    """The parameter that a control sets."""
    return settings["flaw"] if control == "flaw_size" else control


def _progress(grid: xr.Dataset, total: int) -> tuple[str, float]:
    """The status, and the share done. Settings in which realizations fail are counted apart."""
    done, has_failed = grid["n_done"].values, grid["error"].values != ""
    working = done[~has_failed] if not has_failed.all() else done.max(keepdims=True)
    status = f"{working.min()} of {total} realizations"
    if not working.min():
        status = f"First realization: {np.count_nonzero(working)} of {working.size} settings"
    if has_failed.any():
        status += f"; {has_failed.sum()} of {done.size} settings fail"
    return status, float(working.mean() / total)


def _map(grid: xr.Dataset, score: str, along: str, against: str) -> Any:
    return plot.score_map(grid, score, x=along, y=against, size=130).opts(clabel="")
