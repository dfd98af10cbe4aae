"""Estimators of conditional mutual information, all behind one batch interface."""

from tetoolkit.estimators.registry import (
    ESTIMATORS,
    Binning,
    Discrete,
    Estimator,
    Knn,
    Linear,
    as_estimator,
)

__all__ = ["ESTIMATORS", "Binning", "Discrete", "Estimator", "Knn", "Linear", "as_estimator"]
