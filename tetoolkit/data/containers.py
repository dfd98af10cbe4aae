"""From arrays, tables, xarray and MNE objects, and lists of trials, to a `Recording`."""

from collections.abc import Hashable, Mapping, Sized
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from tetoolkit._runtime.errors import InputError
from tetoolkit.data.long import widened
from tetoolkit.data.messages import listed
from tetoolkit.data.recording import Recording
from tetoolkit.data.stacking import stack_trials
from tetoolkit.data.tables import Table
from tetoolkit.data.validation import Unchecked, checked


def as_recording(data: Any, *, channels: Any = None) -> Recording:
    """Check ``data`` and put it on a regular clock.

    Only ``channels``, if given, are checked and kept, in that order.
    """
    if isinstance(data, Recording):
        return data if channels is None else data.pick(data.indices(channels))
    return checked(_opened(data), channels)


def as_variables(x: Any, y: Any, given: Any = None) -> tuple[Recording, slice, slice, slice]:
    """``(time,)`` or ``(variable, time)`` arguments as one recording, and the channels of each."""
    groups = {"x": _variables(x, "x"), "y": _variables(y, "y")}
    if given is not None and not (isinstance(given, Sized) and len(given) == 0):
        groups["given"] = _variables(given, "given")
    lengths = {name: group.shape[-1] for name, group in groups.items()}
    if len(set(lengths.values())) > 1:
        found = ", ".join(f"{name} has {length:,}" for name, length in lengths.items())
        raise InputError(f"The variables must have the same number of samples: {found}.")
    clocks = [each.index for each in (x, y, given) if isinstance(each, pd.Series | pd.DataFrame)]
    if not all(clock.equals(clocks[0]) for clock in clocks):
        raise InputError(
            "The variables have different indexes. Align them first, or pass .to_numpy() to "
            "pair the samples by position."
        )
    labels: list[Hashable] = [
        name if len(group) == 1 else f"{name}[{i}]"
        for name, group in groups.items()
        for i in range(len(group))
    ]
    cells = [variable[None] for group in groups.values() for variable in group]
    n_x, n_xy = len(groups["x"]), len(groups["x"]) + len(groups["y"])
    return checked(Unchecked(cells, labels)), slice(n_x), slice(n_x, n_xy), slice(n_xy, None)


def _variables(data: Any, name: str) -> np.ndarray:
    if isinstance(data, pd.DataFrame):
        data = data.to_numpy().T
    elif isinstance(data, xr.DataArray) and "time" in data.dims:
        data = data.transpose(..., "time")
    return _matrix(data, name, "variable")


def _matrix(data: Any, name: str, kind: str) -> np.ndarray:
    """A bare array as ``(kind, time)``, with NaN where it is masked."""
    if isinstance(data, list | tuple) and any(map(np.ma.isMaskedArray, data)):
        data = np.ma.stack(data)
    if np.ma.isMaskedArray(data):
        data = np.ma.filled(data.astype(float if data.dtype.kind in "biuf" else object), np.nan)
    try:
        array = np.asarray(data)
    except ValueError:
        raise InputError(
            f"The {kind}s of {name} differ in length. Pad the short ones with NaN."
        ) from None
    if array.ndim == 0:
        hint = "Read a file with te.load" if isinstance(data, str) else "Pass an array or a table"
        raise InputError(f"{name} must hold time series, not a {type(data).__name__}. {hint}.")
    if array.ndim > 2:
        raise InputError(
            f"{name} has shape {array.shape}, where ({kind}, time) is expected. For trials, name "
            "the axes of a recording, as in xr.DataArray(data, dims=('trial', 'channel', 'time'))."
        )
    array = np.atleast_2d(array)
    if len(array) > array.shape[1] > 0:
        raise InputError(
            f"{name} has shape {array.shape} and looks transposed: a bare array is read as "
            f"({kind}, time). Pass {name}.T, or name its dimensions with xarray."
        )
    return array


def _opened(data: Any) -> Unchecked:
    if isinstance(data, xr.Dataset):
        return _from_dataset(data)
    if isinstance(data, xr.DataArray):
        return _from_data_array(data)
    if isinstance(data, np.ndarray) and data.dtype.names:
        data = pd.DataFrame(data)
    if (
        isinstance(data, pd.DataFrame)
        and data.shape[1] > len(data) > 0
        and data.columns.dtype.kind in "iufmM"
    ):
        raise InputError(
            f"The table has shape {data.shape} and looks transposed: its columns are read as "
            "channels. Pass data.T, or give the channels names."
        )
    if isinstance(data, pd.DataFrame | pd.Series):
        return _from_table(widened(Table.of(pd.DataFrame(data))))
    if isinstance(data, Table):
        return _from_table(data)
    if isinstance(data, Mapping):
        if data and all(map(_is_trial, data.values())):
            return stack_trials([_opened(trial) for trial in data.values()], list(data))
        if len({np.shape(series) for series in data.values()}) > 1:
            raise InputError("The channels differ in length. Pad the short ones with NaN.")
        return _opened(pd.DataFrame(dict(data)))
    if hasattr(data, "ch_names") and hasattr(data, "get_data"):
        return _from_mne(data)
    if isinstance(data, list | tuple) and data and _is_trial(data[0]):
        return stack_trials([_opened(trial) for trial in data], list(range(len(data))))
    array = _matrix(data, "data", "channel")
    return Unchecked(array[:, None], list(range(len(array))))


def _is_trial(item: Any) -> bool:
    if isinstance(item, list | tuple):
        return bool(item) and np.ndim(item[0]) > 0
    return isinstance(item, Mapping | Table) or hasattr(item, "ch_names") or np.ndim(item) > 1


def _from_dataset(data: xr.Dataset) -> Unchecked:
    series = [name for name in data.data_vars if "time" in data.variables[name].dims]
    if "signal" in series and "channel" in data.variables["signal"].dims:
        series = ["signal"]
    if not series:
        raise InputError(
            f"No variable of the Dataset has a 'time' dimension; it has {listed(data.dims)}. "
            "Pass a recording, or rename its dimension, as in data.rename(sample='time')."
        )
    if len(series) == 1 and data.variables[series[0]].ndim > 1:
        array = data[series[0]]
    else:
        mixed = any(data[name].dtype.kind not in "biuf" for name in series)
        array = (data[series].astype(object) if mixed else data[series]).to_dataarray("variable")
        if "channel" in array.dims:
            raise InputError(f"The Dataset holds several recordings: {listed(series)}. Pass one.")
    raw = _from_data_array(array)
    return replace(raw, attrs=data.attrs | raw.attrs)


def _from_data_array(data: xr.DataArray) -> Unchecked:
    others = [dim for dim in data.dims if dim not in ("trial", "time")]
    if others == ["dim_0", "dim_1"]:
        return _opened(data.to_numpy())
    if "time" not in data.dims or len(others) > 1:
        raise InputError(
            f"A recording has the dimensions 'channel', 'time' and optionally 'trial', not "
            f"{listed(data.dims)}. Use .rename() to name them, and .sel() to drop others."
        )
    values = data.variable.transpose(*others, ..., "time").to_numpy()
    channels = data.get_index(others[0]).tolist() if others else [data.name or 0]
    trials = data.get_index("trial").tolist() if "trial" in data.dims else None
    cells = values.reshape(len(channels), data.sizes.get("trial", 1), data.sizes["time"])
    time = data.indexes.get("time")
    unit = None if time is None else data.coords.variables["time"].attrs.get("units")
    has_conditions = "condition" in data.coords and data["condition"].dims == ("trial",)
    conditions = data["condition"].values.tolist() if has_conditions else None
    return Unchecked(cells, channels, time, unit, trials, dict(data.attrs), conditions)


def _from_table(table: Table) -> Unchecked:
    columns = [column.to_numpy() for _, column in table.channels.items()]

    def part(rows: np.ndarray | slice) -> Unchecked:
        cells = [column[None, rows] for column in columns]
        time = None if table.time is None else table.time[rows]
        return Unchecked(cells, list(table.channels), time, table.unit, None, table.attrs)

    if table.trial is None:
        whole = part(slice(None))
        if len({cells.dtype for cells in whole.cells}) == 1 and whole.cells[0].dtype.kind in "biuf":
            return replace(whole, cells=table.channels.to_numpy(whole.cells[0].dtype).T[:, None])
        return whole
    if table.trial.isna().any():
        raise InputError(
            f"Row {table.trial.isna().argmax() + 1} has no label in {table.trial.name!r}. "
            "Give every row its trial."
        )
    groups = table.trial.groupby(table.trial.to_numpy(), sort=False).indices
    return stack_trials([part(rows) for rows in groups.values()], pd.Index(groups).tolist())


def _from_mne(data: Any) -> Unchecked:
    """The good data channels of Raw or Epochs. Stretches annotated as bad are missing."""
    from mne import pick_types
    from mne.io import BaseRaw

    triggers = pick_types(data.info, stim=True, exclude=())
    picks = [
        i
        for i, name in enumerate(data.ch_names)
        if i not in triggers and name not in data.info["bads"]
    ]
    options = {"reject_by_annotation": "NaN", "verbose": False} if isinstance(data, BaseRaw) else {}
    values = data.get_data(picks=picks, **options)
    cells = values[:, None] if values.ndim == 2 else values.swapaxes(0, 1)
    trials: list[Hashable] | None = None if values.ndim == 2 else list(range(len(values)))
    attrs = {"sampling_rate": data.info["sfreq"]}
    conditions = None
    if trials is not None and hasattr(data, "event_id"):
        events = {code: name for name, code in data.event_id.items()}
        conditions = [events[code] for code in data.events[:, 2]]
    names = [data.ch_names[i] for i in picks]
    return Unchecked(cells, names, pd.Index(data.times), "s", trials, attrs, conditions)
