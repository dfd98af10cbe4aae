import numpy as np
import pytest
import xarray as xr

import tetoolkit as te

TWO = [3.8, 3.5], [[3.8, 0.02], [0.1, 3.5]]
ONE_WAY = [3.8, 3.7], [[3.8, 0], [0.1, 3.7]]


def logistic(rates, competition, n, start=(0.4, 0.2)):
    x = [np.array(start)]
    for _ in range(n + 99):
        x.append(x[-1] * (rates - np.dot(competition, x[-1])))
    return np.transpose(x[100:])


def links(result):
    return np.argwhere(result["significant"].values).tolist()


def test_the_skill_is_that_of_pyedm():
    # From pyEDM 2.5.7: CCM with E=3, Tp=0, tau=-2, exclusionRadius=4 and the whole library.
    x = np.random.default_rng(0).normal(size=(2, 300)).cumsum(axis=1)
    found = te.cross_map(x, dimension=3, tau=2, lags=[0], theiler=4)["skill"].values
    np.testing.assert_allclose([found[1, 0], found[0, 1]], [-0.1437442466, 0.1052411827], atol=1e-9)


def test_two_coupled_maps_drive_each_other():
    found = te.cross_map(logistic(*TWO, 1000))
    assert links(found) == [[0, 1], [1, 0]]
    assert (np.diff(found["convergence"][0, 1]) > 0).all()


def test_three_species_drive_two_more():
    competition = np.diag([4, 3.1, 2.12, 3.8, 4.1])
    competition[:, :3] += [
        [0, 2, 0.4],
        [0.31, 0, 0.93],
        [-0.636, -0.636, 0],
        [0.111, 0.011, -0.131],
        [0.082, 0.111, 0.125],
    ]
    data = logistic(competition.diagonal(), competition, 1000, [0.1, 0.3, 0.5, 0.4, 0.2])
    assert links(te.cross_map(data)) == [[i, j] for i in range(3) for j in range(5) if i != j]


def test_uncoupled_maps_seldom_have_a_link():
    rates = np.random.default_rng(0).uniform(3.6, 4, (40, 2))
    found = [te.cross_map(logistic(r, np.diag(r), 200), n_surrogates=59, workers=1) for r in rates]
    assert sum(bool(links(each)) for each in found) <= 5


def test_a_named_forcing_makes_no_link_between_the_populations():
    noise, x = np.random.default_rng(0).normal(size=(600, 3)), [np.full(2, 0.5)]
    for *own, weather in noise[:-1]:
        x.append(x[-1] * np.exp([1.5, 2.9] * (1 - x[-1]) + 0.2 * weather + 0.1 * np.array(own)))
    data = np.c_[x, noise[:, 2]].T
    assert te.cross_map(data)["significant"][:2, :2].any()
    assert links(te.cross_map(data, forcing=[2])) == [[2, 0], [2, 1]]


def test_gaps_trials_and_flat_channels_are_allowed_for():
    values = np.vstack([logistic(*ONE_WAY, 900), np.ones(900)]).reshape(3, 6, 150)
    values[np.random.default_rng(0).random(values.shape) < 0.05] = np.nan
    data = xr.DataArray(values[:, ::-1], dims=("channel", "trial", "time"))
    with pytest.warns(te.DataWarning, match="flat"):
        found, again = te.cross_map(data), te.cross_map(data, workers=1)
    assert links(found) == [[0, 1]]
    assert found.identical(again)


def test_the_result_serves_as_a_network(tmp_path):
    data = dict(zip("xy", logistic(*ONE_WAY, 300), strict=True))
    found = te.load(te.save(te.cross_map(data), tmp_path / "map.nc"))
    true = [[False, True], [False, False]]
    assert te.score(found, true)["f1"] == te.roc_curve(found, true)["auc"] == 1
    assert te.link_table(found)["skill"].tolist() == [found["skill"][0, 1]]
    assert te.centrality(found)["out_strength"][0] == found["skill"][0, 1]
    assert "x,y," in te.save(found, tmp_path / "links.csv").read_text()
    plots = te.plot.causal_matrix(found, true) + te.plot.network_graph(found, true)
    assert "skill" in te.plot.save(plots + te.plot.cross_map(found), tmp_path / "a.svg").read_text()
    with pytest.raises(te.InputError, match="infer_network"):
        te.network_effects(data, found)


def test_too_short_a_record_is_refused():
    with pytest.raises(te.InputError, match="at least 47 rows"):
        te.cross_map(logistic(*TWO, 30))
