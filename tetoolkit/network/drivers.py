"""Which channels send most: a graded ranking, with no threshold."""

from typing import Any

import numpy as np
import xarray as xr

from tetoolkit._runtime import limits
from tetoolkit._runtime.errors import probability, whole_number
from tetoolkit._runtime.provenance import provenance
from tetoolkit.controls.choice import Choice, Controls
from tetoolkit.data import as_recording, require_rows, screen_channels
from tetoolkit.estimators import Linear
from tetoolkit.estimators.all_pairs import lagged_products, pairwise_transfer
from tetoolkit.estimators.base import standardise
from tetoolkit.network.checks import require_pair
from tetoolkit.network.graphs import PAIR
from tetoolkit.regression.lags import LagRows, complete_rows
from tetoolkit.significance.intervals import N_BLOCKS, half_sample_reach, half_samples


def rank_drivers(
    data: Any, *, max_lag: int = 5, controls: Choice = True, level: float = 0.95
) -> xr.Dataset:
    """Rank the channels by how well their past predicts the others.

    With many channels and few rows no single link may be significant, while the average over a
    channel's pairs is still well determined. Each pair is taken alone, so the outflow counts
    indirect paths too, and favours channels with little noise. It is no test of any link.

    Parameters
    ----------
    data
        A recording, in any form that `infer_network` takes.
    max_lag
        The lags of the source and of the target in each regression.
    controls
        Whether to allow for shared trends, seasons, lines, steps and evoked responses.
    level
        The confidence level of the intervals.

    Returns
    -------
    xarray.Dataset
        ``te`` over (source, target): the pairwise linear TE in nats, less what chance gives. Over
        channel: ``outflow``, its mean over the targets, with the interval ``low`` to ``high``;
        ``inflow``, its mean over the sources; and ``rank``, 1 for the largest outflow, with the
        best and worst that it reaches in resamples, ``rank_best`` and ``rank_worst``.

    References
    ----------
    Barnett, Barrett and Seth, Physical Review Letters 103, 238701 (2009).

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=(20, 300))
    >>> x[:19] += 0.2 * np.roll(x[19], 1)
    >>> int(rank_drivers(x)["outflow"].idxmax())
    19
    """
    from scipy.stats import rankdata

    max_lag = whole_number("max_lag", max_lag, 1, limits.MAX_LAG)
    level = probability("level", level)
    recording = as_recording(data)
    require_pair(recording)
    recording.series_for(Linear())  # refuses text
    adjustment = recording.adjusted(chosen := Controls.of(controls))
    series = standardise(adjustment.cleaned)
    n_terms = len(series) * (max_lag + 2)
    n_bytes = 8 * n_terms * (series[0].size + 8 * n_terms)
    limits.check_memory(n_bytes, "This ranking", "Use fewer channels or lags.")
    series[screen_channels(recording).flat] = np.nan
    rows = LagRows.of(series, max_lag)
    has = np.array([complete_rows(each) for each in np.split(rows.values, len(series))])
    usable = has.sum(axis=0) > 1
    if (once := recording.once()) is not None:
        usable &= once[:, max_lag:].ravel()
    require_rows(int(usable.sum()), 4 * max_lag + 2 * N_BLOCKS, f"A ranking with max_lag={max_lag}")

    whole, halves = lagged_products(rows, usable), []
    te = pairwise_transfer(whole)
    for first, _ in half_samples(usable):
        part = lagged_products(rows, first)
        halves.append([_mean(pairwise_transfer(each)) for each in (part, whole - part)])
    outflow, by_half = _mean(te), np.array(halves)
    low, high = outflow + half_sample_reach(by_half, level)
    # Half the difference of two halves varies as the whole estimate does.
    resampled = outflow + (by_half - by_half[:, ::-1]).reshape(-1, len(outflow)) / 2
    ranks = rankdata(-np.vstack([outflow, resampled]), "min", axis=1, nan_policy="omit")
    values = {"outflow": outflow, "low": low, "high": high, "inflow": _mean(te.T), "rank": ranks[0]}
    values |= {"rank_best": ranks.min(axis=0), "rank_worst": ranks.max(axis=0)}
    return xr.Dataset(
        {**{name: ("channel", each) for name, each in values.items()}, "te": (PAIR, te)},
        dict.fromkeys(("channel", *PAIR), recording.channels),
        provenance(
            measure="outflow",
            max_lag=max_lag,
            level=level,
            controls=chosen.recorded,
            controlled_for=str(adjustment) or None,
            n_rows=int(usable.sum()),
            **recording.provenance(),
        ),
    )


def _mean(te: np.ndarray) -> np.ndarray:
    """The mean of each row's values that are not NaN."""
    return np.ma.masked_invalid(te).mean(axis=1).filled(np.nan)
