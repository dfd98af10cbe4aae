"""Kinds of link that a search can lose, each with the default settings."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import tetoolkit as te
from benchmarks import hard_systems
from benchmarks.arena import worlds

pytestmark = pytest.mark.filterwarnings("ignore::tetoolkit.DataWarning")


def noise(n_channels, n, seed=0):
    return np.random.default_rng(seed).standard_normal((n_channels, n))


def links(net):
    return np.argwhere(net["significant"].values).tolist()


def count_found(draw, n_seeds=10, pair=(0, 1)):
    return sum(bool(te.infer_network(draw(seed))["significant"][pair]) for seed in range(n_seeds))


def hard(system, n):
    return lambda seed: system(n, np.random.default_rng(seed))[0]


def test_a_link_through_the_level_of_a_random_walk():
    def draw(seed):
        steps, other = noise(2, 500, seed)
        x = np.cumsum(steps)
        drive = 0.2 * np.append(0, x[:-1]) + 0.6 * steps + 0.8 * other
        return np.array([x, lfilter([1], [1, -0.8], drive)])

    assert count_found(draw) >= 9


def test_an_exact_copy_ten_samples_later_in_a_short_record():
    x = noise(1, 160)[0]
    net = te.infer_network(np.array([x[10:], x[:-10]]))
    assert links(net) == [[0, 1]]
    assert net["lag"][net["selected"][0, 1]].values.tolist() == [10]


@pytest.mark.parametrize("where", [None, np.arange(6000) >= 4500])
def test_a_long_delay_that_starts_late(where):
    x, y = noise(2, 6000, seed=1)
    y[4500:] += 0.5 * x[4488:-12]
    assert te.infer_network(np.array([x, y]), where=where)["selected"].sel(lag=12)[0, 1]


def test_a_response_that_is_spread_over_thirty_lags():
    assert count_found(hard(hard_systems.slow_response, 1500)) >= 9


def test_two_cells_that_follow_a_regular_one():
    rng, spikes = np.random.default_rng(0), np.zeros((3, 3000))
    times = np.cumsum(rng.integers(10, 12, 270))
    spikes[0, times] = 1
    for cell, delay in (1, 2), (2, 5):
        spikes[cell, times + delay + rng.integers(-1, 2, len(times))] = 1
    assert links(te.infer_network(spikes)) == [[0, 1], [0, 2]]


def test_a_few_storms_make_a_link_with_a_doubt():
    assert count_found(hard(hard_systems.storms, 1000)) >= 9
    net = te.infer_network(hard(hard_systems.storms, 1000)(0))
    assert net["doubt"][0, 1] == "rests on a few events"


def test_one_coincidence_is_as_likely_as_one_over_the_rows():
    data = np.zeros((2, 40))
    data[0, 20] = data[1, 21] = 1
    net = te.infer_network(data, correction="none")
    assert 1 / 80 < net["p_value"][0, 1] < 1 / 5


def test_the_margin_spares_weakly_coupled_rhythms():
    def draw(seed):
        phases = 0.1 * noise(2, 2000, seed) + [[0.5], [0.7]]
        for t in range(1, 2000):
            pull = 0.08 * np.sin(phases[0, t - 1] - phases[1, t - 1])
            phases[:, t] += phases[:, t - 1] + [0, pull]
        return np.sin(phases)

    assert count_found(draw, 5) == 5


def test_twenty_years_are_answered():
    x, e = noise(2, 20)
    frame = pd.DataFrame({"year": range(2000, 2020), "x": x, "y": np.roll(x, 1) + 0.3 * e})
    net = te.infer_network(frame)
    assert links(net) == [[0, 1]]
    assert net.attrs["max_lag"] == 2


def test_populations_are_explained_in_their_logarithm():
    data = hard(hard_systems.ricker, 200)(0)
    assert set(te.infer_network(data)["scale"].values) == {"logarithm as a target"}
    assert set(te.infer_network(data, estimator="linear")["scale"].values) == {""}


def test_a_sibling_does_not_stand_in_for_a_sources_distant_past():
    def draw(seed):
        levels, *errors = noise(5, 2000, seed)
        source = np.repeat(levels[:200], 10)
        outputs = (lfilter([0] * d + [1 - p], [1, -p], source) for d, p in ((1, 0.9), (3, 0.92)))
        slow = 0.1 * lfilter([1], [1, -0.9], errors[:2]) + 0.1 * np.array(errors[2:])
        return np.array([source, *(list(outputs) + slow)])

    assert count_found(draw, pair=(1, 2)) + count_found(draw, pair=(2, 1)) <= 2


def test_text_labels_have_no_order_that_matters():
    rng = np.random.default_rng(0)
    weather = rng.choice(["fog", "rain", "sun", "wind"], 600)
    effect = pd.Series(weather).map({"fog": 1, "rain": -1, "sun": -1, "wind": 1}).shift(1)
    frame = pd.DataFrame({"weather": weather, "sales": effect + rng.normal(size=600)})
    assert links(te.infer_network(frame)) == [[0, 1]]


def test_real_recordings(shared):
    def network(name, **options):
        return te.infer_network(te.load(shared / f"data/known/{name}.csv"), **options)

    assert network("weather_soil")["significant"].sel(source="rain", target="soil10")
    assert network("fulda")["significant"].sel(source=["tmean", "Prec"], target="Q").all()
    # A regression on thirty lags of both channels gives 0.98.
    assert network("hair_dryer", estimator="linear")["te"].max() == pytest.approx(0.98, abs=0.03)


def test_cyclic_populations_are_not_taken_for_drifting_ones():
    counts, truth = worlds.draw("ecology", 24)
    assert links(te.infer_network(counts)) == np.argwhere(truth).tolist()
