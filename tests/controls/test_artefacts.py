import itertools

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import tetoolkit as te
from tetoolkit.controls.adjustment import adjust

pytestmark = pytest.mark.filterwarnings("ignore::tetoolkit.DataWarning")

SHAPES = {"blink": np.hanning(30), "pop": np.exp(-np.arange(40) / 8), "knock": np.ones(1)}
ONSETS = [130, 470, 610, 1020, 1333, 1800]


def linked(seed=0):
    """Four channels, of which the first drives the second."""
    kicks = np.random.default_rng(seed).normal(size=(4, 2000))
    kicks[1] += 0.5 * np.roll(kicks[0], 2)
    return lfilter([1], [1, -0.6], kicks)


def events(shape):
    return np.convolve(np.isin(np.arange(2000), ONSETS), shape)[:2000]


@pytest.mark.parametrize("shape", SHAPES)
def test_a_shared_artefact_is_left_out_and_counted(shape):
    course = 14 * events(SHAPES[shape])
    values = linked() + np.outer([1, 0.7, -0.5, 0], course)
    effects = adjust(values[:, None])
    (found,), left_out = effects.components, np.isnan(effects.cleaned[:, 0]).all(axis=0)
    assert (found.name, found.channels, found.n_samples) == ("artefacts", (0, 1, 2), left_out.sum())
    assert left_out[course > 7].all()
    assert left_out[course == 0].mean() < 0.03
    np.testing.assert_array_equal(effects.cleaned[:, 0, ~left_out], values[:, ~left_out])

    net = te.infer_network(values, alpha=0.005)
    assert np.argwhere(net["significant"].values).tolist() == [[0, 1]]
    assert f"artefacts ({found.n_samples} samples left out)" in net.attrs["controlled_for"]
    np.testing.assert_array_equal(net["left_out"], left_out)
    assert "artefacts" in str(te.check(values))


@pytest.mark.parametrize("searched", [None, [0, 1, 2, 3]])
def test_a_trigger_does_not_keep_blinks_in(searched):
    values = linked() + np.outer([1, 0.7, -0.5, 0], 14 * events(SHAPES["blink"]))
    trigger = np.random.default_rng(1).random(2000) < 0.02
    net = te.infer_network([*values, 1.0 * trigger], sources=searched, targets=searched)
    np.testing.assert_array_equal(net["left_out"], te.infer_network(values)["left_out"])


def test_the_response_to_a_trigger_is_kept():
    values = linked() + np.outer([1, 0.7, -0.5, 0], 14 * events([0, 0, 1, 0.6, 0.3]))
    net = te.infer_network([*values, events([1.0])])
    assert "left_out" not in net and net["significant"][4, :3].all()


@pytest.mark.parametrize("name", ["electricity_daily", "shasta"])
def test_heat_waves_and_storms_are_kept(shared, name):
    table = pd.read_csv(shared / f"data/known/{name}.csv", index_col=0)
    for columns in [*itertools.combinations(table, 2), *itertools.combinations(table, 3), table]:
        assert adjust(table[list(columns)].to_numpy().T[:, None]).left_out is None


@pytest.mark.parametrize("shape", SHAPES)
def test_an_event_that_travels_or_stays_in_one_channel_is_kept(shape):
    course, values = 14 * events(SHAPES[shape]), linked()
    values[2] += course
    assert "artefacts" not in str(adjust(values[:, None]))
    values[3] += np.roll(course, 3)
    assert "artefacts" not in str(adjust(values[:, None]))


def test_loud_stretches_and_heavy_tails_are_kept():
    rng = np.random.default_rng(0)
    for values in (linked() * (1 + 5 * events(np.ones(40))), rng.standard_t(3, (4, 2000))):
        assert not np.isnan(adjust(values[:, None]).cleaned).any()
