"""False links, power and limits of the default, on simulations.

python -m benchmarks.calibrated [false_links] [paper] [flows] [shapes] [signals] [proxies] [limits]
"""

import tempfile
import warnings
from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.stats import binomtest, mannwhitneyu

import tetoolkit as te
from benchmarks import hard_systems
from benchmarks.harness import print_table, run_parts
from benchmarks.peers import pcmci_p_values
from tetoolkit.evaluation.paper.studies import STUDIES
from tetoolkit.evaluation.paper.tables import published
from tetoolkit.systems import SYSTEMS
from tetoolkit.systems.motifs import MOTIFS

SEED = 31_415  # not used in development
ALPHA, MAX_LAG = 0.05, 5


def sweep(system: Any, n_realizations: int, **options: Any) -> xr.Dataset:
    settings = {"seed": SEED, "workers": 1, "progress": False} | options
    return te.sweep(system, n_realizations=n_realizations, **settings)


def with_false_link(grid: xr.Dataset) -> xr.DataArray:
    """How many data sets show a link that is not there."""
    return (grid["significant"] & ~grid["is_link"]).any(["source", "target"]).sum("realization")


def scores(grid: xr.Dataset) -> list[str]:
    """F1 where there are links, and the data sets with a false one."""
    f1 = f"{float(grid['f1']):.3f}" if grid["is_link"].any() else ""
    return [f1, f"{int(with_false_link(grid))} of {int(grid['n_done'])}"]


def false_links() -> None:
    def row(name: str, system: Any, *settings: tuple[int, dict[str, int]]) -> list[Any]:
        found = sum(int(with_false_link(sweep(system, n, **options))) for n, options in settings)
        total = sum(count for count, _ in settings)
        excess = binomtest(found, total, ALPHA, alternative="greater").pvalue
        return [name, f"{found} of {total}", f"{found / total:.1%}", f"{excess:.2f}"]

    def rows() -> Iterator[list[Any]]:
        short, long = (120, {"n_samples": 256}), (25, {"n_samples": 1024})
        for kind in (name for name in SYSTEMS if name.startswith("independent")):
            yield row(f"`{kind}`", kind, short, long, (5, {"n_channels": 20}))
        for name, system in hard_systems.INDEPENDENT.items():
            yield row(name, system, (100, {"n_samples": 256}))
        yield row("Four poles at 0.97", hard_systems.very_smooth, (200, {"n_samples": 200}))

    print_table("Independent channels", ["Kind", "Any link", "Share", "p (above 5%)"], rows())


def paper() -> None:
    frames = []
    for model in "ABCDEFG":
        options = {"n_realizations": 20, "seed": SEED, "workers": 1, "progress": False}
        with tempfile.TemporaryDirectory() as folder:
            grid = STUDIES[model].run("calibrated", Path(folder), **options)
        frame = grid[["f1"]].assign(false=with_false_link(grid)).to_dataframe().reset_index()
        frames.append(frame.assign(model=model))
    setting = ["model", "coupling", "n_samples"]
    best = published().groupby(setting, dropna=False)["f1"].max().rename("best").reset_index()
    rows = pd.concat(frames).astype({"coupling": float}).merge(best, on=setting)
    print_table(
        "F1 (the paper's best), and data sets with a false link",
        ["Model", "Coupling", "256 points", "512 points", "1,024 points", "False, of 60"],
        (
            [
                model,
                f"{coupling:g}".replace("nan", ""),
                *(f"{row.f1:.3f} ({row.best:.3f})" for row in line.itertuples()),
                int(line["false"].sum()),
            ]
            for (model, coupling), line in rows.groupby(setting[:2], dropna=False)
        ),
    )
    is_flow = rows["model"] == "G"
    print_table(
        "Mean 1 - F1",
        ["Models", "Settings", "`calibrated`", "The paper's best", "Largest shortfall in F1"],
        (
            [
                name,
                len(of),
                *(f"{1 - of[f1].mean():.3f}" for f1 in ("f1", "best")),
                f"{max((of['best'] - of['f1']).max(), 0):.3f}",
            ]
            for name, of in (("A-G", rows), ("A-F", rows[~is_flow]), ("G", rows[is_flow]))
        ),
    )


def auroc(evidence: np.ndarray, truth: np.ndarray) -> float:
    """The chance that a link has more evidence than a pair without one."""
    is_pair = ~np.eye(len(truth), dtype=bool)
    linked, others = evidence[truth & is_pair], evidence[~truth & is_pair]
    return float(mannwhitneyu(linked, others).statistic / len(linked) / len(others))


def flows() -> None:
    def row(name: str, system: Any, count: int, **options: Any) -> list[str]:
        grid = sweep(system, count, **options)
        truth = grid["is_link"].broadcast_like(grid["evidence"])
        pairs = zip(
            *(
                each.transpose("realization", "source", "target").values
                for each in (grid["evidence"], truth)
            ),
            strict=True,
        )
        return [name, *scores(grid), f"{np.mean([auroc(*pair) for pair in pairs]):.3f}"]

    def rows() -> Iterator[list[str]]:
        for forcing, interval, channels in product((10, 40), (0.05, 0.1), (10, 20)):
            name = f"Lorenz-96, forcing {forcing}, {channels} channels, every {interval}"
            options = {"forcing": forcing, "interval": interval, "n_channels": channels}
            yield row(name, "lorenz96", 40 // channels, n_samples=1000, **options)
        for coupling in (0.04, 0.08, 0.15):
            yield row(f"Rössler, coupling {coupling}", "rossler", 20, coupling=coupling)
        yield row("Ricker maps, competition 0.03", hard_systems.ricker, 20)

    print_table("Flows and maps", ["System", "F1", "False link", "AUROC"], rows())


def pcmci_f1(system: str, grid: xr.Dataset, count: int) -> list[str]:
    """PCMCI with ParCorr on the first data sets of ``grid``: as it comes, and with Bonferroni."""
    draws = [SYSTEMS[system].draw(512, int(seed)) for seed in grid["realization_seed"][:count]]
    p_values = np.array([pcmci_p_values(signal, MAX_LAG, "ParCorr") for signal, _ in draws])
    is_pair = ~np.eye(p_values.shape[1], dtype=bool)
    truth = np.array([links[is_pair] for _, links in draws])
    levels = ALPHA, ALPHA / is_pair.sum() / MAX_LAG
    found = [p_values.min(axis=3)[:, is_pair] <= level for level in levels]
    return [f"{2 * (each & truth).sum() / (each.sum() + truth.sum()):.3f}" for each in found]


def shapes() -> None:
    def row(system: str) -> list[str]:
        grid = sweep(system, 30)
        return [f"`{system}`", *scores(grid), *pcmci_f1(system, grid, 3)]

    header = ["System", "F1", "False link", "ParCorr", "ParCorr, Bonferroni"]
    print_table("Many shapes, 512 points", header, map(row, [*MOTIFS, "random"]))


def table_of(title: str, systems: dict[str, Callable[..., Any]], count: int) -> None:
    print_table(
        title,
        ["Data", "F1", "False link"],
        ([name, *scores(sweep(system, count))] for name, system in systems.items()),
    )


def proxies() -> None:
    def row(name: str, system: Callable[..., Any]) -> list[str]:
        grids = sweep(system, 30), sweep(system, 15, n_samples=2048)
        return [name, *(", ".join(scores(grid)) for grid in grids)]

    print_table(
        "An earlier sibling of the target: F1, and data sets with a false link",
        ["Effect on both", "512 points", "2,048 points"],
        (row(*each) for each in hard_systems.PROXIES.items()),
    )


def signals() -> None:
    table_of("Awkward signals, 512 points", hard_systems.SIGNALS, 30)


def limits() -> None:
    table_of("Broken assumptions, 512 points", hard_systems.LIMITS, 15)


if __name__ == "__main__":
    warnings.simplefilter("ignore", te.DataWarning)
    parts = (false_links, paper, flows, shapes, signals, proxies, limits)
    run_parts({part.__name__: part for part in parts})
