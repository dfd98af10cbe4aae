"""Local transfer entropy along the links of an inferred network."""

from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from tetoolkit._runtime.limits import check_memory
from tetoolkit.estimators import Estimator
from tetoolkit.measures.estimand import PreparedRecording, over_time
from tetoolkit.network.fitted import FittedNetwork
from tetoolkit.network.graphs import PAIR


def network_flow(
    data: Any,
    network: xr.Dataset,
    *,
    estimator: str | Estimator | None = None,
    units: str = "nats",
    seed: int | None = 0,
) -> xr.DataArray:
    """When each link of a network carries information.

    A link's local transfer entropy is that from the source's selected lags, given everything
    else that was selected for its target.

    Parameters
    ----------
    data
        The recording that the network came from, or another with the same channels.
    network
        From `infer_network`.
    estimator : str or estimator, optional
        By default the network's own.
    units, seed
        As for `transfer_entropy`.

    Returns
    -------
    xarray.DataArray
        Over ``link`` and the input's time (and trials), with each link's ``source`` and ``target``.

    Examples
    --------
    >>> import tetoolkit as te
    >>> sim = te.simulate("switching", n_samples=600)
    >>> flow = te.network_flow(sim, te.infer_network(sim, estimator="linear"))
    >>> flow["link"].values.tolist(), flow.sizes["time"]
    (['x1 → x2'], 600)
    """
    fitted = FittedNetwork.of(data, network, estimator=estimator)
    recording, links = replace(fitted.recording, values=fitted.series), fitted.links
    study = PreparedRecording.of(recording, fitted.estimator, units, seed)
    shape = len(links), *recording.values.shape[1:]
    check_memory(8 * np.prod(shape, dtype=float), "The flow", "Use a shorter stretch.")
    flow = np.empty(shape)
    for out, link in zip(flow, links, strict=True):
        estimand = study.estimand(link.terms, [(link.target, 0)], link.given, fitted.max_lag)
        out[:] = estimand.check().local_values()
    coords = {"link": ("link", np.array([link.name for link in links], dtype=str))}
    for k, side in enumerate(PAIR):
        coords[side] = "link", network[side].values[[link.cell[k] for link in links]]
    result = over_time(recording, flow, "link").assign_coords(coords)
    return result.rename("transfer_entropy").assign_attrs(study.attrs(measure="transfer entropy"))
