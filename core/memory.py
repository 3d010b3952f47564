"""Refusing a job that would not fit in memory."""

import psutil

from hypertempo.core.errors import LimitError

ALWAYS_FITS = 1e7


def check_memory(n_bytes: float, what: str, remedy: str) -> None:
    """Refuse `what` if it needs over half of this machine's memory, or of what ``ulimit -v`` leaves."""
    if n_bytes < ALWAYS_FITS:
        return
    room = psutil.virtual_memory().total
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        if (cap := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
            room = min(room, cap - process.memory_info().vms)
    if n_bytes > room / 2:
        raise LimitError(
            f"{what} would need about {n_bytes / 1e9:,.1f} GB, and the limit here is {room / 2e9:.1f} GB "
            f"(half of the memory). {remedy}"
        )
