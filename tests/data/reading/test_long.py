"""Long tables give the wide table's recording, or an error that names the choice."""

import numpy as np
import pandas as pd
import pytest

import tetoolkit as te

pytestmark = pytest.mark.filterwarnings("error")

N = 30
VALUES = np.random.default_rng(0).normal(size=(3, N)).round(3)
WIDE = pd.DataFrame(VALUES.T, columns=["z", "x", "y"]).assign(time=np.arange(N) / 50)
LONG = WIDE.melt("time", var_name="sensor")
DAYS = np.tile(pd.date_range("2024-01-01", periods=N).strftime("%d/%m/%Y"), 3)


@pytest.fixture
def read(tmp_path):
    def load(frame, **options):
        frame.to_csv(tmp_path / "long.csv", index=False)
        return te.load(tmp_path / "long.csv", **options)

    return load


FORMS = {
    "by channel": (LONG, {}),
    "by time": (LONG.sort_values("time", kind="stable"), {}),
    "dates": (LONG.assign(time=DAYS), {}),
    "dates by time": (LONG.assign(time=DAYS).iloc[LONG["time"].argsort(kind="stable")], {}),
    "years": (LONG.drop(columns="time").assign(year=np.tile(1990 + np.arange(N), 3)), {}),
    "no time": (LONG.drop(columns="time"), {"pivot": "sensor"}),
    "named like trials": (LONG.rename(columns={"sensor": "id"}), {"pivot": "id"}),
}


@pytest.mark.parametrize("form", FORMS)
def test_labels_become_channels_in_their_order(read, form):
    frame, options = FORMS[form]
    data = read(frame, **options)
    assert data["channel"].values.tolist() == ["z", "x", "y"]
    np.testing.assert_allclose(data, VALUES)


def test_absent_rows_are_missing_values(read):
    data = read(LONG.drop(N + 4), channels=["x"])
    assert np.argwhere(np.isnan(data.values)).tolist() == [[0, 4]]


def test_a_column_of_units_is_left_out(read):
    with pytest.warns(te.DataWarning, match="'unit'"):
        np.testing.assert_allclose(read(LONG.assign(unit="mV")), VALUES)


def test_several_columns_of_values_need_a_choice(read):
    frame = LONG.assign(twice=2 * LONG["value"])
    with pytest.raises(te.InputError, match=r"trial='sensor'.*pivot='sensor'"):
        read(frame)
    np.testing.assert_allclose(read(frame, trial="sensor").sel(channel="value"), VALUES)
    data = read(frame, pivot="sensor", channels=["x twice", "z value"])
    np.testing.assert_allclose(data, [2 * VALUES[1], VALUES[0]])


def test_faults_are_named(read):
    with pytest.raises(te.InputError, match=r"'oops'.*line 37"):
        read(LONG.assign(value=LONG["value"].astype(object).mask(LONG.index == 35, "oops")))
    with pytest.raises(te.InputError, match=r"'z' has two rows at 0\.02"):
        read(pd.concat([LONG, LONG[1:2]]), pivot="sensor")
