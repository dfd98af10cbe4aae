import numpy as np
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
    assert "artefacts" in str(te.check(values))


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


def test_the_large_values_of_a_squared_slow_source_are_kept():
    for seed in range(20):
        x, noise = np.random.default_rng(seed).normal(size=(2, 1000))
        x = lfilter([0.3], [1, -0.95], x)
        y = lfilter([1], [1, -0.5], np.roll(x, 1) ** 2 + noise)
        assert "artefacts" not in str(adjust(np.array([x, y])[:, None]))
