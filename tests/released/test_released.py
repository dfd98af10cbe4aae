"""What commit d66bb50 stored still opens, plots and resumes, and its seeded results still hold."""

import shutil
import sqlite3
from contextlib import closing

import holoviews as hv
import numpy as np
import pytest
import xarray as xr

import tetoolkit as te
from tests.released.calls import FILES, STORES, seeded_results

PLOTS = {
    "network": ["causal_matrix", "network_graph", "threshold_roc"],
    "default_sweep": ["roc", "score_curves", "causal_matrix"],
    "test": ["null_distribution"],
    "delay_scan": ["delay_scan"],
    "local": ["local_flow"],
    "recording": ["signals"],
}


@pytest.mark.filterwarnings("ignore::tetoolkit.DataWarning")
def test_seeded_results_are_the_released_ones():
    released, today = np.load(FILES / "seeded.npz"), seeded_results(te.Knn(margins="raw"))
    assert set(released) == set(today)
    for name, values in today.items():
        np.testing.assert_allclose(values, released[name], rtol=1e-6, atol=1e-9, err_msg=name)


@pytest.mark.parametrize("name", PLOTS)
def test_a_file_opens_whole_and_plots(name):
    result, stored = te.load(FILES / f"{name}.nc"), xr.load_dataset(FILES / f"{name}.nc")
    if isinstance(result, xr.DataArray):
        (stored,) = stored.data_vars.values()
    xr.testing.assert_equal(result, stored)
    assert stored.attrs.keys() - {"tetoolkit_version", "format_version"} <= result.attrs.keys()
    for plot in PLOTS[name]:
        assert hv.render(getattr(te.plot, plot)(result)).references()


def test_a_network_gives_its_table_graph_and_score(tmp_path):
    net = te.load(FILES / "network.nc")
    n_links = int(net["significant"].sum())
    assert len(te.link_table(net)) == te.to_networkx(net).number_of_edges() == n_links > 0
    assert te.score(net)["tp"] + te.score(net)["fp"] == n_links
    te.save(net, tmp_path / "again.nc")
    xr.testing.assert_equal(te.load(tmp_path / "again.nc"), net)


def resume(name, folder, **changes):
    store = shutil.copy(FILES / f"{name}.sqlite", folder)
    return te.sweep("F", **STORES[name.removesuffix("_half")] | changes, store=store)


def assert_same_networks(grid, expected):
    for name in ("te", "evidence", "significant", "f1", "lag_rate"):
        np.testing.assert_allclose(grid[name], expected[name], rtol=1e-6, atol=1e-9)


def stored_jobs(path):
    with closing(sqlite3.connect(path)) as database:
        return database.execute("SELECT * FROM jobs").fetchall()


@pytest.mark.parametrize("name", STORES)
def test_a_finished_store_opens_with_the_call_that_made_it(name, tmp_path):
    with pytest.warns(te.DataWarning, match="that release's settings"):
        grid = resume(name, tmp_path)
    assert_same_networks(grid, te.load(FILES / f"{name}_sweep.nc"))
    assert grid.attrs["max_lag"] == 5


def test_a_half_finished_store_of_unchanged_methods_ends_as_it_would_have(tmp_path):
    with pytest.warns(te.DataWarning, match="max_lag=5"):
        grid = resume("paper_half", tmp_path)
    assert_same_networks(grid, te.load(FILES / "paper_sweep.nc"))
    assert len(stored_jobs(tmp_path / "paper_half.sqlite")) == 8


def test_a_half_finished_store_of_a_changed_method_is_never_mixed_or_lost(tmp_path):
    with pytest.warns(te.DataWarning, match="'calibrated' have changed"):
        grid = resume("default_half", tmp_path)
    xr.testing.assert_identical(grid, te.sweep("F", **STORES["default"]))
    call = STORES["default"] | {"store": tmp_path / "default_half.sqlite"}
    xr.testing.assert_identical(grid, te.sweep("F", **call))
    with pytest.warns(te.DataWarning, match="its version of the selector"):
        old = te.sweep("F", **call | {"n_realizations": 2})
    released = te.load(FILES / "default_sweep.nc")
    np.testing.assert_array_equal(old["evidence"], released["evidence"].isel(realization=[0, 1]))


def test_an_old_store_refuses_other_settings(tmp_path):
    with pytest.raises(te.InputError, match=r"max_lag was \[5\] and is now \[3\]"):
        resume("paper_half", tmp_path, max_lag=3)
