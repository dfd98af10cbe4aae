"""The sizes past which input is refused at once."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from tetoolkit._runtime.errors import InputError

MAX_POINTS = 100_000_000  # per channel, over all trials
MAX_CHANNELS = 2_000
MAX_LAG = 1_000
MAX_SURROGATES = 1_000_000
MAX_UPLOAD_BYTES = 100 * 2**20  # through a panel

# Below this size, the free memory is not looked up, since that takes longer than the job.
_ALWAYS_FITS = 64 << 20
_OWN_CGROUPS, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# By controller, for cgroups v2 and v1: the files of the limit and of the use, and what the names
# of the statistics start with.
_MEMORY_FILES = {
    "": ("memory.max", "memory.current", ""),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}


def check_size(n_channels: int, n_points: int) -> None:
    """Refuse a recording with more channels or points than the limits."""
    if n_channels > MAX_CHANNELS:
        raise InputError(
            f"The recording has {n_channels:,} channels and the limit is {MAX_CHANNELS:,}. "
            "Check that time and channels are not swapped, or select fewer channels."
        )
    if n_points > MAX_POINTS:
        raise InputError(
            f"The recording has {n_points:,} points per channel and the limit is {MAX_POINTS:,}. "
            "Select a shorter stretch."
        )


def free_memory() -> int:
    """The bytes that this process can still use, within its cgroups' limits and its own."""
    import psutil

    process = psutil.Process()
    free = [psutil.virtual_memory().available, *_free_in_cgroups()]
    if hasattr(process, "rlimit"):
        address_space, _ = process.rlimit(psutil.RLIMIT_AS)
        if address_space != psutil.RLIM_INFINITY:
            free.append(address_space - process.memory_info().vms)
    return max(min(free), 0)


def _free_in_cgroups() -> Iterator[int]:
    """What is left in each cgroup around this process: a container, a SLURM job, a service."""
    for line in _OWN_CGROUPS.read_text().splitlines() if _OWN_CGROUPS.exists() else ():
        _, controller, path = line.split(":", 2)
        own = Path(path.lstrip("/"))
        for group in (own, *own.parents) if controller in _MEMORY_FILES else ():
            folder, (limit, use, prefix) = _CGROUPS / controller / group, _MEMORY_FILES[controller]
            with suppress(OSError, ValueError):  # no such group, or the limit is "max"
                left = int((folder / limit).read_text()) - int((folder / use).read_text())
                stats = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                # The kernel gives up cached files when memory is needed.
                cached = (stats.get(f"{prefix}{kind}_file", 0) for kind in ("active", "inactive"))
                yield left + sum(map(int, cached))


def check_memory(n_bytes: float, what: str, remedy: str) -> None:
    """Refuse a job of ``n_bytes`` that cannot fit. ``what`` and ``remedy`` start sentences."""
    if n_bytes > _ALWAYS_FITS and n_bytes > (free := free_memory()):
        raise InputError(
            f"{what} needs about {n_bytes / 1e9:,.2f} GB of memory and {free / 1e9:,.2f} GB is "
            f"free. {remedy}"
        )
