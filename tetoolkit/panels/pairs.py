"""What a network says about its pairs, in words and tables."""

from html import escape

import numpy as np
import xarray as xr

from tetoolkit.data.messages import counted
from tetoolkit.network.graphs import flagged
from tetoolkit.panels import text
from tetoolkit.panels.canvas import Cell
from tetoolkit.plot import captions, style

KEY = (
    f'<span style="color:{style.EXPLAINED}">△</span> explained, '
    f'<span style="color:{style.SIMULTANEOUS}">■</span> same sample'
)
_NAME_IN_TABLE, _NAME_IN_SENTENCE = 13, 24  # characters
_NAME_IN_HALF_LINE = 6
_LINKS_LISTED, _LONG_LINKS_LISTED = 6, 4  # a link with long names takes two lines


def name(network: xr.Dataset, cell: Cell, longest: int = _NAME_IN_SENTENCE) -> str:
    """A pair as HTML: source → target, with each whole name under the pointer."""
    whole = list(captions.names(network, "source"))
    short = captions.shortened(whole, longest)
    return " → ".join(
        f'<span class="te-name" title="{escape(whole[at])}">{escape(short[at])}</span>'
        for at in cell
    )


def verdict(network: xr.Dataset, cell: Cell) -> str:
    """Whether a pair is a link, and otherwise what explains it, as HTML."""
    if network["significant"].values[cell]:
        lags = _lags(network, cell)
        words = f"a link at lag{'s' * (not lags.isdigit())} {lags}"
    elif flagged(network, "explained_by")[cell]:
        words = f"no link: <b>explained by {escape(str(network['explained_by'].values[cell]))}</b>"
    elif flagged(network, "contested")[cell]:
        words = "contested: another source tells nearly the same"
    else:
        words = "no link"
    return words + "; related within one sample" * bool(flagged(network, "simultaneous")[cell])


def strongest(network: xr.Dataset) -> list[Cell]:
    """The links, strongest first."""
    links = [(int(i), int(j)) for i, j in np.argwhere(network["significant"].values)]
    return sorted(links, key=lambda cell: -network["te"].values[cell])


def link_list(network: xr.Dataset) -> str:
    """The strongest links as a table, or why there is none."""
    links = strongest(network)
    is_long = max(map(len, captions.names(network, "source"))) > _NAME_IN_HALF_LINE
    listed = _LONG_LINKS_LISTED if is_long else _LINKS_LISTED
    rows = [
        [
            name(network, cell, _NAME_IN_TABLE),
            _lags(network, cell),
            text.number(network["te"].values[cell], ".3f"),
        ]
        for cell in links[:listed]
    ]
    note = f"the strongest {listed}" * (len(links) > listed)
    body = text.table(["", "lags", "TE"], rows) if rows else ""
    body += escape(network.attrs.get("why_empty", ""))
    return text.caption(counted(len(links), "link"), note) + body + controlled_for(network)


def controlled_for(network: xr.Dataset) -> str:
    """The flaws that the controls found, as HTML."""
    found = network.attrs.get("controlled_for")
    return text.caption("", escape(f"Controlled for: {found}.")) if found else ""


def _lags(network: xr.Dataset, cell: Cell) -> str:
    return captions.lag_text(network["lag"].values[network["selected"].values[cell]])
