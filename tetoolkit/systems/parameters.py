"""The numeric parameters of systems and flaws."""

import math
import numbers
from typing import Any, NamedTuple

from tetoolkit._runtime.errors import InputError


class Slider(NamedTuple):
    """A parameter's default, and a range that is worth exploring and does not diverge."""

    default: float
    low: float
    high: float


def real_number(name: str, value: Any, low: float) -> float:
    """``value`` as a float, refused unless it is finite and at least ``low``."""
    if not isinstance(value, numbers.Real) or not math.isfinite(value) or value < low:
        bound = f" of at least {low:g}" if math.isfinite(low) else ""
        raise InputError(f"{name} must be a finite number{bound}, not {value!r}.")
    return float(value)
