"""What a network says about its pairs, in words and tables."""

from html import escape

import numpy as np
import xarray as xr

from tetoolkit.data.messages import counted
from tetoolkit.panels import text
from tetoolkit.panels.canvas import Cell
from tetoolkit.plot import captions, style
from tetoolkit.plot.matrix import flagged

KEY = (
    f'<span style="color:{style.EXPLAINED}">△</span> explained, '
    f'<span style="color:{style.SIMULTANEOUS}">■</span> same sample'
)
_LONGEST_NAME = 9
_LINKS_LISTED = 6


def with_short_names(network: xr.Dataset) -> xr.Dataset:
    """A network whose channels' names leave room for a small plot."""
    short = captions.shortened(list(captions.names(network, "source")), _LONGEST_NAME)
    return network.assign_coords(source=short, target=short)


def name(network: xr.Dataset, cell: Cell) -> str:
    """A pair as HTML: source → target."""
    channels = captions.shortened(list(captions.names(network, "source")), _LONGEST_NAME)
    return escape(f"{channels[cell[0]]} → {channels[cell[1]]}")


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
    rows = [
        [
            name(network, cell),
            _lags(network, cell),
            text.number(network["te"].values[cell], ".3f"),
            text.number(network["p_value"].values[cell], ".1g"),
        ]
        for cell in links[:_LINKS_LISTED]
    ]
    note = f"of which the strongest {_LINKS_LISTED}" * (len(links) > _LINKS_LISTED)
    body = text.table(["", "lags", "TE", "p"], rows) if rows else ""
    body += escape(network.attrs.get("why_empty", ""))
    return text.caption(counted(len(links), "link"), note) + body + controlled_for(network)


def controlled_for(network: xr.Dataset) -> str:
    """The flaws that the controls found, as HTML."""
    found = network.attrs.get("controlled_for")
    return text.caption("", escape(f"Controlled for: {found}.")) if found else ""


def _lags(network: xr.Dataset, cell: Cell) -> str:
    return captions.lag_text(network["lag"].values[network["selected"].values[cell]])
