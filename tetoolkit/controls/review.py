"""Which of a search's links a flaw of the recording accounts for."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from tetoolkit.controls.clock_regression import is_chaotic
from tetoolkit.controls.innovations import GATE, Innovations, linear_gain, own_past
from tetoolkit.controls.lead import lead_of_slow_channels
from tetoolkit.controls.reversal import without_arrow
from tetoolkit.controls.searched import Searched
from tetoolkit.controls.spectra import bridged
from tetoolkit.controls.unmixing import nonlinear_unmixing
from tetoolkit.controls.verdicts import COMMON, LONGEST_DELAY, MIXING, UNDECIDED, Verdicts
from tetoolkit.controls.volatility import arrow_of_variance, local_spread, weighted_p_value
from tetoolkit.selectors.plan import Links, Plan

Search = Callable[[Plan], Links]

MOST_MODELLED = 40  # channels. The time to fit the model grows with their cube.
_WEAK = 0.02  # nats
_EXACT = 1e-5  # the share of a channel's variance that its model leaves
_MODEST = 1e-8  # a corrected p-value
_VOLATILE = 1.5  # times the variance of products that independent innovations have
_OF_VARIANCE = ("variance", "model-free")


@dataclass(frozen=True)
class Review(Searched):
    """The controls that follow a search."""

    search: Search
    whole: "Review | None"  # where this is of a part of a recording

    @property
    def is_dependent(self) -> bool:
        """Whether innovations are correlated at lag 0, as under mixing or a common signal."""
        return self.innovations.are_dependent or (
            self.whole is not None and self.whole.is_dependent
        )

    @property
    def has_artefacts(self) -> bool:
        """Whether some were left out. Their tails are too smooth to show in the innovations."""
        return any(component.name == "artefacts" for component in self.plan.adjustment.components)

    @cached_property
    def may_be_mixed(self) -> np.ndarray:
        """The pairs of which a channel is correlated with any other at lag 0."""
        p_value = self.innovations.pairwise
        has_partner = (p_value.min(axis=0) * len(p_value) <= 10 * GATE) & self.is_dependent
        return self._for_all(has_partner[:, None] | has_partner | self.has_artefacts, False)

    @cached_property
    def suspects(self) -> np.ndarray:
        """The links and contests that a flaw may have made: none, or all if there is a sign of one.

        Sensor noise and filters may leave the innovations independent, but they put a weak link
        against a true one.
        """
        found, te = self.links.significant, self.links.te
        candidates = found | self.links.contested
        is_opposed = found & found.T & (te < np.maximum(te.T / 4, _WEAK))
        has_sign = is_opposed.any() or self.has_artefacts
        return candidates & (candidates.any() and (has_sign or self.is_dependent))

    @cached_property
    def model(self) -> Verdicts | None:
        """The model of flaws, given few channels and enough rows. A part starts from the whole."""
        n, links = len(self.channels), self.links
        if n > MOST_MODELLED:
            return None
        lags = np.flatnonzero(links.selected[links.significant].any(axis=0)) + 1
        longest = int(lags[lags < LONGEST_DELAY].max(initial=1))
        where, innovations = self.rows.where, self.innovations
        # The spectra are of the ordinary rows, which a few extreme ones would otherwise outweigh.
        if (extreme := innovations.shared_outliers()).any():
            where = np.ones(self.scaled.shape[1:], dtype=bool) if where is None else where.copy()
            where[np.divmod(self.rows.times[extreme], 1 << 32)] = False
            innovations = Innovations.of(
                np.where(innovations.present & ~extreme, innovations.values, np.nan)
            )
        series = self.scaled if n == len(self.scaled) else self.scaled[self.channels]
        like = None if self.whole is None else self.whole.model
        return Verdicts.of(series, longest, innovations.typical_dispersion, where, like)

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
        weights = None if self.verdicts is None else self.verdicts.separation()
        return self.plan.series if weights is None else self._transformed(weights)

    def _may_be_mixed_chaos(self) -> bool:
        """Whether there is a sign of mixing. An exact fit leaves no innovations to show one."""
        found = self.links.significant
        if (found & found.T).any():
            left = [np.nanvar(each.residual) for each in self.links.selections.values()]
            if min(left) < _EXACT:
                return True
        return bool(self.suspects.any() and self.is_dependent)

    @cached_property
    def unmixed(self) -> Links | None:
        """The links among unmixed nonlinear sources, if those fit as well as the channels do."""
        plan, channels = self.plan, self.channels.tolist()
        is_possible = len(channels) <= MOST_MODELLED and set(channels) <= set(plan.targets)
        if not (is_possible and self.is_curved and self._may_be_mixed_chaos()):
            return None
        if (weights := nonlinear_unmixing(self.scaled[channels])) is None:
            return None
        copy = self._transformed(weights)
        again = self.search(replace(plan.with_series(copy), wants_te=False))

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
        """The model's links. One between correlated channels may stand in for a leak.

        So a weak link needs an arrow of time. So does a one-way link whose evidence is such that
        an arrow would show.
        """
        assert self.verdicts is not None
        linked, asymmetry = self.verdicts.linked, self.verdicts.asymmetry
        level = self.plan.testing.alpha / max(self.links.significant.sum(), 1)
        is_related = self.innovations.pairwise <= 10 * GATE
        is_symmetric = is_related & (asymmetry < -ndtri(level / 4))
        would_show = ~linked.T & ((4 * asymmetry) ** 2 < 2 * self._among(self.links.evidence))
        would_show &= self.verdicts.flaws != COMMON  # which hides it
        is_symmetric &= (self._among(self.links.te) < _WEAK) | would_show
        return self._for_all(linked & ~is_symmetric, True)

    def _beside_stronger(self) -> np.ndarray:
        """The pairs whose source drives, far more, a channel that may leak into the target."""
        te, p_value = self._among(self.links.te), self._among(self.lag_zero[2])
        strongest = (te[:, :, None] * (p_value <= self.plan.testing.alpha)).max(axis=1)
        return self._for_all(3 * te < strongest, False)

    def _found_again(self, plan: Plan, pairs: np.ndarray) -> np.ndarray:
        """The links of another search of the targets of some ``pairs``."""
        targets = np.flatnonzero(pairs.any(axis=0)).tolist()
        return self.search(replace(plan, targets=targets, wants_te=False)).significant

    def explained_by_flaws(self) -> np.ndarray:
        """The flaw behind each link or contest that is not there once the flaws are allowed for."""
        if self.unmixed is not None:
            is_gone = (self.links.significant | self.links.contested) & ~self.unmixed.significant
            return np.where(is_gone, MIXING, "").astype("U20")
        plan, links, verdicts = self.plan, self.links, self.verdicts
        if verdicts is None:
            fails = self.suspects & links.significant
            if fails.any() and self.is_dependent:
                fails &= self.may_be_mixed
            if fails.any():
                rows = replace(self.rows, series=self.scaled)
                fails &= without_arrow(rows, links.selected, plan.testing.alpha / fails.sum())
                fails &= ~self._nonlinear(fails)
            return np.where(fails, UNDECIDED, "").astype("U20")
        doubtful = (links.significant | links.contested) & ~self.confirmed
        doubtful &= ~links.selected[..., verdicts.fit.model.max_lag :].any(axis=2)
        for target in np.flatnonzero(doubtful.any(axis=0) & self.is_curved):
            doubtful[:, target] &= not is_chaotic(self.scaled[target])  # no linear model holds
        # The model cannot see a nonlinear link, which must be found again in the separated copy,
        # and given the present of the channels that could pass it on.
        stands = self._nonlinear(doubtful)
        if stands.any() and self.separated is not plan.series:
            separated = plan.with_series(self.separated)
            is_possible = links.significant | links.contested | self._for_all(verdicts.linked, True)
            stands &= self._found_again(replace(separated, ruled_out=~is_possible), stands)
        if (ghosts := stands & self._beside_stronger()).any():
            stands &= ~ghosts | self._found_again(replace(plan, same_time=True, shared={}), ghosts)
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
        """The links that come from channels being loud together."""
        return self._only_when_loud() | self._variance_without_arrow()

    def _only_when_loud(self) -> np.ndarray:
        """The links of modest evidence that go when loud stretches weigh as much as the others."""
        links = self.links
        fails = np.isin(links.found_by, ("linear", "curve")) & (links.p_value > _MODEST)
        if not fails.any() or self.innovations.typical_dispersion < _VOLATILE:
            return np.zeros_like(fails)
        rows = replace(self.rows, series=self.scaled)
        spread = local_spread(self.innovations.values, self.innovations.present)
        for source, target in np.argwhere(fails).tolist():
            terms = sorted({*own_past(rows, target), *self._parents(target)})
            tested = rows.pick([term for term in terms if rows.channel[term] == source])
            if links.found_by[source, target] == "curve":
                tested = np.vstack([tested, *(np.tanh(tested) ** power for power in range(1, 5))])
            given = rows.pick([term for term in terms if rows.channel[term] != source])
            p_value = weighted_p_value(rows.pick([rows.term(target, 0)]), tested, given, spread)
            fails[source, target] = p_value > 10 * GATE
        return fails

    def _variance_without_arrow(self) -> np.ndarray:
        """The links through the variance whose channels are loud together, with no arrow."""
        fails, rows = self._among(np.isin(self.links.found_by, _OF_VARIANCE)), self.rows
        if fails.any():
            sizes = self.innovations.magnitudes()
            fails &= sizes.pairwise <= 10 * GATE
        for i, j in np.argwhere(fails).tolist():
            source, target = self.channels[[i, j]].tolist()
            lags = (np.flatnonzero(self.links.selected[source, target]) + 1).tolist()
            values = rows.pick([rows.term(source, 0)])[0]
            p_value = arrow_of_variance(values, self.innovations.with_gaps(j), lags)
            fails[i, j] = p_value * self.plan.may_link.sum() > self.plan.testing.alpha
        return self._for_all(fails, False)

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
