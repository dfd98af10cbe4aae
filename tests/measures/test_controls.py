"""The pair tests on flawed recordings, and their options."""

import numpy as np
import pytest
import xarray as xr
from scipy.signal import lfilter

import tetoolkit as te
from benchmarks import findings
from tests.data.inputs import PAIR_TE, XY, pair

QUICK = {"estimator": "linear", "n_surrogates": 39}
BACK = {"source": "y", "target": "x"}
pytestmark = pytest.mark.filterwarnings("ignore:The peak is at the last lag")


def rhythm_drives_noise(seed, n=1000):
    e, noise = np.random.default_rng(seed).normal(size=(2, n))
    x = lfilter([1], [1, -1.6, 0.9], e)
    return {"x": x[1:], "y": 0.5 * x[:-1] + noise[1:]}


@pytest.mark.parametrize(
    "test", [te.transfer_entropy_test, te.delay_scan, te.windowed_transfer_entropy]
)
def test_no_link_against_a_rhythm(test):
    runs = [test(rhythm_drives_noise(seed), **BACK, **QUICK) for seed in range(10)]
    assert sum(bool(run["significant"].any()) for run in runs) <= 2
    assert all(run.attrs["target_lags"][:2] == [1, 2] for run in runs)
    assert test(rhythm_drives_noise(0), **XY, **QUICK)["significant"].any()
    short = test(rhythm_drives_noise(0), **BACK, **QUICK, target_lags=1, controls=False)
    assert short["significant"].any() and "explained_by" not in short


def test_a_season_explains_what_it_made():
    time = np.arange(1500)
    x, y = np.random.default_rng(0).normal(size=(2, 1500)) + [4 * (time % 40 == i) for i in (0, 1)]
    test = te.transfer_entropy_test({"x": x, "y": y}, **XY, **QUICK)
    assert (test["significant"], test["explained_by"]) == (False, "season")
    scan = te.delay_scan({"x": x, "y": y}, **XY, **QUICK, max_lag=3)
    assert scan["explained_by"].values.tolist() == ["season", "", ""] and scan["delay"].isnull()


def test_mixing_explains_what_it_made_unless_feedback_fits_as_well():
    e = np.random.default_rng(0).normal(size=(2, 3000))
    for memory, variable, text in (
        ([1, -1.4, 0.7], "explained_by", "mixing"),
        ([1, -0.9], "doubt", "could be mixing"),
    ):
        a, b = lfilter([1], memory, e[0]), lfilter([1], [1, -0.2], e[1])
        test = te.transfer_entropy_test({"x": a + 0.3 * b, "y": b + 0.3 * a}, **XY, **QUICK)
        assert test["p_value"] < 0.05 and test[variable] == text
        assert test["significant"] == (variable == "doubt")


def test_a_repeated_stimulus_is_measured_as_given_and_explained_by_the_test():
    rng = np.random.default_rng(0)
    x = np.tile(rng.normal(size=301), (30, 1))
    values = [x[:, 1:], x[:, :-1] + rng.normal(size=(30, 300))]
    data = xr.DataArray(values, {"channel": ["x", "y"]}, ("channel", "trial", "time"))
    assert te.transfer_entropy(data, **XY, estimator="linear") == pytest.approx(PAIR_TE, abs=0.04)
    test = te.transfer_entropy_test(data, **XY, **QUICK, surrogates="shift")
    assert (test["significant"], test["explained_by"]) == (False, "evoked response")


def test_a_very_strong_link_has_one_value():
    x, noise = np.random.default_rng(0).normal(size=(2, 1001))
    data = {"x": x[1:], "y": x[:-1] + 0.01 * noise[1:]}
    test = te.transfer_entropy_test(data, **XY, n_surrogates=19)
    assert test["value"] == pytest.approx(4.61, rel=0.1) and test["significant"]
    assert test["value"] == pytest.approx(float(te.transfer_entropy(data, **XY)))


def test_the_interval_covers_the_closed_form():
    tests = [
        te.transfer_entropy_test(pair(500, seed=s), **XY, **QUICK, units="bits") for s in range(30)
    ]
    assert sum(bool(test["low"] <= 0.5 <= test["high"]) for test in tests) >= 26
    assert max(float(test["high"] - test["low"]) for test in tests) < 0.35


@pytest.mark.parametrize("estimator", ["knn", "linear", "binning"])
def test_the_measure_and_its_test_agree(estimator):
    data, options = te.simulate("D"), {"source": "x1", "target": "x2", "estimator": estimator}
    value = te.transfer_entropy(data, **options)
    test = te.transfer_entropy_test(data, **options, n_surrogates=19)
    assert value.attrs["target_lags"] == test.attrs["target_lags"]
    assert value.item() == test["value"].item()


def test_a_history_is_read_where_the_values_are():
    symbols = np.random.default_rng(0).integers(2, size=12_000).astype(float)
    symbols[6000:] = (np.random.default_rng(1).random((3000, 2)) < 0.2).cumsum(axis=0).ravel() % 2
    assert te.choose_history(symbols, channel=0, estimator="discrete") == [1]
    symbols[:6000] = np.nan
    assert te.choose_history(symbols, channel=0, estimator="discrete") == [1, 2]


def test_the_interval_allows_for_what_ranks_cost_a_slow_signal():
    gain = findings.gain_for(0.3, 0.95, 1)
    options = {**XY, "target_lags": 1, "n_surrogates": 19, "controls": False}
    runs = (findings.pair([0.95], 0.95, gain, 1000, seed) for seed in range(30))
    assert sum(te.transfer_entropy_test(run, **options)["high"] > 0.3 for run in runs) >= 26


def test_lists_of_channels_are_taken_together():
    a, b, noise = np.random.default_rng(0).integers(2, size=(3, 2000))
    data, options = {"a": a, "b": b, "c": np.roll(a ^ b, 1), "d": noise}, {"estimator": "discrete"}
    assert te.transfer_entropy(data, source="a", target="c", **options) < 0.01
    both = te.transfer_entropy(data, source=["a", "b"], target=["c", "d"], **options, units="bits")
    assert both == pytest.approx(1, abs=0.02)
    assert te.delay_scan(data, source=["a", "b"], target="c", max_lag=3, **options)["delay"] == 1


def test_where_chooses_the_targets_times_and_keeps_their_past():
    x, noise = np.random.default_rng(0).normal(size=(2, 4000))
    is_odd = np.arange(4000) % 2 == 1
    data = {"x": x, "y": is_odd * np.roll(x, 1) + noise}
    odd = te.transfer_entropy(data, **XY, estimator="linear", where=is_odd)
    assert odd == pytest.approx(PAIR_TE, abs=0.04) and odd.attrs["n_rows"] == 2000
    assert te.transfer_entropy_test(data, **XY, **QUICK, where=is_odd)["significant"]
    assert te.transfer_entropy_test(data, **XY, **QUICK, where=~is_odd)["value"] < 0.005


@pytest.mark.parametrize("options", [{}, {"surrogates": "block", "target_lags": []}])
def test_the_settings_of_a_saved_result_repeat_it(options, tmp_path):
    data = te.simulate("D", n_samples=300)
    channels = {"source": ["x1", "x5"], "target": "x2", "given": ["x3", "x4"]}
    where = np.arange(300) > 40
    first = te.transfer_entropy_test(data, **channels, **QUICK, **options, where=where, seed=None)
    te.save(first, tmp_path / "test.nc")
    saved = te.load(tmp_path / "test.nc")
    names = te.transfer_entropy_test.__kwdefaults__.keys() - {"where"} | {"source", "target"}
    settings = {name: saved.attrs[name] for name in names}
    xr.testing.assert_identical(
        te.transfer_entropy_test(data, **settings, where=saved["where"]), first
    )
