"""Causal matrices: rows cause columns."""

from collections.abc import Mapping
from typing import Any

import holoviews as hv
import numpy as np
import xarray as xr

from tetoolkit._runtime.errors import InputError, unknown_name
from tetoolkit.data.messages import lag_text
from tetoolkit.evaluation.scoring import align_truth
from tetoolkit.network.graphs import PAIR, flagged, pair_values, strength
from tetoolkit.plot import captions, facets, style
from tetoolkit.plot.heatmaps import Limits, color_limits, side_by_side, table, table_figure

#: Each mark's entry in the key, its marker, line and fill, and the corner that it moves to.
_MARKS = {
    "false": ("⊗ false", "circle_x", style.ALARM, "#ffffff", 0),
    "missed": ("○ missed", "circle", style.INK, "#ffffff", 0),
    "contested": ("◇ contested", "diamond", style.INK, "#ffffff", 1 + 1j),
    "explained_by": ("△ explained", "triangle", style.EXPLAINED, "#ffffff", 1 + 1j),
    "simultaneous": ("■ same sample", "square", "#ffffff", style.SIMULTANEOUS, 1 - 1j),
}


def causal_matrix(
    result: xr.Dataset | Mapping[str, xr.Dataset],
    truth: Any = None,
    *,
    value: str | None = None,
    title: str = "",
    limits: Limits | None = None,
    size: int | None = None,
    color: str | None = None,
    colorbar: bool = True,
) -> hv.Overlay | hv.Layout:
    """Who drives whom: rows cause columns. Row ``i`` and column ``j`` meet at ``x=j, y=i``.

    Colour is the transfer entropy. Opacity is significance: a link is opaque and any other pair
    is blank, and in a sweep a cell is as opaque as its link is often found. Pairs that were not
    tested are grey. A contested pair is marked ◇, a dependence that a flaw of the recording
    explains △, one within a single sample ■, and a pair that the data leave open ?, whether it
    is a link or not. Hovering shows the value, the p-value, the lags and the reasons.

    Parameters
    ----------
    result
        A network, a sweep, or a dictionary of them by title. Several matrices stand side by
        side on one colour scale.
    truth
        The true links, by default the result's own. False links are marked ⊗ and missed links
        ○, in a sweep as faintly as the mistake is rare.
    value
        Another variable to colour every cell by, such as ``"detection_rate"`` or ``"evidence"``.
    title, size
        Text above the plot, and the longer side of a matrix, in pixels.
    limits, colorbar
        The ends of the colour scale, and whether to draw its bar.
    color
        One colour for every link in place of the scale, so that only the opacity varies.

    Examples
    --------
    >>> import tetoolkit as te
    >>> network = te.infer_network(te.simulate("B"), estimator="linear")
    >>> len(causal_matrix(network).Rectangles.I)
    25
    """
    is_titled = isinstance(result, Mapping) and not isinstance(result, xr.Dataset)
    titled: Mapping[Any, Any] = result if is_titled and result else {title: result}
    pieces, row_length = [], 1
    for caption, each in titled.items():
        found, row_length = facets.split(each, _other_dims(each, value), str(caption))
        pieces += [(text, piece, _shown(piece, value)) for text, piece in found]
    limits = limits or color_limits(*(shown for *_, shown in pieces), signed=value is not None)
    row_length = row_length if row_length > 1 else len(pieces)
    size, columns = side_by_side(pieces[0][2].shape, size, row_length)
    scale = style.SEQUENTIAL if value else style.LINK_SCALE

    plots = []
    for position, (caption, piece, shown) in enumerate(pieces):
        rate = pair_values(piece, "detection_rate" if _is_sweep(piece) else "significant")
        blank = np.isnan(shown.values)
        links = table(
            shown,
            value.replace("_", " ") if value else _te_label(piece),
            limits,
            opacity=1.0 if value else np.where(blank, 1.0, rate),
            details=_details(piece),
            palette=[color] if color else scale,
            colorbar=colorbar and not color and facets.ends_row(position, columns, len(pieces)),
        )
        options = table_figure(shown, caption, size)
        true = known_truth(piece, truth)
        surplus = None if true is None else np.where(blank, 0, 1.0 * rate - true)
        width = options["frame_width"]
        marks, key = _marks(piece, surplus, width / shown.shape[1])
        options["xlabel"] = captions.key(["target", *key], width + 40)
        plots.append(hv.Overlay([links, *marks]).opts(hv.opts.Overlay(**options)))
    return facets.arrange(plots, columns)


def known_truth(result: xr.Dataset, truth: Any) -> np.ndarray | None:
    """The true (source, target) links as given, else as the result holds them, else None."""
    if truth is None:
        return flagged(result, "truth") if "truth" in result else None
    return align_truth(truth, result).transpose(*PAIR).values


def _is_sweep(result: xr.Dataset) -> bool:
    return "detection_rate" in result


def _te_label(result: xr.Dataset) -> str:
    if "skill" in result:
        return "skill"
    return f"{'mean TE' if _is_sweep(result) else 'TE'} ({result.attrs.get('units', 'nats')})"


def _other_dims(result: Any, value: str | None) -> list[Any]:
    """The dimensions beside source and target; anything that holds no matrix is refused."""
    if not isinstance(result, xr.Dataset) or not (
        strength(result) in result and ("significant" in result or _is_sweep(result))
    ):
        raise InputError(
            "A causal matrix needs the Dataset that te.infer_network or te.sweep returns. "
            "For any other matrix, use te.plot.heatmap."
        )
    dims = result[strength(result)].dims
    if not set(PAIR) <= set(dims):
        raise InputError("To plot a single source or target, select it in a list: target=['x'].")
    matrices = [name for name, variable in result.items() if set(variable.dims) == set(dims)]
    if value is not None and value not in matrices:
        raise unknown_name("value", value, matrices)
    return [dim for dim in dims if dim not in PAIR]


def _shown(result: xr.Dataset, value: str | None) -> xr.DataArray:
    """The values that are coloured: NaN on the diagonal and for pairs that were not tested."""
    shown = result[value or strength(result)].transpose(*PAIR)
    blank = captions.names(shown, "source")[:, None] == captions.names(shown, "target")
    if "p_value" in result:
        blank |= np.isnan(pair_values(result, "p_value"))
    return shown.copy(data=np.where(blank, np.nan, shown.values))


def _details(result: xr.Dataset) -> dict[str, np.ndarray]:
    """The further lines of the tooltips."""
    details = {
        label: pair_values(result, name)
        for name, label in (("p_value", "p-value"), ("detection_rate", "detection rate"))
        if name in result
    }
    for name in {"selected", "lag_rate"}.intersection(result):
        usual = pair_values(result, name) >= 0.5  # in a sweep: in half of the realizations
        lags = result["selected_lag" if "selected_lag" in result.dims else "lag"].values
        details["lags"] = text = np.full(usual.shape[:2], "none", dtype=object)
        for pair in zip(*np.nonzero(usual.any(axis=2)), strict=True):
            text[pair] = lag_text(lags[usual[pair]])
    for name in (name for name in ("explained_by", "doubt") if name in result):
        why = np.where(flagged(result, name), pair_values(result, name), "–")
        details[name.replace("_", " ")] = why
    if "simultaneous" in result:
        details["same sample"] = np.where(flagged(result, "simultaneous"), "yes", "no")
    return details


def _marks(
    result: xr.Dataset, surplus: np.ndarray | None, cell: float
) -> tuple[list[Any], list[str]]:
    """The elements that mark the cells, and their key.

    ``surplus`` is how much too often each pair is found. The first mark of a cell takes its
    centre, and further ones take a corner.
    """
    rates = {} if surplus is None else {"false": surplus.clip(0), "missed": (-surplus).clip(0)}
    rates |= {name: 1.0 * flagged(result, name) for name in list(_MARKS)[2:]}
    key = [_MARKS[name][0] for name in rates if name in ("false", "missed") or rates[name].any()]
    pixels, is_taken = float(np.clip(0.45 * cell, 7, 20)), np.zeros_like(flagged(result, "doubt"))
    groups = []
    for name, rate in rates.items():
        (_, marker, ink, fill, corner), (row, column) = _MARKS[name], np.nonzero(rate > 0)
        is_aside = is_taken[row, column] | (name == "simultaneous")
        is_taken[row, column] |= ~is_aside
        place = column + 1j * row + 0.3 * corner * is_aside
        size = np.where(is_aside, 0.55 * pixels, pixels)
        groups.append((place.real, place.imag, rate[row, column], marker, ink, fill, size))
    points = style.element(
        hv.Points,
        style.joined(("x", "y", "rate", "mark", "ink", "fill", "pixels"), *groups),
        marker="mark",
        alpha="rate",
        line_color="ink",
        line_width=float(np.clip(cell / 20, 1, 2.2)),
        fill_color="fill",
        size="pixels",
    )
    if _is_sweep(result):
        return [points], key
    row, column = np.nonzero(flagged(result, "doubt"))
    shift = 0.33 * is_taken[row, column]
    doubts = {"x": column - shift, "y": row + shift, "text": np.full(len(row), "\xa0?\xa0")}
    key += ["? in doubt"] * bool(len(row))
    return [points, style.labels(doubts, np.clip(cell / 2, 9, 14))], key
