import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tetoolkit as te
from tetoolkit.data import as_recording

pytestmark = pytest.mark.filterwarnings("error")

N = 300
RNG = np.random.default_rng(0)
REGULAR = {
    "sample numbers": pd.RangeIndex(N),
    "seconds": pd.Index(np.arange(N) / 250),
    "single precision": pd.Index((100 + np.arange(N) / 250).astype(np.float32)),
    "rounded to ms": pd.Index((np.arange(N) / 256).round(3)),
    "400 Hz rounded to ms": pd.Index((np.arange(N) / 400).round(3)),
    "jittered": pd.Index(np.arange(N) / 100 + RNG.uniform(-0.001, 0.001, N)),
    "days": pd.date_range("2020", periods=N),
    "local days": pd.date_range("2020", periods=N, tz="Asia/Tokyo"),
    "months": pd.date_range("1990", periods=N, freq="MS"),
    "quarters": pd.period_range("1940", periods=N, freq="Q"),
    "durations": pd.timedelta_range(0, periods=N, freq="4ms"),
}
CONSECUTIVE = {
    "business days": pd.bdate_range("2020", periods=N),
    "business days with holidays": pd.bdate_range("2020", periods=N + 3).delete([40, 41, 200]),
    "640 Hz rounded to ms": pd.Index((np.arange(N) / 640).round(3)),
    "beat times": pd.Index(RNG.uniform(0.7, 1.1, N).cumsum()),
}


def recorded(index):
    name = "seconds" if index.dtype.kind == "f" else None
    return as_recording(pd.DataFrame({"x": RNG.normal(size=len(index))}, index=index.rename(name)))


@pytest.mark.parametrize("name", REGULAR | CONSECUTIVE)
def test_an_unbroken_clock_has_no_gaps(name):
    assert recorded((REGULAR | CONSECUTIVE)[name]).values.shape[-1] == N


@pytest.mark.parametrize("name", REGULAR)
def test_skipped_stamps_are_gaps(name):
    skipped = [10, 50, 51, 52, 200, 231, 270]
    values = recorded(REGULAR[name].delete(skipped)).values
    assert np.flatnonzero(np.isnan(values)).tolist() == skipped


@given(st.sets(st.integers(1, N - 2), max_size=N // 2))
def test_any_stamps_may_be_skipped(skipped):
    recording = recorded(REGULAR["seconds"].delete(list(skipped)))
    assert set(np.flatnonzero(np.isnan(recording.values))) == skipped
    assert recording.sampling_rate == 250
    again = as_recording(recording.to_xarray(skipped=False))
    np.testing.assert_array_equal(again.values, recording.values)


def test_a_lost_week_of_business_days_is_a_gap():
    index = CONSECUTIVE["business days"].delete(range(50, 55))
    assert np.isnan(recorded(index).values).sum() == 5


def test_a_long_pause_costs_little_memory():
    recording = recorded(pd.Index(np.r_[0:N, 10**12 : 10**12 + N]))
    restart = recording.clock.places[N]
    assert restart < 10_000 and (10**12 - restart) % (7 * 24) == 0


def test_events_without_a_clock_are_pointed_out():
    with pytest.warns(te.DataWarning, match="no regular clock"):
        assert recorded(pd.Index(RNG.exponential(size=N).cumsum())).values.shape[-1] == N


def test_disorder_is_refused():
    with pytest.raises(te.InputError, match=r"out of order: sample 4 at 2 follows 3"):
        recorded(pd.Index([0, 1, 3, 2, 4]))


@pytest.mark.parametrize("rate", [2, 250])
def test_slicing_changes_the_rate(rate, tmp_path):
    np.save(tmp_path / "a.npy", RNG.normal(size=(2, N)))
    data = te.load(tmp_path / "a.npy", sampling_rate=rate)
    assert as_recording(data[:, ::2]).sampling_rate == rate / 2
    assert as_recording(data.drop_vars("time")).sampling_rate == rate


def in_milliseconds(rate, n=2000):
    return pd.Index((np.arange(n) / rate).round(3))


@pytest.mark.parametrize("rate", [256, 512, 600, 660, 700, 800, 833, 960, 1024, 1200, 2048])
@pytest.mark.parametrize("spelled", ["seconds", "dates", "Unix time"])
def test_stamps_rounded_to_milliseconds_give_their_rate(rate, spelled):
    whole = (in_milliseconds(rate) * 1000).to_numpy().round().astype(int)
    index = {
        "seconds": whole / 1000,
        "dates": pd.to_datetime(whole, unit="ms"),
        "Unix time": whole + 1_700_000_000_000,
    }[spelled]
    recording = recorded(pd.Index(index))
    assert (recording.values.shape[-1], recording.sampling_rate) == (2000, rate)


@pytest.mark.parametrize("rate", [750, 875, 900])
def test_rounding_that_looks_like_regular_losses_keeps_only_the_real_gaps(rate):
    with pytest.warns(te.DataWarning, match=f"read as {rate} Hz"):
        recording = recorded(in_milliseconds(rate).delete(range(500, 520)))
    gap = np.flatnonzero(np.isnan(recording.values)).tolist()
    assert gap in [list(range(500, end)) for end in (519, 520, 521)]  # its ends are rounded too
    assert as_recording(recording.to_xarray(skipped=False)).sampling_rate == rate


def test_hundredths_of_a_second_at_60_hz():
    recording = recorded(pd.Index((np.arange(N) / 60).round(2)))
    assert (recording.values.shape[-1], recording.sampling_rate) == (N, 60)


def test_trials_may_be_rounded_differently():
    starts = (0, 0.0004, 0.0007)
    stamps = [(start + np.arange(N) / 600).round(3) for start in starts]
    recording = as_recording([pd.DataFrame({"x": RNG.normal(size=N)}, each) for each in stamps])
    assert np.isnan(recording.values).sum(axis=-1).max() <= 1


@pytest.mark.parametrize("share", [0.02, 0.1, 0.25, 0.4])
def test_random_losses_of_a_millisecond_clock_stay_gaps(share):
    kept = np.flatnonzero(np.random.default_rng(1).random(1000) > share)
    assert recorded(pd.Index(kept / 1e3)).values.shape[-1] == np.ptp(kept) + 1


def test_every_third_millisecond_lost_stays_gaps():
    stamps = pd.Index(np.arange(N)[np.arange(N) % 3 != 1] / 1e3)
    with pytest.warns(te.DataWarning, match="read as 1000 Hz"):
        assert np.isnan(recorded(stamps).values).sum() == N // 3


@pytest.mark.parametrize("share", [0.15, 0.5, 0.85])
def test_dates_in_steps_of_3_or_7_days_are_gaps_or_pointed_out(share):
    steps = np.where(np.random.default_rng(0).random(N) < share, 7, 3)
    dates = pd.Timestamp("2020") + pd.to_timedelta(steps.cumsum(), "D")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        recording = recorded(dates)
    has_gaps = ((np.diff(recording.clock.places) > 1) == (steps[1:] == 7)).all()
    assert has_gaps or "te.resample" in str(caught[0].message)


def test_a_very_long_pause_keeps_the_time_of_day():
    minutes = np.r_[0:N, 10**7 + 17 : 10**7 + 17 + N]
    clock = recorded(pd.Timestamp("2000") + pd.to_timedelta(minutes, "min")).clock
    assert clock.places[-1] < 20_000
    np.testing.assert_array_equal(clock.places % 1440, minutes % 1440)


def test_swapped_days_and_months_are_not_to_be_sorted():
    days = [f"{d:%Y-%d-%m}" if d.day <= 12 else f"{d:%F}" for d in REGULAR["days"]]
    with pytest.raises(te.InputError, match="Day and month look swapped") as error:
        recorded(pd.DatetimeIndex(days))
    assert "Sort" not in str(error.value)
