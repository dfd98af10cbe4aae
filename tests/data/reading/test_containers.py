import numpy as np
import pandas as pd
import pytest
import xarray as xr

import tetoolkit as te
from tetoolkit.data import as_recording

VALUES = np.random.default_rng(0).normal(size=(2, 4, 15))
PARTS = [pd.DataFrame(trial.T, columns=["x", "y"]) for trial in VALUES.swapaxes(0, 1)]
JOINED = pd.concat(PARTS, ignore_index=True)
LABELS = np.repeat(range(4), 15)

TRIALS = {
    "list": PARTS,
    "list of arrays": list(VALUES.swapaxes(0, 1)),
    "dict": dict(zip("abcd", PARTS, strict=True)),
    "concat with keys": pd.concat(PARTS, keys=list("abcd")),
    "trial column": JOINED.assign(trial=LABELS),
    "session column": JOINED.assign(session_id=LABELS),
    "trial index": JOINED.set_axis(pd.Index(LABELS, name="trial")),
    "subject and trial": JOINED.assign(subject=LABELS // 2, trial=LABELS % 2),
    "sessions within subjects": JOINED.assign(subject=LABELS // 2, session=LABELS % 2),
    "long": JOINED.assign(trial=LABELS, time=np.arange(60) % 15).melt(["trial", "time"]),
    "time runs on": JOINED.assign(trial=LABELS, time=np.arange(60) / 10),
    "sorted by time": JOINED.assign(trial=LABELS, time=np.arange(60) % 15).sort_values(
        ["time", "trial"]
    ),
    "time by another name": xr.DataArray(VALUES, dims=("channel", "trial", "valid_time")),
    "Dataset": xr.Dataset(
        {"x": (("trial", "time"), VALUES[0]), "y": (("time", "trial"), VALUES[1].T)}
    ),
}


@pytest.mark.parametrize("form", TRIALS)
def test_trials_in_any_form(form):
    np.testing.assert_array_equal(as_recording(TRIALS[form]).values, VALUES)


def test_trials_are_aligned_on_their_stamps():
    early, late = (PARTS[0].set_axis(np.arange(start, start + 15) / 10) for start in (-5, -2))
    recording = as_recording([early, late])
    assert recording.time[0] == -0.5
    assert np.isnan(recording.values[0]).nonzero()[1].tolist() == [15, 16, 17, 0, 1, 2]


def test_a_trial_at_half_the_rate_is_not_taken_for_gaps():
    fast, slow = (JOINED[:n].assign(time_s=np.arange(n) * 3 / n) for n in (60, 30))
    with pytest.raises(te.InputError, match="different sampling rates"):
        as_recording([fast, slow])


def test_integers_are_not_copied():
    symbols = np.zeros((3, 100), dtype=np.int8)
    assert np.shares_memory(as_recording(symbols, channels=[2, 0]).values, symbols)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("a.csv", "te.load"),
        ([], "empty"),
        (JOINED.T, "transposed"),
        (VALUES, "name the axes"),
        (VALUES[0] * 1j, "complex"),
        ([[1, 2, 3], [1, 2]], "differ in length"),
        (xr.DataArray(VALUES[0], dims=("ch", "sample")), "rename"),
        (pd.concat(PARTS), "'trial' column"),
    ],
)
def test_what_is_no_recording(data, cause):
    with pytest.raises(te.InputError, match=cause):
        as_recording(data)
