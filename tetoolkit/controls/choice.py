"""Which controls run, and which channels the user knows to be set from outside."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from tetoolkit._runtime.errors import InputError, unknown_name

#: The controls that act before the search, and those that judge its links afterwards.
BEFORE = ("trend", "season", "line", "step", "evoked response", "trial baselines", "artefacts")
AFTER = ("mixing", "common signal", "sensor noise", "filtering", "shared volatility")
NAMES = BEFORE + AFTER

#: What users pass as ``controls=``.
Choice = bool | str | Iterable[str]


@dataclass(frozen=True)
class Controls:
    """The chosen controls. It is false when there are none, and ``name in controls`` works."""

    names: tuple[str, ...] = NAMES
    inputs: tuple[int, ...] = ()  # the positions of channels that are set from outside
    known_to_mix: bool = False  # as electrodes on one head are, so flaws need not be proved

    @classmethod
    def of(cls, given: Any, inputs: Iterable[int] = ()) -> "Controls":
        """Check True, False, a list of names, or a text of names with commas between them."""
        if isinstance(given, Controls):
            given = given.names
        elif isinstance(given, int | np.bool_ | np.integer):
            given = NAMES if given else ()
        elif isinstance(given, str):
            given = [name.strip() for name in given.split(",")]
        elif not isinstance(given, Iterable):
            raise InputError(f"controls must be True, False or a list of names, not {given!r}.")
        names = [str(name) for name in given]
        if unknown := [name for name in names if name not in NAMES]:
            raise unknown_name("control", unknown[0], NAMES)
        return cls(tuple(name for name in NAMES if name in names), tuple(sorted(inputs)))

    def __bool__(self) -> bool:
        return bool(self.names)

    def __contains__(self, name: str) -> bool:
        return name in self.names

    @property
    def recorded(self) -> bool | str:
        """The choice as a result's attribute, which `of` reads again."""
        return bool(self) if self.names in (NAMES, ()) else ", ".join(self.names)


ALL, NONE = Controls(), Controls(())
