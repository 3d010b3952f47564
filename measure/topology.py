"""Whether interactions that are close in time are also close in the network."""

import math
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations
from typing import Any

import numpy as np
import polars as pl

from hypertempo.core.arrays import FloatArray, IntArray
from hypertempo.core.checks import positive_number, whole_number
from hypertempo.core.contacts import Contacts
from hypertempo.core.errors import HypertempoError
from hypertempo.core.jit import inline, kernel
from hypertempo.core.limits import check_memory, check_size, check_time
from hypertempo.core.network import Network
from hypertempo.core.progress import progress
from hypertempo.core.records import grid_position
from hypertempo.measure.listing import number_rows
from hypertempo.measure.selection import Orders, Record, contacts, elapsed, list_orders, observed_around, spliced
from hypertempo.measure.sweep import all_interactions

DEFAULT_THRESHOLDS = 25
SECONDS_PER_STEP = 3e-9
BYTES_PER_ENTRY = 100
CHUNK_STEPS = 100_000_000


def topological_correlation(
    record: Record,
    *,
    order: Orders = (1, 2),
    thresholds: float | Iterable[float] | None = None,
    exclude_shared_links: bool = False,
    segments: int = 1,
) -> pl.DataFrame:
    """The temporal-topological correlation μ(Δt) of Eqs. 17 to 19 of the PITHON paper, over all pairs.

    The distance between two interactions is the mean shortest-path distance, in the underlying network,
    between a member of one and a member of the other. μ is its mean over the pairs whose midpoints lie
    less than Δt apart, divided by its mean over all pairs. Pairs in different components, or with a
    gap in the observation between them, are left out of both means. The cost is the number of active nodes
    times the number of interactions and links.

    Parameters
    ----------
    record : Contacts or Groups
    order : int or iterable of int
    thresholds : float or sequence, optional
        The values of Δt. By default 25, evenly spaced in the logarithm up to the length of a segment.
    exclude_shared_links : bool
        Leave out pairs that have a link in common, as the paper does in Fig. 8.
    segments : int
        Cut the observed time into this many equal parts, place each interaction by its midpoint, and
        average μ over the parts that have pairs. Fig. 8 uses 5.

    Returns
    -------
    polars.DataFrame
        For each ``order`` and ``threshold``: the number of ``pairs``, their mean ``distance``, ``mu``,
        and its standard deviation across segments, ``mu_sd``. What is undefined is null.

    Examples
    --------
    >>> run = sim.simulate(ht.Pithon(nx.cycle_graph(30), alpha=0.05, tau=60, sigma=0.9), t_max=1e5, seed=0)
    >>> near, far = measure.topological_correlation(run, order=1, thresholds=[30, 1e5])["mu"]
    >>> near < 0.9, far
    (True, 1.0)
    """
    record, segments = spliced(contacts(record)), whole_number("segments", segments)
    times = _thresholds(record, thresholds, segments)
    check_memory(BYTES_PER_ENTRY * segments * len(times), f"μ in {segments:,} segments", "Use fewer.")
    reach = 2 * np.minimum(times, 2 * record.span)  # midpoints are doubled, which keeps them whole on a grid
    if record.resolution is not None:
        reach = grid_position(reach, 0, record.resolution)
    tables = []
    for k in list_orders(order):
        pairs, distances = _pair_sums(record, k, np.append(reach, np.inf), exclude_shared_links, segments)
        mean = distances / np.where(pairs, pairs, np.nan)
        mu = pl.Series(mean[:, :-1].T / mean[:, -1]).arr.to_list().list.eval(pl.element().drop_nans())
        total = pairs[:, :-1].sum(axis=0)
        distance = distances[:, :-1].sum(axis=0) / np.where(total, total, np.nan)
        columns = {"pairs": total, "distance": distance, "mu": mu.list.mean(), "mu_sd": mu.list.std()}
        tables.append(pl.DataFrame({"order": np.full(len(times), k), "threshold": times, **columns}))
    return pl.concat(tables).fill_nan(None)


def _thresholds(record: Contacts, given: float | Iterable[float] | None, segments: int) -> FloatArray:
    if given is None:
        longest = min(record.span / segments, max(high - low for low, high in record.observed))
        return np.unique(np.geomspace(record.resolution or longest / 1e4, longest, DEFAULT_THRESHOLDS))
    values = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not (times := [time if time == math.inf else positive_number("A threshold", time) for time in values]):
        raise HypertempoError("thresholds is empty. Give one or more times, or leave it out.")
    return np.unique(times)


def _pair_sums(
    record: Contacts, order: int, reach: FloatArray, exclude_shared_links: bool, segments: int
) -> tuple[IntArray, FloatArray]:
    """For each segment and threshold: the number of pairs, and the sum of their distances."""
    network, size = record.network, order + 1
    members, start, end = all_interactions(record, order)
    sums = np.zeros((2, segments, len(reach)), np.int64)
    if not len(members):
        return sums[0], sums[1].astype(float)
    entries = len(members) * (2**size - size if exclude_shared_links else 1)
    remedy = "Ask for a lower order, or for a part with record.between(start, end)."
    check_size(entries, 5e7, f"The number of interactions and faces at order {order}", remedy)  # sums take 64 bits
    check_memory(BYTES_PER_ENTRY * entries, f"μ at order {order}", remedy)
    component, work = network.component, _steps_per_node(network, members)
    # Sort the interactions by time, and find the segment and the observed window of each.
    twice_midpoint = elapsed(record, start) + elapsed(record, end)
    by_time = np.argsort(twice_midpoint)
    members, twice_midpoint = members[by_time], twice_midpoint[by_time]
    span = elapsed(record, record.window[1])
    segment = np.minimum(twice_midpoint * segments // (2 * span), segments - 1).astype(np.int64)
    window = np.unique(observed_around(record, start[by_time])[0], return_inverse=True)[1]
    which, in_list, weight = _pair_lists(members, component, segment + window, exclude_shared_links)
    members = members[which]
    # Each node is the source of one search, and pairs its own interactions with the earlier ones of their lists.
    of_node = (np.argsort(members.ravel(), kind="stable") // size).astype(np.int32)
    node_offsets = np.append(0, np.cumsum(np.bincount(members.ravel(), minlength=network.n_nodes)))
    graph = network.neighbours.offsets, network.neighbours.nodes, np.bincount(component)[component]
    list_starts = np.append(0, np.cumsum(np.bincount(in_list)))
    table = members, twice_midpoint[which], segment[which], weight, in_list, list_starts
    shared: tuple[Any, ...] = (*graph, node_offsets, of_node, *table, reach, segments)
    sources = np.flatnonzero(work)
    chunks = np.split(sources, np.flatnonzero(np.diff(np.cumsum(work[sources]) // CHUNK_STEPS)) + 1)
    with ThreadPoolExecutor(2) as pool, progress(f"Distances at order {order}", len(chunks)) as bar:
        for part in pool.map(lambda chunk: _sum_distances(chunk, *shared), chunks):
            sums += part
            bar.update()
    return sums[0] // size, sums[1] / size**2


def _steps_per_node(network: Network, members: IntArray) -> np.ndarray:
    """The work for each node: a search through its component, and a pass over the interactions there."""
    appearances = np.bincount(members.ravel(), minlength=network.n_nodes)
    work = np.bincount(network.component, network.degree + appearances)[network.component] * (appearances > 0)
    what = f"μ over {len(members):,} interactions of {np.count_nonzero(work):,} nodes"
    check_time(work.sum() * SECONDS_PER_STEP, what, "Take a part with record.between(start, end).")
    return work


def _pair_lists(
    members: IntArray, component: IntArray, period: IntArray, exclude_shared_links: bool
) -> tuple[IntArray, IntArray, IntArray]:
    """Lists of interactions whose pairs, with weights, add up to the pairs wanted: (interaction, list, weight).

    A list holds one component in one `period`, which a new segment or a gap ends. Pairs with a link in common are taken
    out by inclusion and exclusion: those that hold a face of j >= 2 nodes make a list of weight -(-1)^j (j - 1).
    """
    count, size = members.shape
    keys = [(1, component[members[:, :1]])]
    for j in range(2, size + 1 if exclude_shared_links else 0):
        faces = members[:, list(combinations(range(size), j))].reshape(-1, j)
        keys.append((-((-1) ** j) * (j - 1), faces))
    parts, lists = [], 0
    for weight, key in keys:
        which = np.repeat(np.arange(count), len(key) // count)
        in_list = number_rows(np.column_stack((key, period[which])), max(len(component), period[-1] + 1))
        by_list = np.argsort(in_list, kind="stable")
        parts.append((which[by_list], lists + in_list[by_list], np.full(len(key), weight, np.int8)))
        lists += in_list.max() + 1
    which, in_list, weights = map(np.concatenate, zip(*parts, strict=True))
    return which, in_list, weights


@kernel
def _sum_distances(
    sources: IntArray,
    offsets: IntArray,
    neighbours: IntArray,
    reachable: IntArray,
    node_offsets: IntArray,
    of_node: IntArray,
    members: IntArray,
    time: FloatArray,
    segment: IntArray,
    weight: IntArray,
    in_list: IntArray,
    list_starts: IntArray,
    reach: FloatArray,
    segments: int,
) -> IntArray:
    """Pair each interaction of each source node with the earlier ones in its list, through running sums."""
    sums = np.zeros((2, segments, len(reach)), np.int64)
    distance, queue = np.full(len(offsets), -1, np.int32), np.empty(len(offsets), np.int32)
    before = np.empty(len(time) + 1, np.int64)  # the distance from the source to all earlier members in the list
    oldest = np.empty(len(reach), np.int64)
    for source in sources:
        _breadth_first(source, offsets, neighbours, distance, queue[: reachable[source]])
        current, filled, total = -1, 0, 0
        for i in of_node[node_offsets[source] : node_offsets[source + 1]]:
            if in_list[i] != current:
                current, filled, total = in_list[i], list_starts[in_list[i]], 0
                oldest[:], before[filled] = filled, 0
            for j in range(np.uint32(filled), np.uint32(i)):  # unsigned, which spares the test for negative indices
                total += distance[np.uint32(members[j, 0])] + distance[np.uint32(members[j, 1])]
                for m in range(2, members.shape[1]):
                    total += distance[np.uint32(members[j, m])]
                before[j + 1] = total
            filled = i
            for r in range(len(reach)):
                oldest[r] = _first_within(time, oldest[r], i, reach[r])
                sums[0, segment[i], r] += weight[i] * (i - oldest[r])
                sums[1, segment[i], r] += weight[i] * (total - before[oldest[r]])
        for p in range(reachable[source]):
            distance[queue[p]] = -1
    return sums


@inline
def _breadth_first(source: int, offsets: IntArray, neighbours: IntArray, distance: IntArray, queue: IntArray) -> None:
    """Breadth-first search, until `queue` holds the whole component."""
    distance[source], queue[0], head, tail = 0, source, 0, 1
    while tail < len(queue):
        node = queue[head]
        head += 1
        for p in range(offsets[node], offsets[node + 1]):
            other = np.uint32(neighbours[p])
            if distance[other] < 0:
                distance[other], queue[tail] = distance[node] + 1, other
                tail += 1


@inline
def _first_within(time: FloatArray, low: int, i: int, reach: float) -> int:
    """The first j from `low` with ``time[i] - time[j] < reach``, in steps that double and then halve."""
    low, step = low - 1, 1
    while low + step < i and time[i] - time[low + step] >= reach:
        low += step
        step *= 2
    while step > 1:
        step //= 2
        if low + step < i and time[i] - time[low + step] >= reach:
            low += step
    return low + 1
