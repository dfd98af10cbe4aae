"""Tables as people save them give the clean file's numbers, or an error that names the cause."""

import re

import numpy as np
import pandas as pd
import pytest

import tetoolkit as te

pytestmark = pytest.mark.filterwarnings("error")

N = 40
VALUES = (np.random.default_rng(0).normal(size=(3, N)) * [[1], [900], [5]]).round(2)
FRAME = pd.DataFrame(VALUES.T, columns=["x", "y", "µV ä"])
CSV = FRAME.to_csv(index=False)
HEADER, *ROWS = CSV.splitlines()
BODY = "\n".join(ROWS) + "\n"
DAYS = pd.date_range("2024-01-01", periods=N)


@pytest.fixture
def read(tmp_path):
    def load(content, **options):
        path = tmp_path / "data.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return te.load(path, **options)

    return load


def with_first(name, column, **options):
    return FRAME.set_axis(pd.Index(column, name=name)).to_csv(**options)


def with_cell(text, row=5):
    rows = [line.split(",") for line in ROWS]
    rows[row][1] = text
    return "\n".join([HEADER, *map(",".join, rows)])


NAMED = {
    "clean": CSV,
    "byte-order mark": "\ufeff" + CSV,
    "Windows line ends": CSV.replace("\n", "\r\n"),
    "old Mac line ends": CSV.replace("\n", "\r"),
    "tabs": CSV.replace(",", "\t"),
    "bars": CSV.replace(",", "|"),
    "semicolons and decimal commas": FRAME.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": FRAME.to_csv(index=False, decimal=","),
    "blanks and decimal commas": FRAME.to_csv(index=False, sep=" ", decimal=","),
    "aligned columns": ' x  y "µV ä"\n' + BODY.replace(",", "   ").replace("\n", " \n  "),
    "thousands commas": FRAME.map("{:,.2f}".format).to_csv(index=False),
    "thousands points": FRAME.map("{:,.2f}".format)
    .to_csv(index=False, sep=";")
    .translate(str.maketrans(".,", ",.")),
    "typographic minus": CSV.replace("-", "−"),
    "losses in brackets": re.sub(r"-([\d.]+)", r"(\1)", CSV),
    "trailing minus": re.sub(r"-([\d.]+)", r"\1-", CSV),
    "Windows line ends twice": CSV.replace("\n", "\r\r\n"),
    "space after commas": CSV.replace(",", ", "),
    "all quoted": FRAME.to_csv(index=False, quoting=1),
    "trailing commas": CSV.replace("\n", ",\n"),
    "trailing commas in the data only": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "title": "Session 3, left arm\n\n" + CSV,
    "padded title": "Session 3,,\n,,\n" + CSV,
    "settings": "Rate,250,\nDate,2024-01-01,\nGain,1,2\n" + CSV,
    "comments": "# made by a logger\n% version 2\n" + CSV.replace(ROWS[9], "# pause\n" + ROWS[9]),
    "names in a comment": "# " + CSV,
    "units": f"{HEADER}\nmV,(bpm),[a.u.]\n{BODY}",
    "units in words": f"{HEADER}\ndegC,m s-1,percent\n{BODY}",
    "no units": f"{HEADER}\n-,-,-\n{BODY}",
    "units beside the time": with_first("time", [f"{i / 4} s" for i in range(N)]),
    "one unit": f"{HEADER}\n,mV,\n{BODY}",
    "a logger's four lines": '"TOA5","Site","CR1000","4711","CR1000.Std.32","CPU:a.CR1","9","T1"\n'
    + with_first("TIMESTAMP", DAYS.strftime("%F %T")).replace(
        "\n", "\nTS,Deg C,W/m^2,arb\n,Avg,Smp,\n", 1
    ),
    "group names": "left,left,right\n" + CSV,
    "blank lines": CSV.replace("\n", "\n\n"),
    "empty rows at the end": CSV + ",,\n,,\n",
    "footer": CSV + "\nEnd of export\n",
    "pandas index": FRAME.to_csv(),
    "pandas index twice": FRAME.reset_index(names="Unnamed: 0").to_csv(),
    "R's write.csv": FRAME.set_axis(range(1, N + 1)).to_csv(quoting=1),
    "R's write.table": FRAME.to_csv(sep=" ", index_label=False),
    "sample numbers": with_first("Sample", range(1, N + 1)),
    "seconds": with_first("Time (s)", np.arange(N) / 250),
    "dollars": FRAME.map("${:,.2f}".format).to_csv(index=False),
    "euros": FRAME.map("{:.2f} €".format).to_csv(index=False, sep=";").replace(".", ","),
    "percentages": FRAME.map("{:.0%}".format).to_csv(index=False),
    "quarters": with_first("quarter", pd.period_range("1990", periods=N, freq="Q")),
    "two levels of names": "Price,Close,Close,Close\nTicker,"
    + with_first("", DAYS).removeprefix(",").replace("\n", "\nDate,,,\n", 1),
    "a clock by another name": with_first("Laufzeit", np.arange(N) / 8),
}


@pytest.mark.parametrize("variation", NAMED)
def test_variations_give_the_clean_result(read, variation):
    data = read(NAMED[variation])
    assert data["channel"].values.tolist() == list(FRAME)
    np.testing.assert_allclose(data, VALUES)


UNNAMED = {
    "commas": BODY,
    "blanks": BODY.replace(",", " "),
    "title": "Three signals\n" + BODY,
    "comments": "% Three signals of a sleeper\n%\n" + BODY.replace(",", " "),
    "time column": with_first("", np.arange(N) / 100, header=False),
    "dates": with_first("", DAYS, header=False),
    "channels in rows": FRAME.T.to_csv(header=False, index=False),
}


@pytest.mark.parametrize("variation", UNNAMED)
def test_channels_without_names_are_numbered_from_one(read, variation):
    data = read(UNNAMED[variation])
    assert data["channel"].values.tolist() == [1, 2, 3]
    np.testing.assert_allclose(data, VALUES)


@pytest.mark.parametrize("index", [False, True])
def test_column_numbers_are_a_header_not_a_sample(read, index):
    np.testing.assert_allclose(read(pd.DataFrame(VALUES.T).to_csv(index=index)), VALUES)


def test_names_that_repeat_take_their_group(read):
    data = read("Open,Open,Close\na,b,a\n" + BODY)
    assert data["channel"].values.tolist() == ["a Open", "b Open", "a Close"]


def test_fractions_can_be_names_beside_dates(read):
    data = read("date,0.25,0.5,10%\n" + with_first("", DAYS, header=False))
    assert data["channel"].values.tolist() == ["0.25", "0.5", "10%"]


def test_station_numbers_are_names(read):
    data = read(FRAME.set_axis([101, 205, 17], axis=1).set_axis(DAYS.rename("date")).to_csv())
    assert data["channel"].values.tolist() == ["101", "205", "17"]


@pytest.mark.parametrize("header", [False, True])
def test_named_channels_in_rows(read, header):
    data = read(FRAME.T.to_csv(header=header))
    assert data["channel"].values.tolist() == list(FRAME)
    np.testing.assert_allclose(data, VALUES)


def test_dims_overrule_the_longer_axis(read):
    assert read(BODY, dims=("channel", "time")).shape == (N, 3)


@pytest.mark.parametrize("spelling", ["", "NA", "NaN", "n/a", "#N/A", "null", "-", "?", " "])
@pytest.mark.parametrize("row", [0, 5, N - 1])
def test_missing_values(read, spelling, row):
    expected = VALUES.copy()
    expected[1, row] = np.nan
    np.testing.assert_allclose(read(with_cell(spelling, row)), expected)


@pytest.mark.parametrize("code", [-999, "lost"])
def test_own_code_for_missing(read, code):
    assert np.isnan(read(with_cell(str(code)), missing=code)[1, 5])


def test_own_codes_count_beside_symbols(read):
    data = read("a,b\n" + "up,1\ndown,-1\nup,0\n" * 5, missing=[-1, 0])
    assert pd.isna(data.values).sum(axis=1).tolist() == [0, 10]


def test_a_row_of_missing_values_is_a_gap(read):
    assert np.isnan(read(CSV.replace(ROWS[9], "#N/A,#N/A,#N/A"))[:, 9]).all()


def test_a_first_row_of_missing_values_is_a_sample(read):
    data = read(CSV.replace(ROWS[0], "NA,NA,NA"))
    assert data["channel"].values.tolist() == list(FRAME)
    np.testing.assert_allclose(data, np.c_[[np.nan] * 3, VALUES[:, 1:]])


@pytest.mark.parametrize("spacer", ["", "\n", ",,", "# trial 2"])
def test_blank_lines_end_trials(read, spacer):
    with pytest.warns(te.DataWarning, match="divide the table into trials"):
        data = read("\n".join([HEADER, *ROWS[:25], spacer, *ROWS[25:]]))
    np.testing.assert_allclose(data[:, 0], VALUES[:, :25])
    np.testing.assert_allclose(data[:, 1, :15], VALUES[:, 25:])


@pytest.mark.parametrize(("period", "shape"), [(20, (3, 2, 20)), (N, (3, N))])
def test_a_clock_says_what_a_blank_line_means(read, period, shape):
    lines = with_first("time", np.arange(N) % period).splitlines()
    data = read("\n".join([*lines[:21], "", *lines[21:]]))
    np.testing.assert_allclose(data, VALUES.reshape(shape))


@pytest.mark.parametrize(
    ("names", "values"), [([470, 405, 560], VALUES), ([60123, 61877, 60950], VALUES.round())]
)
def test_numbers_that_may_be_names_are_asked_about(read, names, values):
    text = pd.DataFrame(values.T, columns=names).to_csv(index=False, float_format="%g")
    with pytest.raises(te.InputError, match=r"header=True.*header=False"):
        read(text)
    assert read(text, header=True)["channel"].values.tolist() == list(map(str, names))
    np.testing.assert_allclose(read(text, header=True), values)


def test_the_unit_below_the_time_is_used(read):
    data = read(with_first("Time", np.arange(N) / 2).replace("\n", "\nms,odd,odder,oddest\n", 1))
    assert (data["channel"].values.tolist(), data.attrs["sampling_rate"]) == (list(FRAME), 2000)


@pytest.mark.parametrize("header", ["", "x\n"])
def test_one_column_with_decimal_commas(read, header):
    text = header + FRAME["x"].to_csv(index=False, header=False, sep=";", decimal=",")
    with pytest.raises(te.InputError, match=r"decimal=','.*separator=','"):
        read(text)
    np.testing.assert_allclose(read(text, decimal=","), VALUES[:1])


def test_more_named_rows_than_samples_are_asked_about(read):
    text = FRAME.rename(index="region {}".format).to_csv(header=False)
    with pytest.raises(te.InputError, match="dims="):
        read(text)
    np.testing.assert_allclose(read(text, dims=("channel", "time")), VALUES.T)


@pytest.mark.parametrize("row", [",,", "# " + ROWS[9]])
def test_an_empty_row_without_a_clock_is_not_closed_up(read, row):
    with pytest.warns(te.DataWarning, match="above line 12"):
        data = read(CSV.replace(ROWS[9], row))
    assert data["time"].values[8:10].tolist() == [8, 10]


@pytest.mark.parametrize(
    "spelling", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%d %b %Y", "%B %d, %Y", "%Y%m%d"]
)
def test_dates_become_the_time_axis(read, spelling):
    data = read(with_first("Date", DAYS.strftime(spelling)))
    np.testing.assert_array_equal(data["time"], DAYS)
    np.testing.assert_allclose(data, VALUES)


def test_a_spreadsheets_day_numbers_are_dates(read):
    np.testing.assert_array_equal(read(with_first("Date", 45292 + np.arange(N)))["time"], DAYS)


@pytest.mark.parametrize("spelling", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y"])
@pytest.mark.parametrize("n_rows", [10, N])
def test_the_newest_row_may_come_first(read, spelling, n_rows):
    dates = pd.date_range("2024-01-08", periods=n_rows)
    data = read(FRAME[:n_rows].set_axis(dates.strftime(spelling))[::-1].to_csv())
    np.testing.assert_array_equal(data["time"], dates)
    np.testing.assert_allclose(data, VALUES[:, :n_rows])


@pytest.mark.parametrize(("step", "start"), [("h", "2024-10-26"), ("10min", "2024-10-27")])
def test_the_hour_that_comes_twice_is_a_gap(read, step, start):
    local = pd.date_range(start, periods=N, freq=step, tz="Europe/Berlin").tz_localize(None)
    with pytest.warns(te.DataWarning, match="2024-10-27 02:00:00 comes twice"):
        data = read(with_first("time", local))
    np.testing.assert_allclose(data, VALUES[:, ~local.duplicated(keep=False)])


@pytest.mark.parametrize(("separator", "decimal"), [(",", "."), (";", ","), ("|", ".")])
def test_a_lab_export(read, separator, decimal):
    stamps = pd.date_range("2024-03-01 10:00", periods=N, freq="100ms", name="Timestamp")
    labels = {
        "Subject": ["S 1 "] + ["S 1"] * 19 + ["S 2"] * 20,
        "Condition": np.tile(np.repeat(["rest", "task"], 10), 2),
    }
    frame = pd.concat([pd.DataFrame(labels), FRAME], axis=1).set_axis(stamps)
    data = read(frame.to_csv(sep=separator, decimal=decimal))
    assert data["trial"].values.tolist() == ["S 1/rest", "S 1/task", "S 2/rest", "S 2/task"]
    assert data.attrs["sampling_rate"] == 10
    np.testing.assert_allclose(data.values.reshape(3, N), VALUES)


@pytest.mark.parametrize(("rate", "decimals"), [(750, 3), (2000, 3), (10, 0)])
def test_a_stated_rate_settles_coarse_stamps(read, rate, decimals):
    stamps = np.floor(np.arange(N) / rate * 10**decimals + 1e-9) / 10**decimals
    report = te.check(read(with_first("time (s)", stamps), sampling_rate=rate))
    assert report.summary == f"3 channels, {N} samples at {rate} Hz"


def test_a_stated_rate_keeps_regular_losses_as_gaps(read):
    stamps = np.flatnonzero(np.arange(400) % 4 != 2)
    text = pd.DataFrame({"time_ms": stamps, "x": np.sin(stamps)}).to_csv(index=False)
    report = te.check(read(text, sampling_rate=1000))
    assert report.summary.endswith("300 samples at 1000 Hz")
    assert "with 100 gaps" in repr(report)


def test_dates_over_several_columns(read):
    hours = pd.date_range("2024-01-31 20:00", periods=N, freq="h")
    apart = FRAME.assign(Date=hours.strftime("%Y-%m-%d"), Time=hours.strftime("%H:%M"))
    calendar = FRAME.assign(year=hours.year, month=hours.month, day=hours.day, hour=hours.hour)
    for frame in (apart, calendar):
        data = read(frame.to_csv(index=False))
        np.testing.assert_array_equal(data["time"], hours)
        np.testing.assert_allclose(data, VALUES)


def test_summer_time_and_midnight_are_no_gaps(read):
    hours = pd.date_range("2024-03-30 12:00", periods=N, freq="h", tz="Europe/Berlin")
    for stamps in (hours, pd.date_range("2024", periods=N, freq="h").strftime("%H:%M:%S")):
        data = read(with_first("time", stamps))
        assert data.attrs["sampling_rate"] == pytest.approx(1 / 3600)
        assert not te.check(data, max_lag=1).findings[1:]


def test_dates_that_read_both_ways(read):
    text = "date,x\n" + "".join(f"01/02/2024 10:{minute:02},{minute % 7}\n" for minute in range(30))
    with pytest.raises(te.InputError, match=r"01/02/2024.*day_first"):
        read(text)
    assert read(text, day_first=True)["time"].dt.month[0] == 2


@pytest.mark.parametrize(("name", "step"), [("time (s)", 0.004), ("time_ms", 4), ("t [ms]", 4)])
def test_the_time_column_gives_the_sampling_rate(read, name, step):
    assert read(with_first(name, np.arange(N) * step)).attrs["sampling_rate"] == 250


def test_a_stated_rate_that_disagrees_is_pointed_out(read):
    with pytest.warns(te.DataWarning, match="250 Hz"):
        data = read(NAMED["seconds"], sampling_rate=100)
    assert data["time"][1] == 0.01


def test_channels_that_only_sound_like_clocks_stay(read):
    names = ["T", "reaction time", "day"]
    data = read(FRAME.set_axis(names, axis=1).to_csv(index=False))
    assert data["channel"].values.tolist() == names


def test_a_trial_column_makes_trials(read):
    frame = FRAME.assign(trial=["a"] * 25 + ["b"] * 15, time=np.r_[0:25, 0:15] / 10)
    data = read(frame.to_csv(index=False))
    assert dict(data.sizes) == {"channel": 3, "trial": 2, "time": 25}
    np.testing.assert_allclose(data.sel(trial="b")[:, :15], VALUES[:, 25:])


def test_symbols_stay_text_and_notes_are_left_out(read):
    words = pd.DataFrame(np.where(VALUES.T > 0, "up", "down"), columns=list(FRAME))
    assert read(words.to_csv(index=False)).values.tolist() == words.T.values.tolist()
    assert read(words.to_csv(index=False, header=False)).shape == (3, N)
    for note in ("moved, a lot", "moved\na lot"):
        with pytest.warns(te.DataWarning, match="'note'"):
            data = read(FRAME.assign(note=[note] + [""] * (N - 1)).to_csv(index=False))
        np.testing.assert_allclose(data, VALUES)


def test_an_unused_column_may_hold_anything(read):
    assert read(with_cell("oops"), channels=["x"]).shape == (1, N)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings_are_named_not_guessed(read, encoding):
    with pytest.raises(te.InputError, match=encoding):
        read(CSV.encode(encoding))
    assert read(CSV.encode(encoding), encoding=encoding)["channel"][2] == "µV ä"


REFUSED = {
    "'y'.*'oops'.*line 7": with_cell("oops"),
    "'y'.*'oops'.*line 2": with_cell("oops", 0),
    "'y'.*'oops'.*line 3": with_cell("oops", 1),
    "'oops'.*line 1": with_cell("oops", 0).removeprefix(HEADER + "\n"),
    "'y'.*'1_2'": with_cell("1_2"),
    "'y' is infinite at line 7": with_cell("inf"),
    "Line 7 has 4 fields": with_cell("1,2"),
    "Line 6 has 2 fields": with_cell("").removeprefix(HEADER + "\n").replace(",", " "),
    "'x' among numbers, at line 42": CSV + CSV,
    "'#####'.*line 7": CSV.replace(ROWS[5], "#####,1.5,2"),
    "'####'.*line 2": CSV.replace(ROWS[0], "####,####,####"),
    "'#######' at line 7": with_first("date", DAYS).replace("2024-01-06", "#######"),
    "line 42, is labelled 'Total'": with_first("subject", ["a"] * N) + "Total,1,2,3\n",
    "'Total'": CSV + "Total,1,2\n",
    "'x' is repeated": "x,x,y\n" + BODY,
    "3 names and the rows have 6": CSV.replace(".", ","),
    "decimal=": "a;b\n" + "".join(f"1.{i}34;9{i}\n" for i in (2, 7, 1, 5, 3, 8)),
    "out of order": with_first("time", np.arange(N) ^ 1),
    "repeats a stamp": with_first("time", np.arange(N) // 2),
    "lists links": "source,target,te,p_value,lags\n" + "x,y,0.3,1e-9,1 2\n" * 3,
    "no data": "",
    "no data, only a header": HEADER,
}


@pytest.mark.parametrize("cause", REFUSED)
def test_faults_are_named(read, cause):
    with pytest.raises(te.InputError, match=f"data.csv: .*{cause}"):
        read(REFUSED[cause])


@pytest.mark.parametrize(
    ("header", "names"),
    [("left,left,right\nV,A,W", "V A W"), ("By,Met Office,UK\nx,day,hour", "x day hour")],
)
def test_names_that_resemble_units(read, header, names):
    assert read(f"{header}\n{BODY}")["channel"].values.tolist() == names.split()


@pytest.mark.parametrize(
    "header",
    [
        "x,y,z\nmg/L,NTU,µS/cm",
        "x,y,z\n,NTU,",
        "x,y,z\nmV,mV",
        "x,y,z\n-----,-----,-----",
        "x,y,z\n\nmV,mV,mV",
        "x,y,z\nsecond,Volt,Volt",
        "# x,y,z\n# m/s,degT,hPa",
        "Date,2024-01-01,Monday\nx,y,z",
        "Device,Nexus,left\n\nx,y,z",
        "Name: Anna,Age: young,Hand: left\nx,y,z",
    ],
)
def test_the_names_among_rows_of_units_and_settings(read, header):
    data = read(f"{header}\n{BODY}")
    assert data["channel"].values.tolist() == ["x", "y", "z"]
    np.testing.assert_allclose(data, VALUES)


@pytest.mark.parametrize("units", ["TT.MM.JJJJ,NTU,Grad,мм", "20d,14n,14n,14n"])
def test_the_row_that_heads_the_clock_holds_the_names(read, units):
    data = read(with_first("Datum", DAYS).replace("\n", f"\n{units}\n", 1))
    assert data["channel"].values.tolist() == list(FRAME)


def test_two_rows_that_could_each_hold_the_names_are_asked_about(read):
    text = f"{HEADER}\nNTU,Grad,мм\n{BODY}"
    with pytest.raises(te.InputError, match=r"(?s)2: NTU . Grad.*header=1 or header=2"):
        read(text)
    assert read(text, header="first")["channel"].values.tolist() == list(FRAME)
    assert read(text, header="last")["channel"].values.tolist() == ["NTU", "Grad", "мм"]
    np.testing.assert_allclose(read(text, header="first"), VALUES)
