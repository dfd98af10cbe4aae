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
from tetoolkit.data.findings import Finding, Remedy, Report, about_channels, leaving_out, located
from tetoolkit.data.messages import counted, duration, listed, pace
from tetoolkit.estimators.base import standardise
from tetoolkit.regression.lags import beginning, complete_rows, lagged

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
    - flat: No variation. Channel 'level' is flat (constant or empty), so it carries no...
    """
    max_lag = whole_number("max_lag", _USUAL_LAG if max_lag == "auto" else max_lag, 1, MAX_LAG)
    recording = as_recording(data)
    screening = Screening.of(recording.values)
    findings = list(_about_rows(recording, max_lag, screening.flat))
    for kind, message in screening.describe(recording).items():
        channels = [recording.channels[i] for i in getattr(screening, kind)]
        point = "No variation" if kind == "flat" else "Copied signals"
        remedies = leaving_out(recording, channels)
        findings.append(Finding(kind, channels, f"{point}. {message}", remedies))
    own = [i for i in recording.indices(None) if i not in {*screening.flat, *screening.copies}]
    if own:
        findings += _about_values(recording.pick(own))
    return Report(recording.summary, recording.reading, findings)


def _about_rows(recording: Recording, max_lag: int, flat: list[int]) -> Iterator[Finding]:
    present = ~np.isnan(recording.values)
    # A test needs only the lags that it uses, so the usable rows are counted for each lag.
    lags = np.arange(1, max(2, min(max_lag + 1, present.shape[-1])))
    rows = np.array([(present[..., lag:] & present[..., :-lag]).sum(axis=(1, 2)) for lag in lags])
    most, wanted = rows.max(axis=0), max(_ENOUGH_ROWS, _ROWS_PER_LAG * max_lag)
    has_data = ~np.isin(np.arange(len(present)), flat)
    short = has_data & (most < wanted)
    yield from about_channels(
        "short",
        recording,
        short,
        f"As few as {most[short].min(initial=wanted):,} usable rows in {{}}. With lags up to "
        f"{max_lag} and fewer than about {wanted:,} rows, only strong links are found.",
    )
    starved = has_data & (10 * rows < most)
    if empty := lags[starved.any(axis=1)].tolist():
        longest = empty[0] - 1
        fewer = Remedy(f"Search up to lag {longest}", "infer_network", {"max_lag": longest})
        yield from about_channels(
            "lags",
            recording,
            starved.any(axis=0),
            f"Few or no rows at lag {listed(empty)} in {{}}, so no link is found there. To study "
            "one season or phase, keep all the data and choose its times with where=.",
            *[fewer] * (longest > 0),
        )
    # The padding after a short trial is no gap.
    within = np.logical_or.accumulate(present.any(axis=0)[:, ::-1], axis=1)[:, ::-1]
    gaps = ~present & within & has_data[:, None, None]
    share = gaps.sum(axis=(1, 2)) / max(within.sum(), 1)
    for finding in about_channels(
        "gaps",
        recording,
        share > 0,
        f"Missing values, up to {100 * share.max():.3g}%, in {{}}. Each test drops the rows that "
        "it lacks, so do not fill the gaps or close them up.",
    ):
        yield replace(located(finding, recording, gaps.any(axis=(0, 1))), remedies=())


def outliers(recording: Recording) -> np.ndarray:
    """The values that are far from their channel's median, for the range of its middle 90%."""
    found = np.zeros(recording.values.shape, dtype=bool)
    for index in np.flatnonzero(~_kinds(recording)[1]):
        values = recording.values[index].astype(float)
        low, middle, high = np.nanquantile(values, [0.05, 0.5, 0.95])
        found[index] = (np.abs(values - middle) > 4 * (high - low)) & (high > low)
    return found


def _kinds(recording: Recording) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Which channels hold text, which hold text or few values, and which others have many ties."""
    present = [channel[~np.isnan(channel)] for channel in recording.values]
    levels, sizes = np.array([(len(np.unique(each)), len(each)) for each in present]).T
    is_text = np.array([label in recording.symbols for label in recording.channels])
    symbolic = is_text | ((levels <= _FEW_LEVELS) & (levels < sizes / 5)) | (sizes == 0)
    return is_text, symbolic, ~symbolic & (levels < 0.9 * sizes)


def _about_values(recording: Recording) -> Iterator[Finding]:
    series, (is_text, symbolic, tied) = standardise(recording.values), _kinds(recording)
    yield from about_channels(
        "symbols",
        recording,
        symbolic,
        "Text or only a few different values in {}. If all channels are symbols, use "
        "estimator='discrete'; leave out a column of notes with te.select(data, drop=...).",
        *[Remedy("Count symbols", "infer_network", {"estimator": "discrete"})]
        * bool(symbolic.all()),
    )
    yield from about_channels(
        "ties",
        recording,
        tied,
        "Repeated values in {}, as in rounded or quantised data. The knn estimator breaks the "
        "ties at random, by the seed; nothing needs doing.",
    )
    far = outliers(recording)
    for finding in about_channels(
        "outliers",
        recording,
        far.any(axis=(1, 2)),
        "Values far outside the usual range in {}. The linear and binning estimators suffer most; "
        "for heavy tails, take logarithms. Mask artefacts with te.select(data, mask='outliers').",
        Remedy(f"Mask {counted(int(far.sum()), 'value')}", "select", {"mask": "outliers"}),
    ):
        yield located(finding, recording, far.any(axis=(0, 1)))
    if not is_text.all():
        numeric = recording.pick(np.flatnonzero(~is_text).tolist())
        yield from _about_functions_of_time(numeric)
        series[~is_text] = standardise(numeric.adjusted().cleaned)
        yield from _about_mixing(numeric.channels, series[~is_text])
    yield from about_channels(
        "drift",
        recording,
        ~is_text & [_drifts(channel) for channel in series],
        "A drifting level in {}. Use te.detrend for a trend, or te.difference if it wanders.",
        _DETREND,
        Remedy("Use the changes", "difference", {}),
    )
    rate = (recording.sampling_rate or 0) / 2
    slower = [Remedy(f"Resample to {pace(rate)}", "resample", {"rate": rate})] if rate else []
    yield from about_channels(
        "oversampling",
        recording,
        ~symbolic & [_is_oversampled(channel) for channel in series],
        "Hardly a change from one sample to the next in {}, so a few lags span too little time. "
        "Lower the rate with te.resample, or raise max_lag.",
        *slower,
    )


def _about_functions_of_time(recording: Recording) -> Iterator[Finding]:
    """One finding for each kind of function of time that the channels share, such as a trend."""
    rate, components = recording.sampling_rate, recording.adjusted().components

    def repeat(period: float) -> str:
        if not rate:
            return f"{period:.3g} samples"
        return duration(period / rate) if period > rate else f"{rate / period:.3g} Hz"

    for name in dict.fromkeys(component.name for component in components):
        found = [component for component in components if component.name == name]
        channels = [recording.channels[i] for i in sorted({i for c in found for i in c.channels})]
        paces = ", ".join(dict.fromkeys(repeat(c.period) for c in found if c.period))
        paces += ", or harmonics" * (name == "line")
        finding = Finding(
            "trials" if name in ("evoked response", "trial baselines") else name,
            channels,
            f"A shared {name}{f' ({paces})' * bool(paces)} in {listed(channels)}, which can pass "
            "for links. The default network and the tests control for it; plain measures, the "
            "paper's selectors and the discrete estimator do not.",
            (_DETREND,) if name == "trend" else (),
        )
        if steps := [component.time for component in found if component.time is not None]:
            finding = located(finding, recording, np.isin(range(len(recording.time)), steps))
        yield finding


def _about_mixing(channels: list[Hashable], series: np.ndarray) -> Iterator[Finding]:
    """Channels that are sums of others, or that are related within one sample."""
    if len(series) < 2 or series[0].size < _ENOUGH_ROWS or series.shape[-1] < 2:
        return
    # The first rows are enough to show mixing, and keep the check quick on long recordings.
    series = beginning(series, _MOST_ROWS)
    if _is_rank_deficient(series):
        yield Finding(
            "dependent",
            channels,
            "Some channels are sums of others, as after an average reference or the removal of a "
            "component. The analysis runs, but mixed channels can share out one link.",
        )
    elif pairs := lag_zero_pairs(series):
        shown = "; ".join(f"{channels[i]!r} with {channels[j]!r}" for i, j, _ in pairs[:3])
        shown += f" and {counted(len(pairs) - 3, 'more pair')}" * (len(pairs) > 3)
        yield Finding(
            "simultaneous",
            [channels[i] for i in sorted({i for pair in pairs for i in pair[:2]})],
            f"Dependence within one sample of {shown} (correlation up to {pairs[0][2]:.2f}, given "
            "their past). Mixing, a common reference, a hidden driver or an influence faster than "
            "the sampling does that. The default network controls for it and marks such pairs; "
            "plain measures and the paper's selectors do not.",
        )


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
