"""Every panel in real JupyterLab, and the app in Voila: move a control, and check the plots."""

import re

import numpy as np
import pandas as pd
import psutil
import pytest

import tetoolkit as te
from tests.browser import SPY, open_page
from tests.networks import ODD_NAMES, chain
from tests.panels.jupyter import (
    Hand,
    open_notebook,
    reload_notebook,
    run_cell,
    serve,
    until,
    write_notebook,
)
from tetoolkit.plot import signals
from tetoolkit.systems import SYSTEMS
from tetoolkit.systems.interventions import intervene

pytestmark = [
    pytest.mark.filterwarnings("ignore::tetoolkit.DataWarning"),
    pytest.mark.flaky(reruns=1),  # JupyterLab has races of its own; the summary counts reruns
]

CELLS = {
    "Explorer": "explorer(n_realizations=2)",
    "Sweep": "sweep('A', coupling=(0.1, 1), n_values=3, selector='la1', estimator='linear')",
    "Search stepper": "stepper(selector=('cmi', 'la2'))",
    "Estimator lab": "estimator_lab(along='bins', n_realizations=3)",
    "Flow in time": "flow(smooth=1)",
    "Pitfalls": "pitfalls(n_samples=512, season=1.5)",
    "Your data": "your_data(estimator='linear')",
}
LAB_HEIGHT = 600  # pixels that JupyterLab leaves for a notebook in a window 720 high
# Shows a cell's panel anew while its three plots cannot find Bokeh, as a reload sometimes does.
SHOW_BEFORE_BOKEH = """index => new Promise(resolve => {
    const {outputs} = jupyterapp.shell.currentWidget.content.widgets[index].model
    const panel = outputs.toJSON().at(-1), require = Bokeh.require
    let refused = 0
    Bokeh.require = name => {
        if (name != "protocol/receiver") return require(name)
        if (++refused == 3) resolve(void (Bokeh.require = require))
        throw new Error("Bokeh is not loaded")
    }
    outputs.clear()
    outputs.add(panel)
})"""


@pytest.fixture(scope="module")
def page():
    with open_page(1280, 720) as page:
        yield page


@pytest.fixture(scope="class")
def lab(page, tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    cells = [f"import tetoolkit as te\nte.panels.{call}" for call in CELLS.values()]
    te.save(chain(ODD_NAMES), network := folder / "net.nc")
    plot = f"import tetoolkit as te\nte.plot.causal_matrix(te.load({str(network)!r}))"
    write_notebook(folder / "course" / "00_start.ipynb", *cells, plot)
    with serve(folder, "course") as (_, address):
        open_notebook(page, address)
        yield
        page.goto("about:blank")


@pytest.fixture
def start(page, lab):
    """Runs a panel's cell. Afterwards nothing may have failed or be cut off."""
    hands = []

    def start(title):
        run_cell(page, list(CELLS).index(title))
        hands.append(Hand(page, title))
        return hands[-1]

    page.errors.clear()
    yield start
    for hand in hands:
        assert hand.overflowing() == [] and hand.height() <= LAB_HEIGHT
        until(lambda: not hand.panel.locator(".te-error, .te-stale:visible").count())  # noqa: B023
    assert page.errors == []


def run(source, **names):
    """What the call that a panel shows computes."""
    names |= {"te": te}
    exec(source, names)
    return names


def expect_matrices(hand):
    grid = run(hand.shown_call())["result"]
    off_diagonal = ~np.eye(grid.sizes["source"], dtype=bool)
    for name in grid["selector"].values:
        mean_te = grid["te"].sel(selector=name).values
        hand.expect_column(f"matrix {name}", "value", np.where(off_diagonal, mean_te, np.nan))
    return grid


class TestJupyterLab:
    def test_a_plot_needs_no_extension_call_and_no_network(self, page, lab):
        """First, before a panel has loaded Bokeh. Its output goes, so that it helps none."""
        page.evaluate(f"() => {{ {SPY} }}")
        run_cell(page, len(CELLS))
        page.wait_for_function(
            "names => names.every(name => painted.includes(name))", arg=ODD_NAMES
        )
        figure = page.locator(".jp-OutputArea .bk-Figure")
        assert (
            figure.bounding_box()["width"] >= figure.locator("canvas").first.bounding_box()["width"]
        )
        assert page.errors == []
        page.evaluate("jupyterapp.commands.execute('notebook:clear-all-cell-outputs')")

    def test_a_reloaded_page_shows_the_last_frame(self, page, start):
        """Early, because JupyterLab takes long to restore the widgets of many panels."""
        hand = start("Estimator lab")
        hand.settle("dimension=1")
        hand.nudge("Variables in Z", -1)
        hand.settle("dimension=0")
        reload_notebook(page, list(CELLS).index("Estimator lab"))
        hand.settle("dimension=0")
        study = te.estimator_accuracy(dimension=0, n_realizations=3)
        hand.expect_column("estimates", "x", study["estimate"])

        page.evaluate(SHOW_BEFORE_BOKEH, list(CELLS).index("Estimator lab"))
        hand.nudge("Variables in Z", 1)
        study = te.estimator_accuracy(dimension=1, n_realizations=3)
        hand.expect_column("estimates", "x", study["estimate"])
        until(lambda: hand.panel.locator(".bk-Figure").count() == 3)

    def test_explorer(self, page, start):
        hand = start("Explorer")
        hand.settle("coupling=1.0,")
        before = expect_matrices(hand)
        hand.panel.locator(".te-equations math").wait_for()

        page.mouse.move(*hand.point("signals", 50, 0))
        page.mouse.down()
        page.mouse.move(*hand.point("signals", 100, -3), steps=4)
        page.mouse.up()
        zoomed = until(lambda: (ends := hand.axis_range("signals"))[0] > 40 and ends)

        hand.nudge("Data length", -2)
        hand.nudge("Coupling c", -2)
        hand.settle(re.compile(r"coupling=0\.98,.*n_samples=128"))
        after = expect_matrices(hand)
        assert not np.allclose(before["te"], after["te"])
        seed = int(after["realization_seed"][0])
        first = te.simulate("D", coupling=0.98, n_samples=128, seed=seed)
        hand.expect_column("signals", "level", signals(first)["level"])
        hand.expect_column("roc", "y", after["sensitivity"])
        assert hand.axis_range("signals") == zoomed
        page.mouse.dblclick(*hand.point("signals", 70, -1))
        until(lambda: hand.axis_range("signals") == [0, 127])

        page.mouse.click(*hand.point("matrix la1", 3, 1))
        link = hand.panel.locator(".te-link", has_text="x2 → x4 is not a link")
        link.wait_for()
        hand.panel.locator(".te-why", has_text="la1, first run: x2 → x4").wait_for()
        assert hand.overflowing() == [] and hand.height() <= LAB_HEIGHT
        found = after["detection_rate"].sel(source="x2", target="x4").values
        assert link.locator(".te-meter").all_inner_texts() == [f"{each:.0%}" for each in found]

        page.mouse.click(*hand.point("matrix la1", 2, 2))  # the diagonal, which is no pair
        hand.panel.locator("[aria-label^='matrix cmi']").press("ArrowDown")
        hand.panel.locator(".te-link", has_text="x3 → x4").wait_for()

        for name in ("la2", "pairwise"):
            hand.press(name)
        hand.nudge("Coupling c", -1)
        svg = hand.save("SVG").decode()  # which waits for the run
        words = " ".join(re.findall("<text.*?>(.*?)</text>", svg))
        assert "Coupling c: 0.97" in words and "True links: x1 → x2" in words
        assert "2 of 2 realizations" in words and "Click" not in words
        assert hand.overflowing() == [] and hand.height() <= LAB_HEIGHT  # with five methods

        hand.toggle_at_once("la2", "pairwise", "la1", "cmi")
        hand.settle("selector=['calibrated']")
        tooltip = page.locator(".bk-Tooltip:visible")

        def hover():  # the matrix is still moving into the others' place
            page.mouse.move(*hand.point("matrix calibrated", 1, 0), steps=2)
            return tooltip.count()

        until(hover)
        page.mouse.move(*hand.point("matrix calibrated", 1, 1), steps=2)
        values = page.locator(".bk-tooltip-row-value")
        until(lambda: values.all_inner_texts()[:3] == ["x2", "x2", "–"], values.all_inner_texts)
        hand.choose("System", "A chain")  # which draws a new matrix under the pointer
        hand.settle("'chain'")
        expect_matrices(hand)
        page.mouse.move(0, 0)
        until(lambda: not tooltip.count())

    def test_sweep(self, page, start, tmp_path):
        hand = start("Sweep")
        hand.settle()
        hand.nudge("Realizations", 2)
        hand.panel.locator(".te-status", has_text="of 100").wait_for()
        hand.press("Stop")
        hand.press("Resume")
        hand.nudge("Realizations", -4)
        hand.choose("Against", "Data length")
        hand.settle(re.compile(r"n_samples=\[64, 256, 1024\].*n_realizations=5", re.DOTALL))
        grid = run(hand.shown_call())["result"].sel(selector="la1")
        hand.expect_column("map la1", "value", grid["f1"].transpose("n_samples", ...)[::-1])
        page.mouse.click(*hand.point("map la1", 1, 2))
        hand.expect_column("curves", "y", grid["f1"].sel(n_samples=64))
        with page.expect_download() as download:
            hand.panel.locator(".te-download").click()
        download.value.save_as(tmp_path / "sweep.nc")
        np.testing.assert_array_equal(te.load(tmp_path / "sweep.nc")["tp"].squeeze(), grid["tp"])

    def test_stepper(self, page, start):
        hand = start("Search stepper")
        hand.settle()
        hand.press("Next ▶")
        networks = run(hand.shown_call())
        for side in ("left", "right"):
            scores = networks[side]["step_score"].sel(target="x4").isel(step=1)
            hand.expect_column(f"scores {side}", "value", scores)

        hand.nudge("Coupling c", -12)  # a burst of moves ends on the last one
        hand.settle("coupling=0.88,")
        scores = run(hand.shown_call())["left"]["step_score"].sel(target="x4").isel(step=1)
        hand.expect_column("scores left", "value", scores)

        hand.choose("System", SYSTEMS["F"].title)
        hand.settle("'F'")
        hand.choose("System", SYSTEMS["A"].title)  # whose coupling starts beyond F's largest
        hand.settle("'A', coupling=1.0,")
        assert hand.control("Coupling c").locator(".widget-readout").inner_text() == "1.00"
        hand.control("Coupling c").locator(".noUi-handle").press("End")
        hand.settle("coupling=2.0,")

        hand.choose("Right", "calibrated")
        hand.settle("'calibrated'")
        hand.control("Step").locator(".noUi-handle").press("End")
        hand.panel.locator(".te-verdict-right", has_text="Verdict").wait_for()
        page.mouse.click(*hand.point("scores right", 0, 0))
        hand.panel.locator(".te-why", has_text="calibrated: x1 → x3").wait_for()

    def test_estimator_lab(self, start):
        hand = start("Estimator lab")
        hand.settle("dimension=1")
        hand.nudge("Variables in Z", 2)
        hand.settle("dimension=3")
        hand.nudge("Bins", -1)
        study = te.estimator_accuracy(dimension=3, bins=4, n_realizations=3)
        hand.expect_column("estimates", "x", study["estimate"])
        hand.control("Coupling").locator(".noUi-handle").press("End")
        until(lambda: hand.axis_range("curves", "y")[1] > 1.16)  # the exact value at 0.95

    def test_pitfalls(self, page, start):
        hand = start("Pitfalls")
        hand.settle("season=1.5")
        hand.panel.locator(".te-link", has_text="until the season is taken out").wait_for()
        svg = hand.save("SVG").decode()
        assert svg.count('<g transform="translate(') >= 4 and ">without controls<" in svg
        page.mouse.click(*hand.point("matrix granger", 1, 0))
        hand.panel.locator(".te-why", has_text="x1 → x2 is a link").wait_for()
        assert hand.save("PNG").startswith(b"\x89PNG")

    def test_flow(self, start):
        hand = start("Flow in time")
        hand.settle("n_symbols=6")
        hand.nudge("Symbols", -3)
        hand.nudge("Prior", -2)
        hand.settle("n_symbols=3, prior=3,")
        flow = run(hand.shown_call())["result"]
        hand.expect_column("flow", "flow", flow.sel(source="x1", target="x2"))

    def test_your_data(self, page, start, tmp_path, monkeypatch):
        x, noise = np.random.default_rng(0).normal(size=(2, 600))
        table = pd.DataFrame({"<b>Fp1</b>": x, "=A1": np.roll(x, 2) + noise})
        # Past the 10 MB to which a Jupyter server limits a message by default.
        padding = (" " * 10_000 + "\n") * 1100
        (tmp_path / "pair.csv").write_text(table.to_csv(index=False) + padding)
        hand = start("Your data")
        hand.settle("chain")
        for row in hand.panel.locator(".te-links tbody tr").all()[::-1]:
            row.locator("td").last.click()
            hand.panel.locator(".te-link", has_text=row.locator("button").inner_text()).wait_for()
        heads = next(each for each in hand.sources("graph") if "about" in each)
        page.mouse.click(*hand.point("graph", heads["x"][0], heads["y"][0]))
        hand.panel.locator(".te-link", has_text=heads["about"][0].split(":")[0]).wait_for()
        with page.expect_file_chooser() as chooser:
            hand.panel.locator(".widget-upload").click()
        chooser.value.set_files(tmp_path / "pair.csv")
        hand.settle("pair.csv")
        hand.nudge("Time", -3)
        hand.settle("stop=596")
        monkeypatch.chdir(tmp_path)
        network = run(hand.shown_call())["result"]
        hand.expect_column("matrix", "value", network["te"] + np.diag([np.nan, np.nan]))
        hand.panel.locator(".te-links", has_text="<b>Fp1</b> → =A1").wait_for()
        with page.expect_download() as download:
            hand.panel.get_by_text("↓ Links").click()
        assert pd.read_csv(download.value.path())["lags"].tolist() == [2]


def test_app_in_voila(page, tmp_path):
    with serve(tmp_path, "--app") as (server, address):
        page.errors.clear()
        page.goto(address)
        hand = Hand(page, "Explorer")
        hand.choose("Estimator", "linear")
        hand.press("calibrated")
        hand.press("cmi")
        hand.nudge("Observation noise", 3)
        hand.settle("observation_noise=0.03")
        expect_matrices(hand)
        hand.panel.locator(".te-equations math").wait_for()
        assert hand.overflowing() == []
        assert "import tetoolkit" not in page.inner_text("body")

        page.get_by_role("tab", name="Synergy").click()
        Hand(page, "Synergy").settle()
        until(lambda: hand.sources("parts"))

        page.get_by_role("tab", name="Intervention").click()
        hand = Hand(page, "Prediction and intervention")
        hand.settle("'hidden driver', 1.0, 'x'")
        assert hand.panel.get_by_text("(misled)").count() == 3
        hand.choose("Hold", "y")
        hand.settle("'hidden driver', 1.0, 'y'")
        hand.panel.locator(".te-verdicts", has_text="Does y drive x?").wait_for()
        held = intervene("hidden driver", 1.0, "y", 1.5, seed=0)["held"]
        hand.expect_column("runs", "value", held.sel(channel="y", time=slice(-20, 40)))
        assert hand.overflowing() == [] and hand.height() <= LAB_HEIGHT
        assert page.errors == []
        assert psutil.Process(server.pid).children()
        page.goto("about:blank")
        until(lambda: not psutil.Process(server.pid).children(), lambda: "The kernel lives on.")
