"""Reading a `RhythmTable` inside a kernel."""

import math

import numpy as np

from hypertempo.core.jit import kernel
from hypertempo.core.rhythms import RhythmTable


@kernel
def rhythm_at(table: RhythmTable, time: float) -> tuple[float, float]:
    """r at `time`, by Clenshaw's recurrence, and its ceiling there."""
    phase = (time - table.origin) % table.edges[-1]
    piece = np.searchsorted(table.edges[1:-1], phase, side="right")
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
    phase = (now - table.origin) % period
    piece = np.searchsorted(table.edges[1:-1], phase, side="right")
    if area < table.ceilings[piece] * (table.edges[piece + 1] - phase):
        return now + area / table.ceilings[piece]
    area += table.areas[piece] + table.ceilings[piece] * (phase - table.edges[piece])
    periods, area = divmod(area, table.areas[-1])
    piece = np.searchsorted(table.areas, area, side="right") - 1
    later = table.edges[piece] + (area - table.areas[piece]) / table.ceilings[piece]
    return now + max(periods * period + later - phase, 0.0)
