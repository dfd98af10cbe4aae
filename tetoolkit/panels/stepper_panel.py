"""Two searches for one target's embedding, a step at a time."""

from collections.abc import Sequence
from functools import partial
from html import escape
from typing import Any

import ipywidgets as widgets
import xarray as xr

from tetoolkit._runtime.errors import InputError, whole_number
from tetoolkit._runtime.provenance import resolve_seed
from tetoolkit.estimators import Estimator
from tetoolkit.network.inference import infer_network
from tetoolkit.panels import calls, controls, layout, steps, text
from tetoolkit.panels.base import Panel
from tetoolkit.panels.canvas import Canvas
from tetoolkit.panels.simulation import Simulation
from tetoolkit.panels.worker import Frame, Frames, noting
from tetoolkit.plot.style import method_colors
from tetoolkit.selectors import Selector
from tetoolkit.systems import SYSTEMS, simulate

_SIDES = ("left", "right")


def stepper(
    system: str = "D",
    *,
    target: str | None = None,
    selector: Sequence[str | Selector] = ("cmi", "la1"),
    estimator: str | Estimator = "knn",
    step: int = 1,
    coupling: float | None = None,
    observation_noise: float = 0.0,
    n_samples: int = 256,
    seed: int | None = 0,
) -> Panel:
    """Walk through the non-uniform embedding of one target, with two selectors side by side.

    Parameters
    ----------
    system, coupling, observation_noise, n_samples
        Where the controls start, as in `te.simulate`.
    target
        The channel to explain, by default the one with the most true sources.
    selector
        The selectors on the left and on the right; the controls are ``left`` and ``right``.
    estimator
        A name, or an estimator with options.
    step
        The step shown first, counted from 1.
    seed

    Returns
    -------
    Panel
        Its ``result`` is an `xarray.DataTree` with a network for each selector's name.

    Examples
    --------
    >>> panel = stepper("A", target="x1", estimator="linear")
    >>> panel.result["la1"]["step_source"].sel(target="x1").values[:2].tolist()
    ['x1', 'x2']
    """
    if isinstance(selector, str | Selector) or len(selector) != 2:
        raise InputError("The stepper compares two selectors, such as selector=('cmi', 'la1').")
    channels, usual = _targets(system)
    given = {"coupling": coupling, "observation_noise": observation_noise, "n_samples": n_samples}
    simulation = Simulation(system, given)
    menu = controls.choice("Target", target or usual, {name: name for name in channels})
    simulation.menu.observe(lambda new: controls.set_options(menu, *_targets(new.new)), "value")
    inputs = {
        **simulation.controls,
        "target": menu,
        **{
            side: controls.selector_choice(side.title(), each)
            for side, each in zip(_SIDES, selector, strict=True)
        },
        "estimator": controls.estimator_choice(estimator),
    }
    return Stepper(simulation, inputs, whole_number("step", step, 1), resolve_seed(seed))


def _targets(system: str) -> tuple[list[str], str]:
    """A system's channels, and the one with the most sources."""
    n_sources = simulate(system, n_samples=32)["truth"].sum("source")
    return n_sources["target"].values.tolist(), str(n_sources.idxmax().item())


class Stepper(Panel):
    """The panel of `stepper`."""

    def __init__(
        self, simulation: Simulation, inputs: dict[str, Any], step: int, seed: int
    ) -> None:
        self._seed = seed
        self._step = widgets.IntSlider(step, min=1, max=max(step, 20), description="Step")
        back, onward = widgets.Button(description="◀ Back"), widgets.Button(description="Next ▶")
        back.on_click(lambda _: self.set(step=self._step.value - 1))
        onward.add_class("te-primary").on_click(lambda _: self.set(step=self._step.value + 1))
        self._sides = {side: _Side(side) for side in _SIDES}
        super().__init__(
            "Search stepper",
            "Each step scores every channel and lag, tests the best, and adds it to the "
            "embedding V or stops.",
            inputs=inputs,
            options={"step": self._step},
            side=[self._step, layout.box("te-row", back, onward), *list(inputs.values())[1:]],
            actions=[simulation.menu],
            main=[simulation.equations(), layout.box("te-halves", *self._sides.values())],
        )

    def _options(self, system: str, target: str, estimator: Any) -> dict[str, Any]:
        lag = SYSTEMS[system].max_lag
        return {"targets": [target], "estimator": estimator, "max_lag": lag, "seed": self._seed}

    def _write_call(
        self, system: str, target: str, left: Any, right: Any, estimator: Any, **parameters: Any
    ) -> str:
        options = self._options(system, target, estimator)
        return "\n".join(
            [
                calls.write("data", "simulate", repr(system), **parameters, seed=self._seed),
                calls.write("left", "infer_network", "data", selector=left, **options),
                calls.write("right", "infer_network", "data", selector=right, **options),
                f"result = xr.DataTree.from_dict({{{str(left)!r}: left, {str(right)!r}: right}})",
            ]
        )

    def _compute(
        self, system: str, target: str, left: Any, right: Any, estimator: Any, **parameters: Any
    ) -> Frames:
        data = simulate(system, **parameters, seed=self._seed)
        options = self._options(system, target, estimator)
        options.update(workers=1, progress=False)
        with noting([]):  # advice on max_lag is beside the point where the lags are known
            networks = {
                str(each): infer_network(data, selector=each, **options) for each in (left, right)
            }
        for name, network in networks.items():
            if "step_action" not in network:
                raise InputError(
                    f"The selector {name} takes no steps here: it tests all lags at once, or the "
                    "target is flat. Choose another, such as cmi or la1."
                )
        yield Frame(xr.DataTree.from_dict(networks), f"Explaining {target}(t)", data=networks)

    def _draw(self, frame: Frame, settings: dict[str, Any]) -> None:
        searches = {
            name: steps.Search(network, settings["target"]) for name, network in frame.data.items()
        }
        self._step.max = max(search.n_steps for search in searches.values())
        colors = method_colors(searches)
        for side, view in self._sides.items():
            name = str(settings[side])
            view.show(searches[name], self._step.value - 1, name, colors[name], frame)


class _Side(widgets.Box):
    """One selector's view of a step."""

    def __init__(self, side: str) -> None:
        self._head, self._ranking, self._verdict = (
            text.Readout(f"{part}-{side}") for part in ("head", "ranking", "verdict")
        )
        self._scores = Canvas(f"scores {side}", 150, zooms=False)
        self._null = Canvas(f"null {side}", 116)
        super().__init__(
            [
                self._head.add_class("te-embedding"),
                layout.titled("1. Score", "grey terms are out of the running", self._scores),
                self._ranking.add_class("te-ranking"),
                layout.titled("2. Test", "the best term against its null", self._null),
                self._verdict,
            ]
        )
        self.add_class("te-column")

    def show(self, search: steps.Search, step: int, name: str, color: str, frame: Frame) -> None:
        at = min(step, search.n_steps - 1)
        where = f"step {at + 1} of {search.n_steps}" if at == step else f"ended at step {at + 1}"
        chosen = "".join(map(search.chip, search.embedding(at))) or "nothing yet"
        self._head.show(f"{text.caption(text.swatch(name, color), escape(where))}V = {chosen}")
        shape = (search.scores(at).shape, color)
        scores = partial(steps.score_plot, search, at, color)
        self._scores.show_once((frame, at), scores, shape, search.cell(at))
        self._ranking.show(steps.ranking_table(search, at, color))
        self._null.show_once((frame, at), partial(steps.null_plot, search, at, color), color)
        self._verdict.show(steps.verdict(search, at))
