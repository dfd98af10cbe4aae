"""`report`: gather what is known of a network, and fill in the page."""

import base64
import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import xarray as xr

from tetoolkit import plot
from tetoolkit._runtime.errors import InputError
from tetoolkit.data import Recording
from tetoolkit.data.diagnostics import check
from tetoolkit.data.messages import counted
from tetoolkit.estimators import Estimator
from tetoolkit.io.writing import as_path, atomic, check_writable
from tetoolkit.network.drivers import rank_drivers
from tetoolkit.network.fitted import FittedNetwork
from tetoolkit.network.graphs import PAIR
from tetoolkit.network.intervals import network_intervals
from tetoolkit.network.response import network_response
from tetoolkit.network.spectrum import network_spectrum
from tetoolkit.plot.static import picture
from tetoolkit.reporting import methods, tables
from tetoolkit.selectors import Selector

_MANY_CHANNELS = 16  # above this, drivers are ranked, and stability is left to be asked for
_MOST_DETAILS = 20
_SAME_TE = 0.005  # nats
_DETAIL_SIZE = 205, 140


def report(
    data: Any,
    network: xr.Dataset,
    path: str | os.PathLike[str],
    *,
    title: str | None = None,
    stability: bool | None = None,
    selector: str | Selector | None = None,
    estimator: str | Estimator | None = None,
    workers: int | None = None,
    progress: bool | None = None,
    overwrite: bool = False,
) -> Path:
    """Write a network's report: one HTML page that opens offline and prints.

    It shows how the data was read, the checks, the controls that acted, the network, each link's
    interval, curves and spectrum, and a methods section that is made from the settings used.

    Parameters
    ----------
    data
        The recording that the network came from.
    network
        From `infer_network`.
    path
        Where to write; it must end in ``.html``.
    title
        The heading.
    stability
        Whether to repeat the search on halves of the data, as `network_intervals` does. By default
        it is done for up to 16 channels.
    selector, estimator, workers, progress
        As for `network_intervals`.
    overwrite
        Whether to replace a file that exists.

    Returns
    -------
    pathlib.Path
        The file.

    Examples
    --------
    >>> import tempfile, tetoolkit as te
    >>> sim = te.simulate("switching")
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     report(sim, te.infer_network(sim, estimator="linear"), f"{folder}/report.html").name
    'report.html'
    """
    path = as_path(path)
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"A report is a web page, so {path.name!r} must end in .html.")
    check_writable(path, overwrite)
    options = {
        "selector": selector,
        "estimator": estimator,
        "workers": workers,
        "progress": progress,
    }
    page = report_html(data, network, title=title, stability=stability, **options)
    with atomic(path, overwrite) as temporary:
        temporary.write_text(page, encoding="utf-8")
    return path


def report_html(
    data: Any,
    network: xr.Dataset,
    *,
    title: str | None = None,
    stability: bool | None = None,
    **options: Any,
) -> str:
    """The page that `report` writes."""
    fitted = FittedNetwork.of(data, network, estimator=options.get("estimator"))
    recording, attrs = fitted.recording, network.attrs
    signal, is_large = recording.to_xarray(), len(recording.channels) > _MANY_CHANNELS
    if stability is None:
        stability = not is_large and bool(options.get("selector") or fitted.selector)
    is_numeric = all(len(symbols) <= 2 for symbols in recording.symbols.values())
    page: dict[str, Any] = {}
    results: dict[str, xr.Dataset] = {}
    if fitted.links:
        results["intervals"] = network_intervals(data, network, stability=stability, **options)
        if is_numeric:
            results["response"] = network_response(data, network)
            results["spectrum"] = network_spectrum(data, network)
        page |= _links(fitted, results)
    if is_numeric and (is_large or not fitted.links):
        with suppress(InputError):  # a network may need fewer rows than a ranking
            controls = attrs.get("controls", False)
            results["drivers"] = rank_drivers(signal, max_lag=fitted.max_lag, controls=controls)
            page["drivers"] = _address(plot.rank_drivers(results["drivers"]))
    page["methods"], page["references"] = methods.describe(fitted, results)
    drawn = plot.causal_matrix(network, size=760 if is_large else 280)
    name = Path(attrs["file"]).name if "file" in attrs else ""
    template = Path(__file__).with_name("page.html").read_text("utf-8")
    return jinja2.Template(template, autoescape=True).render(
        title=title or "Transfer entropy network" + f" of {name}" * bool(name),
        summary=_summary(fitted),
        reading=_reading(recording),
        signals=_address(plot.signals(replace(recording, symbols={}).to_xarray()), "png"),
        checks=_checks(signal, fitted, results),
        controls=methods.controls_that_acted(network),
        explained=tables.explained(network),
        contested=tables.contested(network),
        simultaneous=tables.simultaneous(network),
        network=_address(drawn if is_large else plot.network_graph(network, size=360) + drawn),
        has_stability=stability,
        settings=methods.settings(network),
        **page,
    )


def _address(drawn: Any, kind: str = "svg") -> str:
    """A plot as an address that holds its picture."""
    media = {"svg": "svg+xml"}.get(kind, kind)
    return f"data:image/{media};base64,{base64.b64encode(picture(drawn, kind, 192)).decode()}"


def _summary(fitted: FittedNetwork) -> str:
    summary = f"{fitted.recording.summary}: {counted(len(fitted.links), 'link')}."
    for name, verdict in (("explained_by", "Explained by a flaw"), ("contested", "Contested")):
        if count := np.count_nonzero(fitted.network.get(name, 0)):
            summary += f" {verdict}: {counted(int(count), 'further pair')}."
    return summary


def _reading(recording: Recording) -> list[str]:
    steps = recording.attrs.get("preprocessing")
    return [*recording.reading, *([f"Prepared by: {steps}."] if steps else [])]


def _checks(
    signal: xr.DataArray, fitted: FittedNetwork, results: dict[str, xr.Dataset]
) -> list[str]:
    """What `check` says of the recording, and what the search noted."""
    network = fitted.network
    lines = [finding.message for finding in check(signal, max_lag=fitted.max_lag).findings]
    lines += [network.attrs[key] for key in ("hint", "why_empty") if key in network.attrs]
    if "intervals" in results:
        gap = float(abs(results["intervals"]["te"] - network["te"]).max())
        if gap > _SAME_TE:
            lines.append(
                f"The table's TE was estimated again, and is up to {gap:.3f} nats from the "
                "matrix's. Check that the network came from this data, and from this release."
            )
    return lines


def _links(fitted: FittedNetwork, results: dict[str, xr.Dataset]) -> dict[str, Any]:
    """The table of the links, their intervals, and the plots of the strongest."""
    intervals = results["intervals"]
    links = sorted(fitted.links, key=lambda link: -intervals["te"].values[link.cell])
    rows = [tables.link_row(fitted, link, results) for link in links]
    is_shown = np.zeros(intervals["te"].shape, dtype=bool)
    details = []
    for link, row in zip(links[:_MOST_DETAILS], rows, strict=False):
        is_shown[link.cell] = True
        if "response" in results:
            cell = dict(zip(PAIR, link.cell, strict=True))
            response, spectrum = (results[name].isel(cell) for name in ("response", "spectrum"))
            drawn = (
                plot.network_response(response, value="mean", size=_DETAIL_SIZE)
                + plot.network_response(response, value="spread", size=_DETAIL_SIZE)
                + plot.network_spectrum(spectrum, size=_DETAIL_SIZE)
            )
            caption = tables.link_caption(fitted, link, spectrum)
            details.append({"name": row["Link"], "picture": _address(drawn), "caption": caption})
    strongest = plot.network_intervals(intervals.where(xr.DataArray(is_shown, dims=PAIR)))
    return {"links": rows, "intervals": _address(strongest), "details": details}
