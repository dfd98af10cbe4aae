from xml.etree import ElementTree

import holoviews as hv
import matplotlib
import numpy as np
import pandas as pd
import pytest
from PIL import Image

import tetoolkit as te
from tests.networks import ODD_NAMES, chain
from tetoolkit import plot
from tetoolkit.plot import static, style


def texts(drawn, folder):
    svg = ElementTree.parse(plot.save(drawn, folder / "plot.svg", overwrite=True))
    return [each.text for each in svg.iter("{http://www.w3.org/2000/svg}text")]


def test_names_stay_text_and_the_users_settings_stay_out(tmp_path):
    network = chain(ODD_NAMES)
    with matplotlib.rc_context({"text.usetex": True}):
        shown = texts(plot.causal_matrix(network) + plot.network_graph(network), tmp_path)
        assert matplotlib.rcParams["text.usetex"]
    assert [shown.count(name) for name in ODD_NAMES] == [3] * 5
    assert {"source", "target", "TE (nats)"} <= set(shown)


def test_a_link_is_painted_in_its_row_and_column_at_the_plots_size(tmp_path):
    matrix = plot.causal_matrix(chain("ab"), color="#ff0000", size=200)
    with Image.open(plot.save(matrix, tmp_path / "plot.png", dpi=192)) as image:
        pixels = np.array(image.convert("RGB"))
    link = np.argwhere((pixels == [255, 0, 0]).all(axis=2))
    diagonal = np.argwhere((pixels == int(style.FAINT[1:3], 16)).all(axis=2))
    assert np.ptp(link, axis=0) == pytest.approx([200, 200], abs=5)
    assert link.mean(axis=0) - np.median(diagonal, axis=0) == pytest.approx([-100, 100], abs=15)


def test_a_pdf_embeds_outline_fonts_and_is_the_same_each_time(tmp_path):
    first, second = (
        plot.save(plot.network_graph(chain()), tmp_path / name).read_bytes()
        for name in ("a.pdf", "b.pdf")
    )
    assert first == second
    assert b"/FontFile2" in first
    assert b"/Type3" not in first


def test_legends_dates_and_images_are_drawn(tmp_path, grid):
    assert {"cmi", "la1", "data length = 64"} <= set(texts(plot.score_curves(grid), tmp_path))
    days = pd.date_range("2020-01-01", periods=300)
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 2)), days, ["x", "y"])
    flow = te.transfer_entropy(data, source="x", target="y", local=True, estimator="linear")
    assert "Jul" in texts(plot.local_flow(flow, data), tmp_path)
    assert "x → y" in texts(plot.flow_map(flow), tmp_path)


def test_what_needs_a_browser_is_refused_and_leaves_no_file(tmp_path):
    with pytest.raises(te.InputError, match=r"\.html"):
        plot.save(hv.Bars([("a", 1)]), tmp_path / "bars.pdf")
    assert not list(tmp_path.iterdir())


def test_volts_and_days_are_shown_in_readable_units(tmp_path):
    x, noise = 1e-6 * np.random.default_rng(0).normal(size=(2, 400))
    days = pd.date_range("2020", periods=400)
    data = pd.DataFrame({"x": x, "y": np.roll(x, 1) + noise}, days)
    network = te.infer_network(data, estimator="linear", targets=["y"])
    response, spectrum = te.network_response(data, network), te.network_spectrum(data, network)
    shown = texts(plot.network_response(response) + plot.network_spectrum(spectrum), tmp_path)
    assert {"change in y (× 1e−6)", "frequency (cycles per day)", "0.4"} <= set(shown)
    assert "1e−6" not in shown


@pytest.mark.filterwarnings("error")
def test_an_svg_needs_no_font_for_its_names(tmp_path):
    assert "流量" in texts(plot.causal_matrix(chain(["流量", "α"])), tmp_path)


def test_plots_that_share_a_figure_are_drawn_as_they_are_alone():
    sim = te.simulate("B")
    network = te.infer_network(sim, estimator="linear", targets=["x2"])
    plots = (
        plot.network_response(te.network_response(sim, network), source="x1"),
        plot.network_spectrum(te.network_spectrum(sim, network), source="x1"),
    )
    assert static.pictures([[each] for each in plots]) == [static.picture(each) for each in plots]


def test_a_box_that_a_user_draws_over_a_plot_is_saved(tmp_path):
    box = hv.Bounds((-0.5, -0.5, 1.5, 1.5)).opts(color="#123456", backend="bokeh")
    network = te.infer_network(te.simulate("B", n_samples=300), estimator="linear")
    plot.save(plot.causal_matrix(network) * box, tmp_path / "boxed.svg")
    assert "#123456" in (tmp_path / "boxed.svg").read_text()
