import html
import re
from pathlib import Path

import numpy as np
import pytest

import tetoolkit as te
from tetoolkit.network.fitted import FittedNetwork
from tetoolkit.reporting import exports, methods
from tetoolkit.reporting.methods import describe
from tetoolkit.reporting.page import report_html

NAME = "<script>alert(1)</script>"


@pytest.fixture(scope="module")
def data():
    x, noise = np.random.default_rng(0).normal(size=(2, 400))
    x[100:110] = np.nan
    return {NAME: x, "y": noise - np.roll(np.nan_to_num(x), 2)}


def test_a_report_is_one_offline_page_in_which_names_stay_text(data, tmp_path):
    network = te.infer_network(data, estimator="linear", max_lag=3)
    page = te.report(data, network, tmp_path / "report.html").read_text("utf-8")
    assert "<script" not in page
    assert set(re.findall(r'(?:src|href)="(\w+):', page)) == {"data"}
    cells = [html.unescape(cell) for cell in re.findall("<td.*?>(.*?)</td>", page)]
    assert cells[:3] == [f"{NAME} → y", "2", f"{network['te'].max():.3f}"]
    assert "100%" in cells
    assert "Missing values" in page
    assert "estimated again" not in page
    with pytest.raises(te.InputError, match="overwrite"):
        te.report(data, network, tmp_path / "report.html")


def test_an_empty_network_is_reported_with_its_drivers(data, tmp_path):
    network = te.infer_network(data, estimator="linear", max_lag=1)
    page = te.report(data, network, tmp_path / "report.html").read_text("utf-8")
    assert "0 links" in page
    assert "<h2>Drivers</h2>" in page


@pytest.mark.parametrize(
    ("options", "said", "unsaid"),
    [
        ({"correction": "fdr", "alpha": 0.1}, ["Hochberg Y (1995)", "at 0.1"], "Kraskov"),
        (
            {"selector": "la1", "estimator": te.Knn(k=4), "n_surrogates": 20, "lags": [2]},
            ["'la1'", "k = 4", "Kraskov A", "20 surrogates", "no correction", "lags of 2 "],
            "Holm",
        ),
        ({"correction": "none"}, ["not for the number of pairs", "rivals"], "Holm"),
        ({"selector": "granger"}, ["order 3", "Granger CWJ", "Holm"], "rivals"),
        ({"estimator": "knn"}, ["35%", "linear test found 1 link", "bridged gaps"], "Whittle"),
        ({"selector": "pairwise"}, ["the target's own past", "circular shifts"], "stepwise"),
    ],
)
def test_the_methods_follow_the_settings(data, options, said, unsaid):
    network = te.infer_network(data, **{"estimator": "linear", "max_lag": 3} | options)
    paragraphs, references = describe(FittedNetwork.of(data, network), {})
    text = " ".join(paragraphs + references)
    assert [words for words in said if words not in text] == []
    assert unsaid not in text


def test_the_methods_tell_what_acted_on_this_recording():
    signal = te.simulate("oscillators", n_samples=4000, mixing=0.3, trend=2)["signal"]
    signal[0, 500] = np.nan
    data = te.resample(te.select(signal, stop=3900), 50, sampling_rate=100)
    paragraphs, references = describe(FittedNetwork.of(data, te.infer_network(data)), {})
    text = " ".join(paragraphs)
    said = ["A part of", "from 100 Hz to 50 Hz", "allowed for: trend", "on a copy", "15 nats"]
    assert [words for words in said if words not in text] == []
    assert "select(" not in text and any("Whittle P" in work for work in references)


def test_the_methods_name_a_logarithm():
    data = np.exp(2 * te.simulate("chain")["signal"][:2])
    paragraphs, _ = describe(FittedNetwork.of(data, te.infer_network(data)), {})
    assert "'x1', 'x2', the regressions used the logarithm" in paragraphs[1]


def test_a_report_gives_the_hint_on_the_lags_in_words(data):
    with pytest.warns(te.DataWarning, match="larger max_lag"):
        network = te.infer_network(data, estimator="linear", max_lag=2)
    checks = report_html(data, network, stability=False).partition("<h2>Controls")[0]
    assert "the longest that was searched" in checks and "max_lag" not in checks


def test_a_network_of_the_first_release_is_described_as_it_was_made():
    files = Path(__file__).parents[1] / "released" / "files"
    data, network = (te.load(files / f"{name}.nc") for name in ("recording", "network"))
    page = report_html(data, network, stability=False)
    assert page.count("<h3>x") == network["significant"].sum() > 0
    assert "No controls ran" in page
    assert "normal scores" not in page


def test_contested_sources_are_listed_by_target():
    x, *noise = np.random.default_rng(0).normal(size=(3, 300))
    data = {"a": x, "b": x + 1e-3 * noise[0], "y": np.roll(x, 1) + noise[1]}
    with pytest.warns(te.DataWarning, match="contested"):
        network = te.infer_network(data, estimator="linear", max_lag=2, controls=False)
    assert "<td>y</td><td>2</td><td>a → y, b → y</td>" in report_html(data, network)


def test_a_report_tells_of_doubts_and_preparation_and_gives_no_advice_in_python(data):
    data = te.detrend(data | {"z": np.random.default_rng(1).normal(size=400) ** 9})
    network = te.infer_network(data, estimator="linear", max_lag=3)
    doubt = np.full((3, 3), "", dtype=object)
    doubt[0, 1], doubt[2, 1] = "could be mixing", "passes only without correction"
    page = report_html(data, network.assign(doubt=(("source", "target"), doubt)), stability=False)
    assert "In doubt: 1 further pair" in page and "<td>could be mixing</td>" in page
    assert "The recording after these steps" in page and "polynomial of order 1" in page
    assert "detrend(" not in page
    assert "far outside" in page and "te.select" not in page
    assert r"$<$script$>$alert(1)$<$/script$>$ $\rightarrow$ y & 2 &" in html.unescape(page)
    assert "& $<$ 10$^{-10}$ &" in html.unescape(page)


def test_a_network_of_regions_is_reported():
    data = te.simulate("B")
    groups = {"front": ["x1", "x2"], "back": ["x3", "x4", "x5"]}
    page = report_html(data, te.infer_network(data, estimator="linear", groups=groups))
    assert "<td>front → back</td>" in page and "<td>x3, x4, x5</td>" in page


def test_every_reference_becomes_an_entry_with_its_own_key():
    entries = exports.bibtex(methods.REFERENCES)
    assert len(set(re.findall(r"@article\{(\w+),", entries))) == len(methods.REFERENCES)
    assert "author = {Barnett, L. and Seth, A. K.}" in entries and "pages = {461--464}" in entries
