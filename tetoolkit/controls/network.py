"""A network's search with its controls. The manual's page on the controls has the same steps."""

from dataclasses import dataclass, replace

import numpy as np

from tetoolkit.controls.removed import explained_by_clock
from tetoolkit.controls.review import Review, Search
from tetoolkit.controls.searched import ControlledPlan
from tetoolkit.controls.verdicts import UNDECIDED, VOLATILITY
from tetoolkit.selectors.plan import Links, Plan


@dataclass(frozen=True)
class ControlledLinks(Links):
    """Links that have passed the controls, and what the controls found."""

    explained_by: np.ndarray
    lagged_evidence: np.ndarray  # -ln p of the lagged tests alone
    simultaneous: np.ndarray
    simultaneous_p_value: np.ndarray
    simultaneous_correlation: np.ndarray
    review: Review


def search_targets(plan: Plan) -> Links:
    """Search the targets one after the other."""
    return plan.gather({target: plan.search(target) for target in plan.targets})


def run_network(plan: Plan, search: Search | None = None, like: Links | None = None) -> Links:
    """Search ``plan`` and, if it is a `ControlledPlan`, apply the controls.

    ``search`` runs a plan, and may be called again, as for a copy without mixing. Where
    ``plan`` is a part of a recording, ``like`` is the result for the whole.
    """
    search = search or search_targets
    links = search(plan)
    if not isinstance(plan, ControlledPlan):
        return links
    review = Review(plan, links, search, getattr(like, "review", None))
    explained = review.explained_by_flaws()
    explained[review.of_shared_volatility() & (explained == "")] = VOLATILITY
    lagged = review.lagged_evidence(explained != "")
    links = _without(links, explained != "")
    if (settled := review.settled(links)) is not None:
        explained = np.where(
            settled.significant, "", np.where(links.significant, UNDECIDED, explained)
        )
        links, lagged = settled, np.where(settled.significant, settled.evidence, lagged)
    removed = np.where(explained != "", review.links.evidence - lagged, 0)
    if plan.adjustment and like is None:
        by_clock, fall = explained_by_clock(replace(plan.rows, series=plan.given), plan.adjustment)
        is_open = (explained == "") & plan.may_link & ~links.significant
        explained, removed = np.where(is_open, by_clock, explained), removed + fall
    links = replace(links, evidence=review.ranking(lagged, removed))
    return ControlledLinks(
        **vars(links),
        explained_by=explained,
        lagged_evidence=lagged,
        simultaneous=review.simultaneous(),
        simultaneous_p_value=review.lag_zero[2],
        simultaneous_correlation=review.lag_zero[0],
        review=review,
    )


def _without(links: Links, false: np.ndarray) -> Links:
    """``links`` without some pairs."""
    return replace(
        links,
        te=np.where(false, 0.0, links.te),
        significant=links.significant & ~false,
        contested=links.contested & ~false,
        found_by=np.where(false, "", links.found_by),
        p_value=np.where(false, 1.0, links.p_value),
        selected=links.selected & ~false[..., None],
        te_lag=np.where(false[..., None], 0.0, links.te_lag),
    )
