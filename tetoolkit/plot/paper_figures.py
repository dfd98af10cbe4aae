"""The content of the paper's Figures 1-13."""

from typing import Any

import xarray as xr

from tetoolkit import plot
from tetoolkit.evaluation.paper.studies import CALIBRATED, LENGTHS, Study


def figures(study: Study, grids: dict[str, xr.Dataset]) -> dict[int, Any]:
    """A study's plots by figure number, from its sweeps by method."""
    of_paper = [grid for method, grid in grids.items() if method != CALIBRATED]
    grid = xr.concat(of_paper, "estimator")
    title = f"Model {study.model}"
    plots = {study.roc_figure: plot.roc(grid, along=study.roc_along, title=title)}
    if study.matrix_figure is not None:
        plots[study.matrix_figure] = plot.causal_matrix(
            grid.sel(n_samples=LENGTHS[-1]), title=title
        )
    return plots
