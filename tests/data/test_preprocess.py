import numpy as np
import pandas as pd
import pytest
import xarray as xr

import tetoolkit as te

TIME = np.arange(2000) / 400


def recording(**channels):
    return pd.DataFrame(channels, index=pd.Index(TIME, name="seconds"))


def wave(hertz, time=TIME):
    return np.sin(2 * np.pi * hertz * time)


@pytest.mark.parametrize("rate", [100, 128, 62.5])
def test_resampling_keeps_slow_waves_and_does_not_alias(rate):
    slow = te.resample(recording(x=1e4 + wave(5) + wave(90)), rate)
    time = slow["time"].values
    assert slow.attrs["sampling_rate"] == rate
    np.testing.assert_allclose(np.diff(time), 1 / rate)
    np.testing.assert_allclose(slow[0, 15:-15], 1e4 + wave(5, time)[15:-15], atol=0.01)


def test_resampling_keeps_gaps_in_place():
    data = recording(x=wave(2), y=wave(3))
    data.iloc[400:440, 0] = np.nan
    slow = te.resample(data.drop(index=TIME[1200:1240]), 100).reindex(
        time=TIME[::4], method="nearest", tolerance=1e-6
    )
    assert set(range(100, 110)) <= set(np.flatnonzero(slow[0].isnull()))
    assert np.flatnonzero(slow[1].isnull()).tolist() == list(range(300, 311))
    np.testing.assert_allclose(slow[1, 330:480], wave(3)[::4][330:480], atol=0.01)


def test_resampling_keeps_dates():
    data = pd.DataFrame({"x": wave(1)}, index=pd.date_range("2024", periods=2000, freq="100ms"))
    np.testing.assert_array_equal(te.resample(data, 1)["time"], data.index[::10])


@pytest.mark.parametrize(
    ("options", "cause"),
    [({}, "present rate"), ({"sampling_rate": 50}, "lower rate"), ({"sampling_rate": -1}, "posit")],
)
def test_resampling_refuses(options, cause):
    with pytest.raises(te.InputError, match=cause):
        te.resample(wave(5), 100, **options)


def test_detrending_is_per_trial_and_keeps_gaps():
    noise = np.random.default_rng(0).normal(size=(1, 2, 2000))
    noise[0, 0, 7] = np.nan
    data = xr.DataArray(noise + [[30], [-50]] * TIME, dims=("channel", "trial", "time"))
    np.testing.assert_allclose(te.detrend(data), noise, atol=0.15)


def test_no_difference_is_taken_across_a_skipped_stamp():
    data = pd.DataFrame({"x": [1.0, 2, 7, 9, 12]}, index=[0, 1, 3, 4, 5])
    np.testing.assert_array_equal(te.difference(data), [[1, np.nan, 2, 3]])


def test_select():
    data = recording(x=wave(1), y=wave(2), z=wave(3))
    part = te.select(data, channels=["z", "x", "y"], drop="y", start=1, stop=2, mask=TIME < 1.5)
    assert part["channel"].values.tolist() == ["z", "x"]
    assert part.sizes["time"] == 401
    assert part.notnull().sum() == 2 * 201
    whole = te.select(data)
    assert te.select(data, mask=whole > 0.5).max() <= 0.5
    assert te.select(data, mask=whole.sel(channel="x", drop=True) > 0).isnull().mean() > 0.49


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"channels": ["X"]}, "Did you mean 'x'"),
        ({"start": 9}, "Time runs from"),
        ({"mask": [True] * 3}, "mask must"),
        ({"trials": [1]}, "Unknown trial"),
        ({"drop": "x"}, "no channel"),
    ],
)
def test_select_refuses(options, cause):
    with pytest.raises(te.InputError, match=cause):
        te.select(recording(x=wave(1)), **options)


def test_steps_are_recorded_in_the_result_and_leave_the_input_alone():
    noise = np.random.default_rng(0).normal(size=(2, 2000))
    before = noise.copy()
    data = te.difference(
        te.resample(te.detrend(te.select(noise, stop=1500)), 200, sampling_rate=400)
    )
    steps = "select(stop=1500); detrend(order=1); resample(400 Hz to 200 Hz); difference()"
    assert te.infer_network(data, estimator="linear").attrs["preprocessing"] == steps
    np.testing.assert_array_equal(noise, before)


@pytest.mark.parametrize(("period", "step"), [("1D", "h"), ("1D", "D"), ("MS", "D"), ("MS", "MS")])
def test_resampling_to_periods_takes_their_means(period, step):
    dates = pd.date_range("2024-01-01 07:00", periods=200, freq=step)
    frame = pd.DataFrame({"x": wave(3)[:200], "y": wave(7)[:200]}, dates).drop(dates[50:90])
    slow, expected = te.resample(frame, period), frame.resample(period).mean()
    np.testing.assert_allclose(slow, expected.T)
    np.testing.assert_array_equal(slow["time"], expected.index)


def test_a_period_beside_seconds():
    slow = te.resample(recording(x=wave(1)), "10ms")
    np.testing.assert_allclose(slow[0], wave(1).reshape(-1, 4).mean(axis=1))
    assert slow.attrs["sampling_rate"] == 100
    for period, cause in (("1ms", "longer period"), ("daily", "such as '1D'")):
        with pytest.raises(te.InputError, match=cause):
            te.resample(recording(x=wave(1)), period)
