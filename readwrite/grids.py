"""The grid of time steps that a file's times lie on."""

import math
from typing import NamedTuple

import numpy as np

from hypertempo.core.arrays import FloatArray, IntArray
from hypertempo.core.records import grid_position

ON_GRID = 0.9  # the share of rows that must lie on a grid
NEIGHBOURS = 0.1  # the share of gaps between times that must be one step, unless the step speaks for itself
ENOUGH_TIMES = 10


class Grid(NamedTuple):
    """Steps of width `step`, of which one begins at `origin`."""

    origin: float
    step: float

    def position(self, times: FloatArray) -> FloatArray:
        return grid_position(times, self.origin, self.step)

    def time(self, steps: FloatArray) -> FloatArray:
        return self.origin + self.step * steps


def natural_step(times: FloatArray) -> float | None:
    """The resolution that `times` show, or None if they look like moments of continuous time.

    Examples
    --------
    >>> natural_step(np.array([100.0, 100, 102, 103])), natural_step(np.array([3.0, 1000, 1777, 5002]))
    (1.0, None)
    """
    distinct, rows = np.unique(times, return_counts=True)
    if len(distinct) < 2 or not (scale := _decimal_scale(distinct)):
        return None
    ticks = np.rint((distinct - distinct[0]) * scale).astype(np.int64)
    gaps = np.diff(ticks)
    if not len(gaps := gaps[gaps > 0]):
        return None
    step = _commonest(gaps)
    # Rows off the grid are either strays, or whole days whose clock was started anew.
    while max(_on_one_grid(ticks % step, rows)[1], np.mean(gaps % step == 0)) < ON_GRID:
        step = math.gcd(step, _commonest(gaps[gaps % step != 0]))
    only_rounding = str(step).rstrip("0") == "1"  # whole seconds, say, which any clock gives
    if np.mean(gaps == step) >= NEIGHBOURS or (not only_rounding and len(distinct) >= ENOUGH_TIMES):
        return step / scale
    return None


def grid_of(times: FloatArray, step: float, fallback: float | None = None) -> Grid:
    """The grid of `step` that most of `times` lie on. If none, it starts at `fallback` or the first time."""
    distinct, rows = np.unique(times, return_counts=True)
    phases = np.rint(grid_position(distinct, distinct[0], step) % 1 * 1000).astype(np.int64) % 1000
    phase, share = _on_one_grid(phases, rows)
    if share < ON_GRID:
        return Grid(float(distinct[0]) if fallback is None else fallback, step)
    return Grid(float(distinct[np.argmax(phases == phase)]), step)


def _decimal_scale(distinct: FloatArray) -> int | None:
    """The least power of ten that makes every time whole, up to the rounding of floats."""
    largest = np.abs(distinct[[0, -1]]).max()
    if largest < 2**61 and not np.any(distinct % 1):
        return 1
    for scale in (10**digits for digits in range(10) if largest * 10**digits < 1e14):
        rounding = min(1e-13 * largest * scale, 0.05)
        if all(np.abs(x * scale - np.rint(x * scale)).max() <= rounding for x in (distinct[:100], distinct)):
            return scale
    return None


def _commonest(values: IntArray) -> int:
    distinct, counts = np.unique(values, return_counts=True)
    return int(distinct[np.argmax(counts)])


def _on_one_grid(phases: IntArray, rows: IntArray) -> tuple[int, float]:
    distinct, which = np.unique(phases, return_inverse=True)
    totals = np.bincount(which, rows)
    return int(distinct[np.argmax(totals)]), float(totals.max() / totals.sum())
