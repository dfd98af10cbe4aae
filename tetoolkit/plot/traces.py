"""Any result over time as named traces, few enough points to draw."""

from typing import Any

import numpy as np
import xarray as xr

from tetoolkit._runtime.errors import InputError, whole_number

#: Where a result names its channels, as coordinates or attributes.
ENDS = ("source", "target", "channel")


def as_traces(flow: Any) -> xr.DataArray:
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
    flow = drawable_time(flow.transpose(..., "time"))
    first = flow.isel(time=0, drop=True)
    labels = {key: each.broadcast_like(first).values.ravel() for key, each in first.coords.items()}
    others = [dim for dim in first.dims if dim not in (*ENDS, "link")]
    names = {}
    for row in range(first.size):
        about = flow.attrs | {key: each[row] for key, each in labels.items()}
        ends = [str(about[end]) for end in ENDS if end in about]
        if first.ndim == 0 or len(set(ends)) == len(ends):
            parts = [" → ".join(ends), *(str(about.get(dim, row)) for dim in others)]
            names[row] = ", ".join(filter(None, parts))
    values = flow.values.reshape(first.size, flow.sizes["time"])[list(names)]
    coords = {"pair": np.array(list(names.values()), dtype=object), "time": flow["time"].variable}
    return xr.DataArray(values, coords, ("pair", "time"), flow.name, flow.attrs)


def drawable_time(values: xr.DataArray) -> xr.DataArray:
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
