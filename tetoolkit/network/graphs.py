"""A network as a graph: its table of links, networkx, and measures for each channel."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from tetoolkit._runtime.errors import InputError
from tetoolkit._runtime.provenance import provenance

if TYPE_CHECKING:
    import networkx

__all__ = ["centrality", "link_table", "to_networkx"]

PAIR = ("source", "target")
CENTRALITIES = ("out_strength", "in_strength", "out_degree", "in_degree", "betweenness")


def link_table(network: xr.Dataset) -> pd.DataFrame:
    """The significant links of a network, strongest first.

    To write them for a spreadsheet use ``te.save(network, "links.csv")``, which keeps a name
    such as ``=A1`` from being run as a formula.

    Parameters
    ----------
    network
        A result of `infer_network`.

    Returns
    -------
    pandas.DataFrame
        One row for each link: ``source``, ``target``, ``te``, ``p_value`` and ``lags``, a tuple
        of lags in samples.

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
    rows, columns = np.nonzero(pair_values(network, "significant"))
    table: dict[str, Any] = {
        "source": network["source"].values[rows],
        "target": network["target"].values[columns],
    }
    for name in ("te", "p_value"):
        if name in network:
            table[name] = pair_values(network, name)[rows, columns]
    if "selected" in network:
        chosen = pair_values(network, "selected")[rows, columns].astype(bool)
        table["lags"] = [tuple(network["lag"].values[each].tolist()) for each in chosen]
    return pd.DataFrame(table).sort_values("te", ascending=False, kind="stable", ignore_index=True)


def to_networkx(network: xr.Dataset) -> "networkx.DiGraph":
    """A network as a directed graph.

    Parameters
    ----------
    network
        A result of `infer_network`.

    Returns
    -------
    networkx.DiGraph
        Every channel is a node. Each significant link is an edge with the columns of
        `link_table`, and with its TE as ``weight``. The lags are text, such as ``"1 3"``, so
        that formats like GraphML can hold them.

    Examples
    --------
    >>> import tetoolkit as te
    >>> graph = to_networkx(te.infer_network(te.simulate("B"), estimator="linear"))
    >>> graph.number_of_nodes()
    5
    """
    import networkx

    links = link_table(network)
    if "lags" in links:
        links["lags"] = [" ".join(map(str, lags)) for lags in links["lags"]]
    graph = networkx.DiGraph()
    graph.add_nodes_from(channels(network).tolist())
    for link in links.to_dict("records"):
        graph.add_edge(link.pop("source"), link.pop("target"), weight=link["te"], **link)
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
