"""How a target depends on a source: an additive regression with one spline for each term."""

from collections.abc import Sequence

import numpy as np
from scipy.special import stdtrit

from tetoolkit.regression.lags import LagRows, complete_rows

_MOST_SEGMENTS = 4
_ROWS_PER_SEGMENT = 20
_MOST_VALUES = 1 << 22  # beyond these, evenly spaced rows are used
_RIDGE = 1e-10  # makes up for columns that repeat, as those of a two-valued term do
_SIGN_LEVEL = 0.99
_RANGE_ENDS = np.array([0.1, 0.35, 0.65, 0.9, 1])  # quantiles of a source
_LOWER, _HIGHER = np.triu_indices(len(_RANGE_ENDS), 1)


class AdditiveModel:
    """The least-squares fit of a sum of quadratic splines, which are straight in their tails.

    ``values`` are the terms as (term, row), and ``present`` is the target. Rows are complete.
    A *contrast* is a row of weights on the coefficients.
    """

    def __init__(self, values: np.ndarray, present: np.ndarray) -> None:
        stride = 1 + values.size // _MOST_VALUES
        self.values, self.present = (
            values[:, ::stride].astype(float),
            present[::stride].astype(float),
        )
        n_terms, n_rows = self.values.shape
        self.ordered = np.sort(self.values, axis=1)
        n_segments = min(_MOST_SEGMENTS, n_rows // (_ROWS_PER_SEGMENT * n_terms))
        self.knots = self.quantiles(slice(None), np.linspace(0.01, 0.99, n_segments + 1))
        if (np.diff(self.knots) > 0).sum(axis=1).max() < 2:  # two values need no curve
            self.knots = self.knots[:, :1]
        design = _splines(self.values, self.knots)
        self.centre = design.mean(axis=2, keepdims=True)
        design -= self.centre
        self.design = design.reshape(-1, n_rows)
        self.gram = self.design @ self.design.T
        size = np.sqrt(self.gram.diagonal())
        scale = np.divide(1, size, out=np.zeros_like(size), where=size > 0)
        scale = scale[:, None] * scale
        self.inverse = scale * np.linalg.inv(scale * self.gram + _RIDGE * np.eye(len(size)))

    def quantiles(self, terms: int | slice, shares: np.ndarray) -> np.ndarray:
        """Values that the terms really take, at these shares of their sorted rows."""
        return self.ordered[terms, np.rint(shares * (len(self.present) - 1)).astype(int)]

    def holding(self, terms: Sequence[int], at: np.ndarray) -> np.ndarray:
        """The contrasts for the target's change when all ``terms`` are held at each of ``at``."""
        contrasts = np.zeros((*self.centre.shape[:2], len(at)))
        held = np.broadcast_to(at, (len(terms), len(at)))
        contrasts[terms] = _splines(held, self.knots[terms]) - self.centre[terms]
        return contrasts.reshape(-1, len(at)).T

    def residuals(self, outcome: np.ndarray) -> np.ndarray:
        """What the fit leaves of ``outcome``."""
        centred = outcome - outcome.mean()
        return centred - (self.inverse @ (self.design @ centred)) @ self.design

    def estimate(
        self, contrasts: np.ndarray, outcome: np.ndarray, level: float, *, with_mean: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """The contrasts in the fit of ``outcome``, and half the width of their intervals.

        The errors are sandwich estimates over blocks of rows, so they allow for changing variance
        and for autocorrelation.
        """
        n_rows, weights = len(outcome), contrasts @ self.inverse
        value = weights @ (self.design @ (outcome - outcome.mean()))
        starts = np.arange(0, n_rows, int(np.sqrt(n_rows) / 2) + 1)
        influence = weights @ np.add.reduceat(self.design * self.residuals(outcome), starts, axis=1)
        if with_mean:
            value += outcome.mean()
            influence += np.add.reduceat(outcome - outcome.mean(), starts) / n_rows
        variance = (influence**2).sum(axis=1) * n_rows / max(n_rows - len(self.gram) - 1, 1)
        return value, stdtrit(len(starts) - 1, (1 + level) / 2) * np.sqrt(variance)

    def signs(self, sources: np.ndarray) -> np.ndarray:
        """The sign of each source, given as a (source, term) mask; 0 if it is unclear, or turns.

        The sign is that of the straight line through the source's curve. The curve turns if its
        mean over one range of the source lies clearly on the wrong side of that over another.
        """
        (n_terms, width, _), used = self.centre.shape, np.flatnonzero(sources.any(axis=0))
        splines = self.design.reshape(n_terms, width, -1)[used]
        below = self.values[used, None] <= self.quantiles(slice(None), _RANGE_ENDS)[used, :, None]
        below[:, 1:] ^= below[:, :-1]
        counts = below.sum(axis=2, keepdims=True)
        averaging = below / np.where(counts, counts, np.nan)
        means = averaging @ splines.mT
        line = splines[:, :1] @ splines.mT
        slope = line / np.maximum(line[..., :1], _RIDGE)
        of_terms = np.concatenate([slope, means[:, _HIGHER] - means[:, _LOWER]], axis=1)
        contrasts = np.zeros((len(sources), of_terms.shape[1], n_terms, width))
        contrasts[:, :, used] = np.where(sources[:, None, used, None], of_terms.swapaxes(0, 1), 0)
        contrasts = contrasts.reshape(-1, n_terms * width)
        value, reach = (
            each.reshape(len(sources), -1)
            for each in self.estimate(contrasts, self.present, _SIGN_LEVEL)
        )
        # A spline overshoots at a step or a kink, by as much as the residuals then show.
        misfit = averaging @ self.residuals(self.present)
        reach[:, 1:] += sources[:, used] @ np.fmax(
            np.abs(misfit[:, _HIGHER] - misfit[:, _LOWER]), 0
        )
        clear = np.where(np.abs(value) > reach, np.sign(value), 0)  # NaN is a range that ties empty
        return clear[:, 0] * ~(clear[:, 1:] == -clear[:, :1]).any(axis=1)


def _splines(values: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """As (term, column, row): the term, and for each segment a curve whose slope rises in it."""
    basis = np.empty((*knots.shape, values.shape[1]))
    basis[:, 0] = values
    past = np.subtract(values[:, None], knots[:, :-1, None], out=basis[:, 1:])
    within = np.minimum(np.maximum(past, 0), (knots[:, 1:] - knots[:, :-1])[..., None])
    past -= within / 2
    past *= within
    return basis


def link_signs(
    rows: LagRows,
    selected: np.ndarray,
    is_link: np.ndarray,
    *,
    pairwise: bool = False,
) -> np.ndarray:
    """The sign of each link, given the ``(source, target, lag)`` mask of terms from lag 0 on.

    A ``pairwise`` link is given only its target's own past, and any other all selected terms.
    """
    signs = np.zeros(selected.shape[:2], dtype=np.int8)
    for target in np.flatnonzero(is_link.any(axis=0)).tolist():
        linked = np.flatnonzero(is_link[:, target])
        for sources in linked[:, None] if pairwise else [linked]:
            terms = np.flatnonzero(selected[:, target])
            if pairwise:
                is_own = np.isin(rows.channel[terms], [*sources, target])
                terms = terms[is_own | (rows.lag[terms] == 0)]
            stride = 1 + len(terms) * len(rows.times) // _MOST_VALUES
            values = np.array(
                [rows.pick([t])[0, ::stride].copy() for t in (rows.term(target, 0), *terms)]
            )
            values = values.compress(complete_rows(values), axis=1)
            if values.shape[1] > len(values) + 1:
                channel = np.where(rows.lag[terms] > 0, rows.channel[terms], -1)
                model = AdditiveModel(values[1:], values[0])
                signs[sources, target] = model.signs(channel == sources[:, None])
    return signs
