"""Run the course in a real kernel: every cell, every panel, and the folded solutions."""

import itertools
import os
import re
from pathlib import Path

import nbformat
import pytest
from jupyter_client import AsyncKernelManager
from jupyter_core.utils import run_sync
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell

FOLDER = Path(__file__).parents[1] / "notebooks"
LESSONS = sorted(FOLDER.glob("[0-9]*.ipynb"))
CLAIMS = Path(__file__).with_name("notebook_claims.py")
# A panel shows its errors and does not raise them, until it is asked for its result.
FINISH_PANEL = "panels.append(_); panels[-1].wait().result;"

each_lesson = pytest.mark.parametrize("path", LESSONS, ids=lambda path: path.stem)


def read(path):
    return nbformat.read(path, as_version=4)


def sources(notebook, kind):
    return [cell.source for cell in notebook.cells if cell.cell_type == kind]


def shortened(source):
    """A cell whose explorer or sweep panel takes two realizations. No claim reads their results."""
    source = source.replace("explorer()", "explorer(n_realizations=2)")
    panel = r"(te\.panels\.(?:explorer|sweep)\(.*n_realizations=)\d+"
    return re.sub(panel, r"\g<1>2", source, flags=re.DOTALL)


def program(path, folder):
    """A lesson's cells, then its solutions, then the check of what its prose claims."""
    notebook = read(path)
    yield "import gc; gc.freeze()"  # or %reset would search all of the libraries for garbage
    yield f"%reset -f\n%cd -q {folder}\npanels = []"
    for source in sources(notebook, "code"):
        yield shortened(source)
        if re.search(r"^te\.panels\.", source, re.MULTILINE):
            yield FINISH_PANEL
    for source in sources(notebook, "markdown"):
        if source.startswith("<details>"):
            yield from re.findall(r"```python\n(.*?)```", source, re.DOTALL)
    yield f"import runpy; runpy.run_path({str(CLAIMS)!r})['check']({path.stem!r}, globals())"
    yield "for panel in panels: panel.close()"


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    """One for all lessons, since a start takes seconds. Each begins by clearing every name."""
    manager = AsyncKernelManager()
    manager.is_used = False
    profile = {"IPYTHONDIR": str(tmp_path_factory.mktemp("ipython"))}
    run_sync(manager.start_kernel)(env=os.environ | profile)
    yield manager
    run_sync(manager.shutdown_kernel)(now=True)


def uses_holoviews(path):
    return any("import holoviews" in source for source in sources(read(path), "code"))


@pytest.mark.parametrize(
    "path", sorted(LESSONS, key=uses_holoviews, reverse=True), ids=lambda path: path.stem
)
def test_lesson_runs_and_its_prose_is_true(path, kernel, tmp_path):
    notebook, cells = read(path), list(program(path, tmp_path))
    needs_data = any("te.datasets." in source for source in cells)
    if needs_data and not os.path.isdir(os.environ.get("TETOOLKIT_DATA", "")):
        pytest.skip("TETOOLKIT_DATA does not name a folder with the real recordings")
    # No earlier lesson may load the backend for one that imports HoloViews, so these run first.
    if kernel.is_used and any("import holoviews" in source for source in cells):
        run_sync(kernel.restart_kernel)(now=True)
    kernel.is_used = True
    notebook.cells = [new_code_cell(source) for source in cells]

    client = NotebookClient(notebook, kernel, timeout=600, store_widget_state=False)
    try:
        client.execute()
    finally:
        client.kc.stop_channels()

    # IPython reports a plot that fails to draw as an output, and carries on.
    outputs = [output for cell in notebook.cells for output in cell.outputs]
    assert not [output for output in outputs if output.output_type == "error"]
    printed = "".join(output.text for output in outputs if output.get("name") == "stderr")
    assert not re.search(r"Warning|WARNING", printed), printed  # te.panels.notes shows them


@each_lesson
def test_lesson_is_stored_without_outputs_and_its_links_lead_somewhere(path):
    notebook = read(path)
    nbformat.validate(notebook)
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in notebook.cells)
    linked = re.findall(r"\]\((\S+\.ipynb)\)", "\n".join(sources(notebook, "markdown")))
    assert linked and all((FOLDER / name).is_file() for name in linked)


@each_lesson
def test_every_try_this_is_followed_by_its_answers(path):
    for cell, following in itertools.pairwise(read(path).cells):
        if "**Try this" in cell.source:
            assert following.source.startswith("<details>\n<summary><b>Answers")
            asked = cell.source.partition("**Try this")[2]
            numbers = (
                re.findall(r"^\d\.", each, re.MULTILINE) for each in (asked, following.source)
            )
            assert next(numbers) == next(numbers)


def test_start_page_opens_with_the_explorer_and_lists_every_lesson():
    start = read(LESSONS[0])
    assert "te.panels.explorer(" in start.cells[0].source
    assert all(path.name in "".join(sources(start, "markdown")) for path in LESSONS[1:])
