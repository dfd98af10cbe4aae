"""Which of a few thousand points lie in a box, by bitsets.

In the maximum norm, the points near a centre along one variable are a run of that variable's
sort order. With the bitset of its r smallest points for every r, a run is the XOR of two rows, a
box is the AND of runs, and a count is a popcount. Points are numbered along variable 0, so a box
touches only a window of each row.

Values are whole numbers held as floats, so the edges ``centre ± radius`` are exact. Each kernel
makes one pass over many boxes, which keeps its loop free of branches that depend on the data.
"""

from typing import Any, NamedTuple

import numpy as np

from tetoolkit._runtime.compilation import inlined, inner
from tetoolkit.estimators.knn._lanes import (
    LANES,
    count_below,
    count_bits,
    lane,
    load,
    opaque,
    splat,
    store,
)

CHUNK = 64 * LANES  # points in one vector of words
_CELLS_PER_POINT = 4
_ONE_HOT = np.packbits(np.eye(CHUNK + 1, CHUNK, dtype=bool), axis=1, bitorder="little")
_ONE_HOT = _ONE_HOT.view("<i8").astype(np.int64)


class Index(NamedTuple):
    """A set of points, sorted and tabled along each variable."""

    values: np.ndarray  # (variable, point)
    ordered: np.ndarray  # (variable, rank), ending in infinities
    order: np.ndarray  # (variable, rank): the point
    squash: np.ndarray  # (variable, 2): the centre and the scale of the cells
    first_rank: np.ndarray  # (variable, cell)
    table: np.ndarray  # (variable, rank, word): the points of lower rank
    cells: np.ndarray  # scratch


class Boxes(NamedTuple):
    """Boxes around points. With a Theiler window, time is one more variable of the index."""

    n_variables: int  # without time
    point: np.ndarray  # (box,): the point at the centre
    radius: np.ndarray  # (box,)
    time_radius: np.ndarray  # (box,)
    centres: np.ndarray  # scratch
    rows: np.ndarray  # (box, 2 * variable): where in Index.table each run starts and ends
    low: np.ndarray  # (box,): where the run along variable 0 starts
    high: np.ndarray  # (box,): and ends
    words: np.ndarray  # a queue, see list_words
    labels: np.ndarray


def aligned(shape: tuple[int, ...], dtype: type) -> np.ndarray:
    """An empty array of 8-byte items that starts on a cache line."""
    size = int(np.prod(shape))
    spare: np.ndarray = np.empty(size + 8, dtype)
    return spare[-spare.ctypes.data % 64 // 8 :][:size].reshape(shape)


def new_index(n_variables: int, n_points: int) -> Index:
    """Room to index up to ``n_points``, and to look up as many boxes at once."""
    return Index(
        np.empty((n_variables, n_points)),
        np.empty((n_variables, n_points + LANES)),
        np.empty((n_variables, n_points), np.uint16),
        np.empty((n_variables, 2)),
        np.empty((n_variables, _CELLS_PER_POINT * n_points + 2), np.uint16),
        aligned((n_variables, n_points + 1, -(-n_points // CHUNK) * LANES), np.int64),
        np.empty(2 * n_points, np.uint32),
    )


def new_boxes(n_variables: int, n_points: int, theiler: int, n_slots: int) -> Boxes:
    """Room for a box around each point, and to queue ``n_slots`` points of each."""
    n_words = n_points // 64 + LANES
    n_entries = n_points * min(n_slots, n_words) + 2 * n_words
    return Boxes(
        n_variables,
        np.empty(n_points, np.uint32),
        np.empty(n_points),
        np.full(n_points, theiler + 1.0),
        np.empty(n_points),
        np.empty((n_points, 2 * (n_variables + (theiler > 0))), np.uint32),
        np.empty(n_points, np.uint16),
        np.empty(n_points, np.uint16),
        np.empty(n_entries, np.int64),
        np.empty(n_entries, np.uint32),
    )


@inlined
def _cell(value: float, centre: float, scale: np.float32, half: np.float32) -> np.uint32:
    """A cell number that never falls as ``value`` rises, and spreads heavy tails too."""
    offset = np.float32(value - centre)
    outward = half * (np.float32(1) - scale / (abs(offset) + scale))  # never rounds below 0
    outward = outward if outward < half else half  # NaN must not become an address
    return np.uint32(np.int32(half + (outward if offset > 0 else -outward)))


@inner
def sort_variable(index: Index, variable: int, n: int) -> None:
    """Sort the first ``n`` values of one variable by dealing them into cells."""
    values, ordered, order = index.values[variable], index.ordered[variable], index.order[variable]
    first_rank, cells = index.first_rank[variable], index.cells
    n_probes = min(n, 11)
    for probe in range(n_probes):
        ordered[probe] = values[(2 * probe + 1) * n // (2 * n_probes)]
    _shell_sort(ordered, order, n_probes, 1)
    centre = ordered[n_probes // 2]
    scale = np.float32(max(0.8 * (ordered[n_probes * 9 // 10] - ordered[n_probes // 10]), 1.0))
    index.squash[variable, 0], index.squash[variable, 1] = centre, scale
    half = np.float32((len(first_rank) - 2) // 2)
    for point in range(n):
        cells[point] = _cell(values[point], centre, scale, half)
    for cell in range(len(first_rank)):
        first_rank[cell] = 0
    for point in range(n):
        first_rank[cells[point]] += 1
    fullest = np.uint16(0)
    for cell in range(len(first_rank)):
        fullest = first_rank[cell] if first_rank[cell] > fullest else fullest
    end = np.int64(0)
    for cell in range(len(first_rank)):
        end += first_rank[cell]
        first_rank[cell] = end
    for point in range(n):
        place = np.uint16(first_rank[cells[point]] - 1)
        first_rank[cells[point]] = place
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
    """Sort one variable and fill its table."""
    sort_variable(index, variable, n)
    order, table = index.order[variable], index.table[variable]
    n_words = table.shape[1]
    for word in range(0, n_words, LANES):
        lower = splat(0)
        store(table, word, lower)
        for rank in range(n):
            place = min(np.uint64(order[rank] - 64 * word), np.uint64(CHUNK))
            lower = lower | load(_ONE_HOT, LANES * np.int64(place))
            store(table, (rank + 1) * n_words + word, lower)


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
    centres = boxes.centres
    radii = boxes.radius if variable < boxes.n_variables else boxes.time_radius
    ordered, first_rank, cells = index.ordered[variable], index.first_rank[variable], index.cells
    centre, scale = index.squash[variable, 0], np.float32(index.squash[variable, 1])
    half = np.float32((len(first_rank) - 2) // 2)
    for box in range(n):
        cells[2 * box] = _cell(centres[box] - radii[box] + 1, centre, scale, half)
        cells[2 * box + 1] = _cell(centres[box] + radii[box], centre, scale, half)
    n_words, first_row = index.table.shape[2], variable * index.table.shape[1]
    rows = boxes.rows[:, 2 * variable :]
    for box in range(n):
        low = _rank(ordered, first_rank, cells[2 * box], centres[box] - radii[box] + 1)
        high = _rank(ordered, first_rank, cells[2 * box + 1], centres[box] + radii[box])
        rows[box, 0], rows[box, 1] = (first_row + low) * n_words, (first_row + high) * n_words
        if variable == 0:
            boxes.low[box], boxes.high[box] = low, high


@inlined
def _rank(ordered: np.ndarray, first_rank: np.ndarray, cell: np.uint32, edge: float) -> int:
    """How many values lie below ``edge``."""
    low = np.int64(first_rank[cell])
    below = count_below(load(ordered, low), splat(edge))
    if below < LANES:
        return low + below
    size = first_rank[cell + 1] - low
    while size > LANES:
        step = size >> 1
        low += step if ordered[np.uint64(low + step - 1)] < edge else 0
        size -= step
    return low + count_below(load(ordered, low), splat(edge))


@inlined
def _within(table: np.ndarray, rows: np.ndarray, first: int, end: int, word: int, bits: Any) -> Any:
    """``bits`` cut down to the runs of the variables from ``first`` up to ``end``."""
    while first < end:
        low, high = rows[np.uint64(2 * first)], rows[np.uint64(2 * first + 1)]
        bits = bits & (load(table, low + word) ^ load(table, high + word))
        first = opaque(first + 1)
    return bits


@inlined
def _eligible(table: np.ndarray, rows: np.ndarray, n_variables: int, word: int) -> Any:
    """Every point outside the Theiler window."""
    everything = splat(-1)
    if len(table) == n_variables:
        return everything
    return everything ^ _within(table, rows, n_variables, n_variables + 1, word, everything)


@inner
def count_marginals(
    index: Index, boxes: Boxes, n: int, n_given: int, n_y: int, counts: np.ndarray
) -> None:
    """Count each box's points in the spaces (given), (given, y) and (given, x).

    Variables are in the order given, y, x. With nothing given, the first count means nothing.
    """
    table, first_x, n_variables = index.table, n_given + n_y, boxes.n_variables
    n_words = table.shape[2]
    if n_given == 0 and n_y == 1 and len(table) == 2:  # the runs are the answer
        for box in range(n):
            rows = boxes.rows[box]
            counts[1, box] = np.uint32(rows[1] - rows[0]) // np.uint32(n_words)
            counts[2, box] = np.uint32(rows[3] - rows[2]) // np.uint32(n_words)
        return
    for box in range(n):
        rows, packed = boxes.rows[box], splat(0)
        word, end = boxes.low[box] // CHUNK * LANES, np.int64(boxes.high[box])
        if n_given == 0:
            word, end = 0, 64 * n_words
        while 64 * word < end:
            near = _within(table, rows, 0, n_given, word, _eligible(table, rows, n_variables, word))
            near_y = count_bits(_within(table, rows, n_given, first_x, word, near))
            near_x = count_bits(_within(table, rows, first_x, n_variables, word, near))
            packed = packed + count_bits(near) + (near_y << splat(16)) + (near_x << splat(32))
            word += LANES
        total = lane(packed, 0) + lane(packed, 1) + lane(packed, 2) + lane(packed, 3)
        for space in range(3):
            counts[space, box] = (total >> 16 * space) & 0xFFFF


@inlined
def list_words(index: Index, boxes: Boxes, box: int, label: int, length: int) -> tuple[int, int]:
    """Queue one box's non-empty words, each with ``label`` plus the number of its first point.

    Returns the new length of the queue and the number of points in the box.
    """
    table, rows, n_variables, count = index.table, boxes.rows[box], boxes.n_variables, 0
    word, end = boxes.low[box] // CHUNK * LANES, boxes.high[box]
    while 64 * word < end:
        eligible = _eligible(table, rows, n_variables, word)
        inside = _within(table, rows, 0, n_variables, word, eligible)
        for offset in range(LANES):
            bits = lane(inside, offset)
            boxes.words[np.uint64(length)] = bits
            boxes.labels[np.uint64(length)] = label + 64 * (word + offset)
            length += bits != 0
            count += count_bits(bits)
        word += LANES
    return length, count
