"""The stages of the default's search, for `benchmarks.ablation`. The controls are off."""

from collections.abc import Callable
from functools import partial
from typing import Any
from unittest.mock import patch

import numpy as np

from benchmarks import hard_systems
from benchmarks.ablation import ARENA, Case
from tetoolkit.network import inference
from tetoolkit.selectors.calibrated import (
    design,
    memory,
    rivals,
    robust,
    scales,
    screening,
    search,
    selector,
    sources,
    target,
)
from tetoolkit.systems import SYSTEMS

OPTIONS = {"controls": False}


def _hard(system: Callable[..., Any], n_samples: int) -> Case:
    return lambda seed: system(n_samples, np.random.default_rng(seed))


_WORLDS = "textbook", "economy", "plant", "nonlinear", "ecology"
CASES: dict[str, Case] = {name: ARENA[name] for name in _WORLDS} | {
    "1/f noise": _hard(hard_systems.pink, 256),
    "seasonal memory": _hard(hard_systems.seasonal, 256),
    "low-passed noise": _hard(hard_systems.low_passed, 256),
    "changing variance": _hard(hard_systems.volatile, 256),
    "slow in noise": _hard(hard_systems.slow_in_noise, 256),
    "four poles": _hard(hard_systems.very_smooth, 200),
    "skew": _hard(hard_systems.skew, 512),
    "phases": _hard(hard_systems.phases, 512),
    "outliers": _hard(hard_systems.artefacts, 512),
    "near copy": _hard(hard_systems.near_copy, 512),
    "step": _hard(hard_systems.clean_step, 512),
    "sawtooth": _hard(hard_systems.sawtooth, 512),
    "slow response": _hard(hard_systems.slow_response, 1000),
    "a change of the source": _hard(hard_systems.difference, 512),
    "storms": _hard(hard_systems.storms, 1000),
    "xor": partial(SYSTEMS["xor"].draw, 256),
    "variance": partial(SYSTEMS["variance"].draw, 256),
    "Model G": partial(SYSTEMS["G"].draw, 256, coupling=3),
}


def _off(module: Any, name: str, value: Any) -> Callable[[], Any]:
    return partial(patch.object, module, name, value)


def _without_block(kind: str) -> Callable[[], Any]:
    whole = screening.refinements
    return _off(screening, "refinements", lambda *a: [c for c in whole(*a) if c.block.kind != kind])


def _without_family(family: str) -> Callable[[], Any]:
    return partial(patch.dict, search.MEAN_SHARES, {family: 1e-200})


_review = rivals.review
STAGES = {
    "the choice of max_lag": _off(inference, "choose_max_lag", lambda *_: 5),
    "angles": _off(scales, "_as_angle", lambda *_: None),
    "the fence for outliers": _off(scales, "_FENCE", np.inf),
    "the target's logarithm": _off(design.Design, "other_scale", lambda *_: None),
    "long sums of the own past": _off(memory, "with_long_sums", lambda model: model),
    "the distant own past": _off(memory, "with_distant_past", lambda model: model),
    "the weights of short lags": _off(search, "_LAG_DECAY", 0.0),
    "all lags together": _without_family("lags"),
    "windows": _without_family("window"),
    "curves": _without_family("curve"),
    "products": _without_family("product"),
    "couplings": _off(screening, "couplings", lambda *_: []),
    "tails": _without_block("tail"),
    "the robust test": _off(sources, "robust_test", lambda *_: (-np.inf, False)),
    "ranks for events": _off(robust, "_HEAVY_TAILED", np.inf),
    "the allowance for slow sources": _off(robust, "_PER_DIMENSION", 0.0),
    "variance and shape": _off(target, "shape_verdicts", lambda *_: ()),
    "the margin": _off(rivals, "review", lambda *a: _review(*a[:3], 0.0, a[4])),
    "contests": _off(rivals, "review", lambda *a: _review(*a)._replace(contests=[])),
    "the remainder of finer features": _off(rivals, "finest_blocks", lambda _: []),
    "the second search": _off(rivals, "review", lambda *a: _review(*a)._replace(restart=None)),
    "Holm's step-down": _off(selector.target, "LEAST_OF_PAIRS", 1.0),
}
