"""Granger's conditional F-test, the baseline that most users know."""

from dataclasses import dataclass

import numpy as np

from tetoolkit.estimators.base import Estimator, standardise
from tetoolkit.regression.autoregression import choose_order, lag_gram
from tetoolkit.regression.lags import LagRows
from tetoolkit.regression.nested import FTest, block_f_tests, f_test
from tetoolkit.selectors.base import Selection, Selector, Task, Testing
from tetoolkit.selectors.plan import Plan
from tetoolkit.significance.corrections import adjusted

_LONGEST = 5


@dataclass(frozen=True)
class Granger(Selector):
    """All lags of each source, given all lags of the others, in a linear autoregression.

    The order is ``max_lag``, which Akaike's criterion chooses from 1 to 5 if it is "auto". Only the
    rows that every channel has are used. Granger, Econometrica 37, 424 (1969).
    """

    name: str = "granger"

    def min_rows(self, estimator: Estimator, n_channels: int, max_lag: int) -> int:
        return n_channels * max_lag + 6

    def select(self, task: Task, rng: np.random.Generator) -> Selection:
        if not len(task.source_terms):
            return Selection([], *np.full((2, task.rows.n_channels), np.nan))
        rows, terms = task.rows, sorted([*task.context_terms.tolist(), *task.source_terms.tolist()])
        channels = np.unique(rows.channel[terms])

        def tests() -> tuple[np.ndarray, np.ndarray, int]:
            gram, n_rows = lag_gram(standardise(task.series[channels]), rows.max_lag, rows.where)
            place = np.searchsorted(channels, rows.channel[terms]) * (rows.max_lag + 1)
            searched = np.unique(rows.lag[task.source_terms])
            blocks = np.flatnonzero(np.isin(rows.lag[terms], searched)).reshape(len(channels), -1)
            return block_f_tests(gram, n_rows, place + rows.lag[terms], blocks, np.unique(place))

        f, n_tested, dof = task.once((self.name, *terms), tests)
        of_source = np.full((4, rows.n_channels), np.nan)
        for source in np.unique(rows.channel[task.source_terms]):
            i, j = np.searchsorted(channels, [source, task.target])
            test = FTest(f[i, j], n_tested.item(i), dof)
            of_source[:, source] = test.log_p, *test
        log_p, *statistics = of_source
        named = dict(zip(("f_statistic", "df_source", "df_residual"), statistics, strict=True))
        return Selection(terms, np.exp(log_p.clip(-700)), -log_p, statistics=named)

    def transfer(self, task: Task, source: list[int], given: list[int]) -> float:
        rows = LagRows.of(task.series, task.rows.max_lag, task.rows.where)
        terms = [rows.term(task.target, 0)], source, given
        present, *pasts = (standardise(rows.pick(each)) for each in terms)
        return f_test(present[0], *pasts).nats

    def adjust(self, p_value: np.ndarray, testing: Testing) -> np.ndarray:
        return adjusted(p_value, testing.correction or "fwer")


def granger_order(series: np.ndarray, where: np.ndarray | None) -> int:
    """The test's order for ``max_lag="auto"``, on standardised (channel, trial, time) values."""
    n_channels, n_trials, n_times = series.shape
    longest = min(_LONGEST, n_times // 4, n_trials * n_times // (4 * n_channels))
    return choose_order(series, longest, where) if longest > 1 else 1


def granger_links(plan: Plan, series: np.ndarray) -> np.ndarray:
    """The pairs of ``plan`` that the test finds in ``series``, at the order that it chooses."""
    from scipy.special import fdtrc

    used, where = np.union1d(plan.sources, plan.targets).astype(np.intp), plan.rows.where
    series = standardise(series[used])
    order = granger_order(series, where)
    terms = np.arange(len(used) * (order + 1)).reshape(len(used), -1)
    blocks = np.arange(len(used) * order).reshape(len(used), -1)
    f, n_tested, dof = block_f_tests(
        *lag_gram(series, order, where), terms[:, 1:].ravel(), blocks, terms[:, 0]
    )
    p_value = np.ones(plan.may_link.shape)
    p_value[np.ix_(used, used)] = np.where(f > 0, fdtrc(n_tested, dof, f), 1)
    corrected = Granger().adjust(np.where(plan.may_link, p_value, np.nan), plan.testing)
    return corrected <= plan.testing.alpha
