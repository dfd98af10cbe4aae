"""Why the data leave a pair open. No pair that Granger's test finds is silently absent."""

from dataclasses import replace

import numpy as np

from tetoolkit.controls.network import ControlledLinks, ControlledPlan
from tetoolkit.selectors.granger import granger_links
from tetoolkit.selectors.plan import Links, Plan

_WEAK = 0.1  # nats
_NEAR_MISS = 5  # times alpha, after the correction


def with_doubts(plan: Plan, links: Links) -> Links:
    """The default's links, with the doubts that only the whole network shows.

    Every pair that Granger's test finds is a link, in doubt or explained. If the test finds it only
    while the functions of time are left in, they explain it.
    """
    if plan.selector.name != "calibrated" or not plan.may_link.any():
        return links
    is_open, alpha = plan.may_link & ~links.significant & ~links.contested, plan.testing.alpha
    by_granger = granger_links(
        plan, plan.given if isinstance(plan, ControlledPlan) else plan.series
    )
    if isinstance(links, ControlledLinks) and isinstance(plan, ControlledPlan):
        explained = links.explained_by.copy()
        if plan.adjustment:
            is_gone = by_granger & is_open & (explained == "") & ~granger_links(plan, plan.series)
            for source, target in np.argwhere(is_gone).tolist():
                explained[source, target] = plan.adjustment.shared_by(source, target)
        links, is_open = replace(links, explained_by=explained), is_open & (explained == "")

    uncorrected = np.ones(is_open.shape)
    for target, selection in links.selections.items():
        uncorrected[:, target] = selection.p_value
    is_near = (uncorrected <= alpha) & (by_granger | (links.p_value <= _NEAR_MISS * alpha))
    # If a source is measured with noise, another channel that it drives helps to predict its
    # targets, because that channel is a second measurement of it.
    is_sibling, one_way = np.zeros_like(is_open), links.significant & ~links.significant.T
    for source, target in np.argwhere(links.significant).tolist():
        shared = np.flatnonzero(one_way[:, source] & links.significant[:, target]).tolist()
        tests = links.selections[target].tests
        most = min(max((tests[channel].nats for channel in shared), default=0), _WEAK)
        is_sibling[source, target] = tests[source].nats < most
    doubts = {
        "may only clear noise off a shared source": is_sibling,
        "passes only without correction": is_open & is_near,
        "gone with a fuller model than Granger's": is_open & by_granger,
    }
    more = np.select(list(doubts.values()), list(doubts), "")
    own = np.where(is_open | links.significant, links.doubt, "")
    return replace(links, doubt=np.where(own != "", own, more))
