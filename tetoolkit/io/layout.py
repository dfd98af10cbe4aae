"""Where the header and the data are, among the first rows of a table as people save it."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from tetoolkit._runtime.errors import InputError
from tetoolkit.data.cells import MISSING
from tetoolkit.data.dates import STAMP
from tetoolkit.io.numerals import NUMBER

Row = Sequence[str]

_UNIT = re.compile(
    r"[(\[].*[)\]]|units?|[mµμuk]?(V|s|Hz)|sec|seconds|min|bpm|mmHg|%|°[CF]|a\.u\.|m[3³]?/s|[cm]m"
)
_BODY_ROWS = 50


@dataclass(frozen=True)
class Layout:
    """A table's column names, if it has any, and its first row of data."""

    names: list[str] | None
    start: int

    @classmethod
    def of(cls, rows: Sequence[Row], header: bool | None) -> "Layout":
        """Skip titles, notes and a row of units. ``header`` says whether there are names."""
        filled = [i for i, row in enumerate(rows) if any(row)]
        if not filled:
            raise InputError("The file holds no data.")
        body = [rows[i] for i in filled[len(filled) // 2 :][-_BODY_ROWS:]]
        columns = [[row[j] for row in body if j < len(row)] for j in range(max(map(len, body)))]
        used = [j for j, cells in enumerate(columns) if any(cells)]
        valued = [j for j in used if sum(map(is_value, columns[j])) > sum(map(is_word, columns[j]))]

        if not valued and len(filled) < 3:
            raise InputError("The file holds no data, only a header or a note.")

        def is_full(i: int) -> bool:
            return 2 * sum(map(bool, rows[i])) > len(used)

        def is_data(i: int) -> bool:
            cells = {j: rows[i][j] for j in valued or used if j < len(rows[i])}
            if not valued:  # symbols throughout: names are the cells that do not come again
                return len(cells) == len(used) and any(c in columns[j] for j, c in cells.items())
            return len(rows[i]) > max(used) / 2 and _holds_data(list(cells.values()))

        # Notes can hold a stray number, so the data begins with three such rows together.
        at = next((k for k in range(len(filled)) if all(map(is_data, filled[k : k + 3]))), None)
        if at is None:
            raise InputError("The file holds no table of numbers. Check the file and separator=.")
        above = [i for i in filled[:at] if is_full(i) and not is_data(i)]
        if not above and at and sum(map(is_word, rows[filled[at - 1]])) > 1:
            above = [filled[at - 1]]  # too few names are a fault, which must not pass for a title
        if header is False or not above:
            first = next(i for i in filled if is_data(i) and (is_full(i) or i >= filled[at]))
            if header or (header is None and _is_numbering(rows[first], body)):
                return cls(list(rows[first]), first + 1)
            return cls(None, first)
        # A row with both words and numbers below the names is data with a fault in it.
        last = next((i for i in reversed(above) if not any(map(is_value, rows[i]))), above[-1])
        numbers = [cell for cell in rows[last] if NUMBER.fullmatch(cell)]
        heads_stamps = is_word(rows[last][0]) and all(map(STAMP.match, columns[0]))
        if last != above[-1] and _is_numbering(rows[above[-1]], body):
            last = above[-1]
        elif not all(map(str.isdigit, numbers)) and not (header or heads_stamps):
            return cls(None, last)
        names = last
        if above.index(last) > 0 and _are_units(rows[last]):
            names = above[above.index(last) - 1]
        return cls._headed(rows, names, last + 1, has_groups=names - 1 in above)

    @classmethod
    def _headed(cls, rows: Sequence[Row], at: int, start: int, has_groups: bool) -> "Layout":
        """The names in row ``at``, with the rest of a header of two levels as pandas writes it."""
        names = list(rows[at])
        named = [name for name in names if name]
        if has_groups and len(set(named)) < len(named) and len(rows[at - 1]) == len(names):
            names = [
                f"{name} {group}".strip() for name, group in zip(names, rows[at - 1], strict=True)
            ]
        below = rows[start] if start < len(rows) else []
        if has_groups and below and is_word(below[0]) and not any(below[1:]):
            return cls([below[0], *names[1:]], start + 1)
        return cls(names, start)

    def labels(self, width: int) -> list[Hashable]:
        """A label for each of ``width`` columns: its name, or its number from 1."""
        names = [*(self.names or []), *[""] * width][:width]
        return [name or number for number, name in enumerate(names, 1)]


def is_value(cell: str) -> bool:
    """Whether a cell is a number, a date or a time."""
    return bool(NUMBER.fullmatch(cell) or STAMP.match(cell))


def is_word(cell: str) -> bool:
    """Whether a cell is neither a value nor a missing one."""
    return not is_value(cell) and cell.lower() not in MISSING


def _holds_data(cells: Row) -> bool:
    return any(map(is_value, cells)) and not any(map(is_word, cells))


def _is_numbering(row: Row, body: Sequence[Row]) -> bool:
    """Whether a row numbers the columns, as in ``,0,1,2``, and cannot be one of the data."""
    cells = [cell for cell in row if NUMBER.fullmatch(cell)]
    if len(cells) < 2 or not all(map(str.isdigit, cells)) or int(cells[0]) > 1:
        return False
    counts = [int(cell) - int(cells[0]) for cell in cells] == list(range(len(cells)))
    fractions = any(
        NUMBER.fullmatch(c) and not c.lstrip("-").isdigit() for r in body for c in r[1:]
    )
    return counts and (fractions or not is_value(row[0]))


def _are_units(row: Row) -> bool:
    cells = [cell for cell in row if cell]
    return 2 * sum(bool(_UNIT.fullmatch(cell)) or cell == "-" for cell in cells) > len(cells)
