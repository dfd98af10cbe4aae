"""Features that are used where they lie in memory, so that a model grows without copying any."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tetoolkit.regression import _products


class Columns(NamedTuple):
    """Features of equal length. They are kept in single precision, and summed in double."""

    rows: tuple[np.ndarray, ...]  # each feature; they keep the addresses valid
    addresses: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray) -> "Columns":
        """From (feature, row) or (channel, lag, row) values. Single ones are not copied."""
        if values.dtype != np.float32 or values.strides[-1] != 4:
            values = np.ascontiguousarray(values, np.float32)
        if values.ndim == 3:
            rows, addresses = zip(*map(cls.of, values), strict=True)
            return cls(tuple(itertools.chain(*rows)), np.concatenate(addresses))
        return cls(tuple(values), values.ctypes.data + values.strides[0] * np.arange(len(values)))

    def take(self, places: Sequence[int]) -> "Columns":
        """Some of the features."""
        return Columns(tuple(self.rows[i] for i in places), self.addresses.take(places))

    def plus(self, other: "Columns") -> "Columns":
        """These features, and then the others."""
        return Columns(self.rows + other.rows, np.concatenate([self.addresses, other.addresses]))

    def products(self, other: "Columns", mask: np.ndarray, n_groups: int = 0) -> np.ndarray:
        """Over (feature, other feature), the sums of products in the rows of a mask.

        With ``n_groups``, both are split into so many parts, which make a first axis.
        """
        left, right = (each.addresses.reshape(n_groups or 1, -1) for each in (self, other))
        sums = np.zeros((*left.shape, right.shape[1]))
        _products.add_products(left, right, mask, sums)
        return sums if n_groups else sums[0]

    def combined(self, weights: np.ndarray) -> np.ndarray:
        """The (..., row) sums of the features with (..., feature) weights."""
        padded = np.zeros((weights.size // len(self.rows), len(self.rows) + 3))
        padded[:, :-3], sums = weights, np.zeros((len(padded), len(self.rows[0])))
        _products.add_combinations(padded, self.addresses, sums)
        return sums.reshape(*weights.shape[:-1], -1)
