"""The live-update mechanism, driven through panels made of small functions."""

import asyncio
import threading
import warnings
from functools import partial

import holoviews as hv
import ipywidgets
import pytest

import tetoolkit as te
from tests.panels.jupyter import until
from tetoolkit._runtime import events
from tetoolkit._runtime.context import checkpoint
from tetoolkit.data import warn
from tetoolkit.panels import base, controls
from tetoolkit.panels.canvas import Canvas
from tetoolkit.panels.layout import descendants


def line(slope=1.0):
    return hv.Curve([0, slope]), slope


def canvas(panel):
    return next(each for each in descendants(panel) if isinstance(each, Canvas))


def drawn(panel):
    return canvas(panel).parts[0]["y"][1]


def html(panel):
    return "".join(each.value for each in descendants(panel) if isinstance(each, ipywidgets.HTML))


def workers():
    return [each for each in threading.enumerate() if each.name == "tetoolkit-panel"]


def test_a_move_cancels_work_that_would_never_end():
    started = threading.Event()

    def endless_at_first(slope=1.0):
        started.set()
        while slope == 1.0:
            checkpoint()
        return line(slope)

    panel = te.panels.live(endless_at_first, slope=(0, 5))
    started.wait()
    assert panel.set(slope=2.0).result == 2.0
    assert panel.call == "endless_at_first(slope=2.0)"


def test_work_waits_while_the_panel_is_off_the_page():
    may_finish = threading.Event()

    def patient(slope=1.0):
        while not may_finish.is_set():
            checkpoint()
        return line(slope)

    panel = te.panels.live(patient, slope=(0, 5))
    panel._view_count = 1
    panel._view_count = 0
    until(lambda: not workers())
    may_finish.set()
    assert panel.result == 1.0


def test_a_frame_that_finishes_after_a_move_is_never_drawn():
    started, may_finish = threading.Event(), threading.Event()

    def slow(slope=1.0):
        if slope == 2.0:
            started.set()
            may_finish.wait()
        return line(slope)

    async def drag():
        panel = te.panels.live(slow, slope=(0, 5)).wait()
        panel.set(slope=2.0)
        started.wait()
        assert "te-stale" in canvas(panel)._dom_classes
        panel.set(slope=3.0)
        may_finish.set()
        seen = set()
        while "te-stale" in canvas(panel)._dom_classes:
            await asyncio.sleep(0.001)
            seen.add(drawn(panel))
        return seen

    assert asyncio.run(asyncio.wait_for(drag(), 60)) - {1.0} == {3.0}


def test_frames_are_skipped_while_the_browser_is_behind(monkeypatch):
    monkeypatch.setattr(base, "_LONGEST_WAIT", 1e9)

    async def drag():
        panel = te.panels.live(line, slope=(0, 9)).wait()
        figure = canvas(panel).children[0]
        figure._view_count = 1
        for slope in (2, 3, 4):
            panel.set(slope=slope).wait()
        panel.set(slope=5)._run.ended.wait()
        await asyncio.sleep(0.3)
        assert drawn(panel) == 4
        figure._sync_model(figure, {"kind": "ModelChanged", "attr": "tags", "new": [-1]}, [])
        while drawn(panel) != 5:
            await asyncio.sleep(0.01)

    asyncio.run(asyncio.wait_for(drag(), 60))


def test_many_moves_leave_no_thread_and_closing_leaves_no_widget():
    panel = te.panels.live(line, slope=(0, 5)).wait()
    for step in range(200):
        panel.set(slope=step / 50)
    assert drawn(panel.wait()) == 199 / 50
    until(lambda: not workers())
    inside = list(descendants(panel))
    panel.close()
    panel.close()
    assert [each for each in inside if each.comm is not None] == []


@pytest.mark.parametrize("error", [te.InputError, ZeroDivisionError])
def test_an_error_is_shown_as_text_until_it_is_mended(error):
    def picky(slope=1.0):
        if slope > 2:
            raise error("<b>Too steep</b>")
        return line(slope)

    panel = te.panels.live(picky, slope=(0, 5)).set(slope=3).wait()
    assert "&lt;b&gt;Too steep" in html(panel)
    assert panel._main.layout.display == "none"
    with pytest.raises(error):
        _ = panel.result
    assert "Too steep" not in html(panel.set(slope=1.5).wait())
    assert panel._main.layout.display is None


def test_an_error_in_drawing_is_shown_too(monkeypatch):
    monkeypatch.setattr(Canvas, "show", lambda *_: 1 / 0)
    assert "ZeroDivisionError" in html(te.panels.live(line, slope=(0, 5)).wait())


def test_data_warnings_go_to_the_panel_every_time_and_others_stay_where_they_were():
    def wary(slope=1.0):
        warn("Mind the gap.")
        return line(slope)

    with warnings.catch_warnings(record=True, action="always") as caught:
        hook = warnings.showwarning
        panel = te.panels.live(wary, slope=(0, 5))
        for slope in (2, 3):
            assert "Mind the gap." in html(panel.set(slope=slope).wait())
        warn("From the notebook.")
        assert warnings.showwarning is hook
    assert [str(each.message) for each in caught if each.category is te.DataWarning] == [
        "From the notebook."
    ]


def test_a_slider_tells_the_browser_its_new_ends_before_its_new_value():
    slider, sent = controls.slider("c", 0.3, 0, 0.5), []
    slider._send = lambda message, buffers=None: sent.append(message["state"])
    controls.set_range(slider, 1.0, 0, 2)
    first = next(state for state in sent if state.keys() & {"value", "max"})
    assert list(first.items()) == [("min", 0), ("max", 2), ("step", 0.01), ("value", 1.0)]


def test_controls_follow_the_kind_of_range():
    def anything(x=7.0, n=3, kind="b"):
        return hv.Curve([0, 1]) + hv.Curve([1, 0]), (x, n, kind)

    panel = te.panels.live(anything, x=(0, 1), n=range(5), kind=["a", "b"])
    assert panel.result == (7.0, 3, "b")
    assert panel.set(x=0.5, n=4, kind="a").result == (0.5, 4, "a")
    with pytest.raises(te.InputError, match="Choose from: a, b"):
        panel.set(kind="c")
    with pytest.raises(te.InputError, match="Did you mean 'kind'"):
        panel.set(kinds="a")


def test_a_slider_between_ints_gives_ints_where_the_default_is_one():
    def lengths(unit, n=100, x=1.0):
        return hv.Curve([0, 1]), repr((n, x))

    panel = te.panels.live(partial(lengths, "s"), n=(50, 500), x=(0, 2))
    assert panel.set(n=200).result == "(200, 1.0)"


def test_the_wait_for_the_compiler_is_explained_in_the_status_line(caplog):
    may_finish = threading.Event()

    def compiles(slope=1.0):
        events.announce_compilation()
        may_finish.wait()
        return line(slope)

    panel = te.panels.live(compiles, slope=(0, 5))
    until(lambda: panel._paint() or "Compiling" in html(panel))
    may_finish.set()
    assert "Compiling" not in html(panel.wait())
    assert "compiling" not in caplog.text


def test_an_exported_notebook_says_what_belongs_in_a_panels_place():
    panel = te.panels.live(line, title="Slopes", slope=(0, 5))
    assert panel._repr_mimebundle_()["text/plain"].startswith("[Slopes: live in Jupyter.")
