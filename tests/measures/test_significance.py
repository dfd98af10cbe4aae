import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tetoolkit as te
from benchmarks.nulls import CASES, false_positive_rate
from tetoolkit.significance import bridged_shift, surrogates

pytestmark = pytest.mark.filterwarnings("ignore::tetoolkit.DataWarning")


@pytest.mark.parametrize("estimator", ["linear", "binning", "discrete"])
def test_default_surrogates_hold_false_positives(estimator):
    rates = [false_positive_rate(case, estimator, 16) for case in CASES]
    assert np.mean(rates) < 0.09 and max(rates) <= 0.25


def test_a_shifted_random_walk_has_no_jump():
    rng = np.random.default_rng(0)
    walk = np.cumsum(0.3 + rng.normal(size=(1, 400)), axis=1)
    orders = surrogates.far_shift(20, 400, 10, rng)  # in both directions
    assert np.abs(np.diff(surrogates.in_orders(walk, orders))).max() > 50
    assert np.abs(np.diff(bridged_shift.bridged(walk)(orders))).max() < 5
    noise = np.diff(walk, prepend=0)
    assert bridged_shift.bridged(noise) is None


def test_plain_surrogates_do_not():
    assert false_positive_rate("MI, independent", "linear", 30, surrogates="permutation") > 0.4
    case = "CMI, given a rectified common driver"
    assert false_positive_rate(case, "linear", 10, surrogates="shift") > 0.7


@pytest.mark.parametrize("estimator", ["knn", "linear", "binning"])
def test_a_link_beside_a_common_driver_is_found(estimator):
    z, e1, e2 = np.random.default_rng(0).normal(size=(3, 1000))
    x, y = z + e1, z + 0.5 * e1 + e2
    test = te.cmi_test(x, y, given=z, estimator=estimator, n_surrogates=39)
    assert test["value"] == pytest.approx(te.cmi(x, y, given=z, estimator=estimator))
    assert test["corrected"] == pytest.approx(float(test["value"] - test["null"].mean()))
    assert test["p_value"] == 1 / 40 and test["value"] > test["threshold"]


def test_two_results_share_nothing():
    x, y = np.random.default_rng(0).normal(size=(2, 100))
    first, expected = te.cmi_test(x, y), te.cmi_test(x, y).copy(deep=True)
    first["null"][:], first["value"].attrs["units"], first["other"] = 9, "changed", 1
    assert te.cmi_test(x, y).identical(expected)


def test_storage_is_tested_against_no_memory():
    noise = np.random.default_rng(0).normal(size=(100, 200))
    options = {"channel": 0, "estimator": "linear", "n_surrogates": 39}
    tests = [te.active_information_storage_test(x, **options) for x in noise]
    assert sum(bool(test["significant"]) for test in tests) <= 10
    assert te.active_information_storage_test([0, 1] * 50, channel=0, estimator="discrete")[
        "significant"
    ]


@given(kind=st.sampled_from(list(surrogates.SURROGATES)), seed=st.integers(0, 100))
def test_reorderings_permute_the_complete_rows(kind, seed):
    rng = np.random.default_rng(seed)
    complete = rng.random((7, 9)) < 0.6
    orders = surrogates.reorder(kind, 5, complete, rng)
    assert (np.sort(orders) == np.arange(complete.sum())).all()
    if kind == "trials":
        time = np.nonzero(complete)[1]
        assert (time[orders] == time).all()


def test_the_surrogates_of_a_long_series_are_never_all_in_memory():
    x, y = np.random.default_rng(0).integers(2, size=(2, 200_000))
    tracemalloc.start()
    te.cmi_test(x, y, estimator="discrete", n_surrogates=150)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 150 * x.nbytes / 3
