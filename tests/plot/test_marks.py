"""What plots show of flaws, gaps, long names and large networks."""

import numpy as np
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import tetoolkit as te
from tests.networks import chain, network_of
from tetoolkit import plot
from tetoolkit.plot.captions import shortened
from tetoolkit.plot.flow import reduced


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


def doubted():
    doubt = np.full((3, 3), "", dtype=object)
    doubt[0, 1], doubt[2, 1] = "could be mixing", "passes only without correction"
    dims, sign = ("source", "target"), np.array([[0, 1, 0], [0, 0, -1], [0, 0, 0]])
    return chain().assign(doubt=(dims, doubt), sign=(dims, sign), contested=(dims, np.eye(3, k=-2)))


def test_doubts_are_marked_on_links_and_on_other_pairs():
    matrix = plot.causal_matrix(doubted())
    assert matrix.Labels.I.array(["y", "x"]).tolist() == [[0, 1], [2, 1]]
    assert matrix.Rectangles.I["opacity"][[1, 7]].tolist() == [1, 0]
    graph = plot.network_graph(doubted())
    notes = {text.strip() for text in graph.Labels.I["text"][3:]}
    assert notes == {"1, 3 (+) ?", "1, 3 (−)", "?", "◇"}
    assert "c → b: no link, passes only without correction" in graph.Points.I["about"]


def test_the_table_shows_doubts_and_its_rows_stay_links():
    table = te.link_table(doubted())
    assert table["doubt"].tolist() == ["", "could be mixing"]
    assert all("passes only" in shown for shown in (repr(table), table._repr_html_()))
    kinds = te.link_table(doubted(), kind="all")["kind"].tolist()
    assert kinds == ["lagged", "lagged", "contested", "doubted"]


def test_a_true_link_that_a_flaw_explains_is_marked_as_missed():
    truth = chain()["significant"] | (flawed()["explained_by"] != "")
    marks = plot.causal_matrix(flawed(), truth).Points.I
    assert (marks["x"][0], marks["y"][0], marks["mark"][0]) == (0, 2, "circle")


def test_a_lagged_arrow_does_not_hide_a_dependence_within_one_sample():
    network = chain("ab").assign(simultaneous=(("source", "target"), np.eye(2, k=1)))
    pieces = plot.network_graph(network).Segments.I
    first, second = (np.abs(pieces["x1"][pieces["line"] == line]).max() for line in (0, 1))
    assert abs(first - second) > 10


def test_names_that_would_overlap_go_to_a_key():
    names = [f"Air temperature at station {i}" for i in range(40)]
    texts = plot.network_graph(chain(names)).Labels.I["text"]
    assert texts[0] == "1" and texts[40] == f"1\u2002{names[0]}"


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


def test_there_is_no_f1_without_a_true_link():
    grid = te.sweep("A", coupling=[0, 1], alpha=1e-6, estimator="linear", n_realizations=2)
    assert np.isnan(plot.score_curves(grid).Points.I["y"]).tolist() == [True, False]
    assert plot.score_curves(grid, "fwer").Points.I["y"].tolist() == [0, 0]
