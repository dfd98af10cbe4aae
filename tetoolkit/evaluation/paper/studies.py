"""The paper's experiments, each as one sweep for every estimator that it used."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import xarray as xr

from tetoolkit.estimators import Knn
from tetoolkit.evaluation.sweeps import sweep
from tetoolkit.systems import SYSTEMS

SELECTORS = ["cmi", "la1", "la2"]
LENGTHS = [256, 512, 1024]
PAPER_REALIZATIONS = 100
#: The default method, with its default estimator and lag range, is run beside the paper's.
CALIBRATED = "calibrated"


@dataclass(frozen=True)
class Study:
    """One model on one grid."""

    model: str
    table: int | None
    estimators: tuple[str, ...] = ("binning", "knn")
    grid: dict[str, Any] = field(default_factory=dict)
    #: The figure of causal matrices, if there is one, and that of ROC curves.
    matrix_figure: int | None = None
    roc_figure: int = 0
    roc_along: str = "n_samples"

    def run(self, method: str, store: Path, **options: Any) -> xr.Dataset:
        """Sweep the paper's selectors with the estimator ``method``, or else `CALIBRATED`."""
        if method == CALIBRATED:
            options |= {"selector": [CALIBRATED], "estimator": ["knn"]}
        else:
            max_lag = SYSTEMS[self.model].max_lag
            estimator = Knn(margins="raw") if method == "knn" else method
            options |= {"selector": SELECTORS, "estimator": {method: estimator}, "max_lag": max_lag}
        options |= {"n_samples": LENGTHS, **self.grid}
        return sweep(self.model, store=store, **options)


STUDIES = {
    "A": Study("A", 1, ("linear",), matrix_figure=1, roc_figure=2),
    "B": Study("B", 2, ("linear",), matrix_figure=3, roc_figure=4),
    "C": Study("C", 3, matrix_figure=5, roc_figure=6),
    "D": Study("D", 4, matrix_figure=7, roc_figure=8),
    "E": Study("E", 5, grid={"coupling": 0.2}, matrix_figure=9, roc_figure=10),
    "F": Study("F", 6, grid={"coupling": [0.1, 0.3, 0.5]}, roc_figure=12, roc_along="coupling"),
    "G": Study("G", 7, grid={"coupling": [1, 2, 3, 4, 5]}, roc_figure=13, roc_along="coupling"),
    "E_noise": Study(
        "E",
        None,
        grid={"coupling": [0.1, 0.3, 0.5], "noise": [0.01, 0.02, 0.03, 0.04], "n_samples": 512},
        roc_figure=11,
        roc_along="noise",
    ),
}
