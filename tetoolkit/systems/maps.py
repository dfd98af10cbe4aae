"""Systems in discrete time, as sums of terms. One written form gives dynamics, truth and LaTeX."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from tetoolkit._runtime.errors import InputError
from tetoolkit._runtime.limits import check_memory
from tetoolkit.systems._dynamics import SHAPES, iterate_map
from tetoolkit.systems.base import Realization, System, aligned
from tetoolkit.systems.flaws import Rng

Noise = Callable[[Rng, tuple[int, int]], np.ndarray]
_NORMAL: Noise = np.random.Generator.standard_normal

# Steps run past the end, so that an escape that has only just begun is noticed.
_RUN_OUT = 30


class Factor(NamedTuple):
    """``shape(gain * x[source](t - lag))``."""

    source: int = 0
    lag: int = 0
    shape: str = ""
    gain: int = 1


class Term(NamedTuple):
    """``weight`` times up to two factors, added to ``target``; if ``coupled``, times c too."""

    target: int
    weight: float
    factors: Sequence[Factor]
    coupled: bool = False


class Map:
    """Channels that are each a sum of terms plus noise. Runs drop their first ``burn_in`` steps."""

    def __init__(
        self, n_channels: int, terms: list[Term], burn_in: int = 500, innovations: Noise = _NORMAL
    ) -> None:
        self.n_channels, self._burn_in, self._innovations = n_channels, burn_in, innovations
        self._stable: set[float] = set()  # the couplings that were checked
        self._terms = terms
        self._targets = np.array([term.target for term in terms], dtype=np.int64)
        self._factors = np.zeros((len(terms), 2, 4), dtype=np.int64)
        for row, term in zip(self._factors, terms, strict=True):
            for cell, factor in zip(row, term.factors, strict=False):
                cell[:] = SHAPES.index(factor.shape), factor.source, factor.lag, factor.gain
        self.max_lag = int(self._factors[..., 2].max(initial=1))

    def _weights(self, coupling: float) -> np.ndarray:
        return np.array([term.weight * (coupling if term.coupled else 1.0) for term in self._terms])

    def truth(self, coupling: float) -> np.ndarray:
        """Which channels enter the equation of which others."""
        acts = (self._factors[..., 2] > 0) & (self._weights(coupling) != 0)[:, None]
        truth = np.zeros((self.n_channels, self.n_channels), dtype=bool)
        truth[self._factors[acts][:, 1], self._targets[acts.nonzero()[0]]] = True
        np.fill_diagonal(truth, False)
        return truth

    def _check_stable(self, coupling: float) -> None:
        n = self.n_channels
        companion = np.eye(n * self.max_lag, k=-n)
        for term, weight in zip(self._terms, self._weights(coupling), strict=True):
            if [factor.shape for factor in term.factors] == [""]:
                source, lag, *_ = term.factors[0]
                companion[term.target, (lag - 1) * n + source] += weight
        growth = np.abs(np.linalg.eigvals(companion)).max()
        if growth > 1 + 1e-6:
            raise InputError(
                f"The system diverges at coupling {coupling:g}: its linear terms grow by a factor "
                f"of {growth:.4g} a step. Weaken the coupling or the coefficients."
            )

    def run_if_stable(self, n_samples: int, rng: Rng, coupling: float, noise: float) -> Realization:
        """`run`, but linear terms that grow exponentially, however slowly, are refused."""
        if coupling not in self._stable:
            self._check_stable(coupling)
            self._stable.add(coupling)
        return self.run(n_samples, rng, coupling, noise)

    def run(self, n_samples: int, rng: Rng, coupling: float, noise: float) -> Realization:
        """A run from a random start; NaN if it escapes."""
        first = self.max_lag + self._burn_in
        shape = (first + n_samples + _RUN_OUT, self.n_channels)
        check_memory(24 * math.prod(shape), "This simulation", "Use fewer samples or channels.")
        start = rng.uniform(-0.5, 0.5, (self.max_lag, self.n_channels))
        values = noise * self._innovations(rng, shape)
        values[: self.max_lag] = start
        weights = self._weights(coupling)
        if not iterate_map(values, self.max_lag, self._targets, weights, self._factors):
            values[:] = np.nan
        if noise == 0 and np.ptp(values[first:], axis=0).min() < 1e-5:
            raise InputError("Without noise this system comes to rest. Use a noise above 0.")
        return values[first:-_RUN_OUT].T.copy(), self.truth(coupling)


_PAST = r"x(?P<channel>\d+)\[(?P<lag>\d+)\]"
_FACTOR = re.compile(rf"(?:(?P<shape>[a-z]+)\((?P<gain>\d*))?{_PAST}\)?")
_LATEX = {
    r"square\((x\d+)(.*?)\)": r"\1^2\2",
    r"abs\((.*?)\)": r"|\1|",
    r"(sign|tanh|sin|cos)\(": r"\\operatorname{\1}(",
    r"x(\d+)(\^2)?\[(\d+)\]": r"x_{\1}\2(t-\3)",
    r" √2": r"\\sqrt{2}",
    r"(?<=[^-+]) (?=[^-+])": r"\\,",
}


def _parse(target: int, equation: str) -> Iterator[Term]:
    for text in equation.replace(" - ", " + -").split(" + "):
        weight, *words = text.split()
        factors = []
        for word in words:
            if word == "e":
                factors.append(Factor(shape="e"))
            elif found := _FACTOR.fullmatch(word):
                source, lag = int(found["channel"]) - 1, int(found["lag"])
                factors.append(Factor(source, lag, found["shape"] or "", int(found["gain"] or 1)))
            elif word not in ("c", "√2"):
                raise ValueError(f"Cannot read {word!r} in {equation!r}.")
        yield Term(target, float(weight) * math.sqrt(2) ** ("√2" in words), factors, "c" in words)


def _latex(number: int, equation: str) -> str:
    equation = re.sub(r"(?<=[-+] )1 (?![-+])", "", equation)
    for pattern, replacement in _LATEX.items():
        equation = re.sub(pattern, replacement, equation)
    noise = rf"\sigma\varepsilon_{{{number}}}(t)"
    return f"x_{{{number}}}(t) = " + re.sub(r"\be\b", lambda _: noise, f"{equation} + e")


def written(
    title: str, *equations: str, burn_in: int = 500, innovations: Noise = _NORMAL, **fields: Any
) -> System:
    """The system with one equation per channel; noise is added to each.

    A term is a weight, then any of ``√2``, the coupling ``c``, and up to two factors: ``x2[3]``
    (channel 2 at lag 3), a shape of it such as ``square(x2[3])`` or ``tanh(2x2[3])``, or the
    channel's noise ``e``. ``fields`` go to `System`.
    """
    terms = [term for target, text in enumerate(equations) for term in _parse(target, text)]
    dynamics = Map(len(equations), terms, burn_in, innovations)
    latex = aligned(*(_latex(number, text) for number, text in enumerate(equations, 1)))
    fields.setdefault("max_lag", dynamics.max_lag)
    return System(title, latex, dynamics.run_if_stable, **fields)
