"""Systems of any size: independent channels, random networks and a user's autoregression."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from tetoolkit._runtime.errors import InputError, real_number, whole_number
from tetoolkit._runtime.limits import MAX_CHANNELS, MAX_LAG
from tetoolkit.systems.base import Realization, Slider, System, aligned
from tetoolkit.systems.flaws import Rng
from tetoolkit.systems.maps import Factor, Map, Term

_NOISE = r"\sigma\varepsilon_i(t)"


def _independent(
    kind: str,
    equation: str,
    own_terms: Callable[[int, Rng], list[Term]],
    observe: Callable[[np.ndarray], np.ndarray] = np.asarray,
    **fields: Any,
) -> System:
    """Channels that each follow ``own_terms``. A coupling, 0 by default, adds x1 to x2."""

    def generate(
        n_samples: int, rng: Rng, coupling: float, noise: float, n_channels: int = 5
    ) -> Realization:
        n_channels = whole_number("n_channels", n_channels, 2, MAX_CHANNELS)
        terms = [term for channel in range(n_channels) for term in own_terms(channel, rng)]
        signal, truth = Map(n_channels, terms).run(n_samples + 1, rng, coupling, noise)
        signal[1, 1:] += coupling * signal[0, :-1]
        truth[0, 1] = coupling != 0
        return observe(signal[:, 1:]).copy(), truth

    seen = r"s_i(t) + c\,\delta_{i2}\,s_1(t-1)"
    seen = seen if observe is np.asarray else rf"\operatorname{{{observe.__name__}}}({seen})"
    latex = aligned(f"s_i(t) = {equation}", f"x_i(t) = {seen}")
    return System(f"Independent {kind}", latex, generate, 5, Slider(0.0, 0.0, 1.0), **fields)


def _own_past(channel: int, *weights: float) -> list[Term]:
    return [Term(channel, w, [Factor(channel, lag)]) for lag, w in enumerate(weights, 1)]


def _resonance(channel: int, rng: Rng) -> list[Term]:
    period = rng.uniform(8, 12)
    return _own_past(channel, 2 * 0.97 * np.cos(2 * np.pi / period), -(0.97**2))


def _bursts(channel: int, _: Rng) -> list[Term]:
    sizes = (Factor(channel, lag, "abs") for lag in (1, 2, 3))
    return [Term(channel, 0.33, [size, Factor(shape="e")]) for size in sizes]


def _logistic(channel: int, _: Rng) -> list[Term]:
    return [Term(channel, 1.0, []), Term(channel, -1.8, [Factor(channel, 1, "square")])]


# Shape, gain and weight of a random link. All are bounded, so no wiring diverges.
_LINKS = (("tanh", 2, 0.72), ("sin", 2, 0.85), ("cos", 1, 1.05))


def _random_network(
    n_samples: int,
    rng: Rng,
    coupling: float,
    noise: float,
    n_channels: int = 10,
    in_degree: float = 2.0,
    wiring_seed: int | None = None,
) -> Realization:
    n = whole_number("n_channels", n_channels, 2, MAX_CHANNELS)
    n_links = min(round(n * real_number("in_degree", in_degree, 0)), n * (n - 1))
    wiring = _wiring(wiring_seed, rng)
    terms = [term for channel in range(n) for term in _own_past(channel, 0.4)]
    for pair in wiring.choice(n * (n - 1), n_links, replace=False):
        target, offset = divmod(pair, n - 1)
        kind, lag, is_negative = wiring.integers((0, 1, 0), (len(_LINKS), 4, 2))
        shape, gain, weight = _LINKS[kind]
        factor = Factor((target + 1 + offset) % n, lag, shape, gain)
        terms.append(Term(target, -weight if is_negative else weight, [factor], coupled=True))
    return Map(n, terms).run(n_samples, rng, coupling, noise)


def _oscillators(
    n_samples: int,
    rng: Rng,
    coupling: float,
    noise: float,
    n_channels: int = 6,
    n_links: int | None = None,
    wiring_seed: int | None = None,
) -> Realization:
    """Damped oscillators with linear links and no loops, so that every wiring is stable."""
    n = whole_number("n_channels", n_channels, 2, MAX_CHANNELS)
    earlier, later = np.triu_indices(n, 1)
    n_links = whole_number("n_links", n - 1 if n_links is None else n_links, 0, len(earlier))
    wiring = _wiring(wiring_seed, rng)
    radii, angles = wiring.uniform(0.6, 0.85, n), 2 * np.pi / wiring.uniform(6, 20, n)
    first, second = 2 * radii * np.cos(angles), -(radii**2)
    spread = np.sqrt((1 - second) / ((1 + second) * ((1 - second) ** 2 - first**2)))
    terms = [term for c in range(n) for term in _own_past(c, first[c], second[c])]
    order = wiring.permutation(n)
    for pair in wiring.choice(len(earlier), n_links, replace=False):
        source, target = order[earlier[pair]], order[later[pair]]
        weight = wiring.choice([-1, 1]) * wiring.uniform(0.35, 0.55) / spread[source]
        factor = Factor(source, int(wiring.integers(1, 4)))
        terms.append(Term(target, weight, [factor], coupled=True))
    return Map(n, terms).run(n_samples, rng, coupling, noise)


def _wiring(wiring_seed: int | None, rng: Rng) -> Rng:
    if wiring_seed is None:
        return rng
    return np.random.default_rng(whole_number("wiring_seed", wiring_seed, 0))


def _autoregression(
    n_samples: int,
    rng: Rng,
    coupling: float,
    noise: float,
    coefficients: Any = ((0.5, 0.5), (0.0, 0.5)),
) -> Realization:
    try:
        weights = np.array(coefficients, dtype=float, ndmin=3)
    except (TypeError, ValueError):
        weights = np.empty(0)
    if weights.ndim != 3 or not 0 < weights.shape[1] == weights.shape[2]:
        raise InputError(
            "coefficients must be numbers of shape (lag, source, target), or (source, target) for "
            "lag 1, with as many sources as targets."
        )
    if not np.isfinite(weights).all():
        raise InputError("coefficients must be finite. Use 0 where there is no link.")
    whole_number("The number of lags in coefficients", len(weights), 1, MAX_LAG)
    dynamics = _linear_map(weights.tobytes(), weights.shape)
    return dynamics.run_if_stable(n_samples, rng, coupling, noise)


@functools.lru_cache(maxsize=8)
def _linear_map(buffer: bytes, shape: tuple[int, ...]) -> Map:
    weights = np.frombuffer(buffer).reshape(shape)
    terms = [
        Term(target, weights[lag, source, target], [Factor(source, lag + 1)], source != target)
        for lag, source, target in np.argwhere(weights)
    ]
    return Map(shape[1], terms)


NETWORKS = {
    "independent": _independent("white noise", _NOISE, lambda *_: []),
    "independent_slow": _independent(
        "slow channels",
        rf"0.97\,s_i(t-1) + {_NOISE}",
        lambda channel, _: _own_past(channel, 0.97),
    ),
    "independent_oscillating": _independent(
        "oscillations, with periods of 8 to 12 samples",
        rf"1.94\cos(2\pi/T_i)\,s_i(t-1) - 0.97^2 s_i(t-2) + {_NOISE}",
        _resonance,
    ),
    "independent_bursty": _independent(
        "bursts",
        rf"\big(1 + 0.33 \textstyle\sum_{{l \le 3}} |s_i(t-l)|\big)\,{_NOISE}",
        _bursts,
        noise=Slider(1.0, 0.2, 1.1),
    ),
    "independent_chaotic": _independent(
        "chaotic maps",
        rf"1 - 1.8\,s_i^2(t-1) + {_NOISE}",
        _logistic,
        noise=Slider(0.01, 0.0, 0.025),
    ),
    "independent_rounded": _independent(
        "channels, rounded to whole numbers",
        rf"0.8\,s_i(t-1) + {_NOISE}",
        lambda channel, _: _own_past(channel, 0.8),
        np.round,
        noise=Slider(0.7, 0.2, 3.0),
    ),
    "random": System(
        "A random nonlinear network",
        aligned(
            r"x_i(t) = 0.4\,x_i(t-1) + c \textstyle\sum_{j \to i} \pm f_{ji}(x_j(t-l_{ji})) + "
            + _NOISE,
            r"f(x) = "
            + r" \text{ or } ".join(rf"{w}\{shape}({gain}x)" for shape, gain, w in _LINKS),
        ),
        _random_network,
        max_lag=3,
    ),
    "oscillators": System(
        "Damped oscillators with random links",
        aligned(
            r"x_i(t) = 2 r_i \cos(2\pi/T_i)\,x_i(t-1) - r_i^2 x_i(t-2) + c \textstyle"
            rf"\sum_{{j \to i}} a_{{ji}}\,x_j(t-l_{{ji}}) + {_NOISE}"
        ),
        _oscillators,
        max_lag=5,
    ),
    "var": System(
        "A vector autoregression with your coefficients",
        aligned(
            r"x_i(t) = \textstyle\sum_l \big(a_{lii}\,x_i(t-l) + c \sum_{j \ne i} a_{lji}\,"
            rf"x_j(t-l)\big) + {_NOISE}"
        ),
        _autoregression,
        max_lag=5,
    ),
}
