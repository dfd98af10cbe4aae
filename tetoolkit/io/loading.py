"""`load`: one entry for every format."""

import os
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from tetoolkit._runtime.errors import InputError
from tetoolkit.data import as_list, as_recording
from tetoolkit.data.reading.containers import read
from tetoolkit.data.reading.options import Options
from tetoolkit.data.reading.roles import Table
from tetoolkit.io.arrays import read_matlab, read_numpy
from tetoolkit.io.netcdf import is_result, read_netcdf
from tetoolkit.io.neuro import MNE_SUFFIXES, read_mne
from tetoolkit.io.text import read_text
from tetoolkit.io.workbook import read_workbook


def load(
    path: Any,
    *,
    sampling_rate: float | None = None,
    channels: Sequence[Hashable] | None = None,
    variable: str | None = None,
    dims: Sequence[str] | None = None,
    time: Hashable | None = None,
    trial: Hashable | Sequence[Hashable] | None = None,
    pivot: Hashable | None = None,
    header: bool | int | str | None = None,
    first_row: int | None = None,
    names: Sequence[str] | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    day_first: bool | None = None,
    encoding: str = "utf-8-sig",
    missing: Any = None,
) -> Any:
    """Read a recording, or a result that was saved.

    Most files need no option. Where a file can be read in two ways, the error names the option
    that settles it.

    Parameters
    ----------
    path : path, list of paths, or data in memory
        A text table (gzipped too), a workbook, Parquet, .mat, .npy, .npz, netCDF, or with MNE
        installed EDF, BDF, BrainVision, EEGLAB or FIF. Several files become trials or, if their
        columns differ, channels. Data in memory is read with the options below.
    sampling_rate : float, optional
        In Hz. By default it comes from the file, if the file has one.
    channels : list, optional
        Read only these, as channels whatever their headings. Those without names are numbered
        from 1.
    variable : str, optional
        The array or the sheet, in a file with several.
    dims : tuple of str, optional
        The axes of an unlabelled array, such as ``("channel", "time")``; by default time is the
        longer of two.
    time, trial : str, optional
        The columns that hold the time and the trial, where their headings do not say so.
        ``trial`` can list several, such as ``["mouse", "dose"]``. False says that there is none.
    pivot : str, optional
        In a long table, the column that says which channel each row belongs to.
    header : int, bool, "first" or "last", optional
        The line of a table that holds the names, counted from 1; whether there is one; or which
        of several rows does.
    first_row : int, optional
        The line on which the data begins.
    names : list of str, optional
        A name for each column of the file, in place of its own.
    separator, decimal : str, optional
        What separates the fields (" " for any blanks), and the decimal mark.
    day_first : bool, optional
        Whether 01/02/2024 is the first of February.
    encoding : str
        Of a text table. The default reads UTF-8, with or without a byte-order mark.
    missing : value, list or dict, optional
        The codes for a missing value, or each channel's, as in ``{"speed": 99}``. -999 and the
        like count too, with a warning, where they cannot be values; ``[]`` keeps every value.

    Returns
    -------
    xarray.DataArray
        Over ``(channel, time)`` or ``(channel, trial, time)``. A result comes back as saved.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     file = Path(folder, "pair.csv")
    ...     _ = file.write_text("time (s);x;y\\n0,0;1,5;2\\n0,5;0,2;3\\n1,0;0,7;1\\n")
    ...     data = load(file)
    >>> data["channel"].values.tolist(), data.attrs["sampling_rate"]
    (['x', 'y'], 2.0)
    """
    options = Options(**{name: value for name, value in locals().items() if name != "path"})
    if not (paths := _paths(path)):
        data = xr.DataArray(path, dims=dims) if dims and isinstance(path, np.ndarray) else path
        return read(data, options).to_xarray(skipped=False)
    signals = []
    for each in paths:
        try:
            content = _read(each, options)
            if is_result(content) and len(paths) == 1 and channels is None and not sampling_rate:
                return content
            is_part = len(paths) > 1 and isinstance(content, Table)
            own = _for_columns(options, content.frame) if is_part else options
            signals.append(read(content, own).to_xarray(skipped=False))
        except InputError as error:
            raise InputError(f"{each.name or each}: {error}") from error.__cause__
    data, stems = signals[0], [each.stem for each in paths]
    if len(paths) > 1:
        labels = stems if len(set(stems)) == len(stems) else range(len(stems))
        parts = dict(zip(labels, signals, strict=True))
        data = as_recording(parts, channels=channels).to_xarray(skipped=False)
    return data.assign_attrs(file=", ".join(each.name for each in paths))


def _for_columns(options: Options, frame: pd.DataFrame) -> Options:
    """``options`` for one of several tables, each of which may hold only some of the channels."""
    if options.pivot is not None or not frame.columns.inferred_type.startswith("string"):
        return options
    channels, missing = [c for c in as_list(options.channels) if str(c) in frame], options.missing
    if isinstance(missing, Mapping):
        missing = {label: codes for label, codes in missing.items() if str(label) in frame}
    return replace(options, channels=channels or None, missing=missing)


def _paths(path: Any) -> list[Path]:
    """The files that ``path`` names; none if it is data."""
    is_one = isinstance(path, str | Mapping | pd.DataFrame | xr.DataArray) or not np.iterable(path)
    paths = [path] if is_one or hasattr(path, "ch_names") else list(path)
    if not paths or hasattr(path, "read"):
        raise InputError("load needs the path of a file, or a list of paths with at least one.")
    are_paths = all(isinstance(each, str | os.PathLike) for each in paths)
    return [Path(each).expanduser() for each in paths] if are_paths else []


def _read(path: Path, options: Options) -> Any:
    if not path.exists():
        raise InputError(f"There is no such file in {path.parent.resolve()}. Check the path.")
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if path.is_dir() and suffix not in MNE_SUFFIXES:
        raise InputError("This is a folder. Name a file in it, or several as trials.")
    if suffix and suffix not in _READERS:
        raise InputError(
            f"Files ending in {suffix} are not read. Save it as one of {', '.join(_READERS)}, .gz."
        )
    try:
        return _READERS.get(suffix, read_text)(path, options)
    except (InputError, PermissionError, Warning):
        raise
    except UnicodeError:
        raise InputError(
            f"The file is not text in the encoding {options.encoding!r}. Save it as UTF-8, or name "
            "its encoding: encoding='cp1252' for Excel's CSV on Windows, or encoding='utf-16' for "
            "its Unicode text."
        ) from None
    except Exception as error:  # each library has its own errors for a damaged file
        raise InputError(
            f"The file cannot be read as {suffix or 'text'} ({error}). Check that it is complete "
            "and that its ending matches its format."
        ) from error


def _read_parquet(path: Path, options: Options) -> pd.DataFrame:
    try:
        return pd.read_parquet(path)
    except ImportError:
        raise InputError("Parquet needs pyarrow. Install it with: pip install pyarrow") from None


_READERS: dict[str, Callable[[Path, Options], Any]] = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".txt", ".dat", ".asc", ".prn", ".1d"), read_text),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), read_workbook),
    ".parquet": _read_parquet,
    ".mat": read_matlab,
    **dict.fromkeys((".npy", ".npz"), read_numpy),
    **dict.fromkeys((".nc", ".nc4", ".cdf"), read_netcdf),
    **dict.fromkeys(MNE_SUFFIXES, read_mne),
}
