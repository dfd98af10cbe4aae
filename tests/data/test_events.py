import numpy as np
import pandas as pd
import pytest
import xarray as xr

import tetoolkit as te
from tetoolkit.data.events import bin_events


@pytest.mark.parametrize("kind", [np.float64, np.float32])
def test_counts_match_integer_arithmetic_even_on_the_edges(kind):
    ticks = np.random.default_rng(0).integers(-500, 60_000, size=(2, 20_000))  # milliseconds
    counts = bin_events(list((ticks / 1000).astype(kind)), width=0.005)
    first = ticks.min() // 5
    expected = [np.bincount(each // 5 - first, minlength=counts.shape[1]) for each in ticks]
    np.testing.assert_array_equal(counts, expected)
    assert counts["time"][0] == pytest.approx(first * 0.005) and counts.sampling_rate == 200


def test_every_form_of_the_same_events_gives_the_same_counts():
    times, units = np.array([0.31, 0.1, 0.25, 0.12]), ["b", "a", "b", "a"]
    expected = bin_events({"a": [0.1, 0.12], "b": [0.25, 0.31]}, width=0.1)
    assert expected.values.tolist() == [[2, 0, 0], [0, 1, 1]]
    table = pd.DataFrame({"unit": units, "time": times})
    for same in (
        bin_events(times[:, None], channels=units, width="100ms"),
        bin_events(pd.to_timedelta(times, "s"), channels=units, width=np.timedelta64(100, "ms")),
        bin_events(table, width=0.1),
        bin_events(table.assign(height=1), channels="unit", width=0.1),
    ):
        xr.testing.assert_identical(same, expected)


def test_dates_fall_on_calendar_days_and_a_silent_channel_stays():
    events = {"a": ["2020-01-02 23:00", "2020-01-04 01:00"], "b": []}
    counts = bin_events(events, width="1D", stop="2020-01-06")
    assert counts.values.tolist() == [[1, 0, 1, 0], [0, 0, 0, 0]]
    assert counts.indexes["time"][0] == pd.Timestamp("2020-01-02")


def test_onsets_cut_trials():
    counts = bin_events([0.95, 1.1, 5.0, 5.19, 9], width=0.1, onsets=[1, 5], start=-0.1, stop=0.2)
    assert counts.values.tolist() == [[[1, 0, 1], [0, 1, 1]]]
    np.testing.assert_allclose(counts["time"], [-0.1, 0, 0.1], atol=1e-12)


def test_a_crowded_bin_does_not_overflow():
    assert bin_events(np.zeros(40_000), width=1).item() == 40_000


def test_a_synapse_is_found_from_spike_times():
    rng = np.random.default_rng(1)
    before, other = rng.uniform(0, 20, size=(2, 400))
    spikes = bin_events({"pre": before, "post": [*other, *before[:150] + 0.01]}, width=0.005)
    links = te.link_table(te.infer_network(spikes, estimator="linear", max_lag=3, workers=1))
    assert links[["source", "target", "lags"]].values.tolist() == [["pre", "post", (2,)]]


@pytest.mark.parametrize(
    ("times", "options", "message"),
    [
        ([], {}, "no events"),
        ([1, np.nan], {}, "missing"),
        (["soon"], {}, "numbers or dates"),
        ([0, 1e12], {}, "in seconds"),
        ([0, 1], {"width": 0}, "positive"),
        ([0, 1], {"width": "short"}, "duration"),
        ([0, 1], {"channels": ["a"]}, "each of the 2"),
        ([0, 1], {"onsets": [0]}, "extent"),
        ([0, 1], {"start": 3, "stop": 2}, "0 bins"),
        ({"a": [1], "b": ["2020-01-01"]}, {}, "one form"),
        (pd.DataFrame({"a": [1], "b": [2]}), {}, "column 'time'"),
    ],
)
def test_bad_events_are_refused(times, options, message):
    with pytest.raises(te.InputError, match=message):
        bin_events(times, **{"width": 0.1} | options)


@pytest.mark.parametrize("zone", ["Asia/Tokyo", "America/New_York"])
def test_daily_bins_are_local_days(zone):
    clock = ["2024-03-09 08:00", "2024-03-09 10:00", "2024-03-10 23:30", "2024-03-11 00:30"]
    events = pd.DataFrame({"time": pd.DatetimeIndex(clock, tz=zone), "kind": "a"})
    counts = bin_events(events, width="1D", start="2024-03-08")
    assert counts.values.tolist() == [[0, 2, 1, 1]]
    assert counts.indexes["time"].equals(pd.date_range("2024-03-08", periods=4))
    hourly = te.select(bin_events(events, width="1h"), start="2024-03-11 00:00")
    assert hourly.values.tolist() == [[1]]


@pytest.mark.parametrize("scales", [(1000, 1), (1, 1000)])
def test_milliseconds_beside_seconds_are_refused(scales):
    times, onsets = np.arange(0.0001, 60, 0.01) * scales[0], np.arange(0, 60, 2) * scales[1]
    with pytest.raises(te.InputError, match="both in seconds"):
        bin_events(times, width=0.01, onsets=onsets, start=-0.2, stop=0.8)
