import numpy as np
import pytest
from statsmodels.api import OLS, add_constant
from statsmodels.tsa.api import VAR

import tetoolkit as te

pytestmark = pytest.mark.filterwarnings("ignore::tetoolkit.DataWarning")


@pytest.mark.parametrize("max_lag", [2, "auto"])
def test_it_equals_statsmodels(max_lag):
    sim = te.simulate("B", n_samples=300)
    net = te.infer_network(sim, selector="granger", max_lag=max_lag, correction="none")
    x, order = sim["signal"].values.T, net.attrs["max_lag"]
    assert order == (VAR(x).select_order(5).aic if max_lag == "auto" else 2)
    fit = VAR(x).fit(order)
    past = add_constant(np.hstack([x[order - lag : -lag] for lag in range(1, order + 1)]))
    for source, target in (0, 1), (2, 4), (4, 0):
        pair = net.isel(source=source, target=target)
        assert pair["f_statistic"] == pytest.approx(
            fit.test_causality(target, source).test_statistic
        )
        test = OLS(x[order:, target], past).fit().f_test(np.eye(past.shape[1])[1 + source :: 5])
        assert pair["p_value"] == pytest.approx(test.pvalue, rel=1e-6)
        assert (pair["df_source"], pair["df_residual"]) == (test.df_num, test.df_denom)


def test_it_takes_the_options_of_a_network(tmp_path):
    data = te.simulate("A", n_samples=600)["signal"].copy()
    data[0, 100:110] = np.nan
    options = {"sources": ["x2", "x4"], "targets": ["x1", "x2"], "lags": [4, 5]}
    net = te.infer_network(data, selector="granger", same_time=True, **options)
    assert set(map(tuple, te.link_table(net)[["source", "target"]].values)) >= {
        ("x2", "x1"),
        ("x4", "x2"),
    }
    assert net["df_source"].max() == 2
    te.save(net, tmp_path / "net.nc")
    assert te.load(tmp_path / "net.nc")["f_statistic"].equals(net["f_statistic"])


def test_it_runs_in_a_sweep():
    grid = te.sweep("A", selector=["granger", "calibrated"], n_realizations=3, workers=1)
    assert (grid["f1"] > 0.85).all()


@pytest.mark.parametrize("scale", [1e-160, 1e160])
def test_the_scale_changes_no_value(scale):
    x = te.simulate("B", n_samples=300)["signal"].values
    usual, scaled = (te.infer_network(each, selector="granger")["te"] for each in (x, x * scale))
    np.testing.assert_allclose(scaled, usual)
