"""False links, power and limits of the default selector: ``python -m benchmarks.calibrated``.

Sweeps are stored in the folder STORES and resume from there. Delete it to start afresh.
"""

import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.stats import binomtest

import tetoolkit as te
from benchmarks import hard_systems
from benchmarks.harness import print_table, run_parts
from benchmarks.peers import pcmci_p_values
from tetoolkit.evaluation.paper.studies import STUDIES
from tetoolkit.evaluation.paper.tables import published
from tetoolkit.systems import SYSTEMS
from tetoolkit.systems.motifs import MOTIFS

SEED = 31_415  # not used in development
STORES = Path(tempfile.gettempdir()) / "tetoolkit-calibrated"
ALPHA, MAX_LAG = 0.05, 5


def sweep(label: str, system: Any, n_realizations: int, **options: Any) -> xr.Dataset:
    store = STORES / f"{label}.sqlite"
    settings = {"seed": SEED, "store": store, "workers": 1, "progress": False} | options
    return te.sweep(system, n_realizations=n_realizations, **settings)


def with_false_link(grid: xr.Dataset) -> xr.DataArray:
    """How many data sets show a link that is not there."""
    return (grid["significant"] & ~grid["is_link"]).any(["source", "target"]).sum("realization")


def scores(grid: xr.Dataset) -> list[str]:
    """F1 where there are links, and the data sets with a false one."""
    f1 = f"{float(grid['f1']):.3f}" if grid["is_link"].any() else ""
    return [f1, f"{int(with_false_link(grid))} of {int(grid['n_done'])}"]


def false_links() -> None:
    sizes = [(5, 256, 200), (5, 1024, 200), (20, 512, 50)]
    total = sum(count for *_, count in sizes)

    def rows() -> Iterator[list[Any]]:
        kinds, found = [name for name in SYSTEMS if name.startswith("independent")], []
        for kind in kinds:
            grids = [
                sweep(f"{kind}-{channels}-{n}", kind, count, n_channels=channels, n_samples=n)
                for channels, n, count in sizes
            ]
            found.append([int(with_false_link(grid)) for grid in grids])
            excess = binomtest(sum(found[-1]), total, ALPHA, alternative="greater").pvalue
            yield [f"`{kind}`", *found[-1], f"{sum(found[-1]) / total:.1%}", f"{excess:.2f}"]
        yield ["All", *np.sum(found, axis=0).tolist(), f"{np.mean(found) * 3 / total:.1%}", ""]

    header = [f"{channels} x {n:,}, of {count}" for channels, n, count in sizes]
    print_table("Data sets with any link", ["Kind", *header, "Share", "p (above 5%)"], rows())


def paper() -> None:
    frames = []
    for model in "ABCDEFG":
        options = {"n_realizations": 100, "seed": SEED, "workers": 1, "progress": False}
        grid = STUDIES[model].run("calibrated", STORES / f"{model}.sqlite", **options)
        frame = grid[["f1"]].assign(false=with_false_link(grid)).to_dataframe().reset_index()
        frames.append(frame.assign(model=model))
    setting = ["model", "coupling", "n_samples"]
    best = published().groupby(setting, dropna=False)["f1"].max().rename("best").reset_index()
    rows = pd.concat(frames).astype({"coupling": float}).merge(best, on=setting)
    rows[[*setting, "f1", "best", "false"]].to_csv(STORES / "paper.csv", index=False)
    print_table(
        "F1 (the paper's best), and data sets with a false link",
        ["Model", "Coupling", "256 points", "512 points", "1,024 points", "False, of 300"],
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


def rossler() -> None:
    couplings, selectors = [0.04, 0.08, 0.15], ["calibrated", "cmi", "la1"]
    grid = sweep("rossler", "rossler", 30, coupling=couplings, selector=selectors)
    print_table(
        "Rössler oscillators, 512 points: F1, and data sets with a false link",
        ["Coupling", *(f"`{name}`" for name in selectors)],
        (
            [c, *(", ".join(scores(grid.sel(coupling=c, selector=s))) for s in selectors)]
            for c in couplings
        ),
    )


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
        grid = sweep(system, system, 100)
        classic = sweep(f"{system}-classic", system, 20, selector=["cmi", "la1"])
        others = [f"{f1:.3f}" for f1 in classic["f1"].values] + pcmci_f1(system, grid, 10)
        return [f"`{system}`", *scores(grid), *others]

    header = ["System", "F1", "False link", "`cmi`", "`la1`", "ParCorr", "ParCorr, Bonferroni"]
    print_table("Many shapes, 512 points", header, map(row, [*MOTIFS, "random"]))


def cmiknn() -> None:
    def row(system: str) -> list[Any]:
        signal, truth = SYSTEMS[system].draw(512, SEED)
        start = time.process_time()
        found = pcmci_p_values(signal, SYSTEMS[system].max_lag, "CMIknn").min(axis=2) <= ALPHA
        np.fill_diagonal(found, False)
        counts = (found & truth).sum(), truth.sum(), (found & ~truth).sum()
        return [f"`{system}`", "{} of {}".format(*counts), counts[2], time.process_time() - start]

    header = ["System", "Links found", "False links", "CPU s"]
    print_table("PCMCI with CMIknn, one data set", header, map(row, ["xor"]))


def scale() -> None:
    def row(n_samples: int, coupling: float, correction: str) -> list[Any]:
        label = f"scale-{n_samples}-{correction}"
        options = {"n_samples": n_samples, "coupling": coupling, "correction": correction}
        grid = sweep(label, "random", 5, n_channels=50, **options)
        return [n_samples, coupling, correction, *scores(grid), int(grid["tp"]), int(grid["fp"])]

    header = ["Points", "Coupling", "Correction", "F1", "False link", "True, of 500", "False"]
    settings = [(2000, 1.0, "fwer"), (500, 0.5, "fwer"), (500, 0.5, "fdr")]
    print_table("Random networks of 50 channels", header, (row(*each) for each in settings))


def table_of(title: str, systems: dict[str, Callable[..., Any]], count: int) -> None:
    print_table(
        title,
        ["Data", "F1", "False link"],
        (
            [name, *scores(sweep(system.__name__, system, count))]
            for name, system in systems.items()
        ),
    )


def proxies() -> None:
    def row(name: str, system: Callable[..., Any]) -> list[str]:
        grid = sweep(system.__name__, system, 50, n_samples=[512, 2048])
        return [name, *(", ".join(scores(grid.sel(n_samples=n))) for n in (512, 2048))]

    print_table(
        "An earlier sibling of the target: F1, and data sets with a false link",
        ["Effect on both", "512 points", "2,048 points"],
        (row(*each) for each in hard_systems.PROXIES.items()),
    )


if __name__ == "__main__":
    STORES.mkdir(exist_ok=True)
    warnings.simplefilter("ignore", te.DataWarning)
    parts = (false_links, paper, rossler, shapes, proxies, scale, cmiknn)
    run_parts(
        {part.__name__: part for part in parts}
        | {
            "hard": lambda: table_of("Harder data, 512 points", hard_systems.HARD, 50),
            "limits": lambda: table_of("Broken assumptions, 512 points", hard_systems.LIMITS, 30),
        }
    )
