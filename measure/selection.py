"""What a measure is taken of: any record as link intervals, with its gaps closed up, and the chosen simplices."""

from collections.abc import Iterable
from dataclasses import replace
from typing import TypeVar

import numpy as np

from hypertempo.core.arrays import FloatArray, IntArray, ranges
from hypertempo.core.contacts import Contacts
from hypertempo.core.errors import HypertempoError
from hypertempo.core.groups import Groups
from hypertempo.core.limits import check_memory, check_size
from hypertempo.core.network import Network, checked_order
from hypertempo.core.selection import Selection

BYTES_PER_PAIR = 100

Record = Contacts | Groups
Orders = int | Iterable[int]
AnyRecord = TypeVar("AnyRecord", Contacts, Groups)


def contacts(record: Record) -> Contacts:
    """The record as link intervals: each group is a clique for one time step.

    The measures of interactions call this themselves. The underlying network holds every pair that
    shares a group. Without a resolution the contacts are instants. `Contacts` are returned as they are.

    Parameters
    ----------
    record : Contacts or Groups

    Returns
    -------
    Contacts

    Examples
    --------
    >>> meetings = ht.Groups("abc", np.array([0, 3]), np.arange(3), np.array([0.0]), (0, 10), resolution=1)
    >>> measure.contacts(meetings)
    <Contacts: 3 intervals on 3 links of 3 nodes, time 0 to 10 in steps of 1>
    """
    if isinstance(record, Contacts):
        return record
    if not isinstance(record, Groups):
        raise HypertempoError(
            f"Expected a record, not {type(record).__name__}. Use readwrite.read(path) or sim.simulate(model)."
        )
    remedy = "Leave out the largest groups with record.take(record.sizes <= 25), or take a part with record.between."
    first, second = pairs_within(record.sizes, "pairs in these groups", remedy)
    network, link = Network.from_pairs(record.nodes, record.members[first], record.members[second])
    time = np.repeat(record.time, record.sizes)[first]
    instants = Contacts.from_intervals(network, link, time, time, record.window)
    cliques = instants if record.resolution is None else instants.windowed(record.resolution)
    return replace(cliques, origin=record.origin, notes=record.notes, attributes=record.attributes, gaps=record.gaps)


def pairs_within(sizes: IntArray, what: str, remedy: str) -> tuple[IntArray, IntArray]:
    """The two positions of each pair inside one of consecutive groups of these `sizes`."""
    position = np.arange(sizes.sum())
    later = np.repeat(np.cumsum(sizes), sizes) - position - 1
    check_memory(BYTES_PER_PAIR * later.sum(), f"The {later.sum():,} {what}", remedy)
    return np.repeat(position, later), ranges(position + 1, later)


def spliced(record: AnyRecord) -> AnyRecord:
    """The record on a clock that stops during its gaps, so that they count in no total, mean or batch of time.

    In `Contacts` each gap stays as one of length zero, at which intervals are cut off.
    """
    if all(start == end for start, end in record.gaps):
        return record
    lows, highs = record.position(np.transpose(record.observed))
    new_lows = np.cumsum(np.append(record.position(record.window[0]), highs - lows))
    new_edges = record.time_at(new_lows).tolist()
    window = new_edges[0], new_edges[-1]

    def moved(times: FloatArray, starts: FloatArray) -> FloatArray:
        part = np.searchsorted(lows, record.position(starts), "right") - 1
        return record.time_at(new_lows[part] + (record.position(times) - lows[part]))

    if isinstance(record, Groups):
        return replace(record, time=moved(record.time, record.time), window=window, gaps=())
    start, end = moved(record.start, record.start), moved(record.end, record.start)
    return replace(record, start=start, end=end, window=window, gaps=tuple((t, t) for t in new_edges[1:-1]))


def observed_around(record: Contacts, starts: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The beginning and end of the observed window in which each of `starts` lies."""
    lows, highs = np.array(record.observed).T
    part = np.searchsorted(lows[1:], starts, "right")
    return lows[part], highs[part]


def only_instants(record: Contacts) -> bool:
    """Whether there are contacts and none has a length."""
    return bool(len(record) and record.start[0] == record.end[0] and np.array_equal(record.start, record.end))


def lasting(record: Record) -> Contacts:
    """The record as link intervals, for a measure that needs them to have a length."""
    record = contacts(record)
    if only_instants(record):
        raise HypertempoError(
            "These contacts are instants, so nothing is active for any length of time. Say how long one lasts: "
            "read the file with resolution= (--resolution), or use measure.contacts(record).windowed(resolution)."
        )
    return record


def stepped(record: Record, purpose: str) -> tuple[Contacts, float]:
    """The record as link intervals and its resolution, for a measure that needs time steps."""
    record = contacts(record)
    if record.resolution is None:
        raise HypertempoError(
            f"{purpose} needs time steps, and this record has none. Read the file with resolution= (--resolution), "
            "or cut link intervals into steps with record.windowed(resolution)."
        )
    cells = record.span / record.resolution * max(record.network.n_links, len(record.nodes))  # numbered in 64 bits
    check_size(cells, 1e18, "The number of steps times links or nodes", "Use longer steps with record.windowed.")
    return record, record.resolution


def elapsed(record: Contacts, times: FloatArray | float) -> FloatArray:
    """The time since observation began. On a grid it is counted in steps, so that equal lengths compare equal."""
    if record.resolution is None:
        return np.subtract(times, record.window[0])
    return record.position(times)


def stable_order(numbers: IntArray) -> IntArray:
    """The positions that sort `numbers`, which are not negative. NumPy takes a radix sort for narrow types."""
    return np.argsort(numbers.astype(np.min_scalar_type(numbers.max(initial=0))), kind="stable")


def list_orders(order: Orders) -> list[int]:
    """One order or several, as a list."""
    orders = order if isinstance(order, Iterable) and not isinstance(order, str) else [order]
    if not (listed := sorted({checked_order(k) for k in orders})):
        raise HypertempoError("order is empty. Give one order, such as 2, or several, such as (1, 2, 3).")
    return listed


def select(record: Contacts, selection: Selection) -> Contacts:
    """A record whose simplices of the selection's order are exactly the selected ones."""
    if selection.labels is None:
        return record
    (members,) = selection.members(record.network)
    local = np.full(record.network.n_links, -1, np.int32)
    clique = Network([record.nodes[i] for i in members], Network.complete(len(members)).ends)
    local[record.network.links_of(members)] = np.arange(clique.n_links)
    kept = np.flatnonzero((local >= 0)[record.link])
    link, start, end = local[record.link[kept]], record.start[kept], record.end[kept]
    return replace(record, network=clique, link=link, start=start, end=end)
