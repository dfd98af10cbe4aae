"""How well inferred links match the truth."""

from typing import Any

import numpy as np
import xarray as xr

from tetoolkit._runtime.errors import InputError
from tetoolkit._runtime.provenance import provenance
from tetoolkit.network.graphs import PAIR

_Z = 1.959964  # the normal quantile of a 95% interval
_ROC_POINTS = 201


def score(network: xr.Dataset | xr.DataArray, truth: Any = None) -> xr.Dataset:
    """Count a network's right and wrong links.

    Parameters
    ----------
    network : xarray.Dataset or DataArray
        A result of `infer_network`, or a boolean (source, target) matrix.
    truth : DataArray, Dataset or (source, target) array, optional
        The true links, matched by channel name, or a result of `simulate`. By default the
        network's own ``truth``, which it has if it was inferred from a simulation.

    Returns
    -------
    xarray.Dataset
        The counts ``tp``, ``fp``, ``fn`` and ``tn``, and ``sensitivity``, ``specificity``,
        ``precision`` and ``f1``, which are NaN where they would be 0 / 0; without a true link
        there is no ``f1``. ``fwer`` is 1 if any link is false, so its mean over runs is the
        family-wise error rate. The diagonal is left out. A true link that was not searched for
        counts as missed, so select the pairs first to score part of a network.

    References
    ----------
    Zhang, PLoS ONE 13(3), e0194382 (2018), whose tables give these scores.

    Examples
    --------
    >>> import tetoolkit as te
    >>> sim = te.simulate("A", n_samples=1024)
    >>> net = te.infer_network(sim, selector="la1", estimator="linear")
    >>> float(te.score(net, sim["truth"])["f1"])
    1.0
    """
    found = _matrix(network, "significant")
    is_link, found, is_pair = (
        each.transpose(..., *PAIR)
        for each in xr.broadcast(align_truth(truth, network), found, _is_pair(found))
    )
    counts = count_links(found.values.astype(bool), is_link.values, is_pair.values)
    counts = {name: count[..., None] for name, count in counts.items()}  # as one realization
    scores = pooled_scores(counts)
    template = found.isel(source=0, target=0, drop=True)
    variables = {name: (template.dims, scores[name]) for name in (*counts, *_shares(counts))}
    return xr.Dataset(variables, template.coords, provenance(**network.attrs | {"units": None}))


def roc_curve(result: xr.Dataset, truth: Any = None) -> xr.Dataset:
    """Sensitivity and specificity as a threshold moves down through the ``evidence``.

    Parameters
    ----------
    result : xarray.Dataset
        A network, or a sweep, whose realizations are pooled.
    truth : DataArray, Dataset or (source, target) array, optional
        As for `score`. A sweep carries its own.

    Returns
    -------
    xarray.Dataset
        ``sensitivity`` and ``specificity`` over ``point``, and the exact area ``auc``, in which
        ties count half. All are NaN unless there are both linked and unlinked pairs.

    References
    ----------
    Hanley and McNeil, Radiology 143, 29-36 (1982).

    Examples
    --------
    >>> import tetoolkit as te
    >>> net = te.infer_network(te.simulate("A"), selector="cmi", estimator="linear")
    >>> float(te.roc_curve(net)["auc"])
    1.0
    """
    evidence = _matrix(result, "evidence")
    is_sweep = truth is None and "is_link" in result
    is_link = result["is_link"] if is_sweep else align_truth(truth, result)
    pooled = [dim for dim in evidence.dims if dim in ("realization", *PAIR)]
    curves = xr.apply_ufunc(
        _roc,
        *xr.broadcast(evidence.where(_is_pair(evidence)), is_link),
        input_core_dims=[pooled, pooled],
        output_core_dims=[["point"], ["point"], []],
        vectorize=True,
    )
    variables = dict(zip(("sensitivity", "specificity", "auc"), curves, strict=True))
    return xr.Dataset(variables, attrs=provenance(**result.attrs | {"units": None}))


def _roc(evidence: np.ndarray, is_link: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    has_evidence = ~np.isnan(evidence)
    links = is_link[has_evidence].astype(bool)
    if links.all() or not links.any():
        return np.full(_ROC_POINTS, np.nan), np.full(_ROC_POINTS, np.nan), np.nan
    levels = np.unique(-evidence[has_evidence], return_inverse=True)[1] + 1
    hit_rate, false_rate = (
        np.bincount(levels, kind).cumsum() / kind.sum() for kind in (links, ~links)
    )
    # Points at equal steps along the curve, so that no stretch of it is drawn coarsely.
    kept = np.searchsorted(hit_rate + false_rate, np.linspace(0, 2, _ROC_POINTS))
    return hit_rate[kept], 1 - false_rate[kept], float(np.trapezoid(hit_rate, false_rate))


def align_truth(truth: Any, result: xr.Dataset | xr.DataArray) -> xr.DataArray:
    """``truth``, or for ``None`` the result's own, as booleans on the result's channels."""
    truth = result if truth is None else truth
    if truth is result and not (isinstance(result, xr.Dataset) and "truth" in result):
        raise InputError("This result does not hold the true links. Pass them as truth.")
    labels = {dim: result[dim].values for dim in PAIR}
    if isinstance(truth, xr.Dataset | xr.DataArray):
        truth = _matrix(truth, "truth")
    elif hasattr(truth, "columns"):
        truth = xr.DataArray(truth.to_numpy(), {"source": truth.index, "target": truth.columns})
    elif np.ndim(truth) == 2:
        truth = xr.DataArray(truth, dims=PAIR)
    else:
        raise InputError(f"truth must be a (source, target) matrix, not {np.ndim(truth)}-D.")
    for dim, names in labels.items():
        if dim in truth.indexes and set(names) <= set(truth[dim].values):
            truth = truth.sel({dim: names})
        elif dim in truth.indexes and names.tolist() != list(range(truth.sizes[dim])):
            # Only the numbered rows of a bare array may be matched by position.
            absent = next(name for name in names.tolist() if name not in truth.indexes[dim])
            raise InputError(f"truth has no {dim} {absent!r}. Label it with the same channels.")
        elif truth.sizes[dim] != len(names):
            raise InputError(
                f"truth has {truth.sizes[dim]} {dim}s and the result {len(names)}. "
                "Give one row and one column for each channel."
            )
    return truth.assign_coords(labels).fillna(0).astype(bool)


def _matrix(data: Any, name: str) -> xr.DataArray:
    matrix = data.get(name) if isinstance(data, xr.Dataset) else data
    if not isinstance(matrix, xr.DataArray) or not set(PAIR) <= set(matrix.dims):
        raise InputError(
            f"Expected {name!r} over the dimensions (source, target), as in the results of "
            "te.infer_network and te.simulate."
        )
    return matrix


def _is_pair(matrix: xr.DataArray) -> xr.DataArray:
    return matrix["source"] != matrix["target"]


def count_links(
    found: np.ndarray, is_link: np.ndarray, counted: np.ndarray
) -> dict[str, np.ndarray]:
    """The four counts over the last two axes of boolean arrays, among the ``counted`` pairs."""
    kinds = {
        "tp": found & is_link,
        "fp": found & ~is_link,
        "fn": ~found & is_link,
        "tn": ~found & ~is_link,
    }
    return {name: (kind & counted).sum(axis=(-2, -1)) for name, kind in kinds.items()}


def pooled_scores(counts: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Counts summed over their last axis, the realizations, and scores with 95% intervals.

    The intervals are Wilson's. Pairs of one realization tend to be right or wrong together, so
    their number is divided by the design effect that the spread between realizations shows.
    """
    result = {name: count.sum(axis=-1) for name, count in counts.items()}
    for name, (hits, trials) in _shares(counts).items():
        total = trials.sum(axis=-1)
        share = _ratio(hits.sum(axis=-1), total)
        scatter = ((hits - share[..., None] * trials) ** 2).sum(axis=-1)
        n = total / np.fmax(_ratio(scatter, total * share * (1 - share)), 1)
        centre = n * share + _Z**2 / 2
        half_width = _Z * np.sqrt(n * share * (1 - share) + _Z**2 / 4)
        low, high = ((centre + side * half_width) / (n + _Z**2) for side in (-1, 1))
        ends = {"": share, "_low": np.clip(low, 0, share), "_high": np.clip(high, share, 1)}
        for suffix, value in ends.items():
            result[name + suffix] = 2 * value / (1 + value) if name == "f1" else value
    return result


def _shares(counts: dict[str, np.ndarray]) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Each score's hits and trials. For F1 they give Jaccard's index J, and F1 = 2J / (1 + J)."""
    tp, fp, fn, tn = (counts[name] for name in ("tp", "fp", "fn", "tn"))
    has_links = (tp + fn).any(axis=-1, keepdims=True)
    return {
        "sensitivity": (tp, tp + fn),
        "specificity": (tn, tn + fp),
        "precision": (tp, tp + fp),
        "f1": (tp, (tp + fp + fn) * has_links),
        "fwer": (fp > 0, tp + fp + fn + tn > 0),
    }


def _ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return np.divide(part, whole, out=np.full(np.shape(part), np.nan), where=whole > 0)
