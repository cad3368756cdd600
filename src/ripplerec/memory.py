"""Refuse heavy work at once when it cannot fit in memory."""

import sys

from ripplerec import container
from ripplerec.errors import InputError

GIB = 2**30


def available_bytes() -> int:
    """What this process may still take, under the machine's, container's and shell's limits."""
    import psutil

    process = psutil.Process()
    used = process.memory_info()
    room = [psutil.virtual_memory().available, container.memory_room()]
    if sys.platform == "linux":
        for kind, taken in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
            if (cap := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
                room.append(cap - taken)
    return int(max(min(room), 0))


def require_memory(needed: float, work: str, remedy: str) -> None:
    """Stop unless `needed` bytes are free. `remedy` is a sentence that names what to change."""
    if needed > GIB / 8 and needed > (free := available_bytes()):
        raise InputError(
            f"{work} needs about {needed / GIB:.1f} GiB of memory, "
            f"and {free / GIB:.1f} GiB is free. {remedy}"
        )
