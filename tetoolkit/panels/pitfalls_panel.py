"""The flaws of real recordings, and what they do to a network with and without controls."""

from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from tetoolkit import plot
from tetoolkit._runtime.errors import unknown_name
from tetoolkit.estimators import Estimator
from tetoolkit.evaluation.scoring import roc_curve
from tetoolkit.network.graphs import flagged
from tetoolkit.network.inference import infer_network
from tetoolkit.panels import calls, controls, layout, pairs, text
from tetoolkit.panels.base import Panel
from tetoolkit.panels.canvas import Canvas, Cell
from tetoolkit.panels.worker import Frame, Frames, noting
from tetoolkit.plot.style import method_colors
from tetoolkit.systems import FLAWS, SYSTEMS, simulate

_SYSTEM = "oscillators"
_USUAL_FLAWS = (
    *("trend", "season", "hum", "mixing"),
    *("reference_noise", "observation_noise", "low_pass", "undersampling"),
)
#: The options of `infer_network` for each matrix, by its caption.
_METHODS: dict[str, dict[str, Any]] = {
    "with controls": {},
    "without controls": {"controls": False},
    "la1 (the paper)": {"selector": "la1"},
}
_COLORS = method_colors(_METHODS)
_KEY = f'<span class="te-false">⊗</span> false, ○ missed, {pairs.KEY}'
_COMPARED = ["significant", "evidence", "te", "truth"]


def pitfalls(
    *,
    n_samples: int = 1024,
    estimator: str | Estimator = "linear",
    seed: int = 0,
    **flaws: float,
) -> Panel:
    """Spoil a recording, and see which false links the controls of `te.infer_network` prevent.

    The system is ``"oscillators"``: six channels and five links. Its network is inferred by the
    default selector with and without controls, and by LA1 of Zhang (2018).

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
        Its ``result`` is an `xarray.DataTree` with the networks ``"with controls"``,
        ``"without controls"`` and ``"la1 (the paper)"``.

    Examples
    --------
    >>> networks = pitfalls(mixing=0.3).result
    >>> found = {name: int(each["significant"].sum()) for name, each in networks.items()}
    >>> found["with controls"] < found["without controls"]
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
        self._signals, self._roc = Canvas("signals", 100), Canvas("roc", 180)
        self._matrices = layout.Multiples("matrix", 160, self._pick, pairs=True)
        self._scores, self._link = text.Readout("scores"), text.Readout("link")
        super().__init__(
            "Pitfalls",
            "The five true links never change. Each slider spoils only the recording.",
            inputs=inputs,
            side=list(inputs.values()),
            main=[
                self._signals,
                layout.titled("Links found", _KEY, self._matrices),
                layout.box(
                    "te-narrow-wide",
                    layout.titled("ROC", "dots: the tests", self._roc),
                    layout.box("te-column", self._scores, self._link),
                ),
            ],
        )

    def _write_call(self, **settings: Any) -> str:
        simulation, shared = _arguments(**settings)
        lines = [
            "import xarray as xr",
            calls.write("data", "simulate", repr(_SYSTEM), **simulation),
        ]
        lines += ["networks = {}"]
        for name, options in _METHODS.items():
            lines += [
                calls.write(f"networks[{name!r}]", "infer_network", "data", **options, **shared)
            ]
        return "\n".join([*lines, "result = xr.DataTree.from_dict(networks)"])

    def _compute(self, **settings: Any) -> Frames:
        simulation, shared = _arguments(**settings)
        data = simulate(_SYSTEM, **simulation)
        networks: dict[str, xr.Dataset] = {}
        for name, options in _METHODS.items():
            progress = len(networks) / len(_METHODS)
            yield Frame(None, f"Searching: {name}…", progress, (data, dict(networks)))
            with noting([]):  # the flaws are known here, so warnings about them add nothing
                networks[name] = infer_network(data, **options, **shared, workers=1, progress=False)
        found = networks["with controls"].attrs.get("controlled_for")
        status = f"Controlled for: {found}" if found else "The controls found nothing to act on"
        yield Frame(xr.DataTree.from_dict(networks), status, data=(data, networks))

    def _draw(self, frame: Frame, settings: dict[str, Any]) -> None:
        (data, networks), run = frame.data, tuple(settings.values())
        self._signals.show_once(run, lambda: plot.signals(data, size=(600, 90)).opts(xlabel=""))
        canvases = self._matrices.arrange(_COLORS)
        is_complete = frame.result is not None
        cell = self._picked or (_telling_cell(networks) if is_complete else None)
        for name, network in networks.items():
            canvases[name].show_once(run, partial(_matrix, network, _COLORS[name]), None, cell)
        if is_complete and cell is not None:
            parts = [each[_COMPARED] for each in networks.values()]
            compared = xr.concat(parts, xr.DataArray(list(networks), dims="selector"))
            self._roc.show_once(run, lambda: plot.threshold_roc(compared).opts(show_legend=False))
            self._scores.show_once(run, partial(_score_table, compared))
            self._link.show(_explanation(networks, cell))


def _arguments(
    n_samples: int, seed: int, estimator: Any, **flaws: float
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The arguments of the simulation, and those that all searches share."""
    present = {name: size for name, size in flaws.items() if size}
    simulation = {"wiring_seed": 0, "n_samples": n_samples, **present, "seed": seed}
    return simulation, {"estimator": estimator, "max_lag": SYSTEMS[_SYSTEM].max_lag}


def _matrix(network: xr.Dataset, color: str) -> Any:
    return plot.causal_matrix(network, color=color, size=150).opts(xlabel="", ylabel="")


def _telling_cell(networks: dict[str, xr.Dataset]) -> Cell:
    """The first pair that a flaw explains, or else the first true link."""
    network = networks["with controls"]
    is_explained = flagged(network, "explained_by")
    source, target = np.argwhere(is_explained if is_explained.any() else network["truth"].values)[0]
    return int(source), int(target)


def _score_table(compared: xr.Dataset) -> str:
    found, truth = compared["significant"].values, compared["truth"].values
    rows = [
        [
            text.swatch(name, color),
            f"{(found & truth)[row].sum()} of {truth[row].sum()}",
            str((found & ~truth)[row].sum()),
            text.meter(auc, color),
        ]
        for row, ((name, color), auc) in enumerate(
            zip(_COLORS.items(), roc_curve(compared)["auc"].values, strict=True)
        )
    ]
    return text.table(["<b>Links</b>", "true", "false", "AUC"], rows)


def _explanation(networks: dict[str, xr.Dataset], cell: Cell) -> str:
    first = networks["with controls"]
    kind = "a true link" if first["truth"].values[cell] else "not a link"
    verdicts = "".join(
        f"<div>{text.swatch(name, _COLORS[name])}: {pairs.verdict(network, cell)}</div>"
        for name, network in networks.items()
    )
    return (
        text.caption(
            pairs.name(first, cell), f"is {kind}. {text.hint('Click a cell for another.')}"
        )
        + verdicts
    )
