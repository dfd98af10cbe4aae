"""Axes, zooms and keys, and what they need from the private parts of jupyter_bokeh and Bokeh."""

import inspect
import json

import holoviews as hv
import pytest
from bokeh.document import Document
from jupyter_bokeh import BokehModel

from tetoolkit import plot
from tetoolkit.panels.canvas import Canvas


def line(level):
    curve = hv.Curve([(0, level), (1, level + 1)]) * hv.HLine(0.5)
    return curve.opts(**plot.style.figure("", 100, 100))


class Browser:
    """A second Bokeh document, kept up to date by the widget's messages alone."""

    def __init__(self, canvas):
        self.widget = canvas.children[0]
        (state,) = self.widget.render_bundle["docs_json"].values()
        self.document = Document.from_json(state)
        self.widget._view_count = 1
        self.widget.send = self.receive

    def receive(self, message):
        if "events" in (content := json.loads(message["payload"])):
            self.document.apply_json_patch(content)

    def tell(self, **content):
        self.widget._sync_model(self.widget, {"event": "jsevent", **content}, [])

    def emit(self, name, **values):
        values = {"model": {"id": self.document.roots[0].id}, **values}
        entries = {"type": "map", "entries": [list(each) for each in values.items()]}
        event = {"type": "event", "name": name, "values": entries}
        self.tell(kind="MessageSent", msg_type="bokeh_event", msg_data=event)

    @property
    def y_range(self):
        return self.document.roots[0].y_range


@pytest.mark.parametrize(
    ("method", "parameters"),
    [("_document_patched", 2), ("_sync_model", 4), ("update_from_model", 2)],
)
def test_the_methods_that_are_overridden_or_called_exist(method, parameters):
    assert len(inspect.signature(getattr(BokehModel, method)).parameters) == parameters


def test_axes_follow_the_data_unless_a_zoom_still_holds_some():
    canvas = Canvas("line", 100)
    canvas.show(line(0))
    browser = Browser(canvas)
    canvas.show(line(5))
    assert browser.y_range.end >= 6

    browser.y_range.update(start=5.2, end=5.8)
    browser.emit("rangesupdate", x0=0, x1=1, y0=5.2, y1=5.8)
    canvas.show(line(5.5))
    assert (browser.y_range.start, browser.y_range.end) == (5.2, 5.8)
    canvas.show(line(9))
    assert browser.y_range.end >= 10


def test_a_view_is_made_again_until_the_browser_has_drawn_it():
    canvas, changes = Canvas("line", 100), []
    canvas.show(line(0))
    browser = Browser(canvas)
    canvas.observe(lambda change: changes.append(change.new), "children")
    assert canvas.retry() and changes == [(), (browser.widget,)]
    browser.tell(kind="ModelChanged", attr="tags", new=["drawn", 1])
    assert not canvas.retry()


def test_a_closed_figure_leaves_the_page():
    canvas = Canvas("line", 100)
    canvas.show(line(0))
    browser = Browser(canvas)
    canvas.close()
    assert browser.document.roots == []


def test_clicks_and_arrow_keys_choose_pairs_and_never_the_diagonal():
    chosen = []
    canvas = Canvas("matrix", 100, on_click=chosen.append, pairs=True)
    canvas.show(hv.Points([]).opts(xlim=(-0.5, 2.5), ylim=(-0.5, 2.5)), outlined=(0, 1))
    browser = Browser(canvas)
    for x, y in [(1.2, 0.9), (3.1, 0), (2.2, 0.1)]:
        browser.emit("tap", x=x, y=y)
    for down in (1, -1):
        browser.tell(kind="ModelChanged", attr="tags", new=["step", down, 0, 1.5])
    assert chosen == [(0, 2), (2, 1)]
