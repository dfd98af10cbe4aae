"""The same data in another container, order, unit or coding gives the same result."""

from functools import cache
from itertools import permutations

import numpy as np
import pytest
import xarray as xr
from hypothesis import example, given
from hypothesis import strategies as st

import tetoolkit as te
from tests.data.inputs import XY, bits, links, pair

pytestmark = pytest.mark.filterwarnings("ignore:Undersampling")

ESTIMATORS = st.sampled_from(["knn", "linear", "binning"])
SEEDS = st.integers(0, 1000)


def as_array(frame):
    return xr.DataArray(frame.to_numpy(), {"channel": list(frame)}, ("time", "channel"))


CONTAINERS = {
    "(time, channel)": as_array,
    "(channel, time)": lambda frame: as_array(frame).T,
    "one trial": lambda frame: as_array(frame).expand_dims("trial", 1),
    "Dataset": lambda frame: frame.rename_axis("time").to_xarray(),
    "dict": lambda frame: frame.to_dict("list"),
    "time column": lambda frame: frame.assign(time=frame.index / 100),
    "float32": lambda frame: frame.astype(np.float32),
    "int16": lambda frame: frame.astype(np.int16),
    "nullable": lambda frame: frame.convert_dtypes(),
    "objects": lambda frame: frame.astype(object),
    "text": lambda frame: frame.astype(str),
}


def results(data, estimator):
    network = te.infer_network(data, estimator=estimator, max_lag=2, workers=1)
    assert network["source"].values.tolist() == ["x", "y"]
    value = te.transfer_entropy(data, **XY, estimator=estimator)
    return [*network["te"].values.ravel(), float(value)]


@cache
def plain_results(make, estimator):
    return results(make(), estimator)


def whole_numbers():
    return (pair(300) * 1000).round()


def few_bits():
    return bits(500)


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("estimator", ["knn", "linear", "binning"])
def test_containers(container, estimator):
    found = results(CONTAINERS[container](whole_numbers()), estimator)
    assert found == pytest.approx(plain_results(whole_numbers, estimator))


@example(312, "knn", 131.0, 0, 1)  # its model has nearly dependent features
@given(SEEDS, ESTIMATORS, st.floats(-1000, 1000), st.integers(-100, 100), st.integers(-12, 12))
def test_shift_and_scale(seed, estimator, shift, power_x, power_y):
    frame = pair(300, seed=seed)
    moved = (frame + shift) * [10.0**power_x, 10.0**power_y]
    assert results(moved, estimator) == pytest.approx(results(frame, estimator), abs=1e-4)


@pytest.mark.parametrize(("seed", "dims"), [*enumerate(permutations(["channel", "trial", "time"]))])
def test_dimension_order(seed, dims):
    values = pair(400, seed=seed).to_numpy().T.reshape(2, 4, 100)
    data = xr.DataArray(values, {"channel": ["x", "y"]}, ("channel", "trial", "time"))
    assert results(data.transpose(*dims).copy(), "linear") == results(data, "linear")


@pytest.mark.parametrize("order", [*map(list, permutations("xyz"))])
def test_channel_order(order):
    frame = pair(400).assign(z=np.roll(pair(400)["y"], 2) + pair(400, seed=3)["x"])
    assert links(te.infer_network(frame[order], workers=1)) == {("x", "y"), ("y", "z")}


@pytest.mark.parametrize("symbols", [(-1, 1), (False, True), (0.5, 1e6), ("heads", "tails")])
@pytest.mark.parametrize("estimator", ["discrete", "binning", "knn"])
def test_coding_of_bits(symbols, estimator):
    coded = few_bits().map(symbols.__getitem__)
    assert results(coded, estimator) == pytest.approx(plain_results(few_bits, estimator), abs=1e-6)
    assert te.normalized_transfer_entropy(coded, **XY) == pytest.approx(1, abs=0.03)


def test_input_and_global_random_state_are_untouched():
    values = pair(600).to_numpy().T.reshape(2, 3, 200).round(1) + np.arange(3)[:, None]
    values.flags.writeable = False
    data = xr.DataArray(values, {"channel": ["x", "y"]}, ("channel", "trial", "time"))
    before = np.random.get_state()[1].copy()  # noqa: NPY002
    results(data, "knn")
    np.testing.assert_array_equal(np.random.get_state()[1], before)  # noqa: NPY002
