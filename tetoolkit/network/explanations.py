"""A network's account of itself: what the controls allowed for, and why it has no link."""

from collections.abc import Hashable, Sequence

import numpy as np

from tetoolkit.controls.network import ControlledLinks, ControlledPlan
from tetoolkit.data.messages import counted
from tetoolkit.selectors.plan import Links, Plan


def controlled_for(explained_by: np.ndarray | str, plan: Plan) -> str | None:
    """What was regressed out or accounted for a dependence, if anything."""
    if not isinstance(plan, ControlledPlan):
        return None
    of_clock = {"", *(component.name for component in plan.adjustment.components)}
    others = sorted(set(np.ravel(explained_by).tolist()) - of_clock)
    return "; ".join([str(plan.adjustment)] * bool(plan.adjustment) + others) or None


def why_empty(links: Links, plan: Plan, channels: Sequence[Hashable], n_rows: int) -> str | None:
    """For a network without links, the reasons and what to try."""
    if links.significant.any():
        return None
    if not plan.may_link.any():
        return "No pair could be tested: the channels are flat, copies, too empty or not allowed."
    reasons = []
    if isinstance(links, ControlledLinks):
        flaws = links.explained_by[links.explained_by != ""]
        if flaws.size:
            reasons.append(
                f"The lagged dependence of {counted(flaws.size, 'pair')} is accounted for by: "
                f"{', '.join(np.unique(flaws))}. See explained_by, or use controls=False."
            )
        if n_pairs := int(np.triu(links.simultaneous | links.simultaneous.T).sum()):
            reasons.append(
                f"There is dependence within one sample in {counted(n_pairs, 'pair')}. See "
                "simultaneous; only faster sampling could show a delay that short."
            )
    if links.contested.any():
        reasons.append("Some sources are too alike to tell which one drives. See contested.")
    if not reasons:
        evidence = np.nan_to_num(links.evidence, nan=-np.inf)
        source, target = np.unravel_index(evidence.argmax(), evidence.shape)
        reasons.append(
            f"No pair passed at alpha={plan.testing.alpha:g} with {counted(n_rows, 'row')} and "
            f"max_lag={plan.rows.max_lag}. The nearest was {channels[source]} -> "
            f"{channels[target]}."
        )
    remedies = ["more points", "a larger max_lag"]
    if plan.selector.name == "calibrated" and plan.testing.correction != "fdr":
        remedies.append("correction='fdr'")
    if plan.estimator.name == "linear":
        remedies.append("estimator='knn'")
    advice = f"Weak, slow or nonlinear links may show with {', '.join(remedies[:-1])} or "
    return " ".join([*reasons, f"{advice}{remedies[-1]}; evidence ranks all pairs."])
