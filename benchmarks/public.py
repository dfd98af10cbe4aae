"""The default on others' benchmarks and on long real recordings.

python -m benchmarks.public [benchmarks] [spikes] [long]
"""

import sys
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from threadpoolctl import threadpool_limits

import tetoolkit as te
from benchmarks.calibrated import SEED, auroc
from benchmarks.harness import SHARED, in_fresh_process, print_table, run_parts, seconds

DATA = SHARED / "data"


def benchmark(name: str) -> tuple[xr.DataArray, np.ndarray]:
    file = np.load(DATA / "benchmarks" / f"{name}.npz")
    data, truth = file["data"], file["truth"].astype(bool)
    np.fill_diagonal(truth, False)
    return xr.DataArray(data, dims=("trial", "channel", "time")[-data.ndim :]), truth


def timed(make: Callable[[], Any], options: dict[str, Any]) -> tuple[xr.Dataset, float]:
    """The network of ``make()`` on one core, and its CPU seconds without compilation."""
    warnings.simplefilter("ignore", te.DataWarning)
    estimator, data = options.get("estimator", "knn"), make()
    te.infer_network(te.simulate("oscillators", mixing=0.3, n_samples=1000), estimator=estimator)
    start = time.process_time()
    with threadpool_limits(1):
        network = te.infer_network(data, workers=1, progress=False, **options)
    return network, time.process_time() - start


def scored(network: xr.Dataset, truth: np.ndarray) -> list[str]:
    found = network["significant"].values
    f1 = 2 * (found & truth).sum() / (found.sum() + truth.sum())
    counts = f"{(found & truth).sum()} of {truth.sum()}", str((found & ~truth).sum())
    return [*counts, f"{f1:.2f}", f"{auroc(network['evidence'].values, truth):.3f}"]


def _data_of(name: str) -> xr.DataArray:
    return benchmark(name)[0]


def benchmarks() -> None:
    def row(name: str) -> list[Any]:
        network, taken = timed(partial(_data_of, name), {})
        return [name, *scored(network, benchmark(name)[1]), taken]

    header = ["Set", "Found", "False", "F1", "AUROC", "CPU s"]
    print_table("Others' benchmarks", header, map(row, ["lorenz96", "lotka_volterra", "genes"]))


def var_fit(values: np.ndarray, order: int = 5) -> np.ndarray:
    """The coefficients of a vector autoregression, by the normal equations."""
    past = np.vstack([values[:, order - lag : -lag] for lag in range(1, order + 1)], dtype=float)
    return np.linalg.solve(past @ past.T, past @ values[:, order:].T)


def spikes() -> None:
    def rows() -> Iterator[list[Any]]:
        data, truth = benchmark("spikes")
        with threadpool_limits(1):
            one = seconds(partial(var_fit, data.values), 2)
        for estimator in ("linear", "knn"):
            work = timed, partial(_data_of, "spikes"), {"estimator": estimator}
            (network, taken), peak = in_fresh_process(*work)
            yield [f"`{estimator}`", *scored(network, truth), taken, taken / one, peak]

    header = ["Estimator", "Found", "False", "F1", "AUROC", "CPU s", "In VAR fits", "Peak MB"]
    print_table("Spikes: 20 channels of 720,000 points", header, rows())


def _ecog(name: str, rate: int) -> xr.DataArray:
    data = te.load(DATA / "seizure_ecog" / f"{name}_clean.mat", sampling_rate=400)
    return data if rate == 400 else te.resample(data, rate)


def long() -> None:
    wide = partial(te.simulate, "random", n_channels=256, n_samples=5000, seed=SEED)
    cases = {
        "Danube, 31 x 18,628": (partial(te.load, DATA / "danube/discharge_1960_2010.csv"), {}),
        "ECoG at 400 Hz, 76 x 4,000": (partial(_ecog, "sz5_pre", 400), {}),
        "Ictal ECoG at 100 Hz, 76 x 1,000, lag 8": (partial(_ecog, "sz5_ict", 100), {"max_lag": 8}),
        "`random`, 256 x 5,000": (wide, {}),
    }

    def rows() -> Iterator[list[Any]]:
        for name, case in cases.items():
            (network, taken), peak = in_fresh_process(timed, *case)
            f1 = f"{float(te.score(network)['f1']):.3f}" if "truth" in network else ""
            yield [name, int(network["significant"].sum()), f1, taken, peak]

    print_table("Long and wide records", ["Data", "Links", "F1", "CPU s", "Peak MB"], rows())


if __name__ == "__main__":
    if not DATA.is_dir():
        print("These benchmarks need the folder ../shared, with the recordings.")
        sys.exit()
    run_parts({part.__name__: part for part in (benchmarks, spikes, long)})
