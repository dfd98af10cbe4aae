"""What a benchmark system is, and how one realization of it is drawn."""

import inspect
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from tetoolkit._runtime.errors import InputError, real_number, unknown_name, whole_number
from tetoolkit._runtime.limits import MAX_POINTS
from tetoolkit.systems.flaws import FLAWS, Slider, flaw_sizes, samples_needed, with_flaws

#: A ``(channel, time)`` signal, and which ``(source, target)`` pairs are linked.
Realization = tuple[np.ndarray, np.ndarray]

# A run that escapes to infinity is drawn again: this often, and for this many points in all.
_MAX_DRAWS = 1000
_MAX_REDRAWN_POINTS = 1_000_000
_LARGEST_VALUE = 1e100
_COUPLING = Slider(1.0, 0.0, 2.0)
_NOISE = Slider(1.0, 0.2, 3.0)


@dataclass(frozen=True)
class System:
    """A system with known links."""

    title: str
    equations: str  # LaTeX, with c for the coupling and sigma for the noise
    #: ``generate(n_samples, rng, coupling, noise, **options)``; options have defaults.
    generate: Callable[..., Realization]
    max_lag: int  # the lag range that holds its links
    coupling: Slider = _COUPLING
    noise: Slider = _NOISE
    #: For links that come and go: ``schedule(n_samples, **settings)`` tells when they are on.
    schedule: Callable[..., np.ndarray] | None = None

    @cached_property
    def defaults(self) -> dict[str, Any]:
        """Every parameter's default value."""
        parameters = inspect.signature(self.generate).parameters.values()
        options = {each.name: each.default for each in parameters if each.default is not each.empty}
        common = {"coupling": self.coupling.default, "noise": self.noise.default}
        return options | common | dict.fromkeys(FLAWS, 0.0)

    def settings(self, parameters: Mapping[str, Any]) -> dict[str, Any]:
        """``parameters`` checked, with defaults for those that are absent or ``None``."""
        for name in parameters.keys() - self.defaults.keys():
            raise unknown_name("system parameter", name, self.defaults)
        settings = self.defaults | {k: v for k, v in parameters.items() if v is not None}
        for name, low in (("coupling", -math.inf), ("noise", 0)):
            settings[name] = real_number(name, settings[name], low)
        return settings | flaw_sizes(settings)

    def draw(self, n_samples: int, seed: int, **parameters: Any) -> Realization:
        """One realization as plain arrays."""
        n_samples = whole_number("n_samples", n_samples, 1, MAX_POINTS)
        settings = self.settings(parameters)
        flaws = {name: settings.pop(name) for name in FLAWS}
        length = samples_needed(n_samples, flaws)
        rng = simulation_rng(seed)
        for _ in range(max(1, min(_MAX_DRAWS, _MAX_REDRAWN_POINTS // length))):
            signal, truth = self.generate(length, rng, **settings)
            if is_bounded(signal):
                break
        else:
            raise InputError(
                f"{self.title} diverges within {n_samples:,} samples at coupling "
                f"{settings['coupling']:g} and noise {settings['noise']:g}. Keep the coupling "
                f"within {self.coupling.low:g} to {self.coupling.high:g} and the noise at most "
                f"{self.noise.high:g}, lower still for long runs, or use observation_noise."
            )
        return with_flaws(signal, flaws, rng)[:, :n_samples], truth


def simulation_rng(seed: int) -> np.random.Generator:
    """A stream of its own, so that an analysis with the same seed is independent of the data."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=tuple(b"sim")))


def is_bounded(signal: np.ndarray) -> bool:
    """Whether no value is NaN, infinite or on its way there."""
    return bool(np.abs(signal).max() < _LARGEST_VALUE)


def channel_names(n_channels: int) -> list[str]:
    """The labels of simulated channels, as in the equations."""
    return [f"x{number}" for number in range(1, n_channels + 1)]


def aligned(*lines: str) -> str:
    """LaTeX lines, each with one ``=``, set under one another."""
    body = r" \\ ".join(line.replace("=", "&=", 1) for line in lines)
    return rf"\begin{{aligned}} {body} \end{{aligned}}"
