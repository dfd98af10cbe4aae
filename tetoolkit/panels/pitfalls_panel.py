"""The flaws of real recordings, and what they do to a network with and without controls."""

import re
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from tetoolkit import plot
from tetoolkit._runtime.errors import unknown_name
from tetoolkit.estimators import Estimator
from tetoolkit.network.graphs import flagged
from tetoolkit.network.inference import infer_network
from tetoolkit.panels import calls, controls, layout, pairs, text
from tetoolkit.panels.base import Panel
from tetoolkit.panels.canvas import Canvas, Cell
from tetoolkit.panels.worker import Frame, Frames, muted
from tetoolkit.plot.style import METHOD_COLORS, PALETTE
from tetoolkit.systems import FLAWS, SYSTEMS, simulate

_SYSTEM, _COUPLING = "common_driver", 1.5
_USUAL_FLAWS = (
    *("trend", "season", "hum", "mixing"),
    *("reference_noise", "observation_noise", "low_pass", "undersampling"),
)
#: The options of `infer_network` for each matrix, by its caption.
_METHODS: dict[str, dict[str, Any]] = {
    "granger": {"selector": "granger"},
    "without controls": {"controls": False},
    "with controls": {},
}
_COLORS = dict(zip(_METHODS, (METHOD_COLORS["granger"], PALETTE[5], PALETTE[0]), strict=True))
_KEY = f"{pairs.KEY}, ? in doubt"
#: The controls' names for flaws, in the sliders' words.
_WORDS = {"line": "mains hum", "trend": "shared trend", "common signal": "a noisy reference"}
_WORDS |= {"sensor noise": "observation noise", "filtering": "a filter or resampling"}


def pitfalls(
    *, n_samples: int = 4096, estimator: str | Estimator = "linear", seed: int = 0, **flaws: float
) -> Panel:
    """Spoil a recording, and see which false links the controls of `te.infer_network` prevent.

    The system is ``"common_driver"``: five channels and three links. Its network is inferred by
    Granger's test, and by the default selector without and with controls.

    Parameters
    ----------
    n_samples, estimator, seed
        Where the controls start. Each seed is another recording of the same links.
    **flaws
        Where the sliders start, such as ``mixing=0.3``. Any flaw of `te.simulate` that is given
        gets a slider.

    Returns
    -------
    Panel
        Its ``result`` is an `xarray.DataTree` with the networks ``"granger"``,
        ``"without controls"`` and ``"with controls"``.

    Examples
    --------
    >>> networks = pitfalls(mixing=0.3).result
    >>> found = {name: int(each["significant"].sum()) for name, each in networks.items()}
    >>> found["with controls"] < found["granger"]
    True
    """
    for name in flaws.keys() - FLAWS.keys():
        raise unknown_name("flaw", name, FLAWS)
    inputs: dict[str, Any] = {}
    for name in dict.fromkeys([*_USUAL_FLAWS, *flaws]):
        flaw = FLAWS[name]
        inputs[name] = controls.slider(flaw.title, flaws.get(name, 0.0), *flaw.slider[1:])
        inputs[name].tooltip = flaw.description
    inputs["n_samples"] = controls.steps("Data length", n_samples, controls.LENGTHS[6:])
    inputs["seed"] = controls.steps("Recording", seed, range(20))
    inputs["estimator"] = controls.estimator_choice(estimator)
    controls.offer_estimators(inputs["estimator"], has_symbols=False)
    return Pitfalls(inputs)


class Pitfalls(Panel):
    """The panel of `pitfalls`."""

    def __init__(self, inputs: dict[str, Any]) -> None:
        self._signals = Canvas("signals", 100)
        self._matrices = layout.Multiples("matrix", 180, self._pick, pairs=True)
        self._scores, self._link = text.Readout("scores"), text.Readout("link")
        found = layout.titled("Links found", _KEY, self._matrices, self._scores)
        super().__init__(
            "Pitfalls",
            "The three true links never change. Each slider spoils only the recording.",
            inputs=inputs,
            main=[self._signals, found, self._link],
        )

    def _write_call(self, **settings: Any) -> str:
        simulation, shared = _arguments(**settings)
        simulated = calls.write("data", "simulate", repr(_SYSTEM), **simulation)
        lines = ["import xarray as xr", simulated, "networks = {}"]
        for name, options in _METHODS.items():
            variable = f"networks[{name!r}]"
            lines += [calls.write(variable, "infer_network", "data", **options, **shared)]
        return "\n".join([*lines, "result = xr.DataTree.from_dict(networks)"])

    def _compute(self, **settings: Any) -> Frames:
        simulation, shared = _arguments(**settings)
        data = simulate(_SYSTEM, **simulation)
        networks: dict[str, xr.Dataset] = {}
        for name, options in _METHODS.items():
            progress = len(networks) / len(_METHODS)
            yield Frame(None, f"Searching: {name}…", progress, (data, dict(networks)))
            with muted():  # the flaws are known here, so warnings about them add nothing
                networks[name] = infer_network(data, **options, **shared, workers=1, progress=False)
        found = networks["with controls"].attrs.get("controlled_for")
        status = f"Controlled for: {found}" if found else "The controls found nothing to act on"
        yield Frame(
            xr.DataTree.from_dict(networks), _in_sliders_words(status), data=(data, networks)
        )

    def _draw(self, frame: Frame, settings: dict[str, Any]) -> None:
        (data, networks), run = frame.data, tuple(settings.values())
        self._signals.show_once(run, lambda: plot.signals(data, size=(600, 90)).opts(xlabel=""))
        canvases = self._matrices.arrange(_COLORS)
        is_complete = frame.result is not None
        cell = self._picked or (_first_cell(networks) if is_complete else None)
        for name, network in networks.items():
            canvases[name].show_once(run, partial(_matrix, network, _COLORS[name]), None, cell)
        if is_complete and cell is not None:
            counts = "".join(map(_counts, networks.values()))
            self._scores.show(f'<div class="te-counts">{counts}</div>')
            self._link.show(self._when_ready(cell, partial(_why, data, networks, cell, settings)))


def _arguments(
    n_samples: int, seed: int, estimator: Any, **flaws: float
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The arguments of the simulation, and those that all searches share."""
    present = {name: size for name, size in flaws.items() if size}
    simulation = {"coupling": _COUPLING, "n_samples": n_samples, **present, "seed": seed}
    return simulation, {"estimator": estimator, "max_lag": SYSTEMS[_SYSTEM].max_lag}


def _matrix(network: xr.Dataset, color: str) -> Any:
    """What the controls explain is not marked, since it shows in the other matrices."""
    links = network.drop_vars(["explained_by", "simultaneous"], errors="ignore")
    return plot.causal_matrix(links, color=color, size=150).opts(xlabel="", ylabel="")


def _first_cell(networks: dict[str, xr.Dataset]) -> Cell:
    """Granger's strongest false link, if possible one that a flaw explains; else a true link."""
    granger, is_explained = networks["granger"], flagged(networks["with controls"], "explained_by")
    is_false = granger["significant"].values & ~granger["truth"].values
    cells = next(c for c in (is_false & is_explained, is_false, granger["truth"].values) if c.any())
    source, target = np.argwhere(cells)[granger["te"].values[cells].argmax()]
    return int(source), int(target)


def _counts(network: xr.Dataset) -> str:
    found, truth = network["significant"].values, network["truth"].values
    n_true, n_false = (found & truth).sum(), (found & ~truth).sum()
    return f"<span>{n_true} of {truth.sum()} true, <b>{n_false} false</b></span>"


def _why(data: Any, networks: dict[str, xr.Dataset], cell: Cell, settings: dict[str, Any]) -> str:
    """The default's reasons, beside the flaws that were really added."""
    html = _in_sliders_words(pairs.why(data, networks["with controls"], cell, "With controls:"))
    added = ", ".join(flaw.title.lower() for name, flaw in FLAWS.items() if settings.get(name))
    note = f"In truth it is {'a' if data['truth'].values[cell] else 'no'} link."
    note += f" You added: {added}." * bool(added)
    note += " The controls name the flaw that fits best." * ("a model with" in html)
    return html + text.caption("", f"{note} {text.hint('Click a cell for another.')}")


def _in_sliders_words(words: str) -> str:
    return re.sub(rf"\b({'|'.join(_WORDS)})\b", lambda flaw: _WORDS[flaw[0]], words)
