"""The controls, on simulated flaws and on others' benchmarks: docs/validation/recordings.md.

Parts: flaws, link_free, wide, kept, resampled, fmri, rivers, walker. FLAWS_SEED moves the seeds.
"""

import os
import time
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import xarray as xr
from scipy import stats
from scipy.signal import lfilter

import tetoolkit as te
from benchmarks.harness import SHARED, print_table, run_parts
from tetoolkit.systems import FLAWS

FIRST_SEED = int(os.environ.get("FLAWS_SEED", 15_000))
ALPHA, MAX_LAG = 0.05, 5
DATA = SHARED / "data" / "benchmarks"
Method = Callable[[np.ndarray], np.ndarray]


def typical(*names: str) -> dict[str, float]:
    return {name: FLAWS[name].typical for name in names}


SETTINGS = {
    "None": {},
    **{flaw.title: typical(name) for name, flaw in FLAWS.items()},
    "Band-pass": typical("low_pass", "high_pass"),
    "Mixing, sensor noise": typical("mixing") | {"observation_noise": 0.3},
    "Mixing, band-pass, hum": typical("mixing", "low_pass", "high_pass", "hum"),
    "Trend, season, volatility": typical("trend", "season", "volatility"),
    "Mixing, blinks, hum, average reference": typical(
        "mixing", "blinks", "hum", "average_reference"
    ),
}


def seeds(count: int, offset: int = 0) -> range:
    return range(FIRST_SEED + offset, FIRST_SEED + offset + count)


def infer(data: Any, **options: Any) -> xr.Dataset:
    with warnings.catch_warnings(action="ignore", category=te.DataWarning):
        return te.infer_network(data, workers=1, progress=False, **options)


def off_diagonal(values: np.ndarray) -> np.ndarray:
    return values[~np.eye(len(values), dtype=bool)]


def f1(found: np.ndarray, truth: np.ndarray) -> float:
    found, truth = off_diagonal(found), off_diagonal(truth)
    return 2 * (found & truth).sum() / max(1, found.sum() + truth.sum())


def auroc(score: np.ndarray, truth: np.ndarray) -> float:
    score, truth = np.nan_to_num(off_diagonal(score)), off_diagonal(truth).astype(bool)
    pairs = truth.sum() * (~truth).sum()
    return stats.mannwhitneyu(score[truth], score[~truth]).statistic / pairs


def tigramite(signal: np.ndarray, plus: bool, max_lag: int, level: float) -> dict[str, np.ndarray]:
    """PCMCI or PCMCI+ with ParCorr."""
    from tigramite.data_processing import DataFrame
    from tigramite.independence_tests.parcorr import ParCorr
    from tigramite.pcmci import PCMCI

    search = PCMCI(DataFrame(signal.T), ParCorr())
    if plus:
        return search.run_pcmciplus(tau_max=max_lag, pc_alpha=level)
    return search.run_pcmci(tau_min=1, tau_max=max_lag, alpha_level=level)


def pcmci(signal: np.ndarray, plus: bool = False) -> np.ndarray:
    """The lagged links, at a level that Bonferroni's correction makes comparable with ours."""
    level = ALPHA / (len(signal) * (len(signal) - 1) * MAX_LAG)
    return (tigramite(signal, plus, MAX_LAG, level)["graph"][..., 1:] == "-->").any(axis=2)


def granger(signal: np.ndarray) -> np.ndarray:
    """The log ratio of residual variances without and with each source, given all others."""
    n = len(signal)
    windows = np.lib.stride_tricks.sliding_window_view(signal, MAX_LAG + 1, axis=1)
    windows = windows - windows.mean(axis=1, keepdims=True)
    past, present = windows[..., :-1].transpose(0, 2, 1).reshape(n * MAX_LAG, -1), windows[..., -1]
    inverse = np.linalg.inv(past @ past.T + 1e-8 * np.diag((past**2).sum(axis=1)))
    weights = inverse @ past @ present.T
    left = ((present - weights.T @ past) ** 2).sum(axis=1)
    blocks = [slice(i * MAX_LAG, (i + 1) * MAX_LAG) for i in range(n)]
    gains = [(weights[b] * np.linalg.solve(inverse[b, b], weights[b])).sum(axis=0) for b in blocks]
    return np.log1p(np.array(gains) / left)


def reversed_granger(signal: np.ndarray, n_blocks: int = 20) -> np.ndarray:
    """Granger's test, and a net flow that is larger forwards (Winkler et al. 2016; jackknife)."""

    def difference(part: np.ndarray) -> np.ndarray:
        change = granger(part) - granger(part[:, ::-1])
        return change - change.T

    n, n_times = signal.shape
    blocks = np.array_split(np.arange(n_times), n_blocks)
    spread = np.std([difference(np.delete(signal, block, axis=1)) for block in blocks], axis=0)
    level = ALPHA / (n * (n - 1))
    has_arrow = (
        difference(signal) > stats.t.isf(level, n_blocks - 1) * spread * (n_blocks - 1) ** 0.5
    )
    return has_arrow & (n_times * granger(signal) > stats.chi2.isf(level, MAX_LAG))


METHODS: dict[str, Method] = {
    "Default": lambda signal: infer(signal)["significant"].values,
    "No controls": lambda signal: infer(signal, controls=False)["significant"].values,
    "PCMCI": pcmci,
    "PCMCI+": lambda signal: pcmci(signal, plus=True),
    "Reversed Granger": reversed_granger,
}


def draw(system: str, seed: int, **options: Any) -> tuple[np.ndarray, np.ndarray]:
    sim = te.simulate(system, seed=seed, **{"n_samples": 2000} | options)
    return sim["signal"].values, sim["truth"].values


def flaws() -> None:
    def rows() -> Iterator[list[Any]]:
        table = []
        for number, (title, sizes) in enumerate(SETTINGS.items()):
            sets = [draw("oscillators", seed, **sizes) for seed in seeds(5, 10 * number)]
            row = [
                np.mean([f1(method(x), truth) for x, truth in sets]) for method in METHODS.values()
            ]
            others = [draw("B", seed, **sizes) for seed in seeds(3, 10 * number)]
            row.append(np.mean([f1(METHODS["Default"](x), truth) for x, truth in others]))
            table.append(row)
            yield [title, *(f"{value:.2f}" for value in row)]
        for title, values in (("Mean", np.mean(table, axis=0)), ("Least", np.min(table, axis=0))):
            yield [title, *(f"{value:.2f}" for value in values)]

    header = ["Flaw", *METHODS, "Default, Model B"]
    print_table("F1 on six oscillators with five links, 2,000 points", header, rows())


def link_free() -> None:
    def rows() -> Iterator[list[Any]]:
        for system, n_samples, count, names in (
            ("oscillators", 2000, 2, list(METHODS)[1:]),
            ("oscillators", 2000, 10, ["Default"]),
            ("oscillators", 500, 8, ["Default"]),
            ("oscillators", 10_000, 4, ["Default"]),
            ("independent_bursty", 1000, 3, ["Default"]),
            ("independent_chaotic", 500, 3, ["Default"]),
        ):
            sets = [
                (title, draw(system, seed, n_samples=n_samples, coupling=0, **sizes)[0])
                for number, (title, sizes) in enumerate(SETTINGS.items())
                for seed in seeds(count, 10 * number)
            ]
            for name in names:
                wrong = [title for title, x in sets if off_diagonal(METHODS[name](x)).any()]
                which = "; ".join(dict.fromkeys(wrong)) * (name == "Default")
                yield [system, n_samples, name, f"{len(wrong)} of {len(sets)}", which]

    print_table("Data sets with any link", ["System", "Points", "Method", "Sets", "Under"], rows())


def wide() -> None:
    def rows() -> Iterator[list[Any]]:
        for title, options in {
            "Mixing, 32 channels": {"n_channels": 32, "mixing": 0.3},
            "Three factors, 25 channels": {
                "n_channels": 25, "n_links": 20, "hidden_factors": 1, "n_samples": 4000
            },
            "Mixing, 48 channels": {"n_channels": 48, "mixing": 0.3},
        }.items():  # fmt: skip
            sets = [draw("oscillators", seed, **options) for seed in seeds(4)]
            for name in ("Default", "No controls"):
                start = time.process_time()
                score = np.mean([f1(METHODS[name](x), truth) for x, truth in sets])
                yield [title, name, f"{score:.2f}", (time.process_time() - start) / len(sets)]

        empty = [draw("oscillators", s, n_channels=32, mixing=0.3, coupling=0) for s in seeds(20)]
        wrong = sum(METHODS["Default"](x).any() for x, _ in empty)
        yield ["Mixing, 32 channels, no links", "Default", f"A link in {wrong} of {len(empty)}", ""]

    METHODS["Default"](draw("oscillators", 0, mixing=0.3)[0])  # loads the kernels
    print_table("Many channels", ["Flaw", "Method", "F1", "CPU seconds"], rows())


def two_way_pair(seed: int, lags: tuple[int, int], signs: tuple[int, int]) -> np.ndarray:
    """Two channels that drive each other, with innovations correlated by 0.3 to 0.7."""
    rng = np.random.default_rng(seed)
    own, cross = rng.uniform(0.2, 0.5, 2), rng.uniform(0.2, 0.45, 2) * signs
    rho = rng.uniform(0.3, 0.7)
    x = rng.multivariate_normal([0, 0], [[1, rho], [rho, 1]], 2200).T
    for t in range(max(lags), x.shape[1]):
        x[:, t] += own * x[:, t - 1] + cross * x[[1, 0], t - np.array(lags)]
    return x[:, 200:]


def kept() -> None:
    def rows() -> Iterator[list[Any]]:
        for lags, signs in (
            ((1, 3), (1, 1)),
            ((1, 2), (1, 1)),
            ((1, 1), (1, -1)),
            ((2, 2), (1, -1)),
        ):
            pairs = [two_way_pair(seed, lags, signs) for seed in seeds(10)]
            counts = [sum(off_diagonal(METHODS[name](x)).sum() for x in pairs) for name in names]
            yield [f"Two-way, lags {lags}, signs {signs}", *map(int, counts), 2 * len(pairs), ""]
        for system in ("C", "synergy", "variance"):
            total = np.zeros(5, int)
            for seed, sizes in zip(seeds(len(SETTINGS)), SETTINGS.values(), strict=True):
                x, truth = draw(system, seed, n_samples=1000, **sizes)
                on, off = (METHODS[name](x) for name in names)
                total += [
                    each.sum()
                    for each in (on & truth, off & truth, truth, on & ~truth, off & ~truth)
                ]
            yield [f"{system}, each flaw once", *total[:3].tolist(), "{}, {}".format(*total[3:])]

    names = ("Default", "No controls")
    print_table("True links found", ["System", *names, "Of", "False links of the two"], rows())


def resampled_pair(seed: int, factor: int, delay: int) -> np.ndarray:
    """One channel drives another after ``delay`` samples, and both are then resampled."""
    x, noise = np.random.default_rng(seed).normal(size=(2, 2000 * factor))
    x = lfilter([1], [1, -1.2, 0.5], x)
    y = lfilter([1], [1, -0.5], 0.5 * np.roll(x, delay) + noise)
    return te.resample(np.array([x, y]), 100, sampling_rate=100 * factor).values


def resampled() -> None:
    def rows() -> Iterator[list[Any]]:
        for factor, delay in ((2, 1), (2, 3), (4, 2), (4, 5)):
            counts = np.zeros((2, 2), int)
            for seed in seeds(10, 10 * factor + delay):
                for row, name in zip(counts, ("Default", "No controls"), strict=True):
                    row += off_diagonal(METHODS[name](resampled_pair(seed, factor, delay)))
            yield [factor, delay, *counts.ravel().tolist()]

    header = [
        "Factor",
        "Delay before",
        "True",
        "Reverse",
        "True, no controls",
        "Reverse, no controls",
    ]
    print_table("Links in 10 pairs after te.resample", header, rows())


def fmri() -> None:
    file = np.load(DATA / "fmri.npz")
    truth, scores = file["truth"].astype(bool), []
    for signal in file["data"][25:].astype(float):
        net = infer(signal, correction="fdr")
        graphs = [tigramite(signal, True, 1, level)["graph"] != "" for level in (0.01, 0.05)]
        found = [
            (net["significant"] | net["simultaneous"]).values,
            *(g.any(axis=2) for g in graphs),
        ]
        scores.append(
            [auroc(net["evidence"].values, truth), *(f1(g | g.T, truth | truth.T) for g in found)]
        )
    header = ["AUROC", "F1 without direction", "PCMCI+ at 0.01", "PCMCI+ at 0.05"]
    print_table("fMRI, mean of the last 25 subjects", header, [np.mean(scores, axis=0).tolist()])


def rivers() -> None:
    file = np.load(DATA / "rivers.npz")
    data, truth, scores = file["data"], file["truth"], []
    for gauges in np.random.default_rng(FIRST_SEED).choice(file["subgraphs"], 50, replace=False):
        net, links = infer(data[gauges]), truth[np.ix_(gauges, gauges)]
        scores.append([auroc(net[name].values, links) for name in ("evidence", "lagged_evidence")])
    row = [*np.mean(scores, axis=0).tolist(), float(stats.sem(scores)[0])]
    header = ["evidence", "lagged_evidence", "SE of the first"]
    print_table("Rivers, mean AUROC of 50 subgraphs", header, [row])


def walker() -> None:
    net = infer(te.load(DATA / "walker.csv"))
    table = te.link_table(net, kind="all")[
        ["source", "target", "kind", "lags", "directed", "explained_by"]
    ]
    print_table(f"Walker: {net.attrs.get('controlled_for')}", list(table), table.values.tolist())


if __name__ == "__main__":
    run_parts(
        {f.__name__: f for f in (flaws, link_free, wide, kept, resampled, fmri, rivers, walker)}
    )
