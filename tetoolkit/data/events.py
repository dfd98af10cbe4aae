"""From the times of spikes or other events to counts on a regular clock."""

import math
import numbers
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from tetoolkit._runtime.errors import InputError
from tetoolkit._runtime.limits import MAX_POINTS, check_memory, check_size
from tetoolkit._runtime.provenance import provenance
from tetoolkit.data.messages import listed
from tetoolkit.data.time.stamps import read_stamps

_SECOND = np.timedelta64(1, "s")


def bin_events(
    times: Any,
    *,
    width: Any,
    channels: Any = None,
    start: Any = None,
    stop: Any = None,
    onsets: Any = None,
) -> xr.DataArray:
    """Count the events of each channel in bins of equal width.

    Parameters
    ----------
    times
        The events, in any order, as seconds or dates: a dictionary or a list with the times of
        each channel, a table with a column ``time`` and one of channels, or one array of all
        times together with ``channels``.
    width
        Of a bin, in seconds, or a duration such as ``"5ms"`` or ``"1D"``. It should be no longer
        than the delay of the links that you look for. Dates with a time zone fall on local days.
    channels
        The channel of each event, or the name of the table's column that holds it.
    start, stop
        The stretch that was observed. By default it just holds all events. With ``onsets`` they
        are required, and count seconds from each onset.
    onsets
        Times at which trials begin, such as those of a stimulus.

    Returns
    -------
    xarray.DataArray
        Counts over (channel, time), or (channel, trial, time). A bin holds its left edge, which
        is its time.

    Examples
    --------
    >>> bin_events({"a": [0.001, 0.012, 0.013], "b": [0.005]}, width=0.005).values
    array([[1, 0, 2],
           [0, 1, 0]], dtype=int16)
    """
    trains = {name: _times(f"channel {name!r}", t) for name, t in _trains(times, channels).items()}
    if not (occupied := [train for train in trains.values() if len(train)]):
        raise InputError("There are no events. Pass the times of at least one.")
    step = _duration("width", width)
    if step <= 0:
        raise InputError(f"width must be positive, not {width!r}.")
    # Dates count seconds from the first local midnight, which keeps daily bins on the calendar.
    dates = [train for train in occupied if train.dtype.kind == "M"]
    zone, origin = next((train.tz for train in dates if train.tz), None), None
    if dates:
        origin = min(_in_zone(train, zone).min() for train in dates).normalize()
        origin = origin.tz_localize(None) if step % 86400 == 0 and onsets is None else origin

    def elapsed(times: pd.Index) -> np.ndarray:
        if len(times) and (times.dtype.kind == "M") != bool(dates):
            raise InputError("Some times are dates and others are numbers. Give all in one form.")
        if origin is None or not len(times):
            return times.to_numpy(float)
        local = _in_zone(times, zone)  # an origin without a zone counts a day of 23 hours as whole
        return np.asarray((local if origin.tz else local.tz_localize(None)) - origin) / _SECOND

    seconds = [np.sort(elapsed(train)) for train in trains.values()]
    if onsets is None:
        zeros = np.zeros(1)
        ends = {"start": start, "stop": stop}.items()
        low, high = (None if at is None else elapsed(_times(name, [at]))[0] for name, at in ends)
    elif start is None or stop is None:
        raise InputError("With onsets, give each trial's extent too, as in start=-0.2, stop=0.8.")
    else:
        zeros = elapsed(_times("onsets", onsets))
        low, high = _duration("start", start), _duration("stop", stop)
    first, last = min(t[0] for t in seconds if len(t)), max(t[-1] for t in seconds if len(t))
    # An event on an edge belongs to the later bin, although 0.015 / 0.005 is below 3 in floats.
    slack = 4 * np.spacing(max(abs(first), abs(last), step))
    low = step * np.floor((first + slack) / step) if low is None else low
    holding_all = np.floor((last + slack - low) / step) + 1
    extent = holding_all if high is None else (high + slack - low) // step
    if not 1 <= extent * len(zeros) <= MAX_POINTS:
        raise InputError(
            f"That makes {max(extent, 0) * len(zeros):,.0f} bins, and there must be 1 to "
            f"{MAX_POINTS:,}. Check that the times, width, start and stop are all in seconds."
        )
    shape = (len(trains), len(zeros), int(extent))
    check_size(shape[0], shape[1] * shape[2])
    check_memory((2 * shape[0] * shape[1] + 24) * shape[2], "Binning", "Use a larger width.")

    counts = np.zeros(shape, np.int16)
    edges = low + step * np.arange(shape[2] + 1)
    for channel, trial in np.ndindex(shape[:2]):
        train, borders = seconds[channel], zeros[trial] + edges - slack
        inside = train[slice(*train.searchsorted(borders[[0, -1]]))]
        bins, found = np.unique(borders.searchsorted(inside, side="right") - 1, return_counts=True)
        if found.max(initial=0) > np.iinfo(counts.dtype).max:
            counts = counts.astype(np.int64)
        counts[channel, trial, bins] = found

    # Milliseconds beside seconds make one span a thousand times the other.
    spans = max(abs(last), step), max(np.abs(zeros).max() + edges[-1], step)
    is_scaled = len(zeros) > 2 and not dates and abs(np.log10(spans[0] / spans[1])) > 2.5
    if onsets is not None and (is_scaled or not counts.any()):
        raise InputError(
            f"The events run from {first:g} to {last:g} s and the onsets from {zeros.min():g} to "
            f"{zeros.max():g} s, so they hardly meet. Give both in seconds, on one clock, and "
            "leave out events that are far from every trial."
        )
    time = xr.Variable("time", edges[:-1], {"units": "s"})
    attrs = provenance(units="events", width=step, sampling_rate=1 / step)
    if origin is not None and onsets is None:
        stamps = read_stamps(origin + pd.to_timedelta(np.round(edges[:-1] * 1e6), "us"))
        time = xr.Variable("time", stamps.values)
        attrs |= {"utc_offsets": stamps.offsets} if stamps.offsets else {}
    coords = {"channel": list(trains), "time": time}
    result = xr.DataArray(counts, coords, ("channel", "trial", "time"), "signal", attrs)
    trials = {"trial": range(len(zeros)), "trial_start": ("trial", zeros)}
    return result.isel(trial=0) if onsets is None else result.assign_coords(trials)


def _trains(times: Any, channels: Any) -> Mapping[Hashable, Any]:
    """Each channel's events."""
    if isinstance(times, pd.DataFrame):
        others = [name for name in times.columns if name != "time"]
        column = others[0] if channels is None and len(others) == 1 else channels
        if "time" not in times or not isinstance(column, Hashable) or column not in others:
            raise InputError(
                f"A table of events needs a column 'time', and channels= to name the column of "
                f"channels. It has {listed(times.columns)}. If each column holds the times of one "
                "channel, pass {name: table[name].dropna() for name in table}."
            )
        times, channels = times["time"], times[column]
    if isinstance(times, Mapping):
        return times
    if not np.iterable(times) or isinstance(times, str):
        raise InputError(f"times must hold the times of events, not a {type(times).__name__}.")
    if channels is None:
        return dict(enumerate(times)) if np.ndim(next(iter(times), 0)) else {0: times}
    events, labels = _times("the events", times), pd.Series(np.ravel(channels))
    if len(labels) != len(events) or labels.isna().any():
        raise InputError(
            f"channels must name the channel of each of the {len(events):,} events, and it names "
            f"{labels.count():,}. To name whole trains, pass a dictionary of them."
        )
    codes, names = pd.factorize(labels, sort=True)
    rows = labels.groupby(codes).indices
    return {name: events[rows[code]] for code, name in enumerate(names.tolist())}


def _times(what: str, times: Any) -> pd.Index:
    """Times as seconds, or as dates."""
    try:
        flat = times if isinstance(times, pd.Index | pd.Series) else np.ravel(times)
        index = pd.Index(pd.Series(flat).infer_objects())
        if len(index) and index.dtype.kind not in "iufmM":
            index = pd.to_datetime(index, format="ISO8601")
    except (TypeError, ValueError):
        raise InputError(
            f"The times of {what} must be numbers or dates. Convert text with pandas.to_numeric "
            "or pandas.to_datetime."
        ) from None
    if index.hasnans or (index.dtype.kind == "f" and np.isinf(index).any()):
        raise InputError(f"Some times of {what} are missing or infinite. Remove those events.")
    if index.dtype == np.float32:  # by its digits, or 0.015 would fall short of its edge
        return pd.Index(index.to_numpy().astype(str).astype(float))
    return index / _SECOND if index.dtype.kind == "m" else index


def _in_zone(dates: pd.DatetimeIndex, zone: Any) -> pd.DatetimeIndex:
    """Dates in a time zone, if there is one. Those without their own are local times."""
    return dates.tz_convert(zone) if dates.tz else dates.tz_localize(zone)


def _duration(name: str, value: Any) -> float:
    """A duration in seconds."""
    try:
        is_number = isinstance(value, numbers.Real) and not isinstance(value, np.timedelta64)
        seconds = float(value) if is_number else pd.Timedelta(value) / pd.Timedelta(seconds=1)
    except (TypeError, ValueError):
        seconds = math.nan
    if not math.isfinite(seconds):
        raise InputError(f"{name} must be seconds or a duration such as '5ms', not {value!r}.")
    return seconds
