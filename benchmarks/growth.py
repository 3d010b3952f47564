"""Time a job on a small input, a large one, and ten times the large one."""

import gc
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.harness import Result, peak_megabytes
from hypertempo import LimitError

ALLOWED_GROWTH = 25  # for ten times the job; sorting and falling out of the caches cost more than 10
NOTICEABLE_SECONDS = 0.5


class Case(NamedTuple):
    """`prepare(n)` builds the input of size n, untimed, and returns the job.

    `names` are the public functions and commands that the job calls, such as ``"measure.activity"`` or
    ``"hypertempo fit"``. Where the work cannot grow with n alone, `growth` is the factor that is allowed.
    """

    names: tuple[str, ...]
    shape: str
    small: int
    large: int
    prepare: Callable[[int], Callable[[], Any]]
    growth: float = ALLOWED_GROWTH


def command(*arguments: object) -> Callable[[], Any]:
    """A job that runs the command in a process of its own, and returns that process's peak memory."""
    script = (
        "import atexit, sys; from benchmarks.harness import peak_megabytes; from hypertempo.cli.app import main\n"
        "atexit.register(lambda: print(peak_megabytes(), file=sys.stderr)); main()"
    )

    def job() -> Any:
        line, root = [sys.executable, "-c", script, *map(str, arguments)], Path(__file__).parents[1]
        done = subprocess.run(line, cwd=root, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, check=True)
        return _Megabytes(done.stderr.split()[-1])

    return job


class _Megabytes(float):
    pass


def measure_growth(cases: Iterable[Case]) -> Iterator[Result]:
    for case in cases:
        case.prepare(case.small)()  # compiles
        sizes = case.small, case.large, 10 * case.large
        (small, _), (large, _), (largest, megabytes) = (_once(case.prepare(n)) for n in sizes)
        times = " / ".join(map(_seconds, (small, large, abs(largest))))
        yield Result(
            f"{', '.join(f'`{name}`' for name in case.names)}: {case.shape}, n = {' / '.join(f'{n:,}' for n in sizes)}",
            f"{times}{' (refused)' * (largest < 0)}, {max(megabytes, 0):,.0f} MB",
            target=f"under {case.growth:g}x",
            met=largest < max(case.growth * large, NOTICEABLE_SECONDS),
        )


def _once(job: Callable[[], Any]) -> tuple[float, float]:
    """Wall time, negative for a refusal, and the most memory that the job added to the process."""
    gc.collect()
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before, began = peak_megabytes(children=False), time.perf_counter()
    try:
        value = job()
    except LimitError:
        return began - time.perf_counter(), peak_megabytes(children=False) - before
    seconds = time.perf_counter() - began
    return seconds, value if isinstance(value, _Megabytes) else peak_megabytes(children=False) - before


def _seconds(seconds: float) -> str:
    return f"{seconds:.1f} s" if abs(seconds) >= 1 else f"{1000 * seconds:.{0 if abs(seconds) > 0.01 else 1}f} ms"
