"""Linear transfer entropy by frequency, from one vector autoregression (VAR).

The decomposition is that of Geweke 1984. The model without the source is derived from the full
one by a Kalman filter, as in Barnett and Seth 2015, since fitting it anew would add a bias.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_discrete_are

from tetoolkit.regression.autoregression import lag_gram
from tetoolkit.regression.least_squares import whitening

_MOST_ORDER = 30
_ROWS_PER_COEFFICIENT = 10
_RIDGE = 1e-10  # of a standardised channel's variance, for channels that are sums of others


@dataclass(frozen=True)
class Var:
    """``x[t] = sum(coefficients[k] @ x[t - 1 - k]) + noise``."""

    coefficients: np.ndarray  # (lag, to, from)
    noise: np.ndarray  # its covariance
    used: np.ndarray  # the (trial, time) points that it was fitted to

    @classmethod
    def fit(
        cls, series: np.ndarray, where: np.ndarray, least: int, most: int | None = None
    ) -> "Var | None":
        """Fit standardised ``(channel, trial, time)`` series at the times ``where``.

        The order is the best by AIC from ``least`` to ``most``, by default to as far as the rows
        bear. There is no model if they do not bear ``least``.
        """
        n, time = len(series), np.arange(series.shape[-1])
        last_gap = np.maximum.accumulate(np.where(np.isnan(series).any(axis=0), time, -1), axis=1)
        history = np.where(where, time - last_gap - 1, -1).ravel()  # complete samples before each
        most = most or _highest_order(history, n, least)
        used = (history >= most).reshape(where.shape)
        if np.count_nonzero(used) <= n * (most + 1) + 1:
            return None
        gram, n_rows = lag_gram(series, most, used)
        terms = np.roll(np.arange(len(gram)).reshape(n, -1).T.ravel(), -n)  # the present last
        covariance = gram[terms][:, terms] / n_rows
        # The past is made orthonormal lag by lag, so the scores hold the regression of every order.
        white = whitening(covariance[:-n, :-n])
        scores, orders = covariance[-n:, :-n] @ white.T, np.arange(least, most + 1)
        explained = np.array([part @ part.T for part in (scores[:, : n * p] for p in orders)])
        noise = covariance[-n:, -n:] + _RIDGE * np.eye(n) - explained
        best = int(np.argmin(np.linalg.slogdet(noise)[1] + 2 * n * n * orders / n_rows))
        past = slice(n * orders[best])
        weights = (scores[:, past] @ white[past, past]).T
        return cls(weights.reshape(-1, n, n).mT, noise[best], used)

    def transfer(
        self, source: int, target: int, frequencies: np.ndarray
    ) -> tuple[np.ndarray, float]:
        """TE given all other channels: at ``frequencies``, in cycles a sample, and in all."""
        order, n, _ = self.coefficients.shape
        seen = np.delete(np.arange(n), source)
        place = target - (target > source)
        # The state is the source's past, which is hidden and acts on the channels that are seen.
        step = np.eye(order, k=-1)
        step[0] = self.coefficients[:, source, source]
        effect = self.coefficients[:, seen, source].T
        entry = np.outer(np.eye(order)[0], np.eye(n)[source])
        cross, seen_noise = entry @ self.noise[:, seen], self.noise[np.ix_(seen, seen)]
        hidden_noise = entry @ self.noise @ entry.T
        error = solve_discrete_are(step.T, effect.T, hidden_noise, seen_noise, s=cross)
        innovations = effect @ error @ effect.T + seen_noise
        gain = np.linalg.solve(innovations, (step @ error @ effect.T + cross).T).T
        # The filter's prediction error is white. The part of it that the target's own noise makes
        # is not, and the rest comes from the source.
        own = self.noise[:, target] / self.noise[target, target]
        shift = np.exp(2j * np.pi * frequencies)[:, None, None] * np.eye(order)
        state = np.linalg.solve(shift - step + gain @ effect, entry @ own - gain @ own[seen])
        total = np.log(innovations[place, place] / self.noise[target, target]) / 2
        return np.maximum(total - np.log(np.abs(1 + state @ effect[place])), 0), float(total)


def _highest_order(history: np.ndarray, n_channels: int, least: int) -> int:
    """The highest order that has enough rows, and loses at most half of them to gaps and edges."""
    orders = np.arange(least, max(least, _MOST_ORDER) + 1)
    n_rows = np.array([np.count_nonzero(history >= order) for order in orders])
    needed = np.maximum(_ROWS_PER_COEFFICIENT * n_channels * orders, n_rows[0] / 2)
    return int(orders[n_rows >= needed].max(initial=least))
