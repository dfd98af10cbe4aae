"""Causal matrices: rows cause columns."""

from collections.abc import Mapping
from typing import Any

import holoviews as hv
import numpy as np
import pandas as pd
import xarray as xr

from tetoolkit._runtime.errors import InputError, unknown_name
from tetoolkit.evaluation.scoring import align_truth
from tetoolkit.network.graphs import PAIR, pair_values
from tetoolkit.plot import captions, facets, style
from tetoolkit.plot.heatmaps import (
    Limits,
    color_limits,
    side_by_side,
    table,
    table_figure,
    table_size,
)

#: The flags that a network may hold for a pair, and their entries in the key.
_FLAGS = {
    "contested": "◇ contested",
    "explained_by": "△ explained",
    "simultaneous": "■ same sample",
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
    """Who drives whom: rows cause columns.

    Colour is the transfer entropy. Opacity is significance: a link is opaque and any other pair
    is blank, and in a sweep a cell is as opaque as its link is often found. Pairs that were not
    tested are grey. A contested pair is marked ◇, a dependence that a flaw of the recording
    explains △, and a dependence within one sample ■, in the corner of its cell. Hovering shows
    the value, the p-value or detection rate, the lags and the explanation.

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
    title
        Text above the plot.
    limits
        The ends of the colour scale.
    size
        The longer side of a matrix, in pixels.
    color
        One colour for every link in place of the scale, so that only the opacity varies.
    colorbar
        Whether to draw the colour bar.

    Returns
    -------
    holoviews.Overlay or holoviews.Layout
        The cell of row ``i`` and column ``j`` is centred on ``x=j, y=i``.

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
        surplus = np.zeros(shown.shape) if true is None else np.where(blank, 0, 1.0 * rate - true)
        flags = {name: flagged(piece, name) for name in _FLAGS}
        key = ["⊗ false", "○ missed"] * (true is not None)
        key += [entry for name, entry in _FLAGS.items() if flags[name].any()]
        # SVG collapses plain spaces. Three entries fit on a line under a small matrix.
        rows = ["\u2002".join(["target\u2002", *key[:2]]), "\u2002".join(key[2:])]
        if key:
            options["xlabel"] = "\n".join(filter(None, rows))
        plots.append((links * _marks(surplus, flags, size)).opts(hv.opts.Overlay(**options)))
    return facets.arrange(plots, columns)


def flagged(result: xr.Dataset, name: str) -> np.ndarray:
    """The (source, target) pairs where a flag or a text is set. A result may lack the variable."""
    if name not in result:
        return np.zeros([result.sizes[side] for side in PAIR], dtype=bool)
    values = pair_values(result, name)
    return values == 1 if values.dtype.kind in "biuf" else ~pd.isna(values) & (values != "")


def known_truth(result: xr.Dataset, truth: Any) -> np.ndarray | None:
    """The true (source, target) links as given, else as the result holds them, else None."""
    if truth is None and "truth" not in result:
        return None
    return align_truth(truth, result).transpose(*PAIR).values


def _is_sweep(result: xr.Dataset) -> bool:
    return "detection_rate" in result


def _te_label(result: xr.Dataset) -> str:
    return f"{'mean TE' if _is_sweep(result) else 'TE'} ({result.attrs.get('units', 'nats')})"


def _other_dims(result: Any, value: str | None) -> list[Any]:
    """The dimensions beside source and target; anything that holds no matrix is refused."""
    if not isinstance(result, xr.Dataset) or not (
        "te" in result and ("significant" in result or _is_sweep(result))
    ):
        raise InputError(
            "A causal matrix needs the Dataset that te.infer_network or te.sweep returns. "
            "For any other matrix, use te.plot.heatmap."
        )
    dims = result["te"].dims
    if not set(PAIR) <= set(dims):
        raise InputError("To plot a single source or target, select it in a list: target=['x'].")
    matrices = [name for name, variable in result.items() if set(variable.dims) == set(dims)]
    if value is not None and value not in matrices:
        raise unknown_name("value", value, matrices)
    return [dim for dim in dims if dim not in PAIR]


def _shown(result: xr.Dataset, value: str | None) -> xr.DataArray:
    """The values that are coloured: NaN on the diagonal and for pairs that were not tested."""
    shown = result[value or "te"].transpose(*PAIR)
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
        lags = result["lag"].values
        details["lags"] = text = np.full(usual.shape[:2], "none", dtype=object)
        for pair in zip(*np.nonzero(usual.any(axis=2)), strict=True):
            text[pair] = captions.lag_text(lags[usual[pair]])
    if "explained_by" in result:
        is_explained = flagged(result, "explained_by")
        details["explained by"] = np.where(is_explained, pair_values(result, "explained_by"), "–")
    if "simultaneous" in result:
        details["same sample"] = np.where(flagged(result, "simultaneous"), "yes", "no")
    return details


def _marks(surplus: np.ndarray, flags: dict[str, np.ndarray], size: int | None) -> hv.Points:
    """Marks where links are found too often (false) or too seldom (missed), and the flags."""
    is_flagged = flags["contested"] | flags["explained_by"]
    at, corner = np.nonzero((surplus != 0) | is_flagged), np.nonzero(flags["simultaneous"])
    kinds = [flags["contested"][at], flags["explained_by"][at], surplus[at] > 0]
    cell = max(table_size(surplus.shape, size)) / max(surplus.shape)
    pixels = float(np.clip(0.45 * cell, 7, 20))
    in_centre_and_corner = {
        "x": (at[1], corner[1] + 0.3),
        "y": (at[0], corner[0] - 0.3),
        "rate": (np.where(is_flagged, 1.0, np.abs(surplus))[at], 1.0),
        "mark": (np.select(kinds, ["diamond", "triangle", "circle_x"], "circle"), "square"),
        "ink": (np.select(kinds, [style.INK, style.EXPLAINED, style.ALARM], style.INK), "#ffffff"),
        "fill": ("#ffffff", style.SIMULTANEOUS),
        "pixels": (pixels, 0.55 * pixels),
    }
    return style.element(
        hv.Points,
        style.joined(in_centre_and_corner, len(at[0]), len(corner[0])),
        marker="mark",
        alpha="rate",
        line_color="ink",
        line_width=float(np.clip(cell / 20, 1, 2.2)),
        fill_color="fill",
        size="pixels",
    )
