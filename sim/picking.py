"""Who fires and who is picked in a HOAD run: draws of nodes, uniform or by weight."""

from typing import Any

import numpy as np

from hypertempo.core.arrays import BoolArray, FloatArray, IntArray
from hypertempo.core.errors import HypertempoError
from hypertempo.core.hoad import Hoad
from hypertempo.core.jit import inline, kernel

# After this many draws of nodes that are already in the group, a scan of the others is cheaper.
REDRAWS = 200


def attraction_table(drawn: Hoad) -> tuple[FloatArray, FloatArray, IntArray]:
    """Each node's attractiveness, and their alias table."""
    weights, order = drawn.attractiveness.values, max(drawn.orders)
    if (count := np.count_nonzero(weights)) <= order:
        raise HypertempoError(f"Links of order {order} need {order + 1} nodes of attractiveness above 0, not {count}.")
    keep = weights / weights.sum()
    return weights, keep, alias_in_place(keep)


@inline
def draw(uniform: float, keep: FloatArray, alias: IntArray) -> Any:
    spot = uniform * len(keep)
    slot = np.int32(spot)
    other, own = alias[np.uint32(slot)], spot - slot < keep[np.uint32(slot)]
    return np.uint32(other + (slot - other) * own)  # a branch here would be mispredicted


@kernel
def alias_in_place(keep: FloatArray) -> IntArray:
    """Turn probabilities into Walker's table in place: slot i gives i with chance keep[i], or else its alias."""
    n = len(keep)
    alias, waiting = np.empty(n, np.int32), np.empty(n, np.int32)
    light, heavy, likeliest = 0, n, np.argmax(keep)
    for i in range(n):  # `waiting` holds the slots below 1 from its front, and the others from its back
        keep[i] *= n
        alias[i] = likeliest
        waiting[light] = waiting[heavy - 1] = i
        light += keep[i] < 1
        heavy -= keep[i] >= 1
    for position in range(n):
        if position == heavy or heavy == n:
            break
        slot, donor = waiting[position], waiting[heavy]
        alias[slot] = donor
        keep[donor] -= 1 - keep[slot]
        heavy += keep[donor] < 1
    return alias


@kernel
def pick_members(
    uniforms: FloatArray, n: int, initiator: IntArray, offsets: IntArray, members: IntArray, picked: BoolArray | None
) -> None:
    """Floyd's sample of the other nodes: one draw a member, even when the group takes in all of them."""
    used = np.uint64(0)
    for event in range(len(initiator)):
        node, first, last = initiator[event], offsets[event], offsets[event + 1]
        members[np.uint64(first)] = node
        for position in range(first + 1, last):
            choices = n - (last - position)
            other = int(uniforms[used] * choices)
            used += np.uint64(1)
            other += other >= node
            spare = choices - 1 + (choices - 1 >= node)
            if picked is None:
                for earlier in range(first + 1, position):
                    if members[np.uint64(earlier)] == other:
                        other = spare
                        break
            else:
                other = spare if picked[other] else other
                picked[other] = True
            members[np.uint64(position)] = other
        if picked is not None:
            for position in range(first + 1, last):
                picked[members[position]] = False


@kernel
def pick_attractive(
    rng: np.random.Generator,
    weights: FloatArray,
    keep: FloatArray,
    alias: IntArray,
    initiator: IntArray,
    offsets: IntArray,
    members: IntArray,
) -> None:
    """Draw each member in proportion to its weight, and again if it is already in the group."""
    for event in range(len(initiator)):
        first = offsets[event]
        members[np.uint64(first)] = initiator[event]
        for position in range(first + 1, offsets[event + 1]):
            for _ in range(REDRAWS):
                other, repeated = draw(rng.random(), keep, alias), False
                for earlier in range(first, position):
                    repeated |= members[np.uint64(earlier)] == other
                if not repeated:
                    members[np.uint64(position)] = other
                    break
            else:
                left = weights.copy()
                left[members[first:position]] = 0
                cumulative = np.cumsum(left)
                members[position] = np.searchsorted(cumulative, rng.random() * cumulative[-1], side="right")
