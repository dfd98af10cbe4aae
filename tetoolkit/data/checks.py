"""The checks that every measure and selector makes before it computes."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tetoolkit._runtime.errors import InputError, whole_number
from tetoolkit._runtime.events import warn
from tetoolkit._runtime.limits import MAX_LAG
from tetoolkit.data.messages import listed, subject
from tetoolkit.data.recording import Recording, as_list
from tetoolkit.estimators.base import standardise

# Most channels are told from flat ones and from each other by this many samples.
_GLANCE = 256
_ROWS_PER_STATE = 5


def as_lags(name: str, lags: Any, low: int = 1, *, may_be_empty: bool = False) -> list[int]:
    """One lag or several, sorted and each once."""
    checked = {whole_number(f"Each lag in {name}", lag, low, MAX_LAG) for lag in as_list(lags)}
    if not checked and not may_be_empty:
        raise InputError(f"{name} is empty. Give at least one lag, such as [1].")
    return sorted(checked)


def require_rows(usable: int, needed: int, what: str = "This estimate") -> None:
    """Refuse too few complete rows. ``what`` starts the sentence."""
    if usable < needed:
        raise InputError(
            f"{what} needs at least {needed:,} rows and has {max(usable, 0):,} usable. A row is a "
            "time point whose past, up to the largest lag, has no gap. Use more data, smaller "
            "lags or fewer variables."
        )


def warn_undersampled(n_rows: int, n_states: float) -> None:
    """Warn when ``n_rows`` cannot fill the ``n_states`` joint states of some symbols."""
    if n_rows < _ROWS_PER_STATE * n_states:
        warn(
            f"Undersampling: {n_rows:,} rows are spread over {min(n_states, 1e300):,.7g} possible "
            "joint states, so the value is biased upwards. Judge it against its surrogates, or "
            "use fewer bins or symbols, or shorter histories."
        )


@dataclass(frozen=True)
class Screening:
    """The channels that carry no information of their own, by position."""

    flat: list[int]  # constant, or missing throughout
    copies: dict[int, int]  # each copy's original, up to shift and scale

    @classmethod
    def of(cls, values: np.ndarray) -> "Screening":
        """Screen ``(channel, trial, time)`` values."""
        series = values.reshape(len(values), -1)
        shapes = _unit_length(series[:, :: max(1, series.shape[1] // _GLANCE)])
        # A sparse channel can look flat in so few samples, so such channels are examined in full.
        blank = ~shapes.any(axis=1)
        flat = [i for i in np.flatnonzero(blank).tolist() if not _unit_length(series[[i]]).any()]
        alike = (np.abs(shapes @ shapes.T) > 1 - 1e-9) | np.outer(blank, blank)
        copies: dict[int, int] = {}
        for later, earlier in np.argwhere(np.tril(alike, -1)).tolist():
            is_open = not {later, earlier} & {*flat, *copies}
            if is_open and _are_copies(series[[earlier, later]].astype(np.float64)):
                copies[later] = earlier
        return cls(flat, copies)

    def describe(self, recording: Recording) -> dict[str, str]:
        """A sentence about the flat channels and one about the copies, where there are any."""
        names, found = recording.channels, {}
        if self.flat:
            found["flat"] = (
                f"{subject(names[i] for i in self.flat)} is flat (constant or empty), so "
                "it carries no information and has no links."
            )
        if self.copies:
            found["copies"] = (
                f"{subject(names[i] for i in self.copies)} is a copy of "
                f"{listed(names[i] for i in self.copies.values())}, so their influences cannot be "
                "told apart. In a network, only the original counts as a source."
            )
        return found


def screen_channels(recording: Recording) -> Screening:
    """Find the flat channels and the copies, and name them in warnings."""
    screening = Screening.of(recording.values)
    for message in screening.describe(recording).values():
        warn(message)
    return screening


def _are_copies(pair: np.ndarray) -> bool:
    first, second = _unit_length(pair)
    if abs(first @ second) < 1 - 1e-12:
        return False
    # One huge shared artefact also gives a perfect correlation, but not the same ups and downs.
    first, second = np.nan_to_num(np.sign(np.diff(pair)))
    return bool(abs(first @ second) >= 0.9 * max(first @ first, second @ second))


def _unit_length(series: np.ndarray) -> np.ndarray:
    """Each row centred and of length 1; 0 where it is missing, and throughout if it is flat."""
    scaled = np.nan_to_num(standardise(series), copy=False)
    return scaled / np.linalg.norm(scaled, axis=1, keepdims=True).clip(1)
