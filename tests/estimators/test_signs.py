import numpy as np
import pytest

from tetoolkit.estimators.effects import link_signs
from tetoolkit.regression.lags import LagRows


def signs_of(series, *terms, **options):
    selected = np.zeros((len(series), len(series), 3), dtype=bool)
    for source, lag in terms:
        selected[source, -1, lag] = True
    rows = LagRows.of(np.array(series)[:, None], 2)
    return link_signs(rows, selected, np.triu(selected.any(axis=2), 1), **options)[:-1, -1]


@pytest.mark.parametrize(
    ("rule", "sign"),
    [
        (lambda x, noise: 0.2 * x + noise, 1),
        (lambda x, noise: noise - np.tanh(2 * x), -1),
        (lambda x, noise: (x > 0) + 0.05 * noise, 1),
        (lambda x, noise: 4 * np.maximum(x - 1.5, 0) + noise, 1),
        (lambda x, noise: x**2 + noise, 0),
        (lambda x, noise: (x - 0.6) ** 2 + noise, 0),
        (lambda x, noise: np.exp(x / 2) * noise, 0),
    ],
)
def test_the_sign_is_0_unless_the_effect_is_monotonic(rule, sign):
    x, noise = np.random.default_rng(0).normal(size=(2, 2000))
    y = rule(np.roll(x, 1), noise)
    x[::50] = np.nan
    assert signs_of([x, y], (0, 1), (1, 1)) == [sign]


def test_the_lags_of_a_source_add_up():
    x, noise = np.random.default_rng(0).normal(size=(2, 1000))
    y = 0.4 * np.roll(x, 1) - np.roll(x, 2) + noise
    assert signs_of([x, y], (0, 1), (0, 2)) == [-1]


def test_other_sources_are_held_fixed_unless_the_link_is_pairwise():
    x, z, noise = np.random.default_rng(0).normal(size=(3, 1000))
    z += 2 * x
    series = [x, z, np.roll(z - x, 1) + noise]
    assert signs_of(series, (0, 1), (1, 1)).tolist() == [-1, 1]
    assert signs_of(series, (0, 1), (1, 1), pairwise=True).tolist() == [1, 1]


def test_rare_events_excite_and_inhibit():
    rng = np.random.default_rng(0)
    up, down = rng.random((2, 40_000)) < 0.008
    rate = 0.1 * (1 + np.roll(up, 1)) * ~np.roll(down, 1)
    series = np.array([up, down, rng.random(40_000) < rate], dtype=np.uint8)
    assert signs_of(series, (0, 1), (1, 1)).tolist() == [1, -1]
