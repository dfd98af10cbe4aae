"""The record of a search's decisions, which is kept for teaching."""

import numpy as np

from tetoolkit.selectors.base import Step
from tetoolkit.selectors.calibrated.features import linear
from tetoolkit.selectors.calibrated.model import Model
from tetoolkit.selectors.calibrated.search import Stepwise, make_step
from tetoolkit.selectors.calibrated.sources import Verdict


def replayable(
    search: Stepwise, model: Model, terms: list[int], verdicts: dict[int, Verdict], level: float
) -> list[Step]:
    """The steps of the regression, completed so that they lead to ``terms``."""
    channel_of, log_ps = model.design.channel, np.full(len(search.is_open), np.nan)
    own = [term for term in terms if search.is_forced[term]]
    tests = zip(own, model.log_p_to_remove(linear(own)), strict=True)
    # The own past is conditioned on untested, so there is no threshold for it to pass.
    steps = [make_step("add", term, min(log_p, -1e-9), 0.0, log_ps) for term, log_p in tests]
    steps += search.steps
    held: set[int] = set()
    for step in steps:
        (held.add if step.action == "add" else held.discard)(step.term)
    for verdict in verdicts.values():
        log_ps[verdict.term] = verdict.log_p
    for term in sorted(held.symmetric_difference(terms)):
        log_p = verdicts[channel_of[term]].log_p if channel_of[term] in verdicts else 0.0
        steps.append(make_step("drop" if term in held else "add", term, log_p, level, log_ps))
    linked = set(channel_of[terms].tolist())
    if failed := [v for source, v in verdicts.items() if source not in linked and v.log_p > level]:
        steps.append(make_step("stop", min(failed).term, min(failed).log_p, level, log_ps))
    return steps
