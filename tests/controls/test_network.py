import networkx
import numpy as np
import pytest
import xarray as xr
from scipy.signal import butter, filtfilt, lfilter

import tetoolkit as te
from benchmarks.arena import worlds
from tetoolkit.controls.simultaneous import lag_zero_pairs
from tetoolkit.controls.verdicts import MARGIN

pytestmark = pytest.mark.filterwarnings("ignore::tetoolkit.DataWarning")


def infer(data, **options):
    return te.infer_network(data, **{"estimator": "linear", "max_lag": 5, "workers": 1} | options)


def oscillators(seed=0, **options):
    return te.simulate("oscillators", n_samples=2000, seed=seed, **options)


def pairs(mask):
    return np.argwhere(np.asarray(mask)).tolist()


def noise(n_channels, n_samples=2000, seed=0):
    return np.random.default_rng(seed).normal(size=(n_channels, n_samples))


def autoregression(drive, weight):
    return lfilter([1], [1, -weight], drive)


@pytest.mark.parametrize("system", ["A", "B", "oscillators"])
def test_clean_data_give_the_same_network_with_and_without_controls(system):
    sim = te.simulate(system, n_samples=512)
    on, off = infer(sim), infer(sim, controls=False)
    same = ["te", "significant", "p_value", "selected"]
    xr.testing.assert_equal(on[same], off[same])
    assert (on["explained_by"] == "").all()
    assert "controlled_for" not in on.attrs
    assert not (on["flaw_gain"] > MARGIN).any()
    assert "explained_by" not in off


@pytest.mark.parametrize(
    ("flaw", "name"),
    [
        ({"mixing": 0.3}, "mixing"),
        ({"reference_noise": 0.7}, "common signal"),
        ({"average_reference": 1}, "common signal"),
    ],
)
def test_the_links_that_a_flaw_makes_are_explained_and_the_true_ones_stay(flaw, name):
    scores = []
    for seed in range(3):
        sim = oscillators(seed, **flaw)
        given = sim["signal"].copy(deep=True)
        on, off = infer(sim), infer(sim, controls=False)
        assert (on["explained_by"] != "").where(off["significant"] & ~on["significant"], True).all()
        assert not (on["significant"] & (on["explained_by"] != "")).any()
        xr.testing.assert_equal(on["p_value"], off["p_value"])
        xr.testing.assert_equal(on["lagged_evidence"].rename("evidence"), off["evidence"])
        assert (on["flaw_gain"].values[on["explained_by"].values != ""] > MARGIN).all()
        assert name in on.attrs["controlled_for"]
        xr.testing.assert_identical(sim["signal"], given)
        scores.append([float(te.score(net)["f1"]) for net in (on, off)])
    with_controls, without = np.mean(scores, axis=0)
    assert with_controls > without + 0.1


def test_mixtures_without_links_stay_empty_and_say_why():
    nets = [infer(oscillators(seed, coupling=0, mixing=0.3)) for seed in range(6)]
    empty = [net for net in nets if not net["significant"].any()]
    assert len(empty) >= 5
    assert all("within one sample" in net.attrs["why_empty"] for net in empty)
    assert any("accounted for by: mixing" in net.attrs["why_empty"] for net in empty)


def test_an_empty_network_without_flaws_names_the_nearest_pair():
    reason = infer(te.simulate("independent")).attrs["why_empty"]
    assert "The nearest was x" in reason
    assert "correction='fdr'" in reason


def feedback(cross, lags, rho):
    x = np.random.default_rng(0).multivariate_normal([0, 0], [[1, rho], [rho, 1]], 2000).T
    for t in range(3, 2000):
        x[:, t] += 0.4 * x[:, t - 1] + np.array(cross) * x[[1, 0], t - np.array(lags)]
    return x


@pytest.mark.parametrize(("cross", "lags"), [((0.3, 0.3), (1, 3)), ((0.3, -0.3), (1, 1))])
def test_unequal_feedback_with_correlated_noise_is_kept(cross, lags):
    net = infer(feedback(cross, lags, 0.5))
    assert pairs(net["significant"]) == pairs(net["simultaneous"]) == [[0, 1], [1, 0]]


def test_equal_feedback_with_correlated_noise_stands_with_a_doubt():
    net = infer(feedback((0.2, 0.3), (1, 1), 0.3)[:, :1000])
    assert (
        pairs(net["significant"])
        == pairs(net["doubt"].str.startswith("could be"))
        == [[0, 1], [1, 0]]
    )


def test_electrodes_need_no_margin_and_inputs_are_no_mixtures():
    mne = pytest.importorskip("mne")
    x = feedback((0.2, 0.3), (1, 1), 0.3)[:, :1000]
    for kind, inputs, n_links in (("eeg", None, 0), ("misc", None, 2), ("eeg", ["0"], 1)):
        raw = mne.io.RawArray(x, mne.create_info(2, 100.0, kind), verbose=False)
        assert infer(raw, inputs=inputs)["significant"].sum() == n_links


def test_a_flaw_does_not_reach_unrelated_channels():
    both = np.vstack([feedback((0.2, 0.3), (1, 1), 0.3), oscillators(mixing=0.3)["signal"].values])
    net = infer(both[:, :1000])
    assert pairs(net["significant"][:2, :2]) == [[0, 1], [1, 0]]
    assert net["flaw_gain"][0, 1] < MARGIN < net["flaw_gain"].max()


def test_the_order_and_signs_of_channels_and_the_choice_of_targets_change_no_verdict():
    x = oscillators(1, mixing=0.3, reference_noise=0.5)["signal"].values
    net = infer(x)
    turned = infer(x[::-1] * np.array([1, -1, 1, 1, -1, 1])[:, None])
    np.testing.assert_allclose(turned["flaw_gain"][::-1, ::-1], net["flaw_gain"], atol=0.01)
    assert pairs(turned["significant"][::-1, ::-1]) == pairs(net["significant"])
    target = int((net["explained_by"] != "").sum("source").argmax("target"))
    column = infer(x, targets=[target])["significant"][:, target]
    assert pairs(column) == pairs(net["significant"][:, target])


def test_only_the_chosen_flaws_are_modelled():
    net = infer(oscillators(reference_noise=0.7), controls=["trend", "season"])
    assert net["flaw_gain"].isnull().all() and (net["significant"] & ~net["truth"]).any()


def test_resampling_makes_no_reverse_link():
    x, e = noise(2, 8000)
    x = lfilter([1], [1, -1.2, 0.5], x)
    slow = te.resample(
        np.array([x, autoregression(0.5 * np.roll(x, 2) + e, 0.5)]), 25, sampling_rate=100
    )
    assert pairs(infer(slow, controls=False)["significant"]) == [[0, 1], [1, 0]]
    assert pairs(infer(slow)["significant"]) == [[0, 1]]
    backwards = te.transfer_entropy_test(slow, source=1, target=0, estimator="linear")
    assert (backwards["significant"], backwards["explained_by"]) == (False, "filtering")


def test_sensor_noise_makes_no_reverse_link():
    x, y, a = noise(3, 4000)
    x = lfilter([1], [1, -1.4, 0.7], x)
    noisy = np.array([x + 0.7 * a, autoregression(np.roll(x, 1) + y, 0.3)])
    assert pairs(infer(noisy, controls=False)["significant"]) == [[0, 1], [1, 0]]
    assert infer(noisy)["significant"].values.tolist() == [[False, True], [False, False]]


def test_more_channels_than_one_fit_holds_are_judged_alike():
    net = infer(oscillators(n_channels=36, n_links=12, reference_noise=0.7), max_lag=3)
    assert (net["explained_by"] == "common signal").sum() > 10
    assert (net["significant"] & ~net["truth"]).sum() <= 1


def test_gaps_trials_and_unused_channels_do_not_stop_the_controls():
    sim = oscillators(mixing=0.3)
    values = sim["signal"].values.copy()
    values[np.random.default_rng(0).random(values.shape) < 0.02] = np.nan
    values = np.vstack([values, values[:1], np.ones((1, 2000))]).reshape(8, 10, 200)
    net = infer(xr.DataArray(values, dims=("channel", "trial", "time")))
    assert (net["significant"].values[:6, :6] != sim["truth"].values).sum() <= 1


def test_a_chain_and_a_collider_within_one_sample_are_oriented_and_add_no_pair():
    a, b, c, d = noise(4)
    middle = a + b + c
    net = infer(np.array([a, b, middle, 0.7 * middle + d]))
    assert pairs(net["simultaneous"]) == [[0, 2], [1, 2], [2, 3]]


def test_simultaneous_keeps_its_level_under_shared_volatility():
    sims = (te.simulate("independent", volatility=0.7, seed=seed) for seed in range(20))
    assert sum(bool(infer(sim)["simultaneous"].any()) for sim in sims) <= 3


def test_an_effect_within_one_sample_is_oriented_by_the_past_and_has_a_size():
    x, y, z = noise(3)
    x = autoregression(x, 0.7)
    net = infer(np.array([x, 10 * autoregression(-0.6 * x + y, 0.5), z]))
    assert pairs(net["simultaneous"]) == pairs(net["simultaneous_effect"].notnull()) == [[0, 1]]
    assert net["simultaneous_effect"][0, 1] == pytest.approx(-6, abs=0.5)


@pytest.mark.parametrize("known", [{}, {"inputs": [1]}, {"allowed": [(1, 0)]}])
def test_only_the_user_can_orient_a_pair_without_a_past(known):
    x, y = noise(2)
    found = pairs(infer(np.array([x + y, y]), **known)["simultaneous"])
    assert found == ([[1, 0]] if known else [[0, 1], [1, 0]])


def test_mixed_sensors_are_left_unoriented():
    found = infer(oscillators(reference_noise=0.7))["simultaneous"].values
    assert found.any() and (found == found.T).all()


def test_tables_and_graphs_hold_every_kind(tmp_path):
    te.save(infer(oscillators(mixing=0.3)), tmp_path / "net.nc")
    net = xr.load_dataset(tmp_path / "net.nc")
    table, at_once = te.link_table(net, kind="all"), net["simultaneous"].values
    assert table["kind"].value_counts().drop("doubted", errors="ignore").to_dict() == {
        "lagged": net["significant"].sum(),
        "simultaneous": np.triu(at_once | at_once.T).sum(),
        "explained": (net["explained_by"] != "").sum(),
    }
    assert set(table.loc[table["kind"] == "simultaneous", "lags"]) == {(0,)}
    assert te.to_networkx(net, kind="simultaneous").number_of_edges() == at_once.sum()
    networkx.write_graphml(te.to_networkx(net, kind="all"), tmp_path / "net.graphml")
    old = net.drop_vars(["simultaneous", "explained_by", "sign", "doubt"])
    assert len(te.link_table(old, kind="all")) == net["significant"].sum()


def test_lag_zero_pairs_are_those_of_the_innovations():
    x, y, z = autoregression(noise(3), 0.97)
    assert [pair[:2] for pair in lag_zero_pairs(np.array([x, y, z + 0.5 * x])[:, None])] == [(0, 2)]


@pytest.mark.parametrize(
    ("flaw", "name"), [("season", "season"), ("hum", "line"), ("trend", "trend")]
)
def test_what_channels_share_through_the_clock_is_explained(flaw, name):
    sim = oscillators(**{flaw: 1.5})
    on = infer(sim)
    assert pairs(on["significant"]) == pairs(sim["truth"])
    assert set(on["explained_by"].values.ravel()) == {"", name}
    assert name in on.attrs["controlled_for"]


def test_links_between_mixed_chaotic_maps_are_explained_or_doubted():
    net = infer(te.simulate("independent_chaotic", n_channels=3, mixing=0.3), estimator="knn")
    assert not (net["significant"] & (net["doubt"] == "")).any()


def test_a_link_through_a_square_is_kept_under_mixing():
    x, y, z = autoregression(noise(3, 1000), 0.5)
    z = autoregression(z, 0.8)
    y = y + 0.5 * np.roll(x, 2) ** 2
    net = infer(np.array([x + 0.4 * z, y + 0.4 * z, z]), estimator="knn")
    assert net["significant"][0, 1] and net["flaw_gain"][0, 1] > MARGIN


def test_only_a_true_link_through_the_variance_outlasts_shared_volatility():
    x, y, gain = noise(3, 4000)
    gain = np.exp(0.1 * autoregression(gain, 0.99))
    shared = infer(np.array([x, y]) * gain, estimator="knn")
    assert not shared["significant"].any() and "shared volatility" in shared["explained_by"]
    linked = np.array([x, y * (1 + np.abs(np.roll(x, 2)))]) * gain
    assert infer(linked, estimator="knn")["significant"][0, 1]


def test_a_window_is_not_blamed_for_the_symmetry_of_the_whole_record():
    sim = te.simulate("reversing", coupling=1.5, n_samples=768)
    nets = te.windowed_network(sim, window=128, step=128, max_lag=1, estimator="linear", workers=1)
    found = nets["significant"].values
    assert found[0, 1].tolist() == (~found[1, 0]).tolist() == [False, True] * 3


@pytest.mark.parametrize("band", [0.5, (0.02, 0.4)])
def test_links_survive_a_steep_zero_phase_filter(band):
    for seed in range(2):
        kicks = noise(4, seed=seed)
        kicks[1:3] += 0.6 * np.roll(kicks[[0, 3]], 2, axis=1)
        design = butter(4, band, "lowpass" if band == 0.5 else "bandpass")
        net = infer(filtfilt(*design, lfilter([1], [1, -0.5], kicks)), alpha=0.005)
        assert pairs(net["significant"]) == [[0, 1], [3, 2]]


def test_links_in_a_narrow_band_outlast_mixing_and_rounding():
    sim = te.simulate("oscillators", n_samples=4000, mixing=0.3, oversampling=3, seed=0)
    found = infer((sim["signal"] / sim["signal"].std()).round(2), max_lag="auto")["significant"]
    assert (found & sim["truth"]).sum() >= 4 and (found & ~sim["truth"]).sum() == 0


def test_flat_channels_alone_give_an_empty_network():
    net = infer(np.ones((3, 300)))
    assert not net["significant"].any()
    assert "flat" in net.attrs["why_empty"]


def test_a_model_of_spectra_does_not_veto_the_links_of_a_chaotic_flow():
    sim = te.simulate("lorenz96", n_samples=1000, n_channels=10, interval=0.1, seed=50)
    net = te.infer_network(sim, targets=["x1", "x2", "x3", "x4"])
    assert not ((net["explained_by"] != "") & net["truth"] & ~net["contested"]).any()


def test_a_channel_that_is_mostly_gaps_keeps_its_link():
    shocks = noise(2, 3000)
    x = autoregression(shocks[0], 0.4)
    y = autoregression(0.3 * np.roll(x, 1) + 0.5 * shocks[0] + shocks[1], 0.9)
    y[np.arange(3000) % 5 > 0] = np.nan
    assert pairs(te.infer_network(np.array([x, y]))["significant"]) == [[0, 1]]


def test_series_in_levels_with_correlated_shocks_keep_their_links():
    levels, truth = worlds.draw("economy", 76)
    assert pairs(te.infer_network(levels)["significant"]) == pairs(truth)
