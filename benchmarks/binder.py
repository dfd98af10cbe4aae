"""Rehearse Binder without Docker, on Linux: ``python -m benchmarks.binder FOLDER``.

It needs jupyter-repo2docker, micromamba and Chromium. The locked environment of repo2docker is
built in ``FOLDER/env``, unless that exists. The steps of its Dockerfile that concern this
repository run on a copy in ``FOLDER/home``, and both links are then opened in a browser. The server
has one core, and is killed once it and its kernels hold more than 2 GB.
"""

import os
import re
import secrets
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from benchmarks.harness import cpu_with_children, print_table
from tests.browser import open_page
from tests.panels.jupyter import Hand, until

ROOT = Path(__file__).parents[1]
MOST_BYTES = 2 * 10**9
COURSE, APP = "lab/tree/notebooks/00_start.ipynb", "voila/render/notebooks/app.ipynb"
N_RELOADS = 6


class Image:
    """What the Dockerfile of repo2docker builds, in a folder."""

    def __init__(self, folder: Path) -> None:
        self.prefix, self.home = folder / "env", folder / "home"
        command = ["repo2docker", "--no-build", "--debug", "--user-id=1000", "--user-name=jovyan"]
        self.dockerfile = subprocess.check_output([*command, ROOT], text=True)
        own = ("PYTHON", "NUMBA", "JUPYTER", "IPYTHON", "XDG", "OMP", "OPENBLAS", "TETOOLKIT")
        self.variables = {k: v for k, v in os.environ.items() if not k.startswith(own)} | {
            "HOME": str(self.home),
            "REPO_DIR": str(self.home),
            "KERNEL_PYTHON_PREFIX": str(self.prefix),
            "PATH": f"{self.prefix / 'bin'}:{os.defpath}",
        }

    def start(self, command: list[Any], **options: Any) -> psutil.Popen:
        """Run a command as the image would, on one core."""
        pinned = ["taskset", "--cpu-list", str(max(os.sched_getaffinity(0))), *command]
        return psutil.Popen(pinned, cwd=self.home, env=self.variables, **options)

    def build(self) -> Iterator[list[Any]]:
        """Run the steps, and yield each with its CPU time."""
        import repo2docker

        if not self.prefix.exists():
            version = re.search(r"python-(.+)", (ROOT / "binder/runtime.txt").read_text())[1]
            locks = Path(repo2docker.__file__).parent / "buildpacks/conda"
            lock = locks / f"environment.py-{version}-linux-64.lock"
            subprocess.run(
                ["micromamba", "create", "-y", "-p", self.prefix, "-f", lock], check=True
            )
        shutil.rmtree(self.home, ignore_errors=True)
        subprocess.run(["git", "clone", "--quiet", ROOT, self.home], check=True)
        for step in re.findall(r"^RUN (.+)", self.dockerfile.split(" src/ ")[1], re.MULTILINE):
            start = cpu_with_children()
            assert self.start(["bash", "-c", step], stdout=sys.stderr).wait() == 0, step
            yield [f"`{step}`", cpu_with_children() - start]
        # An image's layers keep the times of files to the second, and numba's cache reads them.
        for path in self.home.rglob("*.py"):
            os.utime(path, (int(path.stat().st_mtime),) * 2)

    def compiled_kernels(self) -> dict[Path, float]:
        """When each file of numba's cache was written."""
        return {path: path.stat().st_mtime for path in self.home.rglob("*.nb[ic]")}


class Server:
    """JupyterLab with the arguments that BinderHub gives it, but on the loopback address."""

    def __init__(self, image: Image) -> None:
        self.token, self.peak, log = secrets.token_hex(), 0, image.home.parent / "server.log"
        settings = {"base_url": "/user/visitor/", "token": self.token, "trust_xheaders": True}
        command = [image.home / "binder/start", "jupyter-lab", "--ip=127.0.0.1", "--no-browser"]
        command += ["--allow-root", "--LabApp.extension_manager=readonly"]  # which stays offline
        command += [f"--ServerApp.{name}={value}" for name, value in settings.items()]
        with log.open("w") as output:
            self.process = image.start(command, stdout=output, stderr=output)
        threading.Thread(target=self._limit_memory, daemon=True).start()
        pattern = r"http://127\.0\.0\.1:\d+/user/visitor/"
        self.address = until(lambda: re.search(pattern, log.read_text()), log.read_text)[0]

    def _limit_memory(self) -> None:
        while self.process.is_running():
            with suppress(psutil.NoSuchProcess):
                family = [self.process, *self.process.children(recursive=True)]
                self.peak = max(self.peak, sum(each.memory_full_info().pss for each in family))
                if self.peak > MOST_BYTES:
                    print("The server is out of memory.", file=sys.stderr)
                    for each in family:
                        each.kill()
            time.sleep(0.5)

    def link(self, path: str) -> str:
        """Where Binder sends a visitor."""
        return f"{self.address}{path}?token={self.token}"


def visit(server: Server, page: Any) -> Iterator[str]:
    """Use both links as a visitor would, and yield the name of each step when it is done."""
    page.goto(server.link(APP))
    Hand(page, "Explorer").settle()
    yield "Open the app, until the explorer has finished"
    for tab in page.get_by_role("tab").all()[1:]:
        tab.click()
        page.locator(".te-panel:visible").wait_for()
        until(lambda: not page.locator(".te-status[data-state=working]:visible").count())
        assert not page.locator(".te-error:visible").count(), tab.inner_text()
    assert not page.errors, page.errors
    yield "Open each of its tabs"
    for _ in range(N_RELOADS):
        page.reload()
        page.locator(".te-panel").wait_for()
    until(lambda: len(server.process.children()) == 1, lambda: "Reloads left kernels behind.")
    yield f"Reload it {N_RELOADS} times"
    page.goto(server.link(COURSE))
    page.errors.clear()  # a page that closes at work complains that its kernel is gone
    page.get_by_text(re.compile(r"\| Idle")).wait_for()
    page.locator(".jp-CodeCell .cm-content").first.press("Shift+Enter")
    hand = Hand(page, "Explorer")
    hand.settle()
    yield "Open the course, and run its first cell"
    hand.nudge("Observation noise", 3)
    hand.settle("observation_noise=0.03")
    yield "Move a slider, until the explorer has finished"


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    image = Image(Path(sys.argv[1]).resolve())
    print_table("The build", ["Step", "CPU s"], image.build())
    compiled, server = image.compiled_kernels(), Server(image)

    def rows(page: Any) -> Iterator[list[Any]]:
        start = time.perf_counter()
        for step in visit(server, page):
            yield [step, time.perf_counter() - start, server.peak / 1e6]
            start = time.perf_counter()

    try:
        with open_page() as page:
            print_table("A visit", ["Step", "Wall s", "Peak MB so far"], rows(page))
            assert not page.errors, page.errors
    finally:
        server.process.terminate()
        server.process.wait()
    assert image.compiled_kernels() == compiled, "The visitor had to wait for numba."


if __name__ == "__main__":
    main()
