"""At which frequencies each link carries information."""

from functools import cache
from typing import Any

import numpy as np
import xarray as xr

from tetoolkit._runtime import limits
from tetoolkit._runtime.context import checkpoint
from tetoolkit._runtime.errors import whole_number
from tetoolkit.estimators.base import standardise
from tetoolkit.estimators.spectrum import Var
from tetoolkit.network.fitted import FittedNetwork
from tetoolkit.network.graphs import PAIR, pair_values
from tetoolkit.significance.intervals import half_samples


def network_spectrum(
    data: Any,
    network: xr.Dataset,
    *,
    all_pairs: bool = False,
    order: int | None = None,
    n_frequencies: int = 256,
) -> xr.Dataset:
    """Each link's linear transfer entropy by frequency, given its target's other sources.

    This is half of the conditional spectral Granger causality. It comes from one autoregressive
    model of the target and its sources, so it does not see the non-linear part of a link.

    Parameters
    ----------
    data
        The recording that the network came from.
    network
        From `infer_network`.
    all_pairs
        Whether to give every tested pair a spectrum, link or not, as a test over subjects needs.
    order
        The lags in the model. By default AIC chooses, up to 30, from the longest selected lag or,
        with ``all_pairs``, the longest searched.
    n_frequencies
        How many equal bands lie between 0 and half the sampling rate.

    Returns
    -------
    xarray.Dataset
        ``te`` over (source, target, frequency), in nats and NaN without a link. ``frequency`` is
        each band's centre, in Hz if the sampling rate is known, and else in cycles per sample.
        Over (source, target): ``total``, the model's linear TE, which is the mean of ``te`` unless
        feedback or shared noise is very strong, and the model's ``order``. With ``all_pairs``,
        ``bias`` estimates what a finite recording adds to ``te``; `compare_networks` subtracts it.

    References
    ----------
    Geweke, Journal of the American Statistical Association 79, 907-915 (1984).
    Barnett and Seth, Physical Review E 91, 040101 (2015).

    Examples
    --------
    >>> import tetoolkit as te
    >>> x, noise = np.random.default_rng(0).normal(size=(2, 5000))
    >>> data = {"x": x, "y": np.roll(x, 1) + np.roll(x, 2) + noise}  # passes slow waves
    >>> spectrum = network_spectrum(data, te.infer_network(data, estimator="linear"))
    >>> spectrum["te"].sel(source="x", target="y")[[0, -1]].values.round(1)
    array([0.8, 0. ])
    """
    order = None if order is None else whole_number("order", order, 1, limits.MAX_LAG)
    n_frequencies = whole_number("n_frequencies", n_frequencies, 1, 100_000)
    fitted = FittedNetwork.of(data, network)
    links = fitted.pairs(~np.isnan(pair_values(network, "p_value"))) if all_pairs else fitted.links
    fitted.require_numbers(links, "A spectrum")
    n_bytes = 8 * n_frequencies * (2 * fitted.blank().size + 6 * (order or 30) ** 2)
    limits.check_memory(n_bytes, "These spectra", "Use a lower n_frequencies.")
    frequencies = (np.arange(n_frequencies) + 0.5) / (2 * n_frequencies)

    @cache
    def fit(channels: tuple[int, ...], least: int) -> tuple[Var | None, list[Var]]:
        series = standardise(fitted.series[list(channels)])
        model = Var.fit(series, fitted.where, least, order)
        return model, _on_halves(series, model) if model and all_pairs else []

    te, bias = fitted.blank(n_frequencies), fitted.blank(n_frequencies)
    total, orders = fitted.blank(), fitted.blank()
    for link in links:
        checkpoint()
        terms = [*link.terms, *link.given]
        channels = tuple(sorted({link.source, link.target, *(channel for channel, _ in terms)}))
        # A link too weak to be selected may act at any lag that was searched.
        least = fitted.max_lag if all_pairs else max([1, *(lag for _, lag in terms)])
        model, halves = fit(channels, order or least)
        if model:
            ends = channels.index(link.source), channels.index(link.target)
            te[link.cell], total[link.cell] = model.transfer(*ends, frequencies)
            orders[link.cell] = len(model.coefficients)
            if halves:  # the bias falls as one over the rows, so each half has twice as much
                of_halves = [half.transfer(*ends, frequencies)[0] for half in halves]
                bias[link.cell] = np.mean(of_halves, axis=0) - te[link.cell]
    fitted.warn_of_missing(total, "the spectrum")
    variables = {
        "te": ((*PAIR, "frequency"), te, {"long_name": "linear transfer entropy", "units": "nats"}),
        "total": (PAIR, total, {"units": "nats"}),
        "order": (PAIR, orders),
    }
    if all_pairs:
        variables["bias"] = (*PAIR, "frequency"), bias, {"units": "nats"}
    rate = fitted.recording.sampling_rate
    axis = "frequency", frequencies * (rate or 1), {"units": "Hz" if rate else "cycles per sample"}
    return fitted.dataset(variables, measure="spectrum").assign_coords(frequency=axis)


def _on_halves(series: np.ndarray, model: Var) -> list[Var]:
    """``model``, fitted again to each half of its rows; nothing if those are too few."""
    order = len(model.coefficients)
    halves = [Var.fit(series, half, order, order) for half in half_samples(model.used)[0]]
    return [half for half in halves if half] if all(halves) else []
