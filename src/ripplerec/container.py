"""The CPU and memory limits of a Linux container or service, from its control groups.

Versions 1 and 2 are both read. A group is bound by its own limits and by those of its parents.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

PROCESS = Path("/proc/self")


def cpu_limit() -> float:
    """How many cores' worth of time the process may use. Infinite if there is no quota."""
    limits = [math.inf]
    for group in _groups("cpu"):
        quota = _words(group, "cpu.max") or _words(group, "cpu.cfs_quota_us", "cpu.cfs_period_us")
        if quota and quota[0].isdigit():  # Else it is "max", or -1.
            limits.append(int(quota[0]) / int(quota[1]))
    return min(limits)


def memory_room() -> float:
    """How many more bytes the process may take. Infinite if there is no limit."""
    rooms = [math.inf]
    for group in _groups("memory"):
        sizes = _words(group, "memory.max", "memory.current") or _words(
            group, "memory.limit_in_bytes", "memory.usage_in_bytes"
        )
        if sizes and sizes[0].isdigit():
            rooms.append(int(sizes[0]) - int(sizes[1]) + _cached_bytes(group))
    return min(rooms)


def _cached_bytes(group: Path) -> int:
    """Cached files count as used, but the kernel drops them to make room."""
    words = _words(group, "memory.stat")
    stat = dict(zip(words[::2], map(int, words[1::2]), strict=True))
    # In version 1, only the totals include the groups below this one.
    return sum(
        stat.get(f"total_{key}", stat.get(key, 0)) for key in ("active_file", "inactive_file")
    )


def _groups(controller: str) -> Iterator[Path]:
    """The folders of the process's group and of its parents, as far up as they are mounted."""
    with suppress(OSError):  # Only Linux has these files.
        memberships = [line.split(":", 2) for line in _lines("cgroup")]
        for mount in map(str.split, _lines("mountinfo")):
            root, folder, kind, options = mount[3], Path(mount[4]), mount[-3], mount[-1].split(",")
            if kind == "cgroup2" or (kind == "cgroup" and controller in options):
                wanted = "" if kind == "cgroup2" else controller
                for _, controllers, group in memberships:
                    if wanted in controllers.split(",") and Path(group).is_relative_to(root):
                        inner = Path(group).relative_to(root)
                        yield from (folder / level for level in (inner, *inner.parents))


def _lines(name: str) -> list[str]:
    return (PROCESS / name).read_text(errors="surrogateescape").splitlines()


def _words(group: Path, *names: str) -> list[str]:
    """The words of these files in turn, or none if one is missing."""
    try:
        return [word for name in names for word in (group / name).read_text().split()]
    except OSError:
        return []
