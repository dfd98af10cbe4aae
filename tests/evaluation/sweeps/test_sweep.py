from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context

import numpy as np
import pytest
import xarray as xr

import tetoolkit as te

QUICK = {"n_samples": 128, "selector": "cmi", "estimator": "linear", "n_realizations": 3}
QUICK |= {"max_lag": 5, "workers": 1}


def pair(n_samples, seed, memory=0.5, lag=1):
    x, y = np.random.default_rng(seed).standard_normal((2, n_samples))
    for t in range(lag, n_samples):
        y[t] += memory * y[t - 1] + x[t - lag]
    return np.array([x, y]), [[0, 1], [0, 0]]


@pytest.fixture(scope="module")
def grid():
    methods = {"selector": ["cmi", "la2", "calibrated"], "estimator": ["linear", "knn"]}
    return te.sweep("F", coupling=[0.1, 0.4], n_samples=128, max_lag=3, n_realizations=3, **methods)


@pytest.mark.filterwarnings("ignore::tetoolkit.DataWarning")
@pytest.mark.parametrize("selector", ["cmi", "la2", "calibrated"])
def test_a_combination_is_what_the_plain_functions_give(grid, selector):
    one = grid.sel(coupling=0.4, selector=selector, estimator="knn")
    networks = [
        te.infer_network(
            te.simulate("F", coupling=0.4, n_samples=128, seed=seed),
            selector=selector,
            seed=seed,
            max_lag=3,
            workers=1,
        )
        for seed in grid["realization_seed"].values
    ]
    stacked = xr.concat([n[["te", "evidence", "significant", "selected"]] for n in networks], "r")
    np.testing.assert_array_equal(one["evidence"], stacked["evidence"])
    for ours, theirs in {
        "te": "te",
        "detection_rate": "significant",
        "lag_rate": "selected",
    }.items():
        np.testing.assert_allclose(one[ours], stacked[theirs].mean("r"))
    scores = [te.score(network) for network in networks]
    tp, fp, fn = (sum(each[count] for each in scores) for count in ("tp", "fp", "fn"))
    assert one["f1"] == pytest.approx(2 * tp / (2 * tp + fp + fn))
    assert one["f1_low"] <= one["f1"] <= one["f1_high"]


def test_layout_survives_netcdf(grid, tmp_path):
    assert grid["f1"].dims == ("coupling", "selector", "estimator")
    assert grid["n_samples"] == grid.attrs["n_samples"] == 128
    grid.to_netcdf(tmp_path / "grid.nc")
    reopened = xr.load_dataset(tmp_path / "grid.nc")
    xr.testing.assert_identical(reopened, grid)
    assert te.roc_curve(reopened)["auc"].dims == grid["f1"].dims


def test_options_reach_the_estimators_and_selectors_that_have_them():
    by_option = te.sweep("A", **QUICK | {"estimator": ["linear", "binning"]}, bins=np.array([3, 5]))
    by_value = te.sweep("A", **QUICK | {"estimator": {"coarse": te.Binning(bins=3)}})
    np.testing.assert_array_equal(
        by_option["te"].sel(estimator="binning", bins=3), by_value["te"].sel(estimator="coarse")
    )
    assert (by_option["te"].diff("bins") != 0).any(["source", "target"]).values.tolist() == [
        [False, True]
    ]
    weights = te.sweep("A", **QUICK | {"selector": te.Criterion()}, beta=[0, 5])
    assert (weights["lag_rate"].diff("beta") != 0).any()


def test_systems_and_lag_ranges_of_different_sizes():
    result = te.sweep(["A", "F"], **QUICK | {"max_lag": [2, 4]})
    n_pairs = (result["tp"] + result["fp"] + result["fn"] + result["tn"]) / 3
    assert n_pairs.values.tolist() == [[12, 12], [6, 6]]
    assert result["te"].sel(system="F", source="x4").isnull().all()
    assert not result["lag_rate"].sel(max_lag=2, lag=3, system="A").any()


def test_a_users_function_with_a_parameter_called_lag():
    result = te.sweep(pair, lag=[1, 3], observation_noise=[0, 2], **QUICK)
    link = result.sel(source="x1", target="x2")
    assert link["lag_rate"].sel(observation_noise=0).idxmax("selected_lag").values.tolist() == [
        1,
        3,
    ]
    assert (link["te"].diff("observation_noise") < -0.2).all()


def test_a_users_function_gets_the_flaws_of_recordings():
    result = te.sweep(pair, undersampling=[0, 3], trend=[0, 2], **QUICK)
    link = result["te"].sel(source="x1", target="x2")
    assert (result["n_done"] == 3).all()
    assert link[0, 0] > link[1, 0] + 0.1 and link[0, 0] != link[0, 1]


def test_the_controls_can_be_swept():
    options = {"n_samples": 1000, "estimator": "linear", "max_lag": 3, "n_realizations": 2}
    result = te.sweep("oscillators", coupling=0, mixing=0.4, controls=[False, True], **options)
    assert result["fp"].sel(controls=False) > result["fp"].sel(controls=True) + 2


def test_a_function_may_take_a_generator_and_return_a_labelled_dataset():
    def labelled(n_samples, rng):
        signal, truth = pair(n_samples, rng)
        names = ["rain", "river"]
        truth = xr.DataArray(truth, {"source": names, "target": names})
        return xr.Dataset(
            {"signal": (("time", "channel"), signal.T), "truth": truth.T[::-1]}, {"channel": names}
        )

    result = te.sweep(labelled, **QUICK)
    assert result["truth"].sel(source="rain", target="river")
    assert result["sensitivity"] == 1


@pytest.mark.parametrize(
    ("system", "parameters"),
    [(pair, {"memory": [0.5, 1.5]}), (pair, {"memory": [0.5, 1e6]}), ("B", {"coupling": [1, 3]})],
)
def test_a_diverging_setting_is_reported_and_spares_the_rest(system, parameters):
    with pytest.warns(te.DataWarning, match="1 of 2 combinations.*diverges"):
        result = te.sweep(system, **parameters, **QUICK)
    assert result["n_done"].values.tolist() == [3, 0]
    assert result["f1"].notnull().values.tolist() == [True, False]
    assert result["error"][0] == ""


@pytest.mark.parametrize(
    ("system", "options", "message"),
    [
        ("A", {"couplings": [1]}, "Did you mean 'coupling'"),
        ("A", {"coupling": []}, "empty"),
        ("A", {"coupling": [1, 1.0]}, "twice"),
        ("A", {"noise": [1, -1]}, "noise must be"),
        ("A", {"controls": "no"}, "Unknown control"),
        ("A", {"k": [4]}, "Unknown parameter 'k'"),
        ("A", {"alpha": [0.05, 0.001]}, "surrogates"),
        ("A", {"n_samples": 12}, "needs at least"),
        ("A", {"n_realizations": 10**9}, "limit"),
        ("B", {"coupling": 3}, "diverges"),
        (lambda n_samples: None, {}, "n_samples and seed"),
        (lambda n_samples, seed: np.ones((2, 9)), {}, r"return \(signal, truth\)"),
        (lambda n_samples, seed: 1 / 0, {}, "ZeroDivisionError"),
        (lambda n_samples, seed, gain: None, {}, "needs a value for 'gain'"),
        (lambda n_samples, seed, alpha=1: None, {"alpha": [0.1, 0.2]}, "Rename"),
    ],
)
def test_clear_errors(system, options, message):
    with pytest.raises(te.InputError, match=message):
        te.sweep(system, **QUICK | options)


def test_streaming_fills_the_whole_grid_and_ends_in_the_sweep():
    frames = list(te.stream_sweep("A", coupling=[0.5, 1], interval=0, **QUICK))
    done = [frame["n_done"].values.tolist() for frame in frames]
    assert done == [[1, 0], [1, 1], [2, 1], [2, 2], [3, 2], [3, 3]]
    assert frames[0]["evidence"][1].isnull().all()
    shorter = te.sweep("A", coupling=[0.5, 1], **QUICK | {"n_realizations": 2})
    xr.testing.assert_equal(frames[3]["te"], shorter["te"])
    xr.testing.assert_identical(frames[-1], te.sweep("A", coupling=[0.5, 1], **QUICK))


def test_the_interval_of_a_stream_is_not_taken_for_that_of_its_system():
    with pytest.warns(te.DataWarning, match="To set the system's own interval, use te.sweep"):
        te.stream_sweep("lorenz96", interval=0.05, **QUICK)
    with pytest.raises(te.InputError, match="interval must be"):
        te.stream_sweep("A", interval=[0.05, 0.1], **QUICK)


def dask_client():
    distributed = pytest.importorskip("distributed")
    return distributed.Client(n_workers=1, threads_per_worker=2, dashboard_address="127.0.0.1:0")


def computed(**where):
    def global_state(n_samples, seed, gain):  # local, as if from a notebook's cell
        np.random.seed(seed)  # noqa: NPY002
        x = np.array([np.random.randn(2) for _ in range(n_samples)]).T  # noqa: NPY002
        x[1, 1:] += gain * x[0, :-1]
        return x, np.eye(2, k=1)

    options = QUICK | {"gain": [0.2, 1.0], "n_realizations": 8, "workers": None} | where
    data = te.simulate("D", n_samples=200)
    network = te.infer_network(data, selector="la1", estimator="linear", **where)
    return te.sweep(global_state, **options), network


@pytest.fixture(scope="module")
def on_one_core():
    return computed(workers=1)


@pytest.mark.parametrize(
    "start",
    [
        lambda: ThreadPoolExecutor(3),
        lambda: ProcessPoolExecutor(1, get_context("spawn")),
        dask_client,
    ],
    ids=["threads", "processes", "dask"],
)
def test_executors_give_identical_results(start, on_one_core):
    with start() as executor:
        for remote, local in zip(computed(executor=executor), on_one_core, strict=True):
            xr.testing.assert_identical(remote, local)
