"""The HOAD generator. Its cost follows the number of events, not nodes times steps.

All pairs of an order and a node are the *sources* of one Poisson stream, and an alias table names the
source of each event. On the discrete clock a source of activity a runs at rate -ln(1 - a), and only its
first event in a step is kept, which happens with probability a. Renewal clocks run source by source.
Under a rhythm the run is made on the nodes' own time, which is then changed into real time.
"""

import math
from collections.abc import Iterator

import numpy as np

from hypertempo.core.arrays import FloatArray, IntArray
from hypertempo.core.checks import positive_number, whole_number
from hypertempo.core.errors import LimitError
from hypertempo.core.groups import Groups
from hypertempo.core.hoad import Hoad, checked_hoad
from hypertempo.core.jit import kernel
from hypertempo.core.limits import check_memory, check_size
from hypertempo.core.progress import progress
from hypertempo.core.records import Origin, Window
from hypertempo.core.seeds import Seed, fix_seed, random_stream
from hypertempo.core.time_change import TimeChange
from hypertempo.measure.streams import GroupStream
from hypertempo.sim.picking import alias_in_place, attraction_table, draw, pick_attractive, pick_members
from hypertempo.sim.renewals import RenewalSources

LARGEST_INT32 = 2**31 - 1
LARGEST_WHOLE_FLOAT = 2**53
MEMBERS_PER_PIECE = 2**17
# Above this probability of firing, a coin for each step is cheaper than discarding repeats.
BUSY = 0.5
# Above this order, marking the nodes already picked is cheaper than searching them.
SEARCHED_ORDER = 32

Firings = tuple[FloatArray, IntArray]


def simulate_hoad(model: Hoad, t_max: float | None, seed: int) -> Groups:
    """The events of a HOAD model from time 0 to `t_max`, with their initiators and the drawn model."""
    run = _Run(model, t_max, seed)

    def room(events: float) -> int:
        check_memory(
            events * (24 + 4 * run.member_rate / (run.event_rate or 1)),
            f"A record of {events:.3g} groups",
            "Pass sim.stream(model, t_max, seed=...) to a measure in its place, which stores no groups.",
        )
        return int(events + 10 * math.sqrt(events) + 50)  # only the bursts of a renewal clock can exceed that

    time = np.empty(room(run.event_rate * run.elapsed))
    source, count = np.empty(len(time), np.int32), 0
    for _, firings in run.firings():
        first, count = count, count + len(firings[0])
        if count > len(time):
            time, source = np.resize(time, larger := room(1.5 * count)), np.resize(source, larger)
        time[first:count], source[first:count] = firings
    return run.groups((0.0, run.t_max), (time[:count], source[:count]), run.member_stream())


def stream(model: Hoad, t_max: float, *, seed: Seed = None) -> GroupStream:
    """The run of ``sim.simulate(model, t_max, seed=seed)``, made piece by piece and never stored.

    The degree and component measures take it in place of a record, in memory that depends on the number
    of nodes alone. A loop over it yields `Groups` for consecutive windows.

    Parameters
    ----------
    model : Hoad
    t_max : float
    seed : int, optional

    Returns
    -------
    GroupStream

    Examples
    --------
    >>> model = ht.Hoad({2: ht.laws.Exponential(0.01)}, n=1000)
    >>> int(measure.degrees(sim.stream(model, 50, seed=0)).sum()) == 3 * len(sim.simulate(model, 50, seed=0))
    True
    """
    run = _Run(model, t_max, fix_seed(seed))
    return GroupStream(range(run.n), (0.0, run.t_max), run.resolution, run.origin, run.pieces)


class _Run:
    def __init__(self, model: Hoad, t_max: float | None, seed: int) -> None:
        checked_hoad(model)
        self.t_max, self.resolution = positive_number("t_max", t_max), model.clock.resolution
        if self.resolution:
            steps = whole_number("On the discrete clock, t_max", t_max)
            check_size(steps, LARGEST_WHOLE_FLOAT, "The number of steps", "Use clock='continuous'.")
        sources = (model.n or 0) * len(model.orders)
        check_size(sources, LARGEST_INT32, "The number of nodes times orders", "Use fewer.")
        check_memory(48 * sources, f"A model of {sources:,} activities", "Use fewer nodes.")
        drawn = model.draw(seed)
        self.clock, self.orders = model.clock, np.array(drawn.orders, np.int64)
        self.origin = Origin(drawn, seed, "renewals" if self.clock.waits else "alias table")
        self.change = TimeChange(drawn.rhythm, self.t_max) if drawn.rhythm else None
        self.elapsed = self.change.total if self.change else self.t_max
        self.attraction = None if drawn.picks_uniformly else attraction_table(drawn)
        rates = np.concatenate([drawn.activities(order) for order in drawn.orders])
        self.n = len(rates) // len(self.orders)
        totals = rates.reshape(-1, self.n).sum(axis=1)
        self.event_rate, self.member_rate = float(totals.sum()), float(totals @ (self.orders + 1))
        if not math.isfinite(self.member_rate * self.elapsed):
            raise LimitError("The number of events overflows. Use smaller activities or a shorter t_max.")

        self.busy = np.flatnonzero(rates > BUSY if self.resolution else []).astype(np.int32)
        self.busy_activity = rates[self.busy]
        if self.resolution:
            rates[self.busy] = 0
            np.negative(np.log1p(np.negative(rates, out=rates), out=rates), out=rates)
        self.rate, self.rates = float(rates.sum()), rates
        if not self.clock.waits:
            rates /= self.rate or 1
            self.keep, self.alias = rates, alias_in_place(rates)

    def member_stream(self) -> np.random.Generator:
        return random_stream(self.origin.seed, 0)

    def pieces(self) -> Iterator[Groups]:
        rng = self.member_stream()
        return (self.groups(window, firings, rng) for window, firings in self.firings())

    def firings(self) -> Iterator[tuple[Window, Firings]]:
        """Consecutive windows, each with the time and source of its events."""
        rng = random_stream(self.origin.seed, 1)
        last_step = np.zeros(len(self.rates) if self.resolution else 0)
        renewals, members = None, MEMBERS_PER_PIECE
        if self.clock.waits:  # each window visits every source
            renewals = RenewalSources(self.clock.waits, self.clock.in_equilibrium, self.rates, rng)
            members = max(members, len(self.rates) // 2)
        length = min(members / self.member_rate, self.elapsed) if self.member_rate else self.elapsed
        length = float(math.ceil(length)) if self.resolution else length
        start, opened = 0.0, 0.0  # on the nodes' clocks, and in real time
        with progress("simulating", self.t_max) as bar:
            while opened < self.t_max:
                end = closed = min(start + length, self.elapsed)
                time, source = renewals.until(end) if renewals else self._memoryless(start, end, last_step, rng)
                if self.change:
                    closed = self.t_max if end == self.elapsed else self.change.inverse(np.array([end])).item()
                    time = self.change.inverse(time).clip(opened, np.nextafter(closed, opened))
                    np.maximum.accumulate(time, out=time)  # against rounding
                yield (opened, closed), (time, source)
                bar.update(closed - opened)
                start, opened = end, closed

    def _memoryless(self, start: float, end: float, last_step: FloatArray, rng: np.random.Generator) -> Firings:
        time = rng.standard_exponential(rng.poisson(self.rate * (end - start)) + 1)
        source = np.empty(len(time), np.int32)
        time *= (end - start) / time.sum()
        count = _fire(rng.random(len(time)), start, end, self.keep, self.alias, last_step, time, source)
        time, source = time[:count], source[:count]
        if len(self.busy):
            steps, fired = np.nonzero(rng.random((int(end - start), len(self.busy))) < self.busy_activity)
            time, source = np.concatenate((time, start + steps)), np.concatenate((source, self.busy[fired]))
            by_time = np.argsort(time, kind="stable")
            time, source = time[by_time], source[by_time]
        return time, source

    def groups(self, window: Window, firings: Firings, rng: np.random.Generator) -> Groups:
        """Give each event its members. The array of sources becomes that of initiators."""
        time, source = firings
        if len(self.orders) == 1:
            size = self.orders[0] + 1
            offsets = np.arange(0, size * len(source) + 1, size)
        else:
            offsets = np.zeros(len(source) + 1, np.int64)
            np.cumsum((self.orders + 1)[source // self.n], out=offsets[1:])
            source %= self.n
        members = np.empty(offsets[-1], np.int32)
        picked = np.zeros(self.n, np.bool_) if self.orders.max() > SEARCHED_ORDER else None
        batch = MEMBERS_PER_PIECE // (self.orders.max() + 1) + 1
        for first in range(0, len(source), batch):
            last = min(first + batch, len(source))
            if self.attraction:
                pick_attractive(rng, *self.attraction, source[first:last], offsets[first:], members)
                continue
            uniforms = rng.random(offsets[last] - offsets[first] - (last - first))
            pick_members(uniforms, self.n, source[first:last], offsets[first:], members, picked)
        return Groups(range(self.n), offsets, members, time, window, self.resolution, source, self.origin)


@kernel
def _fire(
    uniforms: FloatArray,
    start: float,
    end: float,
    keep: FloatArray,
    alias: IntArray,
    last_step: FloatArray,
    time: FloatArray,
    source: IntArray,
) -> int:
    """Turn the gaps in `time` into times, draw their sources, and count the events that are kept."""
    latest, elapsed, count = np.nextafter(end, start), 0.0, np.uint64(0)  # unsigned indices skip a sign check
    for i in range(len(time) - 1):
        elapsed += time[i]
        t = min(start + elapsed, latest)
        fired = draw(uniforms[i], keep, alias)
        time[count], source[count] = t, fired
        if len(last_step):
            step = time[count] = np.floor(t)
            count += np.uint64(last_step[fired] <= step)
            last_step[fired] = step + 1
        else:
            count += np.uint64(1)
    return int(count)
