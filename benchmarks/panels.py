"""The panels in real JupyterLab: the explorer's latency and frame rate, then memory and threads.

The server and its kernel are held to one core. Times are taken in the browser. The part ``cpu``
needs none, and counts processor time, which a busy machine disturbs less.
"""

import itertools
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import psutil

import tetoolkit as te
from benchmarks.harness import print_table, run_parts
from tests.browser import open_page
from tests.panels.jupyter import Hand, open_notebook, run_cell, serve, write_notebook

# Each panel's call and one of its sliders. Fewer realizations only end the streams sooner.
PANELS = {
    "Explorer": ("explorer(n_realizations=12)", "Coupling c"),
    "Sweep": ("sweep(n_realizations=3)", "Observation noise"),
    "Search stepper": ("stepper()", "Observation noise"),
    "Estimator lab": ("estimator_lab(n_realizations=10)", "Coupling"),
    "Flow in time": ("flow()", "Coupling c"),
    "Your data": ("your_data()", "Time"),
}
TIMED_MOVES, MILLISECONDS_WATCHED = 9, 3000
ALL_MOVES, MILLISECONDS_BETWEEN = 200, 80
SAME_FRAME = 0.04  # seconds; the kernel rests longer than this between frames

# Logs each key press, and each change to a plot once the browser is about to draw it.
WATCH = """() => {
    window.log = []
    addEventListener("keydown", event => log.push(["move", event.timeStamp]), true)
    const prototype = Bokeh.require("document").Document.prototype
    const apply = prototype.apply_json_patch
    prototype.apply_json_patch = function (...patch) {
        apply.apply(this, patch)
        const entry = [this.roots()[0].name, NaN]
        log.push(entry)
        requestAnimationFrame(() => setTimeout(() => entry[1] = performance.now()))
    }
}"""


def time_a_move(page: Any, hand: Hand, direction: int) -> tuple[float, float, float, float]:
    """Seconds to the new signals, to the first matrix and to the last, and frames a second."""
    page.evaluate("log = []")
    hand.nudge("Coupling c", direction)
    page.wait_for_function("log.some(([name]) => name == 'signals')")
    page.wait_for_function(
        "log.slice(log.findIndex(([name]) => name == 'signals')).some(([name]) => name == 'roc')"
    )
    page.wait_for_timeout(MILLISECONDS_WATCHED)
    log = page.evaluate("log")
    moved = dict(log)["move"]
    fresh = itertools.dropwhile(lambda entry: entry[0] != "signals", log)
    times: dict[str, list[float]] = {}
    for name, painted in fresh:
        times.setdefault(name, []).append((painted - moved) / 1000)
    matrices = [each for name, each in times.items() if name.startswith("matrix")]
    updates = np.sort(np.concatenate(matrices))
    updates = updates[np.isfinite(updates)]
    rate = (np.diff(updates) > SAME_FRAME).sum() / (updates[-1] - updates[0])
    return times["signals"][0], updates[0], max(each[0] for each in matrices), rate


def explorer_speed(page: Any) -> None:
    run_cell(page, 0)
    hand = Hand(page, "Explorer")
    hand.panel.locator(".te-scores .te-meter").first.wait_for()
    page.evaluate(WATCH)
    moves = np.array([time_a_move(page, hand, -1) for _ in range(TIMED_MOVES)])
    names = ["Signals (s)", "First matrix (s)", "All three matrices (s)", "Frames a second"]
    print_table(
        f"The explorer's default view, over {TIMED_MOVES} slider moves",
        ["", "Median", "Least", "Most"],
        (
            [name, *np.quantile(each, [0.5, 0, 1])]
            for name, each in zip(names, moves.T, strict=True)
        ),
    )


def memory_and_threads(page: Any, kernel: psutil.Process) -> None:
    hands = [Hand(page, title) for title in PANELS]
    for index in range(1, len(hands)):
        run_cell(page, index)

    def at_rest() -> tuple[float, int]:
        for hand in hands:
            hand.panel.locator(".te-status[data-state=done]").wait_for(state="attached")
        page.wait_for_timeout(1000)
        return kernel.memory_info().rss / 1e6, kernel.num_threads()

    before, during = at_rest(), []
    for index, (hand, (_, slider)) in enumerate(zip(hands, PANELS.values(), strict=True)):
        page.evaluate("i => jupyterapp.shell.currentWidget.content.scrollToItem(i)", index)
        for move in range(index, ALL_MOVES, len(hands)):
            is_outward = (move < ALL_MOVES // 2) == (slider == "Observation noise")
            hand.nudge(slider, 1 if is_outward else -1)
            page.wait_for_timeout(MILLISECONDS_BETWEEN)
            during.append((kernel.memory_info().rss / 1e6, kernel.num_threads()))
    print_table(
        f"One kernel with all six panels, through {ALL_MOVES} slider moves",
        ["", "Memory (MB)", "Threads"],
        [
            ["Before", *before],
            ["Most", *map(max, zip(*during, strict=True))],
            ["After", *at_rest()],
        ],
    )


def processor_time() -> None:
    """What the kernel spends between a move and each matrix, in computing and in drawing."""
    panel = te.panels.explorer(n_realizations=1).wait()
    panel._worker.submit = lambda run: None  # this thread does the worker's part
    moves = []
    for move in range(TIMED_MOVES):
        start, times = time.process_time(), []
        panel.set(coupling=0.99 - move / 100)
        for frame in panel._run.frames:
            panel._draw(frame, panel._run.settings)
            times.append(time.process_time() - start)
        moves.append(times)
    names = ["Signals", "First matrix", "Second matrix", "Third matrix, ROC and scores"]
    rows = zip(names, np.median(moves, axis=0), strict=True)
    print_table("The kernel's processor time after a move", ["", "Median (s)"], map(list, rows))


def in_browser() -> None:
    with tempfile.TemporaryDirectory() as name, open_page() as page:
        folder = Path(name)
        cells = [f"import tetoolkit as te\nte.panels.{call}" for call, _ in PANELS.values()]
        write_notebook(folder / "course" / "00_start.ipynb", *cells)
        with serve(folder, "course") as (process, address):
            server = psutil.Process(process.pid)
            server.cpu_affinity(server.cpu_affinity()[-1:])  # the kernel inherits it
            open_notebook(page, address)
            explorer_speed(page)
            kernel = next(each for each in server.children() if "ipykernel" in str(each.cmdline()))
            memory_and_threads(page, kernel)


def main() -> None:
    run_parts({"cpu": processor_time, "browser": in_browser})


if __name__ == "__main__":
    main()
