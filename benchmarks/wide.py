"""Every public function, estimator and selector, on inputs that nothing was tuned to.

python -m benchmarks.wide [estimates] [selectors] [functions] [commands]
"""

import itertools
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.signal import lfilter
from threadpoolctl import threadpool_limits

import tetoolkit as te
from benchmarks import peers
from benchmarks.harness import (
    cpu_with_children,
    peak_megabytes,
    print_table,
    reset_peak,
    run_parts,
    seconds,
)
from tetoolkit.estimators import ESTIMATORS
from tetoolkit.selectors import SELECTORS

SHAPES = ("smooth", "heavy-tailed", "tied")
PAIR = {"source": 0, "target": 1}


def recording(shape: str, n_channels: int, n_points: int) -> np.ndarray:
    """Autoregressive channels, of which every second one follows the one before."""
    rng, size = np.random.default_rng(82_000), (n_channels, n_points)
    noise = rng.standard_t(2, size) if shape == "heavy-tailed" else rng.normal(size=size)
    noise[1::2, 1:] += np.tanh(noise[: n_channels - 1 : 2, :-1])
    values = lfilter([1], [1, -0.95 if shape == "smooth" else -0.5], noise)
    return np.round(values) if shape == "tied" else values


def suited(values: np.ndarray, estimator: str) -> np.ndarray:
    """The values, or for "discrete" their quartiles."""
    if estimator != "discrete":
        return values
    return np.digitize(values, np.quantile(values, [0.25, 0.5, 0.75]))


def cost(work: Callable[[], Any], is_small: bool) -> tuple[float, float]:
    """CPU milliseconds and the process's peak MB. Small inputs come first, and warm the caches."""
    reset_peak()
    return 1e3 * seconds(work, 2 if is_small else 1), peak_megabytes()


def estimates() -> None:
    def rows() -> Iterator[list[Any]]:
        te.transfer_entropy(recording("smooth", 2, 10_000), **PAIR)
        for n_points, shape in itertools.product((200, 20_000, 1_000_000), SHAPES):
            values = recording(shape, 2, n_points)
            works = (
                partial(te.transfer_entropy, suited(values, name), **PAIR, estimator=name)
                for name in ESTIMATORS
            )
            times, peaks = zip(*(cost(work, n_points == 200) for work in works), strict=True)
            ratio: float | str = ""  # benchmarks.speed times the peers at a million points
            if n_points < 1_000_000:
                x, y = te.Knn().prepare(values, np.random.default_rng(0))[:, None]
                theirs = seconds(partial(peers.ckdtree_cmi, x[:, :-1], y[:, 1:], y[:, :-1]), 2)
                ratio = 1e3 * theirs / times[0]
            yield [n_points, shape, *times, max(peaks), ratio]

    header = ["Points", "Shape", *ESTIMATORS, "Peak MB", "cKDTree / knn"]
    print_table("te.transfer_entropy, CPU ms", header, rows())


def selectors() -> None:
    def network(selector: str, estimator: str, values: np.ndarray) -> tuple[Any, float]:
        if selector == "disr" and not ESTIMATORS[estimator].symbolic:
            return "", 0.0
        options = {"selector": selector, "estimator": estimator, "workers": 1, "progress": False}
        work = partial(te.infer_network, suited(values, estimator), max_lag=3, **options)
        return cost(work, values.size < 1000)

    def rows() -> Iterator[list[Any]]:
        for shape, size, names in (
            ("smooth", (3, 200), SELECTORS),
            ("heavy-tailed", (6, 1000), SELECTORS),
            ("tied", (100, 500), ("calibrated", "la1")),
            ("smooth", (3, 100_000), ("calibrated",)),
        ):
            values = recording(shape, *size)
            for name in names:
                times, peaks = zip(*(network(name, e, values) for e in ESTIMATORS), strict=True)
                yield [f"{size[0]} x {size[1]:,}, {shape}", name, *times, max(peaks)]
            if size[0] < 100:
                theirs, peak = cost(partial(peers.pcmci_p_values, values, 3, "ParCorr"), True)
                yield ["", "PCMCI with ParCorr", "", theirs, "", "", peak]

    print_table("te.infer_network, CPU ms", ["Input", "Selector", *ESTIMATORS, "Peak MB"], rows())


def function_calls(n_points: int, folder: Path) -> dict[str, Callable[[], Any]]:
    """One call of each public function that `estimates` and `selectors` leave out."""
    data = te.select(recording("heavy-tailed", 3, n_points)).assign_attrs(sampling_rate=100)
    x, y, z = data.values
    net, truth = te.infer_network(data, progress=False), np.eye(3, k=1, dtype=bool)
    data.to_pandas().T.to_csv(folder / "data.csv")
    study = {"n_samples": n_points, "estimator": "linear", "n_realizations": 5, "workers": 1}
    calls = {
        te.cmi: ((x, y), {"given": z}),
        te.cmi_test: ((x, y), {"given": z}),
        te.transfer_entropy_test: ((data,), PAIR),
        te.mutual_information: ((data,), PAIR),
        te.mutual_information_test: ((data,), PAIR),
        te.active_information_storage: ((data,), {"channel": 0}),
        te.active_information_storage_test: ((data,), {"channel": 0}),
        te.choose_history: ((data,), {"channel": 0}),
        te.delay_scan: ((data,), {**PAIR, "max_lag": 3}),
        te.windowed_transfer_entropy: ((data,), {**PAIR, "window": 100, "step": 100}),
        **dict.fromkeys((te.network_flow, te.network_intervals), ((data, net), {})),
        **dict.fromkeys((te.network_response, te.network_spectrum), ((data, net), {})),
        te.report: ((data, net, folder / "report.html"), {"overwrite": True}),
        te.rank_drivers: ((data,), {}),
        te.windowed_network: ((data,), {"window": max(100, n_points // 10)}),
        te.decompose: ((data,), {"sources": [0, 2], "target": 1}),
        te.bin_events: ((list(np.abs(data.values).cumsum(axis=1)),), {"width": 1}),
        te.normalized_transfer_entropy: ((data,), {**PAIR, "local": True}),
        te.entropy_terms: ((data,), PAIR),
        **dict.fromkeys((te.symbolize, te.check, te.select, te.detrend), ((data,), {})),
        te.difference: ((data,), {}),
        te.resample: ((data, 50), {}),
        te.load: ((folder / "data.csv",), {}),
        te.save: ((net, folder / "net.nc"), {"overwrite": True}),
        te.simulate: (("G",), {"n_samples": n_points}),
        te.sweep: (("B",), study),
        te.estimator_accuracy: ((), {"n_samples": n_points, "n_realizations": 5}),
        **dict.fromkeys((te.score, te.roc_curve), ((net, truth), {})),
        **dict.fromkeys((te.link_table, te.to_networkx, te.centrality), ((net,), {})),
        te.compare_networks: (([net] * 8, [net] * 8), {}),
    }
    return {
        **{f.__name__: partial(f, *args, **options) for f, (args, options) in calls.items()},
        "stream_sweep": lambda: list(te.stream_sweep("B", **study)),
        "plot.causal_matrix, saved": lambda: te.plot.save(
            te.plot.causal_matrix(net), folder / "net.html", overwrite=True
        ),
        "plot.signals, saved": lambda: te.plot.save(
            te.plot.signals(data), folder / "data.html", overwrite=True
        ),
        "For scale: one cKDTree CMI": partial(peers.ckdtree_cmi, x[None], y[None], z[None]),
    }


def functions() -> None:
    costs: dict[str, list[float]] = {}
    for n_points in (200, 20_000):
        with tempfile.TemporaryDirectory() as folder:
            for name, work in function_calls(n_points, Path(folder)).items():
                costs.setdefault(name, []).extend(cost(work, n_points == 200))
    rows = ([name, small, large, peak] for name, (small, _, large, peak) in costs.items())
    header = ["Function", "200 points", "20,000 points", "Peak MB"]
    print_table("The other functions, on 3 heavy-tailed channels, CPU ms", header, rows)


def commands() -> None:
    def run(*arguments: Any) -> list[Any]:
        command = [sys.executable, "-m", "tetoolkit", *map(str, arguments)]
        work = partial(subprocess.run, command, cwd=folder, check=True, capture_output=True)
        return [f"`{' '.join(command[2:])}`", seconds(work, 1, cpu_with_children)]

    with tempfile.TemporaryDirectory() as folder:
        for name, size in (("3x200.csv", (3, 200)), ("20x5000.csv", (20, 5000))):
            np.savetxt(Path(folder, name), recording("heavy-tailed", *size).T, delimiter=",")
        lines = (
            ["--help"],
            ["infer", "3x200.csv"],
            ["infer", "3x200.csv", "--out", "net.nc"],
            ["infer", "20x5000.csv"],
        )
        print_table("The command line", ["Command", "CPU s"], (run(*line) for line in lines))


def main() -> None:
    warnings.simplefilter("ignore", te.DataWarning)
    with threadpool_limits(1):
        run_parts({part.__name__: part for part in (estimates, selectors, functions, commands)})


if __name__ == "__main__":
    main()
