"""A network's search with its controls. The manual's page on the controls has the same steps."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tetoolkit.controls.adjustment import Adjustment
from tetoolkit.controls.choice import Controls
from tetoolkit.controls.fitting import FLAWS
from tetoolkit.controls.innovations import Innovations
from tetoolkit.controls.simultaneous import within_one_sample
from tetoolkit.controls.verdicts import MARGIN, judge, suspects
from tetoolkit.controls.volatility import VOLATILITY, is_shared_volatility
from tetoolkit.estimators.base import standardise
from tetoolkit.estimators.linear import Linear
from tetoolkit.regression.autoregression import residual
from tetoolkit.regression.lags import LagRows
from tetoolkit.regression.nested import f_test
from tetoolkit.selectors.base import Task
from tetoolkit.selectors.calibrated.scales import scale
from tetoolkit.selectors.plan import Links, Plan

Search = Callable[[Plan], Links]
_CHAOTIC = math.log(3) / 2  # in nats: a model that leaves a third of a linear one's squared error
_ORDER = 5  # the own lags of a channel that a linear regression always has


@dataclass(frozen=True, kw_only=True)
class ControlledPlan(Plan):
    """A plan that asks for the controls. Its ``series`` has the functions of time regressed out."""

    given: np.ndarray  # the series before that
    adjustment: Adjustment
    controls: Controls

    def task(self, target: int) -> Task:
        is_slow = any(each.name in ("trend", "step") for each in self.adjustment.components)
        return replace(super().task(target), is_detrended=is_slow and self.series is not self.given)


@dataclass(frozen=True)
class ControlledLinks(Links):
    """Links that have passed the controls, and what the controls found."""

    explained_by: np.ndarray
    flaw_gain: np.ndarray  # in nats, over the plain model; NaN where no model was fitted
    lagged_evidence: np.ndarray  # -ln p of the search
    simultaneous: np.ndarray
    simultaneous_p_value: np.ndarray
    simultaneous_correlation: np.ndarray
    simultaneous_effect: np.ndarray


def search_targets(plan: Plan) -> Links:
    """Search the targets one after the other."""
    return plan.gather({target: plan.search(target) for target in plan.targets})


def run_network(plan: Plan, search: Search = search_targets) -> Links:
    """Run ``search`` on ``plan`` and, if that is a `ControlledPlan`, apply the controls."""
    links = search(plan)
    if not isinstance(plan, ControlledPlan):
        return links
    # The controls see each channel that takes part once, and a copy shares its original's verdicts.
    used = np.union1d(plan.sources, plan.targets).astype(np.intp)
    channels = np.sort(used[np.unique(plan.original[used], return_index=True)[1]])
    place = np.full(plan.rows.n_channels, -1)
    place[plan.original[channels]] = np.arange(len(channels))
    results: dict[str, Any] = {}
    for name, blank in _BLANKS.items():
        results[name] = np.full((len(channels) + 1,) * 2, blank, "U32" if blank == "" else None)
    if plan.may_link.any():
        for name, values in _controlled(plan, links, search, channels).items():
            results[name][:-1, :-1] = values
    at = np.ix_(place[plan.original], place[plan.original])
    results = {name: values[at] for name, values in results.items()}

    explained = np.where(links.significant | links.contested, results["explained_by"], "")
    is_gone = explained != ""
    least = plan.testing.alpha / max(plan.may_link.sum(), 1)  # the p-value that a link needs
    same_sample = -np.log(np.fmin(results["simultaneous_p_value"], 1).clip(least))
    is_doubted = links.significant & ~is_gone & (results["doubt"] != "")
    results |= {
        "explained_by": explained,
        "doubt": np.where(is_doubted, results["doubt"], links.doubt),
        "lagged_evidence": links.evidence,
        "evidence": links.evidence * ~is_gone + same_sample,
        "found_by": np.where(is_gone, "", links.found_by),
        **{name: getattr(links, name) * ~is_gone for name in ("te", "significant", "contested")},
        **{name: getattr(links, name) * ~is_gone[..., None] for name in ("selected", "te_lag")},
    }
    return ControlledLinks(**vars(links) | results)


_BLANKS = {"explained_by": "", "doubt": "", "flaw_gain": math.nan, "simultaneous": False} | {
    f"simultaneous_{name}": math.nan for name in ("p_value", "correlation", "effect")
}


def _controlled(
    plan: ControlledPlan, links: Links, search: Search, channels: np.ndarray
) -> dict[str, np.ndarray]:
    """The controls' variables over (source, target) among ``channels``."""
    among, n = np.ix_(channels, channels), len(channels)
    found, terms, innovations = _with_neighbours(plan, links, search, channels)
    is_link = links.significant[among]
    series = plan.series if n == len(plan.series) else plan.series[channels]
    rows = LagRows.of(series, plan.rows.max_lag, plan.rows.where)
    inputs = np.flatnonzero(np.isin(channels, plan.controls.inputs))
    controls = replace(plan.controls, inputs=tuple(inputs))
    explained, doubt = np.full((2, n, n), "", dtype="U32")
    gain, judged = np.full((n, n), np.nan), is_link | links.contested[among]
    judged &= suspects(found, innovations)
    if judged.any() and any(name in controls for name in FLAWS):
        is_curved = not isinstance(plan.estimator, Linear)
        scaled = replace(rows, series=np.empty(series.shape))
        for values, each in zip(scaled.series, series, strict=True):
            values[:] = standardise(scale(each, is_curved).values[None])[0]
        verdicts = judge(scaled, terms, found, judged, innovations, controls)
        is_exempt = is_link & (verdicts.flaw != "") & (links.found_by[among] != "linear")
        for pair in map(tuple, np.argwhere(is_exempt)):
            is_exempt[pair] = _is_nonlinear(scaled, terms, pair, links.evidence[among][pair])
        is_chaotic = [c for c, each in links.selections.items() if each.nonlinear_gain > _CHAOTIC]
        is_exempt |= is_link & np.isin(channels, is_chaotic)
        gain, (explained[:], doubt) = verdicts.gain, verdicts.named(is_exempt)
    is_of_variance = np.isin(links.found_by[among], ("variance", "shape"))
    for source, target in np.argwhere(is_of_variance & (VOLATILITY in controls)):
        level, both = rows.pick([rows.term(source, 0)])[0], innovations.values[[source, target]]
        lags = plan.lags.tolist()
        if is_shared_volatility(level, both, lags, plan.testing.alpha / plan.may_link.sum()):
            explained[source, target] = VOLATILITY
    allowed = np.ones((n, n), bool) if plan.allowed is None else plan.allowed[among]
    allowed[:, inputs] = False
    tested = (plan.may_link | plan.may_link.T)[among]
    is_flawed = (np.fmax(gain, gain.T) > MARGIN).any(axis=0) | controls.known_to_mix
    results = within_one_sample(rows, terms, innovations, tested, allowed, is_flawed, plan.testing)
    return results | {"explained_by": explained, "doubt": doubt, "flaw_gain": gain}


def _with_neighbours(
    plan: ControlledPlan, links: Links, search: Search, channels: np.ndarray
) -> tuple[np.ndarray, np.ndarray, Innovations]:
    """The links' TE, the (source, target, lag) terms of all models, and their innovations.

    A link's sources and partners are searched too if they are no targets, so that ``targets=``
    does not change its verdict.
    """
    among, rows = np.ix_(channels, channels), replace(plan.rows, series=plan.series)

    def innovations(links: Links) -> Innovations:
        residuals = []
        for channel in channels.tolist():
            selection = links.selections.get(channel)
            terms = [] if selection is None else selection.terms
            if selection is not None and selection.residual.size and rows.lag[terms].all():
                residuals.append(selection.residual)
            else:
                terms = sorted({*rows.past(channel), *(t for t in terms if rows.lag[t])})
                residuals.append(residual(rows, channel, terms))
        return Innovations.of(residuals)

    first = innovations(links)
    is_near = (links.significant | links.significant.T)[among].any(axis=0)
    is_near |= first.partners[is_near].any(axis=0)
    if missing := sorted({*channels[is_near].tolist()} - {*plan.targets, *plan.controls.inputs}):
        more = search(replace(plan, targets=missing, shared={}))
        both = replace(links, selections=links.selections | more.selections)
        return (
            (links.te + more.te)[among],
            (links.selected | more.selected)[among],
            innovations(both),
        )
    return links.te[among], links.selected[among], first


def _is_nonlinear(rows: LagRows, terms: np.ndarray, pair: tuple[int, int], evidence: float) -> bool:
    """Whether a link has 3 nats more evidence than a linear regression gives it."""
    source, target = pair
    given = [rows.term(c, lag + 1) for c, lag in np.argwhere(terms[:, target]) if c != source]
    tested = [rows.term(source, lag + 1) for lag in np.flatnonzero(terms[source, target]).tolist()]
    present, given = rows.pick([rows.term(target, 0)])[0], [*given, *rows.past(target)[:_ORDER]]
    linear = f_test(present, rows.pick(tested), rows.pick(given))
    return evidence > 3 - linear.log_p
