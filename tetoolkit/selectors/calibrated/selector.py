"""The default selector's settings, and what it offers to a network."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from tetoolkit._runtime.errors import probability, whole_number
from tetoolkit._runtime.events import warn
from tetoolkit.estimators.base import Estimator
from tetoolkit.estimators.linear import Linear
from tetoolkit.selectors.base import Selection, Selector, Task, Testing
from tetoolkit.selectors.calibrated import target
from tetoolkit.selectors.calibrated.design import Design
from tetoolkit.selectors.calibrated.features import linear
from tetoolkit.selectors.calibrated.memory import own_past
from tetoolkit.selectors.calibrated.model import Model
from tetoolkit.selectors.calibrated.search import LINEAR_SHARES, Stepwise
from tetoolkit.selectors.calibrated.transfer import reduced_estimate
from tetoolkit.significance.corrections import adjusted
from tetoolkit.significance.surrogates import check_reachable


@dataclass(frozen=True)
class Calibrated(Selector):
    """The default selector: the chance of any false link in the network is at most ``alpha``.

    Each target is regressed on its own past and on the sources that help, with as many nonlinear
    features as the data support. Each source is then tested given all the others.

    Parameters
    ----------
    entry : float
        The level, shared among a target's sources, at which a source is conditioned on. It is far
        above that of a link, since conditioning on too much costs little.
    refinement : float
        The level at which a further lag or nonlinear feature enters, and below which it stays.
    margin : float
        Where a model can only approximate its target, as in a sampled flow, a source must gain
        up to this share of what the strongest other source gains. 0 reports every significant
        source, indirect ones included.
    max_terms : int
        The most terms of other channels that are conditioned on.
    max_features : int
        The most features of one model. A short record gets at most one for two rows.

    References
    ----------
    Shah and Peters, Annals of Statistics 48, 1514 (2020), on testing conditional independence by
    regression; Zhang, PLoS ONE 13(3): e0194382 (2018), on non-uniform embedding.

    Examples
    --------
    >>> import tetoolkit as te
    >>> net = te.infer_network(te.simulate("variance"), selector=te.Calibrated(max_terms=10))
    >>> str(net["found_by"].sel(source="x1", target="x2").values)
    'variance'
    """

    entry: float = 0.05
    refinement: float = 0.01
    margin: float = 0.35
    max_terms: int = 40
    max_features: int = 180

    name = "calibrated"

    def __post_init__(self) -> None:
        probability("entry", self.entry)
        probability("refinement", self.refinement)
        if self.margin != 0:
            probability("margin", self.margin)
        whole_number("max_terms", self.max_terms, 1, 1000)
        whole_number("max_features", self.max_features, 10, 2000)

    def __str__(self) -> str:
        return self.name if self == type(self)() else repr(self)

    def check(self, estimator: Estimator, testing: Testing) -> None:
        if testing.surrogates is not None:
            warn(
                f"surrogates={testing.surrogates!r} has no effect on the default selector, whose "
                "tests are analytic. It applies to selectors such as 'la1'."
            )
        # Tails are extrapolated from the surrogates, so the usual number serves any alpha.
        if testing.n_surrogates < Testing.n_surrogates:
            check_reachable(testing.alpha, testing.n_surrogates)

    def min_rows(self, estimator: Estimator, n_channels: int, max_lag: int) -> int:
        return max(estimator.min_rows(4), 2 * max_lag + 20)

    def select(self, task: Task, rng: np.random.Generator) -> Selection:
        selection = self._select(task, rng)
        lag = task.rows.lag
        if lag[selection.terms].all():
            return selection
        # A same-time value may be an effect of the target, and conditioning on an effect links the
        # target to that effect's other causes. So a link must hold both with it and without.
        lagged = task.context_terms[lag[task.context_terms] > 0]
        without = self._select(replace(task, context_terms=lagged), rng)
        return replace(
            selection,
            p_value=np.maximum(selection.p_value, without.p_value),
            evidence=np.minimum(selection.evidence, without.evidence),
            contests=selection.contests + without.contests,
        )

    def _select(self, task: Task, rng: np.random.Generator) -> Selection:
        nonlinear = not isinstance(task.estimator, Linear)
        design = task.once(Design, lambda: Design(task.series, task.rows, nonlinear))
        search = self._stepwise(task, target.MEAN_SHARES if nonlinear else LINEAR_SHARES)
        return target.select(task, search, own_past(design, task.target), self.margin, rng)

    def _stepwise(self, task: Task, shares: Mapping[str, float]) -> Stepwise:
        rows = task.rows
        is_own, is_open = rows.channel == task.target, np.zeros(len(rows.lag), dtype=bool)
        is_open[task.source_terms] = is_open[task.context_terms] = True
        is_open &= ~is_own
        n_sources = max(int(is_open.reshape(rows.n_channels, -1).any(axis=1).sum()), 1)
        levels = math.log(self.entry / n_sources), math.log(self.refinement)
        most = self.max_terms + rows.max_lag
        return Stepwise(shares, is_open, is_own, *levels, most, self.max_features + rows.max_lag)

    def transfer(self, task: Task, source: list[int], given: list[int]) -> float:
        estimator, rows = task.estimator, task.rows
        if estimator.symbolic or isinstance(estimator, Linear):
            return super().transfer(task, source, given)
        rng = np.random.default_rng(0)
        design = task.once(
            "margins", lambda: Design(task.series, rows, True, lambda v: estimator.prepare(v, rng))
        )
        terms = sorted([*given, *source])
        if task.scratch.get("terms") != terms:
            is_forced = np.ones(len(rows.lag), dtype=bool)
            search = replace(
                self._stepwise(task, target.MEAN_SHARES), is_open=~is_forced, is_forced=is_forced
            )
            model = Model.of(design, rows.term(task.target, 0), linear(terms))
            task.scratch.update(terms=terms, model=search.refined(model, 2))
        model = task.scratch["model"]
        # Taking a fit off repeated values would write the other terms into them.
        repeats = design.is_repetitive[[task.target, rows.channel[source[0]]]].any()
        if repeats and (value := super().transfer(task, source, given)) > 0:
            return value
        return reduced_estimate(model, source, estimator, rows.times)

    def transfer_by_lag(self, task: Task, source: list[int], given: list[int]) -> list[float]:
        total = self.transfer(task, source, given)
        if len(source) == 1:
            return [total]
        if "model" not in task.scratch:
            return super().transfer_by_lag(task, source, given)
        # One estimate is shared among the lags as the regression's gain is.
        model = task.scratch["model"]
        energy = [
            model.without(lambda b, n=n: not set(source[n:]).isdisjoint(b.terms)).energy
            for n in range(len(source) + 1)
        ]
        gains = np.log(energy[0] / np.array(energy[1:])).clip(0) + 1e-12
        return (total * gains / gains[-1]).tolist()

    def adjust(self, p_value: np.ndarray, testing: Testing) -> np.ndarray:
        if testing.correction in ("fdr", "none"):
            return adjusted(p_value, testing.correction)
        # Bonferroni's level is known to each search, which conditions on exactly the links.
        return np.minimum(p_value * np.count_nonzero(p_value == p_value), 1.0)
