"""Information flow in time: under the signals, and as a map of pairs."""

from dataclasses import replace
from typing import Any

import holoviews as hv
import numpy as np
import xarray as xr
from bokeh.models import BasicTickFormatter

from tetoolkit._runtime.errors import InputError, whole_number
from tetoolkit.data import as_recording
from tetoolkit.plot import captions, facets, lines, style
from tetoolkit.plot.channels import signals
from tetoolkit.plot.heatmaps import color_limits, named_ticks

_MOST_COLUMNS = 1400  # two for each pixel
_MOST_PIXELS = 500_000
_ENDS = ("source", "target", "channel")  # the coordinates or attributes that name channels
_SHADE = "#fff1cc"
_LEFT_MARGIN = 90  # pixels


def local_flow(
    flow: xr.DataArray | xr.Dataset,
    data: Any = None,
    *,
    smooth: int | None = None,
    title: str = "",
    size: lines.Size = (700, 180),
) -> hv.Overlay | hv.Layout:
    """Local or windowed flow against time, under the signals that it came from.

    Parameters
    ----------
    flow
        A local result, of up to 12 pairs, or one of `windowed_transfer_entropy`, which is drawn
        with its threshold. Trials are averaged.
    data
        The recording, to draw above on the same time axis, in a Layout. Where a simulation's
        coupling is on, the flow is shaded.
    smooth
        The samples in the running mean of local values; by default a thirtieth of all. One
        pair's own values stay in grey behind it. Long series are averaged down to the width of
        the plot, so select a time range to see every sample.
    title, size
        Text above the plot, and the width and height of the flow's frame, in pixels.

    Examples
    --------
    >>> import tetoolkit as te
    >>> sim = te.simulate("switching")
    >>> flow = te.transfer_entropy(sim, source="x1", target="x2", local=True)
    >>> len(local_flow(flow, sim))
    2
    """
    traces = _as_traces(flow)
    if len(traces) > len(style.PALETTE):
        raise InputError(
            f"{len(traces)} pairs are too many for lines. Use te.plot.flow_map, or .sel() a few."
        )
    is_windowed = isinstance(flow, xr.Dataset) and "value" in flow
    time, raw = reduced(traces, 1, _MOST_COLUMNS)
    _, means = reduced(traces, smooth or (1 if is_windowed else None), _MOST_COLUMNS)
    behind, marked = np.full(len(time), np.nan), np.zeros(means.shape, bool)
    if is_windowed and "threshold" in flow:
        behind = reduced(_as_traces(flow["threshold"]), 1, _MOST_COLUMNS)[1][0]
        marked = means > behind
    elif len(traces) == 1 and not is_windowed:
        behind = raw[0]
    colors = dict(zip(captions.names(traces, "pair"), style.PALETTE, strict=False))
    shown = behind[np.isfinite(behind)] if np.isfinite(behind).any() else [0.0]
    limits = np.append(means, [0, *np.quantile(shown, [0, 1] if is_windowed else [0.15, 0.85])])
    low, high = np.nanmin(limits), np.nanmax(limits)
    margin = 0.08 * (high - low) or 1.0
    ylim = low - margin, high + margin
    layers = [
        _on_periods(data, time, ylim, is_windowed=is_windowed),
        style.element(
            hv.Curve,
            {"time": time, "flow": behind},
            color=style.ALARM if is_windowed else "#dcdcdc",
            line_dash="dashed" if is_windowed else "solid",
            line_width=1,
        ),
        hv.HLine(0).opts(color=style.MUTED, line_width=0.7, backend="bokeh"),
    ]
    for (name, color), mean, is_marked in zip(colors.items(), means, marked, strict=True):
        look = {"color": color, "line_width": 2, "tools": ["hover"], "show_legend": len(colors) > 1}
        layers.append(style.element(hv.Curve, {"time": time, "flow": mean}, name, **look))
        if is_windowed:
            dots = {"time": time[is_marked], "flow": mean[is_marked]}
            layers.append(style.element(hv.Scatter, dots, color=color, size=6))
    title = title or (next(iter(colors)) if len(colors) == 1 else "")
    drawn = lines.chart(
        layers,
        title,
        size,
        _plain_numbers,
        xlabel=captions.time_label(traces["time"]),
        ylabel=_value_label(traces),
        ylim=ylim,
        legend_position="bottom",
        legend_cols=4,
    )
    return _under_signals(drawn, flow, data, title, size[0])


def flow_map(
    flow: xr.DataArray | xr.Dataset,
    data: Any = None,
    *,
    smooth: int | None = None,
    title: str = "",
    size: lines.Size | None = None,
) -> hv.Image | hv.Layout:
    """Local flow as colour, with a row for each pair.

    ``flow`` is from `network_flow` or `normalized_transfer_entropy`. The options are those of
    `local_flow`.

    Examples
    --------
    >>> import tetoolkit as te
    >>> flow = te.normalized_transfer_entropy(te.simulate("switching_symbols"), local=True)
    >>> flow_map(flow).data.shape
    (2, 512)
    """
    traces = _as_traces(flow)
    n_rows = max(len(traces), 1)
    time, means = reduced(traces, smooth, min(_MOST_COLUMNS, max(100, _MOST_PIXELS // n_rows)))
    half = (time[-1] - time[0]) / max(1, len(time) - 1) / 2 if len(time) > 1 else 1
    _, reach = color_limits(means)
    width, height = size or (700, int(np.clip(26 * n_rows, 80, 700)))
    names = list(captions.names(traces, "pair")) or ["no links"]
    image = hv.Image(
        means.astype(np.float32) if len(traces) else np.zeros((1, len(time))),
        ["time", "pair"],
        "flow",
        bounds=(time[0] - half, 0.5 - n_rows, time[-1] + half, 0.5),
    )
    options = style.figure(
        title,
        width,
        height,
        _plain_numbers,
        named_ticks("yaxis", names, height, step=-1),
        **style.color_scale(_value_label(traces), (-reach, reach), style.DIVERGING),
        colorbar=True,
        hover_tooltips=[("flow", "@image")],
        xlabel=captions.time_label(traces["time"]),
        ylabel="",
    )
    return _under_signals(image.opts(**options), flow, data, title, width)


def _as_traces(flow: Any) -> xr.DataArray:
    """A result over ``(pair, time)``, averaged over trials, without a channel's flow to itself."""
    if isinstance(flow, xr.Dataset) and (found := [n for n in ("value", "te", *flow) if n in flow]):
        flow = flow[found[0]].assign_attrs(flow.attrs | flow[found[0]].attrs)
    if not isinstance(flow, xr.DataArray) or not flow.sizes.get("time"):
        raise InputError(
            "This plot needs a result over time. Pass local=True to the measure, or use "
            "te.windowed_transfer_entropy or te.network_flow."
        )
    if "trial" in flow.dims:
        flow = flow.mean("trial", keep_attrs=True)
    flow = _drawable_time(flow.transpose(..., "time"))
    first = flow.isel(time=0, drop=True)
    labels = {key: each.broadcast_like(first).values.ravel() for key, each in first.coords.items()}
    others = [dim for dim in first.dims if dim not in (*_ENDS, "link")]
    names = {}
    for row in range(first.size):
        about = flow.attrs | {key: each[row] for key, each in labels.items()}
        ends = [str(about[end]) for end in _ENDS if end in about]
        if first.ndim == 0 or len(set(ends)) == len(ends):
            parts = [" → ".join(ends), *(str(about.get(dim, row)) for dim in others)]
            names[row] = ", ".join(filter(None, parts))
    values = flow.values.reshape(first.size, flow.sizes["time"])[list(names)]
    coords = {"pair": np.array(list(names.values()), dtype=object), "time": flow["time"].variable}
    return xr.DataArray(values, coords, ("pair", "time"), flow.name, flow.attrs)


def _drawable_time(values: xr.DataArray) -> xr.DataArray:
    """``values`` with durations, for which Bokeh has no axis, as seconds."""
    if values["time"].dtype.kind != "m":
        return values
    seconds = values["time"].values / np.timedelta64(1, "s")
    return values.assign_coords(time=("time", seconds, {"units": "s"}))


def reduced(traces: xr.DataArray, smooth: int | None, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Times, at most ``most``, and the mean of the ``smooth`` samples or more around each.

    A time within a gap gets NaN, since its mean would rest on the few values at the gap's edge.
    """
    n_times = traces.sizes["time"]
    smooth = max(1, n_times // 30) if smooth is None else whole_number("smooth", smooth, 1)
    places = np.linspace(0, n_times - 1, min(most, n_times)).round().astype(int)
    spacing = -(-n_times // most)
    (first, last), (own_first, own_last) = (
        np.clip([places - width // 2, places - width // 2 + width], 0, n_times)
        for width in (max(smooth, spacing), spacing)
    )
    means = np.full((len(traces), len(places)), np.nan)
    for mean, values in zip(means, traces.values, strict=True):
        total, count = (np.append(0, np.nancumsum(each)) for each in (values, ~np.isnan(values)))
        has_value = count[own_last] > count[own_first]
        np.divide(total[last] - total[first], count[last] - count[first], out=mean, where=has_value)
    return traces["time"].values[places], means


def _on_periods(
    data: Any, time: np.ndarray, ylim: tuple[float, float], *, is_windowed: bool
) -> hv.Rectangles:
    starts = ends = time[:0]
    if isinstance(data, xr.Dataset) and "coupled" in data:
        # Windows reach beyond their middles, to the ends of the recording.
        is_on = data["coupled"].sel(time=slice(None) if is_windowed else slice(time[0], time[-1]))
        edges = np.flatnonzero(np.diff(is_on.values.astype(int), prepend=0, append=0))
        starts, ends = is_on["time"].values[edges[::2]], is_on["time"].values[edges[1::2] - 1]
    reach = 1000 * (ylim[1] - ylim[0])  # the shading fills the frame even if its limits are widened
    bottom, top = (np.full(len(starts), level) for level in (ylim[0] - reach, ylim[1] + reach))
    corners = {"time": starts, "flow": bottom, "end": ends, "top": top}
    return style.element(hv.Rectangles, corners, color=_SHADE, line_color=None)


def _under_signals(plot: Any, flow: Any, data: Any, title: str, width: int) -> Any:
    """``plot`` below the channels that it is about, with one time axis for both."""
    if data is None:
        return plot
    ends = [flow.coords.get(end, flow.attrs.get(end, [])) for end in _ENDS]
    channels = [name for each in ends for name in np.ravel(each).tolist()]
    above = replace(as_recording(data, channels=channels or None), symbols={}).to_xarray()
    if "trial" in above.dims:
        chosen = np.ravel(flow.coords.get("trial", above["trial"]))
        above = above.sel(trial=chosen).mean("trial", keep_attrs=True)
    if "window" not in flow.attrs:
        above = above.sel(time=slice(*flow["time"].values[[0, -1]]))
    height = int(np.clip(50 * above.sizes["channel"], 100, 400))
    top = signals(_drawable_time(above), title=title, size=(width, height))
    top.opts(xaxis=None, backend="bokeh")

    # HoloViews would link every axis of the same name on the page, so the hooks link these two.
    ranges: list[Any] = []
    longest = max(captions.width(name[:24]) for name in captions.names(above, "channel"))
    margin = int(max(_LEFT_MARGIN, 1.1 * longest + 10))

    def lead(shown: Any, _element: Any) -> None:
        shown.state.min_border_left = margin
        ranges[:] = [shown.state.x_range]

    def follow(shown: Any, _element: Any) -> None:
        shown.state.min_border_left = margin
        if ranges:
            shown.state.x_range = ranges.pop()

    for each, hook in ((top, lead), (plot, follow)):
        each.opts(hooks=[*each.opts.get(backend="bokeh").kwargs["hooks"], hook], backend="bokeh")
    return facets.arrange([top, plot.opts(title="", backend="bokeh")], 1)


def _plain_numbers(plot: Any, _element: Any) -> None:
    """A hook that writes 200000 for 2.000e+5."""
    for axis in plot.state.axis:
        if isinstance(axis.formatter, BasicTickFormatter):
            axis.formatter.use_scientific = False


def _value_label(traces: xr.DataArray) -> str:
    """Each of Choi's terms goes by its own name, and other results by their measure's."""
    is_term = traces.attrs.get("measure") == "normalized transfer entropy"
    return captions.value_label(traces.attrs | ({"measure": traces.name} if is_term else {}))
