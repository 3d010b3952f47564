"""The connected components of a record as its groups pile up, from one union-find pass."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hypertempo.core.arrays import FloatArray, IntArray
from hypertempo.core.checks import whole_number
from hypertempo.core.components import Kept, component_sizes
from hypertempo.core.errors import HypertempoError
from hypertempo.core.groups import Groups
from hypertempo.core.jit import inline, kernel
from hypertempo.core.seeds import Seed, fix_seed, random_stream
from hypertempo.measure.selection import spliced
from hypertempo.measure.streams import GroupStream, Record, as_groups, pieces

if TYPE_CHECKING:
    import polars as pl

COLUMNS = ("t", "giant_component", "mean_component_size", "component_variance")
GROUPS_PER_CALL = 2**21
# A maximum of the component variance is a peak once the variance has fallen to this share of it.
FALLEN = 0.5
NO_REMOVAL = Kept.in_floats(1, 1)
REMOVAL_STREAM = 2**31 + 1  # apart from the streams that a simulation takes from the same seed


def percolation_curve(record: Record, *, t: ArrayLike | None = None, order: int | None = None) -> pl.DataFrame:
    """The components of the network that holds all groups up to each time.

    Parameters
    ----------
    record : Groups, Contacts or a stream
    t : float or array, optional
        Observed time since the start of the window. On a grid, a step counts once it is over. By default there
        is a row for the start, for each time at which components merge, and for the end.
    order : int, optional
        Use only groups of ``order + 1`` nodes.

    Returns
    -------
    polars.DataFrame
        `t`; `giant_component`, the share of all nodes in the largest component; and, over the sizes s of
        the other components, the susceptibility `mean_component_size` = Σs²/Σs and the variance
        `component_variance`. A silent node is a component. Both are 0 when one component is left.

    Examples
    --------
    >>> run = sim.simulate(ht.Hoad({1: [1, 0, 0, 0]}, clock="discrete"), t_max=1, seed=0)
    >>> measure.percolation_curve(run).rows()
    [(0.0, 0.25, 1.0, 0.0), (1.0, 0.5, 1.0, 0.0)]
    """
    import polars as pl

    curve = _percolate(record, t, order, every_merge=True).curve
    return pl.DataFrame({name: np.ravel(column) for name, column in zip(COLUMNS, curve, strict=True)})


def giant_component(
    record: Record,
    *,
    t: ArrayLike | None = None,
    order: int | None = None,
    keep_nodes: float = 1,
    keep_groups: float = 1,
    seed: Seed = None,
) -> Any:
    """The share of all nodes that are in the largest component: at the record's end, or in the shape of `t`.

    Parameters
    ----------
    record, t, order
        As in `percolation_curve`.
    keep_nodes, keep_groups : float
        The chance that each node, and each group, escapes removal. A group that loses nodes still joins its others.
    seed : int, optional
        Of that removal.

    Returns
    -------
    float or array

    Examples
    --------
    >>> measure.giant_component(sim.simulate(ht.Hoad({2: [1, 0, 0, 0]}, clock="discrete"), t_max=1, seed=0))
    0.75
    """
    (_, giant, _, _), _, share = _percolate(record, t, order, Kept.in_floats(keep_nodes, keep_groups), seed)
    return share * giant if giant.ndim else float(share * giant)


def mean_component_size(
    record: Record,
    *,
    t: ArrayLike | None = None,
    order: int | None = None,
    keep_nodes: float = 1,
    keep_groups: float = 1,
    seed: Seed = None,
) -> Any:
    """The susceptibility: the mean size of the component of a kept node outside the largest one.

    Parameters
    ----------
    record, t, order, keep_nodes, keep_groups, seed
        As in `giant_component`.

    Returns
    -------
    float or array
        At the record's end, or in the shape of `t`.

    Examples
    --------
    >>> measure.mean_component_size(sim.simulate(ht.Hoad({2: [1, 0, 0, 0]}, clock="discrete"), t_max=1, seed=0))
    1.0
    """
    _, _, size, _ = _percolate(record, t, order, Kept.in_floats(keep_nodes, keep_groups), seed).curve
    return size if size.ndim else float(size)


def component_size_distribution(
    record: Record,
    s: ArrayLike,
    *,
    t: float | None = None,
    order: int | None = None,
    keep_nodes: float = 1,
    keep_groups: float = 1,
    seed: Seed = None,
) -> Any:
    """The share of all nodes that are in a component of `s` nodes, other than the largest component.

    Parameters
    ----------
    record, order, keep_nodes, keep_groups, seed
        As in `giant_component`.
    s : int or array
    t : float, optional
        One observed time since the start of the window, by default its end.

    Returns
    -------
    float or array
        In the shape of `s`.

    Examples
    --------
    >>> measure.component_size_distribution(sim.configuration_model([2, 2, 2, 0], 2, seed=0), [1, 2, 3])
    array([0.25, 0.  , 0.  ])
    """
    wanted = component_sizes(s)
    if t is not None and np.ndim(t):
        raise HypertempoError("A distribution of sizes belongs to one time. Give t as a single number.")
    _, parent, share = _percolate(record, t, order, Kept.in_floats(keep_nodes, keep_groups), seed)
    sizes = np.sort(-parent[parent < 0])[:-1]
    counts = np.searchsorted(sizes, wanted, side="right") - np.searchsorted(sizes, wanted)
    shares = share * wanted * counts / len(parent)
    return shares if np.ndim(s) else shares.item()


def percolation_time(record: Record, *, order: int | None = None) -> float:
    """The observed time since the start at which the sizes of the finite components vary most.

    `sim.percolation_time` gives a model's, with an error.

    Parameters
    ----------
    record, order
        As in `percolation_curve`.

    Returns
    -------
    float
        NaN unless the variance falls to half of its maximum afterwards, and the largest component ends with more
        than N^(2/3) of the N nodes, its size at the threshold of a random graph.

    Examples
    --------
    >>> run = sim.simulate(ht.Hoad({1: ht.laws.Constant(0.01)}, n=100_000), t_max=100, seed=0)
    >>> round(measure.percolation_time(run), -1)
    50.0
    """
    t, giant, _, variance = _percolate(record, None, order, every_merge=True).curve
    peak = np.argmax(variance)
    has_peak = variance[peak:].min() < FALLEN * variance[peak]
    is_large = giant[-1] > len(record.nodes) ** (-1 / 3)
    return float(t[peak]) if has_peak and is_large else math.nan


class Percolation(NamedTuple):
    """A row of `curve` for each of `COLUMNS`, the union-find forest at the last time, and its share of all nodes."""

    curve: FloatArray
    parent: IntArray
    share: float


def _percolate(
    record: Record,
    t: ArrayLike | None,
    order: int | None,
    kept: Kept = NO_REMOVAL,
    seed: Seed = None,
    *,
    every_merge: bool = False,
) -> Percolation:
    """The components at the times `t`. Without any, at the record's end, and with `every_merge` before it too."""
    record = as_groups(record)
    if isinstance(record, Groups):
        record = spliced(record)
    if not len(record.nodes):
        raise HypertempoError("The record has no nodes, so it has no components.")
    (start, end), step = record.window, record.resolution or 0.0
    rounding = 4 * np.spacing(max(abs(start), abs(end)))
    times = _checked_times(end - start if t is None else t, end - start + rounding)
    last = times.max(initial=0) + rounding
    n_kept, parts = _after_removal(record, order, kept, seed)
    n = max(n_kept, 1)
    parent = np.full(n, -1, np.int32)
    totals = np.array([n, n, 1, 0])  # components, the sum of their squared sizes, the largest, and rows logged
    log = np.empty((len(COLUMNS), 1 + min(n, len(record) if isinstance(record, Groups) else n)))
    log[:, 0] = 0, 1 / n, n > 1, 0
    for piece in parts:
        for first in range(0, len(piece), GROUPS_PER_CALL):
            time = piece.time[first : first + GROUPS_PER_CALL]
            time = time[: bisect_right(time, last, key=lambda x: x - (start - step))]
            _merge(piece.offsets[first:], piece.members, time, start - step, parent, totals, log)
        if totals[0] == 1 or piece.window[1] - start > last:
            break
    log = log[:, : totals[3] + 1]
    curve = log[:, np.searchsorted(log[0], times + rounding, side="right") - 1].copy()
    curve[0] = times
    if every_merge and t is None:
        curve = np.column_stack((log[:, log[0] < end - start - rounding], curve))
    return Percolation(curve, parent, n_kept / len(record.nodes))


def _after_removal(
    record: Groups | GroupStream, order: int | None, kept: Kept, seed: Seed
) -> tuple[int, Iterator[Groups]]:
    """The number of nodes that escape removal, and piece by piece their groups of `order`, renumbered."""
    parts = pieces(record)
    if order is not None:
        wanted = whole_number("order", order)
        parts = (piece.of_order(wanted) for piece in parts)
    if kept == NO_REMOVAL:
        return len(record.nodes), parts
    rng = random_stream(fix_seed(seed), REMOVAL_STREAM)
    stays = rng.random(len(record.nodes)) < kept.nodes
    n_kept, number = int(stays.sum()), np.cumsum(stays, dtype=np.int32) - 1

    def thinned(groups: Groups) -> Groups:
        present = stays[groups.members] & np.repeat(rng.random(len(groups)) < kept.groups, groups.sizes)
        offsets = np.append(0, np.cumsum(present))[groups.offsets]
        return Groups(range(n_kept), offsets, number[groups.members[present]], groups.time, groups.window)

    return n_kept, map(thinned, parts)


def _checked_times(t: ArrayLike, span: float) -> FloatArray:
    times = np.asarray(t)
    if times.dtype.kind not in "iuf" or not np.all((times >= 0) & (times <= span)):
        raise HypertempoError(
            f"t is the observed time since the record began: choose numbers from 0 to {span:.12g}, not {t!r}."
        )
    return times.astype(float)


@inline
def _root(parent: IntArray, node: int) -> int:
    """A root holds minus the size of its component. Paths are halved on the way up."""
    while parent[node] >= 0:
        above = parent[node]
        if parent[above] < 0:
            return above
        parent[node] = parent[above]
        node = parent[above]
    return node


@kernel
def _merge(
    offsets: IntArray,
    members: IntArray,
    time: FloatArray,
    time_zero: float,
    parent: IntArray,
    totals: IntArray,
    log: FloatArray,
) -> None:
    """Join the members of each group, and log the state at each time that changes it."""
    n = len(parent)
    components, squares, largest, row = totals[0], totals[1], totals[2], totals[3]
    for group in range(len(time)):
        first, last = offsets[group], offsets[group + 1]
        if last - first < 2:
            continue
        before = components
        root = _root(parent, members[first])
        for position in range(first + 1, last):
            other = _root(parent, members[position])
            if other != root:
                one, two = -np.int64(parent[root]), -np.int64(parent[other])
                if one < two:
                    root, other = other, root
                parent[root], parent[other] = -(one + two), root
                components -= 1
                squares += 2 * one * two
                largest = max(largest, one + two)
        if components < before:
            t = time[group] - time_zero
            row += t > log[0, row]
            rest, count, rest_squares = n - largest, max(components - 1, 1), squares - largest * largest
            log[0, row] = t
            log[1, row] = largest / n
            log[2, row] = rest_squares / max(rest, 1)
            log[3, row] = rest_squares / count - (rest / count) ** 2
    totals[0], totals[1], totals[2], totals[3] = components, squares, largest, row
