"""Too little data, too much, lags, restrictions and null results."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import tetoolkit as te
from tests.data.inputs import XY, links, pair
from tetoolkit._runtime import limits


def noise(n, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(n, 2)), columns=["x", "y"])


@pytest.mark.parametrize("selector", ["calibrated", "cmi", "uniform"])
def test_too_few_points_for_a_network(selector):
    with pytest.raises(te.InputError, match=r"needs at least \d+ rows and has 9 usable"):
        te.infer_network(pair(14), max_lag=5, selector=selector)


def test_fewer_rows_than_neighbours():
    for function in (te.transfer_entropy, te.transfer_entropy_test, te.mutual_information):
        with pytest.raises(te.InputError, match=r"needs at least 12 rows and has [78] usable"):
            function(pair(8), **XY)
    with pytest.raises(te.InputError, match="has 0 usable"):
        te.infer_network(pair()[::2].reindex(range(2000)), max_lag=1)


def test_an_unreachable_alpha_names_the_surrogates_needed():
    options = {"n_surrogates": 20, "alpha": 0.01}
    for refused in (
        lambda: te.infer_network(pair(), **options),
        lambda: te.infer_network(pair(), selector="cmi", **options),
        lambda: te.transfer_entropy_test(pair(), **XY, **options),
        lambda: te.cmi_test(pair()["x"], pair()["y"], **options),
    ):
        with pytest.raises(te.InputError, match="99"):
            refused()
    assert te.transfer_entropy_test(pair(300), **XY, n_surrogates=20)["p_value"] == 1 / 21


def test_undersampling_warns_and_the_test_shows_no_effect():
    histories = {"source_lags": [1, 2, 3], "target_lags": [1, 2, 3]}
    with pytest.warns(te.DataWarning, match="Undersampling"):
        test = te.transfer_entropy_test(noise(500), **XY, **histories, estimator="binning")
    assert test["value"] > 0.3
    assert abs(test["corrected"]) < 0.1
    assert not test["significant"]
    with pytest.warns(te.DataWarning, match="Undersampling"):
        network = te.infer_network(noise(500), selector="uniform", estimator="binning", max_lag=3)
    assert not links(network)


def test_small_negative_values_are_kept_beside_their_null():
    tests = [te.transfer_entropy_test(noise(300, seed), **XY, n_surrogates=30) for seed in range(6)]
    lowest = min(tests, key=lambda test: test["value"])
    assert -0.05 < lowest["value"] < 0
    assert lowest["null"].min() < 0


@pytest.fixture(scope="module")
def slow():
    return [noise(500, seed).apply(lambda e: lfilter([1], [1, -0.97], e)) for seed in range(40)]


@pytest.mark.parametrize(
    "is_significant",
    [
        lambda data: te.infer_network(data, estimator="linear", workers=1)["significant"].any(),
        lambda data: te.transfer_entropy_test(data, **XY, estimator="linear")["significant"],
        lambda data: te.mutual_information_test(data, **XY, estimator="linear")["significant"],
        lambda data: te.cmi_test(data["x"], data["y"], estimator="linear")["significant"],
        lambda data: te.delay_scan(data, **XY, estimator="linear", max_lag=3)["significant"].any(),
    ],
)
def test_independent_slow_series_give_few_false_positives(is_significant, slow):
    assert sum(bool(is_significant(data)) for data in slow) <= 6  # 2 are expected


@pytest.mark.parametrize("max_lag", [7, 10, "auto"])
def test_a_long_delay_and_the_hint_at_the_limit(max_lag, recwarn):
    network = te.infer_network(pair(delay=7), max_lag=max_lag)
    assert te.link_table(network)["lags"].tolist() == [(7,)]
    assert ("hint" in network.attrs) == (max_lag == 7)
    assert any("larger max_lag" in str(warning.message) for warning in recwarn) == (max_lag == 7)


def test_lags_in_samples_and_in_time():
    data = pair(600, delay=3).assign(time_s=np.arange(600) / 250)
    strongest = te.infer_network(data)["te_lag"].sel(XY).idxmax()
    assert strongest == te.delay_scan(data, **XY, estimator="linear")["delay"] == 3
    assert te.infer_network(data)["lag_seconds"].sel(lag=3) == pytest.approx(0.012)


def test_negative_lags_are_refused():
    for options in ({"max_lag": -1}, {"lags": [1, -3]}, {"lags": [0]}, {"lags": []}):
        with pytest.raises(te.InputError, match="lag"):
            te.infer_network(pair(), **options)
    with pytest.raises(te.InputError, match="-3"):
        te.transfer_entropy(pair(), **XY, source_lags=[-3])


def test_sources_targets_and_lags_can_be_restricted():
    data = pair(600, delay=7).assign(z=np.roll(pair(600, delay=7)["y"], 1) + noise(600, 4)["x"])
    assert links(te.infer_network(data, lags=[1, 7])) == {("x", "y"), ("y", "z")}
    assert links(te.infer_network(data, lags=7)) == {("x", "y")}
    assert links(te.infer_network(data, lags=[1, 7], targets="z")) == {("y", "z")}
    network = te.infer_network(data, lags=[1, 7], sources=["x"])
    assert links(network) == {("x", "y")}
    assert network["p_value"].sel(source="y").isnull().all()
    with pytest.raises(te.InputError, match="Did you mean 'z'"):
        te.infer_network(data, targets=["Z"])
    with pytest.raises(te.InputError, match="two channels"):
        te.infer_network(data, sources="x", targets="x")


def test_same_time_values_are_conditions_and_never_links():
    hidden = lfilter([1], [1, -0.9], noise(2000, 1)["x"])
    data = noise(2000) * [0.02, 1] + hidden[:, None]
    assert ("x", "y") in links(te.infer_network(data, controls=False))
    network = te.infer_network(data, same_time=True, controls=False)
    assert not links(network)
    assert network["same_time"].sel(XY)
    assert network["lag"].min() == 1


@pytest.mark.filterwarnings("ignore:Undersampling")
def test_memory_follows_the_points_not_the_states():
    data = pd.DataFrame(np.random.default_rng(0).integers(37, size=(5000, 2)), columns=["x", "y"])
    history = {"source_lags": range(1, 9), "target_lags": range(1, 9)}

    def estimate():
        te.normalized_transfer_entropy(data, **XY, **history)
        return te.transfer_entropy(data, **XY, **history, estimator="discrete")

    estimate()  # compiles
    tracemalloc.start()
    value, peak = estimate(), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.isfinite(value)
    assert peak < 50e6


def test_no_link_at_all_still_plots_and_exports(tmp_path):
    network = te.infer_network(noise(300))
    assert network["te"].values.tolist() == [[0, 0], [0, 0]]
    reopened = te.load(te.save(network, tmp_path / "net.nc"))
    te.plot.save(te.plot.causal_matrix(reopened), tmp_path / "net.html")
    assert pd.read_csv(te.save(reopened, tmp_path / "links.csv")).empty
    assert list(te.to_networkx(reopened)) == ["x", "y"]


@pytest.mark.parametrize(
    ("options", "limit"),
    [({"max_lag": 10**9}, limits.MAX_LAG), ({"n_surrogates": 10**9}, limits.MAX_SURROGATES)],
)
def test_settings_past_a_limit(options, limit):
    with pytest.raises(te.InputError, match=f"{limit:,}"):
        te.infer_network(pair(), **options)


@pytest.mark.parametrize("shape", [(limits.MAX_CHANNELS + 1, 5000), (2, limits.MAX_POINTS + 1)])
def test_recordings_past_a_limit(shape):
    with pytest.raises(te.InputError, match="the limit is"):
        te.infer_network(np.broadcast_to(0.0, shape))


def test_a_job_that_cannot_fit_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "free_memory", lambda: 10**9)
    with pytest.raises(te.InputError, match=r"GB of memory and 1\.00 GB is free"):
        te.infer_network(noise(1_000_000), max_lag=1000)
