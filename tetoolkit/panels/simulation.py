"""The controls that choose and set a simulated system: a built-in one, or the user's function."""

import functools
import inspect
from collections.abc import Callable, Mapping
from html import escape
from typing import Any

import ipywidgets as widgets
import numpy as np
import xarray as xr
from latex2mathml.converter import convert

from tetoolkit._runtime.errors import InputError, lookup, unknown_name
from tetoolkit.evaluation.sweeps import sweep
from tetoolkit.evaluation.sweeps.sources import as_source
from tetoolkit.panels import calls, controls
from tetoolkit.systems import FLAWS, SYSTEMS, simulate
from tetoolkit.systems.flaws import Slider

SystemLike = str | Callable[..., Any]

_LABELS = {
    "coupling": "Coupling c",
    "noise": "Dynamic noise σ",
    "observation_noise": "Observation noise",
}
_SWEEP_OPTIONS = inspect.signature(sweep).parameters
_USUAL_LENGTH, _USUAL_LAG = 256, 5
_FIRST_FLAW = "mixing"


class Simulation:
    """A menu of systems, and the controls of the chosen one's parameters.

    A value that is ``given`` starts a parameter's slider, a range makes a control, and anything
    else is held. The menu offers other systems only where they take the same parameters. With
    ``flaws``, a second menu chooses a flaw of the recording, and ``flaw_size`` is its slider.
    """

    def __init__(
        self,
        system: SystemLike,
        given: Mapping[str, Any],
        max_lag: int | None = None,
        *,
        dynamic_noise: bool = False,
        flaws: bool = False,
    ) -> None:
        source, usual = as_source(system), sliders(system)
        given = {name: value for name, value in given.items() if value is not None}
        n_samples = given.pop("n_samples", _USUAL_LENGTH)
        for name in () if source.takes_any else given.keys() - source.parameters:
            raise unknown_name(f"parameter of {source}", name, source.parameters)
        for name in given.keys() & source.parameters & _SWEEP_OPTIONS.keys():
            raise InputError(f"{name} is also an option of te.sweep. Rename the system's argument.")
        is_built_in = isinstance(system, str)
        if is_built_in and not dynamic_noise:  # which only rescales a linear system
            del usual["noise"]
        labels = _LABELS if is_built_in else {"observation_noise": _LABELS["observation_noise"]}

        self._max_lag, self._given, self._held = max_lag, given, {}
        self.parameters: dict[str, Any] = {}
        for name in dict.fromkeys([*source.parameters, *given]):
            label, value = labels.get(name, name.replace("_", " ")), given.get(name)
            if controls.is_range(value):
                self.parameters[name] = controls.over(label, value, _defaults(system).get(name))
            elif name in usual:
                default, *ends = usual[name]
                self.parameters[name] = controls.slider(label, given.get(name, default), *ends)
            elif name in given:
                self._held[name] = value
        self.parameters["n_samples"] = controls.steps("Data length", n_samples, controls.LENGTHS)
        self.flaw: Any = None
        if flaws:
            self._add_flaws(taken={*self.parameters, *([] if is_built_in else _defaults(system))})

        titles: dict[Any, str] = {name: each.title for name, each in SYSTEMS.items()}
        if not is_built_in or self._held or any(map(controls.is_range, given.values())):
            titles = {system: SYSTEMS[system].title if isinstance(system, str) else str(source)}
        self.menu = controls.choice("System", system, titles).add_class("te-system")
        self.menu.disabled = len(titles) == 1
        self.menu.observe(self._fit_sliders, "value")
        self.controls = {"system": self.menu, **self.parameters}
        if self.flaw is not None:
            self.controls["flaw"] = self.flaw

    def _add_flaws(self, taken: set[str]) -> None:
        """The first flaw that was given a value starts the menu, and is no longer held."""
        free = [name for name in FLAWS if name not in taken]
        first = next((name for name in (*self._held, _FIRST_FLAW) if name in free), free[0])
        size: Any = self._held.pop(first, 0.0)
        titles = {name: FLAWS[name].title for name in free if name not in self._held}
        self.flaw = controls.choice("Flaw", first, titles).add_class("te-flaw")
        slider = controls.slider("Flaw size", size, *FLAWS[first].slider[1:])
        self.parameters["flaw_size"] = slider

        def start_typical(change: Any) -> None:
            flaw = FLAWS[change.new]
            self.flaw.tooltip = flaw.description
            controls.set_range(slider, flaw.typical, *flaw.slider[1:])

        self.flaw.tooltip = FLAWS[first].description
        self.flaw.observe(start_typical, "value")

    def shown(self, *suffixes: str, among: Mapping[str, Any] | None = None) -> list[Any]:
        """The parameters' controls in the order shown, from ``among`` for each name and suffix."""
        shown = []
        for name in self.parameters:
            shown += [self.flaw] * (name == "flaw_size")
            shown += [(among or self.parameters)[name + suffix] for suffix in (*suffixes, "")]
        return shown

    def fit_methods(self, estimator: widgets.Dropdown, methods: controls.Toggles) -> None:
        """Offer the estimators and selectors that work with the system."""
        controls.offer_estimators(estimator, has_symbols=self.may_give_symbols())
        for selector, toggle in methods.toggles.items():
            toggle.disabled = not toggle.value and not controls.suits(selector, estimator.value)

    def sweep_options(
        self, settings: Mapping[str, Any], n_realizations: int, seed: int
    ) -> dict[str, Any]:
        """The options of `sweep`, from the values of a panel's controls."""
        return self.arguments(settings) | {
            "selector": list(settings["selector"]),
            "estimator": settings["estimator"],
            "max_lag": self.max_lag(settings["system"]),
            "n_realizations": n_realizations,
            "seed": seed,
        }

    def may_give_symbols(self) -> bool:
        """Whether the discrete estimator can apply. Of a user's function that is not known."""
        if callable(system := self.menu.value):
            return True
        flaws = self.parameters.keys() & {*FLAWS, "flaw_size"}
        return not any(self.parameters[n].value for n in flaws) and _gives_whole_numbers(system)

    def arguments(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        """The parameters of the system, from the values of a panel's controls."""
        # Realizations can be averaged only if they share their links.
        system = settings["system"]
        is_rewired = isinstance(system, str) and "wiring_seed" in _defaults(system)
        moved = {name: settings[name] for name in self.parameters}
        if size := moved.pop("flaw_size", 0):
            moved[settings["flaw"]] = size
        return ({"wiring_seed": 0} if is_rewired else {}) | self._held | moved

    def max_lag(self, system: SystemLike) -> int:
        """The largest lag to search: as given, else a built-in system's own, else 5."""
        if self._max_lag is not None:
            return self._max_lag
        if callable(system):
            return _USUAL_LAG
        delay, weights = self._given.get("delay", 1), self._given.get("coefficients", 0)
        n_lags = np.shape(weights)[:-2]  # these are the two parameters that move links
        return int(max(SYSTEMS[system].max_lag, np.max(delay), *n_lags))

    def draw(self, settings: Mapping[str, Any], seed: int) -> tuple[xr.DataArray, xr.DataArray]:
        """The signals of one realization, and its true links."""
        source, parameters = as_source(settings["system"]), self.arguments(settings)
        n_samples = parameters.pop("n_samples")
        source.check(parameters)
        recording, truth = source.draw(n_samples, seed, parameters)
        links = truth & ~np.eye(len(truth), dtype=bool)
        ends = {"source": recording.channels, "target": recording.channels}
        return recording.to_xarray(), xr.DataArray(links, ends, list(ends))

    def equations(self) -> widgets.HTML:
        """The chosen system's equations, with the coupling in colour, or its docstring."""
        typeset = widgets.HTML().add_class("te-equations")
        widgets.dlink((self.menu, "value"), (typeset, "value"), _describe)
        return typeset

    def _fit_sliders(self, change: Any) -> None:
        for name in self.parameters.keys() & {"coupling", "noise"}:
            controls.set_range(self.parameters[name], *sliders(change.new)[name])


def sliders(system: SystemLike) -> dict[str, Slider]:
    """The parameters that have a slider unasked. A function's run from 0 to twice the default."""
    if not callable(system):
        known = lookup("system", system, SYSTEMS)
        own = {"coupling": known.coupling, "noise": known.noise}
    else:
        own = {
            name: Slider(default, min(0, 2 * default), max(0, 2 * default) if default else 1)
            for name, default in _defaults(system).items()
            if isinstance(default, int | float if name in _LABELS else float)
            and name not in _SWEEP_OPTIONS
        }
    return {"observation_noise": Slider(0.0, 0.0, 1.0)} | own


@functools.cache
def _gives_whole_numbers(system: str) -> bool:
    return not (simulate(system, n_samples=32)["signal"].values % 1).any()


def _defaults(system: SystemLike) -> dict[str, Any]:
    if isinstance(system, str):
        return SYSTEMS[system].defaults
    arguments = inspect.signature(system).parameters.values()
    return {each.name: each.default for each in arguments if each.default is not each.empty}


def _describe(system: SystemLike) -> str:
    """Browsers draw MathML themselves, whereas Voila would fetch MathJax from the internet."""
    if not isinstance(system, str):
        return f"<pre>{escape(calls.docstring(system))}</pre>"
    mathml = convert(SYSTEMS[system].equations.replace("{aligned}", "{split}"))
    return mathml.replace("<mi>c</mi>", '<mi class="te-coupling">c</mi>')
