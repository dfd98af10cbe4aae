"""The nearest-neighbour estimator and its kernels."""

from tetoolkit.estimators.knn.estimator import Knn

__all__ = ["Knn"]
