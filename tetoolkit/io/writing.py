"""`save`: a file is written whole or not at all, and never over another unasked."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import xarray as xr

from tetoolkit._runtime.errors import InputError, as_path
from tetoolkit.io.netcdf import write_netcdf
from tetoolkit.network.graphs import link_table

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def save(
    result: xr.Dataset | xr.DataArray, path: str | os.PathLike[str], *, overwrite: bool = False
) -> Path:
    """Write a result or a recording to netCDF, or links or a group comparison to CSV.

    Parameters
    ----------
    result : Dataset or DataArray
        Any result, or a recording.
    path : path
        Ending in ``.nc``, which `load` and xarray reopen, or in ``.csv``.
    overwrite : bool
        Whether to replace a file that exists.

    Returns
    -------
    pathlib.Path
        The file.

    Examples
    --------
    >>> import tempfile, tetoolkit as te
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     file = te.save(te.simulate("A", n_samples=100), f"{folder}/a.nc")
    ...     te.load(file)["signal"].shape
    (4, 100)
    """
    if not isinstance(result, xr.Dataset | xr.DataArray):
        raise InputError(
            f"save takes an xarray result and then a path, not a {type(result).__name__}. For a "
            "plot, use te.plot.save."
        )
    path = as_path(path)
    if path.suffix.lower() not in (".nc", ".csv"):
        raise InputError(f"{path.name!r} must end in .nc, or in .csv for a network's links.")
    with atomic(path, overwrite) as temporary:
        (write_netcdf if path.suffix.lower() == ".nc" else _write_table)(result, temporary)
    return path


def check_writable(path: Path, overwrite: bool) -> None:
    """Refuse a path that is taken, or whose folder cannot be written to."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file in it.")
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists. Choose another name, or allow it with overwrite=True.")
    if not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise InputError(f"The folder {path.parent} is missing or read-only. Choose another.")


@contextmanager
def atomic(path: Path, overwrite: bool) -> Iterator[Path]:
    """Yield a temporary path, which takes the place of ``path`` if the block succeeds."""
    check_writable(path, overwrite)
    target = path.resolve()  # through a link, not over it
    temporary = target.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        yield temporary
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        check_writable(path, overwrite)
        if target.exists():
            temporary.chmod(target.stat().st_mode)
        temporary.replace(target)
    except OSError as error:
        if error.errno is not None and error.filename in (None, str(temporary)):
            error.filename = str(path)  # the name that the user knows
        raise
    finally:
        temporary.unlink(missing_ok=True)


def _write_table(result: Any, path: Path) -> None:
    """A network's links, or every test of a group comparison with the clearest first."""
    if isinstance(result, xr.Dataset) and "p_uncorrected" in result:
        table = result.to_dataframe([*result["p_value"].dims]).dropna(subset="p_value")
        table = table.reset_index().sort_values(["p_value", "p_uncorrected"])
    else:
        table = link_table(result)
    if "lags" in table:
        table["lags"] = [" ".join(map(str, lags)) for lags in table["lags"]]
    for column in table.select_dtypes(exclude=["number", "bool", "datetime"]):
        table[column] = table[column].map(_as_spreadsheet_text)
    table.to_csv(path, index=False, encoding="utf-8-sig")


def _as_spreadsheet_text(name: object) -> object:
    """A name that no spreadsheet runs as a formula."""
    return f"'{name}" if isinstance(name, str) and name.startswith(_FORMULA_STARTS) else name
