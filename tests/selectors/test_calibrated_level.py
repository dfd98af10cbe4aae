"""How often independent channels show any link under the default settings.

Each bound is the count that a true rate of 5% exceeds once in 200 times. A rate of 15% would stay
within the bound over all kinds about once in 50,000 times.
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
    "volatile": lambda e: e * np.exp(lfilter([1], [1, -0.97], e[:, ::-1]) / 4),
    "rare events": lambda e: (e > 2).astype(float),
}

pytestmark = pytest.mark.filterwarnings("ignore::tetoolkit.DataWarning")


def false_networks(kind, count, **options):
    noises = (np.random.default_rng([seed, 7]).normal(size=(3, 600)) for seed in range(count))
    networks = (te.infer_network(KINDS[kind](e)[:, 400:], workers=1, **options) for e in noises)
    return sum(bool(network["significant"].any()) for network in networks)


def bound(count):
    return binom.isf(0.005, count, 0.05)


def test_the_default_holds_its_level_over_all_kinds():
    found = [false_networks(kind, 40) for kind in KINDS]
    assert max(found) <= bound(40)
    assert sum(found) <= bound(40 * len(KINDS))
    assert binom.cdf(bound(40 * len(KINDS)), 40 * len(KINDS), 0.15) < 0.01


@pytest.mark.parametrize("kind", KINDS)
def test_the_linear_estimator_holds_its_level_for_each_kind(kind):
    assert false_networks(kind, 150, estimator="linear", max_lag=5, controls=False) <= bound(150)
    assert binom.cdf(bound(150), 150, 0.15) < 0.06
