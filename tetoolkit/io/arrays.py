"""MATLAB and NumPy files: named arrays, among which is a recording."""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from tetoolkit._runtime.errors import InputError, lookup
from tetoolkit._runtime.limits import check_size
from tetoolkit.data.long import widened
from tetoolkit.data.messages import listed
from tetoolkit.data.tables import Table
from tetoolkit.io.options import Options

_RATES = {"fs", "srate", "fsample", "sfreq", "sampling_rate", "samplingrate", "samplerate"}
_LABELS = {"label", "labels", "channels", "channel", "ch_names", "channel_names", "names"}
_TIMES = {"time", "times", "t"}


def read_matlab(path: Path, options: Options) -> Any:
    """The recording in a .mat file of any version."""
    from pymatreader import read_mat

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about MATLAB objects, which hold no recording for us
        return _recording(dict(_flattened(read_mat(path))), options)


def read_numpy(path: Path, options: Options) -> Any:
    """The recording in a .npy or .npz file."""
    with path.open("rb") as file:
        try:
            stored = np.load(file, allow_pickle=False)
            arrays = {"data": stored} if isinstance(stored, np.ndarray) else dict(stored)
        except ValueError as error:
            if "pickle" not in str(error):
                raise
            raise InputError(
                "The file holds Python objects or is no NumPy file. Objects are never loaded, "
                "because that can run code. Save plain arrays of numbers."
            ) from None
    return _recording(arrays, options)


def _flattened(entries: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in entries.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{name}.")
        elif not name.startswith("__"):
            yield prefix + name, value


def _recording(entries: dict[str, Any], options: Options) -> Any:
    """The one matrix, list of matrices or set of vectors, with any labels, times and rate."""

    def called(names: set[str]) -> list[Any]:
        return [value for name, value in entries.items() if _last(name) in names]

    rates = [float(np.ravel(v)[0]) for v in called(_RATES) if _is_numeric(v) and np.size(v) == 1]
    attrs = {"sampling_rate": rates[0]} if rates else {}
    if options.variable is not None:
        data = lookup("variable", options.variable, entries)
    else:
        data = _only_candidate(entries)
    if isinstance(data, np.ndarray) and data.dtype.names:
        data = pd.DataFrame(data)
    if isinstance(data, pd.DataFrame):
        data.attrs = attrs
        return widened(options.table(data), options.pivot)

    def labelled(matrix: np.ndarray, dims: tuple[str, ...]) -> xr.DataArray | Table:
        array = xr.DataArray(matrix, dims=dims, attrs=attrs)
        n_channels = array.sizes["channel"]
        check_size(n_channels, array.size // max(n_channels, 1))
        names = [np.char.strip(v) for v in map(_as_text, called(_LABELS)) if len(v) == n_channels]
        array["channel"] = names[0] if names else np.arange(1, n_channels + 1)
        shape = (array.sizes["time"],)
        times = [v for v in called(_TIMES) if _is_numeric(v) and np.squeeze(v).shape == shape]
        if times or array.ndim > 2:
            return array.assign_coords(time=np.ravel(times[0])) if times else array
        # The time may be one of the matrix's own columns.
        table = options.table(array.transpose("time", "channel").to_pandas())
        if not names:
            table.channels.columns = range(1, table.channels.shape[1] + 1)
        return replace(table, attrs=attrs)

    if _is_trials(data):
        shape = tuple(np.max([trial.shape for trial in data], axis=0))
        return [labelled(trial, options.dims_for(shape)) for trial in data]
    if not isinstance(data, np.ndarray) or data.ndim == 0:
        raise InputError(f"The variable {options.variable!r} is not an array. Choose another.")
    if data.ndim == 1:
        return labelled(data[None], ("channel", "time"))
    return labelled(data, options.dims_for(data.shape))


def _only_candidate(entries: dict[str, Any]) -> Any:
    """The one large matrix or, without one, the longest vectors as channels."""
    arrays = {name: v for name, v in entries.items() if _last(name) not in _LABELS}
    sizes = {
        name: sum(trial.size for trial in value) if _is_trials(value) else value.size
        for name, value in arrays.items()
        if _is_trials(value) or (isinstance(value, np.ndarray) and value.size > 1)
    }
    if not sizes:
        raise InputError(
            f"The file holds no array of numbers; it has {listed(entries) or 'nothing'}. Save the "
            "recording as a plain matrix (in MATLAB, table2array converts a table)."
        )
    # Much smaller arrays are settings: electrode positions, the limits of trials and so on.
    large = [name for name, size in sizes.items() if 10 * size > max(sizes.values())]
    vectors = [n for n in large if not _is_trials(arrays[n]) and np.squeeze(arrays[n]).ndim == 1]
    matrices = [name for name in large if name not in vectors]
    rivals = [name for name in large if _last(name) not in _TIMES]
    if len(rivals) == 1 and (matrices or len(large) == 1):
        return arrays[rivals[0]]
    if not matrices and len({sizes[name] for name in vectors}) == 1:
        return pd.DataFrame({_short(name, vectors): np.ravel(arrays[name]) for name in vectors})
    raise InputError(
        f"The variables {listed(rivals)} could each be the recording. Choose one, as in "
        f"variable={rivals[0]!r}."
    )


def _last(name: str) -> str:
    return name.rpartition(".")[2].lower()


def _short(name: str, among: list[str]) -> str:
    return name.rpartition(".")[2] if len(set(map(_last, among))) == len(among) else name


def _is_numeric(value: Any) -> bool:
    return isinstance(value, int | float | np.ndarray) and np.asarray(value).dtype.kind in "biuf"


def _is_trials(value: Any) -> bool:
    is_list = isinstance(value, list) and bool(value)
    return is_list and all(_is_numeric(trial) and np.ndim(trial) == 2 for trial in value)


def _as_text(value: Any) -> np.ndarray:
    items = list(value) if isinstance(value, list) else np.ravel(value).tolist()
    return np.array(items if all(isinstance(item, str) for item in items) else [], dtype=str)
