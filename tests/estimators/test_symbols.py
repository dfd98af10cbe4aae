from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tetoolkit._runtime.errors import InputError
from tetoolkit.estimators.symbols import Binning, Discrete

RNG = np.random.default_rng(0)


def surprise(*parts):
    rows = [tuple(row) for row in np.concatenate(parts).T]
    counts = Counter(rows)
    return -np.log([counts[row] / len(rows) for row in rows])


def naive_local(x, y, z):
    return surprise(x, z) + surprise(y, z) - surprise(x, y, z) - surprise(z)


@given(
    n_rows=st.sampled_from([30, 500, 5000]),
    alphabet=st.sampled_from([1, 2, 6, 37, 700]),
    sizes=st.tuples(st.integers(1, 3), st.integers(1, 2), st.integers(0, 8)),
    shared_y=st.booleans(),
)
def test_batches_and_local_values_match_counting_by_hand(n_rows, alphabet, sizes, shared_y):
    rng = np.random.default_rng(n_rows)
    series = rng.integers(alphabet, size=(2, sum(sizes), n_rows))
    series[:, :, ::2] = series[:, :1, ::2]  # so that states recur in any alphabet
    x, y, z = np.split(Discrete().prepare(series, rng), np.cumsum(sizes)[:2], axis=1)
    y = y[:1] if shared_y else y
    expected = [naive_local(x[m], y[m % len(y)], z[0]) for m in range(2)]
    assert Discrete().cmi(x, y, z[0]) == pytest.approx(np.mean(expected, axis=1), abs=1e-10)
    assert Discrete().local_cmi(x[0], y[0], z[0]) == pytest.approx(expected[0], abs=1e-10)


def test_a_full_table_over_several_blocks():
    x, y, z = RNG.integers(3, size=(3, 2, 10_000)).astype(np.uint8)
    assert Discrete().cmi(x[None], y[None], z)[0] == pytest.approx(naive_local(x, y, z).mean())


def test_entropy_uses_each_members_complete_rows():
    x = RNG.integers(4, size=(2, 2, 200)).astype(np.float32)
    x[1, 0, :50] = np.nan
    expected = [surprise(x[0]).mean(), surprise(x[1, :, 50:]).mean()]
    assert Discrete().entropy(x) == pytest.approx(expected)


@pytest.mark.parametrize("code", [lambda b: 2 * b - 1, lambda b: b * 1e-12, lambda b: b > 0])
def test_any_coding_gives_the_same_symbols(code):
    bits = RNG.integers(2, size=(2, 1, 50))
    assert np.array_equal(Discrete().prepare(code(bits), RNG), bits)


def test_bins_have_equal_widths_and_keep_gaps():
    series = np.array([[0, 0.9, 1, 2.9, 3, np.nan], [5, 5, 5, 5, 5, 5]])
    for scaled in (series, series * 1e-12, series * 0.1 - 100):
        np.testing.assert_array_equal(
            Binning(bins=3).prepare(scaled, RNG), [[0, 0, 1, 2, 2, np.nan], [0] * 6]
        )


def test_continuous_values_are_not_symbols():
    with pytest.raises(InputError, match="not made of symbols"):
        Discrete().prepare(RNG.normal(size=(1, 1, 100)), RNG)
