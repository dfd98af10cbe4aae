"""Permutation tests of Student's t over independent recordings. See docs/methods/studies.md."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, combinations, islice, product

import numpy as np
from scipy import ndimage, special

from tetoolkit._runtime.context import checkpoint
from tetoolkit.significance.corrections import adjusted

_VALUES_PER_BATCH = 1 << 20
_ROUNDING = 1e-7  # statistics that differ by a smaller share are tied
_CLUSTER_LEVEL = 0.05  # the uncorrected level at which a point joins a cluster


@dataclass(frozen=True)
class Relabelling:
    """How recordings are relabelled.

    Without a second sample the signs of the first are flipped. With one, recordings change sample.
    """

    n_first: int
    n_second: int | None = None
    two_sided: bool = True

    @property
    def n_relabellings(self) -> int:
        """How many exist."""
        if self.n_second is None:
            return 2**self.n_first
        return math.comb(self.n_first + self.n_second, self.n_first)

    @property
    def smallest_p(self) -> float:
        """The p-value of the clearest effect. In a symmetric design it ties with its opposite."""
        is_symmetric = self.two_sided and self.n_second in (None, self.n_first)
        return (1 + is_symmetric) / self.n_relabellings

    @property
    def dof(self) -> int:
        """The degrees of freedom of t."""
        return self.n_first - 1 if self.n_second is None else self.n_first + self.n_second - 2

    def contrasts(self, n_draws: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
        """Unit weights of the recordings under the true labels, then all others or ``n_draws``."""
        n = self.n_first + (self.n_second or 0)
        is_exact = self.n_relabellings <= n_draws
        if self.n_second is None:
            flips = (rng.choice([1, -1], n) for _ in range(n_draws))
            signs = product([1, -1], repeat=n) if is_exact else chain([np.ones(n)], flips)
            return (np.divide(each, math.sqrt(n)) for each in signs)
        true = np.repeat([-self.n_second, self.n_first], [self.n_first, self.n_second])
        true = true / np.linalg.norm(true)
        if not is_exact:
            return chain([true], (rng.permutation(true) for _ in range(n_draws)))
        firsts = combinations(range(n), self.n_first)
        return (np.where(np.bincount(each, minlength=n), true[0], true[-1]) for each in firsts)


@dataclass(frozen=True)
class GroupTest:
    """Arrays with the shape of one recording's values. They are NaN where any value is."""

    t: np.ndarray
    p_uncorrected: np.ndarray
    p_value: np.ndarray


def group_test(
    samples: np.ndarray,
    design: Relabelling,
    correction: str,
    n_draws: int,
    rng: np.random.Generator,
) -> GroupTest:
    """Test ``(recording, item, ...)`` values. Clusters extend along the axes after the items'."""
    shape, samples = samples.shape[1:], samples.reshape(len(samples), -1)
    size = np.abs(samples).max(axis=0)
    if design.n_second is not None:
        samples = samples - samples.mean(axis=0)
    # What no relabelling changes is no test, and does not count in the correction.
    varies = (np.abs(samples) > 1e-9 * size).any(axis=0)
    unit = np.zeros(samples.shape)
    unit[:, varies] = samples[:, varies] / np.linalg.norm(samples[:, varies], axis=0)

    def t_values(contrasts: list[np.ndarray]) -> np.ndarray:
        correlation = np.array(contrasts) @ unit
        return correlation * np.sqrt(design.dof / np.maximum(1 - correlation**2, 1e-6))

    contrasts = design.contrasts(n_draws, rng)
    t = t_values([next(contrasts)])[0]
    observed = _less_rounding(np.abs(t) if design.two_sided else t)
    weakest_first = np.flatnonzero(varies)[np.argsort(observed[varies])]
    if correction == "cluster":
        labels, masses = _clusters(t.reshape(1, *shape), design)
        mass = _less_rounding(masses[labels].ravel())

    total, (reached, maximum_reached) = 1, np.ones((2, len(t)))
    while batch := list(islice(contrasts, max(1, _VALUES_PER_BATCH // len(t)))):
        checkpoint()
        signed = t_values(batch)
        null = np.abs(signed) if design.two_sided else signed
        total += len(batch)
        reached += (null >= observed).sum(axis=0)
        if correction == "fwer":
            maxima = np.maximum.accumulate(null[:, weakest_first], axis=1)
            maximum_reached[weakest_first] += (maxima >= observed[weakest_first]).sum(axis=0)
        elif correction == "cluster":
            labels, masses = _clusters(signed.reshape(-1, *shape), design)
            largest = np.sort(masses[labels].reshape(len(batch), -1).max(axis=1))
            maximum_reached += len(batch) - largest.searchsorted(mass)

    uncorrected = reached / total
    corrected = maximum_reached / total if correction == "cluster" else uncorrected.copy()
    if correction == "fwer":  # step-down: a weaker effect is never the more significant
        strongest_first = weakest_first[::-1]
        corrected[strongest_first] = np.maximum.accumulate(maximum_reached[strongest_first]) / total
    elif correction == "fdr":
        corrected[varies] = adjusted(uncorrected[varies], "fdr")
    found = (np.where(np.isfinite(size), each, np.nan) for each in (t, uncorrected, corrected))
    return GroupTest(*(each.reshape(shape) for each in found))


def _less_rounding(statistic: np.ndarray) -> np.ndarray:
    return statistic - _ROUNDING * (1 + np.abs(statistic))


def _clusters(t: np.ndarray, design: Relabelling) -> tuple[np.ndarray, np.ndarray]:
    """Number the clusters of ``(relabelling, item, ...)`` values from 1, and sum each one's t.

    A cluster joins neighbours of one item whose t is large with one sign (Maris and Oostenveld
    2007). Other points get the number 0, whose mass is 0.
    """
    threshold = special.stdtrit(design.dof, 1 - _CLUSTER_LEVEL / (1 + design.two_sided))
    neighbours = ndimage.generate_binary_structure(t.ndim, 1)
    neighbours[[0, 2]] = neighbours[:, [0, 2]] = False
    labels, n_positive = ndimage.label(t > threshold, neighbours)
    if design.two_sided:
        negative, _ = ndimage.label(t < -threshold, neighbours)
        labels = np.where(negative, negative + n_positive, labels)
    return labels, np.bincount(labels.ravel(), np.where(labels, np.abs(t), 0).ravel())
