"""Measures of redundancy for symbols, from probabilities over ``(given, target, first, second)``.

Each is the average, over the states of the condition, of the measure within that state, in nats.
"""

import numpy as np
from scipy.special import rel_entr, xlogy

from tetoolkit._runtime.context import checkpoint

_TOLERANCE = 1e-6  # nats
_MOST_ROUNDS = 5000
_TINY = 1e-300


def williams_beer(joint: np.ndarray) -> float:
    """The least that a source tells about each value of the target (Williams and Beer 2010)."""
    return float(np.minimum(_specific(joint.sum(axis=3)), _specific(joint.sum(axis=2))).sum())


def broja(joint: np.ndarray) -> float:
    """What the sources must share, given how each depends on the target (Bertschinger et al. 2014).

    It is the sum of what they tell alone, less the least that they can tell together.
    """
    first, second = joint.sum(axis=3), joint.sum(axis=2)
    alone = _specific(first).sum(), _specific(second).sum()
    return float(np.clip(sum(alone) - _least_joint_information(first, second), 0, min(alone)))


def _specific(pair: np.ndarray) -> np.ndarray:
    """Each (given, target) state's share of I(target; source | given)."""
    source = pair.sum(axis=1, keepdims=True) / pair.sum(axis=(1, 2), keepdims=True)
    return rel_entr(pair, pair.sum(axis=2, keepdims=True) * source).sum(axis=2)


def _least_joint_information(first: np.ndarray, second: np.ndarray) -> float:
    """The minimum of I(target; both | given) over distributions with these two margins.

    The minimiser is q(t, a, b) = u(t, a) r(a, b) v(t, b). Fitting u and v to the margins alternates
    with setting r to the margin of q (Banerjee, Rauh and Montúfar 2018).
    """
    target = first.sum(axis=2)
    weight = target.sum(axis=1)
    entropy = -rel_entr(target, weight[:, None]).sum()
    sources = first.sum(axis=1)[:, :, None] * second.sum(axis=1)[:, None] / weight[:, None, None]
    v = np.ones_like(second)
    for _ in range(_MOST_ROUNDS):
        checkpoint()
        u = first / (v @ sources.mT + _TINY)
        v = second / (u @ sources + _TINY)
        growth = u.mT @ v
        # By duality, the minimum is at most this far below the value that is returned.
        if weight @ np.log(growth.max(axis=(1, 2))) < _TOLERANCE:
            break
        sources *= growth
    return float(entropy + xlogy(first, u).sum() + xlogy(second, v).sum())
