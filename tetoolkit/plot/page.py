"""Plots as files."""

import os
from pathlib import Path
from typing import Any

import holoviews as hv
from bokeh.core.validation import silenced
from bokeh.core.validation.warnings import FIXED_SIZING_MODE
from bokeh.embed import file_html
from bokeh.models import Toolbar
from bokeh.resources import INLINE

from tetoolkit._runtime.errors import InputError, as_path, whole_number
from tetoolkit.io.writing import atomic


def save(
    plot: Any, path: str | os.PathLike[str], *, dpi: int = 600, overwrite: bool = False
) -> Path:
    """Write a plot as a figure for a paper, or as an interactive page that opens offline.

    Figures need no browser. They have the plot's own size, at 96 pixels to the inch, so the plot's
    ``size`` fits one to a column. PDF embeds its fonts, and SVG keeps text that can be edited.

    Parameters
    ----------
    plot
        A result of any function of `tetoolkit.plot`, or several joined with ``+``.
    path
        Where to write. It ends in ``.pdf``, ``.svg``, ``.png`` or ``.html``.
    dpi
        The resolution of a PNG.
    overwrite
        Whether to replace a file that exists.

    Examples
    --------
    >>> import tempfile, tetoolkit as te
    >>> truth = te.plot.network_graph(te.simulate("A")["truth"])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(truth, f"{folder}/truth.pdf").name
    'truth.pdf'
    """
    if not isinstance(plot, hv.core.Dimensioned):
        raise InputError(
            f"Only a plot can be saved here, not a {type(plot).__name__}. Draw a result, or a "
            "panel's .result, with a function of te.plot; te.save stores the result itself."
        )
    path = as_path(path)
    kind = path.suffix.lower()[1:]
    if kind not in ("pdf", "svg", "png", "html", "htm"):
        raise InputError(f"{path.name!r} must end in .pdf, .svg, .png or .html.")
    dpi = whole_number("dpi", dpi, 10, 1200)
    with atomic(path, overwrite) as temporary:
        if kind.startswith("htm"):
            temporary.write_text(_page(plot, path.stem), encoding="utf-8")
        else:
            from tetoolkit.plot.static import picture  # Matplotlib is slow to import

            temporary.write_bytes(picture(plot, kind, dpi))
    return path


def _page(plot: Any, title: str) -> str:
    figure = hv.render(plot, backend="bokeh")
    for toolbar in figure.select({"type": Toolbar}):
        toolbar.logo = None
    with silenced(FIXED_SIZING_MODE):  # a false alarm for figures sized by their frame
        return file_html(figure, INLINE, title=title)
