"""The everyday measures, each beside its surrogates."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import xarray as xr

from tetoolkit.estimators import Estimator
from tetoolkit.measures import definitions
from tetoolkit.measures.estimand import Estimand, Lags
from tetoolkit.measures.significance import Test, tested
from tetoolkit.significance.surrogates import default_kind


def cmi_test(
    x: Any,
    y: Any,
    *,
    given: Any = None,
    estimator: str | Estimator = "knn",
    n_surrogates: int = 100,
    surrogates: str | None = None,
    alpha: float = 0.05,
    units: str = "nats",
    seed: int | None = 0,
) -> xr.Dataset:
    """Test `cmi` against surrogates of x.

    Parameters
    ----------
    x, y, given, estimator, units, seed
        As for `cmi`.
    n_surrogates, surrogates, alpha
        As for `transfer_entropy_test`.

    Returns
    -------
    xarray.Dataset
        As from `transfer_entropy_test`.

    Examples
    --------
    >>> import numpy as np, tetoolkit as te
    >>> x, noise = np.random.default_rng(0).normal(size=(2, 300))
    >>> float(te.cmi_test(x, x + noise, n_surrogates=99)["p_value"])
    0.01
    """
    test = Test.of(n_surrogates, surrogates, alpha)
    estimand, settings = definitions.variables(x, y, given, estimator, units, seed)
    return tested(estimand, test, **settings)


def transfer_entropy_test(
    data: Any,
    *,
    source: Hashable,
    target: Hashable,
    source_lags: Lags = 1,
    target_lags: Lags | str = 1,
    given: Any = None,
    given_lags: Lags | None = None,
    estimator: str | Estimator = "knn",
    n_surrogates: int = 100,
    surrogates: str | None = None,
    alpha: float = 0.05,
    units: str = "nats",
    seed: int | None = 0,
) -> xr.Dataset:
    """Test `transfer_entropy` against surrogates of the source.

    Parameters
    ----------
    data, source, target, source_lags, target_lags, given, given_lags, estimator, units, seed
        As for `transfer_entropy`.
    n_surrogates : int
        The smallest p-value is 1 / (1 + n_surrogates).
    surrogates : {"shift", "trials", "block", "permutation"}, optional
        A plain reordering of the source. The default shifts it in time, or shuffles its trials
        if there are six or more, and also keeps its relation to what is conditioned on.
    alpha : float
        The significance level.

    Returns
    -------
    xarray.Dataset
        ``value``; ``null (surrogate)``; ``corrected``, the value less the null's mean;
        ``p_value``; and ``significant``, which holds where the value exceeds ``threshold``.

    Examples
    --------
    >>> import tetoolkit as te
    >>> sim = te.simulate("switching", n_samples=600)
    >>> bool(te.transfer_entropy_test(sim, source="x1", target="x2")["significant"])
    True
    """
    test = Test.of(n_surrogates, surrogates, alpha)
    lags = source_lags, target_lags, given, given_lags
    estimand, settings = definitions.transfer(data, source, target, *lags, estimator, units, seed)
    return tested(estimand, test, **settings)


def active_information_storage_test(
    data: Any,
    *,
    channel: Hashable,
    lags: Lags | str = 1,
    estimator: str | Estimator = "knn",
    n_surrogates: int = 100,
    surrogates: str | None = None,
    alpha: float = 0.05,
    units: str = "nats",
    seed: int | None = 0,
) -> xr.Dataset:
    """Test `active_information_storage` against a channel without memory.

    Parameters
    ----------
    data, channel, lags, estimator, units, seed
        As for `active_information_storage`.
    n_surrogates, surrogates, alpha
        As for `transfer_entropy_test`, but without trials the default is "permutation".

    Returns
    -------
    xarray.Dataset
        As from `transfer_entropy_test`.

    Examples
    --------
    >>> import tetoolkit as te
    >>> test = te.active_information_storage_test(te.simulate("A"), channel="x1")
    >>> bool(test["significant"])
    True
    """
    test = Test.of(n_surrogates, surrogates, alpha)
    estimand, settings = definitions.storage(data, channel, lags, estimator, units, seed)
    return tested(estimand, _for_one_channel(test, estimand), **settings)


def mutual_information_test(
    data: Any,
    *,
    source: Hashable,
    target: Hashable,
    lag: Lags = 0,
    estimator: str | Estimator = "knn",
    n_surrogates: int = 100,
    surrogates: str | None = None,
    alpha: float = 0.05,
    units: str = "nats",
    seed: int | None = 0,
) -> xr.Dataset:
    """Test `mutual_information` against surrogates of the source.

    Parameters
    ----------
    data, source, target, lag, estimator, units, seed
        As for `mutual_information`.
    n_surrogates, surrogates, alpha
        As for `transfer_entropy_test`.

    Returns
    -------
    xarray.Dataset
        As from `transfer_entropy_test`.

    Examples
    --------
    >>> import tetoolkit as te
    >>> sim = te.simulate("switching", n_samples=600)
    >>> bool(te.mutual_information_test(sim, source="x1", target="x2", lag=1)["significant"])
    True
    """
    test = Test.of(n_surrogates, surrogates, alpha)
    estimand, settings = definitions.mutual(data, source, target, lag, estimator, units, seed)
    return tested(estimand, _for_one_channel(test, estimand), **settings)


def _for_one_channel(test: Test, estimand: Estimand) -> Test:
    """A channel shifted against itself still shares its memory, which is what is being tested."""
    is_one_channel = len(estimand.study.prepared) == 1
    if is_one_channel and test.surrogates is None and default_kind(estimand.complete) == "shift":
        return replace(test, surrogates="permutation")
    return test
