"""The least-squares model of one response, kept as the products of its features."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tetoolkit.regression import _kernels
from tetoolkit.regression._products import gains_in_blocks
from tetoolkit.regression.columns import Columns
from tetoolkit.regression.least_squares import NEGLIGIBLE, whitening
from tetoolkit.selectors.calibrated.design import Design, Sample
from tetoolkit.selectors.calibrated.features import Block, evaluate, linear

#: `NEGLIGIBLE` for a nonlinear feature, which is seldom exactly redundant but often nearly.
NEGLIGIBLE_CURVE = 1e-8
_RIDGE = 1e-13  # more than the rounding error of the products, which so stay positive definite
_MIN_DOF = 6


@dataclass(frozen=True, eq=False)
class Model:
    """A response regressed on a constant, some covariates and blocks of features."""

    design: Design
    present: int  # the target's term at lag 0
    response: Columns  # a single one
    sample: Sample
    response_cross: np.ndarray  # (term,): the response's products with each term
    total: float  # and with itself
    #: For each feature: its block, or None for the constant and covariates; its values.
    owners: tuple[Block | None, ...]
    columns: Columns
    gram: np.ndarray  # (feature, feature)
    cross: np.ndarray  # (feature, term)
    score: np.ndarray  # (feature,): products with the response
    #: A model of some of another's blocks shares its arrays, and switches the other features off.
    is_off: np.ndarray | None = None

    @classmethod
    def of(cls, design: Design, present: int, blocks: Sequence[Block]) -> "Model":
        """The model of the target, on the rows that have its terms."""
        sample = design.sample(design.mask([present, *(t for b in blocks for t in b.terms)]))
        one, cross = design.constant, sample.gram[present]
        ones = sample.gram[[one]]
        constant = (None,), design.terms.take([one]), ones[:, [one]], ones, cross[[one]]
        response, total = design.terms.take([present]), cross[present]
        return cls(design, present, response, sample, cross, total, *constant).plus(blocks)

    def for_response(self, response: np.ndarray) -> "Model":
        """The same features and rows, for other values."""
        model, new = self.on(self.sample.mask), Columns.of(response[None])
        (score,), ((total,),), (cross,), _ = model._products(new)
        return replace(model, response=new, score=score, total=total, response_cross=cross)

    @cached_property
    def blocks(self) -> list[Block]:
        """The blocks, in the order in which they were added."""
        owners = self.owners
        if self.is_off is not None:
            owners = tuple(owner for owner, off in zip(owners, self.is_off, strict=True) if not off)
        return [block for block in dict.fromkeys(owners) if block is not None]

    @cached_property
    def terms(self) -> list[int]:
        """The terms. Each term of a block is also a block of its own."""
        return [block.terms[0] for block in self.blocks if block.kind == "term"]

    def plus(self, blocks: Sequence[Block]) -> "Model":
        """The model with further blocks and their terms, on the rows that have them all."""
        held = set(self.terms)
        terms = [t for t in dict.fromkeys(t for b in blocks for t in b.terms) if t not in held]
        curved = [block for block in blocks if block.kind != "term" and block not in self.blocks]
        model = self.on(self.sample.mask & self.design.mask(terms))
        if terms:
            gram = model.sample.gram[terms]
            products = model.cross[:, terms].T, gram[:, terms], gram, model.response_cross[terms]
            model = model._appended(linear(terms), self.design.terms.take(terms), *products)
        if curved:
            owners = [block for block in curved for _ in range(block.size)]
            model = model.plus_features(evaluate(self.design, curved), owners)
        return model

    def plus_features(self, features: np.ndarray, owners: Sequence[Block | None] = ()) -> "Model":
        """The model with further (feature, row) values, which are covariates unless owned."""
        model, new = self.on(self.sample.mask), Columns.of(features)
        return model._appended(owners or [None] * len(features), new, *model._products(new))

    def without(self, is_dropped: Callable[[Block], bool]) -> "Model":
        """The model of the other blocks, on the same rows."""
        dropped = {block for block in self.blocks if is_dropped(block)}
        if not dropped:
            return self
        is_off = np.array([owner in dropped for owner in self.owners])
        is_off = is_off if self.is_off is None else is_off | self.is_off
        return replace(self, is_off=is_off)

    def on_all_its_rows(self) -> "Model":
        """The model with the rows back that only dropped terms lacked."""
        return self.on(self.design.mask([self.present, *self.terms]))

    def masked(self, values: np.ndarray) -> np.ndarray:
        """(..., row) values with 0 outside the model's rows."""
        return values if self.sample.n_rows == values.shape[-1] else values * self.sample.mask

    def basis(self, rows: slice | np.ndarray = slice(None)) -> np.ndarray:
        """The features made orthonormal, as (feature, row)."""
        return self.weights @ np.array([each[rows] for each in self.columns.rows])

    @cached_property
    def weights(self) -> np.ndarray:
        """The features' `whitening`, which gives the `basis`."""
        gram, total = self.gram.copy(), self.gram.diagonal()
        gram.flat[:: len(gram) + 1] *= 1 + _RIDGE
        shares = [NEGLIGIBLE_CURVE if b and b.kind != "term" else NEGLIGIBLE for b in self.owners]
        floor = total * shares
        return whitening(gram, floor if self.is_off is None else floor + self.is_off * 1e300)

    @cached_property
    def fitted(self) -> np.ndarray:
        """The response's coordinates in the basis."""
        return self.weights @ self.score

    @cached_property
    def known(self) -> np.ndarray:
        """Each term's coordinates in the basis, as (feature, term)."""
        return self.weights @ self.cross

    @cached_property
    def dof(self) -> float:
        """The degrees of freedom of the residual."""
        return float(self.sample.n_rows - np.count_nonzero(self.weights.diagonal()))

    @cached_property
    def rss(self) -> float:
        """The residual's sum of squares."""
        return max(self.total - self.fitted @ self.fitted, NEGLIGIBLE * self.total / 2, 1e-100)

    @cached_property
    def residual(self) -> np.ndarray:
        """The residual in each row, and 0 outside the model's rows."""
        return self.masked(self.response.rows[0] - self.predicted(self.fitted))

    def predicted(self, coordinates: np.ndarray) -> np.ndarray:
        """The (..., row) values that have these coordinates in the basis."""
        return self.columns.combined(coordinates @ self.weights)

    @property
    def likelihood(self) -> float:
        """The mean log-likelihood of a row but for a constant, less Akaike's penalty."""
        return -math.log(self.rss / max(self.dof, 1)) / 2 + self.dof / max(
            2 * self.sample.n_rows, 1
        )

    @property
    def is_exhausted(self) -> bool:
        """Whether nothing is left to explain."""
        return self.dof < _MIN_DOF or self.rss <= NEGLIGIBLE * self.total + 1e-100

    def coordinates(self, features: Columns) -> np.ndarray:
        """Other features in the basis, as (feature, basis feature)."""
        return features.products(self.columns, self.sample.mask) @ self.weights.T

    def gains_in_turn(self, features: np.ndarray, edges: np.ndarray | None = None) -> np.ndarray:
        """By how much each of some (feature, row) values would lower `rss`, given those before.

        ``edges`` divides them into blocks, each of which starts anew. A redundant one gains 0.
        """
        new, mask = Columns.of(features), self.sample.mask
        products = new.products(self.columns.plus(self.response), mask)
        known = products[:, :-1] @ self.weights.T
        scores = products[:, -1] - known @ self.fitted
        edges = np.array([0, len(features)]) if edges is None else edges
        return gains_in_blocks(new.addresses, edges, mask, known, scores, NEGLIGIBLE_CURVE)

    def explained(self, term: int) -> float:
        """The share of a term's variance that the features explain."""
        squares = (self.weights @ self.cross[:, term]) ** 2
        variance = self.sample.gram[term, term] - squares[0]  # the constant comes first
        return min(float(squares[1:].sum() / max(variance, 1e-100)), 1.0)

    def gain_over(self, smaller: "Model") -> float:
        """How far the log of the residual's standard deviation falls from ``smaller``, in nats."""
        variance = self.rss / max(self.dof, 1)
        return max(math.log(smaller.rss / max(smaller.dof, 1) / variance) / 2, 0.0)

    def log_p_over(self, smaller: "Model") -> float:
        """The likelihood-ratio test of the features that ``smaller`` lacks."""
        count = int(smaller.dof - self.dof)
        return _kernels.log_p_of_gain(1 - self.rss / smaller.rss, count, smaller.dof)

    def log_p(
        self, gain: np.ndarray, n_features: np.ndarray | int = 1, dof: float = 0
    ) -> np.ndarray:
        """The likelihood-ratio tests of features that would lower `rss` by ``gain``."""
        counts, log_p = np.empty(gain.shape, np.intp), np.empty(gain.shape)
        counts[:] = n_features
        shares = (gain / self.rss).ravel()
        _kernels.log_p_of_gains(shares, counts.ravel(), dof or self.dof, log_p.ravel())
        return log_p

    def log_p_to_remove(self, blocks: Sequence[Block]) -> list[float]:
        """The likelihood-ratio test of each block given all the others."""
        coefficients = self.fitted @ self.weights
        places: dict[Block | None, list[int]] = {}
        variances = np.vecdot(self.weights.T, self.weights.T)
        for place in np.flatnonzero(self.weights.diagonal()).tolist():
            places.setdefault(self.owners[place], []).append(place)
        singles, log_p = (coefficients**2 / (variances + 1e-300)).tolist(), []
        for own in (places.get(block, []) for block in blocks):
            gain = singles[own[0]] if own else 0.0
            if len(own) > 1:
                covariance = self.weights[:, own].T @ self.weights[:, own]
                white = whitening(covariance, NEGLIGIBLE * variances[own]) @ coefficients[own]
                gain = white @ white
            share = gain / (self.rss + gain)
            log_p.append(_kernels.log_p_of_gain(share, len(own), self.dof + len(own)))
        return log_p

    def on(self, mask: np.ndarray) -> "Model":
        """The model on these rows, without the features that are switched off."""
        model = self
        if self.is_off is not None:
            on = np.flatnonzero(~self.is_off).tolist()
            owners, columns = tuple(self.owners[i] for i in on), self.columns.take(on)
            arrays = self.gram[on][:, on], self.cross[on], self.score[on]
            model = self._with_features(owners, columns, *arrays)
        if np.count_nonzero(mask) == self.sample.n_rows:
            return model
        both = self.response.plus(model.columns)
        changed = np.flatnonzero(mask != self.sample.mask)
        if 32 * len(changed) > np.count_nonzero(mask):
            own, cross = both.products(both, mask), both.products(self.design.terms, mask)
        else:  # the products of the few rows that come or go are added to the sums at hand
            values = np.array([each[changed] for each in both.rows], float)
            signed = values * np.where(mask[changed], 1.0, -1.0)
            own, cross = signed @ values.T, signed @ self.design.at(changed).T
            own += np.block([[model.total, model.score], [model.score[:, None], model.gram]])
            cross += np.vstack([model.response_cross, model.cross])
        sample = self.design.sample(mask)
        model = replace(model, sample=sample, response_cross=cross[0], total=float(own[0, 0]))
        return model._with_features(model.owners, model.columns, own[1:, 1:], cross[1:], own[0, 1:])

    def _products(self, new: Columns) -> tuple[np.ndarray, ...]:
        """Those of ``new`` features with the model's, each other, all terms and the response."""
        old, mask = len(self.gram), self.sample.mask
        own = new.products(self.columns.plus(new).plus(self.response), mask)
        return own[:, :old], own[:, old:-1], new.products(self.design.terms, mask), own[:, -1]

    def _appended(
        self,
        owners: Sequence[Block | None],
        columns: Columns,
        with_old: np.ndarray,
        with_new: np.ndarray,
        cross: np.ndarray,
        score: np.ndarray,
    ) -> "Model":
        old = len(self.gram)
        gram = np.empty((old + len(owners),) * 2)
        gram[:old, :old], gram[old:, old:] = self.gram, with_new
        gram[:old, old:], gram[old:, :old] = with_old.T, with_old
        cross, score = np.concatenate([self.cross, cross]), np.concatenate([self.score, score])
        return self._with_features(
            (*self.owners, *owners), self.columns.plus(columns), gram, cross, score
        )

    def _with_features(self, *features: "np.ndarray | tuple") -> "Model":
        response = self.response, self.sample, self.response_cross, self.total
        parts: tuple = self.design, self.present, *response, *features
        return Model(*parts)
