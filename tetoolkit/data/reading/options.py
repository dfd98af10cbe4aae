"""What a user can say about a file or a table."""

import numbers
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tetoolkit._runtime.errors import InputError, lookup, whole_number
from tetoolkit.data.messages import listed


@dataclass(frozen=True, kw_only=True)
class Options:
    """The options of `te.load`, which documents them."""

    sampling_rate: float | None = None
    channels: Any = None
    variable: str | None = None
    dims: Sequence[str] | None = None
    time: Hashable | None = None
    trial: Any = None
    pivot: Hashable | None = None
    header: bool | int | str | None = None
    first_row: int | None = None
    names: Sequence[str] | None = None
    separator: str | None = None
    decimal: str | None = None
    day_first: bool | None = None
    encoding: str = "utf-8-sig"
    missing: Any = None

    def __post_init__(self) -> None:
        as_rate("sampling_rate", self.sampling_rate)
        allowed = (["channel", "time"], ["channel", "time", "trial"])
        if self.dims is not None and sorted(self.dims) not in allowed:
            raise InputError(
                "dims must list 'channel', 'time' and, for three axes, 'trial' in the file's "
                f"order, such as ('time', 'channel'), not {self.dims!r}."
            )
        if not isinstance(self.header, bool) and self.header not in (None, "first", "last"):
            whole_number("header, unless True, False, 'first' or 'last',", self.header, 1)
        if self.first_row is not None:
            whole_number("first_row", self.first_row, self.header_line + 1)
        if self.decimal not in (None, ".", ","):
            raise InputError(f"decimal must be '.' or ',', not {self.decimal!r}.")
        if self.separator is not None and len(self.separator) != 1:
            raise InputError(
                f"separator must be one character, or ' ' for any blanks, not {self.separator!r}."
            )

    @property
    def header_line(self) -> int:
        """The line that ``header`` names, or 0."""
        return 0 if isinstance(self.header, bool | str | None) else self.header

    def choose(self, kind: str, named: Mapping[str, Any], candidates: list[str]) -> Any:
        """The part of a file that ``variable`` names, or else the only one of ``candidates``."""
        if self.variable is None and len(candidates) > 1:
            raise InputError(
                f"The {kind}s {listed(candidates)} could each be the recording. Choose one, as in "
                f"variable={candidates[0]!r}."
            )
        return lookup(kind, candidates[0] if self.variable is None else self.variable, named)


def as_rate(name: str, rate: Any) -> float | None:
    """``rate`` as a float, refused unless it is positive or None."""
    if rate is not None and not (isinstance(rate, numbers.Real) and 0 < float(rate) < float("inf")):
        raise InputError(f"{name} must be a positive number of Hz, not {rate!r}.")
    return None if rate is None else float(rate)
