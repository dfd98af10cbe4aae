"""From numbers to symbols: bins of segment means, or ordinal patterns."""

import math
import numbers
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from tetoolkit._runtime.errors import InputError, whole_number
from tetoolkit._runtime.provenance import provenance
from tetoolkit.data import Recording, as_list, as_recording
from tetoolkit.estimators.symbols import number_symbols
from tetoolkit.regression.lags import lagged

_DEFAULT_SYMBOLS = 4
_MOST_BINS = 256
_LARGEST_ALPHABET = 64  # of numbers that are taken for symbols unasked


def symbolize(
    data: Any,
    *,
    n_symbols: int | None = None,
    quantiles: Sequence[float] | float | None = None,
    edges: Sequence[float] | float | None = None,
    segment: int = 1,
    ordinal: int | None = None,
) -> xr.DataArray:
    """Turn each channel into the symbols 0, 1, 2, ...

    Parameters
    ----------
    data : DataArray, Dataset, DataFrame or (channel, time) array
        The recording. A symbol that needs a missing value is missing.
    n_symbols : int, optional
        The number of equally filled bins. By default 4, but channels that are symbols already
        (text, or up to 64 values that recur) stay as they are.
    quantiles : list of float, optional
        Cut each channel at these of its own quantiles. ``[0.05, 0.95]`` gives 0 for the lowest 5%,
        2 for the highest 5% and 1 for the rest. Equal values share the bin of their middle rank.
    edges : list of float, optional
        Cut every channel at these values. The symbol is the number of edges below the value, so
        ``edges=0`` tells positive values from the others. Channels of text stay as they are.
    segment : int
        First average over segments of this many samples (piecewise aggregate approximation).
    ordinal : int, optional
        In place of bins, name the order of the last ``ordinal`` values, from 2 to 7.

    Returns
    -------
    xarray.DataArray
        A recording for ``estimator="discrete"``, with each segment at the time of its first sample.

    References
    ----------
    Bandt and Pompe, Physical Review Letters 88, 174102 (2002), for ordinal patterns.

    Examples
    --------
    >>> import tetoolkit as te
    >>> te.symbolize([-0.07, 0.01, 0.0, 0.09], edges=[-0.05, 0.05]).values
    array([[0, 1, 1, 2]])
    >>> te.symbolize([0.3, 0.1, 7.5, 9.9, 2.0, 4.0, -5.0, 0.2], n_symbols=2, segment=2).values
    array([[0, 1, 1, 0]])
    """
    recording, coding = as_recording(data), Coding(n_symbols, segment, ordinal, quantiles, edges)
    symbols = coding.apply(recording)
    symbols = symbols.astype(np.float64 if np.isnan(symbols).any() else np.int64)
    result = replace(recording, symbols={}).to_xarray()
    result = result.isel(time=np.arange(symbols.shape[-1]) * segment)
    result = result.copy(data=symbols.reshape(result.shape))
    if recording.sampling_rate is not None:
        result.attrs["sampling_rate"] = recording.sampling_rate / segment
    return result.assign_attrs(provenance(**vars(coding), units="symbols"))


@dataclass
class Coding:
    """The options of `symbolize`, checked."""

    n_symbols: int | None = None
    segment: int = 1
    ordinal: int | None = None
    quantiles: Any = None
    edges: Any = None

    def __post_init__(self) -> None:
        ways = "n_symbols", "quantiles", "edges", "ordinal"
        if len(given := [name for name in ways if getattr(self, name) is not None]) > 1:
            raise InputError(f"Give {given[0]} or {given[1]}, not both.")
        self.segment = whole_number("segment", self.segment, 1)
        if self.n_symbols is not None:
            self.n_symbols = whole_number("n_symbols", self.n_symbols, 2, _MOST_BINS)
        if self.ordinal is not None:
            self.ordinal = whole_number("ordinal", self.ordinal, 2, 7)
        self.quantiles = _cuts("quantiles", self.quantiles, 0, 1)
        self.edges = _cuts("edges", self.edges, -math.inf, math.inf)

    def passes_through(self, recording: Recording) -> np.ndarray:
        """Which channels are to stay the symbols that they are."""
        if self.segment > (n_times := recording.values.shape[-1]):
            raise InputError(f"segment={self.segment:,} is longer than the {n_times:,} samples.")
        if self.segment > 1 or self.ordinal is not None:
            if recording.symbols:
                raise InputError(
                    f"Channel {next(iter(recording.symbols))!r} holds text, which has no mean or "
                    "order. Leave out segment and ordinal."
                )
            return np.zeros(len(recording.channels), bool)
        if self.quantiles or self.edges:
            return np.array([name in recording.symbols for name in recording.channels])
        if self.n_symbols is None and recording.attrs.get("units") == "symbols":
            return np.ones(len(recording.channels), bool)
        pairs = zip(recording.channels, recording.values, strict=True)
        return np.array([name in recording.symbols or self._is_few(each) for name, each in pairs])

    def _is_few(self, values: np.ndarray) -> bool:
        present = values[~np.isnan(values)]
        recurring = min(_LARGEST_ALPHABET, max(_DEFAULT_SYMBOLS, len(present) // 2))
        return len(np.unique(present)) <= (self.n_symbols or recurring)

    def apply(self, recording: Recording) -> np.ndarray:
        """The recording's values as 0, 1, 2, ... over ``(channel, trial, segment)``."""
        series, passes_through = recording.values, self.passes_through(recording)
        n_segments = series.shape[-1] // self.segment
        symbols = np.empty((*series.shape[:2], n_segments), np.float32)
        for out, values, as_it_is in zip(symbols, series, passes_through, strict=True):
            if not as_it_is:
                values = values[:, : n_segments * self.segment].reshape(*out.shape, -1).mean(axis=2)
                values = self._coded(values)
            # A bin that the user defined keeps its number, even if a lower one is empty.
            is_numbered = self.quantiles or self.edges
            out[:] = values if is_numbered else number_symbols(values.ravel()).reshape(out.shape)
        return symbols

    def _coded(self, values: np.ndarray) -> np.ndarray:
        if self.ordinal is not None:
            return _ordinal_patterns(values, self.ordinal)
        if self.edges is not None:
            bins = np.searchsorted(self.edges, values)
        else:  # equal values share the bin of their middle rank
            ranks, n_bins = pd.Series(values.ravel()).rank(), self.n_symbols or _DEFAULT_SYMBOLS
            quantiles = self.quantiles or np.arange(1, n_bins) / n_bins
            bins = np.searchsorted(quantiles, (ranks - 0.5) / ranks.count(), side="right")
        return np.where(np.isnan(values), np.nan, bins.reshape(values.shape))


def _cuts(name: str, cuts: Any, low: float, high: float) -> tuple[float, ...] | None:
    """The inner borders of bins, checked."""
    if cuts is None:
        return None
    listed = as_list(cuts)
    are_numbers = all(isinstance(cut, numbers.Real) for cut in listed)
    rise = are_numbers and all(np.diff([low, *listed, high]) > 0)
    if not (rise and 0 < len(listed) < _MOST_BINS):
        kind = "between 0 and 1, such as [0.05, 0.95]" if high == 1 else "such as [-1, 1]"
        raise InputError(
            f"{name} must be up to {_MOST_BINS - 1} rising numbers {kind}, not {cuts!r}. "
            "Give only the borders between bins: the outer bins are open."
        )
    return tuple(map(float, listed))


def _ordinal_patterns(values: np.ndarray, length: int) -> np.ndarray:
    """The Lehmer code of the last ``length`` values. Of two equal ones, the later is larger."""
    recent = lagged(values[None], 0, range(length), length - 1)
    code = sum(math.factorial(k) * (recent[k] > recent[:k]).sum(axis=0) for k in range(1, length))
    symbols = np.full(values.shape, np.nan)
    is_missing = np.isnan(recent).any(axis=0)
    symbols[:, length - 1 :] = np.where(is_missing, np.nan, code).reshape(len(values), -1)
    return symbols
