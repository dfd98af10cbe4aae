"""Plots as web pages."""

import os
from pathlib import Path
from typing import Any

import holoviews as hv
from bokeh.core.validation import silenced
from bokeh.core.validation.warnings import FIXED_SIZING_MODE
from bokeh.embed import file_html
from bokeh.models import Toolbar
from bokeh.resources import INLINE

from tetoolkit._runtime.errors import InputError
from tetoolkit.io.writing import atomic

_TEMPLATE = Path(__file__).with_name("page.html").read_text("utf-8")


def save(plot: Any, path: str | os.PathLike[str], *, overwrite: bool = False) -> Path:
    """Write a plot as one HTML file that opens anywhere, offline too.

    The page has buttons that save the figure as SVG or PNG, for slides and papers.

    Parameters
    ----------
    plot
        Any HoloViews object.
    path
        Where to write; it must end in ``.html``.
    overwrite
        Whether to replace a file that exists.

    Returns
    -------
    pathlib.Path
        The file.

    Examples
    --------
    >>> import tempfile, tetoolkit as te
    >>> truth = te.plot.network_graph(te.simulate("A")["truth"])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(truth, f"{folder}/truth.html").name
    'truth.html'
    """
    if not isinstance(plot, hv.core.Dimensioned):
        raise InputError(
            f"Only a plot can be saved as a page, not a {type(plot).__name__}. Draw a result, or a "
            "panel's .result, with a function of te.plot; te.save stores the result itself."
        )
    path = Path(path).expanduser()
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(
            f"Plots are saved as web pages, so {path.name!r} must end in .html. "
            "Open that page, and its buttons save the figure as SVG or PNG."
        )
    figure = hv.render(plot, backend="bokeh")
    for toolbar in figure.select({"type": Toolbar}):
        toolbar.logo = None
    with silenced(FIXED_SIZING_MODE):  # a false alarm for figures sized by their frame
        page = file_html(figure, INLINE, title=path.stem, template=_TEMPLATE)
    with atomic(path, overwrite) as temporary:
        temporary.write_text(page, encoding="utf-8")
    return path
