import numpy as np
import pytest
import xarray as xr
from scipy.signal import lfilter

import tetoolkit as te

SIZE = 6
GROUPS = {name: list(range(SIZE * i, SIZE * (i + 1))) for i, name in enumerate("ABC")}
QUICK = {"max_lag": 3, "estimator": "linear", "workers": 1}


def regions(seed, weights=0.0, n_samples=1000):
    """Three regions of autoregressive channels. A drives B at lag 2 through ``weights``."""
    rng = np.random.default_rng(seed)
    noise = rng.normal(size=(3, SIZE, n_samples)) + 0.3 * rng.normal(size=(3, 1, n_samples))
    noise[1] += np.broadcast_to(weights, (SIZE, SIZE)) @ np.roll(noise[0], 2, axis=1)
    return lfilter([1], [1, -0.4], noise).reshape(-1, n_samples)


def links(network):
    return [f"{s}{t}" for s, t in te.link_table(network)[["source", "target"]].values]


@pytest.mark.parametrize("pattern", ["all to all", "mixed signs"])
def test_a_weak_effect_spread_over_the_channels_is_found(pattern):
    signs = np.random.default_rng(0).choice([-1, 1], (SIZE, SIZE))
    weights = 0.035 if pattern == "all to all" else 0.06 * signs
    networks = [
        te.infer_network(regions(seed, weights), groups=GROUPS, **QUICK) for seed in range(8)
    ]
    found = [each.sel(source="A", target="B") for each in networks if links(each) == ["AB"]]
    assert len(found) >= 7
    assert all(link["selected"].sel(lag=2) and link["te"] > 0.005 for link in found)


def test_a_link_does_not_spread_to_a_region_that_its_target_leaks_into():
    def found(seed):
        data = regions(seed, 0.06)
        data[2 * SIZE :] += 0.4 * data[SIZE : 2 * SIZE]
        return links(te.infer_network(data, groups=GROUPS, **QUICK))

    assert [found(seed) for seed in range(6)].count(["AB"]) >= 5


def test_the_level_holds_without_links():
    results = [
        te.infer_network(regions(seed, n_samples=400), groups=GROUPS, alpha=0.1, **QUICK)
        for seed in range(20)
    ]
    assert sum(bool(each["significant"].any()) for each in results) <= 4


def test_mixing_between_regions_makes_no_link():
    rng = np.random.default_rng(1)
    memories = np.repeat([0.9, 0.1, -0.3], SIZE)
    own = np.array([lfilter([1], [1, -each], rng.normal(size=1500)) for each in memories])
    mixed = own + 0.05 * own.sum(axis=0)
    assert links(te.infer_network(mixed, groups=GROUPS, **QUICK)) == []


def test_a_curved_link_counts_and_other_channels_stay_nodes(tmp_path):
    x, y, z, w = np.random.default_rng(2).normal(size=(4, 600))
    data = {"x": x, "y": y + np.roll(x, 1), "z": z + np.roll(y, 1) ** 2, "w": w}
    network = te.infer_network(data, groups={"R": ["x", "y"]}, max_lag=2)
    assert network["source"].values.tolist() == ["R", "z", "w"] and links(network) == ["Rz"]
    network.to_netcdf(tmp_path / "regions.nc")
    assert links(xr.load_dataset(tmp_path / "regions.nc")) == ["Rz"]


@pytest.mark.parametrize("options", [{"allowed": [("A", "C")]}, {"sources": "A", "targets": "C"}])
def test_other_options_name_regions(options):
    network = te.infer_network(regions(3, 0.03), groups=GROUPS, **options, **QUICK)
    assert np.argwhere(network["p_value"].notnull().values).tolist() == [[0, 2]]
    assert links(network) == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": [[0, 1], [2]]}, "dictionary"),
        ({"groups": {"A": []}}, "dictionary"),
        ({"groups": {"A": [0, 1], "B": [1, 2]}}, "two groups"),
        ({"groups": {"3": [0, 1]}}, "both a group and a channel"),
        ({"groups": {"A": range(18)}}, "two nodes"),
        ({"groups": {"A": [99]}}, "Unknown channel"),
        ({"groups": GROUPS, "selector": "cmi"}, "default selector"),
    ],
)
def test_bad_groups_are_refused(options, message):
    with pytest.raises(te.InputError, match=message):
        te.infer_network(regions(0, n_samples=100), **options)
