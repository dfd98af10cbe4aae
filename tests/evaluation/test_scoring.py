import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import tetoolkit as te
from tetoolkit.evaluation.scoring import pooled_scores

NAMES = ["a", "b", "c"]


def matrix(values, names=NAMES):
    return xr.DataArray(np.array(values), {"source": names, "target": names})


FOUND = xr.Dataset({"significant": matrix([[0, 1, 1], [0, 0, 0], [0, 0, 0]]) > 0})
TRUTH = matrix([[1, 1, 0], [0, 1, 1], [1, 0, 1]])


@pytest.mark.parametrize(
    "truth",
    [
        TRUTH,
        TRUTH.values.tolist(),
        TRUTH.to_dataset(name="truth"),
        TRUTH.T.sel(source=["c", "a", "b"]),
        pd.DataFrame(TRUTH.values, NAMES, NAMES).iloc[::-1],
    ],
)
def test_counts_by_hand_without_the_diagonal(truth):
    scores = {name: value.item() for name, value in te.score(FOUND, truth).items()}
    counts = {"tp": 1, "fp": 1, "fn": 2, "tn": 2}
    shares = {"sensitivity": 1 / 3, "specificity": 2 / 3, "precision": 1 / 2, "f1": 2 / 5}
    assert scores == pytest.approx(counts | shares | {"fwer": 1})


def test_part_of_a_network_and_one_from_a_bare_array():
    assert te.score(FOUND.sel(target=["b"]), TRUTH)["f1"] == 1
    numbered = FOUND.assign_coords(source=range(3), target=range(3))
    assert te.score(numbered, TRUTH)["f1"] == pytest.approx(0.4)


def test_no_links_at_all_has_no_f1():
    scores = te.score(TRUTH * 0, TRUTH * 0)
    assert np.isnan(scores["f1"])
    assert scores["specificity"] == 1
    assert scores["fwer"] == 0
    assert np.isnan(te.score(FOUND, TRUTH * 0)["f1"])


def test_an_uncoupled_sweep_has_no_f1_and_gives_the_share_of_runs_with_a_false_link():
    method = {"selector": "cmi", "estimator": "linear", "max_lag": 2}
    grid = te.sweep("B", coupling=0, n_realizations=20, workers=1, **method)
    n_false = int(grid["significant"].any(["source", "target"]).sum())
    interval = stats.binomtest(n_false, 20).proportion_ci(method="wilson")
    assert grid["fwer"] == n_false / 20 > 0
    assert (grid["fwer_low"], grid["fwer_high"]) == pytest.approx(interval)
    assert np.isnan([grid["f1"], grid["f1_low"], grid["f1_high"]]).all()


@pytest.mark.parametrize(
    ("truth", "message"),
    [
        (None, "does not hold the true links"),
        (np.eye(4), "4 sources and the result 3"),
        (matrix(np.eye(3), ["a", "b", "z"]), "no source 'c'"),
        ([1, 0], "matrix"),
    ],
)
def test_clear_errors(truth, message):
    with pytest.raises(te.InputError, match=message):
        te.score(FOUND, truth)


@given(st.integers(0, 1000))
def test_auc_is_the_mann_whitney_statistic(seed):
    rng, names = np.random.default_rng(seed), list(range(30))
    truth = (rng.random((30, 30)) < 0.3) & ~np.eye(30, dtype=bool)
    evidence = np.round(rng.standard_normal((30, 30)) + truth, 1)
    curve = te.roc_curve(xr.Dataset({"evidence": matrix(evidence, names)}), truth)
    linked, unlinked = evidence[truth], evidence[~truth & ~np.eye(30, dtype=bool)]
    u = stats.mannwhitneyu(linked, unlinked).statistic
    assert curve["auc"] == pytest.approx(u / linked.size / unlinked.size)
    assert curve["sensitivity"][[0, -1]].values.tolist() == [0, 1]
    assert curve["specificity"][[0, -1]].values.tolist() == [1, 0]


@pytest.mark.parametrize("together", [1, 10])
def test_intervals_are_wilsons_over_what_is_independent(together):
    hits = np.arange(40) < 30
    counts = {"tp": together * hits, "fn": together * ~hits, "fp": 0 * hits, "tn": 0 * hits}
    scores = pooled_scores(counts)
    expected = stats.binomtest(30, 40).proportion_ci(method="wilson")
    assert (scores["sensitivity_low"], scores["sensitivity_high"]) == pytest.approx(expected)


def test_f1_interval_covers():
    rng = np.random.default_rng(0)
    skill = rng.beta(4, 1, (2000, 50))  # realizations differ, with mean 0.8
    tp, fp = rng.binomial(5, skill), rng.binomial(15, (1 - skill) / 2)
    scores = pooled_scores({"tp": tp, "fn": 5 - tp, "fp": fp, "tn": 15 - fp})
    f1 = 2 * 4 / (2 * 4 + 1 + 1.5)
    assert 0.92 < np.mean((scores["f1_low"] < f1) & (f1 < scores["f1_high"])) < 0.97
