"""A linear model of a recording and its flaws, with its Whittle likelihood.

The channels are x = filter * (mixing @ sources + loadings @ factors + noise), and the sources
follow a sparse autoregression. docs/methods/controls.md has the equations.
"""

import math
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from tetoolkit._runtime.compilation import inner, kernel
from tetoolkit.controls.innovations import to_correlation
from tetoolkit.controls.spectra import Spectra

# The kinds of parameter. A FRACTION is a link whose delay lies between two samples.
OWN, LINK, FRACTION, VARIANCE, LEAK, NOISE, LOADING, COLOUR = range(8)
STEPS = 4  # delays to a sample
LEAK_PRECISION = 25.0  # of the normal prior on each leak, whose spread is thus 0.2
_N_COLOURS = 8  # cosine terms in the logarithm of a factor's spectrum


class Table(NamedTuple):
    """Every parameter that the model may have.

    The derivative of the spectrum by each is ``curve * u v* + conjugate``, where u and v are
    columns of `Fit.columns`.
    """

    kind: np.ndarray
    u: np.ndarray
    v: np.ndarray
    curve: np.ndarray
    penalty: np.ndarray  # in nats; 0 for a parameter that is always present


@dataclass(frozen=True)
class Model:
    """The data, and the parameters that may describe them."""

    spectra: Spectra
    max_lag: int
    may_mix: np.ndarray  # (channel,): which may have leaks and load on factors
    reference: np.ndarray | None = None  # (channel,): the loadings of an average reference
    is_plain: bool = False  # whether the innovations may be correlated
    filtered: bool = False  # whether all channels share a free gain in each band
    n_factors: int = 0

    @property
    def n(self) -> int:
        """The number of channels."""
        return len(self.may_mix)

    @property
    def surcharge(self) -> float:
        """What a link pays more while flaws are fitted, so that none merely mends their misfit."""
        return 0.0 if self.is_plain else math.log(self.n * self.max_lag)

    def contrasts(self, channels: np.ndarray) -> np.ndarray:
        """Rows that pick a mask of channels or, under an average reference, their differences."""
        picks = np.eye(self.n)[channels]
        if self.reference is None:
            return picks
        return np.linalg.svd(self.reference[None, channels])[2][1:] @ picks

    @cached_property
    def observed(self) -> tuple[np.ndarray, np.ndarray]:
        """The contrasts of all channels, and their spectra."""
        contrasts = self.contrasts(np.ones(self.n, bool))
        return contrasts, contrasts @ self.spectra.matrices @ contrasts.T

    @cached_property
    def delays(self) -> np.ndarray:
        """The phase factors of all delays, as (delay, band)."""
        delays = np.arange(STEPS * self.max_lag + 1) / STEPS
        return np.exp(-1j * np.outer(delays, self.spectra.frequencies))

    @cached_property
    def noises(self) -> np.ndarray:
        """The spectra of white and of 1/f noise."""
        return self.spectra.frequencies ** np.array([[0.0], [-1.0]])

    @cached_property
    def colours(self) -> np.ndarray:
        """The cosine terms, from the constant on."""
        return np.cos(np.outer(np.arange(_N_COLOURS + 1), self.spectra.frequencies))

    @cached_property
    def table(self) -> Table:
        """The parameters, with the penalties of the extended BIC. Factors come last."""
        n, n_delays = self.n, len(self.delays)
        bic = math.log(self.spectra.n_values) / 2
        blocks = []

        def add(kind: int, u: np.ndarray, v: np.ndarray, curves: np.ndarray, cost: float) -> None:
            u, v, curves = (a.ravel() for a in np.broadcast_arrays(u[:, None], v[:, None], curves))
            blocks.append((np.full(len(u), kind), u, v, curves, np.full(len(u), cost)))

        each, (i, j) = np.arange(n), np.nonzero(1 - np.eye(n))
        whole, flat = np.arange(n_delays) % STEPS == 0, np.array([0])
        sparse = bic + math.log(n * self.max_lag) + self.surcharge
        add(VARIANCE, each, each, flat + n_delays, 0.0)
        add(OWN, each, n + each, np.flatnonzero(whole)[1:], bic)
        add(LINK, i, n + j, np.flatnonzero(whole)[1:], sparse)
        # The shortest fraction is left out, since it is hard to tell from a leak.
        add(FRACTION, i, n + j, np.flatnonzero(~whole)[1:], sparse + math.log(STEPS))
        mix = self.may_mix[i] & self.may_mix[j]
        add(LEAK, 2 * n + i[mix], n + j[mix], flat, bic / 4)
        add(NOISE, 2 * n + each, 2 * n + each, n_delays + np.arange(2), bic)
        for factor in range(self.n_factors):
            column, first = np.array([3 * n + factor]), n_delays + 2 + factor * (_N_COLOURS + 1)
            add(LOADING, 2 * n + each, column, flat + first, bic / 2)
            add(COLOUR, column, column, first + 1 + np.arange(_N_COLOURS), bic / 2)
        table = Table(*map(np.concatenate, zip(*blocks, strict=True)))
        table.penalty[(table.kind == LOADING) & ~self.may_mix[table.u % n]] = np.inf
        return table

    @cached_property
    def column_pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """The table's different (u, v), and each parameter's place in a (curve, pair) array."""
        table, width = self.table, 3 * self.n + self.n_factors
        pairs, place = np.unique(table.u * width + table.v, return_inverse=True)
        return np.array(np.divmod(pairs, width)), table.curve * len(pairs) + place


class Fit:
    """The model at some values of its parameters, of which most are 0."""

    def __init__(self, model: Model, values: np.ndarray) -> None:
        self.model, self.values, self.present = model, values, np.flatnonzero(values)
        n, table, (contrasts, observed) = model.n, model.table, model.observed
        weights = self.array(OWN, LINK, FRACTION)
        used = weights.any(axis=(1, 2))
        dynamics = (1 + 1e-12j) * np.eye(n) - np.tensordot(
            model.delays[used], weights[used], (0, 0)
        )
        self.covariance = np.diag(values[table.kind == VARIANCE])
        if model.is_plain:  # the best free covariance has a closed form
            self.covariance = (dynamics @ model.spectra.matrices @ dynamics.conj().mT).real.mean(0)
        transfer = np.linalg.inv(dynamics)
        self.leaks = self.array(LEAK)[0]
        loadings = values[table.kind == LOADING].reshape(-1, n).T
        colours = values[table.kind == COLOUR].reshape(-1, _N_COLOURS)
        factors = np.exp(np.clip(colours @ model.colours[1:], -30, 30))
        noise = model.noises.T @ values[table.kind == NOISE].reshape(n, -1).T
        response = (np.eye(n) + self.leaks) @ transfer
        driven = response @ self.covariance
        #: The model's spectral matrices, before the filter.
        self.spectrum = driven @ response.conj().mT + (loadings * factors.T[:, None]) @ loadings.T
        self.spectrum += noise[:, None] * np.eye(n)
        self._parts = response, driven, transfer, loadings, factors
        try:
            self.precision, self.gain, misfit = self._whittle(contrasts, observed)
        except np.linalg.LinAlgError:
            misfit = math.inf
        prior = LEAK_PRECISION * (self.leaks**2).sum() / 2
        #: The negative log-likelihood, plus the penalties of the table's parameters.
        self.cost = float(misfit + prior + table.penalty[self.present].sum())

    def _whittle(
        self, contrasts: np.ndarray, observed: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, float]:
        """The contrasts' inverse spectrum, the filter's gain and the negative log-likelihood."""
        spectrum = self.spectrum
        if len(contrasts) < self.model.n:  # else they are the identity
            spectrum = contrasts @ spectrum @ contrasts.T
        log_det = 2 * np.log(np.linalg.cholesky(spectrum).diagonal(0, 1, 2).real).sum()
        precision = np.linalg.inv(spectrum)
        ratio = np.einsum("kij,kji->k", precision, observed).real / len(contrasts)
        gain = ratio if self.model.filtered else np.ones_like(ratio)
        with np.errstate(divide="ignore", invalid="ignore"):  # an empty band leaves no verdict
            misfit = log_det + len(contrasts) * (np.log(gain) + ratio / gain).sum()
        return precision, gain, self.model.spectra.count * misfit

    def cost_among(self, channels: np.ndarray) -> float:
        """The `cost` of a mask of channels and of the parameters among them, without surcharges."""
        model, table = self.model, self.model.table
        contrasts = model.contrasts(channels)
        misfit = self._whittle(contrasts, contrasts @ model.spectra.matrices @ contrasts.T)[2]
        is_in = np.append(np.tile(channels, 3), np.ones(model.n_factors, bool))
        at = self.present[is_in[table.u[self.present]] & is_in[table.v[self.present]]]
        prior = LEAK_PRECISION * (self.leaks[np.ix_(channels, channels)] ** 2).sum() / 2
        # A covariance pays as a pair's two leaks do, or what it gains if that is less.
        covariance, size = self.covariance[np.ix_(channels, channels)], model.spectra.n_values
        gains = size / 2 * np.triu(to_correlation(covariance), 1) ** 2
        penalty = table.penalty[at] - model.surcharge * np.isin(table.kind[at], (LINK, FRACTION))
        return misfit + prior + penalty.sum() + gains.clip(max=math.log(size) / 4).sum()

    def array(self, *kinds: int) -> np.ndarray:
        """The values of some kinds, over (curve, to, from)."""
        table, n, n_curves = self.model.table, self.model.n, len(self.model.delays)
        at = self.present[(table.kind[self.present, None] == kinds).any(axis=1)]
        values = np.zeros((n_curves, n, n))
        values[table.curve[at] % n_curves, table.u[at] % n, table.v[at] % n] = self.values[at]
        return values

    @cached_property
    def excess(self) -> np.ndarray:
        """The derivative of the log-likelihood by the spectrum."""
        observed = self.model.observed[1] / self.gain[:, None, None]
        return self.precision @ observed @ self.precision - self.precision

    @cached_property
    def columns(self) -> np.ndarray:
        """Over (band, contrast, column): responses, cross-spectra, channels and loadings."""
        response, driven, transfer, loadings, _ = self._parts
        fixed = np.hstack([np.eye(self.model.n), loadings])
        fixed = np.broadcast_to(fixed, (len(response), *fixed.shape))
        columns = np.concatenate([response, driven @ transfer.conj().mT, fixed], axis=2)
        return columns if self.model.reference is None else self.model.observed[0] @ columns

    @cached_property
    def _curves(self) -> np.ndarray:
        model = self.model
        halves = np.where(np.arange(_N_COLOURS + 1) > 0, 0.5, 1.0)[:, None]
        of_factors = [factor * model.colours * halves for factor in self._parts[-1]]
        return np.vstack([model.delays, model.noises / 2, *of_factors])

    @cached_property
    def _adjoint(self) -> np.ndarray:
        return np.ascontiguousarray(self.columns.conj().mT)

    @cached_property
    def _products(self) -> np.ndarray:
        return self._adjoint @ (self.precision @ self.columns)

    @cached_property
    def scores(self) -> tuple[np.ndarray, np.ndarray]:
        """The log-likelihood's derivative by every parameter, and roughly its variance."""
        model, curves = self.model, self._curves
        (u, v), place = model.column_pairs
        excess = self._adjoint @ (self.excess @ self.columns)
        excess = excess.reshape(len(excess), -1).take(v * excess.shape[-1] + u, axis=1)
        score = curves.real @ excess.real.copy() - curves.imag @ excess.imag.copy()
        sizes = self._products.diagonal(0, 1, 2).real.copy()
        variance = np.abs(curves) ** 2 @ (sizes.take(u, axis=1) * sizes.take(v, axis=1))
        count = 2 * model.spectra.count
        of_prior = LEAK_PRECISION * self.values * (model.table.kind == LEAK)
        return count * score.take(place) - of_prior, count * variance.take(place) + 1e-9

    def information(self, chosen: np.ndarray) -> np.ndarray:
        """The Fisher information of some parameters."""
        table, products = self.model.table, np.ascontiguousarray(self._products.transpose(1, 2, 0))
        u, v, curves = table.u[chosen], table.v[chosen], self._curves[table.curve[chosen]]
        information = _information(products, u, v, curves)
        if self.model.filtered:
            traces = 2 * (curves * products[v, u]).real
            information -= traces @ traces.T / len(self.model.observed[0])
        of_prior = LEAK_PRECISION * (table.kind[chosen] == LEAK)
        return self.model.spectra.count * information + np.diag(of_prior)


@kernel
def _information(
    products: np.ndarray, u: np.ndarray, v: np.ndarray, curves: np.ndarray
) -> np.ndarray:
    """The sums over bands of trace(precision @ derivative p @ precision @ derivative q)."""
    information = np.empty((len(u), len(u)))
    _fill_information(products, u, v, curves, information)
    return information


@partial(inner, fastmath=True)
def _fill_information(
    products: np.ndarray, u: np.ndarray, v: np.ndarray, curves: np.ndarray, information: np.ndarray
) -> None:
    for p in range(len(u)):
        for q in range(p + 1):
            vu, uv = products[v[p], u[q]], products[u[p], v[q]]
            vv, uu = products[v[p], v[q]], products[u[p], u[q]]
            total = 0.0
            for k in range(curves.shape[1]):
                same = curves[q, k] * vu[k] * uv[k].conjugate()
                crossed = curves[q, k].conjugate() * vv[k] * uu[k].conjugate()
                total += (curves[p, k] * (same + crossed)).real
            information[p, q] = information[q, p] = 2 * total
