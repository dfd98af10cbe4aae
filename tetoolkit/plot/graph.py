"""A network as nodes and arrows."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import holoviews as hv
import numpy as np
import pandas as pd
import xarray as xr

from tetoolkit._runtime.errors import InputError
from tetoolkit.data.messages import lag_text
from tetoolkit.network.graphs import PAIR, channels, check_network, link_table, pair_values
from tetoolkit.plot import captions, lines, style
from tetoolkit.plot.matrix import known_truth

#: For each kind of arrow: its name, its entry in the key, its colour, and how far it bends to the
#: left. Arrows that can join the same two channels differ in their bend, so that none is hidden.
_ARROWS = {
    "missed": ("missed link", "grey: missed", "#c4c4c4", 0.4),
    "explained": ("explained", "amber dashes: explained", "#d9ae52", 0.2),
    "contested": ("contested", "◇ contested", style.MUTED, 0.2),
    "doubted": ("no link", "? in doubt", style.MUTED, 0.2),
    "simultaneous": ("same sample", "violet: same sample", style.SIMULTANEOUS, 0.0),
    "false": ("false link", "red: false", style.ALARM, 0.2),
    "lagged": ("link", "", "#33475b", 0.2),
}
_DASHED = ["explained", "contested", "doubted"]
_MOST_DASHED = 12  # of one kind; more would hide the links, so the key only counts them
_MOST_ON_CIRCLE, _MOST_BY_DISTANCE = 16, 300  # nodes
_LONGEST_NAME, _LONGEST_IN_KEY = 18, 50  # characters; the tooltip has the whole name
_MOST_LABELS = 30  # with more links, their lags and signs are left to the tooltips
_LINE, _ROOMY = 15, 240  # pixels; a smaller plot has no room for lags or a key
_STEPS = 20  # straight pieces in each arc


def network_graph(
    network: xr.Dataset | xr.DataArray,
    truth: Any = None,
    *,
    positions: Mapping[Hashable, Sequence[float]] | None = None,
    title: str = "",
    size: int | None = None,
) -> hv.Overlay:
    """A network as arrows from source to target, as thick as their TE, labelled with their lags.

    (+) and (-) tell whether a source raises or lowers its target, and one that lowers it has an
    open arrowhead. Dashed arrows are no links: a flaw explains them (amber), or they are
    contested (◇) or in doubt (?). A link in doubt has a ? too. A dependence within one sample is
    straight and violet, and has an arrowhead only if its direction is known.

    Parameters
    ----------
    network
        A result of `infer_network`, or true links alone: a simulation or its ``truth``.
    truth
        The true links, by default the network's own. False links are red, missed links grey.
    positions
        The ``(x, y)`` of each channel. By default up to 16 stand on a circle, clockwise from the
        top, and more are placed so that linked channels are close.
    title, size
        Text above the plot, and its side in pixels. Long names make it wider, and those that would
        overlap or be cut are replaced by numbers with a key.

    Examples
    --------
    >>> import tetoolkit as te
    >>> graph = network_graph(te.infer_network(te.simulate("B"), estimator="linear"))
    >>> graph.Labels.I["text"][:2].tolist()
    ['x1', 'x2']
    """
    network = _as_network(network)
    check_network(network)
    labels, links = channels(network), _links(network, known_truth(network, truth))
    counts = links["kind"].value_counts()
    hidden = [kind for kind in _DASHED if counts.get(kind, 0) > _MOST_DASHED]
    links = links[~links["kind"].isin(hidden)]
    kinds, is_link = links["kind"].to_numpy(object), links["kind"].isin(["lagged", "false"])
    ends = np.array([labels.get_indexer(links[side]) for side in PAIR])
    if positions is None and _MOST_ON_CIRCLE < len(labels) <= _MOST_BY_DISTANCE:
        positions = _by_distance(labels, *ends[:, ~np.isin(kinds, [*_DASHED, "simultaneous"])])
    nodes = _Nodes.of(labels, positions, size)
    te = links["te"].where(is_link).to_numpy(float)
    weight = np.nan_to_num(np.clip(te / np.fmax.reduce(te, initial=1e-12), 0, 1), nan=0.2)
    width = (1.2 + 3 * weight) * np.clip(30 / max(1, len(links)), 0.35, 1)
    head = np.where(links["directed"].to_numpy(bool), min(5, nodes.radius) + 2.2 * width, 0)
    ink, bend = (np.array([_ARROWS[kind][part] for kind in kinds]) for part in (2, 3))
    arcs = _arcs(nodes.place[ends[0]], nodes.place[ends[1]], bend, nodes, head)
    drawn = arcs.copy()
    drawn[np.isin(kinds, _DASHED), 2:-1:4] = np.nan
    lowers = (is_link & (links["sign"] < 0)).to_numpy()
    tips, turn = arcs[:, -1], np.angle(arcs[:, -1] - arcs[:, -2], deg=True) - 90
    about = np.array([_about(link, network) for link in links.itertuples()], dtype=object)
    heads = "triangle", turn, head, np.where(lowers, "#ffffff", ink), ink, about, *ends
    circles = "circle", 0, 2 * nodes.radius, "#ffffff", _ARROWS["lagged"][2], nodes.names, -1, -1
    points = style.element(
        hv.Points,
        style.joined(
            ("x", "y", "mark", "turn", "pixels", "fill", "ink", "about", *PAIR),
            (tips.real, tips.imag, *heads),
            (nodes.place.real, nodes.place.imag, *circles),
        ),
        marker="mark",
        angle="turn",
        size="pixels",
        fill_color="fill",
        line_color="ink",
        hover_tooltips="@about",
    )
    has_lags = "selected" in network and is_link.sum() <= _MOST_LABELS and nodes.size >= _ROOMY
    notes = np.array([_note(link, has_lags) for link in links.itertuples()], dtype=object)
    place = np.append(nodes.text_place, arcs[notes != "", _STEPS // 3])
    texts = np.append(nodes.texts, "\xa0" + notes[notes != ""] + "\xa0")  # SVG drops plain spaces

    key = ["numbers: lags"] * bool(has_lags and is_link.any())
    key += ["(+) raises"] * bool(has_lags and (links["sign"][is_link] > 0).any())
    key += ["(−) " * bool(has_lags) + "▷ lowers"] * bool(lowers.any())
    present = {*kinds, *["doubted"] * any(links["doubt"])}
    key += [entry for kind, (_, entry, *_) in _ARROWS.items() if entry and kind in present]
    key += [f"{counts[kind]} {kind}, not drawn" for kind in hidden]
    left, right = nodes.span
    limits: dict[str, Any] = {"xlim": nodes.span, "ylim": (-nodes.size / 2, nodes.size / 2)}
    options = style.figure(title, right - left, nodes.size, style.hide_axes, **limits)
    columns = {"x": place.real, "y": place.imag, "text": texts}
    columns["align"] = np.full(len(texts), "center")
    columns["align"][len(labels) : len(nodes.texts)] = "left"  # the key
    font = 12 if len(labels) <= 24 else 10
    return (
        lines.strokes((drawn.real, drawn.imag, ink, width))
        * points
        * style.labels(columns, font, text_align="align")
    ).opts(hv.opts.Overlay(xlabel=captions.key(key, right - left), ylabel="", **options))


def arrow_at(graph: hv.Overlay, x: float, y: float) -> tuple[int, int] | None:
    """The source and target, by position, of a `network_graph`'s arrow near a point."""
    pieces, heads = graph.Segments.I, graph.Points.I
    distance = np.hypot(pieces["x1"] - x, pieces["y1"] - y)
    if distance.min(initial=np.inf) > _LINE:
        return None
    arrow = pieces["line"][distance.argmin()]
    return int(heads["source"][arrow]), int(heads["target"][arrow])


class _Nodes(NamedTuple):
    """The nodes of a plot. Lengths are in pixels, and places are complex numbers."""

    names: np.ndarray
    place: np.ndarray
    radius: float
    on_circle: bool
    size: int  # of the plot
    texts: np.ndarray  # one for each node, and then the key
    text_place: np.ndarray

    @property
    def span(self) -> tuple[int, int]:
        """The left and right end of the plot, which is as wide as its texts need."""
        half = _widths(self.texts) / 2 + 2
        x = self.text_place.real + half * (np.arange(len(half)) >= len(self.names))
        return int(min([-self.size / 2, *x - half])), int(max([self.size / 2, *x + half]))

    @classmethod
    def of(
        cls, labels: pd.Index, positions: Mapping[Hashable, Any] | None, size: int | None
    ) -> "_Nodes":
        """Names stand inside their nodes, or else beside small nodes, or else in a key."""
        names = captions.names(xr.Dataset(coords={"channel": labels}), "channel")
        short = np.array(captions.shortened(names, _LONGEST_NAME), dtype=object)
        widths, n = _widths(short), len(names)
        side = size or int(np.clip(240 + 12 * n, 280, 760))
        radius = float(np.clip(0.75 * side / n, 3, min(17, side / 16)))
        unit_place, on_circle = _places(labels, positions), positions is None
        place = unit_place * (side / 2 - radius - 8)
        inside = cls(names, place, radius, on_circle, side, short, place)
        if side**2 / n < 40**2:  # too crowded for any text
            return inside._replace(texts=short[:0], text_place=place[:0])
        if widths.max() <= 2 * radius - 4:
            return inside
        small = min(radius, 7)
        spread = unit_place * (side / 2 - small - 1.5 * _LINE)
        outward = unit_place if on_circle else np.full(n, -1j)
        across = np.clip(3 * outward.real, -1, 1) * (small + 4 + widths / 2)
        beside = spread + across + 1j * outward.imag * (small + 10)
        gap = beside[:, None] - beside
        overlap = (abs(gap.real) < (widths[:, None] + widths) / 2) & (abs(gap.imag) < _LINE)
        if side < _ROOMY or (overlap.sum() == n and (short == names).all()):
            return cls(names, spread, small, on_circle, side, short, beside)
        numbers = np.array([str(i + 1) for i in range(n)], dtype=object)
        key = numbers + "\u2002" + np.array(captions.shortened(names, _LONGEST_IN_KEY), object)
        column, row = np.divmod(np.arange(n), side // _LINE - 1)
        x = side / 2 + _LINE + column * (_widths(key).max() + _LINE)
        listed = x + 1j * (side / 2 - _LINE * (row + 1))
        return inside._replace(texts=np.append(numbers, key), text_place=np.append(place, listed))


def _widths(texts: np.ndarray) -> np.ndarray:
    return np.array([captions.width(text) for text in texts])


def _as_network(given: Any) -> xr.Dataset:
    """A network as it is; true links alone as a network without TE."""
    if isinstance(given, xr.Dataset) and "truth" in given and "significant" not in given:
        given = given["truth"]
    if isinstance(given, xr.Dataset) and "skill" in given:  # a cross map
        return given.rename(skill="te").assign_attrs(units="skill")
    if not isinstance(given, xr.DataArray):
        return given
    given = given.astype(bool)
    if set(PAIR) <= set(given.dims):
        given = given & (given["source"] != given["target"])
    links = given.any("lag") if "lag" in given.dims else given
    network = xr.Dataset({"significant": links, "te": xr.full_like(links, np.nan, dtype=float)})
    return network.assign(selected=given) if "lag" in given.dims else network


def _links(network: xr.Dataset, true: np.ndarray | None) -> pd.DataFrame:
    """A row for each arrow, weakest first so that the strongest lie on top."""
    table = link_table(network, kind="all")[::-1]
    if true is not None:
        rows, columns = (network.get_index(side).get_indexer(table[side]) for side in PAIR)
        table.loc[(table["kind"] == "lagged") & ~true[rows, columns], "kind"] = "false"
        missed = true & ~pair_values(network, "significant").astype(bool)
        if "p_value" in network:
            missed &= ~np.isnan(pair_values(network, "p_value"))
        lacking = link_table(network[["te"]].assign(significant=(PAIR, missed)), kind="all")
        table = pd.concat([lacking.assign(kind="missed"), table], ignore_index=True)
    absent = {"lags": "", "sign": 0, "doubt": ""}
    return table.reindex(columns=table.columns.union(list(absent))).astype(object).fillna(absent)


def _note(link: Any, has_lags: bool) -> str:
    """The text on an arrow."""
    parts = ["◇" * (link.kind == "contested"), "?" * bool(link.doubt)]
    if has_lags and link.kind in ("lagged", "false"):
        parts[:0] = lag_text(link.lags), ("", "(+)", "(−)")[int(link.sign)]
    return " ".join(filter(None, parts))


def _about(link: Any, network: xr.Dataset) -> str:
    """The tooltip of an arrow."""
    name = _ARROWS[link.kind][0] + f" by {link.explained_by}" * bool(link.explained_by)
    parts = [f"{link.source} {'→' if link.directed else '–'} {link.target}: {name}"]
    if link.kind in ("lagged", "false"):
        units = network.attrs.get("units", "nats")
        parts += [f"{link.te:.3g} {units}"] * bool(np.isfinite(link.te))
        parts += [f"lags {lag_text(link.lags)}"] * bool(link.lags)
    parts += [("", "raises", "lowers")[int(link.sign)] * link.directed, link.doubt]
    return ", ".join(filter(None, parts))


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


def _arcs(
    start: np.ndarray, end: np.ndarray, bend: np.ndarray, nodes: _Nodes, head: np.ndarray
) -> np.ndarray:
    """Points on Bézier curves, from the edge of the source to the middle of the arrowhead."""
    middle = (start + end) / 2
    control = middle + 1j * bend * (end - start)
    if nodes.on_circle and len(nodes.names) > 8:  # and inwards, clear of the nodes between
        depth = np.minimum(np.abs(end - start) / 2 + 5 * nodes.radius, np.abs(middle) / 2)
        depth[np.abs(end - start) < 1.1 * abs(nodes.place[1] - nodes.place[0])] = 0
        control -= depth * np.exp(1j * np.angle(middle))
    first, last = (
        gap / np.maximum(2 * np.abs(control - at), 2.2 * gap)
        for gap, at in ((nodes.radius + 1, start), (nodes.radius + 2 + head / 2, end))
    )
    t = np.linspace(first, 1 - last, _STEPS + 1)
    return ((1 - t) ** 2 * start + 2 * t * (1 - t) * control + t**2 * end).T
