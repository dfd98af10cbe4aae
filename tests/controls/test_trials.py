import numpy as np
import pytest
import xarray as xr
from scipy.signal import lfilter

import tetoolkit as te
from tests.data.inputs import PAIR_TE, XY, links
from tetoolkit.controls.adjustment import adjust


def trials(n_trials, n_times, memory=0.0, seed=0):
    """Separate runs of x driving y, beside an independent z."""
    noise = np.random.default_rng(seed).normal(size=(3, n_trials, n_times + 60))
    x, z = lfilter([1], [1, -memory], noise[:2])
    y = lfilter([1], [1, -memory], np.roll(x, 1, axis=1) * (1 - memory / 2) + noise[2])
    values = np.array([x, y, z])[..., 60:]
    return xr.DataArray(values, {"channel": ["x", "y", "z"]}, ("channel", "trial", "time"))


def baselines(data, seed=0):
    levels = np.random.default_rng([seed, 1]).normal(size=(4, data.sizes["trial"], 1))
    return data + 4 * levels[0] + 2 * levels[1:]


def evoked(data, seed=0):
    time = np.linspace(0, 1, data.sizes["time"]) - np.array([0.4, 0.45, 0.5])[:, None, None]
    return data + 4 * np.exp(-100 * time**2) + 2 * np.sin(40 * time)


def both(data, seed=0):
    return baselines(evoked(data), seed)


@pytest.mark.parametrize("shape", [(200, 5), (30, 60), (3, 300), (2, 500)])
@pytest.mark.parametrize("memory", [0, 0.7])
def test_clean_trials_are_left_alone(shape, memory):
    found = [adjust(trials(*shape, memory, seed).values) for seed in range(8)]
    assert sum(map(bool, found)) <= 1


def test_short_slow_trials_give_the_true_link():
    options = {"estimator": "linear", "max_lag": 1, "alpha": 0.001}
    networks = [te.infer_network(trials(200, 5, 0.95, seed), **options) for seed in range(6)]
    assert all(links(network) == {("x", "y")} for network in networks)


@pytest.mark.parametrize("shape", [(200, 5), (30, 60), (3, 300), (2, 500)])
@pytest.mark.parametrize(("memory", "effect"), [(0.8, baselines), (0.8, evoked), (0, both)])
def test_trial_effects_give_the_same_links(shape, memory, effect):
    recordings = (effect(trials(*shape, memory, seed), seed) for seed in range(2))
    options = {"estimator": "linear", "max_lag": 1, "alpha": 0.001}
    assert all(links(te.infer_network(data, **options)) == {("x", "y")} for data in recordings)


@pytest.mark.parametrize("shape", [(400, 5), (3, 1000)])
@pytest.mark.parametrize("effect", [baselines, both])
def test_a_pair_test_keeps_its_value_and_records_the_control(shape, effect):
    data, options = effect(trials(*shape)), {"estimator": "linear", "n_surrogates": 19}
    test = te.transfer_entropy_test(data, **XY, **options)
    assert test["value"] == pytest.approx(PAIR_TE, abs=0.06)
    assert te.transfer_entropy_test(data, source="y", target="x", **options)["value"] < 0.005
    assert ("evoked" in test.attrs["controlled_for"]) == (effect is not baselines)


def test_many_people_seen_in_a_few_years():
    for seed in range(3):
        data = baselines(trials(2000, 5, 0.5, seed), seed)
        assert links(te.infer_network(data, alpha=0.005)) == {("x", "y")}


def test_each_condition_has_its_own_evoked_response():
    signs = xr.DataArray(np.tile([3, -3], 30), dims="trial")
    data = trials(60, 50) + signs * xr.DataArray(np.sin(np.arange(50) / 4), dims="time")
    net = te.infer_network(data.assign_coords(condition=signs.astype(str)))
    assert (links(net), net.attrs["controlled_for"]) == ({("x", "y")}, "evoked response")


def test_two_trials_do_not_count_twice_without_their_mean():
    nets = [te.infer_network(evoked(trials(2, 400, 0.5, seed))) for seed in range(8)]
    assert sum(links(net) != {("x", "y")} for net in nets) <= 1


def test_an_evoked_response_in_spike_counts():
    rng, time = np.random.default_rng(0), np.arange(100) - 2 * np.arange(3)[:, None, None]
    counts = rng.poisson(0.02 + 0.3 * np.exp(-((time - 40) ** 2) / 16) + np.zeros((40, 1)))
    counts[1] += rng.poisson(0.7 * np.roll(counts[0], 1, axis=1))
    assert links(te.infer_network(trials(40, 100).copy(data=counts))) == {("x", "y")}


def test_the_response_to_an_input_is_kept():
    data = trials(30, 50)
    data[2] = np.random.default_rng(1).normal(size=50)
    data[0] += np.roll(data[2], 1, axis=1)
    assert ("z", "x") in links(te.infer_network(data, inputs=["z"]))


def test_effects_in_unequal_trials_with_gaps_and_idle_channels():
    data = both(trials(25, 120))
    lengths = np.random.default_rng(0).integers(60, 121, size=(25, 1))
    lost = np.random.default_rng(1).random(data.shape) < 0.03
    data = data.where((np.arange(120) < lengths) & ~lost).to_dataset("channel")
    zero = 0 * data["x"]
    data = data.assign(
        flat=zero + 0.1, label=zero + data["trial"], stimulus=zero + data["time"] % 7
    )
    with pytest.warns(te.DataWarning, match="'flat'"):
        assert links(te.infer_network(data)) == {("x", "y")}


def test_effects_in_symbols_are_pointed_out():
    with pytest.warns(te.DataWarning, match="evoked"):
        te.transfer_entropy_test(evoked(trials(5, 400)) > 1, **XY, estimator="discrete")


def test_trials_whose_model_has_a_unit_root(shared):
    genes = np.load(shared / "data" / "benchmarks" / "genes.npz")["data"]
    assert np.isfinite(adjust(genes.swapaxes(0, 1).astype(float)).cleaned).all()
