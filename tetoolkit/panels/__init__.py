"""Live panels for Jupyter: move a control, and the result follows."""

from tetoolkit.panels.base import Panel
from tetoolkit.panels.data_panel import your_data
from tetoolkit.panels.estimator_panel import estimator_lab
from tetoolkit.panels.explorer_panel import explorer
from tetoolkit.panels.flow_panel import flow
from tetoolkit.panels.intervention_panel import intervention
from tetoolkit.panels.live_panel import live
from tetoolkit.panels.pitfalls_panel import pitfalls
from tetoolkit.panels.stepper_panel import stepper
from tetoolkit.panels.sweep_panel import sweep
from tetoolkit.panels.synergy_panel import synergy
from tetoolkit.panels.tabs import app
from tetoolkit.panels.warning_notes import notes

__all__ = [
    "Panel",
    "app",
    "estimator_lab",
    "explorer",
    "flow",
    "intervention",
    "live",
    "notes",
    "pitfalls",
    "stepper",
    "sweep",
    "synergy",
    "your_data",
]


def __dir__() -> list[str]:
    """Tab completion offers the public names, and no modules."""
    return __all__
