import pytest

from tetoolkit._runtime import limits

V2 = "0::/slurm/job/step", "", "memory.max", "memory.current", "inactive_file"
V1 = "4:memory:/slurm/job/step", "memory", "memory.limit_in_bytes", "memory.usage_in_bytes"


@pytest.mark.parametrize("names", [V2, (*V1, "total_inactive_file")])
def test_free_memory_is_what_all_processes_of_an_enclosing_cgroup_leave(
    tmp_path, monkeypatch, names
):
    line, controller, limit, use, cached = names
    for group, size in (("slurm", "max"), ("slurm/job", 5000), ("slurm/job/step", 2**60)):
        folder = tmp_path / controller / group
        folder.mkdir(parents=True)
        for name, text in {limit: size, use: 4000, "memory.stat": f"anon 9\n{cached} 500"}.items():
            (folder / name).write_text(f"{text}\n")
    (tmp_path / "own").write_text(f"3:cpu,cpuacct:/\n{line}\n")
    monkeypatch.setattr(limits, "_OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(limits, "_CGROUPS", tmp_path)
    assert limits.free_memory() == 1500
