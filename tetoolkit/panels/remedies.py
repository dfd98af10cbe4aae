"""The findings of `te.check` in a panel, each with a button for each of its remedies."""

from collections.abc import Callable, Sequence
from html import escape
from typing import Any

import ipywidgets as widgets
import traitlets

from tetoolkit.data.diagnostics import Finding, Remedy
from tetoolkit.data.messages import for_readers
from tetoolkit.panels import layout


def _button(label: str, tooltip: str, on_click: Callable[[], None]) -> widgets.Button:
    button = widgets.Button(description=label, tooltip=tooltip)
    button.on_click(lambda _: on_click())
    return button


def _replace_children(box: widgets.Box, children: Sequence[widgets.Widget]) -> None:
    old, box.children = box.children, children
    for child in old:
        layout.close_all(child)


class Findings(widgets.Box):
    """A line for each finding, which unfolds on a click. A remedy's button calls ``apply``."""

    def __init__(self, apply: Callable[[Remedy], None]) -> None:
        super().__init__()
        self.add_class("te-findings")
        self._apply = apply
        self._shown: Sequence[Finding] = ()

    def show(self, findings: Sequence[Finding]) -> None:
        """Replace the notes."""
        if findings is not self._shown:
            self._shown = findings
            _replace_children(self, [self._note(finding) for finding in findings])

    def _note(self, finding: Finding) -> widgets.Box:
        buttons = [
            _button(each.label, each.label, lambda remedy=each: self._apply(remedy))  # type: ignore[misc]
            for each in finding.remedies
        ]
        words = escape(for_readers(finding.message))
        note = widgets.HTML(f"<details><summary>{words}</summary></details>")
        return layout.box("te-finding", note, *buttons)


class Applied(widgets.Box, widgets.ValueWidget):
    """The remedies in use, in order. Each has a button that takes it back."""

    value = traitlets.Tuple()

    def __init__(self) -> None:
        super().__init__()
        self.add_class("te-applied")
        self.observe(self._list, "value")

    def _list(self, _change: Any) -> None:
        def remove(position: int) -> None:
            self.value = self.value[:position] + self.value[position + 1 :]

        buttons = [
            _button(f"✕ {each.label}", "Take this step back", lambda at=at: remove(at))  # type: ignore[misc]
            for at, each in enumerate(self.value)
        ]
        _replace_children(self, buttons)
