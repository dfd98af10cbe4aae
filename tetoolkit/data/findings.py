"""What `te.check` returns: findings, each with its remedies and its place in time."""

import html
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from tetoolkit.data.messages import listed
from tetoolkit.data.recording import Recording


@dataclass(frozen=True)
class Remedy:
    """A step that answers a finding: the function ``te.<function>`` with these options."""

    label: str  # for a button, such as "Resample to 100 Hz"
    function: str  # "select", "detrend", "difference", "resample" or "infer_network"
    options: dict[str, Any]


@dataclass(frozen=True)
class Finding:
    """One thing to know. Its message begins with the point, and then says what to do."""

    kind: str
    channels: list[Hashable]
    message: str
    remedies: tuple[Remedy, ...] = ()
    span: tuple[Any, Any] | None = None  # its first and last time, if it concerns only a part


@dataclass(frozen=True, repr=False)
class Report:
    """A recording in one line, and the findings about it."""

    summary: str
    reading: list[str]  # how the input was read
    findings: list[Finding]

    def _lines(self) -> list[str]:
        found = [f"{finding.kind}: {finding.message}" for finding in self.findings]
        return found or ["Nothing stands in the way."]

    def __repr__(self) -> str:
        return "\n- ".join(["\n  ".join([self.summary, *self.reading]), *self._lines()])

    def _repr_html_(self) -> str:
        items = "".join(f"<li>{html.escape(line)}</li>" for line in self._lines())
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'
            f"<b>{html.escape(self.summary)}</b><br>{html.escape(' '.join(self.reading))}"
            f"<ul>{items}</ul></div>"
        )


def about_channels(
    kind: str, recording: Recording, flags: Any, message: str, *remedies: Remedy
) -> Iterator[Finding]:
    """A finding about the channels whose ``flags`` are set. Their names replace "{}"."""
    if channels := [label for label, flag in zip(recording.channels, flags, strict=True) if flag]:
        yield Finding(kind, channels, message.replace("{}", listed(channels), 1), remedies)


def leaving_out(recording: Recording, channels: list[Hashable]) -> tuple[Remedy, ...]:
    """The remedy of dropping ``channels``, if a pair is left."""
    remedy = Remedy(f"Leave out {listed(channels, 3)}", "select", {"drop": channels})
    return (remedy,) if len(recording.channels) - len(channels) > 1 else ()


def located(finding: Finding, recording: Recording, is_bad: Any) -> Finding:
    """``finding`` with the times that ``is_bad`` marks, and the longest stretch without them."""
    time, bad = pd.Index(recording.time_coordinate.values), np.flatnonzero(is_bad)

    def at(position: int) -> Any:
        return time.values[position].item() if time.dtype.kind in "iuf" else str(time[position])

    def shown(first: int, last: int) -> str:
        ends = [f"{at(i):.10g}" if time.dtype.kind in "iuf" else at(i) for i in (first, last)]
        unit = recording.time_coordinate.attrs.get("units", "")
        return f"{' to '.join(dict.fromkeys(ends))} {unit}".strip()

    edges = np.concatenate([[-1], bad, [len(time)]])
    longest = np.diff(edges).argmax()
    start, stop = edges[longest] + 1, edges[longest + 1] - 1
    remedies = finding.remedies
    if 2 * (stop - start) > len(time):
        options = {"start": at(start), "stop": at(stop)}
        remedies = (*remedies, Remedy(f"Keep {shown(start, stop)}", "select", options))
    remedies += leaving_out(recording, finding.channels)
    message = f"{finding.message} Times concerned: {shown(bad[0], bad[-1])}."
    return replace(finding, message=message, remedies=remedies, span=(at(bad[0]), at(bad[-1])))
