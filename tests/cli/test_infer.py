import io
import sys
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import tetoolkit as te
from tetoolkit.cli import command, infer, main


@pytest.fixture
def pair(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    x, noise = np.random.default_rng(0).normal(size=(2, 600))
    frame = pd.DataFrame({"time_s": np.arange(600) / 250, "x": x, "<b>y": np.roll(x, 3) + noise})
    frame.to_csv("pair.csv", index=False)
    return frame


def run(line):
    return main(["infer", *line.split(), "--workers", "1"])


def test_prints_links_and_writes_result_and_plot(pair, tmp_path, capsys):
    assert run("pair.csv --k 6 --out net.nc") == 0
    link = capsys.readouterr().out.splitlines()[2].split()
    assert link[:4] + link[-3:] == ["x", "->", "<b>y", "+", "3", "12", "ms"]
    expected = te.infer_network(te.load("pair.csv"), estimator=te.Knn(k=6))
    xr.testing.assert_identical(xr.load_dataset("net.nc"), expected)
    page = (tmp_path / "net.html").read_text(encoding="utf-8")
    assert "<b>y" not in page
    assert '<script src="http' not in page
    te.plot.save(te.plot.causal_matrix(te.load("net.nc")), "again.html")


def test_options_reach_python(pair):
    options = "--start 0.2 --detrend --resample 125 --difference --lags 1 2 --targets <b>y"
    assert run(f"pair.csv {options} --estimator linear --selector la1 --seed 4 --out n.nc") == 0
    attrs = te.load("n.nc").attrs
    assert attrs["preprocessing"].count(";") == 3
    assert (attrs["sampling_rate"], attrs["seed"], attrs["targets"]) == (125, 4, "<b>y")


def test_remedies_are_spelled_as_options(pair, capsys):
    doses = pd.concat(pair.assign(subject=s, **{"the dose": d}) for s in "ab" for d in (1, 2))
    doses.assign(note="fine").to_csv("doses.csv", index=False)
    assert run("doses.csv --check") == 2
    assert "--trial subject 'the dose' if" in capsys.readouterr().err
    assert main(["infer", "doses.csv", "--check", "--trial", "subject", "the dose"]) == 0
    printed = capsys.readouterr()
    assert "4 trials" in printed.out
    assert "list it in --channels" in printed.err


def test_check_only_reports(pair, capsys):
    assert run("pair.csv --check") == 0
    assert capsys.readouterr().out.startswith("2 channels, 600 samples at 250 Hz")


@pytest.mark.parametrize("taken", ["net.nc", "net.html"])
def test_an_existing_output_is_refused_before_reading(pair, tmp_path, capsys, monkeypatch, taken):
    (tmp_path / taken).write_text("precious")
    with monkeypatch.context() as patched:
        patched.setattr(infer, "load", None)
        assert run("pair.csv --out net.nc") == 2
    assert "--overwrite" in capsys.readouterr().err
    assert (tmp_path / taken).read_text() == "precious"
    assert run("pair.csv --estimator linear --out net.nc --overwrite") == 0


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("absent.csv", "no such file"),
        ("pair.csv --selector calibrate", "Did you mean 'calibrated'"),
        ("pair.csv --selector cmi --alpha 0.01 --n-surrogates 20", "--n-surrogates 99"),
        ("pair.csv --max-lag 595", "usable"),
        ("pair.csv --max-lag five", "whole number"),
        ("pair.csv --lags -1", "whole number"),
        ("pair.csv --targets z", "Unknown channel 'z'"),
        ("pair.csv --bins 4", "takes no --bins"),
        ("pair.csv --resample 500", "lower rate"),
        ("pair.csv --out absent/net.nc", "folder"),
        ("pair.csv --out a.nc --report a.html", "another name"),
        ("pair.csv --out net.pdf", ".nc"),
        ("pair.csv --out pair.csv --overwrite", "recording itself"),
    ],
)
def test_bad_input_gives_one_line(pair, capsys, line, cause):
    assert run(line) == 2
    printed = capsys.readouterr()
    assert not printed.out
    assert printed.err.count("\n") == 1
    assert cause in printed.err


def test_a_question_about_a_column_is_answered_by_its_flags(pair, capsys):
    pair.assign(dose=np.arange(600) // 300).to_csv("dose.csv", index=False)
    assert run("dose.csv --check") == 2
    assert "--trial 'dose'; if it is a channel, with --no-trial." in capsys.readouterr().err
    assert run("dose.csv --check --no-trial") == 0
    assert capsys.readouterr().out.startswith("3 channels")


def test_a_question_about_the_header_is_answered_by_its_flag(pair, capsys):
    pair.iloc[:, -2:].set_axis([["x", "y"], ["NTU", "Grad"]], axis=1).to_csv("u.csv", index=False)
    assert run("u.csv --check") == 2
    assert "--header-row 1" in capsys.readouterr().err
    assert run("u.csv --check --header-row first") == 0
    assert "'x', 'y'" in capsys.readouterr().out


def test_links_and_the_reading_are_printed_before_a_save_fails(pair, capsys, monkeypatch):
    def full_disk(*_, **__):
        raise OSError("No space left on device")

    monkeypatch.setattr(infer, "save", full_disk)
    assert run("pair.csv --estimator linear --out net.nc") == 2
    printed, report = capsys.readouterr().out, te.check(te.load("pair.csv"))
    assert all(text in printed for text in ["1 link", report.summary, *report.reading])


def test_names_that_the_console_lacks_are_escaped(pair, capsys, monkeypatch):
    pair.rename(columns={"x": "α波"}).to_csv("greek.csv", index=False)
    console = io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True)
    with monkeypatch.context() as patched:
        patched.setattr(sys, "argv", ["tetoolkit", "infer", "greek.csv", "--check"])
        patched.setattr(sys, "stdout", console)
        patched.setattr(command, "gc", Mock())  # this process goes on to other tests
        assert (main(), capsys.readouterr().err) == (0, "")
    assert rb"\u03b1\u6ce2" in console.buffer.getvalue()


def test_a_report(pair, tmp_path):
    assert run("pair.csv --estimator linear --report r.html") == 0
    assert "600 samples at 250 Hz" in (tmp_path / "r.html").read_text(encoding="utf-8")


def test_what_is_no_link_is_listed_and_explained(tmp_path, capsys):
    mixed = te.simulate("oscillators", coupling=0, mixing=0.3, n_samples=1000)
    file = te.save(mixed["signal"], tmp_path / "mixed.nc")
    assert run(f"{file} --estimator linear") == 0
    printed, network = capsys.readouterr().out, te.infer_network(mixed, estimator="linear")
    assert "within one sample" in printed
    assert network.attrs["why_empty"].split(".")[0] in printed
    assert "--no-controls" in printed
    assert printed.count("->") >= (network["explained_by"] != "").sum() > 0
    assert run(f"{file} --estimator linear --no-controls") == 0
    assert "within one sample" not in capsys.readouterr().out


def test_many_explained_pairs_are_counted_and_not_all_listed(tmp_path, capsys):
    hummed = te.simulate("oscillators", coupling=0, hum=2, n_channels=8, n_samples=1000)
    assert run(f"{te.save(hummed['signal'], tmp_path / 'hum.nc')} --estimator linear") == 0
    n_pairs = int((te.infer_network(hummed, estimator="linear")["explained_by"] == "line").sum())
    assert f"line: {n_pairs - 6} more" in capsys.readouterr().out


def test_doubts_are_printed_apart_from_the_links():
    network = te.infer_network(te.simulate("chain"), estimator="linear")
    doubt = np.full(network["te"].shape, "", dtype=object)
    doubt[0, 1], doubt[4, 0] = "could be mixing", "passes only without correction"
    printed = "\n".join(infer._described(network.assign(doubt=(network["te"].dims, doubt)), ""))
    links, others = printed.split("No links, but in doubt:")
    assert "could be mixing" in links and "x5  ->  x1  passes only" in others
