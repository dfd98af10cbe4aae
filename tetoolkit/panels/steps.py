"""Plots and words for one step of a search, read from a network's ``step_*`` variables."""

from html import escape
from typing import Any

import holoviews as hv
import numpy as np
import xarray as xr
from bokeh.palettes import interp_palette

from tetoolkit import plot
from tetoolkit.panels import text
from tetoolkit.panels.canvas import Cell
from tetoolkit.plot import style

Term = tuple[str, int]  # channel, lag

_PARTS = {
    "relevance": ("relevance", "What the term tells about the target on its own"),
    "redundancy": ("redundancy", "What it shares with the terms in V"),
    "conditional_redundancy": ("cond. redund.", "What it shares with them, given the target"),
    "interaction": ("interaction", "What it shares with one term of V, given another"),
    "score": ("score", "What the terms are ranked by"),
}
_TERMS_LISTED = 3


class Steps:
    """The steps that one selector took for one target of a simulated system."""

    def __init__(self, network: xr.Dataset, target: str) -> None:
        self.target = target
        self.steps = network.sel(target=target)
        self.n_steps = int((self.steps["step_action"] != "").sum())

    def at(self, step: int, name: str) -> Any:
        """The variable ``step_<name>`` at a step."""
        return self.steps[f"step_{name}"].values[step]

    def term(self, step: int) -> Term:
        """The term that a step tested."""
        return str(self.at(step, "source")), int(self.at(step, "lag"))

    def cell(self, step: int) -> Cell:
        """Where that term lies among the `scores`."""
        channel, lag = self.term(step)
        return self.steps["source"].values.tolist().index(channel), lag - 1

    def scores(self, step: int) -> xr.DataArray:
        """The candidates' scores, over channel and lag."""
        return self.steps["step_score"].isel(step=step).rename("score")

    def embedding(self, step: int) -> list[Term]:
        """The terms chosen before a step."""
        chosen = []
        for earlier in range(step):
            if self.at(earlier, "action") == "add":
                chosen.append(self.term(earlier))
            elif self.at(earlier, "action") == "drop" and self.term(earlier) in chosen:
                chosen.remove(self.term(earlier))
        return chosen

    def is_false(self, term: Term) -> bool:
        """Whether the term belongs to another channel that does not drive the target."""
        return term[0] != self.target and not self.steps["truth"].sel(source=term[0]).item()

    def chip(self, term: Term) -> str:
        """A term in a box, red if it makes a false link."""
        return f'<span class="te-term{" te-false" * self.is_false(term)}">{_name(term)}</span>'


def _name(term: Term) -> str:
    return f"{escape(term[0])}(t−{term[1]})"


def score_plot(search: Steps, step: int, color: str) -> hv.Rectangles:
    """Every candidate's score, from white for the lowest quarter to the method's colour."""
    scores = search.scores(step)
    known = scores.values[np.isfinite(scores.values)]
    low, high = np.quantile(known, [0.25, 1]) if known.size else (0.0, 1.0)
    limits = (low if low < high else high - 1, high)  # a lone candidate is the best one
    table = plot.heatmap(scores, limits=limits, colorbar=False, size=240)
    return table.opts(cmap=list(interp_palette(("#ffffff", color), 64)), ylabel="")


def ranking_table(search: Steps, step: int, color: str) -> str:
    """The best candidates, with the terms that add up to their score."""
    parts = {
        name: search.at(step, name)
        for name in _PARTS
        if f"step_{name}" in search.steps and np.isfinite(search.at(step, name)).any()
    }
    score, channels = search.at(step, "score"), search.steps["source"].values
    best = np.argsort(-score, axis=None)[: min(_TERMS_LISTED, np.isfinite(score).sum())]
    places = list(zip(*np.unravel_index(best, score.shape), strict=True))
    top = max((abs(each[at]) for each in parts.values() for at in places), default=0) or 1
    rows = [
        [
            text.explained(*_PARTS[name]),
            *(_bar(part[at], top, color if name == "score" else style.MUTED) for at in places),
        ]
        for name, part in parts.items()
    ]
    names = [_name((str(channels[row]), column + 1)) for row, column in places]
    return text.table(["best terms", *names], rows)


def _bar(value: float, top: float, color: str) -> str:
    return text.meter(abs(value) / top, color, text.number(value, ".3f" if top < 10 else ".1f"))


def null_plot(search: Steps, step: int, color: str) -> hv.Overlay:
    """The surrogates' statistics, the threshold (dashed) and the tested value (in colour)."""
    null = search.at(step, "null")
    null = null[np.isfinite(null)]
    value, threshold = search.at(step, "statistic"), search.at(step, "threshold")
    spanned = np.append(null, [0.0, value, threshold])
    low, high = spanned[np.isfinite(spanned)].min(), spanned[np.isfinite(spanned)].max()
    margin = 0.06 * (high - low) + 1e-6
    counts, edges = np.histogram(null, 48, (low - margin, high + margin))
    bars = hv.Histogram((edges, counts)).opts(color="#b8bec9", line_width=0)
    figure = style.figure(
        "",
        260,
        100,
        xlim=(edges[0], edges[-1]),
        ylim=(0, 1.1 * max(counts.max(), 1)),
        xlabel="",
        xticks=4,
        yaxis=None,
    )
    bar = hv.VLine(threshold).opts(color=style.INK, line_dash="dashed", line_width=1.5)
    return (bars * bar * hv.VLine(value).opts(color=color, line_width=3.5)).opts(**figure)


def verdict(search: Steps, step: int) -> str:
    """The decision in a sentence."""
    term, action = search.term(step), str(search.at(step, "action"))
    value, threshold, p = (search.at(step, name) for name in ("statistic", "threshold", "p_value"))
    side = "above" if value > threshold else "not above"
    shown, bar = (text.number(each, "z.3g") for each in (value, threshold))
    test = f"{shown} is {side} the dashed threshold {bar} (p = {p:.2g})."
    if not np.isfinite(search.at(step, "null")).any():
        test += " The scale is −ln p, found without surrogates."
    if action == "add" and (value <= threshold or threshold == 0) and term[0] == search.target:
        test = "This method holds such terms in V from the start, passed or not."
    if action == "stop":
        return text.caption("3. Stop", f"at {_name(term)}") + test
    if term[0] == search.target:
        truth = "It is the target's own past."
    elif search.is_false(term):
        truth = f'<span class="te-false">{escape(term[0])} is no true source.</span>'
    else:
        truth = f"{escape(term[0])} is a true source."
    return text.caption(f"3. {action.title()}", search.chip(term)) + f"{test} {truth}"
