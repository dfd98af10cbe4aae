"""The sizes past which input is refused at once."""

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
_CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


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
    """The bytes that this process can still use, within its container's and its own limit."""
    import psutil

    process = psutil.Process()
    used = process.memory_info()
    free = [psutil.virtual_memory().available]
    for path in _CGROUP_LIMITS:
        with suppress(OSError, ValueError):  # no such limit, or "max"
            free.append(int(Path(path).read_text()) - used.rss)
    if hasattr(process, "rlimit"):
        address_space, _ = process.rlimit(psutil.RLIMIT_AS)
        if address_space != psutil.RLIM_INFINITY:
            free.append(address_space - used.vms)
    return max(min(free), 0)


def check_memory(n_bytes: float, what: str, remedy: str) -> None:
    """Refuse a job of ``n_bytes`` that cannot fit. ``what`` and ``remedy`` start sentences."""
    if n_bytes > _ALWAYS_FITS and n_bytes > (free := free_memory()):
        raise InputError(
            f"{what} needs about {n_bytes / 1e9:,.2f} GB of memory and {free / 1e9:,.2f} GB is "
            f"free. {remedy}"
        )
