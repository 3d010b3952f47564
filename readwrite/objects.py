"""Data frames, and graphs and hypergraphs whose edges carry their times, as tables."""

import math
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from hypertempo.core.arrays import IntArray
from hypertempo.core.errors import HypertempoError
from hypertempo.core.records import Attributes
from hypertempo.readwrite.convert import optional
from hypertempo.readwrite.names import entries, named_roles
from hypertempo.readwrite.tables import Request, Stated, Table, series_of


class Hypergraph(NamedTuple):
    """The attributes of each node and of each edge. Edge number k has the next ``sizes[k]`` of `members`."""

    nodes: Mapping[Any, Mapping[str, Any]]
    edges: Mapping[Any, Mapping[str, Any]]
    sizes: IntArray
    members: list[Any]

    @classmethod
    def of(cls, nodes: Mapping, edges: Mapping, members: Mapping) -> "Hypergraph":
        """From the members of each edge."""
        sizes = np.fromiter(map(len, members.values()), np.int64)
        return cls(nodes, {edge: edges.get(edge, {}) for edge in members}, sizes, list(chain(*members.values())))


def object_table(source: Any, request: Request) -> Table:
    """The table of a frame, a graph or a hypergraph."""
    libraries = {kind.__module__.partition(".")[0] for kind in type(source).__mro__}
    classes = {kind.__name__ for kind in type(source).__mro__}
    if classes & {"DataFrame", "LazyFrame"} and libraries & {"pandas", "polars"}:
        return frame_table(source)
    if "networkx" in libraries and "Graph" in classes:
        return graph_table("the graph", source, request)
    if "xgi" in libraries and classes & {"Hypergraph", "DiHypergraph"}:
        nodes, edges = source.nodes, source.edges
        hypergraph = Hypergraph.of(nodes.attrs.asdict(), edges.attrs.asdict(), edges.members(dtype=dict))
        return hypergraph_table("the hypergraph", hypergraph, request)
    if "hypergraphx" in libraries:
        return hypergraphx_table("the hypergraph", source, request)
    raise HypertempoError(f"Expected a path, a data frame, a graph or a hypergraph, not {str(source)[:60]!r}.")


def hypergraphx_table(name: str, source: Any, request: Request) -> Table:
    if not isinstance(source, optional("hypergraphx").TemporalHypergraph):
        raise HypertempoError(f"{name} is a {type(source).__name__}, which has no times. Give a TemporalHypergraph.")
    metadata = source.get_hypergraph_metadata()
    origin, unit = metadata.get("time_origin", 0), metadata.get("time_unit", 1)  # as to_hypergraphx leaves them
    members = {(time, nodes): nodes for time, nodes in source.get_edges()}
    times = {edge: {"time": origin + unit * edge[0]} for edge in members}
    return hypergraph_table(name, Hypergraph.of(source.get_nodes(metadata=True), times, members), request)


def attributes_by_name(nodes: Mapping[Hashable, Mapping[str, Any]]) -> Attributes:
    attributes: dict[str, dict[Hashable, Any]] = {}
    for node, values in nodes.items():
        for name, value in values.items():
            if value is not None and not (isinstance(value, float) and not math.isfinite(value)):
                attributes.setdefault(name, {})[node] = value
    return attributes


def hypergraph_table(name: str, hypergraph: Hypergraph, request: Request, stated: Stated | None = None) -> Table:
    """A row for each edge if all are pairs with a start and an end, and else a row for each member."""
    edges, sizes = list(hypergraph.edges.values()), hypergraph.sizes
    keys = _time_keys(edges, request)
    if not keys:
        raise HypertempoError(
            f"{name} has no times, so it is no temporal record. Give each edge an attribute 'timestamp', "
            "or name the attribute that holds its time, as in columns='t=published'."
        )
    request.notes.append(f"Times are the edges' {' and '.join(map(repr, keys.values()))}.")
    times = {role: series_of([edge.get(key) for edge in edges]) for role, key in keys.items()}
    members, owner = series_of(hypergraph.members), np.arange(len(edges))
    if np.all(sizes == 2) and len(keys) == 2:
        columns = times | {"i": members.gather(2 * owner), "j": members.gather(2 * owner + 1)}
    else:
        if len(keys) == 2:
            request.notes.append("Each group is placed at its start, and its end is ignored.")
        request.count("Groups without members dropped", np.count_nonzero(sizes == 0))
        owner = np.repeat(owner, sizes)
        columns = {"t": next(iter(times.values())).gather(owner), "group": pl.Series(owner), "node": members}
        if all("initiator" in edge for edge in edges):
            chosen = [edges[k]["initiator"] == node for k, node in zip(owner.tolist(), members, strict=True)]
            if sum(chosen) == len(edges) > 0:
                columns["initiator"] = pl.Series(chosen)
    stated = replace(stated or Stated(), nodes=list(hypergraph.nodes), attributes=attributes_by_name(hypergraph.nodes))
    table = role_table(name, columns, stated)
    header = [*keys.values(), *columns][: len(columns)]
    return replace(table, header=header, rows=table.rows.with_columns(row=owner))


def graph_table(name: str, graph: Any, request: Request) -> Table:
    """The table of a networkx graph: a row for each of an edge's spells, as GEXF calls its intervals."""
    first, second, edges = [], [], []
    for i, j, edge in graph.edges(data=True):
        spells = edge.get("spells") or edge.get("slices") or ()
        parts = [{"start": start, "end": end} for start, end in spells] or [edge]
        first += [i] * len(parts)
        second += [j] * len(parts)
        edges += parts
    keys = _time_keys(edges, request)
    if any("start" in edge or "end" in edge for edge in edges) and "duration" not in keys:
        keys = {"start": "start", "end": "end"}  # an edge without one of them is open on that side
    columns = {role: series_of([edge.get(key) for edge in edges]) for role, key in keys.items()}
    columns |= {"i": series_of(first), "j": series_of(second)}
    return role_table(name, columns, Stated(nodes=list(graph), attributes=attributes_by_name(graph.nodes)))


def role_table(name: str, columns: Mapping[str, pl.Series], stated: Stated) -> Table:
    """The table of columns that are named by their roles."""
    table = _table(name, list(columns), list(columns.values()))
    return replace(table, place="edge at index", stated=stated, roles={role: k for k, role in enumerate(columns)})


def frame_table(frame: Any, name: str = "the data frame") -> Table:
    """The table of a Polars or pandas frame."""
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        frame = frame.lazy().collect()
        return _table(name, frame.columns, frame.get_columns())
    if any(frame.index.names) or frame.index.dtype.kind == "M":
        frame = frame.reset_index(allow_duplicates=True)
    return _table(name, list(map(str, frame.columns)), [_from_pandas(column) for _, column in frame.items()])


def _table(name: str, header: list[str], columns: list[pl.Series]) -> Table:
    columns = [column.cast(pl.String) if column.dtype == pl.Null else column for column in columns]
    rows = pl.DataFrame([column.alias(str(k)) for k, column in enumerate(columns)])
    return Table(name, rows.with_row_index("row"), header, "row")


def _from_pandas(column: Any) -> pl.Series:
    """Polars' own converter needs pyarrow, and refuses labels of mixed types."""
    if getattr(column.dtype, "tz", None):
        column = column.dt.tz_convert(None)
    if column.dtype.kind in "mM":
        return pl.Series(column.to_numpy().astype(f"{column.dtype.kind}8[us]"))
    if column.dtype.kind in "iuf" and not column.hasnans:
        return pl.Series(column.to_numpy())
    return series_of(column.astype(object).where(column.notna(), None).tolist())


def _time_keys(edges: Iterable[Mapping[str, Any]], request: Request) -> dict[str, str]:
    """The attributes that hold the time, the start and end, or the time and duration."""
    keys = list(dict.fromkeys(chain.from_iterable(edges)))
    by_title = {str(key).lower(): key for key in keys}
    found = {entry.role: by_title.get(entry.title) for entry in entries(request.columns) if entry.title}
    if not found:
        found = {role: keys[k] for role, k in named_roles(list(map(str, keys))).items()}
    for roles in (["start", "end"], ["t", "duration"], ["t"]):
        if all(found.get(role) for role in roles):
            return {role: found[role] or "" for role in roles}
    return {}
