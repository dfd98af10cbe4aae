"""``tetoolkit reproduce``: recompute the tables and figures of Zhang 2018."""

import argparse
import sys
from pathlib import Path

import pandas as pd
import xarray as xr

from tetoolkit._runtime.errors import InputError, whole_number
from tetoolkit.evaluation.paper import tables
from tetoolkit.evaluation.paper.studies import CALIBRATED, LENGTHS, PAPER_REALIZATIONS, STUDIES
from tetoolkit.io import save
from tetoolkit.io.writing import atomic

_ESTIMATORS = ["linear", "binning", "knn"]
_QUICK = 2


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The options of the command."""
    add = parser.add_argument
    add("--out", type=Path, default=Path("zhang2018"), metavar="FOLDER", help="default: zhang2018")
    size = parser.add_mutually_exclusive_group().add_argument
    size("--realizations", type=int, metavar="N", help=f"default: {PAPER_REALIZATIONS}")
    quick = f"everything, from {_QUICK} realizations"
    size("--quick", action="store_const", const=_QUICK, dest="realizations", help=quick)
    parser.set_defaults(realizations=PAPER_REALIZATIONS)
    add("--models", nargs="+", choices=STUDIES, default=STUDIES, help="E_noise is Figure 11")
    add("--estimators", nargs="+", choices=_ESTIMATORS, default=_ESTIMATORS)
    add("--calibrated", action="store_true", help="also run the default method on Tables 1-7")
    add("--seed", type=int, default=0)
    add("--workers", type=int, metavar="N", help="cores to use; default: all")
    parser.epilog = "Stop it at any time: the same command goes on where it stopped."


def run(options: argparse.Namespace) -> None:
    """Run or resume each study, then write the tables."""
    n_realizations = whole_number("--realizations", options.realizations, 1)
    whole_number("--seed", options.seed, 0)
    # Runs of another size or seed have their own folder, so a quick one never replaces a full one.
    folder = options.out.expanduser() / f"realizations-{n_realizations}-seed-{options.seed}"
    settings = {"n_realizations": n_realizations, "seed": options.seed, "workers": options.workers}
    for name, methods in _plan(options).items():
        for method in methods:
            print(f"Model {name}, {method}", file=sys.stderr)
            store = folder / "stores" / f"{name}_{method}.sqlite"
            grid = STUDIES[name].run(method, store, **settings)
            save(grid, folder / f"{name}_{method}.nc", overwrite=True)
        _write_figures(folder, name)
    tabled = [name for name, study in STUDIES.items() if study.table is not None]
    if results := [(STUDIES[n], grid) for n in tabled for grid in _finished(folder, n).values()]:
        rows = tables.compare(results)
        _write_tables(folder, rows)
        print(tables.summary(rows), end="\n\n")
    print(f"Tables, figures and sweeps are in {folder}")


def _finished(folder: Path, name: str) -> dict[str, xr.Dataset]:
    """A study's sweeps by method, those of earlier runs into this folder included."""
    paths = {method: folder / f"{name}_{method}.nc" for method in (*_ESTIMATORS, CALIBRATED)}
    return {method: xr.load_dataset(path) for method, path in paths.items() if path.exists()}


def _plan(options: argparse.Namespace) -> dict[str, list[str]]:
    plan = {}
    for name, study in STUDIES.items():
        methods = [each for each in study.estimators if each in options.estimators]
        if name in options.models and methods:
            plan[name] = methods + [CALIBRATED] * (options.calibrated and study.table is not None)
    if not plan:
        raise InputError(
            "The paper has no such rows: it ran Models A and B with linear, and the others with "
            "binning and knn. Change --models or --estimators."
        )
    return plan


def _write_figures(folder: Path, name: str) -> None:
    """The study's share of the paper's Figures 1-13."""
    from tetoolkit import plot

    study, title = STUDIES[name], f"Model {STUDIES[name].model}"
    of_paper = [grid for method, grid in _finished(folder, name).items() if method != CALIBRATED]
    grid = xr.concat(of_paper, "estimator")
    plots = {study.roc_figure: plot.roc(grid, along=study.roc_along, title=title)}
    if study.matrix_figure is not None:
        longest = grid.sel(n_samples=LENGTHS[-1])
        plots[study.matrix_figure] = plot.causal_matrix(longest, title=title)
    for number, figure in plots.items():
        plot.save(figure, folder / f"figure{number:02}.html", overwrite=True)


def _write_tables(folder: Path, rows: pd.DataFrame) -> None:
    texts = {"tables.csv": rows.round(4).to_csv(index=False), "tables.md": tables.page(rows)}
    for name, text in texts.items():
        with atomic(folder / name, overwrite=True) as temporary:
            temporary.write_text(text, encoding="utf-8", newline="")
