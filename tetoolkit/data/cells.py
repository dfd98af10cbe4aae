"""From the cells of a channel to numbers."""

from collections.abc import Callable, Hashable

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from tetoolkit._runtime.errors import InputError

#: Spellings of a missing value, in lower case.
MISSING = frozenset(
    {"", "na", "n/a", "n.a.", "nan", "-nan", "nat", "null", "none", "<na>", "missing"}
    | {"#n/a", "#na", "#nv", "-", "--", "–", "—", ".", "?"}
)
#: Those that count among symbols too, where "-" or "none" is one more symbol.
SURELY_MISSING = ["", "NA", "N/A", "NaN", "nan", "#N/A"]


def as_numbers(
    cells: np.ndarray, label: Hashable, place: Callable[[int], str]
) -> tuple[np.ndarray, np.ndarray | None]:
    """One channel's numbers, and the symbols that they stand for if it is text throughout.

    ``place`` words a flat position for an error message.
    """
    if cells.dtype.kind in "mMc":
        kind = "complex numbers" if cells.dtype.kind == "c" else "dates or durations"
        raise InputError(f"Channel {label!r} holds {kind}. Convert it to real numbers.")
    if cells.dtype.kind in "biuf":
        return cells, None
    if infer_dtype(cells.ravel()) in ("floating", "integer", "mixed-integer-float", "boolean"):
        return np.where(pd.isna(cells), np.nan, cells).astype(np.float64), None
    codes, distinct = pd.factorize(cells.ravel())
    text = pd.Series(distinct, dtype=object).map(str).str.strip()
    # to_numeric tells numbers from words, but only NumPy reads them to the last digit.
    is_number = pd.to_numeric(text, errors="coerce").notna()
    numbers = text.where(is_number, "nan").to_numpy(dtype=object).astype(np.float64)
    words = np.isnan(numbers) & ~text.str.lower().isin(MISSING).to_numpy()
    symbols = None
    if words.any():
        is_word, is_number = (np.append(mask, False)[codes] for mask in (words, ~np.isnan(numbers)))
        if is_number.any():
            at = int(is_word.argmax())
            raise InputError(
                f"Channel {label!r} holds the text {text[codes[at]]!r} among numbers, at "
                f"{place(at)}. Correct it, or leave the cell empty if the value is missing."
            )
        named = ~text.isin(SURELY_MISSING).to_numpy()
        numbers = np.full(len(text), np.nan)
        symbols, numbers[named] = np.unique(text[named].to_numpy(dtype=str), return_inverse=True)
    return np.append(numbers, np.nan)[codes].reshape(cells.shape), symbols


def refuse_infinite(values: np.ndarray, label: Hashable, place: Callable[[int], str]) -> None:
    """Refuse a channel that holds an infinite value."""
    if (infinite := np.isinf(values)).any():
        raise InputError(
            f"Channel {label!r} is infinite at {place(int(infinite.argmax()))}. Correct the "
            "value, or mark it as missing with NaN."
        )
