"""What MNE hides of EDF, BDF and GDF files: each channel's own rate, and pauses between records."""

from collections.abc import Hashable
from pathlib import Path
from typing import Any

import numpy as np

from tetoolkit._runtime.errors import InputError
from tetoolkit.data.messages import listed
from tetoolkit.data.reading.options import Options


def _header(raw: Any) -> dict[str, Any]:
    """The file's header as MNE keeps it, or nothing for a Raw of another format."""
    header = raw._raw_extras[0] or {}
    return header if "n_samps" in header and "record_length" in header else {}


def _record_seconds(header: dict[str, Any]) -> float:
    return float(np.divide(*header["record_length"]))


def stored_rates(raw: Any, channels: list[Hashable]) -> list[float]:
    """The rate at which each channel was stored, but at most that of the Raw."""
    header, rate = _header(raw), raw.info["sfreq"]
    if not header:
        return [rate]
    rates = header["n_samps"][header["sel"]] / _record_seconds(header)
    # A channel that was added since has a place past the file's channels.
    places = raw._read_picks[0][[raw.ch_names.index(name) for name in channels]]
    stored = np.append(rates, rate).take(places, mode="clip")
    return np.where(stored < 0.9999 * rate, stored, rate).tolist()


def at_slowest_rate(
    raw: Any, values: np.ndarray, channels: list[Hashable], rates: list[float], options: Options
) -> tuple[np.ndarray, np.ndarray]:
    """Where each sample at the slowest of ``rates`` starts in the Raw, and the channels' means.

    MNE fills in slow channels by a Fourier series, which puts their future into each sample.
    """
    from scipy.signal import resample

    slowest = min(rates)
    if max(rates) > slowest and not np.isclose(options.sampling_rate or 0, slowest, rtol=1e-5):
        named = {r: [c for c, own in zip(channels, rates, strict=True) if own == r] for r in rates}
        found = "; ".join(f"{listed(names)} at {r:g} Hz" for r, names in named.items())
        raise InputError(
            f"The channels were stored at different rates: {found}. When loading, keep those of "
            f"one rate, as with channels={named[max(rates)][:3]}, or average all down to the "
            f"slowest with sampling_rate={slowest:g}."
        )
    seconds = _record_seconds(_header(raw))
    per_record = seconds * raw.info["sfreq"]
    first = round(-raw.first_samp % per_record)  # a cropped Raw may begin within a record
    n_records = int((values.shape[1] - first) / per_record + 1e-6)
    if n_records < 1:
        raise InputError(f"The recording is shorter than a record of {seconds:g} s. Crop less.")
    edges = np.linspace(0, 1, round(n_records * seconds * slowest) + 1)
    n_times, means = round(n_records * per_record), []
    for series, rate in zip(values[:, first : first + n_times], rates, strict=True):
        n_stored = round(n_records * seconds * rate)
        stored = series if n_stored == n_times else resample(series, n_stored)
        sums = np.interp(edges * n_stored, range(n_stored + 1), np.append(0, stored.cumsum()))
        means.append(np.diff(sums) * slowest / rate)
    return first + np.round(edges[:-1] * n_times).astype(int), np.array(means)


def sample_times(raw: Any) -> np.ndarray:
    """Each sample's time on the clock of the annotations, with the pauses of an EDF+D file."""
    header, times, path = _header(raw), raw.first_time + raw.times, raw.filenames[0]
    is_one_file = len(raw.filenames) == 1 and Path(path or "").is_file()
    if not (is_one_file and len(header.get("tal_idx", ()))):
        return times
    file = np.memmap(path, np.uint8, "r")
    if file[195:197].tobytes() != b"+D":
        return times
    # Each record's annotations begin with its time, which the byte 20 ends.
    offsets = np.append(0, header["n_samps"].cumsum()) * header["dtype_byte"]
    places = range(header["data_offset"] + offsets[header["tal_idx"][0]], len(file), offsets[-1])
    onsets = np.array([float(file[at : at + 40].tobytes().split(b"\x14")[0]) for at in places])
    delays = onsets - onsets[0] - np.arange(len(onsets)) * _record_seconds(header)
    return times + delays.take((times / _record_seconds(header) + 1e-6).astype(int), mode="clip")
