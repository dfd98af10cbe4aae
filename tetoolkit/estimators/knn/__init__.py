"""The nearest-neighbour estimator and its kernels."""
