"""How much memory this process may use."""

import psutil


def usable_memory() -> float:
    """The machine's memory in bytes, or what ``ulimit -v`` leaves of it."""
    room = psutil.virtual_memory().total
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        if (cap := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
            room = min(room, cap - process.memory_info().vms)
    return room
