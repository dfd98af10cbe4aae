"""The scores of a sweep against one parameter, or against two."""

from typing import Any

import holoviews as hv
import numpy as np
import xarray as xr

from tetoolkit._runtime.errors import InputError
from tetoolkit.evaluation.scoring import roc_curve
from tetoolkit.plot import captions, facets, lines
from tetoolkit.plot.heatmaps import heatmap

_MOST_TICKS = 9


def score_curves(
    grid: xr.Dataset,
    score: str = "f1",
    *,
    along: str | None = None,
    by: str | None = None,
    title: str = "",
    size: lines.Size | None = None,
) -> hv.Overlay | hv.Layout:
    """A score against a parameter, with its 95% interval, for each method.

    Parameters
    ----------
    grid
        A result of `sweep`. Further swept parameters give one plot for each value.
    score
        ``"f1"``, ``"sensitivity"``, ``"specificity"``, ``"precision"``, ``"auc"`` or a count.
        ``"fwer"`` is the share of runs with a false link. Without a true link there is no F1.
    along
        The parameter on the horizontal axis, by default the one with the most values.
    by, title, size
        As for `roc`.

    Examples
    --------
    >>> import tetoolkit as te
    >>> grid = te.sweep("A", coupling=[0.1, 1.0], estimator="linear", n_realizations=2)
    >>> score_curves(grid, "sensitivity").Points.I["x"]
    array([0.1, 1. ])
    """
    values = _score(grid, score)
    ends = {end: grid.get(f"{score}_{end}", values) for end in ("low", "high")}
    data, by = lines.by_method(xr.Dataset({"value": values, **ends}, attrs=grid.attrs), values, by)
    dim = lines.parameter(values, along, by)
    if dim is None:
        data, dim = data.expand_dims({"": [""]}), ""
    is_numeric = lines.is_numeric(data[dim]) and data.sizes[dim] > 1
    data = data.sortby(dim) if is_numeric else data
    colors, names = lines.legend_names(data, by), captions.names(data, dim)
    inks, label = list(colors.values()), captions.SHARES.get(score, score)
    x, options = _numeric_axis(data[dim].values) if is_numeric else _named_axis(names, len(inks))
    highest = np.fmax.reduce(data["high"].values, None, initial=1)
    top = 1.0 if score in captions.SHARES else float(highest)
    pieces, row_length = facets.split(data, [d for d in data.dims if d not in (by, dim)], title)
    size = size or ((440, 280) if len(pieces) == 1 else (290, 200))
    entry_width = 30 + 6.5 * np.mean([len(name) for name in colors])  # in the legend
    options |= {
        "xlabel": captions.parameter_label(dim),
        "ylabel": label,
        "ylim": (-0.03 * top, 1.03 * top),
        "legend_position": "top_left",
        "legend_cols": facets.fit(len(inks), max(1, int(size[0] // entry_width))),
    }

    plots = []
    for caption, piece in pieces:
        y, low, high = (piece[name].transpose(by, dim).values for name in piece)
        about = [
            [_about(dim, name, label, *point) for name, *point in zip(names, *line, strict=True)]
            for line in zip(y, low, high, strict=True)
        ]
        joined = (x, y, inks, 2.0)
        bars = (x[..., None], np.stack([low, high], -1), np.array(inks)[:, None], 2.0)
        bands = lines.bands(x, low, high, inks if is_numeric else [])
        curves = lines.strokes(joined if is_numeric else bars)
        layers = [bands, curves, lines.markers(x, y, colors, about)]
        plots.append(lines.chart(layers, caption, size, _legend_above, **options))
    return facets.arrange(plots, facets.fit(row_length, 3))


def score_map(
    grid: xr.Dataset,
    score: str = "f1",
    *,
    x: str | None = None,
    y: str | None = None,
    title: str = "",
    size: int | None = None,
) -> hv.Rectangles | hv.Layout:
    """A score over two parameters, as a map for each method, on one colour scale.

    Settings that diverged or have not run yet are grey. ``x`` and ``y`` are by default the two
    parameters with the most values, and ``size`` is the longer side of a map, in pixels. The other
    options are those of `score_curves`.

    Examples
    --------
    >>> import tetoolkit as te
    >>> grid = te.sweep(
    ...     "A", coupling=[0.1, 1.0], n_samples=[128, 256], estimator="linear", n_realizations=2
    ... )
    >>> len(score_map(grid))
    4
    """
    values = _score(grid, score)
    if values.ndim < 2:
        raise InputError(
            f"A map needs two swept parameters, and this sweep has {values.ndim}. "
            "Use te.plot.score_curves, or give te.sweep a list for a second parameter."
        )
    across = lines.parameter(values, x, y)
    upwards = lines.parameter(values, y, across)
    values = values.sortby([dim for dim in (across, upwards) if lines.is_numeric(values[dim])])
    return heatmap(
        values.transpose(..., upwards, across)[..., ::-1, :],
        title=title,
        label=captions.SHARES.get(score, score),
        limits=(0, 1) if score in captions.SHARES else None,
        size=size or (300 if values.ndim == 2 else 250),
    )


def _score(grid: xr.Dataset, score: str) -> xr.DataArray:
    return lines.swept(roc_curve(grid) if score == "auc" and score not in grid else grid, score)


def _about(dim: object, name: str, label: str, value: float, low: float, high: float) -> str:
    setting = f"{captions.parameter_label(dim)} = {name}: " if dim else ""
    interval = f" ({low:.3g} to {high:.3g})" if low < high else ""
    return f"{setting}{label} {value:.3g}{interval}"


def _numeric_axis(values: np.ndarray) -> tuple[np.ndarray, dict[str, Any]]:
    """Positions and options of an axis, logarithmic if that spaces the values more evenly."""

    def unevenness(points: np.ndarray) -> float:
        return float(np.diff(points).max() / (points[-1] - points[0]))

    x = values.astype(float)
    is_log = bool(x[0] > 0 and unevenness(np.log(x)) < 0.8 * unevenness(x))
    room = 0.04 * (np.log(x[-1] / x[0]) if is_log else x[-1] - x[0])
    limits = (x[0] / np.exp(room), x[-1] * np.exp(room)) if is_log else (x[0] - room, x[-1] + room)
    ticks = [(at, f"{at:g}") for at in x.tolist()] if len(x) <= _MOST_TICKS else None
    return x, {"logx": is_log, "xlim": limits, "xticks": ticks}


def _named_axis(names: np.ndarray, n_lines: int) -> tuple[np.ndarray, dict[str, Any]]:
    """Positions and options of an axis of names, at each of which the methods stand in a row."""
    shift = (np.arange(n_lines) - (n_lines - 1) / 2) * 0.6 / n_lines
    ticks = list(enumerate(map(captions.plain, names)))
    axis = {"xlim": (-0.5, len(names) - 0.5), "xticks": ticks}
    return np.arange(len(names)) + shift[:, None], axis


def _legend_above(plot: Any, _element: Any) -> None:
    """Move the legend off the curves, once; HoloViews would move it again on every frame."""
    figure = plot.state
    for legend in [each for each in figure.legend if each in figure.center]:
        figure.center.remove(legend)
        figure.add_layout(legend, "above")
        legend.label_standoff = 0
