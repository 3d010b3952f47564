"""The step from a link to an adjacent link, without building the line graph.

The links adjacent to (u, v) are ranked: first the other links at u, then the other links at v. Simulators name a
link by its number. Backward walkers name it by its two nodes, which also works on a graph too large to list.
"""

import numpy as np

from hypertempo.core.arrays import IntArray
from hypertempo.core.jit import inline
from hypertempo.core.network import Neighbours


@inline
def link_degree(spans: IntArray, link: int) -> int:
    """|∂l|, the number of adjacent links. `spans` is the first of `Network.walk_tables`."""
    return spans[np.uint32(link), 1] + spans[np.uint32(link), 3]


@inline
def adjacent_link(spans: IntArray, incident: IntArray, link: int, rank: int) -> int:
    """The number of the adjacent link of the given rank, for ``0 <= rank < link_degree``."""
    row = np.uint32(link)  # an unsigned index skips numba's test for negative ones
    end, place = _end_and_place(rank, spans[row, 1])
    return _skipping(incident, spans[row, np.uint64(2 * end)] + place, link)


@inline
def pair_degree(neighbours: Neighbours, u: int, v: int) -> int:
    """`link_degree` of the link between the nodes u and v."""
    return _node_degree(neighbours, u) + _node_degree(neighbours, v) - 2


@inline
def adjacent_pair(neighbours: Neighbours, u: int, v: int, rank: int) -> tuple[int, int]:
    """The nodes of the link of the given rank that is adjacent to (u, v). In both pairs the smaller comes first."""
    end, place = _end_and_place(rank, _node_degree(neighbours, u) - 1)
    swap = (u ^ v) & -end
    kept, dropped = u ^ swap, v ^ swap
    if len(neighbours.offsets):
        node = int(_skipping(neighbours.nodes, neighbours.offsets[np.uint64(kept)] + place, dropped))
    else:
        node = place + (place >= u)
        node += node >= v
    return min(kept, node), max(kept, node)


@inline
def link_between(neighbours: Neighbours, incident: IntArray, u: int, v: int) -> int:
    """The number of the link between two nodes of a listed network, or -1, by bisection."""
    low, length = neighbours.offsets[u], neighbours.offsets[u + 1] - neighbours.offsets[u]
    while length > 1:
        half = length >> 1
        low += half * (neighbours.nodes[np.uint64(low + half)] <= v)
        length -= half
    return incident[low] if neighbours.nodes[low] == v else -1


@inline
def _end_and_place(rank: int, others_at_first_end: int) -> tuple[int, int]:
    """The end (0 or 1) that a rank belongs to, and the place among the other links there."""
    end = int(rank >= others_at_first_end)
    return end, rank - (others_at_first_end & -end)  # arithmetic spares a branch that is a coin toss


@inline
def _skipping(entries: IntArray, position: int, own: int) -> int:
    """The entry at `position` if `own` were left out. A node's entries are sorted, so later ones move up by one."""
    index = np.uint64(position)
    return entries[index + np.uint64(entries[index] >= own)]


@inline
def _node_degree(neighbours: Neighbours, u: int) -> int:
    if len(neighbours.offsets):
        return neighbours.offsets[np.uint64(u + 1)] - neighbours.offsets[np.uint64(u)]
    return neighbours.n_nodes - 1
