import numpy as np
import pytest
from scipy.signal import lfilter

import tetoolkit as te


def estimate(x, y, z, estimator):
    x, y, z = estimator.prepare(np.array([x, y, z]), np.random.default_rng(0))
    return estimator.estimate(x[None], y[None], z[None])


def test_an_increasing_distortion_changes_nothing():
    x, e, z = np.random.default_rng(0).normal(size=(3, 2000))
    plain = estimate(x, x + e, z, te.Knn())
    assert plain == pytest.approx(np.log(2) / 2, abs=0.04)
    assert estimate(*np.exp(2 * np.array([x, x + e, z])), te.Knn()) == pytest.approx(plain)
    assert estimate(*np.exp(2 * np.array([x, x + e, z])), te.Knn(margins="raw")) < 0.25


@pytest.mark.parametrize("noise", [0.3, 0.1, 0.01])
def test_a_very_strong_link_matches_the_closed_form(noise):
    x, e, z = np.random.default_rng(1).normal(size=(3, 2000))
    exact = np.log1p(noise**-2) / 2
    assert estimate(x, x + noise * e, z, te.Knn()) == pytest.approx(exact, rel=0.1)


@pytest.mark.parametrize("n_symbols", [2, 4])
def test_copied_symbols_keep_their_entropy(n_symbols):
    x, z = np.random.default_rng(2).integers(n_symbols, size=(2, 2000))
    assert estimate(x, x, z, te.Knn()) == pytest.approx(np.log(n_symbols), abs=0.08)


def test_a_link_between_slow_signals_is_not_underestimated():
    values = []
    for seed in range(10):
        x, noise = np.random.default_rng(seed).normal(size=(2, 2000))
        x = lfilter([1], [1, -0.8], x)
        data = {"x": x, "y": lfilter([1], [1, -0.8], 0.8 * np.roll(x, 1) + noise)}
        pair = {"source": "x", "target": "y"}
        values.append([te.transfer_entropy(data, **pair, estimator=e) for e in ("knn", "linear")])
    knn, linear = np.mean(values, axis=0)
    assert knn == pytest.approx(linear, rel=0.07)
