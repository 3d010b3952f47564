"""The interactions of one order, found in one pass over the link intervals.

An interaction begins when the last of its links turns on, and ends when the first turns off. So each
link interval only has to find the cliques among the nodes that are in contact with both of its ends at
that moment. The cost follows what is active, however many simplices the underlying network has.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from hypertempo.core.arrays import FloatArray, IntArray
from hypertempo.core.contacts import Contacts
from hypertempo.core.errors import LimitError
from hypertempo.core.jit import inline, kernel
from hypertempo.core.limits import allowed_seconds, check_memory
from hypertempo.core.progress import progress
from hypertempo.measure.selection import only_instants

# The search cannot know its cost beforehand. So that a huge group is refused at once, the search may take only
# a share of the time budget for each contact, 20,000 steps by default, plus a reserve for dense moments.
SECONDS_PER_STEP = 3e-9
BUDGET_SHARE_PER_CONTACT = 1e-7
RESERVE_CONTACTS = 500
CHUNK_ROWS = 1 << 16
CHUNK_STEPS = 20_000_000


class Interactions(NamedTuple):
    """The nodes ``members[i]`` interact from ``start[i]`` until ``end[i]``. Sorted by start."""

    members: IntArray
    start: FloatArray
    end: FloatArray


class Search(NamedTuple):
    """The state of the clique search, which goes on from one chunk to the next.

    List j holds the nodes ``other[offsets[j]:offsets[j] + length[j]]``, each until its `expiry`. There is a list of
    contacts for each node, and then a list of candidates for each depth of the search. The hash `table` holds the
    key of each pair, and the end of its latest contact. The last three have an entry for each depth.
    """

    offsets: IntArray
    length: IntArray
    other: IntArray
    expiry: FloatArray
    table: FloatArray
    member: IntArray
    until: FloatArray
    untried: IntArray

    @classmethod
    def empty(cls, record: Contacts, order: int) -> "Search":
        degree = record.network.degree
        # A node's list has room for twice its degree, so ended contacts need to be dropped only now and then.
        offsets = np.cumsum(np.concatenate(([0], 2 * degree, np.full(order, degree.max()))))
        lists = np.zeros(len(offsets) - 1, np.int64), np.empty(offsets[-1], np.int32), np.empty(offsets[-1])
        table = np.full((1 << (2 * min(record.network.n_links, len(record))).bit_length(), 2), -np.inf)
        member, untried = np.zeros((2, order + 1), np.int64)
        return cls(offsets, *lists, table, member, np.empty(order + 1), untried)


def all_interactions(record: Contacts, order: int) -> Interactions:
    """Every interaction of `order`, with the node numbers of each sorted."""
    if order > 1 and only_instants(record):  # those of one moment overlap once they have the shortest length
        members, start, _ = all_interactions(replace(record, end=np.nextafter(record.start, np.inf)), order)
        return Interactions(members, start, start)
    chunks, stored = [Interactions(np.empty((0, order + 1), np.int32), np.empty(0), np.empty(0))], 0
    for members, start, end in sweep(record, order):
        chunks.append(Interactions(np.sort(members, axis=1) if order > 1 else members, start, end))
        stored += len(start)
        if order > 1:
            _check_rows(2 * stored, order)  # joining the chunks copies them
    return Interactions(*map(np.concatenate, zip(*chunks, strict=True)))


def sweep(record: Contacts, order: int) -> Iterator[Interactions]:
    """The interactions of `order` in chunks, in the order of their starts. Members are not sorted."""
    network = record.network
    if order == 1:
        for first in range(0, len(record), CHUNK_ROWS):
            part = slice(first, first + CHUNK_ROWS)
            yield Interactions(network.ends.take(record.link[part], axis=0), record.start[part], record.end[part])
        return
    if order > network.degree.max(initial=0):
        return
    search = Search.empty(record, order)
    allowance = round(min(allowed_seconds() * BUDGET_SHARE_PER_CONTACT / SECONDS_PER_STEP, 1e15))
    done, rows, reserve = 0, CHUNK_ROWS, RESERVE_CONTACTS * allowance
    with progress(f"Finding order {order}", len(record)) as bar:
        while done < len(record):
            _check_rows(rows, order)
            found = np.empty((rows, order + 1), np.int32), np.empty(rows), np.empty(rows)
            reached, count, reserve = _find_cliques(
                network.ends, record.link, record.start, record.end, done, allowance, reserve, *search, *found
            )
            if reserve < 0:
                raise LimitError(
                    f"At time {record.start[reached]:.15g} a group is so large that finding its interactions of order "
                    f"{order} is past the limit of {allowance:,} steps a contact (set by ht.budget). "
                    "Ask for a lower order, or use measure.groups, which lists only the maximal groups."
                )
            bar.update(reached - done)
            if reached == done:  # the cliques of one contact did not fit
                rows *= 4
            done = reached
            yield Interactions(found[0][:count], found[1][:count], found[2][:count])


def _check_rows(rows: int, order: int) -> None:
    remedy = "Ask for a lower order, or for a part with record.between(start, end)."
    check_memory(rows * (4 * (order + 1) + 16), f"Listing the interactions of order {order}", remedy)


@kernel
def _find_cliques(
    ends: IntArray,
    link: IntArray,
    start: FloatArray,
    end: FloatArray,
    first: int,
    allowance: int,
    reserve: int,
    offsets: IntArray,
    length: IntArray,
    other: IntArray,
    expiry: FloatArray,
    table: FloatArray,
    member: IntArray,
    until: FloatArray,
    untried: IntArray,
    members_out: IntArray,
    start_out: FloatArray,
    end_out: FloatArray,
) -> tuple[int, int, int]:
    """Go on from interval `first`. Returns the next interval, the rows written, and the steps in reserve or -1."""
    # Node numbers are widened, so that numba compiles each helper for one type only.
    size = len(member)
    n_nodes = len(length) - size + 1
    rows = steps = 0
    for i in range(first, len(link)):
        u, v, now = np.int64(ends[link[i], 0]), np.int64(ends[link[i], 1]), start[i]
        if length[u] < length[v]:
            u, v = v, u
        member[0], member[1], until[1] = u, v, end[i]
        depth = 1 if length[v] >= size - 2 else 0
        written, limit = rows, steps + reserve + length[v] + allowance
        while depth:
            # The candidates are in contact with all of member[:depth + 1]. Start from the shorter list.
            newest, target = member[depth], n_nodes + depth
            source, unchecked, last = target - 1, depth, depth + 1
            if depth == 1 or length[newest] < length[source]:
                _drop_ended(newest, now, offsets, length, other, expiry)
                source, unchecked, last = newest, 0, depth
            found, into = 0, offsets[target]
            for p in range(offsets[source], offsets[source] + length[source]):
                if depth == 1 or other[p] > newest:
                    together = min(expiry[p], until[depth])
                    for m in range(unchecked, last):
                        slot = _slot(table, _key(member[m], np.int64(other[p]), n_nodes))
                        together = min(together, table[slot, 1])
                    steps += last - unchecked
                    other[into + found], expiry[into + found] = other[p], together
                    found += together > now
            length[target] = found
            untried[depth] = found if found >= size - 1 - depth else 0
            steps += 1 + length[source]
            if steps > limit:
                return i, written, -1
            if depth == size - 2:
                if rows + found > len(start_out):
                    return i, written, reserve
                for p in range(into, into + found):
                    member[size - 1] = other[p]
                    for m in range(size):
                        members_out[rows, m] = member[m]
                    start_out[rows], end_out[rows] = now, expiry[p]
                    rows += 1
                untried[depth] = 0
            while depth and not untried[depth]:
                depth -= 1
            if depth:
                untried[depth] -= 1
                p = offsets[n_nodes + depth] + untried[depth]
                depth += 1
                member[depth], until[depth] = other[p], expiry[p]
        key = _key(u, v, n_nodes)
        slot = _slot(table, key)
        table[slot, 0], table[slot, 1] = key, end[i]
        for node in (u, v):
            if offsets[node] + length[node] == offsets[node + 1]:
                _drop_ended(node, now, offsets, length, other, expiry)
            p = offsets[node] + length[node]
            other[p], expiry[p] = u + v - node, end[i]
            length[node] += 1
        reserve = min(limit - steps, RESERVE_CONTACTS * allowance)
        steps += 4
        if steps > CHUNK_STEPS:
            return i + 1, rows, reserve
    return len(link), rows, reserve


@inline
def _key(u: Any, v: Any, n_nodes: int) -> int:
    return u * n_nodes + v if u < v else v * n_nodes + u


@inline
def _slot(table: FloatArray, key: int) -> int:
    """Where the hash table keeps, or would keep, `key`: multiplicative hashing with linear probing."""
    mask = len(table) - 1
    slot = (key * 0x2545F4914F6CDD1D >> 32) & mask
    while table[slot, 0] != key and table[slot, 0] >= 0:
        slot = (slot + 1) & mask
    return slot


@inline
def _drop_ended(
    node: Any, now: float, offsets: IntArray, length: IntArray, other: IntArray, expiry: FloatArray
) -> None:
    kept = offsets[node]
    for p in range(kept, kept + length[node]):
        other[kept], expiry[kept] = other[p], expiry[p]
        kept += expiry[p] > now
    length[node] = kept - offsets[node]
