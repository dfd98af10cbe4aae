"""Timing, peak memory and Markdown tables, for all benchmarks."""

import multiprocessing
import os
import resource
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

SHARED = Path(__file__).resolve().parents[2] / "shared"


def seconds(
    work: Callable[[], Any], repeat: int = 3, clock: Callable[[], float] = time.process_time
) -> float:
    """The least time of ``repeat`` runs: CPU time, unless another clock is given."""
    times = []
    for _ in range(repeat):
        start = clock()
        work()
        times.append(clock() - start)
    return min(times)


def cpu_with_children() -> float:
    """A clock for `seconds` that counts the CPU time of finished child processes too."""
    return sum(os.times()[:4])


def peak_megabytes() -> float:
    """The most memory that this process has held."""
    status = Path("/proc/self/status")
    if status.exists():  # Linux lets ru_maxrss carry over from the parent process
        return int(status.read_text().split("VmHWM:")[1].split()[0]) / 1e3
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def reset_peak() -> None:
    """Let `peak_megabytes` start again from the memory now held. Only Linux can."""
    if sys.platform == "linux":
        Path("/proc/self/clear_refs").write_text("5")


def _with_peak(work: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    return work(*arguments), peak_megabytes()


def in_fresh_process(work: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    """``work(*arguments)`` from a new interpreter, and that interpreter's peak memory in MB."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_with_peak, work, *arguments).result()


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Print each row as soon as it is there. Floats get three significant digits."""

    def cell(value: Any) -> str:
        if isinstance(value, float):
            return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
        return f"{value:,}" if isinstance(value, int) else str(value)

    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(cell, row))} |", flush=True)


def run_parts(parts: Mapping[str, Callable[[], None]]) -> None:
    """Run the parts named on the command line, or all of them."""
    names = sys.argv[1:] or list(parts)
    if unknown := [name for name in names if name not in parts]:
        sys.exit(f"Unknown part {unknown[0]!r}. Choose from: {', '.join(parts)}.")
    for name in names:
        parts[name]()
