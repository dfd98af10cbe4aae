import numpy as np
import pytest

from tetoolkit.estimators.spectrum import Var

FREQUENCIES = (np.arange(200) + 0.5) / 400
NOISE = np.array([[1, 0.3, 0.1], [0.3, 2, -0.2], [0.1, -0.2, 0.5]])
LAGS = np.array(
    [
        [[0.9, 0.1, 0.2], [0.3, 0.4, 0.3], [0, 0.2, -0.3]],
        [[-0.6, -0.1, 0], [0, -0.3, 0.1], [0.2, 0, 0]],
    ]
)


def transfer_function(lags):
    turns = np.exp(-2j * np.pi * FREQUENCIES[:, None] * np.arange(1, len(lags) + 1))
    return np.linalg.inv(np.eye(lags.shape[1]) - np.tensordot(turns, lags, 1))


def simulated(n_samples):
    x = np.random.default_rng(0).multivariate_normal(np.zeros(3), NOISE, n_samples)
    for t in range(2, n_samples):
        x[t] += LAGS[0] @ x[t - 1] + LAGS[1] @ x[t - 2]
    return x.T[:, None]


def test_two_channels_follow_gewekes_formula():
    lags, noise = LAGS[:, :2, :2], NOISE[:2, :2]
    h = transfer_function(lags)
    power = (h @ noise @ h.conj().mT)[:, 1, 1].real
    from_source = (noise[0, 0] - noise[0, 1] ** 2 / noise[1, 1]) * np.abs(h[:, 1, 0]) ** 2
    spectrum, _ = Var(lags, noise, used=None).transfer(0, 1, FREQUENCIES)
    np.testing.assert_allclose(spectrum, np.log(power / (power - from_source)) / 2, atol=1e-9)


def test_the_conditional_spectrum_is_that_of_a_long_second_regression():
    h, order = transfer_function(LAGS)[:, 1:], 40

    def covariance(lag):
        turn = np.exp(2j * np.pi * FREQUENCIES * lag)[:, None, None]
        return (turn * h @ NOISE @ h.conj().mT).real.mean(axis=0)

    known = {lag: covariance(lag) for lag in range(-order, order + 1)}
    past = np.block([[known[j - i] for j in range(order)] for i in range(order)])
    ahead = np.hstack([known[lag + 1] for lag in range(order)])
    weights = np.linalg.solve(past, ahead.T).T  # Yule-Walker, without the source
    left = (known[0] - weights @ ahead.T)[0, 0]
    reduced = transfer_function(weights.reshape(2, order, 2).swapaxes(0, 1))
    own = np.linalg.solve(reduced, h)[:, 0] @ NOISE[:, 1]
    spectrum, total = Var(LAGS, NOISE, used=None).transfer(0, 1, FREQUENCIES)
    expected = np.log(left * NOISE[1, 1] / np.abs(own) ** 2) / 2
    np.testing.assert_allclose(spectrum, expected, atol=1e-6)
    assert spectrum.mean() == pytest.approx(total)


def test_a_fit_finds_the_model_across_gaps():
    series = simulated(8000)
    series[np.random.default_rng(1).random(series.shape) < 0.03] = np.nan
    model = Var.fit(series, np.ones(series.shape[1:], bool), 1)
    np.testing.assert_allclose(model.coefficients, LAGS, atol=0.07)
    np.testing.assert_allclose(model.noise, NOISE, atol=0.1)
