"""A network as nodes and arrows."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import holoviews as hv
import numpy as np
import pandas as pd
import xarray as xr

from tetoolkit._runtime.errors import InputError
from tetoolkit.network.graphs import PAIR, channels, check_network, link_table, pair_values
from tetoolkit.plot import captions, lines, style
from tetoolkit.plot.matrix import flagged, known_truth

_INKS = {
    "link": "#33475b",
    "false link": style.ALARM,
    "missed link": "#c4c4c4",
    "explained": "#e3c27d",
    "same sample": style.SIMULTANEOUS,
}
_KEY = {"explained": "dashed: explained", "same sample": "violet: same sample"}
_MOST_EXPLAINED = 12  # more would hide the links, so the key only counts them
_MOST_ON_CIRCLE, _MOST_BY_DISTANCE = 10, 300  # nodes
_LONGEST_NAME = 18  # characters; the tooltip has the whole name
_MOST_LAG_LABELS = 30  # with more links, the lags are left to the tooltips
_LETTER = 6.6  # pixels
_STEPS = 12  # straight pieces in each arc


def network_graph(
    network: xr.Dataset | xr.DataArray,
    truth: Any = None,
    *,
    positions: Mapping[Hashable, Sequence[float]] | None = None,
    title: str = "",
    size: int | None = None,
) -> hv.Overlay:
    """A network as arrows from source to target, as thick as their TE, labelled with their lags.

    A dependence that a flaw of the recording explains is dashed. One within a single sample is
    violet, and has an arrowhead only if its direction is known.

    Parameters
    ----------
    network
        A result of `infer_network`, or true links alone: a simulation or its ``truth``.
    truth
        The true links, by default the network's own. False links are red, missed links grey.
    positions
        The ``(x, y)`` of each channel. By default up to 10 stand on a circle, clockwise from the
        top, and more are placed so that linked channels are close.
    title
        Text above the plot.
    size
        The side of the plot, in pixels. Long names make it wider.

    Returns
    -------
    holoviews.Overlay

    Examples
    --------
    >>> import tetoolkit as te
    >>> graph = network_graph(te.infer_network(te.simulate("B"), estimator="linear"))
    >>> graph.Labels.I["text"][:2].tolist()
    ['x1', 'x2']
    """
    network = _as_network(network)
    check_network(network)
    true = known_truth(network, truth)
    labels, links = channels(network), _links(network, true)
    ends = [labels.get_indexer(links[side]) for side in PAIR]
    if positions is None and _MOST_ON_CIRCLE < len(labels) <= _MOST_BY_DISTANCE:
        is_link = ~np.isin(links["kind"], list(_KEY))
        positions = _by_distance(labels, *(each[is_link] for each in ends))
    nodes = _Nodes.of(labels, positions, size)
    start, end = (nodes.place[each] for each in ends)
    weight = np.clip(links["te"] / np.fmax.reduce(links["te"], initial=1e-12), 0, 1)
    width = (1.2 + 3 * np.nan_to_num(weight, nan=0.2)) * np.clip(30 / max(1, len(start)), 0.35, 1)
    head = np.where(links["is_directed"], min(5, nodes.radius) + 2.2 * width, 0)
    arcs = _arcs(start, end, nodes, head)
    drawn = arcs.copy()
    drawn[links["kind"] == "explained", 2:-1:3] = np.nan
    ink = np.array([_INKS[kind] for kind in links["kind"]], dtype=object)
    has_label = (links["lags"] != "") & (len(arcs) <= _MOST_LAG_LABELS)

    key = ["numbers: lags"] if has_label.any() else []
    key += [] if true is None else ["red: false, grey: missed"]
    others = [entry for kind, entry in _KEY.items() if kind in links["kind"].tolist()]
    if (n_explained := flagged(network, "explained_by").sum()) > _MOST_EXPLAINED:
        others.append(f"{n_explained} explained, not drawn")
    further = "; ".join(others)
    xlim, ylim = ((-side / 2, side / 2) for side in (nodes.width, nodes.size))
    options = style.figure(title, nodes.width, nodes.size, style.hide_axes, xlim=xlim, ylim=ylim)
    return (
        lines.strokes((drawn.real, drawn.imag, ink, width))
        * _heads_and_nodes(arcs, head, ink, links["about"], nodes)
        * _labels(arcs[has_label, _STEPS // 3], links["lags"][has_label], nodes)
    ).opts(hv.opts.Overlay(xlabel=f"{'; '.join(key)}\n{further}".strip(), ylabel="", **options))


class _Nodes(NamedTuple):
    """The nodes of a plot. Lengths are in pixels, and places are complex numbers."""

    names: np.ndarray
    short_names: list[str]  # empty where there is no room for them
    place: np.ndarray
    name_place: np.ndarray
    radius: float
    on_circle: bool
    size: int  # of the plot

    @property
    def width(self) -> int:
        """Of the plot: its size, or more if the names need it."""
        names = zip(self.name_place.real, self.short_names, strict=False)
        reach = max((abs(x) + _LETTER * len(name) / 2 for x, name in names), default=0)
        return max(self.size, int(2 * reach))

    @classmethod
    def of(
        cls, labels: pd.Index, positions: Mapping[Hashable, Any] | None, size: int | None
    ) -> "_Nodes":
        """Names stand inside their nodes if all fit, and beside small nodes otherwise."""
        names = captions.names(xr.Dataset(coords={"channel": labels}), "channel")
        short = captions.shortened(list(names), _LONGEST_NAME)
        name_width = np.array([_LETTER * len(name) for name in short])
        side = size or int(np.clip(240 + 12 * len(names), 280, 760))
        radius = float(np.clip(0.9 * side / len(names), 3, min(17, side / 16)))
        unit_place, on_circle = _places(labels, positions), positions is None
        is_crowded = side**2 / len(names) < 40**2
        if is_crowded or name_width.max() <= 2 * radius - 4:
            place = unit_place * (side / 2 - radius - 8)
            return cls(names, [] if is_crowded else short, place, place, radius, on_circle, side)
        radius = min(radius, 7)
        margin = min(radius + 10 + name_width.max(), (size or 600) / 4)
        side = size or side + round(2 * margin)
        place = unit_place * (side / 2 - margin)
        outward = unit_place if on_circle else np.full(len(place), -1j)
        beside = outward.real * (radius + 4 + name_width / 2) + 1j * outward.imag * (radius + 10)
        return cls(names, short, place, place + beside, radius, on_circle, side)


def _as_network(given: Any) -> xr.Dataset:
    """A network as it is; true links alone as a network without TE."""
    if isinstance(given, xr.Dataset) and "truth" in given and "significant" not in given:
        given = given["truth"]
    if not isinstance(given, xr.DataArray):
        return given
    given = given.astype(bool)
    if set(PAIR) <= set(given.dims):
        given = given & (given["source"] != given["target"])
    links = given.any("lag") if "lag" in given.dims else given
    network = xr.Dataset({"significant": links, "te": xr.full_like(links, np.nan, dtype=float)})
    return network.assign(selected=given) if "lag" in given.dims else network


def _links(network: xr.Dataset, true: np.ndarray | None) -> dict[str, np.ndarray]:
    """The columns of a table of the arrows, weakest first so that the strongest lie on top."""
    found = link_table(network)[::-1]
    sources, targets = (network.get_index(side) for side in PAIR)
    is_simultaneous = flagged(network, "simultaneous")
    pairs = {(sources[i], targets[j]) for i, j in np.argwhere(is_simultaneous)}
    rows: list[tuple[Any, ...]] = []
    why = {}
    explained = np.argwhere(flagged(network, "explained_by"))
    for i, j in explained if len(explained) <= _MOST_EXPLAINED else ():
        rows.append((sources[i], targets[j], np.nan, "", "explained"))
        why[sources[i], targets[j]] = f" by {pair_values(network, 'explained_by')[i, j]}"
    undirected = set()
    for i, j in np.argwhere(is_simultaneous):
        if (targets[j], sources[i]) in undirected:
            continue
        if (targets[j], sources[i]) in pairs:
            undirected.add((sources[i], targets[j]))
        rows.append((sources[i], targets[j], np.nan, "", "same sample"))
    if true is not None:
        missed = true & ~pair_values(network, "significant").astype(bool)
        if "p_value" in network:
            missed &= ~np.isnan(pair_values(network, "p_value"))
        rows += [
            (sources[i], targets[j], np.nan, "", "missed link") for i, j in np.argwhere(missed)
        ]
    for link in found.to_dict("records"):
        source, target = link["source"], link["target"]
        holds = true is None or true[sources.get_loc(source), targets.get_loc(target)]
        lags = captions.lag_text(link.get("lags", ()))
        rows.append((source, target, link["te"], lags, "link" if holds else "false link"))
    units = network.attrs.get("units", "nats")
    is_directed = [row[-1] != "same sample" or row[:2] not in undirected for row in rows]
    about = [
        f"{source} {'→' if has_head else '–'} {target}: {kind}"
        + why.get((source, target), "") * (kind == "explained")
        + f", {te:.3g} {units}" * bool(np.isfinite(te))
        + f", lags {lags}" * bool(lags)
        for (source, target, te, lags, kind), has_head in zip(rows, is_directed, strict=True)
    ]
    columns = np.array(rows, dtype=object).reshape(-1, 5).T
    table = dict(zip((*PAIR, "te", "lags", "kind"), columns, strict=True))
    return table | {
        "te": table["te"].astype(float),
        "about": np.array(about, dtype=object),
        "is_directed": np.array(is_directed, dtype=bool),
    }


def _by_distance(labels: pd.Index, start: np.ndarray, end: np.ndarray) -> dict[Hashable, Any]:
    """Places whose distances follow the number of links between channels (Kamada and Kawai)."""
    import networkx as nx

    graph = nx.empty_graph(len(labels))
    graph.add_edges_from(zip(start.tolist(), end.tolist(), strict=True))
    steps = nx.floyd_warshall_numpy(graph)
    steps[np.isinf(steps)] = max(2, steps[np.isfinite(steps)].max())  # between separate parts
    distances = {node: dict(enumerate(row)) for node, row in enumerate(steps)}
    return {labels[node]: xy for node, xy in nx.kamada_kawai_layout(graph, distances).items()}


def _places(nodes: pd.Index, positions: Mapping[Hashable, Any] | None) -> np.ndarray:
    """Where each node stands, as complex numbers within the square from -1 to 1."""
    if positions is None:
        return 1j * np.exp(-2j * np.pi * np.arange(len(nodes)) / len(nodes))
    if missing := [node for node in nodes if node not in positions]:
        raise InputError(f"positions has no (x, y) for the channels {missing}. Add them.")
    xy = np.array([positions[node] for node in nodes], dtype=float)
    xy -= (xy.min(axis=0) + xy.max(axis=0)) / 2
    return (xy[:, 0] + 1j * xy[:, 1]) / (np.abs(xy).max() or 1)


def _arcs(start: np.ndarray, end: np.ndarray, nodes: _Nodes, head: np.ndarray) -> np.ndarray:
    """Points on Bézier curves, from the edge of the source to the middle of the arrowhead."""
    middle = (start + end) / 2
    control = middle + 0.15j * (end - start)  # to the left, so that opposite links part
    if nodes.on_circle and len(nodes.names) > 8:  # and inwards, clear of the nodes between
        depth = np.minimum(np.abs(end - start) / 2 + 5 * nodes.radius, np.abs(middle) / 2)
        control -= depth * np.exp(1j * np.angle(middle))
    first, last = (
        gap / np.maximum(2 * np.abs(control - at), 2.2 * gap)
        for gap, at in ((nodes.radius + 1, start), (nodes.radius + 2 + head / 2, end))
    )
    t = np.linspace(first, 1 - last, _STEPS + 1)
    return ((1 - t) ** 2 * start + 2 * t * (1 - t) * control + t**2 * end).T


def _heads_and_nodes(
    arcs: np.ndarray, head: np.ndarray, ink: np.ndarray, about: np.ndarray, nodes: _Nodes
) -> hv.Points:
    """Arrowheads and nodes as one element."""
    pairs: dict[str, tuple[Any, Any]] = {
        "x": (arcs[:, -1].real, nodes.place.real),
        "y": (arcs[:, -1].imag, nodes.place.imag),
        "mark": ("triangle", "circle"),
        "turn": (np.angle(arcs[:, -1] - arcs[:, -2], deg=True) - 90, 0),
        "pixels": (head, 2 * nodes.radius),
        "fill": (ink, "#ffffff"),
        "ink": (ink, _INKS["link"]),
        "about": (about, nodes.names),
    }
    return style.element(
        hv.Points,
        style.joined(pairs, len(arcs), len(nodes.names)),
        marker="mark",
        angle="turn",
        size="pixels",
        fill_color="fill",
        line_color="ink",
        hover_tooltips="@about",
    )


def _labels(lag_place: np.ndarray, lags: np.ndarray, nodes: _Nodes) -> hv.Labels:
    place = np.append(nodes.name_place[: len(nodes.short_names)], lag_place)
    texts = np.append(
        np.array(nodes.short_names, object), "\xa0" + lags + "\xa0"
    )  # SVG drops plain spaces
    return style.element(
        hv.Labels,
        {"x": place.real, "y": place.imag, "text": texts},
        text_font_size="12px" if len(nodes.names) <= 24 else "10px",
        background_fill_color="white",
        border_radius=6,
        text_color=style.INK,
    )
