"""Excel and OpenDocument workbooks."""

import warnings
from pathlib import Path

import pandas as pd

from tetoolkit._runtime.errors import InputError, lookup
from tetoolkit.data.messages import listed
from tetoolkit.data.tables import Table
from tetoolkit.io.cleaning import HEAD, as_text, from_cells
from tetoolkit.io.layout import is_value
from tetoolkit.io.numerals import decimal_mark
from tetoolkit.io.options import Options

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
    if options.variable is not None:
        cells = lookup("sheet", options.variable, sheets)
    else:
        found = [name for name, sheet in sheets.items() if _holds_data(sheet)] or list(sheets)[:1]
        if len(found) > 1:
            raise InputError(
                f"The sheets {listed(found)} all hold data. Choose one, as in "
                f"variable={found[0]!r}."
            )
        cells = sheets[found[0]]
    typed = (cell.strip() for cell in cells.head(HEAD).to_numpy().flat if isinstance(cell, str))
    mark = options.decimal or decimal_mark(typed, default=None)
    return from_cells(cells.set_axis(range(1, len(cells) + 1)), mark, options, "row")


def _holds_data(sheet: pd.DataFrame) -> bool:
    return sum(is_value(cell) for row in as_text(sheet) for cell in row) >= _FEWEST_VALUES
