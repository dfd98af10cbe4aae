"""CSV, TSV and whitespace tables."""

import csv
import gzip
import io
import re
import warnings
from codecs import BOM_UTF8
from contextlib import suppress
from functools import partial
from itertools import zip_longest
from pathlib import Path
from statistics import mode

import numpy as np
import pandas as pd

from tetoolkit._runtime.errors import InputError
from tetoolkit._runtime.limits import check_memory
from tetoolkit.data.reading.headings import LIKELY_TRIAL, ROW_INDEX, TIME, TRIAL, is_called
from tetoolkit.data.reading.options import Options
from tetoolkit.data.reading.roles import Table
from tetoolkit.data.reading.values import MISSING, SURELY_MISSING
from tetoolkit.io.grid import HEAD, from_body, from_grid, runs_across
from tetoolkit.io.layout import Row, Rows, find_layout, is_value, is_word
from tetoolkit.io.numerals import NUMBER, decimal_mark

# Neither a spreadsheet's error, such as #N/A, nor its ##### for a narrow column is a comment.
_COMMENT = re.compile(r"\s*(?!#(N/A|NA\b|NV\b|[A-Z/0]+[!?]|#+ *[,;|\t]|#+ +[-+.\d#]))(#|%|//)+")
_NUMBERS_ONLY = re.compile(r"[-+.,;|\s\deE]*")
_DECIMAL_COMMA = re.compile(r" *-?\d+(,\d+)? *")
_SEPARATORS = "\t;|, "  # the earlier wins where two fit equally
# A comma belongs in a stamp only before the year or a fraction of a second.
_SEPARATOR_IN_STAMP = re.compile(r"[;|]|,(?! \d{4}\b|\d+$)")
_MAY_BE_NO_ROW = np.isin(np.arange(256), list(b" \t\r\n#%/"))  # by a line's first byte
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T][\d:.]+)?")
_CHUNK = 2**20  # bytes that stay in the cache
_SAMPLE = 50  # lines that show the separator and the width
_MISSING_NUMBERS = [spell(text) for text in MISSING for spell in (str.lower, str.upper, str.title)]


class _Lines:
    """A file's lines by their number from 1. Only those that are asked for become text."""

    def __init__(self, path: Path, encoding: str) -> None:
        is_packed = path.suffix.lower() == ".gz"
        n_bytes = path.stat().st_size * (40 if is_packed else 8)
        check_memory(n_bytes, "Reading the file", "Save it as .npy, or split it.")
        raw = gzip.decompress(path.read_bytes()) if is_packed else path.read_bytes()
        if encoding != Options.encoding:  # pandas reads UTF-8 as it is
            raw = raw.decode(encoding).encode()
        self.bytes = raw = raw.removeprefix(BOM_UTF8).removesuffix(b"\x1a")
        codes, newline = np.frombuffer(raw, np.uint8), ord("\n" if b"\n" in raw else "\r")
        chunks = range(0, len(raw), _CHUNK)
        ends = [np.flatnonzero(codes[i : i + _CHUNK] == newline) + i for i in chunks]
        self.ends = np.concatenate([[-1], *ends, [len(raw)]])
        self.ends = self.ends[:-1] if self.ends[-2] == len(raw) - 1 else self.ends
        # The first character shows which lines may be blank or comments.
        firsts = codes[self.ends[:-1] + 1]
        odd = {n: self[n] for n in (np.flatnonzero(_MAY_BE_NO_ROW[firsts]) + 1).tolist()}
        self.comments = {n: s[m.end() :] for n, s in odd.items() if (m := _COMMENT.match(s))}
        self.blank = [n for n, line in odd.items() if not line.strip(" ")]
        self.numbers = np.delete(np.arange(len(self.ends)), [0, *self.comments, *self.blank])

    def __getitem__(self, number: int | np.integer) -> str:
        return self.bytes[self.ends[number - 1] + 1 : self.ends[number]].decode().strip("\r")

    def spread(self, count: int, first: int) -> list[str]:
        """About ``count`` lines that hold something, from the position ``first`` to the end."""
        numbers = self.numbers[first:]
        return [self[n] for n in numbers[:: max(1, len(numbers) // count)]]

    def joined(self, numbers: np.ndarray) -> io.BytesIO:
        """Some lines as a file, which shares its memory if they are all the last ones."""
        if numbers[0] + len(numbers) < len(self.ends):
            runs = np.split(numbers, np.flatnonzero(np.diff(numbers) > 1) + 1)
            spans = (slice(self.ends[run[0] - 1] + 1, self.ends[run[-1]] + 1) for run in runs)
            return io.BytesIO(b"".join(self.bytes[span] for span in spans))
        file = io.BytesIO(self.bytes)
        file.seek(self.ends[numbers[0] - 1] + 1)
        return file


def read_text(path: Path, options: Options) -> Table:
    """The table in a text file."""
    lines = _Lines(path, options.encoding)
    if not len(numbers := lines.numbers):
        raise InputError("The file holds no data.")
    top, sample = [lines[n] for n in numbers[:HEAD]], lines.spread(_SAMPLE, len(numbers) // 2)
    separator = options.separator or _separator(sample)
    if separator == "," and not options.separator and _is_one_column(top, sample, options):
        separator = ";"
    mark = options.decimal or _decimal_mark(lines.spread(HEAD, len(numbers) > 1), separator)

    def rows(chosen: np.ndarray) -> Rows:
        return {n: _split(lines[n], separator) for n in chosen.tolist()}

    head = rows(numbers[: np.searchsorted(numbers, options.first_row or 0) + HEAD])
    if runs_across(head, len(numbers), options):
        grid = pd.DataFrame(zip_longest(*rows(numbers).values(), fillvalue=""), columns=numbers).T
        return from_grid(grid.mask(grid == ""), mark, options, "line")
    notes = {n: _split(text, separator) for n, text in lines.comments.items() if n < max(head)}
    layout = find_layout(head, options, mark, separator, notes)
    above, numbers = np.split(numbers, [np.searchsorted(numbers, layout.start)])
    blank, first = lines.blank, head[numbers[0]]
    # With header= or names=, header lines that come again above later blocks count as blank lines.
    if (options.header is not None or options.names is not None) and any(map(is_value, first)):
        headings = {lines[n].partition("=")[0] for n in above if is_word(head[n][0])}
        is_again = np.array([lines[n].partition("=")[0] in headings for n in numbers])
        blank, numbers = [*blank, *numbers[is_again]], numbers[~is_again]
    names = layout.names or [""]
    width = max(len(names), mode(len(_split(line, separator)) for line in sample))
    # A leading clock of plain ISO dates is read with the rest, which is much the quickest.
    is_dated = bool(_ISO_DATE.fullmatch(first[0])) and is_called(names[0], TIME, ROW_INDEX)
    body = _body(lines, numbers, separator, mark, width, is_dated and not options.trial)
    # A row that is commented out is an empty one, and so is a blank line in a single column.
    # A comment such as "trial 2" counts as a blank line.
    unfilled = body.index[body[0].isna()]
    empty = [n for n in unfilled if not lines[n].strip(f'{separator} "')]
    body = body.drop(empty) if empty else body
    for n, text in lines.comments.items():
        if _NUMBERS_ONLY.fullmatch(text):
            empty.append(n)
        elif is_called(text.strip(" 0123456789:"), TRIAL, LIKELY_TRIAL):
            blank.append(n)
    if width == 1 and len(blank) < len(numbers) - 1:
        empty, blank = [*empty, *blank], []
    return from_body(body, layout, mark, "line", sorted(empty), sorted(blank))


def _is_one_column(lines: list[str], sample: list[str], options: Options) -> bool:
    """Whether lines such as 1,5 hold one number with a decimal comma, and not two whole ones."""
    if not all(map(_DECIMAL_COMMA.fullmatch, sample)) or options.decimal:
        return options.decimal == "," and all(map(_DECIMAL_COMMA.fullmatch, sample))
    has_two_names = any("," in line and re.search("[^-\\d, ]", line) for line in lines)
    are_symbols = len({field for line in sample for field in line.split(",")}) < 10 < len(sample)
    if not re.search(r",0\d|-0,", " ".join(sample)) and (has_two_names or are_symbols):
        return False
    raise InputError(
        f"The line {sample[0]!r} may hold one number or two. Load the file with decimal=',' for "
        "one, or with separator=',' for two."
    )


def _split(line: str, separator: str) -> Row:
    """A line's fields. A quote that stays open ends with its line."""
    fields = line.split(None if separator == " " else separator)
    if '"' in line:
        line = line.replace("\t", " ").strip() if separator == " " else line
        fields = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return list(map(str.strip, fields))


def _decimal_mark(lines: list[str], separator: str) -> str:
    if separator == "," and '"' not in "".join(lines):
        return "."
    rows = (_split(line, separator) for line in lines)
    rows = (row for row in rows if sum(map(is_value, row[:9])) >= min(2, len(row)))
    unquoted = separator == "," and '"' not in "".join(lines[len(lines) // 2 :])
    return decimal_mark((field for row in rows for field in row[:HEAD]), "." if unquoted else None)


def _separator(lines: list[str]) -> str:
    """The separator that splits most lines and leaves the least text unreadable."""

    def misfit(separator: str) -> tuple[bool, float]:
        rows = [_split(line[:2000], separator) for line in lines]
        if 2 * sum(len(row) > 1 for row in rows) <= len(rows):
            return True, 0.0
        fields = [field for row in rows for field in row]
        texts = (field for field in fields if not NUMBER.fullmatch(field))
        unread = sum(len(t) for t in texts if is_word(t) or _SEPARATOR_IN_STAMP.search(t))
        return False, unread / max(1, sum(map(len, fields)))

    fits = {separator: misfit(separator) for separator in _SEPARATORS}
    perfect = [separator for separator, fit in fits.items() if fit < (False, 0.005)]
    # Commas and blanks also occur inside numbers, dates and notes, so the others come first.
    rare = [separator for separator in "\t;|" if not fits[separator][0]]
    return (perfect or rare or [min(", ", key=fits.__getitem__)])[0]


def _body(
    lines: _Lines, numbers: np.ndarray, separator: str, mark: str, width: int, is_dated: bool
) -> pd.DataFrame:
    """The fields of some lines, as numbers in the columns that pandas can read so."""
    numeric = [NUMBER.fullmatch(field) for field in _split(lines[numbers[0]], separator)]
    more = {j: _MISSING_NUMBERS for j, is_number in enumerate(numeric) if is_number}
    read = partial(
        pd.read_csv,
        sep=r"\s+" if separator == " " else separator,
        names=range(width),
        index_col=False,
        decimal=mark,
        parse_dates=[0] if is_dated else False,
        date_format={0: "ISO8601"} if is_dated else None,
        skipinitialspace=separator != "\t",
        skip_blank_lines=False,
        keep_default_na=False,
        na_values={j: SURELY_MISSING + more.get(j, []) for j in range(width)},
    )
    with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):  # tidied later
        with suppress(pd.errors.ParserError):
            body = read(lines.joined(numbers)) if len(numeric) <= width else pd.DataFrame()
            if 0 < len(body) < len(numbers):  # a quoted field may hold a line break
                quotes = np.array([lines[n].count('"') for n in numbers])
                firsts = numbers[(quotes.cumsum() - quotes) % 2 == 0]
                numbers = firsts if len(firsts) == len(body) else numbers
            if len(body) == len(numbers) and not (separator == " " and body[width - 1].hasnans):
                return body.set_axis(numbers)
        # Some line has too many fields, an open quote or, between blanks, perhaps too few fields.
        mended = (_of_width(lines[n], n, separator, width) for n in numbers.tolist())
        return read(io.StringIO("\n".join(mended))).set_axis(numbers)


def _of_width(line: str, number: int, separator: str, width: int) -> str:
    """A line with ``width`` fields. A comment after them goes, and a note stays one field."""
    fields = _split(line, separator)
    if len(fields) == width and '"' not in line:
        return line
    is_short, extra = len(fields) < width and separator == " ", "".join(fields[width:])
    if (is_short or extra) and not any(map(is_value, fields)):
        fields = [" ".join(fields)]
    elif is_short or (extra and not _COMMENT.match(extra)):
        raise InputError(
            f"Line {number} has {len(fields)} fields where the others have {width}. Correct the "
            "line, and write a missing value as NaN."
        )
    return separator.join('"' + field.replace('"', '""') + '"' for field in fields[:width])
