"""Calls into compiled code that Ctrl-C would crash."""

import signal
import threading
from collections.abc import Callable
from typing import Any

PYTHON_HANDLES_CTRL_C = signal.getsignal(signal.SIGINT) is not None  # not so inside some host programs


def call_uninterrupted(compiled: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Hold one Ctrl-C back until the call returns. A second is not held, so that a long compilation can be stopped."""
    if not PYTHON_HANDLES_CTRL_C or threading.current_thread() is not threading.main_thread():
        return compiled(*args, **kwargs)
    held: list[int] = []

    def hold(number: int, frame: Any) -> None:
        if held:
            raise KeyboardInterrupt
        held.append(number)

    handler = signal.signal(signal.SIGINT, hold)
    try:
        return compiled(*args, **kwargs)
    finally:
        signal.signal(signal.SIGINT, handler)
        if held:
            signal.raise_signal(signal.SIGINT)
