"""Do networks differ between two conditions? A permutation test over recordings."""

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np
import xarray as xr

from tetoolkit._runtime.context import checkpoint
from tetoolkit._runtime.errors import InputError, probability, unknown_name, whole_number
from tetoolkit._runtime.provenance import provenance, resolve_seed
from tetoolkit.network.graphs import CENTRALITIES, PAIR, centrality, check_network

__all__ = ["compare_networks"]

MEASURES = ("te", "significant", *CENTRALITIES)
_IN_UNITS_OF_TE = ("te", "out_strength", "in_strength")
CORRECTIONS = ("fwer", "fdr", "none")
MAX_PERMUTATIONS = 1_000_000
_CHUNK = 256  # relabellings at a time
_ROUNDING = 1e-9  # statistics closer than this are tied


def compare_networks(
    first: Sequence[xr.Dataset] | xr.Dataset,
    second: Sequence[xr.Dataset] | xr.Dataset,
    *,
    paired: bool = False,
    measure: str = "te",
    correction: str | None = "fwer",
    alpha: float = 0.05,
    n_permutations: int = 10_000,
    seed: int | None = 0,
) -> xr.Dataset:
    """Test, link by link or channel by channel, whether two conditions differ.

    The test is two-sided. It relabels whole recordings, so it allows for any dependence between
    links and in time, and it ranks differences by Student's t.

    Parameters
    ----------
    first, second
        The networks of each condition, one for each independent recording: a list, or a Dataset
        with one more dimension. Channels are matched by name.
    paired
        Whether the networks come in pairs, in order, such as one subject in both conditions.
    measure
        For each link, ``"te"`` or ``"significant"`` (whether it was found). For each channel, a
        variable of `centrality`, such as ``"out_strength"`` or ``"betweenness"``.
    correction
        ``"fwer"`` bounds the chance of any false difference by ``alpha`` (step-down maximum
        statistic), ``"fdr"`` their expected share (Benjamini-Hochberg). ``"none"`` does neither.
    alpha
        The level of the test.
    n_permutations
        How many relabellings to draw. If no more than this exist, all are used.
    seed
        Seeds the relabellings.

    Returns
    -------
    xarray.Dataset
        ``first`` and ``second``, the means of the measure; ``difference``, second minus first;
        ``p_value``, corrected; ``p_uncorrected``; and ``significant``.

    Examples
    --------
    >>> import tetoolkit as te
    >>> def networks(coupling):
    ...     runs = [te.simulate("B", coupling=coupling, seed=seed) for seed in range(8)]
    ...     return [te.infer_network(run, estimator="linear") for run in runs]
    >>> change = compare_networks(networks(0), networks(1), paired=True)
    >>> bool((change["significant"] == te.simulate("B")["truth"]).all())
    True
    """
    correction = "none" if correction is None else correction
    for kind, name, known in (
        ("measure", measure, MEASURES),
        ("correction", correction, CORRECTIONS),
    ):
        if name not in known:
            raise unknown_name(kind, name, known)
    alpha, seed = probability("alpha", alpha), resolve_seed(seed)
    n_permutations = whole_number("n_permutations", n_permutations, 1, MAX_PERMUTATIONS)
    first, second = _as_list(first), _as_list(second)
    n_relabellings = _count_relabellings(len(first), len(second), paired, alpha, n_permutations)

    template, values = _measure_all([*first, *second], measure)
    before, after = values[: len(first)], values[len(first) :]
    samples = after - before if paired else values - values.mean(axis=0)
    # What no relabelling changes is no test, and does not count in the correction.
    varies = (np.abs(samples) > _ROUNDING * np.abs(values).max(axis=0)).any(axis=0)
    rng = None if n_relabellings <= n_permutations else np.random.default_rng(seed)
    contrasts = _contrasts(len(first), len(second), paired, n_permutations, rng)
    uncorrected, corrected = np.ones((2, values.shape[1]))
    uncorrected[varies], corrected[varies] = _p_values(samples[:, varies], contrasts, correction)

    found = {
        "first": before.mean(axis=0),
        "second": after.mean(axis=0),
        "difference": after.mean(axis=0) - before.mean(axis=0),
        "p_value": corrected,
        "p_uncorrected": uncorrected,
    }
    result = xr.Dataset(
        {name: (template.dims, each.reshape(template.shape)) for name, each in found.items()},
        {dim: template[dim].values for dim in template.dims},
        provenance(
            units=first[0].attrs.get("units", "nats") if measure in _IN_UNITS_OF_TE else "1",
            measure=measure,
            paired=paired,
            n_first=len(first),
            n_second=len(second),
            correction=correction,
            alpha=alpha,
            n_permutations=min(n_permutations, n_relabellings),
            seed=seed,
        ),
    ).where(np.isfinite(samples).all(axis=0).reshape(template.shape))
    if "source" in result.dims:
        result = result.where(result["source"] != result["target"])
    return result.assign(significant=result["p_value"] <= alpha)


def _as_list(networks: Sequence[xr.Dataset] | xr.Dataset) -> list[xr.Dataset]:
    if isinstance(networks, xr.Dataset):
        stacked = [dim for dim in networks.get("te", xr.DataArray()).dims if dim not in PAIR]
        size = networks.sizes[stacked[0]] if stacked else 0
        networks = [networks.isel({stacked[0]: i}) for i in range(size)] or [networks]
    networks = list(networks)
    for network in networks:
        check_network(network)
    return networks


def _count_relabellings(
    n_first: int, n_second: int, paired: bool, alpha: float, n_permutations: int
) -> int:
    """How many relabellings exist; refused if no p-value could reach ``alpha``."""
    if paired and n_first != n_second:
        raise InputError(
            f"A paired test needs as many networks in each condition, not {n_first} and "
            f"{n_second}. Pass them in matching order, or use paired=False."
        )

    def count(a: int, b: int) -> int:
        return 2**a if paired else math.comb(a + b, a)

    def reachable(a: int, b: int) -> bool:
        return (2 if a == b else 1) / count(a, b) <= alpha  # swapping equal groups ties

    if not reachable(n_first, n_second):
        needed = next(n for n in itertools.count(1) if reachable(n, n))
        raise InputError(
            f"With {n_first} and {n_second} networks no difference can reach alpha={alpha}: that "
            f"takes {needed} in each condition. Infer one network for each subject, session or "
            "independent segment, and pass them as lists."
        )
    if 1 / (1 + n_permutations) > alpha:
        raise InputError(
            f"{n_permutations} permutations cannot reach alpha={alpha}. "
            f"Use n_permutations={math.ceil(1 / alpha)} or more."
        )
    return count(n_first, n_second)


def _measure_all(networks: list[xr.Dataset], measure: str) -> tuple[xr.DataArray, np.ndarray]:
    """The first network's measure, and that of all as a (network, item) array in its order."""
    labels = {dim: networks[0].get_index(dim) for dim in PAIR}
    measured = []
    for network in networks:
        for dim, expected in labels.items():
            odd = expected.symmetric_difference(network.get_index(dim), sort=False)
            if len(odd):
                raise InputError(
                    f"Not all networks have the {dim}s {odd.tolist()}. "
                    "Keep the channels that they share, with .sel(source=..., target=...)."
                )
        ordered = network[["te", "significant"]].sel({dim: list(labels[dim]) for dim in PAIR})
        ordered = ordered.transpose(*PAIR)
        measured.append((centrality(ordered) if measure in CENTRALITIES else ordered)[measure])
    return measured[0], np.array([each.values.ravel() for each in measured], dtype=float)


def _contrasts(
    n_first: int, n_second: int, paired: bool, n_draws: int, rng: np.random.Generator | None
) -> Iterator[np.ndarray]:
    """Each sample's weight under the true labels, then under the others: all, or random ones."""
    observed = np.ones(n_first) if paired else np.repeat([0.0, 1.0], [n_first, n_second])
    n = len(observed)
    if rng is not None:
        yield observed
        for _ in range(n_draws):
            yield rng.choice([1.0, -1.0], n) if paired else rng.permutation(observed)
    elif paired:
        yield from map(np.array, itertools.product([1.0, -1.0], repeat=n))
    else:
        for in_first in itertools.combinations(range(n), n_first):
            yield 1.0 - np.bincount(in_first, minlength=n)


def _p_values(
    samples: np.ndarray, contrasts: Iterator[np.ndarray], correction: str
) -> tuple[np.ndarray, np.ndarray]:
    """Uncorrected and corrected p-values of the columns of ``samples``."""
    # No relabelling changes a column's norm, and a contrast divided by it rises with t.
    scaled = samples / np.linalg.norm(samples, axis=0)
    observed = np.abs(next(contrasts) @ scaled) - _ROUNDING
    weakest_first = np.argsort(observed)
    scaled, observed = scaled[:, weakest_first], observed[weakest_first]
    total, (reached, maximum_reached) = 1, np.ones((2, len(observed)))
    while chunk := list(itertools.islice(contrasts, _CHUNK)):
        checkpoint()
        null = np.abs(np.array(chunk) @ scaled)
        reached += (null >= observed).sum(axis=0)
        maximum_reached += (np.maximum.accumulate(null, axis=1) >= observed).sum(axis=0)
        total += len(chunk)
    corrected = uncorrected = reached / total
    if correction == "fwer":
        corrected = np.maximum.accumulate(maximum_reached[::-1] / total)[::-1]
    elif correction == "fdr":
        from scipy.stats import false_discovery_control

        corrected = false_discovery_control(uncorrected)
    original_order = np.argsort(weakest_first)
    return uncorrected[original_order], corrected[original_order]
