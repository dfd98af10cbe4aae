"""Two sources and a target: what they tell it alone, twice, and only together."""

from typing import Any

import xarray as xr

from tetoolkit import plot
from tetoolkit._runtime.provenance import resolve_seed
from tetoolkit.measures import decomposition
from tetoolkit.panels import calls, controls, text
from tetoolkit.panels.base import Panel
from tetoolkit.panels.canvas import Canvas
from tetoolkit.panels.worker import Frame, Frames, muted

# Each rule's label, and its source.
_RULES = {
    "xor": ("a XOR b", "a ^ b"),
    "and": ("a AND b", "a & b"),
    "sum": ("a + b", "a + b"),
    "copy": ("a alone", "a"),
    "shared": ("a copy of a, as is b", "a"),
    "both": ("both a and b", "2 * a + b"),
}
_SIMULATION = """import numpy as np
coin, other, same, lapse = np.random.default_rng({seed}).random((4, {n_samples}))
a = 1 * (coin < 0.5)
b = np.where(same < {overlap}, a, other < 0.5)
c = np.roll({rule}, 1)
c = np.where(lapse < {noise}, np.roll(c, {n_samples} // 2), c)
"""


def synergy(
    rule: str = "and",
    *,
    overlap: float | None = None,
    noise: float = 0.0,
    redundancy: str = "broja",
    n_samples: int = 4096,
    seed: int | None = 0,
) -> Panel:
    """Watch the transfer from two coins to a target split into its four parts.

    Parameters
    ----------
    rule : {"xor", "and", "sum", "copy", "shared", "both"}
        How the target ``c`` follows from the last tosses of the coins ``a`` and ``b``.
    overlap
        The share of tosses in which ``b`` just repeats ``a``: by default 1 for "shared", else 0.
    noise
        The share of steps in which ``c`` ignores the coins.
    redundancy
        As in `te.decompose`.
    n_samples, seed
        The number of tosses, and their seed.

    Returns
    -------
    Panel
        Its ``result`` is that of `te.decompose`, in bits.

    Examples
    --------
    >>> round(float(synergy("xor").result["synergistic"]), 2)
    1.0
    """
    inputs = {
        "rule": controls.choice("The target is", rule, {k: v[0] for k, v in _RULES.items()}),
        "overlap": controls.slider(
            "Overlap of a and b", float(rule == "shared") if overlap is None else overlap, 0.0, 1.0
        ),
        "noise": controls.slider("Noise", noise, 0.0, 1.0),
        "redundancy": controls.choice("Redundancy", redundancy, decomposition.REDUNDANCIES),
        "n_samples": controls.steps("Data length", n_samples, controls.LENGTHS),
    }

    def fit_overlap(change: Any) -> None:
        if "shared" in (change.old, change.new):
            inputs["overlap"].value = float(change.new == "shared")

    inputs["rule"].observe(fit_overlap, "value")
    return Synergy(inputs, resolve_seed(seed))


class Synergy(Panel):
    """The panel of `synergy`."""

    def __init__(self, inputs: dict[str, Any], seed: int) -> None:
        self._seed = seed
        self._bars, self._table = Canvas("parts", 360, zooms=False), text.Readout("parts")
        super().__init__(
            "Synergy and redundancy",
            "Two coins, a and b, drive c. What does each tell alone?",
            inputs=inputs,
            main=[self._bars, self._table],
        )

    def _write_call(self, rule: str, redundancy: str, **numbers: float) -> str:
        simulation = _SIMULATION.format(seed=self._seed, rule=_RULES[rule][1], **numbers)
        options = {"sources": ["a", "b"], "target": "c", "redundancy": redundancy, "units": "bits"}
        return simulation + calls.write("result", "decompose", "dict(a=a, b=b, c=c)", **options)

    def _compute(self, **settings: Any) -> Frames:
        """Runs the call that is shown, which holds only this module's text and numbers."""
        names: dict[str, Any] = {"te": decomposition}
        with muted():  # that b may be a copy of a is the point here
            exec(self._write_call(**settings), names)
        yield Frame(names["result"], f"{settings['n_samples']:,} tosses")

    def _draw(self, frame: Frame, settings: dict[str, Any]) -> None:
        self._bars.show(plot.decomposition(frame.result))
        self._table.show(_table(frame.result))


def _table(parts: xr.Dataset) -> str:
    values = [*parts["unique"].values, *(parts[n] for n in ("redundant", "synergistic", "total"))]
    header = ["", "unique to a", "unique to b", "redundant", "synergistic", "total"]
    return text.table(header, [["bits", *(text.number(float(v), "z.3f") for v in values)]])
