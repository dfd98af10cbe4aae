from collections import Counter

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import tetoolkit as te
from benchmarks.flow import true_local_te

PAIR = {"source": "x1", "target": "x2"}
pytestmark = pytest.mark.filterwarnings("ignore:Undersampling")


def naive_surprises(source, target, prior, k):
    """The two conditionals of a symmetric prior, order 1."""
    rows = list(zip(target[1:], target[:-1], source[:-1], strict=True))
    xab, ab, xa, a = (Counter(r[i:j] for r in rows) for i, j in ((0, 3), (1, 3), (0, 2), (1, 2)))
    own = [(xa[r[:2]] + k * prior) / (a[r[1:2]] + k * k * prior) for r in rows]
    both = [(xab[r] + prior) / (ab[r[1:]] + k * prior) for r in rows]
    return -np.log(own), -np.log(both)


@given(seed=st.integers(0, 99), k=st.integers(2, 6), prior=st.sampled_from([0, 0.3, 2]))
def test_a_numeric_prior_is_the_symmetric_formula_and_0_is_eq_10(seed, k, prior):
    sim = te.simulate("switching_symbols", n_samples=200, n_symbols=k, seed=seed)
    terms = te.entropy_terms(sim, **PAIR, prior=prior, local=True, n_surrogates=3)
    own, both = naive_surprises(*sim["signal"].values, prior, k)
    assert terms["conditional_entropy"].values[1:] == pytest.approx(own)
    assert terms["free_information"].values[1:] == pytest.approx(both)
    assert terms["nte"].values[1:] == pytest.approx((own - both - float(terms["bias"])) / own.sum())


@given(
    prior=st.sampled_from(["auto", 0, 0.5]),
    coding=st.sampled_from([{}, {"segment": 3}, {"ordinal": 3}, {"n_symbols": 3, "segment": 2}]),
    lags=st.sampled_from([1, [1, 2], [3]]),
)
def test_local_nte_sums_and_the_other_terms_average_on_the_inputs_clock(prior, coding, lags):
    data = te.simulate("switching", n_samples=302)["signal"]
    data = data.assign_coords(time=pd.date_range("2020", periods=302)).where(np.arange(302) != 50)
    options = {**PAIR, **coding, "prior": prior, "target_lags": lags, "n_surrogates": 2}
    whole, local = (te.entropy_terms(data, **options, local=each) for each in (False, True))
    assert local["time"].values.tolist() == data["time"].values.tolist()
    assert local["nte"].sum() == pytest.approx(float(whole["nte"]))
    assert whole["nte"] == pytest.approx(
        float((whole["te"] - whole["bias"]) / whole["conditional_entropy"])
    )
    for name in ("entropy", "conditional_entropy", "free_information", "te"):
        assert local[name].mean() == pytest.approx(float(whole[name]))


def test_without_a_prior_te_is_the_discrete_estimators():
    sim = te.simulate("switching_symbols", n_symbols=37, n_samples=2000)
    options = {**PAIR, "target_lags": range(1, 9), "local": True}
    expected = te.transfer_entropy(sim, **options, estimator="discrete")
    np.testing.assert_allclose(
        te.entropy_terms(sim, **options, prior=0)["te"], expected, atol=1e-12
    )


@pytest.mark.parametrize("noise", [1, 0.5])
def test_the_default_prior_halves_the_error_of_sparse_counts_and_fades_with_data(noise):
    ratios = []
    for coupling in (0.1, 0.5, 1):
        system = {"n_symbols": 8, "coupling": coupling, "noise": noise}
        errors = np.zeros(2)
        for seed in range(5):
            sim = te.simulate("switching_symbols", n_samples=300, seed=seed, **system)
            for i, prior in enumerate(("auto", 0)):
                local = te.entropy_terms(sim, **PAIR, prior=prior, local=True, n_surrogates=0)["te"]
                errors[i] += np.mean((local.values[1:] - true_local_te(sim)) ** 2)
        ratios.append(errors[0] / errors[1])
        sim = te.simulate("switching_symbols", n_samples=30_000, **system)
        auto, plain = (te.entropy_terms(sim, **PAIR, prior=p, n_surrogates=3) for p in ("auto", 0))
        assert auto["nte"] == pytest.approx(float(plain["nte"]), abs=0.002, rel=0.03)
    assert max(ratios) < 1 and np.mean(ratios) < 0.5


@pytest.mark.parametrize("seed", range(3))
def test_sparse_counts_show_no_flow_while_the_link_is_off(seed):
    sim = te.simulate("switching", coupling=1.5, n_samples=768, seed=seed)
    local = te.normalized_transfer_entropy(sim, **PAIR, n_symbols=12, local=True, n_surrogates=5)
    assert local[~sim["coupled"]].mean() < 0.05 * local[sim["coupled"]].mean()
    assert local.sum() > 0


@pytest.mark.parametrize("prior", ["auto", 0])
def test_copied_bits_in_any_coding_give_1(prior):
    bits = te.simulate("bits", n_samples=2000)["signal"]
    gappy = bits.where(bits["time"] % 3 > 0)
    trials = xr.DataArray(
        bits.values.reshape(2, 400, 5), {"channel": ["x1", "x2"]}, ("channel", "trial", "time")
    )
    for data in (bits, 2 * bits - 1, xr.where(bits, "up", "down"), gappy, trials):
        assert te.normalized_transfer_entropy(data, **PAIR, prior=prior) == pytest.approx(
            1, abs=0.01
        )


@pytest.mark.filterwarnings("ignore:.*flat")
@pytest.mark.parametrize("prior", ["auto", 0, 1])
def test_no_uncertainty_left_gives_0(prior):
    data = np.array([np.random.default_rng(0).integers(2, size=100), [0, 1] * 50, [np.nan] * 100])
    local = te.normalized_transfer_entropy(data, prior=prior, local=True)
    assert (local.sel(target=[1, 2])[..., 1:] == 0).all() and (
        local.sel(source=2)[:, 1:] == 0
    ).all()


def test_all_pairs_hold_each_single_pair():
    sim = te.simulate("A", n_samples=300)
    matrix = te.normalized_transfer_entropy(sim, n_surrogates=2)
    assert matrix.dims == ("source", "target") and not np.diag(matrix).any()
    assert matrix.sel(PAIR) == te.normalized_transfer_entropy(sim, **PAIR, n_surrogates=2)
    assert te.normalized_transfer_entropy(sim, source="x2", n_surrogates=0).dims == ("target",)


@pytest.mark.parametrize(
    "options",
    [
        {"prior": -1},
        {"prior": "none"},
        {"segment": 999},
        {"ordinal": 3, "n_symbols": 3},
        {"source_lags": 600},
        {"source": "x2"},
    ],
)
def test_bad_options_are_refused(options):
    with pytest.raises(te.InputError):
        te.normalized_transfer_entropy(te.simulate("bits"), **PAIR | options)
