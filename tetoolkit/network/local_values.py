"""Local transfer entropy along the links of an inferred network."""

import re
from typing import Any

import numpy as np
import xarray as xr

from tetoolkit._runtime.errors import InputError
from tetoolkit._runtime.limits import check_memory
from tetoolkit.data import as_recording
from tetoolkit.estimators import ESTIMATORS, Estimator
from tetoolkit.measures.estimand import PreparedRecording, over_time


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
    if not isinstance(network, xr.Dataset) or not {"selected", "significant"} <= set(network):
        raise InputError("The second argument must be a network from te.infer_network.")
    network = network.transpose("source", "target", "lag", ...)
    sources, targets, lags = (network[dim].values for dim in ("source", "target", "lag"))
    selected, links = network["selected"].values, np.argwhere(network["significant"].values)
    at_once = network["same_time"].values if "same_time" in network else False
    selected = np.dstack([np.broadcast_to(at_once, selected.shape[:2]), selected])
    lags = np.append(0, lags)
    used = [*targets[links[:, 1]], *sources[selected[:, links[:, 1]].any(axis=(1, 2))]]
    recording = as_recording(data, channels=used or [targets[0]])
    study = PreparedRecording.of(recording, estimator or _recorded_estimator(network), units, seed)
    shape = len(links), *recording.values.shape[1:]
    check_memory(8 * np.prod(shape, dtype=float), "The flow", "Use a shorter stretch.")
    flow = np.empty(shape)
    for out, (i, j) in zip(flow, links, strict=True):
        source, target = recording.index(sources[i]), recording.index(targets[j])
        chosen = [
            (recording.index(sources[k]), int(lags[m])) for k, m in np.argwhere(selected[:, j])
        ]
        x = [term for term in chosen if term[0] == source and term[1] > 0]
        given = [term for term in chosen if term not in x]
        if network.attrs.get("selector") == "pairwise":
            given = [term for term in given if term[0] == target]
        out[:] = study.estimand(x, [(target, 0)], given, int(lags.max())).check().local_values()
    ends = {"source": ("link", sources[links[:, 0]]), "target": ("link", targets[links[:, 1]])}
    names = np.array([f"{sources[i]} → {targets[j]}" for i, j in links], dtype=str)
    result = over_time(recording, flow, "link").assign_coords({"link": names, **ends})
    return result.rename("transfer_entropy").assign_attrs(study.attrs(measure="transfer entropy"))


def _recorded_estimator(network: xr.Dataset) -> Estimator:
    """The estimator behind a label such as "knn" or "Knn(k=4, theiler=0)"."""
    name, _, options = network.attrs.get("estimator", "knn").partition("(")
    values = {key: int(value) for key, value in re.findall(r"(\w+)=(\d+)", options)}
    if name.lower() not in ESTIMATORS:
        raise InputError(f"The network's estimator {name!r} is your own. Pass it as estimator=.")
    return ESTIMATORS[name.lower()](**values)
