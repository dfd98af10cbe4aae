"""Two searches for one target's embedding, a step at a time."""

from collections.abc import Callable, Sequence
from functools import partial
from html import escape
from typing import Any

import ipywidgets as widgets
import xarray as xr

from tetoolkit._runtime.errors import InputError, whole_number
from tetoolkit._runtime.provenance import resolve_seed
from tetoolkit.estimators import Estimator
from tetoolkit.network.inference import infer_network
from tetoolkit.panels import calls, controls, layout, pairs, steps, text
from tetoolkit.panels.base import Panel
from tetoolkit.panels.canvas import Canvas, Cell
from tetoolkit.panels.simulation import Simulation
from tetoolkit.panels.worker import Frame, Frames, muted
from tetoolkit.plot.style import method_colors
from tetoolkit.selectors import Selector
from tetoolkit.systems import SYSTEMS, simulate

_SIDES = ("left", "right")
_WITHOUT_STEPS = ("uniform", "pairwise", "granger")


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
    for each in selector:
        if str(each) in _WITHOUT_STEPS:
            raise InputError(f"The selector {each} takes no steps. Choose one such as cmi or la1.")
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
        self._simulation, self._seed = simulation, seed
        self._step = widgets.IntSlider(step, min=1, max=max(step, 20), description="Step")
        back, onward = widgets.Button(description="◀ Back"), widgets.Button(description="Next ▶")
        back.on_click(lambda _: self.set(step=self._step.value - 1))
        onward.add_class("te-primary").on_click(lambda _: self.set(step=self._step.value + 1))
        self._sides = {side: _Side(side, partial(self._ask, side)) for side in _SIDES}
        self._why = text.Readout("steps")
        self._asked: tuple[str, int, Any] = ("", 0, None)  # the side, the source, and when
        super().__init__(
            "Search stepper",
            "Score, test, and add to the embedding V or stop. Click a source to see why.",
            inputs=inputs,
            options={"step": self._step},
            side=[self._step, layout.box("te-row", back, onward), *list(inputs.values())[1:]],
            actions=[simulation.menu],
            main=[
                layout.box("te-halves", *self._sides.values()),
                self._why,
                simulation.equations(),
            ],
        )

    def _ask(self, side: str, cell: Cell) -> None:
        self._asked = side, cell[0], (self._step.value, self._run)
        self._redraw()

    def _fit_controls(self) -> None:
        estimator = self.controls["estimator"]
        controls.offer_estimators(estimator, has_symbols=self._simulation.may_give_symbols())
        for side in _SIDES:
            controls.offer_selectors(self.controls[side], estimator.value, without=_WITHOUT_STEPS)

    def _options(self, system: str, target: str, estimator: Any) -> dict[str, Any]:
        lag = SYSTEMS[system].max_lag
        return {"targets": [target], "estimator": estimator, "max_lag": lag, "seed": self._seed}

    def _write_call(
        self, system: str, target: str, left: Any, right: Any, estimator: Any, **parameters: Any
    ) -> str:
        options = self._options(system, target, estimator)
        lines = ["import xarray as xr"]
        lines += [calls.write("data", "simulate", repr(system), **parameters, seed=self._seed)]
        for side, selector in zip(_SIDES, (left, right), strict=True):
            lines += [calls.write(side, "infer_network", "data", selector=selector, **options)]
        tree = f"{{{str(left)!r}: left, {str(right)!r}: right}}"
        return "\n".join([*lines, f"result = xr.DataTree.from_dict({tree})"])

    def _compute(
        self, system: str, target: str, left: Any, right: Any, estimator: Any, **parameters: Any
    ) -> Frames:
        data = simulate(system, **parameters, seed=self._seed)
        options = self._options(system, target, estimator)
        options.update(workers=1, progress=False)
        networks, failures = {}, {}
        for each in (left, right):
            try:
                with muted():  # advice on max_lag does not apply where the lags are known
                    network = infer_network(data, selector=each, **options)
                if "step_action" not in network:
                    raise InputError("This selector takes no steps for this target.")
                networks[str(each)] = network
            except InputError as error:
                failures[str(each)] = error
        if not networks:
            raise failures[str(left)]
        result = xr.DataTree.from_dict(networks)
        yield Frame(result, f"Explaining {target}(t)", data=(data, networks, failures))

    def _draw(self, frame: Frame, settings: dict[str, Any]) -> None:
        data, networks, failures = frame.data
        searches = {name: steps.Steps(each, settings["target"]) for name, each in networks.items()}
        self._step.max = max(search.n_steps for search in searches.values())
        colors = method_colors(settings[side] for side in _SIDES)
        html, (side, source, when) = "", self._asked
        if when == (self._step.value, self._run):
            pair = searches[name := str(settings[side])].pair(source)
            why = partial(pairs.why, data, networks[name], pair, escape(f"{name}:"))
            html = self._when_ready((name, pair), why) if pair[0] != pair[1] else ""
        self._why.show(html)
        for side, view in self._sides.items():
            name = str(settings[side])
            if name in failures:
                view.refuse(name, colors[name], failures[name])
            else:
                view.show(searches[name], self._step.value - 1, name, colors[name], frame)
            if html != "":  # the answer takes the place of the tests
                view.fold()


class _Side(widgets.Box):
    """One selector's view of a step."""

    def __init__(self, side: str, on_click: Callable[[Cell], None]) -> None:
        self._head, self._ranking, self._verdict = (
            text.Readout(f"{part}-{side}") for part in ("head", "ranking", "verdict")
        )
        self._scored, self._tested = widgets.HTML(), widgets.HTML()
        self._scores = Canvas(f"scores {side}", 132, zooms=False, on_click=on_click)
        self._null = Canvas(f"null {side}", 84)
        self._score = layout.box("te-column", self._scored, self._scores)
        self._test = layout.box("te-column", self._ranking, self._tested, self._null)
        self._head.add_class("te-embedding")
        self._ranking.add_class("te-ranking")
        super().__init__([self._head, self._score, self._test, self._verdict])
        self.add_class("te-column")

    def refuse(self, name: str, color: str, error: InputError) -> None:
        self._head.show(text.caption(text.swatch(name, color)) + text.refusal(error))
        layout.reveal(self._score, False)
        self.fold()

    def fold(self) -> None:
        for part in (self._test, self._verdict):
            layout.reveal(part, False)

    def show(self, search: steps.Steps, step: int, name: str, color: str, frame: Frame) -> None:
        at = min(step, search.n_steps - 1)
        where = f"step {at + 1} of {search.n_steps}" if at == step else f"ended at step {at + 1}"
        is_over = step >= search.n_steps - 1
        terms = search.embedding(search.n_steps if is_over else at)
        chosen = "".join(map(search.chip, terms)) or ("nothing" if is_over else "nothing yet")
        chosen += " in the end" * is_over
        self._head.show(f"{text.caption(text.swatch(name, color), escape(where))}V = {chosen}")
        self._verdict.show(steps.verdict(search, at))
        layout.reveal(self._verdict, True)
        layout.reveal(self._score, is_scored := search.test(at) != "own past")
        layout.reveal(self._test, is_tested := is_scored and search.test(at) != "verdict")
        self._scored.value, self._tested.value = steps.captions(search, at)
        if is_scored:
            scores, shape = partial(steps.score_plot, search, at, color), search.scores(at).shape
            cell = search.cell(at) if is_tested else None
            self._scores.show_once((frame, at), scores, (shape, color), cell)
        if is_tested:
            self._ranking.show(steps.ranking_table(search, at, color))
            self._null.show_once((frame, at), partial(steps.null_plot, search, at, color), color)
