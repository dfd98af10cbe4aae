"""The same samples, held in another way, give the same links."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tetoolkit as te
from tests.data.inputs import links

SEEDS = st.integers(0, 1000)
FEW = settings(max_examples=4)


def chain(seed, n=400):
    """x drives y, which drives z."""
    x, y, z = np.random.default_rng(seed).normal(size=(3, n))
    y[1:] += x[:-1]
    z[2:] += y[:-2]
    return pd.DataFrame({"x": x, "y": y, "z": z})


def switching(seed, n=400):
    """x drives y in the first half of the days, and z drives it in the second."""
    x, y, z = np.random.default_rng(seed).normal(size=(3, n))
    y[1:] += np.where(np.arange(1, n) < n // 2, x[:-1], z[:-1])
    return pd.DataFrame({"date": pd.date_range("2020", periods=n), "x": x, "y": y, "z": z})


def network(data, **options):
    return te.infer_network(data, max_lag=3, workers=1, **options)


def assert_same(first, second):
    assert links(first) == links(second)
    np.testing.assert_allclose(first["te"], second["te"], atol=1e-9)


@FEW
@given(SEEDS, st.integers(1, 5000))
def test_a_pause_is_rows_of_nan(seed, pause):
    hours = np.r_[0:200, pause + 200 : pause + 400]
    stamps = pd.Timestamp("2020") + pd.to_timedelta(hours, "h")
    frame = chain(seed).add(3 * np.sin(2 * np.pi * hours / 24), axis=0).set_axis(stamps)
    assert_same(network(frame), network(frame.asfreq("h")))


@FEW
@given(SEEDS, st.booleans(), st.sampled_from([pd.Series, np.array, pd.Series.sort_values]))
def test_newest_row_first(seed, is_renumbered, form):
    frame = switching(seed)
    turned = frame[::-1].reset_index(drop=True) if is_renumbered else frame[::-1]
    early, same = (table["date"] < frame["date"][200] for table in (frame, turned))
    found = network(turned, where=form(same))
    assert ("x", "y") in links(found)
    assert_same(found, network(frame, where=early))
    assert_same(network(te.select(turned, mask=form(same))), network(te.select(frame, mask=early)))


def test_a_mask_for_a_table_that_was_loaded_and_turned_round_needs_stamps():
    frame = switching(0)[::-1].reset_index(drop=True)
    data, early = te.load(frame), frame["date"] < "2020-07"
    with pytest.raises(te.InputError, match=r"turned round.*data\['time'\]"):
        network(data, where=early)
    assert_same(network(data, where=early.set_axis(frame["date"])), network(frame, where=early))


@FEW
@given(SEEDS, st.booleans())
def test_where_on_a_column_of_a_table_of_trials(seed, is_interleaved):
    frame = chain(seed).assign(trial=np.arange(400) // 40, time=np.arange(400) % 40).drop(399)
    frame = frame.sort_values("time", kind="stable") if is_interleaved else frame
    chosen = (frame["time"] > 9) & (frame["trial"] != 3)
    by_trial = np.outer(np.arange(10) != 3, np.arange(40) > 9)
    by_trial[-1, -1] = False
    assert_same(network(frame, where=chosen), network(frame, where=by_trial))


@FEW
@given(SEEDS, st.integers(0, 200))
def test_where_on_a_stretch_is_that_stretch(seed, start):
    frame = switching(seed, 1000)
    found = network(frame, where=frame.index.isin(range(start + 3, 500)))
    assert links(found) == links(network(frame[start:500]))


@FEW
@given(SEEDS, st.sampled_from("xyz"))
def test_one_target_is_its_column(seed, target):
    whole = {link for link in links(network(chain(seed))) if link[1] == target}
    assert links(network(chain(seed), targets=[target])) == whole


@FEW
@given(SEEDS)
def test_a_channel_that_is_neither_source_nor_target(seed):
    frame, rng = chain(seed), np.random.default_rng(seed + 1)
    unused = np.where(rng.random(400) < 0.3, np.nan, frame["y"].shift(-1) + np.arange(400) / 50)
    found = network(frame.assign(w=unused), sources=list(frame), targets=list(frame))
    assert links(found) == links(network(frame))


@FEW
@given(SEEDS, st.permutations("xyz"), st.tuples(*[st.sampled_from([1, -1])] * 3))
def test_channels_in_another_order_or_negated(seed, order, signs):
    assert links(network(chain(seed)[order] * list(signs))) == links(network(chain(seed)))


@pytest.mark.parametrize("years", [[2003, 2004, 2005, 2007], [2003, 2004, 2005, 2006, 2007]])
def test_people_with_their_own_levels_seen_in_a_few_years(years):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(2, 2900, 6)) + 2 * rng.normal(size=(2, 2900, 1))
    y[:, 1:] += 0.5 * x[:, :-1]
    person, year = np.divmod(np.arange(x.size), 6)
    frame = pd.DataFrame({"id": person, "year": 2002 + year, "x": x.ravel(), "y": y.ravel()})
    assert links(te.infer_network(frame[frame["year"].isin(years)])) == {("x", "y")}
