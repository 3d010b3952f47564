"""When the sources of a HOAD run fire. A source is a pair of an order and a node.

Each kind of source answers ``between(start, end, allocate)``, for consecutive windows, with its firings in order of
time. It writes them to the arrays that ``allocate(count)`` returns, so a stored run needs no copy.
"""

from collections.abc import Callable

import numpy as np

from hypertempo.core.arrays import FloatArray, IntArray
from hypertempo.core.jit import kernel
from hypertempo.core.law import Law
from hypertempo.core.limits import check_memory
from hypertempo.sim.picking import draw_many, weighted_choice
from hypertempo.sim.uniforms import log, new_key, uniform
from hypertempo.sim.waits import draw_length_biased, wait_sampler

# Above this probability of firing, a coin for each step is cheaper than discarding repeats.
BUSY = 0.5
# Above this many events in a step, a count for each step is cheaper than a time for each event.
CROWDED = 30

Firings = tuple[FloatArray, IntArray]  # the time and the source of each
Allocate = Callable[[int], Firings]


def empty_firings(count: int) -> Firings:
    return np.empty(count), np.empty(count, np.int32)


class PoissonSources:
    """Together they are one Poisson process, and an alias table names the source of each event."""

    def __init__(self, rates: FloatArray, rng: np.random.Generator) -> None:
        self.n, self.rate, self.table, self.rng = len(rates), float(rates.sum()), weighted_choice(rates), rng

    def between(self, start: float, end: float, allocate: Allocate) -> Firings:
        time, source = allocate(self.rng.poisson(self.rate * (end - start)))
        _sorted_uniforms(new_key(self.rng), start, end, time)
        self.draw_sources(source)
        return time, source

    def draw_sources(self, source: IntArray) -> None:
        draw_many(new_key(self.rng), 0, self.n, self.table, source)


class StepSources:
    """A source of activity a runs at the rate -ln(1 - a), and only its first event in a step is kept."""

    def __init__(self, activities: FloatArray, rng: np.random.Generator) -> None:
        self.busy = np.flatnonzero(activities > BUSY).astype(np.int32)
        self.busy_activities, self.rng = activities[self.busy], rng
        self.others = PoissonSources(-np.log1p(np.where(activities > BUSY, 0, -activities)), rng)
        self.last_step = np.full(len(activities), -1.0)

    def between(self, start: float, end: float, allocate: Allocate) -> Firings:
        if self.others.rate > CROWDED:
            events = np.repeat(np.arange(start, end), self.rng.poisson(self.others.rate, int(end - start)))
            time, source = allocate(len(events))
            self.others.draw_sources(source)
        else:
            events, source = self.others.between(start, end, allocate)
            time = events
        count = _keep_first_in_step(events, self.last_step, time, source)
        if not len(self.busy):
            return time[:count], source[:count]
        steps, fired = np.nonzero(self.rng.random((int(end - start), len(self.busy))) < self.busy_activities)
        time, source = np.append(time[:count], start + steps), np.append(source[:count], self.busy[fired])
        return _by_time(time, source, start, allocate)


class RenewalSources:
    """Each source keeps the time of its next firing."""

    def __init__(self, rates: FloatArray, law: Law, in_equilibrium: bool, rng: np.random.Generator) -> None:
        self.rates, self.rate, self.sample, self.rng = rates, float(rates.sum()), wait_sampler(law), rng
        if in_equilibrium:  # time 0 falls in a wait in proportion to its length, and anywhere in it
            first = rng.random(len(rates)) * draw_length_biased(law, len(rates), rng)
        else:
            first = self.sample(len(rates), rng)
        self.upcoming = np.divide(first, rates, out=np.full(len(rates), np.inf), where=rates > 0)

    def between(self, start: float, end: float, allocate: Allocate) -> Firings:
        waits = self.sample(int(1.05 * self.rate * (end - start)) + 100, self.rng)
        source = np.empty(len(waits), np.int32)
        done, count = _renew(self.upcoming, self.rates, end, waits, source, 0, 0)
        while done < len(self.rates):
            check_memory(60 * count, "The bursts of this clock", "Use fewer nodes, or less bursty waits.")
            waits = np.append(waits, self.sample(count // 2, self.rng))
            source = np.resize(source, len(waits))
            done, count = _renew(self.upcoming, self.rates, end, waits, source, done, count)
        return _by_time(waits[:count], source[:count], start, allocate)


def _by_time(time: FloatArray, source: IntArray, start: float, allocate: Allocate) -> Firings:
    """A stable sort. Positive floats compare as their bits do, and sorting those is 3 times as fast as argsort.

    The last bits of each key hold the position of its firing.
    """
    keys, position_mask = np.empty(len(time), np.int64), 2 ** len(time).bit_length() - 1
    _make_keys(time, start, position_mask, keys)
    keys.sort()
    ordered = allocate(len(time))
    if not _gather(time, source, keys, position_mask, *ordered):  # two times differ only in those last bits
        _gather(time, source, keys[np.argsort(ordered[0], kind="stable")], position_mask, *ordered)
    return ordered


@kernel
def _make_keys(time: FloatArray, start: float, position_mask: int, keys: IntArray) -> None:
    for i in range(len(time)):
        keys[i] = (np.float64(time[i] - start).view(np.int64) & ~position_mask) | i


@kernel
def _gather(
    time: FloatArray, source: IntArray, keys: IntArray, position_mask: int, new_time: FloatArray, new_source: IntArray
) -> bool:
    """Copy the firings in the order of `keys`, and tell whether their times then rise."""
    rising, previous = True, -np.inf
    for i in range(len(keys)):
        position = np.uint64(keys[i] & position_mask)
        new_time[i], new_source[i] = time[position], source[position]
        rising &= previous <= new_time[i]
        previous = new_time[i]
    return rising


@kernel
def _sorted_uniforms(key: int, start: float, end: float, time: FloatArray) -> None:
    """The gaps between sorted uniforms are exponentials, scaled to their sum."""
    for i in range(len(time)):
        time[i] = -log(uniform(key, i))
    total = 0.0
    for i in range(len(time)):
        total += time[i]
        time[i] = total
    last_gap = -log(uniform(key, len(time)))
    scale, latest = (end - start) / (total + last_gap), np.nextafter(end, start)
    for i in range(len(time)):
        time[i] = min(start + scale * time[i], latest)


@kernel
def _keep_first_in_step(events: FloatArray, last_step: FloatArray, time: FloatArray, source: IntArray) -> int:
    """Write the step and the source of each source's first event in a step to the front, and count those."""
    count = np.uint64(0)  # unsigned indices skip a sign check
    for i in range(len(time)):
        step, fired = np.floor(events[i]), np.uint32(source[i])
        time[count], source[count] = step, fired
        count += np.uint64(last_step[fired] < step)
        last_step[fired] = step
    return int(count)


@kernel
def _renew(
    upcoming: FloatArray, rates: FloatArray, end: float, waits: FloatArray, source: IntArray, first: int, count: int
) -> tuple[int, int]:
    """Fire the sources from `first` on, while the waits last. A firing's time replaces the wait that follows it."""
    for i in range(first, len(rates)):
        time, mean_wait = upcoming[i], 1 / rates[i]
        while time < end and count < len(waits):
            slot = np.uint64(count)
            wait = waits[slot] * mean_wait
            waits[slot], source[slot] = time, i
            time += wait
            count += 1
        upcoming[i] = time
        if time < end:
            return i, count
    return len(rates), count
