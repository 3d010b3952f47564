"""Records as the objects of other packages."""

from __future__ import annotations

import gc
import importlib
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from hypertempo.core.arrays import FloatArray, IntArray
from hypertempo.core.checks import positive_number
from hypertempo.core.contacts import Contacts, contact_steps
from hypertempo.core.errors import HypertempoError
from hypertempo.core.groups import Groups
from hypertempo.core.limits import check_memory
from hypertempo.core.network import Network
from hypertempo.readwrite.assembly import Grid
from hypertempo.readwrite.labels import label_series, plain_labels
from hypertempo.readwrite.scope import at_resolution
from hypertempo.readwrite.tables import Record

if TYPE_CHECKING:
    import networkx as nx

BYTES_A_PAIR = 80
_BLOCK = 2**16


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """The collector would search the many new sets and dicts again and again, and none of them is garbage."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def to_frame(record: Contacts | Groups) -> pl.DataFrame:
    """The record as a Polars frame, which `read` takes back.

    Contacts give a row for each interval (start, end, i, j). Groups give a row for each member
    (t, group, node, and initiator where that is known). A frame does not hold the window, the gaps,
    silent nodes or never-active links: `write` keeps those.

    Parameters
    ----------
    record : Contacts or Groups

    Returns
    -------
    polars.DataFrame

    Examples
    --------
    >>> import polars as pl
    >>> record = readwrite.read(pl.DataFrame({"t": [0, 20], "i": ["a", "a"], "j": ["b", "b"]}))
    >>> readwrite.to_frame(record).rows()
    [(0.0, 40.0, 'a', 'b')]
    """
    return numbered_frame(checked_record(record), label_series(record.nodes))


def to_contact_rows(record: Contacts) -> pl.DataFrame:
    """A row (t, i, j) for each step in which a link is active, as SocioPatterns publishes them.

    Parameters
    ----------
    record : Contacts
        With a resolution.

    Returns
    -------
    polars.DataFrame

    Examples
    --------
    >>> import polars as pl
    >>> spell = pl.DataFrame({"start": [0], "end": [40], "i": ["a"], "j": ["b"]})
    >>> readwrite.to_contact_rows(readwrite.read(spell, resolution=20)).rows()
    [(0.0, 'a', 'b'), (20.0, 'a', 'b')]
    """
    if not isinstance(record, Contacts):
        raise HypertempoError(f"Contact rows are made from Contacts, not {type(record).__name__}. Use to_frame.")
    return step_frame(record, label_series(record.nodes))


def to_pandas(record: Contacts | Groups) -> Any:
    """The frame of `to_frame`, for pandas.

    Parameters
    ----------
    record : Contacts or Groups

    Returns
    -------
    pandas.DataFrame
    """
    pandas = optional("pandas")
    columns = to_frame(record).get_columns()
    return pandas.DataFrame({c.name: c.to_list() if c.dtype == pl.Object else c.to_numpy() for c in columns})


def to_networkx(record: Contacts | Groups) -> nx.Graph:
    """The aggregated network, with its silent nodes, never-active links and the nodes' attributes.

    Each link has a ``count``: its intervals, or the groups that hold both its nodes. Its ``weight`` is
    its total active time for Contacts, and the count for Groups.

    Parameters
    ----------
    record : Contacts or Groups

    Returns
    -------
    networkx.Graph

    Examples
    --------
    >>> import polars as pl
    >>> record = readwrite.read(pl.DataFrame({"t": [0, 20, 80], "i": [1, 1, 2], "j": [2, 2, 1]}))
    >>> readwrite.to_networkx(record).edges[1, 2]
    {'count': 2, 'weight': 60.0}
    """
    import networkx as nx

    record = checked_record(record)
    if isinstance(record, Contacts):
        network, link, lengths = record.network, record.link, record.end - record.start
    else:
        (network, link), lengths = _projection(record), None
    counts, weights = (np.bincount(link, w, minlength=network.n_links).tolist() for w in (None, lengths))
    graph = nx.Graph(start=record.window[0], end=record.window[1])  # GraphML and GML take no tuples and no None
    if record.resolution is not None:
        graph.graph["resolution"] = record.resolution
    graph.add_nodes_from(zip(record.nodes, attributes_by_node(record), strict=True))
    links = zip(network.links, counts, weights, strict=True)
    graph.add_edges_from((u, v, {"count": count, "weight": weight}) for (u, v), count, weight in links)
    return graph


@_without_garbage_collection()
def to_xgi(record: Contacts | Groups) -> Any:
    """An ``xgi.Hypergraph`` with an edge for each group, or for each interval of a link.

    Every edge has the attribute ``timestamp``. Intervals also have ``start`` and ``end``, and groups
    their ``initiator`` where that is known. For the groups in contacts, pass ``measure.groups(contacts)``.

    Parameters
    ----------
    record : Contacts or Groups

    Returns
    -------
    xgi.Hypergraph
    """
    hypergraph = optional("xgi").Hypergraph(window=checked_record(record).window, resolution=record.resolution)
    labels = plain_labels(record.nodes)
    hypergraph.add_nodes_from(zip(labels, attributes_by_node(record), strict=True))
    hypergraph.add_edges_from((members, k, attrs) for k, (members, attrs) in enumerate(timed_edges(record, labels)))
    return hypergraph


@_without_garbage_collection()
def to_hypergraphx(record: Contacts | Groups, *, resolution: float | None = None) -> Any:
    """A ``hypergraphx.TemporalHypergraph`` with an edge for each group, or for each active step of a link.

    HypergraphX takes only ints from 0 up as times. Times that are such stay as they are; others become
    the number of their step, for which a continuous-time record needs `resolution`. The metadata's
    ``time_origin + time_unit * t`` is the record's time. Equal groups at one time add to the edge's weight.

    Parameters
    ----------
    record : Contacts or Groups
    resolution : float, optional
        The width of a step. By default the record's own.

    Returns
    -------
    hypergraphx.TemporalHypergraph
    """
    record = at_resolution(checked_record(record), resolution and positive_number("resolution", resolution))
    hypergraph, labels = optional("hypergraphx").TemporalHypergraph(), plain_labels(record.nodes)
    try:
        sorted(labels)
    except TypeError:
        raise HypertempoError("HypergraphX sorts labels, so they must all be of one type. Use to_xgi.") from None
    if isinstance(record, Groups):
        times, edges = record.time, [members for members, _ in timed_edges(record, labels)]
    else:
        is_instants = record.resolution is None and np.array_equal(record.start, record.end)
        times, link = (record.start, record.link) if is_instants else _timed_steps(record)
        edges = [[labels[u], labels[v]] for u, v in record.network.ends[link].tolist()]
    grid = Grid(0.0, 1.0)
    if np.any(times % 1) or np.any(times < 0):
        grid = _grid(record)
    hypergraph.set_hypergraph_metadata(
        hypergraph.get_hypergraph_metadata() | {"time_origin": grid.origin, "time_unit": grid.step}
    )
    for label, attributes in zip(labels, attributes_by_node(record), strict=True):
        hypergraph.add_node(label, metadata=attributes)
    for members, time in zip(edges, np.rint(grid.position(times)).tolist(), strict=True):
        hypergraph.add_edge(tuple(members), int(time))
    return hypergraph


def checked_record(record: Any) -> Record:
    if not isinstance(record, Contacts | Groups):
        raise HypertempoError(f"Expected a record, Contacts or Groups, not {type(record).__name__}.")
    return record


def attributes_by_node(record: Record) -> Iterator[dict[str, Any]]:
    for node in record.nodes:
        yield {name: values[node] for name, values in record.attributes.items() if node in values}


def numbered_frame(record: Record, names: pl.Series) -> pl.DataFrame:
    """The frame of `to_frame`, in which node number k is ``names[k]``."""
    if isinstance(record, Contacts):
        i, j = (names.gather(ends[record.link]) for ends in record.network.ends.T)
        return pl.DataFrame({"start": record.start, "end": record.end, "i": i, "j": j})
    group = np.repeat(np.arange(len(record)), record.sizes)
    frame = pl.DataFrame({"t": record.time[group], "group": group, "node": names.gather(record.members)})
    if record.initiator is None:
        return frame
    return frame.with_columns(initiator=record.initiator[group] == record.members)


def step_frame(record: Contacts, names: pl.Series) -> pl.DataFrame:
    """The frame of `to_contact_rows`, in which node number k is ``names[k]``."""
    times, link = _timed_steps(record)
    i, j = (names.gather(ends[link]) for ends in record.network.ends.T)
    return pl.DataFrame({"t": times, "i": i, "j": j})


def _timed_steps(record: Contacts) -> tuple[FloatArray, IntArray]:
    """The time and link of each active step, sorted by time."""
    grid = _grid(record)
    link, step = contact_steps(record)
    return grid.time(step.astype(float)), link


def timed_edges(record: Record, names: Sequence[Hashable]) -> Iterator[tuple[list[Any], dict[str, Any]]]:
    """The members and attributes of each interval or group, in which node number k is ``names[k]``."""
    for first in range(0, len(record), _BLOCK):
        block = slice(first, first + _BLOCK)
        if isinstance(record, Contacts):
            columns = record.network.ends[record.link[block]], record.start[block], record.end[block]
            for (u, v), start, end in zip(*(column.tolist() for column in columns), strict=True):
                yield [names[u], names[v]], {"timestamp": start, "start": start, "end": end}
            continue
        offsets = record.offsets[first : first + _BLOCK + 1]
        members = [names[k] for k in record.members[offsets[0] : offsets[-1]].tolist()]
        bounds = (offsets - offsets[0]).tolist()
        for k, time in enumerate(record.time[block].tolist()):
            initiator = {} if record.initiator is None else {"initiator": names[record.initiator[first + k]]}
            yield members[bounds[k] : bounds[k + 1]], {"timestamp": time, **initiator}


def network_of(record: Record) -> Network:
    """The underlying network of contacts, or the pairs that share a group."""
    return record.network if isinstance(record, Contacts) else _projection(record)[0]


def _projection(record: Groups) -> tuple[Network, IntArray]:
    """The network that links the members of each group, and the link of each such pair."""
    sizes = record.sizes
    pairs = np.sum(sizes * (sizes - 1) // 2)
    check_memory(BYTES_A_PAIR * pairs, f"Linking the {pairs:,} pairs within these groups", "Drop the largest groups.")
    ends = [np.empty((2, 0), np.int32)]
    for size in np.unique(sizes):
        members = record.members[record.offsets[:-1][sizes == size, None] + np.arange(size)]
        ends.append(np.stack([members[:, side].ravel() for side in np.triu_indices(size, 1)]))
    return Network.from_pairs(record.nodes, *np.concatenate(ends, axis=1))


def _grid(record: Record) -> Grid:
    if record.resolution is None:
        raise HypertempoError(
            "A record in continuous time has no steps. Give resolution=, or use contacts.windowed(resolution)."
        )
    return Grid(record.window[0], record.resolution)


def optional(package: str) -> Any:
    try:
        return importlib.import_module(package)
    except ImportError as error:
        name = package.partition(".")[0]
        raise HypertempoError(f"This needs the package {name}. Install it with: pip install {name}") from error
