import numpy as np
import pytest
import xarray as xr
from scipy.signal import lfilter

import tetoolkit as te
from tests.data.inputs import XY, bits, links, pair


def trials(n_trials, n_times, memory=0.0, seed=0):
    """Separate runs of x driving y, beside an independent z."""
    noise = np.random.default_rng(seed).normal(size=(3, n_trials, n_times + 60))
    x, z = lfilter([1], [1, -memory], noise[:2])
    y = lfilter([1], [1, -memory], np.roll(x, 1, axis=1) * (1 - memory / 2) + noise[2])
    values = np.array([x, y, z])[..., 60:]
    return xr.DataArray(values, {"channel": ["x", "y", "z"]}, ("channel", "trial", "time"))


@pytest.mark.parametrize("lengths", [[5] * 200, [3, 400, 2, 57, 1, 600]], ids=["equal", "unequal"])
def test_lags_never_cross_the_edge_of_a_trial(lengths):
    data = [bits(length, seed) for seed, length in enumerate(lengths)]
    value = te.transfer_entropy(data, **XY, estimator="discrete", units="bits")
    assert value == pytest.approx(1, abs=0.01)
    assert value.attrs["n_rows"] == sum(lengths) - len(lengths)
    assert te.normalized_transfer_entropy(data, **XY) == pytest.approx(1, abs=0.02)
    for estimator in ("discrete", "knn"):
        network = te.infer_network(data, estimator=estimator, max_lag=1, alpha=1e-4)
        assert links(network) == {("x", "y")}
        assert network["te"].max() == pytest.approx(np.log(2), abs=0.03)


def test_trials_must_match():
    with pytest.raises(te.InputError, match=r"Trial 1.*'x', 'y'"):
        te.infer_network([pair(), pair().rename(columns={"y": "z"})])
    unlike = [pair().set_axis(np.arange(2000) / rate) for rate in (100, 250)]
    with pytest.raises(te.InputError, match=r"steps of 0.004 to 0.01.*time=False"):
        te.infer_network(unlike)
    with pytest.raises(te.InputError, match="from 100 to 250 Hz"):
        te.infer_network([each.rename_axis("time (s)") for each in unlike])
    with pytest.raises(te.InputError, match="reordering 2 trial"):
        te.infer_network(trials(2, 100), selector="cmi", surrogates="trials")
