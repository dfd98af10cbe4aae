"""What is refused before a network is searched, and what is pointed out afterwards."""

import math

import numpy as np
import xarray as xr

from tetoolkit._runtime.errors import InputError
from tetoolkit._runtime.limits import check_memory
from tetoolkit.data import Recording, require_rows, warn, warn_undersampled
from tetoolkit.data.messages import listed, subject
from tetoolkit.estimators import Estimator
from tetoolkit.regression.lags import has_missing
from tetoolkit.selectors.base import Selector, Testing
from tetoolkit.selectors.lag_range import longest_lag
from tetoolkit.selectors.plan import Links, Plan


def require_pair(recording: Recording, used: list[int] | None = None) -> None:
    """Refuse a search with no pair of different channels among those ``used``, or among all."""
    if len(set(used := used or recording.indices(None))) < 2:
        raise InputError(
            f"A network needs a source and a different target, but there is only channel "
            f"{recording.channels[used[0]]!r}. Include at least two channels; a column that "
            "became the clock stays one with te.load(data, channels=[...])."
        )


def require_trials(recording: Recording, testing: Testing) -> None:
    """Refuse to shuffle trials that have too few orders to reach ``alpha``."""
    n_trials = recording.values.shape[1]
    if testing.surrogates == "trials" and math.factorial(min(n_trials, 20)) * testing.alpha < 1:
        raise InputError(
            f"surrogates='trials' cannot reach alpha={testing.alpha:g} by reordering {n_trials} "
            "trial(s). Use more trials, or surrogates='shift'."
        )


def require_memory(
    shape: tuple[int, ...], max_lag: int, n_workers: int, selector: Selector, estimator: Estimator
) -> None:
    """Refuse a ``(channel, trial, time)`` search that cannot fit."""
    n_channels, n_trials, n_times = shape
    n_rows, n_terms = n_trials * max(n_times - max_lag, 0), n_channels * (max_lag + 1)
    if selector.name == "calibrated":
        # Copies of the series and its residuals, the terms' products, and each search's features.
        n_features = 15 if estimator.name == "linear" else 200
        features = 2 * n_workers * min(n_features * n_rows, 1 << 26)
        n_values = 7 * math.prod(shape) + 3 * n_terms**2 + features
    else:
        n_values = n_terms * n_rows * (1 + 2 * n_workers)  # the lag rows, and two copies a search
    check_memory(
        8 * (n_values + 20 * n_terms * n_channels),  # with the scores of some ten steps
        f"A network of {n_channels:,} channels, {n_rows:,} rows and max_lag={max_lag}",
        "Use fewer channels, points, lags or workers.",
    )


def too_empty(
    recording: Recording, series: np.ndarray, targets: list[int], max_lag: int, needed: int
) -> set[int]:
    """The channels with fewer than ``needed`` rows at best. If that is every target, refuse."""
    n_channels, n_trials, n_times = series.shape
    rows = np.full(n_channels, n_trials * (n_times - max_lag))
    if n_times > max_lag and has_missing(series):
        present = ~np.isnan(series)
        anywhere = present.any(axis=0)
        pasts = (anywhere[:, max_lag - lag : -lag] for lag in range(1, max_lag + 1))
        by_lag = np.array([(present[..., max_lag:] & past).sum(axis=(1, 2)) for past in pasts])
        rows, most = by_lag.max(axis=0), by_lag.max(axis=1)
        if most.max() >= needed and (empty := np.flatnonzero(10 * most < most.max()) + 1).size:
            warn(
                f"Gaps leave few or no rows at lag {listed(empty.tolist())}, so no link is found "
                "there. To study one season or phase, keep all the data and choose its times with "
                "where=."
            )
    require_rows(int(rows[targets].max()), needed, f"A network with max_lag={max_lag}")
    short = np.flatnonzero(rows < needed).tolist()
    if short:
        warn(
            f"{subject(recording.channels[i] for i in short)} has fewer than the "
            f"{needed:,} usable rows needed, so it is left out and has no links."
        )
    return set(short)


def warn_of_limits(network: xr.Dataset, links: Links, plan: Plan, is_range_chosen: bool) -> None:
    """Warn of searches that ran out of rows, undersampling, contests and lags at the limit."""
    names, rows = network.variables["target"].values.tolist(), plan.rows
    usable = network.variables["target_rows"].values
    needed = plan.selector.min_rows(plan.estimator, len(plan.sources), rows.max_lag)
    if starved := [names[target] for target in plan.targets if usable[target] < needed]:
        warn(
            f"Gaps leave fewer than {needed:,} complete rows for the terms of {listed(starved)}, "
            "so links into it may be missed. Leave out the channels with most gaps, or use the "
            "default selector, which needs only a few terms at a time."
        )
    if plan.estimator.symbolic:
        alphabet = [len(np.unique(v[v == v])) for v in rows.values[rows.lag == 0]]
        loads = [
            (usable[target], math.prod(alphabet[c] for c in [target, *rows.channel[chosen.terms]]))
            for target, chosen in links.selections.items()
            if set(rows.channel[chosen.terms]) - {target}
        ]
        if loads:
            warn_undersampled(*min(loads, key=lambda load: int(load[0]) / load[1]))
    if (links.contested.sum(axis=0) > 1).any():
        _warn_of_contests(links, names)
    # The automatic choice has already looked beyond its range, unless that is its longest.
    if len(plan.lags) == rows.max_lag > 1 and (
        not is_range_chosen or rows.max_lag >= longest_lag(rows.n_channels)
    ):
        _hint_at_limit(network, links, names)


def _warn_of_contests(links: Links, names: list[object]) -> None:
    first, *others = np.flatnonzero(links.contested.sum(axis=0) > 1)
    sources = listed(names[source] for source in np.flatnonzero(links.contested[:, first]))
    more = f" The same goes for sources of {listed((names[t] for t in others), 3)}."
    warn(
        f"Channels {sources} say nearly the same about {names[first]!r}. The data cannot tell "
        f"which drives it, so they are 'contested' and no link is reported.{more * bool(others)} "
        "Use more points, or keep only one of them in sources=."
    )


def _hint_at_limit(network: xr.Dataset, links: Links, names: list[object]) -> None:
    """Note links that use the longest lag, and warn if it is the strongest of any."""
    max_lag = links.selected.shape[-1]
    at_limit = links.significant & links.selected[..., -1]
    strongest = at_limit & (links.te_lag.argmax(axis=2) == max_lag - 1)
    # "uniform" and "pairwise" select every lag, so for them only the strongest lag is a sign.
    noted = strongest | (at_limit & ~links.selected.all(axis=2))
    if noted.any():
        pairs = listed((f"{names[i]} -> {names[j]}" for i, j in np.argwhere(noted)), most=3)
        network.attrs["hint"] = (
            f"The lags of {pairs} reach {max_lag}, the longest that was searched, so longer ones "
            f"may matter too. Try a larger max_lag, such as max_lag={2 * max_lag}."
        )
    if strongest.any():
        warn(network.attrs["hint"])
