import numpy as np
import pandas as pd
import pytest

import tetoolkit as te

RNG = np.random.default_rng(0)


def test_bins_are_equally_filled_whatever_the_tails():
    symbols = te.symbolize(RNG.standard_cauchy(1000), n_symbols=5)
    assert np.bincount(symbols[0]).tolist() == [200] * 5


def test_equal_values_share_a_bin_and_rare_ones_keep_another():
    values = np.append(np.zeros(900), RNG.random(100))
    assert te.symbolize(values)[0].values.tolist() == [0] * 900 + [1] * 100


def test_symbols_pass_through_unless_fewer_are_asked_for():
    symbols = RNG.integers(37, size=(1, 1000))
    assert (te.symbolize(symbols) == symbols).all()
    assert te.symbolize(symbols, n_symbols=3).max() == 2
    assert te.symbolize(pd.DataFrame({"a": list("xzyx")})).values.tolist() == [[0, 2, 1, 0]]


def test_segments_keep_their_time_and_their_gaps():
    data = pd.DataFrame(
        {"a": [1, 2, np.nan, 4, 5, 6, 7]}, pd.date_range("2020", periods=7, freq="s")
    )
    symbols = te.symbolize(data, segment=2, n_symbols=2)
    np.testing.assert_array_equal(symbols, [[0, np.nan, 1]])
    assert symbols.indexes["time"].equals(data.index[:6:2]) and symbols.sampling_rate == 0.5


@pytest.mark.parametrize("length", [2, 3, 4])
def test_ordinal_patterns_name_each_order_once(length):
    values = RNG.normal(size=600).round(1)
    symbols = te.symbolize(values, ordinal=length).values[0]
    windows = np.lib.stride_tricks.sliding_window_view(values, length)
    orders = list(map(tuple, np.argsort(windows, kind="stable")))
    assert np.isnan(symbols[: length - 1]).all()
    pairs = set(zip(orders, symbols[length - 1 :], strict=True))
    assert len(pairs) == len(set(orders)) == np.nanmax(symbols) + 1


def test_quantiles_cut_the_tails_of_each_channel():
    returns = RNG.standard_t(3, size=(2, 1000)) * [[1], [50]]
    symbols = te.symbolize(returns, quantiles=[0.05, 0.95])
    for values, coded in zip(returns, symbols.values, strict=True):
        assert (coded == np.digitize(values, np.quantile(values, [0.05, 0.95]))).all()


def test_edges_keep_their_numbers_and_gaps_and_cut_counts_too():
    np.testing.assert_array_equal(
        te.symbolize([0.5, np.nan, 7, 1], edges=[-1, 0, 1]), [[2, np.nan, 3, 2]]
    )
    assert te.symbolize([0, 1, 2, 0, 1, 0], edges=0).values.tolist() == [[0, 1, 1, 0, 1, 0]]


@pytest.mark.parametrize(
    "options",
    [{"quantiles": [5, 95]}, {"edges": [1, 0]}, {"edges": []}, {"edges": ["a"]}, {"edges": np.nan}],
)
def test_bad_cuts_are_refused(options):
    with pytest.raises(te.InputError, match="rising numbers"):
        te.symbolize(RNG.normal(size=50), **options)
    with pytest.raises(te.InputError, match="not both"):
        te.symbolize(RNG.normal(size=50), n_symbols=3, **options)
