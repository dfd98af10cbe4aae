"""How often independent channels show any link under the default settings.

Each bound is the count that a true rate of 5% exceeds once in 200 times.
"""

import numpy as np
import pytest
from scipy.signal import butter, lfilter
from scipy.stats import binom

import tetoolkit as te

KINDS = {
    "white": lambda e: e,
    "slow": lambda e: lfilter([1], [1, -0.97], e),
    "seasonal": lambda e: lfilter([1], [1, *[0] * 11, -0.8], e),
    "low-passed": lambda e: lfilter(*butter(6, 0.15), e),
    "very smooth": lambda e: lfilter([1], np.poly([0.97] * 4), e),
    "random walks": lambda e: np.cumsum(e + 0.1, axis=1),
    "integrated twice": lambda e: e.cumsum(axis=1).cumsum(axis=1),
    "slow in noise": lambda e: lfilter([1], [1, -0.99], e[:, ::-1]) + 5 * e,
    "volatile": lambda e: e * np.exp(lfilter([1], [1, -0.97], e[:, ::-1]) / 4),
    "rare events": lambda e: (e > 2).astype(float),
}

pytestmark = pytest.mark.filterwarnings("ignore::tetoolkit.DataWarning")


def false_networks(kind, count, **options):
    noises = (np.random.default_rng([seed, 7]).normal(size=(5, 600)) for seed in range(count))
    networks = (te.infer_network(KINDS[kind](e)[:, 400:], workers=1, **options) for e in noises)
    return sum(bool(network["significant"].any()) for network in networks)


@pytest.mark.parametrize("options", [{}, {"estimator": "linear"}], ids=["default", "linear"])
def test_the_level_holds_over_all_kinds(options):
    found = [false_networks(kind, 25, **options) for kind in KINDS]
    assert max(found) <= binom.isf(0.005, 25, 0.05)
    assert sum(found) <= binom.isf(0.005, 25 * len(KINDS), 0.05)
