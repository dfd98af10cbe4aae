"""From the cells of a text table or a worksheet to a table of numbers."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from tetoolkit._runtime.errors import InputError
from tetoolkit.data import warn
from tetoolkit.data.cells import as_numbers, refuse_infinite
from tetoolkit.data.dates import STAMP, parse_stamps
from tetoolkit.data.long import widened
from tetoolkit.data.messages import listed
from tetoolkit.data.recording import channel_indices
from tetoolkit.data.tables import Table
from tetoolkit.io.layout import Layout, Row, is_value, is_word
from tetoolkit.io.numerals import NUMBER, plain_number
from tetoolkit.io.options import Options
from tetoolkit.io.order import in_time_order
from tetoolkit.io.sentinels import without_sentinels

#: The rows in which a header is looked for.
HEAD = 1000
_LINK_COLUMNS = ["source", "target", "te"]


def runs_across(rows: Sequence[Row], n_rows: int, options: Options) -> bool:
    """Whether time runs along the rows: as told, or where the table is wider than it is long."""
    if options.dims is not None:
        return options.dims_for((0, 0))[0] == "channel"
    wide = [row for row in rows[:HEAD] if sum(map(bool, row)) > n_rows]
    return bool(wide) and all(sum(map(is_word, row[1:])) < len(row) / 2 for row in wide)


def from_cells(cells: pd.DataFrame, mark: str, options: Options, unit: str) -> Table:
    """The table in a whole grid of cells, whose index numbers each ``unit`` of the file."""
    if runs_across(as_text(cells), len(cells), options):
        is_title = cells.notna().sum(axis=1) <= 1
        cells, unit = cells[~is_title].T.set_axis(range(1, cells.shape[1] + 1)), "column"
    layout = Layout.of(as_text(cells), options.header)
    body = cells.iloc[layout.start :]
    return from_body(body, body.isna().all(axis=1).to_numpy(), layout, mark, options, unit)


def as_text(cells: pd.DataFrame) -> list[Row]:
    """The first rows of a grid, as text."""
    rows = cells.head(HEAD).to_numpy(object, na_value="")
    return [[str(cell).strip() for cell in row] for row in rows]


def from_body(
    body: pd.DataFrame, is_empty: np.ndarray, layout: Layout, mark: str, options: Options, unit: str
) -> Table:
    """The table in the rows below a header. Their index numbers each ``unit`` of the file."""
    frame = _named_columns(body, layout, mark, options)
    is_empty = is_empty[: len(frame)]
    lines = frame.index[~is_empty]

    def place(position: int) -> str:
        return f"{unit} {lines[position]}"

    table = options.table(frame[~is_empty].reset_index(drop=True))
    if not layout.names:
        table.channels.columns = range(1, table.channels.shape[1] + 1)
    table = _with_stamps(table, options)
    wide = widened(table, options.pivot)
    if wide.channels is not table.channels:
        # A long table's faults are told by the lines of the file, so before it is spread.
        values = [name for name in table.channels if str(name) != str(options.pivot)]
        _channels(table.channels, values, place)
        return replace(wide, channels=_measured(wide.channels, options, str))
    channels = _measured(table.channels, options, place)
    table = replace(table, channels=channels)
    if table.time is None:
        return _with_empty_rows(table, is_empty, frame.index, unit)
    return in_time_order(table)


def _named_columns(body: pd.DataFrame, layout: Layout, mark: str, options: Options) -> pd.DataFrame:
    """The columns that are in use, tidied and under their names."""
    labels = layout.labels(body.shape[1])
    if labels[:3] == _LINK_COLUMNS:
        raise InputError(
            "The file lists links and is no recording. Open it with pandas.read_csv, and save a "
            "network as .nc to load it again."
        )
    kept = [j for j, label in enumerate(labels) if isinstance(label, str) or _any(body.iloc[:, j])]
    body = _without_footer(body.iloc[:, kept])
    names = [labels[j] if layout.names else number for number, j in enumerate(kept, 1)]
    if layout.names and not isinstance(names[0], str):
        names[0] = ""  # where programs save their row index
    columns = [_tidied(column, mark, options) for _, column in body.items()]
    return pd.concat(columns, axis=1).set_axis(names, axis=1)


def _with_stamps(table: Table, options: Options) -> Table:
    """``table`` with its stamps read, and with the stated rate if it can help to read them."""
    if table.time is None or (table.time.dtype.kind in "iu" and table.unit is None):
        return table
    is_read = table.time.dtype.kind in "iufmM"
    time = table.time if is_read else parse_stamps(table.time, options.day_first)
    rate = {} if options.sampling_rate is None else {"sampling_rate": options.sampling_rate}
    return replace(table, time=time, attrs=rate)


def _measured(frame: pd.DataFrame, options: Options, place: Callable[[int], str]) -> pd.DataFrame:
    """The wanted channels, without columns of notes and codes for a missing value."""
    channels = _channels(frame, options.channels, place)
    if options.channels is None:
        channels = _without_notes(channels)
    if options.missing is None:
        channels = without_sentinels(channels)
    return pd.DataFrame(channels, copy=False)


def _channels(
    frame: pd.DataFrame, wanted: Sequence[Hashable] | None, place: Callable[[int], str]
) -> dict[Hashable, np.ndarray]:
    """Each wanted column as numbers, or as the text that it is throughout."""
    channels = {}
    for position in channel_indices(list(frame), wanted):
        label, cells = frame.columns[position], frame.iloc[:, position].to_numpy()
        numbers, symbols = as_numbers(cells, label, place)
        refuse_infinite(numbers, label, place)
        channels[label] = numbers if symbols is None else cells
    return channels


def _without_notes(channels: dict[Hashable, np.ndarray]) -> dict[Hashable, np.ndarray]:
    """Beside measurements, a column of text holds notes or labels rather than symbols."""
    text = [label for label, cells in channels.items() if cells.dtype == object]
    numbers = {label: cells for label, cells in channels.items() if label not in text}
    if not text or not any((cells % 1 > 0).any() for cells in numbers.values()):
        return channels
    example = pd.Series(channels[text[0]]).dropna().iloc[0]
    warn(
        f"The column {listed(text)} holds text, such as {example!r}, and is left out. To read it "
        "as symbols, list it in channels=."
    )
    return numbers


def _any(column: pd.Series) -> bool:
    return any(str(cell).strip() for cell in column.dropna().head(HEAD))


def _without_footer(body: pd.DataFrame) -> pd.DataFrame:
    """The rows up to the last that is more than a note."""
    for end in range(len(body), 0, -1):
        cells = [text for cell in body.iloc[end - 1].dropna() if (text := str(cell).strip())]
        if len(cells) > (body.shape[1] > 1) or any(map(is_value, cells)):
            return body.iloc[:end]
    raise InputError("The file holds no data below its header.")


def _tidied(column: pd.Series, mark: str, options: Options) -> pd.Series:
    """A column with its missing values as NaN, and as numbers if all the rest are."""
    if column.dtype.kind in "biuf":
        return column
    first = str(next(iter(column.head(HEAD).dropna()), "")).strip()
    if STAMP.match(first) and not NUMBER.fullmatch(first):
        return column.astype(object)
    codes = set(map(str, options.missing or []))
    positions, distinct = pd.factorize(column)
    plain = [
        np.nan if str(cell).strip() in codes else plain_number(cell, mark)
        for cell in distinct.tolist()
    ]
    cells = pd.Series(np.array([*plain, np.nan], object)[positions], column.index, object)
    try:
        numbers, symbols = as_numbers(cells.to_numpy(), column.name, str)
    except InputError:  # told later, with its line, if the column turns out to be a channel
        return cells
    if symbols is not None:
        return cells
    is_whole = (np.abs(numbers) < 2**53).all() and (numbers % 1 == 0).all()
    return pd.Series(numbers.astype(np.int64) if is_whole else numbers, column.index)


def _with_empty_rows(table: Table, is_empty: np.ndarray, lines: pd.Index, unit: str) -> Table:
    """Without a clock, an empty row may be a lost sample, so no lag is taken across it."""
    places = np.flatnonzero(~is_empty)
    same_trial = True if table.trial is None else table.trial.eq(table.trial.shift()).to_numpy()[1:]
    breaks = (np.diff(places) > 1) & same_trial
    if not breaks.any():
        return table
    warn(
        f"Every cell is empty in {unit} {listed(lines[places[:-1][breaks] + 1].tolist())}, and "
        "there is no time column. Each such row is taken as a missing sample; if it is only a "
        "spacer, delete it."
    )
    return replace(table, time=pd.Index(places - places[0]))
