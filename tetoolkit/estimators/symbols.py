"""Plug-in estimators, which count symbols: `Binning` and `Discrete`."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from tetoolkit._runtime.errors import InputError, whole_number
from tetoolkit.estimators import _symbols
from tetoolkit.estimators.base import Estimator

_HEAD = 1024  # values that usually show the whole alphabet


@dataclass(frozen=True)
class States:
    """The joint states that occur among complete ``(variable, row)`` symbols."""

    of_row: np.ndarray  # (row,), each row's state
    counts: np.ndarray  # (state,)
    symbols: np.ndarray  # (variable, state)

    @classmethod
    def of(cls, *parts: np.ndarray) -> "States":
        """The states of all the variables in ``parts``."""
        variables = np.concatenate(parts)
        of_row, counts, first_row = _symbols.states(_as_bytes(variables))
        return cls(of_row, counts.astype(np.float64), variables[:, first_row])

    def margin(self, variables: slice | np.ndarray) -> np.ndarray:
        """For each state, how many rows agree with it in ``variables``."""
        group = _symbols.states(_as_bytes(self.symbols[variables]))[0]
        return np.bincount(group, self.counts)[group]


class PlugIn(Estimator):
    """Takes the frequencies of symbols for their probabilities."""

    symbolic: ClassVar[bool] = True

    def min_rows(self, n_variables: int) -> int:
        return n_variables + 1

    def entropy(self, x: np.ndarray) -> np.ndarray:
        """The joint entropy of each member of ``(member, variable, row)``, on its complete rows."""
        return self.cmi(x, x, x[0, :0])

    def _cmi(
        self, x: np.ndarray, y: np.ndarray, given: np.ndarray, times: np.ndarray | None
    ) -> np.ndarray:
        parts = [_as_bytes(part) for part in (x, y, given)]
        alphabets = [int(part.max(initial=0)) + 1 for part in parts]
        n_cells = math.prod(a ** part.shape[-2] for a, part in zip(alphabets, parts, strict=True))
        if n_cells <= x.shape[-1]:
            return np.maximum(_symbols.dense_cmi(*parts, *alphabets), 0.0)
        return np.maximum(_symbols.sparse_cmi(*parts), 0.0)

    def _local_cmi(
        self, x: np.ndarray, y: np.ndarray, given: np.ndarray, times: np.ndarray | None
    ) -> np.ndarray:
        states = States.of(x, given, y)
        z_start, z_stop = len(x), len(x) + len(given)
        joint = states.counts * states.margin(slice(z_start, z_stop))
        apart = states.margin(slice(z_stop)) * states.margin(slice(z_start, None))
        return np.log(joint / apart).take(states.of_row)


@dataclass(frozen=True)
class Binning(PlugIn):
    """Counts in bins of equal width between each channel's minimum and maximum.

    Parameters
    ----------
    bins : int
        Bins for each channel, from 2 to 256.

    Examples
    --------
    >>> import numpy as np, tetoolkit as te
    >>> x = np.linspace(0, 1, 400)
    >>> round(te.cmi(x, np.roll(x, 100), estimator=te.Binning(bins=4), units="bits"), 6)
    2.0
    """

    name: ClassVar[str] = "binning"
    bins: int = 6

    def __post_init__(self) -> None:
        whole_number("bins", self.bins, 2, 256)

    def prepare(self, series: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        values = np.array(series, dtype=np.float64, order="C").reshape(len(series), -1)
        values -= np.fmin.reduce(values, axis=1, keepdims=True)
        span = np.fmax.reduce(values, axis=1, keepdims=True)
        values /= np.where(span > 0, span, 1.0) / self.bins
        values += 1e-9  # a quantised value on an edge falls the same way in any unit
        np.minimum(np.floor(values, out=values), self.bins - 1, out=values)
        return _smallest_type(values).reshape(series.shape)


@dataclass(frozen=True)
class Discrete(PlugIn):
    """Counts data that are symbols already: every distinct value is one symbol.

    Examples
    --------
    >>> import numpy as np, tetoolkit as te
    >>> x = np.arange(400) % 4
    >>> round(te.cmi(x, x % 2, estimator=te.Discrete(), units="bits"), 6)
    1.0
    """

    name: ClassVar[str] = "discrete"

    def prepare(self, series: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        symbols = np.empty(series.shape, np.uint8)
        if all(map(_fits_bytes, series, symbols)):
            return symbols
        numbered = np.array([number_symbols(channel.ravel()) for channel in series])
        return _smallest_type(numbered).reshape(series.shape)


def _fits_bytes(values: np.ndarray, out: np.ndarray) -> bool:
    """The fast way to number symbols, into ``out``, if all are a few whole steps apart."""
    values, out = np.asarray(values, values.dtype.newbyteorder("=")).ravel(), out.ravel()
    guesses = (np.fmin.reduce(part).item() for part in (values[:_HEAD], values))
    if not any(_symbols.narrow(values, lowest, out) for lowest in guesses):
        return False
    if not np.bincount(out[:_HEAD], minlength=int(out.max()) + 1).all():
        out[:] = (np.cumsum(np.bincount(out) > 0) - 1).astype(np.uint8).take(out)
    return True


def number_symbols(values: np.ndarray) -> np.ndarray:
    """Each value's place among the distinct ones. NaN stays NaN."""
    present = ~np.isnan(values)
    alphabet = np.unique(values[present])
    if len(alphabet) > max(20, len(values[present]) // 2) and np.any(alphabet % 1):
        raise InputError(
            f"A channel takes {len(alphabet):,} different values, so it is not made of symbols. "
            "Use estimator='knn' or 'binning', or make symbols with te.symbolize."
        )
    numbered = np.full(len(values), np.nan, np.float32)
    numbered[present] = np.searchsorted(alphabet, values[present])
    return numbered


def _smallest_type(symbols: np.ndarray) -> np.ndarray:
    """Bytes, unless there are gaps or too many symbols."""
    return symbols.astype(np.uint8 if symbols.max(initial=0) < 256 else np.float32)


def _as_bytes(symbols: np.ndarray) -> np.ndarray:
    """``(..., variable, row)`` symbols as bytes; a large alphabet becomes several variables."""
    if symbols.dtype != np.uint8 and (top := int(symbols.max(initial=0))) > 255:
        whole = symbols.astype(np.uint32)
        digits = [whole >> shift for shift in range(0, top.bit_length(), 8)]
        symbols = np.concatenate(digits, axis=-2)
    return np.ascontiguousarray(symbols, dtype=np.uint8)
