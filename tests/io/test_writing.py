import numpy as np
import pandas as pd
import pytest
import xarray as xr

import tetoolkit as te
from tetoolkit.io.writing import atomic

NAMES = ["=A1", "<b>Fp1</b>", "µV ä"]


@pytest.fixture(scope="module")
def recording():
    x, noise, other = np.random.default_rng(0).normal(size=(3, 300))
    frame = pd.DataFrame(dict(zip(NAMES, [x, np.roll(x, 1) + noise, other], strict=True)))
    return te.select(frame.set_axis(np.arange(300) / 250).rename_axis("time_s"))


@pytest.fixture(scope="module")
def network(recording):
    return te.infer_network(recording, estimator="linear")


def test_results_reopen_unchanged(tmp_path, recording, network):
    flow = te.transfer_entropy(
        recording, source=NAMES[0], target=NAMES[1], estimator="linear", local=True
    )
    for result in (network, flow):
        path = te.save(result, tmp_path / "result.nc", overwrite=True)
        xr.testing.assert_equal(te.load(path), result)
        assert te.load(path).attrs.keys() == result.attrs.keys()
    assert te.load(path).attrs["format_version"] == 1


@pytest.mark.parametrize(
    "make",
    [
        lambda data, net: te.network_intervals(data, net),
        lambda data, net: te.network_response(data, net),
        lambda data, net: te.network_spectrum(data, net),
        lambda data, net: te.network_flow(data, net),
        lambda data, net: te.rank_drivers(data),
        lambda data, net: te.windowed_network(data, window=150, estimator="linear", max_lag=1),
        lambda data, net: te.decompose(data, sources=NAMES[::2], target=NAMES[1]),
        lambda data, net: te.infer_network(data, estimator="linear", where=data["time"] > 0.2),
        lambda data, net: te.transfer_entropy_test(
            data, source=NAMES[0], target=NAMES[1], estimator="linear"
        ),
        lambda data, net: te.symbolize(data),
        lambda data, net: te.bin_events({"a": [0.01, 0.5], "b": [0.2, 0.3, 0.9]}, width=0.1),
    ],
)
def test_every_kind_of_result_reopens(tmp_path, recording, network, make):
    result = make(recording, network)
    reopened = te.load(te.save(result, tmp_path / "result.nc"))
    xr.testing.assert_equal(reopened, result)
    assert reopened.attrs.keys() >= result.attrs.keys()


def test_a_recording_reopens(tmp_path, recording):
    reopened = te.load(te.save(recording, tmp_path / "recording.nc"))
    xr.testing.assert_equal(reopened, recording)
    assert reopened.attrs["sampling_rate"] == 250


@pytest.mark.parametrize(
    "time",
    [
        pd.date_range("2024-03-30", periods=50, freq="h", tz="Europe/Berlin"),
        pd.timedelta_range(0, periods=50, freq="4ms"),
        pd.Index(np.arange(50) / 2, name="days"),
    ],
)
def test_what_was_stored_is_not_read_anew(tmp_path, time):
    data = te.load(pd.DataFrame({"x": np.append(np.arange(49) % 7, -999)}, time), missing=[])
    del data.attrs["missing_codes"]  # as in the first release's files
    reopened = te.load(te.save(data, tmp_path / "a.nc"))
    xr.testing.assert_equal(reopened, data)
    assert data.attrs.items() <= reopened.attrs.items()


def test_a_recording_of_text_and_numbers_reopens(tmp_path):
    mixed = te.select({"x": [0.1, np.nan, 1 / 3, 2], "state": ["up", "down", None, "up"]})
    xr.testing.assert_equal(te.load(te.save(mixed, tmp_path / "mixed.nc")), mixed)


def test_a_disk_that_takes_no_more_is_an_ordinary_error(tmp_path, network):
    resource = pytest.importorskip("resource")
    path = tmp_path / "net.nc"
    path.write_text("precious")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1]))
    try:
        with pytest.raises(OSError, match=r"net\.nc"):
            te.save(network, path, overwrite=True)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [(file, file.read_text()) for file in tmp_path.iterdir()] == [(path, "precious")]


def test_a_later_format_is_refused(tmp_path, network):
    path = te.save(network.assign_attrs(format_version=99), tmp_path / "net.nc")
    with pytest.raises(te.InputError, match=r"99.*Upgrade"):
        te.load(path)


def test_nothing_is_overwritten_unasked(tmp_path, network):
    (tmp_path / "net.nc").write_text("precious")
    with pytest.raises(te.InputError, match="overwrite=True"):
        te.save(network, tmp_path / "net.nc")
    assert (tmp_path / "net.nc").read_text() == "precious"


def test_a_failed_write_leaves_the_old_file(tmp_path, network):
    path = tmp_path / "net.nc"
    path.write_text("precious")
    with pytest.raises(KeyboardInterrupt), atomic(path, overwrite=True) as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    with pytest.raises(te.InputError, match="cannot store"):
        te.save(network.assign_attrs(note={}), path, overwrite=True)
    assert [(file, file.read_text()) for file in tmp_path.iterdir()] == [(path, "precious")]


def test_names_stay_text_in_a_spreadsheet(tmp_path, network):
    table = pd.read_csv(te.save(network, tmp_path / "links.csv"))
    assert table[["source", "target", "lags"]].values.tolist() == [["'=A1", "<b>Fp1</b>", 1]]


def test_a_group_comparison_is_a_table_of_all_its_tests(tmp_path, network):
    rng = np.random.default_rng(0)
    first, second = ([network["te"] + rng.random((3, 3)) for _ in range(5)] for _ in "ab")
    change = te.compare_networks(first, second)
    table = pd.read_csv(te.save(change, tmp_path / "change.csv"))
    assert list(table) == ["source", "target", *change]
    assert set(table["source"]) == {"'=A1", *NAMES[1:]}
    assert sorted(table["low"]) == pytest.approx(np.sort(change["low"], axis=None)[:6])


def test_swapped_arguments_and_no_path_are_named(network):
    with pytest.raises(te.InputError, match="result and then a path"):
        te.save("network.nc", network)
    with pytest.raises(te.InputError, match="name of a file"):
        te.save(network, None)
