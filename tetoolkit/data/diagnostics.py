"""What matters about a recording before a network is inferred from it."""

from collections.abc import Hashable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from tetoolkit._runtime.errors import whole_number
from tetoolkit._runtime.limits import MAX_LAG
from tetoolkit.controls.simultaneous import lag_zero_pairs
from tetoolkit.data import Recording, as_recording
from tetoolkit.data.checks import Screening
from tetoolkit.data.findings import Finding, Remedy, Report, flagged, leaving_out, located
from tetoolkit.data.messages import duration, listed
from tetoolkit.estimators.base import standardise
from tetoolkit.regression.lags import complete_rows, lagged

__all__ = ["check"]

_ENOUGH_ROWS = 100
_ROWS_PER_LAG = 20
_FEW_LEVELS = 20
_USUAL_LAG = 5
_MOST_ROWS = 20_000
_DETREND = Remedy("Subtract a straight line", "detrend", {})


def check(data: Any, *, max_lag: int | str = "auto") -> Report:
    """Look a recording over for what would mislead an analysis.

    Parameters
    ----------
    data : DataArray, Dataset, DataFrame or (channel, time) array
        The recording.
    max_lag : int or "auto"
        The longest lag that you mean to search. "auto" looks at the first 5.

    Returns
    -------
    Report
        It prints itself. Each of its ``findings`` has ``channels``, a ``message`` and a ``kind``:
        "short", "gaps", "lags", "flat", "copies", "dependent", "simultaneous", "symbols", "ties",
        "outliers", "drift", "oversampling", "trend", "season", "line", "step" or "trials".

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=500)
    >>> check({"x": x, "level": np.ones(500)})
    2 channels, 500 samples
      Channels: 'x', 'level'.
      No sampling rate is known, so lags count samples.
    - flat: Channel 'level' is flat (constant or empty), so it carries no information and has no...
    """
    max_lag = whole_number("max_lag", _USUAL_LAG if max_lag == "auto" else max_lag, 1, MAX_LAG)
    recording = as_recording(data)
    screening = Screening.of(recording.values)
    findings = list(_about_rows(recording, max_lag, screening.flat))
    for kind, message in screening.describe(recording).items():
        channels = [recording.channels[i] for i in getattr(screening, kind)]
        findings.append(Finding(kind, channels, message, leaving_out(recording, channels)))
    own = [i for i in recording.indices(None) if i not in {*screening.flat, *screening.copies}]
    if own:
        findings += _about_values(recording.pick(own))
    return Report(recording.summary, recording.reading, findings)


def _about_rows(recording: Recording, max_lag: int, flat: list[int]) -> Iterator[Finding]:
    present = ~np.isnan(recording.values)
    # A test needs only its own lags to be present, so each lag has its own rows.
    lags = np.arange(1, max(2, min(max_lag + 1, present.shape[-1])))
    rows = np.array([(present[..., lag:] & present[..., :-lag]).sum(axis=(1, 2)) for lag in lags])
    most, wanted = rows.max(axis=0), max(_ENOUGH_ROWS, _ROWS_PER_LAG * max_lag)
    has_data = ~np.isin(np.arange(len(present)), flat)
    short = has_data & (most < wanted)
    yield from flagged(
        "short",
        recording,
        short,
        f"has as few as {most[short].min(initial=wanted):,} usable rows. With max_lag={max_lag} "
        f"and fewer than about {wanted:,}, only strong links are found. Use more data or "
        "fewer lags.",
    )
    starved = has_data & (10 * rows < most)
    if empty := lags[starved.any(axis=1)].tolist():
        fewer = Remedy(
            f"Search up to lag {empty[0] - 1}", "infer_network", {"max_lag": empty[0] - 1}
        )
        yield from flagged(
            "lags",
            recording,
            starved.any(axis=0),
            f"has few or no rows at lag {listed(empty)}, so no link is found there. To study one "
            "season or phase, keep all the data and choose its times with where=.",
            *[fewer] * (empty[0] > 1),
        )
    # The padding after a short trial is no gap.
    within = np.logical_or.accumulate(present.any(axis=0)[:, ::-1], axis=1)[:, ::-1]
    gaps = ~present & within & has_data[:, None, None]
    share = gaps.sum(axis=(1, 2)) / max(within.sum(), 1)
    for finding in flagged(
        "gaps",
        recording,
        share > 0,
        f"has missing values, up to {100 * share.max():.3g}%. Each test drops the rows that it "
        "lacks, so do not fill the gaps or close them up.",
    ):
        yield replace(located(finding, recording, gaps.any(axis=(0, 1))), remedies=())


def _about_values(recording: Recording) -> Iterator[Finding]:
    series = standardise(recording.values)
    present = [channel[~np.isnan(channel)] for channel in series]
    levels = np.array([len(np.unique(channel)) for channel in present])
    sizes = np.array([len(channel) for channel in present])
    is_text = np.array([label in recording.symbols for label in recording.channels])
    symbolic = is_text | ((levels <= _FEW_LEVELS) & (levels < sizes / 5))
    yield from flagged(
        "symbols",
        recording,
        symbolic,
        "holds text or only a few different values. If all channels are symbols, use "
        "estimator='discrete'; leave out a column of notes with te.select(data, drop=...).",
        *[Remedy("Count symbols", "infer_network", {"estimator": "discrete"})]
        * bool(symbolic.all()),
    )
    yield from flagged(
        "ties",
        recording,
        ~symbolic & (levels < 0.9 * sizes),
        "repeats values, as rounded or quantised data does. The knn estimator breaks the ties at "
        "random, by the seed; nothing needs doing.",
    )
    outliers = np.array([_outliers(channel) for channel in series]) & ~symbolic[:, None]
    for finding in flagged(
        "outliers",
        recording,
        outliers.any(axis=1),
        "has values far outside its usual range. Mask artefacts with te.select(data, mask=...); "
        "for heavy tails, take logarithms. The linear and binning estimators suffer most.",
    ):
        yield located(finding, recording, outliers.any(axis=0))
    if not is_text.all():
        numeric = recording.pick(np.flatnonzero(~is_text).tolist())
        yield from _about_clock(numeric)
        series[~is_text] = standardise(numeric.adjusted().cleaned)
        yield from _about_mixing(numeric.channels, series[~is_text])
    yield from flagged(
        "drift",
        recording,
        ~is_text & [_drifts(channel) for channel in series],
        "drifts: its level changes over the recording. Use "
        "te.detrend for a trend, or te.difference for a wandering level.",
        _DETREND,
        Remedy("Use the changes", "difference", {}),
    )
    rate = recording.sampling_rate
    yield from flagged(
        "oversampling",
        recording,
        ~symbolic & [_is_oversampled(channel) for channel in series],
        "hardly changes from one sample to the next, so a few lags span too little time. Lower "
        "the rate with te.resample, or raise max_lag.",
        *(
            [Remedy(f"Resample to {rate / 2:.4g} Hz", "resample", {"rate": rate / 2})]
            if rate
            else []
        ),
    )


def _about_clock(recording: Recording) -> Iterator[Finding]:
    """One finding for each kind of thing that the channels share through the clock."""
    rate, components = recording.sampling_rate, recording.adjusted().components

    def pace(period: float) -> str:
        if not rate:
            return f"{period:.3g} samples"
        return duration(period / rate) if period > rate else f"{rate / period:.3g} Hz"

    for name in dict.fromkeys(component.name for component in components):
        found = [component for component in components if component.name == name]
        channels = [recording.channels[i] for i in sorted({i for c in found for i in c.channels})]
        paces = ", ".join(dict.fromkeys(pace(c.period) for c in found if c.period))
        paces += ", or harmonics" * (name == "line")
        finding = Finding(
            "trials" if name in ("evoked response", "trial baselines") else name,
            channels,
            f"Channels {listed(channels)} share the same {name}{f' ({paces})' * bool(paces)}, "
            "which can pass for links. The default network and the tests control for it; plain "
            "measures, the paper's selectors and estimator='discrete' do not.",
            (_DETREND,) if name == "trend" else (),
        )
        if steps := [component.time for component in found if component.time is not None]:
            finding = located(finding, recording, np.isin(range(len(recording.time)), steps))
        yield finding


def _about_mixing(channels: list[Hashable], series: np.ndarray) -> Iterator[Finding]:
    """Channels that are sums of others, or that are related within one sample."""
    if len(series) < 2 or series[0].size < _ENOUGH_ROWS or series.shape[-1] < 2:
        return
    # The first rows show it, and keep the check quick on long recordings.
    series = series[:, : max(1, _MOST_ROWS // series.shape[-1]), :_MOST_ROWS]
    if _is_rank_deficient(series):
        yield Finding(
            "dependent",
            channels,
            "Some channels are sums of others, as after an average reference or the removal of a "
            "component. The analysis runs, but mixed channels can share out one link.",
        )
    elif pairs := lag_zero_pairs(series):
        shown = listed(((channels[i], channels[j]) for i, j, _ in pairs), most=3)
        yield Finding(
            "simultaneous",
            [channels[i] for i in sorted({i for pair in pairs for i in pair[:2]})],
            f"Channels {shown} are related within one sample (correlation up to {pairs[0][2]:.2f}, "
            "given their past). Mixing, a common reference, a hidden driver or an influence faster "
            "than the sampling does that. The default network controls for it and marks such pairs "
            "as 'simultaneous'; plain measures and the paper's selectors do not.",
        )


def _outliers(trials: np.ndarray) -> np.ndarray:
    """The times at which a value is far from the median, for the range of the middle 90%."""
    low, middle, high = np.nanquantile(trials, [0.05, 0.5, 0.95])
    return (np.abs(trials - middle) > 4 * (high - low)).any(axis=0) & (high > low)


def _is_rank_deficient(series: np.ndarray) -> bool:
    by_channel = series.reshape(len(series), -1)
    complete = by_channel[:, complete_rows(by_channel)]
    if not 2 < len(series) < complete.shape[1] / 2:
        return False
    return bool(np.linalg.eigvalsh(np.cov(complete))[0] < 1e-10)


def _drifts(trials: np.ndarray) -> bool:
    """Whether the means of a standardised channel's quarters hold over 25% of its variance."""
    if trials.shape[1] < 40:
        return False
    quarters = [part[~np.isnan(part)] for part in np.array_split(trials, 4, axis=1)]
    return sum(len(q) * q.mean() ** 2 for q in quarters if len(q)) > 0.25 * sum(map(len, quarters))


def _is_oversampled(trials: np.ndarray) -> bool:
    """Whether a standardised channel is smooth: its steps are small, and each like the last."""
    rows = lagged(trials[None], 0, range(3), 2)
    step, last_step = np.diff(rows[:, complete_rows(rows)], axis=0)
    power = step @ step
    return bool(len(step) > 10 and power < 0.1 * len(step) and step @ last_step > 0.5 * power)
