"""How much memory this process may use."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

# For each version of Linux control groups: its name in /proc/self/cgroup, its folder, and the file with the limit.
CGROUPS = {"": ("sys/fs/cgroup", "memory.max"), "memory": ("sys/fs/cgroup/memory", "memory.limit_in_bytes")}
ROOT = Path("/")


def usable_memory() -> float:
    """In bytes, the least of the machine's memory, a container's or batch job's, and what ``ulimit -v`` leaves."""
    room = _total_memory(ROOT)
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        if (cap := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
            room = min(room, cap - process.memory_info().vms)
    return room


@cache
def _total_memory(root: Path) -> int:
    limits = [psutil.virtual_memory().total]
    for path in _limit_files(root):
        with suppress(OSError, ValueError):  # no such file, or "max"
            limits.append(int(path.read_text()))
    return min(limits)


def _limit_files(root: Path) -> Iterator[Path]:
    """Those of this process's control group and of all above it. A container sees its own group at the top."""
    with suppress(OSError):  # not Linux
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            group = Path(path.lstrip("/"))
            for name in CGROUPS.keys() & controllers.split(","):
                folder, file = CGROUPS[name]
                yield from (root / folder / each / file for each in (group, *group.parents))
