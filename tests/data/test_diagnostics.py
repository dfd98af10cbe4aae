import numpy as np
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
    "drift": NOISE + np.linspace(0, 5, 1000) ** 2,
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
        ("dependent", np.array([X, Y, -X - Y])),
        ("trials", [np.array([X, Y])[:, :600], np.array([X, Y])[:, 600:] + 5]),
    ],
)
def test_trouble_of_the_whole_recording(kind, data):
    assert te.check(data).findings[0].kind == kind


def test_names_stay_text():
    page = te.check({"x": X, "<b>Fp1</b>": X})._repr_html_()
    assert "&lt;b&gt;Fp1" in page
