"""The everyday measures, each beside its surrogates."""

from dataclasses import replace
from functools import partial
from typing import Any

import xarray as xr

from tetoolkit.controls.choice import Choice
from tetoolkit.estimators import Estimator
from tetoolkit.measures import definitions
from tetoolkit.measures.estimand import Estimand, Lags
from tetoolkit.measures.explanations import flaw_of, with_controls
from tetoolkit.measures.testing import SurrogateTest
from tetoolkit.significance.surrogates import kind_for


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

    References
    ----------
    Lancaster et al., Physics Reports 748, 1 (2018), on surrogates.

    Examples
    --------
    >>> import numpy as np, tetoolkit as te
    >>> x, noise = np.random.default_rng(0).normal(size=(2, 300))
    >>> float(te.cmi_test(x, x + noise, n_surrogates=99)["p_value"])
    0.01
    """
    test = SurrogateTest.of(n_surrogates, surrogates, alpha)
    estimand, settings = definitions.variables(x, y, given, estimator, units, seed)
    return test.run(estimand, settings)


def transfer_entropy_test(
    data: Any,
    *,
    source: Any,
    target: Any,
    source_lags: Lags = 1,
    target_lags: Lags | str = "auto",
    given: Any = None,
    given_lags: Lags | None = None,
    where: Any = None,
    controls: Choice = True,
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
    data, source, target, source_lags, target_lags, given, given_lags, where, estimator, units, seed
        As for `transfer_entropy`.
    controls : bool, name or list of names
        Allow for what the channels share through the clock, such as trends, seasons and evoked
        responses, and for mixing, filtering, sensor noise and shared volatility. The data are not
        changed. Symbols get no controls.
    n_surrogates : int
        The smallest p-value is 1 / (1 + n_surrogates).
    surrogates : {"conditional", "shift", "trials", "block", "permutation"}, optional
        The default, "conditional", shifts the source in time, or shuffles its trials if there are
        six or more, and keeps its relation to what is conditioned on. The others only reorder it.
    alpha : float
        The significance level.

    Returns
    -------
    xarray.Dataset
        ``value``, with its interval from ``low`` to ``high`` at level 1 - ``alpha``;
        ``null (surrogate)``; ``corrected``, the value less the null's mean; ``p_value``;
        ``explained_by``, the flaw that accounts for a dependence, or "";
        ``doubt``, one that might; and ``significant``,
        which holds where the value exceeds ``threshold`` and no flaw accounts for it.

    References
    ----------
    Lancaster et al., Physics Reports 748, 1 (2018), on surrogates.

    Examples
    --------
    >>> import tetoolkit as te
    >>> sim = te.simulate("switching", n_samples=600)
    >>> bool(te.transfer_entropy_test(sim, source="x1", target="x2")["significant"])
    True
    """
    test = SurrogateTest.of(n_surrogates, surrogates, alpha)
    lags = source_lags, target_lags, given, given_lags
    estimand, settings = definitions.transfer(
        data, source, target, *lags, estimator, units, seed, where, controls
    )
    run = partial(test.run, settings=settings | {"controls": controls})
    return with_controls(estimand, run, lambda _: flaw_of(estimand, settings["source_lags"], alpha))


def active_information_storage_test(
    data: Any,
    *,
    channel: Any,
    lags: Lags | str = 1,
    where: Any = None,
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
    data, channel, lags, where, estimator, units, seed
        As for `active_information_storage`.
    n_surrogates, surrogates, alpha
        As for `transfer_entropy_test`, but without trials the default is "permutation".

    Returns
    -------
    xarray.Dataset
        As from `transfer_entropy_test`.

    References
    ----------
    Lancaster et al., Physics Reports 748, 1 (2018), on surrogates.

    Examples
    --------
    >>> import tetoolkit as te
    >>> test = te.active_information_storage_test(te.simulate("A"), channel="x1")
    >>> bool(test["significant"])
    True
    """
    test = SurrogateTest.of(n_surrogates, surrogates, alpha)
    estimand, settings = definitions.storage(data, channel, lags, estimator, units, seed, where)
    test = test if surrogates else _without_shifts_of_self(test, estimand)
    return with_controls(estimand, partial(test.run, settings=settings))


def mutual_information_test(
    data: Any,
    *,
    source: Any,
    target: Any,
    lag: Lags = 0,
    where: Any = None,
    controls: Choice = True,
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
    data, source, target, lag, where, estimator, units, seed
        As for `mutual_information`.
    controls : bool, name or list of names
        Allow for what the channels share through the clock, such as trends and seasons.
    n_surrogates, surrogates, alpha
        As for `transfer_entropy_test`.

    Returns
    -------
    xarray.Dataset
        As from `transfer_entropy_test`.

    References
    ----------
    Lancaster et al., Physics Reports 748, 1 (2018), on surrogates.

    Examples
    --------
    >>> import tetoolkit as te
    >>> sim = te.simulate("switching", n_samples=600)
    >>> bool(te.mutual_information_test(sim, source="x1", target="x2", lag=1)["significant"])
    True
    """
    test = SurrogateTest.of(n_surrogates, surrogates, alpha)
    estimand, settings = definitions.mutual(
        data, source, target, lag, estimator, units, seed, where, controls
    )
    test = test if surrogates else _without_shifts_of_self(test, estimand)
    return with_controls(estimand, partial(test.run, settings=settings | {"controls": controls}))


def _without_shifts_of_self(test: SurrogateTest, estimand: Estimand) -> SurrogateTest:
    """Permute a channel that is tested against itself, since shifts would keep its memory."""
    is_same = {channel for channel, _ in estimand.x} == {channel for channel, _ in estimand.y}
    if is_same and kind_for(estimand.complete, None) == "shift":
        return replace(test, surrogates="permutation")
    return test
