"""Sums over the rows of single-precision features that are given by their addresses.

BLAS would first copy all features, which takes longer than a product with a few others does.
"""

from functools import partial
from typing import Any

import numba
import numpy as np
from numba.extending import intrinsic

from tetoolkit._runtime.compilation import inner, kernel
from tetoolkit.regression._kernels import whiten

_CHUNK = 1024  # rows, so that four features of them stay in the fastest cache
_unordered = partial(inner, fastmath={"reassoc", "contract"})


@intrinsic
def _pointer(_context: Any, address: Any) -> Any:
    pointer = numba.types.CPointer(numba.float32)
    return pointer(address), lambda context, builder, _, arguments: builder.inttoptr(
        arguments[0], context.get_value_type(pointer)
    )


@inner
def _four(addresses: np.ndarray, first: int, row: int) -> Any:
    """Four features from a ``row`` on. Past the last feature, that one is repeated."""
    last, offset = len(addresses) - 1, 4 * row
    return (
        _pointer(addresses[first] + offset),
        _pointer(addresses[min(first + 1, last)] + offset),
        _pointer(addresses[min(first + 2, last)] + offset),
        _pointer(addresses[min(first + 3, last)] + offset),
    )


@partial(_unordered, forceinline=True)
def _plus(sums: Any, x: float, y: Any) -> Any:
    return sums[0] + x * y[0], sums[1] + x * y[1], sums[2] + x * y[2], sums[3] + x * y[3]


@_unordered
def _tile(left: np.ndarray, right: Any, n_rows: int) -> Any:
    """The 16 products of four features with four others, which all stay in registers."""
    a = b = c = d = (0.0, 0.0, 0.0, 0.0)
    for r in range(n_rows):
        y = right[0][r], right[1][r], right[2][r], right[3][r]
        a, b = _plus(a, left[0, r], y), _plus(b, left[1, r], y)
        c, d = _plus(c, left[2, r], y), _plus(d, left[3, r], y)
    return a, b, c, d


@kernel
def add_products(left: np.ndarray, right: np.ndarray, mask: np.ndarray, sums: np.ndarray) -> None:
    """Add the products in the rows of a mask to (left, right) ``sums``."""
    masked = np.empty((4, _CHUNK))
    for start in range(0, len(mask), _CHUNK):
        rows = mask[start : start + _CHUNK]
        for i in range(0, len(left), 4):
            for k, values in enumerate(_four(left, i, start)):
                for r in range(len(rows)):
                    masked[k, r] = values[r] * rows[r]
            for j in range(0, len(right), 4):
                tile = _tile(masked, _four(right, j, start), len(rows))
                for k in range(min(4, len(left) - i)):
                    for m in range(min(4, len(right) - j)):
                        sums[i + k, j + m] += tile[k][m]


@kernel
def gains_in_blocks(
    addresses: np.ndarray,
    edges: np.ndarray,
    mask: np.ndarray,
    known: np.ndarray,
    scores: np.ndarray,
    least: float,
) -> np.ndarray:
    """What each feature explains, given a basis and the features before it in its block.

    ``known`` holds their coordinates in the basis, and ``scores`` their products with its residual.
    A feature gains 0 unless more than the share ``least`` of it is new.
    """
    gains = np.zeros(len(scores))
    for block in range(len(edges) - 1):
        first, size = edges[block], edges[block + 1] - edges[block]
        gram, weights = np.zeros((1, size, size)), np.zeros((1, size, size))
        own, floor = addresses[first : first + size], np.zeros((1, size))
        add_products(own, own, mask, gram[0])
        for i in range(size):
            floor[0, i] = least * gram[0, i, i]
            for j in range(i, size):
                gram[0, i, j] -= _dot(known[first + i], known[first + j])
        whiten(gram, floor, weights)
        for i in range(size):
            gains[first + i] = _dot(weights[0, i], scores[first:]) ** 2
    return gains


@_unordered
def _dot(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@kernel
def add_combinations(weights: np.ndarray, addresses: np.ndarray, sums: np.ndarray) -> None:
    """Add the features to (sum, row) ``sums``, with (sum, feature) weights and three zeros more."""
    for start in range(0, sums.shape[1], _CHUNK):
        for i in range(len(sums)):
            part, w = sums[i, start : start + _CHUNK], weights[i]
            for j in range(0, len(addresses), 4):
                a, b, c, d = _four(addresses, j, start)
                u, v, x, y = w[j], w[j + 1], w[j + 2], w[j + 3]
                for r in range(len(part)):
                    part[r] += (u * a[r] + v * b[r]) + (x * c[r] + y * d[r])
