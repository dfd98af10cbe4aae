"""A sweep's unit of work: one realization of one setting, analysed by every method."""

import zlib
from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tetoolkit._runtime.errors import InputError
from tetoolkit.controls.network import run_network
from tetoolkit.data import Recording
from tetoolkit.evaluation.sweeps.design import Design, Method, realization_seeds
from tetoolkit.evaluation.sweeps.sources import Custom
from tetoolkit.network.inference import plan_network


class Job(NamedTuple):
    """Positions in the design."""

    setting: int
    realization: int


def every_job(design: Design) -> Iterator[Job]:
    """Each realization of all settings before the next, so that the whole grid fills evenly."""
    return (Job(s, r) for r in range(design.n_realizations) for s in range(len(design.settings)))


class Network(NamedTuple):
    """What a sweep keeps of one network."""

    te: np.ndarray
    evidence: np.ndarray
    significant: np.ndarray
    selected: np.ndarray


class Outcome(NamedTuple):
    """For each method a network, or the reason why there is none."""

    networks: list[Network | str]
    truth: np.ndarray | None = None  # None if the simulation failed
    channels: list[Hashable] | None = None
    checksum: int = 0  # of the simulated data


class Runner:
    """All that a worker needs to do any job of a design."""

    def __init__(self, design: Design) -> None:
        self.settings, self.methods = design.settings, design.methods
        self.seeds = realization_seeds(design.seed, design.n_realizations).tolist()

    def python_seconds(self, jobs: list[Job]) -> float:
        """Roughly how long ``jobs`` block other threads, by the GIL or in a user's system."""
        n_custom = sum(isinstance(self.settings[job.setting].source, Custom) for job in jobs)
        return 0.04 * len(jobs) * len(self.methods) + 0.15 * n_custom

    def simulate(self, job: Job) -> tuple[Recording, np.ndarray, int]:
        """The recording, its true links, and a checksum of both."""
        setting, seed = self.settings[job.setting], self.seeds[job.realization]
        recording, truth = setting.source.draw(setting.n_samples, seed, setting.parameters)
        return recording, truth, zlib.crc32(recording.values.tobytes() + truth.tobytes())

    def __call__(self, job: Job) -> Outcome:
        try:
            recording, truth, checksum = self.simulate(job)
        except InputError as error:
            return Outcome([str(error)] * len(self.methods))
        seed = self.seeds[job.realization]
        scratch: dict[tuple, dict] = defaultdict(dict)
        networks = {m: _infer(recording, m, seed, scratch) for m in dict.fromkeys(self.methods)}
        return Outcome([networks[m] for m in self.methods], truth, recording.channels, checksum)


def _infer(
    recording: Recording, method: Method, seed: int, scratch: dict[tuple, dict]
) -> Network | str:
    """Methods that differ only in their selector share the estimates that they have in common."""
    try:
        plan = plan_network(recording, **vars(method), seed=seed)
        # The controls change the series, so a controlled plan shares nothing with a plain one.
        key = type(plan), method.controls, plan.estimator, plan.rows.max_lag, plan.testing
        links = run_network(replace(plan, shared=scratch[key]))
    except InputError as error:
        return str(error)
    return Network(links.te, links.evidence, links.significant, links.selected)
