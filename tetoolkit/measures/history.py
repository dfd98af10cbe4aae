"""How much of a channel's own past to condition on."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from tetoolkit._runtime.errors import whole_number
from tetoolkit._runtime.limits import MAX_LAG
from tetoolkit.data import as_recording, require_rows
from tetoolkit.estimators import Estimator
from tetoolkit.measures.estimand import PreparedRecording, terms
from tetoolkit.measures.significance import Test, judged, scan

_TEST = Test(n_surrogates=39, surrogates=None, alpha=0.025)
_ENOUGH_ROWS = 5000


def choose_history(
    data: Any,
    *,
    channel: Hashable,
    max_lag: int = 10,
    estimator: str | Estimator = "knn",
    seed: int | None = 0,
) -> list[int]:
    """The lags of its own past that predict a channel: what ``target_lags="auto"`` uses.

    From lag 1, the most informative lag is added for as long as it is significant given those
    before it.

    Parameters
    ----------
    data, estimator, seed
        As for `transfer_entropy`.
    channel
        The channel's name.
    max_lag
        The longest lag considered, in samples; at most half of a trial.

    Returns
    -------
    list of int

    Examples
    --------
    >>> import tetoolkit as te
    >>> te.choose_history(te.simulate("A"), channel="x1", estimator="linear")
    [1, 2]
    """
    max_lag = whole_number("max_lag", max_lag, 1, MAX_LAG)
    study = PreparedRecording.of(as_recording(data, channels=[channel]), estimator, "nats", seed)
    return history(study, 0, max_lag)


def history(study: PreparedRecording, channel: int, max_lag: int = 10) -> list[int]:
    """`choose_history` for a channel of a study."""
    max_lag = max(1, min(max_lag, study.prepared.shape[-1] // 2))
    present, chosen = terms([channel], [0]), [1]
    first = study.estimand(terms([channel], chosen), present, [], max_lag)
    require_rows(first.n_rows, first.min_rows + 1, f"Choosing among {max_lag} lags")
    while candidates := [lag for lag in range(2, max_lag + 1) if lag not in chosen]:
        past = terms([channel], chosen)
        estimands = [study.estimand([(channel, lag)], present, past, max_lag) for lag in candidates]
        values, n_rows = scan(estimands, _TEST, max_lag, slice(_ENOUGH_ROWS))
        result = judged(values, n_rows.clip(max=_ENOUGH_ROWS), _TEST, "lag", {"units": "nats"})
        if not result["significant"].any():
            break
        chosen.append(candidates[np.nanargmax(result["corrected"].where(result["significant"]))])
    return sorted(chosen)
