import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import tetoolkit as te

X, Y, NOISE = np.random.default_rng(0).normal(size=(3, 1000))
TROUBLE = {
    "gaps": np.where(NOISE > 2, np.nan, NOISE),
    "flat": np.full(1000, 3.0),
    "copies": 5 - 2 * X,
    "ties": NOISE.round(1),
    "symbols": np.where(NOISE > 0, "up", "down"),
    "outliers": np.where(np.arange(1000) == 5, 99, NOISE),
    "drift": NOISE + np.linspace(0, 12, 1000),
    "oversampling": np.convolve(NOISE, np.hanning(30), "same"),
}


def test_a_clean_recording_has_no_findings():
    report = te.check({"x": X, "slow": lfilter([1], [1, -0.9], Y)})
    first, *_, last = repr(report).splitlines()
    assert (first, last) == ("2 channels, 1,000 samples", "- Nothing stands in the way.")


@pytest.mark.parametrize("kind", TROUBLE)
def test_each_kind_of_trouble_names_its_channel(kind):
    findings = te.check({"x": X, "y": Y, "z": TROUBLE[kind]}).findings
    assert [(finding.kind, finding.channels) for finding in findings] == [(kind, ["z"])]


@pytest.mark.parametrize(
    ("kind", "data"),
    [
        ("short", np.array([X, Y])[:, :40]),
        ("short", np.array([X, Y])[:, :2]),
        ("simultaneous", np.array([X, Y + 0.3 * X])),
        ("dependent", np.array([X, Y, -X - Y])),
        ("trials", [np.array([X, Y])[:, :600], np.array([X, Y])[:, 600:] + 5]),
    ],
)
def test_trouble_of_the_whole_recording(kind, data):
    assert te.check(data).findings[0].kind == kind


def test_names_stay_text():
    page = te.check({"x": X, "<b>Fp1</b>": X})._repr_html_()
    assert "&lt;b&gt;Fp1" in page


def test_a_seasonal_mask_leaves_the_longer_lags_without_data():
    summer = np.arange(1000) % 12 > 2
    lags, gaps = te.check(te.select({"x": X, "y": Y}, mask=summer)).findings
    assert (lags.kind, gaps.kind) == ("lags", "gaps")
    assert "at lag 3, 4, 5" in lags.message
    assert lags.remedies[0].options == {"max_lag": 2}


@pytest.mark.parametrize("kind", ["flat", "copies", "outliers", "drift"])
def test_a_remedy_removes_its_finding(kind):
    data = te.load({"x": X, "y": Y, "z": TROUBLE[kind]}, sampling_rate=100)
    (finding,) = [each for each in te.check(data).findings if each.kind == kind]
    assert finding.remedies
    for remedy in finding.remedies:
        mended = getattr(te, remedy.function)(data, **remedy.options)
        assert kind not in [each.kind for each in te.check(mended).findings]


def test_a_finding_says_when():
    days = pd.date_range("2020", periods=1000)
    (finding,) = te.check(pd.DataFrame({"z": TROUBLE["outliers"]}, days)).findings
    assert finding.span == ("2020-01-06 00:00:00",) * 2
    assert finding.remedies[1].options["start"] == "2020-01-07 00:00:00"


TIME = np.arange(1000)


@pytest.mark.parametrize(
    ("kind", "shared", "said"),
    [
        ("line", np.sin(2 * np.pi * 60 * TIME / 250), "(60 Hz, or harmonics)"),
        ("trend", TIME / 300, "trend"),
        ("step", 3.0 * (TIME >= 700), "2.8 s"),
    ],
)
def test_what_channels_share_through_the_clock(kind, shared, said):
    (finding,) = te.check(te.load({"x": X + shared, "y": Y + shared}, sampling_rate=250)).findings
    assert (finding.kind, finding.channels) == (kind, ["x", "y"])
    assert said in finding.message


def test_a_season():
    season = 2 * np.sin(2 * np.pi * TIME / 12)
    months = pd.date_range("1940", periods=1000, freq="MS")
    (finding,) = te.check(pd.DataFrame({"x": X + season, "y": Y - season}, months)).findings
    assert finding.kind == "season"
    assert "(1 year" in finding.message


@pytest.mark.parametrize("function", [te.check, te.infer_network, te.rank_drivers])
def test_a_recording_too_long_for_the_clock_controls_is_refused(function, monkeypatch):
    monkeypatch.setattr("tetoolkit._runtime.limits.free_memory", lambda: 50 << 20)
    with pytest.raises(te.InputError, match="GB of memory"):
        function(np.random.default_rng(0).normal(size=(2, 250_000)))


def test_two_spikes_can_be_masked_and_nothing_else_is_lost():
    data = te.load({"x": X, "y": np.where(np.isin(TIME, [300, 700]), Y + 40, Y)})
    (finding,) = te.check(data).findings
    assert finding.message.startswith("Values far outside")
    assert finding.remedies[0].label == "Mask 2 values"
    masked = te.select(data, **finding.remedies[0].options)
    assert np.argwhere(np.isnan(masked.values)).tolist() == [[1, 300], [1, 700]]


def test_slow_rates_are_worded_as_intervals():
    (finding,) = te.check(te.load({"z": TROUBLE["oversampling"]}, sampling_rate=1 / 600)).findings
    assert finding.remedies[0].label == "Resample to every 20 min"
