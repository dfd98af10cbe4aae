"""The stages of the controls that follow the search, for `benchmarks.ablation`."""

from functools import partial
from typing import Any
from unittest.mock import patch

import numpy as np
from scipy.signal import butter, filtfilt

from benchmarks.ablation import ARENA
from benchmarks.flaws import draw, typical
from tetoolkit.controls import fitting, network, spectra, verdicts
from tetoolkit.controls.innovations import Innovations


def rounded(seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Mixed oscillators after a steep band-pass, stored with one decimal."""
    signal, truth = draw("oscillators", seed, mixing=0.3)
    return filtfilt(*butter(4, (0.02, 0.4), "bandpass"), signal / signal.std()).round(1), truth


def _without(flaw: str) -> Any:
    return patch.dict(fitting.FLAWS, {flaw: ()})


CASES = {
    **{name: ARENA[name] for name in ("sensors", "economy", "diffusion")},
    **{
        flaw.replace("_", " "): partial(draw, "oscillators", **typical(flaw))
        for flaw in ("average_reference", "volatility", "blinks", "undersampling")
    },
    "mixed synergy": partial(draw, "synergy", n_samples=1000, mixing=0.3),
    "rounded": rounded,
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
        fitting, "_from_plain", lambda _, model: fitting._without_links(model)
    ),
    "The average reference": lambda: patch.object(verdicts, "_average_reference", lambda _: None),
    "Leaving out extreme rows": lambda: patch.object(verdicts, "_EXTREME", np.inf),
    "Fewer rows for volatility": lambda: patch.object(
        Innovations, "dispersion", property(lambda self: np.ones_like(self.counts))
    ),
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
