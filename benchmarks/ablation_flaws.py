"""The stages of the controls that follow the search, for `benchmarks.ablation`."""

from functools import partial
from typing import Any
from unittest.mock import patch

import numpy as np
from scipy.signal import lfilter

from benchmarks.ablation import ARENA
from benchmarks.flaws import draw, resampled_pair, typical
from tetoolkit.controls import fitting, model, network, spectra, verdicts
from tetoolkit.controls.innovations import Innovations

_ONE_WAY = np.array([[False, True], [False, False]])


def narrow_band(seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Mixed oscillators, sampled four times as fast as needed and stored with two decimals."""
    signal, truth = draw("oscillators", seed, n_samples=4000, mixing=0.3, oversampling=3)
    return (signal / signal.std()).round(2), truth


def resampled(seed: int) -> tuple[np.ndarray, np.ndarray]:
    return resampled_pair(seed, 4, 1 + seed % 6), _ONE_WAY


def noisy_pair(seed: int) -> tuple[np.ndarray, np.ndarray]:
    """A rhythm drives another channel, and is recorded with noise."""
    x, y, noise = np.random.default_rng(seed).normal(size=(3, 4000))
    x = lfilter([1], [1, -1.4, 0.7], x)
    return np.array([x + 0.7 * noise, lfilter([1], [1, -0.3], np.roll(x, 1) + y)]), _ONE_WAY


def _without(flaw: str) -> Any:
    return patch.dict(fitting.FLAWS, {flaw: ()})


CASES = {
    **{name: ARENA[name] for name in ("sensors", "economy", "diffusion")},
    **{
        flaw.replace("_", " "): partial(draw, "oscillators", **typical(flaw))
        for flaw in ("average_reference", "volatility")
    },
    "mixed synergy": partial(draw, "synergy", n_samples=1000, mixing=0.3),
    "narrow band": narrow_band,
    "resampled pair": resampled,
    "noisy pair": noisy_pair,
}

STAGES = {
    "The model with flaws": lambda: patch.object(verdicts, "MARGIN", np.inf),
    "The margin": lambda: patch.object(verdicts, "MARGIN", -np.inf),
    "Leaks": partial(_without, fitting.MIXING),
    "Factors": partial(_without, fitting.COMMON),
    "Sensor noise": partial(_without, fitting.SENSOR_NOISE),
    "Delays between samples": partial(_without, fitting.FILTERING),
    "The filter": lambda: patch.object(fitting, "_FILTER_PRICE", (np.inf, 0)),
    "The start from the plain model": lambda: patch.object(
        fitting, "_from_plain", lambda _, each: fitting._without_links(each)
    ),
    "The average reference": lambda: patch.object(verdicts, "_average_reference", lambda _: None),
    "The surcharge on links": lambda: patch.object(model.Model, "surcharge", 0.0),
    "No margin for faint links": lambda: patch.object(verdicts, "_FAINT", 0.0),
    "The passband": lambda: patch.object(spectra, "_ABOVE_FLOOR", np.inf),
    "The sign of dependence": lambda: patch.object(
        Innovations, "are_dependent", property(lambda self: np.ones(len(self.values), bool))
    ),
    "The sign of opposed links": lambda: patch.object(
        network, "suspects", lambda te, innovations: verdicts.suspects(0 * te, innovations)
    ),
    "Sparing nonlinear links": lambda: patch.object(network, "_is_nonlinear", lambda *_: False),
    "Shared volatility": lambda: patch.object(network, "is_shared_volatility", lambda *_: False),
}
