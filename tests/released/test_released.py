"""What each release stored still opens, plots and resumes, and its seeded results still hold."""

import shutil
import sqlite3
from contextlib import closing

import holoviews as hv
import numpy as np
import pytest
import xarray as xr

import tetoolkit as te
from tests.released.calls import FILES, FIXED_LAG, STORES, seeded_results

PLOTS = {
    "network": ["causal_matrix", "network_graph", "threshold_roc"],
    "default_sweep": ["roc", "score_curves", "causal_matrix"],
    "test": ["null_distribution"],
    "delay_scan": ["delay_scan"],
    "local": ["local_flow"],
    "recording": ["signals"],
}
LATER_PLOTS = {
    "windows": ["link_courses"],
    "intervals": ["network_intervals"],
    "spectrum": ["network_spectrum"],
    "response": ["network_response"],
    "drivers": ["rank_drivers"],
    "comparison": ["causal_matrix"],
}
FIRST, SECOND = FILES, FILES / "c8e7ff6"
RELEASES = pytest.mark.parametrize("files", [FIRST, SECOND], ids=["d66bb50", "c8e7ff6"])


@pytest.mark.filterwarnings("ignore::tetoolkit.DataWarning")
def test_seeded_results_are_the_released_ones():
    released, today = np.load(FILES / "seeded.npz"), seeded_results(te.Knn(margins="raw"))
    assert set(released) == set(today)
    for name, values in today.items():
        np.testing.assert_allclose(values, released[name], rtol=1e-6, atol=1e-9, err_msg=name)


@pytest.mark.parametrize(
    ("files", "name"), [*((FIRST, n) for n in PLOTS), *((SECOND, n) for n in PLOTS | LATER_PLOTS)]
)
def test_a_file_opens_whole_and_plots(files, name):
    result, stored = te.load(files / f"{name}.nc"), xr.load_dataset(files / f"{name}.nc")
    if isinstance(result, xr.DataArray):
        (stored,) = stored.data_vars.values()
    xr.testing.assert_equal(result, stored)
    assert stored.attrs.keys() - {"tetoolkit_version", "format_version"} <= result.attrs.keys()
    for plot in (PLOTS | LATER_PLOTS)[name]:
        assert hv.render(getattr(te.plot, plot)(result)).references()


@RELEASES
def test_a_network_goes_through_the_functions_that_take_one(files, tmp_path):
    net, data = te.load(files / "network.nc"), te.load(files / "recording.nc")
    n_links = int(net["significant"].sum())
    assert len(te.link_table(net)) == te.to_networkx(net).number_of_edges() == n_links > 0
    scores = te.score(net)
    assert scores["tp"] + scores["fp"] == n_links
    assert te.centrality(net)["out_degree"].sum() == n_links
    assert te.network_flow(data, net).sizes["link"] == n_links
    assert te.network_intervals(data, net, workers=1)["low"].count() == n_links
    assert te.compare_networks([net] * 5, [net] * 5)["difference"].max() == 0
    assert len(te.save(net, tmp_path / "links.csv").read_text().splitlines()) == 1 + n_links
    xr.testing.assert_equal(te.load(te.save(net, tmp_path / "again.nc")), net)


def resume(store, folder, **changes):
    """Call the sweep that made ``store`` on its one copy in ``folder``."""
    if not (folder / store.name).exists():
        shutil.copy(store, folder)
    call = STORES.get(store.stem.removesuffix("_half"), STORES["default"])
    return te.sweep("F", **call | changes, store=folder / store.name)


def assert_same_networks(grid, expected):
    for name in ("te", "evidence", "significant", "f1", "lag_rate"):
        np.testing.assert_allclose(grid[name], expected[name], rtol=1e-6, atol=1e-9)


def stored_jobs(path):
    with closing(sqlite3.connect(path)) as database:
        return database.execute("SELECT * FROM jobs").fetchall()


@RELEASES
@pytest.mark.parametrize("name", STORES)
def test_a_finished_store_opens_with_the_call_that_made_it(files, name, tmp_path):
    released = te.load(files / f"{name}_sweep.nc")
    for _ in ("as it was written", "once it was opened"):
        with pytest.warns(te.DataWarning, match="that release's settings"):
            grid = resume(files / f"{name}.sqlite", tmp_path)
        assert_same_networks(grid, released)
        assert grid.attrs["max_lag"] == released.attrs["max_lag"]


@pytest.mark.filterwarnings("error")
def test_a_half_finished_store_of_unchanged_methods_ends_as_it_would_have(tmp_path):
    with pytest.warns(te.DataWarning, match="max_lag=5"):
        grid = resume(FIRST / "paper_half.sqlite", tmp_path)
    assert_same_networks(grid, te.load(FIRST / "paper_sweep.nc"))
    grid = resume(SECOND / "fixed_lag_half.sqlite", tmp_path, **FIXED_LAG)
    assert_same_networks(grid, te.sweep("F", **FIXED_LAG))
    for name in ("paper_half", "fixed_lag_half"):
        assert len(stored_jobs(tmp_path / f"{name}.sqlite")) == 8


@pytest.fixture(scope="module")
def todays_sweep():
    return te.sweep("F", **STORES["default"])


@pytest.mark.parametrize(
    ("store", "n_done", "sweep"),
    [
        (FIRST / "default_half.sqlite", 2, FIRST / "default_sweep.nc"),
        (SECOND / "default_half.sqlite", 2, SECOND / "default_sweep.nc"),
        (SECOND / "both.sqlite", 3, SECOND / "default_sweep.nc"),
    ],
)
def test_a_half_finished_store_of_a_changed_method_is_never_mixed_or_lost(
    store, n_done, sweep, todays_sweep, tmp_path
):
    with pytest.warns(te.DataWarning, match="every realization is computed again"):
        grid = resume(store, tmp_path)
    xr.testing.assert_identical(grid, todays_sweep)
    xr.testing.assert_identical(grid, resume(store, tmp_path))
    assert stored_jobs(tmp_path / store.name) == stored_jobs(shutil.copy(store, tmp_path / "was"))
    with pytest.warns(te.DataWarning, match="its version of the methods"):
        old = resume(store, tmp_path, n_realizations=n_done)
    released = te.load(sweep).isel(realization=slice(n_done))
    np.testing.assert_array_equal(old["evidence"], released["evidence"])


@RELEASES
@pytest.mark.parametrize(
    "change", [{"max_lag": 3}, {"estimator": te.Knn(k=4)}, {"selector": ["cmi", "la2"]}]
)
def test_an_old_store_refuses_other_settings_and_is_untouched(files, change, tmp_path):
    store = files / "paper_half.sqlite"
    with pytest.raises(te.InputError, match=f"{next(iter(change))} was .* and is now"):
        resume(store, tmp_path, **change)
    assert (tmp_path / store.name).read_bytes() == store.read_bytes()


def test_a_mask_that_was_stored_with_a_shortened_pause_marks_the_same_samples():
    time, where = np.r_[:300, 5300:5600], np.arange(600) % 100 < 70
    data = te.simulate("A", n_samples=600)["signal"].assign_coords(time=time)
    today = te.infer_network(data, where=where, estimator="linear", max_lag=3)
    stored = today.drop_vars("where").assign(where=("sample", np.insert(where, 300, [0] * 1000)))
    xr.testing.assert_equal(te.network_effects(data, stored), te.network_effects(data, today))
