"""Where a sweep's realizations come from: a built-in system or a user's function."""

import inspect
import threading
import traceback
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from tetoolkit._runtime.errors import InputError, lookup
from tetoolkit.data import Recording, as_recording
from tetoolkit.evaluation.scoring import align_truth
from tetoolkit.systems import SYSTEMS
from tetoolkit.systems.base import channel_names, is_bounded, simulation_rng
from tetoolkit.systems.flaws import FLAWS, flaw_sizes, samples_needed, with_flaws

# A user's function may seed NumPy's global state, so the threads of a process take turns in it.
_one_at_a_time = threading.RLock()
_RUNAWAY_GROWTH = 1e6
_DEAD_TAIL = 20


class BuiltIn:
    """A system of `SYSTEMS`."""

    takes_any = False

    def __init__(self, name: str) -> None:
        self.system, self.name = lookup("system", name, SYSTEMS), name
        self.parameters = list(self.system.defaults)  # the names that can be set

    def __str__(self) -> str:
        return self.name

    def check(self, parameters: Mapping[str, Any]) -> None:
        """Refuse values that cannot be simulated."""
        self.system.settings(parameters)

    def draw(
        self, n_samples: int, seed: int, parameters: Mapping[str, Any]
    ) -> tuple[Recording, np.ndarray]:
        """One realization and its true links."""
        signal, truth = self.system.draw(n_samples, seed, **parameters)
        return Recording(signal[:, None], list(channel_names(len(signal)))), truth


class Custom:
    """A user's ``function(n_samples, seed or rng, **parameters)``."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        arguments = inspect.signature(function).parameters.values()
        named = [a for a in arguments if a.kind not in (a.VAR_POSITIONAL, a.VAR_KEYWORD)]
        self.takes_any = any(a.kind is a.VAR_KEYWORD for a in arguments)
        self._names = [a.name for a in named]
        own = [name for name in self._names if name not in ("n_samples", "seed", "rng")]
        self.parameters = [*own, *(name for name in FLAWS if name not in own)]
        self._required = {a.name for a in named if a.default is a.empty}
        is_repeatable = "n_samples" in self._names and {"seed", "rng"} & set(self._names)
        if not (self.takes_any or is_repeatable):
            raise InputError(
                f"The system {self} must have the arguments n_samples and seed (or rng), so that "
                "every realization can be repeated: def system(n_samples, seed, coupling=1.0)."
            )

    def __str__(self) -> str:
        inner = getattr(self._function, "func", self._function)  # of a functools.partial
        return getattr(inner, "__name__", type(inner).__name__)

    def check(self, parameters: Mapping[str, Any]) -> None:
        """Refuse a call that lacks an argument."""
        for name in self._required & set(self.parameters) - set(parameters):
            raise InputError(
                f"The system {self} needs a value for {name!r}. Pass {name}= to the sweep, or, if "
                "the sweep has an option of that name, rename the argument."
            )
        self._flaws(parameters)

    def _flaws(self, parameters: Mapping[str, Any]) -> dict[str, float]:
        """The flaws that the sweep adds, because the function does not take them itself."""
        added = {"observation_noise"} if self.takes_any else set(FLAWS)
        return flaw_sizes({k: v for k, v in parameters.items() if k in added - set(self._names)})

    def draw(
        self, n_samples: int, seed: int, parameters: Mapping[str, Any]
    ) -> tuple[Recording, np.ndarray]:
        """One realization and its true links."""
        rng, flaws = simulation_rng(seed), self._flaws(parameters)
        arguments = {name: value for name, value in parameters.items() if name not in flaws}
        if "rng" in self._names:
            arguments["rng"] = rng
        if "seed" in self._names or "rng" not in self._names:
            arguments["seed"] = seed
        signal, truth = self._call(n_samples=samples_needed(n_samples, flaws), **arguments)
        try:
            recording = as_recording(signal)
        except InputError as error:
            raise InputError(f"{self} diverges or returns an unusable signal. {error}") from error
        if _has_diverged(recording.values):
            raise InputError(f"{self} diverges: its values grow without bound or end in NaN.")
        is_bare = isinstance(signal, np.ndarray | list)
        channels = channel_names(len(recording.channels)) if is_bare else recording.channels
        values = with_flaws(recording.values, flaws, rng)
        if values.shape != recording.values.shape:  # resampled
            values = values[..., :n_samples]
            recording = replace(recording, clock=None, sampling_rate=None)
        if not (isinstance(truth, np.ndarray) and truth.shape == (len(channels),) * 2):
            labels = {"source": recording.channels, "target": recording.channels}
            truth = align_truth(truth, xr.Dataset(coords=labels)).transpose(*labels).values
        return replace(recording, values=values, channels=list(channels)), truth.astype(bool)

    def _call(self, **arguments: Any) -> tuple[Any, Any]:
        try:
            with _one_at_a_time, np.errstate(over="ignore", invalid="ignore"):
                result = self._function(**arguments)
        except InputError:
            raise
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            where = f"in {place.name}, line {place.lineno}"
            raise InputError(f"{self} raised {type(error).__name__} {where}: {error}") from error
        if isinstance(result, xr.Dataset) and "truth" in result:
            return result.drop_vars("truth"), result["truth"]
        if isinstance(result, tuple) and len(result) == 2:
            return result
        raise InputError(
            f"{self} must return (signal, truth) or a Dataset with those two variables: signal "
            "over (channel, time), truth over (source, target)."
        )


def _has_diverged(values: np.ndarray) -> bool:
    """Scattered NaN are missing values; a channel that ends in them has overflowed."""
    sizes = np.abs(np.nan_to_num(values.astype(float)))
    early, late = (half.max(axis=(1, 2), initial=0) for half in np.array_split(sizes, 2, axis=2))
    is_dead = np.isnan(values[..., -_DEAD_TAIL:]).all(axis=(1, 2))
    runs_away = (early > 0) & (late > _RUNAWAY_GROWTH * early)
    return not is_bounded(sizes) or bool((is_dead | runs_away).any())


Source = BuiltIn | Custom


def as_source(system: Any) -> Source:
    """The source for a name or a function."""
    return Custom(system) if callable(system) else BuiltIn(system)
