"""How far back to look, judged from the data."""

import math

import numpy as np

from tetoolkit.regression.lags import LagRows, sums_before
from tetoolkit.selectors.calibrated.design import Design
from tetoolkit.selectors.calibrated.features import Block, evaluate
from tetoolkit.selectors.calibrated.memory import own_past
from tetoolkit.selectors.calibrated.model import Model
from tetoolkit.selectors.calibrated.robust import robust_test
from tetoolkit.selectors.calibrated.search import LINEAR_SHARES, Stepwise, lag_prior

_USUAL = 5
_STRETCHES, _MOST_ROWS = 20, 20_000  # a longer record is read in stretches, evenly spread
_LEVEL = 0.02  # the chance that noise alone lengthens the range
_LEAST_SHARE = 0.01  # of a residual. In a long record nearly every lag explains a little.
_N_WAVES, _SOURCES_TESTED = 4, 3


def longest_lag(n_channels: int) -> int:
    """The most that `choose_max_lag` gives. A search's cost grows with the square of its terms."""
    return 60 if n_channels <= 16 else 30


def choose_max_lag(series: np.ndarray, where: np.ndarray | None = None) -> int:
    """5, or one more than the longest delay at which a source acts. Short trials get less.

    ``series`` is a ``(channel, trial, time)`` array, and ``where`` marks the times in use.
    """
    n_channels, _, n_times = series.shape
    longest = max(1, min(longest_lag(n_channels), n_times // 4))
    max_lag = min(_USUAL, max(2, n_times // 8), longest)
    if max_lag < _USUAL:  # each further lag would cost too many of the rows
        return max_lag
    in_use = np.ones(series.shape[1:], bool) if where is None else where.copy()
    place, total = np.cumsum(in_use).reshape(in_use.shape), np.count_nonzero(in_use)
    in_use &= place * _STRETCHES % max(total, 1) < _MOST_ROWS
    # A delay that is found can hide another.
    for _ in range(3):
        if max_lag == longest or (delay := _delay(series, in_use, max_lag, longest)) <= max_lag:
            break
        max_lag = min(delay + 1, longest)
    return max_lag


def _delay(series: np.ndarray, in_use: np.ndarray, max_lag: int, longest: int) -> int:
    """The longest lag that explains what linear models of ``max_lag`` lags leave, or 0."""
    is_read = in_use | (sums_before(in_use.ravel()[::-1], [longest])[0, ::-1] > 0).reshape(
        in_use.shape
    )
    rows = LagRows.of(series, max_lag, None if is_read.all() else is_read)
    design, n_channels = Design(series, rows, True), len(series)
    starts = [own_past(design, channel) for channel in range(n_channels)]
    is_used = in_use[np.divmod(rows.times, 1 << 32)][design.places.clip(max=len(rows.times) - 1)]
    models = [_linear_model(start, is_used) for start in starts]
    # A source is seen through its innovations, which tell a delay sharply, and through curves.
    curves = [Block("curve", (start.present,), 1 + _N_WAVES, 1) for start in starts]
    features = evaluate(design, curves).reshape(n_channels, _N_WAVES, -1)
    features = _unit(np.concatenate([[[start.residual] for start in starts], features], axis=1))
    residuals, n_rows = _unit(np.array([model.residual for model in models])), len(is_used)
    flat, lags = features.reshape(-1, n_rows), np.arange(max_lag + 1, longest + 1)
    match = np.array([residuals[:, lag:] @ flat[:, :-lag].T for lag in lags])
    match = match.reshape(len(lags), n_channels, n_channels, -1)
    # A slow response shows in the sum of the innovations from `max_lag` to a lag.
    summed = match[..., :1].cumsum(axis=0) / np.sqrt(lags - max_lag)[:, None, None, None]
    shares = np.concatenate([match, summed], axis=-1) ** 2

    level, delays = math.log(_LEVEL / shares.size), [0]
    for target, model in enumerate(models):
        # What a linear model misses of a nonlinear target shows in its own distant past as well.
        best = shares[:, target].max(axis=(0, 2))
        least = max(1.5 * best[target], -level / 2 / n_rows)
        for source in np.argsort(-best)[:_SOURCES_TESTED]:
            if best[source] <= least or model.is_exhausted:
                break
            at, kind = divmod(shares[:, target, source].argmax(), shares.shape[-1])
            if kind == features.shape[1]:
                feature = np.subtract(*sums_before(features[source, 0], [lags[at], max_lag]))
            else:
                feature = np.pad(features[source, kind].astype(float), (lags[at], 0))[:n_rows]
            is_held = source in design.channel[model.terms]
            matters = model.gains_in_turn(feature[None])[0] > _LEAST_SHARE * is_held * model.rss
            if matters and robust_test(model, feature[None])[0] < level:
                delays.append(lags[at])
    return int(max(delays))


def _linear_model(start: Model, is_used: np.ndarray) -> Model:
    design, is_open = start.design, start.design.lag > 0
    levels = math.log(0.05 / len(design.n_levels)), math.log(0.01)
    search = Stepwise(
        LINEAR_SHARES, lag_prior(design.lag, is_open), is_open, ~is_open, *levels, 99, 99
    )
    return search.add_terms(start.on(start.sample.mask & is_used))


def _unit(values: np.ndarray) -> np.ndarray:
    values = values - values.mean(axis=-1, keepdims=True)
    return (values / (np.linalg.norm(values, axis=-1, keepdims=True) + 1e-100)).astype(np.float32)
