"""The groups in each time step of a contact record."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from hypertempo.core.arrays import IntArray
from hypertempo.core.contacts import Contacts, contact_steps
from hypertempo.core.errors import LimitError
from hypertempo.core.groups import Groups
from hypertempo.core.jit import inline, kernel
from hypertempo.core.limits import allowed_seconds, check_memory
from hypertempo.core.progress import progress
from hypertempo.measure.selection import Record, stepped

SECONDS_PER_STEP = 2e-9
BUDGET_SHARE_PER_NODE = 1e-4  # in one time step, so that a search without end is refused at once
BYTES_PER_MEMBER = 30
CHUNK_CONTACTS = 50_000
CHUNK_STEPS = 20_000_000


def groups(record: Record) -> Groups:
    """The maximal cliques of each time step. A pair that is in no active triangle is a group of two.

    Parameters
    ----------
    record : Contacts or Groups
        It needs time steps.

    Returns
    -------
    Groups
        With the record's nodes, window and resolution. A group that lasts several steps appears in each.

    Examples
    --------
    >>> triangle = ht.Contacts.from_intervals(
    ...     ht.Pithon(nx.complete_graph(3)).network, np.arange(3), np.array([0, 1, 1]), np.array([2, 2, 2]), (0, 3)
    ... )
    >>> list(measure.groups(triangle.windowed(1)))
    [(0.0, (0, 1)), (1.0, (0, 1, 2))]
    """
    record, resolution = stepped(record, "Finding the groups of each step")
    link, step = contact_steps(record)
    cuts = np.unique([0, *np.searchsorted(step, step[::CHUNK_CONTACTS]), len(step)])
    parts: list[tuple[IntArray, ...]] = [(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, np.int32))]
    stored = 0
    with progress("Finding groups", len(step)) as bar:
        for first, last in pairwise(cuts):
            for part in _maximal_cliques(record, link[first:last], step[first:last]):
                parts.append(part)
                stored += len(part[2])
                check_memory(BYTES_PER_MEMBER * stored, "Listing the groups", "Take a part with record.between.")
            bar.update(last - first)
    steps, sizes, members = map(np.concatenate, zip(*parts, strict=True))
    time, offsets = record.window[0] + resolution * steps, np.append(0, np.cumsum(sizes))
    return Groups(
        record.nodes,
        offsets,
        members,
        time,
        record.window,
        resolution,
        notes=record.notes,
        attributes=record.attributes,
        gaps=record.gaps,
    )


def _maximal_cliques(record: Contacts, link: IntArray, step: IntArray) -> Iterator[tuple[IntArray, IntArray, IntArray]]:
    """The steps, sizes and members of the groups, in parts. The steps are the components of one graph."""
    n_nodes = record.network.n_nodes
    vertices, ends = np.unique(step[:, None] * n_nodes + record.network.ends[link], return_inverse=True)
    (u, v), count = ends.reshape(-1, 2).T, len(vertices)
    neighbours = np.sort(np.append(u * count + v, v * count + u)) % count
    offsets = np.append(0, np.cumsum(np.bincount(ends.ravel())))
    steps, nodes = np.divmod(vertices, n_nodes)
    root, allowance = 0, round(min(allowed_seconds() * BUDGET_SHARE_PER_NODE / SECONDS_PER_STEP, 1e18))
    while root < count:
        root, within_limit, sizes, members = _bron_kerbosch(offsets, neighbours, root, CHUNK_STEPS, allowance)
        if not within_limit:
            raise LimitError(
                f"At time {record.window[0] + steps[root] * (record.resolution or 1):.15g} the contacts overlap so "
                f"densely that the groups of one node take more than the limit of {allowance:,} steps to find "
                "(set by ht.budget). Use shorter time steps, or measure.intervals for one order."
            )
        yield steps[members[np.cumsum(sizes) - 1]], sizes, nodes[members].astype(np.int32)


@kernel
def _bron_kerbosch(
    offsets: IntArray, neighbours: IntArray, first: int, pause: int, allowance: int
) -> tuple[int, bool, IntArray, IntArray]:
    """List each maximal clique from its vertex of lowest degree, so that hubs cost little.

    Each depth owns ``pool[low:high]``, the common neighbours of its clique: those already tried up to
    `split`, those to branch on up to `stop`, and then the neighbours of the pivot.
    """
    sizes, members = [0][:0], [0][:0]
    pool = np.empty(len(neighbours), np.int64)
    low, split, stop, high, clique = np.empty((5, int(np.sqrt(len(neighbours))) + 2), np.int64)
    work = 0
    for root in range(first, len(offsets) - 1):
        if work > pause:
            return root, True, np.array(sizes), np.array(members)
        degree = offsets[root + 1] - offsets[root]
        depth, tried, limit = 0, 0, work + 10 * degree + allowance
        for i in range(degree):
            other = pool[i] = neighbours[offsets[root] + i]
            if (offsets[other + 1] - offsets[other], other) < (degree, root):
                pool[i], pool[tried] = pool[tried], other
                tried += 1
        clique[0], low[0], split[0], high[0] = root, 0, tried, degree
        while True:
            if low[depth] == high[depth]:
                sizes.append(depth + 1)
                for i in range(depth + 1):
                    members.append(clique[i])
            stop[depth], lookups = _pivot(offsets, neighbours, pool, low[depth], split[depth], high[depth])
            work += lookups + depth + 1
            if work > limit:
                return root, False, np.array(sizes), np.array(members)
            while depth >= 0 and split[depth] == stop[depth]:
                depth -= 1
            if depth < 0:
                break
            chosen = clique[depth + 1] = pool[split[depth]]
            top = low[depth + 1] = high[depth]
            for i in range(low[depth], high[depth]):
                if i == split[depth]:
                    split[depth + 1] = top
                elif _linked(offsets, neighbours, chosen, pool[i]):
                    pool[top] = pool[i]
                    top += 1
            work += high[depth] - low[depth]
            split[depth] += 1
            depth += 1
            high[depth] = top
    return len(offsets) - 1, True, np.array(sizes), np.array(members)


@kernel
def _pivot(offsets: IntArray, neighbours: IntArray, pool: IntArray, low: int, split: int, high: int) -> tuple[int, int]:
    """Put first the candidates that the best-linked vertex misses. Returns where they end, and the work done."""
    best, pivot, lookups = -1, 0, 0
    for i in range(low, high):
        linked = 0
        for j in range(split, high):
            linked += _linked(offsets, neighbours, pool[i], pool[j])
        lookups += high - split
        if linked > best:
            best, pivot = linked, pool[i]
        if best >= high - split - (i >= split):
            break
    stop = split
    for j in range(split, high):
        if not _linked(offsets, neighbours, pivot, pool[j]):
            pool[stop], pool[j] = pool[j], pool[stop]
            stop += 1
    return stop, lookups


@inline
def _linked(offsets: IntArray, neighbours: IntArray, u: int, v: int) -> bool:
    first, count = offsets[u], offsets[u + 1] - offsets[u]
    while count > 1:
        half = count >> 1
        first += half * (neighbours[first + half] <= v)
        count -= half
    return neighbours[first] == v
