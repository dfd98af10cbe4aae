import numpy as np
import pytest

import tetoolkit as te
from tetoolkit.data import as_recording

VALUES = np.random.default_rng(0).normal(size=(4, 2, 30))
CONDITIONS = ["tone/left", "flash/left", "tone/right", "tone/left"]


@pytest.fixture
def epochs():
    mne = pytest.importorskip("mne")
    events = np.c_[np.arange(4) * 30, np.zeros(4, int), [5, 2, 7, 5]]
    names = {"tone/left": 5, "flash/left": 2, "tone/right": 7}
    info = mne.create_info(["x", "y"], 100, "eeg")
    return mne.EpochsArray(VALUES, info, events, event_id=names, verbose="error")


def test_events_are_conditions_through_every_step(epochs, tmp_path):
    assert as_recording(epochs).conditions == CONDITIONS
    prepared = te.resample(te.difference(te.detrend(te.select(epochs, start=0.02))), 50)
    assert as_recording(te.load(te.save(prepared, tmp_path / "a.nc"))).conditions == CONDITIONS
    assert "'tone/left' (2 trials)" in repr(te.check(epochs))


@pytest.mark.parametrize(
    ("condition", "trials"),
    [("tone/left", [0, 3]), ("left", [0, 1, 3]), (["flash", "right"], [1, 2])],
)
def test_conditions_are_selected(epochs, condition, trials):
    part = te.select(epochs, condition=condition)
    np.testing.assert_array_equal(part.transpose("trial", ...), VALUES[trials])


def test_an_unknown_condition_is_refused(epochs):
    with pytest.raises(te.InputError, match="Unknown condition 'up'"):
        te.select(epochs, condition="up")
    with pytest.raises(te.InputError, match="no conditions"):
        te.select(list(VALUES), condition="up")
