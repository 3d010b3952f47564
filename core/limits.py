"""One budget of time and memory, past which a request is refused before the work starts."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from hypertempo.core.checks import positive_number
from hypertempo.core.errors import LimitError
from hypertempo.core.memory import usable_memory

ALWAYS_FITS = 1e7  # bytes; asking the system would cost more than a job this small


class Budget(NamedTuple):
    seconds: float
    gigabytes: float | None  # None is half of the usable memory


DEFAULT_BUDGET = Budget(seconds=600, gigabytes=None)

_budget = ContextVar("budget", default=DEFAULT_BUDGET)


@contextmanager
def budget(*, seconds: float | None = None, gigabytes: float | None = None) -> Iterator[None]:
    """Allow each call inside the ``with`` block more, or less, time and memory.

    Parameters
    ----------
    seconds : float, optional
        By default 600. A call's time is estimated from its number of steps on a nominal processor and is never
        read from a clock, so the same requests are answered on every machine.
    gigabytes : float, optional
        By default half of the memory that this process may use.

    Yields
    ------
    None

    Examples
    --------
    >>> with ht.budget(gigabytes=0.1):
    ...     sim.simulate(ht.Hoad({2: 1}, n=10**6), t_max=100)
    Traceback (most recent call last):
    hypertempo.core.errors.LimitError: ...
    """
    given = {"seconds": seconds, "gigabytes": gigabytes}
    changes = {name: positive_number(name, value) for name, value in given.items() if value is not None}
    token = _budget.set(_budget.get()._replace(**changes))
    try:
        yield
    finally:
        _budget.reset(token)


def current_budget() -> Budget:
    return _budget.get()


def allowed_seconds() -> float:
    """The time budget."""
    return _budget.get().seconds


def allowed_size(default: float, growth: float = 1) -> int:
    """The largest size for work that grows as ``size**growth`` and may reach `default` in the default budget.

    It serves searches and exact algebra, whose time cannot be forecast. Their defaults take seconds, not minutes,
    so that a refusal is quick.
    """
    return int(default * (allowed_seconds() / DEFAULT_BUDGET.seconds) ** (1 / growth))


def allowed_bytes() -> float:
    """The memory budget."""
    gigabytes = _budget.get().gigabytes
    return usable_memory() / 2 if gigabytes is None else gigabytes * 1e9


def check_time(seconds: float, what: str, remedy: str) -> None:
    """Refuse `what` if `seconds`, its steps times the nominal cost of one, is past the budget."""
    if seconds > allowed_seconds():
        need = f"take about {seconds:,.3g} s" if math.isfinite(seconds) else "not fit in memory or take too long"
        raise LimitError(f"{what} would {need}, and the limit is {allowed_seconds():g} s (set by ht.budget). {remedy}")


def check_memory(n_bytes: float, what: str, remedy: str) -> None:
    """Refuse `what` if `n_bytes` is past the budget."""
    if n_bytes > ALWAYS_FITS and n_bytes > allowed_bytes():
        raise LimitError(
            f"{what} would need about {n_bytes / 1e9:,.1f} GB, and the limit is {allowed_bytes() / 1e9:.1f} GB "
            f"(half of the memory, unless set by ht.budget). {remedy}"
        )


def check_size(size: float, limit: float, what: str, remedy: str) -> None:
    """Refuse a `size` above `limit`. `what` names what is counted."""
    if size > limit:
        raise LimitError(f"{what} is {size:,.12g}, past the limit of {limit:,.12g}. {remedy}")
