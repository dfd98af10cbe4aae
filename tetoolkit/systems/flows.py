"""Chaotic systems in continuous time: chains of three oscillators, and Lorenz-96."""

import math
from functools import partial

import numpy as np

from tetoolkit._runtime.errors import InputError, real_number, whole_number
from tetoolkit._runtime.limits import MAX_CHANNELS
from tetoolkit.systems import _dynamics
from tetoolkit.systems.base import Realization, Slider, System, aligned

_N_OSCILLATORS = 3
_BURN_IN = 1000


def _chain(
    flow: int,
    start: tuple[tuple[float, ...], tuple[float, ...]],
    interval: float,
    n_steps: int,
    n_samples: int,
    rng: np.random.Generator,
    coupling: float,
    noise: float,
) -> Realization:
    """Sample every ``interval``, in ``n_steps`` steps each, from a point in the box ``start``."""
    state = rng.uniform(*start, (_N_OSCILLATORS, 3))
    kicks = rng.standard_normal((_BURN_IN + n_samples, _N_OSCILLATORS))
    values = noise * math.sqrt(interval) * kicks
    _dynamics.integrate_chain(flow, state, coupling, interval / n_steps, n_steps, values)
    return values[_BURN_IN:].T.copy(), np.eye(_N_OSCILLATORS, k=1, dtype=bool) & (coupling != 0)


_DRIVE = r" + c\,(x_{i-1} - x_i) + \sigma\xi_i, \quad x_0 \equiv x_1"

LORENZ = System(
    "Model G: three coupled Lorenz oscillators",
    aligned(
        r"\dot x_i = 10\,(y_i - x_i)" + _DRIVE,
        r"\dot y_i = 28\,x_i - y_i - x_i z_i",
        r"\dot z_i = x_i y_i - \tfrac{8}{3} z_i",
    ),
    partial(_chain, _dynamics.LORENZ, ((-10, -20, 5), (10, 20, 30)), 0.05, 5),
    max_lag=5,
    coupling=Slider(3.0, 0.0, 8.0),
    noise=Slider(0.0, 0.0, 10.0),
)

ROSSLER = System(
    "Three coupled Rössler oscillators",
    aligned(
        r"\dot x_i = -\omega_i y_i - z_i" + _DRIVE,
        r"\dot y_i = \omega_i x_i + 0.15\,y_i",
        r"\dot z_i = 0.2 + z_i\,(x_i - 10)",
        r"\omega = (1.015,\ 0.985,\ 0.955)",
    ),
    partial(_chain, _dynamics.ROSSLER, ((-8, -8, 0), (8, 8, 1)), 0.5, 10),
    max_lag=5,
    coupling=Slider(0.08, 0.0, 0.2),
    noise=Slider(0.0, 0.0, 0.5),
)


def _lorenz96(
    n_samples: int,
    rng: np.random.Generator,
    coupling: float,
    noise: float,
    n_channels: int = 10,
    forcing: float = 10.0,
    interval: float = 0.1,
) -> Realization:
    n = whole_number("n_channels", n_channels, 4, MAX_CHANNELS)
    forcing = real_number("forcing", forcing, 0)
    if not 0 < real_number("interval", interval, 0) <= 1:
        raise InputError(f"interval must be above 0 and at most 1, not {interval!r}.")
    n_steps = math.ceil(interval * max(100, 5 * forcing * abs(coupling)))
    values = np.empty((_BURN_IN + n_samples, n))
    values[0] = rng.standard_normal(n)
    _dynamics.integrate_lorenz96(values, forcing, coupling, interval / n_steps, n_steps)
    signal = values[_BURN_IN:].T + noise * rng.standard_normal((n, n_samples))
    drivers = [np.roll(np.eye(n, dtype=bool), offset, axis=0) for offset in (-2, -1, 1)]
    return np.ascontiguousarray(signal), np.any(drivers, axis=0) & (coupling != 0)


# Lorenz, "Predictability: a problem partly solved", ECMWF Seminar (1996).
LORENZ96 = System(
    "Lorenz-96: a ring in which each channel has three drivers",
    aligned(
        r"\dot s_i = c\,(s_{i+1} - s_{i-2})\,s_{i-1} - s_i + F",
        r"x_i(t) = s_i(t\,\Delta) + \sigma\varepsilon_i(t)",
    ),
    _lorenz96,
    max_lag=5,
    coupling=Slider(1.0, 0.0, 2.0),
    noise=Slider(0.1, 0.0, 2.0),
)
