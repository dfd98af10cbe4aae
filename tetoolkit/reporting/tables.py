"""The rows of a report's tables, as text by heading."""

import numpy as np
import xarray as xr

from tetoolkit.data.messages import duration, lag_text
from tetoolkit.network.fitted import FittedNetwork, Link
from tetoolkit.network.graphs import link_table
from tetoolkit.plot.findings import channel_text, readable_frequency

Row = dict[str, str]

_SMALLEST_P = 1e-10  # an approximate null says nothing of the digits below this
_MOST_PAIRS = 20
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def links(network: xr.Dataset, results: dict[str, xr.Dataset]) -> list[Row]:
    """The links, strongest first. ``results`` may hold their intervals and spectra."""
    table, rate, rows = link_table(network), network.attrs.get("sampling_rate"), []
    for link in table.itertuples():
        pair = {"source": link.source, "target": link.target}
        interval = results["intervals"].sel(pair) if "intervals" in results else {}
        te = float(interval.get("te", link.te))
        ends = sorted({link.lags[0], link.lags[-1]}) if rate and link.lags else []
        span = " to ".join(duration(lag / float(rate or 1)) for lag in ends)
        form = f"z.{3 if te >= 0.01 else 5 if te < 0.001 else 4}f"
        row = {
            "Link": f"{link.source} → {link.target}",
            "Lags": lag_text(link.lags) + f" ({span})" * bool(span),
            "TE (nats)": format(te, form),
        }
        if "low" in interval:
            limits = " to ".join(format(float(interval[end]), form) for end in ("low", "high"))
            row["95% interval"] = "too few rows" if np.isnan(interval["low"]) else limits
        row["p"] = _p_text(link.p_value)
        if "found_by" in network:
            row["Test"] = network["found_by"].sel(pair).item()
        if "sign" in table:
            row["Sign"] = "±+−"[link.sign]
        if "effects" in results:
            row["Largest effect"] = _largest_effect(results["effects"].sel(pair))
        if "stability" in interval:
            row["Stability"] = f"{float(interval['stability']):.0%}"
        if "spectrum" in results:
            spectrum = results["spectrum"]["te"].sel(pair).fillna(0).values
            (frequency, unit), peak = readable_frequency(results["spectrum"]), spectrum.argmax()
            at = f"{float(f'{frequency[peak]:.2g}') if peak else 0:g}"
            row[f"Peak ({unit})"] = at if spectrum.max() > 1.5 * spectrum.mean() else "none"
        rows.append(row | ({"Doubt": link.doubt} if any(table.get("doubt", ())) else {}))
    return rows


def _largest_effect(effects: xr.Dataset) -> str:
    if effects["curved"] or effects["effect"].isnull().all():
        return "curved" if effects["curved"] else "too few rows"
    peak = effects.sel(horizon=abs(effects["effect"]).idxmax())
    value, low, high = (float(peak[name]) for name in ("effect", "low", "high"))
    return f"{value:.3g} ({low:.3g} to {high:.3g}) at {int(peak['horizon'])}"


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


def by_reason(network: xr.Dataset, kind: str, column: str, heading: str) -> list[Row]:
    """The pairs of a kind of `link_table`, in a row for each value of ``column``."""
    table, rows = link_table(network, kind=kind), []
    for reason, pairs in table.groupby(column, sort=False) if len(table) else ():
        names = [f"{pair.source} → {pair.target}" for pair in pairs.itertuples()]
        more = f" and {len(names) - _MOST_PAIRS} more" * (len(names) > _MOST_PAIRS)
        which = ", ".join(names[:_MOST_PAIRS]) + more
        rows.append({heading: str(reason), "Pairs": f"{len(names):,}", "Which": which})
    return rows


def simultaneous(network: xr.Dataset) -> list[Row]:
    """The pairs that depend on each other at lag 0, clearest first."""
    table, rows = link_table(network, kind="simultaneous"), []
    for pair in table[:_MOST_PAIRS].itertuples():
        row = {"Pair": f"{pair.source} {'→' if pair.directed else '–'} {pair.target}"}
        if "simultaneous_correlation" in network:
            value = network["simultaneous_correlation"].sel(source=pair.source, target=pair.target)
            row |= {"Partial correlation": f"{float(value):.2f}", "p": _p_text(pair.p_value)}
        rows.append(row)
    return rows + [{"Pair": f"and {len(table) - len(rows)} more"}] * (len(table) > len(rows))


def _p_text(p_value: float) -> str:
    if p_value < _SMALLEST_P:
        return "< 10⁻¹⁰"
    digits, power = f"{p_value:.1e}".split("e") if p_value < 1e-3 else (f"{p_value:.2g}", "")
    return f"{digits} × 10{str(int(power)).translate(_RAISED)}" if power else digits
