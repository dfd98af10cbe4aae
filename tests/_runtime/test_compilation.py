import subprocess
import sys

import pytest

KERNEL = """
from _part import constant
from tetoolkit._runtime.compilation import is_compiled, kernel

@kernel
def answer():
    return constant()

print(is_compiled(answer), answer())
"""
PART = """
from tetoolkit._runtime.compilation import inner

@inner
def constant():
    return {}
"""


def test_the_cache_is_used_until_a_module_that_the_kernel_calls_changes(tmp_path):
    def run(value):
        (tmp_path / "_part.py").write_text(PART.format(value))
        return subprocess.check_output([sys.executable, tmp_path / "script.py"], text=True).split()

    (tmp_path / "script.py").write_text(KERNEL)
    assert [run(1), run(1), run(22)] == [["False", "1"], ["True", "1"], ["False", "22"]]


def test_a_kernel_runs_when_the_disk_is_full(tmp_path):
    pytest.importorskip("resource")
    full = "import resource\nresource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))\n"
    (tmp_path / "_part.py").write_text(PART.format(7))
    (tmp_path / "script.py").write_text(full + KERNEL)
    assert (
        subprocess.check_output([sys.executable, "-B", tmp_path / "script.py"]).split()[1] == b"7"
    )
