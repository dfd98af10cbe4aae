"""``tetoolkit lab``: the course in JupyterLab, or the panels as an app."""

import argparse
import importlib.util
import shutil
import tempfile
from pathlib import Path

from tetoolkit._runtime.errors import InputError
from tetoolkit._runtime.limits import MAX_UPLOAD_BYTES

START_PAGE = "00_start.ipynb"
APP = "app.ipynb"
#: An upload travels as one message. One that is too large must arrive too, to be refused in words.
TORNADO_SETTINGS = {"websocket_max_message_size": 10 * MAX_UPLOAD_BYTES}
_SERVER = "tetoolkit.cli.lab_server"
#: A page of the app ends its kernel as it closes. If it cannot, the server does so a little later.
_END_KERNELS = [
    f"--ServerApp.identity_provider_class={_SERVER}.Identity",
    "--MappingKernelManager.cull_idle_timeout=600",
]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's options."""
    kept = "where your copies of the notebooks are kept (default: %(default)s)"
    parser.add_argument("folder", nargs="?", type=Path, default="tetoolkit-course", help=kept)
    parser.add_argument("--app", action="store_true", help="serve the panels alone, without code")
    parser.add_argument("--port", type=int, help="the port to listen on (default: a free one)")
    parser.add_argument("--no-browser", action="store_true", help="only print the address")
    parser.add_argument("--allow-root", action="store_true", help="let Jupyter run as root")


def run(options: argparse.Namespace) -> None:
    """Serve until interrupted."""
    for module in ("jupyterlab", "voila") if options.app else ("jupyterlab",):
        if importlib.util.find_spec(module) is None:
            raise InputError(f"This command needs {module}. Install it with: pip install {module}")
    if options.app:
        with tempfile.TemporaryDirectory() as folder:
            shutil.copy(notebooks_folder() / APP, folder)
            _serve(Path(folder), f"/voila/render/{APP}", options)
    else:
        copy_notebooks(options.folder)
        print(f"Your notebooks are in {options.folder.resolve()}", flush=True)
        _serve(options.folder, f"/lab/tree/{START_PAGE}", options)


def notebooks_folder() -> Path:
    """The notebooks as shipped: inside the package in a wheel, beside it in a clone."""
    package = Path(__file__).parents[1]
    shipped = package / "notebooks"
    return shipped if shipped.is_dir() else package.parent / "notebooks"


def copy_notebooks(folder: Path) -> None:
    """Put the notebooks that ``folder`` lacks into it. No file there is ever replaced."""
    folder.mkdir(parents=True, exist_ok=True)
    for notebook in notebooks_folder().glob("*.ipynb"):
        if not (folder / notebook.name).exists():
            shutil.copyfile(notebook, folder / notebook.name)


def _serve(folder: Path, page: str, options: argparse.Namespace) -> None:
    """Voila runs inside this server too, so that the app has Jupyter's token and host checks."""
    from jupyterlab.labapp import LabApp

    arguments = [
        "--ip=127.0.0.1",
        f"--ServerApp.root_dir={folder.resolve()}",
        f"--LabApp.default_url={page}",
        f"--ServerApp.tornado_settings={TORNADO_SETTINGS}",
    ]
    if options.app:
        arguments += _END_KERNELS
    else:
        arguments.append(f"--ServerApp.contents_manager_class={_SERVER}.Contents")
    if options.port is not None:
        arguments.append(f"--port={options.port}")
    if options.no_browser:
        arguments.append("--no-browser")
    if options.allow_root:
        arguments.append("--allow-root")
    LabApp.launch_instance(arguments)
