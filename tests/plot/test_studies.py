import holoviews as hv
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import tetoolkit as te
from tests.networks import network_of
from tetoolkit.measures.decomposition import decompose


def in_time(time, strength=(0, 0.2, 0.3, 0), names="abc"):
    networks = [network_of([[0, each, 0], [0, 0, 0], [0, 0, 0]], names) for each in strength]
    return xr.concat(networks, pd.Index(time, name="time"))


def test_courses_colour_the_links_and_mark_their_times():
    plot = te.plot.link_courses(in_time([0.0, 0.1, 0.2, 0.3]))
    assert [each.label for each in plot if each.label] == ["a → b"]
    assert plot.Points.I.array(["x", "y"]).tolist() == [[0.1, 0.2], [0.2, 0.3]]
    hv.render(te.plot.link_courses(in_time(range(4), [0] * 4)))


def test_the_bars_add_up_to_what_each_source_tells():
    a, b = np.random.default_rng(0).integers(2, size=(2, 1000))
    parts = decompose({"a": a, "b": b, "c": np.roll(a & b, 1)}, sources=["a", "b"], target="c")
    bars = te.plot.decomposition(parts).Rectangles.I.dframe()
    lengths = (bars["x1"] - bars["x0"]).groupby(bars["y0"]).sum()
    assert lengths.tolist() == pytest.approx([parts["total"].item(), *parts["alone"].values])


@pytest.mark.parametrize("name", ["link_courses", "network_in_time", "decomposition"])
def test_one_network_is_refused(name):
    with pytest.raises(te.InputError, match="This plot needs"):
        getattr(te.plot, name)(network_of(np.eye(2)))
