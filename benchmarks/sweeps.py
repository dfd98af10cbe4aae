"""A sweep's own overhead, and what a second worker gains. Needs two idle cores."""

import functools
import tempfile
import time

import tetoolkit as te
from benchmarks.harness import print_table, run_parts, seconds
from tetoolkit.evaluation.sweeps.design import realization_seeds
from tetoolkit.selectors import as_selector
from tetoolkit.selectors.base import Testing
from tetoolkit.selectors.plan import Plan
from tetoolkit.systems import SYSTEMS

_N_REALIZATIONS = 50
_SERIAL_SECONDS = 10, 60


def overhead() -> None:
    """A sweep against the bare searches, on data simulated beforehand."""
    seeds = realization_seeds(0, _N_REALIZATIONS).tolist()
    signals = {seed: SYSTEMS["A"].draw(256, seed)[0][:, None] for seed in seeds}

    def row(selector: str) -> list:
        method = {"selector": as_selector(selector), "estimator": te.Linear(), "max_lag": 5}
        sweep = functools.partial(
            te.sweep, "A", n_samples=256, n_realizations=len(seeds), workers=1, progress=False
        )

        def bare() -> None:
            for seed, signal in signals.items():
                plan = Plan.of(signal, **method, testing=Testing(), seed=seed)
                plan.gather({target: plan.search(target) for target in plan.targets})

        def stored() -> None:
            with tempfile.TemporaryDirectory() as folder:
                sweep(**method, store=folder)

        search = seconds(bare)
        shares = (1 - search / seconds(work) for work in (lambda: sweep(**method), stored))
        return [selector, 1e3 * search / len(seeds), *(f"{share:.0%}" for share in shares)]

    header = ["Selector", "ms a network", "Overhead, simulation included", "With a store"]
    print_table("Model A, 256 points, linear", header, map(row, ["cmi", "calibrated"]))


def workers() -> None:
    """Wall time of one long sweep, the start of any worker process included."""

    def row(model: str, estimator: str, serial_seconds: float) -> list:
        def wall(n_realizations: int, workers: int) -> float:
            options = {
                "n_samples": 256,
                "selector": "cmi",
                "estimator": estimator,
                "progress": False,
            }
            work = functools.partial(
                te.sweep, model, n_realizations=n_realizations, workers=workers, **options
            )
            return seconds(work, 1, time.perf_counter)

        wall(1, 1)
        count = round(serial_seconds * 10 / wall(10, 1))
        one, two = wall(count, 1), wall(count, 2)
        return [f"Model {model}, {estimator}", count, one, two, one / two]

    rows = (row(*case, s) for case in (("A", "linear"), ("D", "knn")) for s in _SERIAL_SECONDS)
    header = ["Sweep", "Realizations", "1 worker (s)", "2 workers (s)", "Gain"]
    print_table("cmi at 256 points", header, rows)


def main() -> None:
    run_parts({"overhead": overhead, "workers": workers})


if __name__ == "__main__":
    main()
