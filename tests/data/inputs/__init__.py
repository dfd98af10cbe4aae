"""What users bring, across the public functions."""

import numpy as np
import pandas as pd

PAIR_TE = np.log(2) / 2
XY = {"source": "x", "target": "y"}


def pair(n=2000, delay=1, seed=0):
    """x is white noise and y[t] = x[t - delay] + unit noise: TE is ln(2) / 2 from x to y."""
    x, noise = np.random.default_rng(seed).normal(size=(2, n + delay))
    return pd.DataFrame({"x": x[delay:], "y": x[:-delay] + noise[delay:]})


def bits(n=2000, seed=0):
    """x is coin flips and y[t] = x[t - 1]: TE is 1 bit."""
    x = np.random.default_rng(seed).integers(2, size=n + 1)
    return pd.DataFrame({"x": x[1:], "y": x[:-1]})


def links(network):
    """The set of significant (source, target) pairs."""
    names = network["source"].values.tolist()
    return {(names[i], names[j]) for i, j in np.argwhere(network["significant"].values)}
