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
from tetoolkit.evaluation.sweeps.design import Design, Method
from tetoolkit.network.inference import plan_network


class Job(NamedTuple):
    """Positions in the design."""

    setting: int
    realization: int


def every_job(design: Design) -> Iterator[Job]:
    """Each realization of all settings before the next, so that the whole grid fills evenly."""
    return (Job(s, r) for r in range(len(design.seeds)) for s in range(len(design.settings)))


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


def draw(design: Design, job: Job) -> tuple[Recording, np.ndarray, int]:
    """A job's recording, its true links, and a checksum of both."""
    setting, seed = design.settings[job.setting], design.seeds[job.realization]
    recording, truth = setting.source.draw(setting.n_samples, seed, setting.parameters)
    return recording, truth, zlib.crc32(recording.values.tobytes() + truth.tobytes())


def run_job(design: Design, job: Job) -> Outcome:
    """Simulate a job's realization, and infer its network with each method."""
    try:
        recording, truth, checksum = draw(design, job)
    except InputError as error:
        return Outcome([str(error)] * len(design.methods))
    seed = design.seeds[job.realization]
    scratch: dict[tuple, dict] = defaultdict(dict)
    networks = {m: _infer(recording, m, seed, scratch) for m in dict.fromkeys(design.methods)}
    return Outcome([networks[m] for m in design.methods], truth, recording.channels, checksum)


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
