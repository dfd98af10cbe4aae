"""Plots and words for one step of a search, read from a network's ``step_*`` variables."""

import itertools
from html import escape
from typing import Any

import holoviews as hv
import numpy as np
import xarray as xr
from bokeh.palettes import interp_palette

from tetoolkit import plot
from tetoolkit.panels import pairs, text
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
_DECISION = ("action", "test", "source", "statistic")
#: What the default's regression tries, by ``step_test``.
_FEATURES = {
    "lag": "a straight line in {}",
    "lags": "straight lines in {} together",
    "window": "the sum of the lags up to {}",
    "curve": "a curve in {}",
    "product": "a product with {}",
    "coupling": "a joint function of the target's past and {}",
}


class Steps:
    """The steps that one selector took for one target of a simulated system.

    Terms that one test decided together make one step. The default ends with the network's verdict.
    """

    def __init__(self, network: xr.Dataset, target: str) -> None:
        self.network, self.target = network, target
        self.steps = steps = network.sel(target=target)
        self.is_default = "step_test" in network

        def decision(at: int) -> Any:
            of = {name: steps[f"step_{name}"].values[at] for name in _DECISION}
            return [of["action"]] if of["test"] == "own past" else of

        taken = np.flatnonzero(steps["step_action"].values != "").tolist()
        self._groups = [
            list(group)
            for _, group in itertools.groupby(taken, decision if self.is_default else int)
        ]
        self.n_steps = len(self._groups) + self.is_default

    def at(self, step: int, name: str) -> Any:
        """The variable ``step_<name>`` at a step."""
        return self.steps[f"step_{name}"].values[self._groups[step][0]]

    def test(self, step: int) -> str:
        """The name of the default's test, "verdict" for its last step, and "" for other methods."""
        if step == len(self._groups):
            return "verdict"
        return str(self.at(step, "test")) if self.is_default else ""

    def terms(self, step: int) -> list[Term]:
        """The terms that a step decided on."""
        sources, lags = (self.steps[name].values for name in ("step_source", "step_lag"))
        return [(str(sources[at]), int(lags[at])) for at in self._groups[step]]

    def cell(self, step: int) -> Cell:
        """Where the first of those terms lies among the `scores`."""
        channel, lag = self.terms(step)[0]
        return self.steps["source"].values.tolist().index(channel), lag - 1

    def pair(self, row: int) -> Cell:
        """The network's cell for a row of the `scores`."""
        return row, self.network["target"].values.tolist().index(self.target)

    def scores(self, step: int) -> xr.DataArray:
        """The candidates' scores, over channel and lag. The verdict has those of the links."""
        at = self._groups[min(step, len(self._groups) - 1)][0]
        return self.steps["step_score"].isel(step=at).rename("score")

    def embedding(self, step: int) -> list[Term]:
        """The terms chosen before a step. After the verdict, those that the network kept."""
        chosen: list[Term] = []
        for earlier in range(min(step, len(self._groups))):
            action, terms = self.at(earlier, "action"), self.terms(earlier)
            if action in ("add", "drop"):
                chosen = [each for each in chosen if each not in terms] + terms * (action == "add")
        kept = self.steps["selected"].to_series()
        return [term for term in chosen if step <= len(self._groups) or kept[term]]

    def is_false(self, source: str) -> bool:
        """Whether it is another channel, and does not drive the target."""
        return source != self.target and not self.steps["truth"].sel(source=source).item()

    def chip(self, term: Term) -> str:
        """A term in a box, red if it makes a false link."""
        return f'<span class="te-term{" te-false" * self.is_false(term[0])}">{_name(term)}</span>'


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
            "−ln p" if search.is_default else text.explained(*_PARTS[name]),
            *(_bar(part[at], top, color if name == "score" else style.MUTED) for at in places),
        ]
        for name, part in parts.items()
    ]
    names = [_name((str(channels[row]), column + 1)) for row, column in places]
    if search.test(step) == "link":
        names = [escape(channels[row]) for row, _ in places]
    return text.table(["the best", *names], rows)


def _bar(value: float, top: float, color: str) -> str:
    return text.meter(abs(value) / top, color, text.number(value, "z.3f" if top < 10 else "z.1f"))


def null_plot(search: Steps, step: int, color: str) -> hv.Overlay:
    """The surrogates' statistics, the threshold (dashed) and the tested value (in colour)."""
    test = {name: search.at(step, name) for name in ("threshold", "p_value")}
    test |= {"value": search.at(step, "statistic"), "null": ("surrogate", search.at(step, "null"))}
    drawn = plot.null_distribution(xr.Dataset(test))
    drawn.Curve.Observed.opts(color=color)
    return drawn.opts(title="", xlabel="", xticks=4, yaxis=None, show_legend=False, show_grid=False)


def captions(search: Steps, step: int) -> tuple[str, str]:
    """What a step scores, and what it tests."""
    notes = {
        "": ("grey terms are not candidates", "the best term against its null"),
        "redundant": ("what this term still adds", "can it leave?"),
        "link": ("each source as a whole", "is this source a link?"),
        "verdict": ("each source as a whole", ""),
    }
    entry = "each candidate's best test", "can the best one enter?"
    scored, tested = notes.get(search.test(step), entry)
    return text.caption("1. Score", scored), text.caption("2. Test", tested)


def verdict(search: Steps, step: int) -> str:
    """What was tested, against what, and what follows."""
    if (test := search.test(step)) == "verdict":
        return _links(search)
    terms, action = search.terms(step), str(search.at(step, "action"))
    source, chips = escape(terms[0][0]), "".join(map(search.chip, terms))
    value, threshold, p = (search.at(step, name) for name in ("statistic", "threshold", "p_value"))
    shown, bar = (text.number(each, "z.3g") for each in (value, threshold))
    side = "above" if value > threshold else "not above"
    passes = f"{shown} is {side} the dashed threshold {bar}"
    if test == "own past":
        is_needed = "does not need these" if action == "drop" else "needs these"
        why = f"The final model {is_needed} lags of the target, so V follows it."
        if np.isfinite(value):
            why = "The target's own past enters untested: a source must add to what it tells."
        return text.caption(action.title(), chips) + why
    if test == "link":
        why = (
            f"The regression is complete, so the test is now of all of {source} given the rest, "
            f"corrected for the number of pairs. Its −ln p of {passes}, which is p = "
            f"{np.exp(-threshold):.2g}."
        )
        why += " The link does not need this lag." * bool(action == "drop" and value > threshold)
        why += " No source that is left does better." * (action == "stop")
    elif test == "redundant":
        why = f"Given the terms that came later, it no longer helps: its −ln p of {passes}."
    elif test:
        feature = _FEATURES.get(test, "a finer function of {}").format(", ".join(map(_name, terms)))
        why = f"Does {feature} improve the regression on V? Its −ln p of {passes}."
        why += " That makes no link yet." * (terms[0][0] != search.target)
    else:
        why = f"{passes} (p = {p:.2g})."
        why += " No candidate is left." * (action == "add" and step == search.n_steps - 1)
    if action == "stop":
        return text.caption("3. Stop", f"at {source if test else _name(terms[0])}") + why
    return text.caption(f"3. {action.title()}", chips) + f"{why} {_truth(search, terms[0][0])}"


def _truth(search: Steps, source: str) -> str:
    if source == search.target:
        return "It is the target's own past."
    if search.is_false(source):
        return f'<span class="te-false">{escape(source)} is no true source.</span>'
    return f"{escape(source)} is a true source."


def _links(search: Steps) -> str:
    """The network's verdict on each source."""
    network, lines = search.network, []
    for row, source in enumerate(network["source"].values.tolist()):
        if source != search.target:
            cell = search.pair(row)
            is_wrong = network["significant"].values[cell] != network["truth"].values[cell]
            words = f"{pairs.name(network, cell)}: {pairs.verdict(network, cell)}."
            lines.append(f"<div>{words} {_truth(search, source) * bool(is_wrong)}</div>")
    found = network.attrs.get("controlled_for")
    note = f"after controlling for {escape(found)}" if found else "the controls changed nothing"
    return text.caption("Verdict", note) + "".join(lines)
