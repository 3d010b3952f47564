"""Seeds. Nothing in the package touches global random state."""

import numpy as np

from hypertempo.core.checks import whole_number

Seed = int | None


def fix_seed(seed: Seed) -> int:
    """Return `seed`, or a fresh one for None, so that a result can say how to make it again."""
    if seed is None:
        return int(np.random.default_rng().integers(2**53))  # survives JSON readers that use floats
    return whole_number("seed", seed, minimum=0)


def random_stream(seed: int, *path: int) -> np.random.Generator:
    """The generator of one named part of a job. Different paths are independent."""
    return np.random.Generator(np.random.SFC64(np.random.SeedSequence(seed, spawn_key=path)))


def child_seed(seed: int, *path: int) -> int:
    """The seed of one replicate. It depends on `path`, never on which worker runs it."""
    return int(random_stream(seed, *path).integers(2**53))
