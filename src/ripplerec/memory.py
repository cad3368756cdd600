"""Refuse heavy work at once when it cannot fit in memory."""

import sys
from pathlib import Path

from ripplerec.errors import InputError

GIB = 2**30
CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def available_bytes() -> int:
    """What this process may still take, under the machine's, container's and shell's limits."""
    import psutil

    process = psutil.Process()
    used = process.memory_info()
    room = [psutil.virtual_memory().available]
    if CONTAINER_LIMIT.exists() and (limit := CONTAINER_LIMIT.read_text().strip()).isdigit():
        room.append(int(limit) - used.rss)
    if sys.platform == "linux":
        for kind, taken in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
            if (cap := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
                room.append(cap - taken)
    return max(min(room), 0)


def require_memory(needed: float, work: str, remedy: str) -> None:
    """Stop unless `needed` bytes are free. `remedy` is a sentence that names what to change."""
    if needed > GIB / 8 and needed > (free := available_bytes()):
        raise InputError(
            f"{work} needs about {needed / GIB:.1f} GiB of memory, "
            f"and {free / GIB:.1f} GiB is free. {remedy}"
        )
