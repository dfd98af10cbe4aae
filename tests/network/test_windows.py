import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.signal import lfilter

import tetoolkit as te

QUICK = {"max_lag": 2, "estimator": "linear", "workers": 1}


def trials(seed, coupling=0.4):
    """a drives b, and b drives c, from 0.4 to 0.6 s of each trial."""
    a, b, c = np.random.default_rng(seed).normal(size=(3, 50, 100))
    b[:, 40:60] += coupling * a[:, 39:59]
    c[:, 40:60] += 2 * coupling * b[:, 39:59]
    coords = {"channel": list("abc"), "time": ("time", np.arange(100) / 100, {"units": "s"})}
    return xr.DataArray([a, b, c], coords, ("channel", "trial", "time"))


def found(result):
    hits = result["significant"].to_series()
    return sorted((source + target, time) for source, target, time in hits[hits].index)


def test_direct_links_are_found_at_their_time_and_the_result_is_storable(tmp_path):
    result = te.windowed_network(trials(0), window=20, **QUICK)
    assert found(result) == [(link, time) for link in ("ab", "bc") for time in (0.4, 0.5, 0.6)]
    assert (result["significant"] == (result["p_value"] <= 0.05)).all()
    middle = result.sel(time=0.5)
    assert [middle["window_start"], middle["window_end"]] == [0.4, 0.59]
    assert middle["te"][0, 1] == pytest.approx(np.log(1.16) / 2, abs=0.03)
    assert len(te.link_table(middle)) == 2 and (middle["target_rows"] == 1000).all()
    result.to_netcdf(tmp_path / "windows.nc")
    assert found(xr.load_dataset(tmp_path / "windows.nc")) == found(result)
    xr.testing.assert_identical(
        te.windowed_network(trials(0), window=20, **QUICK | {"workers": 2}), result
    )


def test_the_level_holds_over_links_and_windows():
    noise = np.random.default_rng(1).normal(size=(20, 2, 600))
    results = [
        te.windowed_network(each, window=100, step=100, alpha=0.1, **QUICK) for each in noise
    ]
    assert sum(bool(each["significant"].any()) for each in results) <= 4


def test_a_window_in_a_gap_is_untested_and_the_last_ends_with_the_dates():
    x, y = np.random.default_rng(2).normal(size=(2, 650))
    table = pd.DataFrame({"x": x, "y": y + np.roll(x, 1)}, pd.date_range("2000", periods=650))
    table.iloc[200:400] = np.nan
    result = te.windowed_network(table, window=200, step=200, **QUICK).sel(source="x", target="y")
    assert result["significant"].values.tolist() == [True, False, True, True]
    assert result["p_value"].isnull().values.tolist() == [False, True, False, False]
    assert result["window_end"][-1] == table.index[-1]


def test_windows_take_regions_and_feed_the_group_test():
    options = {"window": 20, "step": 20, "groups": {"R": ["b", "c"]}}
    subjects = [te.windowed_network(trials(seed, 0.12), **options, **QUICK) for seed in range(7)]
    assert found(te.compare_networks(subjects)) == [("aR", 0.5)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"window": 0.2}, "in samples"),
        ({"window": 3, "step": 9}, "needs at least"),
        ({"window": 100, "step": 1}, "limit"),
    ],
)
def test_bad_windows_are_refused(options, message):
    with pytest.raises(te.InputError, match=message):
        te.windowed_network(np.random.default_rng(3).normal(size=(2, 12_000)), **options, **QUICK)


def test_a_link_that_reverses_is_not_taken_for_mixing_and_mixing_makes_no_link():
    options = {"window": 64, "step": 64, **QUICK, "max_lag": 1}
    result = te.windowed_network(te.simulate("reversing", coupling=1.5, n_samples=768), **options)
    counts = result["significant"].sum("time").values
    assert min(counts[0, 1], counts[1, 0]) >= 3 and (result["explained_by"] == "").all()
    slow, fast = np.random.default_rng(4).normal(size=(2, 2400))
    mixed = [[1, 0.4], [0.4, 1]] @ np.array([lfilter([1], [1, -1.4, 0.7], slow), fast])
    result = te.windowed_network(mixed, **options | {"window": 400, "step": 400})
    assert not (result["significant"] & (result["doubt"] == "")).any()
    assert (result["explained_by"] != "").sum() > 2 * result["significant"].sum()
