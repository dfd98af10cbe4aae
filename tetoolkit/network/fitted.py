"""A network with its recording, from which intervals, effects and explanations are computed."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from tetoolkit._runtime.errors import InputError
from tetoolkit._runtime.limits import MAX_LAG
from tetoolkit._runtime.provenance import provenance
from tetoolkit.controls.choice import Controls
from tetoolkit.data import Recording, as_list, as_recording, warn
from tetoolkit.data.masks import as_where
from tetoolkit.data.messages import listed
from tetoolkit.estimators import ESTIMATORS, Estimator, Knn, as_estimator
from tetoolkit.measures.estimand import Terms
from tetoolkit.network.graphs import PAIR, channels, check_network, flagged
from tetoolkit.network.inference import plan_network
from tetoolkit.regression.lags import complete_rows, lagged
from tetoolkit.selectors import SELECTORS, Selector, as_selector
from tetoolkit.selectors.base import Testing
from tetoolkit.selectors.plan import Plan


class Link(NamedTuple):
    """One link. Its channels are positions in the recording."""

    cell: tuple[int, int]  # in the network's matrix
    name: str
    source: int
    target: int
    terms: Terms  # the source's selected lags
    given: Terms  # all else that its TE is conditioned on


@dataclass(frozen=True, eq=False)
class FittedNetwork:
    """A network, with the values that its search saw."""

    network: xr.Dataset
    recording: Recording
    selector: Selector | None  # None for a user's own, which a result cannot hold
    given_estimator: str | Estimator | None

    @classmethod
    def of(
        cls,
        data: Any,
        network: xr.Dataset,
        *,
        selector: str | Selector | None = None,
        estimator: str | Estimator | None = None,
    ) -> "FittedNetwork":
        """Check the arguments of a public function."""
        if not isinstance(network, xr.Dataset) or not {"te", "selected"} <= set(network):
            raise InputError("The second argument must be a network from te.infer_network.")
        check_network(network)
        if "groups" in network.attrs:
            raise InputError(
                "This needs a network of single channels, and this one links groups. Infer one "
                "without groups=."
            )
        try:
            known = as_selector(selector or network.attrs.get("selector", ""))
        except InputError:
            if selector is not None:
                raise
            known = None
        return cls(network, as_recording(data, channels=channels(network)), known, estimator)

    @cached_property
    def estimator(self) -> Estimator:
        """The one given, or that behind the network's label, such as "Knn(k=4, theiler=0)"."""
        if self.given_estimator is not None:
            return as_estimator(self.given_estimator)
        label = self.network.attrs.get("estimator", "knn")
        if label.partition("(")[0].lower() not in ESTIMATORS:
            raise InputError(
                f"The network's estimator {label!r} is your own. Pass it as estimator=."
            )
        estimator, attrs = as_estimator(label), self.network.attrs
        # Two releases are numbered 0.1.0. In the first, which had no controls, margins were raw.
        is_raw = attrs.get("tetoolkit_version") == "0.1.0" and "controls" not in attrs
        if isinstance(estimator, Knn) and is_raw:
            return replace(estimator, margins="raw")
        return estimator

    @cached_property
    def series(self) -> np.ndarray:
        """The working copy, as (channel, trial, time)."""
        controls = Controls.of(
            self.network.attrs.get("controls", "removed_from_trials" in self.network.attrs),
            map(self.recording.index, self.inputs),
        )
        sources, targets = (self.recording.indices(self._searched(side)) for side in PAIR)
        return self.recording.adjusted(controls, {*sources, *targets}).cleaned

    @property
    def inputs(self) -> list[Any]:
        """The channels that were named as set from outside."""
        marks = self.network.get("is_input")
        return [] if marks is None else as_list(marks.source[marks])

    def _searched(self, side: str) -> list[Any] | None:
        """The sources or the targets, if they were chosen."""
        network = self.network
        if f"{side}s" not in network.attrs:
            return None
        # The attributes join the names into one text, so the variables tell which they were.
        tested = network["p_value"].notnull() | network["selected"].any("lag")
        tested &= network["source"] != network["target"]
        return as_list(tested[side][tested.any([other for other in PAIR if other != side])]) or None

    @cached_property
    def where(self) -> np.ndarray:
        """The (trial, time) points that served as targets."""
        where = as_where(replace(self.recording, starts=None), self._stored_where())
        where = np.ones(self.series.shape[1:], dtype=bool) if where is None else where
        if "window_start" in self.network.coords:
            time = self.recording.time_coordinate.values
            start, end = (self.network[name].values for name in ("window_start", "window_end"))
            where = where & (time >= start) & (time <= end)
        return where if (once := self.recording.once(where)) is None else once

    def _stored_where(self) -> xr.DataArray | None:
        """The network's mask on today's clock. Release 0.1.0 cut long pauses to `MAX_LAG`."""
        stored, clock = self.network.get("where"), self.recording.clock
        where = np.zeros(self.recording.values.shape[1:], dtype=bool)
        if stored is None or clock is None or stored.size == where.size:
            return stored
        places = np.append(0, np.diff(clock.places).clip(max=MAX_LAG + 1).cumsum())
        if stored.size != len(where) * (places[-1] + 1):
            return stored
        where[:, clock.places] = stored.values.reshape(len(where), -1)[:, places]
        return xr.DataArray(where.ravel(), dims="sample")

    @property
    def max_lag(self) -> int:
        """The longest lag searched."""
        return int(self.network["lag"].max())

    @cached_property
    def cells(self) -> tuple[np.ndarray, ...]:
        """The index that takes the network's (source, target) matrix from one of all channels."""
        return np.ix_(*(self.recording.indices(self.network[side]) for side in PAIR))

    def matrix(self, name: str) -> np.ndarray:
        """A flag of the network, over all of the recording's channels. False if it is absent."""
        values = flagged(self.network, name)
        matrix = np.zeros((len(self.recording.channels),) * 2 + values.shape[2:], dtype=bool)
        matrix[self.cells] = values
        return matrix

    @cached_property
    def terms(self) -> np.ndarray:
        """The (source, target, lag) mask of every target's model, from lag 0 on."""
        lagged_terms = self.matrix("conditioned" if "conditioned" in self.network else "selected")
        terms = np.zeros((*lagged_terms.shape[:2], self.max_lag + 1), dtype=bool)
        terms[..., 0] = self.matrix("same_time")
        terms[..., self.network["lag"].values] = lagged_terms
        return terms

    @cached_property
    def links(self) -> list[Link]:
        """The significant links."""
        return self.pairs(flagged(self.network, "significant"))

    def pairs(self, chosen_pairs: np.ndarray) -> list[Link]:
        """The pairs in a mask, as links. One that is not significant may have no terms."""
        names, links = self.recording.channels, []
        for i, j in np.argwhere(chosen_pairs).tolist():
            source, target = int(self.cells[0][i, 0]), int(self.cells[1][0, j])
            chosen = [(cause, lag) for cause, lag in np.argwhere(self.terms[:, target]).tolist()]
            terms = [term for term in chosen if term[0] == source and term[1] > 0]
            given = [term for term in chosen if term not in terms]
            if self.network.attrs.get("selector") == "pairwise":
                given = [term for term in given if term[0] == target or term[1] == 0]
            name = f"{names[source]} → {names[target]}"
            links.append(Link((i, j), name, source, target, terms, given))
        return links

    def rows(self, link: Link) -> tuple[np.ndarray, np.ndarray]:
        """A link's target, terms and given terms as (variable, row), and which rows are usable."""
        start, terms = self.max_lag, [(link.target, 0), *link.terms, *link.given]
        rows = np.concatenate([lagged(self.series, c, [lag], start) for c, lag in terms])
        return rows, complete_rows(rows) & self.where[:, start:].ravel()

    def plan(self) -> Plan:
        """The network's search, planned again."""
        network, attrs = self.network, self.network.attrs
        plan = plan_network(
            self.recording,
            max_lag=self.max_lag,
            selector=self.selector or SELECTORS["cmi"],
            estimator=self.estimator,
            testing=Testing(**{key: attrs[key] for key in vars(Testing()) if key in attrs}),
            seed=int(attrs.get("seed", 0)),
            controls=attrs.get("controls", False),
            inputs=self.inputs,
            sources=self._searched("source"),
            targets=self._searched("target"),
            lags=np.atleast_1d(attrs["lags"]).tolist() if "lags" in attrs else None,
            same_time=bool(attrs.get("same_time")),
            where=None if self.where.all() else self.where,
            allowed=network.get("allowed"),
        )
        return plan if plan.series is self.series else plan.with_series(self.series)

    def require_numbers(self, links: list[Link], what: str) -> None:
        """Refuse links between symbols that have no order."""
        used = {self.recording.channels[c] for link in links for c in (link.source, link.target)}
        if unordered := [name for name in self.recording.unordered if name in used]:
            raise InputError(
                f"{what} needs numbers, and {listed(unordered)} holds text. For symbols, use "
                "te.network_intervals or te.network_flow."
            )

    def blank(self, *shape: int) -> np.ndarray:
        """NaN over (source, target, *shape)."""
        return np.full((*(self.network.sizes[side] for side in PAIR), *shape), np.nan)

    def warn_of_missing(self, values: np.ndarray, what: str) -> None:
        """Name the links for which ``values`` holds nothing."""
        if lacking := [link.name for link in self.links if np.isnan(values[link.cell]).all()]:
            warn(f"There are too few complete rows for {what} of {listed(lacking)}, so it is NaN.")

    def dataset(self, variables: dict[str, Any], **settings: Any) -> xr.Dataset:
        """A result over the network's sources and targets."""
        coords = {side: self.network[side].values for side in PAIR}
        attrs = provenance(**settings, sampling_rate=self.recording.sampling_rate)
        return xr.Dataset(variables, coords, attrs)


def has_former_default(network: xr.Dataset) -> bool:
    """Whether the default selector of version 0.1.0 inferred it, whose steps were other ones."""
    is_default = str(network.attrs.get("selector")).lower().startswith("calibrated")
    return is_default and network.attrs.get("tetoolkit_version") == "0.1.0"
