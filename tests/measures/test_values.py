import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import tetoolkit as te

PAIR_TE = np.log(2) / 2
AB = {"source": "a", "target": "b"}
BITS = {**AB, "estimator": "discrete", "units": "bits"}


def recording(*channels, **attrs):
    names = list("abcd")[: len(channels)]
    dims = ("channel", "time") if channels[0].ndim == 1 else ("channel", "trial", "time")
    return xr.DataArray(np.array(channels), {"channel": names}, dims, attrs=attrs)


def pair(n=2000, delay=1, **attrs):
    x, noise = np.random.default_rng(0).normal(size=(2, n))
    return recording(x, np.roll(x, delay) + noise, **attrs)


def bits(*shape):
    x = np.random.default_rng(0).integers(2, size=(*shape[:-1], shape[-1] + 1))
    return recording(x[..., 1:], x[..., :-1])


def test_all_of_jidts_values(shared):
    table = pd.read_csv(shared / "reference/samples.csv")
    cases = json.loads((shared / "reference/jidt_values.json").read_text())
    assert len(cases) == 33
    for case in cases:
        measure, nats, last = (case.pop(k, None) for k in ("measure", "nats", "last_local_nats"))
        if case["estimator"] == "knn":
            case["estimator"] = te.Knn(
                k=case.pop("k"), theiler=case.pop("theiler", 0), margins="raw"
            )
        if measure == "cmi":
            x, y, given = (table[case.pop(k)].to_numpy().T for k in ("x", "y", "given"))
            assert te.cmi(x, y, given=given, **case) == pytest.approx(nats, abs=1e-6)
        else:
            assert float(getattr(te, measure)(table, **case)) == pytest.approx(nats, abs=1e-6)
        if last:
            local = te.transfer_entropy(table, **case, local=True)
            assert local.values[-5:] == pytest.approx(last, abs=1e-6)


@pytest.mark.parametrize("estimator", ["knn", "linear", "binning"])
def test_local_values_average_to_the_value_on_the_inputs_clock(estimator):
    data = pair().assign_coords(time=pd.date_range("2020", periods=2000, freq="h"))
    data = data.drop_isel(time=range(500, 510))
    options = {**AB, "estimator": estimator, "source_lags": 1, "target_lags": [2]}
    local = te.transfer_entropy(data, **options, local=True)
    assert local["time"].equals(data["time"])
    assert np.flatnonzero(local.isnull()).tolist() == [0, 1, 500, 501]
    assert local.attrs["n_rows"] == 1986
    assert float(local.mean()) == pytest.approx(float(te.transfer_entropy(data, **options)))


@pytest.mark.parametrize(
    "change",
    [
        lambda d: d.T,
        lambda d: d.to_pandas().T,
        lambda d: d.to_dataset("channel"),
        lambda d: d.astype("float32"),
        lambda d: d - 100,
        lambda d: d * 1e-12,
        lambda d: d.isel(channel=[1, 0]),
    ],
)
def test_the_form_of_the_input_does_not_matter(change):
    expected = float(te.transfer_entropy(pair(), **AB))
    assert expected == pytest.approx(PAIR_TE, abs=0.04)
    assert float(te.transfer_entropy(change(pair()), **AB)) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("change", [np.round, lambda d: d.where(d > 1, 0)])
def test_ties_keep_the_link_and_its_direction(change):
    data = change(pair(1000))
    forth = te.transfer_entropy_test(data, **AB, n_surrogates=19)
    back = te.transfer_entropy_test(data, source="b", target="a", n_surrogates=19)
    assert forth["significant"] and 0.03 < forth["value"] < 0.45
    assert abs(back["value"]) < 0.03


def test_flat_channels_are_named_and_carry_nothing():
    data = recording(*pair().values, np.ones(2000))
    with pytest.warns(te.DataWarning, match="'c' is flat"):
        assert te.transfer_entropy(data, **AB, given="c") == te.transfer_entropy(data, **AB)
        test = te.transfer_entropy_test(data, source="c", target="b", n_surrogates=19)
    assert (test["value"], test["p_value"]) == (0, 1)


@pytest.mark.parametrize("estimator", ["knn", "linear"])
def test_a_copy_explains_its_original_away(estimator):
    data = recording(*pair(500).values, pair(500).values[0])
    with pytest.warns(te.DataWarning, match="copy"):
        test = te.transfer_entropy_test(data, **AB, given="c", estimator=estimator)
    assert abs(test["value"]) < 1e-9 and not test["significant"]


def test_rows_never_span_a_gap_or_the_edge_of_a_trial():
    gappy = bits(3000).astype(float)
    gappy[:, ::3] = np.nan
    ragged = [bits(200, 9).values[:, i, : 3 + i % 6] for i in range(200)]
    for data, n_rows in ((gappy, 1000), (bits(200, 5), 800)):
        result = te.transfer_entropy(data, **BITS)
        assert (float(result), result.attrs["n_rows"]) == (pytest.approx(1, abs=0.01), n_rows)
    test = te.transfer_entropy_test(ragged, **BITS | {"source": 0, "target": 1})
    assert test["corrected"] == pytest.approx(1, abs=0.01) and test.attrs["reordering"] == "trials"


def test_an_unused_channel_costs_no_rows():
    data = recording(*pair().values, np.where(np.arange(2000) % 10, np.nan, 1))
    assert te.transfer_entropy(data, **AB).attrs["n_rows"] == 1999


def test_symbols_may_be_signs_or_text():
    expected = te.transfer_entropy(bits(500), **BITS)
    for data in (2 * bits(500) - 1, bits(500).astype(">i2"), xr.where(bits(500), "up", "down")):
        assert float(te.transfer_entropy(data, **BITS)) == pytest.approx(float(expected))


def test_conditioning_removes_an_indirect_link_and_same_time_mixing():
    a, e1, e2 = np.random.default_rng(1).normal(size=(3, 3000))
    middle = np.roll(a, 1) + e1
    options = {"source": "a", "target": "c", "estimator": "linear"}
    chain = recording(a, middle, np.roll(middle, 1) + e2)
    assert te.transfer_entropy(chain, **options, source_lags=2) > 0.15
    assert te.transfer_entropy(chain, **options, source_lags=2, given="b") < 0.002
    mixed = recording(a, middle, middle + e2)
    assert te.transfer_entropy(mixed, **options, given="b", given_lags=0) < 0.002


def test_mutual_information_and_storage_match_closed_forms():
    linear = {"estimator": "linear"}
    assert te.mutual_information(pair(), **AB, lag=1, **linear) == pytest.approx(PAIR_TE, abs=0.03)
    assert te.mutual_information(pair(), **AB, **linear) < 0.003
    slow = te.simulate("switching", n_samples=20_000)
    stored = te.active_information_storage(slow, channel="x1", **linear)
    assert stored == pytest.approx(-np.log(1 - 0.5**2) / 2, abs=0.01)
    assert stored == te.mutual_information(slow, source="x1", target="x1", lag=1, **linear)


def test_undersampling_warns_and_the_test_shows_no_effect():
    noise = recording(*np.random.default_rng(0).normal(size=(2, 500)))
    lags = {"source_lags": [1, 2, 3], "target_lags": [1, 2, 3]}
    with pytest.warns(te.DataWarning, match="Undersampling"):
        test = te.transfer_entropy_test(noise, **AB, **lags, estimator="binning")
    assert test["value"] > 0.5 and abs(test["corrected"]) < 0.06 and not test["significant"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"source_lags": [-1]}, "source_lags must be a whole number from 1"),
        ({"source_lags": 0}, "source_lags must be"),
        ({"source_lags": []}, "empty"),
        ({"target_lags": "best"}, "target_lags must be"),
        ({"source_lags": 25}, "at least 12 rows and has 5 usable"),
        ({"source_lags": 100}, "has 0 usable"),
        ({"source": "A"}, "Did you mean 'a'"),
        ({"source": "b"}, "named twice"),
        ({"source": np.ones(30)}, "a channel's name"),
        ({"n_surrogates": 20, "alpha": 0.01}, "n_surrogates=99"),
        ({"surrogates": "trials"}, "several trials"),
        ({"units": "bit"}, "Did you mean 'bits'"),
        ({"estimator": "discrete"}, "not made of symbols"),
    ],
)
def test_bad_requests_name_their_cause(options, message):
    with pytest.raises(te.InputError, match=message):
        te.transfer_entropy_test(pair(30), **AB | options)


def test_results_repeat_leave_the_input_alone_and_survive_netcdf(tmp_path):
    data = pair(300, sampling_rate=250.0).round()
    before = data.copy()
    for i, run in enumerate(
        [
            lambda: te.transfer_entropy(data, **AB, local=True).to_dataset(),
            lambda: te.transfer_entropy_test(data, **AB, n_surrogates=19, target_lags=[]),
            lambda: te.cmi_test(*data.values, n_surrogates=19),
            lambda: te.delay_scan(data, **AB, max_lag=3, n_surrogates=19),
            lambda: te.windowed_transfer_entropy(data, **AB, n_surrogates=19),
            lambda: te.entropy_terms(data, local=True, n_symbols=2, n_surrogates=2),
        ]
    ):
        run().to_netcdf(tmp_path / f"{i}.nc")
        xr.testing.assert_equal(xr.load_dataset(tmp_path / f"{i}.nc"), run())
    xr.testing.assert_identical(data, before)


def test_the_scan_finds_a_planted_delay_in_samples_and_seconds():
    data = pair(400, delay=3, sampling_rate=250)
    scan = te.delay_scan(data, **AB, max_lag=20, estimator="linear")
    assert (scan["delay"], scan["delay_seconds"]) == (3, 0.012)
    assert scan["lag"][scan["significant"]].values.tolist() == [3]
    assert scan["threshold"].max() < 0.03
    assert (scan["significant"] == (scan["value"] > scan["threshold"])).all()
    assert te.delay_scan(data, source="b", target="a", estimator="linear")["delay"].isnull()
    with pytest.warns(te.DataWarning, match="Raise max_lag"):
        assert te.delay_scan(pair(500, delay=7), **AB, max_lag=7, n_surrogates=19)["delay"] == 7


def test_a_scan_drops_rows_lag_by_lag():
    gappy = bits(3000).astype(float)
    gappy[:, ::3] = np.nan
    scan = te.delay_scan(gappy, **BITS)
    assert scan["delay"] == 1 and scan["value"].isnull().values.tolist()[:3] == [False, True, False]


@pytest.mark.parametrize("estimator", ["linear", "knn"])
def test_the_history_holds_the_lags_that_matter(estimator):
    noise = np.random.default_rng(0).normal(size=(2, 800))
    for t in range(4, 800):
        noise[1, t] += 0.3 * noise[1, t - 1] - 0.6 * noise[1, t - 4]
    data = recording(*noise)
    assert te.choose_history(data, channel="b", max_lag=5, estimator=estimator) == [1, 4]
    chosen = te.transfer_entropy(data, **AB, target_lags="auto", estimator="linear")
    assert chosen.attrs["target_lags"] == [1, 4]


def test_short_trials_shorten_the_history_and_short_series_refuse_a_scan():
    assert te.transfer_entropy(bits(200, 5), **BITS, target_lags="auto").attrs["target_lags"] == [1]
    with pytest.raises(te.InputError, match="at least 15 rows and has 9 usable"):
        te.delay_scan(pair(14), **AB, max_lag=5, estimator="linear")
