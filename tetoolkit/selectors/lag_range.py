"""How far back to look, judged from the data."""

import math

import numpy as np

from tetoolkit.regression.lags import LagRows, beginning
from tetoolkit.selectors.calibrated.design import Design
from tetoolkit.selectors.calibrated.features import Block, evaluate
from tetoolkit.selectors.calibrated.memory import own_past, with_distant_past
from tetoolkit.selectors.calibrated.model import Model
from tetoolkit.selectors.calibrated.robust import robust_log_p
from tetoolkit.selectors.calibrated.search import LINEAR_SHARES, Stepwise

_USUAL, _LONGEST = 5, 30
_ROWS_PER_LAG = 20
_MAX_POINTS = 4000
_LEVEL = 0.01  # the chance that noise alone lengthens the range
_LEAST_SHARE = 0.02  # of a residual. In a long record nearly every lag explains a little.
_N_WAVES = 3


def choose_max_lag(series: np.ndarray) -> int:
    """5, or one more than the longest delay up to 30 at which a source acts most strongly.

    ``series`` is a ``(channel, trial, time)`` array. Short trials get a shorter range.
    """
    series = beginning(series, _MAX_POINTS)
    _, n_trials, n_times = series.shape
    longest = max(1, min(_LONGEST, n_times // 4, n_trials * n_times // _ROWS_PER_LAG))
    max_lag = min(_USUAL, max(2, n_times // 8), longest)
    # A delay that is found can hide another, or explain one that is only the sum of two.
    for _ in range(2):
        if max_lag == longest or (delay := _longest_delay(series, max_lag, longest)) < max_lag:
            break
        max_lag = min(delay + 1, longest)
    return max_lag


def _longest_delay(series: np.ndarray, max_lag: int, longest: int) -> int:
    """The longest lag that explains what linear models of ``max_lag`` lags leave, or 0."""
    design, n_channels = Design(series, LagRows.of(series, max_lag), True), len(series)
    starts = [own_past(design, channel) for channel in range(n_channels)]
    models = [_linear_model(start) for start in starts]
    # A source is seen through its innovations, which tell a delay sharply, and through curves.
    curves = [Block("curve", (start.present,), 2 + _N_WAVES, 2) for start in starts]
    features = evaluate(design, curves).reshape(n_channels, _N_WAVES, -1)
    features = np.concatenate([[[start.residual] for start in starts], features], axis=1)
    sources, residuals = _unit(features), _unit(np.array([model.residual for model in models]))
    n_rows, lags = residuals.shape[1], range(max_lag + 1, longest + 1)
    sources = sources.reshape(-1, n_rows)
    match = np.array([np.abs(residuals[:, lag:] @ sources[:, :-lag].T) for lag in lags])
    match = match.reshape(len(lags), n_channels, n_channels, -1)

    level, delays = math.log(_LEVEL / match.size), [0]
    for target, model in enumerate(models):
        own = match[:, target]
        # What a linear model misses of a nonlinear target shows in its own distant past as well.
        least = max(_LEAST_SHARE, -level / n_rows, own[:, target].max() ** 2)
        own[:, [target, *_settled(model)]] = 0
        at, source, kind = np.unravel_index(own.argmax(), own.shape)
        if not model.is_exhausted and own.max() ** 2 > least:
            feature = np.pad(features[source, kind], (lags[at], 0))[None, :n_rows]
            delays += [lags[at]] * (robust_log_p(model, feature, starts[source].present) < level)
    return max(delays)


def _linear_model(start: Model) -> Model:
    design = start.design
    is_own = design.channel == design.channel[start.present]
    levels = math.log(0.05 / len(design.n_levels)), math.log(0.01)
    search = Stepwise(LINEAR_SHARES, ~is_own & (design.lag > 0), is_own, *levels, 40, 80)
    return with_distant_past(search.run(start, 1))


def _settled(model: Model) -> list[int]:
    """The sources whose strongest lag lies inside the range."""
    design, strongest = model.design, {}
    blocks = [block for block in model.blocks if block.kind == "term"]
    for _, block in sorted(zip(model.log_p_to_remove(blocks), blocks, strict=True), reverse=True):
        strongest[design.channel[block.terms[0]]] = design.lag[block.terms[0]]
    return [source for source, lag in strongest.items() if lag < design.max_lag]


def _unit(values: np.ndarray) -> np.ndarray:
    values = values - values.mean(axis=-1, keepdims=True)
    return (values / (np.linalg.norm(values, axis=-1, keepdims=True) + 1e-100)).astype(np.float32)
