"""Where the names, the units and the data are, among the first rows of a table."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from tetoolkit._runtime.errors import InputError
from tetoolkit.data.reading.calendar import PARTS
from tetoolkit.data.reading.headings import TIME, is_called, key
from tetoolkit.data.reading.values import MISSING
from tetoolkit.data.time.stamps import SECONDS_PER_UNIT, STAMP
from tetoolkit.io.numerals import NUMBER, plain_number

Row = Sequence[str]

_SYMBOL = (
    r"([nµμumcdhkMG]?(V|A|s|Hz|m|g|Pa|W|J|N|T|S|K|[lL]|mol|bar)|°.?|deg(rees?)?[ _]?[CFK]?|C|"
    rf"{'|'.join(SECONDS_PER_UNIT)}|yr|rad|dB|[br]pm|pp[mbt]|mmHg|psu|%|1|"
    r"(?i:(volt|count|year|month|metre|meter|litre|liter|gram|watt|dollar|unit)s?|celsius|per))"
)
# Symbols with their powers and quotients, anything in brackets, and what loggers write there.
_UNIT = re.compile(
    rf"({_SYMBOL}(\^?-?[\d²³])?([ /*.·]|$))+|[(\[].*[)\]]|(?i:\w+/\w+|percent|utc|gmt|a\.u\.|-|"
    r"[ymdhs]{2,4}([-/:. ][ymdhs]{2,4})+)|TS|RN|Smp|Avg|Tot|Max|Min|Std|WVc"
)
_BODY_ROWS = 50


@dataclass(frozen=True)
class Layout:
    """A table's column names and units, if it has any, and its first row of data."""

    names: Row | None
    start: int
    units: Row = ()

    @classmethod
    def of(cls, rows: Sequence[Row], header: bool | None, mark: str) -> "Layout":
        """Skip titles and notes. ``header`` says whether there are names."""
        filled = [i for i, row in enumerate(rows) if any(row)]
        if not filled:
            raise InputError("The file holds no data.")
        body = [rows[i] for i in filled[len(filled) // 2 :][-_BODY_ROWS:]]
        columns = [[row[j] for row in body if j < len(row)] for j in range(max(map(len, body)))]
        used = [j for j, fields in enumerate(columns) if any(fields)]
        valued = [j for j in used if sum(map(is_value, columns[j])) > sum(map(is_word, columns[j]))]
        if not valued and len(filled) < 3:
            raise InputError("The file holds no data, only a header or a note.")

        def is_full(i: int) -> bool:
            return 2 * sum(map(bool, rows[i])) > len(used)

        def is_data(i: int) -> bool:
            fields = {j: rows[i][j] for j in valued or used if j < len(rows[i])}
            if not valued:  # symbols throughout: names are the fields that do not come again
                return len(fields) == len(used) and any(f in columns[j] for j, f in fields.items())
            is_filled = len(rows[i]) > max(used) / 2 and set(fields.values()) - {"", "-"}
            return bool(is_filled) and not any(map(is_word, fields.values()))

        # Notes can hold a stray number, so the data begins with three such rows together.
        at = next((k for k in range(len(filled)) if all(map(is_data, filled[k : k + 3]))), None)
        if at is None:
            raise InputError("The file holds no table of numbers. Check the file and separator=.")
        above = [i for i in filled[:at] if not is_data(i) and (is_full(i) or _are_units(rows[i]))]
        if not above and at and sum(map(is_word, rows[filled[at - 1]])) > 1:
            above = [filled[at - 1]]  # too few names are a fault, which must not pass for a title
        if header is False or not above:
            first = next(i for i in filled if is_data(i) and (is_full(i) or i >= filled[at]))
            below = rows[first + 1 : first + _BODY_ROWS]
            if header or (header is None and _are_names(rows[first], [*below, *body], mark)):
                return cls(rows[first], first + 1)
            return cls(None, first)
        # A row with both words and numbers below the names is data with a fault in it.
        worded = [i for i in above if not any(map(is_value, rows[i])) or _are_units(rows[i])]
        last = above[-1] if not worded or _counts_columns(rows[above[-1]][1:]) else worded[-1]
        has_fractions = not all(f.isdigit() for f in rows[last] if NUMBER.fullmatch(f))
        heads_stamps = is_word(rows[last][0]) and all(map(STAMP.match, columns[0]))
        if has_fractions and not (header or heads_stamps or is_called(rows[last][0], TIME)):
            return cls(None, last)
        return cls._headed(rows, above[: above.index(last) + 1])

    @classmethod
    def _headed(cls, rows: Sequence[Row], header: list[int]) -> "Layout":
        """The names among the ``header`` rows: the last that holds no units, with its groups."""
        at, start = len(header) - 1, header[-1] + 1
        while at and _are_units(rows[header[at]], rows[header[at - 1]]):
            at -= 1
        named = [name for name in rows[header[at]] if name]
        if len(set(named)) < len(named) or len(named) < sum(map(bool, rows[header[-1]])):
            at = len(header) - 1  # a title or groups, above names that resemble units
        names, groups = rows[header[at]], rows[header[at] - 1] if header[at] - 1 in header else []
        named = [name for name in names if name]
        if len(set(named)) < len(named) and len(groups) == len(names):
            names = [f"{name} {group}".strip() for name, group in zip(names, groups, strict=True)]
        if at + 1 < len(header):
            return cls(names, start, rows[header[at + 1]])
        below = rows[start] if start < len(rows) else []
        if groups and below and is_word(below[0]) and not any(below[1:]):  # pandas's index name
            return cls([below[0], *names[1:]], start + 1)
        return cls(names, start)


def is_value(field: str) -> bool:
    """Whether a field is a number, a date or a time."""
    return bool(NUMBER.fullmatch(field) or STAMP.match(field))


def is_word(field: str) -> bool:
    """Whether a field is neither a value nor a missing one."""
    return not is_value(field) and field.lower() not in MISSING and set(field) != {"#"}


def _are_units(row: Row, upper: Row = ()) -> bool:
    """Whether most fields are units, or the one below the heading of the time is."""
    is_unit = [bool(_UNIT.fullmatch(field)) for field in row]
    under_time = any(u and is_called(name, TIME) for u, name in zip(is_unit, upper, strict=False))
    names_time = any(is_called(field, TIME) or key(field) in PARTS for field in row)
    return under_time or (2 * sum(is_unit) > sum(map(bool, row)) and not names_time)


def _counts_columns(row: Row) -> bool:
    counts = [[str(first + j) for j in range(len(row))] for first in (0, 1)]
    return len(row) > 1 and list(row) in counts


def _are_names(row: Row, below: Sequence[Row], mark: str) -> bool:
    """Whether a first row of numbers holds names. One that is unlike the data is asked about."""

    def numbers(fields: Row) -> np.ndarray:
        return np.array([float(plain_number(f, mark)) for f in fields if NUMBER.fullmatch(f)])

    if not row[0] and _counts_columns(row[1:]):  # as pandas writes a table without names
        return True
    if any(map(STAMP.match, row)) or len(set(row)) < len(row):
        return False
    are_unlike, columns = [], [j for j, field in enumerate(row) if NUMBER.fullmatch(field)]
    with suppress(ValueError):  # a fault in the numbers, which is named later
        for j in columns:
            first, rest = numbers([row[j]])[0], numbers([r[j] for r in below if j < len(r)])
            is_whole = row[j].isdigit() and np.mean(rest % 1 != 0) > 0.7 if len(rest) else False
            is_far = len(rest) > 9 and np.abs(rest - first).min() > np.ptp(rest)
            are_unlike.append(is_far or (is_whole and len(row) > 1))
    if 2 * sum(are_unlike) <= len(columns) or (row[0] and sum(are_unlike) < len(columns) - 1):
        return False
    if not row[0] or _counts_columns(row):
        return True
    raise InputError(
        f"The first row, {', '.join(row[:6])}, is unlike those below it. If these numbers are the "
        "channels' names, load the file with header=True; if they are a sample, with header=False."
    )
