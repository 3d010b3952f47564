"""When nodes are there. A link is held inactive while either of its nodes is absent."""

import math
from collections.abc import Hashable, Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from hypertempo.core.arrays import FloatArray, IntArray
from hypertempo.core.errors import HypertempoError
from hypertempo.core.network import Network

Stays = tuple[tuple[float, float], ...]


class Absences(NamedTuple):
    """At ``times[i]``, in rising order, the number of absent ends of ``links[i]`` changes by ``changes[i]``.

    `absent` holds that number for each link at some moment, and ``upcoming[0]`` is the first change after it.
    A kernel moves both along. `times` starts with minus infinity and ends with infinity.
    """

    times: FloatArray
    links: IntArray
    changes: IntArray
    absent: IntArray
    upcoming: IntArray


class Presence:
    """The stays ``[start, end)`` of some nodes, sorted and joined. Any other node is always present."""

    def __init__(self, given: Any, network: Network) -> None:
        given = given.stays if isinstance(given, Presence) else given
        if not isinstance(given, Mapping):
            raise HypertempoError("presence must map nodes to their stays, as in {0: [(0, 3600), (7200, 9000)]}.")
        self.network = network
        numbered = {network.node_number(node): _stays(node, stays) for node, stays in given.items()}
        self._stays = {node: stays for node, stays in sorted(numbered.items()) if stays != ((-math.inf, math.inf),)}

    @property
    def stays(self) -> dict[Hashable, Stays]:
        """By node label."""
        return {self.network.nodes[node]: stays for node, stays in self._stays.items()}

    def absences(self, now: float) -> Absences:
        """The changes of every link, set to the moment `now`."""
        offsets, incident = self.network.incidence
        absent = np.zeros(self.network.n_links, np.int8)
        times, links, changes = [np.array([-math.inf, math.inf])], [np.zeros(2, np.int32)], [np.zeros(2, np.int8)]
        for node, stays in self._stays.items():
            own, moments = incident[offsets[node] : offsets[node + 1]], np.array(stays).reshape(-1)
            steps, finite = np.tile(np.array([-1, 1], np.int8), len(stays)), np.isfinite(moments)
            absent[own] += 1 + int(steps[moments <= now].sum())
            times.append(np.repeat(moments[finite], len(own)))
            changes.append(np.repeat(steps[finite], len(own)))
            links.append(np.tile(own, finite.sum()))
        by_time = np.argsort(np.concatenate(times), kind="stable")
        time, link, change = np.concatenate(times)[by_time], np.concatenate(links), np.concatenate(changes)
        return Absences(time, link[by_time], change[by_time], absent, np.searchsorted(time, [now], side="right"))

    def __bool__(self) -> bool:
        return bool(self._stays)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Presence) and self._stays == other._stays

    def __hash__(self) -> int:
        return hash(tuple(self._stays))

    def __repr__(self) -> str:
        return f"<stays of {len(self._stays):,} nodes>"


def _stays(node: Hashable, given: Any) -> Stays:
    listed = list(given) if np.iterable(given) else [given]
    for stay in listed:
        if np.shape(stay) != (2,) or not all(isinstance(time, Real) for time in stay) or not stay[0] < stay[1]:
            raise HypertempoError(
                f"The presence of {node!r} must be a list of (start, end) with start < end, and {stay!r} is not one."
            )
    joined: list[tuple[float, float]] = []
    for start, end in sorted((float(start), float(end)) for start, end in listed):
        if joined and start <= joined[-1][1]:
            start, earlier_end = joined.pop()
            end = max(end, earlier_end)
        joined.append((start, end))
    return tuple(joined)
