"""Stamps that are written too coarsely for their clock, such as 750 Hz to the millisecond.

Their steps of 1, 1 and 2 ms look like lost samples, and above 1,000 Hz they repeat. But rounding
spreads the odd steps evenly, and losses do not.
"""

import numpy as np

from tetoolkit._runtime.events import warn
from tetoolkit.data.messages import duration

_FEWEST_ODD_STEPS = 16
_SPAN = 6  # odd steps; a steady clock takes the same number of samples for each such run
_FEWEST_SAMPLES = 20
_MILLISECOND = 1e-3


def unrounded(elapsed: np.ndarray, stated_rate: float | None) -> np.ndarray | None:
    """The true times, if the seconds ``elapsed`` are those of a steady clock, coarsely rounded."""
    apart = np.diff(elapsed)
    if len(elapsed) < _FEWEST_SAMPLES or not 0 <= 1.5 * apart.min() < apart.max():
        return None
    grain = 10.0 ** round(np.log10(apart[apart > 0].min()))
    steps = np.round(apart / grain)
    if steps.min() > 1 or np.abs(apart / grain - steps).max() > 0.05:
        return None
    unbroken = steps <= steps.min() + 1
    is_long = steps[unbroken] > steps.min()
    if unbroken.mean() < 0.9 or not is_long.any():
        return None
    if stated_rate and abs(stated_rate * grain - 1) < 1e-3:
        return None
    n_breaks = int((~unbroken).sum())
    period, doubt = apart[unbroken].mean(), grain * (1 + n_breaks) / unbroken.sum()
    if stated_rate and abs(1 / stated_rate - period) < max(doubt, 0.01 * period):
        period = 1 / stated_rate
    else:
        period = round_rate_period(period, doubt)
        if not _is_likely_rounding(is_long, n_breaks, grain, period):
            return None
    ticks = np.where(unbroken, 1, np.round(apart / period))
    return np.append(0, ticks.cumsum()) * period


def round_rate_period(period: float, doubt: float) -> float:
    """The period of the roundest whole number of Hz within ``doubt`` of ``period``, or itself."""
    rate = 1 / float(period)
    rates = round(rate, -2), int(2 ** round(np.log2(rate))), round(rate, -1), round(rate)
    return next((1 / r for r in rates if r and abs(1 / r - period) <= doubt), float(period))


def _is_evenly_mixed(is_long: np.ndarray) -> bool:
    odd = np.flatnonzero(is_long if is_long.mean() <= 0.5 else ~is_long)
    if len(odd) < _FEWEST_ODD_STEPS:
        return False
    spans = odd[_SPAN:] - odd[:-_SPAN]
    alike = np.mean(np.abs(spans - np.median(spans)) <= 1)
    return bool(alike > 0.4 + 0.6 * len(odd) / len(is_long))  # dense losses are alike more often


def _is_likely_rounding(is_long: np.ndarray, n_breaks: int, grain: float, period: float) -> bool:
    """Whether rounding explains the long steps better than lost or repeated rows do."""
    if not _is_evenly_mixed(is_long):
        return False
    spacing = np.diff(np.flatnonzero(is_long))
    usual = int(np.median(spacing))
    by_a_rule = usual > 1 and (spacing != usual).sum() <= n_breaks
    if period < grain:  # equally many rows for each stamp may as well be several channels
        return grain <= _MILLISECOND and not by_a_rule
    if not by_a_rule:
        return True
    is_rounding = grain <= _MILLISECOND and usual > 2
    if grain < 1:
        rates = [1 / grain, 1 / period]
        warn(
            f"The time stamps fit both {rates[1]:.5g} Hz rounded to {duration(grain)} and "
            f"{rates[0]:g} Hz with one sample in {usual + 1} lost. They are read as "
            f"{rates[is_rounding]:.5g} Hz. To settle it, load the file with sampling_rate="
            f"{rates[1]:.5g} or sampling_rate={rates[0]:g}."
        )
    return is_rounding
