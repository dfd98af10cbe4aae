"""The targets of a network as they finish, for a caller that shows links as they come."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from contextvars import ContextVar

from tetoolkit._runtime.context import holding
from tetoolkit.selectors.plan import Plan, TargetResult

Handler = Callable[[Plan, Mapping[int, TargetResult]], object]

_handler: ContextVar[Handler | None] = ContextVar("target", default=None)


def on_target(handler: Handler) -> AbstractContextManager[None]:
    """Call ``handler`` with the plan and the results so far, after each target is searched."""
    return holding(_handler, handler)


def report_target(plan: Plan, results: Mapping[int, TargetResult]) -> None:
    """Tell the handler, if there is one, that another target is finished."""
    if (handler := _handler.get()) is not None:
        handler(plan, results)
