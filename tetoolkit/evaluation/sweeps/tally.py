"""Gather outcomes, in any order, into a sweep's Dataset."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import xarray as xr

from tetoolkit._runtime.errors import InputError
from tetoolkit._runtime.limits import check_memory
from tetoolkit._runtime.provenance import provenance
from tetoolkit.evaluation.scoring import count_links, pooled_scores
from tetoolkit.evaluation.sweeps.design import Design
from tetoolkit.evaluation.sweeps.jobs import Job, Network, Outcome
from tetoolkit.network.graphs import PAIR
from tetoolkit.systems.base import channel_names

_TAKEN = {*PAIR, "realization", "te", "truth", "evidence", "error", "precision", "sensitivity"}
_TAKEN |= {"specificity", "significant", "f1", "tp", "fp", "fn", "tn"}
_BYTES_PER_PAIR = 48  # of each network, here and in one snapshot


class Tally:
    """Arrays over (setting, method, realization, ...), which grow to the most channels seen."""

    def __init__(self, design: Design) -> None:
        for name in _TAKEN & design.axes.keys():
            raise InputError(f"A sweep's result has a {name!r} of its own. Rename that parameter.")
        self._design = design
        shape = len(design.settings), len(design.methods), len(design.seeds)
        self._n_channels = np.zeros(shape, dtype=np.int32)  # 0 until the network is done
        self._te, self._evidence = np.zeros((2, *shape, 0, 0))
        self._significant, self._is_link = np.zeros((2, *shape, 0, 0), dtype=bool)
        fixed_lags = [m.max_lag for m in design.methods if isinstance(m.max_lag, int)]
        self._lag_counts = np.zeros((*shape[:2], 0, 0, max(fixed_lags, default=1)), dtype=np.int32)
        self._channels: dict[int, list[Hashable]] = {}
        #: By (setting, method): the first realization that failed, and why.
        self.errors: dict[tuple[int, int], tuple[int, str]] = {}

    @property
    def is_empty(self) -> bool:
        """Whether no network is done yet."""
        return not self._channels

    def add(self, job: Job, outcome: Outcome) -> None:
        """Enter one job's networks and errors."""
        for method, network in enumerate(outcome.networks):
            combination = job.setting, method
            if not isinstance(network, Network):
                failure = job.realization, network
                self.errors[combination] = min(failure, self.errors.get(combination, failure))
                continue
            n, _, n_lags = network.selected.shape
            if n > self._lag_counts.shape[-2] or n_lags > self._lag_counts.shape[-1]:
                self._grow(n, n_lags)
            self._channels[job.setting] = outcome.channels or []
            at = *combination, job.realization
            self._n_channels[at] = n
            self._te[at][:n, :n] = network.te
            self._evidence[at][:n, :n] = network.evidence
            self._significant[at][:n, :n] = network.significant
            self._is_link[at][:n, :n] = outcome.truth
            self._lag_counts[combination][:n, :n, :n_lags] += network.selected

    def _grow(self, n_channels: int, n_lags: int) -> None:
        n_bytes = _BYTES_PER_PAIR * self._n_channels.size * n_channels**2
        check_memory(n_bytes, "This sweep's result", "Use fewer values, realizations or channels.")
        more = (0, max(0, n_channels - self._lag_counts.shape[-2]))
        more_lags = (0, max(0, n_lags - self._lag_counts.shape[-1]))
        by_pair = [(0, 0)] * 3 + [more] * 2
        self._evidence = np.pad(self._evidence, by_pair, constant_values=np.nan)
        self._te, self._significant, self._is_link = (
            np.pad(each, by_pair) for each in (self._te, self._significant, self._is_link)
        )
        self._lag_counts = np.pad(self._lag_counts, [*by_pair[1:], more_lags])

    def dataset(self) -> xr.Dataset:
        """The sweep so far. It shares no memory with the tally."""
        axes, seeds = self._design.axes, np.array(self._design.seeds)
        swept = {name: axis.labels for name, axis in axes.items() if axis.is_swept}
        lag = "selected_lag" if "lag" in axes else "lag"
        variables = {
            name: ([*swept, *extra], values.reshape([*map(len, swept.values()), *values.shape[2:]]))
            for name, (extra, values) in self._variables(lag).items()
        }
        fixed = {name: axis.labels[0] for name, axis in axes.items() if axis.is_one_label}
        coords: dict[str, Any] = {
            **swept,
            **dict.fromkeys(PAIR, self._channel_labels()),
            lag: np.arange(1, self._lag_counts.shape[-1] + 1),
            "realization": np.arange(len(seeds)),
            "realization_seed": ("realization", seeds),
            **fixed,
        }
        attrs = provenance(**fixed, n_realizations=len(seeds), seed=self._design.seed)
        return xr.Dataset(variables, coords, attrs)

    def _variables(self, lag: str) -> dict[str, tuple[tuple[str, ...], np.ndarray]]:
        """Each variable's dimensions after (setting, method), and its values."""
        position = np.arange(self._te.shape[-1])
        exists = np.maximum.outer(position, position) < self._n_channels[..., None, None]
        is_pair = exists & (position[:, None] != position)
        is_link = self._is_link & is_pair
        n_seen = exists.sum(axis=2)
        divisor = np.where(n_seen > 0, n_seen, np.nan)
        errors = np.full(self._n_channels.shape[:2], "", dtype=object)
        for combination, (_, message) in self.errors.items():
            errors[combination] = message
        scores = pooled_scores(count_links(self._significant, is_link, is_pair))
        each = ("realization", *PAIR)
        return {
            **{name: ((), values) for name, values in scores.items()},
            "n_done": ((), (self._n_channels > 0).sum(axis=2)),
            "error": ((), errors.astype(str)),
            "te": (PAIR, self._te.sum(axis=2) / divisor),
            "detection_rate": (PAIR, self._significant.sum(axis=2) / divisor),
            "truth": (PAIR, is_link.sum(axis=2) == divisor),
            "lag_rate": ((*PAIR, lag), self._lag_counts / divisor[..., None]),
            "evidence": (each, self._evidence.copy()),
            "significant": (each, self._significant.copy()),
            "is_link": (each, is_link),
        }

    def _channel_labels(self) -> list[Hashable]:
        """The channels' names, or numbered ones if the settings disagree about them."""
        longest = max(self._channels.values(), key=len)
        if all(names == longest[: len(names)] for names in self._channels.values()):
            return longest
        return list(channel_names(self._te.shape[-1]))
