"""Each column gets its right role, in a file and in a DataFrame alike, or an error asks."""

import re

import numpy as np
import pandas as pd
import pytest

import tetoolkit as te
from tetoolkit.data import as_recording

pytestmark = pytest.mark.filterwarnings("error")

N = 60
RNG = np.random.default_rng(0)
VALUES = RNG.normal(size=(2, N)).round(3)
FRAME = pd.DataFrame(VALUES.T, columns=["x", "y"])
COUNT = np.arange(N)
DAYS = pd.date_range("2023-12-20", periods=N)
HOURS = pd.date_range("2024-01-30 20:00", periods=N, freq="h")
MONTHS = pd.date_range("1950", periods=N, freq="MS")
QUARTERS = pd.date_range("1990", periods=N, freq="QS")
WEEKS = pd.date_range("2011-06-20", periods=N, freq="7D")
RISING = RNG.integers(1, 40, N).cumsum()


@pytest.fixture(params=["file", "DataFrame"])
def read(request, tmp_path):
    def load(frame, **options):
        if request.param == "DataFrame":
            return te.load(frame.reset_index(drop=True), **options)
        frame.to_csv(tmp_path / "a.csv", index=False)
        return te.load(tmp_path / "a.csv", **options)

    return load


def beside(columns):
    return pd.concat([pd.DataFrame(columns), FRAME], axis=1)


def late(hours, spelling):
    """Stamps whose midnight is hour 24 of the day before."""
    before = (hours - pd.Timedelta(minutes=1)).strftime("%Y-%m-%d")
    return before, [spelling.format(hour or 24) for hour in hours.hour]


# The columns, then the dates that they stand for or the sampling rate, if either is known.
CLOCKS = {
    "year": ({"year": 1950 + COUNT}, None),
    "Unix time": ({"timestamp": 1_700_000_000 + 60 * COUNT}, 1 / 60),
    "Unix milliseconds": ({"TimeStampMs": 1_700_000_000_000 + 4 * COUNT}, 250),
    "jittered": ({"ts": 100 * COUNT + RNG.integers(-9, 9, N)}, None),
    "digits": ({"obs": DAYS.strftime("%Y%m%d").astype(int)}, DAYS),
    "digits with hours": ({"MESS_DATUM": HOURS.strftime("%Y%m%d%H").astype(int)}, HOURS),
    "weeks": ({"week": WEEKS.strftime("%G-W%V")}, WEEKS),
    "months": ({"period": MONTHS.strftime("%YM%m")}, MONTHS),
    "in Chinese": ({"日期": [f"{d.year}年{d.month}月{d.day}日" for d in DAYS]}, DAYS),
    "ordinal dates": ({"when": DAYS.strftime("%Y-%j")}, DAYS),
    "quarters": ({"when": [f"Q{d.quarter} {d.year}" for d in QUARTERS]}, QUARTERS),
    "short years": ({"date": MONTHS.strftime("%m/%d/%y")}, MONTHS),
    "short years of months": ({"month": MONTHS.strftime("%b-%y")}, MONTHS),
    "year and quarter": ({"year": QUARTERS.year, "quarter": QUARTERS.quarter}, QUARTERS),
    "year and Q": ({"Year": QUARTERS.year, "Qtr": "Q" + QUARTERS.quarter.astype(str)}, QUARTERS),
    "year and month": ({"Year": MONTHS.year, "Month": MONTHS.strftime("%B")}, MONTHS),
    "year and week": (WEEKS.isocalendar()[["year", "week"]].reset_index(drop=True), WEEKS),
    "YEAR,MO,DY": ({"YEAR": DAYS.year, "MO": DAYS.month, "DY": DAYS.day}, DAYS),
    "in Spanish": ({"año": DAYS.year, "mes": DAYS.month, "día": DAYS.day}, DAYS),
    "a few days": ({"YYYYMMDD": HOURS.strftime("%Y%m%d").astype(int), "HH": HOURS.hour}, HOURS),
    "year and its day": ({"YEAR": DAYS.year, "DOY": DAYS.day_of_year}, DAYS),
    "date and hour": ({"date": HOURS.strftime("%Y-%m-%d"), "hour": HOURS.hour}, HOURS),
    "date and its parts": ({"date": DAYS, "year": DAYS.year, "month": DAYS.month}, DAYS),
    "date and noon": ({"Date": HOURS.strftime("%F"), "Time": HOURS.strftime("%I:%M %p")}, HOURS),
    "24:00 apart": (dict(zip(["date", "time"], late(HOURS, "{}:00"), strict=True)), HOURS),
    "2400 apart": (dict(zip(["date", "hour"], late(HOURS, "{}00"), strict=True)), HOURS),
    "24:00": ({"time": list(map(" ".join, zip(*late(HOURS, "{:02}:00"), strict=True)))}, HOURS),
    "date and 930": (
        {"date": HOURS.strftime("%Y%m%d").astype(int), "time": HOURS.hour * 100},
        HOURS,
    ),
    "durations": ({"since": pd.to_timedelta(4 * COUNT, unit="ms")}, 250),
    "no unit": ({"time": 2.5 * COUNT}, None),
    "years": ({"time (years)": COUNT / 12}, None),
    "hours or minutes": ({"time": [f"{i // 6:02}:{i % 6}0" for i in COUNT]}, None),
    "minutes": ({"time (mm:ss)": [f"{i // 6:02}:{i % 6}0" for i in COUNT]}, 0.1),
    "two clocks": ({"sample": COUNT, "time_ms": 4 * COUNT, "elapsed": COUNT / 250}, 250),
    "a session's day": ({"date": ["2024-03-01"] * N, "time (s)": COUNT / 4}, 4),
}


@pytest.mark.parametrize("step", [1, -1], ids=["oldest first", "newest first"])
@pytest.mark.parametrize("clock", CLOCKS)
def test_clocks(read, clock, step):
    columns, expected = CLOCKS[clock]
    data = read(beside(columns)[::step])
    np.testing.assert_array_equal(data, VALUES)
    if isinstance(expected, pd.DatetimeIndex):
        np.testing.assert_array_equal(data["time"], expected)
    else:
        assert data.attrs.get("sampling_rate") == (expected and pytest.approx(expected))
    said = " ".join(as_recording(data).reading)
    assert all(repr(name) in said for name in columns)
    assert ("turned round" in said) == (step == -1)


@pytest.mark.parametrize(
    "columns", [{"row": COUNT}, {"Saison": 1950 + COUNT}, {"made": 1_700_000_000 + RISING * 60}]
)
def test_a_falling_column_that_may_be_a_clock_is_asked_about(read, columns):
    (name,) = columns
    with pytest.raises(te.InputError, match=f"time='{name}'.*time=False"):
        read(beside(columns)[::-1])
    assert read(beside(columns)[::-1], time=False).shape == (3, N)
    if name != "made":
        np.testing.assert_array_equal(read(beside(columns)[::-1], time=name), VALUES)


def test_rows_that_were_logged_twice_do_not_hide_a_falling_clock(read):
    with pytest.raises(te.InputError, match="time='made'"):
        read(FRAME.assign(made=np.sort(np.r_[RISING[3:], RISING[9:12]])[::-1]))


def test_row_numbers_do_not_hide_a_falling_clock(read):
    with pytest.raises(te.InputError, match="time='Rok'"):
        read(beside({"rank": COUNT, "Rok": 2020 - COUNT}))


def test_an_amount_of_time_is_asked_about(read):
    with pytest.raises(te.InputError, match=r"irregular.*time='total_time'.*time=False"):
        read(beside({"total_time": RISING}))


@pytest.mark.parametrize("name", ["Index", "sample"])
def test_a_channel_that_is_called_like_a_row_number_is_not_dropped(read, name):
    frame = beside({"date": DAYS, name: RISING})
    with pytest.raises(te.InputError, match=f"'{name}'.*channels="):
        read(frame)
    np.testing.assert_array_equal(read(frame, channels=[name, "x", "y"]), [RISING, *VALUES])
    np.testing.assert_array_equal(read(beside({"date": DAYS, name: 5 * COUNT})), VALUES)


def test_trial_numbers_that_start_again_are_not_joined(read):
    with pytest.raises(te.InputError, match=r"come back.*trial="):
        read(beside({"trial": COUNT // 10 % 3}))


def test_falling_labels_of_an_unknown_calendar_are_asked_about(read):
    with pytest.raises(te.InputError, match=r"'term'.*time="):
        read(beside({"term": [f"FY{1950 + i}" for i in COUNT]})[::-1])


@pytest.mark.parametrize("clock", [{}, {"date": DAYS}])
@pytest.mark.parametrize("name", ["US", "H", "D", "N", "T", "min", "cases_to_date"])
def test_a_rising_channel_stays(read, name, clock):
    np.testing.assert_array_equal(read(beside(clock | {name: RISING})), [RISING, *VALUES])


@pytest.mark.parametrize("name", ["time (min)", "HR", "hour", "Q", "day"])
@pytest.mark.parametrize("values", [RNG.integers(1, 5, N), RISING])
def test_a_measurement_beside_a_date_stays(read, name, values):
    np.testing.assert_array_equal(read(beside({"date": DAYS, name: values})), [values, *VALUES])


@pytest.mark.parametrize("name", ["SubjectID", "trialnum", "Trial #", "participant_no", "run"])
def test_trials_by_their_heading(read, name):
    data = read(beside({name: np.repeat([7, 3, 12], 20)}))
    assert data["trial"].values.tolist() == [7, 3, 12]
    np.testing.assert_array_equal(data, VALUES.reshape(2, 3, 20))


@pytest.mark.parametrize("clock", [{}, {"time": COUNT}])
@pytest.mark.parametrize("name", ["condition", "block", "mouse"])
def test_a_step_may_be_trials_or_a_channel(read, name, clock):
    frame = beside(clock | {name: COUNT // 30})
    with pytest.raises(te.InputError, match=f"trial='{name}'.*trial=False"):
        read(frame)
    np.testing.assert_array_equal(read(frame, trial=False), [COUNT // 30, *VALUES])
    np.testing.assert_array_equal(read(frame, trial=name), VALUES.reshape(2, 2, 30))
    assert read(frame, channels=[name, "x"]).shape == (2, N)


@pytest.mark.parametrize("length", [2, 3])
def test_short_trials_under_any_heading_are_asked_about(read, length):
    frame = beside({"essai": COUNT // length})
    with pytest.raises(te.InputError, match="trial='essai'"):
        read(frame)
    np.testing.assert_array_equal(read(frame, trial="essai"), VALUES.reshape(2, -1, length))


def test_labels_in_merged_cells_hold_for_the_rows_below(read):
    labels = np.where(COUNT % 20 == 0, COUNT // 20, np.nan)
    np.testing.assert_array_equal(read(beside({"subject": labels})), VALUES.reshape(2, 3, 20))
    with pytest.raises(te.InputError, match="trial='VP'"):
        read(beside({"VP": labels}))
    np.testing.assert_array_equal(read(beside({"date": DAYS, "dose": labels}))[0], labels)


@pytest.mark.parametrize("labels", [["left", "right"], [1, 2]])
def test_a_column_gives_the_conditions(read, labels):
    frame = beside({"trial": COUNT // 10, "condition": np.tile(np.repeat(labels, 10), 3)})
    data = read(frame)
    assert data["condition"].values.tolist() == labels * 3
    long = frame.assign(time=COUNT % 10).melt(["trial", "condition", "time"])
    assert read(long)["condition"].values.tolist() == labels * 3
    part = te.select(data, condition=labels[1])
    np.testing.assert_array_equal(part, VALUES.reshape(2, 6, 10)[:, 1::2])


@pytest.mark.parametrize(
    "slots", [np.tile(range(4), 15), np.tile(["DJF", "MAM", "JJA", "SON"], 15)]
)
def test_parts_of_a_period_are_not_taken_for_channels(read, slots):
    frame = beside({"year": 1990 + COUNT // 4, "slot": slots}).drop(columns="y")
    with pytest.raises(te.InputError, match=r"pivot='slot'.*time=False"):
        read(frame)
    np.testing.assert_array_equal(read(frame, time=False, trial=False, channels="x"), VALUES[:1])


@pytest.mark.parametrize("length", [5, 30])
def test_the_index_shows_the_rows_that_were_dropped(length):
    frame = beside({"trial": COUNT // length})
    frame.loc[[1, 3, 42], "x"] = np.nan
    values = as_recording(frame.dropna()).values
    np.testing.assert_array_equal(values[0].ravel(), frame["x"])


@pytest.mark.parametrize("first", ["2023-06-01", "2023-03-11"], ids=["summer", "across the change"])
def test_start_and_stop_are_local_times(read, first):
    hours = pd.date_range(first, periods=N, freq="h", tz="America/New_York")
    start, stop = (hours[i].strftime("%F %H:%M") for i in (33, 40))
    for data in (FRAME.set_axis(hours), read(beside({"time": hours}))):
        np.testing.assert_array_equal(te.select(data, start=start, stop=stop), VALUES[:, 33:41])
        np.testing.assert_array_equal(te.select(data, start=hours[33]), VALUES[:, 33:])


def test_a_wide_table_with_a_clock_is_not_transposed(read):
    wide = pd.DataFrame(RNG.normal(size=(12, 30)).round(3), columns=range(101, 131))
    for clock in ({"time": 2 * COUNT[:12]}, {"date": DAYS[:12]}):
        np.testing.assert_array_equal(read(pd.concat([pd.DataFrame(clock), wide], axis=1)), wide.T)


SPIKES = {"a": [0.1, 0.5, 0.9, 1.7], "b": [0.3, 0.4, 2.2]}


@pytest.mark.parametrize(
    "data", [SPIKES, list(SPIKES.values()), pd.DataFrame(map(pd.Series, SPIKES.values())).T]
)
def test_spike_times_are_pointed_to_their_function(data):
    with pytest.raises(te.InputError, match=r"te\.bin_events"):
        te.infer_network(data)


def test_a_boundary_in_mne_is_a_break():
    mne = pytest.importorskip("mne")
    info = mne.create_info(["x", "y"], 100, "eeg")
    halves = [mne.io.RawArray(half, info, 50, verbose="error") for half in np.split(VALUES, 2, 1)]
    joined = mne.concatenate_raws(halves, verbose="error")
    np.testing.assert_array_equal(te.select(joined), VALUES.reshape(2, 2, 30))


def random_table(rng):
    """A table with random headings, order, clock and labels, and the recording that it holds."""
    n_trials = rng.choice([1, 1, 3])
    names = [
        "x",
        "Fz",
        "US",
        "H",
        "T",
        "N",
        "min",
        "HR",
        "day",
        "t",
        "step",
        "flow rate",
        "Q",
        "id",
    ]
    kinds = [
        lambda: rng.normal(size=n_trials * N).round(3),
        lambda: rng.integers(0, 2, n_trials * N),
        lambda: rng.integers(1, 13, n_trials * N),
        lambda: rng.normal(size=n_trials * N).cumsum().round(2),
    ]
    channels = {str(n): kinds[rng.integers(4)]() for n in rng.choice(names, 3, replace=False)}
    if rng.random() < 0.3:
        channels[rng.choice(["UK", "D", "total", "sold_to_date"])] = np.tile(RISING, n_trials)
    others = [{"Nr": COUNT + 1}, {"k": COUNT}, {"Unnamed: 0": COUNT}, {}, {}, {}]
    clocks = [dict(columns) for columns, _ in CLOCKS.values()] + others
    clock = clocks[rng.integers(len(clocks))]
    columns = {name: np.tile(np.asarray(values), n_trials) for name, values in clock.items()}
    if n_trials > 1:
        labels = [[1, 2, 3], [40, 7, 19], ["a", "c", "b"]][rng.integers(3)]
        columns[rng.choice(["trial", "SubjID", "ppt", "Tier", "session"])] = np.repeat(labels, N)
    frame = pd.DataFrame(columns | channels)
    frame = frame[rng.permutation(frame.columns)]
    if "k" in clock:  # nothing but its place tells this one from a channel
        frame = frame[["k", *frame.columns.drop("k")]]
    if clock and rng.random() < 0.4:
        frame = frame.iloc[np.arange(n_trials * N).reshape(-1, N)[:, ::-1].ravel()]
    return frame, channels, n_trials


@pytest.fixture(scope="module")
def random_tables():
    return [random_table(np.random.default_rng(seed)) for seed in range(100)]


def test_random_tables_are_read_rightly_or_name_an_option(read, random_tables):
    n_read = 0
    for seed, (frame, channels, n_trials) in enumerate(random_tables):
        try:
            data = read(frame)
        except te.InputError as error:
            assert re.search(r"\b(time|trial|pivot|day_first|missing)=", str(error)), seed
            continue
        n_read += 1
        assert set(data["channel"].values) == set(channels), seed
        assert data.sizes.get("trial", 1) == n_trials, seed
        for name, values in channels.items():
            np.testing.assert_array_equal(data.sel(channel=name).values.ravel(), values, str(seed))
    assert n_read > 50  # asking every time would be no reader
