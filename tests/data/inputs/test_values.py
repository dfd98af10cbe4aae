"""Ties, flat channels, copies, gaps and faulty cells."""

import numpy as np
import pandas as pd
import pytest

import tetoolkit as te
from tests.data.inputs import PAIR_TE, XY, bits, links, pair

METHODS = [
    {},
    {"estimator": "linear"},
    {"selector": "la1", "estimator": "binning", "alpha": 0.01, "max_lag": 2},
    {"selector": "cmi", "estimator": "linear", "alpha": 0.002, "n_surrogates": 500},
    {"selector": "uniform", "estimator": "linear", "alpha": 0.002, "n_surrogates": 500},
]
ENTRIES = {
    "infer_network": te.infer_network,
    "transfer_entropy": lambda data: te.transfer_entropy(data, **XY),
    "transfer_entropy_test": lambda data: te.transfer_entropy_test(data, **XY),
    "mutual_information": lambda data: te.mutual_information(data, **XY, lag=1),
    "active_information_storage": lambda data: te.active_information_storage(data, channel="y"),
    "normalized_transfer_entropy": lambda data: te.normalized_transfer_entropy(data, **XY),
    "delay_scan": lambda data: te.delay_scan(data, **XY),
    "windowed_transfer_entropy": lambda data: te.windowed_transfer_entropy(data, **XY),
    "symbolize": te.symbolize,
    "check": te.check,
    "detrend": te.detrend,
    "signals": lambda data: te.plot.signals(data),
}

pytestmark = pytest.mark.filterwarnings("ignore:Undersampling")


def with_gaps(frame, share, seed=0):
    return frame.mask(np.random.default_rng(seed).random(frame.shape) < share)


@pytest.mark.parametrize(
    "data", [pair().round(), pair().where(pair() > 1, 0)], ids=["rounded", "mostly zeros"]
)
def test_ties(data):
    value = te.transfer_entropy(data, **XY)
    assert 0.03 < value < PAIR_TE + 0.05
    assert value == te.transfer_entropy(data, **XY)
    assert abs(te.transfer_entropy(data, source="y", target="x")) < 0.03
    network = te.infer_network(data)
    assert links(network) == {("x", "y")}
    assert 0.03 < network["te"].max() < PAIR_TE + 0.05


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("level", [7.0, np.nan])
def test_a_flat_channel_is_named_and_changes_nothing(method, level):
    with pytest.warns(te.DataWarning, match="'still'"):
        network = te.infer_network(pair().assign(still=level), **method)
    assert links(network) == {("x", "y")}
    alone = te.infer_network(pair(), **method)
    np.testing.assert_allclose(network["te"][:2, :2], alone["te"])


def test_a_flat_source_transfers_nothing():
    with pytest.warns(te.DataWarning, match="'x' is flat"):
        assert te.transfer_entropy(pair().assign(x=1.0), **XY) == 0


@pytest.mark.parametrize("method", METHODS)
def test_copies_are_named(method):
    data = pair().assign(x2=pair()["x"], y2=3 - 2 * pair()["y"])
    with pytest.warns(te.DataWarning, match="'x2', 'y2' is a copy of 'x', 'y'"):
        network = te.infer_network(data, **method)
    assert links(network) == {("x", "y"), ("x", "y2")}


def test_a_shared_artefact_makes_no_copies():
    data = pair()
    data.loc[500:510] += 1e9
    assert "copies" not in [finding.kind for finding in te.check(data).findings]


@pytest.mark.parametrize("estimator", ["knn", "linear", "binning"])
def test_a_copy_among_the_conditions_leaves_nothing(estimator):
    data = pair().assign(x2=pair()["x"])
    with pytest.warns(te.DataWarning, match="copy"):
        assert abs(te.transfer_entropy(data, **XY, given="x2", estimator=estimator)) < 0.02


@pytest.mark.parametrize("method", METHODS)
def test_channels_that_sum_to_zero(method):
    data = pair(600).assign(z=np.random.default_rng(5).normal(size=600))
    network = te.infer_network(data.sub(data.mean(axis=1), axis=0), **method)
    assert np.isfinite(network["te"]).all()
    assert network["te"].max() < 1


def test_rows_are_lagged_before_gaps_are_dropped():
    data = with_gaps(pair(), 0.05)
    complete = pd.concat([data["y"], data.shift()], axis=1).dropna()
    value = te.transfer_entropy(data, **XY)
    assert value == pytest.approx(PAIR_TE, abs=0.05)
    assert value.attrs["n_rows"] == len(complete)
    network = te.infer_network(data)
    assert links(network) == {("x", "y")}
    assert 1400 < network.attrs["n_rows"] < 1900
    assert network["te"].max() == pytest.approx(PAIR_TE, abs=0.05)


@pytest.mark.parametrize("spelled", ["as NaN", "as skipped stamps", "as a mask"])
def test_bits_with_every_third_sample_missing(spelled):
    lost = np.arange(3000) % 3 == 2
    data = {
        "as NaN": bits(3000).mask(np.c_[lost, lost]),
        "as skipped stamps": bits(3000)[~lost],
        "as a mask": np.ma.array(bits(3000).T, mask=[lost, lost]),
    }[spelled]
    x, y = (0, 1) if spelled == "as a mask" else "xy"
    value = te.transfer_entropy(data, source=x, target=y, estimator="discrete", units="bits")
    assert value == pytest.approx(1, abs=0.01)
    assert value.attrs["n_rows"] == 1000
    assert te.normalized_transfer_entropy(data, source=x, target=y) == pytest.approx(1, abs=0.02)
    for max_lag in (1, 5):
        network = te.infer_network(data, estimator="discrete", max_lag=max_lag)
        assert links(network) == {(x, y)}
        assert network["te"].max() == pytest.approx(np.log(2), abs=0.01)


def test_twenty_channels_with_gaps_keep_their_rows():
    others = pd.DataFrame(np.random.default_rng(2).normal(size=(2000, 18))).add_prefix("z")
    network = te.infer_network(with_gaps(pair().join(others), 0.05))
    assert links(network) == {("x", "y")}
    assert network["target_rows"].min() > 1400


@pytest.mark.parametrize("method", METHODS[:4])
def test_an_unused_sparse_channel_costs_no_rows(method):
    data = pair().assign(sparse=with_gaps(pair(seed=9), 0.9)["x"])
    assert te.transfer_entropy(data, **XY).attrs["n_rows"] == 1999
    network = te.infer_network(data, **method)
    assert links(network) == {("x", "y")}
    assert network["target_rows"].sel(target="y") >= 1995


def test_a_baseline_that_gaps_starve_says_so():
    data = pair().assign(sparse=with_gaps(pair(seed=9), 0.9)["x"])
    with pytest.warns(te.DataWarning, match="Gaps leave fewer"):
        te.infer_network(data, selector="uniform", estimator="linear")


@pytest.mark.parametrize("entry", ENTRIES)
@pytest.mark.parametrize("cell", [np.inf, "n.d."])
def test_a_faulty_cell_is_named_with_its_place(entry, cell):
    data = pair().astype(object)
    data.loc[41, "y"] = cell
    with pytest.raises(te.InputError, match=r"'y'.*sample 42"):
        ENTRIES[entry](data)


def test_bare_arrays_are_checked_too():
    x, y = pair().to_numpy().T.copy()
    y[41] = -np.inf
    for function in (te.cmi, te.cmi_test):
        with pytest.raises(te.InputError, match=r"'y'.*sample 42"):
            function(x, y)
        with pytest.raises(te.InputError, match="x has 2,000, y has 5"):
            function(x, y[:5])


@pytest.mark.parametrize("entry", ENTRIES)
def test_faulty_shapes_and_labels(entry):
    with pytest.raises(te.InputError, match=r"looks transposed.*\.T"):
        ENTRIES[entry](pair().to_numpy())
    with pytest.raises(te.InputError, match=r"'[xy]' is repeated"):
        ENTRIES[entry](pair()[["x", "y", "x", "y"]])
    with pytest.raises(te.InputError, match="out of order"):
        ENTRIES[entry](pair().sample(frac=1, random_state=0))


def test_text_is_symbols_which_have_no_order():
    words = (bits() + bits(seed=1)).map(["low", "middle", "high"].__getitem__)
    with pytest.raises(te.InputError, match="estimator='discrete'"):
        te.infer_network(words, estimator="linear")
    assert links(te.infer_network(words)) == {("x", "y")}
    assert links(te.infer_network(words, estimator="discrete")) == {("x", "y")}
