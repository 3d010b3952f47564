"""Progress bars and notices for long jobs. They go to standard error, and only when a person is watching."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tqdm import tqdm

QUIET_SECONDS = 2

_nested = ContextVar("nested", default=False)
_notices_wanted = True  # no context variable, because worker threads give notices too


@contextmanager
def progress(description: str, total: float | None) -> Iterator[tqdm]:
    """A bar that appears once the job has run for `QUIET_SECONDS`."""
    from tqdm import tqdm

    in_notebook = "ipykernel" in sys.modules and not _nested.get()  # which cannot stack one bar on another
    if not (in_notebook or _on_terminal()):
        yield _hidden_bar()
        return
    layout = "{l_bar}{bar}| {elapsed} < {remaining}" if total else "{desc}: {elapsed}"
    token = _nested.set(True)
    try:
        with tqdm(desc=description, total=total, delay=QUIET_SECONDS, leave=False, bar_format=layout) as bar:
            yield bar
    finally:
        _nested.reset(token)


def notice(text: str) -> None:
    """Print one line on a terminal, above any bar."""
    if _notices_wanted and _on_terminal():
        from tqdm import tqdm

        tqdm.write(text, file=sys.stderr)


def show_notices(wanted: bool) -> None:
    global _notices_wanted
    _notices_wanted = wanted


def _on_terminal() -> bool:
    return sys.stderr is not None and sys.stderr.isatty()


@cache
def _hidden_bar() -> tqdm:
    """One for all jobs, because making a bar costs a fifth of a short run."""
    from tqdm import tqdm

    return tqdm(disable=True)
