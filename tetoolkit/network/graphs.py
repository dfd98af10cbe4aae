"""A network as a graph: its table of links, networkx, and measures for each channel."""

from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from tetoolkit._runtime.errors import InputError, lookup
from tetoolkit._runtime.provenance import provenance

if TYPE_CHECKING:
    import networkx


PAIR = ("source", "target")
CENTRALITIES = ("out_strength", "in_strength", "out_degree", "in_degree", "betweenness")
_KINDS = ("lagged", "simultaneous", "explained", "contested", "doubted")
_MOST_LISTED = 20


class _LinkTable(pd.DataFrame):
    """A table of links that lists the open pairs below its rows when it is displayed."""

    def __repr__(self) -> str:
        return f"{super().__repr__()}\n\n{self.attrs['open_pairs']}"

    def _repr_html_(self) -> str:
        return f"{pd.DataFrame(self)._repr_html_()}<pre>{escape(self.attrs['open_pairs'])}</pre>"


def link_table(network: xr.Dataset, *, kind: str = "lagged") -> pd.DataFrame:
    """The links of a network, strongest first.

    To write them for a spreadsheet use ``te.save(network, "links.csv")``, which keeps a name
    such as ``=A1`` from being run as a formula.

    Parameters
    ----------
    network
        A result of `infer_network`.
    kind : {"lagged", "simultaneous", "explained", "contested", "doubted", "all"}
        The significant links; the dependences within one sample; the lagged dependences that a
        flaw accounts for; the sources that are too alike to tell apart; the other pairs that are
        no links but that the data leave open; or all of these.

    Returns
    -------
    pandas.DataFrame
        One row for each link: ``source``, ``target``, ``te``, ``p_value``, ``lags`` (a tuple, in
        samples), ``sign`` and ``doubt``. The doubted pairs are displayed below these rows. Any
        other ``kind`` adds the columns ``kind``, ``directed`` and ``explained_by``. A
        simultaneous pair has one row, with lag 0, no TE and the sign of its correlation.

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
    kinds = lookup("kind", kind, {each: [each] for each in _KINDS} | {"all": list(_KINDS)})
    tables = [_rows(network, each) for each in kinds]
    table = pd.concat([t for t in tables if len(t)] or tables[:1], ignore_index=True)
    if kind != "lagged":
        return table
    table = table.drop(columns=["kind", "directed", "explained_by"])
    if pairs_of_kind(network, "doubted").any():
        doubted = _rows(network, "doubted")[[*PAIR, "doubt"]]
        listing = doubted.to_string(index=False, max_rows=_MOST_LISTED)
        table = _LinkTable(table)
        table.attrs["open_pairs"] = f"No links, but in doubt (kind='doubted'):\n{listing}"
    return table


def pairs_of_kind(network: xr.Dataset, kind: str) -> np.ndarray:
    """The (source, target) pairs of a kind of `link_table`."""
    names = {"lagged": "significant", "explained": "explained_by", "doubted": "doubt"}
    found = flagged(network, names.get(kind, kind))
    for name in ("significant", "explained_by", "contested") if kind == "doubted" else ():
        found &= ~flagged(network, name)
    return found


def flagged(result: xr.Dataset, name: str) -> np.ndarray:
    """The (source, target) pairs where a flag or a text is set. A result may lack the variable."""
    if name not in result:
        return np.zeros([result.sizes[side] for side in PAIR], dtype=bool)
    values = pair_values(result, name)
    return values == 1 if values.dtype.kind in "biuf" else ~pd.isna(values) & (values != "")


def _rows(network: xr.Dataset, kind: str) -> pd.DataFrame:
    """The pairs of one kind, with those of the usual columns that the network has."""
    at = np.nonzero(pairs_of_kind(network, kind))

    def column(name: str, absent: Any = None) -> Any:
        return pair_values(network, name)[at] if name in network else absent

    columns: dict[str, Any] = {s: network[s].values[i] for s, i in zip(PAIR, at, strict=True)}
    columns |= {name: column(name) for name in (strength(network), "p_value")}
    if "selected" in network:
        lags = network["lag"].values
        columns["lags"] = [tuple(lags[each].tolist()) for each in column("selected") == 1]
    columns |= {"sign": column("sign"), "doubt": column("doubt"), "kind": kind, "directed": True}
    columns["explained_by"] = column("explained_by", "") if kind == "explained" else ""
    table = pd.DataFrame({name: values for name, values in columns.items() if values is not None})
    if kind != "simultaneous":
        return table.sort_values(strength(network), ascending=False, kind="stable")
    order = channels(network)
    pairs = list(zip(*(order.get_indexer(table[side]) for side in PAIR), strict=True))
    marked = set(pairs)
    table = table.assign(
        te=np.nan,
        p_value=column("simultaneous_p_value", np.nan),
        lags=[(0,)] * len(table),
        sign=np.sign(np.nan_to_num(column("simultaneous_correlation", 0))).astype(np.int8),
        directed=np.array([(j, i) not in marked for i, j in pairs], dtype=bool),
        **({"doubt": ""} if "doubt" in table else {}),
    )
    once = table["directed"] | np.array([i < j for i, j in pairs], dtype=bool)
    return table[once].sort_values("p_value", kind="stable")


def to_networkx(network: xr.Dataset, *, kind: str = "lagged") -> "networkx.DiGraph":
    """A network as a directed graph.

    Parameters
    ----------
    network
        A result of `infer_network`.
    kind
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
        graph.add_edges_from(ends, weight=float(np.nan_to_num(link[strength(network)])), **link)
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
    by_node = [graph.out_degree(weight="weight"), graph.in_degree(weight="weight")]
    by_node += [graph.out_degree(), graph.in_degree(), networkx.betweenness_centrality(graph)]
    variables = {
        name: ("channel", np.fromiter(dict(values).values(), int if "degree" in name else float))
        for name, values in zip(CENTRALITIES, by_node, strict=True)
    }
    attrs = provenance(units=network.attrs.get("units", "nats"))
    return xr.Dataset(variables, {"channel": channels(network).to_numpy()}, attrs)


def check_network(network: object) -> None:
    """Refuse anything but a single network."""
    if not isinstance(network, xr.Dataset) or {strength(network), "significant"} - {*network}:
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


def strength(network: xr.Dataset) -> str:
    """The name of the variable that says how strong a link is."""
    return "skill" if "skill" in network else "te"


def channels(result: xr.Dataset | xr.DataArray) -> pd.Index:
    """Every channel that is a source or a target, in order."""
    return result.get_index("source").union(result.get_index("target"), sort=False)


def pair_values(result: xr.Dataset, name: str) -> np.ndarray:
    """The values of a variable, with source and target as the first axes."""
    return result.variables[name].transpose(*PAIR, ...).values
