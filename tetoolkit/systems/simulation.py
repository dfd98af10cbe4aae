"""Simulated systems whose links are known."""

from typing import Any

import numpy as np
import xarray as xr

from tetoolkit._runtime.errors import lookup
from tetoolkit._runtime.provenance import provenance, resolve_seed
from tetoolkit.systems.base import System, channel_names
from tetoolkit.systems.flaws import FLAWS, samples_needed
from tetoolkit.systems.flows import LORENZ96, ROSSLER
from tetoolkit.systems.models import MODELS
from tetoolkit.systems.motifs import MOTIFS
from tetoolkit.systems.networks import NETWORKS
from tetoolkit.systems.switching import SWITCHING

SYSTEMS: dict[str, System] = {
    **MODELS,
    **MOTIFS,
    "rossler": ROSSLER,
    "lorenz96": LORENZ96,
    **NETWORKS,
    **SWITCHING,
}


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
        ``"oscillators"``, ``"lorenz96"``, ``"var"`` and more.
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
        for ``"random"``; ``n_channels``, ``n_links`` and ``wiring_seed`` for ``"oscillators"``;
        ``n_channels``, ``forcing`` and ``interval`` for ``"lorenz96"``; ``coefficients`` of shape
        (lag, source, target) for ``"var"``.
        Every system also takes the flaws of a recording, each off at 0: ``trend``, ``swing``,
        ``season``, ``hum``, ``level_shift``, ``blinks``, ``volatility``, ``mixing``,
        ``reference_noise``, ``average_reference``, ``hidden_factors``, ``pink_noise``,
        ``low_pass``, ``high_pass``, ``undersampling`` and ``oversampling``.
        ``tetoolkit.systems.FLAWS`` describes them. The truth stays that of the dynamics.

    Returns
    -------
    xarray.Dataset
        ``signal (channel, time)`` and ``truth (source, target)``; for the switching systems also
        ``coupled (time)``.

    References
    ----------
    Zhang, PLoS ONE 13, e0194382 (2018).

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
    unused = {name for name in FLAWS if not settings[name]} - common.keys()
    scalars = {k: v for k, v in settings.items() if np.isscalar(v) and k not in unused}
    attrs = provenance(system=system, n_samples=n_samples, seed=seed, units=None, **scalars)
    variables: dict[str, Any] = {
        "signal": (("channel", "time"), signal),
        "truth": (("source", "target"), truth),
    }
    if definition.schedule is not None:
        length = samples_needed(n_samples, settings)
        coupled = definition.schedule(length, **settings)
        variables["coupled"] = (("time",), coupled[np.arange(n_samples) * length // n_samples])
    return xr.Dataset(
        variables,
        {"channel": names, "time": np.arange(n_samples), "source": names, "target": names},
        attrs,
    )
