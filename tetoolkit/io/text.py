"""CSV, TSV and whitespace tables."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from itertools import compress, islice, repeat, takewhile
from pathlib import Path

import numpy as np
import pandas as pd

from tetoolkit._runtime.errors import InputError
from tetoolkit._runtime.limits import check_memory
from tetoolkit.data import warn
from tetoolkit.data.reading.headings import LIKELY_TRIAL, TRIAL, is_called
from tetoolkit.data.reading.options import Options
from tetoolkit.data.reading.roles import Table
from tetoolkit.data.reading.values import MISSING, SURELY_MISSING
from tetoolkit.io.grid import HEAD, from_body, from_grid, runs_across
from tetoolkit.io.layout import Layout, Row, is_value, is_word
from tetoolkit.io.numerals import NUMBER, decimal_mark

# Neither a spreadsheet's error, such as #N/A, nor its ##### for a narrow column is a comment.
_COMMENT = re.compile(r"\s*(?!#(N/A|NA\b|NV\b|[A-Z/0]+[!?]|#+ *[,;|\t]|#+ +[-+.\d#]))(#|%|//)+")
_NUMBERS_ONLY = re.compile(r"[-+.,;|\s\deE]*")
_DECIMAL_COMMA = re.compile(r" *-?\d+(,\d+)? *")
_SEPARATORS = "\t;|, "  # the earlier wins where two fit equally
# A comma belongs in a stamp only before the year or a fraction of a second.
_SEPARATOR_IN_STAMP = re.compile(r"[;|]|,(?! \d{4}\b|\d+$)")
_SAMPLE = 50  # lines that show the separator and the width
_MISSING_NUMBERS = [spell(text) for text in MISSING for spell in (str.lower, str.upper, str.title)]


def read_text(path: Path, options: Options) -> Table:
    """The table in a text file."""
    lines, numbers, comments = _lines(path, options.encoding)
    sample = lines[len(lines) // 2 :: max(1, len(lines) // (2 * _SAMPLE))]
    separator = options.separator or _separator(sample)
    if separator == "," and not options.separator and _is_one_column(lines, sample, options):
        separator = ";"
    mark = options.decimal or _decimal_mark(lines, separator)
    head = _split(lines[:HEAD], separator)
    if runs_across(head, len(lines), options):
        grid = pd.DataFrame(_split(lines, separator), index=numbers).replace("", np.nan)
        return from_grid(grid, mark, options, "line")
    layout = Layout.of(head, numbers, options.header, mark)
    width = Counter(map(len, _split(sample, separator))).most_common(1)[0][0]
    if layout.names is None and options.header is not False:
        # NumPy's savetxt writes the names as a comment just above the data, and loggers add units.
        above = (comments.get(n, "") for n in range(numbers[layout.start] - 1, 0, -1))
        rows = _split(islice(above, 3), separator)
        block = [*takewhile(lambda row: len(row) == width and any(map(is_word, row)), rows)][::-1]
        if block:
            layout = Layout.headed(block, range(len(block)), width, options.header, layout.start)
    layout = _fitted(layout, head[layout.start :], width, separator)
    width = max(width, len(layout.names or []))
    lines, numbers = lines[layout.start :], numbers[layout.start :]
    if not lines:
        raise InputError("The file holds no data below its header.")
    body = _body(_of_width(lines, numbers, separator, width), separator, mark, width)
    body = body.set_axis(numbers[: len(body)])
    is_empty = body.isna().all(axis=1).to_numpy(copy=True)
    is_empty[is_empty] = [not line.strip(f'{separator} "') for line in compress(lines, is_empty)]
    # A row that is commented out is an empty one, and so is a blank line in a single column.
    # A comment such as "trial 2" counts as a blank line.
    empty = [n for n, text in comments.items() if _NUMBERS_ONLY.fullmatch(text)]
    words = {n: text.strip(" 0123456789:") for n, text in comments.items()}
    remarks = [n for n, word in words.items() if not is_called(word, TRIAL, LIKELY_TRIAL)]
    blank = np.setdiff1d(np.arange(numbers[-1]), np.append(numbers, remarks), True)
    if width == 1 and len(blank) < len(lines) - 1:
        empty, blank = [*empty, *blank], blank[:0]
    empty = sorted([*empty, *body.index[is_empty]])
    return from_body(body[~is_empty], layout, mark, "line", empty, blank)


def _is_one_column(lines: list[str], sample: list[str], options: Options) -> bool:
    """Whether lines such as 1,5 hold one number with a decimal comma, and not two whole ones."""
    if not all(map(_DECIMAL_COMMA.fullmatch, sample)) or options.decimal:
        return options.decimal == "," and all(map(_DECIMAL_COMMA.fullmatch, sample))
    has_two_names = any("," in line and re.search("[^-\\d, ]", line) for line in lines[:HEAD])
    are_symbols = len({field for line in sample for field in line.split(",")}) < 10 < len(sample)
    if not re.search(r",0\d|-0,", " ".join(sample)) and (has_two_names or are_symbols):
        return False
    raise InputError(
        f"The line {sample[0]!r} may hold one number or two. Load the file with decimal=',' for "
        "one, or with separator=',' for two."
    )


def _lines(path: Path, encoding: str) -> tuple[list[str], np.ndarray, dict[int, str]]:
    """The lines that hold something, their numbers from 1, and the comments by line number."""
    check_memory(8 * path.stat().st_size, "Reading the file", "Save it as .npy, or split it.")
    try:
        text = path.read_text(encoding=encoding)
    except (UnicodeError, LookupError):
        raise InputError(
            f"The file is not text in the encoding {encoding!r}. Save it as UTF-8, or name its "
            "encoding: encoding='cp1252' for Excel's CSV on Windows, or encoding='utf-16' for its "
            "Unicode text."
        ) from None
    lines = text.rstrip("\n\x1a").split("\n")
    kept = np.fromiter(map(bool, map(str.strip, lines, repeat(" "))), bool, len(lines))
    last_mark = max(map(text.rfind, "#%/"))  # as a rule near the top, which saves most lines a look
    matches = map(_COMMENT.match, lines[: text.count("\n", 0, last_mark + 1) + 1])
    comments = {number: m.string[m.end() :] for number, m in enumerate(matches, 1) if m}
    kept[[number - 1 for number in comments]] = False
    if not kept.any():
        raise InputError("The file holds no data.")
    return list(compress(lines, kept.tolist())), np.flatnonzero(kept) + 1, comments


def _split(lines: Iterable[str], separator: str) -> list[Row]:
    """Each line's fields. A quote that stays open ends with its line."""

    def fields(line: str) -> list[str]:
        if '"' not in line:
            return line.split(None if separator == " " else separator)
        line = line.replace("\t", " ").strip() if separator == " " else line
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True))

    return [list(map(str.strip, fields(line))) for line in lines]


def _decimal_mark(lines: list[str], separator: str) -> str:
    spread = lines[:: max(1, len(lines) // HEAD)][-HEAD:][1:] or lines
    if separator == "," and '"' not in "".join(spread):
        return "."
    rows = (r for r in _split(spread, separator) if sum(map(is_value, r[:9])) >= min(2, len(r)))
    unquoted = separator == "," and '"' not in "".join(spread[len(spread) // 2 :])
    return decimal_mark((field for row in rows for field in row[:HEAD]), "." if unquoted else None)


def _separator(lines: list[str]) -> str:
    """The separator that splits most lines and leaves the least text unreadable."""

    def misfit(separator: str) -> tuple[bool, float]:
        rows = _split((line[:2000] for line in lines), separator)
        if 2 * sum(len(row) > 1 for row in rows) <= len(rows):
            return True, 0.0
        fields = [field for row in rows for field in row]
        unread = sum(map(len, filter(_is_unreadable, fields)))
        return False, unread / max(1, sum(map(len, fields)))

    fits = {separator: misfit(separator) for separator in _SEPARATORS}
    perfect = [separator for separator, fit in fits.items() if fit < (False, 0.005)]
    # Commas and blanks also occur inside numbers, dates and notes, so the others come first.
    rare = [separator for separator in "\t;|" if not fits[separator][0]]
    return (perfect or rare or [min(", ", key=fits.__getitem__)])[0]


def _is_unreadable(field: str) -> bool:
    return not NUMBER.fullmatch(field) and (
        is_word(field) or bool(_SEPARATOR_IN_STAMP.search(field))
    )


def _fitted(layout: Layout, rows: list[Row], width: int, separator: str) -> Layout:
    """``layout``, with a name for each of ``width`` columns."""
    if layout.names is None or not rows:
        return layout
    n_names = len(layout.names)
    n_used = max(j + 1 for row in rows for j, field in enumerate(row[:width]) if field or not j)
    if n_names == width or (n_names >= n_used and separator != " "):
        return layout
    firsts = [row[0] for row in rows]
    if n_names == width - 1 and len(set(firsts)) == len(firsts) and separator != ",":
        return replace(layout, names=["", *layout.names])  # R leaves its row names unnamed
    if separator != " ":
        raise InputError(
            f"The header has {n_names} names and the rows have {n_used} fields. Name every column; "
            "if commas are also the decimal marks, save the file with semicolons; if that line is "
            "a title, pass header=False."
        )
    warn(
        f"The line {' '.join(layout.names)!r} has {n_names} words for {width} columns, so it is "
        "taken as a title and the channels are numbered. Quote names that have blanks in them."
    )
    return replace(layout, names=None)


def _of_width(lines: list[str], numbers: np.ndarray, separator: str, width: int) -> list[str]:
    """``lines``, refused if one has too many fields or, between blanks, too few."""
    if separator == " ":
        counts = np.fromiter(map(len, map(str.split, lines)), int, len(lines))
    else:
        counts = np.fromiter(map(str.count, lines, repeat(separator)), int, len(lines)) + 1
    # Only a line with an unusual count needs a closer look.
    for i in np.flatnonzero(counts != width):
        fields = _split([lines[i]], separator)[0]
        is_short = len(fields) < width and separator == " " and any(map(is_value, fields))
        if is_short or (any(fields[width:]) and any(map(is_value, fields))):
            raise InputError(
                f"Line {numbers[i]} has {len(fields)} fields where the others have {width}. "
                "Correct the line, and write a missing value as NaN."
            )
        if separator == " " and not any(map(is_value, fields)) and len(fields) != width:
            lines[i] = '"' + " ".join(fields) + '"'  # a note, which stays one field
    return lines


def _body(lines: list[str], separator: str, mark: str, width: int) -> pd.DataFrame:
    """The fields of ``lines``, as numbers in the columns that pandas can read so."""
    first = _split(lines[:1], separator)[0]
    numeric = {j for j, field in enumerate(first) if NUMBER.fullmatch(field)}
    absent = {j: SURELY_MISSING + _MISSING_NUMBERS * (j in numeric) for j in range(width)}
    return pd.read_csv(
        io.BytesIO("\n".join([separator.join(map(str, range(width))), *lines]).encode()),
        sep=r"\s+" if separator == " " else separator,
        usecols=range(width),
        index_col=False,
        decimal=mark,
        skipinitialspace=separator != "\t",
        skip_blank_lines=False,
        keep_default_na=False,
        na_values=absent,
        low_memory=False,
    )
