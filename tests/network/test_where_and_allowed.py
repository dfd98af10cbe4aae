import numpy as np
import pandas as pd
import pytest
import xarray as xr

import tetoolkit as te


def links(net):
    return {tuple(pair) for pair in np.argwhere(net["significant"].values).tolist()}


def on_every_third_point(n=1500):
    x, y = np.random.default_rng(0).normal(size=(2, n))
    is_on = np.arange(n) % 3 == 0
    return np.array([x, y + np.roll(x, 1) * is_on]), is_on


@pytest.mark.parametrize("selector", ["calibrated", "la1"])
def test_where_chooses_the_targets_and_keeps_their_past(selector):
    data, is_on = on_every_third_point()
    options = {"selector": selector, "estimator": "linear", "max_lag": 2, "alpha": 0.01}
    on = te.infer_network(data, where=is_on, **options)
    assert links(on) == {(0, 1)}
    assert on["te"][0, 1] == pytest.approx(np.log(2) / 2, abs=0.06)
    assert on.attrs["n_rows"] == 499
    assert not links(te.infer_network(data, where=~is_on, **options))
    assert te.infer_network(data, where=on["where"], **options).equals(on)


def test_where_is_matched_by_time_stamps_and_may_differ_between_trials():
    data, is_on = on_every_third_point()
    frame = pd.DataFrame(data.T, pd.date_range("2000-01-01", periods=1500), ["x", "y"])
    mask = pd.Series(is_on, frame.index).drop(frame.index[100:110])
    net = te.infer_network(frame.loc[mask.index], where=mask[::-1], estimator="linear")
    assert net["te"][0, 1] == pytest.approx(np.log(2) / 2, abs=0.06)
    trials = xr.DataArray(data.reshape(2, 15, 100), dims=("channel", "trial", "time"))
    net = te.infer_network(trials, where=is_on.reshape(15, 100), estimator="linear")
    assert net["te"][0, 1] == pytest.approx(np.log(2) / 2, abs=0.06)


def test_a_ruled_out_driver_is_still_conditioned_on():
    sim = te.simulate("common_driver", n_samples=1500)
    assert links(te.infer_network(sim, sources=["x2"], targets=["x3"])) == {(1, 2)}
    net = te.infer_network(sim, allowed=[("x2", "x3"), ("x1", "x2")])
    assert links(net) == {(0, 1)}
    assert net["p_value"].count() == 2
    assert te.infer_network(sim, allowed=net["allowed"]).equals(net)


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ({"where": np.ones(10, bool)}, "one value for each time point"),
        ({"where": np.arange(512)}, "True or False"),
        ({"where": np.arange(512) > 505}, "where="),
        ({"allowed": np.ones((2, 2))}, "5 x 5"),
        ({"allowed": [("x1", "x9")]}, "Unknown channel"),
    ],
)
def test_masks_that_do_not_fit_are_refused(option, message):
    with pytest.raises(te.InputError, match=message):
        te.infer_network(te.simulate("chain"), **option)
