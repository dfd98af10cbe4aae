"""A finished search, with the innovations that it leaves and their dependence at lag 0."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tetoolkit.controls.adjustment import Adjustment
from tetoolkit.controls.choice import Controls
from tetoolkit.controls.innovations import Innovations, own_past, residual
from tetoolkit.controls.simultaneous import acts_on, direct_dependence
from tetoolkit.estimators.base import standardise
from tetoolkit.estimators.linear import Linear
from tetoolkit.regression.lags import LagRows
from tetoolkit.selectors.base import Task
from tetoolkit.selectors.calibrated.scales import scale
from tetoolkit.selectors.plan import Links, Plan, TargetResult

_SHORT = 2000  # rows
_NEARLY = 1.25  # times the variance that the search leaves


@dataclass(frozen=True, kw_only=True)
class ControlledPlan(Plan):
    """A plan that asks for the controls. Its ``series`` has the functions of time regressed out."""

    given: np.ndarray  # the series before that
    adjustment: Adjustment
    controls: Controls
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
class Searched:
    """A plan and its links. Matrices are over (source, target), for all channels."""

    plan: ControlledPlan
    links: Links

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
        """Values among `channels`, for all channels. A copy takes those of its original."""
        place = np.full(self.rows.n_channels, -1)
        place[self.plan.original[self.channels]] = np.arange(len(self.channels))
        place = place[self.plan.original]
        padded = np.full((len(values) + 1,) * 2, other, dtype=values.dtype)
        padded[:-1, :-1] = values
        return padded[np.ix_(place, place)]

    def _parents(self, channel: int) -> list[int]:
        selection = self.links.selections.get(channel)
        return [] if selection is None else [t for t in selection.terms if self.rows.lag[t]]

    @cached_property
    def innovations(self) -> Innovations:
        """Those of `channels`."""
        return Innovations.of([self._innovation(channel) for channel in self.channels.tolist()])

    def _innovation(self, channel: int) -> np.ndarray:
        """The search's residual, unless it holds values at lag 0 or is needlessly elaborate.

        In a short record, features that fit by chance hide dependence at lag 0. So a channel
        without sources gets its shortest autoregression, if that fits nearly as well.
        """
        selection, parents = self.links.selections.get(channel), self._parents(channel)
        own = own_past(self.rows, channel)
        if not (selection and selection.residual.size and parents == selection.terms):
            return residual(self.rows, channel, sorted({*own, *parents}))
        if len(selection.residual) <= _SHORT and not self.links.significant[:, channel].any():
            rows = replace(self.rows, series=self.scaled)
            for order in range(1, min(len(own), 2) + 1):
                plain = residual(rows, channel, own[:order])
                if np.nansum(plain**2) < _NEARLY * np.nansum(selection.residual**2):
                    return plain
        return selection.residual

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
