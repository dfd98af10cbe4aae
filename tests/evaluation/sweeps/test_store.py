import sqlite3
import subprocess
import sys
from contextlib import closing

import numpy as np
import psutil
import pytest
import xarray as xr

import tetoolkit as te
from tetoolkit.systems import SYSTEMS

CALL = {"coupling": [0.5, 1], "n_samples": 100, "selector": "cmi", "estimator": "linear"}
CALL["max_lag"] = 2


def counted(calls, gain=1.0):
    def system(n_samples, seed, coupling):
        calls.append(seed)
        x = np.random.default_rng(seed).standard_normal((2, n_samples))
        x[1, 1:] += gain * coupling * x[0, :-1]
        return x, np.eye(2, k=1)

    return system


def test_only_unfinished_work_is_done_again(tmp_path):
    calls, options = [], CALL | {"n_realizations": 10, "workers": 1}
    for frame in te.stream_sweep(counted([]), store=tmp_path / "s", interval=0, **options):
        if frame["n_done"].sum() == 15:
            break
    resumed = te.sweep(counted(calls), store=tmp_path / "s", **options)
    assert len(calls) == 5 + 2  # and one check of each setting's data
    xr.testing.assert_identical(resumed, te.sweep(counted([]), **options))


def test_a_store_serves_more_realizations_and_fewer(tmp_path):
    calls, options = [], CALL | {"workers": 1}
    fewer = te.sweep(counted([]), store=tmp_path, n_realizations=3, **options)
    more = te.sweep(counted(calls), store=tmp_path, n_realizations=5, **options)
    assert len(calls) == 4 + 2
    xr.testing.assert_identical(more, te.sweep(counted([]), n_realizations=5, **options))
    again = te.sweep(counted([]), store=tmp_path, n_realizations=3, **options)
    xr.testing.assert_identical(again, fewer)


def test_values_that_can_be_read_only_once_resume_too(tmp_path):
    first, again = (
        te.sweep("A", **CALL | {"coupling": iter([0.5, 1])}, n_realizations=1, store=tmp_path)
        for _ in range(2)
    )
    xr.testing.assert_identical(again, first)


SCRIPT = """
import os, sys, time
import tetoolkit as te
from tetoolkit.systems import SYSTEMS

def slow(n_samples, seed, coupling):
    is_worker = os.getpid() != int(os.environ["MAIN"])
    time.sleep(0.05 if is_worker else 1)  # the script works too, and must leave jobs to the worker
    if is_worker:
        os.write(1, b"in a worker\\n")
    return SYSTEMS["A"].draw(n_samples, seed, coupling=coupling)

os.environ["MAIN"] = str(os.getpid())
te.sweep(slow, store=sys.argv[1], workers=2, n_realizations=30, **{call})
"""


def test_an_unguarded_script_is_killed_leaves_no_workers_and_resumes(tmp_path):
    def slow(n_samples, seed, coupling):
        calls.append(seed)
        return SYSTEMS["A"].draw(n_samples, seed, coupling=coupling)

    calls = []
    (tmp_path / "script.py").write_text(SCRIPT.format(call=CALL))
    command = [sys.executable, tmp_path / "script.py", tmp_path / "store"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as script:
        for _ in range(12):
            assert b"in a worker" in script.stdout.readline()
        assert psutil.Process(script.pid).children()
        script.kill()
        script.communicate(timeout=60)  # the pipe closes only when the workers are gone too
    resumed = te.sweep(slow, store=tmp_path / "store", workers=1, n_realizations=30, **CALL)
    assert 2 < len(calls) < 62
    xr.testing.assert_equal(
        resumed.drop_vars("system"),
        te.sweep("A", n_realizations=30, workers=1, **CALL).drop_vars("system"),
    )


@pytest.mark.parametrize(
    "change",
    [
        {"coupling": [1, 0.5]},
        {"seed": 1},
        {"selector": "la1"},
        {"alpha": 0.1},
        {"observation_noise": 0.1},
        {"system": counted([], gain=2.0)},
    ],
)
def test_other_settings_are_refused_and_the_store_is_untouched(tmp_path, change):
    options = CALL | {"system": counted([]), "n_realizations": 2, "store": tmp_path / "s"}
    te.sweep(**options)
    before = (tmp_path / "s").read_bytes()
    with pytest.raises(te.InputError, match=f"other settings: .*{next(iter(change))}"):
        te.sweep(**options | change)
    assert (tmp_path / "s").read_bytes() == before


def test_other_files_are_refused_and_untouched(tmp_path):
    (tmp_path / "notes").write_text("my results\n" * 100)
    with closing(sqlite3.connect(tmp_path / "database")) as database:
        database.execute("CREATE TABLE patients (name)")
    for path in list(tmp_path.iterdir()):
        before = path.read_bytes()
        with pytest.raises(te.InputError, match="Choose a new path"):
            te.sweep("A", store=path, **CALL)
        assert path.read_bytes() == before


def test_a_store_serves_one_sweep_at_a_time(tmp_path):
    with closing(te.stream_sweep("A", store=tmp_path, **CALL)) as running:
        next(running)
        with pytest.raises(te.InputError, match="Another sweep"):
            te.sweep("A", store=tmp_path, **CALL)
