"""One subject of a simulated event-related EEG study, with the flaws of a real one."""

import numpy as np
import xarray as xr

from tetoolkit._runtime.errors import real_number, whole_number
from tetoolkit._runtime.limits import check_memory
from tetoolkit._runtime.provenance import provenance, resolve_seed

CHANNELS = ("Oz", "P3", "C3", "F3", "Fz", "F4", "C4", "P4")  # around the head
CONDITIONS = ("ignored", "attended")
_SOURCE, _TARGET = "Oz", "Fz"
# In seconds.
_EPOCH, _LINK, _DELAY = (-0.2, 0.8), (0.2, 0.4), 0.02
_MARGIN = 1.5  # simulated on both sides of an epoch, so that the filter's edges are cut off
_BAND = (1, 40)  # Hz


def simulate_eeg(
    *,
    n_trials: int = 60,
    coupling: float = 0.4,
    mixing: float = 0.15,
    sampling_rate: float = 200,
    seed: int | None = 0,
) -> xr.Dataset:
    """Simulate one subject of an EEG study in which Oz drives Fz from 0.2 to 0.4 s.

    Eight channels hold 1/f noise, an alpha rhythm and an evoked response that differs between the
    conditions ``"ignored"`` and ``"attended"``. The link, with a delay of 20 ms, is there only in
    the attended trials. The channels leak into their neighbours, take on sensor noise, and are
    filtered from 1 to 40 Hz without phase shift. Epochs run from -0.2 to 0.8 s.

    Parameters
    ----------
    n_trials
        The trials of each condition.
    coupling
        The share of Oz's ongoing activity that reaches Fz.
    mixing
        The mean share of a channel that leaks into each of its two neighbours.
    sampling_rate
        In Hz, at least 100.
    seed
        Each seed is another subject, with their own rhythms, responses and leaks.

    Returns
    -------
    xarray.Dataset
        ``signal`` over (trial, channel, time), in volts, with each trial's ``condition``, and
        ``truth`` over (source, target).

    Examples
    --------
    >>> subject = simulate_eeg(n_trials=10)
    >>> subject["signal"].shape
    (20, 8, 200)
    """
    from scipy.signal import butter, sosfiltfilt

    n_trials, seed = whole_number("n_trials", n_trials, 1), resolve_seed(seed)
    coupling, mixing = real_number("coupling", coupling, 0), real_number("mixing", mixing, 0)
    rate = real_number("sampling_rate", sampling_rate, 100)
    rng, n = np.random.default_rng(seed), len(CHANNELS)
    first, last = round((_EPOCH[0] - _MARGIN) * rate), round((_EPOCH[1] + _MARGIN) * rate)
    check_memory(100 * n_trials * n * (last - first), "This subject", "Simulate fewer trials.")
    time = np.arange(first, last) / rate
    condition = rng.permutation(np.repeat([0, 1], n_trials))

    activity = _ongoing(rng, (2 * n_trials, n, len(time)), rate)
    source, target = CHANNELS.index(_SOURCE), CHANNELS.index(_TARGET)
    is_on = np.outer(condition, (time >= _LINK[0]) & (time < _LINK[1]))
    activity[:, target] += coupling * is_on * np.roll(activity[:, source], round(_DELAY * rate), -1)
    activity += _evoked(rng, n, time)[condition]

    neighbours = np.roll(np.eye(n), 1, axis=0) + np.roll(np.eye(n), -1, axis=0)
    signal = (np.eye(n) + mixing * neighbours * rng.uniform(0.7, 1.3, (n, n))) @ activity
    signal += 0.1 * rng.normal(size=signal.shape)
    signal = sosfiltfilt(butter(4, _BAND, "bandpass", fs=rate, output="sos"), signal)

    kept = (time >= _EPOCH[0]) & (time < _EPOCH[1])
    truth = np.zeros((n, n), dtype=bool)
    truth[source, target] = coupling != 0
    return xr.Dataset(
        {
            "signal": (("trial", "channel", "time"), 1e-5 * signal[..., kept], {"units": "V"}),
            "truth": (("source", "target"), truth),
        },
        {
            **{dim: list(CHANNELS) for dim in ("channel", "source", "target")},
            "trial": np.arange(2 * n_trials),
            "condition": ("trial", np.array(CONDITIONS)[condition]),
            "time": ("time", time[kept], {"units": "s"}),
        },
        provenance(units="V", coupling=coupling, mixing=mixing, sampling_rate=rate, seed=seed),
    )


def _ongoing(rng: np.random.Generator, shape: tuple[int, int, int], rate: float) -> np.ndarray:
    """Independent channels of 1/f noise with variance 1, each with an alpha rhythm of its own."""
    frequency = np.fft.rfftfreq(shape[-1], 1 / rate)
    pink = 1 / np.maximum(frequency, 0.5)
    peak = rng.uniform(9, 11) + rng.uniform(-0.5, 0.5, (shape[1], 1))
    alpha = np.exp(-0.5 * (frequency - peak) ** 2)
    power = pink / pink.mean() + rng.uniform(0.2, 1, peak.shape) * alpha / alpha.mean()
    return np.fft.irfft(np.fft.rfft(rng.normal(size=shape)) * np.sqrt(power), shape[-1])


def _evoked(rng: np.random.Generator, n_channels: int, time: np.ndarray) -> np.ndarray:
    """Three waves over (condition, channel, time), which reach each channel at its own time."""
    latency = np.array([0.1, 0.17, 0.32]) + rng.uniform(-0.02, 0.02, (n_channels, 3))
    waves = np.exp(-0.5 * ((time - latency[..., None]) / [[0.015], [0.02], [0.06]]) ** 2)
    heights, gains = [[1, -1, 0.5], [1.3, -1.5, 1.5]], rng.uniform(0.5, 1.5, latency.shape)
    return np.einsum("kw,cw,cwt->kct", heights, gains, waves)
