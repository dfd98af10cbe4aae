"""What a selector is asked, and what it answers."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import numpy as np

from tetoolkit.estimators.base import Estimator
from tetoolkit.regression.lags import LagRows

T = TypeVar("T")


@dataclass(frozen=True)
class Testing:
    """How links are tested."""

    alpha: float = 0.05
    n_surrogates: int = 100
    surrogates: str | None = None  # a name in surrogates.SURROGATES; None for the selector's own
    correction: str | None = None  # "fwer" or "fdr"; None for the selector's own


@dataclass(frozen=True)
class Task:
    """Explain one channel's present value by terms of ``rows``."""

    series: np.ndarray  # (channel, trial, time), as given
    rows: LagRows  # of the series as the estimator prepared it
    target: int  # a channel
    #: Terms that make a link when selected: other channels at lags of 1 or more.
    source_terms: np.ndarray
    #: Terms that may be conditioned on but make no link: the target's past, same-time values,
    #: and the past of channels that the user has ruled out as sources.
    context_terms: np.ndarray
    estimator: Estimator
    testing: Testing
    n_pairs: int  # ordered pairs tested in the whole network
    #: Scratch space for values that other targets can reuse. It must never change a result.
    shared: dict[Any, Any] = field(default_factory=dict)
    scratch: dict[Any, Any] = field(default_factory=dict)  # the same, for this target alone
    is_detrended: bool = False  # whether a trend or a step has been regressed out of the series

    def once(self, key: Any, make: Callable[[], T]) -> T:
        """What ``make`` returns, kept for all targets."""
        if key not in self.shared:
            self.shared[key] = make()
        return self.shared[key]

    @property
    def present(self) -> np.ndarray:
        """The target's value in each row."""
        return self.rows.values[self.rows.term(self.target, 0)]

    def cmi(self, candidates: np.ndarray, given: list[int]) -> np.ndarray:
        """I(candidate; target | given terms) for a ``(member, variable, row)`` batch."""
        rows = self.rows
        return self.estimator.cmi(
            candidates, self.present[None, None], rows.values[given], rows.times
        )


@dataclass(frozen=True)
class Step:
    """One decision of a search, kept for teaching."""

    action: str  # "add", "stop" (the best term failed its test), "drop" or "keep"
    term: int
    statistic: float  # what was tested
    threshold: float  # what the statistic had to exceed
    p_value: float
    score: np.ndarray  # (term,): what the candidates were ranked by, NaN for other terms
    #: Signed parts that add up to the score, each (term,), by the names in STEP_PARTS.
    parts: Mapping[str, np.ndarray] = field(default_factory=dict)
    null: np.ndarray = field(default_factory=lambda: np.empty(0))  # surrogate statistics, if any
    test: str = ""  # which test it was, where a selector has several

    @classmethod
    def of(
        cls, action: str, test: str, term: int, log_p: float, level: float, log_ps: np.ndarray
    ) -> "Step":
        """A decision whose statistic, threshold and scores are all -ln p."""
        score = np.maximum(-log_ps, 0.0)
        score[term] = statistic = -min(log_p, 0.0)
        return cls(action, term, statistic, -level, math.exp(-statistic), score, test=test)


STEP_PARTS = ("relevance", "redundancy", "conditional_redundancy", "interaction")


@dataclass(frozen=True)
class Contest:
    """A source whose place other channels could take. It is a link only if it holds given them."""

    source: int
    rivals: tuple[int, ...]
    p_value: float  # of the source given its rivals


class SourceTest(NamedTuple):
    """What the default selector found of one source. No p-value is yet corrected for the pairs."""

    plain_log_p: float  # by the likelihood ratio
    robust_log_p: float  # and by the robust test
    log_p: float  # and beyond the margin and the finer models of the other sources
    nats: float  # what the source gains in the regression
    lags: tuple[int, ...]
    found_by: str
    doubt: str  # if it has failed a test that others pass
    is_rare: bool  # whether a few rows carry it


@dataclass(frozen=True)
class Selection:
    """A selector's answer for one target."""

    terms: list[int]  # the embedding V, in the order chosen
    p_value: np.ndarray  # (channel,), before `Selector.adjust`; NaN where not a source
    evidence: np.ndarray  # (channel,): graded and finite for every source, larger is stronger
    steps: list[Step] = field(default_factory=list)
    contests: tuple[Contest, ...] = ()
    tests: Mapping[int, SourceTest] = field(default_factory=dict)  # by source
    #: (row,): what a regression on the terms leaves of the standardised target, NaN at unused
    #: rows. Empty if the selector fits none.
    residual: np.ndarray = field(default_factory=lambda: np.empty(0))
    nonlinear_gain: float = 0.0  # in nats, of that regression over a linear one of the same terms
    scales: Mapping[int, str] = field(default_factory=dict)  # of the channels that were rescaled
    statistics: Mapping[str, np.ndarray] = field(default_factory=dict)  # more (channel,) results


class Selector(ABC):
    """Chooses the terms that explain a target. A subclass is a frozen dataclass.

    A pair is a link when a term of its source is selected and its adjusted p-value is at most
    ``alpha``.
    """

    name: str

    def __str__(self) -> str:
        return self.name or repr(self)

    def check(self, estimator: Estimator, testing: Testing) -> None:  # noqa: B027
        """Raise `InputError`, before any computing, for settings that cannot work."""

    def min_rows(self, estimator: Estimator, n_channels: int, max_lag: int) -> int:
        """The fewest rows with which a search makes sense."""
        return max(estimator.min_rows(4), 2 * max_lag + 10)

    @abstractmethod
    def select(self, task: Task, rng: np.random.Generator) -> Selection:
        """Search one target."""

    def transfer(self, task: Task, source: list[int], given: list[int]) -> float:
        """The TE that is reported: I(source terms; target | the other selected terms)."""
        rows = task.rows
        present = rows.pick([rows.term(task.target, 0)])
        return task.estimator.estimate(rows.pick(source), present, rows.pick(given), rows.times)

    def raw_transfer(self, task: Task, source: list[int], given: list[int]) -> float:
        """`transfer` before anything takes the place of a negative estimate, for its interval."""
        return self.transfer(task, source, given)

    def transfer_by_lag(self, task: Task, source: list[int], given: list[int]) -> list[float]:
        """The `transfer` of the first source term, of the first two, and so on."""
        return [self.transfer(task, source[: n + 1], given) for n in range(len(source))]

    def adjust(self, p_value: np.ndarray, testing: Testing) -> np.ndarray:
        """Correct the ``(source, target)`` p-values, NaN where untested, for their number."""
        return p_value
