"""Estimators and selectors are recorded as text, such as "Knn(k=4)", and can be made from it."""

import ast
import re
from collections.abc import Callable, Mapping
from typing import TypeVar

from tetoolkit._runtime.errors import InputError, lookup

T = TypeVar("T")


def from_label(kind: str, label: object, classes: Mapping[str, Callable[..., T]]) -> T:
    """The object behind a name in ``classes``, or behind that name with options in brackets."""
    if not (isinstance(label, str) and (call := re.fullmatch(r"(\w+)\((.*)\)", label))):
        return lookup(kind, label, classes)()
    make = lookup(kind, call[1].lower(), classes)
    try:
        options = re.findall(r"(\w+)=([^,]+)", call[2])
        return make(**{name: ast.literal_eval(value) for name, value in options})
    except InputError:
        raise
    except (SyntaxError, TypeError, ValueError):
        raise InputError(
            f"Cannot read the options of the {kind} {label!r}. Pass the object."
        ) from None
