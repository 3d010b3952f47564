"""Groups that arrive piece by piece, and one view of every kind of record."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from hypertempo.core.contacts import Contacts
from hypertempo.core.errors import HypertempoError
from hypertempo.core.groups import Groups
from hypertempo.core.records import Origin, Window, describe_window
from hypertempo.measure.snapshots import groups


@dataclass(frozen=True, eq=False, repr=False)
class GroupStream:
    """A record that is never held whole. Each loop over it yields the same `Groups`, in order of time."""

    nodes: Sequence[Hashable]
    window: Window
    resolution: float | None
    origin: Origin
    pieces: Callable[[], Iterator[Groups]]

    def __iter__(self) -> Iterator[Groups]:
        return self.pieces()

    def __repr__(self) -> str:
        return f"<GroupStream on {len(self.nodes):,} nodes, {describe_window(self.window, self.resolution)}>"


Record = Groups | Contacts | GroupStream


def as_groups(record: Record) -> Groups | GroupStream:
    """The groups of any record: those of contacts are their maximal cliques, and a contact at an instant is a pair."""
    if isinstance(record, Contacts):
        if record.resolution is not None or not np.array_equal(record.start, record.end):
            return groups(record)
        members, notes = record.network.ends[record.link].ravel(), (*record.notes, "Each contact is a group of two.")
        offsets = np.arange(0, len(members) + 1, 2)
        return Groups(
            record.nodes,
            offsets,
            members,
            record.start,
            record.window,
            notes=notes,
            attributes=record.attributes,
            gaps=record.gaps,
        )
    if not isinstance(record, Groups | GroupStream):
        raise HypertempoError(
            f"This needs a record, not a {type(record).__name__}. Get one from sim.simulate or readwrite.read."
        )
    return record


def pieces(record: Groups | GroupStream) -> Iterator[Groups]:
    return iter([record] if isinstance(record, Groups) else record)
