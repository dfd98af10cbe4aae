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
        """From (feature, row) or (channel, lag, row) values. Single precision is not copied."""
        if values.dtype != np.float32 or values.strides[-1] != 4:
            values = np.ascontiguousarray(values, np.float32)
        if values.ndim == 3:
            rows, addresses = zip(*map(cls.of, values), strict=True)
            return cls(tuple(itertools.chain(*rows)), np.concatenate(addresses))
        return cls(tuple(values), values.ctypes.data + values.strides[0] * np.arange(len(values)))

    def take(self, places: Sequence[int]) -> "Columns":
        """Some of the features."""
        return Columns(tuple(map(self.rows.__getitem__, places)), self.addresses.take(places))

    def plus(self, other: "Columns") -> "Columns":
        """These features, and then the others."""
        assert len(self.rows[0]) == len(other.rows[0])
        return Columns(self.rows + other.rows, np.concatenate([self.addresses, other.addresses]))

    def products(self, other: "Columns", mask: np.ndarray) -> np.ndarray:
        """Over (feature, other feature), the sums of products in the rows of a mask."""
        assert len(self.rows[0]) == len(other.rows[0]) == len(mask)  # kernels check no bounds
        sums = np.zeros((len(self.rows), len(other.rows)))
        _products.add_products(self.addresses, other.addresses, mask, sums)
        return sums

    def combined(self, weights: np.ndarray) -> np.ndarray:
        """The (..., row) sums of the features with (..., feature) weights."""
        padded = np.zeros((weights.size // len(self.rows), len(self.rows) + 3))
        padded[:, :-3], sums = weights, np.zeros((len(padded), len(self.rows[0])))
        _products.add_combinations(padded, self.addresses, sums)
        return sums.reshape(*weights.shape[:-1], -1)
