import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.signal import butter, lfilter

import tetoolkit as te
from tetoolkit.controls.adjustment import adjust

pytestmark = pytest.mark.filterwarnings("ignore::tetoolkit.DataWarning")

TIME = np.arange(1200)
SHAPES = {
    "trend": np.linspace(-3, 3, 1200) + np.linspace(-1, 1, 1200) ** 3,
    "season": 5.0 * (TIME % 31 < 3),
    "line": np.sin(0.77 * TIME),
    "step": 3.0 * (TIME >= 700),
}


def noise(*shape, memory=0.5, seed=0):
    return lfilter([1], [1, -memory], np.random.default_rng(seed).normal(size=shape))


def names(adjustment):
    return {component.name for component in adjustment.components}


def outcome(data, **options):
    """The links, and what was controlled for."""
    net = te.infer_network(data, **options)
    return np.argwhere(net["significant"].values).tolist(), net.attrs.get("controlled_for", "")


@pytest.mark.parametrize("missing", [0, 0.05])
@pytest.mark.parametrize("name", SHAPES)
def test_a_shared_term_is_named_and_leaves_only_its_channels(name, missing):
    clean = noise(4, 1, 1200, seed=2)
    clean[np.random.default_rng(1).random(clean.shape) < missing] = np.nan
    values = clean + np.array([1, 0, -1.5, 0])[:, None, None] * SHAPES[name]
    before, found = values.copy(), adjust(values)
    assert names(found) == {name}
    assert (found.shared_by(0, 2), found.shared_by(0, 1)) == (name, "")
    assert np.nanstd(found.cleaned - clean, axis=2).max() < 0.35
    np.testing.assert_array_equal(found.cleaned[1::2], values[1::2])
    np.testing.assert_array_equal(np.isnan(found.cleaned), np.isnan(values))
    np.testing.assert_array_equal(values, before)


def test_all_terms_at_once_in_any_unit():
    links, text = outcome(1e-12 * (noise(3, 1200) + sum(SHAPES.values()) + 2 * SHAPES["step"]))
    assert links == []
    assert all(part in text for part in ("trend", "line", "step (at sample 700)", "period 31 "))


def test_the_order_and_the_signs_of_channels_do_not_matter():
    gains = np.random.default_rng(0).uniform(0, 1, (12, 4))
    values = noise(12, 1, 1200) + (gains @ [*SHAPES.values()])[:, None]
    values += 15 * np.convolve(np.isin(TIME, [100, 330, 410, 777, 1050]), np.hanning(12), "same")
    signs = np.where(np.arange(12) % 3, 1, -1)[:, None, None]
    found, other = adjust(values), adjust((signs * values)[::-1])
    assert "artefacts" in names(found)
    np.testing.assert_allclose(signs * other.cleaned[::-1], found.cleaned, atol=1e-6)


def test_a_channel_that_is_not_searched_changes_nothing():
    values = noise(3, 1200) + np.outer([1, 0, 1], SHAPES["line"])
    part = te.infer_network(values, sources=[0, 1], targets=[0, 1])
    alone = te.infer_network(values[:2])
    assert "controlled_for" not in part.attrs
    np.testing.assert_allclose(part["evidence"][:2, :2], alone["evidence"])


def test_hum_leaves_the_stop_band_of_a_smooth_signal():
    clean = lfilter(*butter(4, 0.1), noise(3, 1, 1200)) + 1e-3 * noise(3, 1, 1200, seed=1)
    found = adjust(clean + np.sin(2 * np.pi * TIME / 5), sampling_rate=250)
    assert names(found) == {"line"}
    assert np.std(found.cleaned - clean, axis=2).max() < 1e-3


@pytest.mark.parametrize("period", [5, 20, 37.3, 250])
def test_noise_free_sines_leave_nothing_to_search(period):
    sines = np.sin(2 * np.pi * TIME / period + np.array([[0], [1]]))
    assert outcome(sines)[0] == []
    assert not te.transfer_entropy_test(sines, source=0, target=1)["significant"]


def test_a_schedule_is_no_season():
    heater = 1.0 * (TIME % 24 < 8) + 0.01 * noise(1200, memory=0)
    rooms = lfilter([0, 1], [1, -0.5], heater) + 0.3 * noise(2, 1200, seed=1)
    assert "season" in outcome([heater, *rooms])[1]
    assert outcome([heater, *rooms], inputs=[0]) == ([[0, 1], [0, 2]], "")


def test_dates_give_the_periods_of_the_calendar():
    year, week = 3 * np.sin(2 * np.pi * TIME[:800] / 365.25), 2.0 * (TIME[:800] % 7 == 0)
    daily = pd.DataFrame((noise(2, 800) + year + week).T, pd.date_range("2001", periods=800))
    assert outcome(daily) == ([], "season (period 7 samples) and season (period 365.2 samples)")
    monthly = (noise(2, 120) + 3 * np.sin(np.pi * TIME[:120] / 6)).T
    monthly = pd.DataFrame(monthly, pd.date_range("2001", periods=120, freq="MS"))
    assert outcome(monthly)[1] == "season (period 12 samples)"


def test_growing_seasons_make_no_dependence():
    course = np.exp(TIME[:360] / 200) * (10 + 3 * np.sin(np.pi * TIME[:360] / 6))
    nets = [te.infer_network(course + noise(2, 360, seed=seed)) for seed in range(10)]
    assert sum(bool((net["simultaneous"] | net["significant"]).any()) for net in nets) <= 2


def test_hum_that_wanders():
    walk = np.cumsum(np.random.default_rng(1).normal(size=2000))
    hum = 2 * np.sin(1.2 * np.arange(2000) + 0.02 * walk + np.arange(4)[:, None])
    assert outcome(noise(4, 2000) + hum)[0] == []


def test_hum_with_another_phase_in_each_epoch():
    phases = np.random.default_rng(1).uniform(0, 7, (30, 1)) + np.arange(3)[:, None, None]
    values = noise(3, 30, 200) + 2 * np.sin(1.3 * np.arange(200) + phases)
    links, text = outcome(xr.DataArray(values, dims=("channel", "trial", "time")))
    assert links == [] and "line" in text


def test_a_term_of_one_channel_is_its_own():
    assert outcome(noise(3, 1200) + np.outer([1, 0, 0], SHAPES["line"])) == ([], "")


@pytest.mark.parametrize("system", ["A", "G", "independent_slow", "independent_oscillating"])
def test_clean_systems_are_left_alone(system):
    runs = [te.simulate(system, n_samples=700, seed=seed)["signal"] for seed in range(20, 24)]
    assert not any(adjust(run.values[:, None]) for run in runs)


def test_a_chaotic_rhythm_stays():
    links, text = outcome(te.simulate("rossler", n_samples=1000, seed=1))
    assert links and "season" not in text and "line" not in text


def test_random_walks_have_no_trend():
    assert sum(bool(adjust(noise(4, 1, 600, memory=1, seed=s))) for s in range(40)) <= 2


def test_hum_on_both_sides_of_a_long_pause():
    values = noise(3, 8000) + np.sin(1.1 * np.arange(8000) + np.arange(3)[:, None])
    values[:, 1500:-1500] = np.nan
    links, text = outcome(values)
    assert links == [] and "line" in text


def test_a_flood_is_no_step():
    flood = lfilter([40], [1, -0.99], TIME == 1150) * (TIME < 1160)
    assert "step" not in outcome(noise(2, 1200, memory=0.99) + flood)[1]


def test_spikes_are_left_as_they_are():
    spikes = np.random.default_rng(0).random((3, 1200)) < 0.1 * SHAPES["season"]
    assert "season" not in outcome(spikes)[1]


def test_the_seasons_of_the_walker_circulation(shared):
    table = pd.read_csv(shared / "data/benchmarks/walker.csv", index_col=0)
    first = adjust(table.to_numpy().T[:, None]).components[0]
    assert (first.name, first.channels) == ("season", (0, 1, 2))
    assert first.period == pytest.approx(12, abs=0.01)


def test_a_peaked_season_whose_period_is_not_whole():
    clean = noise(4, 1, 10_000)
    found = adjust(clean + 4 * np.sin(2 * np.pi * np.arange(10_000) / 365.25).clip(0) ** 2)
    assert found.components[0].period == pytest.approx(365.25, abs=0.3)
    assert np.std(found.cleaned - clean, axis=2).max() < 0.2
