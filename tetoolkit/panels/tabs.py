"""All the panels on one page."""

from collections.abc import Callable
from typing import Any

import ipywidgets as widgets

from tetoolkit import panels

_PANELS: dict[str, Callable[[], widgets.Widget]] = {
    "Explorer": panels.explorer,
    "Sweep": panels.sweep,
    "Search stepper": panels.stepper,
    "Estimator lab": panels.estimator_lab,
    "Flow in time": panels.flow,
    "Synergy": panels.synergy,
    "Pitfalls": panels.pitfalls,
    "Intervention": panels.intervention,
    "Your data": panels.your_data,
}
_SHARING = "Flow in time", "Your data"


def app() -> widgets.Tab:
    """All panels as tabs. Each starts when its tab is first opened.

    A file uploaded to "Your data" is shown in "Flow in time" too, as it was prepared.

    Examples
    --------
    >>> tabs = app()
    >>> tabs.titles[:2]
    ('Explorer', 'Sweep')
    >>> tabs.children[0].children[0].close()
    """
    tabs = widgets.Tab([widgets.Box() for _ in _PANELS], titles=list(_PANELS))

    def start(_change: Any = None) -> None:
        page = tabs.children[tabs.selected_index]
        if not page.children:
            page.children = [list(_PANELS.values())[tabs.selected_index]()]
        flow_panel, reader = (tabs.children[tabs.titles.index(title)] for title in _SHARING)
        if page is flow_panel and reader.children and (origin := reader.children[0].prepared()):
            page.children[0].use(origin)

    tabs.observe(start, "selected_index")
    start()
    return tabs.add_class("te-app")
