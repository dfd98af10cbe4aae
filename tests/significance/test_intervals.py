import numpy as np
import pytest
from scipy import stats

from tetoolkit.estimators import Discrete, Knn, Linear
from tetoolkit.significance.intervals import cmi_interval, half_sample_interval, half_samples


def test_halves_part_the_usable_rows_evenly():
    usable = np.random.default_rng(0).random((3, 200)) < 0.7
    halves = half_samples(usable)
    assert halves.shape == (15, 2, 3, 200)
    assert (halves.sum(axis=1) == usable).all()
    assert np.abs(halves.sum(axis=(2, 3)) - usable.sum() / 2).max() <= 4


def test_for_a_mean_the_interval_is_that_of_batch_means():
    values = 5 + np.random.default_rng(0).normal(size=320)
    halves = half_samples(np.ones(320, bool)) @ values / 160
    error = max(stats.sem(values.reshape(n_batches, -1).mean(axis=1)) for n_batches in (8, 16))
    expected = stats.t.interval(0.9, 15, values.mean(), error)
    assert half_sample_interval(values.mean(), halves, 0.9) == pytest.approx(expected)


def gaussian(rng, strength):
    x, noise = rng.normal(size=(3, 400)), rng.normal(size=400)
    return x, strength * x[:1] + noise, 0.5 * np.log1p(strength**2)


def one_gaussian(rng, strength):
    x, y, truth = gaussian(rng, strength)
    return x[:1], y, truth


def noisy_copy(rng, share):
    x, other = rng.integers(4, size=(2, 1, 400))
    row = (1 - share) / 4 + share * np.eye(4)[0]
    return x, np.where(rng.random(400) < share, x, other), np.log(4) - stats.entropy(row)


@pytest.mark.parametrize(
    ("estimator", "draw", "strength"),
    [
        (Linear(), gaussian, 0.1),
        (Linear(), gaussian, 1),
        (Knn(), one_gaussian, 0.5),
        (Discrete(), noisy_copy, 0.15),
    ],
)
def test_intervals_cover_the_closed_form(estimator, draw, strength):
    rng, covered = np.random.default_rng(0), []
    for _ in range(100):
        x, y, truth = draw(rng, strength)
        value = estimator.cmi(x[None], y[None], x[:0])[0]
        low, high = cmi_interval(estimator, x, y, x[:0], np.arange(400), value, 0.8)
        covered.append(low <= truth <= high)
    assert 0.68 <= np.mean(covered) <= 0.92
