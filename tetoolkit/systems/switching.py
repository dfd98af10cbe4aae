"""Systems for local measures: coupling that switches on and off, copied bits, an automaton."""

from typing import Any

import numpy as np

from tetoolkit._runtime.errors import InputError, whole_number
from tetoolkit._runtime.limits import MAX_CHANNELS, MAX_LAG, check_memory
from tetoolkit.systems.base import Realization, Slider, System, aligned
from tetoolkit.systems.flaws import Rng

_BURN_IN = 50


def coupled(n_samples: int, *, coupling: float, n_stretches: int, **_: Any) -> np.ndarray:
    """When the link is on: in every second one of ``n_stretches`` equal stretches."""
    n_stretches = whole_number("n_stretches", n_stretches, 2)
    return (np.arange(n_samples) * n_stretches // n_samples % 2 == 1) & (coupling != 0)


def _check_probabilities(**values: float) -> None:
    for name, value in values.items():
        if not 0 <= value <= 1:
            raise InputError(f"In this system {name} is a probability from 0 to 1, not {value:g}.")


def _pair(source: np.ndarray, target: np.ndarray, is_linked: bool) -> Realization:
    """The source may start earlier than the target."""
    return np.array([source[-len(target) :], target]), np.array([[False, is_linked], [False] * 2])


def _switching(
    n_samples: int, rng: Rng, coupling: float, noise: float, delay: int = 1, n_stretches: int = 6
) -> Realization:
    from scipy.signal import lfilter

    delay = whole_number("delay", delay, 1, MAX_LAG)
    is_on = np.pad(coupled(n_samples, coupling=coupling, n_stretches=n_stretches), (_BURN_IN, 0))
    source = lfilter([1], [1, -0.5], rng.standard_normal(len(is_on) + delay))
    drive = coupling * is_on * source[:-delay] + noise * rng.standard_normal(len(is_on))
    return _pair(source, lfilter([1], [1, -0.5], drive)[_BURN_IN:], coupling != 0)


def _reversing(
    n_samples: int, rng: Rng, coupling: float, noise: float, n_stretches: int = 6
) -> Realization:
    forward = np.pad(coupled(n_samples, coupling=1, n_stretches=n_stretches), (_BURN_IN, 0))
    x = rng.standard_normal((2, len(forward))) * [[1], [noise]]
    for t in range(1, len(forward)):
        target = int(forward[t])
        x[:, t] += 0.5 * x[:, t - 1]
        x[target, t] += coupling * x[1 - target, t - 1]
    return x[:, _BURN_IN:], ~np.eye(2, dtype=bool) & (coupling != 0)


def _switching_symbols(
    n_samples: int,
    rng: Rng,
    coupling: float,
    noise: float,
    n_symbols: int = 4,
    n_stretches: int = 6,
) -> Realization:
    _check_probabilities(coupling=coupling, noise=noise)
    n_symbols = whole_number("n_symbols", n_symbols, 2, 256)
    source, fresh = rng.integers(n_symbols, size=(2, n_samples + 1))
    is_on = coupled(n_samples, coupling=coupling, n_stretches=n_stretches)
    copies = is_on & (rng.random(n_samples) < coupling)
    changes = copies | (rng.random(n_samples) < noise)
    last_change = np.maximum.accumulate(np.arange(n_samples) * changes)
    return _pair(source, np.where(copies, source[:-1], fresh[1:])[last_change], coupling > 0)


def _bits(n_samples: int, rng: Rng, coupling: float, noise: float, delay: int = 1) -> Realization:
    _check_probabilities(coupling=coupling, noise=noise)
    delay = whole_number("delay", delay, 1, MAX_LAG)
    source, coins = rng.integers(2, size=(2, n_samples + delay))
    target = np.where(rng.random(n_samples) < coupling, source[:-delay], coins[delay:])
    return _pair(source, target ^ (rng.random(n_samples) < noise), coupling > 0 and noise != 0.5)


def _automaton(
    n_samples: int, rng: Rng, coupling: float, noise: float, rule: int = 54, n_channels: int = 32
) -> Realization:
    _check_probabilities(coupling=coupling, noise=noise)
    n_cells = whole_number("n_channels", n_channels, 3, MAX_CHANNELS)
    check_memory(32.0 * n_cells * n_samples, "This automaton", "Use fewer cells or samples.")
    table = (whole_number("rule", rule, 0, 255) >> np.arange(8) & 1).reshape(2, 2, 2)
    ring = np.arange(n_cells)
    neighbours = np.array([np.roll(ring, 1), np.roll(ring, -1)])
    sees = rng.random((n_samples, n_cells)) < coupling
    flips = rng.random((n_samples, n_cells)) < noise
    cells = np.empty((n_samples, n_cells), np.int64)
    cells[0] = rng.integers(2, size=n_cells)
    for t in range(1, n_samples):
        left, right = cells[t - 1, neighbours] * sees[t]
        cells[t] = table[left, cells[t - 1], right] ^ flips[t]
    truth = np.zeros((n_cells, n_cells), bool)
    for side, axis in zip(neighbours, (0, 2), strict=True):
        truth[side, ring] = coupling > 0 and noise != 0.5 and np.diff(table, axis=axis).any()
    return np.ascontiguousarray(cells.T), truth


SWITCHING = {
    "switching": System(
        "Coupling that switches on and off",
        aligned(
            r"x_1(t) = 0.5\,x_1(t-1) + e_1(t)",
            r"x_2(t) = 0.5\,x_2(t-1) + c\,\mathrm{on}(t)\,x_1(t-1) + \sigma e_2(t)",
        ),
        _switching,
        max_lag=2,
        schedule=coupled,
    ),
    "reversing": System(
        "A link that reverses",
        aligned(
            r"x_1(t) = 0.5\,x_1(t-1) + c\,(1 - \mathrm{on}(t))\,x_2(t-1) + e_1(t)",
            r"x_2(t) = 0.5\,x_2(t-1) + c\,\mathrm{on}(t)\,x_1(t-1) + \sigma e_2(t)",
        ),
        _reversing,
        max_lag=2,
        schedule=coupled,
    ),
    "switching_symbols": System(
        "Symbols that are copied on and off",
        r"x_2(t) = \begin{cases} x_1(t-1) & \text{with probability } c\,\mathrm{on}(t) \\ "
        r"\text{a random symbol} & \text{else, with probability } \sigma \\ "
        r"x_2(t-1) & \text{otherwise} \end{cases}",
        _switching_symbols,
        max_lag=2,
        coupling=Slider(0.8, 0.0, 1.0),
        noise=Slider(1.0, 0.1, 1.0),
        schedule=coupled,
    ),
    "bits": System(
        "Copied bits",
        r"x_2(t) = x_1(t-1) \text{ with probability } c \text{, else a coin; flipped with "
        r"probability } \sigma",
        _bits,
        max_lag=2,
        coupling=Slider(1.0, 0.0, 1.0),
        noise=Slider(0.0, 0.0, 0.45),
    ),
    "automaton": System(
        "An elementary cellular automaton",
        r"x_i(t) = \mathrm{rule}(x_{i-1}, x_i, x_{i+1})(t-1) \text{; neighbours seen with "
        r"probability } c \text{, flipped with probability } \sigma",
        _automaton,
        max_lag=1,
        coupling=Slider(1.0, 0.0, 1.0),
        noise=Slider(0.0, 0.0, 0.2),
    ),
}
