"""A user's own recording, from the file to the links."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import partial
from html import escape
from typing import Any, ClassVar, NamedTuple

import ipywidgets as widgets
import numpy as np
import xarray as xr

from tetoolkit import plot
from tetoolkit._runtime.context import holding
from tetoolkit._runtime.errors import InputError
from tetoolkit._runtime.events import on_warning
from tetoolkit._runtime.provenance import resolve_seed
from tetoolkit.controls.choice import NAMES, Choice, Controls
from tetoolkit.data import as_list, preprocess, warn
from tetoolkit.data.diagnostics import Finding, Remedy, check
from tetoolkit.data.messages import for_readers, pace
from tetoolkit.data.recording import channel_index, channel_indices
from tetoolkit.estimators import Estimator
from tetoolkit.estimators.symbols import number_symbols
from tetoolkit.network.graphs import PAIR
from tetoolkit.network.inference import infer_network, on_target
from tetoolkit.panels import calls, controls, layout, link_view, pairs, text
from tetoolkit.panels.base import Panel
from tetoolkit.panels.canvas import Canvas
from tetoolkit.panels.controls import assign
from tetoolkit.panels.overview import Overview
from tetoolkit.panels.upload import Origin
from tetoolkit.panels.worker import Frame, Frames
from tetoolkit.plot import captions
from tetoolkit.selectors import Selector
from tetoolkit.selectors.plan import Plan, TargetResult

# A large recording opens on a part that is quick to search.
_FIRST_CHANNELS, _FIRST_SAMPLES = 8, 4000
_LAGS = (*range(1, 11), 12, 15, 20, 25, 30, 40, 50)
_LONGEST_NAME = 26
_Options = dict[str, Any]
_PREPARATIONS = {
    "mask": "Treat values far outside the usual range as missing",
    "detrend": "Subtract a straight line",
    "difference": "Use the changes from sample to sample",
}


def your_data(
    data: Any = None,
    *,
    channels: Sequence[Hashable] | None = None,
    samples: tuple[int, int] | None = None,
    max_lag: int = 5,
    selector: str | Selector = "calibrated",
    estimator: str | Estimator = "knn",
    controls: Choice = True,
    inputs: Sequence[Hashable] | None = None,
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
    max_lag, selector, estimator, controls, inputs, seed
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
    origin, menus = Origin.of(data), _menus(max_lag, selector, estimator)
    _offer(menus, origin.signal)
    known = origin.signal["channel"].values.tolist()
    if channels is not None:
        menus["channels"].value = [known[i] for i in channel_indices(known, channels)]
    menus["inputs"].value = [known[channel_index(known, each)] for each in as_list(inputs)]
    menus["controls"].value = Controls.of(controls).names
    if samples is not None:
        assign("samples", menus["samples"], samples)
    return YourData(origin, menus, resolve_seed(seed))


def _menus(max_lag: int, selector: str | Selector, estimator: str | Estimator) -> dict[str, Any]:
    return {
        "channels": widgets.SelectMultiple(description="Channels", rows=4),
        "samples": widgets.IntRangeSlider(description="Time", readout=False),
        "rate": widgets.Dropdown(description="Rate"),
        "prepare": controls.Toggles("Prepare", _PREPARATIONS),
        "max_lag": controls.steps("Largest lag", max_lag, _LAGS),
        "selector": controls.selector_choice("Method", selector),
        "estimator": controls.estimator_choice(estimator),
        "controls": widgets.SelectMultiple(description="Controls", options=NAMES, rows=3),
        "inputs": widgets.SelectMultiple(description="Inputs", rows=2),
    }


def _offer(inputs: dict[str, Any], signal: xr.DataArray) -> None:
    """Fit the controls to a recording."""
    channels, last = signal["channel"].values.tolist(), signal.sizes["time"] - 1
    labels = captions.shortened(channels, _LONGEST_NAME)
    options = list(zip(labels, channels, strict=True))
    controls.set_options(inputs["channels"], options, channels[:_FIRST_CHANNELS])
    controls.set_options(inputs["inputs"], options, ())
    inputs["prepare"].value = ()
    controls.set_ends(inputs["samples"], (0, min(last, _FIRST_SAMPLES - 1)), 0, last)
    rate = signal.attrs.get("sampling_rate")
    lower = [(pace(rate / n), rate / n) for n in (2, 3, 4, 5, 8, 10, 20)] if rate else []
    as_recorded = f"{pace(rate)}, as recorded" if rate else "as recorded"
    controls.set_options(inputs["rate"], [(as_recorded, 0), *lower], 0)
    layout.reveal(inputs["rate"], bool(rate))


class _View(NamedTuple):
    """What a frame shows."""

    part: xr.DataArray
    findings: Sequence[Finding]
    network: xr.Dataset | None = None  # during the search, of the targets that are finished


class _Findings(widgets.Box):
    """A line for each finding, which unfolds on a click. A remedy's button calls ``apply``."""

    def __init__(self, apply: Callable[[Remedy], None]) -> None:
        super().__init__(_dom_classes=["te-findings"])
        self._apply = apply
        self._shown: Sequence[Finding] = ()

    def show(self, findings: Sequence[Finding]) -> None:
        """Replace the notes."""
        if findings is not self._shown:
            self._shown = findings
            layout.replace_children(self, [self._note(finding) for finding in findings])

    def _note(self, finding: Finding) -> widgets.Box:
        words = escape(for_readers(finding.message))
        parts = [widgets.HTML(f"<details><summary>{words}</summary></details>")]
        for remedy in finding.remedies:
            parts.append(widgets.Button(description=remedy.label, tooltip=remedy.label))
            parts[-1].on_click(lambda _, remedy=remedy: self._apply(remedy))
        return layout.box("te-finding", *parts)


class YourData(Panel):
    """The panel of `your_data`."""

    _files: ClassVar = {"network.nc": "Network", "links.csv": "Links"}

    def __init__(self, origin: Origin, inputs: dict[str, Any], seed: int) -> None:
        #: The recording, or the error from reading it.
        self.origin: Origin | Exception = origin
        self._seed, self._path = seed, origin.path
        self._first_method = {n: inputs[n].value for n in ("max_lag", "selector", "estimator")}
        self.upload = widgets.FileUpload(
            description="Upload a file", tooltip="Any file that te.load reads", icon=""
        ).add_class("te-primary")
        self.file_options = widgets.Text(
            description="File options", placeholder="sampling_rate=400", continuous_update=False
        )
        self._reading, self._stretch = widgets.HTML(), widgets.HTML()
        self._findings = _Findings(self._apply)
        self._signals = Canvas("signals", 100)
        self._overview, self._link = Overview(self._pick), link_view.LinkView()
        self._results = layout.box("te-column", self._overview, self._link)
        channels, samples, *others = inputs.values()
        self._chosen = layout.box("te-column", channels, samples, self._stretch, *others)
        super().__init__(
            "Your data",
            "Upload a table, a workbook, or a MATLAB, NumPy or netCDF file.",
            inputs=inputs,
            side=[self.upload, self.file_options, self._chosen.add_class("te-spaced")],
            main=[self._reading, self._findings, self._signals, self._results],
            can_stop=True,
        )
        self.add_class("te-notes-first")
        self.upload.observe(lambda _: self._read_file(is_new=True), "value")
        self.file_options.observe(lambda _: self._read_file(is_new=False), "value")

    def prepared(self) -> Origin | None:
        """An uploaded recording after the steps that are chosen here, if they can be taken."""
        if not (self.upload.value and isinstance(origin := self.origin, Origin)):
            return None
        steps, _ = self._steps(origin.signal, **self._run.settings)
        call = f"{_preparation(origin, steps)}\ndata = part"
        try:
            return replace(origin, signal=preprocess.prepare(origin.signal, steps), call=call)
        except InputError:
            return None

    def _read_file(self, *, is_new: bool) -> None:
        """Start afresh: nothing that was chosen for the file before applies to this one."""
        if self._is_adjusting or not (self.upload.value or self._path):
            return
        with self._adjusting():
            self._run.cancel()
            self._status.value = text.status("Reading the file…", 0, "working")
            for part in (self._reading, self._findings, self._signals, self._results):
                layout.reveal(part, False)
            if is_new:
                self.file_options.value = ""
            try:
                options = self.file_options.value
                if self._path and not self.upload.value:
                    self.origin = Origin.read(self._path, str(self._path), options)
                else:
                    (file,) = self.upload.value
                    self.origin = Origin.uploaded(file["name"], file["content"], options)
                _offer(self.controls, self.origin.signal)
                self._fit_controls()
                for name, value in self._first_method.items():
                    controls.restore(self.controls[name], value)
            except Exception as error:  # shown in the panel; an observer's would be lost
                self.origin = error

    def _apply(self, remedy: Remedy) -> None:
        """Follow a remedy by moving the control that does the same."""
        options = remedy.options
        with self._adjusting():
            if "drop" in options:
                chosen = self.controls["channels"]
                chosen.value = [each for each in chosen.value if each not in options["drop"]]
            elif "start" in options and isinstance(self.origin, Origin):
                kept = preprocess.select(self.origin.signal, **options)["time"].values[[0, -1]]
                ends = self.origin.signal.get_index("time").get_indexer(kept)
                self.controls["samples"].value = tuple(ends.tolist())
            elif "rate" in options:
                menu, rate = self.controls["rate"], options["rate"]
                rates = {value: label for label, value in menu.options} | {rate: pace(rate)}
                controls.set_options(menu, [(label, at) for at, label in rates.items()], rate)
            elif remedy.function == "infer_network":
                for name, value in options.items():
                    controls.restore(self.controls[name], value)
            else:
                self.controls["prepare"].switch("mask" if options else remedy.function, True)

    def _fit_controls(self) -> None:
        layout.reveal(self.file_options, bool(self.upload.value or self._path))
        layout.reveal(self._chosen, isinstance(self.origin, Origin))
        if isinstance(self.origin, Origin):
            signal, estimator = self.origin.signal, self.controls["estimator"]
            chosen = list(self.controls["channels"].value)
            start = signal.sel(channel=chosen).isel(time=slice(_FIRST_SAMPLES)).values
            controls.offer_estimators(estimator, has_symbols=_are_symbols(start))
            controls.offer_selectors(self.controls["selector"], estimator.value)
            self._stretch.value = text.caption("", _stretch(signal, self.controls["samples"].value))

    def _steps(self, signal: xr.DataArray, **settings: Any) -> tuple[_Options, _Options]:
        """The options of each function that prepares the recording, and those of the search."""
        steps = {"select": _selection(signal, settings["channels"], settings["samples"])}
        steps |= {"resample": {"rate": settings["rate"]}} if settings["rate"] else {}
        steps |= {name: {} for name in settings["prepare"] if name != "mask"}
        steps["select"]["mask"] = "outliers" if "mask" in settings["prepare"] else None
        method = {name: settings[name] for name in self._first_method}
        method["controls"] = None if settings["controls"] == NAMES else settings["controls"]
        method["inputs"] = [c for c in settings["inputs"] if c in settings["channels"]] or None
        given = {name: value for name, value in method.items() if value is not None}
        return steps, given | {"seed": self._seed}

    def _write_call(self, **settings: Any) -> str:
        if not isinstance(origin := self.origin, Origin):
            return ""
        steps, method = self._steps(origin.signal, **settings)
        search = calls.write("result", "infer_network", "part", **method)
        return f"{_preparation(origin, steps)}\n{search}"

    def _compute(self, **settings: Any) -> Frames:
        if not isinstance(origin := self.origin, Origin):
            raise origin
        notes = list(origin.notes)
        with on_warning(notes.append):
            frame = self._search(origin.signal, settings)
        for note in notes:
            if all(note not in finding.message for finding in frame.data.findings):
                warn(note)
        yield frame

    def _search(self, whole: xr.DataArray, settings: dict[str, Any]) -> Frame:
        """Prepare the recording and infer its network, posting a frame after each target."""
        if whole.sizes["channel"] < 2:
            raise InputError(
                "This recording has only one channel, and a link needs two. If the file has more "
                'columns, say what separates them under File options, such as separator=";".'
            )
        if len(settings["channels"]) < 2:
            raise InputError("Choose two or more channels: hold Ctrl, or ⌘, and click.")
        steps, method = self._steps(whole, **settings)
        part = preprocess.prepare(whole, steps)
        view = _View(part, check(part, max_lag=method["max_lag"]).findings)
        self._worker.post(Frame(None, f"0 of {part.sizes['channel']} targets", 0.0, view))
        n_shown, channels = 0, part["channel"].values

        def show_so_far(plan: Plan, results: dict[int, TargetResult]) -> None:
            nonlocal n_shown
            if len(results) > n_shown:  # the controls search some targets again
                n_shown, total = len(results), len(plan.targets)
                so_far = view._replace(network=_network_so_far(plan, results, channels))
                status = f"{n_shown} of {total} targets, before the controls"
                self._worker.post(Frame(None, status, n_shown / (total + 1), so_far))

        with holding(on_target, show_so_far):
            network = infer_network(part, **method, progress=False)
        status = ", ".join(
            f"{part.sizes[dim]:,} of {whole.sizes[dim]:,} {noun}"
            for dim, noun in (("channel", "channels"), ("time", "samples"))
        )
        return Frame(network, status, data=view._replace(network=network))

    def _draw(self, frame: Frame, settings: dict[str, Any]) -> None:
        part, findings, network = frame.data
        shown = self.origin, tuple(part["channel"].values.tolist())
        if isinstance(self.origin, Origin):
            self._reading.value = self.origin.description()
        self._findings.show(findings)
        self._signals.set_height(height := int(np.clip(44 + 12 * part.sizes["channel"], 104, 240)))
        traces = partial(plot.signals, part, size=(600, height - 44))
        self._signals.show_once((shown, repr(settings)), lambda: traces().opts(xlabel=""), shown)
        for each in (self._reading, self._findings, self._signals):
            layout.reveal(each, True)
        layout.reveal(self._results, network is not None)
        if network is None:
            return
        content = (shown, repr(settings), frame.status)
        cell, details = self._run.clicked, None
        if frame.result is not None:
            cell = cell or next(iter(pairs.strongest(network)), None)
        if frame.result is not None and cell is not None:
            method = {name: settings[name] for name in ("selector", "estimator")}
            describe = partial(link_view.describe, part, network, cell, **method)
            details = self._when_ready(cell, describe)
        self._overview.show(network, content, shown, cell)
        if not self._is_waiting:
            self._link.show(details)


def _network_so_far(plan: Plan, results: dict[int, TargetResult], channels: Any) -> xr.Dataset:
    """The links into the finished targets, before any controls. Other pairs count as untested."""
    links = plan.gather(results)
    variables = {name: (PAIR, getattr(links, name)) for name in ("te", "significant", "p_value")}
    coords = {**dict.fromkeys(PAIR, channels), "lag": np.arange(1, plan.rows.max_lag + 1)}
    return xr.Dataset({**variables, "selected": ((*PAIR, "lag"), links.selected)}, coords)


def _preparation(origin: Origin, steps: dict[str, Any]) -> str:
    """The source that makes ``part``."""
    lines = [
        calls.write("part", function, "part" if position else "data", **options)
        for position, (function, options) in enumerate(preprocess.in_order(steps))
    ]
    return "\n".join([origin.call, *lines])


def _are_symbols(values: np.ndarray) -> bool:
    """Whether each channel of a sample holds text, whole numbers or few distinct values."""
    try:
        return values.dtype.kind not in "f" or all(
            number_symbols(channel.ravel()).size for channel in values
        )
    except InputError:
        return False


def _stretch(signal: xr.DataArray, samples: tuple[int, int]) -> str:
    """The chosen samples as a range on the recording's own time axis."""
    ends = signal.get_index("time")[list(samples)]
    first, last = (f"{end:,.7g}" for end in ends) if ends.dtype.kind in "fiu" else ends.astype(str)
    return escape(f"{first} to {last} {signal['time'].attrs.get('units', '')}")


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
