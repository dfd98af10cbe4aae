"""`report`: gather what is known of a network, and fill in the page."""

import base64
import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import jinja2
import xarray as xr

from tetoolkit import plot
from tetoolkit._runtime.errors import InputError, as_path
from tetoolkit._runtime.events import on_warning
from tetoolkit.data import as_recording
from tetoolkit.data.diagnostics import check
from tetoolkit.data.messages import counted, for_readers
from tetoolkit.estimators import Estimator
from tetoolkit.io.writing import atomic, check_writable
from tetoolkit.network.drivers import rank_drivers
from tetoolkit.network.effects import network_effects
from tetoolkit.network.fitted import FittedNetwork
from tetoolkit.network.graphs import PAIR, check_network, link_table, pairs_of_kind
from tetoolkit.network.intervals import network_intervals
from tetoolkit.network.response import network_response
from tetoolkit.network.spectrum import network_spectrum
from tetoolkit.plot.captions import shortened
from tetoolkit.plot.static import picture, pictures
from tetoolkit.reporting import exports, methods, tables
from tetoolkit.selectors import Selector

_PAGE = jinja2.Template(Path(__file__).with_name("page.html").read_text("utf-8"), autoescape=True)
_MANY_CHANNELS = 16  # above this, drivers are ranked, and stability is left to be asked for
_MANY_VALUES = 50_000  # above this too, stability is left to be asked for
_MOST_DETAILS, _LONGEST_LABEL = 20, 28
_SAME_TE = 0.005  # nats
_DETAIL_SIZE = 150, 130
_OTHER_PAIRS = {"explained": "Explained by a flaw", "contested": "Contested", "doubted": "In doubt"}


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
    interval, effect, curves and spectrum, and a methods section made from the steps that acted.
    It offers its table as LaTeX and its references as BibTeX.

    Parameters
    ----------
    data
        The recording that the network came from.
    network
        From `infer_network`. Links between regions have no intervals, curves or spectra.
    path
        Where to write; it must end in ``.html``.
    title
        The heading.
    stability
        Whether to repeat the search on halves of the data, as `network_intervals` does. By default
        it is done for up to 16 channels and 50,000 values, since it costs about 15 networks.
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
    options = {"selector": selector, "estimator": estimator, "workers": workers}
    page = report_html(data, network, title, stability, **options, progress=progress)
    with atomic(path, overwrite) as temporary:
        temporary.write_text(page, encoding="utf-8")
    return path


def report_html(
    data: Any,
    network: xr.Dataset,
    title: str | None = None,
    stability: bool | None = None,
    **options: Any,
) -> str:
    """The page that `report` writes."""
    check_network(network)
    attrs, links = network.attrs, link_table(network)
    if regions := json.loads(attrs.get("groups", "{}")):
        members = as_recording(data, channels=[name for each in regions.values() for name in each])
        fitted = FittedNetwork(network, members, None, options.get("estimator"))
    else:
        fitted = FittedNetwork.of(data, network, estimator=options.get("estimator"))
    recording = fitted.recording
    signal, is_large = recording.to_xarray(), network.sizes["source"] > _MANY_CHANNELS
    if stability is None:
        is_quick = not is_large and signal.count() <= _MANY_VALUES
        stability = bool(is_quick and (options.get("selector") or fitted.selector))
    page: dict[str, Any] = {}
    results: dict[str, xr.Dataset] = {}
    if len(links) and not regions:
        results["intervals"] = network_intervals(recording, network, stability=stability, **options)
        if not recording.unordered:
            with on_warning(lambda _: None):  # the table marks the links that are curved
                results["effects"] = network_effects(recording, network, held=True)
            results["response"] = network_response(recording, network)
            results["spectrum"] = network_spectrum(recording, network)
        page |= _link_figures(fitted, results)
    if not recording.unordered and not regions and (is_large or not len(links)):
        with suppress(InputError):  # a network may need fewer rows than a ranking
            controls = attrs.get("controls", False)
            results["drivers"] = rank_drivers(signal, max_lag=fitted.max_lag, controls=controls)
            page["drivers"] = _address(picture(plot.rank_drivers(results["drivers"])))
    page["methods"], references = methods.describe(fitted, results)
    rows = tables.links(network, results)
    drawn = [plot.causal_matrix(network, size=760 if is_large else 280)]
    if not is_large:
        drawn.insert(0, plot.network_graph(network, size=260 + 20 * network.sizes["source"]))
    prepared = methods.preparation(recording.attrs.get("preprocessing", ""))
    name = Path(attrs["file"]).name if "file" in attrs else ""
    return _PAGE.render(
        title=title or "Transfer entropy network" + f" of {name}" * bool(name),
        summary=_summary(fitted),
        reading=[*recording.reading, *prepared],
        regions=[{"Region": k, "Channels": ", ".join(v)} for k, v in regions.items()],
        signals=_address(picture(plot.signals(recording), dpi=192)),
        is_prepared=bool(prepared),
        checks=[for_readers(line) for line in _checks(signal, fitted, results)],
        controls=methods.controls_that_acted(network),
        explained=tables.by_reason(network, "explained", "explained_by", "Explained by"),
        contested=tables.by_reason(network, "contested", "target", "Target"),
        doubted=tables.by_reason(network, "doubted", "doubt", "Doubt"),
        simultaneous=tables.simultaneous(network),
        network=[_address(picture(each)) for each in drawn],
        links=rows,
        latex=rows and exports.latex_table(rows),
        references=references,
        bibtex=exports.bibtex(references),
        has_stability=stability,
        settings=methods.settings(network),
        **page,
    )


def _address(svg: bytes) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}"


def _summary(fitted: FittedNetwork) -> str:
    counts = {k: int(pairs_of_kind(fitted.network, k).sum()) for k in ("lagged", *_OTHER_PAIRS)}
    summary = f"{fitted.recording.summary}: {counted(counts['lagged'], 'link')}."
    for kind, verdict in _OTHER_PAIRS.items():
        summary += f" {verdict}: {counted(counts[kind], 'further pair')}." * bool(counts[kind])
    return summary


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


def _link_figures(fitted: FittedNetwork, results: dict[str, xr.Dataset]) -> dict[str, Any]:
    """The intervals, curves and spectra of the strongest links, with names that fit their axes."""
    te = fitted.network["te"].transpose(*PAIR)
    links = sorted(fitted.links, key=lambda link: -te.values[link.cell])[:_MOST_DETAILS]
    names = {side: shortened(te[side].values, _LONGEST_LABEL) for side in PAIR}
    short = {name: result.assign_coords(names) for name, result in results.items()}
    is_shown = xr.DataArray(te.values >= te.values[links[-1].cell], dims=PAIR)
    strongest = plot.network_intervals(short["intervals"].where(is_shown))
    details, rows = [], []
    for link in links if "response" in results else ():
        cell = dict(zip(PAIR, link.cell, strict=True))
        response, spectrum = (short[name].isel(cell) for name in ("response", "spectrum"))
        row = [
            plot.network_response(response, value=value, size=_DETAIL_SIZE).opts(ylabel=label)
            for value, label in (("mean", "target’s change"), ("spread", "target’s spread"))
        ]
        effect = plot.network_effects(short["effects"].isel(cell), size=_DETAIL_SIZE)
        row.insert(0, effect.opts(xlabel="samples after one unit", ylabel="effect"))
        row.append(plot.network_spectrum(spectrum, size=_DETAIL_SIZE))
        rows.append([each.opts(title="") for each in row])
        details.append((link.name, tables.link_caption(fitted, link, spectrum)))
    return {
        "intervals": _address(picture(strongest)),
        "details": list(zip(details, map(_address, pictures(rows)), strict=True)),
    }
