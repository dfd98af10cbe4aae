"""A network as a graph: its table of links, networkx, and measures for each channel."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from tetoolkit._runtime.errors import InputError, lookup
from tetoolkit._runtime.provenance import provenance

if TYPE_CHECKING:
    import networkx

__all__ = ["centrality", "link_table", "to_networkx"]

PAIR = ("source", "target")
CENTRALITIES = ("out_strength", "in_strength", "out_degree", "in_degree", "betweenness")


def link_table(network: xr.Dataset, *, kind: str = "lagged") -> pd.DataFrame:
    """The links of a network, strongest first.

    To write them for a spreadsheet use ``te.save(network, "links.csv")``, which keeps a name
    such as ``=A1`` from being run as a formula.

    Parameters
    ----------
    network
        A result of `infer_network`.
    kind : {"lagged", "simultaneous", "explained", "all"}
        The significant links, the dependences within one sample, the lagged dependences that a
        flaw accounts for, or all three.

    Returns
    -------
    pandas.DataFrame
        One row for each link: ``source``, ``target``, ``te``, ``p_value``, ``lags`` (a tuple, in
        samples) and ``sign``. Any other ``kind`` adds the columns ``kind``, ``directed`` and
        ``explained_by``. A simultaneous pair has one row, with lag 0, no TE and the sign of its
        correlation.

    Examples
    --------
    >>> import tetoolkit as te
    >>> x, noise = np.random.default_rng(0).normal(size=(2, 500))
    >>> data = pd.DataFrame({"x": x, "y": np.roll(x, 2) + noise})
    >>> link_table(te.infer_network(data, estimator="linear"))[["source", "target", "lags"]]
      source target  lags
    0      x      y  (2,)
    """
    check_network(network)
    parts = lookup("kind", kind, _KINDS)
    tables = [part(network) for part in parts]
    table = pd.concat([t for t in tables if len(t)] or tables[:1], ignore_index=True)
    return table.drop(columns=["kind", "directed", "explained_by"] if kind == "lagged" else [])


def _pairs(network: xr.Dataset, chosen: np.ndarray, kind: str, **columns: Any) -> pd.DataFrame:
    """The rows of the ``chosen`` pairs. ``columns`` are over (source, target), or constant."""
    at = np.nonzero(chosen)
    table: dict[str, Any] = {
        side: network[side].values[i] for side, i in zip(PAIR, at, strict=True)
    }
    usual: dict[str, Any] = {"kind": kind, "directed": True, "explained_by": ""}
    for name, values in (columns | usual | columns).items():
        if name == "lags":
            lags = np.append(0, network["lag"].values)
            table[name] = [tuple(lags[each].tolist()) for each in values[at].astype(bool)]
        else:
            table[name] = np.broadcast_to(values, chosen.shape)[at]
    return pd.DataFrame(table)


def _columns(network: xr.Dataset) -> dict[str, Any]:
    """Those of the usual columns that the network has. ``lags`` starts at lag 0."""
    names = {"te": "te", "p_value": "p_value", "lags": "selected", "sign": "sign"}
    columns = {k: pair_values(network, name) for k, name in names.items() if name in network}
    if "lags" in columns:
        columns["lags"] = np.pad(columns["lags"], ((0, 0), (0, 0), (1, 0)))
    return columns


def _lagged(network: xr.Dataset) -> pd.DataFrame:
    table = _pairs(network, pair_values(network, "significant"), "lagged", **_columns(network))
    return table.sort_values("te", ascending=False, kind="stable")


def _simultaneous(network: xr.Dataset) -> pd.DataFrame:
    if "simultaneous" not in network:
        return _lagged(network)[:0]
    marks, columns = network["simultaneous"].astype(bool), _columns(network)
    turned = marks.rename(source="target", target="source").reindex_like(marks, fill_value=False)
    found, opposite = (each.transpose(*PAIR).values for each in (marks, turned))
    first, second = (channels(network).get_indexer(network.get_index(side)) for side in PAIR)
    columns |= {"te": np.nan, "p_value": np.nan, "sign": 0, "directed": ~opposite}
    if "simultaneous_p_value" in network:
        columns["p_value"] = pair_values(network, "simultaneous_p_value")
        columns["sign"] = np.sign(np.nan_to_num(pair_values(network, "simultaneous_correlation")))
    if "lags" in columns:
        columns["lags"] = np.zeros_like(columns["lags"])
        columns["lags"][..., 0] = True
    once = found & (~opposite | (first[:, None] < second))
    table = _pairs(network, once, "simultaneous", **columns).astype({"sign": np.int8})
    return table.sort_values("p_value", kind="stable")


def _explained(network: xr.Dataset) -> pd.DataFrame:
    if "explained_by" not in network:
        return _lagged(network)[:0]
    flaws = pair_values(network, "explained_by")
    return _pairs(network, flaws != "", "explained", **_columns(network), explained_by=flaws)


_KINDS = {
    "lagged": [_lagged],
    "simultaneous": [_simultaneous],
    "explained": [_explained],
    "all": [_lagged, _simultaneous, _explained],
}


def to_networkx(network: xr.Dataset, *, kind: str = "lagged") -> "networkx.DiGraph":
    """A network as a directed graph.

    Parameters
    ----------
    network
        A result of `infer_network`.
    kind : {"lagged", "simultaneous", "explained", "all"}
        Which rows of `link_table` become edges. A pair that is not directed gets an edge each
        way. With "all", a pair can have several edges, so the graph is a ``MultiDiGraph``.

    Returns
    -------
    networkx.DiGraph
        Every channel is a node. Each edge has the columns of `link_table`, and its TE as
        ``weight``. The lags are text, such as ``"1 3"``, so that formats like GraphML can hold
        them.

    Examples
    --------
    >>> import tetoolkit as te
    >>> graph = to_networkx(te.infer_network(te.simulate("B"), estimator="linear"))
    >>> graph.number_of_nodes()
    5
    """
    import networkx

    links = link_table(network, kind=kind)
    if "lags" in links:
        links["lags"] = [" ".join(map(str, lags)) for lags in links["lags"]]
    graph = networkx.MultiDiGraph() if kind == "all" else networkx.DiGraph()
    graph.add_nodes_from(channels(network).tolist())
    for link in links.to_dict("records"):
        pair = link.pop("source"), link.pop("target")
        ends = [pair] if link.get("directed", True) else [pair, pair[::-1]]
        graph.add_edges_from(ends, weight=float(np.nan_to_num(link["te"])), **link)
    return graph


def centrality(network: xr.Dataset) -> xr.Dataset:
    """How much each channel sends, receives and relays.

    Parameters
    ----------
    network
        A result of `infer_network`.

    Returns
    -------
    xarray.Dataset
        Over ``channel``: ``out_strength`` and ``in_strength``, the summed TE of the significant
        links from and to it; ``out_degree`` and ``in_degree``, their number; and
        ``betweenness``, the share of the shortest directed paths between other channels that
        pass through it, each link counting as one step.

    Examples
    --------
    >>> import tetoolkit as te
    >>> network = te.infer_network(te.simulate("B"), estimator="linear")
    >>> int(centrality(network)["out_degree"].sum()) == int(network["significant"].sum())
    True
    """
    import networkx

    graph = to_networkx(network)
    by_node = (
        dict(graph.out_degree(weight="te")),
        dict(graph.in_degree(weight="te")),
        dict(graph.out_degree()),
        dict(graph.in_degree()),
        networkx.betweenness_centrality(graph),
    )
    measures = xr.Dataset(
        {
            name: ("channel", [values[node] for node in graph])
            for name, values in zip(CENTRALITIES, by_node, strict=True)
        },
        {"channel": channels(network).to_numpy()},
        provenance(units=network.attrs.get("units", "nats")),
    )
    return measures.assign(measures[["out_strength", "in_strength"]].astype(float))


def check_network(network: object) -> None:
    """Refuse anything but a single network."""
    if not isinstance(network, xr.Dataset) or not {"te", "significant"} <= set(network):
        raise InputError(
            "This needs a network: the Dataset, with `te` and `significant`, that "
            f"te.infer_network returns. It was given a {type(network).__name__} without them."
        )
    dims = network["significant"].dims
    if set(dims) != set(PAIR):
        raise InputError(
            f"This needs one network over (source, target), not over {dims}. "
            "Pick one with .sel(), and put a single source or target in a list: target=['x']."
        )


def channels(result: xr.Dataset | xr.DataArray) -> pd.Index:
    """Every channel that is a source or a target, in order."""
    return result.get_index("source").union(result.get_index("target"), sort=False)


def pair_values(result: xr.Dataset, name: str) -> np.ndarray:
    """The values of a variable, with source and target as the first axes."""
    return result.variables[name].transpose(*PAIR, ...).values
