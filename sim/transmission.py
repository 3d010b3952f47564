"""The kernels of `sim.spread`: a sweep over groups, and an event queue over contacts.

Each node has its own random numbers, so no draw depends on the order of rows or of members. A kernel keeps time
from the start of the run, which is the record's time less `origin`.
"""

from typing import Any, NamedTuple

import numpy as np

from hypertempo.core.arrays import FloatArray, IntArray
from hypertempo.core.jit import inline, kernel
from hypertempo.sim.uniforms import INCREMENT, random_bits, uniform

NODE = np.dtype(
    [
        ("recovery", float),  # -inf for a node that was never infected
        ("infection", float),  # in this pass over the record, and inf if there is none
        ("resistance", float),  # the hazard that it can still take
        ("random", np.uint64),
    ]
)


class Run(NamedTuple):
    """The state of one outbreak. `changes` counts infections less recoveries before each of `times`."""

    nodes: Any
    times: FloatArray
    changes: IntArray
    mu: float
    immunises: bool


class Timelines(NamedTuple):
    """Link l has the intervals ``offsets[l]:offsets[l + 1]``, and by the end of each was `active` for so long."""

    offsets: IntArray
    start: FloatArray
    end: FloatArray
    active: FloatArray
    last_end: FloatArray  # of each link


@inline
def _exponential(node: Any) -> float:
    node["random"] += INCREMENT
    return -np.log(uniform(node["random"], 0))


@inline
def _first_above(values: FloatArray, low: int, high: int, bound: float) -> int:
    """Bisection in ``values[low:high]``."""
    while low < high:
        half = (high - low) >> 1
        low += (high - low - half) * (values[np.uint64(low + half)] <= bound)  # a branch would be mispredicted
        high = low + half
    return low


@inline
def _susceptible_from(immunises: bool, node: Any) -> float:
    return np.inf if immunises & (node["recovery"] > -np.inf) else node["recovery"]


@inline
def _infect(run: Run, node: Any, now: float) -> float:
    """Returns when the node recovers."""
    node["recovery"] = now + _exponential(node) / run.mu
    run.changes[_first_above(run.times, 0, len(run.times), now)] += 1
    run.changes[_first_above(run.times, 0, len(run.times), node["recovery"])] -= 1
    return node["recovery"]


@kernel
def begin(run: Run, key: int, infected: IntArray) -> float:
    """Reset all nodes and infect the first. Like the other kernels, it returns the time of the last recovery."""
    for i in range(len(run.nodes)):
        node = run.nodes[i]
        node["random"] = random_bits(key, i)
        node["recovery"] = -np.inf
        node["resistance"] = 0.0
    latest = 0.0
    for i in infected:
        latest = max(latest, _infect(run, run.nodes[i], -1e-300))  # just before the start, so they count at time 0
    return latest


@kernel
def through_groups(
    run: Run,
    latest: float,
    origin: float,
    time: FloatArray,
    offsets: IntArray,
    members: IntArray,
    hazard: float,
    rows: IntArray,
    table: FloatArray,
) -> float:
    """Sellke's construction: a node is infected once the hazards of its groups add up to an exponential resistance.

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
        dose = table[rows[last - first] + infectious] if len(table) else hazard * infectious
        for position in range(first, last):
            node = run.nodes[np.uint32(members[position])]
            if _susceptible_from(run.immunises, node) > now:
                continue
            if node["resistance"] <= 0:  # its first exposure since it became susceptible
                node["resistance"] = _exponential(node)
            node["resistance"] -= dose
            if node["resistance"] <= 0:
                node["infection"] = now
                latest = max(latest, _infect(run, node, now))
    return latest


@kernel
def by_link(link: IntArray, start: FloatArray, end: FloatArray, offsets: IntArray) -> tuple[FloatArray, ...]:
    """The other columns of `Timelines`, by a counting sort."""
    starts, ends, active = np.empty(len(link)), np.empty(len(link)), np.empty(len(link))
    free, last_end = offsets.copy(), np.full(len(offsets) - 1, -np.inf)
    for i in range(len(link)):
        slot = free[link[i]]
        free[link[i]], last_end[link[i]] = slot + 1, end[i]
        starts[slot], ends[slot], active[slot] = start[i], end[i], end[i] - start[i]
        if slot > offsets[link[i]]:
            active[slot] += active[slot - 1]
    return starts, ends, active, last_end


@inline
def _after_activity(lines: Timelines, link: Any, since: float, wait: float) -> float:
    """When `link` has been active for the time `wait`, counted from `since`. Infinite if never."""
    first, last = lines.offsets[link], lines.offsets[link + 1]
    current = _first_above(lines.end, first, last - 1, since)
    needed = lines.active[current] - (lines.end[current] - max(since, lines.start[current])) + wait
    final = _first_above(lines.active, current, last - 1, needed)
    spare = lines.active[final] - needed
    return lines.end[final] - spare if spare > 0 else np.inf


@inline
def _partner(ends: IntArray, link: Any, node: Any) -> Any:
    return np.uint32(ends[link, 0] - node + ends[link, 1])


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
    run: Run,
    latest: float,
    origin: float,
    now: float,
    stop: float,
    lines: Timelines,
    incidence: tuple[IntArray, IntArray],
    ends: IntArray,
    beta: float,
) -> float:
    """The next-reaction method. Transmission has no memory, so the queue is built anew from who is infectious."""
    offsets, links = incidence
    # An attempt is its source's position in `links`. The item ~j stands for a node j that is infectious already.
    capacity, size = len(links) + len(run.nodes), 0
    times, items = np.empty(capacity), np.empty(capacity, np.int64)
    sources, useful = np.empty_like(items), np.empty_like(items)
    for j in np.flatnonzero(run.nodes["recovery"] > now):
        times[size], items[size], size = now, ~j, size + 1
    while size:
        now, used, size = times[0], items[0], size - 1
        _remove_first(times, items, size)
        sender, reached, is_new = 0, ~used, True
        if used >= 0:
            sender = sources[used]
            reached = np.int64(_partner(ends, links[used], sender))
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
                link = np.uint32(links[np.uint64(position)])
                is_open = _susceptible_from(run.immunises, run.nodes[_partner(ends, link, i)]) < source["recovery"]
                useful[count] = position
                count += is_open & (lines.last_end[link] > now + origin)
            for k in range(count):
                position = useful[k]
                link, wait = np.uint32(links[position]), _exponential(source) / beta
                if wait >= lines.active[lines.offsets[link + 1] - 1]:
                    continue
                target = run.nodes[_partner(ends, link, i)]
                since = max(now, _susceptible_from(run.immunises, target))
                when = max(since, _after_activity(lines, link, since + origin, wait) - origin)
                if when < min(stop, source["recovery"], target["infection"]):
                    _sift_up(times, items, size, when, position)
                    sources[position], size = i, size + 1
                    if run.immunises:  # only the first attempt matters, so later ones are not queued
                        target["infection"] = when
    return latest
