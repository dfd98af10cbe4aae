"""Selecting, detrending, differencing and resampling. Each step is recorded in the result."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from tetoolkit._runtime.errors import InputError, unknown_name, whole_number
from tetoolkit.data import Recording, as_list, as_recording
from tetoolkit.data.diagnostics import outliers
from tetoolkit.data.masks import as_mask
from tetoolkit.data.messages import subject
from tetoolkit.data.reading.options import as_rate
from tetoolkit.data.time.stamps import SECONDS_PER_UNIT, on_axis
from tetoolkit.regression.least_squares import regress


def select(
    data: Any,
    *,
    channels: Sequence[Hashable] | None = None,
    drop: Sequence[Hashable] | None = None,
    start: Any = None,
    stop: Any = None,
    trials: Sequence[Hashable] | None = None,
    condition: Hashable | Sequence[Hashable] | None = None,
    mask: Any = None,
) -> xr.DataArray:
    """Keep some channels, trials or a stretch of time, and mask artefacts.

    Parameters
    ----------
    data : DataArray, Dataset, DataFrame or (channel, time) array
        The recording.
    channels, drop : list of channel names, optional
        The channels to keep, and those to leave out.
    start, stop : optional
        The first and last time to keep, as on the time axis: seconds, dates or sample numbers.
    trials : list, optional
        The trials to keep.
    condition : label or list of labels, optional
        Keep the trials of these conditions. As in MNE, "left" also matches "auditory/left".
    mask : array of bool or "outliers", optional
        True where a value is bad, as in `numpy.ma`. It becomes missing, and no lag spans it.
        It has labels, follows a table's rows, or broadcasts against the kept channels.
        "outliers" masks the values that `check` reports as such.

    Returns
    -------
    xarray.DataArray
        The recording.

    Examples
    --------
    >>> data = np.arange(30.0).reshape(3, 10)
    >>> select(data, drop=[1], start=2, stop=4).values.tolist()
    [[2.0, 3.0, 4.0], [22.0, 23.0, 24.0]]
    """
    recording = as_recording(data, channels=channels)
    if drop is not None:
        dropped = [recording.index(label) for label in as_list(drop)]
        kept = [i for i in recording.indices(None) if i not in dropped]
        if not kept:
            raise InputError("drop leaves no channel. Keep at least one.")
        recording = recording.pick(kept)
    values = recording.values
    if isinstance(mask, str) and mask == "outliers":
        mask = _with_values(replace(recording, symbols={}), outliers(recording)) == 1
    if mask is not None:
        bad = as_mask(recording, mask, "mask", ("channel", "trial", "time"))
        values = np.where(bad, np.nan, values)
    signal = _with_values(recording, values)
    if trials is not None:
        wanted = as_list(trials)
        if unknown := [trial for trial in wanted if trial not in (recording.trials or [])]:
            raise unknown_name("trial", unknown[0], recording.trials or [])
        signal = signal.sel(trial=wanted)
    if condition is not None:
        signal = _of_conditions(signal, as_list(condition))
    settings = {"channels": channels, "drop": drop, "start": start, "stop": stop}
    settings |= {"trials": trials, "condition": condition}
    shown = [f"{name}={value}" for name, value in settings.items() if value is not None]
    shown += [] if mask is None else [f"mask of {int(np.sum(mask))}"]
    return _recorded(_between(signal, start, stop), f"select({', '.join(shown)})")


def detrend(data: Any, *, order: int = 1) -> xr.DataArray:
    """Subtract a polynomial in time from each channel, trial by trial.

    Parameters
    ----------
    data : DataArray, Dataset, DataFrame or (channel, time) array
        The recording. Missing values stay missing.
    order : int
        0 removes the mean, 1 a straight line, and so on.

    Returns
    -------
    xarray.DataArray
        The recording.

    Examples
    --------
    >>> bool(abs(detrend(np.array([1.0, 3.0, np.nan, 7.0]))).max() < 1e-12)
    True
    """
    order = whole_number("order", order, 0, 20)
    recording = _numeric(data, "detrended")
    values = recording.values.astype(np.float64)
    for series in values.reshape(-1, len(recording.time)):
        present = ~np.isnan(series)
        if present.any():
            elapsed = recording.time[present] - recording.time[present][0]
            span = np.asarray(elapsed / elapsed[-1] if len(elapsed) > 1 else [0], float)
            powers = np.polynomial.legendre.legvander(2 * span - 1, order).T[1:]
            series -= series[present][0]
            extent = np.abs(series[present]).max()
            for _ in range(2):  # the second fit takes up the rounding error of the first
                series[present] = regress(series[present], powers).residual
            # What is left of a pure trend is rounding error, which must not pass for a signal.
            series *= np.abs(series[present]).max() > 1e-12 * extent
    return _recorded(_with_values(recording, values), f"detrend(order={order})")


def difference(data: Any) -> xr.DataArray:
    """Replace each value by its change since the sample before.

    Parameters
    ----------
    data : DataArray, Dataset, DataFrame or (channel, time) array
        The recording. No change is taken across a gap or between trials.

    Returns
    -------
    xarray.DataArray
        The recording, without its first sample.

    Examples
    --------
    >>> difference(np.array([1.0, 4.0, np.nan, 6.0, 8.0])).values.tolist()
    [[3.0, nan, nan, 2.0]]
    """
    recording = _numeric(data, "differenced")
    changes = np.diff(recording.values.astype(np.float64), prepend=np.nan)
    return _recorded(_with_values(recording, changes).isel(time=slice(1, None)), "difference()")


def resample(data: Any, rate: float | str, *, sampling_rate: float | None = None) -> xr.DataArray:
    """Lower the sampling rate after a filter against aliasing, or take the means of periods.

    Parameters
    ----------
    data : DataArray, Dataset, DataFrame or (channel, time) array
        The recording.
    rate : float or str
        The new rate in Hz; a new sample is missing if any that it stands for is. Or a period
        such as ``"1D"``, ``"10min"`` or ``"MS"`` (months), for the mean of the samples in each.
    sampling_rate : float, optional
        The present rate, where ``data`` does not give it.

    Returns
    -------
    xarray.DataArray
        The recording.

    Examples
    --------
    >>> slow = resample(np.zeros((2, 4000)), 100, sampling_rate=400)
    >>> slow.shape, slow.attrs["sampling_rate"]
    ((2, 1000), 100.0)
    """
    recording = _numeric(data, "resampled")
    old = as_rate("sampling_rate", sampling_rate) or recording.sampling_rate
    if isinstance(rate, str):
        return _period_means(recording, rate, old)
    new = as_rate("rate", rate)
    if old is None or new is None:
        raise InputError("Resampling needs the present rate. State it, as in sampling_rate=400.")
    if new > old * (1 + 1e-6):
        raise InputError(
            f"Resampling from {old:g} up to {new:g} Hz adds no information and invents "
            "dependence between samples. Choose a lower rate."
        )
    n_times = recording.values.shape[-1]
    if n_times * new < 2 * old:
        raise InputError(f"At {new:g} Hz fewer than two samples are left. Choose a higher rate.")
    ratio = Fraction(new / old).limit_denominator(max(1000, round(old / new)))
    places = np.arange(int((n_times - 1) * ratio) + 1) / float(ratio)
    series = recording.values.reshape(-1, n_times)
    values = np.array([_resampled(each.astype(np.float64), ratio, places) for each in series])
    values, new = values.reshape(*recording.values.shape[:2], -1), old * ratio
    attrs = {**recording.attrs, "sampling_rate": new}
    slow = replace(recording, values=values, clock=None, sampling_rate=new, attrs=attrs).to_xarray()
    clock = recording.clock
    if clock is not None and recording.sampling_rate == old and clock.stamps.dtype.kind in "fmM":
        elapsed = clock.stamps - clock.stamps[0]
        moved = np.interp(places, np.arange(n_times), elapsed.astype(np.float64))
        stamps = clock.stamps[0] + moved.astype(elapsed.dtype)
        slow["time"] = ("time", stamps, {"units": clock.unit} if clock.unit else {})
        slow = slow.isel(time=np.isin(places.round(), clock.places))
    return _recorded(slow, f"resample({old:g} Hz to {new:g} Hz)")


def in_order(steps: Mapping[str, Any]) -> list[tuple[str, Any]]:
    """Steps of preparation, by function name, in the order of the panels and the command line."""
    return [(name, steps[name]) for name in _ORDER if name in steps]


def prepare(data: Any, steps: Mapping[str, Mapping[str, Any]]) -> Any:
    """``data`` after the named steps, each with its options."""
    for name, options in in_order(steps):
        data = _ORDER[name](data, **options)
    return data


_ORDER: dict[str, Any] = {f.__name__: f for f in (select, detrend, resample, difference)}


def _period_means(recording: Recording, period: str, rate: float | None) -> xr.DataArray:
    signal, time = recording.to_xarray(), recording.time_coordinate
    unit = SECONDS_PER_UNIT.get(time.attrs.get("units", ""))
    if time.dtype.kind not in "mM":
        if not (tick := unit or (rate and 1 / rate)):
            raise InputError("A period needs dates or a rate. State it, as in sampling_rate=400.")
        seconds = tick * (time.values if unit else np.arange(time.size))
        signal["time"] = np.round(seconds * 1e9).astype("m8[ns]")
    frame = pd.DataFrame(recording.values.reshape(-1, time.size).T, signal.indexes["time"])
    try:
        step = frame.index[:1] + pd.tseries.frequencies.to_offset(period) * 20 - frame.index[:1]
    except (TypeError, ValueError):
        raise InputError(f"rate must be in Hz or a period such as '1D', not {period!r}.") from None
    if step[0] < 18 * frame.index.diff().median():  # with room for months of unequal length
        raise InputError(f"{period!r} is shorter than the samples' step. Choose a longer period.")
    means = frame.resample(period).mean()
    slow = signal.isel(time=np.zeros(len(means), int)).assign_coords(time=means.index.values)
    slow = slow.copy(data=means.to_numpy().T.reshape(slow.shape))
    slow.attrs.pop("sampling_rate", None)
    return _recorded(as_recording(slow).to_xarray(), f"resample(means of {period})")


def _resampled(series: np.ndarray, ratio: Fraction, places: np.ndarray) -> np.ndarray:
    """One series at ``places``. Gaps are bridged for the filter and then opened again."""
    from scipy.signal import resample_poly

    absent = np.isnan(series)
    if absent.all():
        return np.full(len(places), np.nan)
    present = np.flatnonzero(~absent)
    series[absent] = np.interp(np.flatnonzero(absent), present, series[present])
    level = np.median(series)  # the filter's ripple would turn a large offset into a rhythm
    slow = resample_poly(series - level, ratio.numerator, ratio.denominator, padtype="reflect")
    slow = slow[: len(places)] + level
    nearest = np.round(np.flatnonzero(absent) * float(ratio)).astype(int)
    slow[nearest.clip(max=len(slow) - 1)] = np.nan
    return slow


def _numeric(data: Any, done: str) -> Recording:
    recording = as_recording(data)
    if recording.symbols:
        raise InputError(
            f"{subject(recording.symbols)} holds text, which cannot be {done}. Leave it "
            "out with te.select(data, drop=...)."
        )
    return recording


def _with_values(recording: Recording, values: np.ndarray) -> xr.DataArray:
    return replace(recording, values=values).to_xarray(skipped=False)


def _recorded(signal: xr.DataArray, step: str) -> xr.DataArray:
    earlier = signal.attrs.get("preprocessing")
    return signal.assign_attrs(preprocessing=f"{earlier}; {step}" if earlier else step)


def _of_conditions(signal: xr.DataArray, wanted: list[Hashable]) -> xr.DataArray:
    if "condition" not in signal.coords:
        raise InputError(
            "The trials have no conditions. Give each its own, as in "
            "data.assign_coords(condition=('trial', labels)), or choose them with trials=."
        )
    labels = [str(label) for label in signal["condition"].values]
    kept = np.zeros(len(labels), bool)
    for each in wanted:
        matches = [set(str(each).split("/")) <= set(label.split("/")) for label in labels]
        if not any(matches):
            raise unknown_name("condition", each, dict.fromkeys(labels))
        kept |= matches
    return signal.isel(trial=kept)


def _local(time: Any, offsets: str, is_end: bool) -> Any:
    """A local time on the axis of zoned dates. As an end, "2023-06-02" includes that day."""
    if isinstance(time, str) and is_end and pd.Timestamp(time).tz is None:
        time = pd.Period(time).end_time.floor("us")
    return time if time is None or isinstance(time, np.datetime64) else on_axis(time, offsets)


def _between(signal: xr.DataArray, start: Any, stop: Any) -> xr.DataArray:
    time = signal.get_index("time")
    try:
        ends = [start, stop]
        if offsets := signal.attrs.get("utc_offsets"):
            ends = [_local(start, offsets, False), _local(stop, offsets, True)]
        elif time.dtype.kind not in "mM":
            ends = [None if end is None else float(end) for end in ends]
        kept = signal.sel(time=slice(*ends))
    except (TypeError, ValueError, KeyError):
        kept = signal.isel(time=slice(0))
    if not kept.sizes["time"]:
        raise InputError(
            f"No sample lies from start={start!r} to stop={stop!r}. Time runs from {time[0]} to "
            f"{time[-1]}."
        )
    return kept
