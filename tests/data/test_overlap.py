"""Overlapping epochs and windows give what the recording gives: each sample is a target once."""

import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

import tetoolkit as te
from tests.data.inputs import XY, bits, links, pair
from tetoolkit.data import as_recording

LINEAR = XY | {"estimator": "linear", "source_lags": 1, "target_lags": 1}


def cut(frame, starts, length):
    values = np.array([frame.to_numpy()[start : start + length].T for start in starts])
    return xr.DataArray(values, {"channel": list(frame)}, ("trial", "channel", "time"))


@settings(max_examples=25)
@given(st.integers(0, 1000), st.integers(20, 200), st.booleans(), st.booleans())
def test_windows_in_any_order_give_the_value_of_the_recording(seed, length, regular, shuffled):
    rng = np.random.default_rng(seed)
    starts = np.append(0, np.resize(rng.integers(1, length - 9, 1 if regular else 30), 30).cumsum())
    frame = pair(starts[-1] + length, seed=seed)
    windows = cut(frame, rng.permutation(starts) if shuffled else starts, length)
    value, expected = (te.transfer_entropy(data, **LINEAR) for data in (windows, frame))
    assert value.attrs["n_rows"] == expected.attrs["n_rows"]
    assert value == pytest.approx(float(expected))
    assert "overlap" in value.attrs["reading"]


@pytest.mark.parametrize(
    "prepare",
    [
        lambda windows: windows - windows.mean("time"),
        lambda windows: windows.astype(np.float32),
        lambda windows: te.detrend(windows),
        lambda windows: te.detrend(windows).sel(trial=slice(None, None, -1)),
    ],
)
def test_prepared_windows_still_count_once(prepare):
    windows = prepare(cut(pair(), range(0, 1901, 50), 100))
    assert te.transfer_entropy(windows, **LINEAR).attrs["n_rows"] == 1999


def test_every_kind_of_function_counts_a_sample_once():
    frame = pair(1000)
    windows = cut(frame, range(0, 901, 25), 100)
    network = te.infer_network(windows, max_lag=2)
    assert links(network) == {("x", "y")}
    assert network.attrs["n_rows"] == te.rank_drivers(windows, max_lag=2).attrs["n_rows"] == 998
    assert te.network_flow(windows, network).count() == 998
    symbols = bits(1000)
    value = te.normalized_transfer_entropy(
        cut(symbols, range(0, 901, 25), 100), **XY, n_surrogates=0
    )
    assert value == pytest.approx(
        float(te.normalized_transfer_entropy(symbols, **XY, n_surrogates=0))
    )


def test_chosen_times_and_time_windows_lose_only_their_own_repeats():
    epochs = cut(pair(), range(0, 1901, 50), 100)
    early = te.transfer_entropy(epochs, **LINEAR, where=np.arange(100) < 21)
    assert early.attrs["n_rows"] == 39 * 20
    flow = te.windowed_transfer_entropy(epochs, **LINEAR, window=20)
    networks = te.windowed_network(epochs, window=25, step=25, max_lag=1, estimator="linear")
    assert flow["significant"].all()
    assert (networks["target_rows"].sel(target="y") >= 39 * 24).all()
    wide = te.windowed_transfer_entropy(epochs, **LINEAR, window=99)
    assert wide.attrs["n_rows"] == 1999


def test_events_binned_around_close_onsets_count_once():
    rng = np.random.default_rng(0)
    trains, onsets = rng.uniform(0, 60, (2, 600)), rng.uniform(0.4, 0.7, 100).cumsum()
    counts = te.bin_events(trains, width=0.01, onsets=rng.permutation(onsets), start=-0.2, stop=0.8)
    value = te.transfer_entropy(counts, **LINEAR | {"source": 0, "target": 1})
    assert value.attrs["n_rows"] == pytest.approx(100 * (np.ptp(onsets) + 1), abs=10)


@settings(max_examples=40)
@given(st.integers(0, 1000), st.integers(2, 200), st.integers(3, 120), st.sampled_from(range(5)))
def test_separate_trials_are_never_taken_to_overlap(seed, n_trials, length, kind):
    rng = np.random.default_rng(seed)
    noise = rng.normal(size=(n_trials, length + 1))
    wave = np.broadcast_to(np.sin(np.arange(length + 1) * np.pi / 4), noise.shape)
    x = [noise, noise > 0, noise > 2.3, noise.cumsum(axis=1).round(), wave + 0.1 * noise][kind]
    trials = xr.DataArray([x[:, 1:], x[:, :-1]], dims=("channel", "trial", "time"))
    numbered = trials.assign_coords(trial_start=("trial", range(n_trials)))
    assert as_recording(trials).starts is as_recording(numbered).starts is None


def test_a_cross_map_does_not_take_a_repeat_for_a_neighbour():
    windows = cut(pair(600, delay=100), range(0, 501, 50), 100)
    assert te.cross_map(windows)["skill"].max() < 0.3
