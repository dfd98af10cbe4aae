"""The stages that act before the search, for `benchmarks.ablation`."""

from collections.abc import Callable
from functools import partial
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import tetoolkit as te
from benchmarks.ablation import ARENA
from tetoolkit.controls import trials
from tetoolkit.controls.choice import BEFORE
from tetoolkit.controls.term_scans import Scan

Draw = tuple[Any, np.ndarray]


def _linked(seed: int, *shape: int, memory: float = 0.6) -> tuple[Any, np.ndarray, np.ndarray]:
    """A generator, four autoregressions of which the first drives the second, and the truth."""
    rng = np.random.default_rng([seed, *shape])
    kicks = rng.normal(size=(4, *shape[:-1], shape[-1] + 50))
    kicks[1] += 0.4 * np.roll(kicks[0], 1, axis=-1)
    x, truth = lfilter([1], [1, -memory], kicks)[..., 50:], np.zeros((4, 4), bool)
    truth[0, 1] = True
    return rng, x / x.std(), truth


def _delayed(course: np.ndarray) -> np.ndarray:
    return np.array([np.roll(course, delay, axis=-1) for delay in (0, 0, 1, 2)])


def pulses(seed: int) -> Draw:
    rng, x, truth = _linked(seed, 1500)
    return x + 4 * _delayed(np.arange(1500) % rng.integers(30, 100) < 2), truth


def wandering_hum(seed: int) -> Draw:
    rng, x, truth = _linked(seed, 2000)
    phase = rng.uniform(0.6, 1.8) * np.arange(2000) + np.cumsum(rng.normal(0, 0.02, 2000))
    return x + 2 * np.sin(phase + rng.uniform(0, 2, (4, 1))), truth


def growing_season(seed: int) -> Draw:
    rng, x, truth = _linked(seed, 360)
    turn = np.pi * np.arange(360) / 6 + rng.uniform(0, 2, (4, 1))
    level = np.exp(np.outer(rng.uniform(1, 2, 4), np.arange(360) / 360))
    return level * (10 + 3 * np.sin(turn) + np.sin(2 * turn)) + x, truth


def three_years(seed: int) -> Draw:
    rng, x, truth = _linked(seed, 1100)
    year = np.exp(4 * np.cos(2 * np.pi * (np.arange(1100) / 365.25 + rng.random())))
    x += year / 8 + 0.6 * _delayed(np.arange(1100) % 7 == 0)
    return pd.DataFrame(x.T, pd.date_range("2001", periods=1100)), truth


def spikes(seed: int) -> Draw:
    """Two linked spike trains, whose rates follow the trend of two other channels."""
    rng, x, truth = _linked(seed, 2000)
    rate = np.linspace(0.02, 0.1, 2000)
    x[2] = rng.random(2000) < rate
    x[3] = rng.random(2000) < rate + 0.15 * np.roll(x[2], 2)
    truth[2, 3] = True
    return x + np.outer([30, 30, 0, 0], rate), truth


def stimulus(seed: int) -> Draw:
    """A trigger, to which three channels respond at once."""
    rng, x, truth = _linked(seed, 2000)
    x[3] = rng.random(2000) < 0.005
    x = np.vstack([x, rng.normal(size=2000)])
    x[:3] += 10 * lfilter([0, 0, 1], [1, -0.6], x[3])
    truth = np.pad(truth, (0, 1))
    truth[3, :3] = True
    return x, truth


def evoked_spikes(seed: int) -> Draw:
    rng, _, truth = _linked(seed, 1)
    rate = 0.02 + 0.3 * _delayed(np.exp(-((np.arange(100) - 40) ** 2) / 16))
    counts = rng.poisson(rate, (40, 4, 100))
    counts[:, 1] += rng.poisson(0.5 * np.roll(counts[:, 0], 1, axis=1))
    return counts, truth


def _evoked(n_trials: int, n_times: int, seed: int) -> Draw:
    _, x, truth = _linked(seed, n_trials, n_times)
    response = lfilter([1], [1, -0.5], np.random.default_rng(seed).normal(size=n_times))
    return (x + _delayed(response)[:, None]).swapaxes(0, 1), truth


def _panel(n_trials: int, n_times: int, memory: float, seed: int) -> Draw:
    rng, x, truth = _linked(seed, n_trials, n_times, memory=memory)
    levels = 2 * rng.normal(size=(n_trials, 1)) + rng.normal(size=(4, n_trials, 1))
    return (x + levels).swapaxes(0, 1), truth


def _simulated(system: str, seed: int, **flaws: float) -> Draw:
    sim = te.simulate(system, n_samples=1000, seed=seed, **flaws)
    return sim["signal"].values, sim["truth"].values


many_trials, few_trials = partial(_evoked, 30, 50), partial(_evoked, 2, 400)
short_panel = partial(_panel, 1000, 5, 0.5)
blinks = partial(_simulated, "oscillators", blinks=1)
rossler = partial(_simulated, "rossler")


def _off(name: str, value: Any) -> Callable[[], Any]:
    return partial(mock.patch, f"tetoolkit.{name}", value)


def _nothing(*_: Any, **__: Any) -> list:
    return []


def _without_trends(scan: Scan, refused: list, proposals: Callable = Scan.proposals) -> list:
    return [each for each in proposals(scan, refused) if each[0].time or each[0].period]


def _demeaned(series: np.ndarray, shrunk: Callable = trials.without_baselines) -> Any:
    found = shrunk(series)
    return found and (series - series.mean(axis=2, keepdims=True), found[1])


STAGES = {
    "Trends": _off("controls.term_scans.Scan.proposals", _without_trends),
    "Spectral peaks": _off("controls.term_scans.Scan._line", _nothing),
    "Whole periods": _off("controls.term_scans.Scan._season", _nothing),
    "The calendar's periods": _off("data.recording._calendar_periods", _nothing),
    "Modulated cycles": _off("controls.term_scans.Scan.modulation", _nothing),
    "Steps": _off("controls.term_scans.Scan._step", _nothing),
    "A step must last": _off("controls.deterministic_terms._is_brief", _nothing),
    "A chaotic rhythm stays": _off("controls.deterministic_terms._is_dynamics", _nothing),
    "Spikes stay": _off("controls.adjustment._is_graded", lambda values: True),
    "Evoked responses": _off("controls.adjustment.without_evoked", _nothing),
    "The reflection of few trials": _off("controls.trials._MANY_TRIALS", 0),
    "Ranks for counts": _off("controls.trials._FEW_VALUES", 0),
    "Trial baselines": _off("controls.adjustment.without_baselines", _nothing),
    "Shrinking in place of demeaning": _off("controls.adjustment.without_baselines", _demeaned),
    "Only clear couplings": _off("controls.trials._CLEAR", 0),
    "Artefacts": _off("controls.adjustment.shared_artefacts", _nothing),
    "A response to a trigger stays": _off("controls.artefacts._is_response", _nothing),
}
_OWN = (pulses, wandering_hum, growing_season, three_years, spikes, stimulus, evoked_spikes)
CASES = {
    **{name: ARENA[name] for name in ("clock", "weather", "panel", "plant")},
    **{case.__name__: case for case in _OWN},
    "level_shift": partial(_simulated, "oscillators", level_shift=1.5),
    "blinks": blinks,
    "rossler": rossler,
    "many_trials": many_trials,
    "few_trials": few_trials,
    "short_panel": short_panel,
}
#: The controls after the search would make up for a part of each stage.
OPTIONS = {"controls": BEFORE}
