"""False positives of the pair tests: on slow series without a link, and on flawed recordings.

Run as ``python -m benchmarks.nulls [surrogates] [flaws] [clock]``.
"""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from scipy.signal import lfilter

import tetoolkit as te
from benchmarks.harness import print_table, run_parts, seconds
from tetoolkit.controls.adjustment import adjust
from tetoolkit.systems import FLAWS, SYSTEMS

N_SAMPLES = 500
PAIR = {"source": 0, "target": 1}
#: The surrogates are tried alone, without the help of the controls or of a longer history.
PLAIN = {"target_lags": 1, "controls": False}
Rng = np.random.Generator


def slow(rng: Rng, estimator: str, memory: float = 0.95, shape: tuple = (N_SAMPLES,)) -> np.ndarray:
    """An autoregression of variance 1, or for "discrete" three symbols with the same memory."""
    longer = *shape[:-1], shape[-1] + 200
    if estimator == "discrete":
        last_draw = np.maximum.accumulate(np.arange(longer[-1]) * (rng.random(longer) > memory), -1)
        return np.take_along_axis(rng.integers(3, size=longer), last_draw, -1)[..., 200:]
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.normal(size=longer))[..., 200:]


def follower(rng: Rng, estimator: str, driver: np.ndarray, memory: float = 0.9) -> np.ndarray:
    """``driver`` with slow noise of its own."""
    noise = slow(rng, estimator, memory, driver.shape)
    if estimator == "discrete":
        return np.where(slow(rng, estimator, memory, driver.shape) > 0, driver, noise)
    return driver + 0.5 * noise


def _cmi(driver_memory: float | None, shape: Callable = np.asarray) -> Callable:
    def case(rng: Rng, **options: Any) -> xr.Dataset:
        estimator = options["estimator"]
        if driver_memory is None:
            x, y, z = slow(rng, estimator, shape=(3, N_SAMPLES))
        else:
            z = slow(rng, estimator, driver_memory)
            x, y = (follower(rng, estimator, shape(z)) for _ in "xy")
        return te.cmi_test(x, y, given=z, **options)

    return case


def _of_independent(
    test: Callable, shape: tuple = (N_SAMPLES,), memory: float = 0.95, **fixed: Any
) -> Callable:
    def case(rng: Rng, **options: Any) -> xr.Dataset:
        dims = ("channel", "trial", "time") if len(shape) == 2 else ("channel", "time")
        data = xr.DataArray(slow(rng, options["estimator"], memory, (2, *shape)), dims=dims)
        plain = {"controls": False} if test is te.mutual_information_test else PLAIN
        return test(data, **PAIR, **plain, **fixed, **options)

    return case


def _reverse(rng: Rng, **options: Any) -> xr.Dataset:
    target = slow(rng, options["estimator"])
    source = follower(rng, options["estimator"], np.roll(target, 1))
    return te.transfer_entropy_test([source[1:], target[1:]], **PAIR, **PLAIN, **options)


def _common_driver(shape: tuple) -> Callable:
    def case(rng: Rng, **options: Any) -> xr.Dataset:
        z = slow(rng, options["estimator"], shape=shape)
        x, y = (follower(rng, options["estimator"], np.roll(z, lag, -1)) for lag in (0, 1))
        data = xr.DataArray([x, y, z], dims=("channel", "trial", "time"))[..., 1:]
        return te.transfer_entropy_test(data, **PAIR, **PLAIN, given=2, **options)

    return case


#: Each case is called as ``case(rng, estimator=..., **options of the test)``.
CASES: dict[str, Callable] = {
    "MI, independent": _of_independent(te.mutual_information_test),
    "MI, near-random walks": _of_independent(te.mutual_information_test, memory=0.999),
    "CMI, independent": _cmi(None),
    "CMI, given a slow common driver": _cmi(0.95),
    "CMI, given a white common driver": _cmi(0.0),
    "CMI, given a rectified common driver": _cmi(0.95, np.abs),
    "TE, independent": _of_independent(te.transfer_entropy_test),
    "TE, near-random walks": _of_independent(te.transfer_entropy_test, memory=0.999),
    "TE, against the true direction": _reverse,
    "TE, given a common driver": _common_driver((1, N_SAMPLES)),
    "TE, independent, 20 trials": _of_independent(te.transfer_entropy_test, (20, 25)),
    "TE, given a common driver, 20 trials": _common_driver((20, 25)),
    "Any of 5 delays": _of_independent(te.delay_scan, max_lag=5),
    "Any of 4 windows": _of_independent(te.windowed_transfer_entropy, window=100, step=100),
    "Any of 9 times, 50 trials": _of_independent(te.windowed_transfer_entropy, (50, 10), window=1),
}


def false_positive_rate(case: str, estimator: str, n_runs: int, **options: Any) -> float:
    """The share of runs in which anything is significant at 0.05, with 19 surrogates."""
    rng, options = np.random.default_rng([*case.encode()]), {"n_surrogates": 19, **options}
    runs = (CASES[case](rng, estimator=estimator, seed=i, **options) for i in range(n_runs))
    return float(np.mean([run["significant"].values.any() for run in runs]))


def surrogates(n_runs: int = 100) -> None:
    columns = {name: {"estimator": name} for name in ("knn", "linear", "binning", "discrete")}
    columns["linear, plain shift"] = {"estimator": "linear", "surrogates": "shift"}
    rows = (
        [case, *(f"{false_positive_rate(case, n_runs=n_runs, **c):.2f}" for c in columns.values())]
        for case in CASES
    )
    print_table(f"False positives at alpha = 0.05, of {n_runs} runs", ["Test", *columns], rows)


def _flawed(flaw: str, coupling: float | None, seed: int) -> tuple[xr.DataArray, dict, dict]:
    """Two oscillators with a flaw, and the options for their link and for its reverse."""
    sizes = {flaw: FLAWS[flaw].typical} if flaw in FLAWS else {}
    n_samples = 4000 if flaw == "te.resample" else 2000
    system = {"n_channels": 2, "n_links": 1, "n_samples": n_samples, "seed": 1000 + seed}
    sim = te.simulate("oscillators", **system, coupling=coupling, **sizes)
    source, target = ("x2", "x1") if sim["truth"][1, 0] else ("x1", "x2")
    data = sim["signal"]
    if flaw == "te.resample":
        data = te.resample(data.assign_attrs(sampling_rate=200).drop_vars("time"), rate=100)
    return data, {"source": source, "target": target}, {"source": target, "target": source}


def flaws(n_runs: int = 10) -> None:
    def found(data: xr.DataArray, **options: Any) -> bool:
        scan = te.delay_scan(data, max_lag=3, n_surrogates=19, **options)
        return bool(scan["significant"].any())

    def counts(flaw: str) -> np.ndarray:
        runs = []
        for seed in range(n_runs):
            unlinked, (linked, link, reverse) = _flawed(flaw, 0, seed)[0], _flawed(flaw, None, seed)
            cases = (unlinked, link), (linked, reverse), (linked, link)
            runs.append(
                [found(data, **pair, **m) for m in methods.values() for data, pair in cases]
            )
        return np.sum(runs, axis=0).reshape(-1, 3)

    methods: dict[str, dict] = {
        "knn": {},
        "linear": {"estimator": "linear"},
        "linear, lag 1 and no controls": {"estimator": "linear", **PLAIN},
    }
    # The average reference of two channels leaves one channel and its negative.
    names = ["none", *(name for name in FLAWS if name != "average_reference"), "te.resample"]
    rows = ([name, *(" / ".join(map(str, each)) for each in counts(name))] for name in names)
    title = f"Significant of {n_runs} runs: without a link / against the link / along the link"
    print_table(title, ["Flaw", *methods], rows)


def clock(n_runs: int = 5) -> None:
    def row(n_samples: int) -> list[Any]:
        touched, times = [], []
        for system in sorted(set(SYSTEMS) - {"automaton"}):  # its cells are truly periodic
            for seed in range(1000, 1000 + n_runs):
                values = te.simulate(system, n_samples=n_samples, seed=seed)["signal"].values
                touched += [system] * bool(adjust(values[:, None]))
            times.append(1e3 * seconds(partial(adjust, values[:, None]), 1))
        counts = f"{len(touched)} of {n_runs * len(times)}"
        return [n_samples, counts, ", ".join(sorted(set(touched))), np.median(times), max(times)]

    header = ["Points", "With a term", "In", "Median time (ms)", "Longest (ms)"]
    print_table("Functions of time in clean systems", header, map(row, (512, 2000, 10_000)))


def main() -> None:
    warnings.simplefilter("ignore", te.DataWarning)
    run_parts({"surrogates": surrogates, "flaws": flaws, "clock": clock})


if __name__ == "__main__":
    main()
