# The public names. Each loads on first use, and "as" marks it as exported.
from .base import Panel as Panel
from .data_panel import your_data as your_data
from .estimator_panel import estimator_lab as estimator_lab
from .explorer_panel import explorer as explorer
from .flow_panel import flow as flow
from .intervention_panel import intervention as intervention
from .live_panel import live as live
from .pitfalls_panel import pitfalls as pitfalls
from .stepper_panel import stepper as stepper
from .sweep_panel import sweep as sweep
from .synergy_panel import synergy as synergy
from .tabs import app as app
from .warning_notes import notes as notes
