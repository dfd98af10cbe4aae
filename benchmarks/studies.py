"""Studies as labs run them.

Run ``python -m benchmarks.studies [eeg] [spectra] [regions] [parts] [spikes]``.
"""

import itertools
import os
import time
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import xarray as xr
from scipy.ndimage import label
from scipy.signal import lfilter

import tetoolkit as te
from benchmarks.harness import SHARED, print_table, run_parts

N_STUDIES = int(os.environ.get("N_STUDIES", 20))
N_SUBJECTS = 12
FIRST_SEED = 10_000  # lower seeds were used in development
ONE_CORE: dict[str, Any] = {"workers": 1, "progress": False}
LINK = {"source": "Oz", "target": "Fz"}
LINK_TIME = 0.2 - 1 / 40, 0.4 + 1 / 40  # the filter spreads it by a period of its upper edge


def judged(result: xr.Dataset, has_link: bool = True) -> tuple[bool, bool, bool]:
    """Whether the link is found at its time, whether at another, and whether another pair is.

    A window is at the link's time if it overlaps it, and a cluster if one of its windows does.
    """
    significant = result["significant"]
    overlaps = (result["window_end"] >= LINK_TIME[0]) & (result["window_start"] < LINK_TIME[1])
    link = significant.sel(LINK) & has_link
    if result.attrs.get("correction") == "cluster":
        clusters = label(link)[0]
        overlaps = np.isin(clusters, clusters[link & overlaps])
    others = int(significant.sum() - link.sum())
    return bool((link & overlaps).any()), bool((link & ~overlaps).any()), others > 0


def study(number: int) -> list[float]:
    """One study with default settings: shares of its subjects, then its group tests."""
    seeds = FIRST_SEED + N_SUBJECTS * number + np.arange(N_SUBJECTS)
    subjects = [te.simulate_eeg(seed=seed) for seed in seeds]
    start = time.process_time()
    off, on = (
        [te.windowed_network(te.select(s, condition=name), **ONE_CORE) for s in subjects]
        for name in ("ignored", "attended")
    )
    change = te.compare_networks(off, on, paired=True)
    seconds = time.process_time() - start
    alone = np.array([judged(each) for each in on])
    row = [
        np.mean(alone[:, 0] & ~alone[:, 1]),
        np.mean([*alone[:, 1:].any(axis=1), *(judged(each, False)[2] for each in off)]),
    ]
    clusters = te.compare_networks(off, on, paired=True, correction="cluster")
    for result in (change, clusters, te.compare_networks(on)):
        found, *false = judged(result)
        row += [found, any(false)]
    return [*row, seconds]


def eeg() -> None:
    """Simulated event-related studies of 12 subjects, two conditions and 60 trials of each."""
    tests = ("Difference", "Difference, clusters", "Link in the group")
    header = ["Study", "Subjects with the link at its time only", "Recordings with anything false"]
    header += [f"{test}: {what}" for test in tests for what in ("found", "anything false")]

    def rows() -> Iterator[tuple[Any, ...]]:
        done = []
        for number in range(N_STUDIES):
            done.append(np.array(study(number), float))
            yield number, *done[-1]
        yield "Mean", *np.mean(done, axis=0)

    print_table("An EEG study", [*header, "CPU seconds"], rows())


def spectra() -> None:
    """Group tests over frequency. Channel 0 may drive 1, and 2 is a rhythm that stands apart."""
    n_studies, rng = 40, np.random.default_rng(FIRST_SEED)

    def subject(gain: float, n_trials: int) -> xr.Dataset:
        values = rng.normal(size=(n_trials, 3, 150))
        values[:, 2] = lfilter([1], [1, -1.2, 0.8], values[:, 2])
        values[:, 1, 4:] += gain * values[:, 0, :-4]
        data = xr.DataArray(values[..., 50:], dims=("trial", "channel", "time"))
        network = te.infer_network(data, estimator="linear", max_lag=5, workers=1)
        return te.network_spectrum(data, network, all_pairs=True, n_frequencies=16)

    def outcomes() -> Iterator[list[bool]]:
        few, many, linked = (
            [subject(*kind) for _ in range(N_SUBJECTS)] for kind in ((0, 8), (0, 40), (0.3, 8))
        )
        for groups in ((few, linked), (few, many), (linked,)):
            row = []
            for correction in ("fwer", "cluster"):
                test = te.compare_networks(*groups, correction=correction, n_permutations=1000)
                pairs = test["significant"].any("frequency").values
                is_found = bool(pairs[0, 1]) and groups[-1] is linked
                row += [is_found, pairs.sum() > is_found]
            yield row

    counts = np.sum([list(outcomes()) for _ in range(n_studies)], axis=0).tolist()
    names = ("No link against a link", "8 against 40 trials, no link", "One group with a link")
    header = ["Test", "fwer: found", "fwer: any false", "Clusters: found", "Clusters: any false"]
    rows = ([name, *row] for name, row in zip(names, counts, strict=True))
    print_table(f"Spectra: counts among {n_studies} studies", header, rows)


def regions() -> None:
    """Three regions of six channels and 1,000 points, of which the first drives the second."""
    size, n_runs = 6, 20
    groups = {name: range(size * i, size * (i + 1)) for i, name in enumerate("ABC")}
    patterns = {
        "No link": lambda rng: np.zeros((size, size)),
        "All to all, 0.025": lambda rng: np.full((size, size), 0.025),
        "All to all, ±0.05": lambda rng: rng.choice([-0.05, 0.05], (size, size)),
        "One to one, 0.08": lambda rng: 0.08 * np.eye(size),
        "One pair, 0.15": lambda rng: np.diag([0.15] + [0] * (size - 1)),
    }

    def outcomes(pattern: Callable[[Any], np.ndarray], seed: int) -> tuple[bool, ...]:
        rng = np.random.default_rng(FIRST_SEED + seed)
        noise = rng.normal(size=(3, size, 1000)) + 0.3 * rng.normal(size=(3, 1, 1000))
        weights = pattern(rng)
        noise[1] += weights @ np.roll(noise[0], 2, axis=1)
        data = lfilter([1], [1, -0.4], noise)
        options = {"max_lag": 3, "estimator": "linear", "workers": 1}
        pooled = te.infer_network(data.reshape(-1, 1000), groups=groups, **options)["significant"]
        single = te.infer_network(data.reshape(-1, 1000), **options)["significant"]
        means = te.infer_network(data.mean(axis=1), **options)["significant"]
        found = pooled.values[0, 1]
        false = int(pooled.sum()) > (found and weights.any())
        return found, single.values[:size, size : 2 * size].any(), means.values[0, 1], false

    print_table(
        f"Regions: the share of {n_runs} data sets in which A drives B",
        [
            "Weights",
            "`groups=`",
            "Any pair of channels",
            "Means of regions",
            "`groups=`: any false",
        ],
        (
            [name, *np.mean([outcomes(pattern, seed) for seed in range(n_runs)], axis=0)]
            for name, pattern in patterns.items()
        ),
    )


def parts() -> None:
    """The decomposition beside its known values, in bits, from 20,000 points."""
    rng = np.random.default_rng(FIRST_SEED)
    a, b = rng.integers(2, size=(2, 20_000))
    x, other, noise = rng.normal(size=(3, 20_000))
    cases = {
        "XOR": (a, b, a ^ b, [0, 0, 0, 1], None),
        "AND": (a, b, a & b, [0, 0, 1.5 - 0.75 * np.log2(3), 0.5], None),
        "A copy of one source": (a, b, a, [1, 0, 0, 0], None),
        "A copy of two equal sources": (a, a, a, [0, 0, 1, 0], None),
        "A copy of both sources": (a, b, 2 * a + b, [1, 1, 0, 0], None),
    }
    for r, estimator in itertools.product((0, 0.8), ("linear", "knn")):
        y, variance = r * x + np.sqrt(1 - r**2) * other, 2.25 + r
        by_x, by_y = (-np.log2(1 - c**2 / variance) / 2 for c in (1 + r / 2, 0.5 + r))
        known = [by_x - by_y, 0, by_y, np.log2(variance) / 2 - by_x]
        cases[f"Gaussian, r = {r}, {estimator}"] = x, y, x + y / 2 + noise, known, estimator

    def row(name: str, case: tuple[Any, ...]) -> tuple[str, ...]:
        first, second, target, known, estimator = case
        data = {"a": first, "b": second, "c": np.roll(target, 1)}
        found = te.decompose(
            data, sources=["a", "b"], target="c", estimator=estimator, units="bits"
        )
        values = [*found["unique"].values, found["redundant"], found["synergistic"]]
        return name, *(f"{v:z.3f} ({k:.3f})" for v, k in zip(values, known, strict=True))

    header = ["Target", "Unique to a", "Unique to b", "Redundant", "Synergistic"]
    print_table("Estimate (known value)", header, itertools.starmap(row, cases.items()))


def spikes() -> None:
    """An hour of 20 simulated neurons with 18 synapses, from the spike times."""
    file = np.load(SHARED / "data/benchmarks/spikes.npz")
    start = time.process_time()
    counts = te.bin_events(file["spike_times"], channels=file["spike_channels"], width=0.005)
    binned = time.process_time()
    net = te.infer_network(counts, estimator="linear", **ONE_CORE)
    found, true = net["significant"].values, file["truth"] != 0
    signs = net["sign"].values[found & true]
    row = [int((found & true).sum()), int((found & ~true).sum())]
    row += [2 * row[0] / (found.sum() + true.sum()), int((signs > 0).sum()), int((signs < 0).sum())]
    header = ["Found of 18", "False", "F1", "Excitatory", "Inhibitory", "Binning, s", "Network, s"]
    print_table("Spikes", header, [[*row, binned - start, time.process_time() - binned]])


if __name__ == "__main__":
    warnings.simplefilter("ignore", te.DataWarning)
    run_parts({part.__name__: part for part in (eeg, spectra, regions, parts, spikes)})
