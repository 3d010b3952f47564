"""From rows of node numbers and times to a record, with a note of all that was merged or dropped."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from hypertempo.core.arrays import BoolArray, FloatArray, IntArray
from hypertempo.core.contacts import Contacts
from hypertempo.core.errors import HypertempoError
from hypertempo.core.groups import Groups
from hypertempo.core.network import Network
from hypertempo.core.records import Window
from hypertempo.readwrite.columns import Columns
from hypertempo.readwrite.grids import Grid, grid_of, natural_step
from hypertempo.readwrite.times import Spelling

MAX_STEPS = 2**50


@dataclass
class Request:
    """The options of one read, and the notes that it gathers."""

    columns: Columns = None
    resolution: float | None = None
    window: Window | None = None
    encoding: str = "utf-8"
    spelling: Spelling = field(default_factory=Spelling)
    continuous: bool = False  # the file says that it has no resolution
    notes: list[str] = field(default_factory=list)

    def count(self, what: str, number: int | np.integer) -> None:
        if number:
            self.notes.append(f"{what}: {number:,}.")


def build_network(
    nodes: Sequence[Hashable], u: IntArray, v: IntArray, request: Request
) -> tuple[Network, IntArray, BoolArray]:
    """The network of the pairs, the link of each row that is kept, and which rows those are."""
    kept = u != v
    request.count("Self-contacts dropped", len(kept) - np.count_nonzero(kept))
    if len(kept) and not kept.any():
        raise HypertempoError("No row joins two different nodes. If the wrong columns were read, give columns=.")
    u, v = u[kept], v[kept]
    network, link = Network.from_pairs(nodes, u, v)
    forward, backward = (np.bincount(link[side], minlength=network.n_links) for side in (u < v, u > v))
    request.count("Reversed pairs joined to their link", np.minimum(forward, backward).sum())
    return network, link, kept


def build_contacts(
    nodes: Sequence[Hashable], u: IntArray, v: IntArray, start: FloatArray, end: FloatArray | None, request: Request
) -> Contacts:
    """Contacts from intervals, or from rows that each stand for one step when `end` is None."""
    network, link, kept = build_network(nodes, u, v, request)
    request.count("Rows out of time order, sorted", np.count_nonzero(start[1:] < start[:-1]))
    request.count("Duplicate rows merged", _repeats(link, *(x[kept] for x in (start, end) if x is not None)))
    start, end, window, step = place_in_time(start, end, request)
    if step is None and (instants := np.count_nonzero(start == end)):
        request.notes.append(f"Contacts without a length: {instants:,}. Give resolution= to make each last a step.")
    return Contacts.from_intervals(network, link, start[kept], end[kept], window, step)


def build_groups(
    nodes: Sequence[Hashable],
    group: IntArray,
    member: IntArray,
    time: FloatArray,
    request: Request,
    initiator: IntArray | None = None,
) -> Groups:
    """Groups from memberships: node ``member[k]`` is in group ``group[k]``, which meets at ``time[group[k]]``."""
    sizes, member = _distinct_members(group, member, len(time), len(nodes), request)
    request.count("Groups without members dropped", np.count_nonzero(sizes == 0))
    disorder = np.count_nonzero(time[1:] < time[:-1])
    request.count("Groups out of time order, sorted", disorder)
    order = np.argsort(time, kind="stable")
    time, _, window, step = place_in_time(time, None, request)
    offsets = np.concatenate(([0], np.cumsum(sizes)))
    groups = Groups(nodes, offsets, member, time, window, step, initiator)
    if disorder or not sizes.all():
        groups = groups.take(order[sizes[order] > 0])
    request.count("Singletons kept as groups of order 0", np.count_nonzero(sizes == 1))
    if len(groups):
        sets = np.add.reduceat(_scrambled(groups.members + np.int64(1)), groups.offsets[:-1])  # the same in any order
        request.count("Repeats of an earlier group, kept", _repeats(sets))
        request.count("Repeats at the very same time, kept", _repeats(sets, groups.time))
    return groups


def place_in_time(
    start: FloatArray, end: FloatArray | None, request: Request
) -> tuple[FloatArray, FloatArray, Window, float | None]:
    """The starts, ends, window and resolution of rows, which are widened to whole steps if there is a grid."""
    grid = _grid(start, end, request) if len(start) else None
    if grid is None:
        end = start if end is None else end
        window = (float(start.min()), float(end.max())) if len(start) else (0.0, 0.0)
        if window[0] == window[1] and request.window is None:
            raise HypertempoError("The times span no length, so they show no time step. Give resolution= or window=.")
        return start, end, window if len(start) or not request.window else request.window, request.resolution
    position = grid.position(start)
    first = np.floor(position)
    off_grid = first != position
    del position
    last = first + 1
    if end is not None:
        position = grid.position(end)
        last, off_grid = np.maximum(np.ceil(position), last), off_grid | (position % 1 != 0)
    request.count("Rows off the grid, counted in the steps they fall in", np.count_nonzero(off_grid))
    if request.window is None or request.window[0] != grid.origin:
        # Steps are counted from the window's start, so the floats must be too.
        shift = first.min()
        grid = Grid(float(grid.time(shift)), grid.step)
        first -= shift
        last -= shift
    start, end = grid.time(first), grid.time(last)
    return start, end, (float(start.min()), float(end.max())), grid.step


def _grid(start: FloatArray, end: FloatArray | None, request: Request) -> Grid | None:
    times = start if end is None else np.concatenate((start, end))
    if request.resolution is not None:
        if np.abs(times).max() / request.resolution > MAX_STEPS:
            raise HypertempoError(f"resolution={request.resolution:g} is finer than these times can be told apart.")
        grid = grid_of(times, request.resolution, request.window and request.window[0])
        if request.window and grid.position(np.array(request.window[0])) % 1 == 0:
            return Grid(request.window[0], grid.step)
        return grid
    if request.continuous:
        return None
    if step := natural_step(times):
        grid = grid_of(times, step)
        # An interval states its own length, which a guess must not change.
        if end is None or (np.all(end > start) and not np.any(grid.position(times) % 1)):
            request.notes.append(f"The resolution is {step:g}, from the spacing of the times.")
            return grid
    request.notes.append("The times lie on no grid of steps, so time is continuous.")
    return None


def _distinct_members(
    group: IntArray, member: IntArray, n_groups: int, n_nodes: int, request: Request
) -> tuple[IntArray, IntArray]:
    """The size of each group, and their members one group after another."""
    keys = group * np.int64(n_nodes) + member
    keys.sort()
    keys = np.delete(keys, np.flatnonzero(keys[1:] == keys[:-1]))
    request.count("Nodes listed twice in a group, kept once", len(member) - len(keys))
    return np.bincount(keys // max(n_nodes, 1), minlength=n_groups), (keys % max(n_nodes, 1)).astype(np.int32)


def _repeats(*columns: np.ndarray) -> int:
    """How many rows equal an earlier one. This is for the notes alone, so 64-bit hashes are exact enough."""
    hashes = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        hashes ^= column.view(np.uint64) if column.itemsize == 8 else column.astype(np.uint64)
        _scrambled(hashes)
    hashes.sort()
    return int(np.count_nonzero(hashes[1:] == hashes[:-1]))


def _scrambled(values: np.ndarray) -> np.ndarray:
    """SplitMix64's finalizer, in place."""
    bits = values.view(np.uint64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(factor)
    return bits


def at_resolution(record: Contacts | Groups, resolution: float | None) -> Contacts | Groups:
    """A record that came with its own window and resolution, at the resolution that was asked for."""
    if resolution is None or resolution == record.resolution:
        return record
    if isinstance(record, Contacts):
        return record.windowed(resolution)
    grid = Grid(record.window[0], resolution)
    time = grid.time(np.floor(grid.position(record.time)))
    end = max(grid.time(np.ceil(grid.position(np.array(record.window[1])))), time.max(initial=-np.inf) + grid.step)
    return replace(record, time=time, window=(grid.origin, float(end)), resolution=grid.step)
