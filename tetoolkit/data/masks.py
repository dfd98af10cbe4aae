"""What the user knows: the times to be explained (``where=``), and the possible links."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from tetoolkit._runtime.errors import InputError
from tetoolkit.data.recording import Recording


def as_where(recording: Recording, where: Any) -> np.ndarray | None:
    """A mask over time, trials or both as ``(trial, time)`` on the recording's own clock.

    A mask with time stamps is matched by them, and any other by position.
    """
    if where is None:
        return recording.once()
    shape = recording.values.shape[1:]
    if isinstance(where, pd.Series):
        where = xr.DataArray(where.to_numpy(), {"time": where.index.values}, "time")
    if isinstance(where, xr.DataArray):
        where = _by_labels(recording, where)
    mask = np.asarray(where)
    if mask.dtype != bool:
        raise InputError(
            f"where must hold True or False for each time point, not {mask.dtype} values. Use a "
            "comparison, such as where=data['time'] > 0.2."
        )
    if recording.clock is not None and mask.shape[-1:] == (len(recording.clock.places),):
        placed = np.zeros((*mask.shape[:-1], shape[1]), dtype=bool)
        placed[..., recording.clock.places] = mask
        mask = placed
    if mask.shape not in (shape, shape[1:], (1, shape[1]), (shape[0], 1)):
        raise InputError(
            f"where has shape {mask.shape}, but the recording has {shape[0]:,} trial(s) of "
            f"{shape[1]:,} points. Give one value for each time point, or for each (trial, time)."
        )
    if not mask.any():
        raise InputError("where is False everywhere. Choose at least some time points.")
    return recording.once(np.broadcast_to(mask, shape))


def _by_labels(recording: Recording, where: xr.DataArray) -> np.ndarray:
    if where.dims == ("sample",) and where.size == recording.values[0].size:  # from a network
        return where.values.reshape(recording.values.shape[1:])
    if where.ndim == 1 and where.dims != ("trial",):
        where = where.rename({where.dims[0]: "time"})
    if unknown := set(where.dims) - {"trial", "time"}:
        raise InputError(f"where may vary over time and trial, but not over {unknown.pop()!r}.")
    for dim, labels in (("time", recording.stamps), ("trial", recording.trials)):
        if labels is not None and dim in where.indexes and where.indexes[dim].isin(labels).all():
            where = where.reindex({dim: labels}, fill_value=False)
    absent = [dim for dim in ("trial", "time") if dim not in where.dims]
    return where.expand_dims(absent).transpose("trial", "time").values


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
