"""What every result records about how it was made."""

import secrets
from typing import Any

import numpy as np

from tetoolkit._runtime.errors import whole_number
from tetoolkit._runtime.version import FORMAT_VERSION, __version__


def resolve_seed(seed: int | None) -> int:
    """``seed`` itself, or a fresh one for ``None``, so that a result can always be repeated."""
    return secrets.randbits(31) if seed is None else whole_number("seed", seed, 0, 2**63 - 1)


def provenance(**settings: Any) -> dict[str, Any]:
    """The ``attrs`` of a result, in types that netCDF can store. ``None`` is left out."""
    entries = {"units": "nats", **settings}
    return {
        **{name: _storable(value) for name, value in entries.items() if value is not None},
        "tetoolkit_version": __version__,
        "format_version": FORMAT_VERSION,
    }


def _storable(value: Any) -> Any:
    if isinstance(value, bool | np.bool_):
        return int(value)
    if isinstance(value, int | float | np.number):
        return value
    if isinstance(value, list | tuple | range | np.ndarray):
        items = np.asarray(value)
        is_numeric = items.dtype.kind in "iuf" and items.size > 0
        return items.tolist() if is_numeric else ", ".join(map(str, value))
    return str(value)
