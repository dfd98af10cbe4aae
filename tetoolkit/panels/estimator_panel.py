"""The three estimators against a closed form."""

from typing import Any

import holoviews as hv
import numpy as np
import xarray as xr

from tetoolkit._runtime.provenance import resolve_seed
from tetoolkit.evaluation.accuracy import SHAPES, draw_sample, stream_accuracy
from tetoolkit.panels import calls, controls, layout, text
from tetoolkit.panels.base import Panel
from tetoolkit.panels.canvas import Canvas
from tetoolkit.panels.worker import Frame, Frames
from tetoolkit.plot import lines, style

_SIZES = {
    "n_samples": ("Data length", (64, 128, 256, 512, 1024, 2048, 4096)),
    "dimension": ("Variables in Z", range(9)),
    "bins": ("Bins", (2, 3, 4, 6, 8, 12, 16, 24)),
    "k": ("Neighbours k", (1, 2, 3, 4, 6, 10, 16, 24, 40)),
}
_COLORS = {"linear": style.PALETTE[3], "binning": style.PALETTE[4], "knn": style.PALETTE[0]}
_MOST_POINTS_DRAWN = 1024


def estimator_lab(
    *,
    along: str = "n_samples",
    n_samples: int = 512,
    dimension: int = 1,
    bins: int = 6,
    k: int = 10,
    coupling: float = 0.6,
    shape: str = "straight",
    n_realizations: int = 40,
    seed: int | None = 0,
) -> Panel:
    """Watch the bias and variance of the three estimators of I(X; Y | Z).

    Parameters
    ----------
    along : {"n_samples", "dimension", "bins", "k"}
        The horizontal axis of the curves.
    n_samples, dimension, bins, k, coupling, shape, n_realizations, seed
        As in `te.estimator_accuracy`.

    Returns
    -------
    Panel
        Its ``result`` is that of `te.estimator_accuracy`.

    Examples
    --------
    >>> lab = estimator_lab(along="dimension", n_samples=64, n_realizations=2).wait()
    >>> lab.result["bias"].dims
    ('dimension', 'estimator')
    """
    sizes = {"n_samples": n_samples, "dimension": dimension, "bins": bins, "k": k}
    inputs = {
        "along": controls.choice("Curves along", along, {n: s[0] for n, s in _SIZES.items()}),
        **{name: controls.steps(label, sizes[name], at) for name, (label, at) in _SIZES.items()},
        "coupling": controls.slider("Coupling", coupling, 0.0, 0.95),
        "shape": controls.choice("Shape", shape, {name: name for name in SHAPES}),
    }
    return EstimatorLab(inputs, n_realizations, resolve_seed(seed))


class EstimatorLab(Panel):
    """The panel of `estimator_lab`."""

    _rest = 0.1

    def __init__(self, inputs: dict[str, Any], n_realizations: int, seed: int) -> None:
        self._n_realizations, self._seed = n_realizations, seed
        self._curves, self._estimates = Canvas("curves", 225), Canvas("estimates", 135)
        self._sample, self._table = Canvas("sample", 220, zooms=False), text.Readout("accuracy")
        super().__init__(
            "Estimator lab",
            "I(X; Y | Z) is known exactly. Which estimator breaks as Z grows?",
            inputs=inputs,
            main=[
                layout.titled("Mean ± SD", f"{text.legend(_COLORS)}&ensp;╌ exact", self._curves),
                layout.box(
                    "te-narrow-wide",
                    layout.titled("One sample", "with the bins", self._sample),
                    layout.titled(
                        "At the sliders", "a dot per sample", self._estimates, self._table
                    ),
                ),
            ],
        )

    def _moved(self, name: str) -> None:
        if name == self.controls["along"].value:  # the curves hold that setting already
            self._redraw()
        else:
            super()._moved(name)

    def _write_call(self, along: str, **settings: Any) -> str:
        settings[along] = self.controls[along].options
        fixed = {"n_realizations": self._n_realizations, "seed": self._seed}
        return calls.write("result", "estimator_accuracy", **settings, **fixed)

    def _compute(self, along: str, coupling: float, shape: str, **sizes: Any) -> Frames:
        sizes[along], total = self.controls[along].options, self._n_realizations
        studies = stream_accuracy(sizes, coupling, shape, total, self._seed)
        for done, study in enumerate(studies, 1):
            yield Frame(study, f"{done} of {total} samples", done / total)

    def _draw(self, frame: Frame, settings: dict[str, Any]) -> None:
        study, along = frame.result, settings["along"]
        now = settings | {along: self.controls[along].value}
        here = study.sel({along: now[along]})
        self._curves.show(_curves(study, along, now[along]), along)
        self._estimates.show(_estimates(here))
        self._table.show(_table(here))
        drawn_from = {name: now[name] for name in ("n_samples", "dimension", "coupling", "shape")}
        self._sample.show_once(
            (*drawn_from.values(), now["bins"]),
            lambda: _scatter(draw_sample(**drawn_from, seed=self._seed), now["bins"]),
        )


def _exact_line(element: Any, study: xr.Dataset) -> Any:
    return element(float(study["exact"])).opts(color=style.INK, line_dash="dashed", line_width=1.5)


def _curves(study: xr.Dataset, along: str, marked: int) -> hv.Overlay:
    x, inks = study[along].values.astype(float), list(_COLORS.values())
    rows = study[["mean", "spread"]].sel(estimator=list(_COLORS)).transpose("estimator", along)
    mean, spread = rows["mean"].values, rows["spread"].values
    band = lines.bands(x, mean - spread, mean + spread, inks)
    line = lines.strokes((x, mean, inks, 2.5))
    marker = hv.VLine(marked).opts(color=style.MUTED, line_width=7, alpha=0.2)
    figure = style.figure(
        "",
        600,
        240,
        xlabel=_SIZES[along][0].lower().replace(" z", " Z"),
        ylabel="I(X; Y | Z) in nats",
        logx=along != "dimension",
        xticks=[(int(each), str(each)) for each in study[along].values],
        padding=(0.03, 0.1),
        show_legend=False,
    )
    return (band * line * marker * _exact_line(hv.HLine, study)).opts(**figure)


def _estimates(here: xr.Dataset) -> hv.Overlay:
    values = here["estimate"].transpose("estimator", "realization").values
    row, realization = np.indices(values.shape).reshape(2, -1)
    jitter = 0.6 * (realization * 0.618 % 1 - 0.5)
    dots = {"x": values.ravel(), "y": row + jitter, "color": np.array([*_COLORS.values()])[row]}
    spanned = np.append(values, [0.0, float(here["exact"])])
    low, high = np.nanmin(spanned), np.nanmax(spanned)
    margin = 0.05 * (high - low) + 1e-3
    axes: Any = {"xlabel": "nats", "xlim": (low - margin, high + margin), "show_legend": False}
    axes |= {"ylabel": "", "ylim": (-0.6, 2.6), "yticks": list(enumerate(_COLORS))}
    figure = style.figure("", 400, 150, invert_yaxis=True, **axes)
    points = hv.Points(dots, vdims="color").opts(color="color", size=6, alpha=0.6, line_width=0)
    return (points * _exact_line(hv.VLine, here)).opts(**figure)


def _scatter(sample: np.ndarray, bins: int) -> hv.Overlay:
    x_edges, y_edges = (np.linspace(each.min(), each.max(), bins + 1) for each in sample[:2])
    edges = [
        *((x, y_edges[0], x, y_edges[-1]) for x in x_edges),
        *((x_edges[0], y, x_edges[-1], y) for y in y_edges),
    ]
    grid = hv.Segments(edges).opts(color=_COLORS["binning"], alpha=0.6)
    points = hv.Points(sample[:2, :_MOST_POINTS_DRAWN].T)
    points.opts(color=style.INK, size=3, alpha=0.45, line_width=0)
    return (grid * points).opts(**style.figure("", 240, 240, xlabel="X", ylabel="Y", padding=0.02))


def _table(here: xr.Dataset) -> str:
    formats = {"mean": ".3f", "bias": "+.3f", "spread": ".3f", "error": ".3f"}
    rows = [[text.swatch(*each)] for each in _COLORS.items()]
    for part, form in formats.items():
        for row, value in zip(rows, here[part].values, strict=True):
            row.append(text.number(value, form))
    header = [f"exact: {float(here['exact']):.3f}", "mean", "bias", "SD", "RMS error"]
    return text.table(header, rows)
