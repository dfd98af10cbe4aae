"""Fitting the plain model and the model with flaws: Fisher scoring, with stepwise selection."""

import math
from collections.abc import Container
from dataclasses import replace

import numpy as np

from tetoolkit._runtime.context import checkpoint
from tetoolkit.controls import model as kinds
from tetoolkit.controls.model import STEPS, Fit, Model
from tetoolkit.regression.stepwise import stepwise

MIXING, COMMON, SENSOR_NOISE, FILTERING = "mixing", "common signal", "sensor noise", "filtering"
#: The kinds of parameter that stand for each flaw.
FLAWS = {
    MIXING: (kinds.LEAK,),
    COMMON: (kinds.LOADING, kinds.COLOUR),
    SENSOR_NOISE: (kinds.NOISE,),
    FILTERING: (kinds.FRACTION,),
}
_PLAIN = (kinds.OWN, kinds.LINK)
_FILTER_PRICE = 3.0, 0.01  # nats for its free gain in each band, and for each value of the data
_MAX_STEPS = 30
_ROUGH, _FINE = 1.0, 0.2  # a fit ends when a step gains less than this, in nats for each channel


def fit_models(model: Model, selected: np.ndarray, flaws: Container[str]) -> tuple[Fit, Fit]:
    """The plain model, and the best model that is found with some of the named ``flaws``.

    The plain model starts with the (source, target, lag) terms that a search has ``selected``.
    """
    start, table = _without_links(model), model.table
    values, at = start.values.copy(), np.flatnonzero(table.kind == kinds.LINK)
    values[at[selected[table.v[at] - model.n, table.u[at], table.curve[at] // STEPS - 1]]] = 1e-6
    # They are fitted before any may go, since one damped step undervalues lags that nearly cancel.
    plain = _improved(Fit(replace(model, is_plain=True), values), (), _ROUGH)
    plain = _improved(plain, _PLAIN, _FINE)
    if FILTERING in flaws:
        filtered = _without_links(replace(model, filtered=True))
        price = np.dot(
            _FILTER_PRICE, (len(model.spectra.frequencies), model.spectra.n_values * model.n)
        )
        start = filtered if filtered.cost + price < start.cost else start
    allowed = sum((each for name, each in FLAWS.items() if name in flaws), _PLAIN)
    fits = _fits_with_factors(start, allowed)
    if not fits[0].model.n_factors:  # else the plain model's links stand in for those factors
        fits.append(_improved(_from_plain(plain, start.model), allowed, _FINE))
    return plain, min(fits, key=lambda fit: fit.cost)


def _from_plain(plain: Fit, model: Model) -> Fit:
    """The plain model's dynamics, with independent innovations."""
    values = plain.values.copy()
    values[model.table.kind == kinds.VARIANCE] = plain.covariance.diagonal()
    return Fit(model, values)


def _fits_with_factors(start: Fit, allowed: tuple[int, ...]) -> list[Fit]:
    """Fits from starts without links, and with one more factor for as long as that helps."""
    fits: list[Fit] = []
    while True:
        more, worth = _with_factor(start) if kinds.LOADING in allowed else (start, 0)
        # A factor that is worth many pairs is needed beyond doubt, so no fit goes without it.
        if worth < 3 + start.model.n / 8:
            fits.append(_improved(start, allowed, _FINE))
            has_helped = len(fits) == 1 or fits[-1].cost < fits[-2].cost - start.model.n
            if worth < start.model.n / 6 or not has_helped:
                return fits
        start = more


def _without_links(model: Model) -> Fit:
    """Each channel as an autoregression, starting from Yule and Walker's of order 2."""
    table, power = model.table, model.spectra.matrices.diagonal(0, 1, 2).real
    if model.filtered:
        power = power / np.exp(np.log(power).mean(axis=1, keepdims=True))
    r = (model.colours[:3] @ power).T
    weights = np.linalg.solve(r[:, [[0, 1], [1, 0]]], r[:, 1:, None])[..., 0]
    values = np.zeros(len(table.kind))
    values[(table.kind == kinds.OWN) & (table.curve <= 2 * STEPS)] = weights.ravel()
    values[table.kind == kinds.VARIANCE] = (r[:, 0] - np.vecdot(weights, r[:, 1:])) / len(power)
    return _improved(_improved(Fit(model, values), (), _FINE), (kinds.OWN,), _ROUGH)


def _with_factor(fit: Fit) -> tuple[Fit, float]:
    """The fit with one more factor, and its gain as a multiple of any one pair's parameter."""
    from scipy.linalg import eigh

    model = replace(fit.model, n_factors=fit.model.n_factors + 1)
    contrasts = model.observed[0]
    if 2 * model.n_factors > min(len(contrasts), model.may_mix.sum()):
        return fit, 0.0
    trials = []
    for tilt in (0.0, 1.5, 4.0):  # from a white factor to a slow one
        colour = np.exp(tilt * model.colours[1])[:, None, None]
        excess, precision = colour * fit.excess.real, colour * fit.precision.real
        direction = eigh(excess.sum(axis=0), precision.sum(axis=0))[1][:, -1]
        score, sizes = (excess @ direction @ direction).sum(), precision @ direction @ direction
        loadings = contrasts.T @ direction * math.sqrt(max(score, 1e-9) / (sizes @ sizes))
        values = np.zeros(len(model.table.kind))
        values[: len(fit.values) + model.n + 1] = [*fit.values, *loadings * model.may_mix, tilt]
        trials.append(Fit(model, values))
    more = _improved(min(trials, key=lambda trial: trial.cost), FLAWS[COMMON], _ROUGH)
    score, variance = fit.scores
    rival = (score**2 / variance)[np.isin(fit.model.table.kind, (kinds.LINK, kinds.LEAK))].max() / 2
    return more, (fit.cost - more.cost) / rival


def _improved(fit: Fit, allowed: tuple[int, ...], tolerance: float) -> Fit:
    """Damped Fisher scoring. If any kinds are allowed, each step may add those and drop others."""
    table, damping = fit.model.table, 1e-3
    for _ in range(_MAX_STEPS):
        checkpoint()
        chosen = _candidates(fit, allowed)
        now, kind = fit.values[chosen], table.kind[chosen]
        penalty = table.penalty[chosen] * bool(allowed)
        information, score = fit.information(chosen), fit.scores[0][chosen]
        while True:
            # The 1 holds back the parameters about which the data say nothing.
            gram = information + np.diag(1 + damping * np.abs(information.diagonal()))
            moved = stepwise(gram, gram @ now + score, now != 0, penalty, kind == kinds.NOISE)
            values = np.zeros_like(fit.values)
            values[chosen] = np.where(kind == kinds.VARIANCE, np.maximum(moved, now / 4), moved)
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


def _candidates(fit: Fit, allowed: tuple[int, ...]) -> np.ndarray:
    """The present parameters, and of each allowed kind the others with the largest scores."""
    table, n = fit.model.table, fit.model.n
    chosen = [fit.present]
    z = fit.scores[0] / np.sqrt(fit.scores[1])
    promise = np.where(table.kind == kinds.NOISE, z, np.abs(z))
    promise[(fit.values != 0) | (table.penalty == np.inf)] = 0
    for kind in allowed:
        absent = np.flatnonzero(table.kind == kind)
        if kind in (kinds.LINK, kinds.FRACTION):  # only the best delay of each pair
            delays = absent.reshape(n * (n - 1), -1)
            absent = delays[:, 0] + promise[delays].argmax(axis=1)
        absent = absent[promise[absent] > 0.5]
        chosen.append(absent[np.argsort(-promise[absent])[: 16 + n]])
    return np.unique(np.concatenate(chosen))
