"""What a user can say about a file."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import pandas as pd

from tetoolkit._runtime.errors import InputError
from tetoolkit.data.tables import Table


@dataclass(frozen=True, kw_only=True)
class Options:
    """The options of `load` that the readers need."""

    sampling_rate: float | None
    variable: str | None
    dims: Sequence[str] | None
    time: Hashable | None
    trial: Hashable | Sequence[Hashable] | None
    pivot: Hashable | None
    header: bool | None
    separator: str | None
    decimal: str | None
    day_first: bool | None
    encoding: str
    missing: Sequence[object] | None
    channels: Sequence[Hashable] | None

    def __post_init__(self) -> None:
        allowed = (["channel", "time"], ["channel", "time", "trial"])
        if self.dims is not None and sorted(self.dims) not in allowed:
            raise InputError(
                "dims must list 'channel', 'time' and, for three axes, 'trial' in the file's "
                f"order, such as ('time', 'channel'), not {self.dims!r}."
            )
        if self.decimal not in (None, ".", ","):
            raise InputError(f"decimal must be '.' or ',', not {self.decimal!r}.")
        if self.separator is not None and len(self.separator) != 1:
            raise InputError(
                f"separator must be one character, or ' ' for any blanks, not {self.separator!r}."
            )

    def table(self, frame: pd.DataFrame) -> Table:
        """``frame`` taken apart, with the columns that the user named in their roles."""
        return Table.of(frame, self.time, self.trial, self.pivot)

    def dims_for(self, shape: tuple[int, ...]) -> tuple[str, ...]:
        """The names of an unlabelled array's axes. Of two, time is the longer one."""
        if self.dims is not None and len(self.dims) == len(shape):
            return tuple(self.dims)
        if self.dims is None and len(shape) == 2 and shape[0] != shape[1]:
            return ("time", "channel") if shape[0] > shape[1] else ("channel", "time")
        example = "('channel', 'time', 'trial')" if len(shape) > 2 else "('time', 'channel')"
        raise InputError(
            f"The data has shape {shape}, and its axes are not named. Name each of them, in "
            f"order, as in dims={example}."
        )
