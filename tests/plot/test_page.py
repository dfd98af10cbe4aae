import json
import re

import holoviews as hv
import pandas as pd
import pytest
import xarray as xr
from bokeh.embed import json_item

import tetoolkit as te
from tests.browser import SPY, open_page, show
from tests.networks import ODD_NAMES, chain
from tests.plot.test_flow import PAIR, SIM
from tests.plot.test_studies import in_time
from tetoolkit import plot

CELL_ON_SCREEN = """([row, column]) => {
    const view = Bokeh.index.roots[0], box = view.el.getBoundingClientRect();
    return [box.x + view.frame.x_scale.compute(column), box.y + view.frame.y_scale.compute(row)];
}"""


@pytest.fixture(scope="module")
def page():
    with open_page() as page:
        page.add_init_script(SPY)
        page.requested = []
        page.on("request", lambda request: page.requested.append(request.url))
        yield page


def test_names_stay_text_on_the_axes_and_in_the_tooltips(page):
    title = r"{label} \(a\) <i>"
    show(page, plot.causal_matrix(chain(ODD_NAMES), title=title))
    assert {*ODD_NAMES, title} <= set(page.evaluate("painted"))
    for row, value in ((0, "0.1"), (3, "0.4")):
        page.mouse.move(*page.evaluate(CELL_ON_SCREEN, [row, row + 1]))
        tooltip = page.locator(".bk-tooltip-content", has_text=value).inner_text()
        tooltip = tooltip.replace("\u2060", "")
        assert {*ODD_NAMES[row : row + 2], "1, 3"} <= set(
            map(str.strip, re.split("[\n\t]", tooltip))
        )
    assert page.errors == []


def test_names_stay_text_in_the_graph_and_the_page_needs_no_network(page):
    show(page, plot.network_graph(chain(ODD_NAMES)))
    assert set(ODD_NAMES) <= set(page.evaluate("painted"))
    assert all(url.startswith(("file:", "data:")) for url in page.requested)
    assert page.errors == []


def test_larger_fonts_reach_the_names_of_the_channels():
    def pixels(**options):
        figure = hv.render(plot.causal_matrix(chain(), size=400).opts(**options))
        return int(figure.yaxis[0].major_label_text_font_size.removesuffix("px"))

    assert pixels(fontscale=2) == 2 * pixels()


def test_all_76_channels_are_named_on_both_axes(page):
    show(page, plot.causal_matrix(chain([f"c{i}" for i in range(76)])))
    painted = page.evaluate("painted")
    assert len({painted.count(f"c{i}") for i in range(76)}) == 1
    assert painted.count("c0") >= 2


def test_every_plot_of_flow_draws_from_reopened_files(page, tmp_path):
    def reopened(result):
        result.to_netcdf(path := tmp_path / "result.nc")
        return (xr.load_dataset if isinstance(result, xr.Dataset) else xr.load_dataarray)(path)

    names = ["<b>Fp1</b>", "$$x$$ {y}"]
    dated = pd.DataFrame(SIM["signal"].values.T, pd.bdate_range("2020", periods=600), names)
    named = PAIR | {"source": names[0], "target": names[1]}
    timed = SIM["signal"].assign_coords(time=pd.to_timedelta(range(600), "ms"))
    trials = xr.concat([SIM["signal"][:, :300], SIM["signal"][:, 300:]], "trial", join="override")
    net = te.infer_network(SIM, estimator="linear", selector="la1")
    no_links = te.network_flow(SIM, net.assign(significant=net["te"] > 9))
    plots = [
        te.plot.local_flow(reopened(te.entropy_terms(dated, local=True, n_surrogates=1)), dated),
        te.plot.local_flow(reopened(te.windowed_transfer_entropy(SIM, **PAIR)), SIM),
        te.plot.local_flow(te.transfer_entropy(trials, **PAIR, local=True), trials),
        te.plot.flow_map(te.transfer_entropy(timed, **PAIR, local=True), timed),
        te.plot.local_flow(no_links),
        te.plot.flow_map(reopened(te.network_flow(SIM, net)), SIM),
        te.plot.flow_map(no_links),
        te.plot.delay_scan(reopened(te.delay_scan(dated, **named))),
        te.plot.delay_scan(te.delay_scan(SIM, **PAIR, n_surrogates=0)),
        te.plot.null_distribution(reopened(te.transfer_entropy_test(dated, **named))),
    ]
    show(page, hv.Layout(plots).cols(1).opts(shared_axes=False))
    assert page.locator("canvas").count() >= len(plots) and not page.errors


def test_the_slider_changes_the_matrix_in_a_saved_page_and_dates_are_drawn(page):
    dated = in_time(pd.date_range("2020", periods=4), names=ODD_NAMES[2:])
    cells = "[...Bokeh.documents[0].all_models].find(m => m.data?.row).data"
    show(page, te.plot.link_courses(dated))
    show(page, te.plot.network_in_time(dated))
    assert page.evaluate(f"{cells}.fill_color[1]") == 0.3
    page.locator(".noUi-handle").press("ArrowLeft")
    assert page.evaluate(f"{cells}.fill_color[1]") == 0.2
    assert "2020-01-02" in page.evaluate("Bokeh.documents[0].roots()[0].title.text")
    page.locator(".noUi-handle").press("ArrowLeft")
    assert page.evaluate(f"{cells}.fill_alpha[1]") == 0 and page.errors == []


def test_no_name_can_end_the_script_that_holds_a_plot_in_a_notebook(grid):
    names = ["</SCRIPT >", "<!--<script>"]
    network = chain(names)
    sweep = grid.isel(n_samples=0).assign_coords(selector=names).rename(coupling=names[0])
    values = te.centrality(network)["out_strength"].rename(names[0])
    plots = [
        plot.causal_matrix(dict.fromkeys(names, network)),
        plot.network_graph(network),
        plot.heatmap(network["te"].rename(source=names[0], target=names[1])),
        plot.channel_grid(values, [names]),
        plot.signals(dict(zip(names, ([1, 2, 0], [3, 1, 2]), strict=True))),
        *(draw(sweep) for draw in (plot.roc, plot.score_curves, plot.score_map)),
        plot.threshold_roc(sweep.isel({names[0]: [0, 2]})),
    ]
    for each in plots:
        assert not re.search("(?i)</script|<!--", json.dumps(json_item(hv.render(each))))


def test_saving_never_replaces_a_file_unasked(tmp_path):
    path, matrix = tmp_path / "plot.html", plot.causal_matrix(chain())
    path.write_text("mine")
    with pytest.raises(te.InputError, match="overwrite"):
        plot.save(matrix, path)
    assert path.read_text() == "mine"
    assert "Bokeh" in plot.save(matrix, path, overwrite=True).read_text(encoding="utf-8")
    with pytest.raises(te.InputError, match=r"\.html"):
        plot.save(matrix, tmp_path / "plot.docx")
    with pytest.raises(te.InputError, match="not a Dataset"):
        plot.save(chain(), tmp_path / "network.html")
