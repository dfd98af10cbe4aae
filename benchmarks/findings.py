"""Intervals, bands, spectra and drivers against closed forms and mne-connectivity.

Run ``python -m benchmarks.findings [coverage] [bands] [spectra] [drivers]``.
"""

import itertools
import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from scipy.linalg import solve_discrete_lyapunov, solve_toeplitz
from scipy.optimize import brentq
from scipy.signal import lfilter

import tetoolkit as te
from benchmarks.harness import print_table, run_parts, seconds

XY = {"source": "x", "target": "y"}
RUNS = 200
# A linear TE is conditioned on the target's whole useful past, and a kNN one on the lags it needs.
OWN_LAGS = {"linear": 3, "knn": 1}
BURN_IN = 500
ONE_CORE: dict[str, Any] = {"workers": 1, "progress": False}


def pair(own: list[float], memory: float, gain: float, n: int, seed: int) -> dict[str, np.ndarray]:
    """x has the autoregression ``own``, and y[t] = memory y[t-1] + gain x[t-1] + noise."""
    first, second = np.random.default_rng(seed).normal(size=(2, BURN_IN + n))
    x = lfilter([1], [1, *-np.array(own)], first)
    y = lfilter([1], [1, -memory], lfilter([0, gain], [1], x) + second)
    return {"x": x[BURN_IN:], "y": y[BURN_IN:]}


def gain_for(nats: float, memory: float, n_lags: int) -> float:
    """The gain at which x[t-1] tells ``nats`` of y[t], given ``n_lags`` lags of y."""

    def excess(gain: float) -> float:
        step = np.array([[memory, 0], [gain, memory]])
        now = solve_discrete_lyapunov(step, np.eye(2))
        xy, yy = np.array([np.linalg.matrix_power(step, k) @ now[1] for k in range(n_lags)]).T
        return np.log1p(gain**2 * (now[0, 0] - xy @ solve_toeplitz(yy, xy))) / 2 - nats

    return brentq(excess, 0, 10)


def coverage() -> None:
    """Search and interval together, so that a wrong choice of lags counts against the interval."""

    def run(data: Any, estimator: str) -> list[list[float]]:
        """The TE and its limits by the default selector and, for kNN, by the pair test."""
        options = {"max_lag": 3, "estimator": estimator, "targets": ["y"], "controls": False}
        network = te.infer_network(data, **options, **ONE_CORE)
        link = te.network_intervals(data, network, stability=False, **ONE_CORE).sel(XY)
        found = [[link[name].item() for name in ("te", "low", "high")]]
        if estimator == "knn":
            test = te.transfer_entropy_test(data, **XY, target_lags=1, n_surrogates=20)
            found.append([test[name].item() for name in ("value", "low", "high")])
        return found

    def rows() -> Iterator[list[Any]]:
        cases = itertools.product(("linear", "knn"), (0.2, 0.8, 0.95), (0.015, 0.3))
        for case, (estimator, memory, nats) in enumerate(cases):
            gain = gain_for(nats, memory, OWN_LAGS[estimator])
            seeds = 50_000 + 1000 * case + np.arange(RUNS)
            found = np.array([run(pair([memory], memory, gain, 1000, s), estimator) for s in seeds])
            linked = found[~np.isnan(found[:, 0, 0])].transpose(1, 2, 0)
            for name, (value, low, high) in zip((estimator, "knn, pair"), linked, strict=False):
                covered = f"{np.mean((low <= nats) & (nats <= high)):.1%}"
                yield [name, memory, nats, len(value), covered, value.mean(), (high - low).mean()]

    header = ["Estimator", "Memory", "True TE", "Runs with the link", "Covered", "Mean TE", "Width"]
    print_table("95% intervals at 1,000 points", header, rows())


def bands() -> None:
    """The share of a response curve's points whose band holds the truth."""
    shapes = {"line": lambda x: x / 2, "square": np.square, "tanh": np.tanh}

    def rows() -> Iterator[list[Any]]:
        network = te.infer_network(pair([0], 0.5, 1, 1000, 0), max_lag=1, estimator="linear")
        for (name, shape), memory in itertools.product(shapes.items(), (0, 0.95)):
            inside = []
            for seed in range(100):
                data = pair([memory], 0, 0, 1000, seed)
                x = data["x"] * np.sqrt(1 - memory**2)
                y = lfilter([1], [1, -0.5], shape(np.roll(x, 1)) + data["y"])
                curve = te.network_response({"x": x, "y": y}, network).sel(XY)
                mean = shape(curve["source_value"]) - shape(x[:-1]).mean()
                truths = {"mean": mean, "spread": np.sqrt(2 / np.pi)}
                inside.append(
                    [(curve[f"{n}_low"] < v) & (v < curve[f"{n}_high"]) for n, v in truths.items()]
                )
            yield [name, memory, *(f"{share:.1%}" for share in np.mean(inside, axis=(0, 2)))]

    header = ["Curve", "Source's memory", "Mean covered", "Spread covered"]
    print_table("95% bands: 100 runs of 1,000 points", header, rows())


def spectra() -> None:
    """A rhythm at 20 Hz drives y. Its TE at each frequency is ln(1 + gain² power(x)) / 2."""
    from mne_connectivity import spectral_connectivity_epochs

    rate, gain, own = 100, 0.3, [1.8 * np.cos(2 * np.pi * 0.2), -0.81]

    def errors(hertz: np.ndarray, values: np.ndarray) -> float:
        turn = np.exp(-2j * np.pi * hertz / rate)
        truth = np.log1p(np.abs(gain / (1 - own[0] * turn - own[1] * turn**2)) ** 2) / 2
        return float(np.abs(values - truth).max())

    def rows() -> Iterator[list[Any]]:
        for n_trials in (10, 100, 1000):
            trials = np.array([[*pair(own, 0.5, gain, 500, s).values()] for s in range(n_trials)])
            dims, attrs = ("trial", "channel", "time"), {"sampling_rate": rate}
            data = xr.DataArray(trials, {"channel": ["x", "y"]}, dims, attrs=attrs)
            network = te.infer_network(data, estimator="linear", max_lag=3, **ONE_CORE)
            ours = partial(te.network_spectrum, data, network)
            options = {"method": "gc", "indices": ([[0]], [[1]]), "gc_n_lags": 10, "verbose": False}
            theirs = partial(spectral_connectivity_epochs, trials, sfreq=rate, **options)
            spectrum, peer = ours().sel(XY), theirs()
            hertz, granger = np.array(peer.freqs), peer.get_data()[0] / 2
            te_at = np.interp(hertz, spectrum["frequency"], spectrum["te"])
            yield [
                500 * n_trials,
                errors(spectrum["frequency"].values, spectrum["te"].values),
                errors(hertz, granger),
                float(np.abs(te_at - granger).max()),
                f"{abs(spectrum['te'].mean() - spectrum['total']):.0e}",
                seconds(ours, 1) / seconds(theirs, 1),
            ]

    header = [
        "Points",
        "Our error",
        "mne's error",
        "Between the two",
        "Mean less total",
        "Time ratio",
    ]
    print_table("Largest error over frequency, in nats; the peak is 0.66", header, rows())


def drivers() -> None:
    """Five of 80 channels each drive 20 others weakly."""

    def rows() -> Iterator[list[Any]]:
        for gain in (0.05, 0.1):
            areas, links = [], []
            for seed in range(5):
                rng = np.random.default_rng(seed)
                x = lfilter([1], [1, -0.5], rng.normal(size=(80, 400)))
                for hub in range(5):
                    x[5 + rng.choice(75, 20, replace=False)] += gain * np.roll(x[hub], 1)
                outflow = te.rank_drivers(x, max_lag=2)["outflow"].values
                areas.append(np.mean(outflow[:5, None] > outflow[5:]))
                network = te.infer_network(x, max_lag=2, estimator="linear", **ONE_CORE)
                links.append(network["significant"][:5].sum())
            yield [gain, float(np.mean(links)), float(np.mean(areas))]

    header = ["Gain", "Hubs' links in the network, of 100", "AUC of the outflow"]
    print_table("80 channels, 400 points, 5 runs", header, rows())


if __name__ == "__main__":
    warnings.simplefilter("ignore", te.DataWarning)
    run_parts({part.__name__: part for part in (coverage, bands, spectra, drivers)})
