"""Direction within one sample, beside PCMCI+: docs/validation/recordings.md."""

import time
from collections.abc import Iterator
from typing import Any

import numpy as np

from benchmarks.flaws import draw, infer, seeds, tigramite
from benchmarks.harness import print_table


def structural(seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Five channels of tigramite's generator, and their true arrows within one sample."""
    from tigramite.toymodels import structural_causal_processes as toys

    links, noises = toys.generate_structural_causal_process(
        N=5, L=5, auto_coeffs=[0.3, 0.5, 0.7], dependency_coeffs=[-0.5, -0.3, 0.3, 0.5],
        contemp_fraction=0.4, max_lag=2, seed=seed, noise_seed=seed,
    )  # fmt: skip
    data = toys.structural_causal_process(links, T=500, noises=noises, seed=seed)[0]
    truth = np.zeros((5, 5), bool)
    for target, parents in links.items():
        truth[[source for (source, lag), *_ in parents if lag == 0], target] = True
    return data.T, truth


def ours(signal: np.ndarray) -> np.ndarray:
    found = infer(signal, estimator="linear", max_lag=2)["simultaneous"].values
    return found & ~found.T


def rows() -> Iterator[list[Any]]:
    generated = [each for each in map(structural, seeds(30)) if np.abs(each[0]).max() < 100]
    cases = {"Tigramite's generator": generated}
    for title, flaw in {"Mixing": "mixing", "Noisy reference": "reference_noise"}.items():
        signals = [draw("oscillators", s, n_samples=1000, **{flaw: 0.3})[0] for s in seeds(10)]
        cases[title] = [(signal, np.zeros((6, 6), bool)) for signal in signals]
    methods = {
        "Default": ours,
        "PCMCI+": lambda x: tigramite(x, True, 2, 0.01)["graph"][..., 0] == "-->",
    }
    ours(generated[0][0])  # loads the kernels
    for title, sets in cases.items():
        for name, method in methods.items():
            start, truth = time.process_time(), np.array([truth for _, truth in sets])
            found = np.array([method(signal) for signal, _ in sets])
            counts = (int(each.sum()) for each in (truth, found & truth, found & ~truth))
            yield [title, name, *counts, time.process_time() - start]


if __name__ == "__main__":
    header = ["Data", "Method", "True arrows", "Right", "Wrong", "CPU seconds"]
    print_table("Arrows within one sample", header, rows())
