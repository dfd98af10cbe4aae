"""Counting kernels. Symbols are bytes, as ``(variable, row)``; a *code* joins them row by row.

No table has more than a few slots for each row, however many states are possible.
"""

import numpy as np

from tetoolkit._runtime.compilation import inner, kernel

_BLOCK = 4096  # rows coded at a time, so that they stay in the first-level cache
_N_LOG_N = np.arange(1024) * np.log(np.maximum(np.arange(1024), 1))


@kernel
def narrow(values: np.ndarray, lowest: float, out: np.ndarray) -> bool:
    """Write ``values - lowest`` into the bytes ``out``, and tell whether nothing was lost."""
    lost = 0
    for i in range(len(values)):
        above = values[i] - lowest
        if isinstance(lowest, float):
            byte = np.int32(above if 0 <= above <= 255 else 0)
            out[i] = byte
            lost |= byte != above
        else:
            out[i] = above
            lost |= np.int64(above) & ~255
    return lost == 0


@inner
def _n_log_n(count: int) -> float:
    return _N_LOG_N[np.uint32(count)] if count < len(_N_LOG_N) else count * np.log(count)


@inner
def _alphabet(symbols: np.ndarray) -> int:
    top = np.uint8(0)
    for i in range(len(symbols)):
        top = max(top, symbols[i])
    return int(top) + 1


@inner
def _append(code: np.ndarray, symbols: np.ndarray, alphabet: int) -> None:
    for i in range(len(symbols)):
        code[i] = code[i] * np.uint32(alphabet) + symbols[i]


@inner
def _n_slots(n_rows: int) -> int:
    slots = 4096
    while slots < 2 * n_rows:
        slots *= 2
    return slots


@kernel
def _rehash(code: np.ndarray, symbols: np.ndarray, slots: int) -> None:
    """Append ``symbols`` to codes that have no room left: each pair becomes its hash slot."""
    keys = np.full(slots, -1, np.int64)
    for i in range(len(code)):
        key = np.int64(code[i]) * 256 + symbols[i]
        slot = (key * 0x2545F4914F6CDD1D >> 32) & (slots - 1)
        while keys[slot] != key and keys[slot] >= 0:
            slot = (slot + 1) & (slots - 1)
        keys[slot] = key
        code[i] = slot


@kernel
def _renumber(code: np.ndarray, size: int) -> int:
    """Number the codes that occur 0, 1, 2, ... in order of appearance; return how many."""
    number = np.zeros(size, np.uint32)
    n_seen = 0
    for i in range(len(code)):
        if number[code[i]] == 0:
            n_seen += 1
            number[code[i]] = n_seen
        code[i] = number[code[i]] - 1
    return n_seen


@kernel
def _join(code: np.ndarray, size: int, variables: np.ndarray) -> int:
    """Append ``variables`` to codes below ``size``; return the new bound, at most `_n_slots`."""
    slots = _n_slots(len(code))
    for v in range(len(variables)):
        alphabet = _alphabet(variables[v])
        if size * alphabet > slots:
            size = _renumber(code, size)
        if size * alphabet > slots:
            _rehash(code, variables[v], slots)
            size = slots
        else:
            _append(code, variables[v], alphabet)
            size *= alphabet
    return size


@kernel
def _joined_sum(
    base: np.ndarray, size: int, variables: np.ndarray, code: np.ndarray, counts: np.ndarray
) -> float:
    """The sum of n log n over the states of ``base`` joined with ``variables``.

    ``code`` receives the joined codes. ``counts`` is all zeros, before and after.
    """
    for i in range(len(code)):
        code[i] = base[i]
    _join(code, size, variables)
    for i in range(len(code)):
        counts[code[i]] += 1
    total = 0.0
    for i in range(len(code)):
        total += _n_log_n(counts[code[i]])
        counts[code[i]] = 0
    return total


@kernel
def sparse_cmi(x: np.ndarray, y: np.ndarray, given: np.ndarray) -> np.ndarray:
    """I(x; y | given) of each member, from the states that occur."""
    n_rows = x.shape[2]
    counts = np.zeros(_n_slots(n_rows), np.uint32)
    z = np.zeros(n_rows, np.uint32)
    yz, code = np.zeros(n_rows, np.uint32), np.zeros(n_rows, np.uint32)
    z_sum = _joined_sum(z, np.int64(1), given, z, counts)
    z_size = _renumber(z, len(counts))
    yz_sum, yz_size = 0.0, z_size
    values = np.zeros(len(x))
    for m in range(len(x)):
        if m < len(y):
            yz_sum = _joined_sum(z, z_size, y[m], yz, counts)
            yz_size = _renumber(yz, len(counts))
        xz_sum = _joined_sum(z, z_size, x[m], code, counts)
        xyz_sum = _joined_sum(yz, yz_size, x[m], code, counts)
        values[m] = ((xyz_sum - yz_sum) - (xz_sum - z_sum)) / n_rows
    return values


@kernel
def dense_cmi(
    x: np.ndarray, y: np.ndarray, given: np.ndarray, x_symbols: int, y_symbols: int, z_symbols: int
) -> np.ndarray:
    """I(x; y | given) of each member, from one pass into a table of all possible states."""
    n_rows = x.shape[2]
    n_x, n_y, n_z = x_symbols ** x.shape[1], y_symbols ** y.shape[1], z_symbols ** len(given)
    counts, by_x = np.zeros(n_z * n_y * n_x, np.uint32), np.zeros(n_x, np.uint32)
    block = np.zeros(min(n_rows, _BLOCK), np.uint32)
    values = np.zeros(len(x))
    for m in range(len(x)):
        for start in range(0, n_rows, _BLOCK):
            stop = min(start + _BLOCK, n_rows)
            for i in range(stop - start):
                block[i] = 0
            for v in range(len(given)):
                _append(block, given[v][start:stop], z_symbols)
            for v in range(y.shape[1]):
                _append(block, y[m % len(y), v][start:stop], y_symbols)
            for v in range(x.shape[1]):
                _append(block, x[m, v][start:stop], x_symbols)
            for i in range(stop - start):
                counts[block[i]] += 1
        total, cell = 0.0, 0
        for _ in range(n_z):
            z_count = 0
            for _ in range(n_y):
                yz_count = 0
                for a in range(n_x):
                    count = counts[np.uint32(cell + a)]
                    counts[np.uint32(cell + a)] = 0
                    total += _n_log_n(count)
                    yz_count += count
                    by_x[a] += count
                cell += n_x
                total -= _n_log_n(yz_count)
                z_count += yz_count
            total += _n_log_n(z_count)
            for a in range(n_x):
                total -= _n_log_n(by_x[a])
                by_x[a] = 0
        values[m] = total / n_rows
    return values


@kernel
def states(variables: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's joint state, numbered from 0; and each state's count and first row."""
    code = np.zeros(variables.shape[1], np.uint32)
    n_states = _renumber(code, _join(code, np.int64(1), variables))
    counts, row = np.zeros(n_states, np.uint32), np.zeros(n_states, np.uint32)
    for i in range(len(code) - 1, -1, -1):
        counts[code[i]] += 1
        row[code[i]] = i
    return code, counts, row
