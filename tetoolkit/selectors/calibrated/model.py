"""The least-squares model of one response, kept as the products of its features."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tetoolkit.regression import _kernels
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
    response: np.ndarray  # (row,)
    sample: Sample
    response_cross: np.ndarray  # (term,): the response's products with each term
    total: float  # and with itself
    #: For each feature: its block, or None for the constant and covariates; its values.
    owners: tuple[Block | None, ...]
    columns: tuple[np.ndarray, ...]
    gram: np.ndarray  # (feature, feature)
    cross: np.ndarray  # (feature, term)
    score: np.ndarray  # (feature,): products with the response
    #: A model of some of another's blocks shares its arrays, and switches the other features off.
    whole: "Model | None" = None
    is_off: np.ndarray | None = None

    @classmethod
    def of(cls, design: Design, present: int, blocks: Sequence[Block]) -> "Model":
        """The model of the target, on the rows that have its terms."""
        sample = design.sample(design.mask([present, *(t for b in blocks for t in b.terms)]))
        one, cross = design.constant, sample.gram[present]
        ones = sample.gram[[one]]
        constant = (None,), (design.values(one),), ones[:, [one]], ones, cross[[one]]
        response, total = design.values(present), cross[present]
        return cls(design, present, response, sample, cross, total, *constant).plus(blocks)

    def for_response(self, response: np.ndarray) -> "Model":
        """The same features and rows, for other values."""
        model, masked = self.on(self.sample.mask), self.masked(response)
        sums = {"response_cross": self.design.products(masked[None])[0], "total": masked @ masked}
        return replace(model, response=response, score=model.features @ masked, **sums)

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
            gram, values = model.sample.gram[terms], map(self.design.values, terms)
            products = model.cross[:, terms], gram[:, terms], gram, model.response_cross[terms]
            model = model._appended(linear(terms), tuple(values), *products)
        if curved:
            owners = [block for block in curved for _ in range(block.size)]
            model = model.plus_features(evaluate(self.design, curved), owners)
        return model

    def plus_features(self, features: np.ndarray, owners: Sequence[Block | None] = ()) -> "Model":
        """The model with further (feature, row) values, which are covariates unless owned."""
        model = self.on(self.sample.mask)
        new = self.masked(features)
        products = model.features @ new.T, new @ new.T, self.design.products(new)
        owners = owners or [None] * len(new)
        return model._appended(owners, tuple(features), *products, new @ self.response)

    def without(self, is_dropped: Callable[[Block], bool]) -> "Model":
        """The model of the other blocks, on the same rows."""
        dropped = {block for block in self.blocks if is_dropped(block)}
        if not dropped:
            return self
        is_off = np.array([owner in dropped for owner in self.owners])
        is_off = is_off if self.is_off is None else is_off | self.is_off
        return replace(self, whole=self.whole or self, is_off=is_off)

    def on_all_its_rows(self) -> "Model":
        """The model with the rows back that only dropped terms lacked."""
        return self.on(self.design.mask([self.present, *self.terms]))

    def masked(self, values: np.ndarray) -> np.ndarray:
        """(..., row) values with 0 outside the model's rows."""
        return values if self.sample.n_rows == values.shape[-1] else values * self.sample.mask

    @cached_property
    def features(self) -> np.ndarray:
        """All features as (feature, row), those that are switched off included."""
        return np.array(self.columns) if self.whole is None else self.whole.features

    @cached_property
    def weights(self) -> np.ndarray:
        """The features' `whitening`: ``weights @ features`` is an orthonormal basis."""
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
        return self.masked(self.response) - self.predicted(self.fitted)

    def predicted(self, coordinates: np.ndarray) -> np.ndarray:
        """The `masked` (..., row) values that have these coordinates in the basis."""
        return self.masked(coordinates @ self.weights @ self.features)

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

    def coordinates(self, features: np.ndarray) -> np.ndarray:
        """`masked` (feature, row) values in the basis, as (feature, basis feature)."""
        return (features @ self.features.T) @ self.weights.T

    def gains_in_turn(self, features: np.ndarray) -> np.ndarray:
        """By how much each of some (feature, row) values would lower `rss`, given those before."""
        features = self.masked(features)
        known, gram = self.coordinates(features), features @ features.T
        weights = whitening(gram - known @ known.T, NEGLIGIBLE_CURVE * gram.diagonal())
        return (weights @ (features @ self.residual)) ** 2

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
            on = np.flatnonzero(~self.is_off)
            owners, columns = (tuple(each[i] for i in on) for each in (self.owners, self.columns))
            arrays = self.gram[on][:, on], self.cross[on], self.score[on]
            model = self._with_features(owners, columns, *arrays)
        if np.count_nonzero(mask) == self.sample.n_rows:
            return model
        # Where few rows come or go, their products are added to the sums that are at hand.
        changed = np.flatnonzero(mask != self.sample.mask)
        is_update = 8 * len(changed) < np.count_nonzero(mask)
        rows = changed if is_update else slice(None)
        values = np.array([each[rows] for each in (self.response, *model.columns)])
        signed = values * np.where(mask[rows], 1.0, -1.0 * is_update)
        own, cross = signed @ values.T, self.design.products(signed, rows)
        if is_update:
            own += np.block([[model.total, model.score], [model.score[:, None], model.gram]])
            cross += np.vstack([model.response_cross, model.cross])
        sample = self.design.sample(mask)
        model = replace(model, sample=sample, response_cross=cross[0], total=float(own[0, 0]))
        return model._with_features(model.owners, model.columns, own[1:, 1:], cross[1:], own[0, 1:])

    def _appended(
        self,
        owners: Sequence[Block | None],
        columns: tuple[np.ndarray, ...],
        with_old: np.ndarray,
        with_new: np.ndarray,
        cross: np.ndarray,
        score: np.ndarray,
    ) -> "Model":
        old = len(self.gram)
        gram = np.empty((old + len(owners),) * 2)
        gram[:old, :old], gram[old:, old:] = self.gram, with_new
        gram[:old, old:], gram[old:, :old] = with_old, with_old.T
        cross, score = np.concatenate([self.cross, cross]), np.concatenate([self.score, score])
        return self._with_features(
            (*self.owners, *owners), self.columns + columns, gram, cross, score
        )

    def _with_features(self, *features: "np.ndarray | tuple") -> "Model":
        response = self.response, self.sample, self.response_cross, self.total
        parts: tuple = self.design, self.present, *response, *features
        return Model(*parts)
