import numpy as np
import pytest
from scipy import stats

from tetoolkit.regression.autoregression import autoregression, choose_order
from tetoolkit.regression.least_squares import regress, solve
from tetoolkit.regression.nested import f_test


def test_a_fit_equals_lapack_on_the_complete_rows():
    rng = np.random.default_rng(0)
    x, weights = rng.standard_normal((3, 50)) + 5, rng.uniform(0.5, 2, 50)
    y = x[:2] + rng.standard_normal((2, 50))
    x[1, 7] = np.nan
    fit, kept = regress(y, x, weights), np.arange(50) != 7
    design = np.vstack([x, np.ones(50)]) * np.sqrt(weights)
    expected, rss, *_ = np.linalg.lstsq(design[:, kept].T, (y * np.sqrt(weights))[:, kept].T)
    assert fit.coefficients == pytest.approx(expected[:3].T)
    assert fit.rss == pytest.approx(rss)
    assert fit.dof == 45
    assert np.isnan(fit.residual[:, 7]).all()


def test_a_redundant_feature_gets_no_coefficient():
    x = np.random.default_rng(1).standard_normal((2, 30))
    features = np.vstack([x, x.sum(axis=0)])
    assert solve(features @ features.T, features @ (x[0] - 2 * x[1])) == pytest.approx([1, -2, 0])


def test_the_f_test_of_one_feature_is_the_test_of_its_slope():
    x, noise = np.random.default_rng(2).standard_normal((2, 40))
    test = f_test(0.4 * x + noise, x[None], np.empty((0, 40)))
    line = stats.linregress(x, 0.4 * x + noise)
    assert test.p_value == pytest.approx(line.pvalue)
    assert test.nats == pytest.approx(-np.log(1 - line.rvalue**2) / 2)


def test_an_autoregression_recovers_its_order_and_coefficients():
    x = np.random.default_rng(3).standard_normal((2, 1, 5000))
    x[1, :, 2:] += 0.5 * x[0, :, :-2]
    assert choose_order(x, 4) == 2
    weights = autoregression(x, 2).coefficients.reshape(2, 2, 2)
    assert weights[1] == pytest.approx(np.array([[0, 0], [0.5, 0]]), abs=0.04)
