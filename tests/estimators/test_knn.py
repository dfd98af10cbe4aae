import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tetoolkit as te
from tests.naive import knn_local_cmi
from tetoolkit._runtime import execution
from tetoolkit.estimators.knn import _boxes, long_series, shared_target
from tetoolkit.estimators.knn import estimator as knn

SHAPES = {
    "gaussian": lambda values: values,
    "heavy-tailed": lambda values: np.sinh(3 * values),
    "rounded": np.round,
    "drifting": lambda values: values.cumsum(axis=1),
    "mostly zeros": lambda values: values * (values > 1.3),
    "on a curve": lambda values: np.sin(values[0] * np.arange(1, len(values) + 1)[:, None]),
}


def on_grid(values):
    """Rounded so that the twin's differences are as exact as the kernels'."""
    return np.rint(values * 2.0**40) / 2.0**40


@pytest.fixture(autouse=True, scope="module")
def _bitsets_even_if_not_yet_compiled():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(knn, "is_compiled", lambda _: True)
        yield


@pytest.mark.parametrize("in_blocks", [False, True])
@pytest.mark.parametrize("shape", SHAPES)
@given(
    k=st.sampled_from([1, 4, 10, 25]),
    theiler=st.sampled_from([0, 0, 3, 40]),
    spare_rows=st.integers(0, 330),
    dims=st.tuples(st.integers(1, 3), st.integers(1, 2), st.sampled_from([0, 1, 2, 5])),
    n_targets=st.sampled_from([1, 2]),
)
def test_a_batch_matches_brute_force(shape, in_blocks, k, theiler, spare_rows, dims, n_targets):
    estimator, (n_x, n_y, n_given) = te.Knn(k, theiler, "raw"), dims
    n = estimator.min_rows(sum(dims)) + spare_rows
    rng = np.random.default_rng([n, k])
    values = SHAPES[shape](rng.normal(size=(2 * (n_x + n_y) + n_given, n)))
    x, y, z = np.split(on_grid(estimator.prepare(values, rng)), [2 * n_x, 2 * (n_x + n_y)])
    x, y = x.reshape(2, n_x, n), y.reshape(2, n_y, n)[:n_targets]
    with pytest.MonkeyPatch.context() as patch:
        if in_blocks:
            patch.setattr(knn, "_MOST_ROWS_IN_ONE_INDEX", 0)
            patch.setattr(long_series, "_BLOCK_SIZE", 70)
        batch, local = estimator.cmi(x, y, z), estimator.local_cmi(x[1], y[-1], z)
    expected = knn_local_cmi(x[1], y[-1], z, k, theiler)
    np.testing.assert_allclose(local, expected, atol=1e-10)
    assert batch[1] == pytest.approx(expected.mean(), abs=1e-10)


@pytest.mark.parametrize("shape", [*SHAPES, "tied", "ranks"])
@pytest.mark.parametrize(
    ("k", "n", "n_y", "n_given"), [(1, 70, 1, 5), (10, 12, 1, 1), (10, 300, 1, 1), (25, 600, 2, 2)]
)
def test_walks_and_direct_distances_match_the_bitsets_to_the_bit(
    shape, k, n, n_y, n_given, monkeypatch
):
    estimator, rng = te.Knn(k, margins="raw"), np.random.default_rng([n, k])
    values = rng.normal(size=(51 + n_y + n_given, n))
    exact_ties = {"tied": values.round(), "ranks": values.argsort(axis=1) / 256}
    values = (
        exact_ties[shape] if shape in exact_ties else estimator.prepare(SHAPES[shape](values), rng)
    )
    x, y, z = np.split(on_grid(values), [51, 51 + n_y])
    batch = x[:, None], y[None], z
    assert shared_target.may_pay(*batch)
    monkeypatch.setattr(shared_target, "_steps_of_bitsets", lambda *_: np.inf)
    walked = estimator.cmi(*batch)
    monkeypatch.setattr(shared_target, "_steps_of_bitsets", lambda *_: 0)
    np.testing.assert_array_equal(walked, estimator.cmi(*batch))
    if shape != "tied":  # where the k-th distance is 0, the estimate is a convention
        assert walked[-1] == pytest.approx(knn_local_cmi(x[-1:], y, z, k).mean(), abs=1e-10)
    by_bitsets = [estimator.local_cmi(x[:2], y, given) for given in (z, z[:0])]
    monkeypatch.setattr(knn, "is_compiled", lambda _: False)
    monkeypatch.setattr(knn, "_direct_pairs_left", 10**9)
    directly = [estimator.local_cmi(x[:2], y, given) for given in (z, z[:0])]
    np.testing.assert_array_equal(directly, by_bitsets)


@pytest.mark.parametrize("n_given", [0, 2])
@pytest.mark.parametrize("is_compiled", [False, True])
def test_subsets_in_a_batch_match_each_alone(n_given, is_compiled, monkeypatch):
    monkeypatch.setattr(knn, "is_compiled", lambda _: is_compiled)
    monkeypatch.setattr(knn, "_direct_pairs_left", 10**9)
    rng = np.random.default_rng(0)
    x, y, z = np.split(on_grid(rng.normal(size=(2 + n_given, 200))), [1, 2])
    rows = np.array([rng.permutation(200)[:90] for _ in range(3)])
    expected = [knn_local_cmi(x[:, each], y[:, each], z[:, each], 10).mean() for each in rows]
    found = te.Knn().estimate_subsets(x, y, z, np.arange(200), rows)
    np.testing.assert_allclose(found, expected, atol=1e-10)


def test_buckets_never_fall_as_values_rise():
    offsets = [-1e15, -1e9, -2, -1, 0, 1, 2, 1e9, 1e15]
    for half, scale in np.random.default_rng(6).integers(2, [12_000, 2**41], (500, 2)):
        buckets = [
            _boxes._bucket.py_func(at, 0, np.float32(scale), np.float32(half)) for at in offsets
        ]
        assert buckets == sorted(buckets) and buckets[-1] <= 2 * half


@pytest.mark.parametrize(
    ("n", "n_given", "theiler"), [(5000, 1, 0), (9000, 0, 5), (9000, 2, 5), (50_000, 1, 0)]
)
def test_blocks_agree_with_one_index_on_any_number_of_cores(n, n_given, theiler, monkeypatch):
    x, y, z = np.split(np.random.default_rng(1).standard_t(3, size=(2 + n_given, n)), [1, 2])
    estimator = te.Knn(theiler=theiler, margins="raw")
    monkeypatch.setattr(knn, "_MOST_ROWS_IN_ONE_INDEX", n)
    whole = estimator.local_cmi(x, y + x, z)
    monkeypatch.setattr(knn, "_MOST_ROWS_IN_ONE_INDEX", 0)
    with execution.all_cores(3):
        np.testing.assert_array_equal(estimator.local_cmi(x, y + x, z), whole)


def test_equal_distances_are_counted_strictly():
    x, y, z = np.random.default_rng(2).integers(0, 7, size=(3, 1, 300)).astype(float)
    x[0] = np.arange(300) // 2 % 7 + 7 * (np.arange(300) // 14)
    expected = knn_local_cmi(x, y, z, k=4)
    np.testing.assert_allclose(te.Knn(k=4, margins="raw").local_cmi(x, y, z), expected, atol=1e-10)


def test_identical_points_give_a_finite_value():
    flat = np.zeros((1, 200))
    assert np.isfinite(te.Knn().local_cmi(flat, flat, flat)).all()


@pytest.mark.parametrize("n_given", [0, 2])
def test_a_value_is_the_same_to_the_last_bit_when_x_and_y_swap(n_given):
    values = np.random.default_rng(3).normal(size=(4 + n_given, 400))
    batch = te.Knn().cmi(values[:3, None], values[None, 3:4], values[4:])
    assert te.Knn().cmi(values[None, 3:4], values[None, 2:3], values[4:])[0] == batch[2]


def test_the_theiler_window_follows_time_across_missing_rows():
    x, y, z = on_grid(np.random.default_rng(4).normal(size=(3, 1, 300)).cumsum(axis=2))
    x[0, ::3] = np.nan
    kept = np.flatnonzero(~np.isnan(x[0]))
    expected = knn_local_cmi(x[:, kept], y[:, kept], z[:, kept], 4, theiler=6, times=kept)
    np.testing.assert_allclose(te.Knn(4, 6, "raw").local_cmi(x, y, z)[kept], expected, atol=1e-10)


def test_breaking_ties_keeps_all_of_a_coin_flip():
    flips = np.random.default_rng(5).integers(0, 2, 2000)
    assert te.cmi(flips, flips) == pytest.approx(np.log(2), abs=0.01)
