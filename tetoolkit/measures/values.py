"""The everyday measures, on average or at each time."""

from typing import Any

import numpy as np
import xarray as xr

from tetoolkit.estimators import Estimator
from tetoolkit.measures import definitions
from tetoolkit.measures.estimand import Estimand, Lags, over_time


def cmi(
    x: Any,
    y: Any,
    *,
    given: Any = None,
    estimator: str | Estimator = "knn",
    local: bool = False,
    units: str = "nats",
    seed: int | None = 0,
) -> Any:
    """The conditional mutual information I(x; y | given) of bare arrays.

    Parameters
    ----------
    x, y, given : array, (time,) or (variable, time)
        Samples at which any variable is NaN are left out.
    estimator, local, units, seed
        As for `transfer_entropy`.

    Returns
    -------
    float, or with ``local`` an array over time

    References
    ----------
    Cover and Thomas, Elements of Information Theory (Wiley, 2006), chapter 2.

    Examples
    --------
    >>> import numpy as np, tetoolkit as te
    >>> x, y = np.array([[0, 0, 1, 1] * 25, [0, 1, 0, 1] * 25])
    >>> round(te.cmi(x, y, given=x ^ y, estimator="discrete", units="bits"), 6)
    1.0
    """
    estimand = definitions.variables(x, y, given, estimator, units, seed)[0].check()
    return estimand.local_values()[0] if local else estimand.value()


def transfer_entropy(
    data: Any,
    *,
    source: Any,
    target: Any,
    source_lags: Lags = 1,
    target_lags: Lags | str = "auto",
    given: Any = None,
    given_lags: Lags | None = None,
    where: Any = None,
    estimator: str | Estimator = "knn",
    local: bool = False,
    units: str = "nats",
    seed: int | None = 0,
) -> xr.DataArray:
    """What the source's past tells about the target, beyond the target's own past.

    The value is that of the data as given, with no controls. Every estimator is biased or noisy
    on finite data, and "knn" can fall below 0. To judge a value, use `transfer_entropy_test`.

    Parameters
    ----------
    data : DataArray, Dataset, DataFrame or (channel, time) array
        The recording. It may have trials and missing values.
    source, target : name or list of names
        The channels. Those of a list are taken together, as one variable of several dimensions.
    source_lags : int or list of int
        The lags, in samples, that make up the source's past: 3 is lag 3 alone, and [1, 2, 3] a
        history of three.
    target_lags : "auto", int or list of int
        The target's own past. By default it is chosen from the data, because the source stands in
        for lags that are missing, which shows as a link. ``attrs`` record the choice.
    given : name or list of names, optional
        Other channels to condition on.
    given_lags : int or list of int, optional
        Their lags; by default those of the source and of the target. 0 is the same time.
    where : boolean array over time, or over (trial, time), optional
        The times of the target that count. Their past is used wherever it lies.
    estimator : str or estimator
        "knn", "linear", "binning", "discrete", or one with options, such as ``te.Knn(k=4)``.
    local : bool
        Give the value at each time, NaN where the past is incomplete, in place of their mean.
    units : {"nats", "bits"}
    seed : int or None
        For breaking ties, and for surrogates.

    Returns
    -------
    xarray.DataArray
        One number, or with ``local`` the values over the input's time (and trials). Its
        ``attrs`` hold the settings and ``n_rows``, the rows used.

    References
    ----------
    Schreiber, Physical Review Letters 85, 461 (2000).

    Examples
    --------
    >>> import tetoolkit as te
    >>> bits = te.simulate("bits", n_samples=2000)
    >>> flow = te.transfer_entropy(
    ...     bits, source="x1", target="x2", estimator="discrete", units="bits"
    ... )
    >>> round(float(flow), 2)
    1.0
    """
    lags = source_lags, target_lags, given, given_lags
    definition = definitions.transfer(data, source, target, *lags, estimator, units, seed, where)
    return _measured(*definition, local)


def active_information_storage(
    data: Any,
    *,
    channel: Any,
    lags: Lags | str = 1,
    where: Any = None,
    estimator: str | Estimator = "knn",
    local: bool = False,
    units: str = "nats",
    seed: int | None = 0,
) -> xr.DataArray:
    """What a channel's own past tells about its present.

    Parameters
    ----------
    channel
        The channel's name, or a list of names.
    lags : int, list of int or "auto"
        The lags that make up its past.
    data, where, estimator, local, units, seed
        As for `transfer_entropy`.

    Returns
    -------
    xarray.DataArray

    References
    ----------
    Lizier, Prokopenko and Zomaya, Information Sciences 208, 39 (2012).

    Examples
    --------
    >>> import tetoolkit as te
    >>> stored = te.active_information_storage(
    ...     [0, 1] * 50 + [0], channel=0, estimator="discrete", units="bits"
    ... )
    >>> round(float(stored), 6)
    1.0
    """
    definition = definitions.storage(data, channel, lags, estimator, units, seed, where)
    return _measured(*definition, local)


def mutual_information(
    data: Any,
    *,
    source: Any,
    target: Any,
    lag: Lags = 0,
    where: Any = None,
    estimator: str | Estimator = "knn",
    local: bool = False,
    units: str = "nats",
    seed: int | None = 0,
) -> xr.DataArray:
    """What the source, ``lag`` samples earlier, shares with the target.

    Parameters
    ----------
    lag : int or list of int
        0 or more. Several lags are taken together.
    data, source, target, where, estimator, local, units, seed
        As for `transfer_entropy`.

    Returns
    -------
    xarray.DataArray

    References
    ----------
    Cover and Thomas, Elements of Information Theory (Wiley, 2006), chapter 2.

    Examples
    --------
    >>> import tetoolkit as te
    >>> bits = te.simulate("bits", n_samples=2000)
    >>> shared = te.mutual_information(bits, source="x1", target="x2", lag=1, estimator="discrete")
    >>> round(float(shared), 2)  # ln(2)
    0.69
    """
    definition = definitions.mutual(data, source, target, lag, estimator, units, seed, where)
    return _measured(*definition, local)


def _measured(estimand: Estimand, settings: dict[str, Any], local: bool) -> xr.DataArray:
    data, n_rows = estimand.data, estimand.check().n_rows
    if local:
        result = over_time(data.recording, estimand.local_values())
    else:
        result = xr.DataArray(np.array(estimand.value()))
    result.name = settings["measure"].replace(" ", "_")
    result.attrs = data.attrs(**settings, n_rows=n_rows)
    return result
