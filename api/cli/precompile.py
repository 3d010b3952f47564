"""On first use, a second process compiles a command's later kernels while the command compiles its first ones."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
from numba.core import event

import hypertempo as ht
from hypertempo.core.network import Network


class _Helper(event.Listener):
    """Starts at the first compilation, so it costs nothing once the kernels are on disk."""

    def __init__(self, job: Callable[[], None]) -> None:
        self.source = f"from {job.__module__} import {job.__name__} as job; job()"
        self.process: subprocess.Popen[bytes] | None = None

    def on_start(self, compilation: event.Event) -> None:
        if self.process is None:
            command = [sys.executable, "-P", "-c", self.source]  # -P keeps the user's folder off the import path
            self.process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    def on_end(self, compilation: event.Event) -> None:
        pass


@contextmanager
def precompiling(job: Callable[[], None]) -> Iterator[None]:
    """If the block compiles anything, the kernels that `job` calls are in the disk cache by its end."""
    helper = _Helper(job)
    try:
        with event.install_listener("numba:compile", helper):
            yield
        if helper.process is not None:
            helper.process.wait()
    finally:
        if helper.process is not None:
            helper.process.kill()
            helper.process.wait()


def measure_groups() -> None:
    triangle = ht.Contacts(Network.complete(3), np.arange(3, dtype=np.int32), np.zeros(3), np.ones(3), (0.0, 2.0))
    ht.measure.activity(triangle, order=2)


def walk_and_simulate() -> None:
    model = ht.Pithon(Network.complete(4), alpha=0.01, tau=1, sigma=0.5)
    ht.numerics.duration(model, order=1, method="walks", rtol=0.3, seed=0)
    ht.sim.simulate(model, 1, seed=0)
