"""A whole network on plain arrays: plan the search, search each target, gather the links."""

import functools
import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from tetoolkit.estimators.base import Estimator
from tetoolkit.regression.lags import LagRows
from tetoolkit.selectors.base import Selection, Selector, Step, Task, Testing


@dataclass(frozen=True)
class Links:
    """A network as arrays over (source, target), or (source, target, lag) from lag 1 on."""

    te: np.ndarray
    significant: np.ndarray
    contested: np.ndarray
    found_by: np.ndarray  # the test behind each link, and "" for other pairs
    doubt: np.ndarray  # why the data leave a pair open, or ""
    p_value: np.ndarray
    evidence: np.ndarray
    selected: np.ndarray
    te_lag: np.ndarray
    selections: dict[int, Selection]  # by target


@dataclass(frozen=True)
class TargetResult:
    """One target's selection, and the TE of each of its terms."""

    selection: Selection
    te_term: np.ndarray  # (term,)


@dataclass(frozen=True)
class Plan:
    """All that is needed to search the targets of one network, in any order and any process."""

    series: np.ndarray
    rows: LagRows
    sources: np.ndarray
    targets: list[int]
    lags: np.ndarray  # of the sources; a target's own past has every lag
    same_time: bool
    original: np.ndarray  # (channel,): the channel that each is a copy of, or itself
    selector: Selector
    estimator: Estimator
    testing: Testing
    seed: int
    #: The (source, target) pairs that may be links; None for all. The others are conditioned on.
    allowed: np.ndarray | None = None
    shared: dict[Any, Any] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        series: np.ndarray,
        *,
        max_lag: int,
        selector: Selector,
        estimator: Estimator,
        testing: Testing,
        seed: int,
        sources: Sequence[int] | None = None,
        targets: Sequence[int] | None = None,
        lags: Sequence[int] | None = None,
        same_time: bool = False,
        copies: Mapping[int, int] | None = None,
        where: np.ndarray | None = None,
        allowed: np.ndarray | None = None,
    ) -> "Plan":
        """Plan the search of a ``(channel, trial, time)`` array.

        Flat channels take no part, and none is a source for its own copy in ``copies``.
        ``where`` is the ``(trial, time)`` mask of the points to be explained.
        """
        by_channel = series.reshape(len(series), -1)
        varies = np.fmax.reduce(by_channel, axis=1) > np.fmin.reduce(by_channel, axis=1)

        def usable(channels: Sequence[int] | None) -> list[int]:
            return [c for c in (range(len(series)) if channels is None else channels) if varies[c]]

        return cls(
            series,
            LagRows.of(_prepared(series, estimator, seed), max_lag, where),
            np.array(usable(sources), dtype=np.intp),
            usable(targets),
            np.arange(1, max_lag + 1) if lags is None else np.asarray(lags),
            same_time,
            np.array([(copies or {}).get(channel, channel) for channel in range(len(series))]),
            selector,
            estimator,
            testing,
            seed,
            allowed,
        )

    def with_series(self, series: np.ndarray) -> Self:
        """The same search of other values of the same shape."""
        rows = replace(self.rows, series=_prepared(series, self.estimator, self.seed))
        return replace(self, series=series, rows=rows, shared={})

    def within(self, where: np.ndarray) -> "Plan":
        """The same search of those of its points that a ``(trial, time)`` mask chooses."""
        where = np.broadcast_to(where, self.series.shape[1:])
        if self.rows.where is not None:
            where = where & self.rows.where
        return replace(self, rows=replace(self.rows, where=where), shared={})

    def __getstate__(self) -> dict[str, Any]:
        """Another process starts with its own scratch space, since threads may be filling this."""
        return vars(self) | {"shared": {}}

    @functools.cached_property
    def _is_source(self) -> np.ndarray:
        """Which (source, target) pairs are searched."""
        searched = np.zeros((self.rows.n_channels,) * 2, dtype=bool)
        searched[self.sources] = self.original[self.sources, None] != self.original
        return searched

    @functools.cached_property
    def may_link(self) -> np.ndarray:
        """Which (source, target) pairs are tested."""
        tested = self._is_source & np.isin(np.arange(self.rows.n_channels), self.targets)
        return tested if self.allowed is None else tested & self.allowed

    def task(self, target: int) -> Task:
        """What the selector is asked about ``target``."""
        rows = self.rows
        is_own = rows.channel == target
        is_other = self._is_source[rows.channel, target]
        is_searched = is_other & (rows.lag[:, None] == self.lags).any(axis=1)
        is_source = is_searched & self.may_link[rows.channel, target]
        is_context = np.where(rows.lag == 0, is_other & self.same_time, is_own)
        is_context |= is_searched & ~is_source
        return Task(
            self.series,
            rows,
            target,
            np.flatnonzero(is_source),
            np.flatnonzero(is_context),
            self.estimator,
            self.testing,
            max(1, int(self.may_link.sum())),
            self.shared,
        )

    def select(self, task: Task) -> Selection:
        """The selector's answer, with the random numbers of the task's target."""
        return self.selector.select(task, np.random.default_rng([self.seed, 1, task.target]))

    def search(self, target: int) -> TargetResult:
        """Select the terms of ``target`` and estimate their TE."""
        task = self.task(target)
        selection = self.select(task)
        te_term = np.zeros(len(self.rows.lag))
        linking = sorted(set(selection.terms).intersection(task.source_terms.tolist()))
        for source, terms in itertools.groupby(linking, self.rows.channel.item):
            if selection.p_value[source] > self.testing.alpha:
                continue
            # Eq. 3 is split by the chain rule: what each lag adds to the longer ones (Faes 2014).
            longest_first = list(terms)[::-1]
            rest = [term for term in selection.terms if term not in longest_first]
            running = self.selector.transfer_by_lag(task, longest_first, rest)
            totals = [0.0, *(0.0 if math.isnan(value) else value for value in running)]
            te_term[longest_first] = np.subtract(totals[1:], totals[:-1])
        return TargetResult(selection, te_term)

    def gather(self, results: dict[int, TargetResult]) -> Links:
        """The network from each target's result. Untested pairs have no p-value or evidence."""
        n = self.rows.n_channels
        p_value, evidence = np.full((2, n, n), np.nan)
        te_lag = np.zeros((n, n, self.rows.max_lag))
        selected = np.zeros(te_lag.shape, dtype=bool)
        for target, result in results.items():
            p_value[:, target] = result.selection.p_value
            evidence[:, target] = result.selection.evidence
            te_lag[:, target] = result.te_term.reshape(n, -1)[:, 1:]
            is_chosen = np.zeros(len(result.te_term), dtype=bool)
            is_chosen[result.selection.terms] = True
            selected[:, target] = is_chosen.reshape(n, -1)[:, 1:]
        p_value = self.selector.adjust(p_value, self.testing)
        would_pass, contested = p_value <= self.testing.alpha, np.zeros((n, n), dtype=bool)
        for target, result in results.items():
            for contest in result.selection.contests:
                pair = contest.source, target
                if would_pass[pair] and contest.p_value > self.testing.alpha:
                    contested[[contest.source, *contest.rivals], target] = True
                p_value[pair] = max(p_value[pair], contest.p_value)
        is_own = np.eye(n, dtype=bool)
        significant = selected.any(axis=2) & (p_value <= self.testing.alpha) & ~is_own
        selected &= (significant | is_own | ~self.may_link)[..., None]
        te_lag[~significant] = 0.0
        contested &= ~significant
        contested &= contested.sum(axis=0) > 1  # else its rivals are links, which settles it
        found_by, doubt = np.full((n, n), "", dtype="U12"), np.full((n, n), "", dtype="U56")
        selections = {target: results[target].selection for target in sorted(results)}
        for target, selection in selections.items():
            found_by[:, target] = "F-test" if selection.statistics else "surrogates"
            for source, test in selection.tests.items():
                found_by[source, target], doubt[source, target] = test.found_by, test.doubt
                if test.is_rare and significant[source, target]:
                    doubt[source, target] = "rests on a few events"
            if selection.tests:
                steps = self._verdicts(target, selection, selected[:, target], p_value[:, target])
                selections[target] = replace(selection, steps=selection.steps + steps)
        found_by[~significant], doubt[contested] = "", ""
        per_pair = te_lag.sum(axis=2), significant, contested, found_by, doubt, p_value, evidence
        return Links(*per_pair, selected, te_lag, selections)

    def _verdicts(
        self, target: int, selection: Selection, selected: np.ndarray, p_value: np.ndarray
    ) -> list[Step]:
        """The last steps of the default: from its regression's terms to the network's links."""
        channel, lag, level = self.rows.channel, self.rows.lag, math.log(self.testing.alpha)
        held: set[int] = set()
        for step in selection.steps:
            (held.add if step.action == "add" else held.discard)(step.term)
        final = {t for t in selection.terms if not lag[t] or selected[channel[t], lag[t] - 1]}
        log_ps = np.full(len(lag), np.nan)
        first = {s: self.rows.term(s, test.lags[0]) for s, test in selection.tests.items()}
        log_ps[list(first.values())] = np.log(p_value[list(first)].clip(1e-300))

        def step_of(action: str, term: int) -> Step:
            if (source := channel.item(term)) in first:
                return Step.of(action, "link", term, log_ps[first[source]], level, log_ps)
            return Step.of(action, "own past", term, math.nan, math.nan, log_ps)

        steps = [step_of("drop" if t in held else "add", t) for t in sorted(held ^ final)]
        is_link = np.count_nonzero(selected, axis=1) > 0
        steps += [step_of("keep", term) for source, term in first.items() if is_link[source]]
        others = [(-selection.evidence[s], term) for s, term in first.items() if not is_link[s]]
        return steps + [step_of("stop", term) for _, term in sorted(others)[:1]]


def _prepared(series: np.ndarray, estimator: Estimator, seed: int) -> np.ndarray:
    return estimator.prepare(series, np.random.default_rng([seed, 0]))
