"""The findings of `te.check` in a panel, each with a button for each of its remedies."""

from collections.abc import Callable, Sequence
from html import escape

import ipywidgets as widgets

from tetoolkit.data.diagnostics import Finding, Remedy
from tetoolkit.data.messages import for_readers
from tetoolkit.panels import layout


class Findings(widgets.Box):
    """A line for each finding, which unfolds on a click. A remedy's button calls ``apply``."""

    def __init__(self, apply: Callable[[Remedy], None]) -> None:
        super().__init__(_dom_classes=["te-findings"])
        self._apply = apply
        self._shown: Sequence[Finding] = ()

    def show(self, findings: Sequence[Finding]) -> None:
        """Replace the notes."""
        if findings is not self._shown:
            self._shown = findings
            layout.replace_children(self, [self._note(finding) for finding in findings])

    def _note(self, finding: Finding) -> widgets.Box:
        words = escape(for_readers(finding.message))
        parts = [widgets.HTML(f"<details><summary>{words}</summary></details>")]
        for remedy in finding.remedies:
            parts.append(widgets.Button(description=remedy.label, tooltip=remedy.label))
            parts[-1].on_click(lambda _, remedy=remedy: self._apply(remedy))
        return layout.box("te-finding", *parts)
