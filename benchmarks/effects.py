"""Effects against closed forms and statsmodels, and cross mapping against pyEDM and known links.

Run ``python -m benchmarks.effects [coverage] [statsmodels] [pyedm] [links] [forcing]``.
"""

import itertools
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import tetoolkit as te
from benchmarks.harness import print_table, run_parts, seconds

BURN_IN, FIRST_SEED = 200, 7000
ONE_CORE: dict[str, Any] = {"workers": 1, "progress": False}
#: Growth rates and competition of the two and the five species of Sugihara et al. (2012).
TWO = [3.8, 3.5], [[3.8, 0.02], [0.1, 3.5]]
FIVE = (
    [4, 3.1, 2.12, 3.8, 4.1],
    [
        [4, 2, 0.4, 0, 0],
        [0.31, 3.1, 0.93, 0, 0],
        [-0.636, -0.636, 2.12, 0, 0],
        [0.111, 0.011, -0.131, 3.8, 0],
        [0.082, 0.111, 0.125, 0, 4.1],
    ],
)


def chain(memory: float) -> np.ndarray:
    """(lag, target, source) coefficients: 0 drives 1 and 2, and 1 drives 2."""
    coefficients = np.zeros((3, 3, 3))
    coefficients[0] = memory * np.eye(3)
    coefficients[0, 1, 0], coefficients[1, 2, 1], coefficients[2, 2, 0] = 0.5, -0.4, 0.3
    return coefficients


def driven(coefficients: np.ndarray, shocks: np.ndarray) -> np.ndarray:
    """The (channel, time) autoregression that (time, channel) ``shocks`` drive."""
    x = np.pad(shocks, [(3, 0), (0, 0)])
    for t in range(3, len(x)):
        x[t] += np.einsum("lij,lj->i", coefficients, x[t - 3 : t][::-1])
    return x[3:].T


def coverage() -> None:
    """Search and bands together, on the three links at horizons 3 to 12."""

    def rows() -> Iterator[list[Any]]:
        cases = [(0.5, 300, 0), (0.5, 1000, 0), (0.9, 300, 0), (0.9, 1000, 0), (0.5, 1000, 0.05)]
        for memory, n, missing in cases:
            pulses = np.eye(3)[:, None] * (np.arange(13) == 0)[:, None]
            true = np.array([driven(chain(memory), pulse) for pulse in pulses])
            truths, inside = {"": true, "cumulative_": true.cumsum(axis=2)}, []
            for seed in FIRST_SEED + np.arange(150):
                rng = np.random.default_rng(seed)
                data = driven(chain(memory), rng.normal(size=(BURN_IN + n, 3)))[:, BURN_IN:]
                data[rng.random(data.shape) < missing] = np.nan
                network = te.infer_network(data, estimator="linear", **ONE_CORE)
                found = te.network_effects(data, network, horizon=12)
                holds = [
                    (found[f"{k}low"] <= v) & (v <= found[f"{k}high"]) for k, v in truths.items()
                ]
                inside.append(np.array(holds)[:, [0, 0, 1], [1, 2, 2], 3:])
            shares = np.mean(inside, axis=(0, 2, 3))
            yield [memory, n, f"{missing:.0%}", *(f"{share:.1%}" for share in shares)]

    header = ["Memory", "Points", "Missing", "Effect covered", "Cumulative covered"]
    print_table("95% bands, 150 runs", header, rows())


def statsmodels() -> None:
    """The impulse responses of a full autoregression, with its asymptotic errors."""
    from statsmodels.tsa.api import VAR

    def rows() -> Iterator[list[Any]]:
        for n in (1000, 100_000):
            data = driven(chain(0.5), np.random.default_rng(FIRST_SEED).normal(size=(n, 3)))
            network = te.infer_network(data, estimator="linear", **ONE_CORE)
            ours = partial(te.network_effects, data, network, horizon=12)

            def theirs(data: np.ndarray = data) -> np.ndarray:
                responses = VAR(data.T).fit(3).irf(12)
                return np.array([responses.irfs.T, responses.stderr().T])

            gap = float(np.abs(ours()["effect"].values - theirs()[0]).max())
            yield [n, gap, seconds(ours) / seconds(theirs)]

    print_table("Beside statsmodels", ["Points", "Largest difference", "Time ratio"], rows())


def logistic(rates: Any, competition: Any, n: int, rng: np.random.Generator) -> np.ndarray:
    """Coupled logistic maps, from the first random start at which no species dies out."""
    while True:
        x = [rng.uniform(0.2, 0.6, len(rates))]
        while len(x) < BURN_IN + n and x[-1].min() > 0:
            x.append(x[-1] * (rates - np.dot(competition, x[-1])))
        if x[-1].min() > 0:
            return np.transpose(x[BURN_IN:])


def pyedm() -> None:
    """Every pair's curve over eight library sizes, with 20 libraries of each."""
    import pyEDM

    def theirs(data: np.ndarray, sizes: list[int]) -> np.ndarray:
        table = pd.DataFrame(data.T).add_prefix("x").reset_index()
        options = {"E": 2, "Tp": -1, "libSizes": sizes, "sample": 20, "parallel": False, "seed": 0}
        curves = np.full((len(data), len(data), len(sizes)), np.nan)
        for i, j in np.argwhere(np.tri(len(data), k=-1)):
            curves[[j, i], [i, j]] = pyEDM.CCM(table, f"x{i}", f"x{j}", **options).to_numpy().T[1:]
        return curves

    def rows() -> Iterator[list[Any]]:
        for system, n in (TWO, 1000), (TWO, 4000), (FIVE, 1000):
            data = logistic(*system, n, np.random.default_rng(FIRST_SEED))
            default = partial(te.cross_map, data, **ONE_CORE)
            alike = partial(default, dimension=2, lags=[1], n_surrogates=19)
            ours = alike()["convergence"]
            peer = partial(theirs, data, ours["library_size"].values.tolist())
            gaps, time = np.abs(peer() - ours.values), seconds(peer, 1)
            differences = float(np.nanmax(gaps[..., -1])), float(np.nanmean(gaps))
            yield [len(data), n, *differences, time / seconds(alike), time / seconds(default, 2)]

    header = ["Channels", "Points", "Skill: largest difference", "Curves: mean difference"]
    print_table("Beside pyEDM", [*header, "Speed-up", "With default options"], rows())


def _outcomes(make: Callable[..., Any], n_runs: int, **options: Any) -> np.ndarray:
    runs = (make(np.random.default_rng(FIRST_SEED + run)) for run in range(n_runs))
    return np.array([te.cross_map(x, **options, **ONE_CORE)["significant"].values for x in runs])


def links() -> None:
    """Noise-free logistic maps."""

    def uncoupled(low: float, high: float, rng: np.random.Generator) -> np.ndarray:
        rates = rng.uniform(low, high, 2)
        return logistic(rates, np.diag(rates), 500, rng)

    def rows() -> Iterator[list[Any]]:
        for name, system in ("Two species", TWO), ("Five species", FIVE):
            true = (np.transpose(system[1]) != 0) & ~np.eye(len(system[0]), dtype=bool)
            for n in (400, 1000):
                found = _outcomes(partial(logistic, *system, n), 30)
                shares = found[:, true].mean(), found[:, ~true].any(axis=1).mean()
                yield [name, n, 30, *(f"{share:.0%}" for share in shares)]
        for rates in (3.7, 4.0), (3.5, 3.68):
            false = _outcomes(partial(uncoupled, *rates), 1000).any(axis=(1, 2)).mean()
            yield [f"Uncoupled, rates {rates}", 500, 1000, "", f"{false:.1%}"]

    header = ["System", "Points", "Runs", "Links found", "Runs with a false link"]
    print_table("Cross mapping", header, rows())


def forcing() -> None:
    """Two noisy Ricker populations, one stable and one chaotic, that share only the weather."""

    def populations(kind: str, sd: float, n_channels: int, rng: np.random.Generator) -> np.ndarray:
        noise = rng.normal(size=(BURN_IN + 500, 3))
        weather = {
            "seasonal": np.sqrt(2) * np.sin(np.pi * np.arange(len(noise)) / 6) + 0.1 * noise[:, 2],
            "white": noise[:, 2],
            "slow": lfilter([0.6], [1, -0.8], noise[:, 2]),
        }[kind]
        x = [np.full(2, 0.5)]
        for push, own in zip(weather, noise[:, :2], strict=True):
            x.append(x[-1] * np.exp([1.5, 2.9] * (1 - x[-1]) + 0.2 * push + sd * own))
        return np.c_[x[:-1], weather][BURN_IN:, :n_channels].T

    def rows() -> Iterator[list[Any]]:
        for kind, sd in itertools.product(("seasonal", "white", "slow"), (0.1, 0.03)):
            hidden = _outcomes(partial(populations, kind, sd, 2), 60)
            named = _outcomes(partial(populations, kind, sd, 3), 60, forcing=[2])[:, :2, :2]
            yield [kind, sd, *(f"{each.any(axis=(1, 2)).mean():.0%}" for each in (hidden, named))]

    header = ["Weather", "Own noise", "Not recorded", "Named in forcing="]
    print_table("Runs with a false link between the populations: 60 of 500 points", header, rows())


if __name__ == "__main__":
    warnings.simplefilter("ignore", te.DataWarning)
    run_parts({part.__name__: part for part in (coverage, statsmodels, pyedm, links, forcing)})
