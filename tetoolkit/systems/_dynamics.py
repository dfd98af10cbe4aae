"""Kernels that step maps and flows forward in time."""

import math

import numpy as np

from tetoolkit._runtime.compilation import kernel

#: What a factor of a term does to a past value. "e" is the target's own noise instead.
SHAPES = ("one", "", "square", "abs", "sign", "tanh", "sin", "cos", "e")
_ONE, _LINEAR, _SQUARE, _ABS, _SIGN, _TANH, _SIN, _COS, _NOISE = range(len(SHAPES))
LORENZ, ROSSLER = range(2)


@kernel
def iterate_map(
    values: np.ndarray, start: int, targets: np.ndarray, weights: np.ndarray, factors: np.ndarray
) -> bool:
    """Add the terms to ``(time, channel)`` noise, in place. False if the run escapes.

    A term is its weight times two factors, each given as (shape, source, lag, gain).
    """
    noise = np.empty(values.shape[1])
    for t in range(start, len(values)):
        for channel in range(len(noise)):
            noise[channel] = values[t, channel]
        for term in range(len(targets)):
            product = weights[term]
            for i in range(2):
                shape = factors[term, i, 0]
                if shape == _ONE:
                    break
                x = factors[term, i, 3] * values[t - factors[term, i, 2], factors[term, i, 1]]
                if shape == _LINEAR:
                    product *= x
                elif shape == _SQUARE:
                    product *= x * x
                elif shape == _ABS:
                    product *= abs(x)
                elif shape == _SIGN:
                    product *= math.copysign(1.0, x)
                elif shape == _TANH:
                    product *= math.tanh(x)
                elif shape == _SIN:
                    product *= math.sin(x)
                elif shape == _COS:
                    product *= math.cos(x)
                else:
                    product *= noise[targets[term]]
            if not math.isfinite(product):
                return False
            values[t, targets[term]] += product
    return True


@kernel
def integrate_chain(
    flow: int, state: np.ndarray, coupling: float, dt: float, n_steps: int, values: np.ndarray
) -> None:
    """Runge-Kutta integration of ``(oscillator, 3)`` states, each x pulled towards the one before.

    ``values`` is ``(time, oscillator)``. It comes with the kick that x gets after each ``n_steps``
    steps, and leaves with x.
    """
    slope = np.zeros(state.shape)
    total = np.zeros(state.shape)
    for t in range(len(values)):
        for stage in range(4 * n_steps):
            ahead = (0.0, 0.5, 0.5, 1.0)[stage % 4] * dt
            weight = (1.0, 2.0, 2.0, 1.0)[stage % 4] * dt / 6
            driver = 0.0
            for i in range(len(state)):
                x = state[i, 0] + ahead * slope[i, 0]
                y = state[i, 1] + ahead * slope[i, 1]
                z = state[i, 2] + ahead * slope[i, 2]
                if flow == LORENZ:
                    dx, dy, dz = 10 * (y - x), 28 * x - y - x * z, x * y - 8 / 3 * z
                else:
                    omega = 1.015 - 0.03 * i
                    dx, dy, dz = -omega * y - z, omega * x + 0.15 * y, 0.2 + z * (x - 10)
                slope[i, 0] = dx + coupling * (driver - x) if i else dx
                slope[i, 1] = dy
                slope[i, 2] = dz
                driver = x
                for axis in range(3):
                    total[i, axis] += weight * slope[i, axis]
                    if stage % 4 == 3:
                        state[i, axis] += total[i, axis]
                        total[i, axis] = 0.0
        for i in range(len(state)):
            state[i, 0] += values[t, i]
            values[t, i] = state[i, 0]


@kernel
def integrate_lorenz96(
    values: np.ndarray, forcing: float, coupling: float, dt: float, n_steps: int
) -> None:
    """Fill ``(time, channel)`` values from row 0 on, ``n_steps`` Runge-Kutta steps apart."""
    n = values.shape[1]
    slope, ahead = np.zeros(n), np.zeros(n)
    state, total = np.zeros(n), np.zeros(n)
    for t in range(1, len(values)):
        for stage in range(4 * n_steps):
            for i in range(n):
                if stage % 4 == 0:
                    state[i] = total[i] = total[i] if stage else values[t - 1, i]
                ahead[i] = state[i] + (0.0, 0.5, 0.5, 1.0)[stage % 4] * dt * slope[i]
            for i in range(n):
                advection = (ahead[(i + 1) % n] - ahead[i - 2]) * ahead[i - 1]
                slope[i] = coupling * advection - ahead[i] + forcing
                total[i] += (1.0, 2.0, 2.0, 1.0)[stage % 4] * dt / 6 * slope[i]
        for i in range(n):
            values[t, i] = total[i]
