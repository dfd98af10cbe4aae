"""Both kinds of ROC curve: along a parameter of the system, and along a threshold."""

from collections.abc import Iterable
from itertools import product
from typing import Any

import holoviews as hv
import numpy as np
import xarray as xr

from tetoolkit.evaluation.scoring import roc_curve, score
from tetoolkit.plot import captions, facets, lines, style

_CHANCE: lines.Stroke = (np.array([0.0, 1.0]), np.array([0.0, 1.0]), "#cccccc", 1.0)
_AXES = {"xlabel": "1 − specificity", "ylabel": "sensitivity", "legend_position": "bottom_right"}
_WHOLE = (-0.03, 1.03)
_RATES = ("sensitivity", "specificity")


def roc(
    grid: xr.Dataset,
    *,
    along: str | None = None,
    by: str | None = None,
    zoom: bool = True,
    title: str = "",
    size: lines.Size | None = None,
) -> hv.Overlay | hv.Layout:
    """Each method's operating points, joined along a parameter: the ROC curves of Zhang (2018).

    Markers grow with the parameter and are labelled with its value where there is room. The top
    left corner is perfect. For the curve that a moving threshold traces, see `threshold_roc`.

    Parameters
    ----------
    grid
        A result of `sweep`. Further swept parameters give one plot for each value.
    along
        The parameter along which points are joined, by default the one with the most values.
    by
        The parameter that tells the curves apart, by default the selector.
    zoom
        Whether to show only the corner that holds the points, or the whole unit square.
    title, size
        Text above the plot, and the width and height of a frame, in pixels.

    Examples
    --------
    >>> import tetoolkit as te
    >>> grid = te.sweep(
    ...     "A", coupling=[0.1, 1.0], selector=["cmi", "la1"], estimator="linear", n_realizations=2
    ... )
    >>> roc(grid).Points.I["method"].tolist()
    ['cmi', 'cmi', 'la1', 'la1']
    """
    like, _ = (lines.swept(grid, name) for name in _RATES)
    data, by = lines.by_method(grid[list(_RATES)], like, by)
    dim = lines.parameter(like, along, by)
    if dim is None or (along is None and not lines.is_numeric(data[dim])):
        data, dim = data.expand_dims({"": [""]}), ""
    data = data.sortby(dim) if lines.is_numeric(data[dim]) else data
    colors, names = lines.legend_names(data, by), captions.names(data, dim)
    label = captions.parameter_label(dim)
    settings = f"{label} = " + names + ": " if dim else names
    xlim, ylim = _corner(data) if zoom else (_WHOLE, _WHOLE)
    pieces, row_length = facets.split(data, [d for d in data.dims if d not in (by, dim)], title)
    size = size or _default_size(len(pieces))
    pixels = np.linspace(6, 13, len(names)) if len(names) > 1 else 11
    xlabel = _AXES["xlabel"] + f"   (labels: {label})" * (len(names) > 1)
    axes = _AXES | {"xlabel": xlabel, "xlim": xlim, "ylim": ylim}

    plots = []
    for caption, piece in pieces:
        x, y = _rates(piece, by, dim)
        curves = lines.strokes(_CHANCE, (x, y, list(colors.values()), 2.0))
        points = lines.markers(x, y, colors, settings + _about(x, y), pixels=pixels)
        scale = (size[0] / np.ptp(xlim), size[1] / np.ptp(ylim))
        labels = _labels(x, y, product(colors.values(), names if len(names) > 1 else []), scale)
        plots.append(lines.chart([curves, points, labels], caption, size, **axes))
    return facets.arrange(plots, facets.fit(row_length, 3))


def threshold_roc(
    result: xr.Dataset,
    truth: Any = None,
    *,
    by: str | None = None,
    title: str = "",
    size: lines.Size | None = None,
) -> hv.Overlay | hv.Layout:
    """Each method's ROC curve as a threshold moves through its ``evidence``, with the area (AUC).

    A marker shows where the method's own test puts it. It can lie off the curve, since the test
    need not be one threshold on the evidence.

    ``result`` is a network, or a sweep, whose realizations are pooled. ``truth`` is by default the
    result's own. The other options are those of `roc`.

    Examples
    --------
    >>> import tetoolkit as te
    >>> network = te.infer_network(te.simulate("B"), estimator="linear")
    >>> threshold_roc(network).Points.I["method"].tolist()
    ['calibrated, AUC 1.000']
    """
    curves = roc_curve(result, truth)
    tested = result if "sensitivity" in result else score(result, truth)
    curves = curves.assign({f"tested_{name}": tested[name] for name in _RATES})
    data, by = lines.by_method(curves, curves["auc"], by)
    colors = lines.legend_names(data, by)
    pieces, row_length = facets.split(data, [d for d in data["auc"].dims if d != by], title)
    size = size or _default_size(len(pieces))

    plots = []
    for caption, piece in pieces:
        with_area = {
            name + f", AUC {auc:.3f}" * bool(np.isfinite(auc)): color
            for (name, color), auc in zip(colors.items(), piece["auc"].values, strict=True)
        }
        traces = lines.strokes(_CHANCE, (*_rates(piece, by, "point"), list(colors.values()), 2.0))
        x = 1 - piece["tested_specificity"].values[:, None]
        y = piece["tested_sensitivity"].values[:, None]
        points = lines.markers(x, y, with_area, _about(x, y), pixels=10)
        plots.append(
            lines.chart([traces, points], caption, size, xlim=_WHOLE, ylim=_WHOLE, **_AXES)
        )
    return facets.arrange(plots, facets.fit(row_length, 3))


def _default_size(n_plots: int) -> lines.Size:
    return (360, 360) if n_plots == 1 else (280, 260)


def _rates(data: xr.Dataset, *dims: Any) -> tuple[np.ndarray, np.ndarray]:
    """The rates of false and of true positives."""
    sensitivity, specificity = (data.variables[name].transpose(*dims).values for name in _RATES)
    return 1 - specificity, sensitivity


def _about(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    describe = np.vectorize("sensitivity {:.3f}, specificity {:.3f}".format, otypes=[object])
    return describe(y, 1 - x)


def _corner(data: xr.Dataset) -> tuple[tuple[float, float], tuple[float, float]]:
    """Limits that hold the perfect corner and every point, with room for the labels."""
    height, width = (max(0.05, 1 - np.fmin.reduce(data[n].values, None, initial=1)) for n in _RATES)
    return (-0.04 * width, 1.2 * width), (max(1 - 1.2 * height, -0.08), 1 + 0.08 * height)


def _labels(
    x: np.ndarray, y: np.ndarray, names: Iterable[tuple[str, str]], scale: tuple[float, float]
) -> hv.Labels:
    """A (colour, name) at the lower right of each point, unless it would cover something.

    A label is anchored at its point, so it stays there when the plot is resized or zoomed.
    """
    centres = (x * scale[0] + 1j * y * scale[1]).ravel()
    taken = [(centre, 4.0) for centre in centres[np.isfinite(centres)]]  # centre, half width
    placed = []
    for centre, (ink, name) in zip(centres, names, strict=False):
        half = 3.3 * len(name)
        spot = centre + half + 8 - 6j
        if np.isfinite(spot) and all(
            abs((spot - other).real) > half + reach or abs((spot - other).imag) > 11
            for other, reach in taken
        ):
            taken.append((spot, half))
            placed.append((centre.real / scale[0], centre.imag / scale[1], "\xa0\xa0" + name, ink))
    at_x, at_y, text, inks = np.array(placed, dtype=object).reshape(-1, 4).T
    data = {"x": at_x.astype(float), "y": at_y.astype(float), "text": text, "ink": inks}
    look = {"text_font_size": "12px", "text_align": "left", "text_baseline": "top"}
    return style.element(hv.Labels, data, text_color="ink", **look)
