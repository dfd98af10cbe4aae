"""Headless Chromium, for tests and for screenshots."""

import os
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

CHROMIUM = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",  # offline
]
DRAWN = "window.Bokeh?.documents.length > 0 && Bokeh.documents.every(each => each.is_idle)"
# Records every text that is painted on a canvas, without the invisible joiners.
SPY = """
window.painted = [];
const fillText = CanvasRenderingContext2D.prototype.fillText;
CanvasRenderingContext2D.prototype.fillText = function (text, ...rest) {
    painted.push(text.replaceAll("\\u2060", ""));
    fillText.call(this, text, ...rest);
};
"""


@contextmanager
def open_page(width=1280, height=900, scale=1):
    """A blank Playwright page. Its list ``errors`` collects uncaught JavaScript errors."""
    if CHROMIUM is None:
        pytest.skip("Chromium is not on PATH; install it, or set CHROMIUM to its path")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS)
        page = browser.new_page(
            viewport={"width": width, "height": height}, device_scale_factor=scale
        )
        page.set_default_timeout(60_000)
        page.errors = []
        page.on("pageerror", lambda error: page.errors.append(str(error)))
        try:
            yield page
        finally:
            browser.close()


def show(page, plot):
    """Save a plot as a user would, open it in ``page``, and wait until it is drawn."""
    from tetoolkit.plot import save

    with tempfile.TemporaryDirectory() as folder:
        page.goto(save(plot, Path(folder) / "plot.html").as_uri())
        page.wait_for_function(DRAWN)


def screenshot(page, plot, path):
    """Write a plot to a PNG file."""
    show(page, plot)
    page.locator("[data-root-id] > div").first.screenshot(path=path)
