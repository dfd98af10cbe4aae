"""Where the names, the units and the data are, among the first rows of a table."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise, takewhile, zip_longest
from statistics import mode
from typing import Any

import numpy as np

from tetoolkit._runtime.errors import InputError
from tetoolkit.data.reading.calendar import PARTS
from tetoolkit.data.reading.headings import COUNTER, LIKELY_TIME, TIME, is_called, key
from tetoolkit.data.reading.options import Options
from tetoolkit.data.reading.values import MISSING
from tetoolkit.data.recording import as_list
from tetoolkit.data.time.stamps import SECONDS_PER_UNIT, STAMP
from tetoolkit.io.numerals import NUMBER, plain_number

Row = Sequence[str]
#: The fields of each line, by its number from 1.
Rows = dict[int, Row]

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
    """The line on which a table's data begins, and its names and units if it has any."""

    start: int
    names: Row | None = None
    units: Row = ()


def find_layout(
    rows: Rows, options: Options, mark: str, separator: str = "", comments: Rows | None = None
) -> Layout:
    """The layout that ``options`` state, or that of a plain header. Any other is asked about."""
    rows, line = {n: row for n, row in rows.items() if any(row)}, options.header_line
    start, above, width = _first_data(rows, options)
    if not options.first_row and options.header is not False:
        start, above = _below_numbers(rows, start, above or [line] * bool(line), options, mark)
    if options.names is not None:
        if not width <= len(given := as_list(options.names)) <= max(map(len, rows.values())):
            raise InputError(f"names has {len(given)} entries, and the table {width} columns.")
        return Layout(start, list(map(str, given)))
    if options.header is False:
        return Layout(start)
    # NumPy writes the names as a comment just above the data, and loggers add units.
    notes = {n: row for n, row in (comments or {}).items() if any(map(is_word, row))}
    nearest = takewhile(lambda n: len(notes.get(n, ())) == width, range(start - 1, start - 4, -1))
    rows, above = dict(sorted((notes | rows).items())), above or sorted(nearest)
    if not above:
        return Layout(start)
    if line and line not in rows:
        raise InputError(f"header={line} names no line with names. Lines are counted from 1.")
    if not (line := line or _line_of_names(rows, above, width, options.header)):
        raise _not_plain("it is unclear which holds the names", rows, start, width)
    names = _with_groups(rows[line], rows.get(line - 1, ()))
    firsts = [row[0] for n, row in rows.items() if n >= start]
    if len(names) == width - 1 and separator != "," and not _has_repeats(firsts):
        names = ["", *names]  # R leaves its row names unnamed
    if len(names) < width or (len(names) > width and separator == " "):
        reason = f"the header has {len(names)} names and the rows have {width} fields"
        raise _not_plain(reason, rows, start, width, line)
    after = min(n for n in rows if n > line)
    below = rows[after] if after < start else ()
    if line - 1 in above and after not in above and below and not any(below[1:]):  # pandas's index
        names = [below[0], *names[1:]]
    return Layout(start, names, below)


def _first_data(rows: Rows, options: Options) -> tuple[int, list[int], int]:
    """The first line of data, those above it that may be its header, and its number of columns."""
    lines = [n for n in rows if n > options.header_line]
    body = [rows[n] for n in lines[len(lines) // 2 :] if n >= (options.first_row or 0)]
    columns = [list(filter(None, column)) for column in zip_longest(*body[-_BODY_ROWS:])]
    columns = columns[: mode(map(len, body or [()]))]  # a note may be longer than a row
    used = [j for j, fields in enumerate(columns) if fields]
    valued = [j for j in used if sum(map(is_value, columns[j])) > sum(map(is_word, columns[j]))]
    if not used or (not valued and len(lines) < 3):
        raise InputError("The file holds no data, only a header or a note.")
    width = used[-1] + 1

    def is_full(n: int) -> bool:
        return 2 * sum(map(bool, rows[n])) > len(used)

    def is_data(n: int) -> bool:
        fields = {j: rows[n][j] for j in valued or used if j < len(rows[n])}
        if not valued:  # symbols throughout: names are the fields that do not come again
            return len(fields) == len(used) and any(f in columns[j] for j, f in fields.items())
        is_filled = 2 * len(rows[n]) >= width and set(fields.values()) - {"", "-"}
        return bool(is_filled) and not any(map(is_word, fields.values()))

    def is_heading(n: int) -> bool:
        row = rows[n][:width]
        is_worded = not any(map(is_value, row)) or row[0].endswith(("=", ":"))
        return is_worded or _are_units(row) or _counts_columns(row[1:])

    # Notes can hold a stray number, so the data begins with three such rows together.
    runs = (n for k, n in enumerate(lines) if all(map(is_data, lines[k : k + 3])))
    if (start := options.first_row or next(runs, None)) is None:
        raise InputError("The file holds no table of numbers. Give separator= or first_row=.")
    worded = [n for n in lines if n < start and not is_data(n)]
    above = [n for n in worded if is_full(n) or _are_units(rows[n]) or not rows[n][0]]
    above = above or [n for n in worded[-1:] if sum(map(is_word, rows[n])) > 1]
    if options.first_row:
        return start, above, width
    # A row of both words and numbers is faulty data, unless it is the only row that can be names.
    while above and not is_heading(above[-1]):
        row, is_headed = rows[above[-1]], options.header_line or any(map(is_heading, above))
        is_named = options.header or is_called(row[0], TIME) or all(map(STAMP.match, columns[0]))
        if not is_headed and (is_named or all(map(str.isdigit, filter(NUMBER.fullmatch, row)))):
            break
        start = above.pop()
    below = (n for n in lines if n > max(above, default=0) and is_data(n) and is_full(n))
    return min(start, next(below, start)), above, width


def _below_numbers(
    rows: Rows, start: int, above: list[int], options: Options, mark: str
) -> tuple[int, list[int]]:
    """Move ``start`` down if the first row of numbers holds names, and ask if that is unclear."""
    row, lines = rows[start], [n for n in rows if n >= start]
    # Loggers write a rate or a count once for each column.
    n_stated = len([*takewhile(lambda n: len(set(rows[n]) - {"", "0"}) == 1, lines[:3])])
    if len(lines) < 2 or (above and not n_stated):
        return start, above
    rest = lines[max(1, n_stated) :]
    sample = [rows[n] for n in {*rest[:_BODY_ROWS], *rest[-_BODY_ROWS:]}]
    is_unlike = _is_unlike(row, sample, mark, bool(above))
    counts = _counts_columns(row) if is_unlike else not row[0] and _counts_columns(row[1:])
    if not above and (options.header or counts or (is_unlike and not row[0])):
        return lines[1], [start]
    if is_unlike:
        ways = {
            "header=True if they are the channels' names": not above and not _has_repeats(row),
            f"first_row={rest[0]} if they are settings": True,
            f"{f'first_row={start}' if above else 'header=False'} if they are a sample": row[0],
        }
        raise InputError(
            f"The numbers on line {start} ({' | '.join(row[:6])}) are unlike those below. Load the "
            f"file with {', or with '.join(filter(ways.get, ways))}."
        )
    return start, above


def _line_of_names(rows: Rows, above: list[int], width: int, header: Any) -> int:
    """Of the lines ``above`` the data, that of the names, or 0 if it is in doubt."""
    block = above[-1:]
    # A blank line or a setting such as "Rate,250" ends the header, unless units follow it.
    for n in reversed(above[:-1]):
        is_next = block[0] - n == 1 and not any(map(is_value, rows[n]))
        if not (is_next or _are_units(rows[block[0]], rows[n])):
            break
        block.insert(0, n)
    width = min(width, max(len(rows[n]) for n in block))  # R does not name its row names
    fitting = [n for n in block[:-1] if _could_be_names(rows[n], width)]
    fitting = [n for n in fitting if not any(rows[n][width:])] + block[-1:]
    if header in ("first", "last"):
        return fitting[0 if header == "first" else -1]
    units = [
        n for upper, n in pairwise(block) if n > fitting[0] and _are_units(rows[n], rows[upper])
    ]
    named = [n for n in fitting if n not in units and all(rows[n][1:width])] or fitting[:1]
    clocks = [n for n in named if any(is_called(f, TIME, LIKELY_TIME, COUNTER) for f in rows[n])]
    upper, lower = rows[named[0]], rows[named[-1]]
    if len(above) > 1 and all(rows[n][0].endswith(("=", ":")) for n in above[-2:]):
        return 0  # a list of settings
    if clocks or (upper[0] and not lower[0]):
        return clocks[-1] if clocks else named[0]
    if _has_repeats(_with_groups(lower, rows.get(named[-1] - 1, ()))) and len(block) > 1:
        return 0
    # pandas leaves the first field of each row of names empty.
    return named[-1] if len(named) == 1 or width == 1 or not upper[0] or _has_repeats(lower) else 0


def _not_plain(reason: str, rows: Rows, start: int, width: int, ruled_out: int = 0) -> InputError:
    """The question about the lines above the data, which it quotes."""
    lines = [n for n in rows if n < start][-12:]
    quoted = "".join(f"\n{n:>5}: {' | '.join(rows[n])[:80]}" for n in lines)
    named = [n for n in lines if n != ruled_out and _could_be_names(rows[n], width)]
    choices = [f"header={n}" for n in named if all(map(is_word, rows[n][1:width]))][:2]
    return InputError(
        f"The lines above the data are no plain header: {reason}.{quoted}\nLoad the file with "
        f"{' or '.join(choices) or 'header='} for the line of names, with names= for your own, or "
        f"with header=False for numbers. first_row= moves the data's start from line {start}."
    )


def _could_be_names(row: Row, width: int) -> bool:
    """Whether a row has another name for each column, and is no setting such as "Rate: 250"."""
    is_whole = len(row) >= width and all(row[1:width]) and not _has_repeats(row)
    return is_whole and not any(re.search(": |=.", field) for field in row)


def _has_repeats(row: Row) -> bool:
    return len(set(filter(None, row))) < sum(map(bool, row))


def _with_groups(names: Row, upper: Row) -> Row:
    """``names``, joined with the groups above if they repeat. A group may span merged cells."""
    if not _has_repeats(names) or len(upper) != len(names):
        return names
    groups = [next(filter(None, upper[j::-1]), "") for j in range(len(upper))]
    return [f"{name} {group}".strip() for name, group in zip(names, groups, strict=True)]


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


def _is_unlike(row: Row, below: Sequence[Row], mark: str, is_headed: bool) -> bool:
    """Whether most numbers of a row lie far from those below, or are whole above fractions."""
    are_unlike, may_be_names = [], not is_headed and len(row) > 1 and not _has_repeats(row)
    with suppress(ValueError):  # a fault in the numbers, which is named later
        for field, *fields in zip_longest(row, *below, fillvalue=""):
            if NUMBER.fullmatch(field):
                texts = filter(NUMBER.fullmatch, [field, *fields])
                first, *rest = (float(plain_number(text, mark)) for text in texts)
                is_whole = field.isdigit() and sum(v % 1 != 0 for v in rest) > 0.7 * len(rest)
                is_far = len(rest) > 9 and np.abs(np.subtract(rest, first)).min() > np.ptp(rest)
                are_unlike.append(is_far or (is_whole and may_be_names))
    n_needed = max(len(are_unlike) // 2 + 1, (len(are_unlike) - 1) * bool(row[0]), 2 * is_headed)
    return sum(are_unlike) >= n_needed and not any(map(STAMP.match, row))
