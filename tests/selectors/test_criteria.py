"""Each criterion against its formula, and the search against planted links."""

from itertools import permutations

import numpy as np
import pytest

import tetoolkit as te
from tests.naive import linear_cmi
from tetoolkit.selectors import SELECTORS, base
from tetoolkit.selectors.information import Information
from tetoolkit.selectors.plan import Plan

CHOSEN = [6, 1, 9]


def search_task(estimator, selector):
    series = te.simulate("A", n_samples=200, seed=1)["signal"].values[:, None]
    options = {"selector": selector, "estimator": estimator, "testing": base.Testing()}
    return Plan.of(series, max_lag=3, seed=0, **options).task(0)


def general(info, beta, gamma, delta=0, pairs=()):
    return (
        info(0)
        - beta * sum(info(term) for term in CHOSEN)
        + gamma * sum(info(term, 0) for term in CHOSEN)
        - delta * sum(info(later, earlier) for earlier, later in pairs)
    )


FORMULAS = {
    "cmi": lambda info: info(0, *CHOSEN),
    "la1": lambda info: general(info, 2 / 3, 2 / 3),
    "la2": lambda info: general(info, 1 / 3, 1 / 3, 1 / 9, permutations(CHOSEN, 2)),
    "mifs": lambda info: general(info, 1, 0),
    "jmi": lambda info: general(info, 1 / 3, 1 / 3),
    "mrmr": lambda info: general(info, 1 / 3, 0),
    "cife": lambda info: general(info, 1, 1),
    "cmim": lambda info: min(info(0, term) for term in CHOSEN),
    "relaxmrmr1": lambda info: general(info, 1 / 3, 1 / 3, 1 / 3, permutations(CHOSEN, 2)),
    "relaxmrmr2": lambda info: general(info, 1 / 3, 1 / 3, 1 / 6, permutations(CHOSEN, 2)),
    "free": lambda info: general(info, 0.2, 0.5, 0.7, permutations(CHOSEN, 2)),
}


@pytest.mark.parametrize("name", FORMULAS)
def test_a_criterion_is_its_formula(name):
    selector = SELECTORS.get(name, te.Criterion(beta=0.2, gamma=0.5, delta=0.7))
    task = search_task(te.Linear(), selector)
    values = task.rows.values

    def info(other, *given):
        return linear_cmi(values[[14]], values[[other]], values[list(given)])

    score, parts = selector.rank(Information(task), CHOSEN)
    assert score[14] == pytest.approx(FORMULAS[name](info))
    assert not parts or sum(part[14] for part in parts.values()) == pytest.approx(score[14])


def test_disr_is_its_formula():
    task = search_task(te.Binning(3), SELECTORS["disr"])

    def entropy(*terms):
        share = np.unique(task.rows.values[list(terms)], axis=1, return_counts=True)[1] / 197
        return -(share * np.log(share)).sum()

    expected = sum((entropy(14, term) + entropy(0)) / entropy(14, term, 0) - 1 for term in CHOSEN)
    assert SELECTORS["disr"].rank(Information(task), CHOSEN)[0][14] == pytest.approx(expected)


@pytest.fixture(scope="module")
def pair():
    values = np.random.default_rng(0).normal(size=(3, 1000))
    values[1, 2:] += values[0, :-2]
    return values


@pytest.mark.parametrize("name", SELECTORS)
def test_every_selector_finds_a_planted_link(pair, name):
    estimator = te.Binning(3) if name == "disr" else "linear"
    net = te.infer_network(pair, max_lag=3, selector=name, estimator=estimator)
    link = net.isel(source=0, target=1)
    assert link["significant"] and link["selected"].sel(lag=2)
    assert link["evidence"] == net["evidence"].max()
    np.testing.assert_array_equal(net["significant"], net["p_value"] <= 0.05)
    np.testing.assert_allclose(net["te_lag"].sum("lag"), net["te"])
    assert np.isfinite(net["evidence"].values[~np.eye(3, dtype=bool)]).all()
    if name != "disr":
        assert link["te"] == pytest.approx(np.log(2) / 2, abs=0.05)


@pytest.mark.parametrize("surrogates", ["permutation", "shift", "block"])
def test_every_kind_of_surrogate_finds_it(pair, surrogates):
    net = te.infer_network(pair[:, :300], max_lag=3, selector="la1", surrogates=surrogates)
    assert net["significant"].values[0, 1]


def test_pairwise_sees_an_indirect_link_that_uniform_explains_away():
    values = np.random.default_rng(1).normal(size=(3, 2000))
    values[1, 1:] += values[0, :-1]
    values[2, 1:] += values[1, :-1]
    nets = {
        name: te.infer_network(values, max_lag=3, selector=name, estimator="linear", alpha=0.01)
        for name in ("pairwise", "uniform")
    }
    assert nets["pairwise"]["significant"].values[0, 2]
    assert not nets["uniform"]["significant"].values[0, 2]


def test_terms_shared_between_targets_change_no_result():
    data = te.simulate("D", n_samples=200, seed=2)
    together = te.infer_network(data, max_lag=4, selector="la2", workers=2)
    last = data["channel"].values[-1]
    alone = te.infer_network(data, max_lag=4, selector="la2", targets=[last])
    steps = {"step": slice(alone.sizes["step"])}
    np.testing.assert_array_equal(
        together["step_score"].sel(target=last)[steps], alone["step_score"].sel(target=last)
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"selector": "la3"}, "Did you mean 'la"),
        ({"estimator": "kNN"}, "Did you mean 'knn'"),
        ({"selector": "disr"}, "needs symbols"),
        ({"selector": "cmi", "alpha": 0.01, "n_surrogates": 20}, "n_surrogates=99"),
        ({"selector": "cmi", "correction": "fdr"}, "calibrated"),
    ],
)
def test_settings_that_cannot_work_are_refused(pair, options, message):
    with pytest.raises(te.InputError, match=message):
        te.infer_network(pair, **{"selector": "la1", **options})
