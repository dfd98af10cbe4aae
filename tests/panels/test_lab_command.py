import json
import subprocess
import sys
import urllib.error
import urllib.request
import zipfile
from pathlib import Path
from urllib.parse import urlsplit

import nbformat
import psutil
import pytest

from tests.panels.jupyter import serve
from tetoolkit.cli import lab, main

ROOT = Path(__file__).parents[2]


def test_copying_keeps_edits_and_restores_what_was_deleted(tmp_path):
    lab.copy_notebooks(tmp_path)
    (tmp_path / lab.START_PAGE).write_text("my edits")
    (tmp_path / lab.APP).unlink()
    lab.copy_notebooks(tmp_path)
    assert (tmp_path / lab.START_PAGE).read_text() == "my edits"
    assert (tmp_path / lab.APP).read_bytes() == (ROOT / "notebooks" / lab.APP).read_bytes()


def test_a_missing_jupyterlab_is_named(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "jupyterlab", None)
    assert main(["lab"]) == 2
    assert "pip install jupyterlab" in capsys.readouterr().err


def test_the_wheel_carries_the_notebooks_and_the_style_sheet(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    names = zipfile.ZipFile(next(tmp_path.glob("*.whl"))).namelist()
    notebooks = {f"tetoolkit/notebooks/{each.name}" for each in ROOT.glob("notebooks/*.ipynb")}
    assert notebooks | {"tetoolkit/panels/style.css", "tetoolkit/panels/figure.js"} <= set(names)


def save_with_a_panel(path):
    """A notebook as JupyterLab left it, with a widget whose kernel is gone."""
    data = {
        "text/plain": "Run this cell",
        "application/vnd.jupyter.widget-view+json": {"model_id": "1"},
    }
    cell = nbformat.v4.new_code_cell(outputs=[nbformat.v4.new_output("display_data", data)])
    path.parent.mkdir()
    nbformat.write(nbformat.v4.new_notebook(cells=[cell]), path)


@pytest.mark.parametrize(("options", "page"), [([], lab.START_PAGE), (["--app"], lab.APP)])
def test_the_server_listens_on_loopback_and_asks_for_its_token(tmp_path, options, page):
    if not options:
        save_with_a_panel(tmp_path / "tetoolkit-course" / page)
    with serve(tmp_path, *options) as (server, address):
        url = urlsplit(address)
        assert url.path.endswith(page)
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        contents = f"http://{url.netloc}/api/contents/{page}"
        opened = json.load(direct.open(f"{contents}?{url.query}"))["content"]
        shown = [each["data"] for each in opened["cells"][0]["outputs"]]
        assert shown == ([] if options else [{"text/plain": "Run this cell"}])
        if not options:  # a reload finds a new kernel, which lacks the widget too
            session = json.dumps({"path": page, "type": "notebook", "kernel": {}}).encode()
            direct.open(f"http://{url.netloc}/api/sessions?{url.query}", session)
            assert json.load(direct.open(f"{contents}?{url.query}"))["content"] == opened
        with pytest.raises(urllib.error.HTTPError, match="403"):
            direct.open(contents)
        assert "/login" in direct.open(f"http://{url.netloc}{url.path}").url
        sockets = psutil.Process(server.pid).net_connections()
        assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}
    assert (tmp_path / "tetoolkit-course").exists() == (not options)
