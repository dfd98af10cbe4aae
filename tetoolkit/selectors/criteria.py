"""What a forward search ranks its candidates W by, given the target Y and the chosen terms V."""

import itertools
import math
import numbers
from dataclasses import dataclass, field

import numpy as np

from tetoolkit._runtime.errors import InputError
from tetoolkit.estimators.base import Estimator
from tetoolkit.estimators.symbols import Binning, Discrete
from tetoolkit.selectors.base import Testing
from tetoolkit.selectors.information import Information
from tetoolkit.selectors.search import ForwardSearch, Ranking


@dataclass(frozen=True)
class FullCmi(ForwardSearch):
    """I(W; Y | V): Eq. 2 of Zhang 2018, which it calls "TE"."""

    name: str = "cmi"

    def rank(self, information: Information, chosen: list[int]) -> Ranking:
        return information.about_target(chosen), {}


@dataclass(frozen=True, kw_only=True)
class Criterion(ForwardSearch):
    """A selector that ranks candidates by the general criterion, Eqs. 5-6 of Zhang 2018.

    ``I(W; Y) - beta * sum I(W; Wj) + gamma * sum I(W; Wj | Y) - delta * sum I(W; Wi | Wj)``,
    with sums over the terms, and the ordered pairs of terms, that are already chosen.

    Parameters
    ----------
    beta, gamma, delta : float
        The weights of redundancy, conditional redundancy and second-order interaction.
    average : bool
        Take means in place of the sums. LA1 is ``beta=2, gamma=2, average=True``.
    name : str, optional
        The label in results and plots; by default it lists the weights.

    Examples
    --------
    >>> import tetoolkit as te
    >>> strict = te.Criterion(beta=3, gamma=3, average=True, name="strict")
    >>> net = te.infer_network(te.simulate("A"), selector=strict, estimator="linear")
    >>> net.attrs["selector"]
    'strict'
    """

    beta: float = 0.0
    gamma: float = 0.0
    delta: float = 0.0
    average: bool = False
    name: str = field(default="", repr=False)

    def __post_init__(self) -> None:
        for name in ("beta", "gamma", "delta"):
            weight = getattr(self, name)
            if not isinstance(weight, numbers.Real) or not math.isfinite(weight):
                raise InputError(f"{name} must be a finite number, not {weight!r}.")

    def rank(self, information: Information, chosen: list[int]) -> Ranking:
        share = 1 / len(chosen) if self.average else 1.0
        sums: dict[str, tuple[float, list[tuple[int, tuple[int, ...]]]]] = {
            "redundancy": (-self.beta * share, [(term, ()) for term in chosen]),
            "conditional_redundancy": (
                self.gamma * share,
                [(term, (information.target,)) for term in chosen],
            ),
            "interaction": (
                -self.delta * self._pair_share(len(chosen)),
                [(term, (given,)) for given, term in itertools.permutations(chosen, 2)],
            ),
        }
        parts = {"relevance": information.about_target([])}
        for name, (weight, summands) in sums.items():
            if weight and summands:
                parts[name] = weight * np.sum([information.about(*s) for s in summands], axis=0)
        return np.sum(list(parts.values()), axis=0), parts

    def _pair_share(self, size: int) -> float:
        return 1 / max(1, size * (size - 1)) if self.average else 1.0


class La2(Criterion):
    """LA2 as the paper's tables need it: the sum over ordered pairs is divided by |V| squared."""

    def _pair_share(self, size: int) -> float:
        return 1 / size**2


class RelaxMrmrForm1(Criterion):
    """The sum over ordered pairs is divided by |V|, not by their number."""

    def _pair_share(self, size: int) -> float:
        return 1 / size


@dataclass(frozen=True)
class Cmim(ForwardSearch):
    """The smallest I(W; Y | Wj): Fleuret 2004."""

    name: str = "cmim"

    def rank(self, information: Information, chosen: list[int]) -> Ranking:
        return np.min([information.about_target([term]) for term in chosen], axis=0), {}


@dataclass(frozen=True)
class Disr(ForwardSearch):
    """The sum of I(W, Wj; Y) / H(W, Wj, Y): Meyer and Bontempi 2006."""

    name: str = "disr"

    def check(self, estimator: Estimator, testing: Testing) -> None:
        super().check(estimator, testing)
        if not estimator.symbolic:
            raise InputError(
                "The selector disr divides by an entropy, so it needs symbols. "
                "Use estimator='binning' or 'discrete', or another selector such as 'jmi'."
            )

    def rank(self, information: Information, chosen: list[int]) -> Ranking:
        task, candidates = information.task, information.candidates
        assert isinstance(task.estimator, Binning | Discrete)
        score = np.full(len(task.rows.values), np.nan)
        score[candidates] = 0.0
        for term in chosen:
            triples = task.rows.values[[[each, term, information.target] for each in candidates]]
            entropy = task.estimator.entropy(triples)
            score[candidates] += task.cmi(triples[:, :2], []) / np.maximum(entropy, 1e-12)
        return score, {}
