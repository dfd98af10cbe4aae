"""What a network says about its pairs, in words and tables."""

from html import escape
from typing import Any

import numpy as np
import xarray as xr

from tetoolkit._runtime.errors import InputError
from tetoolkit.data.messages import counted, for_readers, lag_text
from tetoolkit.network.explain import FLAWS, OTHERS, RIVALS, ROBUST, TIME, explain
from tetoolkit.network.graphs import flagged
from tetoolkit.panels import text
from tetoolkit.panels.canvas import Cell
from tetoolkit.plot import captions

KEY = 'rows drive columns; <span class="te-false">⊗</span> false, ○ missed'
_STEPS = {OTHERS: "given others", TIME: "time removed", ROBUST: "robust", RIVALS: "rivals"}
_STEPS |= {FLAWS: "flaws"}
_TE = text.explained("TE", "In nats. For the default, the gain of its regression")
_NAME_IN_TABLE, _NAME_IN_SENTENCE = 12, 24  # characters
_MOST_LISTED = 200


def name(network: xr.Dataset, cell: Cell, longest: int = _NAME_IN_SENTENCE) -> str:
    """A pair as HTML: source → target, with each whole name under the pointer."""
    whole = captions.names(network, "source")
    short = captions.shortened(whole, longest)
    return "&nbsp;→ ".join(
        f'<span class="te-name" title="{escape(whole[at])}">{escape(short[at])}</span>'
        for at in cell
    )


def why(data: Any, network: xr.Dataset, cell: Cell, title: str = "") -> str:
    """The sentence and the steps of `te.explain` for a cell, as HTML."""
    source, target = network["source"].values[cell[0]], network["target"].values[cell[1]]
    try:
        steps = explain(data, network, source=source, target=target)
    except InputError as error:
        return text.refusal(error)
    header, te, p = ["<mark>decided</mark>"], [_TE], ["p"]
    for row in steps.to_dataframe().itertuples():
        label = text.explained(_STEPS.get(step := str(row.Index), step), step)
        header.append(f"<mark>{label}</mark>" if row.decided else label)
        te.append(f"{row.te:z.3f}")
        p.append(f"{row.p_value:.2g}" if step != FLAWS else "fails" if row.decided else "–")
    table = text.table(header, [te, p])
    return f'<div class="te-why"><b>{title}</b> {escape(steps.attrs["sentence"])}{table}</div>'


def verdict(network: xr.Dataset, cell: Cell) -> str:
    """Whether a pair is a link, and otherwise what explains it, in a few words."""
    words = "contested" if flagged(network, "contested")[cell] else "no link"
    if network["significant"].values[cell]:
        lags = _lags(network, cell)
        words = f"a link at lag{'s' * (not lags.isdigit())} {lags}"
    for variable, label in (("explained_by", "explained by"), ("doubt", "in doubt:")):
        if flagged(network, variable)[cell]:
            words += f", {label} {network[variable].values[cell]}"
    return escape(words)


def strongest(network: xr.Dataset) -> list[Cell]:
    """The links, strongest first."""
    links = [(int(i), int(j)) for i, j in np.argwhere(network["significant"].values)]
    return sorted(links, key=lambda cell: -network["te"].values[cell])


def link_list(network: xr.Dataset, chosen: Cell | None) -> str:
    """The strongest links as a table with rows to click (see figure.js), or why there is none."""
    links, in_doubt = strongest(network), flagged(network, "doubt")
    signs = network["sign"].values if "sign" in network else 0 * in_doubt
    rows = [
        [
            f'<button data-te-cell="{list(cell)}"{" aria-current" * (cell == chosen)}>'
            f"{name(network, cell, _NAME_IN_TABLE)}{' <b>?</b>' * bool(in_doubt[cell])}</button>",
            _lags(network, cell) + ("", " (+)", " (−)")[signs[cell]],
            text.number(network["te"].values[cell], ".3f"),
        ]
        for cell in links[:_MOST_LISTED]
    ]
    note = f"the strongest {_MOST_LISTED}" * (len(links) > _MOST_LISTED)
    if found := network.attrs.get("controlled_for"):
        note += escape(f" Controlled for: {found}.")
    body = text.table(["", "lags", "TE"], rows) if rows else ""
    body += escape(for_readers(network.attrs.get("why_empty", "")))
    return text.caption(counted(len(links), "link"), note) + body


def _lags(network: xr.Dataset, cell: Cell) -> str:
    return lag_text(network["lag"].values[network["selected"].values[cell]])
