"""Methods side by side on a system whose links are known."""

from collections.abc import Iterator, Sequence
from functools import partial
from html import escape
from typing import Any

import numpy as np
import xarray as xr

from tetoolkit import plot
from tetoolkit._runtime.errors import InputError, whole_number
from tetoolkit._runtime.provenance import resolve_seed
from tetoolkit.estimators import Estimator
from tetoolkit.evaluation.scoring import roc_curve
from tetoolkit.evaluation.sweeps.design import realization_seeds
from tetoolkit.evaluation.sweeps.run import stream
from tetoolkit.network.inference import infer_network
from tetoolkit.panels import calls, controls, layout, pairs, text
from tetoolkit.panels.base import Panel
from tetoolkit.panels.canvas import Canvas, Cell
from tetoolkit.panels.simulation import Simulation, SystemLike
from tetoolkit.panels.worker import Frame, Frames
from tetoolkit.plot.style import method_colors
from tetoolkit.selectors import Selector

_SCORES = {
    "sensitivity": text.explained("sensitivity", "The share of the true links that are found"),
    "specificity": text.explained("specificity", "The share of the absent links that are left out"),
    "f1": text.explained("F1", "1 with no false or missed link, and lower with either"),
    "auc": text.explained("AUC", "The chance that a true link has more evidence than another pair"),
    "fwer": text.explained("any false", "The share of the runs with a false link"),
}
_EVIDENCE = text.explained("evidence", "The median, on each method’s own scale")
_JOIN: Any = {"data_vars": "minimal", "coords": "minimal", "compat": "override", "join": "override"}


def explorer(
    system: SystemLike = "D",
    *,
    coupling: float | None = None,
    observation_noise: float | None = None,
    n_samples: int = 256,
    selector: str | Selector | Sequence[str | Selector] = ("cmi", "la1", "calibrated"),
    estimator: str | Estimator = "knn",
    max_lag: int | None = None,
    n_realizations: int = 30,
    seed: int | None = 0,
    **parameters: Any,
) -> Panel:
    """Drag coupling, noise and data length, and see which links each method finds.

    Parameters
    ----------
    system
        A name that `te.simulate` knows, or your own function as `te.sweep` takes it. Its
        docstring is shown, and each argument whose default is a float gets a slider.
    coupling, observation_noise, n_samples
        Where the sliders start.
    selector
        The methods that are switched on.
    estimator
        A name, or an estimator with options.
    max_lag
        The largest lag searched: by default a built-in system's own, and 5 for a function.
    n_realizations
        How many runs of the system stream in after each move.
    seed
    **parameters
        The system's other parameters: a value, or a range that makes a control as in `live`.
        The value of a flaw, such as ``mixing=0.3``, starts the controls ``flaw`` and ``flaw_size``.

    Returns
    -------
    Panel
        Its ``result`` is that of `te.sweep`, over ``selector``.

    Examples
    --------
    >>> panel = explorer("A", selector="la1", estimator="linear", n_realizations=2)
    >>> panel.set(n_samples=512).wait().result["sensitivity"].values
    array([1.])
    >>> panel = explorer("independent", n_channels=(2, 8), estimator="linear", n_realizations=1)
    >>> panel.set(n_channels=3).result.sizes["source"]
    3
    """
    common = {"coupling": coupling, "observation_noise": observation_noise, "n_samples": n_samples}
    simulation = Simulation(system, common | parameters, max_lag, flaws=True)
    methods = {
        "selector": controls.methods(selector),
        "estimator": controls.estimator_choice(estimator),
    }
    total = whole_number("n_realizations", n_realizations, 1)
    return Explorer(simulation, methods, total, resolve_seed(seed))


class Explorer(Panel):
    """The panel of `explorer`."""

    def __init__(
        self, simulation: Simulation, methods: dict[str, Any], n_realizations: int, seed: int
    ) -> None:
        self._simulation, self._n_realizations, self._seed = simulation, n_realizations, seed
        self._first_seed = int(realization_seeds(seed, 1)[0])
        self._graph = Canvas("truth", 112, zooms=False)
        self._signals, self._roc = Canvas("signals", 104), Canvas("roc", 176)
        self._scores, self._link = text.Readout("scores"), text.Readout("link")
        self._roc_title, self._why = text.Readout("roc-title"), text.Readout("steps")
        self._equations = simulation.equations()
        self._matrices = layout.Multiples("matrix", 142, self._pick, pairs=True)
        super().__init__(
            "Explorer",
            "Drag a slider, and see which links each method finds, misses or invents.",
            inputs=simulation.controls | methods,
            side=[
                layout.titled("True links", "", self._graph),
                *simulation.shown(),
                *methods.values(),
            ],
            main=[
                layout.box("te-system-view", self._equations, self._why, self._signals),
                layout.titled(
                    "Links found", f"{pairs.KEY}; stronger is more often", self._matrices
                ),
                layout.box(
                    "te-narrow-wide",
                    layout.box("te-column", self._roc_title, self._roc),
                    layout.box("te-column", self._scores, self._link),
                ),
            ],
            actions=[simulation.menu],
        )

    def _fit_controls(self) -> None:
        self._simulation.fit_methods(self.controls["estimator"], self.controls["selector"])

    def _options(self, settings: dict[str, Any]) -> dict[str, Any]:
        return self._simulation.sweep_options(settings, self._n_realizations, self._seed)

    def _write_call(self, **settings: Any) -> str:
        system = calls.literal(settings["system"])
        return calls.write("result", "sweep", system, **self._options(settings))

    def _compute(self, **settings: Any) -> Frames:
        controls.require_methods(settings["selector"])
        first = self._simulation.draw(settings, self._first_seed)
        yield Frame(None, "Searching…", 0.0, (*first, {}, {}))
        system, options, total = settings["system"], self._options(settings), self._n_realizations
        options.update(workers=1, progress=False)
        methods = options.pop("selector")
        # A stream for each method, taken in turn, gives a frame after every network.
        streams = {str(each): _stream(system, each, options) for each in methods}
        grids: dict[str, Any] = {}
        failures: dict[str, InputError] = {}
        whole = None
        turns = sorted(streams, key=lambda name: name != "calibrated")  # it needs few surrogates
        for count, name in enumerate(turns * total, 1):
            try:
                if (grid := next(streams[name], None)) is not None:
                    grids = grids | {name: grid}
            except InputError as error:
                failures = failures | {name: error}
                if len(failures) == len(streams):
                    raise
            if count % len(streams) == 0:
                done = [grids[each] for each in streams if each in grids]
                whole = xr.concat(done, "selector", **_JOIN)
            status = f"{count // len(streams)} of {total} realizations"
            yield Frame(whole, status, count / len(streams) / total, (*first, grids, failures))

    def _draw(self, frame: Frame, settings: dict[str, Any]) -> None:
        (signal, truth, grids, failures), whole = frame.data, frame.result
        run = tuple(settings.values())
        self._signals.show_once(
            run, lambda: plot.signals(signal, size=(300, 90)).opts(xlabel=""), len(truth)
        )
        graph = partial(plot.network_graph, truth, size=112)
        self._graph.show_once(truth.values.tobytes(), graph, len(truth))
        note = "dots: the tests" if truth.any() else "needs a true link"
        self._roc_title.show(text.caption("ROC", note))
        colors = method_colors(settings["selector"])
        canvases = self._matrices.arrange(colors, failures)
        link = self._shown_link(truth.values)
        for name, grid in grids.items():
            matrix, content = partial(_matrix, grid, colors[name]), (run, grid["n_done"].item())
            canvases[name].show_once(content, matrix, (len(truth), colors[name]), link)
        is_asked, method = self._run.clicked is not None, self._matrices.clicked
        layout.reveal(self._equations, not is_asked)
        layout.reveal(self._why, is_asked)
        explain = partial(self._explain, signal, method, link, settings)
        self._why.show(self._when_ready((method, link), explain) if is_asked else "")
        if whole is not None:
            colors = {name: colors[name] for name in whole["selector"].values.tolist()}
            content = (run, int(whole["n_done"].sum()))
            self._roc.show_once(content, partial(_roc, whole), tuple(colors))
            self._scores.show_once(content, partial(_score_table, whole, colors))
            self._link.show_once((content, link), partial(_link_table, whole, link, colors))

    def _explain(self, signal: Any, method: str, link: Cell, settings: dict[str, Any]) -> str:
        """A method's verdict on the first realization, whose signals are on show."""
        selector = {str(each): each for each in settings["selector"]}[method]
        options = {name: self._options(settings)[name] for name in ("estimator", "max_lag")}
        options |= {"seed": self._first_seed, "workers": 1, "progress": False}
        network = infer_network(signal, selector=selector, **options)
        return pairs.why(signal, network, link, escape(f"{method}, first run:"))

    def _shown_link(self, truth: np.ndarray) -> Cell:
        """The cell last clicked if it is a pair of this system, otherwise the first true link."""
        row, column = self._picked or (0, 0)
        if row != column and 0 <= min(row, column) <= max(row, column) < len(truth):
            return row, column
        source, target = np.argwhere(truth)[0] if truth.any() else (0, 1)
        return int(source), int(target)


def _stream(system: SystemLike, selector: Any, options: dict[str, Any]) -> Iterator[xr.Dataset]:
    """One method's sweep. Settings that it refuses raise at the first result, and no earlier."""
    yield from stream(system, 0, selector=[selector], **options)


def _matrix(grid: xr.Dataset, color: str) -> Any:
    return plot.causal_matrix(grid, color=color, size=130).opts(xlabel="", ylabel="")


def _roc(grid: xr.Dataset) -> Any:
    return plot.threshold_roc(grid).opts(show_legend=False)


def _score_table(grid: xr.Dataset, colors: dict[str, str]) -> str:
    found = grid.assign(auc=roc_curve(grid)["auc"])
    scores = {label: found[name].values for name, label in _SCORES.items()}
    rows = [
        [text.swatch(name, color), *(text.meter(each[row], color) for each in scores.values())]
        for row, (name, color) in enumerate(colors.items())
    ]
    return text.table(["<b>Scores</b>", *scores], rows)


def _link_table(grid: xr.Dataset, link: Cell, colors: dict[str, str]) -> str:
    pair = grid[["truth", "detection_rate", "lag_rate", "evidence", "te"]].isel(
        source=link[0], target=link[1]
    )
    rows = []
    for row, (name, color) in enumerate(colors.items()):
        found, te, lags = (pair[each].values[row] for each in ("detection_rate", "te", "lag_rate"))
        rows.append(
            [
                text.swatch(name, color),
                text.meter(found, color, f"{found:.0%}"),
                text.lag_strip(lags, color),
                text.number(np.nanmedian(pair["evidence"].values[row]), ".1f"),
                text.number(te, ".3f"),
            ]
        )
    kind = "a true link" if pair["truth"].values.any() else "not a link"
    title = escape(f"{pair['source'].item()} → {pair['target'].item()}")
    note = f"is {kind}. {text.hint('Click a cell to see why.')}"
    return text.caption(title, note) + text.table(["", "found", "at lags", _EVIDENCE, "TE"], rows)
