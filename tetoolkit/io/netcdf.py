"""netCDF files: recordings, and results with their format's version."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from tetoolkit._runtime.errors import InputError, lookup
from tetoolkit._runtime.events import warn
from tetoolkit._runtime.version import FORMAT_VERSION, __version__
from tetoolkit.data.reading.options import Options

# By a file's first bytes, the classic formats and the xarray engine that reads each.
_ENGINES = {b"CDF\x01": "scipy", b"CDF\x02": "scipy", b"CDF\x05": "netcdf4"}
# What the netCDF library writes where no value was given. Bytes have no such value.
_DEFAULT_FILLS = {"i2": 1 - 2**15, "u2": 2**16 - 1, "i4": 1 - 2**31, "u4": 2**32 - 1}
_DEFAULT_FILLS |= {"i8": 2 - 2**63, "u8": 2**64 - 2, "f4": 15 * 2**119, "f8": 15 * 2**119}


def read_netcdf(path: Path, options: Options) -> xr.Dataset | xr.DataArray:
    """The contents of a netCDF file, or its ``variable``."""
    with path.open("rb") as file:
        engine = _ENGINES.get(file.read(4), "h5netcdf")
    if engine not in xr.backends.list_engines():
        raise InputError("This is CDF-5, which netCDF4 reads. Install it: pip install netCDF4.")
    with xr.open_dataset(path, engine=engine, mask_and_scale=False, decode_times=False) as packed:
        if options.variable is not None:
            lookup("variable", options.variable, dict.fromkeys(map(str, packed.data_vars)))
            packed = packed[[options.variable]]
        packed = packed.load()
    stored = xr.decode_cf(packed.copy(), decode_times=False).load()
    for name, variable in list(stored.items()):
        is_ours = "tetoolkit_version" in stored.attrs | variable.attrs
        if not is_ours and (is_missing := _is_missing(packed[name], variable)).any():
            stored[name] = variable.where(~is_missing)
    # Without a calendar for them, as with "months since 1950", the times stay numbers.
    with suppress(ValueError):
        stored = xr.decode_cf(stored)
    content: xr.Dataset | xr.DataArray = stored
    is_array = len(stored.data_vars) == 1 and not stored.attrs  # a DataArray was saved
    if is_array or options.variable is not None:
        content = stored[next(iter(stored.data_vars))]
        if "sampling_rate" in stored.attrs:
            content.attrs.setdefault("sampling_rate", stored.attrs["sampling_rate"])
    if "tetoolkit_version" in content.attrs and content.attrs["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"The file has format_version {content.attrs['format_version']}, and this release "
            f"reads up to {FORMAT_VERSION}. Upgrade tetoolkit."
        )
    return content


def _is_missing(packed: xr.DataArray, unpacked: xr.DataArray) -> np.ndarray:
    """The values that netCDF's conventions call missing and xarray does not."""
    values, attrs = packed.values, packed.attrs
    is_missing = np.zeros(values.shape, dtype=bool)
    if "_FillValue" not in attrs and (fill := _DEFAULT_FILLS.get(values.dtype.str[1:])):
        is_missing = values == values.dtype.type(fill)
    low, high = attrs.get("valid_range", (attrs.get("valid_min"), attrs.get("valid_max")))
    is_outside = np.zeros_like(is_missing)
    for limit, is_past in ((np.asarray(low), np.less), (np.asarray(high), np.greater)):
        if limit.dtype.kind == "f":  # packed limits have the packed values' type
            is_outside |= is_past(values if values.dtype.kind == "f" else unpacked.values, limit)
        elif limit.dtype.kind in "iu" and attrs.get("_Unsigned") == "true":
            is_outside |= is_past(*(v.astype(f"u{values.itemsize}") for v in (values, limit)))
        elif limit.dtype.kind in "iu":
            is_outside |= is_past(values, limit)
    if count := np.sum(is_outside & ~is_missing & unpacked.notnull().values):
        warn(
            f"{packed.name!r} is outside the file's valid range in {count:,} samples, now missing."
        )
    return is_missing | is_outside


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
