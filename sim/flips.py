"""The stream of flips that every link simulator produces, and its recording as intervals."""

from collections.abc import Callable

import numpy as np

from hypertempo.core.arrays import FloatArray, IntArray
from hypertempo.core.contacts import Contacts
from hypertempo.core.jit import kernel
from hypertempo.core.limits import check_memory
from hypertempo.core.network import Network

BLOCK = 2**14  # flips; small enough to stay in the cache between simulating and recording
TRIES = 2**20  # of work in one call of a kernel, after which Python can see Ctrl-C
INTERVAL_BYTES = 20

# advance(now, until, links, times) writes the next flips and returns (their count, the time reached).
# It may pass `until`, which only tells it when to stop working.
Advance = Callable[[float, float, IntArray, FloatArray], tuple[int, float]]


class Run:
    """A simulation in progress, from which consecutive stretches are recorded or skipped."""

    def __init__(self, network: Network, state: np.ndarray, advance: Advance, now: float, intervals_rate: float):
        self.now = self._reached = now
        self._network, self._active, self._advance = network, state.astype(bool), advance
        self.intervals_rate = intervals_rate
        self._buffers = np.empty(BLOCK, np.int32), np.empty(BLOCK)
        self._links, self._times = self._buffers[0][:0], self._buffers[1][:0]

    def skip(self, until: float, passed: Callable[[float], object]) -> int:
        """Make the next flips before `until`, and keep only their number. `passed` is told the time that took."""
        links, _ = self._next_flips(until, passed)
        np.logical_xor.at(self._active, links, True)
        return len(links)

    def record(self, until: float, passed: Callable[[float], object]) -> Contacts:
        """Run to `until` and return the intervals, cut at both ends."""
        began, already = self.now, np.flatnonzero(self._active)
        capacity = len(already) + int(1.05 * self.intervals_rate * (until - began))
        check_record_size(capacity)
        columns = np.empty(capacity, np.int32), np.empty(capacity), np.empty(capacity)
        row_of = np.full(len(self._active), -1)
        links: IntArray
        count, links, times = 0, already.astype(np.int32), np.full(len(already), began)
        while True:
            if count + len(links) >= capacity:
                capacity = count + count // 4 + len(links) + 1
                check_record_size(capacity)
                _resize(columns, capacity)
            count = _append_flips(links, times, row_of, count, *columns)
            if self.now >= until:
                break
            links, times = self._next_flips(until, passed)
        self._active = row_of >= 0
        columns[2][row_of[self._active]] = until
        _resize(columns, count)
        return Contacts(self._network, *columns, window=(began, until))

    def _next_flips(self, until: float, passed: Callable[[float], object]) -> tuple[IntArray, FloatArray]:
        if self._reached <= self.now:
            count, self._reached = self._advance(self.now, until, *self._buffers)
            self._links, self._times = self._buffers[0][:count], self._buffers[1][:count]
        due = len(self._times) if self._reached < until else self._times.searchsorted(until)
        links, self._links = self._links[:due], self._links[due:]
        times, self._times = self._times[:due], self._times[due:]
        passed(min(self._reached, until) - self.now)
        self.now = min(self._reached, until)
        return links, times


def check_record_size(intervals: float) -> None:
    check_memory(
        intervals * INTERVAL_BYTES,
        f"A record of about {intervals:.2g} intervals",
        "Shorten the run, or get its statistics without storing it: sim.statistics(model, t_max), "
        "or `hypertempo simulate` without -o.",
    )


def _resize(columns: tuple[np.ndarray, ...], rows: int) -> None:
    for column in columns:
        column.resize(rows, refcheck=False)  # in place: a copy would double the peak memory


@kernel
def _append_flips(
    links: IntArray,
    times: FloatArray,
    row_of: IntArray,
    count: int,
    link: IntArray,
    start: FloatArray,
    end: FloatArray,
) -> int:
    """Open or close an interval for each flip. Which it is cannot be predicted, so nothing branches on it."""
    for i in range(len(links)):
        flipped = np.uint32(links[i])
        closed = row_of[flipped] >> 63  # all ones if this flip opens an interval
        row = np.uint64(count)
        link[row], start[row] = flipped, times[i]
        end[np.uint64(row_of[flipped] ^ (closed & ~count))] = times[i]
        row_of[flipped] = count | ~closed
        count -= closed
    return count
