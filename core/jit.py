"""How every numba kernel is compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first call, release the GIL, and keep the machine code on disk."""
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # no writable folder: each process compiles for itself
        compiled.enable_caching()
    return compiled


def inline(function: Function) -> Function:
    """Compile into the calling kernel, which spares a hot loop the reference counting of a call."""
    return numba.njit(inline="always", error_model="numpy")(function)
