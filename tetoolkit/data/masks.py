"""What the user knows: the times to be explained (``where=``), and the possible links."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from tetoolkit._runtime.errors import InputError
from tetoolkit.data.reading.rows import TURNED_ROUND
from tetoolkit.data.recording import Recording
from tetoolkit.data.time.stamps import read_stamps


def as_where(recording: Recording, where: Any) -> np.ndarray | None:
    """A mask over time, trials or both as ``(trial, time)`` on the recording's own clock."""
    if where is None:
        return recording.once()
    shape = recording.values.shape[1:]
    if getattr(where, "dims", None) == ("sample",) and where.size == np.prod(shape):
        return where.values.reshape(shape).astype(bool)  # as a network stores it
    if not (mask := as_mask(recording, where, "where", ("trial", "time"))).any():
        raise InputError("where is False everywhere. Choose at least some time points.")
    return recording.once(mask)


def as_mask(recording: Recording, mask: Any, name: str, dims: tuple[str, ...]) -> np.ndarray:
    """A mask that may vary over ``dims``, which end in trial and time, on the recording's clock.

    Labels are matched. Without them a mask follows the samples as they were given, which in a
    table are its rows.
    """
    shape, is_placed = recording.values.shape[-len(dims) :], False
    index, rows = recording.table_rows or ((), None)
    if isinstance(mask, pd.Series):
        mask = _from_series(recording, mask, name)
    if isinstance(mask, xr.DataArray):
        mask, is_placed = _by_labels(recording, mask, name, dims)
    elif np.ndim(mask) == 2 and recording.trials is None:
        mask = np.asarray(mask)[:, None] if "channel" in dims else mask
    flags = np.array(mask, ndmin=len(dims))
    if flags.dtype != bool:
        raise InputError(
            f"{name} must hold True or False for each time point, not {flags.dtype} values. Use a "
            f"comparison, such as {name}=data['time'] > 0.2."
        )
    if is_placed or rows is None or flags.shape[-1] != len(index):
        places = np.arange(shape[-1]) if recording.clock is None else recording.clock.places
        index, rows = places, np.full(shape[-1], np.nan)
        rows[places] = np.arange(len(places))
    try:
        if flags.shape[-1] == len(index):
            flags = np.insert(flags, len(index), False, axis=-1)  # for the places without a row
            rows = np.array(np.nan_to_num(rows, nan=-1), int, ndmin=flags.ndim)
            flags = np.take_along_axis(flags, rows, axis=-1)
        return np.broadcast_to(flags, shape)
    except (ValueError, IndexError):
        raise InputError(
            f"{name} must hold one value for each time point, or for each ({', '.join(dims)}). It "
            f"has shape {np.shape(mask)}, and the recording {shape}."
        ) from None


def _from_series(recording: Recording, mask: pd.Series, name: str) -> xr.DataArray:
    """A column in the order of the table that was given, or else with its stamps."""
    labels, values = mask.index, np.array(mask.tolist()) if mask.dtype != bool else mask.values
    if recording.table_rows is not None and len(index := recording.table_rows[0]) == len(mask):
        if labels.equals(index):
            return xr.DataArray(values)
        if labels.is_unique and (order := labels.get_indexer(index)).min() >= 0:
            return xr.DataArray(values[order])
    if labels.dtype.kind in "iufmM" and not labels.equals(pd.RangeIndex(len(mask))):
        return xr.DataArray(values, {"time": read_stamps(labels).values})
    if recording.table_rows is None and TURNED_ROUND in recording.reading:
        raise InputError(
            f"The table's rows were turned round when it was loaded, and {name} has no time "
            f"stamps. Make it from the loaded data, as in {name}=data['time'].dt.month == 7."
        )
    return xr.DataArray(values)


def _by_labels(
    recording: Recording, mask: xr.DataArray, name: str, dims: tuple[str, ...]
) -> tuple[np.ndarray, bool]:
    """A mask's values over ``dims``, and whether its stamps have put it on the clock."""
    if mask.ndim == 1 and mask.dims[0] not in ("channel", "trial", "time"):
        mask = mask.rename({mask.dims[0]: "time"})
    if unknown := set(mask.dims) - set(dims):
        raise InputError(f"{name} may vary over {' and '.join(dims)}, but not {unknown.pop()!r}.")
    time, matched = recording.time_coordinate.values, {}
    own = {"channel": recording.channels, "trial": recording.trials or [], "time": time}
    for dim in mask.indexes.keys() & set(dims):
        given, labels = mask.indexes[dim], pd.Index(own[dim])
        if given.is_unique and (given.isin(labels).all() or labels.isin(given).all()):
            matched[dim] = labels
    mask = mask.reindex(matched, fill_value=False)
    absent = [dim for dim in dims if dim not in mask.dims]
    return mask.expand_dims(absent).transpose(*dims).values, "time" in matched


def as_allowed(recording: Recording, allowed: Any) -> np.ndarray | None:
    """A ``(source, target)`` matrix or a list of pairs of names, as a boolean matrix."""
    if allowed is None:
        return None
    n = len(recording.channels)
    if isinstance(allowed, pd.DataFrame):
        allowed = xr.DataArray(allowed, dims=("source", "target"))
    if isinstance(allowed, xr.DataArray) and set(allowed.dims) == {"source", "target"}:
        allowed = allowed.transpose("source", "target")
        if {"source", "target"} <= set(allowed.indexes):
            marked = np.argwhere(allowed.fillna(0).values)
            allowed = [(allowed["source"].item(i), allowed["target"].item(j)) for i, j in marked]
    is_pairs = isinstance(allowed, list | tuple | set) and all(
        isinstance(pair, tuple | list) and len(pair) == 2 and not isinstance(pair[0], bool)
        for pair in allowed
    )
    if is_pairs:
        matrix = np.zeros((n, n), dtype=bool)
        for source, target in allowed:
            matrix[recording.index(source), recording.index(target)] = True
    else:
        matrix = np.asarray(allowed)
        if matrix.shape != (n, n) or not np.isin(matrix, (0, 1)).all():
            raise InputError(
                f"allowed must be a list of (source, target) pairs, or a {n} x {n} matrix of True "
                "and False in which rows cause columns."
            )
    if not matrix[~np.eye(n, dtype=bool)].any():
        raise InputError("allowed rules out every link. Allow at least one pair.")
    return matrix.astype(bool)
