"""Each point's distance to its k-th neighbour, among the points of one index.

A box around each point is resized until it holds a little over k points. Only those are
measured, and a selection network picks the k-th distance for several points at once.
"""

import functools
from typing import NamedTuple

import numpy as np

from tetoolkit._runtime.compilation import inlined, inner
from tetoolkit.estimators.knn._boxes import (
    Boxes,
    Index,
    list_words,
    new_boxes,
    new_index,
    place_boxes,
)
from tetoolkit.estimators.knn._lanes import (
    LANES,
    aligned,
    count_bits,
    gap,
    larger,
    largest_of_each,
    load,
    lowest_bit,
    smaller,
    splat,
    store,
)

_TILE = 4 * LANES  # points that pass through the selection network together
_POINTS_AT_ONCE = 64 * _TILE  # few enough for their lists to stay in the cache
_BITS_PER_VISIT = 4
_MOST_ROUNDS = 200
_EVERYWHERE = 2.0**59
FAR_POINT = 1e300  # which fills the empty slots


class RadiusSearch(NamedTuple):
    """The settings, the answer and the scratch space of a search."""

    needed: int  # the neighbour to find, counting the point itself unless a window hides it
    network: np.ndarray  # (comparator, 2)
    radius: np.ndarray  # (point,): the answer
    nearest: np.ndarray  # (point, needed) if all the distances up to it are wanted, else empty
    log_spacing: np.ndarray  # (variable, point): how sparse the variable is around the point
    log_guess: np.ndarray  # (point,): the radius that the spacings suggest
    log_error: np.ndarray  # (point,): how far off that was, over earlier members of a batch
    # The next three cover only the points that are being searched at once.
    bracket: np.ndarray  # (point, 2): radii known to be too small and too large
    found: np.ndarray  # (point, slot): the points in its box
    n_found: np.ndarray  # (point,)
    points: np.ndarray  # (point, variable), padded to whole lanes, and with one far point
    distances: np.ndarray  # (slot, point of a tile)


Workspace = tuple[Index, Boxes, RadiusSearch]


def new_workspace(n_variables: int, n_points: int, k: int, theiler: int) -> Workspace:
    """All the memory that the kernels need for up to ``n_points``."""
    needed = k + (theiler == 0)
    n_slots, at_once = 2 * needed + 2, min(n_points, _POINTS_AT_ONCE)
    points = aligned((n_points + 1, -(-n_variables // LANES) * LANES), np.float64)
    points[:-1], points[-1] = 0.0, FAR_POINT
    search = RadiusSearch(
        needed,
        _selection_network(n_slots, needed),
        np.empty(n_points),
        np.empty((0, 0)),
        np.empty((n_variables, n_points), np.float32),
        np.empty(n_points, np.float32),
        np.zeros(n_points, np.float32),
        np.empty((at_once, 2)),
        np.zeros((at_once + _TILE, 2 * n_slots + _BITS_PER_VISIT), np.uint16),
        np.zeros(at_once + _TILE, np.uint16),
        points,
        aligned((n_slots, _TILE), np.float64),
    )
    index = new_index(n_variables + (theiler > 0), n_points)
    return index, new_boxes(n_variables, n_points, theiler, at_once * n_slots), search


@functools.cache
def _selection_network(n_slots: int, needed: int) -> np.ndarray:
    """The comparators of Batcher's odd-even merge sort that the first ``needed`` slots rest on."""
    powers = [1 << exponent for exponent in range((n_slots - 1).bit_length())]
    comparators = [
        (low, low + step)
        for run in powers
        for step in reversed([power for power in powers if power <= run])
        for first in range(step % run, n_slots - step, 2 * step)
        for low in range(first, min(first + step, n_slots - step))
        if low // (2 * run) == (low + step) // (2 * run)
    ]
    live, kept = set(range(needed)), []
    for pair in reversed(comparators):
        if live.intersection(pair):
            live.update(pair)
            kept.append(pair)
    return np.array(kept[::-1], dtype=np.uint32) * np.uint32(_TILE)


@inlined
def _log2(value: float) -> np.float32:
    """Good to 0.01, which is enough to guess a radius."""
    bits = np.float32(value).view(np.int32)  # which grows about as the logarithm
    unit = np.float32(2.0**-23)
    fraction = np.float32(np.int32(bits & 0x7FFFFF)) * unit
    bend = np.float32(0.346) * fraction * (np.float32(1) - fraction)
    return np.float32(bits) * unit - np.float32(127) + bend


@inlined
def _exp2(exponent: np.float32) -> float:
    """The inverse of `_log2`, as a whole number from 1 to about 2**60."""
    exponent = exponent if exponent > np.float32(0) else np.float32(0)
    exponent = exponent if exponent < np.float32(60) else np.float32(60)
    fraction = exponent - np.floor(exponent)
    bend = np.float32(0.34) * fraction * (np.float32(1) - fraction)
    bits = (exponent + np.float32(127) - bend) * np.float32(2.0**23)
    return np.floor(np.int32(bits).view(np.float32))


@inner
def record_variable(index: Index, search: RadiusSearch, variable: int, n: int) -> None:
    """Copy an indexed variable, and record its local spacing for the first guess of the radii."""
    ordered, order, log_spacing = index.ordered[variable], index.order[variable], search.log_spacing
    values, points, n_variables = index.values[variable], search.points, len(log_spacing)
    for point in range(n):
        points[point, variable] = values[point]
    # Half the side of a box that would hold the neighbours if the variables were independent.
    reach = max(1, int(0.5 * n * min(1.0, search.needed / n) ** (1 / n_variables)))
    spacing = log_spacing[variable]
    for rank in range(n):
        low, high = max(rank - reach, 0), min(rank + reach, n - 1)
        span = ordered[np.uint64(high)] - ordered[np.uint64(low)] + 1
        spacing[order[rank]] = np.float32(span * reach) / np.float32(high - low)
    for point in range(n):
        spacing[point] = _log2(spacing[point])


@inner
def find_radii(index: Index, boxes: Boxes, search: RadiusSearch, n: int, n_earlier: int) -> None:
    """Fill ``search.radius``. ``n_earlier`` searches of this batch have tuned the first guess."""
    n_variables, guess, error = len(search.log_spacing), search.log_guess, search.log_error
    per_variable = np.float32(1 / n_variables)
    for point in range(n):
        guess[point] = 0
    for variable in range(n_variables):
        for point in range(n):
            guess[point] += search.log_spacing[variable, point] * per_variable
    aim = 0.5 * (search.needed * len(search.distances)) ** 0.5 + 0.75 * search.needed
    log_margin = _log2(aim / search.needed) * per_variable
    for start in range(0, n, _POINTS_AT_ONCE):
        size = min(n - start, _POINTS_AT_ONCE)
        for box in range(size):
            at = np.uint64(start + box)
            boxes.radius[box] = _exp2(guess[at] + error[at] + log_margin)
        _gather(boxes, search, _fit_boxes(index, boxes, search, start, size, aim))
        _select(search, start, size)
    weight = np.float32(1 / min(n_earlier + 1, 6))
    for point in range(n):
        error[point] += weight * (_log2(search.radius[point]) - guess[point] - error[point])


@inner
def _fit_boxes(
    index: Index, boxes: Boxes, search: RadiusSearch, start: int, n: int, aim: float
) -> int:
    """Resize each box until it holds enough points and not too many. Returns the queue's length."""
    pending, trial, bracket, counts = boxes.point, boxes.radius, search.bracket, boxes.counts[0]
    n_variables, needed, n_slots = len(search.log_spacing), search.needed, len(search.distances)
    for point in range(n):
        pending[point], search.n_found[point] = start + point, 0
        bracket[point, 0], bracket[point, 1] = 0.0, np.inf
    n_pending, length = n, int(np.int64(0))
    step_size, log_aim = np.float32(1.1 / n_variables), _log2(aim)
    for _ in range(_MOST_ROUNDS):
        place_boxes(index, boxes, n_pending, index.values)
        n_missed = 0
        for box in range(n_pending):
            point = pending[box]
            longer, count = list_words(index, boxes, box, (point - start) << 16, length)
            fits = np.uint64(count - needed) <= np.uint64(n_slots - needed)
            length = longer if fits else length
            missed = np.uint64(n_missed)
            pending[missed], trial[missed], counts[missed] = point, trial[box], count
            n_missed += not fits
        n_pending = 0
        for box in range(n_missed):
            point, radius, count = pending[box], trial[box], counts[box]
            known = bracket[np.uint64(point - start)]
            known[np.uint64(count > n_slots)] = radius
            low, high = known[0], known[1]
            # More points than slots lie at exactly this distance, or the window hides too many.
            if high - low <= 1 or low >= _EVERYWHERE:
                continue
            radius = _exp2(_log2(radius) + step_size * (log_aim - _log2(count)))
            if not low < radius < high:
                radius = np.floor(0.5 * (low + min(high, 4 * low + 4)))
            pending[np.uint64(n_pending)], trial[np.uint64(n_pending)] = point, radius
            n_pending += 1
        if n_pending == 0:
            break
        step_size = min(step_size * np.float32(1.4), np.float32(8))
    return length


@inner
def _gather(boxes: Boxes, search: RadiusSearch, length: int) -> None:
    """Turn queued words into each point's list. A word with many bits takes several passes."""
    words, labels, found, n_found = boxes.words, boxes.labels, search.found, search.n_found
    while length > 0:
        n_left = 0
        for entry in range(length):
            bits, label = words[entry], labels[entry]
            point, first = np.uint64(label >> 16), label & 0xFFFF
            slot = n_found[point]
            n_found[point] = slot + min(count_bits(bits), _BITS_PER_VISIT)
            for extra in range(_BITS_PER_VISIT):
                found[point, np.uint64(slot + extra)] = first + lowest_bit(bits)
                bits &= bits - 1
            words[np.uint64(n_left)], labels[np.uint64(n_left)] = bits, label
            n_left += bits != 0
        length = n_left


@inner
def _select(search: RadiusSearch, start: int, n: int) -> None:
    """The ``needed``-th smallest distance in each point's list."""
    found, points, distances = search.found, search.points, search.distances
    n_slots, width, far = len(distances), points.shape[1], len(points) - 1
    for point in range(n):
        for slot in range(search.n_found[point], search.n_found[point] + n_slots, LANES):
            store(found, point * found.shape[1] + slot, splat(np.uint16(far)))
    for tile in range(0, n, _TILE):
        for first in range(tile, min(tile + _TILE, n), LANES):
            a, b, c, d = found[first], found[first + 1], found[first + 2], found[first + 3]
            for part in range(0, width, LANES):
                at_a = load(points, (start + first) * width + part)
                at_b = load(points, min(start + first + 1, far) * width + part)
                at_c = load(points, min(start + first + 2, far) * width + part)
                at_d = load(points, min(start + first + 3, far) * width + part)
                for slot in range(n_slots):
                    distance = largest_of_each(
                        gap(at_a, load(points, a[slot] * width + part)),
                        gap(at_b, load(points, b[slot] * width + part)),
                        gap(at_c, load(points, c[slot] * width + part)),
                        gap(at_d, load(points, d[slot] * width + part)),
                    )
                    place = slot * _TILE + first - tile
                    if part > 0:
                        distance = larger(distance, load(distances, place))
                    store(distances, place, distance)
        for comparator in range(len(search.network)):
            low, high = search.network[comparator, 0], search.network[comparator, 1]
            for offset in range(0, _TILE, LANES):
                one, other = load(distances, low + offset), load(distances, high + offset)
                store(distances, low + offset, smaller(one, other))
                store(distances, high + offset, larger(one, other))
        for point in range(tile, min(tile + _TILE, n)):
            radius = distances[search.needed - 1, point - tile]
            radius = radius if search.n_found[point] > 0 else search.bracket[point, 0]
            search.radius[start + point] = max(radius, 1.0)
            for slot in range(search.nearest.shape[1]):
                search.nearest[start + point, slot] = distances[slot, point - tile]
