import numpy as np
import pytest
import xarray as xr
from scipy.signal import lfilter

import tetoolkit as te
from tests.data.inputs import PAIR_TE, XY, bits, links, pair
from tetoolkit.data import as_recording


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


@pytest.mark.parametrize("lengths", [[5] * 200, [3, 400, 2, 57, 1, 600]], ids=["equal", "unequal"])
def test_lags_never_cross_the_edge_of_a_trial(lengths):
    data = [bits(length, seed) for seed, length in enumerate(lengths)]
    value = te.transfer_entropy(data, **XY, estimator="discrete", units="bits")
    assert value == pytest.approx(1, abs=0.01)
    assert value.attrs["n_rows"] == sum(lengths) - len(lengths)
    assert te.normalized_transfer_entropy(data, **XY) == pytest.approx(1, abs=0.02)
    for estimator in ("discrete", "knn"):
        network = te.infer_network(data, estimator=estimator, max_lag=1)
        assert links(network) == {("x", "y")}
        assert network["te"].max() == pytest.approx(np.log(2), abs=0.03)


@pytest.mark.parametrize("shape", [(200, 5), (30, 60), (3, 300), (2, 500)])
@pytest.mark.parametrize("memory", [0, 0.7])
def test_clean_trials_are_left_alone(shape, memory):
    found = [as_recording(trials(*shape, memory, seed)).trial_effects for seed in range(8)]
    assert sum(map(bool, found)) <= 1


def test_slow_changes_taken_for_baselines_give_the_same_links():
    options = {"estimator": "linear", "max_lag": 1, "alpha": 0.001}
    networks = [te.infer_network(trials(200, 5, 0.95, seed), **options) for seed in range(6)]
    assert any("removed_from_trials" in network.attrs for network in networks)
    assert all(links(network) == {("x", "y")} for network in networks)


@pytest.mark.parametrize("shape", [(200, 5), (30, 60), (3, 300), (2, 500)])
@pytest.mark.parametrize("memory", [0, 0.8])
@pytest.mark.parametrize("effect", [baselines, evoked, both])
def test_trial_effects_give_the_same_links(shape, memory, effect):
    recordings = (effect(trials(*shape, memory, seed), seed) for seed in range(3))
    options = {"estimator": "linear", "max_lag": 1, "alpha": 0.001}
    assert all(links(te.infer_network(data, **options)) == {("x", "y")} for data in recordings)


@pytest.mark.parametrize("shape", [(400, 5), (40, 50), (3, 1000)])
@pytest.mark.parametrize("effect", [baselines, evoked, both])
def test_the_correction_leaves_the_value_and_is_recorded(shape, effect):
    data = effect(trials(*shape))
    value = te.transfer_entropy(data, **XY)
    assert value == pytest.approx(PAIR_TE, abs=0.06)
    assert abs(te.transfer_entropy(data, source="y", target="x")) < 0.025
    assert ("evoked" in value.attrs["removed_from_trials"]) == (effect is not baselines)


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
        te.transfer_entropy(evoked(trials(50, 40)) > 1, **XY, estimator="discrete")


def test_trials_must_match():
    with pytest.raises(te.InputError, match=r"Trial 1.*'x', 'y'"):
        te.infer_network([pair(), pair().rename(columns={"y": "z"})])
    with pytest.raises(te.InputError, match="from 100 to 250 Hz"):
        te.infer_network([pair().set_axis(np.arange(2000) / rate) for rate in (100, 250)])
    with pytest.raises(te.InputError, match="reordering 2 trial"):
        te.infer_network(trials(2, 100), selector="cmi", surrogates="trials")
