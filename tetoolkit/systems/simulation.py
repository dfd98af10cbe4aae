"""Simulated systems whose links are known."""

from typing import Any

import numpy as np
import xarray as xr

from tetoolkit._runtime.errors import lookup
from tetoolkit._runtime.provenance import provenance, resolve_seed
from tetoolkit.systems.base import System, channel_names
from tetoolkit.systems.flows import ROSSLER
from tetoolkit.systems.models import MODELS
from tetoolkit.systems.motifs import MOTIFS
from tetoolkit.systems.networks import NETWORKS
from tetoolkit.systems.switching import SWITCHING

SYSTEMS: dict[str, System] = {**MODELS, **MOTIFS, "rossler": ROSSLER, **NETWORKS, **SWITCHING}


def simulate(
    system: str,
    *,
    n_samples: int = 512,
    coupling: float | None = None,
    noise: float | None = None,
    observation_noise: float = 0.0,
    seed: int | None = 0,
    **options: Any,
) -> xr.Dataset:
    """Simulate a system whose links are known.

    Parameters
    ----------
    system : str
        A name in ``tetoolkit.systems.SYSTEMS``: the models ``"A"`` to ``"G"`` of Zhang 2018,
        ``"chain"``, ``"common_driver"``, ``"synergy"``, ``"independent_slow"``, ``"random"``,
        ``"var"`` and more.
    n_samples : int
        The length, after a burn-in.
    coupling : float, optional
        The strength of all links; at 0 there are none. By default the system's own.
    noise : float, optional
        The size of the noise that drives the dynamics. By default the system's own.
    observation_noise : float
        White noise added afterwards, as a fraction of each channel's standard deviation.
    seed : int or None
    **options
        ``n_channels`` for independent channels; ``n_channels``, ``in_degree`` and ``wiring_seed``
        for ``"random"``; ``coefficients`` of shape (lag, source, target) for ``"var"``.

    Returns
    -------
    xarray.Dataset
        ``signal (channel, time)`` and ``truth (source, target)``; for the switching systems also
        ``coupled (time)``.

    Examples
    --------
    >>> import tetoolkit as te
    >>> sim = te.simulate("F", n_samples=256, coupling=0.5)
    >>> sim["signal"].shape
    (3, 256)
    >>> bool(sim["truth"].sel(source="x1", target="x2"))
    True
    """
    definition = lookup("system", system, SYSTEMS)
    common = {"coupling": coupling, "noise": noise, "observation_noise": observation_noise}
    settings = definition.settings(common | options)
    seed = resolve_seed(seed)
    signal, truth = definition.draw(n_samples, seed, **settings)
    names = channel_names(len(signal))
    scalars = {name: value for name, value in settings.items() if np.isscalar(value)}
    attrs = provenance(system=system, n_samples=n_samples, seed=seed, units=None, **scalars)
    variables: dict[str, Any] = {
        "signal": (("channel", "time"), signal),
        "truth": (("source", "target"), truth),
    }
    if definition.schedule is not None:
        variables["coupled"] = (("time",), definition.schedule(n_samples, **settings))
    return xr.Dataset(
        variables,
        {"channel": names, "time": np.arange(n_samples), "source": names, "target": names},
        attrs,
    )
