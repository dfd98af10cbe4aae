"""How much of a channel's own past to condition on."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np

from tetoolkit._runtime.errors import whole_number
from tetoolkit._runtime.limits import MAX_LAG
from tetoolkit.data import as_recording, require_rows
from tetoolkit.estimators import Estimator
from tetoolkit.estimators.base import standardise
from tetoolkit.measures.estimand import PreparedRecording, Terms, terms
from tetoolkit.measures.testing import SurrogateTest
from tetoolkit.regression.lags import complete_rows, lagged
from tetoolkit.regression.least_squares import NEGLIGIBLE, orthonormal

_TEST = SurrogateTest.of(39, None, 0.025)
_ROWS_OF_SYMBOLS = 5000
_ROWS_OF_NUMBERS = 20_000
_ROWS_PER_LAG = 10
_LEVEL = 0.01  # of each step of the regression, over all of its candidates
_WEAK = 0.15  # the level for a lag that the source depends on
# Every lag costs the nearest-neighbour estimator power. It cannot see a chi-squared below about
# this multiple of the root of the rows, so such a lag cannot mislead it either.
_RESOLUTION = 0.5


def choose_history(
    data: Any,
    *,
    channel: Hashable,
    max_lag: int = 10,
    estimator: str | Estimator = "knn",
    seed: int | None = 0,
) -> list[int]:
    """The lags of its own past that predict a channel: what ``target_lags="auto"`` uses.

    From lag 1, the most informative lag is added for as long as it is significant given those
    before it. Numbers are judged by regression, and symbols by their estimator. In a transfer
    entropy, ``"auto"`` also keeps weaker lags for which the source would stand in.

    Parameters
    ----------
    data, estimator, seed
        As for `transfer_entropy`.
    channel
        The channel's name.
    max_lag
        The longest lag considered, in samples; at most half of a trial, and less with few rows.

    Returns
    -------
    list of int

    References
    ----------
    Belloni, Chernozhukov and Hansen, Review of Economic Studies 81, 608 (2014).

    Examples
    --------
    >>> import tetoolkit as te
    >>> te.choose_history(te.simulate("independent_oscillating", seed=1), channel="x1")
    [1, 2]
    """
    max_lag = whole_number("max_lag", max_lag, 1, MAX_LAG)
    data = PreparedRecording.of(as_recording(data, channels=[channel]), estimator, "nats", seed)
    first = data.estimand([(0, 1)], [(0, 0)], [])
    require_rows(first.n_rows, first.min_rows + 1, "Choosing a history")
    return history(data, [0], max_lag=max_lag)


def history(
    data: PreparedRecording, channels: list[int], source: Terms | None = None, max_lag: int = 10
) -> list[int]:
    """The lags that any of ``channels`` needs of its own past."""
    chosen = {1}
    for channel in sorted({*channels} - {*data.flat}):
        is_symbolic = data.estimator.symbolic
        some = _beginning(data, channel, _ROWS_OF_SYMBOLS if is_symbolic else _ROWS_OF_NUMBERS)
        reach = _reach(some.series[channel], max_lag)
        if is_symbolic:
            chosen.update(_by_surrogates(some, channel, reach))
        elif reach > 1:
            chosen.update(_by_regression(some, channel, source or [], reach))
    return sorted(chosen)


def _beginning(data: PreparedRecording, channel: int, n_values: int) -> PreparedRecording:
    """The first trials, or the start of the first, that hold so many of the channel's values."""
    present = data.series[channel] == data.series[channel]
    present &= True if data.where is None else data.where
    end = int(np.flatnonzero(present)[:n_values].max(initial=0))
    first = np.s_[..., : end // present.shape[1] + 1, : end + 1]
    where = None if data.where is None else data.where[first]
    return replace(data, series=data.series[first], prepared=data.prepared[first], where=where)


def _reach(series: np.ndarray, max_lag: int) -> int:
    """The longest history that leaves a third of the ``(trial, time)`` points as complete rows."""
    rows = present = series == series
    for lag in range(1, min(max_lag, series.shape[1] // 2) + 1):
        rows = rows[:, 1:] & present[:, :-lag]
        if np.count_nonzero(rows) < max(np.count_nonzero(present) / 3, _ROWS_PER_LAG * lag):
            return max(lag - 1, 1)
    return max(min(max_lag, series.shape[1] // 2), 1)


def _by_surrogates(data: PreparedRecording, channel: int, max_lag: int) -> list[int]:
    present, chosen = terms([channel], [0]), [1]
    while candidates := [lag for lag in range(2, max_lag + 1) if lag not in chosen]:
        past = terms([channel], chosen)
        estimands = [data.estimand([(channel, lag)], present, past, max_lag) for lag in candidates]
        result = _TEST.at_lags(estimands, max_lag)
        if not result["significant"].any():
            break
        best = np.argmax(np.where(result["significant"], result["corrected"], -1))
        chosen.append(candidates[best])
    return chosen


def _by_regression(data: PreparedRecording, channel: int, source: Terms, max_lag: int) -> list[int]:
    """Forward selection for the channel's mean, and then for the size of what that leaves."""
    from scipy.special import chdtrc

    is_linear, series = data.estimator.name == "linear", data.series
    source = [(c, lag) for c, lag in source if lag <= max_lag]
    rows = lagged(series, channel, range(max_lag + 1), max_lag)
    kept = np.flatnonzero(complete_rows(rows))[:_ROWS_OF_NUMBERS]
    if len(kept) < _ROWS_PER_LAG * max_lag:
        return [1]
    rows = standardise(rows[:, kept])
    others = [standardise(lagged(series, c, [lag], max_lag)[:, kept]) for c, lag in source]
    responses = np.nan_to_num(np.vstack([rows[0], *others]))
    soft = rows.clip(-4, 4)
    basis, chosen = np.full((1, len(kept)), len(kept) ** -0.5), [1]

    def features(lag: int) -> np.ndarray:
        """The lag; and unless all is linear, its powers and its products with the chosen lags."""
        if is_linear:
            return rows[[lag]]
        square = soft[lag] ** 2
        products = [soft[lag] * soft[other] for other in chosen[:3] if other != lag]
        return np.array([rows[lag], square, square * soft[lag], *products])

    def new_directions(values: np.ndarray) -> np.ndarray:
        """Orthonormal functions beyond the basis. The first is the linear one."""
        return orthonormal(values - values @ basis.T @ basis, NEGLIGIBLE * len(kept))

    def p_values(directions: np.ndarray, left: np.ndarray) -> np.ndarray:
        """Each response's p-value for the linear direction or for all, whichever is smaller."""
        scores = (directions @ left.T) ** 2 / (left.var(axis=1) + 1e-12)
        # Where a residual's variance follows a feature, the feature's score scatters more.
        scores /= np.maximum(directions**2 @ left.T**2 / (left.var(axis=1) + 1e-12), 1)
        return np.minimum(chdtrc(1, scores[0]), 4 * chdtrc(len(scores), scores.sum(axis=0)))

    basis = np.vstack([basis, new_directions(features(1))])
    for of_size in (False,) if is_linear else (False, True):
        if of_size:
            responses = np.abs(responses[:1] - responses[:1] @ basis.T @ basis)
        while candidates := [lag for lag in range(2, max_lag + 1) if lag not in chosen]:
            left = responses - responses @ basis.T @ basis
            directions = [new_directions(features(lag)) for lag in candidates]
            p = np.array([p_values(each, left) for each in directions])
            is_clear = p * len(candidates) < _LEVEL
            passes = is_clear[:, 0] | (is_clear[:, 1:].any(axis=1) & (p[:, 0] < _WEAK))
            explained = np.array([np.sum((each @ left[0]) ** 2) for each in directions])
            if not is_linear:
                passes &= explained > _RESOLUTION * np.sqrt(len(kept)) * left[0].var()
            if not passes.any():
                break
            best = int(np.argmax(np.where(passes, explained, -1)))
            basis = np.vstack([basis, directions[best]])
            chosen.append(candidates[best])
    return chosen
