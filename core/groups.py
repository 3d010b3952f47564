"""The record of timestamped hyperlinks."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from hypertempo.core.arrays import BoolArray, FloatArray, IntArray
from hypertempo.core.checks import whole_number
from hypertempo.core.contacts import regridded
from hypertempo.core.network import Simplex
from hypertempo.core.observation import Observation
from hypertempo.core.records import Attributes, Origin, Window, joined_gaps, narrowed


@dataclass(frozen=True, eq=False, repr=False)
class Groups(Observation):
    """Timestamped groups: the nodes ``members[offsets[i]:offsets[i + 1]]`` meet at ``time[i]``.

    Groups are sorted by time. A group of m + 1 nodes has order m, so a singleton has order 0.

    Attributes
    ----------
    nodes : sequence
        The user's labels in sorted order, silent nodes too.
    offsets : int64 array
    members : int32 array
        Node numbers, distinct within a group and in no particular order.
    time : float64 array
        On a grid, the start of the group's step: T steps from time 0 have the times 0 to T - 1.
    window : (float, float)
        When observation began and ended.
    resolution : float or None
        The width of a time step. None is continuous time.
    initiator : int32 array or None
        The node number that started each group, where that is known.
    origin : Origin or None
        The model and seed of a simulated record.
    notes : tuple of str
        What a reader chose, merged or dropped.
    attributes : mapping
        What a file says about the nodes: ``attributes["class"][label]``.
    gaps : tuple of (float, float)
        The times inside the window that were not observed, such as nights, in order. `without` adds them.
    """

    nodes: Sequence[Hashable]
    offsets: IntArray
    members: IntArray
    time: FloatArray
    window: Window
    resolution: float | None = None
    initiator: IntArray | None = None
    origin: Origin | None = None
    notes: tuple[str, ...] = ()
    attributes: Attributes = field(default_factory=dict)
    gaps: tuple[Window, ...] = ()

    @property
    def sizes(self) -> IntArray:
        return np.diff(self.offsets)

    @property
    def orders(self) -> list[int]:
        """The orders that occur."""
        return (np.flatnonzero(np.bincount(self.sizes)) - 1).tolist()

    def take(self, which: IntArray | BoolArray) -> Groups:
        """Some of the groups, on the same nodes, window and gaps.

        Parameters
        ----------
        which : array
            A mask, or positions in increasing order.

        Returns
        -------
        Groups
        """
        sizes = self.sizes[which]
        offsets = np.concatenate(([0], np.cumsum(sizes)))
        positions = np.repeat(self.offsets[:-1][which] - offsets[:-1], sizes) + np.arange(offsets[-1])
        initiator = None if self.initiator is None else self.initiator[which]
        return replace(
            self, offsets=offsets, members=self.members[positions], time=self.time[which], initiator=initiator
        )

    def of_order(self, order: int) -> Groups:
        """The groups of one order.

        Parameters
        ----------
        order : int
            One less than the number of members.

        Returns
        -------
        Groups
        """
        chosen = self.sizes == whole_number("order", order, minimum=0) + 1
        return self if chosen.all() else self.take(chosen)

    def between(self, start: Any = None, end: Any = None) -> Groups:
        """The groups from `start` up to, but not at, `end`, on the same nodes.

        Parameters
        ----------
        start, end : float or str, optional
            Numbers or ISO dates. By default the edges of the window.

        Returns
        -------
        Groups
        """
        window = narrowed(self.window, self.resolution, start, end)
        (low, high), time = (regridded(x, self.window[0], window[0], self.resolution) for x in (window, self.time))
        # In continuous time the window of a file closes on its last group.
        inside = (time >= low) & ((time < high) | (window[1] == self.window[1]))
        window = float(low), float(high)
        gaps = joined_gaps(regridded(self.gaps, self.window[0], window[0], self.resolution), window, self.resolution)
        return replace(self.take(inside), time=time[inside], window=window, gaps=gaps)

    def with_gaps(self, gaps: tuple[Window, ...]) -> Groups:
        edges = np.ravel(gaps)
        edges = edges[edges < self.window[1]]  # a gap that reaches the window's end takes a group there with it
        passed = np.searchsorted(self.position(edges), self.position(self.time), "right")
        return replace(self.take(passed % 2 == 0), gaps=gaps)

    def _describe_loss(self, rest: Groups) -> str:
        return f"{len(self) - len(rest):,} of {len(self):,} groups"

    def _extents(self) -> tuple[FloatArray, FloatArray]:
        return self.time, self.time + (self.resolution or 0)

    def _renumbered(self, nodes: Sequence[Hashable], number: IntArray, rng: np.random.Generator | None) -> Groups:
        groups = self
        if rng is not None:  # groups of one time may stand in the order of their labels
            groups = self.take(np.lexsort((rng.random(len(self)), self.time)))
        number = number.astype(np.int32)
        members = number[groups.members]
        members = members[np.lexsort((members, np.repeat(np.arange(len(self)), groups.sizes)))]
        initiator = None if groups.initiator is None else number[groups.initiator]
        return replace(groups, nodes=nodes, members=members, initiator=initiator)

    def __len__(self) -> int:
        return len(self.time)

    def __iter__(self) -> Iterator[tuple[float, Simplex]]:
        """Each group as ``(time, labels)``, with the labels in sorted order."""
        for time, first, last in zip(self.time.tolist(), self.offsets[:-1], self.offsets[1:], strict=True):
            yield time, tuple(self.nodes[i] for i in sorted(self.members[first:last].tolist()))

    def __eq__(self, other: object) -> bool:
        """Whether two records hold the same groups in the same order, however they were made."""
        return (
            isinstance(other, Groups)
            and (self.window, self.resolution, self.gaps) == (other.window, other.resolution, other.gaps)
            and tuple(self.nodes) == tuple(other.nodes)
            and all(map(np.array_equal, self._columns(), other._columns()))
        )

    def _columns(self) -> tuple[np.ndarray, ...]:
        group = np.repeat(np.arange(len(self)), self.sizes)
        return (
            self.time,
            self.offsets,
            np.sort(group * len(self.nodes) + self.members),
            np.asarray(self.initiator),
        )

    def __repr__(self) -> str:
        return f"<Groups: {len(self):,} on {len(self.nodes):,} nodes, {self._describe_time()}>"
