"""Data warnings as notes in a notebook."""

from collections.abc import Iterator
from contextlib import contextmanager
from html import escape

from IPython.display import display

from tetoolkit._runtime.events import on_warning

_LOOK = "padding: 6px 10px; border-left: 3px solid #e69f00; background: #e69f0020"


@contextmanager
def notes() -> Iterator[None]:
    """Show the data warnings of a ``with`` block as plain notes, each once.

    In a notebook, Python's own display of a warning is a red box with a temporary path in it.

    Examples
    --------
    >>> import tetoolkit as te
    >>> with notes():
    ...     _ = te.transfer_entropy(te.simulate("A"), source="x1", target="x2", estimator="binning")
    {'text/plain': 'Note: Undersampling: ...}
    """
    found: list[str] = []
    with on_warning(found.append):
        yield
    for note in dict.fromkeys(found):
        html = f'<div class="tex2jax_ignore mathjax_ignore" style="{_LOOK}">{escape(note)}</div>'
        display({"text/plain": f"Note: {note}", "text/html": html}, raw=True)
