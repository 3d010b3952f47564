"""The record of when each link was active."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from hypertempo.core.arrays import FloatArray, IntArray, ranges
from hypertempo.core.errors import HypertempoError
from hypertempo.core.jit import kernel
from hypertempo.core.limits import check_memory
from hypertempo.core.network import Network
from hypertempo.core.observation import Observation
from hypertempo.core.records import (
    Attributes,
    Origin,
    Window,
    checked_window,
    describe_window,
    grid_position,
    joined_gaps,
    narrowed,
    whole_steps,
)

if TYPE_CHECKING:
    import networkx as nx

BYTES_A_STEP = 60  # at the peak of listing the active steps


@dataclass(frozen=True, eq=False, repr=False)
class Contacts(Observation):
    """Link intervals: link number ``link[i]`` is active from ``start[i]`` until ``end[i]``.

    Intervals are sorted by start and lie inside the window, and those of one link neither overlap nor
    touch; `from_intervals` brings any intervals into that form. An interval that reaches an edge of the
    window, or a gap, was cut off there.

    Attributes
    ----------
    network : Network
        The underlying network, with its silent nodes and never-active links.
    link : int32 array
    start, end : float64 arrays
    window : (float, float)
        When observation began and ended.
    resolution : float or None
        The width of a time step, counted from the window's start. None is continuous time.
    origin : Origin or None
        The model and seed of a simulated record.
    notes : tuple of str
        What a reader chose, merged or dropped.
    attributes : mapping
        What a file says about the nodes: ``attributes["class"][label]``.
    gaps : tuple of (float, float)
        The times inside the window that were not observed, such as nights, in order. `without` adds them.
    """

    network: Network
    link: IntArray
    start: FloatArray
    end: FloatArray
    window: Window
    resolution: float | None = None
    origin: Origin | None = None
    notes: tuple[str, ...] = ()
    attributes: Attributes = field(default_factory=dict)
    gaps: tuple[Window, ...] = ()

    @classmethod
    def from_intervals(
        cls,
        network: Network,
        link: IntArray,
        start: FloatArray,
        end: FloatArray,
        window: Window,
        resolution: float | None = None,
    ) -> Contacts:
        """Sort intervals that lie inside `window`, and join those of one link that overlap or touch.

        Parameters
        ----------
        network, link, start, end, window, resolution
            As the attributes of these names, with the intervals in any order.

        Returns
        -------
        Contacts
        """
        link, start, end = np.asarray(link), np.asarray(start, float), np.asarray(end, float)
        window = low, high = checked_window(*window)
        if not (link.shape == start.shape == end.shape == (link.size,) and (link.dtype.kind in "iu" or not link.size)):
            raise HypertempoError("link, start and end must be columns of one length, with whole numbers in link.")
        if not (
            valid := (link >= 0) & (link < network.n_links) & (low <= start) & (start <= end) & (end <= high)
        ).all():
            i = valid.argmin()
            raise HypertempoError(
                f"Interval {i} is on link {link[i]} from {start[i]:.15g} to {end[i]:.15g}. Links are numbered from 0 "
                f"to {network.n_links - 1}, and intervals run forward within {describe_window(window, None)}."
            )
        by_start = np.argsort(start, kind="stable")
        link, start, end = link[by_start].astype(np.int32), start[by_start], end[by_start]
        kept = _join_touching(link, start, end, np.full(network.n_links, -1))
        return cls(network, link[:kept].copy(), start[:kept].copy(), end[:kept].copy(), window, resolution)

    @property
    def nodes(self) -> Sequence[Hashable]:
        return self.network.nodes

    @property
    def graph(self) -> nx.Graph:
        """The underlying network."""
        return self.network.graph

    def between(self, start: Any = None, end: Any = None) -> Contacts:
        """The part observed from `start` up to `end`, on the same underlying network.

        Parameters
        ----------
        start, end : float or str, optional
            Numbers or ISO dates. By default the edges of the window.

        Returns
        -------
        Contacts
        """
        window = narrowed(self.window, self.resolution, start, end)
        (low, high), begins, ends = (
            regridded(times, self.window[0], window[0], self.resolution) for times in (window, self.start, self.end)
        )
        inside = (begins < high) & ((ends > low) | (begins >= low))
        begins, ends = np.maximum(begins[inside], low), np.minimum(ends[inside], high)
        window = float(low), float(high)
        gaps = joined_gaps(regridded(self.gaps, self.window[0], window[0], self.resolution), window, self.resolution)
        return replace(self, link=self.link[inside], start=begins, end=ends, window=window, gaps=gaps)

    def windowed(self, resolution: float) -> Contacts:
        """What a sensor records: a link that is active at any moment of a step is active for all of it.

        A step that was not observed in full, at the end or at a gap, is dropped, because it would lower activities.

        Parameters
        ----------
        resolution : float
            The width of a step.

        Returns
        -------
        Contacts
        """
        steps = whole_steps(self.window, resolution)
        resolution, origin = float(resolution), self.window[0]
        first = np.floor(grid_position(self.start, origin, resolution))
        last = np.clip(np.ceil(grid_position(self.end, origin, resolution)), first + 1, steps)
        seen = first < steps
        start, end = origin + resolution * first[seen], origin + resolution * last[seen]
        window = origin, float(origin + resolution * steps)
        record = Contacts.from_intervals(self.network, self.link[seen], start, end, window, resolution)
        record = replace(record, origin=self.origin, notes=self.notes, attributes=self.attributes)
        return record.with_gaps(joined_gaps(self.gaps, window, resolution))

    def with_gaps(self, gaps: tuple[Window, ...]) -> Contacts:
        record = replace(self, gaps=gaps)
        if not gaps:
            return record
        lows, highs = np.array(record.observed).T
        start, end = self.position(self.start), self.position(self.end)
        row, part = self.overlaps(self.position(lows), self.position(highs))
        start = np.where(start[row] > self.position(lows)[part], self.start[row], lows[part])
        end = np.where(end[row] < self.position(highs)[part], self.end[row], highs[part])
        by_start = np.argsort(start, kind="stable")
        return replace(record, link=self.link[row][by_start], start=start[by_start], end=end[by_start])

    def overlaps(self, lows: FloatArray, highs: FloatArray) -> tuple[IntArray, IntArray]:
        """The pairs (interval, part) that overlap, for parts of the window given in order and as by `position`."""
        start, end = self.position(self.start), self.position(self.end)
        first = np.searchsorted(highs, start, "right")
        stop = np.searchsorted(lows, np.maximum(end, np.nextafter(start, np.inf)))
        if highs[-1] >= self.position(self.window[1]):  # the window holds an instant at its very end
            first = np.minimum(first, len(highs) - 1)
        return np.repeat(np.arange(len(self)), stop - first), ranges(first, stop - first)

    def _describe_loss(self, rest: Contacts) -> str:
        whole, kept = (self.end - self.start).sum(), (rest.end - rest.start).sum()
        if whole == 0:
            return f"{len(self) - len(rest):,} of {len(self):,} contacts"
        return f"{max(1 - kept / whole, 0):.1%} of the time in contact"

    def _extents(self) -> tuple[FloatArray, FloatArray]:
        return self.start, self.end

    def _renumbered(self, nodes: Sequence[Hashable], number: IntArray, rng: np.random.Generator | None) -> Contacts:
        network, new_link = Network.from_pairs(nodes, *number[self.network.ends].T)
        link, start, end = replace(self, link=new_link[self.link])._columns()
        return replace(self, network=network, link=link, start=start, end=end)

    def __len__(self) -> int:
        return len(self.link)

    def __eq__(self, other: object) -> bool:
        """Whether two records hold the same observations, however they were made."""
        if not isinstance(other, Contacts) or len(self) != len(other):
            return False
        if (self.window, self.resolution, self.gaps) != (other.window, other.resolution, other.gaps):
            return False
        return self.network == other.network and all(map(np.array_equal, self._columns(), other._columns()))

    def _columns(self) -> tuple[np.ndarray, ...]:
        order = np.lexsort((self.link, self.start))
        return self.link[order], self.start[order], self.end[order]

    def __repr__(self) -> str:
        return (
            f"<Contacts: {len(self):,} intervals on {self.network.n_links:,} links of {len(self.nodes):,} nodes, "
            f"{self._describe_time()}>"
        )


def regridded(times: Any, old: float, new: float, resolution: float | None) -> FloatArray:
    """`times` on the same grid, counted from its point `new`, and rid of the rounding that counting from `old` left."""
    if resolution is None or new == old:
        return np.asarray(times)
    steps = grid_position(times, old, resolution) - grid_position(new, old, resolution)
    return np.where(steps == np.rint(steps), new + resolution * steps, times)


def contact_steps(record: Contacts) -> tuple[IntArray, IntArray]:
    """The link and the step of each active (link, step) of a record on a grid, sorted by step."""
    assert record.resolution is not None
    first = np.floor(grid_position(record.start, record.window[0], record.resolution))
    length = np.ceil(grid_position(record.end, record.window[0], record.resolution)) - first
    check_memory(
        BYTES_A_STEP * length.sum(),
        f"Listing the record's {length.sum():,.0f} contacts of one step",
        "Use longer steps with record.windowed(resolution), or a part with record.between(start, end).",
    )
    first, length = first.astype(np.int64), length.astype(np.int64)
    step = ranges(first, length)
    by_step = np.argsort(step, kind="stable")
    return np.repeat(record.link, length)[by_step], step[by_step]


@kernel
def _join_touching(link: IntArray, start: FloatArray, end: FloatArray, latest: IntArray) -> int:
    """Join intervals sorted by start, in place. `latest` follows each link's last one. Returns how many are left."""
    kept = 0
    for i in range(len(link)):
        previous = latest[link[i]]
        if previous >= 0 and start[i] <= end[previous]:
            end[previous] = max(end[previous], end[i])
        else:
            latest[link[i]] = kept
            link[kept], start[kept], end[kept] = link[i], start[i], end[i]
            kept += 1
    return kept
