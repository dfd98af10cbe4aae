"""Normalized transfer entropy and its terms (Choi 2014)."""

import itertools
import math
from typing import Any

import numpy as np
import xarray as xr

from tetoolkit._runtime.errors import InputError, lookup
from tetoolkit._runtime.execution import run_jobs
from tetoolkit._runtime.limits import check_memory
from tetoolkit._runtime.provenance import provenance
from tetoolkit.data import as_list, as_recording, screen_channels
from tetoolkit.data.symbols import Coding
from tetoolkit.measures.choi import Method
from tetoolkit.measures.estimand import PER_NAT, Lags, over_time

_LOCAL_TERMS = ("entropy", "conditional_entropy", "free_information", "te", "nte")
_UNITS = {"nte": "1", "prior_weight": "rows", "n_rows": "rows"}
# A fit mostly holds the GIL, so other cores help only as processes, in work of several seconds.
_ROWS_OF_OVERHEAD = 30_000
_ROWS_WORTH_SHARING = 500_000_000
_SECONDS_PER_ROW = 2e-8


def normalized_transfer_entropy(
    data: Any,
    *,
    source: Any = None,
    target: Any = None,
    source_lags: Lags = 1,
    target_lags: Lags = 1,
    prior: float | str = "auto",
    local: bool = False,
    n_symbols: int | None = None,
    segment: int = 1,
    ordinal: int | None = None,
    n_surrogates: int = 20,
    surrogates: str | None = None,
    seed: int | None = 0,
) -> xr.DataArray:
    """The share of the target's remaining uncertainty that the source's past removes.

    NTE = (TE - bias) / H(target | its own past), and 0 for a target with no uncertainty left.

    Parameters
    ----------
    data, source_lags, target_lags, seed
        As for `transfer_entropy`. Lags count segments.
    source, target : name or list of names, optional
        By default every channel. A list, or the default, adds that dimension to the result.
    prior : "auto" or float
        "auto" shrinks each conditional distribution towards those of lower order, as far as the
        data support, and predicts each row from the other rows. A number is the weight of a
        symmetric Dirichlet prior on each joint state; 0 uses the plain frequencies.
    local : bool
        Give each time's part. The parts sum to NTE.
    n_symbols, segment, ordinal
        How numbers become symbols, as for `symbolize`.
    n_surrogates : int
        The bias is the mean transfer entropy from this many reordered sources; 0 leaves it out.
    surrogates : {"shift", "permutation", "trials", "block"}, optional
        By default "shift", or with six or more trials "trials".

    Returns
    -------
    xarray.DataArray
        With ``local``, over the input's time (and trials).

    References
    ----------
    H. Choi, "Localization and regularization of normalized transfer entropy", Neurocomputing
    (2014).

    Examples
    --------
    >>> import tetoolkit as te
    >>> nte = te.normalized_transfer_entropy(te.simulate("bits", n_samples=2000))
    >>> abs(nte.values.round(2))
    array([[0., 1.],
           [0., 0.]])
    """
    method = Method(source_lags, target_lags, prior, n_surrogates, surrogates, seed)
    coding = Coding(n_symbols, segment, ordinal)
    terms = _terms(data, source, target, method, coding, ("nte",) if local else (), "nats")
    attrs = terms.attrs | {"units": "1", "n_rows": int(terms["n_rows"].min())}
    return terms["nte"].assign_attrs(attrs)


def entropy_terms(
    data: Any,
    *,
    source: Any = None,
    target: Any = None,
    source_lags: Lags = 1,
    target_lags: Lags = 1,
    prior: float | str = "auto",
    local: bool = False,
    n_symbols: int | None = None,
    segment: int = 1,
    ordinal: int | None = None,
    n_surrogates: int = 20,
    surrogates: str | None = None,
    units: str = "nats",
    seed: int | None = 0,
) -> xr.Dataset:
    """Every term of `normalized_transfer_entropy`.

    Parameters
    ----------
    data, source, target, source_lags, target_lags, prior, local
        As for `normalized_transfer_entropy`.
    n_symbols, segment, ordinal, n_surrogates, surrogates, seed
        Also as for `normalized_transfer_entropy`.
    units : {"nats", "bits"}

    Returns
    -------
    xarray.Dataset
        Of the target: ``entropy``; ``conditional_entropy``, given its own past; and
        ``free_information``, given the source's too. Then their difference ``te``, its ``bias``,
        ``nte``, ``n_rows``, and ``prior_weight``: the rows that the prior counts for in each
        context. With ``local``, ``nte`` sums to its overall value over time, and the entropies
        and ``te`` average to theirs.

    References
    ----------
    H. Choi, "Localization and regularization of normalized transfer entropy", Neurocomputing
    (2014), Eqs. 1-10.

    Examples
    --------
    >>> import tetoolkit as te
    >>> bits = te.simulate("bits", n_samples=2000)
    >>> terms = te.entropy_terms(bits, source="x1", target="x2", prior=0, units="bits")
    >>> [round(float(terms[name]), 2) for name in ("entropy", "free_information", "te")]
    [1.0, 0.0, 1.0]
    """
    method = Method(source_lags, target_lags, prior, n_surrogates, surrogates, seed)
    coding = Coding(n_symbols, segment, ordinal)
    return _terms(data, source, target, method, coding, _LOCAL_TERMS if local else (), units)


def _terms(
    data: Any,
    source: Any,
    target: Any,
    method: Method,
    coding: Coding,
    local: tuple[str, ...],
    units: str,
) -> xr.Dataset:
    """The terms of each pair; those named in ``local`` at each time."""
    per_nat = lookup("units", units, PER_NAT)
    named = None if source is None or target is None else as_list(source) + as_list(target)
    recording = as_recording(data, channels=named)
    if len(recording.channels) < 2:
        raise InputError("Transfer entropy needs two channels, a source and a target.")
    ends = {"source": recording.indices(source), "target": recording.indices(target)}
    n_pairs = len(ends["source"]), len(ends["target"])
    shape = *n_pairs, *recording.values.shape[1:]
    check_memory(8.0 * len(local) * math.prod(shape), "The local flow", "Name fewer channels.")
    screen_channels(recording)
    symbols = coding.apply(recording)
    symbols[np.isnan(recording.values).all(axis=(1, 2))] = 0  # an empty channel counts as flat
    values = {name: np.full(shape, np.nan) for name in local}
    once = recording.once()
    if once is not None:  # a segment counts where its last sample does
        once = once[:, coding.segment - 1 :: coding.segment][:, : symbols.shape[-1]]
    pairs = list(itertools.product(ends["source"], ends["target"]))

    def series_of(a: int, b: int) -> tuple[np.ndarray, np.ndarray]:
        # A channel adds nothing to its own past, just as a flat one would not.
        return np.zeros_like(symbols[a]) if a == b else symbols[a], symbols[b]

    def of_pair(pair: tuple[int, int]) -> dict[str, np.ndarray | float]:
        return method.terms(*series_of(*pair), local, once)

    work = len(pairs) * (1 + method.n_surrogates) * (symbols[0].size + _ROWS_OF_OVERHEAD)
    workers = None if work > _ROWS_WORTH_SHARING else 1
    seconds = _SECONDS_PER_ROW * work
    jobs = run_jobs(of_pair, pairs, workers=workers, label="pairs", python_seconds=seconds)
    for index, terms in jobs:
        method.warn_if_sparse(*series_of(*pairs[index]), int(terms["n_rows"]))
        i, j = divmod(index, n_pairs[1])
        for name, value in terms.items():
            if name in local:  # each sample takes its segment's value, or its share of a sum
                share = value / coding.segment if name == "nte" else value
                by_sample = np.repeat(share, coding.segment, axis=1)
                values[name][i, j, :, : by_sample.shape[1]] = by_sample
            else:
                values.setdefault(name, np.empty(n_pairs))[i, j] = value
    variables = {}
    for name, each in values.items():
        each *= 1 if name in _UNITS else per_nat
        array = over_time(recording, each, *ends) if name in local else xr.Variable([*ends], each)
        array.attrs["units"] = _UNITS.get(name, units)
        variables[name] = array
    coords = {end: [recording.channels[i] for i in positions] for end, positions in ends.items()}
    settings = {"measure": "normalized transfer entropy", **vars(method), **vars(coding)}
    settings |= recording.provenance()
    result = xr.Dataset(variables, coords, provenance(**settings, units=units))
    chosen = {"source": source, "target": target}.items()
    return result.isel({end: 0 for end, name in chosen if name is not None and not np.ndim(name)})
