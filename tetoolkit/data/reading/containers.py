"""From arrays, tables, xarray and MNE objects, and lists of trials, to a `Recording`."""

from collections.abc import Hashable, Mapping, Sized
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from tetoolkit._runtime.errors import InputError
from tetoolkit.data.messages import listed
from tetoolkit.data.reading.contents import Contents, checked, unequal_lengths
from tetoolkit.data.reading.headings import TIME, is_called
from tetoolkit.data.reading.mne_objects import from_mne
from tetoolkit.data.reading.options import Options
from tetoolkit.data.reading.roles import Table
from tetoolkit.data.reading.stacking import stack_trials
from tetoolkit.data.reading.tables import from_frame, from_table
from tetoolkit.data.recording import Recording
from tetoolkit.data.time.stamps import read_stamps


def as_recording(data: Any, *, channels: Any = None) -> Recording:
    """Check ``data`` and put it on a regular clock.

    Only ``channels``, if given, are checked and kept, in that order.
    """
    if isinstance(data, Recording):
        return data if channels is None else data.pick(data.indices(channels))
    return read(data, Options(channels=channels))


def read(data: Any, options: Options) -> Recording:
    """The recording in any container, read as ``options`` say."""
    return checked(_opened(data, options), options)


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
    entries = [variable[None] for group in groups.values() for variable in group]
    n_x, n_xy = len(groups["x"]), len(groups["x"]) + len(groups["y"])
    recording = checked(Contents(entries, labels), Options())
    return recording, slice(n_x), slice(n_x, n_xy), slice(n_xy, None)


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
        raise unequal_lengths(data) from None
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


def _opened(data: Any, options: Options) -> Contents:
    if isinstance(data, Table):
        return from_table(data, options)
    if isinstance(data, xr.Dataset | xr.DataArray):
        clocks = [dim for dim in data.dims if is_called(dim, TIME) or dim == "valid_time"]
        if len(clocks) == 1 and "time" not in (*data.dims, *data.coords):
            data = data.rename({clocks[0]: "time"})
        return _from_dataset(data) if isinstance(data, xr.Dataset) else _from_data_array(data)
    has_fields = isinstance(data, np.ndarray) and data.dtype.names
    if isinstance(data, pd.DataFrame | pd.Series) or has_fields:
        frame = pd.DataFrame(data)
        is_timed = frame.index.dtype.kind in "fmM" or is_called(frame.index.name, TIME)
        if frame.shape[1] > len(frame) > 0 and frame.columns.dtype.kind in "iufmM" and not is_timed:
            raise InputError(
                f"The table has shape {frame.shape} and looks transposed: its columns are read as "
                "channels. Pass data.T, or give the channels names."
            )
        frame.attrs = getattr(data, "attrs", {})
        return from_frame(frame, options)
    if hasattr(data, "ch_names") and hasattr(data, "get_data"):
        return from_mne(data, options)
    if isinstance(data, list | tuple) and data and _is_trial(data[0]):
        data = dict(enumerate(data))
    if isinstance(data, Mapping):
        if data and _is_trial(next(iter(data.values()))):
            parts = [_opened(each, options) for each in data.values()]
            return stack_trials(parts, list(data), options)
        if len({np.shape(series) for series in data.values()}) > 1:
            raise unequal_lengths(data.values())
        return from_frame(pd.DataFrame(dict(data)), options)
    array = _matrix(data, "data", "channel")
    return Contents(array[:, None], list(range(len(array))))


def _is_trial(item: Any) -> bool:
    if isinstance(item, list | tuple):
        return bool(item) and np.ndim(item[0]) > 0
    return isinstance(item, Mapping | Table) or hasattr(item, "ch_names") or np.ndim(item) > 1


def _from_dataset(data: xr.Dataset) -> Contents:
    series = [name for name in data.data_vars if "time" in data.variables[name].dims]
    series = [name for name in series if not str(name).endswith(("_bnds", "_bounds"))]
    if "signal" in series and "channel" in data.variables["signal"].dims:
        series = ["signal"]
    if not series:
        raise InputError(
            f"No variable of the Dataset has a 'time' dimension; it has {listed(data.dims)}. "
            "Pass a recording, or rename its dimension, as in data.rename(sample='time')."
        )
    places = [d for d, n in data.sizes.items() if n == 1 and d not in ("channel", "trial", "time")]
    data = data.squeeze(places)  # such as one latitude and longitude
    if len(series) == 1 and data.variables[series[0]].ndim > 1:
        array = data[series[0]]
    else:
        mixed = any(data[name].dtype.kind not in "biuf" for name in series)
        array = (data[series].astype(object) if mixed else data[series]).to_dataarray("variable")
        if "channel" in array.dims:
            raise InputError(f"The Dataset holds several recordings: {listed(series)}. Pass one.")
    raw = _from_data_array(array)
    return replace(raw, attrs=data.attrs | raw.attrs)


def _from_data_array(data: xr.DataArray) -> Contents:
    others = [dim for dim in data.dims if dim not in ("trial", "time")]
    if others == ["dim_0", "dim_1"]:
        return _opened(data.to_numpy(), Options())
    if "time" not in data.dims or len(others) > 1:
        raise InputError(
            f"A recording has the dimensions 'channel', 'time' and optionally 'trial', not "
            f"{listed(data.dims)}. Use .rename() to name them, and .sel() to drop others."
        )
    values = data.variable.transpose(*others, ..., "time").to_numpy()
    channels = data.get_index(others[0]).tolist() if others else [data.name or 0]
    trials = data.get_index("trial").tolist() if "trial" in data.dims else None
    entries = values.reshape(len(channels), data.sizes.get("trial", 1), data.sizes["time"])
    time = None
    if "time" in data.indexes:
        time = read_stamps(data.indexes["time"], str(data["time"].attrs.get("units", "")))
    has_conditions = "condition" in data.coords and data["condition"].dims == ("trial",)
    conditions = data["condition"].values.tolist() if has_conditions else None
    starts = data["trial_start"].values if trials and "trial_start" in data.coords else None
    return Contents(entries, channels, time, trials, dict(data.attrs), conditions, starts)
