"""The groups in each time step of a contact record."""

from itertools import chain, pairwise

import numpy as np

from hypertempo.core.arrays import IntArray
from hypertempo.core.contacts import Contacts
from hypertempo.core.errors import LimitError
from hypertempo.core.groups import Groups
from hypertempo.core.progress import progress
from hypertempo.measure.selection import Record, elapsed, ranges, stepped

MAX_CONTACT_STEPS = 50_000_000
CHUNK_CONTACTS = 50_000
MAX_EXTRA_GROUPS = 500_000


def groups(record: Record) -> Groups:
    """The maximal cliques of each time step. A pair that is in no active triangle is a group of two.

    A group that lasts several steps appears in each. The result has the record's nodes, window and
    resolution.

    Examples
    --------
    >>> triangle = ht.Contacts.from_intervals(
    ...     ht.Pithon(nx.complete_graph(3)).network, np.arange(3), np.array([0, 1, 1]), np.array([2, 2, 2]), (0, 3)
    ... )
    >>> list(measure.groups(triangle.windowed(1)))
    [(0.0, (0, 1)), (1.0, (0, 1, 2))]
    """
    record, resolution = stepped(record, "Finding the groups of each step")
    link, step = contact_steps(record)
    cuts = np.unique([0, *np.searchsorted(step, step[::CHUNK_CONTACTS]), len(step)])
    parts = [(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, np.int32))]
    with progress("Finding groups", len(step)) as bar:
        for first, last in pairwise(cuts):
            parts.append(_maximal_cliques(record, link[first:last], step[first:last]))
            bar.update(last - first)
    steps, sizes, members = map(np.concatenate, zip(*parts, strict=True))
    time, offsets = record.window[0] + resolution * steps, np.append(0, np.cumsum(sizes))
    return Groups(record.nodes, offsets, members, time, record.window, resolution, notes=record.notes)


def contact_steps(record: Contacts) -> tuple[IntArray, IntArray]:
    """The link and the step of each active (link, step) of a record on a grid, sorted by step."""
    first = np.floor(elapsed(record, record.start)).astype(np.int64)
    length = np.ceil(elapsed(record, record.end)).astype(np.int64) - first
    if length.sum() > MAX_CONTACT_STEPS:
        raise LimitError(
            f"The record holds {length.sum():,} contacts of one step, and the limit is {MAX_CONTACT_STEPS:,}. "
            "Use longer steps with record.windowed(resolution), or a part with record.between(start, end)."
        )
    step = ranges(first, length)
    by_step = np.argsort(step, kind="stable")
    return np.repeat(record.link, length)[by_step], step[by_step]


def _maximal_cliques(record: Contacts, link: IntArray, step: IntArray) -> tuple[IntArray, IntArray, IntArray]:
    """The step and size of each group, and all members. The steps are the components of one graph."""
    n_nodes = record.network.n_nodes
    vertices, ends = np.unique(step[:, None] * n_nodes + record.network.ends[link], return_inverse=True)
    ends = ends.reshape(-1, 2)
    # Most contacts have an end with no other contact. They are groups as they stand.
    crowded = (np.bincount(ends.ravel())[ends] > 1).all(axis=1)
    cliques = _search(ends[crowded]) if crowded.any() else []
    if len(cliques) > np.count_nonzero(crowded) + MAX_EXTRA_GROUPS:
        raise LimitError(
            f"From time {record.window[0] + step[0] * (record.resolution or 1):.15g} on, the contacts overlap so "
            f"densely that the groups outnumber them by more than the limit of {MAX_EXTRA_GROUPS:,}. "
            "Use shorter time steps, or measure.intervals for one order at a time."
        )
    sizes = np.append(np.full(np.count_nonzero(~crowded), 2), np.fromiter(map(len, cliques), np.int64))
    members = np.append(ends[~crowded], np.fromiter(chain.from_iterable(cliques), np.int64))
    members = np.sort(np.repeat(np.arange(len(sizes)), sizes) * len(vertices) + members) % len(vertices)
    first = np.cumsum(sizes) - sizes
    by_time = np.argsort(members[first], kind="stable")
    steps, nodes = np.divmod(vertices, n_nodes)
    listed = members[ranges(first[by_time], sizes[by_time])]
    return steps[members[first[by_time]]], sizes[by_time], nodes[listed].astype(np.int32)


def _search(ends: IntArray) -> list[tuple[int, ...]]:
    import igraph  # slow to load, and sparse records do without it

    graph = igraph.Graph(edges=list(zip(*ends.T.tolist(), strict=True)))
    return graph.maximal_cliques(min=2, max_results=len(ends) + MAX_EXTRA_GROUPS + 1)
