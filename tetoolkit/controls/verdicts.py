"""The rule: a link goes if a model with flaws lacks it, and beats the plain model decisively."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from tetoolkit._runtime.context import spread
from tetoolkit.controls.choice import Controls
from tetoolkit.controls.fitting import COMMON, FILTERING, FLAWS, MIXING, fit_models
from tetoolkit.controls.innovations import Innovations, to_correlation
from tetoolkit.controls.model import FRACTION, LINK, Fit, Model
from tetoolkit.controls.spectra import Spectra
from tetoolkit.regression.lags import LagRows

#: The nats by which the model with flaws must beat the plain model to remove a link.
MARGIN = 15.0
_CLOSE = 5.0  # nats by which it may fall short, and still cast a doubt
_FAINT = 0.1  # times the transfer entropy of the opposite link
_LAGS = 6, 64  # the least and the largest range of the models' delays
_NEIGHBOURS = 8  # the most channels in a link's neighbourhood
_BLOCK = 32  # the most channels in one fit


@dataclass(frozen=True)
class Verdicts:
    """What the two models say of the links, over (source, target)."""

    gain: np.ndarray  # of the model with flaws in the link's neighbourhood; NaN if not fitted
    flaw: np.ndarray  # what stands in for a link that this model lacks; else ""
    margin: np.ndarray

    def named(self, is_exempt: np.ndarray | bool = False) -> tuple[np.ndarray, np.ndarray]:
        """The flaw that explains each link, and the doubt on each that stands."""
        is_explained = (self.gain > self.margin) & np.logical_not(is_exempt)
        is_doubted = (self.gain > -_CLOSE) & ~is_explained & (self.flaw != "")
        doubt = np.strings.add("could be ", self.flaw)
        return np.where(is_explained, self.flaw, ""), np.where(is_doubted, doubt, "")


def suspects(te: np.ndarray, innovations: Innovations) -> np.ndarray:
    """The pairs in which a channel shows a sign of a flaw, given the ``te`` of all links.

    Mixing and common signals make innovations dependent. Sensor noise and filters need not, but
    they put a faint link against a strong one.
    """
    is_opposed = (te > 0) & (te < _FAINT * te.T)
    has_sign = innovations.are_dependent | (is_opposed | is_opposed.T).any(axis=0)
    return has_sign[:, None] | has_sign


def judge(
    rows: LagRows,
    selected: np.ndarray,
    te: np.ndarray,
    judged: np.ndarray,
    innovations: Innovations,
    controls: Controls,
) -> Verdicts:
    """Fit both models around the ``judged`` links of standardised ``rows``.

    ``selected`` holds the (source, target, lag) terms of all links, from lag 1 on.
    """
    # Flaws need no proof in electrodes, nor where the least noise would make such a link.
    margin = np.where((te < _FAINT * te.T) | controls.known_to_mix, 0.0, MARGIN)
    verdicts = Verdicts(np.full(judged.shape, np.nan), np.full(judged.shape, "", "U13"), margin)
    selected = selected & ~np.eye(len(judged), dtype=bool)[..., None]
    lags = np.flatnonzero(selected.any(axis=(0, 1))) + 1
    longest = min(_LAGS[1], innovations.counts.max() / 16)
    max_lag = max(int(lags[lags < longest].max(initial=0)) + 1, _LAGS[0])
    # The spectrum of a channel that is mostly gaps would be that of the lines that bridge them.
    n_present = np.isfinite(rows.series).sum(axis=(1, 2))
    is_dense = 2 * n_present >= n_present.max()
    pairs = np.argwhere(judged & np.outer(is_dense, is_dense) & ~selected[..., max_lag:].any(2))
    if not len(pairs):
        return verdicts
    where = np.ones(rows.series.shape[1:], bool) if rows.where is None else rows.where
    # The fits are local searches, so the data decide the order and the signs of the channels.
    order = np.argsort([np.nansum(np.diff(each) ** 2) for each in rows.series])
    signs = np.copysign(1, [np.nansum(each**2 * each) for each in rows.series])
    series = rows.series[order]
    series *= signs[order, None, None]
    spectra = Spectra.of(series, max(32, 4 * max_lag), where)
    if spectra.count < 1 or not spectra.matrices.diagonal(0, 1, 2).all():  # too few rows
        return verdicts
    selected = np.pad(selected, [(0, 0), (0, 0), (0, max_lag)])
    reference = _average_reference(spectra) if COMMON in controls else None
    may_mix = innovations.are_dependent & ~np.isin(range(len(judged)), controls.inputs)
    near = _neighbourhoods(pairs, selected.max(axis=2), innovations)[:, order]

    def judge_block(block: np.ndarray, members: np.ndarray) -> None:
        at = order[block]
        part = replace(spectra, matrices=spectra.matrices[:, block][:, :, block])
        model = Model(part, max_lag, may_mix[at], None if reference is None else reference[block])
        plain, flawed = fit_models(model, selected[at][:, at], controls.names)
        if not np.isfinite(plain.cost + flawed.cost):
            return
        flaws, place = _flaws_without_link(flawed), {c: i for i, c in enumerate(at)}
        for (source, target), inside in zip(pairs[members], near[members][:, block], strict=True):
            gain = plain.cost_among(inside) - flawed.cost_among(inside)
            verdicts.gain[source, target] = gain
            verdicts.flaw[source, target] = flaws[place[source], place[target]]

    spread(lambda masks: judge_block(*masks), _blocks(near))
    return verdicts


def _average_reference(spectra: Spectra) -> np.ndarray | None:
    """The reference's loadings, if one weighted sum of all the channels is nearly 0."""
    sizes, vectors = np.linalg.eigh(np.tensordot(1 / spectra.power, spectra.matrices.real, 1))
    weights = np.abs(vectors[:, 0])
    is_null = len(sizes) > 2 and 20 * sizes[0] < sizes[1] and 10 * weights.min() > weights.max()
    return 1 / vectors[:, 0] if is_null else None


def _neighbourhoods(pairs: np.ndarray, linked: np.ndarray, innovations: Innovations) -> np.ndarray:
    """Over (pair, channel): the pair itself, its sources, and its closest partners at lag 0."""
    ties = 2.0 * linked + np.abs(innovations.correlation) * (linked | innovations.partners)
    closeness = (ties + 4 * np.eye(len(ties))).T[pairs].max(axis=1)
    return closeness > np.sort(np.pad(closeness, [(0, 0), (_NEIGHBOURS, 0)]))[:, [-_NEIGHBOURS - 1]]


def _blocks(near: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Masks of the channels that are fitted together, and of the neighbourhoods that they judge.

    Overlapping neighbourhoods share a fit, which is faster and sees their common factors better.
    """
    is_left = np.ones(len(near), bool)
    while is_left.any():
        block = np.zeros(near.shape[1], bool)
        while (is_outside := is_left & (near & ~block).any(axis=1)).any():
            joined = near[is_outside] | block
            best = joined[np.lexsort((*joined.T, joined.sum(axis=1)))[0]]
            if best.sum() > _BLOCK:
                break
            block = best
        yield block, is_left & ~is_outside
        is_left = is_outside


def _flaws_without_link(fit: Fit) -> np.ndarray:
    """For each pair that ``fit`` does not link, the flaw that most changes the pair's coherency."""
    model, coherency = fit.model, to_correlation(fit.spectrum)
    # Filters and references change no coherency of the model, so they are named by default.
    changes = {FILTERING if model.filtered else MIXING: np.full((model.n, model.n), 1.0)}
    for name, kinds in FLAWS.items():
        without = Fit(model, np.where(np.isin(model.table.kind, kinds), 0.0, fit.values))
        change = model.spectra.count * np.abs(to_correlation(without.spectrum) - coherency) ** 2
        changes[name] = changes.get(name, 0) + change.sum(axis=0)
    names = np.array(list(changes))[np.argmax(list(changes.values()), axis=0)]
    is_linked = fit.array(LINK, FRACTION).any(axis=0).T
    return np.where(is_linked, "", names if model.reference is None else COMMON)
