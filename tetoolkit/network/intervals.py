"""How large and how sure each link is."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

import numpy as np
import xarray as xr

from tetoolkit._runtime.errors import InputError, probability
from tetoolkit._runtime.execution import map_jobs
from tetoolkit.controls.network import run_network
from tetoolkit.estimators import Estimator, Knn
from tetoolkit.measures.estimand import Terms
from tetoolkit.network.fitted import FittedNetwork, Link
from tetoolkit.network.graphs import PAIR
from tetoolkit.selectors import Selector
from tetoolkit.selectors.plan import Plan
from tetoolkit.significance.intervals import half_sample_interval, half_samples, is_plug_in

_SECONDS_PER_SEARCH = 0.02  # of one target on half the rows, roughly


def network_intervals(
    data: Any,
    network: xr.Dataset,
    *,
    level: float = 0.95,
    stability: bool = True,
    selector: str | Selector | None = None,
    estimator: str | Estimator | None = None,
    workers: int | None = None,
    progress: bool | None = None,
) -> xr.Dataset:
    """A confidence interval for each link's TE, and how often the search finds each link again.

    The rows are cut into 16 consecutive blocks, and these are dealt into halves in 15 balanced
    ways. That keeps the autocorrelation, repeats no row, and needs no seed.

    Parameters
    ----------
    data
        The recording that the network came from. Another with the same channels gives the values
        of the same links there.
    network
        From `infer_network`.
    level
        The confidence level of each interval.
    stability
        Whether to repeat the search on the 30 halves, which takes most of the time.
    selector, estimator
        By default the network's. Pass them again if they are your own.
    workers, progress
        As for `infer_network`.

    Returns
    -------
    xarray.Dataset
        Over (source, target): ``te`` with ``low`` and ``high``, in nats, for the selected lags and
        NaN without a link; and for every tested pair ``stability``, the share of the halves in
        which it is a link. A link that needs all the data to be found has a low stability.

    References
    ----------
    McCarthy, Review of the International Statistical Institute 37, 239-264 (1969).
    Meinshausen and Bühlmann, Journal of the Royal Statistical Society B 72, 417-473 (2010).

    Examples
    --------
    >>> import tetoolkit as te
    >>> x, noise = np.random.default_rng(0).normal(size=(2, 1000))
    >>> data = {"x": x, "y": np.roll(x, 1) + noise}
    >>> found = network_intervals(data, te.infer_network(data, estimator="linear"))
    >>> link = found.sel(source="x", target="y")
    >>> bool(link["low"] < np.log(2) / 2 < link["high"]), float(link["stability"])
    (True, 1.0)
    """
    level = probability("level", level)
    fitted = FittedNetwork.of(data, network, selector=selector, estimator=estimator)
    if stability and fitted.selector is None:
        raise InputError(
            f"The network's selector {network.attrs.get('selector')!r} is your own. Pass it as "
            "selector=, or use stability=False."
        )
    plan = fitted.plan()
    running: dict[str, Any] = {"workers": workers, "progress": progress}
    plug_in = is_plug_in(plan.estimator)
    unranked = _unranked(plan)
    te, low, high = (fitted.blank() for _ in range(3))
    for usable, links in _by_usable_rows(fitted):
        masks = [usable, *half_samples(usable).reshape(-1, *usable.shape)]
        transfers = partial(_transfers, plan.selector.raw_transfer, plan, links)
        value, *halves = np.array(map_jobs(transfers, masks, label="halves", **running))
        cells = tuple(np.transpose([link.cell for link in links]))
        is_raw = all(value > 0)  # a selector replaces only negative estimates
        te[cells] = value if is_raw else _transfers(plan.selector.transfer, plan, links, usable)
        by_split = np.reshape(halves, (-1, 2, len(links)))
        low[cells], high[cells] = half_sample_interval(value, by_split, level, plug_in=plug_in)
        if unranked is not None:
            other = _transfers(plan.selector.raw_transfer, unranked, links, usable)
            high[cells] += np.fmax(other - value, 0)
    high = high if plug_in else np.maximum(high, te)
    fitted.warn_of_missing(low, "the interval")
    values = {"te": te, "low": low, "high": high}
    variables = {name: (PAIR, each, {"units": "nats"}) for name, each in values.items()}
    if stability:
        variables["stability"] = PAIR, _stability(plan, fitted.where, running)[fitted.cells], {}
    return fitted.dataset(variables, measure="intervals", level=level, estimator=plan.estimator)


def _unranked(plan: Plan) -> Plan | None:
    """The plan without normal scores, if it has them.

    The ranks of a slow signal bend its linear dynamics, which lowers the estimate. Both scales
    have the same true TE, so the interval rises by what the estimate gains on this one.
    """
    if not (isinstance(plan.estimator, Knn) and plan.estimator.margins == "normal"):
        return None
    return replace(plan, estimator=replace(plan.estimator, margins="raw")).with_series(plan.series)


def _by_usable_rows(fitted: FittedNetwork) -> list[tuple[np.ndarray, list[Link]]]:
    """The links, sorted by target and grouped by the (trial, time) mask of their complete rows."""
    groups: dict[bytes, tuple[np.ndarray, list[Link]]] = {}
    for link in sorted(fitted.links, key=lambda link: link.target):
        usable = np.zeros(fitted.where.shape, dtype=bool)
        usable[:, fitted.max_lag :] = fitted.rows(link)[1].reshape(len(usable), -1)
        groups.setdefault(usable.tobytes(), (usable, []))[1].append(link)
    return list(groups.values())


def _transfers(
    transfer: Callable[..., float], plan: Plan, links: list[Link], where: np.ndarray
) -> list[float]:
    """Each link's TE on some of the rows."""
    # The links of one target share its task, which keeps the model that they have in common.
    task = lru_cache(maxsize=1)(plan.within(where).task)

    def numbered(terms: Terms) -> list[int]:
        return [plan.rows.term(channel, lag) for channel, lag in terms]

    return [
        transfer(task(link.target), numbered(link.terms[::-1]), numbered(link.given))
        for link in links
    ]


def _stability(plan: Plan, where: np.ndarray, running: dict[str, Any]) -> np.ndarray:
    """The share of halves in which each pair is a link; NaN if it is not tested."""
    usable = where & ((~np.isnan(plan.series)).sum(axis=0) > 1)
    usable[:, : plan.rows.max_lag] = False
    masks = half_samples(usable).reshape(-1, *usable.shape)
    seconds = _SECONDS_PER_SEARCH * len(masks) * len(plan.targets)

    def search(half: np.ndarray) -> np.ndarray:
        return run_network(plan.within(half)).significant

    found = map_jobs(search, masks, label="searches", python_seconds=seconds, **running)
    return np.where(plan.may_link, np.mean(found, axis=0), np.nan)
