"""The terms of Choi 2014 for one pair of symbol series (Eqs. 1-10)."""

import math
import numbers
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from tetoolkit._runtime.context import checkpoint
from tetoolkit._runtime.errors import InputError, whole_number
from tetoolkit._runtime.limits import MAX_SURROGATES
from tetoolkit._runtime.provenance import resolve_seed
from tetoolkit.data import as_lags, require_rows, warn_undersampled
from tetoolkit.measures.posterior import Surprises, surprises
from tetoolkit.regression.lags import complete_rows, lagged
from tetoolkit.significance.surrogates import kind_for, reorder


@dataclass
class Method:
    """The options of normalized transfer entropy, checked."""

    source_lags: Any
    target_lags: Any
    prior: float | str
    n_surrogates: int
    surrogates: str | None
    seed: Any

    def __post_init__(self) -> None:
        prior = self.prior
        if prior != "auto" and not (isinstance(prior, numbers.Real) and 0 <= prior < 1e50):
            raise InputError(f"prior must be 'auto' or a weight of 0 or more, not {prior!r}.")
        self.source_lags = as_lags("source_lags", self.source_lags)
        self.target_lags = as_lags("target_lags", self.target_lags, may_be_empty=True)
        self.n_surrogates = whole_number("n_surrogates", self.n_surrogates, 0, MAX_SURROGATES)
        self.seed = resolve_seed(self.seed)

    def terms(
        self, source: np.ndarray, target: np.ndarray, local: Collection[str], where: Any = None
    ) -> dict[str, np.ndarray | float]:
        """The terms of ``(trial, time)`` symbols; those in ``local`` keep that shape."""
        start = max(self.source_lags + self.target_lags)
        pasts = (target, [0]), (target, self.target_lags), (source, self.source_lags)
        parts = [lagged(series[None], 0, lags, start) for series, lags in pasts]
        complete = complete_rows(*parts).reshape(len(target), -1)
        complete &= True if where is None else where[:, start:]
        n_rows = int(complete.sum())
        require_rows(n_rows, sum(map(len, parts)) + 1)
        alphabets = _n_symbols(target), _n_symbols(source)
        dtype = np.min_scalar_type(max(*alphabets) - 1)
        present, own, other = (p.compress(complete.ravel(), axis=1).astype(dtype) for p in parts)

        def fit(source_past: np.ndarray) -> Surprises:
            checkpoint()
            weight = None if isinstance(self.prior, str) else self.prior
            return surprises(present, own, source_past, alphabets, weight)

        kind = kind_for(complete, self.surrogates)
        rng = np.random.default_rng([self.seed, *b"bias"])
        n_shuffles = self.n_surrogates if alphabets[1] > 1 else 0
        shuffles = (other.take(reorder(kind, 1, complete, rng)[0], 1) for _ in range(n_shuffles))
        bias = math.fsum(each.mean(each.transfer) for each in map(fit, shuffles))
        bias /= max(n_shuffles, 1)
        observed = fit(other)
        uncertainty = math.inf if observed.is_determined else observed.mean(observed.given_own_past)
        by_state = {
            "entropy": observed.alone,
            "conditional_entropy": observed.given_own_past,
            "free_information": observed.given_both_pasts,
            "te": observed.transfer,
            "nte": (observed.transfer - bias) / uncertainty + 0.0,
        }
        terms: dict[str, np.ndarray | float] = {}
        for name, values in by_state.items():
            if name in local:
                terms[name] = at_each_time = np.full(target.shape, np.nan)
                share = values / n_rows if name == "nte" else values
                at_each_time[:, start:][complete] = share[observed.states.of_row]
            else:
                terms[name] = observed.mean(values)
        return terms | {"bias": bias, "prior_weight": observed.weight, "n_rows": n_rows}

    def warn_if_sparse(self, source: np.ndarray, target: np.ndarray, n_rows: int) -> None:
        """Warn where ``n_rows`` cannot fill the states. A prior copes with merely sparse counts."""
        n_symbols = _n_symbols(target)
        n_pasts = n_symbols ** len(self.target_lags) * _n_symbols(source) ** len(self.source_lags)
        if self.prior == 0 or n_rows < n_pasts:
            warn_undersampled(n_rows, n_pasts * n_symbols)


def _n_symbols(series: np.ndarray) -> int:
    """The size of the alphabet 0, 1, 2, ..."""
    return int(np.fmax.reduce(series, axis=None, initial=0)) + 1
