"""The blocks of features that a model is made of. Each kind runs from coarse to fine."""

import functools
import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from tetoolkit._runtime.compilation import kernel
from tetoolkit.regression.lags import sums_before
from tetoolkit.selectors.calibrated.design import Design

#: A channel's state is this many consecutive lags, rotated to their principal axes.
STATE_LAGS = 5
LINEAR_BLOCKS = "term", "window", "tail"
COUPLING_SIZE = 48  # the most features of a coupling
_LEADING_AXES = 3
# The orders of the two waves in each feature of a surface, coarse ones first.
_ORDERS = sorted(itertools.product(range(8), repeat=2), key=lambda ab: (max(ab), sum(ab)))


class Block(NamedTuple):
    """The features ``start`` to ``stop`` of one kind, made of some terms."""

    kind: str  # "term", or a key of _KINDS
    terms: tuple[int, ...]
    stop: int = 1
    start: int = 0

    @property
    def size(self) -> int:
        """The number of features."""
        return self.stop - self.start

    @property
    def is_high_order(self) -> bool:
        """Whether it is a far term of a series expansion, rather than a plain shape."""
        if self.kind in ("term", "product"):
            return len(self.terms) > 2
        return self.stop > 12


def linear(terms: Iterable[int]) -> list[Block]:
    """Each term as a block."""
    return list(map(_term, terms))


@functools.cache
def _term(term: int) -> Block:
    return Block("term", (int(term),))


def sizes(design: Design, kind: str, terms: tuple[int, ...]) -> list[int]:
    """The lengths at which a kind of block may end."""
    if kind == "curve":
        return sorted(
            {min(n, design.n_levels[design.channel[terms[0]]]) for n in (1, 5, 12, 30, 62)}
        )
    if kind == "tail":
        return [6]
    if kind == "surface":
        return [1, 4, 16, 64]
    if kind == "state":  # up to degree 3, and 4
        return [math.comb(len(terms) + degree, degree) - len(terms) - 1 for degree in (3, 4)]
    if kind == "coupling":
        n_own, n_source = (len(part) for part in _by_channel(design, terms))
        own, source = min(n_own, _LEADING_AXES), min(n_source, _LEADING_AXES)
        coupled = n_source + source * (math.comb(own + 2, 2) - 1)
        return [coupled, coupled + math.comb(source + 3, 3) - source - 1]
    return [1]


def evaluate(design: Design, blocks: Sequence[Block]) -> np.ndarray:
    """The features of ``blocks``, one after another, as (feature, row)."""
    features = np.empty((sum(block.size for block in blocks), len(design.places)), np.float32)
    first = 0
    for block in blocks:
        part = features[first : (first := first + block.size)]
        if block.start:
            whole = np.empty((block.stop, features.shape[1]), features.dtype)
            _KINDS[block.kind](design, block.terms, whole)
            part[:] = whole[block.start :]
        else:
            _KINDS[block.kind](design, block.terms, part)
    return features


def _product(design: Design, terms: tuple[int, ...], out: np.ndarray) -> None:
    out[0] = design.values(terms[0])
    for term in terms[1:]:
        out[0] *= design.values(term)


def _window(design: Design, terms: tuple[int, ...], out: np.ndarray) -> None:
    """The sum of a channel's lags from 1 to that of the term."""
    out[0] = sum(design.values(terms[0] - back) for back in range(design.lag[terms[0]]))


def _tail(design: Design, terms: tuple[int, ...], out: np.ndarray) -> None:
    """Sums of the 2, 4, 8 and more values before a term, which follow a response that decays."""
    out[:] = sums_before(design.values(terms[0]), 2 << np.arange(len(out)))


def _curve(design: Design, terms: tuple[int, ...], out: np.ndarray) -> None:
    """The term's square, and then its waves."""
    np.square(design.values(terms[0]), out=out[0])
    if len(out) > 1:
        _waves(design, terms[0], out[1:])


def _surface(design: Design, terms: tuple[int, ...], out: np.ndarray) -> None:
    """Products of the waves of two terms."""
    waves = np.empty((2, math.isqrt(len(out)), out.shape[1]), out.dtype)
    for term, own in zip(terms, waves, strict=True):
        _waves(design, term, own)
    for (first, second), feature in zip(_ORDERS, out, strict=False):
        np.multiply(waves[0, first], waves[1, second], out=feature)


def _state(design: Design, terms: tuple[int, ...], out: np.ndarray) -> None:
    """Polynomials of the target's state, from degree 2 on."""
    _monomials(_principal_axes(design, terms), out)


def _coupling(design: Design, terms: tuple[int, ...], out: np.ndarray) -> None:
    """A source's state, that times quadratics of the target's, and then its own cubics."""
    own, source = (_principal_axes(design, part) for part in _by_channel(design, terms))
    out[: len(source)], rest = source, out[len(source) :]
    own, source = own[:_LEADING_AXES], source[:_LEADING_AXES]
    squares = np.empty((math.comb(len(own) + 1, 2), out.shape[1]), out.dtype)
    _monomials(own, squares)
    for feature, (a, b) in zip(rest, itertools.product([*own, *squares], source), strict=False):
        np.multiply(a, b, out=feature)
    _monomials(source, rest[(len(own) + len(squares)) * len(source) :])


def _waves(design: Design, term: int, out: np.ndarray) -> None:
    """Chebyshev polynomials of the bounded term, or the harmonics of an angle."""
    channel, lag = divmod(term, design.max_lag + 1)
    if channel in design.angles:
        angle = design.angles[channel][design.max_lag - lag :][: out.shape[1]]
        for i, wave in enumerate(out):
            (np.sin if i % 2 else np.cos)((i // 2 + 1) * angle, out=wave)
        return
    out[0] = design.bounded[channel, lag]
    _chebyshev(out)


@kernel
def _chebyshev(out: np.ndarray) -> None:
    """Fill ``out`` with the polynomials of its first row, by their recurrence."""
    for i in range(1, len(out)):
        for r in range(out.shape[1]):
            out[i, r] = (out[0, r] + out[0, r]) * out[i - 1, r] - (out[i - 2, r] if i > 1 else 1)


def _by_channel(design: Design, terms: tuple[int, ...]) -> list[tuple[int, ...]]:
    return [tuple(part) for _, part in itertools.groupby(terms, design.channel.item)]


def _principal_axes(design: Design, terms: tuple[int, ...]) -> np.ndarray:
    """Consecutive lags as their level, slope, curvature and so on, each of variance 1."""
    values, mask = design.stack(terms), design.mask(terms)
    values *= mask
    variance, axes = np.linalg.eigh(values @ values.T / max(np.count_nonzero(mask), 1))
    return ((axes / np.sqrt(np.maximum(variance, 1e-12))).T[::-1] @ values).astype(np.float32)


def _monomials(variables: np.ndarray, out: np.ndarray) -> None:
    """Fill ``out`` with products of two (variable, row) ``variables``, then three, and so on."""
    parents, filled = list(enumerate(variables)), 0
    for last, parent in parents:  # the list grows as it is read
        if filled == len(out):
            return
        children = out[filled : (filled := filled + len(variables) - last)]
        np.multiply(parent, variables[last:], out=children)
        parents.extend(enumerate(children, last))


_KINDS: dict[str, Callable[[Design, tuple[int, ...], np.ndarray], None]] = {
    "term": _product,
    "window": _window,
    "tail": _tail,
    "product": _product,
    "curve": _curve,
    "surface": _surface,
    "state": _state,
    "coupling": _coupling,
}
