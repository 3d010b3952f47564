"""Progress bars for long jobs."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from tqdm import tqdm

QUIET_SECONDS = 2

_UNSEEN = tqdm(disable=True)  # shared, because making a bar costs a fifth of a short run
_nested = ContextVar("nested", default=False)


@contextmanager
def progress(description: str, total: float | None) -> Iterator[tqdm]:
    """A bar on standard error that appears only when a person is watching and the job runs long."""
    in_notebook = "ipykernel" in sys.modules and not _nested.get()  # which cannot stack one bar on another
    if not (in_notebook or (sys.stderr is not None and sys.stderr.isatty())):
        yield _UNSEEN
        return
    layout = "{l_bar}{bar}| {elapsed} < {remaining}" if total else "{desc}: {elapsed}"
    token = _nested.set(True)
    try:
        with tqdm(desc=description, total=total, delay=QUIET_SECONDS, leave=False, bar_format=layout) as bar:
            yield bar
    finally:
        _nested.reset(token)
