"""Numbers such as -999 that stand for a missing value."""

from collections.abc import Hashable

import numpy as np

from tetoolkit.data import warn
from tetoolkit.data.messages import listed, subject

_NINES = [99.9, 99.99, 999, 999.9, 999.99, 9999, 9999.9, 9999.99, 99999, 99999.9, 999999]
_USUAL_CODES = {-99, *_NINES, *(-code for code in _NINES)}


def without_sentinels(channels: dict[Hashable, np.ndarray]) -> dict[Hashable, np.ndarray]:
    """``channels`` with NaN for the usual codes, where they lie far outside all other values."""
    found = {label: code for label, cells in channels.items() if (code := _sentinel(cells))}
    if found:
        warn(
            f"{subject(found)} holds {listed(dict.fromkeys(found.values()))}, far from its other "
            "values. That is taken as a code for missing. Use missing= to name the codes "
            "yourself, or with none listed to keep all values."
        )
    masked = {
        name: np.where(channels[name] == c, np.nan, channels[name]) for name, c in found.items()
    }
    return channels | masked


def _sentinel(cells: np.ndarray) -> float | None:
    if cells.dtype.kind not in "if":
        return None
    for code in _USUAL_CODES & {np.fmin.reduce(cells).item(), np.fmax.reduce(cells).item()}:
        others = np.unique(cells[(cells != code) & ~np.isnan(cells)])
        if len(others) > 2 and np.abs(others - code).min() > np.ptp(others):
            return code
    return None
