"""Who fires and who is picked in a HOAD run: draws of nodes, uniform or by weight."""

import numpy as np

from hypertempo.core.alias import AliasTable, alias_table, draw
from hypertempo.core.arrays import BoolArray, FloatArray, IntArray
from hypertempo.core.jit import inline, kernel
from hypertempo.sim.uniforms import log, random_bits, uniform

DRAWS_AT_ONCE = 512
GROUPS_AT_ONCE = 128


def weighted_choice(weights: FloatArray) -> AliasTable:
    """The table that draws i in proportion to ``weights[i]``."""
    return alias_table(np.array([0, len(weights)]), np.arange(len(weights), dtype=np.int32), weights)


@kernel
def draw_many(key: int, index: int, n: int, table: AliasTable | None, out: IntArray) -> None:
    """Fill `out` with numbers below `n`, by `table` or else evenly, from the uniforms of `key` from `index` on."""
    if table is None:
        for i in range(len(out)):
            out[i] = np.int32(uniform(key, index + i) * n)
        return
    uniforms = np.empty(DRAWS_AT_ONCE)
    for first in range(0, len(out), DRAWS_AT_ONCE):
        part = out[first : first + DRAWS_AT_ONCE]
        for i in range(len(part)):  # this loop vectorises, and the next does not
            uniforms[i] = uniform(key, index + first + i)
        for i in range(len(part)):
            part[i] = draw(table, 0, n, uniforms[i])


@kernel
def pick_members(
    key: int,
    earlier_members: int,
    table: AliasTable | None,
    weights: FloatArray | None,
    largest_order: int,
    initiator: IntArray,
    offsets: IntArray,
    members: IntArray,
    in_group: BoolArray,
) -> None:
    """Put each initiator first in its group. Draw the others, and again if they are already in it.

    A member's random numbers depend on its position in the whole run, where `earlier_members` come before `members`.
    """
    for first in range(0, len(initiator), GROUPS_AT_ONCE):
        last = min(first + GROUPS_AT_ONCE, len(initiator))
        low, high = offsets[first], offsets[last]
        draw_many(key, earlier_members + low, len(in_group), table, members[low:high])
        for group in range(np.uint64(first), np.uint64(last)):  # unsigned indices skip a sign check
            members[np.uint64(offsets[group])] = initiator[group]
        if low >= largest_order and not _has_repeat(members, low, high, largest_order):
            continue
        for group in range(first, last):
            positions = range(np.uint64(offsets[group]), np.uint64(offsets[group + 1]))
            for position in positions:
                if in_group[np.uint32(members[position])]:
                    own_key = random_bits(~key, earlier_members + np.int64(position))
                    members[position] = _draw_outside(own_key, table, weights, in_group)
                in_group[np.uint32(members[position])] = True
            for position in positions:
                in_group[np.uint32(members[position])] = False


@inline
def _has_repeat(nodes: IntArray, low: int, high: int, distance: int) -> bool:
    """Whether any of ``nodes[low:high]`` equals one at most `distance` before it. On a large network that is rare."""
    for shift in range(1, distance + 1):
        repeats = False
        for i in range(high - low):
            repeats |= nodes[np.uint64(low + i)] == nodes[np.uint64(low + i - shift)]
        if repeats:
            return True
    return False


@inline
def _draw_outside(key: int, table: AliasTable | None, weights: FloatArray | None, in_group: BoolArray) -> int:
    """A node that is not in the group, by rejection. If those hold almost no weight, by a race of exponentials."""
    n, attempt = len(in_group), 0
    while weights is None or attempt < n:
        u = uniform(key, attempt)
        node = int(u * n) if table is None else draw(table, 0, n, u)
        if not in_group[node]:
            return node
        attempt += 1
    winner, highest = 0, -1.0
    if weights is not None:
        for node in range(n):
            speed = weights[node] / -log(uniform(key, n + node))
            if speed > highest and not in_group[node]:
                winner, highest = node, speed
    return winner
