"""The rows of a report's tables, as text by heading."""

import numpy as np
import xarray as xr

from tetoolkit.data.messages import duration
from tetoolkit.network.fitted import FittedNetwork, Link
from tetoolkit.network.graphs import PAIR, pair_values
from tetoolkit.plot.captions import lag_text
from tetoolkit.plot.findings import channel_text, readable_frequency

Row = dict[str, str]

_SMALLEST_P = 1e-10  # an approximate null says nothing of the digits below this


def link_row(fitted: FittedNetwork, link: Link, results: dict[str, xr.Dataset]) -> Row:
    """What is known of one link. ``results`` holds its intervals, and perhaps its spectrum."""
    network, intervals = fitted.network, results["intervals"]
    te, low, high = (intervals[name].values[link.cell] for name in ("te", "low", "high"))
    lags, rate = [lag for _, lag in link.terms], fitted.recording.sampling_rate
    span = " to ".join(duration(lag / rate) for lag in sorted({lags[0], lags[-1]})) if rate else ""
    digits = 3 if te >= 0.01 else 5 if te < 0.001 else 4
    limits = f"{low:.{digits}f} to {high:.{digits}f}"
    row = {
        "Link": link.name,
        "Lags": lag_text(lags) + f" ({span})" * bool(span),
        "TE (nats)": f"{te:.{digits}f}",
        "95% interval": "too few rows" if np.isnan(low) else limits,
        "p": _p_text(pair_values(network, "p_value")[link.cell]),
    }
    if "found_by" in network:
        row["Test"] = pair_values(network, "found_by")[link.cell]
    if "sign" in network:
        row["Sign"] = "±+−"[pair_values(network, "sign")[link.cell]]
    if "stability" in intervals:
        row["Stability"] = f"{intervals['stability'].values[link.cell]:.0%}"
    if "spectrum" in results:
        spectrum = results["spectrum"]["te"][link.cell]
        frequency, unit = readable_frequency(results["spectrum"])
        peak = int(spectrum.fillna(0).values.argmax())
        at = np.format_float_positional(frequency[peak] * bool(peak), 2, fractional=False, trim="-")
        row[f"Peak ({unit})"] = at if spectrum.max() > 1.5 * spectrum.mean() else "none"
    return row


def link_caption(fitted: FittedNetwork, link: Link, spectrum: xr.Dataset) -> str:
    """What a link's values are conditioned on, and how much of it a linear model sees."""
    by_channel: dict[int, list[int]] = {}
    for channel, lag in link.given:
        by_channel.setdefault(channel, []).append(lag)
    given = [
        f"{channel_text(fitted.recording.channels[c])} at lag{'s' * (len(at) > 1)} {lag_text(at)}"
        for c, at in by_channel.items()
    ]
    caption = f"Given {'; '.join(given)}." if given else "No other term was selected."
    if np.isnan(spectrum["total"]):
        return caption
    order, total = int(spectrum["order"]), float(spectrum["total"])
    return f"{caption} The linear model, of order {order}, has a TE of {total:.3f} nats."


def explained(network: xr.Dataset) -> list[Row]:
    """The pairs that each flaw accounts for."""
    if "explained_by" not in network:
        return []
    flaws = pair_values(network, "explained_by")
    return [
        {"Explained by": flaw, "Pairs": f"{count:,}", "Which": _pairs(network, flaws == flaw)}
        for flaw, count in zip(*np.unique(flaws[flaws != ""], return_counts=True), strict=True)
    ]


def contested(network: xr.Dataset) -> list[Row]:
    """The targets with sources that the data cannot tell apart."""
    if "contested" not in network:
        return []
    found = pair_values(network, "contested")
    sources, targets = (network[side].values.astype(str) for side in PAIR)
    return [
        {"Target": targets[j], "Possible sources": ", ".join(sources[found[:, j]])}
        for j in np.flatnonzero(found.any(axis=0))
    ]


def simultaneous(network: xr.Dataset, most: int = 20) -> list[Row]:
    """The pairs that depend on each other at lag 0, strongest first."""
    if "simultaneous" not in network:
        return []
    found = network["simultaneous"].transpose(*PAIR).to_series()
    pairs = found.index[found]
    strength = network["simultaneous_correlation"].transpose(*PAIR).to_series()
    rows: dict[frozenset, Row] = {}
    for source, target in strength[pairs].abs().sort_values(ascending=False, kind="stable").index:
        p_value = network["simultaneous_p_value"].sel(source=source, target=target)
        row = {
            "Pair": f"{source} {'–' if (target, source) in pairs else '→'} {target}",
            "Partial correlation": f"{strength[source, target]:.2f}",
            "p": _p_text(float(p_value)),
        }
        rows.setdefault(frozenset((source, target)), row)
    more = [{"Pair": f"and {len(rows) - most} more"}] * (len(rows) > most)
    return [*list(rows.values())[:most], *more]


def _pairs(network: xr.Dataset, mask: np.ndarray, most: int = 20) -> str:
    sources, targets = (network[side].values for side in PAIR)
    names = [f"{sources[i]}\xa0→\xa0{targets[j]}" for i, j in np.argwhere(mask)]
    return ", ".join(names[:most]) + f" and {len(names) - most} more" * (len(names) > most)


def _p_text(p_value: float) -> str:
    return f"< {_SMALLEST_P:g}" if p_value < _SMALLEST_P else f"{p_value:.2g}"
