"""Kinds of signal on which a plain regression or a plain kNN estimate goes wrong."""

import numpy as np
import pytest

import tetoolkit as te
from benchmarks import hard_systems


def pair(noise=1.0, delay=1, n=2000):
    x, e = np.random.default_rng(0).normal(size=(2, n))
    return np.array([x, np.roll(x, delay) + noise * e])


def links(net):
    return np.argwhere(net["significant"].values).tolist()


def test_skewed_margins_change_neither_link_nor_value():
    net = te.infer_network(np.exp(2 * pair()))
    assert links(net) == [[0, 1]]
    assert net["te"][0, 1] == pytest.approx(np.log(2) / 2, abs=0.04)


def test_a_very_strong_link_has_one_value_as_a_pair_and_in_the_network():
    data, exact = pair(noise=0.01), np.log(1 + 1e4) / 2
    assert te.infer_network(data)["te"][0, 1] == pytest.approx(exact, rel=0.1)
    assert te.transfer_entropy(data, source=0, target=1) == pytest.approx(exact, rel=0.1)


@pytest.mark.parametrize("unit", [np.asarray, np.degrees, lambda angle: angle - np.pi])
def test_wrapped_angles(unit):
    for seed in range(3):
        signal, _ = hard_systems.phases(1000, np.random.default_rng(seed))
        net = te.infer_network(unit(signal), alpha=0.005)
        assert links(net) == [[0, 1]]
        assert net["te"][0, 1] > 0


def test_angles_that_drift_past_each_other_are_linked_through_their_difference():
    angles = 0.3 * np.random.default_rng(0).normal(size=(2, 1500)) + [[0.4], [1.1]]
    for t in range(1, 1500):
        angles[:, t] += angles[:, t - 1] + [0, 0.1 * np.sin(angles[0, t - 1] - angles[1, t - 1])]
    assert links(te.infer_network(angles % (2 * np.pi), alpha=0.005)) == [[0, 1]]


@pytest.mark.parametrize("n_levels", [10, 20])
def test_held_values(n_levels):
    for seed in range(3):
        signal, _ = hard_systems.held(50 * n_levels, np.random.default_rng(seed))
        assert links(te.infer_network(signal)) == [[0, 1]]


@pytest.mark.parametrize("delay", [8, 25])
def test_a_long_delay_is_found_by_default(delay):
    net = te.infer_network(pair(delay=delay), alpha=0.005)
    assert net["lag"][net["selected"][0, 1]].values.tolist() == [delay]


def test_a_link_never_has_a_negative_value():
    nets = [te.infer_network(pair(noise=5.0, n=n), max_lag=2) for n in range(700, 1500, 80)]
    values = [float(net["te"][0, 1]) for net in nets if net["significant"][0, 1]]
    assert len(values) > 5
    assert min(values) > 0


def test_a_flow_with_three_drivers_for_each_target():
    sim = te.simulate("lorenz96", n_samples=600, n_channels=8)
    net = te.infer_network(sim, targets=["x1", "x4", "x6"])
    found, truth = (
        each.sel(target=["x1", "x4", "x6"]) for each in (net["significant"], sim["truth"])
    )
    assert (found != truth).sum() <= 2


def test_weakly_coupled_chaotic_maps():
    signal, truth = hard_systems.ricker(500, np.random.default_rng(0))
    np.testing.assert_array_equal(te.infer_network(signal, alpha=0.005)["significant"], truth)


@pytest.mark.parametrize(
    ("system", "test"),
    [("chain", "linear"), ("oscillating", "curve"), ("xor", "product"), ("variance", "variance")],
)
def test_the_result_names_the_test_behind_each_link(system, test):
    net = te.infer_network(te.simulate(system, n_samples=700), alpha=0.005)
    assert ((net["found_by"] != "") == net["significant"]).all()
    assert (net["found_by"] == test).sum() >= net["significant"].sum() - 1 > 0


def test_the_settings_are_checked_and_recorded():
    with pytest.raises(te.InputError, match="margin"):
        te.Calibrated(margin=2)
    net = te.infer_network(pair(), selector=te.Calibrated(max_terms=3), estimator=te.Knn(k=4))
    settings = {name: net.attrs[name] for name in ("selector", "estimator", "max_lag")}
    assert "max_terms=3" in settings["selector"]
    assert te.infer_network(pair(), **settings).identical(net)
    with pytest.warns(te.DataWarning, match="no effect"):
        te.infer_network(pair(), surrogates="shift")
