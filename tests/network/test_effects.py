import numpy as np
import pytest
import xarray as xr
from scipy.signal import lfilter

import tetoolkit as te

XY, XZ = {"source": "x", "target": "y"}, {"source": "x", "target": "z"}
PULSE = np.arange(21) == 0


def chain(x, y, z):
    """x drives y at lag 1 and z at lag 3, and y drives z at lag 2. The arguments are the noises."""
    x = lfilter([1], [1, -0.6], x)
    y = lfilter([1], [1, -0.5], lfilter([0, 0.5], [1], x) + y)
    pushes = lfilter([0, 0, 0, 0.3], [1], x) + lfilter([0, 0, -0.4], [1], y)
    return np.array([x, y, lfilter([1], [1, -0.3], pushes + z)])


def recording(shape=(4000,), seed=0):
    values = chain(*np.random.default_rng(seed).normal(size=(3, *shape)))
    dims = ("channel", *("trial", "time")[-len(shape) :])
    return xr.DataArray(values, {"channel": ["x", "y", "z"]}, dims)


def effects_of(data, search=None, **options):
    network = te.infer_network(data, workers=1, **search or {})
    return te.network_effects(data, network, horizon=20, **options)


def test_the_parts_follow_their_closed_forms():
    found = effects_of(recording((20_000,))).sel(source="x")
    x, y, z = chain(PULSE, 0 * PULSE, 0 * PULSE)
    np.testing.assert_allclose(found["effect"], [x, y, z], atol=0.025)
    np.testing.assert_allclose(found["cumulative"], np.cumsum([x, y, z], axis=1), atol=0.15)
    direct = lfilter([0, 0, 0, 0.3], [1, -0.3], x)
    np.testing.assert_allclose(found["direct"].sel(target="z"), direct, atol=0.025)
    np.testing.assert_allclose(found["indirect"].sel(target="z"), z - direct, atol=0.025)
    assert not found["curved"].any()


def test_a_held_source_gives_the_transfer_function_in_the_datas_units():
    data = recording() * np.array([[10], [1000], [1]])
    for found in effects_of(data, held=True), effects_of(data, {"inputs": ["x"]}):
        expected = lfilter([0, 50], [1, -0.5], PULSE)
        np.testing.assert_allclose(found["effect"].sel(XY), expected, atol=5)
        assert not found[["effect", "low", "high"]].sel(source="y", target="x").to_array().any()


def test_a_full_model_gives_the_impulse_responses_of_statsmodels():
    var = pytest.importorskip("statsmodels.tsa.api").VAR
    data = recording()
    network = te.infer_network(data, estimator="linear", max_lag=3, controls=False)
    network["significant"][:] = ~np.eye(3, dtype=bool)
    network["conditioned"][:] = True
    ours, theirs = te.network_effects(data, network, horizon=8), var(data.values.T).fit(3).irf(8)
    np.testing.assert_allclose(ours["effect"], theirs.irfs.T, atol=1e-9)
    widths = (ours["high"] - ours["low"]).values[..., 1:] / (3.92 * theirs.stderr().T[..., 1:])
    assert np.median(widths) == pytest.approx(1, abs=0.1)


def test_the_bands_cover_across_gaps_trials_and_a_trend():
    true, inside = chain(PULSE, 0 * PULSE, 0 * PULSE)[1:, 3:10], []
    for seed in range(15):
        data = recording((3, 400), seed) + np.linspace(0, 10, 400)
        data = data.where(np.random.default_rng(seed).random(data.shape) > 0.02)
        found = effects_of(data, {"estimator": "linear"}).sel(source="x").isel(target=[1, 2])
        inside.append((found["low"][:, 3:10] < true) & (true < found["high"][:, 3:10]))
    assert 0.87 < np.mean(inside) < 1


def test_the_weak_tail_of_a_long_response_is_kept():
    kernel = np.append(np.zeros(20), 0.15 * np.exp(-np.arange(40) / 15))
    x, noise = np.random.default_rng(0).normal(size=(2, 8000))
    data = {"x": x, "y": lfilter(kernel, [1], x) + noise}
    found = te.network_effects(data, te.infer_network(data, estimator="linear", max_lag=60))
    assert found["cumulative"].sel(XY)[-1] == pytest.approx(kernel.sum(), rel=0.1)


def test_a_same_sample_link_is_followed_only_where_it_is_oriented():
    z, y, x = np.random.default_rng(0).normal(size=(3, 3000))
    y += 2 * x
    data = {"z": z + 0.5 * np.roll(y, 1), "y": y, "x": x}
    network = te.infer_network(data, estimator="linear")
    network["simultaneous"][1:, 1:] = ~np.eye(2, dtype=bool)
    assert not te.network_effects(data, network)["effect"].sel(XY).any()
    assert not te.network_effects(data, network.sel(target=["y"]))["effect"].sel(XY).any()
    network["simultaneous"][1, 2] = False
    found = te.network_effects(data, network, sources=["x"])
    assert found["effect"].sel(XY)[0] == pytest.approx(2, abs=0.06)
    assert found["indirect"].sel(XZ)[1] == pytest.approx(1, abs=0.08)


def test_a_curved_link_marks_every_pair_that_it_joins():
    x, y, z = np.random.default_rng(0).normal(size=(3, 2000))
    y += np.roll(np.abs(x) + x, 1)
    with pytest.warns(te.DataWarning, match="curved.*x → y"):
        found = effects_of({"x": x, "y": y, "z": z + np.roll(y, 1)})
    assert np.argwhere(found["curved"].values).tolist() == [[0, 1], [0, 2]]


def test_effects_are_saved_and_plotted(tmp_path):
    found = te.load(te.save(effects_of(recording((1000,))), tmp_path / "effects.nc"))
    assert len(te.plot.network_effects(found)) == 3
    curve = te.plot.network_effects(found, **XZ, value="cumulative").Curve.I
    np.testing.assert_array_equal(curve["y"], found["cumulative"].sel(XZ))


def test_the_gas_furnace_has_the_gain_of_box_and_jenkins(shared):
    data = te.load(shared / "data/classics/gas-furnace.csv")
    gain = effects_of(data, held=True).sel(source="InputGasRate", target="CO2", horizon=20)
    assert gain["cumulative_low"] < -(0.53 + 0.37 + 0.51) / (1 - 0.57) < gain["cumulative_high"]


def test_a_stimulus_raises_the_bold_signal_despite_its_undershoot(shared):
    network = te.infer_network(te.load(shared / "data/known/event_fmri.csv"))
    assert network["sign"].sel(source="stimulus", target="bold") == 1
