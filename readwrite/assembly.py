"""Stage 5: from rows of node numbers and times to a record, with a note of all that was merged or dropped."""

import math
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from hypertempo.core.arrays import BoolArray, FloatArray, IntArray
from hypertempo.core.contacts import Contacts
from hypertempo.core.errors import HypertempoError
from hypertempo.core.groups import Groups
from hypertempo.core.network import Network
from hypertempo.core.records import Window, grid_position
from hypertempo.readwrite.tables import DAY, Request

ON_GRID = 0.9  # the share of rows that must lie on a grid
NEIGHBOURS = 0.1  # the share of gaps between times that must be one step, unless the step speaks for itself
ENOUGH_TIMES = 10  # fewer may fall on a grid by chance
JITTER = 0.05  # of a step: a clock's noise, or the hour that summer time takes from a day
PHASES = 1000
MAX_STEPS = 2**50  # floats tell this many steps apart


class Grid(NamedTuple):
    """Steps of width `step`, of which one begins at `origin`. A time within `slack` steps of a grid point is on it."""

    origin: float
    step: float
    slack: float = 0

    def position(self, times: FloatArray) -> FloatArray:
        steps = grid_position(times, self.origin, self.step)
        if self.slack:
            return np.where(np.abs(steps - np.rint(steps)) <= self.slack, np.rint(steps), steps)
        return steps

    def time(self, steps: FloatArray) -> FloatArray:
        return self.origin + self.step * steps


def natural_step(times: FloatArray, rows: IntArray) -> float | None:
    """The resolution that the sorted, distinct `times` of so many `rows` show, or None for continuous time.

    Examples
    --------
    >>> natural_step(np.array([100.0, 102, 103]), [2, 1, 1]), natural_step(np.array([3.0, 1000, 1777]), [1, 1, 1])
    (1.0, None)
    """
    if len(times) < 2 or not (scale := _decimal_scale(times)):
        return None
    ticks = np.rint((times - times[0]) * scale).astype(np.int64)
    gaps = np.diff(ticks)
    if not len(gaps := gaps[gaps > 0]):
        return None
    step = _commonest(gaps)
    # Rows off the grid are strays, or whole days whose clock was started anew or put forward.
    while np.mean(gaps % step == 0) < ON_GRID and _largest_share(ticks % step, rows) < ON_GRID:
        hour = 3600 * scale
        if step == 24 * hour and np.all(np.isin(gaps % step, (0, hour, 23 * hour))):
            break  # local midnights, which summer time moves by an hour
        step = math.gcd(step, _commonest(gaps[gaps % step != 0]))
    only_rounding = str(step).rstrip("0") == "1"  # whole seconds, say, which any clock gives
    if np.mean(gaps == step) >= NEIGHBOURS or (not only_rounding and len(times) >= ENOUGH_TIMES):
        return step / scale if scale >= 1 else step * 1000.0
    return None


def grid_of(times: FloatArray, rows: IntArray, step: float, start: float | None = None) -> Grid:
    """The grid of `step` that most rows lie on or near. If there is none, it begins at `start` or the first time."""
    position = grid_position(times, times[0], step)
    phases = np.rint(position % 1 * PHASES).astype(np.int64) % PHASES
    share = np.bincount(phases, rows, PHASES) / np.sum(rows)
    commonest = np.argmax(share)
    is_near = np.abs((phases - commonest + PHASES / 2) % PHASES - PHASES / 2) <= JITTER * PHASES
    grid = Grid(float(times[np.argmax(phases == commonest)]), step)
    is_evident = step == DAY or len(np.unique(np.rint(position[:100_000]))) >= ENOUGH_TIMES
    if is_evident and np.ptp(position) > 1 and np.average(is_near, weights=rows) >= ON_GRID:
        if np.any(grid.position(times[is_near]) % 1):
            grid = grid._replace(slack=JITTER)
    elif share[commonest] < ON_GRID:
        return Grid(float(times[0]) if start is None else start, step)
    if start is not None and grid.position(np.array(start)) % 1 == 0:
        return grid._replace(origin=start)
    return grid


def _decimal_scale(distinct: FloatArray) -> float | None:
    """The least power of ten that makes every time whole, up to the rounding of floats."""
    largest = np.abs(distinct[[0, -1]]).max()
    if largest < 2**62 and not np.any(distinct % 1):
        return 1 if largest < 2**53 else 1e-3  # floats round Unix nanoseconds to multiples of 256
    for scale in (10**digits for digits in range(10) if largest * 10**digits < 1e14):
        rounding = min(1e-13 * largest * scale, 0.05)
        if all(np.abs(x * scale - np.rint(x * scale)).max() <= rounding for x in (distinct[:100], distinct)):
            return scale
    return None


def _commonest(values: IntArray) -> int:
    distinct, counts = np.unique(values, return_counts=True)
    return int(distinct[np.argmax(counts)])


def _largest_share(phases: IntArray, rows: IntArray) -> float:
    totals = np.bincount(np.unique(phases, return_inverse=True)[1], rows)
    return float(totals.max() / totals.sum())


def build_network(
    nodes: Sequence[Hashable], u: IntArray, v: IntArray, kept: BoolArray, request: Request
) -> tuple[Network, IntArray]:
    """The network of the pairs that are `kept`, among which is no self-contact, and the link of each."""
    request.count("Self-contacts dropped", np.count_nonzero(u == v))
    if len(kept) and not kept.any():
        raise HypertempoError("No row joins two different nodes. If the wrong columns were read, give columns=.")
    if not kept.all():
        u, v = u[kept], v[kept]
    network, link = Network.from_pairs(nodes, u, v)
    forward, backward = np.bincount(2 * link + (u > v), minlength=2 * network.n_links).reshape(-1, 2).T
    request.count("Reversed pairs joined to their link", np.minimum(forward, backward).sum())
    return network, link


def build_contacts(
    nodes: Sequence[Hashable],
    u: IntArray,
    v: IntArray,
    start: FloatArray,
    end: FloatArray | None,
    kept: BoolArray,
    request: Request,
) -> Contacts:
    """Contacts from intervals, or from rows that each stand for one step when `end` is None.

    The rows that are not `kept` still show the window and the resolution.
    """
    network, link = build_network(nodes, u, v, kept, request)
    request.count("Rows out of time order, sorted", np.count_nonzero(start[1:] < start[:-1]))
    rows = slice(None) if kept.all() else kept  # a slice makes no copy
    request.count("Duplicate rows merged", _repeats(link, *(x[rows] for x in (start, end) if x is not None)))
    start, end, window, step = place_in_time(start, end, request)
    if step is None and (instants := np.count_nonzero(start == end)):
        request.notes.append(f"Contacts without a length: {instants:,}. Give resolution= to make each last a step.")
    return Contacts.from_intervals(network, link, start[rows], end[rows], window, step)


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
        keys = np.random.default_rng(0).integers(2**63, size=len(nodes))
        sets = np.add.reduceat(keys[groups.members], groups.offsets[:-1])  # a hash that is the same in any order
        request.count("Repeats of an earlier group, kept", _repeats(sets))
        request.count("Repeats at the very same time, kept", _repeats(sets, groups.time))
    return groups


def place_in_time(
    start: FloatArray, end: FloatArray | None, request: Request
) -> tuple[FloatArray, FloatArray, Window, float | None]:
    """The starts, ends, window and resolution of rows, which are widened to whole steps if there is a grid."""
    if not len(start):
        return start, start, request.window or (0.0, request.resolution or 1.0), request.resolution
    grid = _grid(start, end, request)
    if grid is None:
        end = start if end is None else end
        low, high = float(start.min()), float(end.max())
        if low == high and request.window is None:
            raise HypertempoError("The times span no length, so they show no time step. Give resolution= or window=.")
        if low == high:  # one instant, for which the stated window is the only one
            high = math.nextafter(high, math.inf)
        return start, end, (low, high), None
    if grid.slack:
        request.notes.append(f"Times within {grid.slack:.0%} of a step from a grid point belong to that point.")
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
    if request.resolution is None and request.is_continuous:
        return None
    times, rows = np.unique(start if end is None else np.concatenate((start, end)), return_counts=True)
    if request.resolution is not None:
        if np.abs(times).max() / request.resolution > MAX_STEPS:
            raise HypertempoError(f"resolution={request.resolution:g} is finer than these times can be told apart.")
        return grid_of(times, rows, request.resolution, request.window and request.window[0])
    if step := natural_step(times, rows):
        grid = grid_of(times, rows, step)
        # An interval states its own length, which a step that was not asked for must not change.
        if end is None or (np.all(end > start) and not np.any(grid_position(times, grid.origin, step) % 1)):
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
    hashes = np.sort(pl.DataFrame(list(columns), orient="col").hash_rows().to_numpy())
    return int(np.count_nonzero(hashes[1:] == hashes[:-1]))
