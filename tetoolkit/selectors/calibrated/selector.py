"""The default selector's settings, and what it offers to a network."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from tetoolkit._runtime.errors import probability, whole_number
from tetoolkit._runtime.events import warn
from tetoolkit.estimators.base import Estimator
from tetoolkit.estimators.linear import Linear
from tetoolkit.selectors.base import Selection, Selector, Task, Testing
from tetoolkit.selectors.calibrated import target
from tetoolkit.selectors.calibrated.design import Design
from tetoolkit.selectors.calibrated.features import LINEAR_BLOCKS, linear
from tetoolkit.selectors.calibrated.memory import own_past, with_slow_curves
from tetoolkit.selectors.calibrated.model import Model
from tetoolkit.selectors.calibrated.scales import MAX_SYMBOLS
from tetoolkit.selectors.calibrated.search import (
    LINEAR_SHARES,
    MAX_ROUNDS,
    MEAN_SHARES,
    Stepwise,
    lag_prior,
)
from tetoolkit.selectors.calibrated.transfer import counted_by_lag, gains_by_lag, reduced_estimate
from tetoolkit.significance.corrections import adjusted
from tetoolkit.significance.surrogates import check_reachable

_LONG = 4000  # rows


@dataclass(frozen=True)
class Calibrated(Selector):
    """The default selector, which aims at a chance ``alpha`` of any false link in the network.

    Each target is regressed on its own past and on the sources that help, with as many nonlinear
    features as the data support. Each source is then tested given all the others. On noisy
    systems the measured rate is near ``alpha``. It is higher in noise-free flows, under observation
    noise and among mixed sensors.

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
        # It draws no surrogates, but a number that could never reach alpha is a mistake anywhere.
        if testing.n_surrogates < Testing.n_surrogates:
            check_reachable(testing.alpha, testing.n_surrogates)

    def min_rows(self, estimator: Estimator, n_channels: int, max_lag: int) -> int:
        return max(estimator.min_rows(4), 2 * max_lag + 10)

    def select(self, task: Task, rng: np.random.Generator) -> Selection:
        selection = self._select(task)
        lag = task.rows.lag
        if lag[selection.terms].all():
            return selection
        # A same-time value may be an effect of the target, and conditioning on an effect links the
        # target to that effect's other causes. So a link must hold both with it and without.
        lagged = task.context_terms[lag[task.context_terms] > 0]
        without = self._select(replace(task, context_terms=lagged))
        return replace(
            selection,
            p_value=np.maximum(selection.p_value, without.p_value),
            evidence=np.minimum(selection.evidence, without.evidence),
            contests=selection.contests + without.contests,
        )

    def _select(self, task: Task) -> Selection:
        """Search on the scale of the target's values, and of its logarithm if that is likelier."""
        design, own = _design(task), task.target
        starts = {0.0: own_past(design, own)}  # by the mean logarithm of the scale's slope
        if other := design.other_scale(own):
            start, slope = own_past(design, own, other[0]), other[1]
            if own in design.scales or start.likelihood + slope > starts[0].likelihood:
                starts[slope] = start
        if task.is_detrended:
            starts = {slope: with_slow_curves(start) for slope, start in starts.items()}
        # In a long record, two rounds tell the scales apart.
        n_rounds = 2 if len(starts) > 1 and len(design.places) > _LONG else MAX_ROUNDS
        searches = {slope: self._stepwise(task, start) for slope, start in starts.items()}
        models = {slope: searches[slope].run(start, n_rounds) for slope, start in starts.items()}
        best = max(models, key=lambda slope: models[slope].likelihood + slope)
        model = searches[best].run(models[best], MAX_ROUNDS - n_rounds)
        selection = target.select(task, searches[best], starts[best], model, self.margin)
        scale = "logarithm as a " + ("source" if own in design.scales else "target")
        scales = design.scales | ({own: scale} if best else {})
        flat = starts[0].plus([block for block in model.blocks if block.kind in LINEAR_BLOCKS])
        gain = model.likelihood + best - flat.likelihood
        return replace(selection, scales=scales, nonlinear_gain=gain)

    def _stepwise(self, task: Task, start: Model) -> Stepwise:
        rows = task.rows
        is_open, is_forced = np.zeros((2, len(rows.lag)), dtype=bool)
        is_open[task.source_terms] = is_open[task.context_terms] = is_forced[start.terms] = True
        n_sources = max(int(is_open.reshape(rows.n_channels, -1).any(axis=1).sum()) - 1, 1)
        return Stepwise(
            LINEAR_SHARES if isinstance(task.estimator, Linear) else MEAN_SHARES,
            lag_prior(rows.lag, is_open),
            is_open,
            is_forced,
            math.log(self.entry / n_sources),
            math.log(self.refinement),
            self.max_terms + rows.max_lag,
            self.max_features + rows.max_lag,
        )

    def transfer(self, task: Task, source: list[int], given: list[int]) -> float:
        value = self.raw_transfer(task, source, given)
        if value > 0 or task.estimator.symbolic:
            return value
        # The estimate scatters by more than a weak link's size, which the regression knows better.
        return gains_by_lag(self._model_of(task, sorted([*given, *source])), source)[-1]

    def raw_transfer(self, task: Task, source: list[int], given: list[int]) -> float:
        estimator, rows = task.estimator, task.rows
        if estimator.symbolic:
            return super().transfer(task, source, given)
        if counted := _counted(task, source, given):
            return counted[-1]
        model = self._model_of(task, sorted([*given, *source]))
        if isinstance(estimator, Linear):
            return gains_by_lag(model, source)[-1]
        # Taking a fit off repeated values would write the other terms into them.
        repeats = model.design.is_repetitive[[task.target, rows.channel[source[0]]]].any()
        if repeats and (value := super().transfer(task, source, given)) > 0:
            return value
        return reduced_estimate(model, source, estimator, rows.times)

    def transfer_by_lag(self, task: Task, source: list[int], given: list[int]) -> list[float]:
        if task.estimator.symbolic or len(source) == 1:
            return super().transfer_by_lag(task, source, given)
        if counted := _counted(task, source, given):
            return counted
        # One estimate is shared among the lags as the regression's gain is.
        gains = np.array(gains_by_lag(self._model_of(task, sorted([*given, *source])), source))
        return (self.transfer(task, source, given) * gains / gains[-1]).tolist()

    def _model_of(self, task: Task, terms: list[int]) -> Model:
        """The regression on just these terms, on the estimator's scale."""
        if task.scratch.get("terms") != terms:
            estimator, rows, rng = task.estimator, task.rows, np.random.default_rng(0)
            if isinstance(estimator, Linear):
                design, n_rounds = _design(task), 0
            else:
                margins, n_rounds = partial(estimator.prepare, rng=rng), 2
                design = task.once("margins", lambda: Design(task.series, rows, True, margins))
            model = Model.of(design, rows.term(task.target, 0), linear(terms))
            if n_rounds:
                model = self._stepwise(task, model).refined(model, n_rounds)
            task.scratch.update(terms=terms, model=model)
        return task.scratch["model"]

    def adjust(self, p_value: np.ndarray, testing: Testing) -> np.ndarray:
        if testing.correction in ("fdr", "none"):
            return adjusted(p_value, testing.correction)
        least = p_value * target.LEAST_OF_PAIRS * np.count_nonzero(p_value == p_value)
        return np.maximum(adjusted(p_value, "fwer"), least.clip(max=1))


def _counted(task: Task, source: list[int], given: list[int]) -> list[float] | None:
    """The TE by lag among channels of a few values, which neighbours would only blur."""
    rows, channels = task.rows, [task.target, *task.rows.channel[[*source, *given]]]
    if isinstance(task.estimator, Linear) or _design(task).n_levels[channels].max() > MAX_SYMBOLS:
        return None
    return counted_by_lag(
        replace(rows, series=task.series), rows.term(task.target, 0), source, given
    )


def _design(task: Task) -> Design:
    rescale = not isinstance(task.estimator, Linear)
    return task.once(Design, lambda: Design(task.series, task.rows, rescale))
