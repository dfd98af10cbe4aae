import numpy as np
import pytest
import xarray as xr

import tetoolkit as te

PAIR = {"source": "x1", "target": "x2", "estimator": "linear"}


def test_a_window_is_the_transfer_entropy_of_its_stretch():
    data = te.simulate("switching", n_samples=600)["signal"]
    data[:, 300:450] = np.nan
    flow = te.windowed_transfer_entropy(data, **PAIR, window=101, step=50)
    assert flow["value"].sel(time=151) == pytest.approx(
        float(te.transfer_entropy(data[:, 100:202], **PAIR))
    )
    empty = flow.sel(time=351)
    assert empty["value"].isnull() and empty["p_value"].isnull() and not empty["significant"]
    with pytest.raises(te.InputError, match=r"A window .* needs at least"):
        te.windowed_transfer_entropy(data, **PAIR, window=3)


def test_across_trials_the_coupling_shows_when_it_is_on_despite_an_evoked_response():
    runs = [te.simulate("switching", n_samples=30, n_stretches=3, seed=i) for i in range(100)]
    trials = xr.concat([run["signal"] for run in runs], "trial")
    flow = te.windowed_transfer_entropy(trials + 3 * np.sin(trials["time"]), **PAIR, window=1)
    assert (flow.attrs["controlled_for"], flow.attrs["reordering"]) == ("evoked response", "trials")
    assert (flow["significant"] == runs[0]["coupled"]).all()


@pytest.mark.filterwarnings("ignore::tetoolkit.DataWarning")
@pytest.mark.parametrize("estimator", ["linear", te.Knn(k=4), te.Binning(bins=3)])
def test_the_flow_of_each_link_averages_to_the_networks_value(estimator):
    sim = te.simulate("chain", n_samples=300)
    net = te.infer_network(sim, estimator=estimator, selector="la1", max_lag=4, n_surrogates=19)
    flow = te.network_flow(sim, net)
    assert flow.sizes == {"link": net["significant"].sum(), "time": 300}
    expected = net["te"].sel(source=flow["source"], target=flow["target"])
    assert flow.mean("time").values == pytest.approx(expected.values)
    assert te.network_flow(sim, net.assign(significant=net["te"] > 9)).shape == (0, 300)


def test_breathing_informs_the_heart_rate(shared, monkeypatch):
    monkeypatch.setenv("TETOOLKIT_DATA", str(shared / "data"))
    data = te.datasets.sleep_apnoea()
    options = {"target_lags": 1, "estimator": te.Knn(margins="raw"), "n_surrogates": 19}
    scan = te.delay_scan(data, source="breath", target="heart", max_lag=4, **options)
    assert scan["delay_seconds"] == 0.5 and scan.attrs["n_rows"] == 1197
