"""When nodes and links are there. A link is held inactive while it or either of its nodes is absent."""

import math
from collections.abc import Hashable, Mapping
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from hypertempo.core.arrays import FloatArray, IntArray, ranges, summed_by
from hypertempo.core.errors import HypertempoError
from hypertempo.core.network import Network

Stays = tuple[tuple[float, float], ...]
ALWAYS = ((-math.inf, math.inf),)


class Absences(NamedTuple):
    """At ``times[i]``, in rising order, the number of absences that hold ``links[i]`` changes by ``changes[i]``.

    `absent` holds that number for each link at some moment, and ``upcoming[0]`` is the first change after it.
    A kernel moves both along. `times` starts with minus infinity and ends with infinity.
    """

    times: FloatArray
    links: IntArray
    changes: IntArray
    absent: IntArray
    upcoming: IntArray


class Presence:
    """The stays ``[start, end)`` of some nodes and links, sorted and joined. Any other is always present.

    Nodes keep their numbers here, and link l is number ``n_nodes + l``.
    """

    def __init__(self, given: Any, network: Network) -> None:
        given = given.stays if isinstance(given, Presence) else given
        if not isinstance(given, Mapping):
            raise HypertempoError("presence must map nodes to their stays, as in {0: [(0, 3600), (7200, 9000)]}.")
        nodes = set(network.nodes if given else ())
        numbered: dict[int, Stays] = {}
        for (key, own), link in zip(given.items(), network.link_numbers(list(given)).tolist(), strict=True):
            number = network.node_number(key) if key in nodes or link < 0 else network.n_nodes + link
            stays = _checked_stays(key, own)
            if numbered.setdefault(number, stays) != stays:
                raise HypertempoError(f"presence has two different lists of stays for the link {key!r}.")
        self.network = network
        self._stays = {number: stays for number, stays in sorted(numbered.items()) if stays != ALWAYS}

    @classmethod
    def of(cls, given: Any, network: Network) -> "Presence":
        """`given` itself if it is ready, which keeps its tables."""
        return given if isinstance(given, Presence) and given.network == network else cls(given, network)

    @classmethod
    def numbered(cls, stays: Mapping[int, Stays], network: Network) -> "Presence":
        """From sorted and joined stays, by number."""
        presence = cls({}, network)
        presence._stays = {number: own for number, own in sorted(stays.items()) if own != ALWAYS}
        return presence

    @property
    def stays(self) -> dict[Hashable, Stays]:
        """By the label of a node, or the pair of labels of a link."""
        labels = (*self.network.nodes, *self.network.links)
        return {labels[number]: stays for number, stays in self._stays.items()}

    def repeated(self, period: float, first: int, stop: int) -> "Presence":
        """The stays within ``[0, period)``, repeated in the periods from number `first` up to `stop`."""
        shifts = [period * turn for turn in range(first, stop)]
        repeats = {}
        for number, stays in self._stays.items():
            inside = [(max(start, 0), min(end, period)) for start, end in stays if start < period and end > 0]
            repeats[number] = _joined([(start + shift, end + shift) for shift in shifts for start, end in inside])
        return Presence.numbered(repeats, self.network)

    def absences(self, now: float) -> Absences:
        """The changes of every link, set to the moment `now`."""
        times, links, changes, at_first = self._changes
        upcoming = np.searchsorted(times, [now], side="right")
        since = np.bincount(links[: upcoming[0]], changes[: upcoming[0]], len(at_first))
        return Absences(times, links, changes, (at_first + since).astype(np.int8), upcoming)

    def link_moments(self) -> tuple[IntArray, FloatArray]:
        """``(offsets, moments)``: link l comes and goes at ``moments[offsets[l]:offsets[l + 1]]``, with its nodes."""
        times, links, changes, at_first = self._changes
        n_links = len(at_first)
        everyone, infinity = np.arange(n_links), np.full(n_links, math.inf)
        at_last = at_first + np.bincount(links, changes, n_links)
        # Each link starts and ends with one absence, so one running sum serves all of them.
        link = np.concatenate((everyone, links[1:-1], everyone))
        by_link = np.argsort(link, kind="stable")
        link, time = link[by_link], np.concatenate((-infinity, times[1:-1], infinity))[by_link]
        absences = 1 + np.cumsum(np.concatenate((at_first - 1, changes[1:-1], 1 - at_last))[by_link])
        arrivals = np.flatnonzero((absences[:-1] == 0) & (time[:-1] < time[1:]))
        offsets = 2 * np.searchsorted(link[arrivals], np.arange(n_links + 1))
        return offsets, np.column_stack((time[arrivals], time[arrivals + 1])).ravel()

    @cached_property
    def _changes(self) -> tuple[FloatArray, IntArray, IntArray, FloatArray]:
        """The first three fields of `Absences`, and `absent` at minus infinity."""
        network = self.network
        offsets, incident = network.incidence
        own_links = np.arange(network.n_links)
        held, count = np.append(incident, own_links), np.append(network.degree, np.ones_like(own_links))
        first_held = np.append(offsets[:-1], len(incident) + own_links)

        # Each begins with an absence at minus infinity, and then arrives and leaves in turn.
        rows = [(number, -math.inf, 1) for number in self._stays]
        for number, stays in self._stays.items():
            for start, end in stays:
                rows += (number, start, -1), (number, end, 1)
        table = np.array(rows).reshape(-1, 3)
        table = table[np.lexsort((-table[:, 2], table[:, 1]))]  # at one moment, departures come first
        numbers = table[:, 0].astype(int)
        links = held[ranges(first_held[numbers], count[numbers])]
        times, changes = np.repeat(table[:, 1], count[numbers]), np.repeat(table[:, 2], count[numbers])

        early, finite = times == -math.inf, np.isfinite(times)
        at_first = summed_by(links[early], changes[early], network.n_links)
        times = np.pad(times[finite], 1, constant_values=(-math.inf, math.inf))
        return times, np.pad(links[finite], 1).astype(np.int32), np.pad(changes[finite], 1).astype(np.int8), at_first

    def __bool__(self) -> bool:
        return bool(self._stays)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Presence) and self._stays == other._stays

    def __hash__(self) -> int:
        return hash(tuple(self._stays))

    def __repr__(self) -> str:
        nodes = sum(number < self.network.n_nodes for number in self._stays)
        links = len(self._stays) - nodes
        return f"<stays of {nodes:,} nodes" + (f" and {links:,} links>" if links else ">")


def _checked_stays(key: Hashable, given: Any) -> Stays:
    listed = list(given) if np.iterable(given) else [given]
    for stay in listed:
        if np.shape(stay) != (2,) or not all(isinstance(time, Real) for time in stay) or not stay[0] < stay[1]:
            raise HypertempoError(
                f"The presence of {key!r} must be a list of (start, end) with start < end, and {stay!r} is not one."
            )
    return _joined(sorted((float(start), float(end)) for start, end in listed))


def _joined(stays: list[tuple[float, float]]) -> Stays:
    """Join the stays, sorted by start, that overlap or touch."""
    joined: list[tuple[float, float]] = []
    for start, end in stays:
        if joined and start <= joined[-1][1]:
            start, earlier_end = joined.pop()
            end = max(end, earlier_end)
        joined.append((start, end))
    return tuple(joined)
