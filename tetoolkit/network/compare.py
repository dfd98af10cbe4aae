"""Group tests: is a link there in a group of recordings, and do two conditions differ?"""

import itertools
import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import xarray as xr

from tetoolkit._runtime.errors import InputError, lookup, probability, whole_number
from tetoolkit._runtime.provenance import provenance, resolve_seed
from tetoolkit.data import warn
from tetoolkit.data.messages import counted
from tetoolkit.network import stacks
from tetoolkit.network.stacks import Result
from tetoolkit.significance.group_tests import GroupTest, Relabelling, group_test

CORRECTIONS = ("fwer", "cluster", "fdr", "none")
MAX_PERMUTATIONS = 1_000_000
_WITHOUT_UNITS = ("significant", "evidence", "out_degree", "in_degree", "betweenness")
_MEAN_ROOT_EVIDENCE = math.gamma(1.5)  # the mean of sqrt(-ln p) when p is uniform


def compare_networks(
    first: Sequence[Result] | Result,
    second: Sequence[Result] | Result | None = None,
    *,
    paired: bool = False,
    measure: str = "te",
    correction: str | None = "fwer",
    alpha: float = 0.05,
    n_permutations: int = 10_000,
    seed: int | None = 0,
) -> xr.Dataset:
    """Test which links differ between two conditions or, given one, which links the group has.

    The tests relabel whole recordings and rank effects by Student's t, so they allow for any
    dependence between links and in time. A difference may have either sign.

    Parameters
    ----------
    first, second
        The networks of each condition, one for each independent recording: a list, or a Dataset
        with one more dimension. Channels are matched by name. Results over ``time`` or
        ``frequency``, and DataArrays, are tested at every point.
    paired
        Whether the networks come in pairs, in order, such as one subject in both conditions.
    measure
        A variable of the results, such as ``"te"`` or ``"significant"``, or one of `centrality`,
        such as ``"out_strength"``. With the default selector ``"te"`` is graded: a link that a
        recording does not show by itself counts with an estimate from its ``evidence``, not as 0.
    correction
        ``"fwer"`` bounds the chance of any false finding by ``alpha`` (step-down maximum
        statistic). ``"cluster"`` does so for runs of neighbouring times or frequencies, which
        finds weak, lasting effects but does not vouch for their edges. ``"fdr"`` bounds the
        expected share of false findings (Benjamini-Hochberg). ``"none"`` corrects nothing.
    alpha
        The level of the test.
    n_permutations
        How many relabellings to draw. If no more than this exist, all are used.
    seed
        Seeds the relabellings.

    Returns
    -------
    xarray.Dataset
        ``significant``, ``p_value`` (corrected), ``p_uncorrected`` and ``t``. For two conditions:
        the means ``first`` and ``second``, their ``difference`` (second minus first), and its
        uncorrected 1 - ``alpha`` interval from ``low`` to ``high``. For one: the mean ``te`` and,
        of networks, ``prevalence``: the share of recordings that show the link by themselves.

    References
    ----------
    Nichols and Holmes, Human Brain Mapping 15, 1 (2002). Maris and Oostenveld, Journal of
    Neuroscience Methods 164, 177 (2007).

    Examples
    --------
    >>> import tetoolkit as te
    >>> def networks(coupling):
    ...     runs = [te.simulate("B", coupling=coupling, seed=seed) for seed in range(8)]
    ...     return [te.infer_network(run, estimator="linear") for run in runs]
    >>> off, on = networks(0), networks(1)
    >>> change = compare_networks(off, on, paired=True)
    >>> bool((change["significant"] == te.simulate("B")["truth"]).all())
    True
    >>> bool((compare_networks(on)["significant"] == change["significant"]).all())
    True
    """
    correction = "fwer" if correction is None else correction
    lookup("correction", correction, dict.fromkeys(CORRECTIONS))
    alpha, seed = probability("alpha", alpha), resolve_seed(seed)
    n_permutations = whole_number("n_permutations", n_permutations, 1, MAX_PERMUTATIONS)
    results = stacks.as_results(first, measure)
    others = None if second is None else stacks.as_results(second, measure)
    n_first, n_second = len(results), None if others is None else len(others)
    design = _checked_design(n_first, n_second, paired, alpha, n_permutations)

    everything = results + (others or [])
    stack = stacks.measured(everything, measure)
    _warn_of_missing(values := stack.values)
    if others is None:
        samples, summary = _presence(results, values, measure)
    else:
        samples, summary = _difference(values[:n_first], values[n_first:], paired, alpha)
    template = stack.isel(recording=0)
    if "source" in template.dims and "target" in template.dims:
        is_own = (template["source"] == template["target"]).broadcast_like(template)
        samples = np.where(is_own.values, np.nan, samples)
    ordered = [size for dim, size in template.sizes.items() if dim in stacks.ORDERED]
    if correction == "cluster" and not ordered:
        raise InputError(
            "Clusters form along time or frequency, and these results have neither. Use "
            "correction='fwer', or networks from te.windowed_network."
        )
    rng = np.random.default_rng(seed)

    def tested(values: np.ndarray, design: Relabelling) -> GroupTest:
        by_item = values.reshape(len(values), -1, *ordered)
        return group_test(by_item, design, correction, n_permutations, rng)

    test = tested(samples, design)
    are_graded = all(map(stacks.has_evidence, everything)) or all(map(stacks.has_bias, everything))
    if others is not None and measure == "te" and are_graded:
        # Pairs without a link can differ in what the controls or the number of rows make of them.
        p_linked = np.fmin(_p_linked(results, tested, alpha), _p_linked(others, tested, alpha))
        test = replace(test, p_value=np.maximum(test.p_value, p_linked))

    is_tested = np.isfinite(test.p_value).reshape(template.shape)
    result = xr.Dataset(
        {
            name: (template.dims, np.where(is_tested, values.reshape(template.shape), np.nan))
            for name, values in (summary | vars(test)).items()
        },
        template.coords,
        provenance(
            units="1" if measure in _WITHOUT_UNITS else results[0].attrs.get("units", "nats"),
            measure=measure,
            paired=paired,
            n_first=n_first,
            n_second=n_second,
            correction=correction,
            alpha=alpha,
            n_permutations=min(n_permutations, design.n_relabellings),
            seed=seed,
        ),
    )
    return result.assign(significant=result["p_value"] <= alpha)


def _warn_of_missing(values: np.ndarray) -> None:
    """Say how many of the ``(recording, ...)`` values go untested because some are NaN."""
    is_missing = np.isnan(values)
    if count := int((is_missing.any(axis=0) & ~is_missing.all(axis=0)).sum()):
        warn(
            f"Not tested: {counted(count, 'value')} that only some of the recordings have. Leave "
            "out recordings with flat or empty channels, and give spectra all_pairs=True."
        )


def _presence(
    networks: list[xr.Dataset], te: np.ndarray, measure: str
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Values whose mean is at most 0 without a link, and the summary of the group."""
    if measure == "te" and all(map(stacks.has_bias, networks)):
        return te, {"te": te.mean(axis=0)}
    if measure != "te" or not all(map(stacks.has_evidence, networks)):
        raise InputError(
            "A test of one group needs networks of the default selector, or spectra with "
            "all_pairs=True, and takes no measure=. Other values are biased, so compare them with "
            "a second condition."
        )
    found = stacks.measured(networks, "significant").values
    samples = np.sqrt(stacks.evidence(networks).values) - _MEAN_ROOT_EVIDENCE
    return samples, {"te": te.mean(axis=0), "prevalence": found.mean(axis=0)}


def _p_linked(
    networks: list[xr.Dataset], tested: Callable[[np.ndarray, Relabelling], GroupTest], alpha: float
) -> np.ndarray | float:
    """The corrected p-value that each pair is ever a link in the group; 0 if none can tell."""
    design = Relabelling(len(networks), two_sided=False)
    if design.smallest_p > alpha / 2:
        return 0.0
    if stacks.has_bias(networks[0]):
        excess = stacks.measured(networks, "te").values
    else:
        roots = np.sqrt(stacks.evidence(networks).values)
        excess = roots - min(_MEAN_ROOT_EVIDENCE, np.nanmedian(roots.mean(axis=0)))
    p_value = tested(excess, design).p_value
    return np.fmin.reduce(p_value, axis=tuple(range(1, p_value.ndim)), keepdims=True)


def _difference(
    first: np.ndarray, second: np.ndarray, paired: bool, alpha: float
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The values to relabel, and the summary of the two conditions."""
    from scipy import stats

    summary = {"first": first.mean(axis=0), "second": second.mean(axis=0)}
    summary["difference"] = summary["second"] - summary["first"]
    # Recordings are independent, so this is Student's interval, or Welch's if they are not paired.
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # of constant values
        test = stats.ttest_rel if paired else partial(stats.ttest_ind, equal_var=False)
        ends = test(np.nan_to_num(second), np.nan_to_num(first)).confidence_interval(1 - alpha)
    summary["low"], summary["high"] = ends
    return second - first if paired else np.concatenate([first, second]), summary


def _checked_design(
    n_first: int, n_second: int | None, paired: bool, alpha: float, n_permutations: int
) -> Relabelling:
    """How to relabel; refused if no p-value could reach ``alpha``."""
    if paired and n_first != n_second:
        raise InputError(
            f"A paired test needs as many networks in each condition, not {n_first} and "
            f"{n_second or 0}. Pass them in matching order, or use paired=False."
        )

    def design(a: int, b: int | None) -> Relabelling:
        return Relabelling(a, two_sided=paired) if paired or n_second is None else Relabelling(a, b)

    if design(n_first, n_second).smallest_p > alpha:
        needed = next(n for n in itertools.count(1) if design(n, n).smallest_p <= alpha)
        given = n_first if n_second is None else f"{n_first} and {n_second}"
        raise InputError(
            f"With {given} networks no test can reach alpha={alpha}: that takes {needed} in each "
            "condition. Infer one network for each subject, session or independent segment, and "
            "pass them as lists."
        )
    if 1 / (1 + n_permutations) > alpha:
        raise InputError(
            f"{n_permutations} permutations cannot reach alpha={alpha}. "
            f"Use n_permutations={math.ceil(1 / alpha)} or more."
        )
    return design(n_first, n_second)
