"""A network's search with its controls. The manual's page on the controls has the same steps."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from tetoolkit.controls.clock import ClockEffects
from tetoolkit.controls.innovations import GATE, Innovations, linear_gain, own_past, residual
from tetoolkit.controls.lead import lead_of_slow_channels
from tetoolkit.controls.removed import explained_by_clock
from tetoolkit.controls.reversal import without_arrow
from tetoolkit.controls.simultaneous import acts_on, direct_dependence
from tetoolkit.controls.spectra import bridged
from tetoolkit.controls.unmixing import nonlinear_unmixing
from tetoolkit.controls.verdicts import LONGEST_DELAY, MIXING, UNDECIDED, VOLATILITY, Verdicts
from tetoolkit.controls.volatility import arrow_of_variance
from tetoolkit.estimators.base import standardise
from tetoolkit.estimators.embedding import LagRows
from tetoolkit.estimators.linear import Linear
from tetoolkit.selectors.base import Task
from tetoolkit.selectors.calibrated.scales import scale
from tetoolkit.selectors.plan import Links, Plan, TargetResult

Search = Callable[[Plan], Links]

MOST_MODELLED = 40  # channels. The time to fit the model grows with their cube.
_WEAK = 0.02  # nats
_OF_VARIANCE = ("variance", "model-free")


@dataclass(frozen=True, kw_only=True)
class ControlledPlan(Plan):
    """A plan that asks for the controls. Its ``series`` has the clock regressed out."""

    given: np.ndarray  # the series before that
    clock: ClockEffects
    #: The (source, target) pairs that count as tested, but are neither tried nor conditioned on.
    ruled_out: np.ndarray | None = None

    def task(self, target: int) -> Task:
        task = super().task(target)
        if self.ruled_out is None:
            return task
        is_out = self.ruled_out[self.rows.channel[task.source_terms], target]
        return replace(task, source_terms=task.source_terms[~is_out])

    def search(self, target: int) -> TargetResult:
        result = super().search(target)
        if self.ruled_out is not None:
            result.selection.p_value[self.ruled_out[:, target] & self.may_link[:, target]] = 1.0
        return result


@dataclass(frozen=True)
class ControlledLinks(Links):
    """Links that have passed the controls, and what the controls found."""

    explained_by: np.ndarray
    lagged_evidence: np.ndarray  # ``evidence`` without the dependence at lag 0
    simultaneous: np.ndarray
    simultaneous_p_value: np.ndarray
    simultaneous_correlation: np.ndarray
    review: "Review"


def search_targets(plan: Plan) -> Links:
    """Search the targets one after the other."""
    return plan.gather({target: plan.search(target) for target in plan.targets})


def run_network(plan: Plan, search: Search | None = None, like: Links | None = None) -> Links:
    """Search ``plan`` and, if it is a `ControlledPlan`, apply the controls.

    ``search`` runs a plan, and may be called a second time for a copy without mixing. Where
    ``plan`` is a part of a recording, ``like`` is the result for the whole.
    """
    search = search or search_targets
    links = search(plan)
    if not isinstance(plan, ControlledPlan):
        return links
    review = Review(plan, links, search, getattr(like, "review", None))
    explained = review.explained_by_flaws()
    explained[review.of_shared_volatility() & (explained == "")] = VOLATILITY
    lagged = review.lagged_evidence(explained != "")
    links = _without(links, explained != "")
    if (settled := review.settled(links)) is not None:
        links, lagged = settled, np.where(settled.significant, settled.evidence, lagged)
    removed = np.where(explained != "", review.links.evidence - lagged, 0)
    if plan.clock and like is None:
        by_clock, fall = explained_by_clock(replace(plan.rows, series=plan.given), plan.clock)
        is_open = (explained == "") & plan.may_link & ~links.significant
        explained, removed = np.where(is_open, by_clock, explained), removed + fall
    links = replace(links, evidence=review.ranking(lagged, removed))
    return ControlledLinks(
        **vars(links),
        explained_by=explained,
        lagged_evidence=lagged,
        simultaneous=review.simultaneous(),
        simultaneous_p_value=review.lag_zero[2],
        simultaneous_correlation=review.lag_zero[0],
        review=review,
    )


@dataclass(frozen=True)
class Review:
    """The controls that follow a search. Matrices are over (source, target), for all channels."""

    plan: ControlledPlan
    links: Links
    search: Search
    whole: "Review | None"  # where this is of a part of a recording

    @cached_property
    def channels(self) -> np.ndarray:
        """Those that take part, without copies of each other."""
        plan = self.plan
        used = np.array(sorted({*plan.sources.tolist(), *plan.targets}), dtype=np.intp)
        return np.sort(used[np.unique(plan.original[used], return_index=True)[1]])

    @cached_property
    def rows(self) -> LagRows:
        """The lag rows of the values themselves, which an estimator may have made symbols of."""
        return replace(self.plan.rows, series=self.plan.series)

    @property
    def is_curved(self) -> bool:
        """Whether the search tried nonlinear features."""
        return not isinstance(self.plan.estimator, Linear)

    @cached_property
    def scaled(self) -> np.ndarray:
        """The series on the scales of the search, which unwraps angles and may take logarithms."""
        scaled = np.empty(self.plan.series.shape)
        for channel, values in enumerate(self.plan.series):
            scaled[channel] = standardise(scale(values, self.is_curved).values[None])
        return scaled

    @cached_property
    def limit(self) -> float:
        """The -ln p that makes a link, by Bonferroni's correction."""
        return math.log(max(self.plan.may_link.sum(), 1) / self.plan.testing.alpha)

    def _among(self, values: np.ndarray) -> np.ndarray:
        return values[np.ix_(self.channels, self.channels)]

    def _for_all(self, values: np.ndarray, other: object) -> np.ndarray:
        full = np.full((self.rows.n_channels,) * 2, other, dtype=values.dtype)
        full[np.ix_(self.channels, self.channels)] = values
        return full

    def _parents(self, channel: int) -> list[int]:
        selection = self.links.selections.get(channel)
        return [] if selection is None else [t for t in selection.terms if self.rows.lag[t]]

    @cached_property
    def innovations(self) -> Innovations:
        """Those of `channels`: the search's own residuals, unless they hold values at lag 0."""
        residuals = []
        for channel in self.channels.tolist():
            selection, parents = self.links.selections.get(channel), self._parents(channel)
            if selection and selection.residual.size and parents == selection.terms:
                residuals.append(selection.residual)
            else:
                terms = sorted({*own_past(self.rows, channel), *parents})
                residuals.append(residual(self.rows, channel, terms))
        return Innovations.of(residuals)

    @property
    def is_dependent(self) -> bool:
        """Whether innovations are correlated at lag 0, as under mixing or a common signal."""
        return self.innovations.are_dependent or (
            self.whole is not None and self.whole.is_dependent
        )

    @cached_property
    def may_be_mixed(self) -> np.ndarray:
        """The pairs of which a channel is correlated with any other at lag 0."""
        p_value = self.innovations.p_values(self.innovations.correlation) + np.eye(
            len(self.channels)
        )
        has_partner = (p_value.min(axis=0) * len(p_value) <= 10 * GATE) & self.is_dependent
        pairs = self._for_all(has_partner[:, None] | has_partner, False)
        return pairs if self.whole is None else pairs | self.whole.may_be_mixed

    @cached_property
    def suspects(self) -> np.ndarray:
        """The links and contests that a flaw may have made: none, or all if there is a sign of one.

        Sensor noise and filters may leave the innovations independent, but they put a weak link
        against a true one.
        """
        found, te = self.links.significant, self.links.te
        candidates = found | self.links.contested
        is_opposed = found & found.T & (te < np.maximum(te.T / 4, _WEAK))
        return candidates & (candidates.any() and (is_opposed.any() or self.is_dependent))

    @cached_property
    def model(self) -> Verdicts | None:
        """The model of flaws, given few channels and enough rows. A part starts from the whole."""
        n, links = len(self.channels), self.links
        if n > MOST_MODELLED:
            return None
        lags = np.flatnonzero(links.selected[links.significant].any(axis=0)) + 1
        longest = int(lags[lags < LONGEST_DELAY].max(initial=1))
        dispersion = np.median(self.innovations.dispersion[np.triu_indices(n, 1)])
        series = self.scaled if n == len(self.scaled) else self.scaled[self.channels]
        like = self.whole and self.whole.model
        return Verdicts.of(series, longest, dispersion, self.rows.where, like)

    @property
    def verdicts(self) -> Verdicts | None:
        """The model, where one is needed."""
        return self.model if self.suspects.any() and self.unmixed is None else None

    def _transformed(self, weights: np.ndarray) -> np.ndarray:
        copy = self.scaled.copy()
        values = copy[self.channels]
        copy[self.channels] = np.tensordot(weights, bridged(values), 1) + 0 * values  # NaN stays
        return copy

    @cached_property
    def separated(self) -> np.ndarray:
        """A copy of the series without the model's leaks and factors."""
        weights = self.verdicts and self.verdicts.separation()
        return self.plan.series if weights is None else self._transformed(weights)

    @cached_property
    def unmixed(self) -> Links | None:
        """The links among unmixed nonlinear sources, if those fit as well as the channels do."""
        plan, channels = self.plan, self.channels.tolist()
        is_possible = len(channels) <= MOST_MODELLED and set(channels) <= set(plan.targets)
        if not (is_possible and self.is_curved and self.suspects.any() and self.is_dependent):
            return None
        if (weights := nonlinear_unmixing(self.scaled[channels])) is None:
            return None
        copy = self._transformed(weights)
        again = self.search(plan.with_series(copy))

        def cost(links: Links) -> float:
            left = np.nan_to_num([links.selections[channel].residual for channel in channels])
            return float(np.linalg.slogdet(left @ left.T)[1]) / 2

        # The determinant of the weights is 1, but the search standardises each source.
        change = (
            cost(again) + np.log(np.nanstd(copy[channels], axis=(1, 2))).sum() - cost(self.links)
        )
        return again if change < 0.05 * len(channels) else None

    def _nonlinear(self, among: np.ndarray) -> np.ndarray:
        """Which of some links have clearly more evidence than a linear regression gives them."""
        links, rows = self.links, replace(self.rows, series=self.scaled)
        found = among & links.significant & self.is_curved
        for source, target in np.argwhere(found).tolist():
            terms = sorted({*own_past(rows, target), *self._parents(target)})
            tested = [term for term in terms if rows.channel[term] == source]
            gain, free = linear_gain(rows, target, tested, [t for t in terms if t not in tested])
            if links.found_by[source, target] == "linear":  # which a mostly curved link can be too
                found[source, target] = links.te[source, target] > 2 * gain / max(free, 1) + _WEAK
            else:
                found[source, target] = links.evidence[source, target] > gain + self.limit / 2
        return found

    @cached_property
    def confirmed(self) -> np.ndarray:
        """The model's links. A weak one may be its misfit, and so needs an arrow of time too."""
        assert self.verdicts is not None
        level = self.plan.testing.alpha / max(self.links.significant.sum(), 1)
        is_related = self.innovations.p_values(self.innovations.correlation) <= 10 * GATE
        is_symmetric = is_related & (self.verdicts.asymmetry < -ndtri(level / 4))
        is_symmetric &= self._among(self.links.te) < _WEAK
        return self._for_all(self.verdicts.linked & ~is_symmetric, True)

    def _beside_stronger(self) -> np.ndarray:
        """The pairs whose source drives, far more, a channel that may leak into the target."""
        te, is_related = self.links.te, self.lag_zero[2] <= self.plan.testing.alpha
        return 3 * te < (te[:, :, None] * is_related).max(axis=1)

    def explained_by_flaws(self) -> np.ndarray:
        """The flaw behind each link or contest that is not there once the flaws are allowed for."""
        if self.unmixed is not None:
            return np.where(self.suspects & ~self.unmixed.significant, MIXING, "").astype("U20")
        plan, links, verdicts = self.plan, self.links, self.verdicts
        if verdicts is None:
            fails = self.suspects & links.significant
            if fails.any():
                rows = replace(self.rows, series=self.scaled)
                fails &= without_arrow(rows, links.selected, plan.testing.alpha / fails.sum())
                fails &= ~self._nonlinear(fails)
            return np.where(fails, UNDECIDED, "").astype("U20")
        doubtful = (links.significant | links.contested) & ~self.confirmed
        doubtful &= ~links.selected[..., verdicts.fit.model.max_lag :].any(axis=2)
        # The model cannot see a nonlinear link, which must be found again in the separated copy,
        # and given the present of the channels that could pass it on.
        stands = self._nonlinear(doubtful)
        if stands.any() and self.separated is not plan.series:
            targets = np.flatnonzero(stands.any(axis=0)).tolist()
            again = self.search(replace(plan.with_series(self.separated), targets=targets))
            stands &= again.significant
        if (ghosts := stands & self._beside_stronger()).any():
            targets = np.flatnonzero(ghosts.any(axis=0)).tolist()
            again = self.search(replace(plan, targets=targets, same_time=True, shared={}))
            stands &= ~ghosts | again.significant
        flaws = self._for_all(np.where(verdicts.linked, UNDECIDED, verdicts.flaws), "").astype(
            "U20"
        )
        # Mixed channels have independent innovations only by coincidence.
        stands |= np.isin(flaws, (MIXING, UNDECIDED)) & ~self.may_be_mixed
        return np.where(doubtful & ~stands, flaws, "")

    def settled(self, links: Links) -> Links | None:
        """A search among the model's sources alone, if it chooses between contested ones.

        Under an average reference each channel is a sum of the others, so all sources are.
        """
        if self.verdicts is None:
            return None
        linked = self.confirmed & self._for_all(self.verdicts.linked, False)
        is_referenced = len(self.verdicts.fit.model.contrasts) < len(self.channels)
        if not (linked & ~links.significant & (self.links.contested | is_referenced)).any():
            return None
        return self.search(
            replace(self.plan, ruled_out=~(linked | links.significant | links.contested))
        )

    def of_shared_volatility(self) -> np.ndarray:
        """The links through the variance whose channels are loud together, with no arrow."""
        fails, rows = self._among(np.isin(self.links.found_by, _OF_VARIANCE)), self.rows
        if fails.any():
            sizes = self.innovations.magnitudes()
            fails &= sizes.p_values(sizes.correlation) <= 10 * GATE
        for i, j in np.argwhere(fails).tolist():
            source, target = self.channels[[i, j]].tolist()
            lags = (np.flatnonzero(self.links.selected[source, target]) + 1).tolist()
            values = rows.pick([rows.term(source, 0)])[0]
            p_value = arrow_of_variance(values, self.innovations.with_gaps(j), lags)
            fails[i, j] = p_value * self.plan.may_link.sum() > self.plan.testing.alpha
        return self._for_all(fails, False)

    @cached_property
    def lag_zero(self) -> list[np.ndarray]:
        """The partial correlations of the innovations, their p-values, and those adjusted."""
        tested = self._among(self.plan.may_link | self.plan.may_link.T)
        if not tested.any():
            return [np.full(self.links.te.shape, np.nan) for _ in range(3)]
        results = direct_dependence(self.innovations, tested, self.plan.testing)
        return [self._for_all(each, np.nan) for each in results]

    def simultaneous(self) -> np.ndarray:
        """The dependences within one sample, in both directions unless one shows."""
        plan = self.plan
        found = self.lag_zero[2] <= plan.testing.alpha
        # A cause whose past predicts it is also a lagged source of its effect.
        lagged, parents = self.links.significant, {c: self._parents(c) for c in range(len(found))}
        candidates = np.argwhere(found & lagged & ~lagged.T).tolist()
        for cause, effect in candidates:
            level = plan.testing.alpha / len(candidates)
            found[effect, cause] = not acts_on(self.rows, cause, effect, parents, level)
        return found

    def lagged_evidence(self, is_explained: np.ndarray) -> np.ndarray:
        """The search's -ln p, less what the flaws account for."""
        evidence, most = self.links.evidence, np.where(is_explained, 0.0, np.inf)
        if self.verdicts is not None:
            is_lowered = self._for_all(self.verdicts.flaws != "", False) & ~self.links.significant
            of_model = self._for_all(self.verdicts.evidence, np.inf)
            most = np.where((is_lowered | is_explained) & (of_model < np.inf), of_model, most)
        return np.minimum(evidence, most)

    def ranking(self, lagged: np.ndarray, removed: np.ndarray | float) -> np.ndarray:
        """``lagged`` evidence, raised towards that of a link by what the data cannot resolve.

        That is dependence at lag 0, the lead of a slow channel, and the evidence that the controls
        have ``removed``, since a flaw may hide a true link.
        """
        if not self.plan.may_link.any():
            return lagged
        more = np.log1p(np.maximum(removed, 0)) + lead_of_slow_channels(
            replace(self.rows, series=self.plan.given)
        )
        if self.is_dependent:
            more = more - np.log(np.nan_to_num(self.lag_zero[1], nan=1.0).clip(1e-300))
        return lagged - np.maximum(self.limit - lagged, 0) * np.expm1(-more / self.limit)


def _without(links: Links, false: np.ndarray) -> Links:
    """``links`` without some pairs."""
    return replace(
        links,
        te=np.where(false, 0.0, links.te),
        significant=links.significant & ~false,
        contested=links.contested & ~false,
        found_by=np.where(false, "", links.found_by),
        p_value=np.where(false, 1.0, links.p_value),
        selected=links.selected & ~false[..., None],
        te_lag=np.where(false[..., None], 0.0, links.te_lag),
    )
