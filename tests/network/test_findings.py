"""Intervals, response curves, spectra and drivers, through the public functions."""

from functools import partial

import numpy as np
import pytest
import xarray as xr
from scipy.signal import lfilter

import tetoolkit as te

XY = {"source": "x", "target": "y"}
DESCRIBE = (partial(te.network_intervals, workers=1), te.network_response, te.network_spectrum)


def recording(shape=(1500,), gain=0.8, **attrs):
    """White x drives y at lag 2, and z stands apart."""
    x, z, noise = np.random.default_rng(0).normal(size=(3, *shape))
    y = lfilter([1], [1, -0.5], gain * np.roll(x, 2, axis=-1) + noise)
    dims = ("channel", *("trial", "time")[-len(shape) :])
    return xr.DataArray([x, y, z], {"channel": ["x", "y", "z"]}, dims, attrs=attrs)


def linear(data, **options):
    return te.infer_network(data, **{"estimator": "linear", "max_lag": 3, "workers": 1} | options)


def with_gaps_and_trials():
    data = recording((12, 150))
    return data.where(np.random.default_rng(1).random(data.shape) > 0.03)


@pytest.mark.parametrize("data", [recording(), with_gaps_and_trials()])
def test_all_three_meet_the_closed_form_and_survive_saving(data, tmp_path):
    network = te.load(te.save(linear(data), tmp_path / "network.nc"))
    results = [describe(data, network) for describe in DESCRIBE]
    intervals, response, spectrum = (each.sel(XY) for each in results)
    truth = np.log(1 + 0.8**2) / 2
    assert truth - 0.08 < intervals["low"] < truth < intervals["high"] < truth + 0.08
    assert intervals["stability"] == 1
    assert results[0]["stability"].sel(source="z").max() < 0.2
    np.testing.assert_allclose(response["mean"], 0.8 * response["source_value"], atol=0.4)
    np.testing.assert_allclose(response["spread"], np.sqrt(2 / np.pi), atol=0.2)
    np.testing.assert_allclose(spectrum["te"], truth, atol=0.1)
    assert spectrum["te"].mean() == pytest.approx(float(spectrum["total"]))
    for number, result in enumerate([*results, te.rank_drivers(data)]):
        xr.testing.assert_identical(te.load(te.save(result, tmp_path / f"{number}.nc")), result)


@pytest.mark.parametrize(
    "options",
    [
        {"estimator": "knn", "selector": te.Calibrated(max_terms=10)},
        {"selector": "pairwise"},
        {"selector": "uniform"},
        {"selector": "la1", "estimator": te.Knn(k=4), "n_surrogates": 20},
        {"estimator": te.Binning(bins=3)},
        {"same_time": True, "sources": ["x"], "targets": ["y"], "lags": [2]},
        {"where": np.arange(500) % 100 < 60},
    ],
)
def test_the_interval_is_of_the_value_that_the_network_reports(options):
    data = recording((500,))
    network = linear(data, **options)
    found = te.network_intervals(data[::-1], network, stability=False, workers=1).sel(XY)
    assert found["low"] < found["high"]
    assert float(found["te"]) == pytest.approx(float(network["te"].sel(XY)))


def test_a_shared_rhythm_is_left_out_as_the_search_left_it_out():
    data = recording()
    hum = 3 * np.sin(2 * np.pi * 0.23 * np.arange(1500) + np.arange(3)[:, None])
    clean, humming = linear(data), linear(data + hum)
    for describe, name in zip(DESCRIBE, ("high", "spread", "total"), strict=True):
        expected, found = describe(data, clean)[name], describe(data + hum, humming)[name]
        np.testing.assert_allclose(found.sel(XY), expected.sel(XY), atol=0.02)
    flow = te.network_flow(data + hum, humming)
    assert flow.mean() == pytest.approx(float(humming["te"].sel(XY)))
    controlled, plain = (te.rank_drivers(data + hum, controls=on) for on in (True, False))
    assert controlled["outflow"].sel(channel="z") < 0.005 < plain["outflow"].sel(channel="z")


def test_a_channel_that_may_not_link_is_still_held_fixed():
    data = recording()
    data[2] += data[0]
    data[1] -= 0.3 * np.roll(data[2], 2)
    network = linear(data, allowed=[("z", "y")])
    link = {"source": "z", "target": "y"}
    assert network["sign"].sel(link) == -1
    found = te.network_intervals(data, network, stability=False)["te"].sel(link)
    assert float(found) == pytest.approx(float(network["te"].sel(link)))


def test_a_link_that_acts_in_a_short_stretch_is_unstable_and_unsure():
    steady, brief = recording(gain=0.25), recording(gain=1.5 * (np.arange(1500) < 180))
    steady, brief = (
        te.network_intervals(each, linear(each), workers=1).sel(XY) for each in (steady, brief)
    )
    assert brief["stability"] < 0.85 < steady["stability"]
    assert brief["low"] == 0 < steady["low"]


def test_a_selector_of_ones_own_is_passed_again():
    data, own = recording((300,)), te.Criterion(beta=1, name="mine")
    network = linear(data, selector=own, n_surrogates=20)
    with pytest.raises(te.InputError, match="selector="):
        te.network_intervals(data, network)
    assert te.network_intervals(data, network, selector=own)["stability"].sel(XY) == 1


def test_the_bands_cover_a_curve_and_show_a_link_through_the_spread():
    x, noise = np.random.default_rng(0).normal(size=(2, 3000))
    data = {"x": 10 + 2 * x, "y": np.roll(x, 1) ** 2 + np.exp(np.roll(x, 1) / 3) * noise}
    curve = te.network_response(data, te.infer_network(data, max_lag=1)).sel(XY)
    at = (curve["source_value"] - 10) / 2
    truths = {"mean": at**2 - np.mean(x**2), "spread": np.sqrt(2 / np.pi) * np.exp(at / 3)}
    for name, truth in truths.items():
        assert ((curve[f"{name}_low"] < truth) & (truth < curve[f"{name}_high"])).mean() > 0.75
        assert (curve[f"{name}_high"] - curve[f"{name}_low"]).median() < 0.3


def test_a_spectrum_peaks_at_the_sources_rhythm_in_hertz():
    data = recording(sampling_rate=100)
    rhythm = lfilter([1], [1, -1.9 * np.cos(2 * np.pi * 0.12), 0.9], data[0])
    data[:2] = [rhythm, data[2].values[::-1] + 0.2 * np.roll(rhythm, 1)]
    spectrum = te.network_spectrum(data, linear(data))["te"].sel(XY)
    assert spectrum.idxmax() == pytest.approx(12, abs=0.5)
    assert spectrum["frequency"].attrs["units"] == "Hz"


def test_pairs_that_are_no_links_have_a_spectrum_near_0_on_request():
    data = recording()
    total = te.network_spectrum(data, linear(data), all_pairs=True)["total"]
    assert total.count() == 6
    assert (total > 0.005).sum() == 1


def test_too_few_rows_give_nan_and_a_warning():
    data = recording()
    with pytest.warns(te.DataWarning, match="x → y"):
        assert te.network_spectrum(data[:, :40], linear(data), order=20)["te"].isnull().all()


def test_symbols_have_intervals_but_no_curve():
    x = np.random.default_rng(0).choice(list("abc"), 400)
    data = {"x": x, "y": np.where(np.arange(400) % 3, np.roll(x, 1), x[::-1])}
    network = te.infer_network(data, estimator="discrete", max_lag=1, selector="cmi")
    assert te.network_intervals(data, network, stability=False)["low"].sel(XY) > 0.2
    for describe in DESCRIBE[1:]:
        with pytest.raises(te.InputError, match="needs numbers"):
            describe(data, network)


@pytest.mark.parametrize("describe", DESCRIBE)
def test_no_link_gives_nan_and_no_network_is_refused(describe):
    data = recording((200,), gain=0)
    found = describe(data, linear(data)).drop_vars("stability", errors="ignore")
    assert all(each.isnull().all() for each in found.values())
    with pytest.raises(te.InputError, match="must be a network"):
        describe(linear(data), data)


@pytest.mark.filterwarnings("ignore::tetoolkit.DataWarning")
def test_a_weak_hub_ranks_first_among_many_channels_with_gaps():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(30, 300))
    x[1:] += 0.13 * np.roll(x[0], 1)
    x[rng.random(x.shape) < 0.02] = np.nan
    x[29] = 1
    drivers = te.rank_drivers(x, max_lag=1)
    hub = drivers.sel(channel=0)
    assert hub["rank"] == hub["rank_best"] == 1
    assert 0 < hub["low"] < np.log(1 + 0.13**2) / 2 < hub["high"]
    assert abs(drivers["outflow"][1:].mean()) < 0.0005
    assert drivers["rank"][29].isnull()
    with pytest.raises(te.InputError, match="rows"):
        te.rank_drivers(x[:3, :20])


def slow_pair(memory, gain, seed):
    x, noise = np.random.default_rng(seed).normal(size=(2, 1500))
    x = lfilter([1], [1, -memory], x)
    y = lfilter([1], [1, -memory], gain * np.roll(x, 1) + noise)
    return {"x": x[500:], "y": y[500:]}


def test_knn_intervals_allow_for_the_bias_on_slow_signals():
    inside = []
    for seed in range(12):
        data = slow_pair(0.95, 0.4, seed)
        network = linear(data, estimator="knn", max_lag=1, targets=["y"], controls=False)
        link = te.network_intervals(data, network, stability=False, workers=1).sel(XY)
        inside.append(link["high"] > te.transfer_entropy(data, **XY, estimator="linear"))
    assert sum(inside) >= 11


def test_the_pair_tests_interval_allows_for_it_too():
    inside = []
    for seed in range(8):
        data = slow_pair(0.8, 0.7, seed)
        test = te.transfer_entropy_test(data, **XY, target_lags=1, n_surrogates=20)
        inside.append(test["high"] > te.transfer_entropy(data, **XY, estimator="linear"))
    assert sum(inside) >= 7


def spectra(n_trials, gain, all_pairs=True):
    """Those of ten subjects, in whom channel 0 drives channel 1."""
    found = []
    for values in np.random.default_rng(n_trials).normal(size=(10, n_trials, 2, 100)):
        values[:, 1, 2:] += gain * values[:, 0, :-2]
        data = xr.DataArray(values, dims=("trial", "channel", "time"))
        network = linear(data, controls=False)
        options = {"all_pairs": all_pairs, "order": 5, "n_frequencies": 8}
        found.append(te.network_spectrum(data, network, **options))
    return found


def test_the_bias_of_spectra_makes_no_finding_in_a_group():
    few, many, linked = spectra(4, 0), spectra(40, 0), spectra(5, 0.5)
    strict = {"correction": "cluster", "alpha": 0.005}
    assert not te.compare_networks(few, many, **strict)["significant"].any()
    present = te.compare_networks(linked, **strict)["significant"].any("frequency")
    assert np.argwhere(present.values).tolist() == [[0, 1]]


def test_a_comparison_says_what_it_could_not_test():
    with pytest.warns(te.DataWarning, match="Not tested.*all_pairs=True"):
        te.compare_networks(spectra(4, 0, False), spectra(5, 0.5, False))


def test_the_default_windows_of_unequal_subjects_are_refused_with_a_remedy():
    short, long = (
        te.windowed_network(recording((n, 90)), estimator="linear", max_lag=2) for n in (10, 80)
    )
    with pytest.raises(te.InputError, match=f"window={short.attrs['window']}"):
        te.compare_networks([short, long] * 3)
    with pytest.raises(te.InputError, match=r"list of networks.*dict"):
        te.compare_networks({"anna": short, "ben": long})


def test_one_window_is_described_on_its_own_times(tmp_path):
    data = recording((900,))
    data[1, 300:] = data[2, :299:-1].values  # the link ends
    options = {"estimator": "linear", "max_lag": 2, "where": np.arange(900) % 100 < 70}
    windows = te.windowed_network(data, window=300, step=300, **options)
    first = te.load(te.save(windows, tmp_path / "windows.nc")).isel(time=0)
    found = te.network_intervals(data, first, workers=1).sel(XY)
    assert float(found["te"]) == pytest.approx(float(first["te"].sel(XY)))
    assert found["stability"] > 0.8


def test_an_outflow_below_zero_lies_in_its_interval():
    drivers = te.rank_drivers(np.random.default_rng(0).normal(size=(12, 200)))
    assert drivers["outflow"].min() < 0
    assert ((drivers["low"] < drivers["outflow"]) & (drivers["outflow"] < drivers["high"])).all()
