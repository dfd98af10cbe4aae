"""One pair's way through the steps of the method."""

import holoviews as hv
import numpy as np
import xarray as xr

from tetoolkit._runtime.errors import InputError
from tetoolkit.network.explain import FLAWS
from tetoolkit.plot import lines, style

_TICKS = (1, 0.05, 1e-3, 1e-10, 1e-30, 1e-100, 1e-300)
_AXIS = "p; a link lies right of the dashed level"


def explanation(steps: xr.Dataset, *, title: str = "", size: lines.Size = (420, 190)) -> hv.Overlay:
    """A pair's p and TE after each step of `tetoolkit.explain`. The step that decided is red.

    The dashed line is the level that a link must pass. It moves to alpha at the last step, where
    p itself is corrected for the number of pairs. ``size`` is the frame's, in pixels.

    Examples
    --------
    >>> import tetoolkit as te
    >>> sim = te.simulate("chain", seed=0)
    >>> steps = te.explain(sim, te.infer_network(sim), source="x1", target="x3")
    >>> len(explanation(steps).Points.I)
    7
    """
    if not isinstance(steps, xr.Dataset) or "decided" not in steps or "step" not in steps.dims:
        raise InputError("This plot needs the result of te.explain.")
    names, decided, attrs = steps["step"].values, steps["decided"].values, steps.attrs
    x, y = _place(steps["p_value"].values), -np.arange(len(names))
    level = _place(np.where(names == "corrected", attrs["alpha"], attrs["level"]))
    right = 1.45 * np.nanmax([*x, *level])
    inks = np.select([decided, decided.cumsum() > 0], [style.ALARM, "#bbbbbb"], style.PALETTE[0])
    points = {"x": x, "y": y, "ink": inks, "p": steps["p_value"].values, "lags": steps["lags"]}
    notes = {"x": 0 * y + 0.98 * right, "y": y, "text": np.char.mod("TE %.3f", steps["te"].values)}
    edge = {"x": level.repeat(2), "y": np.add.outer(y, [0.5, -0.5]).ravel()}
    labels = [f"decided: {name}" if name == attrs["decided_by"] else name for name in names]
    layers = [
        style.element(hv.Curve, edge, color=style.INK, line_dash="dashed", line_width=1.2),
        style.element(hv.Curve, {"x": x, "y": y}, color=style.FAINT, line_width=2),
        style.element(hv.Points, points, color="ink", size=9, hover_tooltips="p @p, lags @lags"),
        style.labels(notes, 11, text_align="right"),
    ]
    return lines.chart(
        layers,
        title or f"{attrs['source']} → {attrs['target']}",
        size,
        xlim=(-0.03 * right, right),
        ylim=(y[-1] - 0.5, 0.5),
        xticks=[(float(_place(p)), f"{p:g}") for p in _TICKS],
        yticks=list(zip(y.tolist(), labels, strict=True))[::-1],
        xlabel="p, which the controls overrule" if attrs["decided_by"] == FLAWS else _AXIS,
        ylabel="",
    )


def _place(p_value: np.ndarray | float) -> np.ndarray:
    """An axis on which 0.05 and 1e-300 can both be read."""
    return np.log1p(-np.log10(np.clip(p_value, 1e-305, 1)))
