import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.stats import binom

import tetoolkit as te
from tetoolkit._runtime import context
from tetoolkit.estimators import as_estimator
from tetoolkit.estimators.base import standardise
from tetoolkit.selectors import SELECTORS, base
from tetoolkit.selectors.lag_range import choose_max_lag
from tetoolkit.selectors.plan import Plan
from tetoolkit.systems import SYSTEMS
from tetoolkit.systems.motifs import MOTIFS


def infer(signal, estimator="knn", max_lag=5, same_time=False, **testing):
    plan = Plan.of(
        np.asarray(signal)[:, None],
        max_lag=max_lag,
        selector=SELECTORS["calibrated"],
        estimator=as_estimator(estimator),
        testing=base.Testing(**testing),
        seed=0,
        same_time=same_time,
    )
    return plan.gather({target: plan.search(target) for target in plan.targets})


def links(network):
    return {(int(source), int(target)) for source, target in np.argwhere(network.significant)}


def noise(n_channels, n=600, seed=0):
    return np.random.default_rng(seed).standard_normal((n_channels, n))


def slow(values, *weights):
    return lfilter([1], [1, *np.negative(weights)], values)


@pytest.mark.parametrize("name", [*"ABCDEFG", *MOTIFS])
def test_finds_the_true_network(name):
    signal, truth = SYSTEMS[name].draw(700, 0)
    network = infer(signal, alpha=0.005)
    np.testing.assert_array_equal(network.significant, truth)
    assert (network.te[truth] > 0).all()


def test_p_values_of_absent_links_are_valid_at_every_level():
    evidence = [infer(slow(noise(8, 300, seed), 0.9), "linear").evidence for seed in range(25)]
    p_values = np.exp(-np.array(evidence)[:, ~np.eye(8, dtype=bool)])
    for level in (0.01, 0.05, 0.2):
        low, high = binom.ppf([0.001, 0.999], p_values.size, [level / 2, level])
        assert low < np.sum(p_values <= level) < high


@pytest.mark.parametrize("estimator", ["knn", "binning"])
def test_the_shape_tests_find_what_mean_and_spread_do_not_show(estimator):
    x, e, coin = noise(3, 1500)
    two_humps = (np.sign(coin) + 0.1 * e) * 0.8
    y = np.where(np.roll(x, 2) > 0, two_humps, e)
    skewed = np.sign(np.roll(x, 2)) * (e**2 - 1)
    for target in (y, skewed):
        assert links(infer([x, target], estimator)) == {(0, 1)}


def test_lags_that_only_help_together():
    x, e = noise(2)
    x = slow(x, 0.99)
    network = infer([x, 0.6 * (np.roll(x, 2) - np.roll(x, 3)) + e], "linear", alpha=0.001)
    assert links(network) == {(0, 1)}
    assert network.selected[0, 1].tolist() == [False, True, True, False, False]


def test_a_sibling_does_not_stand_in_for_the_true_sources():
    a, b, e, f = noise(4)
    shared = np.tanh(2 * (a + b))
    network = infer([a, b, np.roll(shared, 1) + 0.3 * e, np.roll(shared, 2) + 0.3 * f], alpha=0.005)
    assert links(network) == {(0, 2), (1, 2), (0, 3), (1, 3)}


@pytest.mark.parametrize("estimator", ["discrete", "binning", "knn"])
def test_symbols_with_a_common_driver(estimator):
    rng = np.random.default_rng(0)
    x, other = rng.integers(20, size=600), rng.integers(20, size=(2, 600))
    copies = [rng.permutation(20)[np.roll(x, lag)] for lag in (1, 2)]
    children = np.where(rng.random((2, 600)) < 0.2, other, copies)
    assert links(infer([x, *children], estimator, alpha=0.005)) == {(0, 1), (0, 2)}


def test_a_same_time_effect_makes_no_link():
    w, y, e = noise(3, 1000)
    z = y + np.roll(w, 1) + 0.5 * e
    assert links(infer([w, y, z], "linear", same_time=True, alpha=0.005)) == {(0, 2)}


@pytest.mark.parametrize("estimator", ["knn", "linear"])
def test_te_is_close_to_the_gaussian_closed_form(estimator):
    a, b, c, e = noise(4, 3000)
    y = slow(np.roll(a, 1) + 2 * np.roll(b, 2) + 0.6 * (np.roll(c, 1) + np.roll(c, 4)) + e, 0.7)
    expected = np.log1p([1, 4, 0.72]) / 2
    np.testing.assert_allclose(infer([a, b, c, y], estimator).te[:3, 3], expected, atol=0.04)


def test_te_leaves_out_what_the_own_past_knew():
    x, e = noise(2, 2000)
    x = slow(x, 0.95)
    network = infer([x, np.roll(x, 1) + 0.1 * e], "linear")
    assert network.selected[1, 1, 0]
    assert network.te[0, 1] == pytest.approx(np.log(1.02 / 0.01) / 2, abs=0.1)


def test_fdr_finds_more_and_both_agree_with_their_p_values():
    signal, truth = SYSTEMS["random"].draw(300, 0, n_channels=25, coupling=0.6)
    strict, lenient = (infer(signal, "linear", correction=c) for c in ("fwer", "fdr"))
    assert (lenient.significant & truth).sum() > (strict.significant & truth).sum() > 0
    for network in (strict, lenient):
        np.testing.assert_array_equal(network.significant, network.p_value <= 0.05)


def test_evidence_is_finite_and_graded_where_p_underflows():
    x, e, f = noise(3, 8000)
    network = infer([x, np.roll(x, 1) + e, np.roll(x, 1) + 0.3 * f], "linear", max_lag=1)
    assert 750 < network.evidence[0, 1] < network.evidence[0, 2] < np.inf


def test_the_steps_replay_to_the_selected_terms():
    for selection in infer(SYSTEMS["D"].draw(256, 0)[0]).selections.values():
        held = set()
        for step in selection.steps:
            if step.action == "add":
                assert step.test == "own past" or step.statistic > step.threshold
                held.add(step.term)
            elif step.action == "drop":
                held.remove(step.term)
        assert held == set(selection.terms)
        assert selection.steps[-1].action == "stop"


def test_few_surrogates_are_refused_but_a_small_alpha_is_not():
    sim = te.simulate("chain")
    assert te.infer_network(sim, alpha=1e-4)["significant"].sum() == 4
    with pytest.raises(te.InputError, match="n_surrogates=99"):
        te.infer_network(sim, alpha=0.01, n_surrogates=20)


def test_it_can_be_stopped():
    with context.stop_when(lambda: True), pytest.raises(context.Cancelled):
        infer(noise(2))


@pytest.mark.parametrize(("shape", "delay"), [(np.positive, 7), (np.square, 12), (np.sin, 2)])
def test_the_lag_range_covers_the_delay(shape, delay):
    x, e = noise(2, 800)
    series = standardise(np.array([x, shape(np.roll(x, delay)) + e])[:, None])
    assert choose_max_lag(series) == max(delay + 1, 5)


def test_the_lag_range_is_short_without_memory_and_fits_short_trials():
    assert choose_max_lag(standardise(SYSTEMS["independent_bursty"].draw(512, 0)[0][:, None])) == 5
    assert choose_max_lag(noise(2, 1000).reshape(2, 200, 5)) == 1


def test_a_long_record_with_many_sources():
    signal = noise(9, 2500)
    signal[0] += 0.25 * np.roll(signal[1:7], 2, axis=1).sum(axis=0)
    assert links(infer(signal, "linear", alpha=0.005)) == {(source, 0) for source in range(1, 7)}


@pytest.mark.parametrize("estimator", ["linear", "knn"])
def test_a_near_copy_of_the_source_is_not_reported_in_its_place(estimator):
    def network(seed):
        x, e, f = noise(3, seed=seed)
        return infer([x, np.roll(x, 1) + 0.1 * e, 0.4 * np.roll(x, 2) + f], estimator)

    networks = [network(seed) for seed in range(12)]
    assert sum(each.significant[1, 2] for each in networks) <= 1  # it fits better in a third
    for each in networks:
        assert each.significant[:2, 2].any() != each.contested[:2, 2].all()
        np.testing.assert_array_equal(each.significant, each.p_value <= 0.05)


def test_a_contest_is_explained_and_each_remedy_settles_it():
    x, e, f = noise(3, 40_000)
    data = np.array([x, np.roll(x, 1) + 0.1 * e, 0.4 * np.roll(x, 2) + f])
    with pytest.warns(te.DataWarning, match="Channels 0, 1 say nearly the same about 2"):
        short = te.infer_network(data[:, 400:800], estimator="linear")
    assert short["contested"].sum() == 2
    assert te.plot.causal_matrix(short).Points.I["mark"].tolist() == ["diamond"] * 2
    for settled in (
        te.infer_network(data, estimator="linear"),
        te.infer_network(data[:, 400:800], estimator="linear", sources=[0]),
    ):
        assert settled["significant"].sel(target=2).values.tolist() == [True, False, False]
        assert not settled["contested"].any()


SHARP = {
    "sawtooth": lambda a, b: 3.4 * (a % 1),
    "fast wave": lambda a, b: 1.4 * np.sin(8 * a),
    "gate": lambda a, b: 1.4 * b * (a > 0),
    "signs": lambda a, b: np.sign(a * b),
}


@pytest.mark.parametrize("shape", SHARP)
def test_a_sibling_does_not_make_up_for_a_sharp_effect(shape):
    a, b, e, f = noise(4, 2000)
    effect = SHARP[shape](a, b)
    found = links(infer([a, b, np.roll(effect, 1) + 0.7 * e, np.roll(effect, 2) + 0.7 * f]))
    assert (0, 3) in found
    assert (2, 3) not in found


@pytest.mark.parametrize("shape", SHARP)
def test_a_sharp_effect_that_is_really_passed_on_keeps_its_link(shape):
    a, b, e, f = noise(4, 1000)
    relay = np.roll(SHARP[shape](a, b), 1) + 0.7 * e
    found = links(infer([a, b, relay, np.roll(relay, 1) + 0.7 * f], alpha=0.005))
    assert {source for source, target in found if target == 3} == {2}
