"""Estimators of conditional mutual information, all behind one batch interface."""

from tetoolkit._runtime.labels import from_label
from tetoolkit.estimators.base import Estimator
from tetoolkit.estimators.knn.estimator import Knn
from tetoolkit.estimators.linear import Linear
from tetoolkit.estimators.symbols import Binning, Discrete

__all__ = ["ESTIMATORS", "Binning", "Discrete", "Estimator", "Knn", "Linear", "as_estimator"]

ESTIMATORS: dict[str, type[Estimator]] = {
    estimator.name: estimator for estimator in (Knn, Linear, Binning, Discrete)
}


def as_estimator(estimator: str | Estimator) -> Estimator:
    """The estimator itself, or the one behind a name or a result's label, such as "Knn(k=4)"."""
    if isinstance(estimator, Estimator):
        return estimator
    return from_label("estimator", estimator, ESTIMATORS)
