"""Doubts, te.explain, and what an empty network says."""

import re
from functools import partial

import numpy as np
import pytest
import xarray as xr

import tetoolkit as te

pytestmark = pytest.mark.filterwarnings("ignore::tetoolkit.DataWarning")

# Threads only add to the cost of networks as small as these.
infer = partial(te.infer_network, workers=1)

FLAWED = [
    ("D", {}),
    ("D", {"observation_noise": 0.3}),
    ("G", {"coupling": 3}),
    ("heavy_tailed", {}),
    ("chain", {"trend": 2}),
    ("chain", {"mixing": 0.3}),
    ("independent_bursty", {}),
]


@pytest.mark.parametrize(("system", "options"), FLAWED)
def test_no_pair_that_granger_finds_is_silently_absent(system, options):
    sim = te.simulate(system, **options)
    net, by_granger = infer(sim), infer(sim, selector="granger")
    is_told = net["significant"] | net["contested"] | (net["explained_by"] != "")
    assert (is_told | (net["doubt"] != "") | ~by_granger["significant"]).all()


def test_few_true_links_of_clean_systems_carry_a_doubt():
    nets = [infer(te.simulate(system, seed=1)) for system in [*"ABCDEF", "random"]]
    doubts = np.concatenate([net["doubt"].values[net["truth"].values] for net in nets])
    assert np.mean(doubts != "") < 0.1


def test_a_sibling_that_clears_noise_is_no_plain_link():
    for seed in range(5):
        net = infer(te.simulate("D", observation_noise=0.5, seed=seed))
        pair = net.sel(source="x2", target="x4")
        assert not pair["significant"] or pair["doubt"] != ""


def test_a_trend_explains_only_what_grangers_test_finds():
    sim = te.simulate("independent_oscillating", n_channels=6, trend=2)
    found = infer(sim, selector="granger")["significant"]
    assert ((infer(sim)["explained_by"] == "") | found).all()


def explained(sim, source, target, **options):
    net = infer(sim, **options)
    steps = te.explain(sim, net, source=source, target=target)
    assert steps["p_value"][-1] == net["p_value"].sel(source=source, target=target)
    assert steps["step"][steps["decided"]] == steps.attrs["decided_by"]
    return steps


@pytest.mark.parametrize("selector", ["calibrated", "granger", "la1"])
def test_a_link_and_an_indirect_pair(selector):
    sim = te.simulate("chain", n_samples=1000)
    options = {"selector": selector, "estimator": "linear", "max_lag": 5}
    assert "x1 → x2 is a link" in str(explained(sim, "x1", "x2", **options))
    indirect = explained(sim, "x1", "x3", **options)
    assert indirect.attrs["decided_by"] == "given the other channels"
    assert indirect["te"][0] > 3 * indirect["te"][1]


def test_a_season_decides():
    season = 2 * np.sin(np.arange(1200) * np.pi / 6 + [[0], [1]])
    steps = explained(season + np.random.default_rng(0).normal(size=(2, 1200)), 1, 0)
    assert steps.attrs["decided_by"] == "without the functions of time"
    assert "season" in steps.attrs["sentence"]


def test_the_model_of_flaws_decides_and_the_p_value_stays():
    sim = te.simulate("independent_oscillating", n_samples=3000, mixing=0.4)
    net = infer(sim)
    i, j = np.unravel_index(net["p_value"].fillna(1).values.argmin(), net["te"].shape)
    steps = te.explain(sim, net, source=net["source"][i].item(), target=net["target"][j].item())
    assert steps.attrs["decided_by"] == "against the model of flaws"
    assert steps["p_value"][-1] < 0.05


def test_names_stay_text_and_the_result_is_saved(tmp_path):
    data = te.simulate("chain")["signal"][:2].assign_coords(channel=["<b>a</b>", "b"])
    steps = explained(data, "<b>a</b>", "b")
    assert "<b>" not in steps._repr_html_()
    steps.to_netcdf(tmp_path / "steps.nc")
    assert xr.load_dataset(tmp_path / "steps.nc").attrs["sentence"] == steps.attrs["sentence"]


def test_an_untested_pair_is_refused():
    sim = te.simulate("chain")
    with pytest.raises(te.InputError, match="was not tested"):
        te.explain(sim, infer(sim, targets=["x2"]), source="x2", target="x3")


@pytest.mark.parametrize("selector", ["calibrated", "granger"])
def test_an_empty_network_names_the_link_that_it_would_find(selector):
    def network(seed, correlation):
        data = np.random.default_rng(seed).normal(size=(3, 300))
        data[1, 1:] += correlation / np.sqrt(1 - correlation**2) * data[0, :-1]
        return infer(data, selector=selector, max_lag=3)

    said = re.search(r"correlation of (0\.\d+)", network(0, 0).attrs["why_empty"])
    found = [network(seed, float(said[1]))["significant"][0, 1] for seed in range(60)]
    assert 0.65 < np.mean(found) < 0.93


def test_noise_free_channels_are_pointed_to_cross_mapping():
    reason = infer(te.simulate("F", coupling=0)).attrs["why_empty"]
    assert "te.cross_map" in reason
    assert "larger max_lag" not in reason
