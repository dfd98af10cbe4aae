"""Wording shared by the errors and warnings about a recording."""

import re
from collections.abc import Iterable

import numpy as np

_YEAR = 365.25 * 86400
_ADVICE_IN_PYTHON = re.compile(r"(?<=\. )[A-Z](?:(?!\. ).)*(?:\w=|\bte\.\w)(?:(?!\. ).)*\.(?: |$)")


def listed(labels: Iterable[object], most: int = 8) -> str:
    """The first few labels, quoted."""
    shown = [repr(label) for label in labels]
    rest = f" and {len(shown) - most} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest


def counted(number: int, noun: str) -> str:
    """A number with its noun, such as "1 trial" or "2,000 samples"."""
    return f"{number:,} {noun}{'s' * (number != 1)}"


def lag_text(lags: Iterable[int]) -> str:
    """Rising lags as text, with runs of three or more shortened to their ends."""
    runs = np.split(values := np.fromiter(lags, int), np.flatnonzero(np.diff(values) != 1) + 1)
    return ", ".join(f"{r[0]}–{r[-1]}" if len(r) > 2 else ", ".join(map(str, r)) for r in runs)


def duration(seconds: float) -> str:
    """A length of time in the unit that suits it, such as "12 ms"."""
    for noun, length in (("year", _YEAR), ("month", _YEAR / 12)):
        if abs(seconds / length - (whole := round(seconds / length))) < 0.002 * whole:
            return counted(whole, noun)
    units = {"d": 86400, "h": 3600, "min": 60, "s": 1, "ms": 1e-3, "µs": 1e-6}
    unit = next((name for name, length in units.items() if seconds > 0.9999 * length), "µs")
    return f"{seconds / units[unit]:.4g} {unit}"


def pace(rate: float) -> str:
    """A sampling rate as "250 Hz", or a slow one as "every 20 min"."""
    return f"{rate:.4g} Hz" if rate >= 1 else f"every {duration(1 / rate)}"


def for_readers(message: object) -> str:
    """A message without the sentences of advice that only a programmer can follow."""
    return _ADVICE_IN_PYTHON.sub("", str(message)).strip()


def subject(channels: Iterable[object]) -> str:
    """One channel or several, as the singular subject of a sentence."""
    labels = list(channels)
    return f"{'Channel' if len(labels) == 1 else 'Each of the channels'} {listed(labels)}"
