"""`load`: one entry for every format."""

import os
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from tetoolkit._runtime.errors import InputError
from tetoolkit.data import Recording, as_list, as_recording, warn
from tetoolkit.data.validation import as_rate
from tetoolkit.io.arrays import read_matlab, read_numpy
from tetoolkit.io.netcdf import is_result, read_netcdf
from tetoolkit.io.neuro import MNE_SUFFIXES, read_mne
from tetoolkit.io.options import Options
from tetoolkit.io.text import read_text
from tetoolkit.io.workbook import read_workbook

PathLike = str | os.PathLike[str]


def load(
    path: PathLike | Sequence[PathLike],
    *,
    sampling_rate: float | None = None,
    channels: Sequence[Hashable] | None = None,
    variable: str | None = None,
    dims: Sequence[str] | None = None,
    time: Hashable | None = None,
    trial: Hashable | Sequence[Hashable] | None = None,
    pivot: Hashable | None = None,
    header: bool | None = None,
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
    path : path, or list of paths
        A text table, a workbook, .mat, .npy, .npz, netCDF, or with MNE installed EDF, BDF,
        BrainVision, EEGLAB or FIF. Several files become the trials of one recording.
    sampling_rate : float, optional
        In Hz. By default it comes from the file, if the file has one.
    channels : list, optional
        Read only these. Channels without names are numbered from 1.
    variable : str, optional
        The array or the sheet, in a file with several.
    dims : tuple of str, optional
        The axes of an unlabelled array, such as ``("channel", "time")``; by default time is the
        longer of two.
    time, trial : str, optional
        The columns that hold the time and the trial, where their headings do not say so.
        ``trial`` can list several, such as ``["mouse", "dose"]``.
    pivot : str, optional
        In a long table, the column that says which channel each row belongs to.
    header : bool, optional
        Whether a table has a row of names.
    separator, decimal : str, optional
        What separates the cells (" " for any blanks), and the decimal mark.
    day_first : bool, optional
        Whether 01/02/2024 is the first of February.
    encoding : str
        Of a text table. The default reads UTF-8, with or without a byte-order mark.
    missing : value or list, optional
        Further codes for a missing value. By default, a table's -999 and the like are taken for
        such codes, with a warning, where they lie far from a channel's other values.

    Returns
    -------
    xarray.DataArray
        Over ``(channel, time)`` or ``(channel, trial, time)``. A result comes back as saved.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     file = Path(folder, "pair.csv")
    ...     _ = file.write_text("time;x;y\\n0,0;1,5;2\\n0,5;0,2;3\\n1,0;0,7;1\\n")
    ...     data = load(file)
    >>> data["channel"].values.tolist(), data.attrs["sampling_rate"]
    (['x', 'y'], 2.0)
    """
    rate = as_rate("sampling_rate", sampling_rate)
    options = Options(
        sampling_rate=rate,
        channels=channels,
        variable=variable,
        dims=dims,
        time=time,
        trial=trial,
        pivot=pivot,
        header=header,
        separator=separator,
        decimal=decimal,
        day_first=day_first,
        encoding=encoding,
        missing=None if missing is None else as_list(missing),
    )
    paths = _paths(path)
    recordings = []
    for each in paths:
        try:
            content = _read(each, options)
            if is_result(content) and len(paths) == 1 and channels is None and rate is None:
                return content
            recordings.append(_at_rate(as_recording(content, channels=channels), rate))
        except InputError as error:
            raise InputError(f"{each.name or each}: {error}") from error.__cause__
    recording = recordings[0]
    if len(paths) > 1:
        recording = as_recording([each.to_xarray(skipped=False) for each in recordings])
        stems: list[Hashable] = [each.stem for each in paths]
        recording = replace(
            recording, trials=stems if len(set(stems)) == len(stems) else recording.trials
        )
    data = _masked(recording, as_list(missing)).to_xarray(skipped=False)
    return data.assign_attrs(file=", ".join(each.name for each in paths))


def _paths(path: Any) -> list[Path]:
    several = np.iterable(path) and not isinstance(path, str | bytes) and not hasattr(path, "read")
    paths = list(path) if several else [path]
    if not paths or not all(isinstance(each, str | os.PathLike) for each in paths):
        raise InputError("load needs the path of a file, or a list of paths with at least one.")
    return [Path(each).expanduser() for each in paths]


def _read(path: Path, options: Options) -> Any:
    if not path.exists():
        raise InputError(f"There is no such file in {path.parent.resolve()}. Check the path.")
    suffix = ".fif" if path.name.lower().endswith(".fif.gz") else path.suffix.lower()
    if path.is_dir() and suffix not in MNE_SUFFIXES:
        raise InputError("This is a folder. Name a file in it, or several as trials.")
    if suffix and suffix not in _READERS:
        raise InputError(
            f"Files ending in {suffix} are not read. Save it as one of {', '.join(SUFFIXES)}."
        )
    try:
        return _READERS.get(suffix, read_text)(path, options)
    except (InputError, PermissionError, Warning):
        raise
    except Exception as error:  # each library has its own errors for a damaged file
        raise InputError(
            f"The file cannot be read as {suffix or 'text'} ({error}). Check that it is complete "
            "and that its ending matches its format."
        ) from error


def _at_rate(recording: Recording, rate: float | None) -> Recording:
    """The recording at the rate that the user stated."""
    own = recording.sampling_rate
    if rate is None:
        return recording
    agrees = own is not None and abs(own - rate) < 0.01 * rate
    if own is not None and not agrees:
        warn(f"The file's sampling rate is {own:g} Hz; sampling_rate={rate:g} is used instead.")
    clock = recording.clock if agrees else None
    attrs = {**recording.attrs, "sampling_rate": rate}
    return replace(recording, clock=clock, sampling_rate=rate, attrs=attrs)


def _masked(recording: Recording, codes: list[Any]) -> Recording:
    """The recording with NaN for the numbers among ``codes``."""
    if not (numbers := [code for code in codes if not isinstance(code, str)]):
        return recording
    absent = np.isin(recording.values, numbers)
    absent[[recording.index(label) for label in recording.symbols]] = False
    return replace(recording, values=np.where(absent, np.nan, recording.values))


_READERS: dict[str, Callable[[Path, Options], Any]] = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".txt", ".dat", ".asc", ".prn", ".1d"), read_text),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), read_workbook),
    ".mat": read_matlab,
    **dict.fromkeys((".npy", ".npz"), read_numpy),
    **dict.fromkeys((".nc", ".nc4", ".cdf"), read_netcdf),
    **dict.fromkeys(MNE_SUFFIXES, read_mne),
}
#: The endings of the files that `load` reads.
SUFFIXES = tuple(_READERS)
