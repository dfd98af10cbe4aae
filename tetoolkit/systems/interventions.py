"""Small worlds in which a channel can be set by hand, to compare causation with prediction."""

import numpy as np
import xarray as xr

OBSTACLES = "determinism", "slow sampling", "hidden driver", "synergy"
_CHANNELS = "x", "y", "z"
_BURN_IN, _N_SAMPLES, _SLOWEST = 50, 1000, 8


def intervene(obstacle: str, amount: float, channel: str, value: float, seed: int) -> xr.Dataset:
    """A world run twice on the same noise: freely, and with a channel held from time 0 on.

    The runs are ``signal`` and ``held``. ``moved`` is their root mean square difference from then
    on, in standard deviations. At an ``amount`` of 0, x plainly drives y in every world.
    """
    every = 1 + round(amount * (_SLOWEST - 1)) * (obstacle == "slow sampling")
    noise = np.random.default_rng(seed).normal(size=((_BURN_IN + _N_SAMPLES) * every, 3))
    runs, rest = np.stack([noise, noise], axis=-1), 1 - amount
    for t in range(2, len(runs)):
        (x, y, z), now = runs[t - 1], runs[t]  # `now` holds the noise so far
        if obstacle == "determinism":  # x is a logistic map, stretched to lie within ±2
            now[:2] = 0.1 * rest * now[:2] + (1.8 - 0.95 * np.minimum(x**2, 4), (x + y) / 2)
        elif obstacle == "hidden driver":
            now[:2] += z, rest * x + amount * runs[t - 2, 2]
        elif obstacle == "synergy":
            now[1] += rest * x + amount * np.sign(x * z)
        else:
            now[:2] += x / 2, x
        if t >= 2 * _BURN_IN * every:
            now[_CHANNELS.index(channel), 1] = value
    coords = {"channel": list(_CHANNELS), "time": np.arange(_N_SAMPLES) - _BURN_IN}
    free, held = (xr.DataArray(run, coords) for run in runs[_BURN_IN * every :: every].T)
    moved = ((held - free).loc[:, 0:] ** 2).mean("time") ** 0.5 / free.std("time")
    return xr.Dataset({"signal": free, "held": held, "moved": moved})
