"""The partial information decomposition of two sources' transfer to a target."""

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from tetoolkit._runtime.errors import InputError, lookup
from tetoolkit.data import as_lags, as_list, as_recording
from tetoolkit.data.symbols import Coding
from tetoolkit.estimators import Estimator
from tetoolkit.estimators.redundancy import broja, williams_beer
from tetoolkit.estimators.symbols import States
from tetoolkit.measures.estimand import Estimand, Lags, PreparedRecording, terms

#: The measures of redundancy, by their names in the literature.
REDUNDANCIES = {
    "broja": "Bertschinger et al. (BROJA)",
    "imin": "Williams and Beer (I_min)",
    "mmi": "minimum mutual information (MMI)",
}
_FROM_SYMBOLS = {"broja": broja, "imin": williams_beer}
_MOST_STATES = 1 << 20


def decompose(
    data: Any,
    *,
    sources: Sequence[Any],
    target: Hashable,
    source_lags: Lags | Mapping[Hashable, Lags] = 1,
    target_lags: Lags = 1,
    redundancy: str | None = None,
    estimator: str | Estimator | None = None,
    units: str = "nats",
    seed: int | None = 0,
) -> xr.Dataset:
    """Split what two sources transfer to a target into unique, redundant and synergistic parts.

    Parameters
    ----------
    data : DataArray, Dataset, DataFrame or (channel, time) array
        The recording.
    sources
        Two channels. Either may be a list of channels, which then count as one source.
    target
        The channel whose next value is predicted.
    source_lags
        The lags of the sources, or a dictionary with those of each channel. With 0, and
        ``target_lags=[]``, the mutual information of simultaneous values is split.
    target_lags
        The target's own past, on which every part is conditioned.
    redundancy : {"broja", "imin", "mmi"}, optional
        By default "broja" for symbols and "mmi" for continuous data, where the other two are not
        available. "mmi" equals them for Gaussian data, and never gives the weaker source a unique
        part.
    estimator
        By default "discrete" if all the channels are symbols, and otherwise "knn".
    units, seed
        As for `transfer_entropy`.

    Returns
    -------
    xarray.Dataset
        ``unique`` over ``source``, ``redundant`` and ``synergistic``, which add up to ``total``,
        and ``alone``, each source's transfer entropy without the other. These are estimates, not
        tests. The attribute ``redundancy`` names the measure.

    References
    ----------
    Williams and Beer, arXiv:1004.2515 (2010). Bertschinger, Rauh, Olbrich, Jost and Ay, Entropy
    16, 2161 (2014). Barrett, Physical Review E 91, 052802 (2015).

    Examples
    --------
    >>> a, b = np.random.default_rng(0).integers(2, size=(2, 5000))
    >>> data = {"a": a, "b": b, "c": np.roll(a ^ b, 1)}
    >>> parts = decompose(data, sources=["a", "b"], target="c", units="bits")
    >>> round(float(parts["synergistic"]), 2), round(float(parts["redundant"]), 2)
    (1.0, 0.0)
    """
    groups = [[str(name) for name in as_list(source)] for source in as_list(sources)]
    names = [*(name for group in groups for name in group), *map(str, as_list(target))]
    sizes = [len(group) for group in groups]
    if len(sizes) != 2 or 0 in sizes or not len(set(names)) == len(names) == sum(sizes) + 1:
        raise InputError(
            "The decomposition takes two sources and one target, all different, as in "
            f"sources=['a', 'b'], target='c'. It was given {sources!r} and {target!r}."
        )
    recording = as_recording(data, channels=names)
    estimator = estimator or ("discrete" if Coding().passes_through(recording).all() else "knn")
    study = PreparedRecording.of(recording, estimator, units, seed)
    redundancy = _checked_redundancy(redundancy, study.estimator)
    lags = _lags_by_channel(source_lags, names[:-1])
    own_lags = as_lags("target_lags", target_lags, may_be_empty=True)
    first, second = ([(names.index(c), lag) for c in group for lag in lags[c]] for group in groups)
    last = [len(names) - 1]
    both = study.estimand(first + second, terms(last, [0]), terms(last, own_lags)).check()

    # All three estimates use the same rows, or the parts would not add up.
    x, y, given = both.complete_parts
    pair = x[: len(first)], x[len(first) :]
    times = np.flatnonzero(both.complete)
    total, *alone = (study.estimator.estimate(z, y, given, times) for z in (x, *pair))
    shared = min(alone) if redundancy == "mmi" else _FROM_SYMBOLS[redundancy](_joint(both, pair))
    parts = {
        "unique": ("source", np.subtract(alone, shared)),
        "redundant": shared,
        "synergistic": total - sum(alone) + shared,
        "total": total,
        "alone": ("source", alone),
    }
    attrs = study.attrs(
        measure="partial information decomposition",
        redundancy=redundancy,
        target=names[-1],
        source_lags="; ".join(f"{name}: {each}" for name, each in lags.items()),
        target_lags=own_lags,
        n_rows=both.n_rows,
    )
    result = xr.Dataset(parts, {"source": ["+".join(group) for group in groups]})
    return (result * both.scale).assign_attrs(attrs)


def _checked_redundancy(name: str | None, estimator: Estimator) -> str:
    if name is None:
        return "broja" if estimator.symbolic else "mmi"
    lookup("redundancy", name, REDUNDANCIES)
    if name in _FROM_SYMBOLS and not estimator.symbolic:
        raise InputError(
            f"redundancy={name!r} counts symbols. Use estimator='binning', make symbols with "
            "te.symbolize, or use redundancy='mmi'."
        )
    return name


def _lags_by_channel(
    lags: Lags | Mapping[Hashable, Lags], names: list[str]
) -> dict[str, list[int]]:
    if not isinstance(lags, Mapping):
        lags = dict.fromkeys(names, lags)
    by_name = {str(name): each for name, each in lags.items()}
    if set(by_name) != set(names):
        raise InputError(f"source_lags must give the lags of {names}, not of {list(by_name)}.")
    return {name: as_lags("source_lags", by_name[name], 0) for name in names}


def _joint(both: Estimand, pair: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    """The frequencies over (given, target, first source, second source)."""
    _, y, given = both.complete_parts
    states = [States.of(part).of_row if len(part) else 0 for part in (given, y, *pair)]
    shape = [int(np.max(each)) + 1 for each in states]
    if math.prod(shape) > _MOST_STATES:
        raise InputError(
            f"The symbols have {math.prod(shape):,} joint states, and the limit is "
            f"{_MOST_STATES:,}. Use fewer symbols or lags, or redundancy='mmi'."
        )
    counts = np.bincount(np.ravel_multi_index(states, shape), minlength=math.prod(shape))
    return counts.reshape(shape) / counts.sum()
