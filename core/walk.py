"""The walk from a link to an adjacent link, without building the line graph."""

import numpy as np

from hypertempo.core.arrays import IntArray
from hypertempo.core.jit import inline
from hypertempo.core.network import Network


def walk_tables(network: Network) -> tuple[IntArray, IntArray]:
    """``(spans, incident)`` for `adjacent_link`. One step of a walk then reads two cache lines."""
    return network.spans, network.incidence[1]


@inline
def link_degree(spans: IntArray, link: int) -> int:
    """|∂l|, the number of adjacent links."""
    return spans[np.uint32(link), 1] + spans[np.uint32(link), 3]


@inline
def adjacent_link(spans: IntArray, incident: IntArray, link: int, rank: int) -> int:
    """The adjacent link of the given rank, for ``0 <= rank < link_degree``."""
    # Unsigned indices skip numba's test for negative ones, and arithmetic spares a branch that is a coin toss.
    row = np.uint32(link)
    second = np.int64(rank >= spans[row, 1])
    position = np.uint64(spans[row, np.uint64(2 * second)] + rank - (spans[row, 1] & -second))
    # Each node's links are sorted, so those from `link` on sit one place further.
    return incident[position + np.uint64(incident[position] >= link)]
