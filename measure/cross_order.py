"""What the members of a group were doing just before it formed and just after it dissolved."""

from functools import lru_cache
from itertools import combinations, compress

import networkx as nx
import numpy as np
import polars as pl

from hypertempo.core.arrays import BoolArray, IntArray
from hypertempo.measure.selection import Orders, Record, elapsed, list_orders, observed_around, stepped
from hypertempo.measure.sweep import sweep

SIDES = ("before", "after")


def transitions(record: Record, *, order: Orders = (2, 3)) -> pl.DataFrame:
    """The highest order among an interaction's members in the step before it and the step after it.

    This is Fig. 7 of the PITHON paper. It needs time steps: in continuous time links change one by one,
    so the answer is always ``order - 1``. A step outside the observation is not counted.

    Parameters
    ----------
    record : Contacts or Groups
    order : int or iterable of int

    Returns
    -------
    polars.DataFrame
        For each ``order``, ``side`` ("before" or "after") and ``highest_order`` from 0 (no two members
        in contact) to ``order - 1``: the ``count`` of interactions and their ``share`` of that side.

    Examples
    --------
    >>> run = sim.simulate(ht.Pithon(nx.complete_graph(3), alpha=0.3, tau=60, sigma=0.5), t_max=1e5, seed=0)
    >>> measure.transitions(run.windowed(20), order=2).select("side", "highest_order").rows()
    [('before', 0), ('before', 1), ('after', 0), ('after', 1)]
    """
    record, _ = stepped(record, "The order before and after a group")
    steps = int(np.ceil(elapsed(record, record.window[1])))

    def step(times: np.ndarray) -> IntArray:
        return np.ceil(elapsed(record, times)).astype(np.int64)

    # With the links' timelines laid end to end, a link is active where an odd number of flips has passed.
    shift = record.link.astype(np.int64) * steps
    flips = np.sort(np.concatenate((shift + step(record.start), shift + step(record.end))))
    rows = []
    for k in list_orders(order):
        counts = np.zeros((2, min(k, record.network.n_nodes)), np.int64)
        for members, start, end in sweep(record, k):
            links = record.network.links_of(members).astype(np.int64)
            low, high = observed_around(record, start)
            for side, (when, seen) in enumerate([(step(start) - 1, start > low), (step(end), end < high)]):
                active = np.searchsorted(flips, links[seen] * steps + when[seen, None], "right") % 2 == 1
                np.add.at(counts[side], *_highest_orders(active, k + 1))
        rows += [(k, SIDES[side], highest, int(count)) for (side, highest), count in np.ndenumerate(counts)]
    table = pl.DataFrame(rows, ["order", "side", "highest_order", "count"], orient="row")
    return table.with_columns(share=(pl.col("count") / pl.col("count").sum().over("order", "side")).fill_nan(None))


def _highest_orders(active: BoolArray, size: int) -> tuple[IntArray, IntArray]:
    """The highest order in each distinct row of link states, and how often the row occurs."""
    packed = np.ascontiguousarray(np.packbits(active, axis=1))
    patterns, counts = np.unique(packed.view(f"V{packed.shape[1]}"), return_counts=True)
    return np.array([_highest_order(pattern, size) for pattern in patterns.tolist()], int), counts


@lru_cache(maxsize=1 << 15)
def _highest_order(pattern: bytes, size: int) -> int:
    links = compress(combinations(range(size), 2), np.unpackbits(np.frombuffer(pattern, np.uint8)))
    return max(map(len, nx.find_cliques(nx.Graph(links))), default=1) - 1
