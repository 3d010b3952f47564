"""The kernels of `sim.spread`: a sweep over groups, and an event queue over contacts.

Each node has its own random numbers, so no draw depends on the order of rows or of members. A kernel keeps time
from the start of the run, which is the record's time less `origin`.
"""

from typing import Any, NamedTuple

import numpy as np

from hypertempo.core.arrays import FloatArray, IntArray
from hypertempo.core.contacts import Contacts
from hypertempo.core.jit import inline, kernel
from hypertempo.core.timetables import first_above
from hypertempo.sim.uniforms import INCREMENT, random_bits, uniform

NODE = np.dtype(
    [
        ("recovery", float),  # -inf for a node that was never infected
        ("infection", float),  # in this pass over the record, and inf if there is none
        ("threshold", float),  # the hazard that it can still take
        ("random", np.uint64),
    ]
)
# A link as seen from one of its nodes. All that an attempt along it needs lies in one cache line.
ARC = np.dtype(
    [
        ("source", np.uint32),
        ("target", np.uint32),
        ("first", np.int64),  # the link has the intervals from `first` to `last`, both included
        ("last", np.int64),
        ("last_end", float),
        ("total_active", float),
    ]
)


class Outbreak(NamedTuple):
    """The state of one outbreak. `changes` counts infections less recoveries before each of `times`."""

    nodes: Any
    times: FloatArray
    changes: IntArray
    mu: float
    immunises: bool


class Timelines(NamedTuple):
    """Node i has ``arcs[offsets[i]:offsets[i + 1]]``. By the end of an interval its link was `active` for so long."""

    offsets: IntArray
    arcs: Any
    start: FloatArray
    end: FloatArray
    active: FloatArray


def timelines_of(record: Contacts) -> Timelines:
    network, (offsets, links) = record.network, record.network.incidence
    counts = np.bincount(record.link, minlength=network.n_links)
    first = np.cumsum(counts) - counts
    intervals, totals = np.empty((len(record), 3)), np.zeros((network.n_links, 2))
    _sort_by_link(record.link, record.start, record.end, first.copy(), intervals, totals)
    arcs = np.empty(len(links), ARC)
    arcs["source"], arcs["target"] = np.repeat(np.arange(network.n_nodes), network.degree), network.neighbours.nodes
    arcs["first"], arcs["last"] = first[links], (first + counts - 1)[links]
    arcs["last_end"], arcs["total_active"] = totals.take(links, axis=0).T
    return Timelines(offsets, arcs, *intervals.T)


@inline
def _exponential(node: Any) -> float:
    node["random"] += INCREMENT
    return -np.log(uniform(node["random"], 0))


@inline
def _susceptible_from(immunises: bool, node: Any) -> float:
    return np.inf if immunises & (node["recovery"] > -np.inf) else node["recovery"]


@inline
def _infect(run: Outbreak, node: Any, now: float) -> float:
    """Returns when the node recovers."""
    node["recovery"] = now + _exponential(node) / run.mu
    run.changes[first_above(run.times, 0, len(run.times), now)] += 1
    run.changes[first_above(run.times, 0, len(run.times), node["recovery"])] -= 1
    return node["recovery"]


@kernel
def seed_outbreak(run: Outbreak, key: int, infected: IntArray) -> float:
    """Reset all nodes and infect the first. Like the other kernels, it returns the time of the last recovery."""
    for i in range(len(run.nodes)):
        node = run.nodes[i]
        node["random"] = random_bits(key, i)
        node["recovery"] = -np.inf
        node["threshold"] = 0.0
    latest = 0.0
    for i in infected:
        latest = max(latest, _infect(run, run.nodes[i], -1e-300))  # just before the start, so they count at time 0
    return latest


@kernel
def through_groups(
    run: Outbreak,
    latest: float,
    origin: float,
    time: FloatArray,
    offsets: IntArray,
    members: IntArray,
    hazard: float,
    rows: IntArray,
    table: FloatArray,
) -> float:
    """Sellke's construction: a node is infected once the hazards of its groups add up to an exponential threshold.

    A group's hazard is ``hazard * infectious``, or under a rule ``table[rows[size] + infectious]``.
    """
    for group in range(len(time)):
        now = time[group] - origin
        if now >= latest:
            break
        first, last = np.uint64(offsets[group]), np.uint64(offsets[group + 1])  # unsigned indices skip a sign check
        infectious = 0
        for position in range(first, last):
            node = run.nodes[np.uint32(members[position])]
            infectious += (node["recovery"] > now) & (node["infection"] != now)
        if infectious == 0 or infectious == last - first:
            continue
        exposure = table[rows[last - first] + infectious] if len(table) else hazard * infectious
        for position in range(first, last):
            node = run.nodes[np.uint32(members[position])]
            if _susceptible_from(run.immunises, node) > now:
                continue
            if node["threshold"] <= 0:  # its first exposure since it became susceptible
                node["threshold"] = _exponential(node)
            node["threshold"] -= exposure
            if node["threshold"] <= 0:
                node["infection"] = now
                latest = max(latest, _infect(run, node, now))
    return latest


@kernel
def _sort_by_link(
    link: IntArray, start: FloatArray, end: FloatArray, free: IntArray, intervals: FloatArray, totals: FloatArray
) -> None:
    """A counting sort into rows of start, end and active time. `totals` gets the last two of each link's last row."""
    for i in range(len(link)):
        row, active = free[link[i]], totals[link[i], 1] + (end[i] - start[i])
        intervals[row, 0], intervals[row, 1], intervals[row, 2] = start[i], end[i], active
        totals[link[i], 0], totals[link[i], 1] = end[i], active
        free[link[i]] += 1


@inline
def _after_activity(lines: Timelines, arc: Any, since: float, wait: float) -> float:
    """When the link of `arc` has been active for the time `wait`, counted from `since`. Infinite if never."""
    current = first_above(lines.end, arc["first"], arc["last"], since)
    needed = lines.active[current] - (lines.end[current] - max(since, lines.start[current])) + wait
    final = first_above(lines.active, current, arc["last"], needed)
    spare = lines.active[final] - needed
    return lines.end[final] - spare if spare > 0 else np.inf


@inline
def _sift_up(times: FloatArray, items: IntArray, slot: int, time: float, item: int) -> None:
    """Fill a free slot of a binary heap. It is faster than numba's heapq."""
    while slot > 0:
        parent = (slot - 1) >> 1
        if times[parent] <= time:
            break
        times[slot], items[slot], slot = times[parent], items[parent], parent
    times[slot], items[slot] = time, item


@inline
def _remove_first(times: FloatArray, items: IntArray, last: int) -> None:
    slot = 0
    while 2 * slot + 1 < last:
        child = 2 * slot + 1
        child += times[child + 1] < times[child]
        times[slot], items[slot], slot = times[child], items[child], child
    _sift_up(times, items, slot, times[last], items[last])


@kernel
def along_contacts(
    run: Outbreak,
    latest: float,
    origin: float,
    now: float,
    stop: float,
    lines: Timelines,
    beta: float,
) -> float:
    """The next-reaction method. Transmission has no memory, so the queue is built anew from who is infectious."""
    offsets, arcs = lines.offsets, lines.arcs
    # An attempt is the position of its arc. The item ~j stands for a node j that is infectious already.
    capacity, size = len(arcs) + len(run.nodes), 0
    times, items = np.empty(capacity), np.empty(capacity, np.int64)
    useful = np.empty(capacity, np.int64)
    for j in np.flatnonzero(run.nodes["recovery"] > now):
        times[size], items[size], size = now, ~j, size + 1
    while size:
        now, used, size = times[0], items[0], size - 1
        _remove_first(times, items, size)
        sender, reached, is_new = np.int64(0), ~used, True
        if used >= 0:
            sender, reached = np.int64(arcs[used]["source"]), np.int64(arcs[used]["target"])
            is_new = _susceptible_from(run.immunises, run.nodes[reached]) <= now
            if is_new:
                latest = max(latest, _infect(run, run.nodes[reached], now))
        # Draw the next attempt along all links of a new case, and again along the link that was used.
        for i, first, last in (
            (reached, offsets[reached], offsets[reached + is_new]),
            (sender, used, used + (used >= 0)),
        ):
            source = run.nodes[i]
            count = 0
            for position in range(first, last):  # without a branch, as half of the links are of no use
                arc = arcs[np.uint64(position)]
                is_open = _susceptible_from(run.immunises, run.nodes[arc["target"]]) < source["recovery"]
                useful[count] = position
                count += is_open & (arc["last_end"] > now + origin)
            for k in range(count):
                position = useful[k]
                arc, wait = arcs[position], _exponential(source) / beta
                if wait >= arc["total_active"]:
                    continue
                target = run.nodes[arc["target"]]
                since = max(now, _susceptible_from(run.immunises, target))
                when = max(since, _after_activity(lines, arc, since + origin, wait) - origin)
                if when < min(stop, source["recovery"], target["infection"]):
                    _sift_up(times, items, size, when, position)
                    size += 1
                    if run.immunises:  # only the first attempt matters, so later ones are not queued
                        target["infection"] = when
    return latest
