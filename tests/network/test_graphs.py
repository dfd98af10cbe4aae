import networkx
import numpy as np
import pytest
import xarray as xr

import tetoolkit as te
from tests.networks import ODD_NAMES, chain, network_of


def test_the_table_lists_links_strongest_first():
    assert te.link_table(chain()).to_dict("records") == [
        {"source": "b", "target": "c", "te": 0.2, "p_value": 0.01, "lags": (1, 3)},
        {"source": "a", "target": "b", "te": 0.1, "p_value": 0.01, "lags": (1, 3)},
    ]


def test_the_order_of_dimensions_does_not_turn_links_around():
    assert te.link_table(chain().transpose("lag", "target", "source")).equals(
        te.link_table(chain())
    )


@pytest.mark.parametrize("names", [ODD_NAMES, [1, 2, 3]])
def test_the_graph_survives_graphml(names, tmp_path):
    networkx.write_graphml(te.to_networkx(chain(names)), tmp_path / "net.graphml")
    graph = networkx.read_graphml(tmp_path / "net.graphml")
    assert list(graph) == [str(name) for name in names]
    assert graph.edges[str(names[0]), str(names[1])]["lags"] == "1 3"
    assert graph.edges[str(names[0]), str(names[1])]["weight"] == 0.1


def test_centrality_of_a_chain():
    measures = te.centrality(chain("abcd"))
    np.testing.assert_allclose(measures["out_strength"], [0.1, 0.2, 0.3, 0])
    np.testing.assert_allclose(measures["in_strength"], [0, 0.1, 0.2, 0.3])
    assert measures["out_degree"].values.tolist() == [1, 1, 1, 0]
    # b lies on a-c and a-d, two of the six ordered pairs of the other channels.
    np.testing.assert_allclose(measures["betweenness"], [0, 2 / 6, 2 / 6, 0])


def test_no_link_at_all_still_exports(tmp_path):
    empty = network_of(np.zeros((3, 3)))
    assert te.link_table(empty).columns.tolist() == ["source", "target", "te", "p_value", "lags"]
    assert te.to_networkx(empty).number_of_nodes() == 3
    te.centrality(empty).to_netcdf(tmp_path / "measures.nc")
    assert not xr.load_dataset(tmp_path / "measures.nc").to_dataarray().any()


def test_a_subset_of_targets_keeps_every_source():
    assert list(te.to_networkx(chain().sel(target=["c"])).edges) == [("b", "c")]
    assert te.centrality(chain().sel(target=["c"])).sizes == {"channel": 3}


@pytest.mark.parametrize("wrong", [chain()["te"], chain().sel(target="c"), None])
def test_what_is_no_network_is_refused(wrong):
    with pytest.raises(te.InputError, match="network"):
        te.link_table(wrong)
