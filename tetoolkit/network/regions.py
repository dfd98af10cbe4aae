"""Networks whose nodes are regions of several channels (``groups=``)."""

import json
from collections.abc import Callable, Hashable, Mapping
from dataclasses import astuple, dataclass, replace
from typing import Any

import numpy as np
import xarray as xr

from tetoolkit._runtime.errors import InputError
from tetoolkit._runtime.limits import check_memory
from tetoolkit.controls.network import ControlledLinks, ControlledPlan
from tetoolkit.controls.pair import explain_pair
from tetoolkit.controls.verdicts import MARGIN
from tetoolkit.data import Recording, as_list
from tetoolkit.data.masks import as_allowed
from tetoolkit.data.recording import channel_indices
from tetoolkit.estimators.base import standardise
from tetoolkit.network.graphs import PAIR
from tetoolkit.network.stacks import lagged_evidence
from tetoolkit.selectors import Selector
from tetoolkit.selectors.plan import Links, Plan
from tetoolkit.selectors.pooled import PooledTests


@dataclass(frozen=True)
class Regions:
    """The nodes of a network. A channel that is in no group is a node of its own."""

    recording: Recording
    names: list[Hashable]
    members: list[list[int]]  # each node's channels, by position

    @classmethod
    def of(cls, recording: Recording, groups: Any, selector: Selector) -> "Regions":
        """``groups``, checked."""
        if not isinstance(groups, Mapping) or not all(as_list(each) for each in groups.values()):
            raise InputError(
                "groups must be a dictionary with the channels of each region, such as "
                "{'front': ['F3', 'F4'], 'back': ['O1', 'O2']}."
            )
        if selector.name != "calibrated":
            raise InputError(f"groups= needs the default selector, not {str(selector)!r}.")
        members = [recording.indices(channels) for channels in groups.values()]
        uses = np.bincount([c for each in members for c in each], minlength=len(recording.channels))
        if uses.max() > 1:
            raise InputError(
                f"Channel {recording.channels[uses.argmax()]!r} is in two groups. Put it in one."
            )
        single = np.flatnonzero(uses == 0).tolist()
        names: list[Any] = [*map(str, groups), *(str(recording.channels[c]) for c in single)]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise InputError(f"{repeated[0]!r} names both a group and a channel. Rename the group.")
        if len(names) < 2:
            raise InputError("All channels are in one group, and a network needs two nodes.")
        return cls(recording, names, members + [[channel] for channel in single])

    def in_channels(self, sources: Any, targets: Any, allowed: Any) -> tuple[Any, Any, np.ndarray]:
        """Turn options for regions into options for channels, with no link within a region."""

        def channels(nodes: Any) -> list[Hashable] | None:
            chosen = [c for i in channel_indices(self.names, nodes) for c in self.members[i]]
            return None if nodes is None else [self.recording.channels[c] for c in chosen]

        between = ~np.eye(len(self.names), dtype=bool)
        if allowed is not None:
            between &= as_allowed(replace(self.recording, channels=self.names), allowed)
        node = np.empty(len(self.recording.channels), int)
        for index, each in enumerate(self.members):
            node[each] = index
        return channels(sources), channels(targets), between[np.ix_(node, node)]

    def network(self, net: xr.Dataset, links: Links, plan: Plan) -> xr.Dataset:
        """The network of regions, from the search's network of channels and the pooled tests.

        Each of the two gets half of ``alpha``.
        """
        alpha, adjust = plan.testing.alpha, plan.selector.adjust
        is_tested = np.isfinite(net["p_value"].values)
        n_tested = self._merged(is_tested, np.sum)
        untested = np.where(n_tested > 0, 0, np.nan)
        is_link = net["significant"].values
        # A pair that the controls have explained may still have a small p-value.
        p_channels = np.where(is_link | (net["p_value"].values > alpha), net["p_value"].values, 1)
        p_search = 2 * self._merged(p_channels, np.min)
        p_raw, te_pooled, lag = self._pooled(links, plan, n_tested)
        p_pooled = 2 * adjust(p_raw + untested, plan.testing)
        p_value = np.minimum(np.minimum(p_search, p_pooled), 1)
        flaws, doubts = self._judged((p_pooled <= alpha) & (p_search > alpha), lag, links, plan)
        significant, is_pooled = (p_value <= alpha) & (flaws == ""), p_pooled <= alpha

        at_lag = is_pooled[..., None] & (lag[..., None] == net["lag"].values)
        te_lag = self._merged(net["te_lag"].values, np.sum)
        te_lag += at_lag * np.maximum(te_pooled - te_lag.sum(axis=2), 0)[..., None]
        te_lag *= significant[..., None]
        is_kept = significant | np.eye(len(self.names), dtype=bool)
        selected = (self._merged(net["selected"].values, np.any) | at_lag) & is_kept[..., None]
        is_open = is_tested & (is_link | (p_channels == net["p_value"].values))
        strongest = self._merged(np.where(is_open, lagged_evidence(net).values, 0), np.max)
        evidence = np.maximum(strongest - np.log(n_tested.clip(1)), -np.log(p_raw.clip(1e-300)))
        by_search = self._merged(net["found_by"].values, _first)
        found_by = np.select([p_search <= alpha, significant], [by_search, "pooled"], "")
        variables: dict[str, Any] = {
            "te": (PAIR, te_lag.sum(axis=2), net["te"].attrs),
            "significant": (PAIR, significant),
            "contested": (PAIR, self._merged(net["contested"].values, np.any) & ~significant),
            "found_by": (PAIR, found_by),
            "p_value": (PAIR, p_value),
            "evidence": (PAIR, np.maximum(evidence - np.log(2), 0) * (flaws == "") + untested),
            "selected": ((*PAIR, "lag"), selected),
            "te_lag": ((*PAIR, "lag"), te_lag, net["te_lag"].attrs),
            "target_rows": ("target", [net["target_rows"].values[m].max() for m in self.members]),
        }
        if "explained_by" in net:
            why = self._merged(net["explained_by"].values, _first)
            why = np.where(flaws == "", why, flaws)
            variables["explained_by"] = PAIR, np.where(is_kept, "", why)
        if "doubt" in net:
            on_link, on_other = (
                self._merged(np.where(is_link == kind, net["doubt"].values, ""), _first)
                for kind in (True, False)
            )
            of_members = np.where(significant, on_link, np.where(is_kept, "", on_other))
            variables["doubt"] = PAIR, np.where(doubts == "", of_members, doubts)
        for name in {"simultaneous", "truth"}.intersection(net):
            between = self._merged(net[name].values, np.any) & ~np.eye(len(self.names), dtype=bool)
            variables[name] = PAIR, between
        # A link between regions has a sign only if all the links of their channels agree on it.
        total = self._merged(net["sign"].values * is_link, np.sum)
        agree = significant & (np.abs(total) == self._merged(is_link, np.sum))
        variables["sign"] = PAIR, (np.sign(total) * agree).astype(net["sign"].dtype)

        channels = [[str(self.recording.channels[c]) for c in each] for each in self.members]
        attrs = net.attrs | {"groups": json.dumps(dict(zip(self.names, channels, strict=True)))}
        if significant.any():
            attrs.pop("why_empty", None)
        rest = net.drop_dims([*PAIR, "step"], errors="ignore").drop_attrs(deep=False)
        rest = rest.assign_coords(dict.fromkeys(PAIR, self.names))
        return rest.assign(variables).assign_attrs(attrs)

    def _judged(self, pooled: np.ndarray, lags: np.ndarray, links: Links, plan: Plan) -> np.ndarray:
        """The flaw behind each ``pooled`` link and the doubt on it, as between the regions' sums.

        A flaw that was decisive for any of their channels need not be proved again.
        """
        texts = np.full((2, *pooled.shape), "", dtype="U32")
        if isinstance(plan, ControlledPlan) and isinstance(links, ControlledLinks) and pooled.any():
            sums = np.array([standardise(plan.series[each]).sum(axis=0) for each in self.members])
            is_flawed = self._merged(links.flaw_gain > MARGIN, np.any)
            is_flawed = (is_flawed | is_flawed.T).any(axis=0) | plan.controls.known_to_mix
            for pair in np.argwhere(pooled).tolist():
                series = sums[[*pair, *np.setdiff1d(range(len(sums)), pair)]]
                controls = replace(plan.controls, known_to_mix=is_flawed[pair].any())
                texts[:, pair[0], pair[1]] = explain_pair(
                    series, [int(lags[*pair])], controls, plan.rows.where
                )
        return texts

    def _pooled(self, links: Links, plan: Plan, n_tested: np.ndarray) -> np.ndarray:
        """The fields of `Pooled`, each over (source, target), where a pair has several channels."""
        rows = replace(plan.rows, series=standardise(plan.series))
        n_bytes = 40 * len(rows.lag) * (len(rows.times) + len(rows.lag))
        check_memory(n_bytes, "Pooling the regions", "Use a smaller max_lag or a shorter stretch.")
        tests = PooledTests(rows, plan.sources.tolist(), plan.lags.tolist(), links.selections)
        may_mix = isinstance(plan, ControlledPlan) and "mixing" in plan.controls
        found = np.ones((3, *n_tested.shape))
        for node, members in enumerate(self.members):
            if len(others := np.flatnonzero(n_tested[node] > 1)):
                source = [c for c in members if c in plan.sources]
                targets = [[c for c in self.members[i] if c in plan.targets] for i in others]
                pooled = tests.from_region(source, targets, may_mix)
                found[:, node, others] = np.transpose([astuple(test) for test in pooled])
        return found

    def _merged(self, values: np.ndarray, reduce: Callable[..., np.ndarray]) -> np.ndarray:
        """Values over (source, target, ...) channels, reduced within each pair of regions."""
        by_source = np.array([reduce(values[each], axis=0) for each in self.members])
        return np.stack([reduce(by_source[:, each], axis=1) for each in self.members], axis=1)


def _first(texts: np.ndarray, axis: int) -> np.ndarray:
    """The first text along ``axis`` that is not empty."""
    at = (texts != "").argmax(axis=axis, keepdims=True)
    return np.take_along_axis(texts, at, axis).squeeze(axis)
