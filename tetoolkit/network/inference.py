"""From a recording to a causal network."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import replace
from typing import Any

import xarray as xr

from tetoolkit._runtime import limits
from tetoolkit._runtime.cores import all_cores, count_workers
from tetoolkit._runtime.errors import InputError, lookup, probability, whole_number
from tetoolkit._runtime.execution import run_jobs
from tetoolkit._runtime.provenance import provenance, resolve_seed
from tetoolkit.controls.choice import Choice, Controls
from tetoolkit.controls.network import ControlledPlan, run_network
from tetoolkit.data import Recording, as_lags, as_list, as_recording, require_rows, screen_channels
from tetoolkit.data.masks import as_allowed, as_where
from tetoolkit.data.recording import take
from tetoolkit.estimators import Estimator, Linear, as_estimator
from tetoolkit.estimators.base import standardise
from tetoolkit.network import checks
from tetoolkit.network.dataset import network_dataset
from tetoolkit.network.doubts import with_doubts
from tetoolkit.network.regions import Regions
from tetoolkit.network.summaries import controlled_for, why_empty
from tetoolkit.selectors import Selector, as_selector
from tetoolkit.selectors.base import Testing
from tetoolkit.selectors.granger import granger_order
from tetoolkit.selectors.lag_range import choose_max_lag
from tetoolkit.selectors.plan import Links, Plan
from tetoolkit.significance.corrections import CORRECTIONS
from tetoolkit.significance.surrogates import SURROGATES

#: If set, it is called with the plan and the results so far, after each target is searched.
on_target: ContextVar[Callable[[Plan, dict], object] | None] = ContextVar("target", default=None)


def infer_network(
    data: Any,
    *,
    max_lag: int | str = "auto",
    selector: str | Selector = "calibrated",
    estimator: str | Estimator = "knn",
    alpha: float = 0.05,
    n_surrogates: int = 100,
    surrogates: str | None = None,
    correction: str | None = None,
    controls: Choice = True,
    inputs: Sequence[Hashable] | None = None,
    sources: Sequence[Hashable] | None = None,
    targets: Sequence[Hashable] | None = None,
    lags: Sequence[int] | None = None,
    same_time: bool = False,
    where: Any = None,
    allowed: Any = None,
    groups: Mapping[Hashable, Sequence[Hashable]] | None = None,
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
        The longest lag searched, in samples. "auto" is 5, or up to 60 if a source acts later.
        For "granger" it is the order from 1 to 5 that Akaike's criterion chooses.
    selector : str or Criterion
        "calibrated" aims at a chance ``alpha`` of any false link in the network. "cmi", "la1"
        and "la2" are the methods of Zhang 2018, and "mifs", "jmi", "cmim", "mrmr", "cife", "disr",
        "relaxmrmr1" and "relaxmrmr2" the other criteria that it lists. "granger" is the textbook
        F-test, of order ``max_lag``. "uniform" and "pairwise" are the textbook's TE.
    estimator : str or estimator
        "knn", "linear", "binning", "discrete", or one with options, such as ``te.Knn(k=4)``.
    alpha : float
        The significance level.
    n_surrogates : int
        The most surrogates drawn for one test. "calibrated" and "granger" draw none.
    surrogates : {"permutation", "shift", "block", "trials"}, optional
        For the selectors other than "calibrated"; by default their own kind.
    correction : {"fwer", "fdr", "none"}, optional
        For "calibrated" and "granger": bound the chance of any false link (the default), the
        expected share of false links, which finds more in large networks, or that for each pair.
    controls : bool, name or list of names
        For "calibrated": the flaws to allow for. True is all of "trend", "season", "line", "step",
        "evoked response", "trial baselines", "artefacts", "mixing", "common signal", "sensor
        noise", "filtering" and "shared volatility". The data are not changed. Symbols get none.
    inputs : list of channel names, optional
        Channels that are set from outside, such as a heater or a stimulus. They are never targets
        or mixtures, and their schedule is not taken for a season.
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
    groups : dict of lists of channel names, optional
        Regions, such as ``{"front": ["F3", "F4"]}``, which become the nodes. Other channels stay
        nodes of their own. ``sources``, ``targets`` and ``allowed`` then name nodes.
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
        Rows cause columns. Over (source, target):

        - ``significant``, ``te`` (nats, 0 without a link), ``p_value``, and ``found_by``, the test
          behind each link. The p-value is corrected for all pairs. ``evidence`` ranks all pairs,
          linked or not.
        - ``doubt``: "", or why the data leave a pair open, whether it is a link or not.
          `explain` gives a pair's result after each step.
        - With "granger", ``f_statistic`` and its degrees of freedom, ``df_source`` and
          ``df_residual``.
        - ``sign``: +1 where the source raises the target, -1 where it lowers it, and 0 where the
          effect turns, is unclear, or is on the spread alone. See `network_effects`.
        - ``contested``: sources of which one drives the target, but the data cannot tell which.
        - With the controls, ``explained_by``: the flaw that accounts for a lagged dependence,
          which is then no link. ``flaw_gain`` is by how many nats a model with flaws won.
        - ``simultaneous`` marks dependence within one sample, in both directions unless one is
          known, with ``simultaneous_p_value``, ``simultaneous_correlation`` and, if oriented,
          ``simultaneous_effect``. It adds to ``evidence``; ``lagged_evidence`` is -ln p alone.

        Over (source, target, lag): ``selected``, whose diagonal holds each target's own lags;
        ``conditioned``, every term of the target's model, link or not; and ``te_lag``, which sums
        to ``te``. With a sampling rate, ``lag_seconds`` gives the lags in time.

        ``scale`` names any logarithm or unwrapping that the search applied to a channel.
        ``target_rows`` counts the complete rows behind each target's values, and the variables
        ``step_*`` record each search. ``left_out`` marks the samples of any artefacts, trial
        after trial. The attribute ``controlled_for`` names the flaws that were
        found, and ``why_empty`` says why a network has no link.

    References
    ----------
    Schreiber, Physical Review Letters 85, 461 (2000). Zhang, PLoS ONE 13, e0194382 (2018).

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
    regions = None if groups is None else Regions.of(recording, groups, selector)
    if regions is not None:
        sources, targets, allowed = regions.in_channels(sources, targets, allowed)
    plan = plan_network(
        recording,
        max_lag=max_lag,
        selector=selector,
        estimator=estimator,
        testing=testing,
        seed=seed,
        controls=controls,
        inputs=inputs,
        sources=sources,
        targets=targets,
        lags=lags,
        same_time=same_time,
        where=where,
        allowed=allowed,
        n_workers=count_workers(workers),
    )

    def search(plan: Plan) -> Links:
        is_python = selector.name == "calibrated"  # the others release the GIL
        n_values = plan.series.size * (plan.rows.max_lag + 1)
        results = {}
        for index, result in run_jobs(
            plan.search,
            plan.targets,
            workers=workers,
            executor=executor,
            progress=progress,
            label="targets",
            python_seconds=1e-7 * n_values * len(plan.targets) * is_python,
        ):
            results[plan.targets[index]] = result
            if (report := on_target.get()) is not None:
                report(plan, results)
        return plan.gather(results)

    with all_cores(workers):
        links = with_doubts(plan, run_network(plan, search))
    attrs = network_attrs(
        plan,
        recording,
        sources=None if sources is None else recording.pick(recording.indices(sources)).channels,
        targets=None if targets is None else recording.pick(recording.indices(targets)).channels,
        lags=None if lags is None else plan.lags,
        controlled_for=controlled_for(getattr(links, "explained_by", ""), plan),
    )
    truth = data.get("truth") if isinstance(data, xr.Dataset) else None
    network = network_dataset(links, plan.rows, recording, attrs, truth)
    if reason := why_empty(links, plan, recording.channels, network.attrs["n_rows"]):
        network.attrs["why_empty"] = reason
    checks.warn_of_limits(network, links, plan, is_range_chosen=isinstance(max_lag, str))
    if regions is not None:
        network = regions.network(network, links, plan)
    return with_notes(network, plan, recording, inputs)


def with_notes(network: xr.Dataset, plan: Plan, recording: Recording, inputs: Any) -> xr.Dataset:
    """``network`` with ``where``, ``allowed``, its inputs and the samples left out as artefacts."""
    if plan.rows.where is not None:
        network["where"] = "sample", plan.rows.where.flatten()
    if plan.allowed is not None and "groups" not in network.attrs:
        network["allowed"] = ("source", "target"), plan.allowed
    if names := [str(recording.channels[recording.index(each)]) for each in as_list(inputs)]:
        network.attrs["inputs"] = ", ".join(names)
        network["is_input"] = "source", [str(each) in names for each in network["source"].values]
    if isinstance(plan, ControlledPlan) and plan.adjustment.left_out is not None:
        network["left_out"] = "sample", plan.adjustment.left_out.flatten()
    return network


def network_attrs(plan: Plan, recording: Recording, **more: Any) -> dict[str, Any]:
    """The settings that a network records. ``more`` adds to them, or takes their place."""
    settings = {
        "selector": plan.selector,
        "estimator": plan.estimator,
        "max_lag": plan.rows.max_lag,
        **vars(plan.testing),
        "controls": isinstance(plan, ControlledPlan) and plan.controls.recorded,
        "same_time": plan.same_time,
        "seed": plan.seed,
    }
    if plan.selector.name in ("calibrated", "granger"):
        settings["correction"] = plan.testing.correction or "fwer"
    return provenance(**settings | more, **recording.provenance())


def plan_network(
    recording: Recording,
    *,
    max_lag: int | str,
    selector: Selector,
    estimator: Estimator,
    testing: Testing,
    seed: int,
    controls: Choice | Controls = True,
    inputs: Sequence[Hashable] | None = None,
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
    controls = Controls.of(controls, {recording.index(each) for each in as_list(inputs)})
    controls = replace(controls, known_to_mix=bool(recording.attrs.get("known_to_mix")))
    used = sorted({*chosen_sources, *chosen_targets})
    if not (chosen_targets := [c for c in chosen_targets if c not in controls.inputs]):
        raise InputError("Every target is among the inputs, which nothing drives. Name fewer.")
    checks.require_pair(recording, [*chosen_sources, *chosen_targets])
    checks.require_trials(recording, testing)
    where, allowed = as_where(recording, where), as_allowed(recording, allowed)
    lags = None if lags is None else as_lags("lags", lags)
    estimator = Linear() if selector.name == "granger" else estimator
    series = recording.series_for(estimator)
    is_controlled = controls and selector.name == "calibrated" and estimator.name != "discrete"
    given, adjustment = series, recording.adjusted(controls, used) if is_controlled else None
    series = given if adjustment is None else adjustment.cleaned
    if isinstance(max_lag, str) and max_lag == "auto":
        if selector.name == "granger":
            max_lag = granger_order(standardise(take(series, used)), where)
        else:
            max_lag = choose_max_lag(take(series, used), where)
    max_lag = max([whole_number("max_lag", max_lag, 1, limits.MAX_LAG), *(lags or [])])
    needed = selector.min_rows(estimator, len(chosen_sources), max_lag)
    if where is not None:
        require_rows(int(where[:, max_lag:].sum()), needed, "A network with this where=")
    too_empty = checks.too_empty(recording, series, chosen_targets, max_lag, needed)
    n_workers = min(n_workers, len(chosen_targets))
    checks.require_memory(series.shape, max_lag, n_workers, selector, estimator)
    copies = screen_channels(recording).copies
    redundant = {copy for copy, original in copies.items() if original in chosen_sources}
    plan = Plan.of(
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
    if adjustment is None:
        return plan
    return ControlledPlan(**vars(plan), given=given, adjustment=adjustment, controls=controls)


def as_testing(
    alpha: float, n_surrogates: int, surrogates: str | None, correction: str | None
) -> Testing:
    """The options of the tests, checked."""
    if surrogates is not None:
        lookup("surrogates", surrogates, SURROGATES)
    if correction is not None:
        lookup("correction", correction, CORRECTIONS)
    n_surrogates = whole_number("n_surrogates", n_surrogates, 1, limits.MAX_SURROGATES)
    return Testing(probability("alpha", alpha), n_surrogates, surrogates, correction)
