import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.io import savemat

import tetoolkit as te

VALUES = np.random.default_rng(0).normal(size=(3, 200))
NAMES = ["Fz", "Cz", "POz"]
FRAME = pd.DataFrame(VALUES.T, columns=NAMES)


def assert_recording(data, channels, rate=None):
    np.testing.assert_allclose(data, VALUES, atol=1e-3)
    assert data["channel"].values.tolist() == channels
    assert data.attrs.get("sampling_rate") == rate


@pytest.mark.parametrize("matrix", [VALUES, VALUES.T])
def test_time_is_the_longer_axis(tmp_path, matrix):
    savemat(tmp_path / "a.mat", {"data": matrix})
    np.save(tmp_path / "a.npy", matrix)
    np.savez(tmp_path / "a.npz", matrix)
    pd.DataFrame(matrix).to_excel(tmp_path / "a.xlsx", header=False, index=False)
    for path in tmp_path.iterdir():
        assert_recording(te.load(path), [1, 2, 3])


def test_a_time_column_in_a_matrix_is_no_channel(tmp_path):
    np.save(tmp_path / "a.npy", np.c_[np.arange(200) / 250, VALUES.T])
    assert_recording(te.load(tmp_path / "a.npy"), [1, 2, 3])
    np.save(tmp_path / "ramps.npy", np.arange(600.0).reshape(200, 3))
    assert te.load(tmp_path / "ramps.npy").shape == (3, 200)


def test_dims_name_the_axes(tmp_path):
    np.save(tmp_path / "a.npy", VALUES)
    assert te.load(tmp_path / "a.npy", dims=("time", "channel")).shape == (200, 3)
    np.save(tmp_path / "b.npy", VALUES.reshape(3, 4, 50).swapaxes(0, 1))
    with pytest.raises(te.InputError, match="dims="):
        te.load(tmp_path / "b.npy")
    assert te.load(tmp_path / "b.npy", dims=("trial", "channel", "time")).shape == (3, 4, 50)


def test_labels_rate_and_time_beside_a_matrix(tmp_path):
    entries = {"data": VALUES, "labels": NAMES, "Fs": 250, "t": np.arange(200) / 250}
    savemat(tmp_path / "a.mat", entries)
    savemat(tmp_path / "struct.mat", {"EEG": entries})
    np.savez(tmp_path / "a.npz", **entries)
    for path in tmp_path.iterdir():
        assert_recording(te.load(path), NAMES, 250)


def test_vectors_are_channels(tmp_path):
    savemat(tmp_path / "a.mat", {**dict(zip(NAMES, VALUES, strict=True)), "fs": 2.0})
    assert_recording(te.load(tmp_path / "a.mat"), NAMES, 2)


def test_two_matrices_need_a_choice(tmp_path):
    savemat(tmp_path / "a.mat", {"rest": VALUES, "task": -VALUES})
    with pytest.raises(te.InputError, match=r"'rest', 'task'.*variable="):
        te.load(tmp_path / "a.mat")
    assert_recording(te.load(tmp_path / "a.mat", variable="rest"), [1, 2, 3])


@pytest.mark.parametrize("split", [100, 120])
def test_a_fieldtrip_structure_gives_trials(tmp_path, split):
    trial, time = np.empty((2, 2), dtype=object)
    trial[0], trial[1] = VALUES[:, :split], VALUES[:, split:]
    time[0], time[1] = np.arange(split) / 100, np.arange(200 - split) / 100
    data = {"trial": trial, "time": time, "label": np.array(NAMES, dtype=object), "fsample": 100}
    savemat(tmp_path / "a.mat", {"data": data})
    loaded = te.load(tmp_path / "a.mat")
    assert loaded.shape == (3, 2, split)
    assert loaded["channel"].values.tolist() == NAMES
    np.testing.assert_array_equal(loaded[:, 1, : 200 - split], VALUES[:, split:])


@pytest.mark.parametrize("sign", [{"label": [f"r{i}" for i in range(200)]}, {"time": [0, 2, 4]}])
@pytest.mark.parametrize("matrix", [VALUES, VALUES.T])
def test_labels_or_times_say_which_axis_is_time(tmp_path, sign, matrix):
    savemat(tmp_path / "a.mat", {"data": matrix, **sign})
    np.testing.assert_array_equal(te.load(tmp_path / "a.mat"), VALUES.T)


def test_times_in_milliseconds_beside_a_rate(tmp_path):
    savemat(tmp_path / "a.mat", {"data": VALUES, "srate": 250, "times": 4 * np.arange(200)})
    assert_recording(te.load(tmp_path / "a.mat"), [1, 2, 3], 250)


def test_spike_times_in_a_matlab_file(tmp_path):
    savemat(tmp_path / "a.mat", {"spikes": np.array([np.arange(5.0), np.arange(9.0)], object)})
    with pytest.raises(te.InputError, match="bin_events"):
        te.load(tmp_path / "a.mat")


@pytest.mark.parametrize(
    ("attrs", "rate"),
    [
        ({"units": "days since 2000-01-01"}, 1 / 86400),
        ({"units": "days since 2000-01-01", "calendar": "noleap"}, 1 / 86400),
        ({"units": "days since 0001-01-01", "calendar": "360_day"}, 1 / 86400),
        ({"units": "months since 1960-01-01"}, None),
    ],
)
def test_netcdf_from_climate_models(tmp_path, attrs, rate):
    time = np.arange(200) + 0.5
    stored = xr.Dataset({name: (("time", "lat"), FRAME[[name]]) for name in NAMES})
    stored["time"] = ("time", time, attrs | {"bounds": "time_bnds"})
    stored["time_bnds"] = ("time", "bnds"), time[:, None] + [-0.5, 0.5]
    stored.to_netcdf(tmp_path / "a.nc", engine="h5netcdf")
    assert_recording(te.load(tmp_path / "a.nc"), NAMES, rate and pytest.approx(rate))


def test_matlab_7_3(tmp_path):
    with h5py.File(tmp_path / "a.mat", "w", userblock_size=512) as file:
        file["data"] = VALUES.T
        file["data"].attrs["MATLAB_class"] = np.bytes_("double")
    with open(tmp_path / "a.mat", "r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    assert_recording(te.load(tmp_path / "a.mat", dims=("channel", "time")), [1, 2, 3])


def test_objects_are_never_unpickled(tmp_path):
    np.save(tmp_path / "a.npy", np.array([{"x": 1}], dtype=object))
    np.savez(tmp_path / "a.npz", data=np.array([{"x": 1}], dtype=object))
    FRAME.to_pickle(tmp_path / "pickle.npy")
    FRAME.to_pickle(tmp_path / "a.pkl")
    for path in tmp_path.iterdir():
        with pytest.raises(te.InputError, match=r"never loaded|not read"):
            te.load(path)


@pytest.mark.filterwarnings("error")
def test_workbook_with_title_dates_and_notes(tmp_path):
    frame = FRAME.set_axis(pd.date_range("2024", periods=200, freq="s", name="when"))
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame(["Recorded in 2024"]).to_excel(book, sheet_name="notes")
        frame.to_excel(book, sheet_name="data", startrow=3, startcol=1)
        book.sheets["data"]["A1"] = "Session 3"
    assert_recording(te.load(tmp_path / "a.xlsx"), NAMES, 1)


def test_two_sheets_need_a_choice(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        (-FRAME).to_excel(book, sheet_name="rest")
        FRAME.to_excel(book, sheet_name="task")
    with pytest.raises(te.InputError, match="'rest', 'task'"):
        te.load(tmp_path / "a.xlsx")
    assert_recording(te.load(tmp_path / "a.xlsx", variable="task"), NAMES)


@pytest.mark.parametrize("engine", ["h5netcdf", "scipy"])
def test_netcdf(tmp_path, engine):
    xr.Dataset.from_dataframe(FRAME.rename_axis("time")).to_netcdf(tmp_path / "a.nc", engine=engine)
    assert_recording(te.load(tmp_path / "a.nc"), NAMES)


def test_several_files_are_trials(tmp_path):
    FRAME[:120].to_csv(tmp_path / "anna.csv", index=False)
    FRAME[120:][NAMES[::-1]].to_csv(tmp_path / "ben.csv", index=False)
    data = te.load(sorted(tmp_path.iterdir()), sampling_rate=10)
    assert data["trial"].values.tolist() == ["anna", "ben"]
    assert data.attrs["sampling_rate"] == 10
    np.testing.assert_allclose(data.sel(trial="ben")[:, :80], VALUES[:, 120:])


@pytest.mark.parametrize("name", ["a.mat", "a.xlsx", "a.npz", "a.nc", "a.edf", "a.csv"])
def test_a_damaged_or_absent_file_is_named(tmp_path, name):
    with pytest.raises(te.InputError, match="no such file"):
        te.load(tmp_path / name)
    (tmp_path / name).write_bytes(np.random.default_rng(0).bytes(500))
    with pytest.raises(te.InputError, match=name):
        te.load(tmp_path / name)


def test_mne_objects_and_files(tmp_path):
    mne = pytest.importorskip("mne")
    mne.set_log_level("error")
    info = mne.create_info([*NAMES, "bad", "STI"], 100, ["eeg"] * 4 + ["stim"])
    raw = mne.io.RawArray(np.vstack([VALUES, VALUES[:2]]) * 1e-6, info)
    raw.copy().pick(NAMES).export(tmp_path / "a.edf")
    raw.info["bads"] = ["bad"]
    raw.save(tmp_path / "a_raw.fif")
    for name in ("a.edf", "a_raw.fif"):
        data = te.load(tmp_path / name)
        assert_recording(data.copy(data=data.values * 1e6), NAMES, 100)
    epochs = mne.make_fixed_length_epochs(raw, 0.5, preload=True)
    epochs.save(tmp_path / "a-epo.fif")
    assert te.load(tmp_path / "a-epo.fif").shape == te.select(epochs).shape == (3, 4, 50)
    raw.set_annotations(mne.Annotations([0.5], [0.1], ["BAD_blink"]))
    assert te.select(raw).isnull().sum() == 3 * 10


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("seizure_ecog/sz1_pre_clean.mat", (76, 4000)),
        ("cardiovascular/s-be.mat", (3, 300)),
        ("sleep_apnoea/SFI-heartRate_breathVol_bloodOx.txt", (3, 34_000)),
        ("danube/discharge_1960_2010.csv", (31, 18_628)),
    ],
)
def test_real_recordings(shared, name, shape):
    assert te.load(shared / "data" / name).shape == shape


@pytest.mark.parametrize(
    ("beside", "shape"),
    [
        ({"aal": np.array([f"area {i}" for i in range(30)], object)}, (30, 12)),
        ({"scan_times": 2.0 * np.arange(12)}, (30, 12)),
        ({"stim_times": np.arange(12.0) ** 2}, (12, 30)),
    ],
)
def test_labels_and_times_under_other_names(tmp_path, beside, shape):
    savemat(tmp_path / "a.mat", {"ts": np.random.default_rng(0).normal(size=(12, 30)), **beside})
    assert te.load(tmp_path / "a.mat").shape == shape
