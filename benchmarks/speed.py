"""The speed targets, each as a ratio to a peer in the same run.

python -m benchmarks.speed [short] [long] [tests] [networks] [ecog] [cores] [start]
"""

import itertools
import os
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

import tetoolkit as te
from benchmarks import peers
from benchmarks.harness import (
    SHARED,
    cpu_with_children,
    in_fresh_process,
    print_table,
    run_parts,
    seconds,
)
from benchmarks.pairwise import milliseconds
from benchmarks.wide import PAIR, recording

SEED = 81_000
wall_seconds = partial(seconds, clock=time.perf_counter)


def model_d_rows(n_rows: int, n_given: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A source, a target and conditions, as in the search of Model D's x4, in normal scores."""
    signal = te.simulate("D", n_samples=n_rows + 2, seed=SEED)["signal"].values
    terms = [signal[0, :-2], signal[3, 2:], signal[3, 1:-1], signal[4, 1:-1], signal[2, 1:-1]]
    rows = te.Knn().prepare(np.array(terms), np.random.default_rng(SEED))
    return rows[:1], rows[1:2], rows[2 : 2 + n_given]


def fastest_peer(rows: tuple[np.ndarray, ...], value: float, repeat: int) -> tuple[str, float]:
    """The quickest peer and its CPU time, having checked that each gives our value."""
    times = {}
    for name, peer in peers.KNN_CMI.items():
        values: list[float] = []
        times[name] = seconds(lambda: values.append(peer(*rows)), repeat)  # noqa: B023
        assert abs(values[0] - value) < 2e-3, (name, values[0], value)  # tigramite adds noise
    return min(times.items(), key=lambda entry: entry[1])


def short() -> None:
    te.cmi(*model_d_rows(20_000, 0)[:2])  # compiles the kernels that short series put off

    def rows() -> Iterator[list[Any]]:
        ratios = []
        for n_rows, n_given in itertools.product((256, 1024), (1, 3)):
            x, y, given = model_d_rows(n_rows, n_given)
            test = partial(te.cmi_test, x, y, given=given)
            peer = partial(peers.ckdtree_cmi, x, y, given)
            assert abs(test()["value"] - peer()) < 2e-3
            ours, theirs = milliseconds(test, peer, rounds=20) * [1, 101]
            ratios.append(theirs / ours)
            yield [n_rows, n_given, ours, theirs, ratios[-1]]
        yield ["Geometric mean", "", "", "", statistics.geometric_mean(ratios)]

    header = ["Points", "Conditions", "CPU ms", "101 cKDTree estimates, ms", "Ratio"]
    print_table("te.cmi_test with 100 surrogates and its interval", header, rows())


def time_one_long_estimate(n_rows: int, n_given: int) -> tuple[float, float, float]:
    x, y, given = model_d_rows(n_rows, n_given)
    te.cmi(x[:, :60_000], y[:, :60_000], given=given[:, :60_000])
    wall, cpu = time.perf_counter(), time.process_time()
    value = te.cmi(x, y, given=given)
    return value, time.process_time() - cpu, time.perf_counter() - wall


def long() -> None:
    def rows() -> Iterator[list[Any]]:
        for case in ((32_768, 1), (32_768, 3), (100_000, 1), (100_000, 3)):
            (value, cpu, wall), peak = in_fresh_process(time_one_long_estimate, *case)
            name, theirs = fastest_peer(model_d_rows(*case), value, repeat=1)
            yield [*case, cpu, wall, peak, name, theirs, theirs / cpu]

    header = [
        "Points",
        "Conditions",
        "CPU s",
        "Wall s",
        "Peak MB",
        "Fastest peer",
        "Its s",
        "Ratio",
    ]
    print_table("One te.cmi of a long series", header, rows())


def tests() -> None:
    def rows() -> Iterator[list[Any]]:
        values = recording("heavy-tailed", 2, 20_000)
        x, y = te.Knn().prepare(values, np.random.default_rng(SEED))[:, None]
        te.transfer_entropy_test(values[:, :2000], **PAIR, target_lags=[1, 2])
        for history in (1, 3):
            past = np.vstack([y[:, history - lag : -lag] for lag in range(1, history + 1)])
            peer = partial(peers.ckdtree_cmi, x[:, history - 1 : -1], y[:, history:], past)
            pair = PAIR if history == 1 else PAIR | {"target_lags": [1, 2, 3]}  # "auto" gives [1]
            works = {
                "transfer_entropy_test": (partial(te.transfer_entropy_test, values, **pair), 101)
            }
            if history == 1:
                works["delay_scan, 3 lags"] = partial(te.delay_scan, values, **pair, max_lag=3), 303
            for name, (work, n_estimates) in works.items():
                ours, theirs = milliseconds(work, peer, rounds=2) * [1e-3, 1e-3 * n_estimates]
                yield [name, history, ours, theirs, theirs / ours]

    header = ["Function", "Target lags", "CPU s", "As many cKDTree estimates, s", "Ratio"]
    print_table("Tests on 20,000 heavy-tailed points", header, rows())


def networks() -> None:
    def rows() -> Iterator[list[Any]]:
        for model, max_lag, estimator, test in (
            ("A", 5, "linear", "ParCorr"),
            ("B", 4, "linear", "ParCorr"),
            ("D", 3, "knn", "CMIknn"),
        ):
            data = te.simulate(model, n_samples=512, seed=SEED)
            peer = partial(peers.pcmci_p_values, data["signal"].values, max_lag, test)
            theirs = seconds(peer, 1 if test == "CMIknn" else 5)
            for selector in ("la1", "calibrated"):
                options = {"max_lag": max_lag, "selector": selector, "estimator": estimator}
                ours = seconds(partial(te.infer_network, data, workers=1, **options), 7)
                yield [model, estimator, selector, ours, f"PCMCI, {test}", theirs, theirs / ours]

    header = ["Model", "Estimator", "Selector", "Ours, s", "Peer", "Its s", "Ratio"]
    print_table("A network of 512 points", header, rows())


def time_one_segment(selector: str) -> float:
    warnings.simplefilter("ignore", te.DataWarning)
    data = te.load(SHARED / "data/seizure_ecog/sz5_pre_clean.mat", sampling_rate=400)
    options = {"max_lag": 8, "selector": selector, "workers": 1, "progress": False}
    data = te.resample(data, 100)
    te.infer_network(data[:3], **options)
    return seconds(partial(te.infer_network, data, **options), 1)


def ecog() -> None:
    if not SHARED.is_dir():
        print("\nThe ECoG part is skipped: the folder ../shared is absent.")
        return

    def rows() -> Iterator[list[Any]]:
        for selector in ("la1", "calibrated"):
            ours, peak = in_fresh_process(time_one_segment, selector)
            one = seconds(partial(peers.ckdtree_cmi, *model_d_rows(1024, 1)), 20)
            yield [selector, ours, peak, 4000 * one, round(ours / one)]

    header = ["Selector", "CPU s", "Peak MB", "4,000 cKDTree CMIs, s", "Cost in cKDTree CMIs"]
    print_table("One ECoG segment: 76 channels, 1,000 points, lag 8", header, rows())


def cores() -> None:
    def network(n_channels: int, **options: Any) -> Any:
        data = te.simulate("random", n_channels=n_channels, n_samples=2000, seed=SEED)
        return partial(te.infer_network, data, max_lag=5, **options)

    def rows() -> Iterator[list[Any]]:
        for selector in ("la1", "calibrated"):
            network(6, selector=selector)()
        sweep = partial(te.sweep, "A", selector="cmi", estimator="linear", max_lag=5)
        for name, work in {
            "`la1`, 16 channels of 2,000 points": network(16, selector="la1"),
            "The default, 24 channels": network(24),
            "The default, 100 channels": network(100),
            "A sweep of 600 linear networks": partial(sweep, n_realizations=600),
        }.items():
            one, two = (wall_seconds(partial(work, workers=n, progress=False), 1) for n in (1, 2))
            yield [name, one, two, one / two]

    print_table("Two idle cores", ["Work", "One worker (s)", "Two workers (s)", "Gain"], rows())


def start() -> None:
    def run(code: str, **environment: str) -> None:
        command = [sys.executable, "-W", "ignore", "-c", code]
        subprocess.run(command, env=os.environ | environment, check=True, capture_output=True)

    timed = partial(seconds, clock=cpu_with_children)
    first = "import tetoolkit as te; te.infer_network(te.simulate('D', n_samples=512))"
    with tempfile.TemporaryDirectory() as cache:
        cold = timed(partial(run, first, NUMBA_CACHE_DIR=cache), 1)
        warm = timed(partial(run, first, NUMBA_CACHE_DIR=cache), 3)
    imported = timed(partial(run, "import tetoolkit"), 3)
    floor = timed(partial(run, "import xarray, numba"), 3)
    times = {
        "import xarray, numba": floor,
        "import tetoolkit": imported,
        "The import and a first network, cache warm": warm,
        "The same, the first run ever": cold,
    }
    rows = [[work, taken, taken / floor] for work, taken in times.items()]
    print_table("Start-up", ["Work", "CPU s", "Ratio"], rows)


def main() -> None:
    warnings.simplefilter("ignore", te.DataWarning)
    with threadpool_limits(1):
        run_parts(
            {part.__name__: part for part in (short, long, tests, networks, ecog, cores, start)}
        )


if __name__ == "__main__":
    main()
