"""The shape of each link: how its target depends on its source."""

from typing import Any

import numpy as np
import xarray as xr

from tetoolkit._runtime.context import checkpoint
from tetoolkit._runtime.errors import probability
from tetoolkit.estimators.response import AdditiveModel
from tetoolkit.network.fitted import FittedNetwork, Link
from tetoolkit.network.graphs import PAIR

_N_POINTS = 33
_NAMES = ("source_value", "mean", "mean_low", "mean_high", "spread", "spread_low", "spread_high")


def network_response(data: Any, network: xr.Dataset, *, level: float = 0.95) -> xr.Dataset:
    """How the target of each link depends on its source: in its mean, and in its spread.

    The source is held at one value through all its selected lags, and the target's other terms
    stay as they were. The model is a sum of splines, so a source that acts only through a product
    with another shows in the spread.

    Parameters
    ----------
    data
        The recording that the network came from.
    network
        From `infer_network`.
    level
        The confidence level of the bands, at each point.

    Returns
    -------
    xarray.Dataset
        Over (source, target, point), in the channels' own units, and NaN without a link:
        ``source_value``, from the 1st to the 99th percentile; ``mean``, the target's expected
        change from its average; ``spread``, its mean absolute deviation from what is expected;
        and the bands ``mean_low``, ``mean_high``, ``spread_low`` and ``spread_high``.

    References
    ----------
    Hastie and Tibshirani, Generalized Additive Models (1990).

    Examples
    --------
    >>> import tetoolkit as te
    >>> x, noise = np.random.default_rng(0).normal(size=(2, 1000))
    >>> data = {"x": x, "y": np.roll(x, 1) ** 2 + noise}
    >>> curve = network_response(data, te.infer_network(data)).sel(source="x", target="y")
    >>> np.interp([-2, 0, 2], curve["source_value"], curve["mean"]).round()
    array([ 3., -1.,  3.])
    """
    level = probability("level", level)
    fitted = FittedNetwork.of(data, network)
    fitted.require_numbers(fitted.links, "A response curve")
    curves = fitted.blank(len(_NAMES), _N_POINTS)
    for link in fitted.links:
        checkpoint()
        found = _curves(fitted, link, level)
        curves[link.cell][:, : found.shape[1]] = found
    fitted.warn_of_missing(curves, "the response")
    variables = {name: ((*PAIR, "point"), curves[:, :, k]) for k, name in enumerate(_NAMES)}
    return fitted.dataset(variables, units=None, measure="response", level=level)


def _curves(fitted: FittedNetwork, link: Link, level: float) -> np.ndarray:
    """The link's values for each of _NAMES. A source with few different values has few points."""
    rows, usable = fitted.rows(link)
    rows = rows.compress(usable, axis=1)
    if rows.shape[1] <= len(rows) + 1:
        return np.empty((len(_NAMES), 0))
    at = np.unique(rows[1])
    if len(at) > _N_POINTS:
        first, last = np.quantile(rows[1], [0.01, 0.99], method="nearest")
        at = np.linspace(first, last, _N_POINTS)
    model = AdditiveModel(rows[1:], rows[0])
    return np.vstack([at, model.curves(list(range(len(link.terms))), at, level)])
