import numpy as np
import pandas as pd
import pytest
from scipy.signal import butter, lfilter

import tetoolkit as te
from tetoolkit.controls.adjustment import adjust

TIME = np.arange(1200)
SHAPES = {
    "trend": np.linspace(-3, 3, 1200) + np.linspace(-1, 1, 1200) ** 3,
    "season": 5.0 * (TIME % 31 < 3),
    "line": np.sin(0.77 * TIME),
    "step": 3.0 * (TIME >= 700),
}


def noise(*shape, memory=0.5, seed=0):
    return lfilter([1], [1, -memory], np.random.default_rng(seed).normal(size=shape))


def names(effects):
    return {component.name for component in effects.components}


@pytest.mark.parametrize("missing", [0, 0.05])
@pytest.mark.parametrize("name", SHAPES)
def test_a_shared_term_is_named_and_leaves_only_its_holders(name, missing):
    clean = noise(4, 1, 1200, seed=2)
    clean[np.random.default_rng(1).random(clean.shape) < missing] = np.nan
    values = clean + np.array([1, 0, -1.5, 0])[:, None, None] * SHAPES[name]
    before = values.copy()
    effects = adjust(values)
    assert names(effects) == {name}
    assert (effects.shared_by(0, 2), effects.shared_by(0, 1)) == (name, "")
    assert np.nanstd(effects.cleaned - clean, axis=2).max() < 0.3
    np.testing.assert_array_equal(effects.cleaned[1::2], values[1::2])
    np.testing.assert_array_equal(np.isnan(effects.cleaned), np.isnan(values))
    np.testing.assert_array_equal(values, before)


def test_all_terms_at_once_in_any_unit():
    clean = noise(3, 1, 1200)
    effects = adjust(1e-12 * (clean + sum(SHAPES.values()) - 100))
    assert names(effects) == set(SHAPES)
    assert "step (at sample 700)" in str(effects) and "period 31 " in str(effects)
    assert np.std(1e12 * effects.cleaned - clean, axis=2).max() < 0.4


def test_hum_leaves_the_stop_band_of_a_smooth_signal():
    clean = lfilter(*butter(4, 0.1), noise(3, 1, 1200)) + 1e-3 * noise(3, 1, 1200, seed=1)
    effects = adjust(clean + np.sin(2 * np.pi * TIME / 5), sampling_rate=250)
    assert names(effects) == {"line"}
    assert np.std(effects.cleaned - clean, axis=2).max() < 1e-3


def test_a_term_of_one_channel_is_its_own():
    values = noise(3, 1, 1200)
    values[0] += SHAPES["line"]
    assert adjust(values).cleaned is values


def test_a_step_that_arrives_later_is_a_link():
    values = 0.1 * noise(2, 1, 1200) + [[SHAPES["step"]], [3.0 * (TIME >= 702)]]
    assert "step" not in names(adjust(values))


@pytest.mark.parametrize(
    "system", ["A", "D", "G", "rossler", "independent_slow", "independent_oscillating"]
)
def test_clean_systems_are_left_alone(system):
    runs = [te.simulate(system, n_samples=700, seed=seed)["signal"] for seed in range(20, 26)]
    assert not any(adjust(run.values[:, None]) for run in runs)


def test_random_walks_have_no_trend():
    assert sum(bool(adjust(noise(4, 1, 600, memory=1, seed=s))) for s in range(40)) <= 2


def test_very_smooth_series_have_no_trend():
    runs = lfilter([1], np.poly([0.97] * 4), noise(40, 3, 1, 700, memory=0))[..., 500:]
    assert sum(bool(adjust(values)) for values in runs) <= 3


def test_spikes_are_left_as_they_are():
    spikes = np.random.default_rng(0).random((3, 1, 1200)) < 0.1 * SHAPES["season"]
    assert adjust(spikes).cleaned is spikes


def test_hum_with_another_phase_in_each_epoch():
    clean, phases = noise(3, 30, 200), np.random.default_rng(1).uniform(0, 7, (30, 1))
    effects = adjust(clean + 2 * np.sin(1.3 * np.arange(200) + phases))
    assert "line" in names(effects)
    assert np.nanstd(effects.cleaned - clean) < 0.3


def test_each_condition_has_its_own_evoked_response():
    clean, conditions = noise(2, 60, 50), np.tile(["left", "right"], 30)
    values = clean + np.where(conditions == "left", 3, -3)[:, None] * np.sin(np.arange(50) / 4)
    effects = adjust(values, conditions)
    assert names(effects) == {"evoked response"}
    assert np.std(effects.cleaned - clean) < 0.3


def test_the_seasons_of_the_walker_circulation(shared):
    table = pd.read_csv(shared / "data/benchmarks/walker.csv", index_col=0)
    first = adjust(table.to_numpy().T[:, None]).components[0]
    assert (first.name, first.channels, first.period) == ("season", (0, 1, 2), 12)


def left_in(course, n_channels=4):
    """The share of a shared course that stays in the working copy."""
    clean = noise(n_channels, 1, course.shape[-1])
    effects = adjust(clean + course)
    return np.mean((effects.cleaned - clean) * (course - course.mean())) / course.var(), effects


def test_a_step_late_in_a_long_record():
    share, effects = left_in(3.0 * (np.arange(12_000) > 9000))
    assert names(effects) == {"step"}
    assert abs(share) < 0.03


def test_a_peaked_season_whose_period_is_not_whole():
    share, effects = left_in(4 * np.maximum(np.sin(2 * np.pi * np.arange(10_000) / 365.25), 0) ** 2)
    assert [c.period for c in effects.components] == [pytest.approx(365.25, abs=0.3)]
    assert abs(share) < 0.03


def test_hum_and_a_level_that_wander():
    walk = np.cumsum(np.random.default_rng(1).normal(size=2000))
    for course in (np.sin(1.2 * np.arange(2000) + 0.03 * walk), 2 * walk / walk.std()):
        assert abs(left_in(course)[0]) < 0.06


def test_values_held_for_a_fixed_time_are_no_season():
    for seed in range(6):
        levels = np.repeat(np.random.default_rng(seed).normal(size=10), 50)
        assert not adjust(np.array([levels, np.roll(levels, 2)])[:, None])


def test_a_memory_of_twelve_samples_is_seldom_taken_for_the_clock():
    kicks = np.random.default_rng(0).normal(size=(20, 4, 1, 800))
    series = lfilter([1], [1, *[0] * 11, -0.8], kicks)[..., 300:]
    assert sum(bool(adjust(each)) for each in series) <= 2
