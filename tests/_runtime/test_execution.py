import _thread
import os
import threading
import time

import pytest
import scipy.linalg  # noqa: F401
from threadpoolctl import threadpool_info, threadpool_limits

from tetoolkit._runtime import context, events
from tetoolkit._runtime.errors import DataWarning, InputError
from tetoolkit._runtime.execution import run_jobs


def wait_to_be_stopped(job):
    while job:
        context.checkpoint()
        time.sleep(0.005)


def pool_threads():
    return [thread for thread in threading.enumerate() if thread.name.startswith("tetoolkit_")]


@pytest.mark.parametrize("workers", [1, 3])
@pytest.mark.parametrize("n_jobs", [0, 1, 500])
def test_every_job_comes_back_once_with_its_index(workers, n_jobs):
    results = run_jobs(str, range(n_jobs), workers=workers)
    assert sorted(results) == [(i, str(i)) for i in range(n_jobs)]


def test_closing_stops_running_jobs():
    results = run_jobs(wait_to_be_stopped, [0, 1, 1, 1], workers=2)
    assert next(results) == (0, None)
    results.close()
    assert not pool_threads()


def test_an_interrupt_stops_running_jobs():
    threading.Timer(0.2, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        list(run_jobs(wait_to_be_stopped, [1, 1, 1], workers=2))
    assert not pool_threads()


def test_the_callers_stop_condition_reaches_the_jobs():
    deadline = time.monotonic() + 0.1
    with context.stop_when(lambda: time.monotonic() > deadline), pytest.raises(context.Cancelled):
        list(run_jobs(wait_to_be_stopped, [1, 1], workers=2))


def test_an_error_is_raised_and_stops_the_rest():
    with pytest.raises(ZeroDivisionError):
        list(run_jobs(lambda job: wait_to_be_stopped(1 / job), [1, 0], workers=2))


@pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")
def test_long_python_work_runs_in_processes_whose_warnings_come_back():
    def job(_):
        events.warn("From a worker.")
        return os.getpid()

    with pytest.warns(DataWarning, match="From a worker") as caught:
        pids = dict(run_jobs(job, range(4), workers=2, python_seconds=60))
    assert pids[0] == os.getpid() != pids[1]
    assert len(caught) == 4


@pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")
def test_closing_ends_the_processes():
    results = run_jobs(
        lambda job: job in (1, 3) and time.sleep(600), range(4), workers=2, python_seconds=60
    )
    assert next(results) == (0, 0)
    results.close()


def test_a_dead_worker_gives_a_clear_error_after_the_finished_results():
    finished = []
    with pytest.raises(RuntimeError, match="worker process died"):
        finished.extend(
            run_jobs(lambda job: job == 3 and os._exit(9), range(40), workers=2, python_seconds=60)
        )
    assert {0, 2} <= dict(finished).keys()


def test_a_function_that_cannot_be_pickled_runs_on_threads():
    lock = threading.Lock()
    results = run_jobs(lambda _: lock, range(4), workers=2, python_seconds=60)
    assert [result for _, result in results] == [lock] * 4


@pytest.mark.parametrize(("progress", "shown"), [(True, True), (None, False), (False, False)])
def test_short_work_shows_progress_only_on_request(capsys, progress, shown):
    list(run_jobs(str, range(3), progress=progress, label="things"))
    assert ("things: 100%" in capsys.readouterr().err) == shown


@pytest.mark.parametrize("options", [{"workers": 0}, {"executor": 4}])
def test_bad_options_are_refused_at_once(options):
    with pytest.raises(InputError, match="workers"):
        run_jobs(str, [1], **options)


def test_jobs_have_one_blas_thread_and_the_users_number_comes_back():
    def blas_threads(job=None):
        time.sleep(0.01 * (job or 0))
        return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}

    with threadpool_limits(2):
        for workers in (2, 2, 1):
            assert [n for _, n in run_jobs(blas_threads, range(4), workers=workers)] == [{1}] * 4
            assert blas_threads() == {2}
