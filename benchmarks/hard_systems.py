"""Data that the default selector's features do not anticipate, and data that breaks its promise.

Each system is ``function(n_samples, rng)`` and returns ``(signal, truth)``.
"""

import itertools
from collections.abc import Callable

import numpy as np
from scipy.signal import butter, lfilter

from tetoolkit.systems import SYSTEMS

Rng = np.random.Generator
Data = tuple[np.ndarray, np.ndarray]

_BURN_IN = 500
_FORK = (0, 1), (0, 2)


def _noise(n: int, rng: Rng, n_channels: int = 5) -> np.ndarray:
    return rng.standard_normal((n_channels, n + _BURN_IN))


def _slow(noise: np.ndarray, *weights: float) -> np.ndarray:
    return lfilter([1], [1, *np.negative(weights)], noise)


def _data(channels: np.ndarray | list[np.ndarray], *links: tuple[int, int]) -> Data:
    truth = np.zeros((len(channels),) * 2, dtype=bool)
    for link in links:
        truth[link] = True
    return np.array(channels, dtype=float)[:, _BURN_IN:], truth


def _fork(n: int, rng: Rng) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A source, its values at lags 1 and 2, and a noise for each of those."""
    noise = _noise(n, rng, 3)
    source = _slow(noise[0], 0.5) * 0.75**0.5
    return source, np.array([np.roll(source, 1), np.roll(source, 2)]), noise[1:]


def _built_in(name: str, n: int, rng: Rng, **parameters: float) -> Data:
    return SYSTEMS[name].draw(n, int(rng.integers(1 << 31)), **parameters)


def pink(n_samples: int, rng: Rng) -> Data:
    spectrum = np.fft.rfft(_noise(8 * n_samples, rng))
    series = np.fft.irfft(spectrum / np.sqrt(np.arange(1, spectrum.shape[1] + 1)))
    return _data(series[:, : n_samples + _BURN_IN])


def seasonal(n_samples: int, rng: Rng) -> Data:
    return _data(_slow(_noise(n_samples, rng), *[0] * 11, 0.8))


def low_passed(n_samples: int, rng: Rng) -> Data:
    return _data(lfilter(*butter(6, 0.15), _noise(n_samples, rng)))


def volatile(n_samples: int, rng: Rng) -> Data:
    return _data(np.exp(_slow(_noise(n_samples, rng), 0.97) / 4) * _noise(n_samples, rng))


def slow_in_noise(n_samples: int, rng: Rng) -> Data:
    return _data(_slow(_noise(n_samples, rng), 0.99) + 5 * _noise(n_samples, rng))


def skew(n_samples: int, rng: Rng) -> Data:
    source, lagged, noise = _fork(n_samples, rng)
    return _data([source, *(np.sign(lagged) * (noise**2 - 1))], *_FORK)


def counts(n_samples: int, rng: Rng) -> Data:
    source, lagged, _ = _fork(n_samples, rng)
    return _data([source, *rng.poisson(np.exp(0.6 * lagged))], *_FORK)


def artefacts(n_samples: int, rng: Rng) -> Data:
    source, lagged, noise = _fork(n_samples, rng)
    clean = np.array([source, *(lagged + noise)])
    spikes = 1000 * _noise(n_samples, rng, 3) * (rng.random(clean.shape) < 0.004)
    return _data(clean + spikes, *_FORK)


def noisy_step(n_samples: int, rng: Rng) -> Data:
    source, lagged, noise = _fork(n_samples, rng)
    return _data([source, *(np.sign(lagged) + 1.5 * noise)], *_FORK)


def clean_step(n_samples: int, rng: Rng) -> Data:
    source, lagged, noise = _fork(n_samples, rng)
    return _data([source, *(np.sign(lagged) + 0.3 * noise)], *_FORK)


def near_copy(n_samples: int, rng: Rng) -> Data:
    source, lagged, noise = _fork(n_samples, rng)
    return _data([source, lagged[0] + 0.2 * noise[0], 0.4 * lagged[1] + noise[1]], *_FORK)


def sawtooth(n_samples: int, rng: Rng) -> Data:
    source, lagged, noise = _fork(n_samples, rng)
    return _data([source, *(3.4 * (lagged % 1) + 0.6 * noise)], *_FORK)


def fast_wave(n_samples: int, rng: Rng) -> Data:
    source, lagged, noise = _fork(n_samples, rng)
    return _data([source, *(1.4 * np.sin(8 * lagged) + noise)], *_FORK)


def _two_forks(effect: Callable[..., np.ndarray], level: float, n: int, rng: Rng) -> Data:
    (a, a_lagged, noise), (b, b_lagged, _) = _fork(n, rng), _fork(n, rng)
    children = effect(a_lagged, b_lagged) + level * noise
    return _data([a, b, *children], *itertools.product((0, 1), (2, 3)))


def gate(n_samples: int, rng: Rng) -> Data:
    return _two_forks(lambda a, b: 1.4 * b * (a > 0), 0.6, n_samples, rng)


def equal_signs(n_samples: int, rng: Rng) -> Data:
    return _two_forks(lambda a, b: np.sign(a * b), 0.3, n_samples, rng)


def summed_step(n_samples: int, rng: Rng) -> Data:
    return _two_forks(lambda a, b: np.sign(a + b), 1.0, n_samples, rng)


def hidden_driver(n_samples: int, rng: Rng) -> Data:
    signal, truth = _built_in("common_driver", n_samples, rng)
    return signal[1:], truth[1:, 1:]


def heavy_observation_noise(n_samples: int, rng: Rng) -> Data:
    return _built_in("A", n_samples, rng, observation_noise=0.5)


def long_with_observation_noise(n_samples: int, rng: Rng) -> Data:
    return heavy_observation_noise(8 * n_samples, rng)


def synchrony(n_samples: int, rng: Rng) -> Data:
    return _built_in("F", n_samples, rng, coupling=0.9)


def very_smooth(n_samples: int, rng: Rng) -> Data:
    return _data(lfilter([1], np.poly([0.97] * 4), _noise(n_samples, rng, 2)))


def ricker(n_samples: int, rng: Rng) -> Data:
    noise, values = 0.05 * _noise(n_samples, rng, 4), np.empty((4, n_samples + _BURN_IN))
    competition = np.eye(4) + 0.03 * np.eye(4, k=-1)
    state, rates = rng.uniform(0.5, 1.5, 4), rng.uniform(2.7, 3.1, 4)
    for t in range(values.shape[1]):
        values[:, t] = state = state * np.exp(rates * (1 - competition @ state) + noise[:, t])
    return _data(values, (0, 1), (1, 2), (2, 3))


def phases(n_samples: int, rng: Rng) -> Data:
    values = 0.1 * _noise(n_samples, rng, 2) + [[0.5], [0.7]]
    for t in range(1, values.shape[1]):
        values[:, t] += values[:, t - 1] + [0, 0.3 * np.sin(values[0, t - 1] - values[1, t - 1])]
    return _data(values % (2 * np.pi), (0, 1))


def held(n_samples: int, rng: Rng) -> Data:
    levels = np.repeat(rng.standard_normal((n_samples + _BURN_IN) // 50 + 1), 50)
    levels = levels[: n_samples + _BURN_IN]
    return _data([levels, np.roll(levels, 2)], (0, 1))


def slow_response(n_samples: int, rng: Rng) -> Data:
    source, noise = _noise(n_samples, rng, 2)
    return _data([source, noise + lfilter([0, *[0.035] * 30], [1], source)], (0, 1))


def difference(n_samples: int, rng: Rng) -> Data:
    source, noise = _noise(n_samples, rng, 2)
    return _data([_slow(source, 0.99), noise + 0.3 * np.roll(source, 2)], (0, 1))


def storms(n_samples: int, rng: Rng) -> Data:
    """Five storms, each of which wets the soil by its own amount."""
    rain, wetting = np.zeros((2, n_samples + _BURN_IN))
    times = _BURN_IN + rng.choice(np.arange(10, n_samples - 10), 5, replace=False)
    rain[times], wetting[times + 1] = rng.uniform(1, 5, 5), 3 + rng.exponential(10, 5)
    return _data([rain, _slow(wetting + _noise(n_samples, rng, 1)[0], 0.9)], (0, 1))


def skewed_chain(n_samples: int, rng: Rng) -> Data:
    signal, truth = _built_in("chain", n_samples, rng)
    return np.exp(2 * signal), truth


INDEPENDENT = {
    "1/f noise": pink,
    "A memory of 12 samples": seasonal,
    "Low-passed noise": low_passed,
    "Slowly changing variance": volatile,
    "Very slow, in observation noise": slow_in_noise,
}
SIGNALS = {
    "A chain seen through exp(2v)": skewed_chain,
    "Two wrapped phases": phases,
    "Ten levels, each held for 50 samples": held,
    "One source sets two channels' skew": skew,
    "One source sets two Poisson rates": counts,
    "One source drives two channels; artefacts of 1,000 SD": artefacts,
    "One source's sign drives two channels, noise 1.5": noisy_step,
}
PROXIES = {
    "A copy of the source, noise 0.2, beside a weak link": near_copy,
    "sign(a), noise 0.3": clean_step,
    "A sawtooth of a, noise 0.6": sawtooth,
    "sin(8a), noise 1": fast_wave,
    "b where a > 0, noise 0.6": gate,
    "sign(ab), noise 0.3": equal_signs,
    "sign(a + b), noise 1": summed_step,
}
LIMITS = {
    "Hidden driver: `common_driver` without it": hidden_driver,
    "Observation noise: Model A, 50% of each SD": heavy_observation_noise,
    "The same, eight times as long": long_with_observation_noise,
    "Synchrony: Model F at coupling 0.9": synchrony,
}
