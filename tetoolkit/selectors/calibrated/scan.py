"""Tests of candidate terms against a model, in several families.

Candidates come as a (group, lag) grid, where a group is usually one source. Every p-value is
corrected for the lags of its group and for its family's share of the level, so the smallest in
a group is a p-value for the whole group.

Likelihood-ratio tests rank all candidates. One that matters must then pass a robust test too.
"""

import math
from typing import NamedTuple

import numpy as np

from tetoolkit._runtime.context import checkpoint
from tetoolkit.selectors.calibrated import _algebra
from tetoolkit.selectors.calibrated.features import batches, waves
from tetoolkit.selectors.calibrated.model import Model
from tetoolkit.selectors.calibrated.regression import NEGLIGIBLE

#: Each family's share of the level, without and with nonlinear tests.
LINEAR_SHARES = {"term": 0.75, "lags": 0.25}
SHARES = {"term": 0.3, "lags": 0.1, "curve": 0.27, "product": 0.1, "spread": 0.18, "free": 0.05}

# Curves are tested with this many waves, and only in the most promising groups.
_WAVES = {"curve": (2, 5, 12), "spread": (2, 6)}
_SHORTLIST = 30  # terms
_LOG_P_NOTABLE = math.log(0.05)
_N_BINS = 12
_MAX_SCREENED_ROWS = 50_000


class Finding(NamedTuple):
    """The best test of one family in one group."""

    log_p: float
    family: str
    group: int
    term: int
    detail: int  # a product's other term, or the number of waves
    log_correction: float

    @property
    def terms(self) -> tuple[int, ...]:
        """What a model needs to take it in."""
        return (self.term, self.detail) if self.family == "product" else (self.term,)


class Scan:
    """The tests of the ``is_open`` terms of a grid, given ``model``."""

    def __init__(
        self, model: Model, grid: np.ndarray, is_open: np.ndarray, nonlinear: bool, n_partners: int
    ) -> None:
        self.model, self.grid, self.is_open = model, grid, is_open.copy()
        self._shares = SHARES if nonlinear else LINEAR_SHARES
        self._n_partners = n_partners
        self._n_lags = np.maximum(is_open.sum(axis=1), 1)
        #: The smallest log p-value of each term, before any robust test.
        self.term_log_p = np.full(grid.shape, np.inf)
        self.findings: list[Finding] = []
        #: The groups with a finding that only made up for a sharp effect of the model's terms.
        self.faded: set[int] = set()
        self._confirmed: dict[Finding, float] = {}
        self._has_spread = model.fit.is_exhausted
        if model.fit.is_exhausted:
            self.is_open[:] = False
            return
        for groups in self._batches(np.arange(len(grid)), 1):
            self._test_linear(groups)
        if nonlinear:
            self._test_waves("curve")

    def test_spread(self) -> None:
        """Add the tests of the residual's size, which most steps of a search do without."""
        if not self._has_spread:
            self._has_spread = True
            self._test_waves("spread")

    def confirm(self, finding: Finding) -> float:
        """The log p-value of a finding by the strictest of its tests."""
        if finding not in self._confirmed:
            model, terms = self._tested(finding.family), self._terms(finding)
            features = self._features(finding, terms)
            robust = model.fit.robust_log_p(features)
            if robust + finding.log_correction < _LOG_P_NOTABLE and model.may_be_sharp:
                raw = features if finding.family in _WAVES else self._raw_features(finding, terms)
                robust = max(robust, model.sharp_log_p(raw))
                if robust + finding.log_correction > _LOG_P_NOTABLE:
                    self.faded.add(finding.group)
            self._confirmed[finding] = max(finding.log_p, robust + finding.log_correction)
        return self._confirmed[finding]

    def log_p(self, hopeless: float, certain: float) -> list[float]:
        """Each group's log p-value. Robust tests are spent only between the two bounds."""
        best = [math.log(self.grid.shape[1] / self._shares["term"])] * len(self.grid)
        for finding in sorted(self.findings):
            if finding.log_p < best[finding.group] > certain:
                log_p = self.confirm(finding) if finding.log_p < hopeless else finding.log_p
                best[finding.group] = min(best[finding.group], log_p)
        return best

    def best_terms(self) -> list[int]:
        """Each group's term with the smallest p-value."""
        return self.grid[np.arange(len(self.grid)), self.term_log_p.argmin(axis=1)].tolist()

    def _batches(self, groups: np.ndarray, n_features: int) -> list[np.ndarray]:
        per_group = n_features * self.grid.shape[1]
        return [groups[batch] for batch in batches(len(groups), per_group, self.model.fit.n_rows)]

    def _tested(self, family: str) -> Model:
        return self.model.spread if family == "spread" else self.model

    def _test_linear(self, groups: np.ndarray) -> None:
        checkpoint()
        fit = self.model.fit
        new = innovations(self.model, self.grid[groups])
        gram, score = new @ new.mT, new @ fit.residual
        energy = gram.diagonal(axis1=1, axis2=2)
        # A copy of a term of the model could only make up for the model's faults.
        is_open = self.is_open[groups] & (energy > NEGLIGIBLE * fit.n_rows)
        self.is_open[groups] = is_open
        log_p = fit.single_log_p(score**2 / (energy + 1e-100))
        lags = self._record("term", groups, log_p, self._n_lags[groups])
        if self.grid.shape[1] > 1:
            floor = np.where(is_open, NEGLIGIBLE * fit.n_rows, np.inf)
            together = fit.joint_log_p(gram, score, floor, [self.grid.shape[1]])
            # A model takes in the group's best term first.
            is_best = np.arange(self.grid.shape[1]) == lags[:, None]
            self._record("lags", groups, np.where(is_best, together, np.inf), np.ones(len(lags)))
        if "product" in self._shares:
            self._test_products(groups, new)

    def _test_products(self, groups: np.ndarray, new: np.ndarray) -> None:
        """Each term times a term of the model, or times another of its own group."""
        model, fit = self.model, self.model.fit
        held = model.table.values(np.array(model.terms, dtype=np.intp), model.rows)
        weighted, squares = new * fit.residual, new**2
        score = np.concatenate([weighted @ held.T, weighted @ new.mT], axis=2)
        energy = np.concatenate([squares @ (held**2).T, squares @ squares.mT], axis=2)
        gain = score**2 / (energy + 1e-100)
        gain[..., len(held) :] *= self.is_open[groups][:, None]
        partners = np.empty((len(groups), gain.shape[2]), dtype=np.intp)
        partners[:, : len(held)], partners[:, len(held) :] = model.terms, self.grid[groups]
        best = partners[np.arange(len(groups))[:, None], gain.argmax(axis=2)]
        # A partner may have been picked from all terms, for being the best partner.
        n_tests = self._n_lags[groups] * self._n_partners
        self._record("product", groups, fit.single_log_p(gain.max(axis=2)), n_tests, best)

    def _test_waves(self, family: str) -> None:
        model, sizes = self._tested(family), _WAVES[family]
        if model.fit.is_exhausted:
            return
        for groups in self._batches(self._shortlist(model), sizes[-1]):
            checkpoint()
            features = _curve(model, self.grid[groups].ravel(), sizes[-1])
            log_p = model.fit.nested_log_p(features, sizes).reshape(len(groups), -1, len(sizes))
            n_tests, n_waves = (
                self._n_lags[groups] * len(sizes),
                np.take(sizes, log_p.argmin(axis=2)),
            )
            self._record(family, groups, log_p.min(axis=2), n_tests, n_waves)

    def _shortlist(self, model: Model) -> np.ndarray:
        """The groups with the best findings so far, or in whose bins the residual varies most."""
        count = max(2, _SHORTLIST // self.grid.shape[1])
        if len(self.grid) <= count:
            return np.arange(len(self.grid))
        uneven = np.where(self.is_open, unevenness(model, self.grid, _N_BINS), -np.inf)
        by_bins = np.argsort(-uneven.max(axis=1))
        by_findings = np.argsort(self.term_log_p.min(axis=1))
        return np.union1d(by_bins[: count - count // 3], by_findings[: count // 3])

    def _record(
        self,
        family: str,
        groups: np.ndarray,
        log_p: np.ndarray,
        n_tests: np.ndarray,
        details: np.ndarray | None = None,
    ) -> np.ndarray:
        """Keep the best of each group's (group, lag) tests, and return its place in the group."""
        corrections = np.log(n_tests / self._shares[family])
        lags = _algebra.keep_best(log_p, corrections, groups, self.is_open, self.term_log_p)
        for i, (group, lag) in enumerate(zip(groups.tolist(), lags.tolist(), strict=True)):
            detail = 0 if details is None else details.item(i, lag)
            term, correction = self.grid.item(group, lag), corrections.item(i)
            self.findings.append(
                Finding(log_p.item(i, lag), family, group, term, detail, correction)
            )
        return lags

    def _terms(self, finding: Finding) -> np.ndarray:
        if finding.family == "lags":
            return self.grid[finding.group, self.is_open[finding.group]]
        return np.array(finding.terms)

    def _raw_features(self, finding: Finding, terms: np.ndarray) -> np.ndarray:
        """A finding's terms or their product, with nothing of the model taken off."""
        values = np.nan_to_num(self.model.table.values(terms, self.model.rows))
        return values.prod(axis=0, keepdims=True) if finding.family == "product" else values

    def _features(self, finding: Finding, terms: np.ndarray) -> np.ndarray:
        model = self.model
        if finding.family in _WAVES:
            return _curve(model, terms, finding.detail)[:, 0]
        new = innovations(model, terms)
        if finding.family != "product":
            return new
        is_held = finding.detail in model.terms
        return new[:1] * (model.table.values(terms[1:], model.rows) if is_held else new[1])


def innovations(model: Model, terms: np.ndarray) -> np.ndarray:
    """What is new in each term given the model, with rows as the last axis; about 0 in a gap."""
    values = model.table.values(terms, model.rows)
    if not model.table.has_gaps:
        return model.fit.unexplained(values)
    # Zeroing the gaps and regressing, in turn, converges to the regression on the other rows.
    is_gap = np.isnan(values)
    for _ in range(3):
        values = model.fit.unexplained(np.where(is_gap, 0.0, values))
    return values


def _curve(model: Model, terms: np.ndarray, n_waves: int) -> np.ndarray:
    return waves(model.table.phases(terms, model.rows), n_waves)


def unevenness(model: Model, terms: np.ndarray, n_bins: int) -> np.ndarray:
    """The share of the residual that its means in the bins of each term explain, beyond chance."""
    residual, flat = model.fit.residual[:_MAX_SCREENED_ROWS], terms.ravel()
    explained = np.empty(len(flat))
    for batch in batches(len(flat), 1, model.fit.n_rows):
        phases = model.table.phases(flat[batch], model.rows)
        explained[batch] = _algebra.between_bins(phases, residual, n_bins)
    return explained.reshape(terms.shape) / (residual @ residual + 1e-100) - n_bins / len(residual)
