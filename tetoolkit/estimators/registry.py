"""The estimators that are known by name."""

from tetoolkit._runtime.errors import lookup
from tetoolkit.estimators.base import Estimator
from tetoolkit.estimators.knn import Knn
from tetoolkit.estimators.linear import Linear
from tetoolkit.estimators.symbols import Binning, Discrete

ESTIMATORS: dict[str, type[Estimator]] = {
    estimator.name: estimator for estimator in (Knn, Linear, Binning, Discrete)
}


def as_estimator(estimator: str | Estimator) -> Estimator:
    """The estimator itself, or the named one with its default options."""
    if isinstance(estimator, Estimator):
        return estimator
    return lookup("estimator", estimator, ESTIMATORS)()
