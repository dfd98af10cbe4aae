"""Sliders, menus and toggles. A preset outside a control's range widens the range."""

import math
import numbers
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import ipywidgets as widgets
import numpy as np
import traitlets

from tetoolkit._runtime.errors import InputError, unknown_name, whole_number
from tetoolkit.estimators import ESTIMATORS, Estimator, as_estimator
from tetoolkit.plot.style import method_colors
from tetoolkit.selectors import SELECTORS, Selector, as_selector
from tetoolkit.selectors.base import Testing

LENGTHS = (32, 48, 64, 96, 128, 192, 256, 384, 512, 768, 1024, 1536, 2048, 3072, 4096)
_ABOUT = {
    "calibrated": "The default: a false link in about 5% of runs on noisy systems, and more often "
    "in noise-free flows and with observation noise",
    "granger": "The textbook F-test: each source given all lags of the others, in a linear model",
    "cmi": "The classic search: adds the past value that tells most, until a test fails",
    "la1": "The classic search, ranking by Zhang's first low-dimensional approximation",
    "la2": "The classic search, ranking by Zhang's second low-dimensional approximation",
    "uniform": "No search: tests each source given every lag of every other channel",
    "pairwise": "No search: tests each pair alone, blind to the other channels",
}
_OTHER = "The classic search, ranking by another criterion of feature selection"


def slider(label: str, value: float, low: float, high: float) -> widgets.FloatSlider:
    """A slider for a real number."""
    control = widgets.FloatSlider(description=label)
    set_range(control, value, low, high)
    return control


def set_range(control: Any, value: Any, low: float, high: float) -> None:
    """Give a slider, or a range slider, new ends and a value, in one change."""
    ends = value if isinstance(value, tuple) else (value,)
    if not all(isinstance(end, numbers.Real) and math.isfinite(end) for end in ends):
        raise InputError(f"{control.description} must be a number, not {value!r}.")
    if ends[0] > ends[-1]:
        raise InputError(f"{control.description} must run from low to high, not {value!r}.")
    low, high = min(low, *ends), max(high, *ends)
    decimals = max(0, math.ceil(-math.log10((high - low) / 25)))
    control.readout_format = f".{decimals}f"
    set_ends(control, value, low, high, 10.0**-decimals)


def set_ends(control: Any, value: Any, low: float, high: float, step: float = 1) -> None:
    """Change a slider's ends, step and value at once, in the kernel and in the browser."""
    with control.hold_sync():
        with control.hold_trait_notifications():
            control.min, control.max, control.step, control.value = low, high, step, value
        # Held changes travel in any order. A browser that gets the value first fits it to the old
        # ends, and sends that back.
        control.send_state(["min", "max", "step", "value"])


def steps(label: str, value: int, values: Iterable[int]) -> widgets.SelectionSlider:
    """A slider over the whole numbers in ``values``."""
    options = sorted({*values, whole_number(label, value, 0)})
    return widgets.SelectionSlider(description=label, options=options, value=value)


def choice(label: str, value: Any, options: Mapping[Any, str]) -> widgets.Dropdown:
    """A menu of the keys of ``options``, shown by its values."""
    if value not in options:
        raise unknown_name(label.lower(), value, options)
    pairs = [(shown, key) for key, shown in options.items()]
    return widgets.Dropdown(description=label, options=pairs, value=value)


def is_range(values: Any) -> bool:
    """Whether ``values`` lists single values, and so can make a control."""
    return isinstance(values, tuple | list | range | np.ndarray) and not any(map(np.ndim, values))


def over(label: str, values: Any, default: Any = None) -> widgets.ValueWidget:
    """The control for a ``(low, high)`` tuple or a list. An int default keeps a slider whole."""
    values = values.tolist() if isinstance(values, np.ndarray) else values
    if not isinstance(values, tuple | list | range) or not values:
        raise InputError(
            f"{label} must be a (low, high) tuple, or a list of values to choose from."
        )
    start = values[0] if default is None and None not in values else default
    listed = (*values, start)
    if not all(isinstance(each, numbers.Real) and not isinstance(each, bool) for each in listed):
        return choice(label, start, {each: str(each) for each in listed})
    if not isinstance(values, tuple) or len(values) != 2:
        return widgets.SelectionSlider(description=label, options=sorted({*listed}), value=start)
    if all(isinstance(each, numbers.Integral) for each in (*values, default)):
        return widgets.IntSlider(start, min=min(listed), max=max(listed), description=label)
    return slider(label, start, *values)


def set_options(control: Any, options: Sequence[Any], value: Any) -> None:
    """Give a menu or a list new options and a value."""
    with control.hold_sync():
        control.options = options
        control.value = value


def estimator_choice(value: str | Estimator) -> widgets.Dropdown:
    """A menu of the estimators."""
    names = {each: str(as_estimator(each)) for each in (*ESTIMATORS, value)}
    return choice("Estimator", value, names)


def selector_choice(label: str, value: str | Selector) -> widgets.Dropdown:
    """A menu of the selectors."""
    return choice(label, value, {name: str(as_selector(name)) for name in (*SELECTORS, value)})


def offer(menu: widgets.Dropdown, options: Mapping[Any, str], fallback: Any) -> None:
    """Give a menu these options. It keeps its value if it can, and otherwise takes ``fallback``."""
    pairs = tuple((shown, key) for key, shown in options.items())
    if pairs != menu.options:
        set_options(menu, pairs, menu.value if menu.value in options else fallback)


def restore(control: Any, value: Any) -> None:
    """Set a menu if it offers ``value``. A slider over whole numbers gains it if need be."""
    if isinstance(control, widgets.SelectionSlider):
        set_options(control, sorted({*control.options, value}), value)
    elif value in [key for _, key in control.options]:
        control.value = value


def offer_estimators(menu: widgets.Dropdown, *, has_symbols: bool) -> None:
    """List the discrete estimator only for data that are symbols."""
    own = [key for _, key in menu.options if key not in ESTIMATORS]
    names = [name for name in ESTIMATORS if has_symbols or name != "discrete"]
    offer(menu, {each: str(as_estimator(each)) for each in (*names, *own)}, "knn")


def suits(selector: str | Selector, estimator: str | Estimator) -> bool:
    """Whether a selector can work with an estimator."""
    try:
        as_selector(selector).check(as_estimator(estimator), Testing())
    except InputError:
        return False
    return True


def offer_selectors(menu: widgets.Dropdown, estimator: Any, *, without: Sequence[str] = ()) -> None:
    """List the selectors that work with ``estimator``."""
    own = [key for _, key in menu.options if key not in SELECTORS]
    usable = [each for each in (*SELECTORS, *own) if each not in without and suits(each, estimator)]
    offer(menu, {each: str(as_selector(each)) for each in usable}, "calibrated")


class Toggles(widgets.Box, widgets.ValueWidget):
    """A toggle for each key of ``tooltips``. The value lists those that are on, as chosen."""

    value = traitlets.Tuple()

    def __init__(self, label: str, tooltips: Mapping[Any, str], chosen: Iterable[Any] = ()) -> None:
        self.toggles = {
            key: widgets.ToggleButton(description=str(key), tooltip=tooltip).add_class("te-chip")
            for key, tooltip in tooltips.items()
        }
        super().__init__([widgets.Label(label), *self.toggles.values()])
        self.add_class("te-chips").observe(self._mirror, "value")
        self.value = tuple(dict.fromkeys(chosen))
        for key, toggle in self.toggles.items():
            toggle.observe(lambda change, key=key: self.switch(key, change.new), "value")

    def switch(self, key: Any, is_on: bool) -> None:
        """Turn one toggle on or off."""
        if is_on != (key in self.value):
            others = tuple(each for each in self.value if each != key)
            self.value = (*others, key) if is_on else others

    @traitlets.validate("value")
    def _known(self, proposal: Any) -> tuple[Any, ...]:
        for key in set(proposal.value) - self.toggles.keys():
            raise unknown_name("choice", key, self.toggles)
        return proposal.value

    def _mirror(self, _change: Any) -> None:
        colors = method_colors(self.value)
        for key, toggle in self.toggles.items():
            toggle.value, toggle.style.text_color = key in self.value, colors.get(str(key))


def methods(chosen: str | Selector | Sequence[str | Selector]) -> Toggles:
    """A toggle for each selector."""
    chosen = [chosen] if isinstance(chosen, str | Selector) else chosen
    chosen = [each if isinstance(each, Selector) else str(as_selector(each)) for each in chosen]
    return Toggles(
        "Methods", {s: _ABOUT.get(str(s), _OTHER) for s in (*SELECTORS, *chosen)}, chosen
    )


def require_methods(selectors: Sequence[Any]) -> None:
    """Refuse an empty choice of methods."""
    if not selectors:
        raise InputError("No method is switched on. Click one or more under “Methods”.")


def read(control: widgets.ValueWidget) -> Any:
    """A control's value, without the rounding errors that a slider's steps add up."""
    is_real = isinstance(control, widgets.FloatSlider)
    return float(f"{control.value:.12g}") if is_real else control.value


def in_words(control: Any) -> str:
    """A control's label and value, as the page shows them; nothing if it has no label."""
    if not getattr(control, "description", ""):
        return ""
    value = getattr(control, "label", None) or read(control)
    between = ", " if isinstance(control, widgets.SelectMultiple) else " to "
    shown = between.join(map(str, value)) if isinstance(value, tuple) else value
    return f"{control.description}: {shown}"


def assign(name: str, control: Any, value: Any) -> None:
    """Set a control, refusing a value that it does not offer."""
    if isinstance(control, widgets.FloatSlider | widgets.FloatRangeSlider):
        set_range(control, value, control.min, control.max)
        return
    if isinstance(control, widgets.IntSlider) and not isinstance(value, numbers.Integral):
        raise InputError(f"{name} must be a whole number, not {value!r}.")
    try:
        control.value = value
    except traitlets.TraitError:
        if not hasattr(control, "options"):
            raise InputError(f"{name} cannot be {value!r}.") from None
        options = [each[1] if isinstance(each, tuple) else each for each in control.options]
        raise unknown_name(name, value, options) from None
