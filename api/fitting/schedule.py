"""When things happen in a record: its blocks of time, and the blocks in which each node and link is present."""

import math
from itertools import groupby
from operator import itemgetter

import numpy as np
from scipy.special import xlogy

from hypertempo.core.arrays import BoolArray, FloatArray, IntArray, ranges, summed_by
from hypertempo.core.contacts import Contacts
from hypertempo.core.presence import Presence, Stays
from hypertempo.measure.blocks import block_bounds

# In units of log likelihood: what an absence must gain beyond chance, and what the clearest of all must gain.
ABSENCE_MARGIN = 1
CLEAR_MARGIN = 6


class Schedule:
    """The blocks of a record whose window starts at 0.

    Attributes
    ----------
    edges : array
        The times between the blocks. A gap in the observation is one block.
    active_time : array
        The time that all links together are active in each block.
    awake : array
        The length of each block, or 0 in a gap or in a silence that is too long to be chance.
    presence : Presence
        Likewise, a node or a link is absent during such a silence of its own.
    node_presence : Presence
        That of the nodes alone.
    """

    def __init__(self, record: Contacts, block: float) -> None:
        network = record.network
        lows, highs = map(record.time_at, block_bounds(record, block))
        self.edges = edges = np.unique(np.concatenate((lows, highs, record.window)))
        self.active_time = time_in_blocks(record, edges)
        first = np.searchsorted(edges, record.start, side="right") - 1
        length = np.maximum(np.searchsorted(edges, record.end) - first, 1)
        links, blocks = np.repeat(record.link, length), ranges(np.minimum(first, len(edges) - 2), length)

        self.awake = np.diff(edges) * np.isin(edges[:-1], lows)
        _, waking, resting = _stays(np.zeros_like(blocks), blocks, self.awake)
        self.awake *= np.isin(np.arange(len(self.awake)), ranges(waking, resting - waking))

        nodes = self._timed(*_stays(network.ends[links].ravel(), np.repeat(blocks, 2), self.active_time))
        own = self._timed(*_stays(network.n_nodes + links, blocks, self.active_time))
        self.node_presence, self.presence = Presence.numbered(nodes, network), Presence.numbered(nodes | own, network)
        offsets, moments = self.presence.link_moments()
        self._link = np.repeat(np.arange(network.n_links), np.diff(offsets) // 2)
        self._first, self._stop = np.searchsorted(edges[:-1], moments).reshape(-1, 2).T

    def _timed(self, holder: IntArray, first: IntArray, stop: IntArray) -> dict[int, Stays]:
        """A stay that reaches an edge of the record goes on beyond it."""
        times = np.concatenate(([-math.inf], self.edges[1:-1], [math.inf]))
        rows = zip(holder.tolist(), times[first].tolist(), times[stop].tolist(), strict=True)
        return {number: tuple((start, end) for _, start, end in own) for number, own in groupby(rows, itemgetter(0))}

    def exposure(self, rhythm: FloatArray | float) -> FloatArray:
        """The integral of `rhythm` over the time that each link is present."""
        clock = _clock(self.awake * rhythm)
        return summed_by(self._link, clock[self._stop] - clock[self._first], self.presence.network.n_links)

    def expected(self, activity: FloatArray) -> FloatArray:
        """The active time in each block, if each link had this activity whenever it is present."""
        joining, leaving = (summed_by(x, activity[self._link], len(self.edges)) for x in (self._first, self._stop))
        present = np.cumsum(joining - leaving)[:-1]
        return np.where(present > 1e-9 * present.max(), present, 0) * self.awake  # the running sum leaves rounding


def time_in_blocks(record: Contacts, edges: FloatArray) -> FloatArray:
    """The time that all links together are active between each two `edges`."""
    blocks = len(edges) - 1
    total, going_on = np.zeros(blocks), np.zeros(blocks)
    for times, sign in ((record.start, 1), (record.end, -1)):
        block = np.searchsorted(edges[1:-1], times, side="right")
        total += sign * np.bincount(block, edges[block + 1] - times, blocks)
        going_on[1:] += sign * np.cumsum(np.bincount(block, minlength=blocks))[:-1]
    return np.maximum(total + going_on * np.diff(edges), 0)


def _clock(weights: FloatArray) -> FloatArray:
    return np.concatenate(([0], np.cumsum(weights)))


def _stays(holder: IntArray, block: IntArray, weights: FloatArray) -> tuple[IntArray, IntArray, IntArray]:
    """The holder, first block and stop block of each stay, for holders that are seen in the given blocks."""
    blocks, clock = len(weights), _clock(weights) / weights.sum()
    # Every holder has a silence, perhaps of no length, before each of its blocks and before the end.
    cells = np.unique(holder.astype(np.int64) * (blocks + 1) + block)
    ends = np.unique(cells // (blocks + 1)) * (blocks + 1) + blocks
    holder, stop = np.divmod(np.union1d(cells, ends), blocks + 1)
    first = np.append(0, stop[:-1] + 1) % (blocks + 1)
    absent = _too_long(holder, clock[stop] - clock[first], at_edge=(first == 0) | (stop == blocks))

    # A stay runs from the beginning or the end of an absence, up to the next absence or the end.
    begins = np.flatnonzero((absent | (first == 0)) & (stop < blocks))
    finishes = np.flatnonzero((absent | (stop == blocks)) & (first > 0))
    return holder[begins], (stop * absent)[begins], np.where(absent, first, blocks)[finishes]


def _too_long(holder: IntArray, silence: FloatArray, at_edge: BoolArray) -> BoolArray:
    """Which silences, as shares of the whole time and sorted by holder, are absences: a likelihood ratio test.

    A holder's n blocks are taken as Bernoulli trials, whose likelihood rises if some silences are left out. The longest
    of k silences gains about ``log k`` by chance, so each must gain more: k is 2 for those at the record's edges, and
    n for the rest. And nobody is absent unless the best gain, or the sum of all, is clearly more than chance gives.
    """
    _, head, own, count = np.unique(holder, return_index=True, return_inverse=True, return_counts=True)
    longest_first = np.lexsort((-silence, holder))
    rank = np.arange(len(holder)) - head[own]
    n = count[own] - 1

    def running_sum(values: FloatArray) -> FloatArray:
        sums = _clock(values[longest_first])
        return sums[1:] - sums[head[own]]

    all_silent = np.add.reduceat(silence, head)[own]

    def log_likelihood(silent: FloatArray) -> FloatArray:
        odds = np.maximum(silent, 0) / np.maximum(1 - all_silent, 1e-9)  # of an empty block
        return (n - 1) * (xlogy(odds, odds) - (1 + odds) * np.log1p(odds))

    gain = log_likelihood(all_silent - running_sum(silence)) - log_likelihood(all_silent)
    gain -= running_sum(np.log(np.where(at_edge, 2, n)) + ABSENCE_MARGIN)
    best = np.maximum(np.maximum.reduceat(gain, head), 0)

    absent, tested = np.zeros(len(holder), bool), np.count_nonzero(count > 2)
    one_is_clear = (gain - rank).max() > math.log(len(head)) + CLEAR_MARGIN
    if one_is_clear or best.sum() > tested + CLEAR_MARGIN * math.sqrt(tested + 1):
        last_absence = np.maximum.reduceat(np.where((gain > 0) & (gain == best[own]), rank, -1), head)
        absent[longest_first] = rank <= last_absence[own]
    return absent
