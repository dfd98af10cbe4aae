"""Transfer entropy at each delay."""

from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from tetoolkit._runtime.errors import whole_number
from tetoolkit._runtime.limits import MAX_LAG
from tetoolkit.controls.choice import Choice
from tetoolkit.data import require_rows, warn
from tetoolkit.estimators import Estimator
from tetoolkit.measures import definitions
from tetoolkit.measures.estimand import Estimand, Lags
from tetoolkit.measures.explanations import flaw_of, with_controls
from tetoolkit.measures.testing import SurrogateTest


def delay_scan(
    data: Any,
    *,
    source: Any,
    target: Any,
    max_lag: int = 10,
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
    """Transfer entropy from each single lag of the source. It peaks at the delay of the coupling.

    Parameters
    ----------
    max_lag : int
        Lags 1 to ``max_lag`` are scanned, in samples.
    data, source, target, given, given_lags, where, estimator, units, seed
        As for `transfer_entropy`. The conditions are the same at every lag.
    target_lags, controls, n_surrogates, surrogates, alpha
        As for `transfer_entropy_test`. ``alpha`` bounds the chance of any false lag, and
        ``n_surrogates=0`` skips the test.

    Returns
    -------
    xarray.Dataset
        The variables of `transfer_entropy_test`, but for the interval, over ``lag``; and
        ``delay``: the lag of the highest significant value, or NaN. With a sampling rate, also
        ``lag_seconds`` and ``delay_seconds``.

    References
    ----------
    Wibral et al., PLoS ONE 8, e55809 (2013).

    Examples
    --------
    >>> import tetoolkit as te
    >>> bits = te.simulate("bits", delay=7)
    >>> int(te.delay_scan(bits, source="x1", target="x2", estimator="discrete")["delay"])
    7
    """
    test = SurrogateTest.of(n_surrogates, surrogates, alpha, low=0)
    lags = np.arange(1, whole_number("max_lag", max_lag, 1, MAX_LAG) + 1)
    conditions = target_lags, given, given_lags
    first, settings = definitions.transfer(
        data, source, target, 1, *conditions, estimator, units, seed, where, controls
    )
    settings |= {"source_lags": None, "max_lag": max_lag, "controls": controls}

    def run(at_lag_1: Estimand) -> xr.Dataset:
        start = max(at_lag_1.start, max_lag)
        sources = ([(channel, lag) for channel, _ in first.x] for lag in lags.tolist())
        estimands = [replace(at_lag_1, x=x, start=start) for x in sources]
        most_rows = max(replace(each).n_rows for each in estimands)
        require_rows(most_rows, first.min_rows + 2 * max_lag, f"A scan of {max_lag} lags")
        estimands[0].check(most_rows)
        found = test.at_lags(estimands, max_lag)
        return test.dataset(found, ("lag",), estimands[0], settings, most_rows)

    def flaw(result: xr.Dataset) -> str:
        return flaw_of(first, lags[result["significant"].values].tolist(), test.alpha)

    result = with_controls(first, run, flaw).assign_coords(lag=lags)
    values = result["value"].values
    found = result["significant"].values if test.n_surrogates else ~np.isnan(values)
    delay = float(lags[found][values[found].argmax()]) if found.any() else np.nan
    result["delay"] = (), delay, {"units": "samples"}
    if delay == max_lag and test.n_surrogates:
        warn(f"The peak is at the last lag, {max_lag}. Raise max_lag to see whether it lies later.")
    if (rate := first.data.recording.sampling_rate) is not None:
        result.coords["lag_seconds"] = "lag", lags / rate, {"units": "s"}
        result["delay_seconds"] = (), delay / rate, {"units": "s"}
    return result
