"""Wording shared by the errors and warnings about a recording."""

from collections.abc import Iterable


def listed(labels: Iterable[object], most: int = 8) -> str:
    """The first few labels, quoted."""
    shown = [repr(label) for label in labels]
    rest = f" and {len(shown) - most} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest


def counted(number: int, noun: str) -> str:
    """A number with its noun, such as "1 trial" or "2,000 samples"."""
    return f"{number:,} {noun}{'s' * (number != 1)}"


def duration(seconds: float) -> str:
    """A length of time in the unit that suits it, such as "12 ms"."""
    units = {"d": 86400, "h": 3600, "min": 60, "s": 1, "ms": 1e-3, "µs": 1e-6}
    unit = next((name for name, length in units.items() if seconds > 0.9999 * length), "µs")
    return f"{seconds / units[unit]:.4g} {unit}"


def subject(channels: Iterable[object]) -> str:
    """One channel or several, as the singular subject of a sentence."""
    labels = list(channels)
    return f"{'Channel' if len(labels) == 1 else 'Each of the channels'} {listed(labels)}"
