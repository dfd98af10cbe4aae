"""Where the names, the units and the data are, among the first rows of a table."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import filterfalse
from typing import Any

import numpy as np

from tetoolkit._runtime.errors import InputError
from tetoolkit.data.reading.calendar import PARTS
from tetoolkit.data.reading.headings import COUNTER, LIKELY_TIME, TIME, is_called, key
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
    rf"({_SYMBOL}(\^?-?[\d²³])?([ /*.·]|$))+|\w+/{_SYMBOL}\d?|{_SYMBOL}/\w+|"
    r"[(\[].*[)\]]|[-=_]+|(?i:percent|utc|gmt|a\.u\.|"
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
    def of(cls, rows: Sequence[Row], lines: Any, header: bool | str | None, mark: str) -> "Layout":
        """Skip titles and notes. ``lines`` number the rows, and ``header`` is `load`'s option."""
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
        above: list[int] = []
        for i in filterfalse(is_data, filled[:at]):
            is_sparse_units = i - 1 in above and not rows[i][0] and not any(map(is_value, rows[i]))
            if is_full(i) or is_sparse_units or _are_units(rows[i]):
                above.append(i)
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
        above = above[: above.index(last) + 1]
        block = [rows[i] for i in above]
        after = rows[last + 1] if last + 1 < len(rows) else []
        if block[1:] and after and is_word(after[0]) and not any(after[1:]):  # pandas's index name
            return cls([after[0], *_with_groups(block)[1:]], last + 2)
        return cls.headed(block, [lines[i] for i in above], max(used) + 1, header, last + 1)

    @classmethod
    def headed(cls, block: list[Row], lines: Any, width: int, header: Any, start: int) -> "Layout":
        """The names in a ``block`` of rows, below titles and groups and above units."""
        top = last = len(block) - 1
        # A blank line or a setting such as "Rate,250" ends the header, unless units follow it.
        while top and (
            _are_units(block[top], block[top - 1])
            or (lines[top] - lines[top - 1] == 1 and not any(map(is_value, block[top - 1])))
        ):
            top -= 1
        width = min(width, max(map(len, block[top:])))  # R does not name its row names
        fitting = [i for i in range(top, last) if _could_be_names(block[i], width)] + [last]
        chosen = {"first": fitting[:1], "last": [last]}.get(header, fitting)
        at = _row_of_names(block, chosen, width) + 1
        return cls(_with_groups(block[:at]), start, block[at] if block[at:] else ())


def _row_of_names(block: list[Row], fitting: list[int], width: int) -> int:
    """Of the ``fitting`` rows that hold no units, the only one or the one that heads a clock."""
    units = [i for i in fitting[1:] if _are_units(block[i], block[i - 1])]
    fitting = [i for i in fitting if i not in units and all(block[i][1:width])] or fitting[:1]
    for i in reversed(fitting):
        if any(is_called(field, TIME, LIKELY_TIME, COUNTER) for field in block[i]):
            return i
    upper, lower = block[fitting[0]], block[fitting[-1]]
    if upper[0] and not lower[0]:
        return fitting[0]
    # pandas leaves the first field of each row of names empty.
    if len(fitting) == 1 or width == 1 or not upper[0] or _has_repeats(lower):
        return fitting[-1]
    raise InputError(
        f"The rows {', '.join(upper[:4])!r} and {', '.join(lower[:4])!r} could each be the names. "
        "Load the file with header='first' if the lower holds units, or with header='last' if not."
    )


def _could_be_names(row: Row, width: int) -> bool:
    """Whether a row has another name for each column, and is no setting such as "Rate: 250"."""
    is_whole = len(row) >= width and all(row[1:width]) and not any(row[width:])
    return is_whole and not _has_repeats(row) and not re.search(": |=", " ".join(row))


def _has_repeats(row: Row) -> bool:
    return len(set(filter(None, row))) < sum(map(bool, row))


def _with_groups(block: list[Row]) -> Row:
    """The last row's names, joined with those above if they repeat."""
    if len(block) < 2 or not _has_repeats(block[-1]) or len(block[-2]) != len(block[-1]):
        return block[-1]
    return [f"{name} {group}".strip() for group, name in zip(*block[-2:], strict=True)]


def is_value(field: str) -> bool:
    """Whether a field is a number, a date or a time."""
    return bool(NUMBER.fullmatch(field) or STAMP.match(field))


def is_word(field: str) -> bool:
    """Whether a field is neither a value nor a missing one."""
    return not is_value(field) and field.lower() not in MISSING and set(field) != {"#"}


def _are_units(row: Row, upper: Row = ()) -> bool:
    """Whether half the fields are units, or the one below the heading of the time is."""
    units = {j: field for j, field in enumerate(row) if _UNIT.fullmatch(field)}
    clocks = [j for j, name in enumerate(upper) if is_called(name, TIME, LIKELY_TIME)]
    if any(j in units for j in clocks) and not all(map(_UNIT.fullmatch, upper)):
        return True
    if any(is_called(f, TIME) or (key(f) in PARTS and not _has_repeats(row)) for f in row):
        return False
    # A single letter is as often a name, so those must be more than half.
    return 2 * len(units) + any(len(unit) > 1 for unit in units.values()) > sum(map(bool, row))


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
