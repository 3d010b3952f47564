"""The HOAD generator. Its cost follows the number of events, not nodes times steps.

Firings are made window by window on the nodes' own time, which a rhythm changes into real time. Each then gets its
members. A stream and a stored run use the same windows, so they hold the same groups.
"""

import math
from collections.abc import Iterator

import numpy as np

from hypertempo.core.arrays import IntArray
from hypertempo.core.checks import positive_number, whole_number
from hypertempo.core.errors import HypertempoError, LimitError
from hypertempo.core.groups import Groups
from hypertempo.core.hoad import Hoad, checked_hoad
from hypertempo.core.jit import kernel
from hypertempo.core.limits import check_memory, check_size
from hypertempo.core.progress import progress
from hypertempo.core.records import Origin, Window
from hypertempo.core.seeds import Seed, fix_seed, random_stream
from hypertempo.core.time_change import TimeChange
from hypertempo.measure.streams import GroupStream
from hypertempo.sim.firings import Allocate, Firings, PoissonSources, RenewalSources, StepSources, empty_firings
from hypertempo.sim.picking import pick_members, weighted_choice
from hypertempo.sim.uniforms import new_key

LARGEST_INT32 = 2**31 - 1
LARGEST_WHOLE_FLOAT = 2**53
MEMBERS_PER_PIECE = 2**18
HUGE_PAGE = 2**21  # bytes


def simulate_hoad(model: Hoad, t_max: float | None, seed: int) -> Groups:
    """The events of a HOAD model from time 0 to `t_max`, with their initiators and the drawn model."""
    run = _Run(model, t_max, seed)
    rows = run.capacity(run.event_rate * run.elapsed)
    time, source = _new_column(rows, np.float64), _new_column(rows, np.int32)
    count = 0

    def allocate(more: int) -> Firings:
        nonlocal time, source
        if count + more > len(time):
            larger = run.capacity(1.3 * (count + more))
            time, source = np.resize(time, larger), np.resize(source, larger)
        return time[count : count + more], source[count : count + more]

    for _, (times, _) in run.firings(allocate):
        count += len(times)
    return run.groups((0.0, run.t_max), (time[:count], source[:count]), 0)


def stream(model: Hoad, t_max: float, *, seed: Seed = None) -> GroupStream:
    """The run of ``sim.simulate(model, t_max, seed=seed)``, made piece by piece and never stored.

    The degree and component measures take it in place of a record, in memory that depends on the number
    of nodes alone. A loop over it yields `Groups` for consecutive windows.

    Parameters
    ----------
    model : Hoad
        With a number for every parameter, and a number of nodes.
    t_max : float
        The length of the run: on the discrete clock, a whole number of steps.
    seed : int, optional
        Without one, ``origin.seed`` of the result tells which was drawn.

    Returns
    -------
    GroupStream
        Every loop over it makes the same groups again.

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
        self.rates = np.concatenate([drawn.activities(order) for order in drawn.orders])
        self.n = len(self.rates) // len(self.orders)
        totals = self.rates.reshape(-1, self.n).sum(axis=1)
        self.event_rate, self.member_rate = float(totals.sum()), float(totals @ (self.orders + 1))
        if not math.isfinite(self.member_rate * self.elapsed):
            raise LimitError("The number of events overflows. Use smaller activities or a shorter t_max.")

        self.member_key = new_key(random_stream(seed, 0))
        self.weights = self.table = None
        if not drawn.picks_uniformly:
            self.weights, order = drawn.attractiveness.values, max(drawn.orders)
            if (count := np.count_nonzero(self.weights)) <= order:
                raise HypertempoError(
                    f"Links of order {order} need {order + 1} nodes of attractiveness above 0, not {count}."
                )
            self.table = weighted_choice(self.weights)

    def capacity(self, events: float) -> int:
        """The rows to reserve for about so many events. A record that cannot fit is refused."""
        check_memory(
            events * (24 + 4 * self.member_rate / (self.event_rate or 1)),
            f"A record of {events:.3g} groups",
            "Pass sim.stream(model, t_max, seed=...) to a measure in its place, which stores no groups.",
        )
        return int(1.1 * events) + 1000  # what is never written takes no memory

    def pieces(self) -> Iterator[Groups]:
        earlier_members = 0
        for window, firings in self.firings(empty_firings):
            piece = self.groups(window, firings, earlier_members)
            earlier_members += len(piece.members)
            yield piece

    def firings(self, allocate: Allocate) -> Iterator[tuple[Window, Firings]]:
        """Consecutive windows, each with the time and source of its events."""
        sources, members = self._sources(), MEMBERS_PER_PIECE
        if self.clock.waits:  # each window visits every source
            members = max(members, len(self.rates) // 2)
        length = min(members / self.member_rate, self.elapsed) if self.member_rate else self.elapsed
        if self.resolution:
            length = float(math.ceil(length))
        start, opened = 0.0, 0.0  # on the nodes' clocks, and in real time
        with progress("simulating", self.t_max) as bar:
            while opened < self.t_max:
                end = closed = min(start + length, self.elapsed)
                time, source = sources.between(start, end, allocate)
                if self.change:
                    closed = self.t_max if end == self.elapsed else self.change.inverse(np.array([end])).item()
                    self.change.inverse(time).clip(opened, np.nextafter(closed, opened), out=time)
                    if np.any(time[1:] < time[:-1]):  # by rounding
                        np.maximum.accumulate(time, out=time)
                yield (opened, closed), (time, source)
                bar.update(closed - opened)
                start, opened = end, closed

    def _sources(self) -> PoissonSources | StepSources | RenewalSources:
        rng = random_stream(self.origin.seed, 1)
        if self.clock.waits:
            return RenewalSources(self.rates, self.clock.waits, self.clock.in_equilibrium, rng)
        if self.resolution:
            return StepSources(self.rates, rng)
        return PoissonSources(self.rates, rng)

    def groups(self, window: Window, firings: Firings, earlier_members: int) -> Groups:
        """Give each event its members. The array of sources becomes that of initiators."""
        time, source = firings
        largest = int(self.orders.max())
        offsets = _new_column(len(source) + 1, np.int64)
        _lay_out(self.n, self.orders + 1, source, offsets)
        members, in_group = _new_column(offsets[-1], np.int32), np.zeros(self.n, np.bool_)
        batch = MEMBERS_PER_PIECE // (largest + 1) + 1
        for first in range(0, len(source), batch):
            part = source[first : first + batch], offsets[first:], members
            pick_members(self.member_key, earlier_members, self.table, self.weights, largest, *part, in_group)
        return Groups(range(self.n), offsets, members, time, window, self.resolution, source, self.origin)


def _new_column(length: int, dtype: type) -> np.ndarray:
    """An empty array that lies on whole huge pages. Faults on small pages at its ends would take a third of a run."""
    size = length * np.dtype(dtype).itemsize
    if size < HUGE_PAGE:
        return np.empty(length, dtype)
    padded = np.empty(size + 2 * HUGE_PAGE, np.uint8)
    first = -padded.ctypes.data % HUGE_PAGE
    return padded[first : first + size].view(dtype)


@kernel
def _lay_out(n: int, sizes: IntArray, source: IntArray, offsets: IntArray) -> None:
    """Find where each group begins, and replace each source by its node. Source ``k * n + node`` has the k-th size."""
    if len(sizes) == 1:  # this vectorises
        size = sizes[0]
        for group in range(len(offsets)):
            offsets[group] = group * size
        return
    offsets[0] = 0
    for group in range(len(source)):
        kind = source[group] // n
        source[group] -= kind * n
        offsets[group + 1] = offsets[group] + sizes[kind]
