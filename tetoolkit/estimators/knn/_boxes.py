"""Which points lie in a box, by bitsets.

In the maximum norm, the points near a centre along one variable are a run of that variable's
sort order. With the bitset of its r smallest points for every r, a run is the XOR of two rows, a
box is the AND of runs, and a count is a popcount.

Points are numbered along variable 0 and cut into chunks of 256, so a box touches only a few
chunks. Each chunk has its own table of bitsets, and `Index.table_row` leads from a rank among all
the points to the row of each chunk's table.

Values are whole numbers held as floats, so the edges ``centre ± radius`` are exact. Each kernel
makes one pass over many boxes, which keeps its loop free of branches that depend on the data.
"""

from typing import Any, NamedTuple

import numpy as np

from tetoolkit._runtime.compilation import inlined, inner
from tetoolkit.estimators.knn._lanes import (
    LANES,
    aligned,
    count_below,
    count_bits,
    lane,
    load,
    opaque,
    prefetch,
    splat,
    store,
)

CHUNK = 64 * LANES  # points in one vector of words
_ROWS = CHUNK + 1  # in one chunk's table
_BAND = 4 * LANES  # chunks whose rows fill one vector
_BUCKETS_PER_POINT = 4
_BOXES_AHEAD = 4
_FIRST_BITS = np.packbits(np.tri(_ROWS, CHUNK, -1, dtype=bool), axis=1, bitorder="little")
_FIRST_BITS = _FIRST_BITS.view("<i8").astype(np.int64)
_ONE_BIT = _FIRST_BITS[1:] ^ _FIRST_BITS[:-1]
_ONE_ROW = np.eye(_BAND + 1, _BAND, dtype=np.uint16).view(np.int64)


class Index(NamedTuple):
    """A set of points, sorted and tabled along each variable."""

    values: np.ndarray  # (variable, point)
    ordered: np.ndarray  # (variable, rank), ending in infinities
    order: np.ndarray  # (variable, rank): the point
    bucket_scale: np.ndarray  # (variable, 2): the centre and the scale of the buckets
    first_rank: np.ndarray  # (variable, bucket)
    table: np.ndarray  # (variable, row, word): the first points of a chunk in the sort order
    table_row: np.ndarray  # flat (variable, band, rank, chunk): the row of the lower ranks
    row_words: np.ndarray  # the same memory as (variable, band, rank, word)
    buckets: np.ndarray  # scratch


class Boxes(NamedTuple):
    """Boxes around points. With a Theiler window, time is one more variable of the index."""

    n_variables: int  # without time
    point: np.ndarray  # (box,): the point at the centre
    radius: np.ndarray  # (box,)
    time_radius: np.ndarray  # (box,)
    centres: np.ndarray  # scratch
    rows: np.ndarray  # (box, 2 * variable): where in Index.table_row each run starts and ends
    low: np.ndarray  # (box,): where the run along variable 0 starts
    high: np.ndarray  # (box,): and ends
    counts: np.ndarray  # (space, box): the points in it, see count_marginals
    words: np.ndarray  # a queue, see list_words
    labels: np.ndarray


def new_index(n_variables: int, n_points: int) -> Index:
    """Room for ``n_points`` and as many boxes. Ranks and rows have 16 bits: at most 65,280."""
    n_chunks = -(-n_points // CHUNK)
    row_words = aligned((n_variables, -(-n_chunks // _BAND), n_points + 1, LANES), np.int64)
    table_row = row_words.view(np.uint16)
    table_row[:, :, 0] = (np.arange(table_row[0, :, 0].size) * _ROWS).reshape(-1, _BAND)
    table = aligned((n_variables, n_chunks * _ROWS, LANES), np.int64)
    table[:, ::_ROWS] = 0
    return Index(
        np.empty((n_variables, n_points)),
        np.empty((n_variables, n_points + LANES)),
        np.empty((n_variables, n_points), np.uint16),
        np.empty((n_variables, 2)),
        np.empty((n_variables, _BUCKETS_PER_POINT * n_points + 2), np.uint16),
        table,
        table_row.reshape(-1),
        row_words,
        np.empty(2 * n_points, np.uint32),
    )


def new_boxes(n_variables: int, n_points: int, theiler: int, n_queued: int) -> Boxes:
    """Room for a box around each point, and to queue ``n_queued`` words."""
    n_entries = n_queued + 2 * (n_points // 64 + LANES)
    return Boxes(
        n_variables,
        np.empty(n_points, np.uint32),
        np.empty(n_points),
        np.full(n_points, theiler + 1.0),
        np.empty(n_points),
        np.empty((n_points, 2 * (n_variables + (theiler > 0))), np.uint32),
        np.empty(n_points, np.uint16),
        np.empty(n_points, np.uint16),
        np.empty((3, n_points), np.int32),
        np.empty(n_entries, np.int64),
        np.empty(n_entries, np.uint32),
    )


@inlined
def _bucket(value: float, centre: float, scale: np.float32, half: np.float32) -> np.uint32:
    """The bucket of ``value``. It rises with the value, more slowly in the tails."""
    offset = np.float32(value - centre)
    outward = half * (np.float32(1) - scale / (abs(offset) + scale))  # never rounds below 0
    outward = outward if outward < half else half  # also keeps NaN from becoming an index
    return np.uint32(np.int32(half + (outward if offset > 0 else -outward)))


@inner
def sort_variable(index: Index, variable: int, n: int) -> None:
    """Sort the first ``n`` values of one variable by a counting sort into buckets."""
    values, ordered, order = index.values[variable], index.ordered[variable], index.order[variable]
    first_rank, buckets = index.first_rank[variable], index.buckets
    n_probes = min(n, 11)
    for probe in range(n_probes):
        ordered[probe] = values[(2 * probe + 1) * n // (2 * n_probes)]
    _shell_sort(ordered, order, n_probes, np.int64(1))
    centre = ordered[n_probes // 2]
    scale = np.float32(max(0.8 * (ordered[n_probes * 9 // 10] - ordered[n_probes // 10]), 1.0))
    index.bucket_scale[variable, 0], index.bucket_scale[variable, 1] = centre, scale
    half = np.float32((len(first_rank) - 2) // 2)
    for point in range(n):
        buckets[point] = _bucket(values[point], centre, scale, half)
    for bucket in range(len(first_rank)):
        first_rank[bucket] = 0
    for point in range(n):
        first_rank[buckets[point]] += 1
    fullest = np.uint16(0)
    for bucket in range(len(first_rank)):
        fullest = first_rank[bucket] if first_rank[bucket] > fullest else fullest
    end = np.int64(0)
    for bucket in range(len(first_rank)):
        end += first_rank[bucket]
        first_rank[bucket] = end
    for point in range(n):
        place = np.uint16(first_rank[buckets[point]] - 1)
        first_rank[buckets[point]] = place
        ordered[place], order[place] = values[point], point
    _shell_sort(ordered, order, n, np.int64(fullest))
    for rank in range(n, n + LANES):
        ordered[rank] = np.inf


@inner
def _shell_sort(values: np.ndarray, labels: np.ndarray, n: int, furthest_move: int) -> None:
    step = 1
    while 9 * step < furthest_move:
        step = 3 * step + 1
    while step > 0:
        for last in range(step, n):
            value = values[np.uint64(last)]
            if value < values[np.uint64(last - step)]:
                label, place = labels[last], last
                while place >= step and value < values[place - step]:
                    values[place], labels[place] = values[place - step], labels[place - step]
                    place -= step
                values[place], labels[place] = value, label
        step //= 3


@inner
def index_variable(index: Index, variable: int, n: int) -> None:
    """Sort one variable and fill its table. Variable 0 needs none: see `_along_first`."""
    sort_variable(index, variable, n)
    if variable == 0:
        return
    order, table, last_row = index.order[variable], index.table[variable], index.buckets
    for chunk in range(len(table) // _ROWS):
        last_row[chunk] = chunk * _ROWS * LANES
    for rank in range(n):
        its_chunk = np.uint64(order[rank] >> 8)
        at = np.int64(last_row[its_chunk])
        store(table, at + LANES, load(table, at) | load(_ONE_BIT, LANES * (order[rank] & 255)))
        last_row[its_chunk] = at + LANES
    for band in range(index.row_words.shape[1]):
        words = index.row_words[variable, band]
        rows = load(words, 0)
        for rank in range(n):
            place = min(np.uint64((order[rank] >> 8) - band * _BAND), np.uint64(_BAND))
            rows = rows + load(_ONE_ROW, LANES * np.int64(place))
            store(words, (rank + 1) * LANES, rows)


@inner
def place_boxes(index: Index, boxes: Boxes, n: int, values: np.ndarray) -> None:
    """Find the runs strictly within ``n`` boxes, whose centres are points of ``values``."""
    for variable in range(len(index.values)):
        along = values[variable]
        for box in range(n):
            boxes.centres[box] = along[boxes.point[box]]
        _find_runs(index, boxes, n, variable)


@inlined
def _find_runs(index: Index, boxes: Boxes, n: int, variable: int) -> None:
    centres, buckets = boxes.centres, index.buckets
    radii = boxes.radius if variable < boxes.n_variables else boxes.time_radius
    ordered, first_rank = index.ordered[variable], index.first_rank[variable]
    centre, scale = index.bucket_scale[variable, 0], np.float32(index.bucket_scale[variable, 1])
    half = np.float32((len(first_rank) - 2) // 2)
    for box in range(n):
        buckets[2 * box] = _bucket(centres[box] - radii[box] + 1, centre, scale, half)
        buckets[2 * box + 1] = _bucket(centres[box] + radii[box], centre, scale, half)
    first_row = variable * index.row_words.shape[1] * index.row_words.shape[2]
    rows = boxes.rows[:, 2 * variable :]
    for box in range(n):
        low = _rank(ordered, first_rank, buckets[2 * box], centres[box] - radii[box] + 1)
        high = _rank(ordered, first_rank, buckets[2 * box + 1], centres[box] + radii[box])
        rows[box, 0], rows[box, 1] = (first_row + low) * _BAND, (first_row + high) * _BAND
        if variable == 0:
            boxes.low[box], boxes.high[box] = low, high


@inlined
def _rank(ordered: np.ndarray, first_rank: np.ndarray, bucket: np.uint32, edge: float) -> int:
    """How many values lie below ``edge``."""
    low = np.int64(first_rank[bucket])
    below = count_below(load(ordered, low), splat(edge))
    if below < LANES:
        return low + below
    size = first_rank[bucket + 1] - low
    while size > LANES:
        step = size >> 1
        low += step if ordered[np.uint64(low + step - 1)] < edge else 0
        size -= step
    return low + count_below(load(ordered, low), splat(edge))


@inlined
def _run_rows(index: Index, rows: np.ndarray, variable: int, chunk: int) -> tuple[int, int]:
    """The rows of a chunk's table at the two ends of a run. Their difference counts its points."""
    place = np.uint64((chunk & -_BAND) * index.row_words.shape[2] + (chunk & (_BAND - 1)))
    low, high = rows[np.uint64(2 * variable)], rows[np.uint64(2 * variable + 1)]
    return index.table_row[place + low], index.table_row[place + high]


@inlined
def _within(index: Index, rows: np.ndarray, first: int, end: int, chunk: int, bits: Any) -> Any:
    """A chunk's ``bits`` cut down to the runs of the variables from ``first`` up to ``end``."""
    while first < end:
        table, (low, high) = index.table[np.uint64(first)], _run_rows(index, rows, first, chunk)
        bits = bits & (load(table, LANES * low) ^ load(table, LANES * high))
        first = opaque(first + 1)
    return bits


@inlined
def _along_first(boxes: Boxes, box: int, chunk: int) -> Any:
    """A chunk's points in the run of variable 0, along which they are numbered."""
    low, high = max(boxes.low[box] - CHUNK * chunk, 0), min(boxes.high[box] - CHUNK * chunk, CHUNK)
    return load(_FIRST_BITS, LANES * min(low, CHUNK)) ^ load(_FIRST_BITS, LANES * max(high, 0))


@inlined
def _prefetch_rows(index: Index, boxes: Boxes, box: int) -> None:
    """Fetch the rows of a later box, which in a large index are seldom in the cache."""
    _, n_bands, n_ranks, _ = index.row_words.shape
    if n_bands > 1 and box + _BOXES_AHEAD < len(boxes.low):
        later = np.uint64(box + _BOXES_AHEAD)
        first = (boxes.low[later] // CHUNK & -_BAND) * n_ranks
        last = (boxes.high[later] // CHUNK & -_BAND) * n_ranks
        edge = 2
        while edge < boxes.rows.shape[1]:
            prefetch(index.table_row, boxes.rows[later, np.uint64(edge)] + first)
            prefetch(index.table_row, boxes.rows[later, np.uint64(edge)] + last)
            edge = opaque(edge + 1)


@inlined
def _eligible(index: Index, rows: np.ndarray, n_variables: int, chunk: int) -> Any:
    """A chunk's points outside the Theiler window."""
    everything = splat(-1)
    if len(index.table) == n_variables:
        return everything
    return everything ^ _within(index, rows, n_variables, n_variables + 1, chunk, everything)


@inner
def count_marginals(index: Index, boxes: Boxes, n: int, n_given: int, n_y: int) -> None:
    """Count each box's points in the spaces (given), (given, y) and (given, x).

    Variables are in the order given, y, x. With nothing given, the first count means nothing.
    """
    first_x, n_variables, counts = n_given + n_y, boxes.n_variables, boxes.counts
    if n_given == 0 and n_y == 1 and len(index.table) == 2:  # the runs are the answer
        for box in range(n):
            rows = boxes.rows[box]
            counts[1, box] = np.uint32(rows[1] - rows[0]) // np.uint32(_BAND)
            counts[2, box] = np.uint32(rows[3] - rows[2]) // np.uint32(_BAND)
        return
    is_three = n_given == 1 and len(index.table) == 3
    for box in range(n):
        _prefetch_rows(index, boxes, box)
        rows, packed = boxes.rows[box], splat(0)
        chunk, end = boxes.low[box] // CHUNK, np.int64(boxes.high[box])
        if n_given == 0:
            chunk, end = 0, index.table.shape[1] // _ROWS * CHUNK
        whole: Any = 0
        while CHUNK * chunk < end:
            if is_three and boxes.low[box] <= CHUNK * chunk <= end - CHUNK:  # all of it is near
                y_low, y_high = _run_rows(index, rows, first_x - 1, chunk)
                x_low, x_high = _run_rows(index, rows, first_x, chunk)
                whole += CHUNK + (np.int64(y_high - y_low) << 16) + (np.int64(x_high - x_low) << 32)
                chunk += 1
                continue
            along = _along_first(boxes, box, chunk)
            near = _eligible(index, rows, n_variables, chunk)
            near = _within(index, rows, 1, n_given, chunk, near & along if n_given else near)
            near_y = count_bits(_within(index, rows, max(n_given, 1), first_x, chunk, near & along))
            near_x = count_bits(_within(index, rows, first_x, n_variables, chunk, near))
            packed = packed + count_bits(near) + (near_y << splat(16)) + (near_x << splat(32))
            chunk += 1
        total = whole + lane(packed, 0) + lane(packed, 1) + lane(packed, 2) + lane(packed, 3)
        for space in range(3):
            counts[space, box] = (total >> 16 * space) & 0xFFFF


@inlined
def list_words(index: Index, boxes: Boxes, box: int, label: int, length: int) -> tuple[int, int]:
    """Queue one box's non-empty words, each with ``label`` plus the number of its first point.

    Returns the new length of the queue and the number of points in the box.
    """
    _prefetch_rows(index, boxes, box)
    rows, n_variables, count = boxes.rows[box], boxes.n_variables, 0
    chunk, end = boxes.low[box] // CHUNK, boxes.high[box]
    while CHUNK * chunk < end:
        inside = _eligible(index, rows, n_variables, chunk) & _along_first(boxes, box, chunk)
        inside = _within(index, rows, 1, n_variables, chunk, inside)
        for offset in range(LANES):
            bits = lane(inside, offset)
            boxes.words[np.uint64(length)] = bits
            boxes.labels[np.uint64(length)] = label + CHUNK * chunk + 64 * offset
            length += bits != 0
            count += count_bits(bits)
        chunk += 1
    return length, count
