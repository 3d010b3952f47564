"""On first use, `hypertempo fit` compiles its second fit in another process while this one compiles the first."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from numba.core import event


class _Helper(event.Listener):
    """Starts at the first compilation, so it costs nothing once the kernels are on disk."""

    process: subprocess.Popen[bytes] | None = None

    def on_start(self, compilation: event.Event) -> None:
        if self.process is None:
            command = [sys.executable, "-P", "-m", __name__]  # -P keeps the user's folder off the import path
            self.process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    def on_end(self, compilation: event.Event) -> None:
        pass


@contextmanager
def precompiling_paper_fit() -> Iterator[None]:
    """If the block compiles anything, the kernels of `fit_pithon` are in the disk cache by its end."""
    helper = _Helper()
    try:
        with event.install_listener("numba:compile", helper):
            yield
        if helper.process is not None:
            helper.process.wait()
    finally:
        if helper.process is not None:
            helper.process.kill()
            helper.process.wait()


def _call_paper_fit_kernels() -> None:
    import hypertempo as ht

    model = ht.Pithon(ht.graphs.ring(5), alpha=0.01, tau=1, sigma=0.5)
    ht.numerics.duration(model, order=1, method="walks", rtol=0.3, seed=0)
    ht.sim.simulate(model, 1, seed=0)


if __name__ == "__main__":
    _call_paper_fit_kernels()
