import holoviews as hv
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import tetoolkit as te
from tests.networks import chain, network_of
from tetoolkit import plot
from tetoolkit.data.messages import lag_text


def test_arrows_end_at_their_targets_and_carry_their_lags():
    places = {"a": (0, 0), "b": (1, 0), "c": (1, 1)}
    graph = plot.network_graph(chain(), positions=places)
    table = graph.Points.I.dframe().assign(at=lambda t: t["x"] + 1j * t["y"]).set_index("about")
    head = table.loc["b → c: link, 0.2 nats, lags 1, 3"]
    assert (table.loc[list(places), "at"] - head["at"]).abs().idxmin() == "c"
    assert abs(head["turn"]) < 30  # it points upwards
    assert [text.strip() for text in graph.Labels.I["text"]] == [*"abc", "1, 3", "1, 3"]
    with pytest.raises(te.InputError, match=r"\['c'\]"):
        plot.network_graph(chain(), positions={"a": (0, 0), "b": (1, 0)})


def test_the_graph_tells_false_from_missed_links():
    truth = network_of([[0, 1, 0], [0, 0, 0], [1, 0, 0]])["significant"]
    arrows = [text.split(",")[0] for text in plot.network_graph(chain(), truth).Points.I["about"]]
    assert arrows[:3] == ["c → a: missed link", "a → b: link", "b → c: false link"]
    assert plot.network_graph(truth).Points.I["about"][:2].tolist() == [
        "c → a: link",
        "a → b: link",
    ]


def test_runs_of_lags_are_shortened():
    assert [lag_text(lags) for lags in ([], [1, 2, 3, 5, 6])] == ["", "1–3, 5, 6"]


def test_a_long_signal_is_thinned_without_losing_a_spike():
    values = np.zeros((2, 200_001))
    values[1, 123_457] = 5
    curve = plot.signals(values).dframe()
    assert len(curve) < 10_000
    peak = curve[curve["level"].between(-0.56, -0.54)]
    assert peak["time"].item() == pytest.approx(123_457, abs=101)


def test_signals_take_dates_gaps_and_trials():
    days = pd.date_range("2020-01-01", periods=6)
    frame = pd.DataFrame({"a": [1, 2, np.nan, 4, 5, 3], "b": [2.0, 1, 2, 1, 3, 1]}, index=days)
    assert hv.render(plot.signals(frame)).yaxis.major_label_overrides == {0: "a", -1: "b"}
    assert plot.signals(frame)["time"][0] == days[0]
    trials = xr.DataArray(np.arange(24.0).reshape(2, 3, 4), dims=("channel", "trial", "time"))
    assert np.isnan(plot.signals(trials)["level"][[4, 9, 14]]).all()


def test_the_grid_places_channels_by_name():
    values = xr.DataArray([[0.1, 0.2, 0.3], [1, 2, 3]], {"phase": ["a", "b"], "channel": [1, 2, 3]})
    grids = plot.channel_grid(values, [[3, None, 4], [1, "2"]], highlight=[2])
    hv.render(grids)
    tiles, outlines, _ = grids[0, 1]
    np.testing.assert_array_equal(tiles["value"], [3, np.nan, 1, 2])
    assert (tiles["x0"] + 0.5).tolist() == [0, 2, 0, 1]
    assert outlines.array().tolist() == [pytest.approx([0.55, 0.55, 1.45, 1.45])]
    with pytest.raises(te.InputError, match="none of the channels"):
        plot.channel_grid(values, [["Fp1"]])
