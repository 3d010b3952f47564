"""Time a job in a process of its own, so that caches and peak memory are its alone."""

import multiprocessing
import resource
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Timing:
    wall: float
    cpu: float
    megabytes: float
    value: Any


@dataclass(frozen=True)
class Result:
    """One line of the benchmark table. `met` is None where there is no target."""

    job: str
    ours: str
    peer: str = ""
    target: str = ""
    met: bool | None = None


def timed(prepare: Callable[..., Callable[[], Any]], *arguments: Any, repeat: int = 3) -> Timing:
    """The fastest of `repeat` calls of the job that ``prepare(*arguments)`` returns.

    `prepare` is a module-level function that builds the input and warms up, untimed. The job should
    return something small, which is kept as `value`. Memory is the peak of the whole process.
    A peer gets as many repeats as the job that it is compared with.
    """
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_run, prepare, arguments, repeat).result()


def _run(prepare: Callable[..., Callable[[], Any]], arguments: tuple[Any, ...], repeat: int) -> Timing:
    job = prepare(*arguments)
    runs = []
    for _ in range(repeat):
        wall, cpu = time.perf_counter(), time.process_time()
        value = job()
        runs.append((time.perf_counter() - wall, time.process_time() - cpu, value))
    wall, cpu, value = min(runs, key=lambda run: run[0])
    return Timing(wall, cpu, peak_megabytes(), value)


def peak_megabytes(*, children: bool = True) -> float:
    # ru_maxrss is inherited from the parent process, and VmHWM is not.
    own = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
    return max(own, children * resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss) / 1024
