"""The text in plots. Users' text stays text."""

import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
import xarray as xr

#: The scores that run from 0 to 1, and their labels.
SHARES = {
    "f1": "F1",
    **{name: name for name in ("sensitivity", "specificity", "precision")},
    "fwer": "runs with a false link",
    "auc": "AUC",
}
_SHORT_NAMES = {
    "transfer entropy": "TE",
    "te": "TE",
    "nte": "local NTE",
    "mutual information": "MI",
    "conditional mutual information": "CMI",
    "active information storage": "storage",
}

# Bokeh typesets what stands between $$, \( or \[. And a notebook gets a plot's data unescaped,
# inside a script element, which </script and <!-- would break.
_MARKUP = re.compile(r"\$(?=\$)|\\(?=[(\[])|<(?=/script|!--)", re.IGNORECASE)


def plain(text: object) -> str:
    """``text`` with an invisible joiner inside whatever would be taken for markup."""
    return _MARKUP.sub("\\g<0>\u2060", str(text))


def plain_column(column: np.ndarray) -> np.ndarray:
    """A column of data, with any text in it made `plain`."""
    if column.dtype.kind in "OU" and _MARKUP.search(" ".join(map(str, set(column.flat)))):
        return np.array([plain(text) for text in column], dtype=object)
    return column


def names(data: xr.DataArray | xr.Dataset, dim: Hashable) -> np.ndarray:
    """The labels along ``dim``, as text."""
    labels = data.get_index(dim)
    return np.array([f"{x:.10g}" if isinstance(x, float) else str(x) for x in labels], dtype=object)


def shortened(given: Iterable[object], longest: int) -> list[str]:
    """Labels cut to about ``longest`` characters, in a way that keeps them apart.

    Words that end every label go first. A label that begins like another keeps the place where
    they differ. Labels that would still read the same are numbered.
    """
    labels = list(map(str, given))
    ordered = sorted(set(labels))
    shared = dict.fromkeys(ordered, 0)  # the length of the beginning that another label has too
    for pair in itertools.pairwise(ordered):
        for label in pair:
            shared[label] = max(shared[label], len(_common_beginning(pair)))

    ending = _common_beginning([label[::-1] for label in ordered])[::-1] * (len(ordered) > 1)
    ending = re.sub(r"^[^ _]*", "", ending)

    def cut(whole: str) -> str:
        if len(whole) <= longest:
            return whole
        label = whole.removesuffix(ending)
        if len(label) < longest:
            return label + "…"
        if shared[whole] < longest - 1:
            return label[: longest - 1] + "…"
        head = longest // 3
        room = longest - head - 1
        start = min(shared[whole] - room // 2, len(label) - room)
        return f"{label[:head]}…{label[start : start + room]}" + "…" * (start + room < len(label))

    texts = {label: cut(label) for label in ordered}
    counts = Counter(texts.values())
    return [
        texts[label] + f" #{position}" * (counts[texts[label]] > 1)
        for position, label in enumerate(labels, 1)
    ]


def _common_beginning(texts: Iterable[str]) -> str:
    same = itertools.takewhile(lambda letters: len(set(letters)) == 1, zip(*texts, strict=False))
    return "".join(letters[0] for letters in same)


def width(text: str) -> float:
    """Roughly the pixels that ``text`` takes in a font of 12 pixels."""
    return sum(12 if unicodedata.east_asian_width(each) in "WF" else 6.6 for each in text)


def key(entries: Iterable[str], pixels: float) -> str:
    """The entries of a plot's key, in lines of at most ``pixels``."""
    lines: list[str] = []
    for entry in entries:
        if lines and 0.85 * width(lines[-1] + entry) < pixels:
            lines[-1] += f"\u2003{entry}"  # SVG collapses plain spaces
        else:
            lines.append(entry)
    return "\n".join(lines)


def parameter_label(name: Hashable) -> str:
    """A swept parameter or a dimension, in the words of the panels' controls."""
    return "data length" if name == "n_samples" else str(name).replace("_", " ")


def value_label(attrs: Mapping[Any, Any]) -> str:
    """The axis label of a result's values."""
    measure, units = str(attrs.get("measure", "value")), attrs.get("units", "1")
    name = _SHORT_NAMES.get(measure, measure.replace("_", " "))
    return name if units == "1" else f"{name} ({units})"


def array_label(values: xr.DataArray) -> str:
    """The label of an array that is known only by its name."""
    return str(values.name or "value").replace("_", " ")


def time_label(time: xr.DataArray | xr.Variable) -> str:
    """The label of a time axis."""
    unit = time.attrs.get("units")
    return f"time ({unit})" if unit else "time"
