"""Progress bars for long jobs."""

import sys

from tqdm import tqdm

QUIET_SECONDS = 2


def progress(description: str, total: float | None) -> tqdm:
    """A bar on standard error that appears only when a person is watching and the job runs long."""
    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    return tqdm(
        desc=description,
        total=total,
        delay=QUIET_SECONDS,
        leave=False,
        disable=not watched,
        bar_format="{l_bar}{bar}| {elapsed} < {remaining}" if total else "{desc}: {elapsed}",
    )
