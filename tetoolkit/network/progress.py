"""The targets of a network as they finish, for a caller that shows links as they come."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from contextvars import ContextVar

import numpy as np
import xarray as xr

from tetoolkit._runtime.context import holding
from tetoolkit.selectors.plan import Plan, TargetResult

Handler = Callable[[Plan, Mapping[int, TargetResult]], object]

_handler: ContextVar[Handler | None] = ContextVar("target", default=None)


def on_target(handler: Handler) -> AbstractContextManager[None]:
    """Call ``handler`` with the plan and the results so far, after each target is searched."""
    return holding(_handler, handler)


def network_so_far(
    plan: Plan, results: Mapping[int, TargetResult], channels: np.ndarray
) -> xr.Dataset:
    """The links into the finished targets, before any controls. Other pairs count as untested."""
    links, pair = plan.gather(dict(results)), ("source", "target")
    variables = {name: (pair, getattr(links, name)) for name in ("te", "significant", "p_value")}
    coords = {**dict.fromkeys(pair, channels), "lag": np.arange(1, plan.rows.max_lag + 1)}
    return xr.Dataset({**variables, "selected": ((*pair, "lag"), links.selected)}, coords)


def report_target(plan: Plan, results: Mapping[int, TargetResult]) -> None:
    """Tell the handler, if there is one, that another target is finished."""
    if (handler := _handler.get()) is not None:
        handler(plan, results)
