import numpy as np
import pytest

import tetoolkit as te
from tetoolkit.systems import FLAWS


def white(**flaws):
    return te.simulate("independent", n_samples=4000, **flaws)["signal"].values


@pytest.mark.parametrize("name", FLAWS)
def test_a_flaw_changes_the_signal_and_neither_its_length_nor_the_truth(name):
    clean = te.simulate("oscillators", n_samples=301)
    flawed = te.simulate("oscillators", n_samples=301, **{name: FLAWS[name].typical})
    assert flawed["signal"].shape == clean["signal"].shape
    assert np.isfinite(flawed["signal"]).all()
    assert not np.allclose(flawed["signal"], clean["signal"])
    assert flawed["truth"].equals(clean["truth"])
    assert flawed.attrs[name] == FLAWS[name].typical


def test_mixing_is_instantaneous_and_fades_with_distance():
    weights = np.linalg.lstsq(white().T, white(mixing=0.3).T)[0]
    assert 0.08 < weights[0, 1] < 0.32
    assert weights[0, 4] < 0.04
    np.testing.assert_allclose(np.diag(weights), 1, atol=0.01)


def test_an_average_reference_makes_the_channels_sum_to_a_constant():
    assert np.ptp(white(average_reference=1).sum(axis=0)) < 1e-9


def test_one_flaw_does_not_redraw_another():
    np.testing.assert_allclose(
        white(trend=1, hum=1) - white(trend=1), white(hum=1) - white(), atol=1e-9
    )


def test_sizes_are_checked():
    with pytest.raises(te.InputError, match="low_pass must be at most"):
        te.simulate("A", low_pass=1)
    with pytest.raises(te.InputError, match="mixing must be a finite number"):
        te.simulate("A", mixing=-1)
