"""Large and real inputs with default settings.

python -m benchmarks.large_inputs [large] [files] [recordings]
"""

import os
import resource
import tempfile
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.signal import lfilter

import tetoolkit as te
from benchmarks.harness import SHARED, in_fresh_process, print_table, run_parts, seconds

CAP_BYTES = 2 * 10**9
SEED = 47_000


def chain(shape: tuple[int, int, int], memory: float = 0.5, seed: int = SEED) -> xr.DataArray:
    """``(channel, trial, time)`` autoregressions. Each odd channel follows the one before."""
    n_channels, n_trials, n_times = shape
    values = np.random.default_rng(seed).normal(size=(n_channels, n_trials, n_times + 60))
    for channel in range(n_channels):
        if channel % 2:
            values[channel, :, 1:] += (1 - memory) * values[channel - 1, :, :-1]
        values[channel] = lfilter([1], [1, -memory], values[channel])
    return xr.DataArray(values[..., 60:], dims=("channel", "trial", "time"))


def with_effects(data: xr.DataArray, seed: int = SEED) -> xr.DataArray:
    """``data`` plus baselines that the channels mostly share, and a response that spreads."""
    n_channels, n_trials, n_times = data.shape
    levels = np.random.default_rng([seed, 1]).normal(size=(1 + n_channels, n_trials, 1))
    time = np.linspace(0, 1, n_times) - np.linspace(0.4, 0.5, n_channels)[:, None, None]
    return data + 4 * levels[0] + 2 * levels[1:] + 4 * np.exp(-100 * time**2)


def mistakes(network: xr.Dataset) -> tuple[int, int]:
    """The false and the missed links of a `chain`."""
    found = network["significant"].values
    truth = np.eye(len(found), k=1, dtype=bool) & (np.arange(len(found)) % 2 == 1)
    return int((found & ~truth).sum()), int((truth & ~found).sum())


def _capped(make: Callable[[], Any]) -> tuple[xr.Dataset, float]:
    """The default network of ``make()`` and its CPU time, within 2 GB of address space."""
    resource.setrlimit(resource.RLIMIT_AS, (CAP_BYTES, CAP_BYTES))
    warnings.simplefilter("ignore", te.DataWarning)
    te.infer_network(chain((2, 1, 300)), progress=False)  # loads the kernels
    data, start = make(), sum(os.times()[:4])  # worker processes included
    return te.infer_network(data, progress=False), sum(os.times()[:4]) - start


def _trials_with_effects(shape: tuple[int, int, int]) -> xr.DataArray:
    return with_effects(chain(shape))


def large() -> None:
    shapes = [(5, 1, 1000), (5, 1, 10_000), (50, 1, 1000), (50, 1, 10_000), (5, 1000, 100)]

    def rows() -> Iterator[list[Any]]:
        for shape in shapes:
            make = partial(_trials_with_effects if shape[1] > 1 else chain, shape)
            (network, taken), peak = in_fresh_process(_capped, make)
            yield [*shape, taken, peak, *mistakes(network)]

    header = ["Channels", "Trials", "Points", "CPU s", "Peak MB", "False links", "Missed links"]
    print_table("Large inputs under a 2 GB cap", header, rows())


def files() -> None:
    def rows() -> Iterator[list[Any]]:
        for n_channels, n_times in ((5, 1000), (50, 10_000), (5, 1_000_000)):
            frame = chain((n_channels, 1, n_times))[:, 0].T.to_pandas().add_prefix("c")
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, "data.csv")
                frame.to_csv(path, index=False, float_format="%.6f")
                ours, theirs = (seconds(partial(read, path)) for read in (te.load, pd.read_csv))
                _, peak = in_fresh_process(te.load, path)
                yield [n_channels, n_times, path.stat().st_size / 1e6, ours, ours / theirs, peak]

    header = ["Channels", "Points", "MB", "te.load, CPU s", "Times pandas.read_csv", "Peak MB"]
    print_table("Reading a CSV file", header, rows())


def recordings() -> None:
    data = SHARED / "data"
    cases = {
        "15 subjects as trials": sorted(data.glob("cardiovascular/s-*.mat")),
        "Full sleep record": data / "sleep_apnoea/SFI-heartRate_breathVol_bloodOx.txt",
        "ECoG of rank 75": data / "seizure_ecog/sz1_pre_clean.mat",
        "Quantised ECoG": data / "seizure_ecog/sz5_pre_clean.mat",
        "Danube": data / "danube/discharge_1960_2010.csv",
    }

    def rows() -> Iterator[list[Any]]:
        for name, path in cases.items():
            (network, taken), peak = in_fresh_process(_capped, partial(te.load, path))
            sizes = (
                network.sizes["target"],
                network.attrs["n_rows"],
                int(network["significant"].sum()),
            )
            yield [name, *sizes, "yes" if np.isfinite(network["te"]).all() else "no", taken, peak]

    if not data.is_dir():
        print(f"\nSkipped the real recordings: {data} is absent.")
        return
    header = ["Recording", "Channels", "Usable rows", "Links", "All finite", "CPU s", "Peak MB"]
    print_table("Real recordings under a 2 GB cap", header, rows())


def main() -> None:
    run_parts({"large": large, "files": files, "recordings": recordings})


if __name__ == "__main__":
    main()
