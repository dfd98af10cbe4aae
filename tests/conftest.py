import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")

# A shell's background job ignores Ctrl-C, and so would the tests of interrupts and their children.
signal.signal(signal.SIGINT, signal.default_int_handler)

# The tests run in two processes, which inherit this. More threads would only get in their way.
os.environ.setdefault("OMP_NUM_THREADS", "1")

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The folder of reference values and real recordings beside the checkout."""
    if not SHARED.is_dir():
        pytest.skip("the folder ../shared, with the reference values and recordings, is absent")
    return SHARED
