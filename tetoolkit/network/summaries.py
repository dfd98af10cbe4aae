"""What a network records in words: what the controls found, and why it is empty."""

from collections.abc import Hashable, Sequence

import numpy as np

from tetoolkit.controls.network import ControlledLinks, ControlledPlan
from tetoolkit.data.messages import counted, listed
from tetoolkit.selectors.calibrated.search import LINEAR_SHARES, MEAN_SHARES, lag_prior
from tetoolkit.selectors.plan import Links, Plan


def controlled_for(explained_by: np.ndarray | str, plan: Plan) -> str | None:
    """What was regressed out or accounted for a dependence, if anything."""
    if not isinstance(plan, ControlledPlan):
        return None
    of_time = {"", *(component.name for component in plan.adjustment.components)}
    others = sorted(set(np.ravel(explained_by).tolist()) - of_time)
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
    if n_doubts := int((links.doubt != "").sum()):
        reasons.append(f"The data leave {counted(n_doubts, 'pair')} open. See doubt.")
    evidence = np.nan_to_num(links.evidence, nan=-np.inf)
    source, target = np.unravel_index(evidence.argmax(), evidence.shape)
    reasons.append(
        f"No pair is a link at level {plan.testing.alpha:g} with {counted(n_rows, 'row')} and lags "
        f"up to {plan.rows.max_lag}. The nearest was {channels[source]} -> {channels[target]}."
    )
    if exact := [channels[c] for c in links.selections if _is_noise_free(links, plan, c)]:
        return (
            f"{' '.join(reasons)} Their own past predicts {listed(exact)} almost exactly, which "
            "leaves nothing to transfer, whether or not channels are coupled. For noise-free "
            "systems, use te.cross_map."
        )
    if plan.selector.name in ("calibrated", "granger"):
        reasons.append(_smallest_link(plan, n_rows))
    remedies = ["more points"]
    if plan.selector.name == "calibrated" and plan.testing.correction != "fdr":
        remedies.append("correction='fdr'")
    if plan.selector.name == "calibrated" and plan.estimator.name == "linear":
        remedies.append("estimator='knn'")
    return f"{' '.join(reasons)} Other links may show with {' or '.join(remedies)}."


def _is_noise_free(links: Links, plan: Plan, target: int) -> bool:
    """Whether the model of a target leaves under a hundredth of the variance of its steps."""
    selection, series = links.selections[target], plan.series[target]
    if not np.isfinite(selection.residual).any() or target in selection.scales:
        return False
    steps = np.diff(series) / np.nanstd(series)
    return bool(np.nanvar(selection.residual) < np.nansum(steps**2) / steps.size / 100)


def _smallest_link(plan: Plan, n_rows: int) -> str:
    """The linear link at lag 1 that the rows would show in 8 of 10 cases."""
    from scipy import special

    n_pairs = 1 if plan.testing.correction == "none" else plan.may_link.sum()
    level, n_tested = plan.testing.alpha / n_pairs, len(plan.lags)
    if plan.selector.name == "calibrated":
        shares = LINEAR_SHARES if plan.estimator.name == "linear" else MEAN_SHARES
        lags = np.arange(plan.rows.max_lag + 1)
        level, n_tested = level * shares["lag"] * lag_prior(lags, lags > 0)[1], 1
    needed = special.chndtrinc(special.chdtri(n_tested, level), n_tested, 0.2)
    nats = needed / (2 * max(n_rows - n_tested - 4, 1))
    return (
        f"In 8 of 10 cases these rows would show a linear link of {nats:.2g} nats at lag 1, which "
        f"is a partial correlation of {np.sqrt(-np.expm1(-2 * nats)):.2f}."
    )
