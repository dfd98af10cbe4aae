"""Convergent cross mapping: links in deterministic systems, where transfer entropy is 0."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import xarray as xr

from tetoolkit._runtime.context import checkpoint
from tetoolkit._runtime.errors import lookup, probability, whole_number
from tetoolkit._runtime.execution import map_jobs
from tetoolkit._runtime.limits import MAX_LAG, MAX_SURROGATES
from tetoolkit._runtime.provenance import provenance, resolve_seed
from tetoolkit.data import as_lags, as_recording, require_rows, screen_channels
from tetoolkit.estimators import Linear
from tetoolkit.estimators.base import standardise
from tetoolkit.estimators.simplex import Manifold, decay_time, delayed
from tetoolkit.network.checks import require_pair
from tetoolkit.network.graphs import PAIR
from tetoolkit.regression.least_squares import regress
from tetoolkit.significance.corrections import CORRECTIONS, adjusted, maximum_statistic
from tetoolkit.significance.surrogates import check_reachable

_DIMENSIONS = range(2, 8)
_KEPT_LAGS = 4  # of each channel whose linear share in a source the surrogates keep


def cross_map(
    data: Any,
    *,
    dimension: int | None = None,
    tau: int | None = None,
    lags: Sequence[int] | None = None,
    theiler: int = 0,
    forcing: Sequence[Hashable] | None = None,
    alpha: float = 0.05,
    n_surrogates: int = 200,
    correction: str = "fwer",
    seed: int | None = 0,
    workers: int | None = None,
    progress: bool | None = None,
) -> xr.Dataset:
    """Convergent cross mapping: a source drives a target whose states recover the source's past.

    It is meant for non-linear systems with little noise. Each pair is taken alone, so indirect
    paths count as links, and so can a random forcing that is shared and not named in ``forcing``.

    Parameters
    ----------
    data
        A recording, in any form that `infer_network` takes.
    dimension, tau
        The embedding. By default each target has the dimension, from 2 to 7, that forecasts it
        best, and ``tau`` is the shortest time in which an autocorrelation falls to 1/e.
    lags
        How far back the source is estimated, by default 1 to 5 times ``tau``. The best counts.
    theiler
        States within so many samples of each other are not neighbours.
    forcing
        Channels such as the weather, which are no targets. The surrogates keep their linear effect.
    alpha, n_surrogates, correction, seed, workers, progress
        As for `infer_network`.

    Returns
    -------
    xarray.Dataset
        A network with ``skill``, the correlation of the source with its estimate, in place of
        ``te``. A pair is ``significant`` if its skill beats the surrogates and rises with the
        library. ``p_value`` is not corrected, ``evidence`` is the skill's z-score, and
        ``selected`` marks the best lag. ``convergence`` is the skill over ``library_size``, and
        ``threshold`` the skill that a link needs without correction.

    References
    ----------
    Sugihara et al., Science 338, 496-500 (2012). Ye et al., Scientific Reports 5, 14750 (2015).

    Examples
    --------
    >>> x, y = [0.4], [0.2]
    >>> for t in range(500):
    ...     x.append(x[t] * (3.8 - 3.8 * x[t]))
    ...     y.append(y[t] * (3.7 - 3.7 * y[t] - 0.1 * x[t]))
    >>> cross_map({"x": x, "y": y})["significant"].values.astype(int).tolist()
    [[0, 1], [0, 0]]
    """
    alpha, seed = probability("alpha", alpha), resolve_seed(seed)
    check_reachable(alpha, whole_number("n_surrogates", n_surrogates, 1, MAX_SURROGATES))
    lookup("correction", correction, CORRECTIONS)
    recording = as_recording(data)
    require_pair(recording)
    forcings = [] if forcing is None else recording.indices(forcing)
    screening, values = screen_channels(recording), recording.series_for(Linear())
    if (once := recording.once()) is not None:  # a repeat would be its own nearest neighbour
        values = np.where(once, values, np.nan)
    used = sorted({*recording.indices(None)} - {*screening.flat, *screening.copies})
    tau = whole_number("tau", decay_time(values[used]) if tau is None else tau, 1, MAX_LAG)
    back = np.array(as_lags("lags", range(tau, 6 * tau, tau) if lags is None else lags, 0))
    dimensions = _DIMENSIONS if dimension is None else [whole_number("dimension", dimension, 1, 50)]
    theiler, reach = whole_number("theiler", theiler, 0), back[-1] + max(dimensions) * tau

    # The trials are joined, with gaps between them that no state or lag spans.
    series = np.pad(standardise(values), [(0, 0), (0, 0), (0, reach)], constant_values=np.nan)
    of_time: np.ndarray = np.zeros(series.shape)  # trends and seasons, which the surrogates keep
    of_time[..., :-reach] = np.nan_to_num(values - recording.adjusted().cleaned)
    of_time[used] /= np.nanstd(values[used], axis=(1, 2), keepdims=True)
    series, of_time = series.reshape(len(series), -1), of_time.reshape(len(series), -1)
    widest = (Manifold.of(series[channel], max(dimensions), tau, theiler) for channel in used)
    n_rows = min((len(manifold.library) for manifold in widest), default=0)
    needed = 2 * (reach + theiler) + max(int(1.2 / alpha), 20)
    require_rows(n_rows, needed, "Every channel of a cross map")
    shortest_ring = 0.9 * (series.shape[1] - reach)
    shifts = np.unique(np.linspace(reach, shortest_ring - reach, n_surrogates).astype(int))
    sizes = np.unique(np.geomspace(max(dimensions) + 3, n_rows, 8).astype(int))

    n = len(series)
    skill, curves = np.full((1 + len(shifts), n, n), np.nan), np.full((n, n, len(sizes)), np.nan)
    best, embedding = np.zeros((n, n), dtype=int), np.zeros(n, dtype=int)

    def map_onto(target: int) -> None:
        choices = (Manifold.of(series[target], each, tau, theiler) for each in dimensions)
        manifold = max(choices, key=lambda each: each.skill(series[target], np.array([-tau]))[0])
        embedding[target], sources = len(manifold.states), [c for c in used if c != target]
        for source in sources:
            checkpoint()
            shared = [series[target], manifold.innovations, *series[list({*forcings} - {source})]]
            kept = of_time[source] + _fitted(series[source] - of_time[source], shared, tau)
            rest, by_lag = series[source] - kept, manifold.skill(series[source], back)
            kept[-reach:] = np.nan
            ring = _ring(rest[:-reach])
            surrogates = (kept + np.resize(np.roll(ring, shift), len(kept)) for shift in shifts)
            null = [manifold.skill(each, back).max() for each in surrogates]
            skill[:, source, target], best[source, target] = [by_lag.max(), *null], by_lag.argmax()
        rng, at = np.random.default_rng([seed, target]), back[best[sources, target]]
        curves[sources, target, :-1] = manifold.convergence(series[sources], at, sizes[:-1], rng)

    targets = [channel for channel in used if channel not in forcings]
    map_jobs(map_onto, targets, workers=workers, progress=progress, label="targets")
    curves[..., -1], spread = skill[0], skill[1:].std(axis=0) + 1e-9
    p = np.where(np.isnan(skill[0]), np.nan, 1 - np.mean(skill < skill[0] - 1e-12, axis=0))
    corrected = adjusted(p, correction)
    if correction == "fwer":
        # A rhythm gives a null several modes, so the pairs are compared by their upper tails.
        tails = np.maximum(skill, np.quantile(skill, 0.8, axis=0)).reshape(-1, n * n)
        corrected.flat[:] = maximum_statistic(tails, tails.std(axis=0) + 1e-9, alpha)[0]
    # A rhythm that both channels have gives skill from the smallest library on. A link's skill
    # rises by more than chance or, with no room left for that, still halves its distance from 1.
    rises = skill[0] - np.maximum(curves[..., 0], 0) > 2 / np.sqrt(n_rows)
    rises |= 1 - curves[..., len(sizes) // 2] > 2 * (1 - skill[0]) + 1e-6
    significant = (corrected <= alpha) & rises
    variables = {
        "skill": (PAIR, skill[0]),
        "significant": (PAIR, significant),
        "p_value": (PAIR, p),
        "evidence": (PAIR, (skill[0] - skill[1:].mean(axis=0)) / spread),
        "threshold": (PAIR, np.quantile(skill[1:], 1 - alpha, axis=0)),
        "selected": ((*PAIR, "lag"), significant[..., None] & (back == back[best][..., None])),
        "convergence": ((*PAIR, "library_size"), curves),
        "dimension": ("target", embedding),
    }
    settings = {"tau": tau, "theiler": theiler, "forcing": forcing, "alpha": alpha, "seed": seed}
    settings |= {"n_surrogates": len(shifts), "correction": correction}
    result = xr.Dataset(
        variables,
        dict.fromkeys(PAIR, recording.channels) | {"lag": back, "library_size": sizes},
        provenance(measure="cross_map", units=None, **settings, **recording.provenance()),
    )
    has_truth = isinstance(data, xr.Dataset) and "truth" in data
    return result.assign(truth=data["truth"]) if has_truth else result


def _fitted(values: np.ndarray, predictors: list[np.ndarray], tau: int) -> np.ndarray:
    """The linear fit of ``values`` from the present and the past of ``predictors``."""
    design = np.nan_to_num(np.vstack([delayed(each, _KEPT_LAGS, tau) for each in predictors]))
    return regress(values, design).coefficients @ design


def _ring(values: np.ndarray) -> np.ndarray:
    """``values``, cut where the end is most like the start, so that a rhythm runs on in a shift."""
    size = min(len(values) // 20, 200)
    ends = np.lib.stride_tricks.sliding_window_view(np.nan_to_num(values[-2 * size :]), size)
    mismatch = np.square(ends - np.nan_to_num(values[:size])).sum(axis=1)
    return values[: mismatch.argmin() - 2 * size]
