"""What the contact fit counts in a record: active time, contacts, wedges and triangles, in one pass."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from hypertempo.core.arrays import FloatArray, IntArray
from hypertempo.core.contacts import Contacts
from hypertempo.core.jit import inline, kernel
from hypertempo.core.limits import check_memory
from hypertempo.core.network import Network
from hypertempo.core.presence import Absences, Presence

ACTIVE_TIME, CONTACTS, WEDGE_TIME, TRIANGLE_TIME = range(4)  # the rows of `Counts.totals`
BYTES_PER_PAIR = 150
CHUNK_CONTACTS = 1 << 16


class Counts(NamedTuple):
    """The counts of one record.

    Attributes
    ----------
    totals : array of shape (4, contacts)
        What each contact adds: its length, 1, and the time of the wedges and of the triangles that it completes.
    open_time : array of shape (2, links + 1)
        The time for which each link was the missing side of a wedge, weighted as closure weighs it: while the link
        was present, and while it was absent. The last column is for the sides that the network lacks.
    closed_time : array
        The time that each link spent in triangles, summed over them.
    """

    totals: FloatArray
    open_time: FloatArray
    closed_time: FloatArray


class Wedges:
    """The ordered pairs of adjacent links, as in `Network.line_graph`, and the link that closes each, or -1."""

    def __init__(self, network: Network) -> None:
        pairs = 2 * network.count_wedges()
        remedy = "Fit a part with record.between(start, end), or leave out the largest groups."
        check_memory(BYTES_PER_PAIR * pairs, f"A fit to {pairs:,} pairs of adjacent links", remedy)
        self.network = network
        self.link = np.repeat(np.arange(network.n_links), network.link_degree)
        self.other = network.line_graph[1]
        u, v = network.ends[self.link].T
        x, y = network.ends[self.other].T
        centre = np.where((u == x) | (u == y), u, v)
        self.closing = network.find_links(u + v - centre, x + y - centre)
        # Where each end of a link stands in `Network.incidence`.
        self._places = np.argsort(np.argsort(network.ends.ravel(), kind="stable")).reshape(-1, 2)

    def count(self, record: Contacts, presence: Presence) -> Counts:
        network, size = self.network, len(record)
        counts = Counts(np.zeros((4, size)), np.zeros((2, network.n_links + 1)), np.zeros(network.n_links))
        counts.totals[ACTIVE_TIME] = record.end - record.start
        counts.totals[CONTACTS] = 1
        tables = network.ends, *network.incidence, self._places, network.line_graph[0], self.closing
        arms, n_arms = np.empty(2 * network.n_links, np.int64), np.zeros(network.n_nodes, np.int64)
        state = arms, n_arms, np.full(network.n_links, -np.inf), presence.absences(record.window[0])
        for first in range(0, size, CHUNK_CONTACTS):
            stop = min(first + CHUNK_CONTACTS, size)
            _add_wedges(first, stop, record.link, record.start, record.end, *tables, *state, *counts)
        return counts

    def copied_time(self, record: Contacts, presence: Presence, weights: FloatArray) -> FloatArray:
        """For each link, the time that adjacent ones are active while it is present, with a weight for each pair."""
        copied, absences = np.zeros(self.network.n_links), presence.absences(record.window[0])
        if not len(weights):
            return copied
        offsets = self.network.line_graph[0]
        incoming = csr_array((weights, self.other, offsets), shape=(len(copied),) * 2)[self.other, self.link]
        for first in range(0, len(record), CHUNK_CONTACTS):
            part = slice(first, first + CHUNK_CONTACTS)
            columns = record.link[part], record.start[part], record.end[part]
            _add_copied(*columns, offsets, self.other, incoming, absences, copied)
        return copied


@kernel
def _add_wedges(
    first: int,
    stop: int,
    links: IntArray,
    starts: FloatArray,
    stops: FloatArray,
    ends: IntArray,
    offsets: IntArray,
    incident: IntArray,
    places: IntArray,
    pair_offsets: IntArray,
    closing: IntArray,
    arms: IntArray,
    n_arms: IntArray,
    expiry: FloatArray,
    absences: Absences,
    totals: FloatArray,
    open_time: FloatArray,
    closed_time: FloatArray,
) -> None:
    """Pair each contact with those going on at its two ends. `arms` lists those of a node, by their places."""
    for i in range(first, stop):
        link, now = links[i], starts[i]
        _advance(absences, now)
        first_pair = pair_offsets[link]
        for side in range(2):
            node, own_place = ends[link, side], places[link, side]
            low = high = offsets[node]
            for slot in range(low, low + n_arms[node]):  # drop the contacts that have ended
                arms[high] = arms[slot]
                high += expiry[incident[arms[slot]]] > now
            for slot in range(low, high):
                arm = incident[arms[slot]]
                together = min(stops[i], expiry[arm]) - now
                totals[WEDGE_TIME, i] += together
                third = closing[first_pair + arms[slot] - low - (arms[slot] > own_place)]
                if third < 0:
                    open_time[0, -1] += together / (high - low)
                    continue
                closed = max(min(together, expiry[third] - now), 0.0)
                open_time[min(absences.absent[third], 1), third] += (together - closed) / (high - low)
                half = closed / 2  # a triangle is met from both ends of the link
                totals[TRIANGLE_TIME, i] += half
                open_time[0, link] -= half / (high - low)
                closed_time[link] += half
                closed_time[arm] += half
                closed_time[third] += half
            arms[high] = own_place
            n_arms[node] = high - low + 1
            first_pair += offsets[node + 1] - low - 1
        expiry[link] = stops[i]


@kernel
def _add_copied(
    links: IntArray,
    starts: FloatArray,
    stops: FloatArray,
    offsets: IntArray,
    others: IntArray,
    incoming: FloatArray,
    absences: Absences,
    copied: FloatArray,
) -> None:
    for i in range(len(links)):
        _advance(absences, starts[i])
        for pair in range(offsets[links[i]], offsets[links[i] + 1]):
            present = absences.absent[others[pair]] == 0
            copied[others[pair]] += present * incoming[pair] * (stops[i] - starts[i])


@inline
def _advance(absences: Absences, now: float) -> None:
    while absences.times[absences.upcoming[0]] <= now:
        absences.absent[absences.links[absences.upcoming[0]]] += absences.changes[absences.upcoming[0]]
        absences.upcoming[0] += 1
