"""What plots show of flaws, gaps, long names and large networks."""

import numpy as np
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import tetoolkit as te
from tests.networks import chain, network_of
from tetoolkit import plot
from tetoolkit.plot.captions import shortened
from tetoolkit.plot.traces import reduced


def flawed():
    network = chain()
    why, same = np.full((3, 3), "", dtype=object), np.zeros((3, 3), bool)
    why[2, 0], same[0, 2], same[2, 0], same[1, 0] = "mixing", True, True, True
    return network.assign(
        explained_by=(network["te"].dims, why), simultaneous=(network["te"].dims, same)
    )


def test_the_matrix_marks_explained_and_simultaneous_pairs():
    drawn = plot.causal_matrix(flawed())
    marks = zip(*(drawn.Points.I[key].tolist() for key in ("y", "x", "mark")), strict=True)
    assert {(round(y), round(x), mark) for y, x, mark in marks} == {
        (2, 0, "triangle"),
        *((*pair, "square") for pair in [(0, 2), (2, 0), (1, 0)]),
    }
    assert drawn.Rectangles.I["explained_by"][6] == "mixing"


def test_the_graph_gives_a_simultaneous_link_a_head_only_if_it_is_oriented():
    points = plot.network_graph(flawed()).Points.I
    heads = dict(zip(points["about"], points["pixels"], strict=True))
    a, b, c = chain()["source"].values
    assert heads[f"{a} – {c}: same sample"] == 0 < heads[f"{b} → {a}: same sample"]
    assert f"{c} → {a}: explained by mixing" in heads


def test_linked_channels_of_a_large_graph_are_close():
    order, te_values = np.random.default_rng(0).permutation(30), np.zeros((30, 30))
    te_values[order[:-1], order[1:]] = 0.1
    points = plot.network_graph(network_of(te_values, [f"c{i}" for i in range(30)])).Points.I
    place = (points["x"] + 1j * points["y"])[-30:]
    assert np.abs(np.diff(place[order])).max() < 0.2 * np.abs(place - place[:, None]).max()


@given(st.lists(st.text("ab", max_size=30).map("Temperature sensor ".__add__), unique=True))
def test_shortened_names_stay_apart(names):
    short = shortened(names, 18)
    assert len(set(short)) == len(names) and all(len(each) <= 23 for each in short)


def test_a_shared_ending_goes_before_what_tells_names_apart():
    names = [f"Laboratory amplifier channel {i} (uV)" for i in (7, 12)]
    assert shortened(names, 11) == ["Lab…annel 7", "Lab…nnel 12"]
    assert shortened(["left hand (uV)", "right hand (uV)"], 11) == ["left…", "right…"]


def test_a_small_graph_is_wide_enough_for_its_names():
    graph = plot.network_graph(chain([f"electrode {i}" for i in range(4)]), size=180)
    assert graph.opts.get().kwargs["xlim"][1] > graph.Labels.I["x"].max() + 30


def test_smoothing_leaves_a_gap_as_a_gap():
    values = np.random.default_rng(0).normal(size=600)
    values[200:300] = np.nan
    _, (means,) = reduced(xr.DataArray(values[None], dims=("pair", "time")), 80, 1400)
    np.testing.assert_array_equal(np.isnan(means), np.isnan(values))
    assert np.nanmax(np.abs(means)) < 0.5


def test_no_false_link_among_no_links_is_drawn_as_success():
    grid = te.sweep("A", coupling=[0, 1], alpha=1e-6, estimator="linear", n_realizations=2)
    assert grid["fp"][0] == 0 and plot.score_curves(grid).Points.I["y"][0] == 1
