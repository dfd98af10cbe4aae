"""Trials that were cut from one recording and share samples, as epochs and sliding windows do."""

import numpy as np

_LEVELS = 1000  # that a typical change from one sample to the next is rounded to
_LEAST_CORRELATION = 0.3  # of shared stretches that were filtered or binned apart
_HASH_FACTOR = np.int64(0x2545F4914F6CDD1D)


def shared_starts(values: np.ndarray, claimed: np.ndarray | None, rate: float) -> np.ndarray | None:
    """Where each trial of ``(channel, trial, time)`` values starts on one clock; None if apart.

    Starts are in samples divided by ``rate``. Those that the input ``claimed`` hold if the values
    confirm them. Otherwise the trials are searched for stretches that differ only by a baseline.
    """
    if values.shape[1] < 2 or values.shape[2] < 3:
        return None
    changes, starts = _changes(values), None
    if claimed is not None and claimed.dtype.kind in "iuf":
        starts = _confirmed(changes, claimed * rate)
    starts = _matched(changes) if starts is None else starts
    return None if starts is None else starts / rate


def each_once(starts: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """The ``chosen`` (trial, time) points without repeats. The copy with the longest past stays."""
    order = np.argsort(starts, kind="stable")
    rank, time = np.nonzero(chosen[order])
    first = np.unique(starts[order][rank] + time, return_index=True)[1]
    kept = np.zeros(chosen.shape, dtype=bool)
    kept[order[rank[first]], time[first]] = True
    return kept


def _changes(values: np.ndarray) -> np.ndarray:
    """One mixture of the channels' changes, of size near 1, and NaN where all are missing."""
    mixture = np.zeros_like(values[0, :, 1:], dtype=float)
    is_missing = np.ones(mixture.shape, dtype=bool)
    for number, channel in enumerate(values):
        change = np.subtract(channel[:, 1:], channel[:, :-1], dtype=float)
        is_missing &= (absent := np.isnan(change))
        change[absent] = 0
        # The weights differ, since channels may sum to zero.
        mixture += change * (np.sin(1 + number**2) / (np.abs(change).mean() or 1))
    return np.where(is_missing, np.nan, mixture / np.sqrt(len(values)))


def _confirmed(changes: np.ndarray, claimed: np.ndarray) -> np.ndarray | None:
    """The starts, if the stretches that should be shared are alike.

    Claims can be wrong: MNE numbers made-up epochs 0, 1, 2, and each session restarts its clock.
    """
    changes, n_times = np.nan_to_num(changes), changes.shape[1] + 1
    changes -= changes.mean(axis=0) * (len(changes) > 3)  # an evoked response is no evidence
    for order in (np.argsort(claimed, kind="stable"), np.arange(len(claimed))):
        shifts = np.diff(claimed[order]).round()
        shifts = np.where((shifts >= 0) & (shifts < n_times), shifts, 2 * n_times).astype(int)
        position = np.arange(n_times - 1)
        tails = changes[order[:-1]][position >= shifts[:, None]]
        heads = changes[order[1:]][position < n_times - 1 - shifts[:, None]]
        if size := np.linalg.norm(tails) * np.linalg.norm(heads):
            chance = 3 / np.sqrt(len(tails))
            if tails @ heads / size > _LEAST_CORRELATION + chance:
                return np.append(0, shifts.cumsum())[np.argsort(order)]
    return None


def _matched(changes: np.ndarray) -> np.ndarray | None:
    """The starts, from finding each trial's beginning inside another trial."""
    (n_trials, n_changes), is_missing = changes.shape, np.isnan(changes)
    codes = np.round(np.nan_to_num(changes) * _LEVELS).astype(np.int64)
    bins = codes % (100 * _LEVELS)
    surprise = np.log(codes.size / np.bincount(bins.ravel()).clip(1))[bins] * ~is_missing
    needed = 4 * np.log(codes.size)  # a stretch that holds less, in nats, can recur by chance
    if surprise.sum(axis=1).max() < needed:
        return None
    hashes, run = codes, 1
    while 2 * run < min(needed / surprise[~is_missing].mean(), n_changes):
        hashes, run = hashes[:, :-run] * (_HASH_FACTOR + 2 * run) + hashes[:, run:], 2 * run
    heads, owners, counts = np.unique(hashes[:, 0], return_index=True, return_counts=True)
    later = hashes[:, 1:].T  # by time, so that the nearest trial is found first
    nearest = heads.searchsorted(later).clip(max=len(heads) - 1)
    # Trials that begin alike follow one stimulus, or are silent.
    times, trials = np.nonzero((heads[nearest] == later) & (counts[nearest] == 1))
    found, first = np.unique(owners[nearest[times, trials]], return_index=True)
    parent, starts = np.arange(n_trials), np.zeros(n_trials, dtype=np.int64)
    for trial, other, shift in zip(found, trials[first], times[first] + 1, strict=True):
        differs = np.abs(changes[trial, :-shift] - changes[other, shift:]) > 1 / _LEVELS
        information = surprise[trial, :-shift] @ ~is_missing[other, shift:]
        if trial != other and not differs.any() and information >= needed:
            parent[trial], starts[trial] = other, shift
    if np.count_nonzero(starts) < n_trials / 20:
        return None
    for _ in range(n_trials.bit_length()):  # follow each chain to its first trial
        starts, parent = starts + starts[parent], parent[parent]
    return starts + parent * 2 * codes.size
