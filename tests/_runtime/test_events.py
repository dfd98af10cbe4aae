import threading
import warnings

import pytest

from tetoolkit._runtime import context, events
from tetoolkit._runtime.compilation import inner
from tetoolkit._runtime.cores import all_cores
from tetoolkit._runtime.errors import DataWarning
from tetoolkit._runtime.execution import run_jobs


def test_a_warning_points_at_the_users_line():
    with pytest.warns(DataWarning, match="gap") as caught:
        events.warn("A gap.")
    assert caught[0].filename == __file__


def test_a_handler_takes_the_warnings_of_its_own_work_only():
    heard = []
    with warnings.catch_warnings(record=True, action="always") as issued:
        with events.on_warning(heard.append):
            list(run_jobs(events.warn, "ab", workers=2))
            with all_cores(2):
                context.spread(events.warn, "cd")
            other = threading.Thread(target=events.warn, args=["elsewhere"])
            other.start()
            other.join()
        events.warn("later")
    assert sorted(heard) == list("abcd")
    assert [str(each.message) for each in issued] == ["elsewhere", "later"]


def test_a_handler_hears_of_compilation_in_place_of_the_log(caplog):
    def double(x):
        return 2 * x

    double.__module__, heard = events.__name__, []
    with events.on_compilation(lambda: heard.append(True)):
        inner(double).compile("int64(int64)")
    assert heard == [True]
    assert not caplog.text
