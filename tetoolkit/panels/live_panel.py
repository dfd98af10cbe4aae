"""Any plotting function as a live panel."""

import inspect
from collections.abc import Callable
from typing import Any

import holoviews as hv

from tetoolkit._runtime.errors import InputError, unknown_name
from tetoolkit.panels import calls, controls, layout
from tetoolkit.panels.base import Panel
from tetoolkit.panels.canvas import Canvas
from tetoolkit.panels.worker import Frame, Frames
from tetoolkit.plot.captions import parameter_label


def live(
    function: Callable[..., Any], *, title: str = "", height: int = 300, **ranges: Any
) -> Panel:
    """Put controls on your own function, which then runs in the background after each move.

    Parameters
    ----------
    function
        Takes the controls' values by name, and returns a HoloViews plot or ``(plot, result)``.
        Its defaults are where the controls start, and its docstring is shown under the title.
    title
        Text above the panel.
    height
        Of each row of plots, in pixels.
    **ranges
        For each control a ``(low, high)`` tuple, which makes a slider, of whole numbers if its
        ends and the default are ints; a list or range of numbers, which makes a slider in those
        steps; or any other list, which makes a menu.

    Returns
    -------
    Panel
        Its ``result`` is the function's second value, if there is one.

    Examples
    --------
    >>> import tetoolkit as te
    >>> def network(coupling=1.0):
    ...     net = te.infer_network(te.simulate("chain", coupling=coupling), estimator="linear")
    ...     return te.plot.causal_matrix(net), net
    >>> panel = live(network, coupling=(0, 2))
    >>> int(panel.set(coupling=0).result["significant"].sum())
    0
    """
    parameters = inspect.signature(function).parameters
    inputs = {}
    for name, values in ranges.items():
        if name not in parameters:
            raise unknown_name(f"parameter of {calls.literal(function)}", name, parameters)
        default = parameters[name].default
        start = None if default is inspect.Parameter.empty else default
        inputs[name] = controls.over(parameter_label(name), values, start)
    return Live(function, inputs, title, height)


class Live(Panel):
    """The panel of `live`."""

    def __init__(
        self, function: Callable[..., Any], inputs: dict[str, Any], title: str, height: int
    ) -> None:
        self._function, self._height = function, height
        self._grid = layout.box("te-halves")
        super().__init__(title, calls.docstring(function), inputs=inputs, main=[self._grid])

    def _write_call(self, /, **values: Any) -> str:
        arguments = ", ".join(f"{name}={calls.literal(value)}" for name, value in values.items())
        return f"{calls.literal(self._function)}({arguments})"

    def _compute(self, /, **values: Any) -> Frames:
        made = self._function(**values)
        plot, result = made if isinstance(made, tuple) else (made, None)
        if not isinstance(plot, hv.core.Dimensioned):
            raise InputError(
                f"{calls.literal(self._function)} must return a HoloViews plot, or (plot, result), "
                f"not a {type(plot).__name__}."
            )
        yield Frame(result, "", data=plot)

    def _draw(self, frame: Frame, settings: dict[str, Any]) -> None:
        plot = frame.data
        n_columns = plot.shape[1] if isinstance(plot, hv.Layout) else 1
        parts = list(plot) if n_columns > 1 else [plot]  # a column stays whole, on one x axis
        if len(parts) != len(self._grid.children):
            canvases = [Canvas(f"plot {i}", f"{self._height}px") for i in range(len(parts))]
            layout.replace_children(self._grid, canvases)
        self._grid.layout.grid_template_columns = f"repeat({n_columns}, minmax(0, 1fr))"
        for canvas, part in zip(self._grid.children, parts, strict=True):
            elements = part.traverse(
                lambda each: (type(each), each.label, *each.kdims), [hv.Element]
            )
            canvas.show(part, repr(elements))
