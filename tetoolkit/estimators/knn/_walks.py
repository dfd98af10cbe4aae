"""Kernels that walk from a point through the others, nearest in the shared variables first.

The members of a batch share y and the given variables. No point is nearer in the joint space
than it is in those, so a walk ends once that distance passes the k-th nearest found. `WIDTH`
members take each walk together, one in each lane.

Values are rounded to whole numbers from 0 to `SPAN`, which moves a distance by less than 1. The
counts are therefore exact if only one distance, the radius itself, lies within 1 of the radius.
Where there are more, the local value is left `OPEN`, to be computed in full precision.
"""

from typing import Any, NamedTuple

import numpy as np

from tetoolkit._runtime.compilation import inlined, inner, kernel
from tetoolkit.estimators.knn._direct import OPEN
from tetoolkit.estimators.knn._lanes import (
    WIDTH,
    aligned,
    count_bits,
    gap,
    is_below,
    lane,
    lane_flags,
    larger,
    largest_lane,
    load,
    smaller,
    splat,
    store,
)

SPAN = 1 << 29
FAR = 1 << 30  # beyond every distance
_BUCKETS = 64
_STEPS_AT_ONCE = 16
# For each byte of lane flags, the numbers of the flagged lanes first.
_FLAGS = np.arange(256)[:, None] >> np.arange(WIDTH) & 1
_FLAGGED_LANES = np.argsort(-_FLAGS, kind="stable").astype(np.int32)


class Walks(NamedTuple):
    """The scratch space of the walks from one point."""

    in_given: np.ndarray  # (point,): its distance in the given variables
    in_y: np.ndarray
    in_shared: np.ndarray  # the larger of the two
    found: np.ndarray  # points within some distance
    shared_route: np.ndarray  # points by `in_shared`, in buckets
    given_route: np.ndarray  # points by `in_given`, in buckets
    bucket_start: np.ndarray  # (bucket + 1,), in the route sorted last
    offers: np.ndarray  # (step, lane)
    nearest: np.ndarray  # (group, k + 1, lane): the smallest distances, the point's own included
    n_steps: np.ndarray  # (group,): how far along `shared_route` it has come
    unit: float  # what a distance of 1 was before the rounding


def new_walks(n_groups: int, n_points: int, k: int, unit: float) -> Walks:
    """Room for the walks of ``n_groups`` groups of `WIDTH` members."""
    by_point = aligned((6, (n_points // WIDTH + 3) * WIDTH), np.int32)
    bucket_start, n_steps = np.empty(_BUCKETS + 2, np.uint32), np.empty(n_groups, np.int64)
    offers = aligned((_STEPS_AT_ONCE + 4, WIDTH), np.int32)
    nearest = aligned((n_groups, k + 1, WIDTH), np.int32)
    return Walks._make((*by_point, bucket_start, offers, nearest, n_steps, unit))


@inlined
def _all(value: int) -> Any:
    return splat(np.int32(value))


@inner
def _measure(shared: np.ndarray, n_given: int, point: int, low: int, high: int, w: Walks) -> None:
    """Fill the distances from ``point`` to the points from ``low`` to ``high``."""
    for variable in range(len(shared)):
        values, distances = shared[variable], w.in_given if variable < n_given else w.in_y
        centre, kept = splat(values[point]), _all(-(variable != 0 and variable != n_given))
        for at in range(low, high, WIDTH):
            store(distances, at, larger(gap(load(values, at), centre), load(distances, at) & kept))
    for at in range(low, high, WIDTH):
        store(w.in_shared, at, larger(load(w.in_given, at), load(w.in_y, at)))


@inner
def _sort_shell(
    distances: np.ndarray, low: int, high: int, inside: int, reach: int, route: np.ndarray, w: Walks
) -> int:
    """Fill ``route`` with the points at a distance from ``inside`` up to ``reach``, by bucket.

    A point's bucket is its distance shifted right by the number that is returned.
    """
    found, start, n_found, shift = w.found, w.bucket_start, 0, 0
    for at in range(low, high, WIDTH):
        these = load(distances, at)
        flags = lane_flags(is_below(_all(inside - 1), these) & is_below(these, _all(reach)))
        for first in range(0, WIDTH, 8):
            byte = flags >> first & 255
            store(found, n_found, load(_FLAGGED_LANES, WIDTH * byte) + _all(at + first))
            n_found += count_bits(byte)
    while reach >> shift >= _BUCKETS:
        shift += 1
    for bucket in range(len(start)):
        start[bucket] = 0
    for entry in range(n_found):
        start[np.uint32(distances[np.uint32(found[entry])] >> shift)] += 1
    end = 0
    for bucket in range(len(start)):
        end += start[bucket]
        start[bucket] = end
    for entry in range(n_found):
        its_bucket = np.uint32(distances[np.uint32(found[entry])] >> shift)
        start[its_bucket] -= 1
        route[start[its_bucket]] = found[entry]
    return shift


@inlined
def _walk(
    x: np.ndarray, point: int, step: int, end: int, shift: int, nearest: np.ndarray, w: Walks
) -> int:
    """Take a group along the shared route until no later point can count, and return the step."""
    route, distances, offers = w.shared_route, w.in_shared, w.offers
    centre, radius = load(x, point * WIDTH), load(nearest, nearest.size - WIDTH)
    while step < end:
        floor = distances[np.uint32(route[step])] >> shift << shift
        if not lane_flags(is_below(_all(floor - 2), radius)):
            break
        last, n_offers = min(step + _STEPS_AT_ONCE, end), 0
        for at in range(step, last):
            other = np.uint32(route[np.uint64(at)])
            offer = larger(gap(load(x, other * WIDTH), centre), splat(distances[other]))
            store(offers, n_offers, offer)
            n_offers += WIDTH if lane_flags(is_below(offer, radius)) else 0
        for spare in range(3):
            store(offers, n_offers + spare * WIDTH, _all(FAR))
        for at in range(0, n_offers, 4 * WIDTH):  # insert four offers in each pass
            a, b = load(offers, at), load(offers, at + WIDTH)
            c, d = load(offers, at + 2 * WIDTH), load(offers, at + 3 * WIDTH)
            for place in range(0, nearest.size, WIDTH):
                radius = load(nearest, place)
                radius, a = smaller(radius, a), larger(radius, a)
                radius, b = smaller(radius, b), larger(radius, b)
                radius, c = smaller(radius, c), larger(radius, c)
                radius, d = smaller(radius, d), larger(radius, d)
                store(nearest, place, radius)
        step = last
    return step


@inlined
def _fill_local(
    x: np.ndarray,
    point: int,
    radius: Any,
    n_shared: int,
    shift: int,
    psi: np.ndarray,
    local: np.ndarray,
    w: Walks,
) -> int:
    """Fill one group's local values, and return the steps that the counts took.

    Each count has a lower and an upper bound, from a radius that is a little less or more.
    """
    less, more, centre = radius - _all(1), radius + _all(2), load(x, point * WIDTH)
    n_sure = np.int64(w.bucket_start[max(-largest_lane(_all(0) - less), 0) >> shift])
    n_steps = np.int64(w.bucket_start[(largest_lane(more) >> shift) + 1])
    given_low = given_high = _all(n_sure)
    x_low = x_high = y_low = y_high = _all(0)
    for step in range(n_sure):  # these points are near in the given variables in every lane
        in_x = gap(load(x, np.uint32(w.given_route[step]) * WIDTH), centre)
        x_low, x_high = x_low - is_below(in_x, less), x_high - is_below(in_x, more)
    for step in range(n_sure, n_steps):
        other = np.uint32(w.given_route[np.uint64(step)])
        in_given, in_x = splat(w.in_given[other]), gap(load(x, other * WIDTH), centre)
        near = is_below(in_given, more)
        given_low, given_high = given_low - is_below(in_given, less), given_high - near
        x_low = x_low - (near & is_below(in_x, less))
        x_high = x_high - (near & is_below(in_x, more))
    for step in range(n_shared):
        other = np.uint32(w.shared_route[step])
        near, in_y = is_below(splat(w.in_given[other]), more), splat(w.in_y[other])
        y_low = y_low - (near & is_below(in_y, less))
        y_high = y_high - (near & is_below(in_y, more))
    on_edge = given_high - given_low  # 1 if a given variable sets the radius
    n_on_edges = on_edge + (x_high - x_low) + (y_high - y_low)
    for member in range(WIDTH):
        if lane(n_on_edges, member) == 1:
            with_y, with_x = lane(y_low - on_edge, member), lane(x_low - on_edge, member)
            apart = psi[np.uint32(with_y)] + psi[np.uint32(with_x)]
            local[member] = psi[np.uint32(lane(given_low, member))] - apart
        else:
            local[member] = OPEN + lane(more, member) * w.unit
    return int(n_steps) + 2 * n_shared


@kernel
def walk_points(
    x: np.ndarray,
    shared: np.ndarray,
    n_given: int,
    points: np.ndarray,
    psi: np.ndarray,
    w: Walks,
    local: np.ndarray,
) -> int:
    """Fill ``local`` at ``points`` as `estimate_batch` does, and return the steps of all walks.

    ``x`` is (group, point, lane) and ``local`` is (point, group, lane). ``shared`` holds the given
    variables and then y, sorted along the first and padded with `WIDTH` points at ``-FAR``.
    """
    n, nearest, last = x.shape[1], w.nearest, w.nearest[0].size - WIDTH
    total, guess = 0, 0
    for point in points:
        for at in range(0, nearest.size, WIDTH):
            store(nearest, at, _all(FAR - 2))
        # The route grows by shells until it holds every point that some member needs.
        inside, reach, needed, length = 0, guess + 2, FAR, 0
        low = high = 0
        while inside < needed:
            low = np.searchsorted(shared[0, :n], shared[0, point] - reach) // WIDTH * WIDTH
            high = np.searchsorted(shared[0, :n], shared[0, point] + reach)
            _measure(shared, n_given, point, low, high, w)
            shift = _sort_shell(w.in_shared, low, high, inside, reach, w.shared_route[length:], w)
            end, needed = length + w.bucket_start[-1], 0
            for group in range(len(x)):
                if largest_lane(load(nearest[group], last)) + 2 > inside:
                    w.n_steps[group] = _walk(x[group], point, length, end, shift, nearest[group], w)
                needed = max(needed, largest_lane(load(nearest[group], last)) + 2)
            inside, reach, length = reach, min(needed, reach + reach // 2), end
        # The first reach follows the radii of recent points, in steps that no outlier upsets.
        guess = needed if guess == 0 else min(int(guess * (1.1 if needed > guess else 0.95)), SPAN)
        shift = _sort_shell(w.in_given, low, high, np.int64(0), needed, w.given_route, w)
        total += length + w.bucket_start[-1] + (high - low) * len(shared) // WIDTH
        for group in range(len(x)):
            radius, out = load(nearest[group], last), local[point, group]
            total += _fill_local(x[group], point, radius, w.n_steps[group], shift, psi, out, w)
    return total
