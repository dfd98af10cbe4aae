"""The cross-spectra of a recording, averaged in bands."""

from dataclasses import dataclass

import numpy as np

from tetoolkit._runtime.context import checkpoint
from tetoolkit.controls.gaps import interpolated
from tetoolkit.regression.autoregression import autoregression
from tetoolkit.regression.lags import beginning, has_missing

_TOP = 0.85  # of the Nyquist frequency. Above it, filters against aliasing fold the spectrum.
_ABOVE_FLOOR, _DEEPEST = 30, 1e-6  # a passband's power, beside the highest bands' and the peak's
_FEWEST_PER_BAND = 4
_WHITENING_ORDER = 20
_STRETCH = 1 << 14  # samples transformed at a time


@dataclass(frozen=True)
class Spectra:
    """Cross-spectral matrices in bands of equal width."""

    matrices: np.ndarray  # (band, channel, channel)
    frequencies: np.ndarray  # (band,), in radians per sample
    count: float  # the independent Fourier coefficients in each band

    @property
    def power(self) -> np.ndarray:
        """The sum over the channels, in each band."""
        return np.trace(self.matrices, axis1=1, axis2=2).real

    @property
    def n_values(self) -> float:
        """How many independent values of each channel the bands hold."""
        return 2 * self.count * len(self.frequencies)

    @classmethod
    def of(cls, series: np.ndarray, n_bands: int, where: np.ndarray) -> "Spectra":
        """The spectra of a standardised ``(channel, trial, time)`` array, at the points ``where``.

        Beyond a filter's edge lies only what was added after it, such as rounding. So where the
        power falls from a plateau to a floor, the bands divide the passband alone.
        """
        times = np.flatnonzero(where.any(axis=0))  # a window needs only its own stretch
        stretch = slice(max(times[0] - _WHITENING_ORDER, 0), times[-1] + 1)
        series, where = series[..., stretch], where[:, stretch]
        if has_missing(series):  # a gap is bridged unless all channels have it
            series = np.where(np.isnan(series).all(axis=0), np.nan, interpolated(series))
        found = cls._banded(series, n_bands, _TOP, where)
        power, kept = found.power, np.arange(len(found.frequencies))
        least = max(_ABOVE_FLOOR * power[-3:].mean(), _DEEPEST * power.max())
        edge = kept[power > least].max(initial=0)
        is_cliff = power[edge : edge + 1 + n_bands // 8].min() < least / 10
        if is_cliff and np.median(power[: edge + 1]) > 10 * least:
            top = (edge + 1) / n_bands
            finer = min(_TOP / top, max(found.count / _FEWEST_PER_BAND, 1))
            part = cls._banded(series, int(n_bands * finer), top, where)
            if len(passed := np.flatnonzero(part.power > least)) >= n_bands // 4:
                found, kept = part, passed
        return cls(found.matrices[kept], found.frequencies[kept], found.count)

    @classmethod
    def _banded(cls, series: np.ndarray, n_bands: int, top: float, where: np.ndarray) -> "Spectra":
        """The bands up to a share ``top`` of the Nyquist frequency.

        One filter flattens the mean spectrum first, so that strong bands do not leak into weak
        ones, and its gain is put back afterwards.
        """
        n, _, n_times = series.shape
        # The filter may cost a quarter of the points.
        order = min(_WHITENING_ORDER, int(np.quantile(np.nonzero(where)[1], 0.25)))
        pooled = beginning(series, _STRETCH // 4)
        fit = autoregression(pooled.reshape(1, -1, pooled.shape[-1]), order)
        whitening = np.append(-fit.coefficients[0, ::-1], 1.0)
        per_band, kept = -(-min(n_times - order, _STRETCH) // (2 * n_bands)), int(top * n_bands)
        length = 2 * n_bands * per_band
        products, n_rows = np.zeros((kept, n, n), complex), 0
        for start in range(order, n_times, length):
            checkpoint()
            stretch = series[..., start - order : start + length]
            white = np.lib.stride_tricks.sliding_window_view(stretch, order + 1, -1) @ whitening
            white[:, ~where[:, start : start + length]] = np.nan
            n_rows += int(np.isfinite(white[0]).sum())
            fourier = np.fft.rfft(np.nan_to_num(white), length)[..., 1 : 1 + kept * per_band]
            bands = (
                fourier.reshape(n, -1, kept, per_band).transpose(2, 0, 1, 3).reshape(kept, n, -1)
            )
            products += bands @ bands.conj().mT
        # Geometric means over each band stand for it, which is exact for a power law.
        each = np.arange(1, 1 + kept * per_band).reshape(kept, per_band)
        gain = np.abs(np.fft.rfft(whitening, length)[each]) ** 2 + 1e-30
        frequencies, gain = np.exp(np.log([2 * np.pi / length * each, gain]).mean(axis=2))
        matrices = products / (per_band * max(n_rows, 1) * gain[:, None, None])
        # A trace of noise keeps the likelihood finite where a channel is a sum of others.
        matrices += 1e-4 * matrices * np.eye(n)
        return cls(matrices, frequencies, n_rows / (2 * n_bands))
