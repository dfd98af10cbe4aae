import itertools

import numpy as np
import pytest
import xarray as xr
from scipy.optimize import minimize
from scipy.special import rel_entr

import tetoolkit as te
from tetoolkit.estimators.redundancy import broja
from tetoolkit.measures.decomposition import decompose

A, B = np.tile(np.array(list(itertools.product([0, 1], repeat=2))).T, 50)
PAIR = {"sources": ["a", "b"], "target": "c"}
AND = 1.5 - 0.75 * np.log2(3)


def parts(result):
    return [*result["unique"].values, result["redundant"].item(), result["synergistic"].item()]


@pytest.mark.filterwarnings("ignore:.*is a copy")
@pytest.mark.parametrize(
    ("b", "c", "redundancy", "bits"),
    [
        *((B, A ^ B, each, [0, 0, 0, 1]) for each in (None, "imin", "mmi")),
        *((B, A & B, each, [0, 0, AND, 0.5]) for each in (None, "imin", "mmi")),
        (A, A, None, [0, 0, 1, 0]),
        (B, A, None, [1, 0, 0, 0]),
        (B, A + B, None, [0, 0, 0.5, 1]),
        (B, 2 * A + B, None, [1, 1, 0, 0]),
        (B, 2 * A + B, "imin", [0, 0, 1, 1]),
    ],
)
def test_logic_gates_have_their_published_values(b, c, redundancy, bits):
    static = {"source_lags": 0, "target_lags": [], "units": "bits"}
    result = decompose({"a": A, "b": b, "c": c}, **PAIR, **static, redundancy=redundancy)
    assert parts(result) == pytest.approx(bits, abs=1e-4)
    assert result.attrs["redundancy"] == (redundancy or "broja")


@pytest.mark.parametrize("seed", range(5))
def test_broja_agrees_with_a_general_optimiser(seed):
    p = np.random.default_rng(seed).dirichlet(np.full(18, 0.7)).reshape(2, 3, 3)

    def information(table):
        table = table.reshape(2, -1).clip(1e-15)
        return rel_entr(table, np.outer(table.sum(1), table.sum(0))).sum()

    def margins(q):
        change = q.reshape(p.shape) - p
        return np.append(change.sum(1), change.sum(2)[:, 1:])

    constraint = {"type": "eq", "fun": margins}
    least = minimize(
        information, p.ravel(), bounds=[(0, 1)] * 18, constraints=constraint, tol=1e-11
    )
    expected = information(p.sum(1)) + information(p.sum(2)) - least.fun
    assert broja(p[None]) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(("estimator", "error"), [("linear", 0.03), (None, 0.05)])
@pytest.mark.parametrize("correlation", [0, 0.8])
def test_gaussian_sources_have_the_closed_form(estimator, error, correlation):
    a, other, noise = np.random.default_rng(0).normal(size=(3, 5000))
    b = correlation * a + np.sqrt(1 - correlation**2) * other
    data = {"a": a, "b": b, "c": np.roll(a, 1) + 0.5 * np.roll(b, 1) + noise}
    variance = 2.25 + correlation
    by_a, by_b = (
        -0.5 * np.log(1 - covariance**2 / variance)
        for covariance in (1 + 0.5 * correlation, 0.5 + correlation)
    )
    expected = [by_a - by_b, 0, by_b, 0.5 * np.log(variance) - by_a]
    assert parts(decompose(data, **PAIR, estimator=estimator)) == pytest.approx(expected, abs=error)


def test_the_targets_past_is_conditioned_on_with_gaps_and_lags_for_each_source(tmp_path):
    a, b = np.random.default_rng(1).integers(2, size=(2, 4000))
    c = np.cumsum(np.roll(a, 1) & np.roll(b, 3)) % 2  # it flips when both were on
    data = {"a": np.where(np.arange(4000) % 50, a, np.nan), "b": b, "c": c}
    result = decompose(data, **PAIR, source_lags={"a": 1, "b": 3}, units="bits")
    assert parts(result) == pytest.approx([0, 0, AND, 0.5], abs=0.03)
    assert sum(parts(result)) == pytest.approx(result["total"].item())
    result.to_netcdf(tmp_path / "parts.nc")
    assert parts(xr.load_dataset(tmp_path / "parts.nc")) == parts(result)


def test_a_source_may_be_several_channels():
    a, b, d = np.random.default_rng(2).integers(2, size=(3, 2000))
    data = {"a": a, "b": b, "c": np.roll(a ^ d, 1), "d": d}
    result = decompose(data, sources=[["a", "d"], "b"], target="c", units="bits")
    assert result["unique"].sel(source="a+d") == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sources": "a"}, "two sources"),
        ({"sources": ["a", "c"]}, "all different"),
        ({"redundancy": "broja"}, "counts symbols"),
        ({"redundancy": "min"}, "Did you mean 'imin'"),
        ({"source_lags": {"a": 1}}, "must give the lags"),
    ],
)
def test_bad_arguments_are_refused(options, message):
    data = dict(zip("abc", np.random.default_rng(3).normal(size=(3, 200)), strict=True))
    with pytest.raises(te.InputError, match=message):
        decompose(data, **PAIR | options)
