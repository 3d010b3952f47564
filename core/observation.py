"""When a record was observed, and what `Contacts` and `Groups` do alike: gaps, silences and new labels."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from hypertempo.core.arrays import FloatArray, IntArray
from hypertempo.core.checks import positive_number
from hypertempo.core.errors import HypertempoError
from hypertempo.core.labels import sorted_labels
from hypertempo.core.records import (
    Attributes,
    Window,
    as_time,
    checked_window,
    describe_window,
    grid_position,
    joined_gaps,
)
from hypertempo.core.seeds import Seed, fix_seed, random_stream


class Observation(ABC):
    """Events among nodes, observed over a window of time except in its gaps."""

    window: Window
    resolution: float | None
    notes: tuple[str, ...]
    attributes: Attributes
    gaps: tuple[Window, ...]

    if TYPE_CHECKING:
        __dataclass_fields__: ClassVar[dict[str, Any]]

        @property
        def nodes(self) -> Sequence[Hashable]: ...

    @property
    def span(self) -> float:
        """The length of the observation window, gaps included."""
        return self.window[1] - self.window[0]

    @property
    def observed(self) -> tuple[Window, ...]:
        """The parts of the window that lie between the gaps."""
        starts = [self.window[0], *(end for _, end in self.gaps)]
        ends = [*(start for start, _ in self.gaps), self.window[1]]
        return tuple((start, end) for start, end in zip(starts, ends, strict=True) if start < end)

    @property
    def observed_time(self) -> float:
        """The total length of the observed windows."""
        return sum(end - start for start, end in self.observed)

    def without(self, gaps: Iterable[tuple[Any, Any]]) -> Self:
        """The same record, with further times marked as not observed and whatever lay in them dropped.

        Parameters
        ----------
        gaps : iterable of (start, end)
            Numbers or ISO dates. A gap holds its start but not its end. On a grid it grows to whole steps.

        Returns
        -------
        Contacts or Groups
            On the same nodes and window. Its last note says what was dropped.

        Examples
        --------
        >>> run = sim.simulate(ht.Pithon(nx.complete_graph(3), alpha=0.3, tau=1, sigma=0), t_max=48, seed=0)
        >>> run.without([(0, 8), (20, 32)]).observed
        ((8.0, 20.0), (32.0, 48.0))
        """
        joined = joined_gaps([*self.gaps, *_checked_gaps(gaps)], self.window, self.resolution)
        if joined == self.gaps:
            return self
        record = self.with_gaps(joined)
        lost = self.observed_time - record.observed_time
        note = f"Left out a time of {lost:.15g} as not observed, and with it {self._describe_loss(record)}."
        return replace(record, notes=(*self.notes, note))

    def silences(self, longer_than: float) -> tuple[Window, ...]:
        """The stretches of the window with no contact at all, such as nights, to pass to `without`.

        Parameters
        ----------
        longer_than : float
            In the record's unit of time. Choose far more than the pauses that chance gives.

        Returns
        -------
        tuple of (start, end)

        Examples
        --------
        >>> pairs = ht.Groups("ab", np.array([0, 2, 4]), np.array([0, 1, 0, 1]), np.array([1.0, 8.0]), (0, 10), 1)
        >>> pairs.silences(3)
        ((2.0, 8.0),)
        """
        low, high = self.window
        start, end = self._extents()
        end = np.maximum(end, np.nextafter(start, np.inf))  # a gap would take an instant at its start with it
        since = np.append(low, np.maximum.accumulate(end))
        until = np.append(np.minimum(start, np.nextafter(high, low)), high)
        length = self.position(until) - self.position(since)
        long = length > positive_number("longer_than", longer_than) / (self.resolution or 1)
        return tuple(zip(since[long].tolist(), until[long].tolist(), strict=True))

    def relabelled(self, mapping: Mapping[Hashable, Hashable] | None = None, *, seed: Seed = None) -> Self:
        """The same observations under new node labels, without the origin and notes, which may hold the old ones.

        Who met whom, and when, stays, and may itself identify people.

        Parameters
        ----------
        mapping : mapping, optional
            A different new label for every node. Attributes follow their nodes. By default the labels are the
            numbers 0 to n - 1 in random order, and the attributes are dropped.
        seed : int, optional
            For the random order. Whoever knows the seed and the old labels can undo it.

        Returns
        -------
        Contacts or Groups

        Examples
        --------
        >>> pair = ht.Groups("ab", np.array([0, 2]), np.array([0, 1]), np.array([1.0]), (0, 10))
        >>> list(pair.relabelled({"a": "y", "b": "x"}))
        [(1.0, ('x', 'y'))]
        """
        if mapping is None:
            rng = random_stream(fix_seed(seed))
            record = self._renumbered(range(len(self.nodes)), rng.permutation(len(self.nodes)), rng)
            return replace(record, origin=None, notes=(), attributes={})
        labels = _new_labels(self.nodes, mapping)
        nodes = sorted_labels(labels)
        number = {label: i for i, label in enumerate(nodes)}
        record = self._renumbered(nodes, np.array([number[label] for label in labels], np.int64), None)
        attributes = {
            name: {mapping[node]: values[node] for node in self.nodes if node in values}
            for name, values in self.attributes.items()
        }
        return replace(record, origin=None, notes=(), attributes=attributes)

    def position(self, times: Any) -> FloatArray:
        """`times` in a form that is safe to compare: on a grid, as steps since the window's start."""
        if self.resolution is None:
            return np.asarray(times, float)
        return grid_position(times, self.window[0], self.resolution)

    def time_at(self, positions: Any) -> FloatArray:
        """The inverse of `position`."""
        if self.resolution is None:
            return np.asarray(positions, float)
        times = self.window[0] + self.resolution * np.asarray(positions)
        return np.where(positions < self.position(self.window[1]), times, self.window[1])

    def _describe_time(self) -> str:
        text = describe_window(self.window, self.resolution)
        if self.gaps:
            text += f", of which {self.observed_time:.15g} observed"
        return text

    @abstractmethod
    def with_gaps(self, gaps: tuple[Window, ...]) -> Self:
        """`without` for gaps from `joined_gaps`, which replace the record's own. It adds no note."""

    @abstractmethod
    def _describe_loss(self, rest: Self) -> str:
        """What this record holds and `rest` does not."""

    @abstractmethod
    def _extents(self) -> tuple[FloatArray, FloatArray]:
        """The start and end of each event, sorted by start."""

    @abstractmethod
    def _renumbered(self, nodes: Sequence[Hashable], number: IntArray, rng: np.random.Generator | None) -> Self:
        """The record in which node i is ``nodes[number[i]]``. With `rng`, no trace of the old order stays."""


def _checked_gaps(gaps: Any) -> list[Window]:
    try:
        pairs = [(start, end) for start, end in gaps]
    except (TypeError, ValueError):
        raise HypertempoError(f"gaps must be pairs of times, such as [(20, 32)], not {gaps!r}.") from None
    return [checked_window(as_time(start), as_time(end)) for start, end in pairs]


def _new_labels(nodes: Sequence[Hashable], mapping: Any) -> list[Hashable]:
    if not isinstance(mapping, Mapping):
        raise HypertempoError(f"mapping must be a dict from old labels to new ones, not a {type(mapping).__name__}.")
    if missing := [node for node in nodes if node not in mapping]:
        raise HypertempoError(f"mapping has no new label for {missing[0]!r}. Give one for every node.")
    labels = [mapping[node] for node in nodes]
    if not all(isinstance(label, Hashable) for label in labels) or len(set(labels)) < len(labels):
        raise HypertempoError("mapping must give each node a label of its own, such as a number or a string.")
    return labels
