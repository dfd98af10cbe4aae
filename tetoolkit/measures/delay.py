"""Transfer entropy at each delay."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from tetoolkit._runtime.errors import whole_number
from tetoolkit._runtime.limits import MAX_LAG
from tetoolkit.data import require_rows, warn
from tetoolkit.estimators import Estimator
from tetoolkit.measures import definitions
from tetoolkit.measures.estimand import Lags
from tetoolkit.measures.significance import Test, judged, scan


def delay_scan(
    data: Any,
    *,
    source: Hashable,
    target: Hashable,
    max_lag: int = 10,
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
    """Transfer entropy from each single lag of the source. It peaks at the delay of the coupling.

    Parameters
    ----------
    max_lag : int
        Lags 1 to ``max_lag`` are scanned, in samples.
    data, source, target, target_lags, given, given_lags, estimator, units, seed
        As for `transfer_entropy`. The conditions are the same at every lag.
    n_surrogates, surrogates, alpha
        As for `transfer_entropy_test`. ``alpha`` bounds the chance of any false lag, and
        ``n_surrogates=0`` skips the test.

    Returns
    -------
    xarray.Dataset
        The variables of `transfer_entropy_test` over ``lag``, and ``delay``: the lag of the
        highest significant value, or NaN. With a sampling rate, also ``lag_seconds`` and
        ``delay_seconds``.

    Examples
    --------
    >>> import tetoolkit as te
    >>> bits = te.simulate("bits", delay=7)
    >>> int(te.delay_scan(bits, source="x1", target="x2", estimator="discrete")["delay"])
    7
    """
    test = Test.of(n_surrogates, surrogates, alpha, low=0)
    lags = np.arange(1, whole_number("max_lag", max_lag, 1, MAX_LAG) + 1)
    conditions = target_lags, given, given_lags
    first, settings = definitions.transfer(
        data, source, target, 1, *conditions, estimator, units, seed
    )
    study = first.study
    estimands = [study.estimand([(0, lag)], first.y, first.given, max_lag) for lag in lags.tolist()]
    first = estimands[0]
    most_rows = max(replace(each).n_rows for each in estimands)
    require_rows(most_rows, first.min_rows + 2 * max_lag, f"A scan of {max_lag} lags")
    first.check(most_rows)
    values, n_rows = scan(estimands, test, max_lag)
    settings |= {"source_lags": None, "max_lag": max_lag, "n_rows": n_rows.max()}
    attrs = study.attrs(**settings, **test.attrs(first))
    result = judged(values, n_rows, test, "lag", attrs).assign_coords(lag=lags)
    found = result["significant"].values if test.n_surrogates else ~np.isnan(values[0])
    delay = float(lags[found][values[0, found].argmax()]) if found.any() else np.nan
    result["delay"] = (), delay, {"units": "samples"}
    if delay == max_lag and test.n_surrogates:
        warn(f"The peak is at the last lag, {max_lag}. Raise max_lag to see whether it lies later.")
    if (rate := study.recording.sampling_rate) is not None:
        result.coords["lag_seconds"] = "lag", lags / rate, {"units": "s"}
        result["delay_seconds"] = (), delay / rate, {"units": "s"}
    return result
