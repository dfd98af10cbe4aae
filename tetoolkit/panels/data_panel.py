"""A user's own recording, from the file to the links."""

from collections.abc import Hashable, Sequence
from functools import partial
from html import escape
from typing import Any

import ipywidgets as widgets
import xarray as xr

from tetoolkit import plot
from tetoolkit._runtime.errors import InputError
from tetoolkit._runtime.provenance import resolve_seed
from tetoolkit.data import warn
from tetoolkit.data.diagnostics import check
from tetoolkit.data.messages import duration
from tetoolkit.data.preprocess import resample, select
from tetoolkit.data.recording import channel_indices
from tetoolkit.estimators import Estimator
from tetoolkit.network.graphs import link_table
from tetoolkit.network.inference import infer_network
from tetoolkit.panels import calls, controls, layout, text
from tetoolkit.panels.base import Panel
from tetoolkit.panels.canvas import Canvas, Cell
from tetoolkit.panels.upload import Origin
from tetoolkit.panels.worker import Frame, Frames
from tetoolkit.selectors import Selector

# A large recording opens on a part that is quick to search.
_FIRST_CHANNELS, _FIRST_SAMPLES = 8, 4000
_LINKS_LISTED = 8
_LAGS = (*range(1, 11), 12, 15, 20, 25, 30, 40, 50)


def your_data(
    data: Any = None,
    *,
    channels: Sequence[Hashable] | None = None,
    samples: tuple[int, int] | None = None,
    max_lag: int = 5,
    selector: str | Selector = "calibrated",
    estimator: str | Estimator = "knn",
    seed: int | None = 0,
) -> Panel:
    """Infer the network of your own recording, inspect it and download it.

    Parameters
    ----------
    data
        A recording, or the path of a file. By default an example, until a file is uploaded.
    channels
        The channels chosen first; by default up to 8.
    samples
        The positions of the first and the last sample chosen; by default up to 4,000 samples.
    max_lag, selector, estimator, seed
        As in `te.infer_network`.

    Returns
    -------
    Panel
        Its ``result`` is that of `te.infer_network`.

    Examples
    --------
    >>> import tetoolkit as te
    >>> panel = your_data(te.simulate("chain"), channels=["x1", "x2"], estimator="linear")
    >>> panel.result["significant"].values
    array([[False,  True],
           [False, False]])
    """
    inputs = {
        "channels": widgets.SelectMultiple(description="Channels", rows=6),
        "samples": widgets.IntRangeSlider(description="Samples"),
        "rate": widgets.Dropdown(description="Sampling rate"),
        "max_lag": controls.steps("Largest lag", max_lag, _LAGS),
        "selector": controls.selector_choice("Method", selector),
        "estimator": controls.estimator_choice(estimator),
    }
    origin = Origin.of(data)
    _offer(inputs, origin.signal)
    if channels is not None:
        known = inputs["channels"].options
        inputs["channels"].value = [known[i] for i in channel_indices(list(known), channels)]
    if samples is not None:
        controls.assign("samples", inputs["samples"], samples)
    return YourData(origin, inputs, resolve_seed(seed))


def _offer(inputs: dict[str, Any], signal: xr.DataArray) -> None:
    """Fit the controls to a recording."""
    channels, last = signal["channel"].values.tolist(), signal.sizes["time"] - 1
    controls.set_options(inputs["channels"], channels, channels[:_FIRST_CHANNELS])
    inputs["samples"].max = last
    inputs["samples"].value = 0, min(last, _FIRST_SAMPLES - 1)
    rate = signal.attrs.get("sampling_rate")
    lower = [(_pace(rate / n), rate / n) for n in (2, 3, 4, 5, 8, 10, 20)] if rate else []
    as_recorded = f"{_pace(rate)}, as recorded" if rate else "as recorded"
    controls.set_options(inputs["rate"], [(as_recorded, 0), *lower], 0)
    layout.reveal(inputs["rate"], bool(rate))


def _pace(rate: float) -> str:
    return f"{rate:.4g} Hz" if rate >= 1 else f"every {duration(1 / rate)}"


class YourData(Panel):
    """The panel of `your_data`."""

    def __init__(self, origin: Origin, inputs: dict[str, Any], seed: int) -> None:
        self._origin: Origin | Exception = origin
        self._seed = seed
        self.upload = widgets.FileUpload(
            description="Upload a file", tooltip="Any file that te.load reads", icon=""
        ).add_class("te-primary")
        self.file_options = widgets.Text(
            description="File options", placeholder="sampling_rate=400", continuous_update=False
        )
        self._name, self._download = widgets.HTML(), widgets.HTML()
        self._signals = Canvas("signals", 190)
        self._matrix = Canvas("matrix", 260, zooms=False, on_click=self._pick)
        self._graph = Canvas("graph", 260, zooms=False)
        self._links = text.Readout("links")
        super().__init__(
            "Your data",
            "Upload a table, a workbook, or a MATLAB, NumPy or netCDF file. Then choose "
            "channels and a stretch of time.",
            inputs=inputs,
            side=[self.upload, self._name, self.file_options, *inputs.values()],
            main=[
                self._signals,
                layout.box(
                    "te-halves",
                    layout.titled("Causal matrix", "click any cell", self._matrix),
                    layout.titled("Network", "", self._graph),
                ),
                self._links,
            ],
            actions=[self._download],
        )
        self.add_class("te-notes-first")
        for control in (self.upload, self.file_options):
            control.observe(self._read_upload, "value")

    def _read_upload(self, _change: Any) -> None:
        for file in self.upload.value:
            with self._lock:
                try:
                    options = self.file_options.value
                    self._origin = Origin.uploaded(file["name"], file["content"], options)
                    _offer(self.controls, self._origin.signal)
                except Exception as error:  # shown in the panel; an observer's would be lost
                    self._origin = error
                self._picked = None
                self._restart()

    def _restart(self) -> None:
        name = self._origin.name if isinstance(self._origin, Origin) else ""
        self._name.value, self._download.value = f'<div class="te-caption">{escape(name)}</div>', ""
        super()._restart()

    def _write_call(self, channels: Any, samples: Any, rate: float, **options: Any) -> str:
        if not isinstance(origin := self._origin, Origin):
            return ""
        return "\n".join(
            [
                origin.call,
                calls.write(
                    "part", "select", "data", **_selection(origin.signal, channels, samples)
                ),
                *([calls.write("part", "resample", "part", repr(rate))] if rate else []),
                calls.write("result", "infer_network", "part", **options, seed=self._seed),
            ]
        )

    def _compute(self, channels: Any, samples: Any, rate: float, **options: Any) -> Frames:
        if not isinstance(origin := self._origin, Origin):
            raise origin
        if len(channels) < 2:
            raise InputError("Choose two or more channels: hold Ctrl, or ⌘, and click.")
        whole = origin.signal
        part = select(whole, **_selection(whole, channels, samples))
        status = (
            f"{len(channels)} of {whole.sizes['channel']} channels, "
            f"{part.sizes['time']:,} of {whole.sizes['time']:,} samples"
        )
        part = resample(part, rate) if rate else part
        findings = check(part, max_lag=options["max_lag"]).findings
        for note in (*origin.notes, *(each.message for each in findings)):
            warn(note)
        yield Frame(None, f"Searching {status}…", 0.15, part)
        network = infer_network(part, **options, seed=self._seed, progress=False)
        yield Frame(network, status, data=part)

    def _draw(self, frame: Frame, settings: dict[str, Any]) -> None:
        part, network = frame.data, frame.result
        shown = self._origin, settings["channels"]
        stretch = shown, settings["samples"], settings["rate"]
        self._signals.show_once(stretch, partial(plot.signals, part), shown)
        if network is None:
            return
        size = network.sizes["source"]
        picked = self._picked if self._picked and set(self._picked) <= set(range(size)) else None
        draw = partial(plot.causal_matrix, network, size=190)
        self._matrix.show_once(frame, draw, shown, picked)
        self._graph.show_once(frame, partial(plot.network_graph, network, size=260), shown)
        self._links.show(_link_table(network, picked))
        if not self._download.value:
            files = {"network.nc": "Network", "links.csv": "Links"}
            links = "".join(text.download(network, *each) for each in files.items())
            self._download.value = f'<div class="te-files">{links}</div>'


def _selection(signal: xr.DataArray, channels: Any, samples: Any) -> dict[str, Any]:
    """The arguments of `select`; an end of the recording needs none."""
    time = signal.get_index("time")
    ends = [
        None if at == edge else time[min(at, len(time) - 1)]
        for at, edge in zip(samples, (0, len(time) - 1), strict=True)
    ]
    is_number = time.dtype.kind in "fiu"
    start, stop = (end if end is None or is_number else str(end) for end in ends)
    return {"channels": list(channels), "start": start, "stop": stop}


def _link_table(network: xr.Dataset, picked: Cell | None) -> str:
    """The pair that was clicked, then the strongest links."""
    links = link_table(network)
    pairs = list(zip(links["source"], links["target"], strict=True))[:_LINKS_LISTED]
    rows = [_link_row(network.sel(source=source, target=target)) for source, target in pairs]
    if picked is not None and picked[0] != picked[1]:
        clicked = _link_row(network.isel(source=picked[0], target=picked[1]))
        rows = [[f"<b>{cell}</b>" for cell in clicked], *(row for row in rows if row != clicked)]
    count = f"{len(links)} link{'s' * (len(links) != 1)}"
    note = f"of which the strongest {_LINKS_LISTED}" * (len(links) > _LINKS_LISTED)
    header = ["", "lags", "TE (nats)", "p", "evidence"]
    return text.caption(count, note) + (text.table(header, rows) if rows else "")


def _link_row(pair: xr.Dataset) -> list[str]:
    lags = pair["lag"].values[pair["selected"].values]
    return [
        escape(f"{pair['source'].item()} → {pair['target'].item()}"),
        ", ".join(map(str, lags)) or "no link",
        *(
            text.number(pair[n].item(), f)
            for n, f in (("te", ".3f"), ("p_value", ".2g"), ("evidence", ".1f"))
        ),
    ]
