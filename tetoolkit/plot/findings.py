"""Findings about links: intervals, curves, spectra, effects, drivers, cross maps."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import holoviews as hv
import numpy as np
import xarray as xr

from tetoolkit._runtime.errors import InputError, lookup, whole_number
from tetoolkit.data.recording import channel_indices
from tetoolkit.network.graphs import PAIR, pair_values
from tetoolkit.plot import captions, facets, lines, style

_INK = style.PALETTE[0]
_SECONDS = {"hour": 3600, "day": 86_400, "year": 365.25 * 86_400}


class _Curve(NamedTuple):
    """One link's plot: a line over a band."""

    name: str
    x: np.ndarray
    y: np.ndarray
    low: np.ndarray
    high: np.ndarray
    xlabel: str
    ylabel: str
    ylim: tuple[float, float] | None = None  # by default they hold the band and 0


def network_intervals(
    intervals: xr.Dataset,
    *,
    source: Hashable = None,
    target: Hashable = None,
    title: str = "",
    size: lines.Size | None = None,
) -> hv.Overlay:
    """Each link's TE with its interval, strongest first, and its stability beside it.

    Parameters
    ----------
    intervals
        From `tetoolkit.network_intervals`.
    source, target
        Draw only the links from or into this channel, or these.
    title, size
        Text above the plot, and the frame's size in pixels.

    Examples
    --------
    >>> import tetoolkit as te
    >>> sim = te.simulate("B")
    >>> intervals = te.network_intervals(sim, te.infer_network(sim, estimator="linear"))
    >>> len(network_intervals(intervals, target="x4").Points.I)
    2
    """
    links = _links(intervals, "intervals", "te", source, target)
    shares = [link.get("stability", np.nan) for link in links]
    notes = ["" if np.isnan(share) else f"{share:.0%}" for share in shares]
    label = f"TE (nats), {intervals.attrs['level']:.0%} interval"
    label += "; right: stability" * any(notes)
    values = np.array([[link[name] for link in links] for name in ("te", "low", "high")])
    return _ranked([link["name"] for link in links], values, notes, label, title, size)


def rank_drivers(
    drivers: xr.Dataset, *, top: int = 30, title: str = "", size: lines.Size | None = None
) -> hv.Overlay:
    """The channels by outflow, with its interval, and beside it the range of their rank.

    ``drivers`` is from `tetoolkit.rank_drivers`, and ``top`` is the most channels to draw. The
    other options are those of `network_intervals`.

    Examples
    --------
    >>> import tetoolkit as te
    >>> len(rank_drivers(te.rank_drivers(te.simulate("B")), top=3).Points.I)
    3
    """
    if not isinstance(drivers, xr.Dataset) or "outflow" not in drivers:
        raise InputError("This plot needs the result of te.rank_drivers.")
    shown = drivers.dropna("channel", subset=["outflow"]).sortby("rank")
    shown = shown.isel(channel=slice(whole_number("top", top, 1)))
    ranges = zip(shown["rank_best"].values, shown["rank_worst"].values, strict=True)
    notes = [f"{a:g}" + f"–{b:g}" * bool(a < b) for a, b in ranges]
    label = f"outflow (nats), {drivers.attrs['level']:.0%} interval; right: rank"
    values = shown[["outflow", "low", "high"]].to_dataarray().values
    return _ranked(list(captions.names(shown, "channel")), values, notes, label, title, size)


def network_response(
    response: xr.Dataset,
    *,
    source: Hashable = None,
    target: Hashable = None,
    value: str | None = None,
    title: str = "",
    size: lines.Size | None = None,
) -> hv.Overlay | hv.Layout:
    """A plot for each link, with its band: the target's mean or spread against the source.

    ``response`` is from `tetoolkit.network_response`. ``value`` is "mean" or "spread": by default
    the mean, unless the spread changes more clearly. The other options are those of
    `network_intervals`.

    Examples
    --------
    >>> import tetoolkit as te
    >>> sim = te.simulate("B")
    >>> len(network_response(te.network_response(sim, te.infer_network(sim, estimator="linear"))))
    6
    """
    lookup("value", value or "mean", dict.fromkeys(("mean", "spread")))

    def clarity(link: dict[str, Any], name: str) -> float:
        """How far the band is from holding a level line, in widths of the band."""
        low, high = link[f"{name}_low"], link[f"{name}_high"]
        return (np.nanmax(low) - np.nanmin(high)) / (np.nanmean(high - low) or 1)

    curves = []
    for link in _links(response, "response", "mean", source, target):
        is_spread = clarity(link, "spread") > max(clarity(link, "mean"), 0)
        shown, kept = value or ("spread" if is_spread else "mean"), ~np.isnan(link["source_value"])
        x, y, low, high = (
            link[n][kept] for n in ("source_value", shown, f"{shown}_low", f"{shown}_high")
        )
        change = f"{'change in' if shown == 'mean' else 'spread of'} {channel_text(link['target'])}"
        curves.append(_Curve(link["name"], x, y, low, high, channel_text(link["source"]), change))
    return _each_link(curves, title, size)


def network_spectrum(
    spectrum: xr.Dataset,
    *,
    source: Hashable = None,
    target: Hashable = None,
    title: str = "",
    size: lines.Size | None = None,
) -> hv.Overlay | hv.Layout:
    """A plot for each link of its linear TE against frequency.

    ``spectrum`` is from `tetoolkit.network_spectrum`. To zoom in, select: ``.sel(frequency=slice(0,
    40))``. The options are those of `network_intervals`.

    Examples
    --------
    >>> import tetoolkit as te
    >>> sim = te.simulate("B")
    >>> spectrum = te.network_spectrum(sim, te.infer_network(sim, estimator="linear"))
    >>> len(network_spectrum(spectrum, source="x1", target="x2").Curve.I)
    256
    """
    links = _links(spectrum, "spectrum", "te", source, target)
    x, unit = readable_frequency(spectrum)
    labels = f"frequency ({unit})", "linear TE (nats)"
    curves = [_Curve(link["name"], x, link["te"], 0 * x, link["te"], *labels) for link in links]
    return _each_link(curves, title, size)


def network_effects(
    effects: xr.Dataset,
    *,
    source: Hashable = None,
    target: Hashable = None,
    value: str = "effect",
    title: str = "",
    size: lines.Size | None = None,
) -> hv.Overlay | hv.Layout:
    """How far each target moves after one unit of a source, for the pairs that a path joins.

    ``effects`` is from `tetoolkit.network_effects`, and ``value`` is "effect", "cumulative",
    "direct" or "indirect". The other options are those of `network_intervals`.

    Examples
    --------
    >>> import tetoolkit as te
    >>> sim = te.simulate("A")
    >>> effects = te.network_effects(sim, te.infer_network(sim), horizon=10)
    >>> len(network_effects(effects, source="x2", target="x1").Curve.I)
    11
    """
    prefixes = {"effect": "", **{name: f"{name}_" for name in ("cumulative", "direct", "indirect")}}
    prefix, curves = lookup("value", value, prefixes), []
    for link in _links(effects, "effects", "effect", source, target):
        if link["effect"].any() and link["source"] != link["target"]:
            name = link["name"] + " (curved)" * bool(link["curved"])
            band = link[value], link[f"{prefix}low"], link[f"{prefix}high"]
            after = f"samples after +1 in {channel_text(link['source'])}"
            change = f"{prefix.replace('_', ' ')}change in {channel_text(link['target'])}"
            curves.append(_Curve(name, effects["horizon"].values, *band, after, change))
    return _each_link(curves, title, size)


def cross_map(
    result: xr.Dataset,
    *,
    source: Hashable = None,
    target: Hashable = None,
    title: str = "",
    size: lines.Size | None = None,
) -> hv.Overlay | hv.Layout:
    """Each pair's skill against the library's size, over a band of the skill that surrogates reach.

    ``result`` is from `tetoolkit.cross_map`. The options are those of `network_intervals`.

    Examples
    --------
    >>> import tetoolkit as te
    >>> len(cross_map(te.cross_map(te.simulate("F", n_samples=200)), source="x1"))
    2
    """
    curves = []
    for link in _links(result, "cross_map", "skill", source, target):
        name = link["name"] + (": link" if link["significant"] else ": no link")
        sizes, skill = result["library_size"].values, link["convergence"]
        band = np.full(len(sizes), -1), np.full(len(sizes), link["threshold"])
        ylim = min(skill.min(), 0) - 0.05, 1.05
        curves.append(_Curve(name, sizes, skill, *band, "library size", "skill", ylim))
    return _each_link(curves, title, size)


def readable_frequency(spectrum: xr.Dataset) -> tuple[np.ndarray, str]:
    """The frequencies and their unit, which for slow sampling is per hour, day or year."""
    frequency, rate = spectrum["frequency"], spectrum.attrs.get("sampling_rate", 1)
    if rate > 1 / 60:
        return frequency.values, frequency.attrs["units"]
    unit = "hour" if rate > 1 / 3000 else "day" if rate > 1 / (7 * _SECONDS["day"]) else "year"
    return frequency.values * _SECONDS[unit], f"cycles per {unit}"


def channel_text(name: object) -> str:
    """A channel's name, such that a numbered one is not taken for a value."""
    return f"channel {name}" if str(name).isdigit() else str(name)


def _links(result: Any, measure: str, main: str, source: Any, target: Any) -> list[dict[str, Any]]:
    """The name, the ends and the variables of each link that has a value of ``main``."""
    if not isinstance(result, xr.Dataset) or result.attrs.get("measure") != measure:
        function = measure if measure == "cross_map" else f"network_{measure}"
        raise InputError(f"This plot needs the result of te.{function}.")
    for side, wanted in zip(PAIR, (source, target), strict=True):
        result = result if side in result.dims else result.expand_dims(side)
        result = result.isel({side: channel_indices(result[side].values.tolist(), wanted)})
    absent = np.isnan(pair_values(result, main))
    cells = np.nonzero(~absent.all(axis=tuple(range(2, absent.ndim))))
    of_pairs = [name for name, values in result.items() if "source" in values.dims]
    columns = {str(name): pair_values(result, str(name))[cells] for name in of_pairs}
    columns |= {s: captions.names(result, s)[at] for s, at in zip(PAIR, cells, strict=True)}
    columns["name"] = columns["source"] + " → " + columns["target"]
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _each_link(curves: list[_Curve], title: str, size: lines.Size | None) -> Any:
    """One plot for each link, or an empty one if there is no link."""
    if len(curves) > facets.MAX_FACETS:
        raise InputError(
            f"That would be {len(curves)} plots, one for each link; {facets.MAX_FACETS} is the "
            "most. Pick some with source= or target=."
        )
    size = size or ((200, 140) if len(curves) > 1 else (360, 220))
    none, plots = np.empty(0), []
    empty = _Curve("" if title else "no links", none, none, none, none, "", "")
    for name, x, y, low, high, xlabel, ylabel, ylim in curves or [empty]:
        band = hv.Area((x, low, high), "x", ["y", "high"])
        band.opts(color=_INK, fill_alpha=0.18, line_alpha=0, backend="bokeh")
        line = style.element(hv.Curve, {"x": x, "y": y}, color=_INK, line_width=2, tools=["hover"])
        # With limits of its own, a plot keeps them when it is joined to others.
        xlim = (x[0], x[-1]) if len(x) > 1 else (0, 1)
        ylim = ylim or (1.06 * low.min(initial=0), 1.06 * high.max(initial=0) or 1)
        axes = {"xlabel": xlabel, "ylabel": ylabel, "xlim": xlim, "ylim": ylim}
        caption = ", ".join(filter(None, [title, name]))
        plots.append(lines.chart([band, line], caption, size, **axes))
    return facets.arrange(plots, facets.fit(len(plots), 3))


def _ranked(
    names: list[str], values: np.ndarray, notes: list[str], label: str, title: str, size: Any
) -> hv.Overlay:
    """A row for each name, the largest value on top, with its interval and a note at the right.

    The rows of ``values`` are the values themselves, and the two ends of their intervals.
    """
    value, _, high = values
    place = -np.argsort(np.argsort(-value, kind="stable"))
    n_rows = max(len(names), 1)
    width, height = size or (360, int(np.clip(20 * n_rows, 40, 900)))
    ends = np.concatenate([[0], value, high])
    left, span = np.nanmin(ends), np.nanmax(ends) - np.nanmin(ends) or 1
    right = left + span * (1.04 + 50 / width)
    about = list(map("{}: {:.3g} ({:.3g} to {:.3g})".format, names, *values))
    points = {"x": value, "y": place, "about": np.array(about, dtype=object)}
    notes = notes if height >= 11 * n_rows else [""] * len(notes)
    texts = {"x": np.full(len(names), right), "y": place, "text": np.array(notes, object)}
    look: Any = {"text_align": "right", "text_font_size": "11px", "text_color": style.MUTED}
    layers = [
        lines.strokes((values[1:].T, place[:, None], _INK, 2.0)),
        style.element(hv.Points, points, color=_INK, size=7, hover_tooltips="@about"),
        style.element(hv.Labels, texts, **look),
    ]
    ticks = sorted(zip(place.tolist(), map(captions.plain, names), strict=True))
    axes: Any = {"xlim": (left - 0.02 * span, right + 0.02 * span), "ylim": (0.4 - n_rows, 0.6)}
    axes |= {"xlabel": label, "ylabel": "", "yticks": ticks or [(0, "no links")]}
    return lines.chart(layers, title, (width, height), **axes)
