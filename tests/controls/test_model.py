import numpy as np
import pytest
from scipy.signal import lfilter

import tetoolkit as te
from tetoolkit.controls.fitting import FLAWS, fit_models
from tetoolkit.controls.model import (
    LEAK,
    LEAK_PRECISION,
    LINK,
    NOISE,
    OWN,
    STEPS,
    VARIANCE,
    Fit,
    Model,
)
from tetoolkit.controls.spectra import Spectra
from tetoolkit.estimators.base import standardise
from tetoolkit.regression.stepwise import stepwise


def full_fit(filtered):
    """A fit with a few parameters of every kind."""
    signal = te.simulate("oscillators", n_channels=3, n_samples=1000)["signal"].values
    spectra = Spectra.of(standardise(signal[:, None]), 16, np.ones((1, 1000), bool))
    model = Model(spectra, 2, np.ones(3, bool), filtered=filtered, n_factors=1)
    rng, kind = np.random.default_rng(0), model.table.kind
    values = np.zeros(len(kind))
    for each in np.unique(kind):
        values[rng.choice(np.flatnonzero(kind == each), 3, replace=False)] = rng.uniform(
            0.05, 0.2, 3
        )
    values[kind == VARIANCE] = 1.0
    return Fit(model, values)


def nudged(fit, index, step):
    return Fit(fit.model, fit.values + step * (np.arange(len(fit.values)) == index))


@pytest.mark.parametrize("filtered", [False, True])
def test_scores_are_the_derivatives_of_the_likelihood(filtered):
    fit = full_fit(filtered)
    slopes = [(nudged(fit, i, -1e-6).cost - nudged(fit, i, 1e-6).cost) / 2e-6 for i in fit.present]
    np.testing.assert_allclose(fit.scores[0][fit.present], slopes, rtol=1e-4, atol=1e-3)


def test_the_information_is_that_of_a_complex_wishart_matrix():
    fit = full_fit(False)
    spectrum = np.linalg.inv(fit.precision)
    slopes = [
        (np.linalg.inv(nudged(fit, i, 1e-7).precision) - spectrum) / 1e-7 for i in fit.present
    ]
    whitened = fit.precision @ np.array(slopes)
    expected = fit.model.spectra.count * np.einsum("pkij,qkji->pq", whitened, whitened).real
    expected += np.diag(LEAK_PRECISION * (fit.model.table.kind[fit.present] == LEAK))
    np.testing.assert_allclose(fit.information(fit.present), expected, rtol=1e-3, atol=1e-2)


def test_spectra_match_the_closed_form_of_an_autoregression_with_gaps():
    x = lfilter([1], [1, -0.8], np.random.default_rng(0).normal(size=(1, 2, 40_000)))
    x[..., 5000:6000] = np.nan
    spectra = Spectra.of(x, 32, np.ones(x.shape[1:], bool))
    expected = 1 / np.abs(1 - 0.8 * np.exp(-1j * spectra.frequencies)) ** 2
    np.testing.assert_allclose(spectra.matrices[:, 0, 0].real, expected, rtol=0.1)


def test_the_fit_recovers_a_link_a_leak_and_noise():
    e = np.random.default_rng(0).normal(size=(4, 20_000))
    x = lfilter([1], [1, -1.2, 0.7], e[0])
    y = lfilter([1], [1, -0.5], 0.4 * np.roll(x, 3) + e[1])
    z = lfilter([1], [1, 0.6], e[2])
    signal = np.array([x + 0.8 * e[3], y, z + 0.3 * y])
    spectra = Spectra.of(standardise(signal[:, None]), 32, np.ones((1, 20_000), bool))
    model = Model(spectra, 6, np.ones(3, bool))
    plain, fit = fit_models(model, np.zeros((3, 3, 6), bool), FLAWS)
    ratio = signal.std(axis=1)[:, None] / signal.std(axis=1)
    assert np.argwhere(fit.array(LINK).any(axis=0)).tolist() == [[1, 0]]
    assert (fit.array(LINK)[3 * STEPS] * ratio)[1, 0] == pytest.approx(0.4, abs=0.03)
    assert fit.array(OWN)[STEPS, 0, 0] == pytest.approx(1.2, abs=0.05)
    assert (fit.leaks * ratio)[2, 1] == pytest.approx(0.3, abs=0.03)
    assert fit.array(NOISE)[0, 0, 0] * signal[0].var() == pytest.approx(0.64, abs=0.1)
    assert fit.cost_among(model.may_mix) == pytest.approx(fit.cost - model.surcharge)
    assert plain.cost > fit.cost + 15


def test_stepwise_selection_ends_at_the_least_squares_fit_of_the_true_terms():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(400, 8)) + rng.normal(size=(400, 1))
    y = x[:, 1] - 0.8 * x[:, 5] + rng.normal(size=400)
    inside, never = np.arange(8) < 1, np.zeros(8, bool)
    found = stepwise(x.T @ x, x.T @ y, inside, np.full(8, 6.0), never)
    assert np.flatnonzero(found).tolist() == [1, 5]
    np.testing.assert_allclose(found[[1, 5]], np.linalg.lstsq(x[:, [1, 5]], y)[0])
    assert stepwise(x.T @ x, x.T @ y, inside, np.full(8, 6.0), np.arange(8) == 5)[5] == 0
