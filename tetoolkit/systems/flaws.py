"""What instruments do to a signal. Each flaw is a parameter of every system, and is off at 0."""

import math
from collections.abc import Callable, Mapping
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from tetoolkit._runtime.errors import InputError, real_number

Rng = np.random.Generator


class Slider(NamedTuple):
    """A parameter's default, and a range that is worth exploring and does not diverge."""

    default: float
    low: float
    high: float


class Flaw(NamedTuple):
    """One flaw of a recording."""

    title: str
    description: str
    #: ``apply(signal, size, rng)`` on a (channel, trial, time) signal of unit variance.
    apply: Callable[[np.ndarray, float, Rng], np.ndarray]
    slider: Slider
    typical: float  # a size that is common in recordings and enough to mislead
    limit: float = math.inf
    scaled: bool = True  # False if it acts on the channels in their own units


def _added(course: Callable[[tuple[int, ...], Rng], np.ndarray], equal: bool = False) -> Any:
    """Add one time course to all channels, each with a gain from 0.5 to 1.5 unless ``equal``."""

    def apply(signal: np.ndarray, size: float, rng: Rng) -> np.ndarray:
        values = course(signal.shape, rng)
        gains = 1.0 if equal else rng.uniform(0.5, 1.5, (len(signal), 1, 1))
        return signal + size * gains * (values - values.mean()) / (values.std() or 1.0)

    return apply


def _smooth_noise(shape: tuple[int, ...], memory: float, rng: Rng) -> np.ndarray:
    """An autoregression of unit variance."""
    from scipy.signal import lfilter

    kicks = rng.standard_normal(shape)
    kicks[..., 1:] *= math.sqrt(1 - memory**2)
    return lfilter([1.0], [1.0, -memory], kicks)


def _trend(shape: tuple[int, ...], rng: Rng) -> np.ndarray:
    time = np.linspace(-1, 1, shape[-1])
    return time + rng.uniform(-0.5, 0.5) * time**2


def _swing(shape: tuple[int, ...], rng: Rng) -> np.ndarray:
    return np.sin(2 * np.pi * (rng.uniform(2, 5) * np.linspace(0, 1, shape[-1]) + rng.random()))


def _season(shape: tuple[int, ...], rng: Rng) -> np.ndarray:
    period = rng.choice([12, 24, 52])
    days = np.arange(shape[-1]) - rng.uniform(0, period / 4, (shape[0], 1, 1))
    return np.exp(1.5 * np.cos(2 * np.pi * (days / period + rng.random())))


def _hum(shape: tuple[int, ...], rng: Rng) -> np.ndarray:
    phases = rng.random((shape[0], 1, 1)) / 4 + rng.random((shape[1], 1))
    return np.sin(2 * np.pi * (rng.uniform(0.1, 0.3) * np.arange(shape[-1]) + phases))


def _level_shift(shape: tuple[int, ...], rng: Rng) -> np.ndarray:
    return 1.0 * (np.arange(shape[-1]) > rng.uniform(0.2, 0.8) * shape[-1])


def _blinks(shape: tuple[int, ...], rng: Rng) -> np.ndarray:
    from scipy.ndimage import gaussian_filter1d

    onsets = (rng.random(shape[1:]) < 1 / 200) * rng.uniform(0.7, 1.3, shape[1:])
    return gaussian_filter1d(onsets, 3.0)


def _reference(shape: tuple[int, ...], rng: Rng) -> np.ndarray:
    return _smooth_noise(shape[1:], 0.7, rng)


def _hidden_factors(signal: np.ndarray, size: float, rng: Rng) -> np.ndarray:
    factors = [_smooth_noise(signal.shape[1:], memory, rng) for memory in (0.2, 0.5, 0.8)]
    loadings = rng.normal((1.0, 0.0, 0.0), (0.3, 0.7, 0.7), (len(signal), 3)) / math.sqrt(2)
    return signal + size * np.tensordot(loadings, factors, 1)


def _volatility(signal: np.ndarray, size: float, rng: Rng) -> np.ndarray:
    return signal * np.exp(size * _smooth_noise(signal.shape[1:], 0.99, rng))


def _mixing(signal: np.ndarray, size: float, rng: Rng) -> np.ndarray:
    place = np.arange(len(signal))
    distance = np.abs(place[:, None] - place)
    leaks = size * rng.uniform(0.3, 1.0, distance.shape) * 0.5 ** (distance - 1)
    mixed = np.tensordot(np.where(distance == 0, 1.0, leaks), np.nan_to_num(signal), 1)
    return np.where(np.isnan(signal), np.nan, mixed)


def _average_reference(signal: np.ndarray, size: float, _: Rng) -> np.ndarray:
    return signal - size * np.nan_to_num(signal).mean(axis=0)


def _filtered(signal: np.ndarray, cutoff: float, kind: str) -> np.ndarray:
    from scipy.signal import butter, sosfiltfilt

    sections = butter(2, cutoff, kind, output="sos")
    passed = sosfiltfilt(sections, np.nan_to_num(signal), padlen=min(50, signal.shape[-1] - 1))
    return np.where(np.isnan(signal), np.nan, passed)


def _resampled(signal: np.ndarray, ratio: float) -> np.ndarray:
    from scipy.signal import resample_poly

    exact = Fraction(ratio).limit_denominator(20)
    return resample_poly(signal, exact.numerator, exact.denominator, axis=-1, padtype="reflect")


def _pink_noise(signal: np.ndarray, size: float, rng: Rng) -> np.ndarray:
    spectrum = np.fft.rfft(rng.standard_normal(signal.shape))
    noise = np.fft.irfft(spectrum / np.sqrt(1 + np.arange(spectrum.shape[-1])), signal.shape[-1])
    return signal + size * noise / noise.std()


def _upto(high: float) -> Slider:
    return Slider(0.0, 0.0, high)


#: In the order in which they act. Sizes are in standard deviations of the clean channel.
FLAWS = {
    "volatility": Flaw(
        "Shared volatility",
        "All channels grow louder and quieter together.",
        _volatility, _upto(1.0), 0.5, 10.0,
    ),
    "hidden_factors": Flaw(
        "Hidden factors",
        "Three unrecorded processes enter every channel at once.",
        _hidden_factors, _upto(2.0), 1.0,
    ),
    "mixing": Flaw(
        "Mixing",
        "Up to this share of a channel leaks into its neighbours, and half as much into the next.",
        _mixing, _upto(0.5), 0.3,
    ),
    "trend": Flaw(
        "Shared trend", "All channels drift along one curve.", _added(_trend), _upto(3.0), 1.5
    ),
    "swing": Flaw(
        "Slow swing",
        "All channels follow one wave of two to five cycles.",
        _added(_swing), _upto(3.0), 1.5,
    ),
    "season": Flaw(
        "Season",
        "A peaked cycle of 12, 24 or 52 samples reaches each channel with its own delay.",
        _added(_season), _upto(3.0), 1.0,
    ),
    "hum": Flaw(
        "Mains hum", "One fast sine wave enters every channel.", _added(_hum), _upto(3.0), 1.0
    ),
    "level_shift": Flaw(
        "Level shift", "All channels jump at one time.", _added(_level_shift), _upto(3.0), 1.5
    ),
    "blinks": Flaw(
        "Blinks",
        "A large smooth bump enters every channel about once in 200 samples.",
        _added(_blinks), _upto(3.0), 1.0,
    ),
    "reference_noise": Flaw(
        "Noisy reference",
        "The activity of one reference electrode enters all channels equally.",
        _added(_reference, equal=True), _upto(2.0), 0.7,
    ),
    "low_pass": Flaw(
        "Low-pass filter",
        "A zero-phase filter removes this share of the frequencies, from the top.",
        lambda signal, size, _: _filtered(signal, 1 - size, "lowpass"), _upto(0.8), 0.5, 0.99,
    ),
    "high_pass": Flaw(
        "High-pass filter",
        "A zero-phase filter removes this share of the frequencies, from the bottom.",
        lambda signal, size, _: _filtered(signal, size, "highpass"), _upto(0.3), 0.05, 0.99,
    ),
    "undersampling": Flaw(
        "Resampling down",
        "The sampling rate is divided by one plus this, after a filter against aliasing.",
        lambda signal, size, _: _resampled(signal, 1 / (1 + size)), _upto(3.0), 1.0, 19.0,
    ),
    "oversampling": Flaw(
        "Oversampling",
        "The sampling rate is multiplied by one plus this.",
        lambda signal, size, _: _resampled(signal, 1 + size), _upto(3.0), 1.0, 19.0,
    ),
    "pink_noise": Flaw(
        "1/f sensor noise",
        "Each channel gets noise of its own, strongest at low frequencies.",
        _pink_noise, _upto(1.0), 0.5,
    ),
    "observation_noise": Flaw(
        "Observation noise",
        "Each channel gets white noise of its own.",
        lambda signal, size, rng: signal + size * rng.normal(size=signal.shape), _upto(1.0), 0.5,
    ),
    "average_reference": Flaw(
        "Average reference",
        "This share of the mean of all channels is subtracted from each.",
        _average_reference, _upto(1.0), 1.0, 1.0, scaled=False,
    ),
}  # fmt: skip


def flaw_sizes(parameters: Mapping[str, Any]) -> dict[str, float]:
    """The flaws among ``parameters``, checked, in the order in which they act."""
    sizes = {name: real_number(name, parameters[name], 0) for name in FLAWS if name in parameters}
    for name, size in sizes.items():
        if size > FLAWS[name].limit:
            raise InputError(f"{name} must be at most {FLAWS[name].limit:g}, not {size:g}.")
    return sizes


def samples_needed(n_samples: int, sizes: Mapping[str, float]) -> int:
    """How many samples of the system give ``n_samples`` after resampling."""
    for ratio in (1 + sizes.get("oversampling", 0), 1 / (1 + sizes.get("undersampling", 0))):
        if ratio != 1:
            n_samples = max(2, math.ceil(n_samples / Fraction(ratio).limit_denominator(20)))
    return n_samples


def with_flaws(signal: np.ndarray, sizes: Mapping[str, float], rng: Rng) -> np.ndarray:
    """A (channel, time) or (channel, trial, time) ``signal`` as recorded with these flaws."""
    active = {name: size for name, size in flaw_sizes(sizes).items() if size}
    if not active:
        return signal
    values = signal.reshape(len(signal), -1, signal.shape[-1])
    level = np.nanmean(values, axis=(1, 2), keepdims=True)
    spread = np.nanstd(values, axis=(1, 2), keepdims=True)
    spread[spread == 0] = 1.0
    # Each flaw has its own stream, so moving one slider leaves the other flaws as they were.
    streams = dict(zip(FLAWS, rng.spawn(len(FLAWS)), strict=True)) | {"observation_noise": rng}
    for name, size in active.items():
        flaw = FLAWS[name]
        zero, unit = (level, spread) if flaw.scaled else (0.0, 1.0)
        values = zero + unit * flaw.apply((values - zero) / unit, size, streams[name])
    return values.reshape(*signal.shape[:-1], -1)
