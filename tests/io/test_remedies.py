"""Every table has a way in, and each remedy that an error names works on that file."""

import ast
import gzip
import re
import shlex

import numpy as np
import pandas as pd
import pytest

import tetoolkit as te
from tetoolkit.cli import main

N = 60
RNG = np.random.default_rng(0)
VALUES = RNG.normal(size=(3, N)).round(3)
FRAME = pd.DataFrame(VALUES.T, columns=["x", "y", "z"])
BODY = FRAME.to_csv(index=False, header=False)
TIMED = FRAME.set_axis(np.arange(N) / 100).to_csv(header=False)
SETTINGS = "Interval=,0.01 s\nChannelTitle=,x,y,z\nRange=,10 V,10 V,2 V\n"
DAYS = pd.date_range("2024-01-01", periods=N, name="date")
COUNT = np.arange(N)
BUOY = pd.DataFrame(
    {"direction": 99 * (COUNT % 4) + COUNT % 7 * 9.0, "speed": 7 + VALUES[0], "p": 1013 + VALUES[1]}
)
CODED = BUOY.mask(np.c_[COUNT == 3, COUNT % 9 == 4, COUNT == 5], BUOY * 0 + [999, 99, 9999])
SWAPPED = [f"{d:%Y-%d-%m}" if d.day <= 12 else f"{d:%F}" for d in DAYS]
_REMEDY = re.compile(r"\b([a-z_]+)=(True|False|-?\d+|'[^']*'|\{.*?\}|\[.*?\]|\(.*?\))")


def csv(frame=FRAME, **columns):
    return frame.assign(**columns).to_csv(index=False)


def remedies(error):
    """The options that a message spells out, in its order."""
    found, message = [], str(error)
    for match in _REMEDY.finditer(message):
        together = found.pop() if found and message[: match.start()].endswith(" and ") else {}
        found.append(together | {match[1]: ast.literal_eval(match[2])})
    return found


@pytest.fixture
def write(tmp_path):
    def save(text, name="data.csv"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return save


# The text, and the values that one of the remedies must give.
ASKED = {
    "settings": (SETTINGS + TIMED, VALUES),
    "settings above each block": ((SETTINGS + TIMED) * 2, np.stack([VALUES] * 2, 1)),
    "a comment after a row": (SETTINGS + TIMED.replace("\n0.2,", ",#* drug on\n0.2,"), VALUES),
    "counts below the names": (f"x,y,z\n{N},{N},{N}\n{BODY}", VALUES),
    "start and rate": (f"16e8,16e8,16e8\n32.0,32.0,32.0\n{BODY}", VALUES),
    "start and rate of one channel": (f"16e8\n4.0\n{FRAME.x.to_csv(index=False)[2:]}", None),
    "two rows of words": (f"x,y,z\nNTU,Grad,мм\n{BODY}", VALUES),
    "numbers as names": (f"470,405,560\n{BODY}", VALUES),
    "too few names": (f"x,y\n{BODY}", VALUES),
    "names with blanks": ("left arm x y\n" + BODY.replace(",", " "), VALUES),
    "repeated names": ("x,y,z,Other,Other\n" + BODY.replace("\n", ",0,1\n"), VALUES),
    "codes": (csv(CODED), BUOY.where(CODED == BUOY).T),
    "a word for a gap": (csv(y=FRAME.y.astype(object).where(COUNT != 7, "lost")), None),
    "a step": (csv(mouse=COUNT // 30), VALUES.reshape(3, 2, 30)),
    "a long table": (csv(time=COUNT % 20, site=COUNT // 20), VALUES.reshape(3, 3, 20)),
    "a falling column": (csv(Saison=2020 - COUNT), VALUES[:, ::-1]),
    "day and month swapped": (FRAME.set_axis(pd.Index(SWAPPED, name="date")).to_csv(), VALUES),
    "named rows": (FRAME.rename(index="region {}".format).to_csv(header=False), VALUES.T),
}


@pytest.mark.filterwarnings("ignore::tetoolkit.DataWarning")
@pytest.mark.parametrize("case", ASKED)
def test_each_remedy_works(write, case):
    text, expected = ASKED[case]
    with pytest.raises(te.InputError) as error:
        te.load(path := write(text))
    results = [te.load(path, **remedy).values for remedy in remedies(error.value)]
    assert results
    if expected is not None:
        alike = [each for each in results if each.shape == expected.shape]
        assert any(np.allclose(each.astype(float), expected, equal_nan=True) for each in alike)


@pytest.mark.filterwarnings("ignore::tetoolkit.DataWarning")
@pytest.mark.parametrize("case", ["settings", "start and rate", "codes", "repeated names"])
def test_each_flag_that_an_error_names_works(write, capsys, case):
    command = ["infer", str(write(ASKED[case][0])), "--check"]
    assert main(command) == 2
    flags = re.findall(
        r"--[a-z-]+(?: (?:\d+|\w+=[\d,]*\d|\w+=|[xyz])(?!\w))*", capsys.readouterr().err
    )
    flags = [flag for flag in flags if flag not in ("--names", "--first-row")]
    assert flags
    assert all(main(command + shlex.split(flag)) == 0 for flag in flags)


# The first remedy gives these channels and this many samples.
EXPORTS = {
    "biopac.txt": (["CH1", "CH2", "CH3"], 400),
    "biopac_notime.txt": (["CH1", "CH2", "CH3"], 400),
    "empatica_acc.csv": ([1, 2, 3], 400),
    "jhu.csv": ([f"Land{i}" for i in range(6)], 400),
    "labchart_blocks.txt": (["ECG", "BP", "Resp"], 400),
    "labchart_comment.txt": (["ECG", "BP", "Resp"], 400),
    "labchart_units.txt": (["ECG", "BP", "Resp"], 400),
    "merged.xlsx": (["t A", "p A", "t B", "p B"], 400),
    "merged2.xlsx": (["Temp Site A", "Flow Site A", "Temp Site B", "Flow Site B"], 400),
    "ndbc.txt": (["WDIR", "WSPD", "GST", "WVHT", "PRES", "ATMP"], 400),
    "openbci.txt": (["EXG Channel 0", "EXG Channel 1", "EXG Channel 2"], 400),
    "rigol.csv": (["CH1", "CH2"], 400),
    "worldbank.csv": ([f"Land {i}" for i in range(5)], 64),
}


@pytest.mark.filterwarnings("ignore::tetoolkit.DataWarning")
@pytest.mark.parametrize("name", EXPORTS)
def test_exports_of_instruments_and_portals(shared, name):
    path, (channels, n_samples) = shared / "data/exports" / name, EXPORTS[name]
    try:
        data = te.load(path)
    except te.InputError as error:
        data, *_ = (te.load(path, **remedy) for remedy in remedies(error))
    assert data["channel"].values.tolist()[: len(channels)] == channels
    assert data.sizes["time"] == n_samples


def test_lines_and_names_can_be_stated(write):
    path = write(f"a,b,c\n1,1,2\nd,e,f\n3,5,8\n{BODY}")
    assert te.load(path, header=1, first_row=5)["channel"].values.tolist() == ["a", "b", "c"]
    data = te.load(path, names=["u", "v", "w"], first_row=5)
    assert data["channel"].values.tolist() == ["u", "v", "w"]
    np.testing.assert_array_equal(data, VALUES)
    for options in ({"header": 0}, {"header": 3, "first_row": 2}, {"names": ["u"]}, {"header": 99}):
        with pytest.raises(te.InputError, match=r"header|first_row|names"):
            te.load(path, **options)


def test_a_code_for_all_channels_leaves_no_other_in(write):
    with pytest.warns(te.DataWarning, match="'direction' holds 99 and 999"):
        data = te.load(write(csv(CODED)), missing=99)
    assert data.max() < 1100
    with pytest.raises(te.InputError, match="Did you mean 'speed'"):
        te.load(CODED, missing={"sped": 99})


def test_gzip(tmp_path):
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(csv().encode()))
    np.testing.assert_array_equal(te.load(tmp_path / "a.csv.gz"), VALUES)


def test_parquet(tmp_path):
    pytest.importorskip("pyarrow")
    FRAME.set_axis(DAYS).to_parquet(tmp_path / "a.parquet")
    data = te.load(tmp_path / "a.parquet")
    np.testing.assert_array_equal(data, VALUES)
    np.testing.assert_array_equal(data["time"], DAYS)


@pytest.mark.filterwarnings("ignore:The rows are named")
def test_rows_with_several_labels_before_their_dates(write):
    wide = FRAME.set_axis(range(1960, 1960 + N)).T.reset_index(names="Country")
    wide.insert(0, "Indicator", "growth")
    wide.insert(2, "Lat", [1.5, 2.5, 3.5])
    data = te.load(write("Source,Bank\n\n" + wide.to_csv(index=False)))
    assert data["channel"].values.tolist() == ["x", "y", "z"]
    np.testing.assert_array_equal(data, VALUES)


@pytest.mark.parametrize("zone", [None, "Europe/Berlin"])
def test_files_with_different_columns_are_channels(write, zone):
    hours = pd.date_range("2024-03-30 12:00", periods=N, freq="h", tz=zone, name="date")
    frame = FRAME.set_axis(hours)
    paths = [write(frame[["x", "y"]].to_csv(), "a.csv"), write(frame.z[30:].to_csv(), "b.csv")]
    expected = FRAME.assign(z=FRAME.z[30:]).T
    np.testing.assert_array_equal(te.load(paths), expected)
    np.testing.assert_array_equal(te.load(paths, channels=["z", "x"]), expected.loc[["z", "x"]])


def test_a_heater_that_steps_is_a_channel():
    power, heat = np.repeat([9, 4, 8, 3, 7], 100), np.zeros(500)
    for t in range(1, 500):
        heat[t] = 0.98 * heat[t - 1] + power[t - 1]
    assert te.load(pd.DataFrame({"lamp": power, "plate": heat})).shape == (2, 500)
    with pytest.raises(te.InputError, match="trial='lamp'"):
        te.load(pd.DataFrame({"lamp": power, "plate": np.tile(heat[:100], 5)}))


def test_months_without_years():
    frame = FRAME.assign(month=COUNT % 12 + 1)
    np.testing.assert_array_equal(te.load(frame), VALUES)
    np.testing.assert_array_equal(te.load(frame[::-1]), VALUES)
    assert te.load(frame[["month", "x"]])["channel"].values.tolist() == ["month", "x"]


def test_labels_beside_numbers_are_symbols(write):
    state, noise = RNG.integers(3, size=400), RNG.normal(size=400)
    frame = pd.DataFrame({"y": np.roll(np.array([2, -2, 0])[state], 1) + noise})
    for labels in (["rest", "walk", "run"], ["a", "c", "b"]):
        network = te.infer_network(te.load(write(csv(frame, state=np.take(labels, state)))))
        assert network["significant"].values.tolist() == [[False, False], [True, False]]
