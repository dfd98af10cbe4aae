"""MATLAB and NumPy files: named arrays, among which is a recording."""

import re
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from tetoolkit._runtime.errors import InputError, lookup
from tetoolkit._runtime.limits import check_size
from tetoolkit.data.messages import listed
from tetoolkit.data.reading.contents import unequal_lengths
from tetoolkit.data.reading.headings import LIKELY_TIME, MENTIONS_TIME, TIME, is_called
from tetoolkit.data.reading.options import Options
from tetoolkit.data.reading.roles import Table

_RATE = re.compile(r"fs|sr|srate|fsample|sfreq|sampl(e|ing)(rate|freq(uency)?)(hz)?")
_LABELS = re.compile(
    r"(ch|chan|channel|roi|region|elec|electrode|var|col)?(label|name)s?|channels?"
)
_NO_LABELS = re.compile(r".*(unit|type|file|cond|event|trial|subj|date|time).*")
_TIMES = re.compile(r"t(t|vec|vector|axis)?")


def read_matlab(path: Path, options: Options) -> Any:
    """The recording in a .mat file of any version."""
    from pymatreader import read_mat

    with warnings.catch_warnings(action="ignore"):  # of MATLAB objects, which hold no recording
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
    rates = [v for n, v in entries.items() if is_called(_last(n), _RATE) and _is_numeric(v)]
    rates = [float(np.ravel(rate)[0]) for rate in rates if np.size(rate) == 1]
    attrs = {"sampling_rate": rates[0]} if rates else {}
    if options.variable is not None:
        data = lookup("variable", options.variable, entries)
    else:
        data = _only_candidate(entries, options)
    if isinstance(data, pd.DataFrame) or (isinstance(data, np.ndarray) and data.dtype.names):
        data = pd.DataFrame(data)
        data.attrs = attrs
        return data
    if isinstance(data, list) and all(np.ndim(each) < 2 for each in data):
        raise unequal_lengths(data)
    if not _is_trials(data) and (not isinstance(data, np.ndarray) or data.ndim == 0):
        raise InputError(f"The variable {options.variable!r} is not an array. Choose another.")
    matrices = data if _is_trials(data) else [np.atleast_2d(data)]
    known_first = sorted(entries, key=lambda name: not is_called(_last(name), _LABELS))
    labels = [found for name in known_first if (found := _as_labels(name, entries[name]))]
    times = [t for item in entries.items() if len(t := _as_times(*item)) == len(matrices)]
    dims = options.dims or _dims(matrices, labels, [v[0] for v in times])
    if len(dims) != matrices[0].ndim:
        raise InputError(f"The data has shape {matrices[0].shape}. Name each axis in dims=.")
    parts = [
        _labelled(xr.DataArray(matrix, dims=dims, attrs=attrs), labels, [v[i] for v in times])
        for i, matrix in enumerate(matrices)
    ]
    return parts if _is_trials(data) else parts[0]


def _dims(
    matrices: list[np.ndarray], labels: list[list], times: list[np.ndarray]
) -> tuple[str, ...]:
    """Two axes, as the labels, the times or unequal trials show. Otherwise time is the longer."""
    shape = matrices[0].shape
    signs = [
        [n in map(len, labels) for n in shape],
        [n in map(len, times) for n in shape[::-1]],
        [len({matrix.shape[axis] for matrix in matrices}) == 1 for axis in range(len(shape))],
        [n == min(shape) for n in shape],
    ]
    for holds_channels in signs:
        if len(shape) == 2 and sum(holds_channels) == 1:
            return ("channel", "time") if holds_channels[0] else ("time", "channel")
    example = "('channel', 'time', 'trial')" if len(shape) > 2 else "('time', 'channel')"
    raise InputError(
        f"The data has shape {shape}, and its axes are not named. Name each of them, in order, as "
        f"in dims={example}."
    )


def _labelled(array: xr.DataArray, labels: list[list], times: list) -> xr.DataArray | Table:
    """``array`` with the labels and the times that fit it."""
    n_channels = array.sizes["channel"]
    check_size(n_channels, array.size // max(n_channels, 1))
    names = [each for each in labels if len(each) == n_channels]
    array["channel"] = names[0] if names else np.arange(1, n_channels + 1)
    if times := [each for each in times if len(each) == array.sizes["time"] > 1]:
        # With the rate, the step shows the unit: EEGLAB's times are milliseconds.
        step = float(np.median(np.diff(times[0]))) * array.attrs.get("sampling_rate", 0)
        unit = {1.0: "s", 1000.0: "ms"}.get(float(f"{step:.2g}"), "")
        return array.assign_coords(time=("time", times[0], {"units": unit}))
    if array.ndim > 2:
        return array
    frame = array.transpose("time", "channel").to_pandas()  # the time may be one of its columns
    frame.attrs = array.attrs
    return Table(frame.rename_axis(index=None), has_names=bool(names))


def _only_candidate(entries: dict[str, Any], options: Options) -> Any:
    """The one large matrix or, without one, the longest vectors as channels."""
    arrays = {n: v for n, v in entries.items() if not is_called(_last(n), _LABELS)}
    arrays = {name: value for name, value in arrays.items() if not _as_labels(name, value)}
    sizes = {
        name: sum(trial.size for trial in value) if _is_trials(value) else value.size
        for name, value in arrays.items()
        if _is_trials(value) or (isinstance(value, np.ndarray) and value.size > 1)
    }
    if not sizes and (lists := [v for v in arrays.values() if isinstance(v, list)]):
        return lists[0]
    if not sizes:
        raise InputError(
            f"The file holds no array of numbers; it has {listed(entries) or 'nothing'}. Save the "
            "recording as a plain matrix (in MATLAB, table2array converts a table)."
        )
    # Much smaller arrays are settings: electrode positions, the limits of trials and so on.
    large = [name for name, size in sizes.items() if 10 * size > max(sizes.values())]
    vectors = [n for n in large if not _is_trials(arrays[n]) and np.squeeze(arrays[n]).ndim == 1]
    if len(vectors) == len(large) > 1 and len({sizes[name] for name in vectors}) == 1:
        frame = pd.DataFrame({name: np.ravel(arrays[name]) for name in vectors})
        return frame.rename(columns=_last) if frame.columns.map(_last).is_unique else frame
    rivals = [name for name in large if not _as_times(name, arrays[name])]
    return options.choose("variable", arrays, rivals or large)


def _last(name: str) -> str:
    return name.rpartition(".")[2]


def _is_numeric(value: Any) -> bool:
    return isinstance(value, int | float | np.ndarray) and np.asarray(value).dtype.kind in "biuf"


def _is_trials(value: Any) -> bool:
    is_list = isinstance(value, list) and bool(value)
    return is_list and all(_is_numeric(trial) and np.ndim(trial) == 2 for trial in value)


def _as_labels(name: str, value: Any) -> list[str]:
    """The channels' names, if ``value`` is text that is called labels or has no repeats."""
    items = value if isinstance(value, list) else np.ravel(value)
    if is_called(_last(name), _NO_LABELS) or not all(isinstance(item, str) for item in items):
        return []
    names = [item.strip() for item in items]
    return names if is_called(_last(name), _LABELS) or 1 < len(set(names)) == len(names) else []


def _as_times(name: str, value: Any) -> list[np.ndarray]:
    """The times of the samples, as one vector or one for each trial, if ``value`` holds them."""
    vectors = [
        np.squeeze(v) for v in (value if isinstance(value, list) else [value]) if _is_numeric(v)
    ]
    if any(vector.ndim != 1 for vector in vectors):
        return []
    is_even = all(len(v) > 4 and np.ptp(np.diff(v)) < 0.1 * np.diff(v).mean() for v in vectors)
    patterns = (_TIMES, TIME, LIKELY_TIME, MENTIONS_TIME) if is_even else (_TIMES, TIME)
    return vectors if is_called(_last(name).lower(), *patterns) else []
