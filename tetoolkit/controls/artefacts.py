"""Artefacts that channels share, such as blinks, electrode pops and knocks.

An artefact enters several channels at once, in fixed proportions. While it lasts, the recording
is large along that one pattern and ordinary in every other direction. An event that travels from
one channel to another, and a loud stretch, are large in other directions too, and so are kept.
"""

import math

import numpy as np

from tetoolkit._runtime.context import checkpoint
from tetoolkit.controls.gaps import interpolated
from tetoolkit.controls.term_scans import LEVEL, filtered
from tetoolkit.regression.autoregression import MOST_ROWS, autoregression
from tetoolkit.regression.lags import beginning, lagged
from tetoolkit.regression.least_squares import whitening
from tetoolkit.regression.nested import f_test

_CORE, _TAIL = 4.0, 1.0  # in standard deviations: an episode reaches the first, ends at the second
_LARGE, _ORDINARY = 2.0, 1.2  # variances in the episodes, as multiples of those outside
_LEAST_KEPT = 0.6  # of the rows; what is there more often is a common signal
_FEWEST_CHANNELS = 3  # in two, a shared extreme is what a strong link looks like
_N_PATTERNS, _ORDER = 3, 4


def shared_artefacts(
    series: np.ndarray, is_sensor: np.ndarray
) -> tuple[np.ndarray, np.ndarray] | None:
    """The ``(trial, time)`` mask of the artefacts in standardised series, and their channels.

    They are sought in the sensors. What one of the other channels predicts is a response.
    """
    sensors = series[is_sensor]
    n, present = len(sensors), ~np.isnan(sensors).any(axis=0)
    if n < _FEWEST_CHANNELS or series.shape[-1] <= 2 * _ORDER or present.sum() < max(200, 8 * n):
        return None
    levels = interpolated(sensors)
    # One filter for all channels, which leaves an artefact's proportions as they are.
    pooled = beginning(levels, MOST_ROWS).reshape(1, -1, min(levels.shape[-1], MOST_ROWS))
    weights = np.append(-autoregression(pooled, _ORDER).coefficients[0, ::-1], 1)
    innovations = np.zeros(levels.shape)
    innovations[..., _ORDER:] = filtered(levels, weights)
    kept, channels = present.copy(), np.zeros(len(series), dtype=bool)
    for course in _spiky_courses(levels, present):
        checkpoint()
        found = _artefact(levels, innovations, course, kept)
        if found and not _is_response(course, series[~is_sensor]):
            kept &= ~found[0]
            channels[is_sensor] |= found[1]
    return (present & ~kept, channels) if channels.any() else None


def _sphering(rows: np.ndarray) -> np.ndarray:
    """The weights that give uncorrelated rows of unit variance. Sums of channels drop out."""
    gram = rows @ rows.T / rows.shape[1]
    weights = whitening(gram, 1e-8 * gram.diagonal())
    return weights[weights.diagonal() > 0]


def _centred(values: np.ndarray, kept: np.ndarray) -> np.ndarray:
    return values - values.mean(axis=(1, 2), keepdims=True, where=kept)


def _spiky_courses(values: np.ndarray, kept: np.ndarray) -> list[np.ndarray]:
    """The projections with the largest fourth moments (Cardoso 1989), if they exceed chance."""
    rows = _centred(values, kept)[:, kept]
    weights = _sphering(rows)
    sphered = weights @ rows
    sizes = np.einsum("ct,ct->t", sphered, sphered)
    if sizes.max() < _CORE**2:
        return []
    directions = np.linalg.eigh((sphered * sizes) @ sphered.T)[1].T[::-1][:_N_PATTERNS]
    squares = np.square(directions @ sphered)
    # Chance gives a normal course a kurtosis of 3, with a variance of 24 over the rows.
    is_spiky = np.mean(squares * squares, axis=1) > 3 + 6 * math.sqrt(24 / len(sizes))
    return list(np.tensordot(directions[is_spiky] @ weights, values, 1))


def _artefact(
    levels: np.ndarray, innovations: np.ndarray, course: np.ndarray, usable: np.ndarray
) -> tuple[np.ndarray, np.ndarray] | None:
    """The episodes in which ``course`` is large, and their channels, if they are an artefact."""
    kept = usable
    for _ in range(2):  # the episodes and their pattern are estimated in turn
        episodes = _episodes(course, kept) & usable
        kept = usable & ~episodes
        if not episodes.any() or kept.sum() < _LEAST_KEPT * usable.sum():
            return None
        centred = _centred(levels, kept)
        weights = _sphering(outside := centred[:, kept])
        inside = weights @ centred[:, episodes]
        sizes, directions = np.linalg.eigh(inside @ inside.T / inside.shape[1])
        filters = directions.T @ weights
        course = np.tensordot(filters[-1], centred, 1)
    n, spread = len(filters), outside.std(axis=1) + 1e-100
    channels = (outside @ course[kept] / kept.sum() / spread) ** 2 * sizes[-1] > _LARGE
    peaks = np.abs(centred[:, episodes]).max(axis=1) / spread
    if n < 2 or np.sum(channels & (peaks > _CORE)) < _FEWEST_CHANNELS:
        return None
    # The largest variance that so few rows show by chance (Marchenko and Pastur 1967). The levels
    # get more room, since their rows are not independent.
    ordinary = _ORDINARY * (1 + math.sqrt(n / episodes.sum())) ** 2
    for view, most in (levels, _ORDINARY * ordinary), (innovations, ordinary):
        along = np.tensordot(filters, _centred(view, kept), 1)
        others = _sphering(along[:-1, kept]) @ along[:-1, episodes]
        is_large = np.mean(along[-1, episodes] ** 2) > _LARGE * along[-1, kept].var()
        if not is_large or np.linalg.eigvalsh(others @ others.T)[-1] > most * others.shape[1]:
            return None
    return episodes, channels


def _episodes(course: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """The runs of large values of a ``(trial, time)`` course, and two samples on either side."""
    from scipy.ndimage import binary_dilation, binary_propagation

    size = np.abs(course - np.median(course[kept]))
    size /= np.median(size[kept]) / 0.6745 + 1e-100
    in_time = np.ones((1, 3), dtype=bool)
    return binary_dilation(binary_propagation(size > _CORE, in_time, size > _TAIL), in_time, 2)


def _is_response(course: np.ndarray, triggers: np.ndarray) -> bool:
    """Whether the recent past of a trigger or an input predicts ``course``, beyond doubt."""
    longest = min(30, course.shape[-1] // 4)
    own = lagged(course[None], 0, range(_ORDER + 1), start := max(longest, _ORDER))
    pasts = (lagged(triggers, c, range(1, longest + 1), start) for c in range(len(triggers)))
    return any(f_test(own[0], past, own[1:]).p_value < LEVEL**5 for past in pasts)
