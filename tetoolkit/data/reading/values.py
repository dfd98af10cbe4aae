"""From the entries of a channel to numbers: text, symbols and codes for a missing value."""

from collections.abc import Callable, Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from tetoolkit._runtime.errors import InputError
from tetoolkit.data.recording import as_list

#: Spellings of a missing value, in lower case.
MISSING = frozenset(
    {"", "na", "n/a", "n.a.", "nan", "-nan", "nat", "null", "none", "<na>", "missing"}
    | {"#n/a", "#na", "#nv", "-", "--", "–", "—", ".", "?"}
)
#: The spellings that mean a missing value even in a channel of text, where "-" is a symbol.
SURELY_MISSING = ["", "NA", "N/A", "NaN", "nan", "#N/A"]

_NINES = [99.9, 99.99, 999, 999.9, 999.99, 9999, 9999.9, 9999.99, 99999, 99999.9, 999999, 9999999]
_LIMITS = [-32768, -32767, 32767, 65535, -(2**31), 1 - 2**31, 2**31 - 1]  # of integer types
_CODES = np.array([*_NINES, *_LIMITS, *(-c for c in (*_NINES, 99, 999.25, 6999, 7999, 8888))])
_CODES = _CODES.astype(np.float32)  # so that they match in either precision
# These are ordinary values too often to be taken for codes without asking.
_REPEATED = [88, 99, 777, 888, 998, 6999, 7777, 7999, 8888, 9998, 88888]
_RARER_CODES = np.append(np.outer([1, -1], _REPEATED), [-9, -9.9, -9.99])
_ANY_CODES = frozenset([*_CODES, *_RARER_CODES])
_FILL_VALUE = 9e19  # netCDF and its kin fill with 1e20, 9.97e36 and the like


def as_numbers(
    entries: np.ndarray, label: Hashable, place: Callable[[int], str]
) -> tuple[np.ndarray, np.ndarray | None]:
    """One channel's finite numbers, and the symbols that they stand for if it is text throughout.

    ``place`` names a flat position for an error message.
    """
    numbers, symbols = entries, None
    if entries.dtype.kind in "mMc":
        kind = "complex numbers" if entries.dtype.kind == "c" else "dates or durations"
        raise InputError(f"Channel {label!r} holds {kind}. Convert it, or choose with channels=.")
    if entries.dtype.kind not in "biuf":
        numbers, symbols = _from_objects(entries, label, place)
    if numbers.dtype.kind == "f" and (infinite := np.isinf(numbers)).any():
        raise InputError(
            f"Channel {label!r} is infinite at {place(int(infinite.argmax()))}. Correct the "
            "value, or mark it as missing with NaN."
        )
    return numbers, symbols


def _from_objects(
    entries: np.ndarray, label: Hashable, place: Callable[[int], str]
) -> tuple[np.ndarray, np.ndarray | None]:
    if infer_dtype(entries.ravel()) in ("floating", "integer", "mixed-integer-float", "boolean"):
        return np.where(pd.isna(entries), np.nan, entries).astype(np.float64), None
    codes, distinct = pd.factorize(entries.ravel())
    text = pd.Series(distinct, dtype=object).map(str).str.strip()
    # to_numeric tells numbers from words, but only NumPy reads them to the last digit.
    is_number = pd.to_numeric(text, errors="coerce").notna()
    numbers = text.where(is_number, "nan").to_numpy(dtype=object).astype(np.float64)
    is_word = np.isnan(numbers) & ~text.str.lower().isin(MISSING).to_numpy()
    symbols = None
    if is_word.any():
        if is_number.any():
            at = int(np.append(is_word, False)[codes].argmax())
            word = text[codes[at]]
            raise InputError(
                f"Channel {label!r} holds the text {word!r} among numbers, at {place(at)}. Correct "
                f"it or, if it means a missing value, load the data with missing={word!r}."
            )
        named = ~text.isin(SURELY_MISSING).to_numpy()
        symbols, numbers[named] = np.unique(text[named].to_numpy(dtype=str), return_inverse=True)
    return np.append(numbers, np.nan)[codes].reshape(entries.shape), symbols


def missing_codes(values: np.ndarray) -> tuple[list[float], list[float]]:
    """The usual codes, such as -999, that cannot be values of a channel, and those in doubt."""
    low, high = float(np.fmin.reduce(values, None)), float(np.fmax.reduce(values, None))
    is_filled = max(-low, high) > _FILL_VALUE
    at_an_end = is_filled or any({end, np.float32(end)} & _ANY_CODES for end in (low, high))
    if not (at_an_end or (low < -999 and np.isin(values, [-999, -9999]).sum() > 4)):
        return [], []
    distinct, counts = np.unique(values[~np.isnan(values)].astype(float), return_counts=True)
    is_code = np.abs(distinct) > _FILL_VALUE
    is_code[~is_code] = np.isin(distinct[~is_code].astype(np.float32), _CODES)
    is_rarer = np.isin(distinct, _RARER_CODES) & ~is_code & (counts > 1) & (len(distinct) > 4)
    is_code |= is_rarer
    others = distinct[~is_code]
    if len(others) < 2 or is_code.sum() > 20:  # a channel of two levels, or of huge numbers
        return [], []
    found, doubtful, spread = [], [], np.ptp(others)
    for code, count in zip(distinct[is_code].tolist(), counts[is_code], strict=True):
        nearest = np.abs(others - code).argmin()
        gap = max(others[0] - code, code - others[-1])
        is_far = gap > spread and not 0.5 < others[nearest] / code < 2
        is_apart = gap > max(spread, abs(code)) / 4
        is_piled = code < 0 and count > 4 * counts[~is_code].max()
        if code not in distinct[is_rarer] and (is_far or code < 0 <= others[0]):
            found.append(code)
        elif is_far if code in distinct[is_rarer] else is_apart or is_piled:
            doubtful.append(int(code) if code % 1 == 0 else code)
    return found, doubtful


def stated_codes(missing: Any, label: Hashable) -> list[Any] | None:
    """What ``missing=`` says about a channel, or None."""
    if isinstance(missing, Mapping):
        missing = {str(name): codes for name, codes in missing.items()}.get(str(label))
    return None if missing is None else as_list(missing)
