import json
import re

import holoviews as hv
import pytest
from bokeh.embed import json_item

import tetoolkit as te
from tests.browser import open_page, show
from tests.networks import ODD_NAMES, chain
from tests.panels.jupyter import open_notebook, run_cell, serve, write_notebook
from tetoolkit import plot

# Records every text that is painted on a canvas, without the invisible joiners.
SPY = """
window.painted = [];
const fillText = CanvasRenderingContext2D.prototype.fillText;
CanvasRenderingContext2D.prototype.fillText = function (text, ...rest) {
    painted.push(text.replaceAll("\\u2060", ""));
    fillText.call(this, text, ...rest);
};
"""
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


def test_a_notebook_needs_no_extension_call_and_no_network(page, tmp_path):
    te.save(chain(ODD_NAMES), tmp_path / "net.nc")
    cell = f"import tetoolkit as te\nte.plot.causal_matrix(te.load({str(tmp_path / 'net.nc')!r}))"
    with serve(tmp_path) as (_, address):
        write_notebook(next(tmp_path.rglob("00_start.ipynb")), cell)
        open_notebook(page, address)
        run_cell(page, 0)
        page.wait_for_function(
            "names => names.every(name => painted.includes(name))", arg=ODD_NAMES
        )
        figure = page.locator(".jp-OutputArea .bk-Figure")
        assert (
            figure.bounding_box()["width"] >= figure.locator("canvas").first.bounding_box()["width"]
        )
        assert page.errors == []
        page.goto("about:blank")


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
