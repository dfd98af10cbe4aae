"""netCDF files: recordings, and results with their format's version."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import xarray as xr

from tetoolkit._runtime.errors import InputError, lookup
from tetoolkit._runtime.version import FORMAT_VERSION, __version__
from tetoolkit.data.reading.options import Options


def read_netcdf(path: Path, options: Options) -> xr.Dataset | xr.DataArray:
    """The contents of a netCDF file, or its ``variable``."""
    with path.open("rb") as file:
        stored = xr.load_dataset(file, decode_times=False)
    # Without a calendar for them, as with "months since 1950", the times stay numbers.
    with suppress(ValueError):
        stored = xr.decode_cf(stored)
    if options.variable is not None:
        return lookup("variable", options.variable, {str(n): stored[n] for n in stored.data_vars})
    content: xr.Dataset | xr.DataArray = stored
    if len(stored.data_vars) == 1 and not stored.attrs:  # a DataArray was saved
        content = stored[next(iter(stored.data_vars))]
    if "tetoolkit_version" in content.attrs and content.attrs["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"The file has format_version {content.attrs['format_version']}, and this release "
            f"reads up to {FORMAT_VERSION}. Upgrade tetoolkit."
        )
    return content


def is_result(content: Any) -> bool:
    """Whether this package wrote ``content``, other than as a plain recording."""
    if "tetoolkit_version" not in getattr(content, "attrs", {}):
        return False
    return isinstance(content, xr.Dataset) or set(content.dims) - {"trial"} != {"channel", "time"}


def write_netcdf(result: xr.Dataset | xr.DataArray, path: Path) -> None:
    """Write ``result`` with the versions of the package and the format."""
    versions = {"tetoolkit_version": __version__, "format_version": FORMAT_VERSION}
    stamped = result.drop_encoding().assign_attrs({**versions, **result.attrs})
    if isinstance(stamped, xr.DataArray) and stamped.dtype == object:
        stamped = stamped.astype(str)  # symbols, perhaps with numbers
    variables = stamped.data_vars if isinstance(stamped, xr.Dataset) else {}
    # The steps of a large network are mostly padding, which compresses to nothing.
    encoding = {
        name: {"zlib": True, "complevel": 1}
        for name, values in variables.items()
        if values.dtype.kind in "biuf" and values.size > 1000
    }
    try:
        content = stamped.to_netcdf(engine="h5netcdf", encoding=encoding)
    except (TypeError, ValueError) as error:
        raise InputError(f"netCDF cannot store this: {error}") from error
    # HDF5 crashes the process when a write fails, as on a full disk, so Python does the writing.
    path.write_bytes(content)
