"""From a sweep's arguments to its grid: settings that make data, by methods that analyse them."""

import dataclasses
import itertools
import math
import numbers
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from tetoolkit._runtime import limits
from tetoolkit._runtime.errors import InputError, unknown_name, whole_number
from tetoolkit.controls.choice import Choice, Controls
from tetoolkit.estimators import Estimator, as_estimator
from tetoolkit.evaluation.sweeps.sources import Source, as_source
from tetoolkit.network.inference import as_testing
from tetoolkit.selectors import Selector, as_selector
from tetoolkit.selectors.base import Testing

MAX_NETWORKS = 10_000_000  # settings x methods x realizations

_CONVERTERS = {"system": as_source, "selector": as_selector, "estimator": as_estimator}
_TESTING = [field.name for field in dataclasses.fields(Testing)]
_DEFAULTS = {"controls": True, **vars(Testing())}
_OF_METHODS = ["selector", "estimator", "max_lag", *_DEFAULTS]


@dataclass(frozen=True)
class Axis:
    """One argument: its values, their labels, and whether it is a dimension of the result."""

    values: list[Any]
    labels: list[Any]
    is_swept: bool
    is_one_label: bool  # a single value that can stand in a result: not None, not an array

    @classmethod
    def of(cls, name: str, given: Any) -> "Axis":
        """A list is swept and a dict also names its values. Anything else is one value."""
        listed = _listed(given)
        values = [given] if listed is None else listed
        if not values:
            raise InputError(f"{name} is an empty list. Give it at least one value.")
        values = [value.item() if isinstance(value, np.generic) else value for value in values]
        if convert := _CONVERTERS.get(name):
            values = [convert(value) for value in values]
        labels = list(given) if isinstance(given, Mapping) else values
        if not all(isinstance(label, numbers.Real) for label in labels):
            labels = ["default" if label is None else str(label) for label in labels]
        if repeated := [label for label, count in Counter(labels).items() if count > 1]:
            raise InputError(
                f"{name} lists {repeated[0]!r} twice. Give each value once, or label them with a "
                f"dict, as in {name}={{'first': ..., 'second': ...}}."
            )
        is_one_label = listed is None and (name in _CONVERTERS or np.isscalar(values[0]))
        return cls(values, labels, listed is not None, is_one_label)


def _listed(given: Any) -> list[Any] | None:
    if isinstance(given, Mapping):
        return list(given.values())
    if isinstance(given, str) or not isinstance(given, Iterable) or getattr(given, "ndim", 1) != 1:
        return None
    ordered = sorted(given, key=str) if isinstance(given, set) else getattr(given, "values", given)
    values = list(itertools.islice(ordered, MAX_NETWORKS + 1))
    is_matrix = any(isinstance(value, list | tuple | np.ndarray) for value in values)
    return None if is_matrix else values


@dataclass(frozen=True)
class Setting:
    """What is simulated."""

    source: Source
    n_samples: int
    parameters: dict[str, Any]


@dataclass(frozen=True)
class Method:
    """How a realization is analysed."""

    selector: Selector
    estimator: Estimator
    max_lag: int | str
    controls: Controls
    testing: Testing


@dataclass(frozen=True)
class Design:
    """Settings and methods, each in the order of the product of their axes."""

    axes: dict[str, Axis]  # in the order of the result's dimensions
    settings: list[Setting]
    methods: list[Method]
    seed: int
    seeds: list[int]  # of the realizations

    @classmethod
    def of(cls, axes: dict[str, Axis], n_realizations: int, seed: int) -> "Design":
        """Check the arguments. Further ones go to the system, or else to the methods."""
        sources = axes["system"].values
        of_systems = {name for source in sources for name in source.parameters}
        tools = axes["selector"].values + axes["estimator"].values
        options = {name for tool in tools for name in _options(tool)} - of_systems
        own = {"system", "n_samples", *_OF_METHODS}
        if not any(source.takes_any for source in sources):
            for name in axes.keys() - (known := own | of_systems | options):
                raise unknown_name("parameter", name, sorted(known))
        for name in of_systems.intersection(_OF_METHODS):
            is_changed = name in _DEFAULTS and axes[name].values != [_DEFAULTS[name]]
            if is_changed or axes[name].is_swept:
                raise InputError(
                    f"{name} is both an option of the sweep and an argument of the system. "
                    "Rename the system's argument."
                )
        parameters = [name for name in axes if name not in own | options]
        of_data = {name: axes[name] for name in ("system", *parameters, "n_samples")}
        of_methods = {name: axes[name] for name in axes if name in options}
        of_methods |= {name: axes[name] for name in _OF_METHODS}
        n = whole_number("n_realizations", n_realizations, 1)
        n_networks = n * math.prod(len(axis.values) for axis in axes.values())
        if n_networks > MAX_NETWORKS:
            raise InputError(
                f"This sweep holds {n_networks:,} networks and the limit is {MAX_NETWORKS:,}. "
                "Use fewer values or realizations."
            )
        settings = [_setting(**values) for values in _product(of_data)]
        methods = [_method(**values) for values in _product(of_methods)]
        seeds = realization_seeds(seed, n).tolist()
        return cls(of_data | of_methods, settings, methods, seed, seeds)

    def with_arguments(self, changes: dict[str, Any]) -> "Design":
        """The same design with other values for some arguments of its methods."""
        changed = {name: Axis.of(name, value) for name, value in changes.items()}
        return Design.of(self.axes | changed, len(self.seeds), self.seed)


def realization_seeds(seed: int, n_realizations: int) -> np.ndarray:
    """One seed for each realization: the same in every setting, and in a longer sweep."""
    return np.random.SeedSequence(seed).generate_state(n_realizations).astype(np.int64)


def _product(axes: dict[str, Axis]) -> Iterator[dict[str, Any]]:
    for values in itertools.product(*(axis.values for axis in axes.values())):
        yield dict(zip(axes, values, strict=True))


def _options(tool: Any) -> list[str]:
    fields = dataclasses.fields(tool) if dataclasses.is_dataclass(tool) else ()
    return [field.name for field in fields if field.name != "name"]


def _setting(system: Source, n_samples: int, **given: Any) -> Setting:
    own = {k: v for k, v in given.items() if k in system.parameters or system.takes_any}
    system.check(own)
    return Setting(system, whole_number("n_samples", n_samples, 1, limits.MAX_POINTS), own)


def _method(
    selector: Selector, estimator: Estimator, max_lag: int | str, controls: Choice, **given: Any
) -> Method:
    def configured(tool: Any) -> Any:
        options = {name: given[name] for name in _options(tool) if name in given}
        return dataclasses.replace(tool, **options) if options else tool

    testing = as_testing(**{name: given.pop(name) for name in _TESTING})
    if max_lag != "auto":
        max_lag = whole_number("max_lag", max_lag, 1, limits.MAX_LAG)
    selector, estimator, chosen = configured(selector), configured(estimator), Controls.of(controls)
    selector.check(estimator, testing)
    return Method(selector, estimator, max_lag, chosen, testing)
