"""Set a channel by hand, and compare what follows with what three methods had predicted."""

from typing import Any

import holoviews as hv
import xarray as xr

import tetoolkit as te
from tetoolkit._runtime.provenance import resolve_seed
from tetoolkit.panels import controls, pairs, text
from tetoolkit.panels.base import Panel
from tetoolkit.panels.canvas import Canvas
from tetoolkit.panels.worker import Frame, Frames, muted
from tetoolkit.plot import lines, style
from tetoolkit.systems.interventions import OBSTACLES

_METHODS = {"te": "Transfer entropy", "granger": "Granger's test", "cross_map": "Cross mapping"}
_CALL = """import xarray as xr
from tetoolkit.systems.interventions import intervene
world = intervene({obstacle!r}, {amount}, {channel!r}, {value}, seed={seed})
data = world["signal"].sel(channel={recorded})
result = xr.DataTree.from_dict(dict(
    world=world, te=te.infer_network(data, max_lag=3),
    granger=te.infer_network(data, max_lag=3, selector="granger"),
    cross_map=te.cross_map(data, progress=False)))"""


def intervention(
    obstacle: str = "hidden driver", *, amount: float = 1.0, seed: int | None = 0
) -> Panel:
    """Hold x or y at a value, and see whether the other moves, as three methods say it should.

    Parameters
    ----------
    obstacle : {"determinism", "slow sampling", "hidden driver", "synergy"}
        What comes between prediction and causation.
    amount, seed
        How much of it there is, from 0 (x plainly drives y) to 1, and the seed of the noise.

    Returns
    -------
    Panel
        Its ``result`` is a DataTree of both runs (``world``) and of the free run's networks
        (``te``, ``granger`` and ``cross_map``).

    Examples
    --------
    >>> float(intervention("hidden driver").result["world"]["moved"].loc["y"])
    0.0
    """
    inputs = {
        "obstacle": controls.choice("Obstacle", obstacle, {each: each for each in OBSTACLES}),
        "amount": controls.slider("Amount", amount, 0.0, 1.0),
        "recorded": controls.choice("Recorded", "xy", {"xy": "x and y", "xyz": "x, y and z"}),
        "channel": controls.choice("Hold", "x", {"x": "x", "y": "y"}),
        "value": controls.slider("At the value", 1.5, -2.0, 2.0),
        "seed": controls.steps("Seed", resolve_seed(seed), range(20)),
    }
    return Intervention(inputs)


class Intervention(Panel):
    """The panel of `intervention`."""

    def __init__(self, inputs: dict[str, Any]) -> None:
        self._runs, self._table = Canvas("runs", 320), text.Readout("verdicts")
        super().__init__(
            "Prediction and intervention",
            "Do the methods foresee what your hand does?",
            inputs=inputs,
            main=[self._runs, self._table],
        )

    def _write_call(self, recorded: str, **settings: Any) -> str:
        return _CALL.format(recorded=list(recorded), **settings)

    def _compute(self, **settings: Any) -> Frames:
        """Runs the call that is shown, which holds only this module's text and numbers."""
        names: dict[str, Any] = {"te": te}
        with muted():  # these worlds break the methods' assumptions on purpose
            exec(self._write_call(**settings), names)
            data, cell = names["data"], (0, 1) if settings["channel"] == "x" else (1, 0)
            why = pairs.why(data, names["result"]["te"].to_dataset(), cell, "Transfer entropy:")
        yield Frame(names["result"], f"{data.sizes['time']:,} samples", data=why)

    def _draw(self, frame: Frame, settings: dict[str, Any]) -> None:
        world = frame.result["world"].to_dataset().sel(time=slice(-20, 40))
        self._runs.show(hv.Layout([_both_runs(world.sel(channel=name)) for name in "xy"]))
        self._table.show(_verdicts(frame.result, settings["channel"]) + frame.data)


def _both_runs(world: xr.Dataset) -> hv.Overlay:
    def curve(run: str, label: str, **look: Any) -> hv.Curve:
        return style.element(hv.Curve, {"time": world["time"], "value": world[run]}, label, **look)

    held = curve("held", "intervened", color=style.PALETTE[4], line_width=4)
    free = curve("signal", "free", color=style.INK, line_width=1)
    axes = {"xlabel": "samples since the intervention", "ylabel": world["channel"].item()}
    return lines.chart([held, free], "", (700, 150), legend_position="right", **axes)


def _verdicts(result: xr.DataTree, source: str) -> str:
    target = "y" if source == "x" else "x"
    moved = result["world"]["moved"].loc[target].item()
    rows = [["<b>Your intervention</b>", "yes" if moved else "no", f"moves by {moved:.2f} SD"]]
    for name, label in _METHODS.items():
        pair = result[name].to_dataset().sel(source=source, target=target)
        says = bool(pair["significant"])
        verdict = ("yes" if says else "no") + ("" if says == bool(moved) else " <b>(misled)</b>")
        rows.append([label, verdict, f"p = {pair['p_value'].item():.2g}"])
    return text.table(["", f"Does {source} drive {target}?", "Evidence"], rows)
