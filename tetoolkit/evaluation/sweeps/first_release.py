"""How a store of the first release relates to today's methods and defaults."""

import re
from typing import Any

from tetoolkit.evaluation.sweeps.design import Design
from tetoolkit.selectors import Calibrated


def former_defaults(design: Design, stored: dict[str, Any]) -> dict[str, Any]:
    """The arguments which make ``design`` mean what its call meant in the first release."""
    single = {axis.name: axis.values[0] for axis in design.axes if not axis.is_swept}
    former: dict[str, Any] = {}
    if single.get("max_lag") == "auto" and stored["max_lag"] == [5]:
        former["max_lag"] = 5
    if any(getattr(each.estimator, "margins", "raw") != "raw" for each in design.methods):
        former["margins"] = "raw"
    if single.get("controls") and any(
        each.selector.name == "calibrated" for each in design.methods
    ):
        former["controls"] = False
    return former


def without_later_options(settings: dict[str, Any]) -> dict[str, Any]:
    """A sweep's description as the first release wrote it."""
    estimators = [re.sub(r", margins='\w+'", "", each) for each in settings["estimator"]]
    kept = {name: value for name, value in settings.items() if name not in ("margins", "controls")}
    renamed = {repr(Calibrated()): "Calibrated(name='calibrated')"}
    selectors = [renamed.get(each, each) for each in settings["selector"]]
    return kept | {"estimator": estimators, "selector": selectors}


def changed_methods(design: Design) -> list[str]:
    """The methods of ``design`` that no longer give the results of the first release."""
    uses = {
        "the selector 'calibrated'": any(m.selector.name == "calibrated" for m in design.methods),
        "max_lag='auto'": any(m.max_lag == "auto" for m in design.methods),
    }
    return [name for name, is_used in uses.items() if is_used]
