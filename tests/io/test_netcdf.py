"""Files that the netCDF library wrote give the values that it reads."""

import tracemalloc

import numpy as np
import pytest
import xarray as xr

import tetoolkit as te

PACKED = {"scale_factor": 0.01, "add_offset": 10.0}


@pytest.mark.filterwarnings("ignore:numpy.ndarray size changed")
@pytest.mark.filterwarnings("ignore:.*valid range in")
@pytest.mark.parametrize("form", ["NETCDF3_CLASSIC", "NETCDF3_64BIT_DATA", "NETCDF4"])
@pytest.mark.parametrize(
    ("dtype", "attrs"),
    [
        ("i2", PACKED),
        ("i2", PACKED | {"valid_range": np.int16([-20, 30])}),
        ("i4", {"valid_min": np.int32(0)}),
        ("f4", {"valid_max": np.float32(5.5)}),
        ("i1", {"_Unsigned": "true", "valid_range": np.int8([0, -6])}),
    ],
)
def test_missing_values_are_those_of_the_netcdf_library(tmp_path, form, dtype, attrs):
    netcdf = pytest.importorskip("netCDF4")
    with netcdf.Dataset(tmp_path / "a.nc", "w", format=form) as file:
        file.createDimension("time", 100)
        variable = file.createVariable("x", dtype, "time", fill_value=-1 if dtype == "i1" else None)
        variable[:90] = np.arange(-40, 50)
        variable.setncatts(attrs)
        expected = variable[:].astype(float).filled(np.nan)
    assert np.isnan(expected[90:]).all()
    np.testing.assert_allclose(te.load(tmp_path / "a.nc")[0], expected)


def test_a_range_of_floats_beside_packed_values_is_in_their_unit(tmp_path):
    attrs = PACKED | {"valid_range": [10.0, 10.5]}
    stored = xr.Dataset({"x": ("time", np.int16([-5, 0, 20, 60, -32767]), attrs)})
    stored.to_netcdf(tmp_path / "a.nc", engine="scipy")
    with pytest.warns(te.DataWarning, match="'x' is outside the file's valid range in 2 samples"):
        data = te.load(tmp_path / "a.nc")
    np.testing.assert_allclose(data[0], [np.nan, 10, 10.2, np.nan, np.nan])


def test_cdf_5_without_its_library_names_it(tmp_path, monkeypatch):
    monkeypatch.setattr(xr.backends, "list_engines", lambda: {"scipy", "h5netcdf"})
    (tmp_path / "a.nc").write_bytes(b"CDF\x05")
    with pytest.raises(te.InputError, match="pip install netCDF4"):
        te.load(tmp_path / "a.nc")


@pytest.mark.parametrize("engine", ["h5netcdf", "scipy"])
def test_only_the_chosen_variable_is_read(tmp_path, engine):
    field = ("time", "cell"), np.zeros((100, 50_000))
    stored = xr.Dataset({"x": ("time", np.sin(range(100))), "field": field})
    stored.to_netcdf(tmp_path / "a.nc", engine=engine)
    assert te.load(tmp_path / "a.nc", variable="x").shape == (1, 100)
    tracemalloc.start()
    te.load(tmp_path / "a.nc", variable="x")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < stored.nbytes / 4


def test_a_chosen_variable_keeps_the_sampling_rate_of_its_file(tmp_path):
    values = ("channel", "time"), np.random.default_rng(0).normal(size=(2, 50))
    xr.Dataset({"a": values, "b": values}, attrs={"sampling_rate": 100}).to_netcdf(
        tmp_path / "f.nc"
    )
    assert te.load(tmp_path / "f.nc", variable="b").attrs["sampling_rate"] == 100
