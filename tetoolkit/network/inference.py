"""From a recording to a causal network."""

from collections.abc import Hashable, Sequence
from typing import Any

import xarray as xr

from tetoolkit._runtime import limits
from tetoolkit._runtime.cores import count_workers
from tetoolkit._runtime.errors import lookup, probability, whole_number
from tetoolkit._runtime.execution import run_jobs
from tetoolkit._runtime.provenance import provenance, resolve_seed
from tetoolkit.data import Recording, as_lags, as_recording, require_rows, screen_channels
from tetoolkit.data.masks import as_allowed, as_where
from tetoolkit.estimators import Estimator, as_estimator
from tetoolkit.estimators.base import standardise
from tetoolkit.network import checks
from tetoolkit.network.dataset import network_dataset
from tetoolkit.selectors import Selector, as_selector
from tetoolkit.selectors.base import Testing
from tetoolkit.selectors.lag_range import choose_max_lag
from tetoolkit.selectors.plan import Plan
from tetoolkit.significance.surrogates import SURROGATES


def infer_network(
    data: Any,
    *,
    max_lag: int | str = 5,
    selector: str | Selector = "calibrated",
    estimator: str | Estimator = "knn",
    alpha: float = 0.05,
    n_surrogates: int = 100,
    surrogates: str | None = None,
    correction: str | None = None,
    sources: Sequence[Hashable] | None = None,
    targets: Sequence[Hashable] | None = None,
    lags: Sequence[int] | None = None,
    same_time: bool = False,
    where: Any = None,
    allowed: Any = None,
    seed: int | None = 0,
    workers: int | None = None,
    executor: Any = None,
    progress: bool | None = None,
) -> xr.Dataset:
    """Find which channels drive which, at which lags, and by how much.

    Parameters
    ----------
    data : DataArray, Dataset, DataFrame or (channel, time) array
        The recording. It may have missing or masked values, and trials: a ``trial`` dimension or
        column, or a list of recordings of any lengths.
    max_lag : int or "auto"
        The longest lag searched, in samples.
    selector : str or Criterion
        "calibrated" keeps the chance of any false link in the network at ``alpha``. "cmi", "la1"
        and "la2" are the methods of Zhang 2018, and "mifs", "jmi", "cmim", "mrmr", "cife", "disr",
        "relaxmrmr1" and "relaxmrmr2" the other criteria that it lists. "uniform" and "pairwise"
        are textbook baselines.
    estimator : str or estimator
        "knn", "linear", "binning", "discrete", or one with options, such as ``te.Knn(k=4)``.
    alpha : float
        The significance level.
    n_surrogates : int
        The most surrogates drawn for one test.
    surrogates : {"permutation", "shift", "block", "trials"}, optional
        By default, the selector's own kind.
    correction : {"fwer", "fdr"}, optional
        For "calibrated": bound the chance of any false link (the default), or the expected share
        of false links, which finds more in large networks.
    sources, targets : list of channel names, optional
        Search only these. Channels that are not sources are not conditioned on.
    lags : list of int, optional
        Search only these lags of the sources. ``max_lag`` grows to the longest of them.
    same_time : bool
        Also condition on the other channels' values at lag 0. They never make a link.
    where : boolean array over time, or over (trial, time), optional
        Explain the targets only at these times. The values before them still serve as the past.
    allowed : list of (source, target) pairs, or boolean matrix, optional
        Only these pairs can be links. The other channels are still conditioned on.
    seed : int or None
        One seed gives one result, on any number of workers.
    workers : int, optional
        Cores to use; by default all.
    executor : concurrent.futures.Executor or dask.distributed.Client, optional
        Where to search the targets, in place of those cores.
    progress : bool, optional
        Whether to show a bar; by default only on long work.

    Returns
    -------
    xarray.Dataset
        Rows cause columns. Over (source, target): ``significant``, ``te`` (nats, 0 without a
        link), ``p_value``, ``evidence``, ``found_by`` (the test behind each link), and
        ``contested``, for sources of which one drives the
        target but the data cannot tell which. Over (source, target, lag): ``selected``, whose
        diagonal holds each target's own lags, and ``te_lag``, which sums to ``te``. With a
        sampling rate, ``lag_seconds`` gives the lags in time. ``target_rows`` counts the complete
        rows behind each target's values, and the variables ``step_*`` record each search.

    Examples
    --------
    >>> import tetoolkit as te
    >>> net = te.infer_network(te.simulate("A", n_samples=512, seed=0), estimator="linear")
    >>> int(net["significant"].sum())
    4
    """
    selector, estimator = as_selector(selector), as_estimator(estimator)
    testing = as_testing(alpha, n_surrogates, surrogates, correction)
    selector.check(estimator, testing)
    seed = resolve_seed(seed)
    recording = as_recording(data)
    plan = plan_network(
        recording,
        max_lag=max_lag,
        selector=selector,
        estimator=estimator,
        testing=testing,
        seed=seed,
        sources=sources,
        targets=targets,
        lags=lags,
        same_time=same_time,
        where=where,
        allowed=allowed,
        n_workers=count_workers(workers),
    )
    searches = run_jobs(
        plan.search,
        plan.targets,
        workers=workers,
        executor=executor,
        progress=progress,
        label="targets",
        processes=True,
    )
    links = plan.gather({plan.targets[index]: result for index, result in searches})
    attrs = provenance(
        selector=selector,
        estimator=estimator,
        max_lag=plan.rows.max_lag,
        **vars(testing),
        sources=None if sources is None else recording.pick(recording.indices(sources)).channels,
        targets=None if targets is None else recording.pick(recording.indices(targets)).channels,
        lags=None if lags is None else plan.lags,
        same_time=same_time,
        seed=seed,
        **recording.provenance(estimator),
    )
    truth = data.get("truth") if isinstance(data, xr.Dataset) else None
    network = network_dataset(links, plan.rows, recording.channels, attrs, truth)
    if plan.rows.where is not None:
        network["where"] = "sample", plan.rows.where.flatten()
    if plan.allowed is not None:
        network["allowed"] = ("source", "target"), plan.allowed
    checks.review(network, links, plan)
    return network


def plan_network(
    recording: Recording,
    *,
    max_lag: int | str,
    selector: Selector,
    estimator: Estimator,
    testing: Testing,
    seed: int,
    sources: Sequence[Hashable] | None = None,
    targets: Sequence[Hashable] | None = None,
    lags: Sequence[int] | None = None,
    same_time: bool = False,
    where: Any = None,
    allowed: Any = None,
    n_workers: int = 1,
) -> Plan:
    """Check that ``recording`` can bear the search, and plan it."""
    chosen_sources, chosen_targets = recording.indices(sources), recording.indices(targets)
    checks.require_pair(recording, chosen_sources, chosen_targets)
    checks.require_trials(recording, testing)
    where, allowed = as_where(recording, where), as_allowed(recording, allowed)
    lags = None if lags is None else as_lags("lags", lags)
    series = recording.series_for(estimator)
    if isinstance(max_lag, str) and max_lag == "auto":
        max_lag = choose_max_lag(standardise(series[sorted({*chosen_sources, *chosen_targets})]))
    max_lag = max([whole_number("max_lag", max_lag, 1, limits.MAX_LAG), *(lags or [])])
    needed = selector.min_rows(estimator, len(chosen_sources), max_lag)
    if where is not None:
        require_rows(int(where[:, max_lag:].sum()), needed, "A network with this where=")
    too_empty = checks.too_empty(recording, series, chosen_targets, max_lag, needed)
    checks.require_memory(series.shape, max_lag, min(n_workers, len(chosen_targets)))
    copies = screen_channels(recording).copies
    redundant = {copy for copy, original in copies.items() if original in chosen_sources}
    return Plan.of(
        series,
        max_lag=max_lag,
        selector=selector,
        estimator=estimator,
        testing=testing,
        seed=seed,
        sources=sorted(set(chosen_sources) - too_empty - redundant),
        targets=sorted(set(chosen_targets) - too_empty),
        lags=lags,
        same_time=same_time,
        copies=copies,
        where=where,
        allowed=allowed,
    )


def as_testing(
    alpha: float, n_surrogates: int, surrogates: str | None, correction: str | None
) -> Testing:
    """The options of the tests, checked."""
    if surrogates is not None:
        lookup("surrogates", surrogates, SURROGATES)
    if correction is not None:
        lookup("correction", correction, dict.fromkeys(("fwer", "fdr")))
    n_surrogates = whole_number("n_surrogates", n_surrogates, 1, limits.MAX_SURROGATES)
    return Testing(probability("alpha", alpha), n_surrogates, surrogates, correction)
