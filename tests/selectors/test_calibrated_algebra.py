"""The regressions work from products of features. Here they meet plain least squares on rows."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from tetoolkit.regression._kernels import log_p_of_gain
from tetoolkit.regression.lags import LagRows
from tetoolkit.regression.least_squares import whitening
from tetoolkit.selectors.calibrated.design import Design
from tetoolkit.selectors.calibrated.features import Block, evaluate, linear
from tetoolkit.selectors.calibrated.model import Model
from tetoolkit.selectors.calibrated.rivals import left_out_gain
from tetoolkit.selectors.calibrated.robust import robust_test

BLOCKS = [*linear([1, 2, 5]), Block("curve", (4,), 5), Block("surface", (2, 5), 4)]


def design_of(series, max_lag=2, where=None):
    return Design(series, LagRows.of(series, max_lag, where), True)


def residual_by_rows(model, blocks):
    rows = model.sample.mask
    features = np.vstack([np.ones(len(rows)), evaluate(model.design, blocks)])[:, rows].T
    response = model.response.rows[0][rows].astype(float)
    return response - features @ np.linalg.lstsq(features, response)[0]


@given(st.integers(0, 1000), st.sampled_from([0, 0.05]), st.booleans())
def test_a_model_is_least_squares_on_its_complete_rows(seed, missing, has_where):
    rng = np.random.default_rng(seed)
    series = rng.normal(size=(2, 3, 120))
    series[rng.random(series.shape) < missing] = np.nan
    where = rng.random((3, 120)) < 0.7 if has_where else None
    design = design_of(series, where=where)
    model = Model.of(design, 0, BLOCKS[:2]).plus(BLOCKS[2:])
    rows = LagRows.of(series, 2, where)
    is_complete = ~np.isnan(rows.pick([0, 1, 2, 4, 5])).any(axis=0)
    assert design.places[model.sample.mask].tolist() == np.flatnonzero(is_complete).tolist()
    for each in (model, model.without(lambda block: 4 in block.terms)):
        expected = residual_by_rows(each, each.blocks)
        np.testing.assert_allclose(each.residual[each.sample.mask], expected, atol=1e-6)
        assert each.rss == pytest.approx(expected @ expected)


def test_removing_a_block_is_fishers_test():
    model = Model.of(design_of(np.random.default_rng(0).normal(size=(2, 1, 200))), 0, BLOCKS)
    for block, log_p in zip(BLOCKS[2:], model.log_p_to_remove(BLOCKS[2:]), strict=True):
        others = residual_by_rows(model, [each for each in model.blocks if each != block])
        ratio = (others @ others / model.rss - 1) * model.dof / block.size
        assert log_p == pytest.approx(stats.f.logsf(ratio, block.size, model.dof), rel=0.01)


@pytest.mark.parametrize("n_features", [1, 2, 7, 48])
@pytest.mark.parametrize("share", [0.01, 0.1, 0.4])
def test_the_tail_follows_the_beta_distribution(n_features, share):
    exact = stats.beta.logsf(share, n_features / 2, (500 - n_features) / 2)
    assert log_p_of_gain(share, n_features, 500.0) == pytest.approx(exact, rel=0.02, abs=1e-3)


def test_whitening_skips_what_is_redundant():
    a, b = np.random.default_rng(0).normal(size=(2, 50))
    features = np.array([a, b, a + b, a * b])
    basis = whitening(features @ features.T, np.full(4, 1e-9)) @ features
    np.testing.assert_allclose(basis @ basis.T, np.diag([1, 1, 0, 1]), atol=1e-9)


def test_the_robust_test_holds_its_level_where_the_plain_one_fails():
    plain, robust = [], []
    for seed in range(300):
        x, e = np.random.default_rng(seed).normal(size=(2, 300))
        design = design_of(np.array([np.roll(x, 1) ** 2 * e, x])[:, None], 1)
        model = Model.of(design, 0, linear([1]))
        plain += model.plus(linear([3])).log_p_to_remove(linear([3]))
        robust.append(robust_test(model, design.stack([3]))[0])
    assert np.mean(np.exp(plain) < 0.05) > 0.25
    assert 0.01 < np.mean(np.exp(robust) < 0.05) < 0.08


def test_useless_features_gain_nothing_on_rows_left_out():
    design = design_of(np.random.default_rng(0).normal(size=(2, 1, 200)))
    small = Model.of(design, 0, linear([1]))
    large = small.plus([Block("surface", (2, 5), 64)])
    assert large.rss < 0.8 * small.rss
    assert left_out_gain(large, small) < 0
