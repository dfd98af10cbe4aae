"""One transfer entropy through the public function, beside the peers, in CPU time.

Run as ``python -m benchmarks.pairwise [discrete] [knn]``.
"""

import itertools
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import tetoolkit as te
from benchmarks.harness import print_table, run_parts, seconds

PAIR = {"source": 0, "target": 1}


def milliseconds(*works: Callable[[], Any], rounds: int) -> np.ndarray:
    """Each work's least time, taking turns so that all see the same machine."""
    return 1e3 * np.min([[seconds(work, 2) for work in works] for _ in range(rounds)], axis=0)


def discrete() -> None:
    import pyinform

    symbols, rows = te.simulate("switching_symbols", n_samples=10**6)["signal"].values, []
    for history, local in itertools.product((1, 4), (False, True)):
        lags = range(1, history + 1)
        options = {**PAIR, "target_lags": lags, "estimator": "discrete", "units": "bits"}
        ours = partial(te.transfer_entropy, symbols, **options, local=local)
        peer = partial(pyinform.transfer_entropy, *symbols, history, local=local)
        np.testing.assert_allclose(np.ravel(ours())[history * local :], np.ravel(peer()), atol=1e-9)
        own, other = milliseconds(ours, peer, rounds=10)
        rows.append([history, "local" if local else "average", own, other, other / own])
    header = ["History", "Value", "tetoolkit (ms)", "pyinform (ms)", "Times faster"]
    print_table("Discrete, a million points, 4 symbols", header, rows)


def knn() -> None:
    import ennemi
    import infomeasure

    rows = []
    for n_samples, k in itertools.product((1000, 3000, 10_000), (4, 10)):
        signal = te.simulate("switching", n_samples=n_samples)["signal"].values
        x, y = signal = signal / signal.std(axis=1, keepdims=True)
        works = (
            partial(
                te.transfer_entropy,
                signal,
                **PAIR,
                target_lags=1,
                estimator=te.Knn(k=k, margins="raw"),
            ),
            partial(
                ennemi.estimate_mi, y[1:], x[:-1], cond=y[:-1], k=k, preprocess=False, max_threads=1
            ),
            partial(infomeasure.transfer_entropy, x, y, approach="ksg", k=k, noise_level=0),
        )
        own, *others = (float(np.squeeze(work())) for work in works)
        np.testing.assert_allclose(others, own, atol=1e-3)
        own, *others = milliseconds(*works, rounds=2)
        rows.append([n_samples, k, own, *others, min(others) / own])
    header = ["Points", "k", "tetoolkit (ms)", "ennemi (ms)", "infomeasure (ms)", "Times faster"]
    print_table("kNN, one estimate", header, rows)


def main() -> None:
    run_parts({"discrete": discrete, "knn": knn})


if __name__ == "__main__":
    main()
