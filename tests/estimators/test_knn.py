import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tetoolkit as te
from tests.naive import knn_local_cmi
from tetoolkit._runtime import execution
from tetoolkit.estimators.knn import _boxes, long_series, many_conditions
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
    estimator, (n_x, n_y, n_given) = te.Knn(k, theiler), dims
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


@pytest.mark.parametrize("shape", [*SHAPES, "tied"])
@pytest.mark.parametrize(("k", "n"), [(1, 70), (10, 12), (10, 200)])
def test_walks_match_brute_force_and_the_bitsets_to_the_bit(shape, k, n, monkeypatch):
    estimator, rng = te.Knn(k), np.random.default_rng([n, k])
    values = rng.normal(size=(137, n))
    values = values.round() if shape == "tied" else estimator.prepare(SHAPES[shape](values), rng)
    x, y, z = np.split(on_grid(values), [131, 132])
    assert many_conditions.may_pay(x[:, None], y[None], z)
    monkeypatch.setattr(many_conditions, "_STEPS_PER_VARIABLE", n)
    walked = estimator.cmi(x[:, None], y[None], z)
    monkeypatch.setattr(many_conditions, "_STEPS_PER_VARIABLE", 0)
    np.testing.assert_array_equal(walked, estimator.cmi(x[:, None], y[None], z))
    if shape != "tied":  # where the k-th distance is 0, the estimate is a convention
        assert walked[-1] == pytest.approx(knn_local_cmi(x[-1:], y, z, k).mean(), abs=1e-10)


def test_cells_never_fall_as_values_rise():
    offsets = [-1e15, -1e9, -2, -1, 0, 1, 2, 1e9, 1e15]
    for half, scale in np.random.default_rng(6).integers(2, [12_000, 2**41], (500, 2)):
        cells = [_boxes._cell.py_func(at, 0, np.float32(scale), np.float32(half)) for at in offsets]
        assert cells == sorted(cells) and cells[-1] <= 2 * half


def test_blocks_agree_with_one_index_on_any_number_of_cores(monkeypatch):
    x, y, z = np.random.default_rng(1).standard_t(3, size=(3, 1, 5000))
    whole = te.Knn().local_cmi(x, y + x, z)
    monkeypatch.setattr(knn, "_MOST_ROWS_IN_ONE_INDEX", 0)
    with execution.all_cores(3):
        np.testing.assert_array_equal(te.Knn().local_cmi(x, y + x, z), whole)


def test_equal_distances_are_counted_strictly():
    x, y, z = np.random.default_rng(2).integers(0, 7, size=(3, 1, 300)).astype(float)
    x[0] = np.arange(300) // 2 % 7 + 7 * (np.arange(300) // 14)
    expected = knn_local_cmi(x, y, z, k=4)
    np.testing.assert_allclose(te.Knn(k=4).local_cmi(x, y, z), expected, atol=1e-10)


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
    np.testing.assert_allclose(te.Knn(4, 6).local_cmi(x, y, z)[kept], expected, atol=1e-10)


def test_breaking_ties_keeps_all_of_a_coin_flip():
    flips = np.random.default_rng(5).integers(0, 2, 2000)
    assert te.cmi(flips, flips) == pytest.approx(np.log(2), abs=0.01)
