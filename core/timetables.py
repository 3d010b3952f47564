"""Reading a `RhythmTable` inside a kernel."""

import math

import numpy as np

from hypertempo.core.arrays import FloatArray
from hypertempo.core.jit import inline, kernel
from hypertempo.core.rhythms import RhythmTable


@inline
def first_above(values: FloatArray, low: int, high: int, x: float) -> int:
    """The first index from `low` on whose value is above `x`, or else `high`. numba's searchsorted compiles slowly."""
    while low < high:
        middle = (low + high) >> 1
        if values[middle] > x:
            high = middle
        else:
            low = middle + 1
    return low


@inline
def _locate(table: RhythmTable, time: float) -> tuple[float, int]:
    """The time since the period began, and the number of the piece that holds it."""
    period, since = table.edges[-1], time - table.origin
    phase = min(max(since - period * np.floor(since / period), 0.0), period)
    return phase, first_above(table.edges, 1, len(table.ceilings), phase) - 1


@inline
def rhythm_at(table: RhythmTable, time: float) -> tuple[float, float]:
    """r at `time`, by Clenshaw's recurrence, and its ceiling there."""
    phase, piece = _locate(table, time)
    x = 2 * (phase - table.edges[piece]) / (table.edges[piece + 1] - table.edges[piece]) - 1
    last, before = 0.0, 0.0
    for k in range(table.coefficients.shape[1] - 1, 0, -1):
        last, before = table.coefficients[piece, k] + 2 * x * last - before, last
    return max(table.coefficients[piece, 0] + x * last - before, 0.0), table.ceilings[piece]


@kernel
def time_after_area(table: RhythmTable, now: float, area: float) -> float:
    """The time by which the integral of r's ceiling from `now` reaches `area`. Idle hours cost nothing."""
    if area == math.inf:
        return math.inf
    period = table.edges[-1]
    phase, piece = _locate(table, now)
    if area < table.ceilings[piece] * (table.edges[piece + 1] - phase):
        return now + area / table.ceilings[piece]
    area += table.areas[piece] + table.ceilings[piece] * (phase - table.edges[piece])
    periods, area = divmod(area, table.areas[-1])
    piece = first_above(table.areas, 0, len(table.areas), area) - 1
    later = table.edges[piece] + (area - table.areas[piece]) / table.ceilings[piece]
    return now + max(periods * period + later - phase, 0.0)
