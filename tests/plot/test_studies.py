import holoviews as hv
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import tetoolkit as te
from tests import browser
from tests.networks import ODD_NAMES, network_of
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


def test_the_slider_changes_the_matrix_in_a_saved_page_and_dates_are_drawn():
    dated = in_time(pd.date_range("2020", periods=4), names=ODD_NAMES[2:])
    cells = "[...Bokeh.documents[0].all_models].find(m => m.data?.row).data"
    with browser.open_page() as page:
        browser.show(page, te.plot.link_courses(dated))
        browser.show(page, te.plot.network_in_time(dated))
        assert page.evaluate(f"{cells}.fill_color[1]") == 0.3
        page.locator(".noUi-handle").press("ArrowLeft")
        assert page.evaluate(f"{cells}.fill_color[1]") == 0.2
        assert "2020-01-02" in page.evaluate("Bokeh.documents[0].roots()[0].title.text")
        page.locator(".noUi-handle").press("ArrowLeft")
        assert page.evaluate(f"{cells}.fill_alpha[1]") == 0 and page.errors == []
