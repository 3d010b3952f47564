"""Weighted draws in constant time, by Walker's alias method, from many short rows at once."""

from typing import Any, NamedTuple

import numpy as np

from hypertempo.core.arrays import FloatArray, IntArray, interleaved
from hypertempo.core.jit import inline, kernel


class AliasTable(NamedTuple):
    """Slot i gives ``choices[i, 0]`` with probability ``thresholds[i]``, and otherwise ``choices[i, 1]``."""

    thresholds: FloatArray
    choices: IntArray


def alias_table(offsets: IntArray, entries: IntArray, weights: FloatArray) -> AliasTable:
    """For the rows ``entries[offsets[i]:offsets[i + 1]]``. A row whose weights are all 0 must not be drawn from."""
    choices = np.broadcast_to(entries.astype(np.int32, copy=False)[:, None], (len(entries), 2))
    table = AliasTable(*interleaved(np.asarray(weights, float), choices))
    _pair_slots(offsets.astype(np.int64), *table, np.empty(len(entries), np.uint32))
    return table


@inline
def draw(table: AliasTable, first: Any, length: Any, u: float) -> Any:
    """An entry of the row that begins at `first`, for a uniform `u`."""
    place = int(u * length)
    slot = np.uint64(first + place)
    return np.int64(table.choices[slot, np.uint64(u * length - place >= table.thresholds[slot])])


@kernel
def _pair_slots(offsets: IntArray, thresholds: FloatArray, choices: IntArray, stack: IntArray) -> None:
    """Vose's algorithm: top up each slot that is below the mean from one that is above it."""
    for row in range(len(offsets) - 1):
        first, stop = offsets[row], offsets[row + 1]
        total = 0.0
        for slot in range(first, stop):
            total += thresholds[slot]
        light, heavy = first, stop  # the two stacks grow toward each other
        for slot in range(first, stop):
            thresholds[slot] *= (stop - first) / total
            if thresholds[slot] < 1:
                stack[light] = slot
                light += 1
            else:
                heavy -= 1
                stack[heavy] = slot
        while light > first and heavy < stop:
            small, large = stack[light - 1], stack[heavy]
            choices[small, 1] = choices[large, 0]
            thresholds[large] -= 1 - thresholds[small]
            if thresholds[large] < 1:
                stack[light - 1] = large
                heavy += 1
            else:
                light -= 1
