"""Excel and OpenDocument workbooks."""

import warnings
from pathlib import Path

import pandas as pd

from tetoolkit.data.reading.options import Options
from tetoolkit.data.reading.roles import Table
from tetoolkit.io.grid import HEAD, as_text, from_grid
from tetoolkit.io.layout import is_value
from tetoolkit.io.numerals import decimal_mark

_FEWEST_VALUES = 10  # a sheet with fewer holds notes


def read_workbook(path: Path, options: Options) -> Table:
    """The table on the one sheet that holds data, or on the sheet named by ``variable``."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*load_merged_cells")  # pandas's call to calamine
        sheets = pd.read_excel(
            path,
            None,
            header=None,
            dtype=object,
            na_values=[""],
            keep_default_na=False,
            engine="calamine",
        )
    found = [name for name, sheet in sheets.items() if _holds_data(sheet)] or list(sheets)[:1]
    grid = options.choose("sheet", sheets, found)
    typed = (field.strip() for field in grid.head(HEAD).to_numpy().flat if isinstance(field, str))
    mark = options.decimal or decimal_mark(typed, default=None)
    return from_grid(grid.set_axis(range(1, len(grid) + 1)), mark, options, "row")


def _holds_data(sheet: pd.DataFrame) -> bool:
    fields = (field for row in as_text(sheet).values() for field in row)
    return sum(map(is_value, fields)) >= _FEWEST_VALUES
