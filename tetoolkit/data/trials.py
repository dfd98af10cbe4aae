"""Baselines that differ between trials, and an evoked response that all trials share.

Either is a common cause that passes for links. Subtracting it has a price too, so each is removed
only where a test finds it, and then from all channels alike.
"""

from dataclasses import dataclass

import numpy as np

from tetoolkit.data.baselines import without_baselines
from tetoolkit.data.evoked import has_evoked, without_evoked


@dataclass(frozen=True)
class TrialEffects:
    """Which of the two effects a recording has. False when it has neither."""

    cleaned: np.ndarray  # the values without them
    baselines: bool = False
    evoked: bool = False

    @classmethod
    def of(cls, values: np.ndarray) -> "TrialEffects":
        """Test and clean ``(channel, trial, time)`` values."""
        if min(values.shape[1:]) < 2:
            return cls(values)
        evoked = has_evoked(values)
        cleaned = without_evoked(values) if evoked else values
        level = without_baselines(cleaned)
        return cls(cleaned if level is None else level, level is not None, evoked)

    def __bool__(self) -> bool:
        return self.baselines or self.evoked

    def __str__(self) -> str:
        found = {"different baselines": self.baselines, "a shared evoked response": self.evoked}
        return " and ".join(name for name, present in found.items() if present)
