"""The package's error and warning, and one validator per kind of argument."""

import difflib
import math
import numbers
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")


class InputError(ValueError):
    """Input that cannot be analysed. The message names the cause and the remedy."""


class DataWarning(UserWarning):
    """Input that can be analysed, but holds something that the user should know."""


def unknown_name(kind: str, name: object, known: Iterable[object]) -> InputError:
    """The error for a name that is not among ``known``, with the nearest one suggested."""
    names = [str(each) for each in known]
    by_lower_case = {each.lower(): each for each in names}
    near = difflib.get_close_matches(str(name).lower(), by_lower_case, n=1)
    hint = f" Did you mean {by_lower_case[near[0]]!r}?" if near else ""
    listed = ", ".join(names[:30]) + (", ..." if len(names) > 30 else "")
    return InputError(f"Unknown {kind} {name!r}.{hint} Choose from: {listed}.")


def lookup(kind: str, name: object, table: Mapping[str, T]) -> T:
    """The entry of ``table`` called ``name``."""
    if not isinstance(name, str) or name not in table:
        raise unknown_name(kind, name, table)
    return table[name]


def whole_number(name: str, value: Any, low: int, high: int | None = None) -> int:
    """``value`` as an int, refused unless it is whole and within ``low`` to ``high``."""
    is_whole = isinstance(value, numbers.Integral) and not isinstance(value, bool)
    if not is_whole or value < low or (high is not None and value > high):
        allowed = f"of at least {low:,}" if high is None else f"from {low:,} to {high:,}"
        raise InputError(f"{name} must be a whole number {allowed}, not {value!r}.")
    return int(value)


def real_number(name: str, value: Any, low: float) -> float:
    """``value`` as a float, refused unless it is finite and at least ``low``."""
    if not isinstance(value, numbers.Real) or not math.isfinite(value) or value < low:
        bound = f" of at least {low:g}" if math.isfinite(low) else ""
        raise InputError(f"{name} must be a finite number{bound}, not {value!r}.")
    return float(value)


def as_path(path: Any) -> Path:
    """``path``, refused unless it can name a file."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"Expected the name of a file, not a {type(path).__name__}.")
    return Path(path).expanduser()


def probability(name: str, value: Any) -> float:
    """``value`` as a float, refused unless it lies strictly between 0 and 1."""
    if not isinstance(value, numbers.Real) or not 0 < float(value) < 1:
        raise InputError(f"{name} must be a number between 0 and 1, such as 0.05, not {value!r}.")
    return float(value)
