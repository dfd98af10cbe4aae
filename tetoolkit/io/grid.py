"""From the fields of a text table or a worksheet to named columns of numbers, dates or text."""

from dataclasses import replace
from itertools import takewhile
from typing import Any

import numpy as np
import pandas as pd

from tetoolkit._runtime.errors import InputError
from tetoolkit._runtime.events import warn
from tetoolkit.data.reading import headings
from tetoolkit.data.reading.options import Options
from tetoolkit.data.reading.roles import Table
from tetoolkit.data.reading.values import as_numbers
from tetoolkit.data.time.stamps import STAMP, first_text
from tetoolkit.io.layout import Layout, Rows, find_layout, is_value, is_word
from tetoolkit.io.numerals import NUMBER, plain_number

#: The rows in which a header is looked for.
HEAD = 1000
_TOTALS = {"total", "totals", "grand total", "sum", "summe", "mean", "average"}


def runs_across(head: Rows, n_rows: int, options: Options) -> bool:
    """Whether time runs along the rows: as told, as the labels show, or as the longer axis."""
    if options.dims is not None:
        return options.dims[0] == "channel"
    if options.header_line or options.first_row or options.names:
        return False
    width = max((sum(map(bool, row)) for row in head.values()), default=0)
    rows = [row for row in head.values() if 2 * sum(map(bool, row)) > width]
    if len(rows) < 2 or any(2 * sum(map(is_word, row[1:])) >= len(row) - 1 for row in rows[:9]):
        return False
    firsts = [row[0] for row in rows]
    is_timed = headings.is_called(firsts[0], headings.TIME, headings.LIKELY_TIME)
    if STAMP.match(firsts[-1]) or (is_timed and is_value(firsts[-1])):
        return False
    if width <= n_rows and len(set(firsts)) == len(firsts) and all(map(is_word, firsts[1:])):
        raise InputError(
            "Each row has a name and the columns have none. If the rows are the channels, load "
            "the file with dims=('channel', 'time'); if not, with dims=('time', 'channel')."
        )
    return width > n_rows


def from_grid(grid: pd.DataFrame, mark: str, options: Options, unit: str) -> Table:
    """The table in a whole grid of fields, whose index numbers each ``unit`` of the file."""
    if runs_across(as_text(grid), len(grid), options):
        filled = grid.notna().sum(axis=1)
        is_title = (filled <= 1) | (2 * filled.cummax() <= filled.max())
        grid, unit = grid[~is_title].T.set_axis(range(1, grid.shape[1] + 1)), "column"
        options = _with_labels(as_text(grid), options)
    layout = find_layout(as_text(grid), options, mark)
    body = grid.loc[layout.start :]
    is_empty = body.isna().all(axis=1)
    return from_body(body[~is_empty], layout, mark, unit, body.index[is_empty])


def _with_labels(columns: Rows, options: Options) -> Options:
    """Where several columns describe each row before its dates begin, the first that names it."""
    labels = list(takewhile(lambda n: is_word(columns[n][0]), columns))
    if len(labels) < 2 or len(labels) == len(columns) or options.header is not None:
        return options
    naming = (n for n in labels if all(columns[n]) and len(set(columns[n])) == len(columns[n]))
    line = next(naming, labels[0])
    warn(f"The rows are named by {columns[line][0]!r}; the other labels before them are left out.")
    return replace(options, header=line, first_row=options.first_row or labels[-1] + 1)


def as_text(grid: pd.DataFrame) -> Rows:
    """The first rows of a grid, as text."""
    rows = zip(grid.index, grid.head(HEAD).to_numpy(object, na_value=""), strict=False)
    return {n: [str(field).strip() for field in row] for n, row in rows}


def from_body(
    body: pd.DataFrame, layout: Layout, mark: str, unit: str, empty: Any, blank: Any = ()
) -> Table:
    """The table in the rows below a header.

    Their index numbers each ``unit`` of the file, as do the ``empty`` rows and ``blank`` lines.
    """
    names = [*(layout.names or []), *[""] * body.shape[1]][: body.shape[1]]
    if names[:3] == ["source", "target", "te"]:
        raise InputError(
            "The file lists links and is no recording. Open it with pandas.read_csv, and save a "
            "network as .nc to load it again."
        )
    kept = [j for j, name in enumerate(names) if name or _has_entries(body.iloc[:, j])]
    body = _without_footer(body.iloc[:, kept])
    *above, last = ({str(f).strip(" :").lower() for f in row} for row in body.tail(20).values)
    if totals := _TOTALS & last.difference(*above):
        raise InputError(
            f"The last row, {unit} {body.index[-1]}, is labelled {totals.pop().title()!r} and is "
            "no sample. Remove it."
        )
    # Programs save their row index in a first column without a name.
    labels = [names[j] or (n if n > 1 or not layout.names else "") for n, j in enumerate(kept, 1)]
    columns = {j: _tidied(column, mark) for j, column in body.reset_index(drop=True).items()}
    frame = pd.DataFrame(columns, copy=False).set_axis(labels, axis=1)
    units: Any = {n: layout.units[j] for n, j in zip(labels, kept, strict=True) if layout.units[j:]}
    lines, skipped = body.index, None
    if len(empty) or len(blank):
        n_empty, n_blank = (np.diff(np.searchsorted(each, lines)) for each in (empty, blank))
        # A blank line after every row is only spacing.
        skipped = np.append(0, np.where(n_blank > n_blank.min(initial=9), np.inf, n_empty))
    return Table(
        frame, lambda row: f"{unit} {lines[row]}", None, bool(layout.names), True, units, skipped
    )


def _has_entries(column: pd.Series) -> bool:
    return any(str(field).strip() for field in column.dropna().head(HEAD))


def _without_footer(body: pd.DataFrame) -> pd.DataFrame:
    """The rows up to the last that is more than a note."""
    for end in range(len(body), 0, -1):
        fields = [text for field in body.iloc[end - 1].dropna() if (text := str(field).strip())]
        if len(fields) > (body.shape[1] > 1) or any(map(is_value, fields)):
            return body.iloc[:end]
    raise InputError("The file holds no data below its header.")


def _tidied(column: pd.Series, mark: str) -> pd.Series:
    """A column with its missing values as NaN, and as numbers if all the rest are."""
    if column.dtype.kind in "biufM":
        return column
    if STAMP.match(first := first_text(column)) and not NUMBER.fullmatch(first):
        return column
    positions, distinct = pd.factorize(column)
    plain = [plain_number(field, mark) for field in distinct.tolist()]
    fields = pd.Series(np.array([*plain, np.nan], object)[positions], column.index, object)
    try:
        numbers, symbols = as_numbers(fields.to_numpy(), column.name, str)
    except InputError:  # told later, with its line, if the column turns out to be a channel
        return fields
    if symbols is not None:
        return fields
    is_whole = (np.abs(numbers) < 2**53).all() and (numbers % 1 == 0).all()
    return pd.Series(numbers.astype(np.int64) if is_whole else numbers, column.index)
