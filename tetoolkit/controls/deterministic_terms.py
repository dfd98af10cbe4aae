"""Forward selection of the trends, cycles and steps that channels share.

Each channel is a regression on such terms, with autoregressive errors. `term_scans` proposes
terms, and here they are fitted and tested on the values that are present.
"""

import itertools
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from tetoolkit._runtime.context import checkpoint
from tetoolkit.controls.gaps import present_mean
from tetoolkit.controls.term_scans import LEVEL, Scan, Term, filtered, innovation_filter
from tetoolkit.regression.lags import complete_rows, has_missing, lagged
from tetoolkit.regression.least_squares import regress, solve

_SHORTEST = 48  # samples in a trial
_LONGEST_MEMORY, _PER_COEFFICIENT = 24, 2.0  # lags, and the gain that fitting those adds by chance
_ROUNDS, _CUBIC_ROWS = 20, 4000  # these bound the work


def without_terms(
    series: np.ndarray, is_input: np.ndarray, calendar: Sequence[float], is_wanted: Callable
) -> tuple[np.ndarray, list[tuple[Term, list[int]]]]:
    """Standardised series without their shared terms, and each of those with its channels.

    The periods of the ``calendar`` are tried first, and only terms that pass ``is_wanted``.
    """
    n_channels, n_trials, n_times = series.shape
    if n_times < _SHORTEST or n_channels < 2 or not (order := _order(series)):
        return series, []
    levels = present_mean(series, 2)
    left, first = series - levels, [partial(Scan.cycle, term=Term(period=p)) for p in calendar]
    accepted: list[tuple[Term, list[int]]] = []
    refused: list[Term] = []
    inputs = np.flatnonzero(is_input).tolist()

    def fit(term: Term, channel: int) -> tuple[float, np.ndarray]:
        # Trends and steps take parts of each other, so they are fitted together.
        slow = [t for t, among in accepted if channel in among and not (t.period or term.period)]
        return _gain([term, *slow], left[channel], order)

    def evidence(term: Term, channel: int) -> float:
        return float(term.evidence(fit(term, channel)[0], n_channels, n_trials))

    for _ in range(_ROUNDS):
        scan, scores = Scan(left, order), {}
        proposals = first.pop(0)(scan) if (is_known := bool(first)) else scan.proposals(refused)
        if not proposals and not is_known:
            break
        for term, likeliest in proposals:
            is_free = is_wanted(term) and all(evidence(term, c) <= 0 for c in inputs)
            scores[term] = evidence(term, likeliest) if is_free else 0.0
        refused += [term for term, score in scores.items() if score <= 0]
        if scores and scores[best := max(scores, key=scores.__getitem__)] > 0:
            among, refused = [], []  # a term may pass once a larger one is gone
            for channel in np.flatnonzero(~is_input).tolist():
                if (found := fit(best, channel))[0] > 0:
                    left[channel] = found[1]
                    among.append(channel)
            accepted.append((best, among))
            if best.period and len(among) > 1:
                first.insert(0, partial(Scan.modulation, cycle=best))
    # A channel that shares a term loses its own too, and all are fitted again together.
    shared, adjusted = [each for each in accepted if len(each[1]) > 1], series.copy()
    for channel in {channel for _, among in shared for channel in among}:
        terms = [term for term, among in accepted if channel in among]
        adjusted[channel] = _cochrane_orcutt(terms, left[channel], order) + levels[channel]
    return adjusted, shared


def _gain(terms: list[Term], values: np.ndarray, order: int) -> tuple[float, np.ndarray]:
    """The first term's gain in one channel, 0 unless it is significant; and the residual."""
    from scipy.special import chdtri

    term, residual = terms[0], _cochrane_orcutt(terms, values, order)
    (before, n_rows), (after, _) = _filter(values, order), _filter(residual, order)
    dof = term.size * len(values)
    gain = 2 * (n_rows - dof / 2 - order) * np.log(after[-1] / before[-1])
    if n_rows < 3 * (dof + order) or gain < (enough := chdtri(dof, LEVEL)):
        return 0.0, values
    if order < term.period <= min(_LONGEST_MEMORY, values.shape[1] / 4):
        # A channel's own memory at the lag of the period can pass for a season.
        (before, n), (after, _) = (_filter(v, round(term.period)) for v in (values, residual))
        if 2 * n * np.log(after[-1] / before[-1]) < enough + _PER_COEFFICIENT * dof:
            return 0.0, values
    if term.time and _is_brief(values, residual, enough / n_rows):
        return 0.0, values
    return (0.0 if not term.is_known and _is_dynamics(values, residual, order) else gain), residual


def _is_brief(values: np.ndarray, residual: np.ndarray, share: float) -> bool:
    """Whether a step explains under a ``share`` of the variance, as the onset of a flood does."""
    return bool(np.nanvar(residual) > (1 - share) * np.nanvar(values))


def _is_dynamics(values: np.ndarray, residual: np.ndarray, order: int) -> bool:
    """Whether a cubic autoregression predicts the residual worse, as it does for chaos."""

    def rss(series: np.ndarray) -> float:
        rows = _complete_lags(series, order)
        if rows.shape[1] > _CUBIC_ROWS:  # the golden ratio keeps step with no season
            rows = rows[:, (np.arange(_CUBIC_ROWS) * 0.618034 % 1 * rows.shape[1]).astype(int)]
        triples = itertools.combinations_with_replacement([1.0, *rows[:-1][-3:]], 3)
        features = [a * b * c for a, b, c in triples][1:] + list(rows[:-1][:-3])
        return float(regress(rows[-1], np.array(features)).rss) / rows.shape[1]

    return rss(residual) > rss(values) + 1e-9


def _order(series: np.ndarray) -> int:
    """3 to 6 lags, by the record's length; fewer if gaps leave under a third of the rows."""
    order = int(np.clip(series[0].size // 16, 3, 6))
    while order and has_missing(series):
        counts = [(_complete_lags(c, order).shape[1], np.sum(c == c) / 3) for c in series]
        if np.greater(*np.median(counts, axis=0)):
            break
        order -= 1
    return order


def _complete_lags(values: np.ndarray, order: int) -> np.ndarray:
    rows = lagged(values[None], 0, range(order, -1, -1), order)
    return rows[:, complete_rows(rows)] if has_missing(values) else rows


def _filter(values: np.ndarray, order: int) -> tuple[np.ndarray, int]:
    """The filter of one channel's ``(trial, time)`` values, and the number of rows behind it."""
    rows = _complete_lags(values, order)
    rows -= rows.sum(axis=1, keepdims=True) / (n_rows := max(rows.shape[1], 1))
    return innovation_filter(rows @ rows.T / n_rows), n_rows


def _cochrane_orcutt(terms: list[Term], values: np.ndarray, order: int) -> np.ndarray:
    """What ordinary, and then generalised, least squares leave of each trial of one channel.

    The first alone would leave its error in bands where a smooth signal has almost no power.
    """
    left, design = values.copy(), np.vstack([term.design(values.shape[-1]) for term in terms])
    for is_generalised in (False, True):
        checkpoint()
        weights = _filter(left, order)[0] if is_generalised else np.ones(1)
        white, functions = filtered(left, weights), filtered(design, weights)
        for trials in np.arange(len(left))[:, None] if has_missing(white) else [slice(None)]:
            x, y = (each[:, complete_rows(white[trials])] for each in (functions, white[trials]))
            x -= x.sum(axis=1, keepdims=True) / max(x.shape[1], 1)
            left[trials] -= solve(x @ x.T + 1e-6 * np.eye(len(x)), y @ x.T) @ design
        left -= present_mean(left, 1)
    return left
