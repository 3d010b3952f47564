"""A changing set of links, from which one is drawn by its rate in constant time.

This is composition and rejection: links are grouped into levels of nearly equal rate, a draw is made as if each had
the highest rate of its level, and the caller rejects what is above the link's own.
"""

from typing import Any, NamedTuple

import numpy as np

from hypertempo.core.arrays import FloatArray, IntArray
from hypertempo.core.jit import inline

LEVEL_RATIO = 1.5


class Pool(NamedTuple):
    """The members of level k are ``members[first[k]:first[k] + counts[k]]``. Link l sits at ``slots[l]``."""

    levels: IntArray
    ceilings: FloatArray
    reciprocals: FloatArray
    first: IntArray
    counts: IntArray
    members: IntArray
    slots: IntArray


def pool_of(rates: FloatArray, inside: np.ndarray) -> Pool:
    """The pool that holds the links where `inside` is true, and has room for all."""
    depth = (np.log(rates.max() / rates) / np.log(LEVEL_RATIO)).astype(np.int64)
    levels = (np.cumsum(np.bincount(depth) > 0) - 1).astype(np.uint16)[depth]
    sizes, ceilings = np.bincount(levels), np.zeros(levels.max() + 1)
    np.maximum.at(ceilings, levels, rates)
    members = np.argsort(2 * levels + (inside == 0), kind="stable").astype(np.int32)
    slots = np.empty_like(members)
    slots[members] = np.arange(len(members))
    counts = np.bincount(levels[inside != 0], minlength=len(sizes))
    return Pool(levels, ceilings, 1 / ceilings, np.cumsum(sizes) - sizes, counts, members, slots)


@inline
def total_rate(pool: Pool) -> float:
    """The sum of the members' ceilings. It is summed anew each time, so rounding never drifts."""
    total = 0.0
    for level in range(len(pool.counts)):
        total += pool.counts[level] * pool.ceilings[level]
    return total


@inline
def pick(pool: Pool, x: float) -> tuple[Any, float]:
    """The member at `x`, which is uniform below `total_rate`, and a number that is uniform below its ceiling."""
    level, below, reached = 0, 0.0, 0.0
    for k in range(len(pool.counts)):  # no early exit, which the processor could not predict
        found = (x >= reached) & (pool.counts[k] > 0)
        level, below = (k if found else level), (reached if found else below)
        reached += pool.counts[k] * pool.ceilings[k]
    ceiling = pool.ceilings[np.uint64(level)]
    place = min(int((x - below) * pool.reciprocals[np.uint64(level)]), pool.counts[np.uint64(level)] - 1)
    member = pool.members[np.uint64(pool.first[np.uint64(level)] + place)]
    return np.int64(member), x - below - place * ceiling


@inline
def add(pool: Pool, link: Any) -> None:
    level = pool.levels[np.uint32(link)]
    slot = pool.first[level] + pool.counts[level]
    pool.members[np.uint64(slot)], pool.slots[np.uint32(link)] = link, slot
    pool.counts[level] += 1


@inline
def remove(pool: Pool, link: Any) -> None:
    level, slot = pool.levels[np.uint32(link)], pool.slots[np.uint32(link)]
    pool.counts[level] -= 1
    last = pool.members[np.uint64(pool.first[level] + pool.counts[level])]
    pool.members[np.uint32(slot)], pool.slots[np.uint32(last)] = last, slot
