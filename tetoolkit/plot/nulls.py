"""Tested values beside their surrogates: one test, and a scan over delays."""

from typing import Any

import holoviews as hv
import numpy as np
import xarray as xr

from tetoolkit._runtime.errors import InputError
from tetoolkit.data.messages import duration
from tetoolkit.plot import captions, lines, style


def null_distribution(
    test: xr.Dataset, *, title: str = "", size: lines.Size = (420, 240)
) -> hv.Overlay:
    """A histogram of a test's surrogates, with the observed value and the threshold.

    ``test`` is from `transfer_entropy_test` or its kin, or one lag or window of a scan. The
    ``title`` is by default the value and its p-value. ``size`` is the frame's, in pixels.

    Examples
    --------
    >>> import tetoolkit as te
    >>> test = te.transfer_entropy_test(te.simulate("switching"), source="x1", target="x2")
    >>> int(null_distribution(test).Histogram.Surrogates["count"].sum())
    100
    """
    if not isinstance(test, xr.Dataset) or "null" not in test or test["null"].ndim != 1:
        raise InputError(
            "This plot needs one test, as from te.transfer_entropy_test. From a scan, pick one "
            "lag or window with .sel()."
        )
    null, value = test["null"].dropna("surrogate").values, float(test["value"])
    low, high = np.nanmin([*null, value, np.inf]), np.nanmax([*null, value, -np.inf])
    span = high - low if high > low else 1.0
    # Bars stay wide enough to see, however far away the observed value lies.
    first, last = (null.min(), null.max()) if len(null) else (0.0, 0.0)
    width = max((last - first) / np.clip(2 * np.sqrt(len(null)), 5, 60), span / 60)
    n_bars = int((last - first) // width) + 1
    counts, edges = np.histogram(null, n_bars, (first, max(last, first + n_bars * width)))
    top = 1.1 * max(counts.max(), 1)

    def upright(at: float, label: str, **options: Any) -> hv.Curve:
        return style.element(hv.Curve, {"value": [at, at], "count": [0, top]}, label, **options)

    bars = hv.Histogram((edges, counts), kdims="value", vdims="count", label="surrogates")
    layers = [
        bars.opts(color="#b5b5b5", line_color="white", line_width=0.5, backend="bokeh"),
        upright(float(test["threshold"]), "threshold", color=style.ALARM, line_dash="dashed"),
        upright(value, "observed", color=style.PALETTE[0], line_width=3),
    ]
    return lines.chart(
        layers,
        title or f"{_pair(test)}{value:.3g}, p = {float(test['p_value']):.2g}{_explained(test)}",
        size,
        xlabel=captions.value_label(test.attrs),
        ylabel="surrogates",
        ylim=(0, top),
        padding=(0.06, 0),
        legend_position="bottom",
        legend_cols=3,
    )


def delay_scan(scan: xr.Dataset, *, title: str = "", size: lines.Size = (420, 240)) -> hv.Overlay:
    """Transfer entropy against the source's lag. Filled points are significant.

    ``scan`` is from `tetoolkit.delay_scan`. The ``title`` is by default the delay found. ``size``
    is the frame's, in pixels.

    Examples
    --------
    >>> import tetoolkit as te
    >>> scan = te.delay_scan(te.simulate("bits"), source="x1", target="x2", estimator="discrete")
    >>> len(delay_scan(scan).Scatter.I)
    10
    """
    if not isinstance(scan, xr.Dataset) or "delay" not in scan or "lag" not in scan.dims:
        raise InputError("This plot needs the result of te.delay_scan.")
    lag, value, color = scan["lag"].values, scan["value"].values, style.PALETTE[0]
    absent = xr.full_like(scan["value"], np.nan)
    typical = scan["value"] - scan.get("corrected", absent)

    def line(values: xr.DataArray, label: str, **options: Any) -> hv.Curve:
        columns = {"lag": lag, "value": values.values}
        return style.element(hv.Curve, columns, label, show_legend="null" in scan, **options)

    points = {
        "lag": lag,
        "value": value,
        "p": scan.get("p_value", absent).values,
        "fill": np.where(scan.get("significant", absent) == 1, color, "#ffffff"),
    }
    layers = [
        line(typical, "surrogates' mean", color=style.MUTED, line_width=1),
        line(scan.get("threshold", absent), "threshold", color=style.ALARM, line_dash="dashed"),
        line(scan["value"], "observed", color=color, line_width=2),
        style.element(
            hv.Scatter,
            points,
            fill_color="fill",
            line_color=color,
            size=8 if len(lag) <= 40 else 4,
            hover_tooltips=[("lag", "@lag"), ("value", "@value"), ("p", "@p")],
        ),
    ]
    delay = float(scan["delay"])
    found = "no significant lag" if np.isnan(delay) else f"peak at lag {delay:g}"
    if "delay_seconds" in scan and not np.isnan(delay):
        found += f" ({duration(float(scan['delay_seconds']))})"
    return lines.chart(
        layers,
        title or _pair(scan) + found + _explained(scan),
        size,
        lambda plot, _: plot.handles["xaxis"].ticker.update(min_interval=1),
        xlabel="source lag (samples)",
        ylabel=captions.value_label(scan.attrs),
        padding=(0.04, 0.08),
        legend_position="bottom",
        legend_cols=3,
    )


def _explained(result: xr.Dataset) -> str:
    """The end of a title: the flaws of the recording that account for a dependence."""
    flaws = dict.fromkeys(np.ravel(result.get("explained_by", "")).tolist())
    return f", explained by {listed}" if (listed := ", ".join(filter(None, flaws))) else ""


def _pair(result: xr.Dataset) -> str:
    """The start of a title."""
    return "{source} → {target}: ".format(**result.attrs) if "source" in result.attrs else ""
