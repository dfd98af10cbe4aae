"""Fitting the model of flaws: Fisher scoring, with a stepwise choice of parameters."""

import math
from dataclasses import replace

import numpy as np

from tetoolkit._runtime.context import checkpoint
from tetoolkit.controls.model import (
    COLOUR,
    COVARIANCE,
    LEAK,
    LINK,
    LOADING,
    NOISE,
    OWN,
    STEPS,
    VARIANCE,
    Fit,
    Model,
)
from tetoolkit.controls.spectra import Spectra
from tetoolkit.regression.stepwise import stepwise

_MAX_STEPS = 30
_ALL = (OWN, LINK, COVARIANCE, LEAK, NOISE, LOADING, COLOUR)
_ROUGH, _FINE = 1.0, 0.2  # a fit ends when a step gains less than this, in nats for each channel


def fit_model(spectra: Spectra, max_lag: int) -> Fit:
    """The model of links and flaws with the least penalised cost that the search finds."""
    model = Model(spectra, _contrasts(spectra), max_lag, filtered=False)
    plain, filtered = (
        _improved(_improved(_start(each), (), _FINE), (OWN,), _ROUGH)
        for each in (model, replace(model, filtered=True))
    )
    # A filter must repay its gain in each band, and a hundredth of a nat for each value.
    price = len(spectra.frequencies) * (3 + 0.02 * spectra.count * model.n)
    # Fits without links, and with more and more factors, are the starting points.
    start = filtered if filtered.cost + price < plain.cost else plain
    best = None
    while True:
        more, worth = _with_factor(start)
        if worth < 3 + model.n / 8:  # a factor that is worth more is needed beyond doubt
            fit = _improved(start, _ALL, _FINE)
            if best is not None and fit.cost > best.cost - model.n:
                return best
            best = fit
            if worth < model.n / 6:
                return best
        start = more


def refit(fit: Fit, spectra: Spectra) -> Fit:
    """The model of a part of a recording, starting from that of the whole."""
    return _improved(Fit(replace(fit.model, spectra=spectra), fit.values), _ALL, _FINE)


def _contrasts(spectra: Spectra) -> np.ndarray:
    """The identity, or the differences between channels if their weighted sum is nearly 0.

    Differences do not depend on the reference, so they undo an average reference.
    """
    total = np.trace(spectra.matrices, axis1=1, axis2=2).real
    sizes, vectors = np.linalg.eigh((spectra.matrices.real / total[:, None, None]).sum(axis=0))
    null = vectors[:, 0]
    if len(null) < 3 or sizes[0] > 0.05 * sizes[1] or null.min() * null.max() <= 0:
        return np.eye(len(null))
    return np.linalg.svd(1 / null[None])[2][1:]


def _start(model: Model) -> Fit:
    """Each channel as an autoregression of order 2, by the equations of Yule and Walker."""
    table, power = model.table, model.spectra.matrices.diagonal(0, 1, 2).real
    if model.filtered:
        power = power / np.exp(np.log(power).mean(axis=1, keepdims=True))
    r = (model.colours[:3] @ power).T
    weights = np.linalg.solve(r[:, [[0, 1], [1, 0]]], r[:, 1:, None])[..., 0]
    values = np.zeros(len(table.kind))
    values[(table.kind == OWN) & (table.curve <= 2 * STEPS)] = weights.ravel()
    values[table.kind == VARIANCE] = (r[:, 0] - (weights * r[:, 1:]).sum(axis=1)) / len(power)
    return Fit(model, values)


def _with_factor(fit: Fit) -> tuple[Fit, float]:
    """The fit with one more factor, and its gain as a multiple of any one pair's parameter."""
    from scipy.linalg import eigh

    model = replace(fit.model, n_factors=fit.model.n_factors + 1)
    if 2 * model.n_factors > len(model.contrasts):
        return fit, 0.0
    trials = []
    for tilt in (0.0, 1.5, 4.0):  # from a white factor to a slow one
        colour = np.exp(tilt * model.colours[1])[:, None, None]
        excess, precision = colour * fit.excess.real, colour * fit.precision.real
        direction = eigh(excess.sum(axis=0), precision.sum(axis=0))[1][:, -1]
        score, sizes = (excess @ direction @ direction).sum(), precision @ direction @ direction
        loadings = model.contrasts.T @ direction * math.sqrt(max(score, 1e-9) / (sizes @ sizes))
        values = np.zeros(len(model.table.kind))
        values[: len(fit.values) + model.n + 1] = [*fit.values, *loadings, tilt]
        trials.append(Fit(model, values))
    more = _improved(min(trials, key=lambda trial: trial.cost), (LOADING, COLOUR), _ROUGH)
    score, variance = fit.scores
    rival = (score**2 / variance)[np.isin(fit.model.table.kind, (LINK, COVARIANCE))].max() / 2
    return more, (fit.cost - more.cost) / rival


def _improved(fit: Fit, kinds: tuple[int, ...], tolerance: float) -> Fit:
    """Damped Fisher scoring, in which each step may drop parameters and add some of ``kinds``."""
    table, damping = fit.model.table, 1e-3
    for _ in range(_MAX_STEPS):
        checkpoint()
        chosen = _screened(fit, kinds)
        now, kind = fit.values[chosen], table.kind[chosen]
        information, score = fit.information(chosen), fit.scores[0][chosen]
        while True:
            # The 1 holds back the parameters about which the data say nothing.
            gram = information + np.diag(1 + damping * np.abs(information.diagonal()))
            moved = stepwise(
                gram, gram @ now + score, now != 0, table.penalty[chosen], kind == NOISE
            )
            values = np.zeros_like(fit.values)
            values[chosen] = np.where(kind == VARIANCE, np.maximum(moved, now / 4), moved)
            trial = Fit(fit.model, values)
            if trial.cost < fit.cost + 0.01:
                break
            damping *= 10
            if damping > 100:
                return fit
        gained, fit = fit.cost - trial.cost, trial
        if gained < tolerance * fit.model.n and damping <= 1e-2:
            break
        damping = max(damping / 10, 1e-4)
    return fit


def _screened(fit: Fit, kinds: tuple[int, ...]) -> np.ndarray:
    """The present parameters, and of each kind the others with the largest scores."""
    table, n, chosen = fit.model.table, fit.model.n, [fit.present]
    z = fit.scores[0] / np.sqrt(fit.scores[1])
    promise = np.where(table.kind == NOISE, z, np.abs(z)) * (fit.values == 0)
    for kind in kinds:
        absent = np.flatnonzero((table.kind == kind) & (promise > 0.5))
        absent = absent[np.argsort(-promise[absent])]
        if kind == LINK:  # for each pair the best whole delay and the best other one
            pair = table.u[absent] * 2 * n + table.v[absent]
            first = np.unique(2 * pair + (table.curve[absent] % STEPS > 0), return_index=True)[1]
            absent = absent[np.sort(first)]
        chosen.append(absent[: 24 + n])
    # The whole delays around a fractional one have small scores, since it stands in for them.
    for link in fit.present[table.kind[fit.present] == LINK]:
        if table.curve[link] % STEPS:
            around = (table.u == table.u[link]) & (table.v == table.v[link])
            chosen.append(
                np.flatnonzero(around & (np.abs(table.curve - table.curve[link]) < STEPS))
            )
    return np.unique(np.concatenate(chosen))
