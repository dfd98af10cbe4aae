"""Artefacts that channels share, such as blinks, electrode pops and knocks.

An artefact enters several channels at once, in fixed proportions. While it lasts, the recording
is large along that one pattern and ordinary in every other direction. An event that travels from
one channel to another, and a loud stretch, are large in other directions too, and so are kept.
"""

import math

import numpy as np

from tetoolkit._runtime.context import checkpoint
from tetoolkit.controls.clock_regression import bridged, is_chaotic, sphering
from tetoolkit.controls.spectra import whitened

_CORE, _TAIL = 4.0, 1.0  # in standard deviations: an episode reaches the first, ends at the second
_MARGIN = 2  # samples on either side of an episode
_LARGE, _ORDINARY = 2.0, 1.2  # variances in the episodes, as multiples of those outside
_MOST_SHARE = 0.4  # of the rows; what is there more often is a common signal
_ROWS_PER_CHANNEL, _FEWEST_ROWS = 8, 200
_N_PATTERNS, _ORDER = 3, 4


def shared_artefacts(series: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """The ``(trial, time)`` mask of a standardised recording's artefacts, and their channels."""
    n_channels, present = len(series), ~np.isnan(series).any(axis=0)
    needed = max(_FEWEST_ROWS, _ROWS_PER_CHANNEL * n_channels)
    if series.shape[-1] <= 2 * _ORDER or present.sum() < needed:
        return None
    levels = bridged(series)
    innovations = np.pad(whitened(levels, _ORDER), ((0, 0), (0, 0), (_ORDER, 0)))
    calm, holders = present.copy(), np.zeros(n_channels, dtype=bool)
    # Smooth artefacts stand out in the levels, and sharp ones in the innovations.
    for values in (levels, innovations):
        for course in _spiky_courses(values, calm):
            checkpoint()
            found = _artefact(values, (levels, innovations), course, calm)
            if found and (calm & ~found[0]).sum() >= (1 - _MOST_SHARE) * present.sum():
                calm, holders = calm & ~found[0], holders | found[1]
    outside = np.where(calm, series[holders][:_N_PATTERNS], np.nan)
    if not holders.any() or any(map(is_chaotic, outside)):  # chaos makes such events by itself
        return None
    return present & ~calm, holders


def _spiky_courses(values: np.ndarray, calm: np.ndarray) -> list[np.ndarray]:
    """The projections with the largest fourth moments (Cardoso 1989), if a row is extreme."""
    rows = _centred(values, calm)[:, calm]
    weights = sphering(rows)
    sphered = weights @ rows
    sizes = np.einsum("ct,ct->t", sphered, sphered)
    if sizes.max() < _CORE**2:
        return []
    directions = np.linalg.eigh((sphered * sizes) @ sphered.T)[1].T[::-1][:_N_PATTERNS]
    courses = directions @ sphered
    for _ in range(3):  # fixed-point steps towards the greatest kurtosis (Hyvärinen 1999)
        directions = (courses * courses * courses) @ sphered.T / len(sizes) - 3 * directions
        directions /= np.linalg.norm(directions, axis=1, keepdims=True) + 1e-300
        courses = directions @ sphered
    # Chance gives a normal course a kurtosis of 3, with a variance of 24 over the rows.
    is_spiky = np.mean(np.square(courses * courses), axis=1) > 3 + 6 * math.sqrt(24 / len(sizes))
    peaks = np.abs(rows[:, np.abs(courses).argmax(axis=1)]) / (rows.std(axis=1)[:, None] + 1e-300)
    is_spiky &= (peaks > _LARGE).sum(axis=0) > 1  # else it is one channel's own
    return list(np.tensordot(directions[is_spiky] @ weights, values, 1))


def _artefact(
    values: np.ndarray, views: tuple[np.ndarray, np.ndarray], course: np.ndarray, usable: np.ndarray
) -> tuple[np.ndarray, np.ndarray] | None:
    """The episodes in which ``course`` is large, and their channels, if they are an artefact.

    ``views`` are the levels and the innovations, and ``values`` is one of them.
    """
    calm = usable
    for _ in range(2):
        episodes = _episodes(course, calm) & usable
        calm = usable & ~episodes
        if not episodes.any() or calm.sum() < (1 - _MOST_SHARE) * usable.sum():
            return None
        centred = _centred(values, calm)
        outside = centred[:, calm]
        weights = sphering(outside)
        inside = weights @ centred[:, episodes]
        sizes, directions = np.linalg.eigh(inside @ inside.T / inside.shape[1])
        filters = directions.T @ weights
        course = np.tensordot(filters[-1], centred, 1)

    # No direction of a normal recording reaches this by chance.
    n, n_calm = len(filters), outside.shape[1]
    extreme = (math.sqrt(n) + math.sqrt(2 * math.log(n_calm))) / (1 - math.sqrt(n / n_calm))
    pattern = outside @ course[calm] / n_calm / (outside.std(axis=1) + 1e-300)
    holders = pattern**2 * sizes[-1] > _LARGE
    peaks = np.abs(centred[:, episodes]).max(axis=1) / (outside.std(axis=1) + 1e-300)
    n_extreme = np.count_nonzero(holders & (peaks > 1 + math.sqrt(2 * math.log(n_calm))))
    if n < 2 or np.abs(course[episodes]).max() < extreme or n_extreme < 2:
        return None
    # The largest variance that so few rows show by chance (Marchenko and Pastur 1967). The levels
    # get more room, since their rows are not independent.
    ordinary = _ORDINARY * (1 + math.sqrt(n / episodes.sum())) ** 2
    for view, most in zip(views, (_ORDINARY * ordinary, ordinary), strict=True):
        along = np.tensordot(filters, _centred(view, calm), 1)
        others = sphering(along[:-1, calm]) @ along[:-1, episodes]
        is_large = np.mean(along[-1, episodes] ** 2) > _LARGE * along[-1, calm].var()
        if not is_large or np.linalg.eigvalsh(others @ others.T)[-1] > most * others.shape[1]:
            return None
    return episodes, holders


def _episodes(course: np.ndarray, calm: np.ndarray) -> np.ndarray:
    """The runs of large values of a ``(trial, time)`` course, with their tails."""
    from scipy.ndimage import binary_dilation, binary_propagation

    size = np.abs(course - np.median(course[calm]))
    size /= np.median(size[calm]) / 0.6745 + 1e-100
    in_time = np.ones((1, 3), dtype=bool)
    runs = binary_propagation(size > _CORE, in_time, size > _TAIL)
    return binary_dilation(runs, in_time, _MARGIN)


def _centred(values: np.ndarray, calm: np.ndarray) -> np.ndarray:
    return values - values.mean(axis=(1, 2), keepdims=True, where=calm)
