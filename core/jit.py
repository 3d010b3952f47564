"""How every numba kernel is compiled and called."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.extending import intrinsic, overload, register_jitable

from hypertempo.core.interrupts import call_uninterrupted
from hypertempo.core.kernel_cache import KernelCache
from hypertempo.core.progress import notice

Function = TypeVar("Function", bound=Callable[..., Any])

OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}  # nothing calls a kernel from C
SAME_WAIT_SECONDS = 5  # compilations that follow within this time are announced as one


def kernel(function: Function) -> Function:
    """Compile on first call, release the GIL, and keep the machine code on disk."""
    if numba.config.DISABLE_JIT:
        return _interpreted(function)

    @cache
    def load() -> Callable[..., Any]:
        # Not at import, when the names that the kernel uses may not be defined yet.
        with suppress(RuntimeError, OSError):  # no usable folder: each process compiles for itself
            return KernelCache(function, OPTIONS).call
        return numba.njit(**OPTIONS)(function)

    @wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        # numba converts arguments and results in Python code, where a KeyboardInterrupt can crash it.
        return call_uninterrupted(load(), *args, **kwargs)

    # A kernel that calls this one compiles it into its own code.
    overload(call, jit_options=OPTIONS, strict=False)(lambda *args, **kwargs: function)
    return cast(Function, call)


def inline(function: Function) -> Function:
    """Compile into the calling kernel. LLVM does the inlining, after which it can drop the reference counting.

    Called from Python, the function is interpreted. That saves compiling a wrapper for each one.
    """
    if numba.config.DISABLE_JIT:
        return _interpreted(function)
    return register_jitable(forceinline=True, **OPTIONS)(function)


class _CompileNotice(event.Listener):
    """Says why a call is slow. numba sends these events only for code that is not in its cache."""

    last_busy = -math.inf

    def on_start(self, compilation: event.Event) -> None:
        if self._is_ours(compilation):
            if time.monotonic() > self.last_busy + SAME_WAIT_SECONDS:
                notice("Compiling on first use, which takes some seconds...")
            self.last_busy = time.monotonic()

    def on_end(self, compilation: event.Event) -> None:
        if self._is_ours(compilation):
            self.last_busy = time.monotonic()

    @staticmethod
    def _is_ours(compilation: event.Event) -> bool:
        return str(compilation.data["dispatcher"].py_func.__module__).startswith("hypertempo.")


NOTICE = _CompileNotice()
event.register("numba:compile", NOTICE)


def _interpreted(function: Function) -> Function:
    """`function` with the arithmetic of compiled code: 64-bit scalars, and no error at a division by zero."""
    widened = {int: np.int64, np.int32: np.int64, float: np.float64}

    @wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        typed = [widened[type(x)](x) if type(x) in widened else x for x in args]
        with np.errstate(all="ignore"):
            return function(*typed, **kwargs)

    return cast(Function, call)


def trailing_zeros(word: int) -> int:
    """The position of the lowest set bit of a word that is not zero. In a kernel it is one instruction."""
    return (int(word) & -int(word)).bit_length() - 1


@intrinsic
def _count_trailing_zeros(typing_context: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], context.get_constant(numba.boolean, False))

    return word(word), generate


overload(trailing_zeros)(lambda word: lambda word: _count_trailing_zeros(word))
