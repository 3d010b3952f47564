"""The cliques of one size in a network, straight into an array."""

import math

import numpy as np

from hypertempo.core.arrays import IntArray
from hypertempo.core.errors import LimitError
from hypertempo.core.jit import kernel
from hypertempo.core.limits import allowed_size, check_memory

SEARCH_STEPS = 2e9  # a few seconds


def count_cliques(ends: IntArray, degree: IntArray, size: int) -> int:
    """The number of cliques of `size` nodes among the links `ends`."""
    linked = int(np.count_nonzero(degree))
    if size == 2 or size > degree.max(initial=0) + 1:
        return len(ends) if size == 2 else 0
    if len(ends) == math.comb(linked, 2):
        return math.comb(linked, size)
    offsets, later, _ = _orient(ends, degree)
    return _search(offsets, later, np.empty((0, size), np.int32))


def list_cliques(ends: IntArray, degree: IntArray, size: int) -> IntArray:
    """The cliques of `size` nodes, each sorted, in sorted rows."""
    count = count_cliques(ends, degree, size)
    check_memory(count * (12 * size + 16), f"Listing {count:,} simplices", "Ask for a lower order or for one simplex.")
    cliques = np.empty((count, size), np.int32)
    if count:
        offsets, later, by_degree = _orient(ends, degree)
        _search(offsets, later, cliques)
        cliques = np.sort(by_degree[cliques], axis=1)
    return cliques[np.lexsort(cliques.T[::-1])]


def _orient(ends: IntArray, degree: IntArray) -> tuple[IntArray, IntArray, IntArray]:
    """Renumber nodes by degree and point each link upward, so that no hub has many successors."""
    by_degree = np.argsort(degree, kind="stable").astype(np.int32)
    u, v = np.argsort(by_degree)[ends].T
    earlier, later = np.divmod(np.sort(np.minimum(u, v) * len(degree) + np.maximum(u, v)), len(degree))
    return np.searchsorted(earlier, np.arange(len(degree) + 1)), later.astype(np.int32), by_degree


def _search(offsets: IntArray, later: IntArray, cliques: IntArray) -> int:
    steps = allowed_size(SEARCH_STEPS)
    count = _extend_cliques(offsets, later, int(np.diff(offsets).max()), cliques, steps)
    if count < 0:
        raise LimitError(
            f"Finding the simplices of order {cliques.shape[1] - 1} takes more than the limit of "
            f"{steps:,} steps (set by ht.budget). Ask for a lower order or for one simplex."
        )
    return count


@kernel
def _extend_cliques(offsets: IntArray, later: IntArray, widest: int, cliques: IntArray, steps: int) -> int:
    """Depth-first search through the common successors of the members so far.

    Fills `cliques` if it has rows; returns the count, or -1 when out of steps.
    """
    size = cliques.shape[1]
    candidates = np.empty((size, widest), np.int32)  # row d: the common successors of members[:d + 1]
    remaining = np.zeros(size, np.int64)
    members = np.empty(size, np.int32)
    level = np.full(len(offsets), -1, np.int32)  # the deepest row in which a node is still a candidate
    count = 0
    for root in range(len(offsets) - 1):
        depth, members[0] = 0, root
        while depth >= 0:
            node, found = members[depth], 0
            for i in range(offsets[node + 1] - 1, offsets[node] - 1, -1):
                if level[later[i]] == depth - 1:
                    level[later[i]] = depth
                    candidates[depth, found] = later[i]
                    found += 1
            remaining[depth] = found
            steps -= 8 + offsets[node + 1] - offsets[node]
            if steps < 0:
                return -1
            if depth == size - 2:
                for i in range(found if len(cliques) else 0):
                    members[size - 1] = candidates[depth, i]
                    for j in range(size):
                        cliques[count + i, j] = members[j]
                count += found
            while depth >= 0 and (depth == size - 2 or remaining[depth] < size - 1 - depth):
                for i in range(remaining[depth]):
                    level[candidates[depth, i]] = depth - 1
                depth -= 1
            if depth >= 0:
                remaining[depth] -= 1
                members[depth + 1] = candidates[depth, remaining[depth]]
                level[members[depth + 1]] = depth - 1
                depth += 1
    return count
