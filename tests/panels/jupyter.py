"""Real JupyterLab and Voila, started by ``tetoolkit lab``, and a driver for their pages."""

import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager

import nbformat
import numpy as np

PATIENCE = 60  # seconds

# The data sources of the plot with this name, as plain lists.
_SOURCES = """name => {
    const root = Bokeh.index.roots.map(view => view.model).findLast(model => model.name == name)
    const sources = [...root?.references() ?? []].filter(each => each.type == "ColumnDataSource")
    const plain = value => typeof value == "object" && value ? Array.from(value, plain) : value
    const columns = data => data instanceof Map ? [...data] : Object.entries(data)
    return sources.map(each => Object.fromEntries(plain(columns(each.data))))
}"""
_FIGURE = """name => Bokeh.index.roots.findLast(view => view.model.name == name)"""


@contextmanager
def serve(folder, *options):
    """Run ``tetoolkit lab`` in ``folder``, and yield the process and the address that it prints."""
    log = folder / "server.log"
    private = {
        name: str(folder / name.lower())
        for name in ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")
    }
    config = folder / "jupyter_config_dir"
    config.mkdir(exist_ok=True)
    (config / "jupyter_server_config.py").write_text(
        "c.LabApp.extension_manager = 'readonly'\n"
        "c.LabApp.check_for_updates_class = 'jupyterlab.NeverCheckForUpdate'\n"
        "c.LabApp.expose_app_in_browser = True\n"
    )
    settings = config / "lab/user-settings/@jupyterlab/apputils-extension"
    settings.mkdir(parents=True, exist_ok=True)
    (settings / "notification.jupyterlab-settings").write_text('{"fetchNews": "false"}')
    command = [sys.executable, "-m", "tetoolkit", "lab", "--no-browser", "--allow-root", *options]
    with log.open("w") as output:
        server = subprocess.Popen(
            command, cwd=folder, env=os.environ | private, stdout=output, stderr=output
        )
    try:
        pattern = r"http://127\.0\.0\.1:\d+/\S+token=\w+"
        address = until(lambda: re.search(pattern, log.read_text()), log.read_text)
        yield server, address.group()
    finally:
        server.terminate()
        server.wait(PATIENCE)


def until(condition, explain=str):
    """The first true value of ``condition``."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Timed out. {explain()}"
        time.sleep(0.1)
    return value


def write_notebook(path, *cells):
    path.parent.mkdir(exist_ok=True)
    kernel = {"name": "python3", "display_name": "Python 3"}
    cells = [nbformat.v4.new_code_cell(source) for source in cells]
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel}), path)


def open_notebook(page, address):
    """Open JupyterLab at a notebook, and wait for its kernel."""
    page.goto(address)
    page.wait_for_function(
        """window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status == "idle"
        """
    )


def reload_notebook(page, index):
    """Save and reload the open notebook, and show the widget of one cell.

    JupyterLab gives up on any widget whose state arrives about 2 s after its output is drawn.
    Such an output is drawn again, without running the cell.
    """
    page.evaluate("jupyterapp.commands.execute('docmanager:save')")
    path = page.evaluate("jupyterapp.shell.currentWidget.context.path")
    open_notebook(page, f"{page.url.split('/lab')[0]}/lab/tree/{path}")
    page.wait_for_function(
        """index => {
            const notebook = jupyterapp.shell.currentWidget.content, cell = notebook.widgets[index]
            notebook.scrollToItem(index, "start")
            if (cell?.node.textContent.includes("model not found"))
                cell.model.outputs.fromJSON(cell.model.outputs.toJSON())
            return cell?.node.isConnected && cell.node.querySelector(".te-panel")
        }""",
        arg=index,
        polling=500,
    )


def run_cell(page, index):
    """Run a cell of the open notebook, and bring it into view."""
    page.evaluate(
        """async index => {
            const notebook = jupyterapp.shell.currentWidget.content
            notebook.activeCellIndex = index
            notebook.activeCell.model.outputs.clear()  // or a test might work the old panel
            await jupyterapp.commands.execute("notebook:run-cell")
            await notebook.scrollToItem(index, "start")
        }""",
        index,
    )


class Hand:
    """Works the panel with this title, as a user would."""

    def __init__(self, page, title):
        self.page = page
        self.panel = page.locator(".te-panel", has=page.locator(".te-title", has_text=title)).last

    def control(self, label):
        named = self.page.get_by_text(label, exact=True).and_(self.page.locator(".widget-label"))
        return self.panel.locator(".widget-inline-hbox", has=named)

    def nudge(self, label, steps):
        """Move a slider by so many steps, with the arrow keys."""
        handle = self.control(label).locator(".noUi-handle").last
        for _ in range(abs(steps)):
            handle.press("ArrowRight" if steps > 0 else "ArrowLeft")

    def choose(self, label, option):
        self.control(label).locator("select").select_option(label=option)

    def press(self, name):
        self.panel.get_by_role("button", name=name, exact=True).click()

    def toggle_at_once(self, *names):
        """Click several toggles so quickly that nothing is drawn in between."""
        chips = self.panel.locator(".te-chip", has_text=re.compile(f"^({'|'.join(names)})$"))
        chips.evaluate_all("chips => chips.forEach(chip => chip.click())")

    def settle(self, call=""):
        """Wait until the panel has finished the call that holds this text."""
        code = self.panel.locator(".te-code", has_text=call)
        done = self.panel.locator(".te-status[data-state=done]")
        until(lambda: code.count() and done.count(), explain=self.panel.inner_text)

    def shown_call(self):
        return self.panel.locator(".te-code pre").inner_text()

    def sources(self, plot):
        """The browser's data for the plot of this name."""
        return self.page.evaluate(_SOURCES, plot)

    def expect_column(self, plot, column, expected):
        """Wait until the plot holds these numbers."""

        def found():
            return [np.hstack(each[column]) for each in self.sources(plot) if each.get(column)]

        def matches(values):
            same_size = values.size == np.size(expected)
            return same_size and np.allclose(values, np.ravel(expected), atol=1e-6, equal_nan=True)

        until(lambda: any(map(matches, found())), explain=lambda: f"{found()} != {expected}")

    def point(self, plot, x, y):
        """The place on the page of a point of a plot, which is scrolled into view."""
        return self.page.evaluate(
            f"""([name, x, y]) => {{
                const view = ({_FIGURE})(name)
                view.el.scrollIntoView({{block: "nearest"}})
                const {{left, top}} = view.el.getBoundingClientRect()
                return [left + view.frame.x_scale.compute(x), top + view.frame.y_scale.compute(y)]
            }}""",
            [plot, x, y],
        )

    def axis_range(self, plot, axis="x"):
        ends = "(range => [range.start, range.end])"
        return self.page.evaluate(f"name => {ends}(({_FIGURE})(name).model.{axis}_range)", plot)

    def save(self, kind):
        """Press a save button, and return the file's content."""
        with self.page.expect_download() as download:
            self.press(kind)
        return download.value.path().read_bytes()

    def height(self):
        """From the panel's top to its last control or answer. Equations may lie below."""
        return self.panel.evaluate(
            """panel => {
                const parts = [...panel.querySelectorAll(".te-side > *, .te-canvas, .te-readout")]
                const bottoms = parts.filter(part => part.checkVisibility())
                    .map(part => part.getBoundingClientRect().bottom)
                return Math.max(...bottoms) - panel.getBoundingClientRect().top
            }"""
        )

    def overflowing(self):
        """The parts of the panel that stick out of it, or whose content is cut off."""
        return self.panel.evaluate(
            """panel => {
                const edge = panel.getBoundingClientRect().right
                const parts = ".te-side, .te-stage, .te-canvas, .te-readout, .te-equations > *"
                return [panel, ...panel.querySelectorAll(parts)]
                    .filter(part => part.getBoundingClientRect().right > Math.min(edge, innerWidth)
                        || part.scrollWidth > part.clientWidth + 1)
                    .map(part => part.className)
            }"""
        )
