import gc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tetoolkit.regression.columns import Columns
from tetoolkit.regression.lags import by_lag

counts = st.integers(1, 9)


@given(counts, counts, st.sampled_from([1, 7, 1024, 2500]), st.integers(0, 99))
def test_sums_equal_numpys_in_double_precision(n_left, n_right, n_rows, seed):
    rng = np.random.default_rng(seed)
    left, right = (rng.normal(size=(n, n_rows)).astype(np.float32) for n in (n_left, n_right))
    mask, weights = rng.random(n_rows) < 0.8, rng.normal(size=(n_left, n_right))
    expected = left[:, mask].astype(float) @ right[:, mask].T
    assert Columns.of(left).products(Columns.of(right), mask) == pytest.approx(expected, abs=1e-11)
    assert Columns.of(right).combined(weights) == pytest.approx(weights @ right, abs=1e-12)


@pytest.mark.parametrize("view", [lambda v: by_lag(v, 3), lambda v: v[::-1, ::2], np.transpose])
def test_views_are_read_in_their_order_and_outlive_their_source(view):
    values = view(np.arange(60, dtype=np.float32).reshape(3, 20))
    expected = values.reshape(-1, values.shape[-1])[[2, 0, 1]].astype(float)
    columns = Columns.of(values).take([2, 0]).plus(Columns.of(expected[2:]))
    del values
    gc.collect()
    assert (columns.combined(np.eye(3)) == expected).all()


def test_features_of_another_length_are_refused():
    short, long = Columns.of(np.ones((1, 5))), Columns.of(np.ones((1, 6)))
    with pytest.raises(AssertionError):
        short.products(long, np.ones(6, bool))
    with pytest.raises(AssertionError):
        short.plus(long)
