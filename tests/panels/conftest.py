import pytest

from tetoolkit.panels import Panel
from tetoolkit.panels.canvas import Canvas


@pytest.fixture(autouse=True)
def close_panels(monkeypatch):
    """A panel that is left open goes on computing, and its widgets slow the garbage collector."""
    opened, start = [], Panel.__init__

    def note_and_start(panel, *args, **options):
        start(panel, *args, **options)
        opened.append(panel)

    monkeypatch.setattr(Panel, "__init__", note_and_start)
    yield
    for panel in opened:
        panel.close()


@pytest.fixture
def unrendered(monkeypatch):
    """Plots are made but not handed to Bokeh, for a test that repeats what others have drawn."""
    monkeypatch.setattr(Canvas, "show", lambda *_: None)
    monkeypatch.setattr(Canvas, "_finish", lambda *_: None)
